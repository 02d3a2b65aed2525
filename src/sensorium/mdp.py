"""An environment's published model, and dynamic programming on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Model:
    """Arrays of [states, actions, outcomes]. An action with fewer outcomes than others is filled up with zeros."""

    chances: Values
    laters: NDArray[np.intp]
    rewards: Values
    terminated: NDArray[np.bool_]

    @classmethod
    def of(cls, published: Mapping[int, Mapping[int, Sequence[Any]]], states: int, actions: int) -> Self:
        """From Gymnasium's `P[state][action] = [(chance, next state, reward, terminated), ...]`."""
        outcomes = {(state, action): published[state][action] for state in range(states) for action in range(actions)}
        parts = np.zeros((4, states, actions, max(map(len, outcomes.values()))))
        for (state, action), rows in outcomes.items():
            parts[:, state, action, : len(rows)] = np.array(rows, np.float64).reshape(len(rows), 4).T
        # A terminal state may have no outcomes.
        if not np.isin((totals := parts[0].sum(2, keepdims=True)).round(1), (0, 1)).all():
            raise ValueError("The chances do not add up to 1.")
        # Three times 0.33 would act as a further discount.
        parts[0] /= np.where(np.isclose(totals, 1, rtol=1e-12, atol=0) | (totals == 0), 1, totals)
        return cls(parts[0], parts[1].astype(np.intp), parts[2], parts[3] > 0)

    def action_values(self, values: Values, discount: float) -> Values:
        """Q(s, a) = Σ p · (r + γ·V(next)), without V after a termination."""
        return np.asarray((self.chances * (self.rewards + discount * values[self.laters] * ~self.terminated)).sum(2))

    def mean_reward(self, state: int, action: int, later: int, terminated: bool) -> float | None:
        """Of the outcomes that end like this. None if there are none."""
        chances = self.chances_of(state, action, later, terminated)
        return float(chances @ self.rewards[state, action] / total) if (total := chances.sum()) else None

    def chances_of(self, state: int, action: int, later: int, terminated: bool) -> Values:
        """[outcomes], with 0 for each that does not end like this."""
        place = state, action
        fits = (self.terminated[place] == terminated) & (terminated | (self.laters[place] == later))
        return np.asarray(self.chances[place] * fits)

    def reachable(self, starts: Sequence[int]) -> list[int]:
        """The states in which an episode can be under way."""
        found = fresh = set(starts)
        while fresh:
            rows = list(fresh)
            fresh = set(self.laters[rows][(self.chances[rows] > 0) & ~self.terminated[rows]].tolist()) - found
            found = found | fresh
        return sorted(found)


class Solution(NamedTuple):
    values: Values
    """[states]"""
    action_values: Values
    """[states, actions]"""


def value_iteration(model: Model, discount: float) -> Solution:
    """V ← max Q, until it stands still. The discount must be under 1."""
    values = np.zeros(len(model.chances))
    while True:
        before, action_values = values, model.action_values(values, discount)
        if _settled(before, values := action_values.max(axis=1)):
            return Solution(values, action_values)


def evaluate_policy(model: Model, policy: Values, discount: float, guess: Values | None = None) -> Values:
    """V ← Σ π·Q, until it stands still. `policy` is [states, actions] of probabilities."""
    values = np.zeros(len(policy)) if guess is None else guess
    while True:
        before, values = values, np.asarray((policy * model.action_values(values, discount)).sum(axis=1))
        if _settled(before, values):
            return values


def policy_iteration(model: Model, discount: float) -> Solution:
    states, actions, _ = model.chances.shape
    chosen, values = np.zeros(states, np.intp), np.zeros(states)
    while True:
        values = evaluate_policy(model, np.eye(actions)[chosen], discount, values)
        action_values = model.action_values(values, discount)
        # A gain within the error of the evaluation would let equal actions replace each other for ever.
        error = 4 * _TOLERANCE * np.abs(values).max() / (1 - discount)
        better = action_values.max(axis=1) > action_values[range(states), chosen] + error
        if not better.any():
            return Solution(values, action_values)
        chosen[better] = action_values.argmax(axis=1)[better]


def _settled(before: Values, after: Values) -> bool:
    return not np.abs(after - before).max() > _TOLERANCE * np.abs(after).max()
