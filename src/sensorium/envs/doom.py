"""A Doom scenario as a Gymnasium environment."""

import functools
from typing import Any

import gymnasium
import numpy as np
import vizdoom
from gymnasium import spaces

from sensorium.doom.engine import Buffers, Engine, configure
from sensorium.doom.frame import Frame
from sensorium.doom.loading import game_variable
from sensorium.doom.scenarios import DEATHMATCH, MAP_REWARD, STEPS, TICS_PER_STEP, Scenario
from sensorium.envs.objections import objection
from sensorium.envs.sensors import Sensors
from sensorium.envs.task import Task, checked_action
from sensorium.errors import EngineError, RunError
from sensorium.features.base import Feature
from sensorium.features.inputs import Input
from sensorium.features.known import BUILT_IN
from sensorium.layout import Arrays, observation_space
from sensorium.storage.run import TaskFacts

_ENGINE_BYTES = 20 * 2**20
_KILLS, _DAMAGE = "KILLCOUNT", "DAMAGECOUNT"


class DoomEnv(gymnasium.Env[Arrays, Any]):
    """Its engine starts at the first `reset`. After an `EngineError`, the next `reset` starts another."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 35 / TICS_PER_STEP}  # noqa: RUF012  As Gymnasium has it.

    def __init__(self, scenario: Scenario, features: Input[Feature], render_mode: str | None = None) -> None:
        self.scenario = scenario
        self.render_mode = render_mode
        self._sensors = Sensors(scenario, features)
        self.observation_space = observation_space(self._sensors.layout)  # type: ignore[assignment]
        self.action_space = spaces.Discrete(len(scenario.actions))
        self._engines: list[Engine] = []
        self._playing = self._pressed = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts an engine of its own, at its first `reset`."""
        return vars(self) | {"_engines": [], "_playing": False, "_pressed": False}

    @property
    def game(self) -> vizdoom.DoomGame:
        return self._engines[0].game

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**32)) if seed is None else seed % 2**32
        if any(engine.inherited for engine in self._engines):
            self.close()
        try:
            if not self._engines:
                self._start()
            for engine in self._engines:
                engine.new_episode(seed)
        except EngineError:
            self.close()
            raise
        if self.game.is_episode_finished():
            raise RunError(f"An episode of {self.scenario.name} is over before its first step.")
        self._steps, self._playing, self._pressed = 0, True, False
        self._earned, self._kills, self._damage = self._earnings(), self._read(_KILLS), self._read(_DAMAGE)
        self._sensors.begin_episode(seed)
        return self._observe(), {}

    def press(self, action: Any) -> None:
        """The engine's half of a step. `step`, with the same action, does the rest."""
        # The engine would go on repeating the last reward, and would pad or cut a wrong action.
        if not self._playing:
            raise gymnasium.error.ResetNeeded("No episode is under way: call reset first.")
        actions = self.scenario.actions
        buttons = actions[checked_action(action, len(actions))]
        try:
            for engine in self._engines:
                engine.press(buttons)
        except EngineError:
            self.close()
            raise
        self._pressed = True

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        if not self._pressed:
            self.press(action)
        self._pressed, scenario = False, self.scenario
        self._steps += 1
        reward, terminated = self._reward(), self.game.is_episode_finished()
        observation = self._last_seen if terminated else self._observe()
        if not terminated and self._steps < scenario.time_limit:
            return observation, reward, False, False, {}
        self._playing = False
        return observation, reward, terminated, not terminated, self._outcome()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if not self._engines:
            raise gymnasium.error.ResetNeeded("There is nothing to render yet: call reset first.")
        if state := self._engines[1].game.get_state():
            self._film = np.asarray(state.screen_buffer)
        return self._film

    def close(self) -> None:
        self._playing = self._pressed = False
        while self._engines:
            self._engines.pop().close()

    def _start(self) -> None:
        self._engines.append(Engine(configure(self.scenario, self._sensors.buffers)))
        if self.render_mode:
            # A second engine plays along for the film, so that filming changes no observation.
            film = configure(self.scenario, Buffers.COLOUR)
            film.set_screen_resolution(vizdoom.ScreenResolution.RES_512X384)
            self._engines.append(Engine(film))

    def _observe(self) -> Arrays:
        observation = self._sensors.observe(Frame(self.game, self.scenario))
        # The engine has no frame after a death, and by then the caller may have drawn on this one.
        self._last_seen = {key: array.copy() for key, array in observation.items()}
        return observation

    def _read(self, name: str) -> float:
        if name == STEPS:
            return self._steps
        return self.game.get_total_reward() if name == MAP_REWARD else self.game.get_game_variable(game_variable(name))

    def _reward(self) -> float:
        scenario, before, self._earned = self.scenario, self._earned, self._earnings()
        reward = self._earned - before
        if scenario.own_kills:
            kills, damage = self._read(_KILLS), self._read(_DAMAGE)
            if damage == self._damage:
                reward -= scenario.reward.get(_KILLS, 0) * (kills - self._kills)
            self._kills, self._damage = kills, damage
        return max(-limit, min(reward, limit)) if (limit := float(scenario.reward_limit)) else reward

    def _earnings(self) -> float:
        total = 0.0
        for name, weight in self.scenario.reward.items():
            total += weight * self._read(name)
        return total

    def _outcome(self) -> dict[str, float]:
        final = {name: self._read(name) for name in self.scenario.score}
        if "HEALTH" in final:
            final["HEALTH"] = max(final["HEALTH"], 0)
        score = float(sum(weight * final[name] for name, weight in self.scenario.score.items()))
        return {"score": score} | {column: self._read(name) for column, name in self.scenario.measures.items()}


def doom_task(scenario: Scenario, features: Input[Feature]) -> Task:
    sensors = Sensors(scenario, features)
    modules = {name: type(part).__module__ for name, part in features.parts if name not in BUILT_IN}
    return Task(
        input=features,
        layout=sensors.layout,
        actions=spaces.Discrete(len(scenario.actions)),
        build=functools.partial(DoomEnv, scenario, features),
        families=("images", "doom", "deathmatch") if scenario.name == DEATHMATCH.name else ("images", "doom"),
        bytes_per_game=_ENGINE_BYTES,
        facts=TaskFacts(
            score=scenario.score_meaning,
            landmarks=dict(scenario.landmarks),
            companion=scenario.companion,
            map_sha256=scenario.sha256(),
        ),
        measures=tuple(scenario.measures),
        captions=sensors.captions,
        action_names=tuple(_action_name(scenario.pressed(action)) for action in scenario.actions),
        showcase=scenario.showcase,
        foreign=bool(modules) or not scenario.is_stock,
        modules=modules,
        objection=functools.partial(objection, scenario, features),
    )


def _action_name(buttons: list[str]) -> str:
    return " + ".join(buttons).lower().replace("move_", "").replace("_", " ") or "wait"
