import csv
import html
import json
import os
import re
import shlex
import shutil
import tomllib

import pytest
from helpers import DEATHMATCH, HEALTH, ROOT, TOYS, command
from hypothesis import given
from hypothesis import strategies as st
from in_process import Forked
from report.synthetic import finish

import sensorium
from sensorium import RunError, UserError
from sensorium.agents.ppo import PPO
from sensorium.settings import flatten
from sensorium.storage.files import slug
from sensorium.storage.run import RunFolder
from sensorium.storage.study import StudyFolder
from sensorium.study.plan import Plan
from sensorium.study.spec import load_spec
from sensorium.study.tuning import Tuner
from sensorium.training.config import RunConfig

SPEC = TOYS | {
    "envs": ["Oracle-v0"],
    "inputs": ["hint"],
    "seeds": 2,
    "steps": 1024,
    "evaluation": {"every": 512, "episodes": 3},
}


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write(path, spec):
    path.write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in flatten(spec)))
    return path


def planned(spec, folder, **changes):
    plan = Plan(load_spec(spec, changes), StudyFolder(folder), 1)
    plan.write()
    return plan


@pytest.fixture
def records_only(monkeypatch, no_figures):
    """For studies whose runs are fabricated: nothing may train, and no figure is drawn."""

    def train_all(jobs, *_):
        assert not jobs
        return []

    monkeypatch.setattr("sensorium.study.running.train_all", train_all)


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_a_study_grows_from_its_records_alone_and_refuses_other_settings(tmp_path, monkeypatch):
    sensorium.run_study(SPEC, tmp_path, quiet=True)
    first = results(tmp_path)
    assert list(first[0]) == ["env", "input", "agent", "seed", "steps", "score", "train_seconds"]
    for file in (tmp_path / "runs").rglob("*"):
        if file.is_file() and file.name != "run.json" and file.suffix != ".csv":
            file.unlink()

    changes = {"steps": (2048, "steps was 1024 and is now 2048"), "ppo.epochs": (9, "ppo.epochs was 6 and is now 9")}
    for key, (value, message) in changes.items():
        with pytest.raises(UserError, match=message):
            sensorium.run_study(SPEC, tmp_path, settings={key: value, "inputs": ["blank"]})
    with pytest.raises(UserError, match=re.escape("without ppo.clip in [sweep]")):
        sensorium.run_study(SPEC, tmp_path, settings={"sweep": {"ppo.clip": [0.1, 0.3]}})

    monkeypatch.setitem(PPO.defaults["vectors"], "epochs", 1)  # As a later release might.
    grown = sensorium.run_study(SPEC, tmp_path, settings={"inputs": ["hint", "blank"]}, quiet=True)
    assert "exploratory" in grown.verdict.lower()
    assert [row for row in results(tmp_path) if row["input"] == "hint"] == first
    assert len(list(tmp_path.rglob("policy.safetensors"))) == 2
    assert [run.record().config["ppo"]["epochs"] for run in StudyFolder(tmp_path).run_folders()] == [6] * 4


@pytest.mark.usefixtures("no_figures")
def test_failed_runs_are_shown_and_the_rest_finish(tmp_path):
    spec = SPEC | {"envs": ["Poisoned-v0", "Crashing-v0", "Constant-v0"], "inputs": ["raw"], "seeds": 1}
    result = command("study", write(tmp_path / "study.toml", spec), "--out", tmp_path / "out", start=Forked)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert [(row["env"], float(row["score"])) for row in results(tmp_path / "out")] == [("Constant-v0", 5)]
    page = (tmp_path / "out/report.html").read_text()
    assert "diverged" in page
    assert "the simulator broke" in page
    assert sorted(run.record().status for run in StudyFolder(tmp_path / "out").run_folders()) == [
        "done",
        "failed",
        "failed",
    ]


@pytest.mark.usefixtures("no_figures")
def test_two_commands_on_one_folder_share_the_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["study", str(write(tmp_path / "study.toml", SPEC | {"seeds": 3})), "--cores=1"]
    for process in [Forked(arguments), Forked(arguments)]:
        errors = process.communicate(timeout=200)[1]
        assert process.returncode == 0, errors
    logs = [file.read_text() for file in (tmp_path / "results/study").rglob("log.txt")]
    assert [log.count("Starting") + log.count("Resuming") for log in logs] == [1, 1, 1]
    assert len(results(tmp_path / "results/study")) == 3


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_tuning_chooses_on_other_seeds_than_it_reports(tmp_path):
    spec = SPEC | {
        "envs": ["LastStep-v0"],
        "inputs": ["raw"],
        "seeds": 1,
        "evaluation": {"episodes": 60, "every": "1M"},
    }
    sensorium.run_study(
        spec | {"tune": {"seeds": 1, "steps": "12k", "ppo.learning_rate": [0, 3e-3]}}, tmp_path, quiet=True
    )
    runs = [run.record().config for part in (".tuning", ".") for run in StudyFolder(tmp_path / part).run_folders()]
    assert [(run["seed"], run["steps"], run["ppo"]["learning_rate"]) for run in runs] == [
        (1_000_000, 12_000, 0),
        (1_000_000, 12_000, 3e-3),
        (0, 1024, 3e-3),
    ]
    assert len(results(tmp_path)) == 1
    assert "Tuning" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("records_only")
@pytest.mark.parametrize("tune", [{"ppo.optimizer": ["adam", "sgd"]}, {"network.preset": ["small", "2017"]}])
def test_inputs_are_compared_although_defaults_follow_from_their_tuning(tmp_path, tune):
    spec = SPEC | {"inputs": ["hint", "blank"], "tune": {"seeds": 1, **tune}}
    plan = planned(spec, tmp_path)
    tuner = Tuner(plan)
    for job, score in zip(tuner.jobs, [2, 1, 1, 2], strict=True):
        finish(job, score)
    configs = [plan.config(cell, chosen) for cell, chosen in zip(plan.grid.cells, tuner.choose(), strict=True)]
    for job, score in zip(plan.jobs(configs), [90, 10, 91, 11], strict=True):
        finish(job, score)
    verdict = sensorium.build_report(tmp_path).verdict
    assert "hint is better than blank" in verdict

    older = json.loads(plan.folder.tuning_file.read_text())
    for choice in older["choices"]:
        del choice["followers"]
    plan.folder.tuning_file.write_text(json.dumps(older))
    shutil.rmtree(tmp_path / ".tuning")
    assert "differ in" in sensorium.build_report(tmp_path).verdict
    assert sensorium.run_study(spec, tmp_path, quiet=True).verdict == verdict


def test_tuning_goes_by_score_where_the_metric_is_not_recorded_and_never_by_a_damaged_run(tmp_path):
    spec = {"envs": [HEALTH, DEATHMATCH], "compare": {"metric": "damage"}, "tune": {"seeds": 1, "ppo.epochs": [1, 2]}}
    tuner = Tuner(planned(spec, tmp_path))
    for job, final in zip(tuner.jobs, [(1, None), (2, None), (1, 50), (2, 40)], strict=True):
        finish(job, final[0], **({"damage": final[1]} if final[1] else {}))
    assert tuner.choose() == [{"ppo.epochs": 2}, {"ppo.epochs": 1}]

    (tmp_path / "tuning.json").unlink()
    tuner.jobs[1].folder.evaluations.truncate(100)
    with pytest.raises(RunError, match="is damaged"):
        tuner.choose()


@pytest.mark.usefixtures("records_only")
def test_a_damaged_run_is_a_named_failure_and_keeps_its_files(tmp_path):
    plan = planned(SPEC, tmp_path)
    for job in (jobs := plan.jobs(plan.configs)):
        finish(job, 5)
    table = jobs[1].folder.evaluations
    os.truncate(table.path, size := table.size() - 3)
    [(label, cause)] = sensorium.run_study(SPEC, tmp_path, quiet=True).failures.items()
    assert label == "hint seed 1"
    assert cause.startswith(f"{jobs[1].folder.path} is damaged. evaluations.csv is cut short")
    assert "move its folder out of the study" in cause
    assert table.size() == size
    assert not sensorium.run_study(SPEC, tmp_path, shard="1/2", quiet=True).failures


@pytest.mark.usefixtures("records_only")
def test_the_confirming_command_and_the_study_file_cover_runs_that_are_no_longer_listed(tmp_path):
    shutil.copy(ROOT / "examples/own_feature/edges.py", tmp_path)
    first = {"envs": HEALTH, "imports": ["edges.py"], "inputs": ["edges", "labels"], "seeds": 1}
    plan = planned(write(tmp_path / "first.toml", first), tmp_path / "out", sweep={"labels.miss": [0.5]})
    for job in plan.jobs(plan.configs):
        finish(job, 5)
    second = {"envs": DEATHMATCH, "inputs": ["Labels", "gray"], "seeds": [1], "sweep": {"labels.miss": [0]}}
    for _ in range(2):  # The second time, the first file is no longer in study.json.
        planned(second, tmp_path / "out")
    report = sensorium.build_report(tmp_path / "out")

    _, _, folder, *options, _, _ = shlex.split(report.verdict.splitlines()[-1])
    changes = tomllib.loads("\n".join(options[1::2]))
    shown = tomllib.loads(
        html.unescape(re.search(r"Study file</h3><pre>(.*?)</pre>", report.path.read_text(), re.S)[1])
    )
    confirming = Plan(load_spec(folder, changes), StudyFolder(tmp_path / "confirm"), 1)
    inputs = ["labels", "labels:miss=0.5", "gray", "edges"]
    assert [(c.run.env, c.run.input) for c in confirming.configs] == [
        (e, i) for e in (DEATHMATCH, HEALTH) for i in inputs
    ]
    assert confirming.spec.grid.seeds == [2, 3, 4]
    assert (shown["inputs"], shown["seeds"]) == (["labels", "gray", "edges"], [1, 0])


@pytest.mark.usefixtures("records_only")
def test_a_moved_folder_of_records_is_a_finished_study(tmp_path):
    plan = planned(SPEC, tmp_path / "here")
    for score, job in enumerate(plan.jobs(plan.configs)):
        finish(job, 10 + score)
    plan.folder.lock_file.unlink(missing_ok=True)
    (tmp_path / "far").mkdir()
    moved = plan.folder.path.rename(tmp_path / "far/away")
    files = {file.name for file in moved.rglob("*") if file.is_file()}
    assert files == {"study.json", "run.json", "evaluations.csv", "floor.csv"}
    assert StudyFolder(moved).record().base == "."
    assert f"2 are finished in {moved}" in sensorium.plan_study(moved)
    result = sensorium.run_study(moved, quiet=True)
    assert "hint, 10.5 " in result.verdict
    assert not result.failures
    assert "Exploratory" not in result.verdict


def test_a_moved_project_finds_its_own_files_and_an_absolute_base_still_works(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "mine.py").touch()
    planned(write(project / "study.toml", {"envs": "CartPole-v1", "imports": ["mine.py"]}), project / "results/study")
    moved = project.rename(tmp_path.resolve() / "moved")
    folder = StudyFolder(moved / "results/study")
    assert folder.record().base == "../.."
    assert planned(folder.path, folder.path).configs[0].source.files == {"mine.py": str(moved / "mine.py")}
    folder.record().model_copy(update={"base": str(tmp_path)}).write(folder.record_file)
    assert load_spec(folder.path, {}).base == tmp_path.resolve()


@pytest.mark.usefixtures("forked_workers")
def test_a_noise_sweep_also_scores_the_clean_agents_on_the_noise(tmp_path):
    spec = SPEC | {"inputs": ["blank", "hint:delay=1"], "seeds": 1, "sweep": {"hint.noise": [0, 0.5]}}
    sensorium.run_study(spec, tmp_path, quiet=True)
    [transfer] = tmp_path.rglob("transfer/*.json")
    assert json.loads(transfer.read_text())["options"] == {"hint.noise": 0.5}
    assert json.loads(transfer.read_text())["trained_with"] == {"hint.noise": 0}
    assert json.loads((transfer.parents[1] / "run.json").read_text())["config"]["input"] == "hint:delay=1"
    page = (tmp_path / "report.html").read_text().lower()
    assert "trained without this noise" in page  # But with a delay.
    assert "standard deviation of gaussian noise" in page
    assert "hint.delay: steps by which it arrives late" in page


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_an_agent_at_one_options_default_meets_its_levels_whatever_the_other_option_is(tmp_path):
    spec = SPEC | {"inputs": ["hint"], "seeds": 1, "sweep": {"hint.noise": [0, 0.5], "hint.delay": [1]}}
    sensorium.run_study(spec, tmp_path, quiet=True)
    [transfer] = tmp_path.rglob("transfer/*.json")
    assert json.loads(transfer.read_text())["input"] == "hint:delay=1,noise=0.5"


def test_other_peoples_files_are_never_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    (tmp_path / "progress.csv").write_text("mine")
    with pytest.raises(UserError, match=r"already has a results\.csv"):
        sensorium.run_study(SPEC, tmp_path)
    with pytest.raises(UserError, match=r"already has a progress\.csv"):
        sensorium.train("CartPole-v1", out=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine", "mine"]


@given(st.text(), st.text())
def test_any_name_makes_a_folder_name_of_its_own(one, other):
    assert re.fullmatch(r"[a-z0-9_+=,][a-z0-9_+=,.-]{0,99}", slug(one + "."))
    assert (slug(one) == slug(other)) == (one == other)
    assert slug(one.upper()) != slug(one.lower()) or one.upper() == one.lower()


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_a_run_of_format_1_opens(tmp_path):
    """The fixture was written by the first release, and must never be written again."""
    shutil.copytree(ROOT / "tests/format_1", tmp_path / "runs")
    finished, unfinished = tmp_path / "runs/finished", tmp_path / "runs/unfinished"
    stored = RunFolder(finished).evaluations.read()
    assert sensorium.evaluate(finished, quiet=True).scores == stored["score"][-2:].tolist()
    assert "gray+direct" in sensorium.build_report(tmp_path / "runs").verdict
    settings = {"network.hidden": 2, "ppo.envs": 2, "evaluation.episodes": 2, "evaluation.every": 1024}
    run = sensorium.train(
        "health_gathering_supreme", "gray+direct", steps=2048, seed=1, out=unfinished, settings=settings, quiet=True
    )
    assert run.steps == 2048
    assert "Resuming" in (unfinished / "log.txt").read_text()
    assert not json.loads((unfinished / "run.json").read_text())["error"]


def test_an_old_run_is_read_with_every_setting_that_was_added_since():
    """Otherwise a study that grows would take its old and new runs for unlike ones."""
    folder = RunFolder(ROOT / "tests/format_1/finished")
    assert folder.record().config == RunConfig.of_run(folder).table()
