import base64
import csv
import os
import shutil
import subprocess
import tomllib
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
from matplotlib.image import imread
from report.synthetic import HEALTH, Synthetic, add_transfer

from sensorium.report import build_report
from sensorium.report.style import Palette
from sensorium.report.table import Table
from sensorium.report.toml import toml

SCRIPT = "<script>document.title='ran'</script>"
NAMES = [SCRIPT, "=1+2", '_a "b" $\\oops{$ 5% & #', "глубина 深度 عمق"]
ENV = "../a/b\x1b[2J" + "界" * 100
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    study = Synthetic(tmp_path_factory.mktemp("odd") / "it's #1 研究")
    for index, name in enumerate(NAMES):
        study.cell(name, [200 + 50 * index + seed for seed in range(3)], env=ENV, task=HEALTH, notes=[SCRIPT])
    for miss in (0, 1):
        for run in study.cell("labels", [501 - 400 * miss, 499 - 400 * miss], env=ENV, swept={"labels.miss": miss}):
            if not miss:
                add_transfer(run, 0.5, 150)
    return build_report(study.plan(SCRIPT))


def test_names_stay_text_on_the_page_and_in_the_terminal(report):
    page = Page(report.path.read_text(encoding="utf-8"))
    assert all(name in page.text and name in report.verdict for name in NAMES)
    assert "script" not in {tag for tag, _ in page.elements}
    assert "\x1b" not in report.verdict


def test_names_stay_text_in_csv(report):
    with (report.path.parent / "results.csv").open(encoding="utf-8") as file:
        assert {row["input"] for row in csv.DictReader(file)} == {*NAMES, "labels", "'=1+2"} - {"=1+2"}


def test_names_stay_text_in_latex():
    latex = Table("", "", "", [{"a_b": "[x] $5 & 10% \\input{y}", "gap": -1.5}]).latex()
    assert r"a\_b & gap \\" in latex
    assert r"{[}x{]} \$5 \& 10\% \textbackslash{}input\{y\} & $-$1.5 \\" in latex


def test_the_page_is_self_contained_and_its_files_lie_beside_it(report):
    folder, page = report.path.parent, Page(report.path.read_text(encoding="utf-8"))
    links = {folder / unquote(link) for link in page.values("href") if not link.startswith(("#", "data:"))}
    assert links == {folder / "results.csv", *folder.glob("figures/*"), *folder.glob("tables/*")}
    figures = list(folder.glob("figures/*.png"))
    assert len(figures) == 4
    embedded = {base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in page.values("src")}
    assert embedded == {figure.read_bytes() for figure in figures}
    for figure in figures:
        assert imread(figure).std() > 0.05
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.usefixtures("without_drawing")
def test_similar_names_get_their_own_files_and_inputs_their_pictures(study):
    for env in ("a b", "A/B"):
        study.run("gray", 0, 200, env=env).picture_file.write_bytes(env.encode())
    sources = Page(build_report(study.plan()).path.read_text(encoding="utf-8")).values("src")
    assert len(list(study.path.glob("figures/*ranking*.png"))) == 2
    assert {b"a b", b"A/B"} <= {base64.b64decode(source.partition(",")[2]) for source in sources}


def test_an_input_keeps_its_colour_and_no_two_look_alike():
    many = Palette([*map(str, range(20)), "labels", "gray"]).inputs
    assert many["labels"] == Palette(["labels"]).inputs["labels"]
    assert len(set(many.values())) == len(many)


def test_the_study_file_on_the_page_can_be_read_back():
    spec = {"inputs": NAMES, "ppo": {"rate": 1e-5, "on": True}, "steps": "1M", "sweep": {"labels.miss": [0, 0.5]}}
    assert tomllib.loads(toml(spec)) == spec


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
def test_it_opens_in_a_browser(report, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if os.name == "posix" and os.geteuid() == 0 else []
    screenshot = tmp_path / "page.png"
    command = [BROWSER, *flags, "--window-size=1000,2000", f"--screenshot={screenshot}", "--dump-dom"]
    shown = subprocess.run([*command, report.path.as_uri()], capture_output=True, check=True, timeout=120)
    page = Page(shown.stdout.decode())
    assert f"{SCRIPT} · Sensorium report" in page.text
    assert report.verdict.splitlines()[1].strip() in page.text
    # Only a figure that was really drawn puts this much of an input's colour into one row of pixels.
    pixels = (imread(screenshot)[..., :3] * 255).round()
    colour = list(bytes.fromhex(Palette(["labels"]).inputs["labels"].colour[1:]))
    band = [255 - 0.3 * (255 - part) for part in colour]
    assert (abs(pixels - band) < 3).all(axis=-1).sum(axis=1).max() > 15
