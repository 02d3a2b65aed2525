import runpy

import pytest
from helpers import ROOT

from sensorium.report.cells import make_cells
from sensorium.report.comparison import compare_cells
from sensorium.report.evidence import read_evidence
from sensorium.storage.study import StudyFolder
from sensorium.study.plan import Plan
from sensorium.study.spec import load_spec

BUILD = runpy.run_path(str(ROOT / "findings/build.py"))
Level, Lead = BUILD["Level"], BUILD["Lead"]


def test_the_page_shows_what_the_stored_runs_give():
    page = BUILD["PAGE"].read_text(encoding="utf-8")
    assert BUILD["rebuilt"](page.replace("| `gray` |", "| stale |")) == page, "Run `make findings`."


@pytest.mark.parametrize("name", BUILD["STUDIES"])
def test_a_published_study_can_go_on_from_its_file(name):
    plan = Plan(load_spec(ROOT / f"findings/{name}.toml", {}), StudyFolder(ROOT / "findings" / name), 1)
    stored = {file.parent for file in (ROOT / "findings" / name).rglob("run.json")}
    assert stored
    assert stored <= {job.folder.path for job in plan.jobs(plan.configs)}


def test_the_published_ga3c_is_the_protocols():
    ours, protocol = (load_spec(spec, {}).table for spec in (ROOT / "findings/health_ga3c.toml", "kanervisto2017"))
    for part in ("agents", "network", "ga3c"):
        assert ours[part] == protocol[part]
    assert ours["evaluation"]["actions"] == protocol["evaluation"]["actions"]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (Level("", "high", 450, 550), "agrees"),
        (Level("", "high", low=490), "undecided"),  # Its interval is 475 to 525.
        (Level("", "high", high=470), "differs at this budget"),
        (Level("", "lone", high=900), "undecided"),
        (Lead("", "high", ("low",)), "agrees"),
        (Lead("", "high", ("low", "lone")), "undecided"),
        (Lead("", "low", ("high", "lone")), "differs at this budget"),
    ],
)
def test_a_claim_is_judged_by_intervals_and_tests(study, claim, verdict):
    for name, finals in {"high": [490, 500, 510], "low": [190, 200, 210], "lone": [300]}.items():
        study.cell(name, finals)
    evidence = read_evidence(study.plan())
    [comparison] = compare_cells(make_cells(evidence), evidence.compare)
    assert claim.judge(comparison)[1] == verdict
