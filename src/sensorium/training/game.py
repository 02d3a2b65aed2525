"""One environment and its present episode, which its seed and its actions so far can restore."""

import random
import sys
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from sensorium.envs.doom import DoomEnv
from sensorium.envs.stack import Stack
from sensorium.envs.task import Env
from sensorium.errors import EngineError, RunError
from sensorium.layout import Arrays
from sensorium.storage.run import log_line

_ATTEMPTS = 5


class Game:
    observation: Arrays
    seen: Arrays
    """The last few observations as one."""
    rng: np.random.Generator
    """For choosing this episode's actions."""

    owns_process: ClassVar[bool] = False
    """No script of the user's shares this process's global generators."""

    def __init__(self, env: Env, frames: int = 1, runs_users_code: bool = False) -> None:
        self.env, self._frames, self._seeds_globally = env, frames, runs_users_code and Game.owns_process
        self.has_engine = isinstance(env, DoomEnv)
        self.seed = 0
        self.actions: list[Any] = []
        self._rewards = 0.0
        self.episodes = 0
        """How many it has begun."""

    def begin(self, seed: int, rng: np.random.Generator) -> None:
        self.seed, self.rng, self.actions = seed, rng, []
        self.episodes += 1
        surviving(self._replay)

    def press(self, action: Any) -> None:
        """Let a Doom engine take its part of the next `step` now.

        All engines and then all features are much faster than each game in turn, since either stays in the cache.
        """
        if isinstance(self.env, DoomEnv):
            try:
                self.env.press(action)
            except EngineError as error:
                self._recover(error)

    def step(self, action: Any) -> tuple[float, bool, bool, dict[str, Any]]:
        for _ in range(_ATTEMPTS):
            try:
                self.observation, reward, terminated, truncated, info = self.env.step(action)
            except EngineError as error:
                self._recover(error)
            else:
                self.actions.append(action)
                self._rewards += float(reward)
                self.seen = self._stack(self.observation)
                return float(reward), terminated, truncated, info
        raise RunError(f"{_ATTEMPTS} engines in a row were lost at the same step.")

    def state(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "episodes": self.episodes,
            "actions": np.asarray(self.actions).tolist(),
            "rng": self.rng.bit_generator.state,
            "digest": _digest(self.observation),
            "rewards": self._rewards,
        }

    def restore(self, state: dict[str, Any]) -> bool:
        """Say whether the environment came back to the very observation that it had, by the same rewards."""
        self.seed, self.episodes = state["seed"], state["episodes"]
        self.actions = list(np.asarray(state["actions"], self.env.action_space.dtype))
        self.rng = np.random.default_rng()
        self.rng.bit_generator.state = state["rng"]
        return self._replays_to(state["digest"]) and self._rewards == state.get("rewards", self._rewards)

    def _recover(self, error: EngineError) -> None:
        _report(error)
        if not self._replays_to(_digest(self.observation)):
            raise RunError("An engine was lost, and another did not repeat its episode.") from None

    def _replays_to(self, digest: int) -> bool:
        return surviving(self._replay) and _digest(self.observation) == digest

    def _replay(self) -> bool:
        """Say whether the episode is still under way after its actions."""
        if self._seeds_globally:
            _seed_global_generators(self.seed)
        self.observation, _ = self.env.reset(seed=self.seed)
        self._stack, self._rewards = Stack(self._frames), 0.0
        self.seen = self._stack(self.observation)
        for action in self.actions:
            self.observation, reward, terminated, truncated, _ = self.env.step(action)
            self._rewards += float(reward)
            self.seen = self._stack(self.observation)
            if terminated or truncated:
                return False
        return True


def surviving[T](play: Callable[[], T]) -> T:
    """`play` must begin with a reset, which replaces a lost engine."""
    for _ in range(_ATTEMPTS):
        try:
            return play()
        except EngineError as error:
            _report(cause := error)
    raise RunError(f"{_ATTEMPTS} engines in a row failed: {cause}")


def _seed_global_generators(seed: int) -> None:
    """Many environments draw from them. Forked processes would then all play the same episodes, and no run repeat."""
    import torch

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.default_generator.manual_seed(seed)


def _digest(observation: Arrays) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in observation.values()))


def _report(error: EngineError) -> None:
    print(log_line(f"An engine was lost ({error}). A new one takes its place."), file=sys.stderr, flush=True)
