"""One step of play, as a table sees it."""

from sensorium.agents.tabular.base import Transition
from sensorium.agents.tabular.table import Table
from sensorium.training.player import Player


def transitions(player: Player, table: Table, any_first_action: bool = False) -> list[Transition]:
    """One for each game."""
    states = table.states(player.observations)
    prediction = table.prediction(states, player.memory)
    if any_first_action:
        prediction.parameters[[not game.actions for game in player.games]] = 0
    step = player.step(prediction)
    laters, ended = table.states(player.observations).tolist(), [False] * len(states)
    for row, last in step.ends:
        laters[row], ended[row] = None if last is None else int(table.states(last)), True
    return list(map(Transition, states.tolist(), step.actions.tolist(), step.rewards, laters, ended, strict=True))
