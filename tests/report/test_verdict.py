import json
import shlex

import pytest
from report.reading import table, verdict
from report.synthetic import DEATHMATCH, Synthetic

from sensorium.storage.run import UNREPEATABLE, UNTRAINED

pytestmark = pytest.mark.usefixtures("without_drawing")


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


@pytest.mark.parametrize(
    ("note", "words"), [(UNTRAINED, "Untrained: the budget of 2 runs"), (UNREPEATABLE, "Not repeatable: in 2 runs")]
)
def test_the_verdict_says_when_runs_never_learned_or_cannot_be_repeated(study, note, words):
    study.cell("gray", [299, 300], notes=[note])
    assert words in verdict(study.plan())


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([-199.6, -199.65, -199.55], "-199.6 (95% interval -199.7 to -199.5)"),
        ([0.9954, 0.99545, 0.99535], "0.9954 (95% interval 0.9953 to 0.9955)"),
        ([999.9, 1000, 999.99], "1,000.0 (95% interval 999.8 to 1,000.1)"),
        ([101.4, 104.4, 107.4], "104 (95% interval 96.9 to 112), not clearly above random play (100)"),
        ([97.4, 100.4, 103.4], "100.4 (95% interval 92.9 to 107.9), not clearly above random play (100.0)"),
        ([1234.5] * 3, "1,234.5 (the same on every seed)"),
        ([12.2, 15.3, 18.4], "15.3 (95% interval 7.6 to 23)"),
    ],
)
def test_scores_have_the_digits_that_their_interval_calls_for(study, scores, words):
    study.cell("gray", scores)
    assert words in verdict(study.plan())


def test_tables_have_those_digits_too(study):
    study.cell("gray", [-199.6, -199.65, -199.55], floor=-200)
    verdict(study.plan())
    [ranking] = (study.path / "tables").glob("*ranking.tex")
    assert "& -199.6 & -199.7 & -199.5".replace("-", "$-$") in ranking.read_text()


def test_one_random_episode_is_no_test(study):
    study.episodes = 1
    study.cell("gray", [499, 500, 501])
    assert "above random play (100), though one episode cannot show that" in verdict(study.plan())


def test_the_results_hold_the_metric_that_is_judged(study):
    study.cell("gray", [1], damage=500)
    verdict(study.plan(metric="damage"))
    header, row = (study.path / "results.csv").read_text().splitlines()
    assert (header.split(",")[-1], row.split(",")[-1]) == ("damage", "500.0")
