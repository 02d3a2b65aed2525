import pytest
from report.synthetic import Synthetic, add_transfer

from sensorium.report import build_report

FLOOR = 37
FINALS = {"gray": [301, 312, 323], 0: [504, 515, 526], 1: [207, 218, 229]}
TRANSFERS = [151, 162, 173]


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    """In the page's order: ranking, sweep, curves, median and range."""
    study, drawn = Synthetic(tmp_path_factory.mktemp("figures")), []
    study.cell("gray", FINALS["gray"], floor=FLOOR)
    clean, _ = (study.cell("labels", FINALS[miss], floor=FLOOR, swept={"labels.miss": miss}) for miss in (0, 1))
    for run, score in zip(clean, TRANSFERS, strict=True):
        add_transfer(run, 1, score)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sensorium.report.sections.render", lambda figure: drawn.append(figure) or (b"", b""))
        build_report(study.plan())
    return drawn


def dots(axes, coordinate):
    lines = [line for line in axes.lines if line.get_linestyle() == "None" and line.get_marker() == "o"]
    return sorted(value for line in lines for value in line.get_xydata()[:, coordinate])


def test_the_floor_is_in_view_on_every_panel_of_every_figure(figures):
    assert len(figures) == 4
    for figure in figures:
        assert " random play" in [text.get_text() for text in figure.legends[0].texts]
        coordinate = 0 if figure is figures[0] else 1
        for axes in figure.axes:
            assert [FLOOR, FLOOR] in [line.get_xydata()[:, coordinate].tolist() for line in axes.lines]
            low, high = (axes.get_xlim(), axes.get_ylim())[coordinate]
            assert low < FLOOR < high


def test_every_seed_is_a_point(figures):
    finals = sorted(score for scores in FINALS.values() for score in scores)
    (last, area), (trained, transferred) = figures[0].axes, figures[1].axes
    assert dots(last, 0) == dots(trained, 1) == finals
    assert dots(area, 0) == pytest.approx([(FLOOR + 7 * final) / 8 for final in finals])
    assert dots(transferred, 1) == sorted(FINALS["gray"] + FINALS[0] + TRANSFERS)
