"""What a study accepts and refuses once runs have started. The runs here have a record and nothing else."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import gymnasium
import pytest
from helpers import HEALTH, ROOT
from report.synthetic import finish

from sensorium import RunError, UserError, plan_study, run_study, train
from sensorium.storage.study import StudyFolder
from sensorium.study.plan import Plan
from sensorium.study.spec import load_spec
from sensorium.study.tuning import Tuner
from sensorium.system import machine


@pytest.fixture
def plan(tmp_path):
    folder = StudyFolder(tmp_path / "out")
    return lambda **changes: Plan(load_spec({"envs": HEALTH, "seeds": 1}, changes), folder, 1)


def start(plan):
    plan.write()
    for job in plan.jobs(plan.configs):
        job.folder.path.mkdir(parents=True, exist_ok=True)
        job.config.record().model_copy(update={"steps": 1}).write(job.folder.record_file)
    return plan


def test_new_cells_get_the_device_and_precision_of_the_first_start(plan, monkeypatch):
    monkeypatch.setattr(machine, "has_bfloat16", lambda: True)
    monkeypatch.setattr(machine, "gpu_count", lambda: 0)
    start(plan(sweep={"ppo.epochs": [1]}))
    monkeypatch.setattr(machine, "has_bfloat16", lambda: False)
    monkeypatch.setattr(machine, "gpu_count", lambda: 1)
    grown = plan(sweep={"ppo.epochs": [1, 2]}, agents=["ppo", "ga3c"])
    assert [(config.run.device, config.run.precision) for config in grown.configs] == [("cpu", "bfloat16")] * 3


def test_a_tuned_preset_brings_its_own_width(plan):
    tune = {"seeds": 1, "network.preset": ["small", "2017"]}
    start(plan(tune=tune))
    assert [job.config.network.width for job in Tuner(plan(tune=tune)).jobs] == [256, 1024]


def test_a_swept_optimizer_or_paper_keeps_its_own_defaults_when_the_study_goes_on(plan):
    sweep = {"dqn.optimizer": ["adam", "sgd"], "dqn.preset": ["none", "2015"]}
    first = start(plan(agents="dqn", sweep=sweep, steps="10k")).configs
    assert len({(config.learner.learning_rate, config.network.width) for config in first}) == 3
    assert [c.table() for c in plan(agents="dqn", sweep=sweep, steps="10k").configs] == [c.table() for c in first]


def test_a_study_goes_on_as_it_began_when_a_default_that_follows_its_sweep_has_changed(plan, monkeypatch):
    grid = {"envs": "CartPole-v1", "sweep": {"ppo.optimizer": ["adam", "sgd"]}}
    before = [config.learner.learning_rate for config in start(plan(**grid)).configs]
    monkeypatch.setattr("sensorium.training.defaults._RATE_FACTORS", {"sgd": 7})
    assert [config.learner.learning_rate for config in plan(**grid).configs] == before


def test_a_new_value_on_one_axis_keeps_the_defaults_that_follow_another(plan, monkeypatch):
    grid = {"envs": "CartPole-v1", "agents": "dqn"}
    sweep = {"dqn.normalise_returns": [True, False], "dqn.learning_rate": [0.001]}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("sensorium.training.defaults._is_on", lambda _: False)
        start(plan(**grid, sweep=sweep))
    grown = plan(**grid, sweep=sweep | {"dqn.learning_rate": [0.001, 1e-6]})
    assert {(c.learner.error, c.learner.final_learning_rate) for c in grown.configs} == {
        ("huber", 1e-5),
        ("huber", 1e-6),
    }


def test_a_study_without_runs_takes_new_settings_whole(plan):
    plan(steps="10k").write()
    [config] = plan(steps="10M", network={"preset": "2017"}).configs
    assert (config.network.width, config.evaluation.every) == (1024, 10**6)


def test_a_study_grows_by_an_input_with_its_own_code_until_that_changes(plan, tmp_path):
    code = shutil.copy(ROOT / "examples/own_feature/edges.py", tmp_path)
    start(plan())
    grown = {"imports": [code], "inputs": ["gray", "edges", "predicted_labels"], "perception": {"epochs": 2}}
    start(plan(**grown))
    with pytest.raises(UserError, match=re.escape("perception.epochs was 2 and is now 3")):
        plan(**grown | {"perception": {"epochs": 3}})
    (tmp_path / "edges.py").write_text("# Edited.")
    with pytest.raises(UserError, match=re.escape("edges.py has changed")):
        plan(**grown)


def test_two_first_starts_with_other_settings_do_not_mix(plan):
    one, other = plan(steps="10k"), plan(steps="1M")
    one.write()
    with pytest.raises(UserError, match="Another command"):
        other.write()


def test_a_scripts_own_class_is_refused_and_an_imported_package_is_passed_on(tmp_path):
    program = """
import gymnasium, minigrid, sensorium, toys
from sensorium.training.resolving import resolve
print(resolve({"env": "MiniGrid-Empty-5x5-v0"}, None, {}).source.imports)
gymnasium.register("Mine-v0", type("Mine", (toys.Constant,), {"__module__": "__main__"}))
sensorium.train("Mine-v0", out="run")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path)
    assert "minigrid" in result.stdout.splitlines()[-1]
    assert "Move the class to another file" in result.stderr


def test_a_tuned_study_goes_on_with_the_defaults_of_its_own_budget(plan):
    grid = {"envs": "CartPole-v1", "agents": "dqn", "steps": 3000}
    grid["tune"] = {"seeds": 1, "steps": 600, "dqn.target_every": ["0.1k", "1k"]}
    plan(**grid).write()
    for score, job in enumerate(Tuner(plan(**grid)).jobs):
        finish(job, score)
    assert Tuner(plan(**grid)).choose() == [{"dqn.target_every": 1000}]
    assert [config.learner.warm_up for config in start(plan(**grid)).configs] == [600]
    assert [job.earlier().config["dqn"]["warm_up"] for job in Tuner(plan(**grid)).jobs] == [120, 120]


def test_a_sweep_of_budgets_is_tuned_on_the_longest(plan):
    tuned = plan(sweep={"steps": ["1k", "2k"]}, tune={"seeds": 1, "ppo.epochs": [1, 2]})
    assert [job.steps for job in Tuner(tuned).jobs] == [2000, 2000]


def test_a_swept_feature_that_no_input_has_is_named(plan):
    with pytest.raises(UserError, match="no input has the feature labels"):
        plan(sweep={"labels.miss": [0, 1]})


def test_an_unrelated_study_of_the_same_name_does_not_join_the_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Plan(load_spec({"envs": "CartPole-v1"}, {}), StudyFolder(tmp_path / "results/study"), 1).write()
    with pytest.raises(UserError, match="holds a study of CartPole-v1"):
        plan_study({"envs": "FrozenLake-v1"})
    assert "2 cells" in plan_study({"envs": ["CartPole-v1", "FrozenLake-v1"]})


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize("as_module", [False, True])
def test_an_edit_to_an_imported_neighbour_or_in_a_renamed_copy_is_refused(plan, tmp_path, monkeypatch, as_module):
    name = f"paying_{as_module}"
    code = f"import gymnasium, toys, {name}_rate\nclass Env(toys.Constant): ...\ngymnasium.register('{name}-v0', Env)"
    (tmp_path / f"{name}.py").write_text(code)
    (tmp_path / f"{name}_rate.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)

    def importing(file):
        return {"envs": f"{name}-v0", "imports": [file if as_module else str(tmp_path / f"{file}.py")]}

    start(plan(**importing(name)))
    (tmp_path / f"{name}_rate.py").write_text("RATE = 10")
    with pytest.raises(UserError, match=f"settings: {name}_rate.py has changed"):
        plan(**importing(name))
    (tmp_path / f"{name}_rate.py").write_text("RATE = 1")
    plan(**importing(name))
    (tmp_path / f"{name}_2.py").write_text(code.replace("...", "pay = 10"))
    with pytest.raises(UserError, match=f"{name}-v0 has changed"):
        plan(**importing(f"{name}_2"))


def test_a_registration_that_only_the_script_has_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "CartPole-v1", replace(gymnasium.spec("CartPole-v1"), max_episode_steps=5))
    with pytest.raises(RunError, match="The calling script has CartPole-v1 registered"):
        train("CartPole-v1", "bins", agent="q_learning", steps=100, out=tmp_path / "run", quiet=True)


def test_a_study_with_changing_arguments_goes_on_until_a_module_that_play_imports_changes(tmp_path, no_figures):
    for name, code in {
        "common/prize.py": "PRIZE = 1",
        "tasks/task.py": """
import os, sys, gymnasium, toys
sys.path.append(os.path.dirname(__file__) + "/../common")
class Late(toys.Constant):
    def __init__(self, log): ...
    def step(self, action):
        import prize
        return super().step(action)
gymnasium.register("Late-v0", Late, max_episode_steps=5, kwargs={"log": os.getpid()})
""",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(code)
    study = {"envs": "Late-v0", "inputs": "bins", "agents": "q_learning", "seeds": 1, "steps": 16}
    study["imports"] = [str(tmp_path / "tasks/task.py")]
    assert not run_study(study, tmp_path / "out", quiet=True).failures
    assert "1 are finished" in plan_study(study | {"seeds": 2}, tmp_path / "out")
    (tmp_path / "common/prize.py").write_text("PRIZE = 100")
    with pytest.raises(UserError, match=r"prize\.py has changed"):
        plan_study(study | {"seeds": 2}, tmp_path / "out")


def test_a_study_that_is_tuned_already_goes_on_from_its_records_although_a_new_one_is_refused(plan, monkeypatch):
    grid = {"envs": "take_cover", "inputs": "map", "tune": {"seeds": 1, "ppo.epochs": [1, 2]}}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("sensorium.envs.doom.objection", lambda *_: None)
        tuner = Tuner(begun := start(plan(**grid)))
        for score, job in enumerate(tuner.jobs):
            finish(job, -score)
        tuner.choose()
    shutil.rmtree(begun.folder.path / ".tuning")
    assert Tuner(plan(**grid)).choose() == [{"ppo.epochs": 1}]


def test_a_study_that_is_under_way_goes_on_with_inputs_that_have_not_begun(plan, monkeypatch):
    grid = {"envs": "take_cover", "inputs": ["gray", "map"]}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("sensorium.envs.doom.objection", lambda *_: None)
        (begun := plan(**grid)).write()
        finish(begun.jobs(begun.configs)[0], 1)
    assert len(plan(**grid).done) == 1
    with pytest.raises(UserError, match="beyond map's range"):
        plan(**grid | {"inputs": ["gray", "map", "gray+map"]})


def test_a_study_that_is_still_tuning_goes_on_although_a_new_one_is_refused(plan, monkeypatch):
    tune = {"seeds": 1, "ppo.epochs": [1, 2]}
    (first := plan(tune=tune)).write()
    finish(Tuner(first).jobs[0], 1)
    monkeypatch.setattr("sensorium.envs.doom.objection", lambda *_: "Not in this release.")
    assert len(Tuner(plan(tune=tune)).jobs) == 2


def test_a_default_that_goes_with_the_release_is_kept_for_learners_that_have_not_begun(plan):
    [job] = (first := start(plan())).jobs(first.configs)
    del (record := job.folder.record()).config["network"]["padding"]
    record.write(job.folder.record_file)
    assert [config.network.padding for config in plan(agents=["ppo", "a2c"]).configs] == ["zeros"] * 2
