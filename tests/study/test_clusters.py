"""Shards, estimates, and Ray. Every cluster here is in network namespaces of its own, with no route out."""

import json
import re
import socket
import subprocess
import sys

import pytest
from helpers import ROOT, TOYS
from hypothesis import given
from hypothesis import strategies as st

import sensorium
from sensorium import UserError
from sensorium.study.shard import Shard
from sensorium.training.cluster import mirror

SPEC = TOYS | {
    "envs": "Corridor-v0",
    "agents": "q_learning",
    "seeds": 2,
    "steps": 2000,
    "evaluation": {"every": 2000, "episodes": 20},
}


def files(folder, name):
    return {file.parent.name: file.read_bytes() for file in folder.rglob(name)}


@given(st.integers(0, 50), st.integers(1, 20))
def test_shards_hold_every_run_once_and_differ_by_one_at_most(runs, count):
    slices = [Shard(number, count).of(list(range(runs))) for number in range(1, count + 1)]
    assert [run for part in slices for run in part] == list(range(runs))
    assert max(map(len, slices)) - min(map(len, slices)) <= 1


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "1/0", "a/b"])
def test_a_wrong_shard_is_refused(text):
    with pytest.raises(UserError, match="from 1 to N"):
        sensorium.plan_study(SPEC, shard=text)


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_shards_in_separate_folders_merge_into_the_whole_study(tmp_path):
    whole = sensorium.run_study(SPEC, tmp_path / "whole", quiet=True)
    for number in (1, 2):
        part = sensorium.run_study(SPEC, tmp_path / f"shards/{number}", shard=f"{number}/2", quiet=True)
        assert "1 of 2 runs finished" in part.verdict
    assert sensorium.build_report(tmp_path / "shards").verdict == whole.verdict
    assert files(tmp_path / "shards", "policy.safetensors") == files(tmp_path / "whole", "policy.safetensors")


@pytest.mark.usefixtures("forked_workers")
def test_an_estimate_grows_with_the_budget_and_writes_nothing(tmp_path):
    text = sensorium.estimate_study(
        SPEC | {"steps": "1000M", "evaluation": {"episodes": 5}}, tmp_path / "out", cores=64
    )
    hours = float(re.search(r"([\d,.]+) core-hours of training", text)[1].replace(",", ""))
    # Two runs of a billion steps, at anything from 1,000 to 500,000 a second.
    assert 1.1 < hours < 560
    assert re.search(r"on 64 cores, with 0\.\d GB", text)
    assert not list(tmp_path.iterdir())


def test_a_copy_gets_what_a_checkpoint_counts_on_before_the_checkpoint(tmp_path):
    (original := tmp_path / "original").mkdir(), (copy := tmp_path / "copy").mkdir()
    watch = mirror.Watch(original)
    names = ["checkpoint.replay-0.safetensors", "progress.csv", "checkpoint-0.safetensors", "run.json"]
    for name in [*names, ".lock"]:
        (original / name).write_text("first")
    sent, present = watch.changes()
    assert [name for name, _ in sent] == names
    assert not watch.has_saved()
    mirror.write(copy, sent, present)

    (original / names[2]).rename(original / "checkpoint-1.safetensors")
    (original / "run.json").write_text("second")
    assert watch.has_saved()
    sent, present = watch.changes()
    assert [name for name, _ in sent] == ["checkpoint-1.safetensors", "run.json"]
    mirror.write(copy, sent, present)
    assert mirror.names_in(copy) == mirror.names_in(original)


def test_an_address_where_nothing_answers_is_refused_at_once():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Ray cluster answers"):
            sensorium.run_study(SPEC, ray=f"127.0.0.1:{reserved.getsockname()[1]}")
    with pytest.raises(UserError, match="HOST:PORT"):
        sensorium.run_study(SPEC, ray="somewhere")


def test_all_but_ray_itself_works_without_it(tmp_path):
    program = f"""
import sys; sys.modules["ray"] = None
import sensorium, sensorium.training.driver
sensorium.catalog(), sensorium.plan_study({json.dumps(SPEC)})
sensorium.train("CartPole-v1", agent="gorila", out="run")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path)
    assert result.stderr.endswith("gorila needs the ray extra. Install it with: pip install ray\n")


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param("study --agents dqn --seeds 2 --steps 800 --evaluations 2", marks=pytest.mark.long),
        "gorila --env LastStep-v0 --steps 12000 --score 0.9 -- --set=imports=toys --set=gorila.replay=global",
    ],
)
def test_on_a_real_ray_with_a_loss(arguments):
    command = [sys.executable, ROOT / "scripts/two_nodes.py", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
