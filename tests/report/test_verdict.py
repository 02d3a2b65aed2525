import csv
import json
import re
import shlex

import pytest
from report.synthetic import DEATHMATCH, MISS, Synthetic, add_transfer

from sensorium.report import build_report
from sensorium.report.input_text import feature_names, written_number
from sensorium.storage.run import UNTRAINED, RunFolder

pytestmark = pytest.mark.usefixtures("without_drawing")


def verdict(folder):
    report = build_report(folder)
    assert not re.search(r"\b(nan|inf|None)\b", report.verdict + report.path.read_text(encoding="utf-8"))
    return report.verdict


def table(folder, name):
    [path] = (folder / "tables").glob(f"*{name}.csv")
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_all_four_outcomes_against_a_baseline(study):
    study.cell("gray", [299, 300, 301])
    study.cell("labels", [499, 500, 501])
    study.cell("depth", [149, 150, 151])
    study.cell("direct", [100, 320, 500])
    study.cell("gray+depth", [309, 310, 311])  # Surely higher, and surely by less than the margin.
    text = verdict(study.plan(baseline="gray", margin=25))
    assert text.startswith("maze (ppo, 600k steps, 3 seeds)\n")
    assert "labels, 500 (95% interval 498 to 502), clearly above random play (100)." in text
    assert (
        "Final score: labels is better than gray; gray+depth is as good as gray; depth is worse than gray; "
        "direct is undecided against gray." in text
    )
    assert {row["against"] for row in table(study.path, "differences-final")} == {"gray"}
    assert "Exploratory" not in text


def test_last_evaluation_and_area_are_judged_apart(study):
    for seed in range(3):
        study.run("early", seed, [100, 900 + seed, 900, 300, 300 + seed])
        study.run("late", seed, [100, 100 + seed, 100, 250, 400 + seed])
    text = verdict(study.plan())
    assert "Final score: late is better than early." in text
    assert "Area under the curve: late is worse than early." in text
    assert "Still rising at the end: late." in text


def test_holm_spans_an_environments_learners_but_not_other_environments(study):
    def add(**place):
        study.cell("gray", [200, 210, 220], **place)
        study.cell("labels", [225, 235, 245], **place)  # p = 0.038

    add()
    add(env="arena")
    assert verdict(study.plan()).count("Final score: labels is better than gray.") == 2
    add(agent="ga3c")
    text = verdict(study.plan())
    assert text.count("Final score: labels is undecided against gray.") == 2
    assert text.count("Final score: labels is better than gray.") == 1


def test_one_seed(study):
    study.cell("gray", [200])
    study.cell("labels", [400])
    text = verdict(study.plan())
    assert "one seed, so no interval" in text
    assert "Undecided" in text
    assert "better" not in text


def test_equal_scores_and_a_target_never_reached(study):
    study.cell("gray", [100, 100, 100])
    study.cell("labels", [100, 100, 100])
    text = verdict(study.plan(target=400))
    assert "no better than random play" in text
    assert "gray is undecided against labels. Every run scored the same." in text
    assert [row["note"] for row in table(study.path, "steps-to-target")] == ["never reached"] * 2


def test_a_wide_interval_is_not_clearly_above_the_floor(study):
    study.cell("gray", [90, 150, 400])
    assert "not clearly above random play" in verdict(study.plan())


def test_the_floors_own_error_and_the_number_of_inputs_count(study):
    def add(input, final):
        for run in study.cell(input, [final - 0.1, final, final + 0.1]):
            run.floor.path.write_text("episode,score\n" + "0,70\n1,130\n" * 5)  # 100, with an error of 10.
        return verdict(study.plan())

    # With 9 degrees of freedom, t is 2.26 for one input and 2.69 for two.
    assert ", clearly above random play (100)" in add("gray", 125)
    assert ", not clearly above random play (100)" in add("labels", 110)


def test_without_a_floor_the_untrained_agent_stands_in(study):
    for seed in range(3):
        study.run("gray", seed, [40, 300, 300 + seed], floor=None)
    assert "clearly above the untrained agent (40)" in verdict(study.plan())


def test_steps_to_target_count_the_runs_that_never_got_there(study):
    for seed, curve in enumerate([[100, 400, 400, 400], [100, 100, 400, 400], [100, 100, 100, 100]]):
        study.run("gray", seed, curve, speed=1000)
    verdict(study.plan(target=400))
    [row] = table(study.path, "steps-to-target")
    assert (row["runs that reached it"], row["median steps"], row["median seconds"]) == ("2 of 3", "400000.0", "400.0")


@pytest.mark.parametrize(("damage", "differs"), [(50, False), (500, True)])
def test_damage_stands_beside_kills(study, damage, differs):
    study.cell("gray", [1, 2, 3], floor=0, task=DEATHMATCH, damage=damage)
    study.cell("labels", [6, 7, 8], floor=0, task=DEATHMATCH, damage=200)
    text = verdict(study.plan())
    assert f"gray {damage}" in text
    assert ("ranks the inputs differently from kills" in text) == differs


def test_another_metric_where_it_is_recorded(study):
    study.cell("gray", [1, 2, 3], env="arena", damage=500)
    study.cell("labels", [6, 7, 8], env="arena", damage=200)
    study.cell("gray", [200, 201, 202])
    text = verdict(study.plan(metric="damage"))
    assert "Highest damage: gray, 500" in text
    assert "Not every run on maze records damage" in text


def test_learners_are_compared_when_there_is_one_input(study):
    study.cell("gray", [200, 201, 202])
    study.cell("gray", [400, 401, 402], agent="ga3c")
    assert "Final score: ga3c is better than ppo." in verdict(study.plan())


def test_among_learners_the_baseline_is_a_learner(study):
    study.cell("gray", [200, 201, 202], swept={"ppo.epochs": 1})
    study.cell("gray", [400, 401, 402], agent="ga3c")
    assert "Final score: ppo (ppo.epochs=1) is worse than ga3c." in verdict(study.plan(baseline="ga3c"))
    assert "The baseline" not in verdict(study.plan(baseline="ppo"))
    assert "The baseline gray is not among ppo (ppo.epochs=1) and ga3c" in verdict(study.plan(baseline="gray"))


def test_a_swept_setting_gets_a_verdict_for_each_value(study):
    for epochs, scores in ((1, [200, 201, 202]), (4, [400, 401, 402])):
        study.cell("gray", scores, swept={"ppo.epochs": epochs})
        study.cell("labels", [300, 301, 302], swept={"ppo.epochs": epochs})
    first, second = verdict(study.plan()).split("\n\n")
    assert "ppo.epochs=1" in first
    assert "labels is better than gray" in first
    assert "gray is better than labels" in second


def test_unequal_settings_are_flagged_unless_tuning_chose_them(study):
    study.cell("gray", [200, 201, 202])
    study.cell("labels", [400, 401, 402], settings={"ppo.learning_rate": 0.001})
    text = verdict(study.plan())
    assert "differ in ppo.learning_rate" in text
    assert "better" not in text

    trials = [{"settings": {"ppo.learning_rate": rate}, "score": 1e5 * rate} for rate in (0.0007, 0.001)]
    choices = [
        {"env": "maze", "input": input, "agent": "ppo", "chosen": trial["settings"], "trials": trials}
        for input, trial in zip(("gray", "labels"), trials, strict=True)
    ]
    (study.path / "tuning.json").write_text(json.dumps({"format": 1, "seeds": [9], "choices": choices}))
    text = verdict(study.plan(exploratory="it was grown after a look"))
    assert "labels is better than gray" in text
    assert "differ in" not in text
    assert "seeds=[10,11,12]" in text
    assert [row["chosen"] for row in table(study.path, "tuning")] == ["chosen", "", "", "chosen"]


def test_the_confirming_command_survives_a_shell(study):
    study.path = study.path.with_name("it's a $study")
    study.cell("gray", [200, 201, 202, None])
    text, folder = verdict(study.plan()), str(study.path.resolve())
    assert "Exploratory: 3 of 4 runs finished (1 missing)." in text
    expected = ["sensorium", "study", folder, "--set", "seeds=[4,5,6,7]", "--out", f"{folder}-confirm"]
    assert shlex.split(text.splitlines()[-1]) == expected


def test_mixed_hardware_and_deployment(study):
    study.cell("gray", [200, 201], hardware={"processor": "Model B"})
    study.cell("gray+labels", [400, 401], deployed_input="gray")
    text = verdict(study.plan())
    assert "Mixed hardware: the runs differ in processor." in text
    assert "When deployed, gray+labels needs only gray." in text
    assert [row["needs when deployed"] for row in table(study.path, "cost")] == ["gray", "gray"]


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


def test_learners_are_compared_within_each_time_limit_and_against_its_own_floor(study):
    for limit, floor in (2, 500), (75, 100):
        for agent, score in ("ppo", 300), ("dqn", 200):
            finals = [score - 1, score, score + 1]
            study.cell("gray", finals, agent=agent, swept={"doom.time_limit": limit}, floor=floor)
    short, long = verdict(study.plan(baseline="dqn")).split("\n\n")
    assert ("doom.time_limit=2," in short, "random play (500)" in short) == (True, True)
    assert "clearly above random play (100)" in long
    assert all("ppo is better than dqn" in part for part in (short, long))


def test_a_second_confirmation_has_a_folder_and_seeds_of_its_own(study):
    study.cell("gray", [299, 300, 301])
    earlier = Synthetic(study.path.with_name("study-confirm"))
    earlier.run("gray", 5, None)
    earlier.plan()
    words = shlex.split(verdict(study.plan(exploratory="it was grown after a look")).splitlines()[-1])
    assert words[-3:] == ["seeds=[6,7,8]", "--out", f"{study.path}-confirm-2"]


def test_the_verdict_says_when_runs_never_learned(study):
    study.cell("gray", [299, 300], notes=[UNTRAINED])
    assert "Untrained: the budget of 2 runs" in verdict(study.plan())
