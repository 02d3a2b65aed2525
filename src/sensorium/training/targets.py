"""From a replay's transitions to what deep Q-learning trains on."""

import numpy as np
import torch

from sensorium.agents.dqn import Replaying
from sensorium.layout import Arrays
from sensorium.networks.weights import Weights
from sensorium.replay.memory import Draw
from sensorium.returns import Floats, lambda_returns
from sensorium.training.experience import Batch, Experience
from sensorium.training.objective import to_device


def n_step_targets(draw: Draw, later: Floats, choosing: Floats, discount: float) -> Floats:
    """[batch, heads], from two arrays of [batch, heads, actions]: `later` values the action that the other picks."""
    values = np.take_along_axis(later, choosing.argmax(axis=2)[..., None], axis=2)[..., 0]
    rewards, next_values = np.broadcast_arrays(draw.rewards[..., None], values)
    return np.asarray(
        lambda_returns(rewards, next_values, draw.terminated[..., None], draw.ended[..., None], discount, 1)[0]
    )


def lesson(learner: Replaying, draw: Draw, online: Weights, target: Weights, progress: float) -> Experience:
    mean, deviation = target.network.value_scale.tolist()
    later = _action_values(target, draw.later, learner.heads) * deviation + mean
    choosing = _action_values(online, draw.later, learner.heads) if learner.double else later
    columns: Arrays = {
        "actions": draw.actions,
        "returns": n_step_targets(draw, later, choosing, learner.discount),
        "memory": np.zeros((len(later), 0), np.float32),
    }
    if learner.priority or learner.heads > 1:
        weights = ((draw.chances.min() / draw.chances) ** learner.correction_at(progress))[:, None]
        if learner.heads > 1:
            weights = weights * (draw.masks[:, None] >> np.arange(learner.heads) & 1) / learner.head_share
        columns["weights"] = weights.astype(np.float32)
    return Experience(draw.observations, columns).map(lambda array: array[:, None])


@torch.inference_mode()
def _action_values(weights: Weights, observations: Arrays, heads: int) -> Floats:
    seen = to_device(Batch(observations, {}), weights.device).observations
    values: Floats = weights.network.forward(seen, torch.empty(0)).parameters.cpu().numpy()
    return values.reshape(len(values), heads, -1)
