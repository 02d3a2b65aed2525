"""What a learner trains: a network's weights, or a table."""

from dataclasses import dataclass
from typing import Self

from sensorium.agents import Learner
from sensorium.agents.tabular.base import Tabular
from sensorium.agents.tabular.table import Table
from sensorium.agents.value_based import ValueBased
from sensorium.distributions import Actions, Behaviour
from sensorium.layout import Layout
from sensorium.networks.model import ActorCriticNetwork, DuelingNetwork, Network, QNetwork
from sensorium.networks.predictor import behaviour
from sensorium.networks.settings import NetworkSettings
from sensorium.networks.weights import Precision, Weights
from sensorium.training.config import RunConfig

Model = Weights | Table


@dataclass(frozen=True)
class Shape:
    """All that it takes to build an untrained model."""

    learner: Learner
    layout: Layout
    actions: Actions
    settings: NetworkSettings
    precision: Precision

    @classmethod
    def of(cls, config: RunConfig) -> Self:
        return cls(config.learner, config.task.layout, config.task.actions, config.network, config.run.precision)

    def network(self, seed: int = 0) -> Network:
        kind: type[Network] = ActorCriticNetwork
        if isinstance(self.learner, ValueBased):
            kind = DuelingNetwork if self.learner.dueling else QNetwork
        return kind(self.layout, self.learner.distribution(self.actions), self.settings, seed)

    def weights(self, device: str = "cpu") -> Weights:
        return Weights(self.network(), self.precision, device)

    def table(self) -> Table:
        return Table(self.layout, self.learner.distribution(self.actions))

    def model(self) -> Model:
        return self.table() if isinstance(self.learner, Tabular) else self.weights()


def behaviour_of(model: Model) -> Behaviour:
    return behaviour(model.network) if isinstance(model, Weights) else Behaviour(model.predict, model.distribution)
