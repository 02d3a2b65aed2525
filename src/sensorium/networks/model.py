"""The network of an agent: a tower on its input, a memory, and heads for a policy and a value, or for action values."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sensorium import seeds
from sensorium.distributions import Distribution, EpsilonGreedy, Gaussian
from sensorium.layout import Arrays, Layout, stacked
from sensorium.networks.auxiliary import AuxiliaryHead
from sensorium.networks.encoders import Encoder, Flat, Tower
from sensorium.networks.memory import Memory
from sensorium.networks.scaling import Scale
from sensorium.networks.settings import NetworkSettings


class Output(NamedTuple):
    parameters: Tensor
    """[batch, ...] of the distribution over actions."""
    value: Tensor
    """[batch], in the units of `Network.value_scale`. Zeros if the critic's own tower was left out."""
    memory: Tensor
    hidden: Tensor


class Network(nn.Module):
    """A subclass adds the heads."""

    value_scale: Tensor

    def __init__(self, layout: Layout, distribution: Distribution, settings: NetworkSettings, seed: int = 0) -> None:
        super().__init__()
        self.settings, self.distribution = settings, distribution
        self._scales = {key: Scale(slot) for key, slot in stacked(layout, settings.frames).items()}
        self.scales = nn.ModuleList(self._scales.values())
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seeds.integer(seed, seeds.Stream.WEIGHTS))
            self.actor = self._tower("actor")
            self.memory = Memory(settings.memory, self.actor.width)
            gains = self._add_heads()
            self._auxiliary = [AuxiliaryHead(key, scale, self.actor.width) for key, scale in self._of("aux").items()]
            self.auxiliary = nn.ModuleList(self._auxiliary)
            self._initialise(gains | {head.layer: 0.1 for head in self._auxiliary})
        # The mean and deviation of returns. Values are predicted in these units.
        self.register_buffer("value_scale", torch.tensor([0.0, 1.0]))

    def _add_heads(self) -> dict[nn.Module, float]:
        """Gives the gain of each head's first weights."""
        raise NotImplementedError

    @property
    def has_own_critic(self) -> bool:
        """Whose tower can be left out while acting."""
        return False

    def _heads(self, hidden: Tensor, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The distribution's parameters, and the value."""
        raise NotImplementedError

    def _of(self, *roles: str) -> dict[str, Scale]:
        return {key: scale for role in roles for key, scale in self._scales.items() if scale.slot.role == role}

    def _tower(self, *roles: str) -> Tower | Flat:
        return (Flat if self.settings.preset == "linear" else Tower)(self._of(*roles), self.settings)

    def _initialise(self, gains: Mapping[nn.Module, float]) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
                gain = gains.get(layer, self.settings.initial_gain)
                nn.init.normal_(layer.weight, std=gain / layer.weight[0].numel() ** 0.5)
                nn.init.zeros_(layer.bias)

    def towers(self) -> list[Tower]:
        """The parts that hold nearly all the arithmetic, and may run at a lower precision."""
        return [module for module in self.children() if isinstance(module, Tower)]

    def calibrate(self, samples: Arrays) -> None:
        for key, scale in self._scales.items():
            if scale.slot.kind != "grid":
                scale.fit(samples[key])
        for module in self.modules():
            if isinstance(module, Encoder):
                module.calibrate(samples)

    def forward(
        self, observations: Mapping[str, Tensor], memory: Tensor, first: Tensor | None = None, critic: bool = True
    ) -> Output:
        hidden, memory = self.memory.forward(self.actor.forward(observations), memory, first)
        return Output(*self._heads(hidden, observations if critic else {}), memory, hidden)

    def auxiliary_loss(self, hidden: Tensor, observations: Mapping[str, Tensor]) -> Tensor | None:
        losses = [head(hidden, observations[head.key]) for head in self._auxiliary]
        return self.settings.aux_weight * torch.stack(losses).sum() if losses else None


class ActorCriticNetwork(Network):
    def _add_heads(self) -> dict[nn.Module, float]:
        settings, width = self.settings, self.actor.width
        self._critic_keys = self._of("actor", "critic").keys()
        self.policy = nn.Linear(width, self.distribution.outputs)
        self.free_parameters = nn.Parameter(torch.tensor(self.distribution.free_parameters))
        self.critic = self._tower("actor", "critic") if settings.separate_critic or self._of("critic") else None
        # A critic that is apart from the actor still needs what the actor remembers.
        self._value_sees_actor = not settings.separate_critic or self.memory.size > 0
        self.value = nn.Linear((self.critic.width if self.critic else 0) + width * self._value_sees_actor, 1)
        return {self.policy: 0.01, self.value: 0.1}

    def _initialise(self, gains: Mapping[nn.Module, float]) -> None:
        super()._initialise(gains)
        if isinstance(self.distribution, Gaussian):
            self.policy.bias.detach().copy_(torch.from_numpy(self.distribution.start))

    @property
    def has_own_critic(self) -> bool:
        return self.critic is not None

    def _heads(self, hidden: Tensor, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        parameters = self.policy.forward(hidden)
        if self.distribution.free_parameters:
            parameters = torch.cat([parameters, self.free_parameters.expand(len(hidden), -1)], 1)
        if (critic := self.critic) is None:
            value = self.value.forward(hidden)
        elif self._critic_keys <= observations.keys():
            own = critic.forward(observations)
            value = self.value.forward(torch.cat([hidden, own], 1) if self._value_sees_actor else own)
        else:
            value = hidden.new_zeros(len(hidden))
        return parameters, value.view(-1)


class QNetwork(Network):
    """Its parameters are each head's action values, and its value is that of the action that is best on their mean."""

    distribution: EpsilonGreedy
    _extra_outputs = 0

    def _add_heads(self) -> dict[nn.Module, float]:
        self._shape = -1, self.distribution.heads, self.distribution.actions + self._extra_outputs
        self.q = nn.Linear(self.actor.width, self._shape[1] * self._shape[2])
        return {self.q: 0.1}

    def _heads(self, hidden: Tensor, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        values = self._action_values(self.q.forward(hidden))
        settled = values.detach()
        if self._shape[1] > 1:
            settled = settled.view(len(hidden), self._shape[1], -1).mean(1)
        return values, settled.amax(1)

    def _action_values(self, outputs: Tensor) -> Tensor:
        return outputs


class DuelingNetwork(QNetwork):
    """Q = V + A − mean(A), where each head's last output is V and the others are A."""

    _extra_outputs = 1
    mixing: Tensor

    def _add_heads(self) -> dict[nn.Module, float]:
        actions = self.distribution.actions
        # As one product, since at these sizes the count of operations is what costs.
        one_head = torch.cat([torch.eye(actions) - 1 / actions, torch.ones(1, actions)])
        self.register_buffer("mixing", torch.kron(torch.eye(self.distribution.heads), one_head), persistent=False)
        return super()._add_heads()

    def _action_values(self, outputs: Tensor) -> Tensor:
        return outputs @ self.mixing
