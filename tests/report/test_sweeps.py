import re

import pytest
from report.reading import table, verdict
from report.synthetic import MISS, add_transfer

from sensorium.report.input_text import feature_names, written_number
from sensorium.storage.run import RunFolder

pytestmark = pytest.mark.usefixtures("without_drawing")


def noise_study(study, gray):
    study.cell("gray", [gray - 1, gray, gray + 1])
    for miss in (0, 0.5, 1):
        runs = study.cell("labels", [500 - 200 * miss + seed for seed in (-1, 0, 1)], swept={"labels.miss": miss})
        for seed, run in enumerate(runs if miss == 0 else []):
            add_transfer(run, 0.5, 299 + seed)
    return study.plan()


def test_break_even_keeps_the_two_ways_of_meeting_noise_apart(study):
    text = verdict(noise_study(study, gray=350))
    assert "Trained with the noise: labels breaks even with gray at labels.miss = 0.75 (95% interval 0.73" in text
    assert "Trained clean, met the noise later: labels breaks even with gray at labels.miss = 0.375 (95%" in text
    assert MISS in text
    results = (study.path / "results.csv").read_text().splitlines()
    assert results[0] == "env,input,agent,seed,steps,score,train_seconds,labels.miss"
    assert (results[1], results[-1]) == (
        "maze,gray,ppo,0,600000,349.0,300.0,",
        "maze,labels,ppo,2,600000,301.0,300.0,1",
    )


def test_clean_runs_that_lack_both_weights_and_a_level_are_named(study):
    noise_study(study, gray=350)
    complete, with_weights = (RunFolder(study.path / plan.folder) for plan in study.planned[3:5])
    assert "3 of 3 runs of labels (miss=0) could not be scored at every level of labels.miss" in verdict(study.path)
    add_transfer(complete, 1, 100)
    with_weights.policy_file.touch()
    assert re.findall(r"\d of 3 runs of labels \S+", verdict(study.path)) == ["1 of 3 runs of labels (miss=0)"]


def test_transfer_scores_count_on_the_runs_own_episodes_only(study):
    for run, scores in zip(study.cell("labels", [400, 401, 402]), [[10, 20], [30, 40, 9000], [9000]], strict=True):
        add_transfer(run, 0.5, scores)
    verdict(study.plan())
    assert [(row["seeds"], row["score"]) for row in table(study.path, "transfer")] == [("2", "25.0")]
    assert "it has 1 of 2 episodes" in table(study.path, "unfinished-runs")[0]["notes"]


def test_no_break_even_in_the_range(study):
    text = verdict(noise_study(study, gray=150))
    assert "labels has no break-even for labels.miss from 0 to 1; it stays above gray." in text


def test_a_policy_that_trained_with_noise_is_never_called_clean(study):
    study.cell("gray", [299, 300, 301])
    for seed, run in enumerate(study.cell("labels:miss=0.2", [399, 400, 401])):
        add_transfer(run, 0.6, 199 + seed)
    text = verdict(study.plan())
    assert "Trained at 0.2, met other levels later: labels:miss=0.2 breaks even with gray at labels.miss = 0.4" in text


def test_an_inputs_text_is_read_with_its_exponents():
    text = "depth:range=1e+12+labels:delay=2,miss=1e-05,role=critic"
    assert feature_names(text) == {"depth", "labels"}
    keys = ("depth.range", "labels.miss", "labels.role", "depth.miss")
    assert [written_number(text, key) for key in keys] == [1e12, 1e-5, None, None]


def test_a_level_that_one_seed_has_met_does_not_move_the_break_even(study):
    study.cell("gray", [299, 300, 301])
    runs = study.cell("labels", [310, 400, 490], swept={"labels.miss": 0})
    for run in runs:
        add_transfer(run, 1, 200)
    add_transfer(runs[0], 0.1, 290)
    text = verdict(study.plan())
    assert "breaks even with gray at labels.miss = 0.5 " in text
    assert "since not every seed has met it: labels.miss=0.1." in text


def swept(study, gray, levels, key="labels.miss", **compare):
    study.cell("gray", gray)
    for level, scores in levels.items():
        study.cell("labels", scores, swept={key: level})
    return verdict(study.plan(**compare))


def test_the_level_that_a_policy_trained_at_is_on_its_line(study):
    study.cell("gray", [299, 300, 301])
    for seed, run in enumerate(study.cell("labels", [499, 500, 501])):
        add_transfer(run, 0.5, 99 + seed, trained_with={"labels.miss": 0})
    assert "met the noise later: labels breaks even with gray at labels.miss = 0.25 " in verdict(study.plan())


@pytest.mark.parametrize(("spread", "ending"), [(1, "lower levels."), (50, "lower levels, though not clearly.")])
def test_a_lead_before_the_break_even_is_tested(study, spread, ending):
    gray, clean, blind = ([middle - spread, middle, middle + spread] for middle in (300, 310, 290))
    assert f"scores above it at {ending}" in swept(study, gray, {0: clean, 1: blind})


@pytest.mark.parametrize(
    ("means", "words"),
    [
        ([500, 500, 500, 300], "at labels.miss = 2 (95% interval 0 or less to 2.02): it equals it up to there"),
        ([600, 500, 500, 300], "at labels.miss = 1 (95% interval 0.98 to 2.02), and scores above it at lower levels."),
        ([500, 500, 500, 500], "equals gray at every level"),
    ],
)
def test_a_stretch_of_equal_scores_is_one_meeting(study, means, words):
    text = swept(study, [500] * 2, {level: [score] * 2 for level, score in enumerate(means)})
    assert words in text


def test_a_side_is_in_doubt_only_if_no_level_on_it_is_clear(study):
    levels = {0: [250, 310, 370], 0.5: [399, 400, 401], 1: [199, 200, 201]}
    assert "scores above it at lower levels." in swept(study, [299, 300, 301], levels)


def test_a_slight_fall_from_a_ceiling_is_in_doubt(study):
    text = swept(study, [500] * 3, {0: [500] * 3, 0.5: [500] * 3, 1: [500, 500, 499]})
    assert "then scores below it, though not clearly." in text


def test_a_critics_noise_is_not_the_level_that_the_policy_trained_at(study):
    study.cell("gray", [299, 300, 301])
    for seed, run in enumerate(
        study.cell("labels+labels:miss=0.2,role=critic", [499, 500, 501], deployed_input="labels")
    ):
        add_transfer(run, 0.5, 99 + seed, trained_with={"labels.miss": 0})
    assert "Trained clean, met the noise later" in verdict(study.plan())


def test_a_level_with_one_run_is_named(study):
    assert "= 0.25 (one seed at 1, so no" in swept(study, [299, 301], {0: [399, 401], 0.5: [199, 201], 1: [100]})


def test_a_level_that_has_not_started_is_not_the_baseline(study):
    text = swept(study, [299, 300, 301], {0.2: [399, 400, 401], 0.5: [None] * 3}, baseline="labels")
    assert "gray is worse than labels (miss=0.2)" in text


def test_a_size_is_not_called_noise(study):
    text = swept(study, [299, 301], {16: [199, 201], 32: [399, 401]}, key="labels.size")
    assert "Trained at each level: labels breaks even with gray at labels.size = 24 " in text
    assert "noise" not in text.lower()


def test_two_swept_features_keep_their_names_and_the_baseline_is_as_written(study):
    for noise in 2, 0:
        study.cell("gray", [299 - 100 * noise, 301 - 100 * noise], swept={"gray.noise": noise})
        for level, score in (0, 400), (1, 200):
            study.cell("gray+labels", [score - 1, score + 1], swept={"gray.noise": noise, "labels.noise": level})
    words = "gray+labels (gray.noise=2) breaks even with gray (noise=0) at labels.noise = 0.5 "
    assert words in verdict(study.plan())


def test_a_policy_that_trained_with_another_noise_is_not_called_clean(study):
    study.cell("gray", [299, 301])
    for noise in 0, 1.5:
        for seed, run in enumerate(study.cell("labels", [399, 401], swept={"labels.miss": 0, "labels.noise": noise})):
            add_transfer(run, 1, 199 + 2 * seed)
    text = verdict(study.plan())
    assert "Trained without this noise, met it later: labels (noise=1.5) breaks even" in text
    assert "clean" not in text


def test_a_stray_or_damaged_file_costs_no_other_transfer_score(study):
    for run in study.cell("labels", [400, 402]):
        add_transfer(run, 0.5, 100)
        (run.transfer_folder / "._0.5.json").write_bytes(b"\0\5\26\7")
    (run.transfer_folder / "0.1.json").write_text("{")
    verdict(study.plan())
    assert [(row["seeds"], row["score"]) for row in table(study.path, "transfer")] == [("2", "100.0")]
    assert [row["notes"].split()[0] for row in table(study.path, "unfinished-runs")] == ["transfer/0.1.json"]
