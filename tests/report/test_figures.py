import pytest
from report.synthetic import Synthetic, add_transfer

from sensorium.report import build_report

FLOOR = 37
FINALS = {"gray": [301, 312, 323], 0: [504, 515, 526], 1: [207, 218, 229]}
TRANSFERS = [151, 162, 173]


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    """In the page's order: ranking, sweep, curves, median and range."""
    study = Synthetic(tmp_path_factory.mktemp("figures"))
    study.cell("gray", FINALS["gray"], floor=FLOOR)
    clean, _ = (study.cell("labels", FINALS[miss], floor=FLOOR, swept={"labels.miss": miss}) for miss in (0, 1))
    for run, score in zip(clean, TRANSFERS, strict=True):
        add_transfer(run, 1, score)
    return figures_of(study)


def figures_of(study):
    drawn = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sensorium.report.sections.render", lambda figure: drawn.append(figure) or (b"", b""))
        build_report(study.plan())
    return drawn


def dots(axes, coordinate):
    lines = [line for line in axes.lines if line.get_linestyle() == "None" and line.get_markeredgecolor() != "black"]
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


def test_each_line_of_a_sweep_has_a_look_of_its_own_which_its_break_even_shares(study):
    study.cell("gray", [299, 301])
    for noise in range(5):
        for miss, score in (0, 400 + 100 * noise), (1, 200):
            study.cell("labels", [score - 1, score + 1], swept={"labels.miss": miss, "labels.noise": noise})
    figure = figures_of(study)[1]
    looks = [(line.get_color(), line.get_marker()) for line in figure.legends[0].get_lines()[:5]]
    assert [len(set(part)) for part in zip(*looks, strict=True)] == [5, 5]
    marks = [
        line for line in figure.axes[0].lines if line.get_markeredgecolor() == "black" and len(line.get_xdata()) == 1
    ]
    assert [(mark.get_color(), mark.get_marker()) for mark in marks] == looks
    assert [mark.get_xdata()[0] for mark in marks] == pytest.approx([1 / 2, 2 / 3, 3 / 4, 4 / 5, 5 / 6])
