"""An Atari game with the standard preprocessing."""

import importlib.util
from collections.abc import Collection
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

from sensorium.envs.registration import spec_of
from sensorium.errors import UserError
from sensorium.layout import Arrays

DEFAULT_INPUT = "gray"
_FRAMES_PER_STEP, _MOST_IDLE_FRAMES, _SIDE = 4, 30, 84


def register_games(wanted: str) -> None:
    """For an id that Gymnasium does not know yet."""
    if importlib.util.find_spec("ale_py") is not None:
        importlib.import_module("ale_py")
    elif wanted.lower().startswith("ale/") or "noframeskip" in wanted.lower():
        raise UserError("Atari games need the atari extra. Install it with: pip install ale-py")


def is_atari(name: str) -> bool:
    spec = spec_of(name)
    return spec is not None and spec.entry_point == "ale_py.env:AtariEnv"


class AtariEnv(gymnasium.Env[Arrays, Any], EzPickle):
    """Only the `wanted` keys of its observation are worked out.

    ale-py's own environment loads the cartridge anew for each seed, which takes as long as hundreds of steps. Here the
    emulator goes back to one stored state, and all chance comes from this class.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60 / _FRAMES_PER_STEP}  # noqa: RUF012  As Gymnasium has it.

    def __init__(self, name: str, wanted: Collection[str], render_mode: str | None = None) -> None:
        import ale_py

        EzPickle.__init__(self, name, tuple(wanted), render_mode)
        options = gymnasium.registry[name.rpartition(":")[2]].kwargs
        self._wanted, self._stickiness, self.render_mode = (
            wanted,
            options.get("repeat_action_probability", 0.25),
            render_mode,
        )
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale = ale_py.ALEInterface()
        ale.setInt("random_seed", 1)
        ale.setFloat("repeat_action_probability", 0)
        ale.loadROM(str(ale_py.roms.get_rom_path(options["game"])))
        for key, choose in ("mode", ale.setMode), ("difficulty", ale.setDifficulty):
            if options.get(key) is not None:
                choose(options[key])
        ale.reset_game()
        self._start, self._idle = ale.cloneState(include_rng=True), ale_py.Action.NOOP
        # The stored state misses a part that the first frame sets, so in some games the first episode would differ.
        ale.act(self._idle)
        self._buttons = ale.getLegalActionSet() if options.get("full_action_space") else ale.getMinimalActionSet()
        self._held: Any = None
        self._screens = np.zeros((2, *ale.getScreenDims()), np.uint8)
        shapes = {"gray": (_SIDE, _SIDE), "ram": (ale.getRAMSize(),), "raw": (*ale.getScreenDims(), 3)}
        self.observation_space = spaces.Dict({key: spaces.Box(0, 255, s, np.uint8) for key, s in shapes.items()})  # type: ignore[assignment]
        self.action_space = spaces.Discrete(len(self._buttons))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        self._ale.restoreState(self._start)
        self._held = self._idle
        for frame in range(1 + self.np_random.integers(1, _MOST_IDLE_FRAMES + 1)):
            self._ale.act(self._held)
            self._ale.getScreenGrayscale(self._screens[frame % 2])
        return self._observe(), {}

    def step(self, action: int) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        if self._held is None:
            raise gymnasium.error.ResetNeeded("No episode is under way: call reset first.")
        ale, reward = self._ale, 0.0
        for frame, chance in enumerate(self.np_random.random(_FRAMES_PER_STEP).tolist()):
            if chance >= self._stickiness:
                self._held = self._buttons[action]
            reward += ale.act(self._held)
            if frame >= _FRAMES_PER_STEP - 2 and "gray" in self._wanted:
                ale.getScreenGrayscale(self._screens[frame % 2])
        return self._observe(), reward, ale.game_over(), False, {"lives": ale.lives()}

    def render(self) -> Any:
        return self._ale.getScreenRGB() if self.render_mode else None

    def _observe(self) -> Arrays:
        readers = {"gray": self._gray, "ram": self._ale.getRAM, "raw": self._ale.getScreenRGB}
        return {key: readers[key]() for key in self._wanted}

    def _gray(self) -> Any:
        # Some sprites are drawn only in every other frame.
        return cv2.resize(np.maximum(*self._screens), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
