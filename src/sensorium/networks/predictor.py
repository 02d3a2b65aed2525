"""A network as a function from NumPy observations to NumPy predictions."""

import numpy as np
import torch
from numpy.typing import NDArray

from sensorium.distributions import Behaviour, Predict, Prediction
from sensorium.layout import Arrays
from sensorium.networks.graphs import recorded
from sensorium.networks.model import Network


def behaviour(network: Network, predict: Predict | None = None) -> Behaviour:
    memory = network.memory.size
    decide = Predictor(network, critic=False) if network.has_own_critic and not (predict or memory) else None
    return Behaviour(predict or Predictor(network), network.distribution, memory, network.settings.frames, decide)


class Predictor:
    """On the processor, for batches of any size."""

    def __init__(self, network: Network, critic: bool = True) -> None:
        self._network, self._critic = network, critic

    def __call__(self, observations: Arrays, memory: NDArray[np.float32]) -> Prediction:
        with torch.inference_mode():
            tensors = {key: torch.from_numpy(array) for key, array in observations.items()}
            output = self._network.forward(tensors, torch.from_numpy(memory), critic=self._critic)
        mean, deviation = self._network.value_scale.tolist()
        later = output.memory.numpy() if memory.size else memory
        return Prediction(output.parameters.numpy(), output.value.numpy() * deviation + mean, later)


class FixedPredictor:
    """For batches of one size, on any device. It always computes every row, so no row depends on who else asks.

    On a GPU the inputs pass through pinned memory, and the whole network is one CUDA graph.
    """

    def __init__(self, network: Network, observations: Arrays, memory: NDArray[np.float32]) -> None:
        device = network.value_scale.device
        self._network, self._keys = network, list(observations)
        staging = [torch.from_numpy(np.zeros_like(array)) for array in (*observations.values(), memory)]
        self._staging = [tensor.pin_memory() for tensor in staging] if device.type == "cuda" else staging
        self._inputs = [tensor.to(device, copy=True) for tensor in self._staging]
        self._run = recorded(self._compute) if device.type == "cuda" else self._compute

    def __call__(self, observations: Arrays, memory: NDArray[np.float32]) -> Prediction:
        for staged, target, array in zip(self._staging, self._inputs, (*observations.values(), memory), strict=True):
            np.copyto(staged.numpy(), array)
            target.copy_(staged, non_blocking=True)
        packed = self._run().cpu().numpy()
        value = packed.shape[1] - memory.shape[1] - 1
        return Prediction(packed[:, :value], packed[:, value], packed[:, value + 1 :])

    @torch.no_grad()
    def _compute(self) -> torch.Tensor:
        *observations, memory = self._inputs
        parameters, value, memory, _ = self._network(dict(zip(self._keys, observations, strict=True)), memory)
        value = torch.addcmul(self._network.value_scale[0], value, self._network.value_scale[1])
        return torch.cat([parameters, value[:, None], memory], 1)  # One transfer back instead of three.
