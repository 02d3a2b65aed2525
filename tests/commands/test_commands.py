import inspect
import json
import os
import subprocess
import sys

import cv2
import imageio_ffmpeg
import numpy as np
import pytest
from helpers import HEALTH, command, wander
from in_process import Forked
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sensorium
from sensorium import UserError
from sensorium.storage.run import RunFolder, TransferRecord
from sensorium.storage.tensors import read_tensors, write_tensors
from sensorium.training.trained import Trained

TRAIN = f"train --env {HEALTH} --input labels+gray --steps 1k --cores 1 --set ppo.envs=4".split()
TRAIN += ["--set=evaluation.episodes=3", "--set=evaluation.every=500", "--set=tensorboard=true"]


@pytest.mark.parametrize(
    ("arguments", "nearest"),
    [
        ("train --env health_gathering_suprem --input gray --out run", HEALTH),
        (f"train --env {HEALTH} --input gray+lables --out run", "labels"),
        (f"train --env {HEALTH} --agent pop --out run", "ppo"),
        (f"train --env {HEALTH} --set ppo.epoch=1 --out run", "ppo.epochs"),
        (f"train --env {HEALTH} --set netwrok.hidden=1 --out run", "network.hidden"),
        (f"look --env {HEALTH} --input dept --out a.png", "depth"),
        ("study dmeo", "demo"),
    ],
)
def test_a_misspelt_name_gets_one_message(arguments, nearest, tmp_path):
    result = command(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert f"Did you mean '{nearest}'?" in result.stderr
    assert not list(tmp_path.iterdir())


def test_listing_and_planning_need_no_pytorch():
    program = "import sys, sensorium; sensorium.catalog(); sensorium.plan_study('demo', settings={'device': 'cpu'})"
    assert subprocess.run([sys.executable, "-c", f"{program}; sys.exit('torch' in sys.modules)"]).returncode == 0
    listing = command("list").stdout
    assert all(word in listing for word in (HEALTH, "direct", "miss", "ga3c", "kanervisto2017"))


def test_look_draws_each_channel(tmp_path):
    result = command(
        "look", "--env", HEALTH, "--input", "gray+labels", "--input", "depth", "--out", tmp_path / "a/b.png"
    )
    assert result.returncode == 0
    picture = cv2.imread(str(tmp_path / "a/b.png"), cv2.IMREAD_GRAYSCALE)
    panels = [picture[24:216, 8 + 264 * index :][:, :256] for index in range(4)]
    assert [set(panel.ravel()) == {0, 255} for panel in panels] == [False, True, True, False]


@pytest.mark.usefixtures("forked_workers")
def test_a_run_from_training_to_its_film(tmp_path):
    (work := tmp_path / "work").mkdir()
    run = RunFolder(tmp_path / "run")
    trained = command(*TRAIN, "--out", run.path, cwd=work)
    assert trained.returncode == 0, trained.stderr
    assert not list(work.iterdir())
    record, table = run.record(), run.evaluations.read()
    assert (record.status, record.steps, record.config["input"], len(record.task.map_sha256)) == (
        "done",
        1000,
        "gray+labels",
        64,
    )
    floor = run.floor.read()["score"]
    assert len(floor) == 3
    assert 50 < floor.mean() < 250
    assert list(table) == ["step", "episode", "score", "length"]
    assert [
        event.step for event in EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("evaluation/score")
    ] == [0, 500, 1000]

    assert command(*TRAIN, "--out", run.path, start=Forked).stdout == trained.stdout
    refused = command(*TRAIN, "--seed", 1, "--out", run.path, start=Forked)
    assert refused.returncode == 2
    assert "seed was 0 and is now 1" in refused.stderr

    scores = json.loads(command("evaluate", run.path, "--json", "--episodes", 4).stdout)
    assert scores["scores"][:3] == table["score"][-3:].tolist()
    assert scores["score"] == pytest.approx(sum(scores["scores"]) / 4)
    with pytest.raises(UserError, match="other features or sizes"):
        sensorium.evaluate(run.path, input="gray+depth")

    for name in ("film.mp4", "film.gif"):
        assert sensorium.watch(run.path, tmp_path / name, episode=1) == scores["scores"][1]
        assert imageio_ffmpeg.count_frames_and_secs(tmp_path / name)[0] == table["length"][-2]
    assert "gray+labels" in command("report", run.path, env=os.environ | {"MPLBACKEND": "a notebook's"}).stdout


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_learned_perception_is_an_input_like_any_other(make, tmp_path):
    model = tmp_path / "depth.safetensors"
    record = sensorium.perceive(
        HEALTH, "depth", out=model, settings={"perception": {"frames": 2000, "epochs": 2}}, quiet=True
    )
    env = make(HEALTH, "depth+predicted_depth", settings={"perception.depth": str(model)})
    truth, guess = zip(
        *((seen["depth"] / 255 * 900, seen["predicted_depth"] / 255 * 900) for [seen] in wander(env, steps=500)),
        strict=True,
    )
    error = sum(abs(a - b).mean() for a, b in zip(truth, guess, strict=True)) / len(truth)
    flat_guess = sum(abs(frame - frame.mean()).mean() for frame in truth) / len(truth)
    assert 0 < error < flat_guess
    assert 0 < record.accuracy["mean error in map units"] < flat_guess
    weights, facts = read_tensors(model)
    with make(HEALTH, "predicted_depth", settings={"perception.depth": str(model)}) as env:
        write_tensors(model, {name: 0 * array for name, array in weights.items()}, facts)
        replaced = make(HEALTH, "predicted_depth", settings={"perception.depth": str(model)})
        assert not np.array_equal(*(own.reset(seed=0)[0]["predicted_depth"] for own in (env, replaced)))
    with pytest.raises(UserError, match="predicts depth"):
        make(HEALTH, "predicted_labels", settings={"perception.labels": str(model)})
    with pytest.raises(UserError, match="needs a model"):
        make(HEALTH, "predicted_labels")

    small = {"perception": {"depth": str(model), "frames": 100, "epochs": 1}, "ppo.envs": 2, "evaluation.episodes": 0}
    run = sensorium.train(
        HEALTH, "predicted_depth+predicted_labels", steps=64, out=tmp_path / "run", settings=small, quiet=True
    )
    model.unlink()
    policy = sensorium.load_policy(run.folder)
    with policy.make_env() as env:
        assert env.action_space.contains(policy(env.reset(seed=0)[0]))
    assert "2,000 frames" in sensorium.build_report(run.folder).path.read_text()

    folder, (weights, facts) = RunFolder(run.folder), read_tensors(run.folder / "predicted_depth.safetensors")
    for score in (1, 2):
        write_tensors(model, {name: array + score for name, array in weights.items()}, facts)
        Trained(folder, None, {"predicted_depth": str(model)}).keep_transfer([score])
    Trained(folder).keep_transfer([3])
    kept = [TransferRecord.read(file) for file in folder.transfer_folder.iterdir()]
    assert sorted(record.score for record in kept) == [1, 2]
    assert len({record.input for record in kept}) == 2


def test_every_public_function_shows_its_signature_though_some_types_are_imported_late():
    functions = list(filter(inspect.isfunction, (getattr(sensorium, name) for name in sensorium.__all__)))
    assert sensorium.load_policy in functions
    assert all(inspect.signature(function).return_annotation is not inspect.Signature.empty for function in functions)


def test_a_command_names_a_removed_working_folder_even_without_standard_output(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    result = command("list", cwd=folder, preexec_fn=lambda: (folder.rmdir(), os.close(1)))
    assert (result.returncode, "working folder has been removed" in result.stderr) == (2, True)
