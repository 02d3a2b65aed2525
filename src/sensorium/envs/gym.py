"""Any Gymnasium environment, with the keys of its observation as inputs."""

import copy
import functools
import operator
import re
from collections.abc import Collection
from contextlib import closing
from dataclasses import astuple
from typing import Any, SupportsFloat, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from sensorium.envs import atari, published
from sensorium.envs.bins import BINS, Binner, Bins, can_be_binned
from sensorium.envs.delay import Delay
from sensorium.envs.gym_parts import SUPPORTED, Converter, GymPart, is_empty, usable
from sensorium.envs.task import Task, checked_action
from sensorium.errors import UserError, describe
from sensorium.features.base import Part
from sensorium.features.inputs import Input, parse_input, pieces
from sensorium.features.noise import Chance
from sensorium.layout import Arrays, Layout, guess_kind, observation_space
from sensorium.mdp import Model
from sensorium.system.crew import apart

RAW = "raw"
LONGEST_EPISODE = 27_000
"""For environments that state no limit of their own, so that an evaluation ends."""


class GymEnv(gymnasium.Env[Arrays, Any]):
    def __init__(self, name: str, env: gymnasium.Env[Any, Any], parts: Input[Part], render_mode: str | None) -> None:
        self.env, self.metadata, self.render_mode = env, env.metadata, render_mode
        space = self.env.observation_space
        paths, offered = _paths(space), _offered(space)
        self._converters = [
            ((), part.key(own), Binner(part, space))
            if isinstance(part, Bins)
            else (paths[own], part.key(own), Converter(own, cast(GymPart, part), offered[own]))
            for own, part in parts.parts
        ]
        self._delays = {part.key(own): part.delay for own, part in parts.parts}
        self._is_late = any(self._delays.values())
        self.layout = {key: converter.slot for _, key, converter in self._converters}
        if len(self.layout) < len(parts.parts):
            raise UserError(f"Two parts of {parts} give arrays of the same name. Rename a key of the observation.")
        self.observation_space = observation_space(self.layout)  # type: ignore[assignment]
        self.action_space = actions = self.env.action_space
        if isinstance(actions, spaces.Discrete):
            self.action_space = spaces.Discrete(int(actions.n))
        elif not (isinstance(actions, spaces.Box) and actions.dtype.kind == "f"):
            raise UserError(f"The actions of {name} are {actions}. Supported are Discrete, and Box of floats.")
        self._choices = (
            range(actions.start, int(actions.start) + int(actions.n)) if isinstance(actions, spaces.Discrete) else None
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        observation, info = self.env.reset(seed=seed, options=options)
        noise_seed = int(self.np_random.integers(2**32)) if seed is None else seed
        self._chances = {key: Chance(noise_seed, key) for key in self.layout}
        self._delay, self._score = Delay(self._delays), 0.0
        return self._convert(observation), info

    def step(self, action: Any) -> tuple[Arrays, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._choices is None:
            action = copy.copy(action)  # An environment may change it in place, and a game keeps each for a replay.
        else:
            action = self._choices[checked_action(action, len(self._choices))]
        observation, reward, terminated, truncated, info = self.env.step(action)
        try:
            self._score += float(reward)
        except TypeError:
            raise UserError(f"A reward must be one number, and the environment gave {reward!r:.80}.") from None
        if terminated or truncated:
            info = info | {"score": self._score}
        return self._convert(observation), reward, terminated, truncated, info

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _convert(self, observation: Any) -> Arrays:
        arrays = {}
        for path, key, convert in self._converters:
            arrays[key] = convert(functools.reduce(operator.getitem, path, observation), self._chances[key])
        return self._delay(arrays) if self._is_late else arrays


def gym_task(name: str, text: str | None) -> Task:
    is_atari = atari.is_atari(name)
    with closing(_make(name)) as inner:
        parts = _input(name, text or (atari.DEFAULT_INPUT if is_atari else RAW), inner.observation_space)
        env, offered = GymEnv(name, inner, parts, None), _offered(inner.observation_space)
        actions = env.action_space
        assert isinstance(actions, spaces.Discrete | spaces.Box)
        if isinstance(actions, spaces.Box):  # A task passes between processes, and a user's subclass may not.
            actions = spaces.Box(actions.low, actions.high, dtype=actions.low.dtype.type)
        visual = any(isinstance(part, spaces.Box) and guess_kind(part) == "image" for part in offered.values())
        restartable = published.can_start_anywhere(inner)
        kinds = {"images": visual, "vectors": not visual, "atari": is_atari, "restartable": restartable}
        kinds["certain"] = restartable and published.is_certain(inner)
        return Task(
            input=parts,
            layout=env.layout,
            actions=actions,
            build=functools.partial(_build, name, parts),
            families=tuple(name for name, fits in kinds.items() if fits),
            bytes_per_game=2**22 if is_atari else 2**20,
            foreign=True,
            modules={name: home} if (home := "ale_py" if is_atari else _home(inner)) else {},
            objection=functools.partial(_unclear_kind, parts, env.layout),
            started_anywhere=functools.partial(_build, name, parts, None) if restartable else None,
            model=functools.partial(apart, functools.partial(_model, name))
            if str(parts) == RAW and published.has_model(inner)
            else None,
        )


def _input(name: str, text: str, space: spaces.Space[Any]) -> Input[Part]:
    offered, (whole, colon, options) = _offered(space), text.partition(":")
    if whole.strip().lower() == RAW and RAW not in offered and len(pieces(text)) == 1:
        text = "+".join(key + colon + options for key, part in offered.items() if usable(part) and not is_empty(part))
        if not text:
            raise UserError(f"No key of the observations of {name} can be used. Supported are {SUPPORTED}.")
    known: dict[str, type[Part]] = dict.fromkeys(sorted(offered), GymPart)
    return parse_input(text, known | {BINS: Bins} if BINS not in known and can_be_binned(space) else known)


def _build(name: str, parts: Input[Part], render_mode: str | None = None, restart_after: int = 0) -> GymEnv:
    env = _make(name, render_mode, {own for own, _ in parts.parts})
    if restart_after:
        env = published.started_anywhere(env, restart_after)
    return GymEnv(name, env, parts, render_mode)


def _model(name: str) -> Model:
    with closing(_make(name)) as env, closing(_make(name)) as other:
        model = published.checked_model(env, name)
        if not all(map(np.array_equal, astuple(model), astuple(published.read_model(other)), strict=True)):
            raise UserError(f"Each {name} that is made has another model P, so no plan would fit them all.")
        return model


def _home(env: gymnasium.Env[Any, Any]) -> str | None:
    """The module of its class or, if that is Gymnasium's, of the first wrapper that is not."""
    entries = [env.spec.entry_point, *(part.entry_point for part in env.spec.additional_wrappers)] if env.spec else []
    modules = (e.partition(":")[0] if isinstance(e, str) else getattr(e, "__module__", "gymnasium") for e in entries)
    return next((module for module in modules if module.partition(".")[0] != "gymnasium"), None)


def _unclear_kind(parts: Input[Part], layout: Layout) -> str | None:
    """No space tells whether its rows are things, or moments, or lines of a board."""
    for name, part in parts.parts:
        slot = layout[part.key(name)]
        if isinstance(part, GymPart) and part.kind is None and slot.kind == "set" and slot.shape[0] > 1:
            return (
                f"{name!r} has {slot.shape[0]} rows, whose order may matter. Write {name}:kind=vector to keep it, or "
                f"{name}:kind=set if it means nothing. A picture is kind=image, and a board of booleans kind=grid."
            )
    return None


def _make(name: str, render_mode: str | None = None, keys: Collection[str] = ()) -> gymnasium.Env[Any, Any]:
    if atari.is_atari(name):
        return gymnasium.wrappers.TimeLimit(atari.AtariEnv(name, keys, render_mode), LONGEST_EPISODE)
    options: dict[str, Any] = {"render_mode": render_mode} if render_mode else {}
    try:
        env = gymnasium.make(name, disable_env_checker=True, **options)
    except Exception as error:
        unregistered = isinstance(error, gymnasium.error.UnregisteredEnv)
        hint = " Name the file or module that registers it in the setting `imports`." * unregistered
        raise UserError(f"Gymnasium cannot make {name!r}. {describe(error)}{hint}") from error
    return env if env.spec and env.spec.max_episode_steps else gymnasium.wrappers.TimeLimit(env, LONGEST_EPISODE)


def _offered(space: spaces.Space[Any]) -> dict[str, spaces.Space[Any]]:
    return {name: functools.reduce(operator.getitem, path, cast(Any, space)) for name, path in _paths(space).items()}


def _paths(space: spaces.Space[Any], path: tuple[Any, ...] = ()) -> dict[str, tuple[Any, ...]]:
    """The keys that lead to each part of an observation, by the part's name in an input."""
    if not isinstance(space, spaces.Dict):
        return {re.sub("[:+]", "_", ".".join(map(str, path))) or RAW: path}
    return {name: whole for key, part in space.items() for name, whole in _paths(part, (*path, key)).items()}
