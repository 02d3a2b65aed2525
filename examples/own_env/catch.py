"""Catch a falling ball. The observation offers the same moment in four forms."""

import gymnasium
import numpy as np
from gymnasium import spaces

SIZE = 8


class Catch(gymnasium.Env):
    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (4 * SIZE, 4 * SIZE, 1), np.uint8),
        cells=spaces.Box(0, 2, (SIZE, SIZE), np.int64),
        numbers=spaces.Box(0, SIZE, (3,), np.float32),
        things=spaces.Box(0, SIZE, (2, 3), np.float32),
        remark=spaces.Text(20),  # No input names this key, so it is ignored.
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, (self.column, self.paddle) = 0, self.np_random.integers(SIZE, size=2)
        return self.observe(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(max(self.paddle + action - 1, 0), SIZE - 1)
        landed = self.row == SIZE - 1
        return self.observe(), float(landed and self.paddle == self.column), landed, False, {}

    def observe(self):
        cells = np.zeros((SIZE, SIZE), np.int64)
        cells[self.row, self.column], cells[-1, self.paddle] = 1, 2
        return {
            "picture": (127 * cells).repeat(4, 0).repeat(4, 1)[..., None].astype(np.uint8),
            "cells": cells,
            "numbers": np.array([self.row, self.column, self.paddle], np.float32),
            "things": np.array([[1, self.row, self.column], [2, SIZE - 1, self.paddle]], np.float32),
            "remark": "falling",
        }


gymnasium.register("Catch-v0", Catch)
