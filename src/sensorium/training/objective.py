"""From a batch to a gradient."""

import functools
import math
import operator
from collections.abc import Callable, Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sensorium.agents.actor_critic import ActorCritic, Sample
from sensorium.agents.base import NetworkLearner
from sensorium.agents.value_based import ValueBased
from sensorium.errors import DIVERGED, RunError
from sensorium.networks.graphs import recorded
from sensorium.networks.model import Output
from sensorium.networks.weights import Weights
from sensorium.returns import Floats
from sensorium.training.experience import Batch, Experience

_SLOWEST_SCALE_RATE = 0.01
_LEAST_DEVIATION = 0.01
_SLOWEST_SHRINKAGE = 2e-4


def to_device(experience: Experience, device: torch.device) -> Batch[Tensor]:
    batch = experience.map(torch.from_numpy)
    return (
        batch if device.type == "cpu" else batch.map(lambda tensor: tensor.pin_memory().to(device, non_blocking=True))
    )


def pieces(batch: Batch[Tensor], count: int) -> list[Batch[Tensor]]:
    split = batch.map(lambda tensor: tensor.tensor_split(count))
    return [split.map(operator.itemgetter(piece)) for piece in range(count)]


def diagnostics_of(learner: NetworkLearner) -> tuple[str, ...]:
    if isinstance(learner, ValueBased):
        return "loss", "value", "value_error"
    return "loss", "entropy", "value_error", "policy_change"


class Objective:
    """Writes gradients into a flat vector of its own."""

    errors: Tensor
    """Of the action values in the last batch: their mean size over the heads."""

    def __init__(self, learner: NetworkLearner, weights: Weights, gradient: Tensor) -> None:
        self._learner, self._weights, self._views = learner, weights, weights.views(gradient)
        self._judge = self._judge_values if isinstance(learner, ValueBased) else self._judge_policy

    def differentiate(self, batch: Batch[Tensor], progress: float, share: float = 1) -> list[float]:
        """`share` is this batch's part in a larger one. Gives the diagnostics."""
        entropy_weight = self._learner.entropy_at(progress) if isinstance(self._learner, ActorCritic) else 0
        measures, self.errors = self._compute(batch, entropy_weight, share)
        loss, entropy_or_value, value_error, *others = measures.tolist()
        require_finite(loss, "loss")
        # In the rewards' units, since the network's own drift as it learns.
        mean, deviation = self._weights.network.value_scale.tolist()
        if isinstance(self._learner, ValueBased):
            entropy_or_value = entropy_or_value * deviation + mean
        return [loss, entropy_or_value, value_error * deviation, *others]

    def _compute(self, batch: Batch[Tensor], entropy_weight: float | Tensor, share: float) -> tuple[Tensor, Tensor]:
        """The diagnostics and the errors. Nothing here may read a tensor's value, or it could not be recorded."""
        network, flat = self._weights.network, batch.map(lambda tensor: tensor.flatten(0, 1))
        output = network.forward(flat.observations, flat.columns["memory"], batch.columns.get("first"))
        loss, measures = self._judge(output, flat.columns, entropy_weight)
        if (auxiliary := network.auxiliary_loss(output.hidden, flat.observations)) is not None:
            loss = loss + auxiliary
        self._weights.differentiate(loss if share == 1 else loss * share, self._views)
        with torch.no_grad():
            means = torch.stack([measures[name] for name in diagnostics_of(self._learner)[1:]]).mean(1)
            return torch.cat([loss[None], means]), measures["value_error"]

    def _judge_policy(
        self, output: Output, columns: Mapping[str, Tensor], entropy_weight: float | Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        assert isinstance(self._learner, ActorCritic)
        distribution, acting, returns = self._weights.network.distribution, columns["log_probs"], columns["returns"]
        log_probs, entropies = distribution.log_prob_and_entropy(output.parameters, columns["actions"])
        loss = self._learner.loss(
            Sample(log_probs, entropies, output.value, acting, columns["advantages"], returns), entropy_weight
        )
        return loss, {
            "entropy": entropies.detach(),
            "value_error": (output.value.detach() - returns).abs_(),
            "policy_change": (log_probs.detach() - acting).abs_(),
        }

    def _judge_values(
        self, output: Output, columns: Mapping[str, Tensor], _: float | Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        assert isinstance(self._learner, ValueBased)
        values, heads, places = output.parameters, self._learner.head_count, columns["actions"][:, None]
        if heads > 1:
            places = places + torch.arange(0, values.shape[1], values.shape[1] // heads, device=places.device)
        errors = values.gather(1, places) - columns["returns"].view(-1, heads)
        measures = {"value": output.value, "value_error": errors.detach().abs().mean(1)}
        return self._learner.loss(errors, columns.get("weights")), measures


class RecordedObjective(Objective):
    """On a GPU, with a CUDA graph for each shape of batch. No other thread may use the GPU meanwhile."""

    def __init__(self, learner: NetworkLearner, weights: Weights, gradient: Tensor) -> None:
        super().__init__(learner, weights, gradient)
        self._entropy_weight = gradient.new_zeros(())
        self._graphs: dict[tuple[object, ...], tuple[list[Tensor], Callable[[], tuple[Tensor, Tensor]]]] = {}

    def _compute(self, batch: Batch[Tensor], entropy_weight: float | Tensor, share: float) -> tuple[Tensor, Tensor]:
        given = _tensors(batch)
        self._entropy_weight.fill_(entropy_weight)
        if (key := (share, *(tensor.shape for tensor in given))) not in self._graphs:
            fixed = batch.map(torch.clone)
            compute = functools.partial(super()._compute, fixed, self._entropy_weight, share)
            self._graphs[key] = _tensors(fixed), recorded(compute)
        inputs, replay = self._graphs[key]
        for target, tensor in zip(inputs, given, strict=True):
            target.copy_(tensor)
        measures, errors = replay()
        return measures, errors.clone()  # The errors are kept past the next call.


def _tensors(batch: Batch[Tensor]) -> list[Tensor]:
    return [*batch.observations.values(), *batch.columns.values()]


def moments(values: Floats) -> list[float]:
    """The count, the sum and the sum of squares. Those of several arrays add up."""
    return [values.size, *(float(np.power(values, n, dtype=np.float64).sum()) for n in (1, 2))]


def standardised(values: Floats, sums: ArrayLike) -> Floats:
    count, total, squares = np.asarray(sums).tolist()
    return np.asarray((values - total / count) / _deviation(total / count, squares / count, 1e-8))


class ReturnScale:
    """The running mean and deviation of returns, as they were when this was made."""

    def __init__(self, weights: Weights, most_shrinkage: float = 1) -> None:
        self._most_shrinkage = most_shrinkage
        self._scale = weights.network.value_scale
        self._mean, self._deviation = self._scale.tolist()

    def normalised(self, returns: Floats, sums: ArrayLike, share: float, store: bool = True) -> Floats:
        """`sums` are the `moments` of the new returns, and `share` is their part among all so far."""
        (count, total, squares), rate = np.asarray(sums).tolist(), max(share, _SLOWEST_SCALE_RATE)
        square = (1 - rate) * (self._deviation**2 + self._mean**2) + rate * (squares / count)
        mean = self._mean + rate * (total / count - self._mean)
        deviation = _deviation(mean, square, max(_LEAST_DEVIATION, (1 - self._most_shrinkage) * self._deviation))
        if store:
            self._scale.copy_(torch.tensor([mean, deviation]))
        return np.asarray((returns - mean) / deviation)


def normalise_returns(experience: Experience, weights: Weights, updates: int) -> None:
    """For a learner that uses each batch once, on its own."""
    returns = experience.columns["returns"]
    # Once play is flawless, returns hardly vary. A scale that followed at once would blow noise up into large steps.
    scale = ReturnScale(weights, most_shrinkage=max(1 / (updates + 1) ** 2, _SLOWEST_SHRINKAGE))
    experience.columns["returns"] = scale.normalised(returns, moments(returns), 1 / (updates + 1))


def _deviation(mean: float, square: float, least: float) -> float:
    return math.sqrt(max(square - mean**2, least**2))


def gradient_norm(square: float) -> float:
    require_finite(square, "gradient")
    return math.sqrt(square)


def require_finite(number: float, what: str) -> None:
    if not math.isfinite(number):
        raise RunError(
            f"{DIVERGED}: the {what} became {number}. Check the rewards and observations, or lower the learning rate."
        )
