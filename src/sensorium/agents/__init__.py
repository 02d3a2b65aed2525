"""The learners: a file for each, with its settings and its loss. How it is run is the business of `training`."""

from sensorium.agents.base import Learner
from sensorium.agents.ga3c import GA3C
from sensorium.agents.ppo import PPO

__all__ = ["AGENTS", "Learner"]

AGENTS: dict[str, type[Learner]] = {"ppo": PPO, "ga3c": GA3C}
