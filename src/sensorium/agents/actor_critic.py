"""What the learners with a policy and a value share."""

from typing import TYPE_CHECKING, NamedTuple

from sensorium import losses
from sensorium.agents.base import InLockstep, OnPolicy, Rate, between
from sensorium.distributions import Actions, Distribution, distribution_over

if TYPE_CHECKING:
    from torch import Tensor


class Sample(NamedTuple):
    """A batch of transitions as the network sees them now. Each is a tensor of [batch]."""

    log_probs: Tensor
    entropies: Tensor
    values: Tensor
    acting_log_probs: Tensor
    """Under the policy that took the actions."""
    advantages: Tensor
    """Over the value that was estimated while acting."""
    returns: Tensor


class ActorCritic(OnPolicy):
    continuous = True

    entropy: Rate
    final_entropy: Rate
    value_weight: Rate = 1

    def distribution(self, actions: Actions, progress: float | None = None) -> Distribution:
        return distribution_over(actions)

    def policy_loss(self, sample: Sample) -> Tensor:
        return losses.policy_gradient(sample.log_probs, sample.returns - sample.values.detach())

    def entropy_at(self, progress: float) -> float:
        return between(self.entropy, self.final_entropy, progress)

    def loss(self, sample: Sample, entropy_weight: float | Tensor) -> Tensor:
        return (
            self.policy_loss(sample)
            .add(losses.half_squared_error(sample.values, sample.returns), alpha=self.value_weight)
            .sub(sample.entropies.mean() * entropy_weight)
        )


class LockstepActorCritic(InLockstep, ActorCritic):
    runtime = "lockstep"

    normalise_advantages: bool = True

    @property
    def passes(self) -> int:
        """Over each rollout."""
        return 1

    @property
    def batch_size(self) -> int:
        return self.envs * self.rollout

    @property
    def transitions_held(self) -> int:
        return 2 * self.envs * self.rollout
