import itertools

import numpy as np
import pytest
from gymnasium import spaces
from helpers import HEALTH
from hypothesis import given
from hypothesis import strategies as st
from in_process import configure
from scipy import stats

from sensorium.layout import Slot
from sensorium.replay.archive import Archive
from sensorium.replay.memory import Design, Replay
from sensorium.replay.stretch import Stretch
from sensorium.replay.tree import SumTree
from sensorium.storage.checkpoints import Checkpoints
from sensorium.storage.run import RunFolder
from sensorium.training.sizing import replay_bytes, replay_design
from sensorium.training.targets import n_step_targets

LAYOUT = {
    "stamp": Slot("vector", spaces.Box(0, 1e6, (2,))),
    "bits": Slot("image", spaces.Box(0, 255, (1, 3, 5), np.uint8), binary=True),
}


def frame(episode, time):
    bits = (episode * 31 + time * 7) >> np.arange(15) & 1
    return {"stamp": np.float32([episode, time]), "bits": np.uint8(255 * bits).reshape(1, 3, 5)}


def stack(episode, time, frames):
    moments = [frame(episode, max(0, time - back)) for back in reversed(range(frames))]
    return {key: np.concatenate([moment[key] for moment in moments]) for key in LAYOUT}


def length_of(episode):
    return 1 + episode * 7 % 13


def reward_of(episode, time):
    return episode % 10 + time / 8


class Play:
    """Episodes of known lengths. Odd ones terminate, and even ones are cut short."""

    def __init__(self, replay, games, frames):
        self.replay, self.frames, self.numbers = replay, frames, itertools.count(1)
        self.places = [[next(self.numbers), 0] for _ in range(games)]
        self.taken = set()

    def go(self, steps):
        rows, cut_short = [], {}
        for (row, place), t in itertools.product(enumerate(self.places), range(steps)):
            episode, time = place
            ended = time + 1 == length_of(episode)
            self.taken.add((episode, time))
            flags = time == 0, ended and episode % 2 == 1, ended
            rows.append((*stack(episode, time, self.frames).values(), time % 3, reward_of(episode, time), *flags))
            if ended and episode % 2 == 0:
                cut_short[row, t] = stack(episode, time + 1, self.frames)
            place[:] = [next(self.numbers), 0] if ended else [episode, time + 1]
        stamp, bits, *rest = (
            np.reshape(c, (len(self.places), steps, *np.shape(c)[1:])) for c in zip(*rows, strict=True)
        )
        stretch = Stretch(range(len(self.places)), {"stamp": stamp, "bits": bits}, *rest, cut_short)
        self.replay.add(stretch)


def played(capacity=400, games=2, steps=100, frames=1, **design):
    play = Play(Replay(Design(LAYOUT, capacity, games, frames, **design)), games, frames)
    play.go(steps)
    return play


def draw(replay, count):
    return replay.draw(count, np.random.default_rng(1))


def stamps(drawn):
    return [(int(episode), int(time)) for episode, time in drawn.observations["stamp"][:, -2:]]


@given(st.integers(1, 300), st.integers(1, 3), st.integers(1, 4), st.integers(1, 5), st.integers(1, 20), st.booleans())
def test_every_draw_equals_the_play_it_came_from(capacity, games, frames, n, rollout, keep_surprises):
    play = played(capacity, games, 6, frames, n_step=n, keep_surprises=keep_surprises)
    for _ in range(8):
        play.go(rollout)
        drawn = draw(play.replay, 30)
        # Each later observation gets a value that spells it.
        later = (drawn.later["stamp"][:, -2:] @ [100, 1]).astype(np.float32)[:, None, None]
        targets = n_step_targets(drawn, later, later, 0.5)
        for row, (episode, time) in enumerate(stamps(drawn)):
            assert (episode, time) in play.taken
            assert drawn.actions[row] == time % 3
            last = min(time + n, length_of(episode))
            expected = sum(0.5 ** (t - time) * reward_of(episode, t) for t in range(time, last))
            pairs = [(drawn.observations, time)]
            if last < length_of(episode) or episode % 2 == 0:
                expected += 0.5 ** (last - time) * (episode * 100 + last)
                pairs.append((drawn.later, last))
            assert targets[row, 0] == pytest.approx(expected, rel=1e-5)
            for (seen, moment), key in itertools.product(pairs, LAYOUT):
                assert np.array_equal(seen[key][row], stack(episode, moment, frames)[key])


def test_uniform_draws_reach_every_finished_transition_equally():
    play = played(n_step=3, frames=2)
    waiting = {(episode, t) for episode, time in play.places for t in range(max(0, time - 3), time)}
    found, counts = np.unique(stamps(draw(play.replay, 40_000)), axis=0, return_counts=True)
    assert set(map(tuple, found.tolist())) == play.taken - waiting
    assert stats.chisquare(counts).pvalue > 0.01


def test_draws_follow_the_priorities():
    replay = played(priority=0.5).replay
    rows = np.flatnonzero(replay.surprises)
    errors = np.float32(1 + rows % 4) ** 2
    replay.note_errors(rows, -errors)
    drawn = draw(replay, 60_000)
    counts = np.bincount(drawn.rows, minlength=rows.max() + 1)[rows]
    assert stats.chisquare(counts, 60_000 * (1 + rows % 4) / (1 + rows % 4).sum()).pvalue > 0.01
    np.testing.assert_allclose(drawn.chances, 1 + drawn.rows % 4, rtol=1e-3)


def test_a_tree_never_draws_what_has_no_weight():
    tree = SumTree(40_000)
    tree.set(np.array([5, 1024, 39_999]), [1e-12, 3e-12, 1e12])
    tree.set(np.array([39_999]), 0)
    counts = np.bincount(tree.draw(4000, np.random.default_rng(0)))
    assert (counts.nonzero()[0].tolist(), counts[5] / 4000) == ([5, 1024], pytest.approx(0.25, abs=0.03))


@pytest.mark.parametrize("keep_surprises", [False, True])
def test_a_full_replay_drops_the_oldest_or_the_least_surprising(keep_surprises):
    play = played(steps=30, keep_surprises=keep_surprises)
    replay, treasure = play.replay, np.flatnonzero(play.replay.surprises)[:3]
    before = replay.contents["frames.stamp"][treasure].copy()
    for _ in range(30):
        rows = np.flatnonzero(replay.surprises)
        replay.note_errors(rows, np.where(np.isin(rows, treasure), 50, 0.1))
        play.go(20)
    assert np.array_equal(replay.contents["frames.stamp"][treasure], before) == keep_surprises
    assert 350 < np.count_nonzero(replay.surprises) <= 450


def test_transitions_that_were_never_drawn_do_not_hide_which_segments_surprise():
    play, rng = played(capacity=800, games=1, steps=4, keep_surprises=True), np.random.default_rng(0)
    play.replay.note_errors(draw(play.replay, 1).rows, np.float32([8]))
    for _ in range(300):
        play.go(20)
        drawn = play.replay.draw(20, rng)
        play.replay.note_errors(drawn.rows, np.where(drawn.observations["stamp"][:, 0] // 30 % 8 == 0, 0.5, 0.1))
    assert np.mean([episode // 30 % 8 == 0 for episode, _ in stamps(draw(play.replay, 500))]) > 0.4


def test_a_lost_game_leaves_no_transition_that_spans_the_gap():
    play = played(games=1, steps=3, n_step=2)
    play.places[0] = [101, 0]
    play.go(3)
    assert set(stamps(draw(play.replay, 200))) == {(1, 0), (101, 0)}


def test_each_head_learns_from_its_share():
    masks = draw(played(heads=32, head_share=0.25).replay, 1000).masks
    assert (masks[:, None] >> np.arange(32) & 1).mean(axis=0) == pytest.approx(0.25, abs=0.12)


@pytest.mark.parametrize("keep_surprises", [False, True])
def test_checkpoints_write_only_what_is_new_and_restore_everything(tmp_path, keep_surprises):
    design = {"capacity": 4000, "frames": 2, "n_step": 3, "priority": 0.6, "keep_surprises": keep_surprises}
    play, checkpoints = played(steps=2500, **design), Checkpoints(RunFolder(tmp_path))
    archive, rng, sizes = Archive(play.replay, tmp_path, "replay"), np.random.default_rng(0), {}
    whole = sum(array.nbytes for array in play.replay.contents.values())
    for _ in range(20):
        rows = np.flatnonzero(play.replay.surprises)
        play.replay.note_errors(rows, rng.random(len(rows)))
        checkpoints.save(archive.save())
        on_disk = {file.name: file.stat().st_size for file in tmp_path.glob("checkpoint.*")}
        sizes |= on_disk
        assert sum(on_disk.values()) < 3 * whole
        play.go(200)
    assert sum(sizes.values()) < 0.45 * 20 * whole
    checkpoints.save(archive.save())
    copy = played(steps=1, **design).replay
    Archive(copy, tmp_path, "replay").restore(checkpoints.restore())
    np.testing.assert_equal(draw(copy, 500), draw(play.replay, 500))

    newest = max(tmp_path.glob("checkpoint.*"), key=lambda file: int(file.stem.rpartition("-")[2]))
    newest.write_bytes(b"damaged")
    assert newest.name not in checkpoints.restore().parts
    checkpoints.remove()
    assert not list(tmp_path.glob("checkpoint*"))


@pytest.mark.parametrize(("input", "most"), [("gray", 3.3e9), ("labels", 0.9e9)])
def test_a_million_doom_transitions_fit(input, most):
    config = configure(HEALTH, "dqn", "1M", input=input, capacity="1M", network={"frames": 4})
    replay = Replay(replay_design(config, config.learner.games))
    arrays = [*replay.contents.values(), replay.surprises, *replay._tree._levels]
    assert 0.95 * replay_bytes(config) < sum(array.nbytes for array in arrays) < most
