"""The learners: a file for each, with its settings and its loss. How it is run is the business of `training`."""

from sensorium.agents.a2c import A2C
from sensorium.agents.a3c import A3C
from sensorium.agents.async_q import AsyncQ
from sensorium.agents.base import Learner
from sensorium.agents.dqn import DQN
from sensorium.agents.ga3c import GA3C
from sensorium.agents.gorila import Gorila
from sensorium.agents.ppo import PPO
from sensorium.agents.tabular.actor_critic import TabularActorCritic
from sensorium.agents.tabular.monte_carlo import MonteCarlo
from sensorium.agents.tabular.planning import PolicyIteration, ValueIteration
from sensorium.agents.tabular.q_learning import QLearning

__all__ = ["AGENTS", "Learner"]

AGENTS: dict[str, type[Learner]] = {
    "ppo": PPO,
    "a2c": A2C,
    "a3c": A3C,
    "ga3c": GA3C,
    "dqn": DQN,
    "async_q": AsyncQ,
    "gorila": Gorila,
    "q_learning": QLearning,
    "monte_carlo": MonteCarlo,
    "actor_critic": TabularActorCritic,
    "value_iteration": ValueIteration,
    "policy_iteration": PolicyIteration,
}
