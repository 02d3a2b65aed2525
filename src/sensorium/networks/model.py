"""The network of an agent: a tower on its input, a memory, and heads for the policy and the value."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sensorium import seeds
from sensorium.distributions import Distribution
from sensorium.layout import Arrays, Layout
from sensorium.networks.auxiliary import AuxiliaryHead
from sensorium.networks.encoders import Encoder, Tower
from sensorium.networks.memory import Memory
from sensorium.networks.scaling import Scale
from sensorium.networks.settings import NetworkSettings


class Output(NamedTuple):
    parameters: Tensor
    """[batch, ...] of the distribution over actions."""
    value: Tensor
    """[batch], in the units of `Network.value_scale`. Zeros if the critic's features were not given."""
    memory: Tensor
    hidden: Tensor


class Network(nn.Module):
    value_scale: Tensor

    def __init__(self, layout: Layout, distribution: Distribution, settings: NetworkSettings, seed: int = 0) -> None:
        super().__init__()
        self.settings = settings
        self._scales = scales = {key: Scale(slot) for key, slot in layout.items()}
        self.scales = nn.ModuleList(scales.values())
        by_role = {
            role: {key: scale for key, scale in scales.items() if scale.slot.role == role}
            for role in ("actor", "critic", "aux")
        }
        self._critic_keys = by_role["critic"].keys()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seeds.integer(seed, seeds.Stream.WEIGHTS))
            self.actor = Tower(by_role["actor"], settings)
            self.memory = Memory(settings.memory, settings.width)
            self.policy = nn.Linear(settings.width, distribution.outputs)
            self.free_parameters = nn.Parameter(torch.tensor(distribution.free_parameters))
            has_tower = settings.separate_critic or bool(by_role["critic"])
            self.critic = Tower(by_role["actor"] | by_role["critic"], settings) if has_tower else None
            # A critic that is apart from the actor still needs what the actor remembers.
            self._value_sees_actor = not settings.separate_critic or self.memory.size > 0
            self.value = nn.Linear(settings.width * (has_tower + self._value_sees_actor), 1)
            self._auxiliary = [AuxiliaryHead(key, scale, settings.width) for key, scale in by_role["aux"].items()]
            self.auxiliary = nn.ModuleList(self._auxiliary)
            self._initialise()
        # The mean and deviation of returns. The value head predicts in these units.
        self.register_buffer("value_scale", torch.tensor([0.0, 1.0]))

    def _initialise(self) -> None:
        gains: dict[nn.Module, float] = {self.policy: 0.01, self.value: 0.1} | {h.layer: 0.1 for h in self._auxiliary}
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
                nn.init.normal_(layer.weight, std=gains.get(layer, 1) / layer.weight[0].numel() ** 0.5)
                nn.init.zeros_(layer.bias)

    def towers(self) -> list[Tower]:
        """The parts that hold nearly all the arithmetic, and may run at a lower precision."""
        return [self.actor, *([self.critic] if self.critic else [])]

    def calibrate(self, samples: Arrays) -> None:
        for key, scale in self._scales.items():
            if scale.slot.kind != "grid":
                scale.fit(samples[key])
        for module in self.modules():
            if isinstance(module, Encoder):
                module.calibrate(samples)

    def forward(self, observations: Mapping[str, Tensor], memory: Tensor, first: Tensor | None = None) -> Output:
        hidden, memory = self.memory(self.actor(observations), memory, first)
        parameters = self.policy(hidden)
        if len(self.free_parameters):
            parameters = torch.cat([parameters, self.free_parameters.expand(len(hidden), -1)], 1)
        if self.critic is None:
            value = self.value(hidden)
        elif self._critic_keys <= observations.keys():
            own = self.critic(observations)
            value = self.value(torch.cat([hidden, own], 1) if self._value_sees_actor else own)
        else:
            value = hidden.new_zeros(len(hidden))
        return Output(parameters, value.view(-1), memory, hidden)

    def auxiliary_loss(self, hidden: Tensor, observations: Mapping[str, Tensor]) -> Tensor | None:
        losses = [head(hidden, observations[head.key]) for head in self._auxiliary]
        return self.settings.aux_weight * torch.stack(losses).sum() if losses else None
