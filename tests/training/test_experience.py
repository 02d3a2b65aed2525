import threading

import numpy as np
import pytest
from in_process import configure

from sensorium.distributions import Behaviour, Categorical, Prediction
from sensorium.training.actor import Actor
from sensorium.training.experience import Batch
from sensorium.training.runtimes.queues import TrainingQueue


def fake_policy(observations, memory):
    """Its value spells the observation, and its memory counts steps."""
    mark, time = observations["raw"].T
    assert (memory == time[:, None]).all()
    return Prediction(np.zeros((len(mark), 3), np.float32), -(mark * 10 + time), memory + 1)


@pytest.mark.parametrize("memory_size", [0, 1])
@pytest.mark.parametrize("keep_prediction", [False, True])
def test_steps_stay_aligned_and_none_spans_two_episodes(memory_size, keep_prediction):
    config = configure("Stamped-v0", "ga3c", discount=1, trace=0)
    actor = Actor(config, range(4), Behaviour(fake_policy, Categorical(3), memory_size))
    actor.start([])
    ends = finished = 0
    for _ in range(10):
        batch, episodes = actor.collect(7, 0, keep_prediction)
        mark, time = batch.observations["raw"].reshape(-1, 2).T
        columns = {key: array.ravel() for key, array in batch.columns.items()}
        last = time == mark % 5
        # Even marks end by a time limit, and so still have a value: that of their own last observation.
        later = np.where(last & (mark % 2 == 1), 0, -(mark * 10 + time + 1))
        assert np.array_equal(columns["returns"], mark * 100 + time * 10 + columns["actions"] + later)
        assert np.array_equal(columns["advantages"], columns["returns"] + mark * 10 + time)
        assert np.array_equal(columns["first"].reshape(4, 7)[:, 1:], time.reshape(4, 7)[:, 1:] == 0)
        ends, finished = ends + last.sum(), finished + len(episodes)
    assert ends == finished > 50


def test_the_critics_trace_changes_its_targets_and_leaves_the_advantages():
    def columns(**traces):
        actor = Actor(configure("Stamped-v0", "ppo", **traces), range(4), Behaviour(fake_policy, Categorical(3), 0))
        actor.start([])
        return actor.collect(7, 0)[0].columns

    short, mixed, long = columns(trace=0), columns(trace=0, value_trace=1), columns(trace=1)
    assert np.array_equal(mixed["advantages"], short["advantages"])
    assert np.array_equal(mixed["returns"], long["returns"])
    assert not np.array_equal(short["returns"], long["returns"])


def test_the_training_queue_loses_and_repeats_nothing():
    queue, taken = TrainingQueue(batch=32, check=lambda: None), []

    def train():
        while True:
            taken.append(queue.take().columns["returns"])
            queue.done()

    for _ in range(3):
        threading.Thread(target=train, daemon=True).start()
    for segment in np.arange(1000).reshape(-1, 40):
        queue.put(Batch({}, {"returns": segment}))
    queue.drain()
    assert {len(batch) for batch in taken} == {32}
    assert sorted(np.concatenate(taken)) == list(range(992))
