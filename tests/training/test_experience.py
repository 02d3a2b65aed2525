import threading

import numpy as np
import pytest

from sensorium.agents.ga3c import GA3C
from sensorium.distributions import Prediction
from sensorium.envs.loading import Source
from sensorium.training.experience import Actor, Batch
from sensorium.training.runtimes.queues import TrainingQueue


def fake_policy(observations, memory):
    """Its value spells the observation, and its memory counts steps."""
    mark, time = observations["raw"].T
    assert (memory == time[:, None]).all()
    return Prediction(np.zeros((len(mark), 3), np.float32), -(mark * 10 + time), memory + 1)


@pytest.mark.parametrize("memory_size", [0, 1])
@pytest.mark.parametrize("keep_prediction", [False, True])
def test_steps_stay_aligned_and_none_spans_two_episodes(memory_size, keep_prediction):
    task = Source("Stamped-v0", imports=("toys",)).task("raw")
    actor = Actor(task, GA3C(discount=1, trace=0), range(4), fake_policy, memory_size, seed=0)
    actor.start([])
    ends = finished = 0
    for _ in range(10):
        batch, episodes = actor.collect(7, keep_prediction)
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
