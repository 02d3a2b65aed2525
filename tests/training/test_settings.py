"""What a run's settings resolve to, and what is refused before it starts."""

import shutil

import pytest
from helpers import DEATHMATCH, HEALTH, ROOT
from in_process import configure

import sensorium
from sensorium import UserError
from sensorium.agents import AGENTS
from sensorium.agents.base import NetworkLearner
from sensorium.storage.run import RunFolder, RunRecord
from sensorium.training.config import RunConfig
from sensorium.training.continuity import kept_settings
from sensorium.training.resolving import resolve
from sensorium.training.trained import Trained


@pytest.mark.parametrize(
    ("env", "inputs"),
    [(HEALTH, ["gray", "direct"]), ("ALE/Pong-v5", ["gray", "ram"]), ("CartPole-v1", ["raw", "bins"])],
)
def test_no_default_depends_on_the_input(env, inputs):
    for agent in (name for name, kind in AGENTS.items() if issubclass(kind, NetworkLearner)):
        one, other = (configure(env, agent, input=text).table() for text in inputs)
        assert {key for key in one if one[key] != other[key]} == {"input"}


@pytest.mark.parametrize(("agent", "key"), [("ppo", "entropy"), ("dqn", "exploration"), ("a2c", "learning_rate")])
def test_a_schedule_that_starts_at_zero_stays_there(agent, key):
    assert getattr(configure(HEALTH, agent, **{key: 0}).learner, f"final_{key}") == 0


def test_defaults_follow_from_settings_however_these_are_given():
    assert configure(HEALTH, "ppo", entropy=".001").learner.final_entropy == 0.001
    assert configure("CartPole-v1", "dqn", preset="2015").network.width == 512
    errors = [configure("CartPole-v1", "dqn", normalise_returns=switch).learner.error for switch in ("yes", "False")]
    assert errors == ["squared", "huber"]


def test_only_the_small_network_on_doom_starts_with_small_weights():
    configs = [configure(HEALTH, "ppo"), configure(HEALTH, "ppo", network={"preset": "nature"})]
    configs += [configure(HEALTH, "dqn", preset="2015"), configure("CartPole-v1", "dqn")]
    assert [config.network.initial_gain for config in configs] == [0.25, 1, 1, 1]


def test_ppo_looks_further_ahead_in_deathmatch_with_every_input_and_is_paid_for_every_kill(tmp_path):
    configs = [resolve({"env": DEATHMATCH, "input": name}, tmp_path, {}) for name in ("gray", "direct")]
    assert configs[0].learner == configs[1].learner
    assert (configs[0].learner.discount, configure(HEALTH, "ppo").learner.discount) == (0.995, 0.98)
    assert not configs[0].source.scenario().own_kills


def test_an_earlier_deathmatch_run_keeps_its_critic_targets(tmp_path):
    earlier = configure(DEATHMATCH, "ppo").record().model_dump()
    del earlier["config"]["ppo"]["value_trace"]
    learner = resolve({"env": DEATHMATCH}, tmp_path, kept_settings(RunRecord.model_validate(earlier))).learner
    assert learner.trace_for_values == learner.trace


def test_no_setting_is_ignored_without_a_word(tmp_path):
    with pytest.raises(UserError, match="settings for dqn, but the default agent is ppo"):
        sensorium.train("CartPole-v1", out=tmp_path, settings={"dqn.batch": 7})
    with pytest.raises(UserError, match=r"Did you mean 'ppo\.epochs'"):
        sensorium.make("CartPole-v1", settings={"ppo.epoch": 1})


@pytest.mark.parametrize("name", ["checkpoint-500", "checkpoint.best", "predicted_labels", "policy"])
def test_a_users_file_with_one_of_our_names_is_kept(name, tmp_path):
    (file := tmp_path / f"{name}.safetensors").write_text("Mine.")
    with pytest.raises(UserError, match="Use a new folder"):
        sensorium.train("CartPole-v1", out=tmp_path)
    assert file.read_text() == "Mine."


def test_scores_with_edited_code_are_flagged_and_stay_out_of_the_report(tmp_path, capsys):
    code, run = shutil.copy(ROOT / "examples/own_feature/edges.py", tmp_path), RunFolder(tmp_path)
    resolve({"env": HEALTH, "input": "edges", "imports": [code]}, tmp_path, {}).record().write(run.record_file)
    run.policy_file.touch()
    Trained(run, "edges:threshold=10").keep_transfer([1])
    (tmp_path / "edges.py").write_text("# Edited.")
    (edited := Trained(run, "edges:threshold=20")).keep_transfer([1])
    edited.warn_of_edits()
    assert len(list(run.transfer_folder.iterdir())) == 1
    assert "edges.py has changed" in capsys.readouterr().err


@pytest.mark.usefixtures("forked_workers")
def test_a_run_finds_its_own_code_after_it_moves_alone_or_with_its_project(tmp_path):
    (tmp_path / "old").mkdir()
    (code := tmp_path / "old/mine.py").touch()
    settings = {"imports": [str(code)], "evaluation.episodes": 0}
    sensorium.train(
        "FrozenLake-v1", agent="q_learning", steps=10, out=tmp_path / "old/runs/one", settings=settings, quiet=True
    )
    alone = shutil.copytree(tmp_path / "old/runs/one", tmp_path / "alone")
    assert RunConfig.of_run(RunFolder(alone)).source.files == {"mine.py": str(code)}
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert len(sensorium.evaluate(moved / "runs/one", 2, cores=1, quiet=True).scores) == 2
