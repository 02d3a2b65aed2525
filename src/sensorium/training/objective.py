"""From a batch to a gradient."""

import math

import torch
from torch import Tensor

from sensorium.agents.base import Learner, Sample
from sensorium.distributions import Distribution
from sensorium.errors import DIVERGED, RunError
from sensorium.networks.weights import Weights
from sensorium.training.experience import Batch, Experience

DIAGNOSTICS = ("loss", "entropy", "value_error", "policy_change")


def to_device(experience: Experience, device: torch.device) -> Batch[Tensor]:
    batch = experience.map(torch.from_numpy)
    return (
        batch if device.type == "cpu" else batch.map(lambda tensor: tensor.pin_memory().to(device, non_blocking=True))
    )


class Objective:
    """Writes gradients into a flat vector of its own."""

    def __init__(self, learner: Learner, distribution: Distribution, weights: Weights, gradient: Tensor) -> None:
        self._learner, self._distribution, self._weights = learner, distribution, weights
        self._views = weights.views(gradient)

    def differentiate(self, batch: Batch[Tensor], progress: float, share: float = 1) -> list[float]:
        """`share` is this batch's part in a larger one. Gives the `DIAGNOSTICS`."""
        network, flat = self._weights.network, batch.map(lambda tensor: tensor.flatten(0, 1))
        columns = flat.columns
        output = network(flat.observations, columns["memory"], batch.columns["first"])
        log_probs, entropies = self._distribution.log_prob_and_entropy(output.parameters, columns["actions"])
        sample = Sample(
            log_probs, entropies, output.value, columns["log_probs"], columns["advantages"], columns["returns"]
        )
        loss = self._learner.loss(sample, progress)
        if (auxiliary := network.auxiliary_loss(output.hidden, flat.observations)) is not None:
            loss = loss + auxiliary
        self._weights.differentiate(loss if share == 1 else loss * share, self._views)
        with torch.no_grad():
            errors = torch.stack([sample.values - sample.returns, log_probs - sample.acting_log_probs]).abs_().mean(1)
            diagnostics: list[float] = torch.stack([loss, entropies.mean(), *errors]).tolist()
        require_finite(diagnostics[0], "loss")
        return diagnostics


def require_finite(number: float, what: str) -> None:
    if not math.isfinite(number):
        raise RunError(
            f"{DIVERGED}: the {what} became {number}. Check the rewards and observations, or lower the learning rate."
        )
