"""Tiny environments, each with a known answer."""

import os
import threading

import gymnasium
import numpy as np
from gymnasium import spaces


def box(size, high=1.0):
    return spaces.Box(0, high, (size,), np.float32)


class LastStep(gymnasium.Env):
    """Four steps. Only the last pays, and only if its action matches the cue."""

    observation_space, action_space = box(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.cue = 0, self.np_random.integers(2)
        return self.observe(), {}

    def observe(self):
        return np.array([self.time / 4, self.cue], np.float32)

    def step(self, action):
        self.time += 1
        return self.observe(), float(self.time == 4 and action == self.cue), self.time == 4, False, {}


class Lights(LastStep):
    """The same as an image: the cue lights one half, and the time the rows."""

    observation_space = spaces.Box(0, 255, (1, 16, 16), np.uint8)

    def observe(self):
        image = np.zeros((1, 16, 16), np.uint8)
        image[0, : 3 * self.time + 3, 8 * self.cue : 8 * self.cue + 8] = 255
        return image


class Recall(LastStep):
    """The cue shows only at the start."""

    def observe(self):
        return np.array([self.time / 4, self.cue * (self.time == 0)], np.float32)


class Constant(gymnasium.Env):
    """Pays 1 for ever. Registered with a time limit."""

    observation_space, action_space = box(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), 1.0, False, False, {}


class Bandit(Constant):
    def step(self, action):
        return np.ones(1, np.float32), float(action), True, False, {}


class Lottery(Constant):
    """One step. Action 0 pays 0.1, and action 1 pays 1 in a fifth of its tries."""

    def step(self, action):
        return np.ones(1, np.float32), float(self.np_random.random() < 0.2) if action else 0.1, True, False, {}


class Poisoned(Constant):
    def step(self, action):
        return np.ones(1, np.float32), float("nan"), False, False, {}


class Crashing(Constant):
    def step(self, action):
        self.time += 1
        if self.time == 4:
            raise ZeroDivisionError("the simulator broke")
        return super().step(action)


class Stuck(Constant):
    def step(self, action):
        self.time += 1
        if self.time == 4:
            print("stuck", flush=True)
            threading.Event().wait()
        return super().step(action)


class Unrepeatable(Constant):
    def step(self, action):
        return np.array([os.urandom(1)[0] / 255], np.float32), 1.0, False, False, {}


class Stamped(gymnasium.Env):
    """Shows its episode's mark and the time, and pays a number that spells both and the action."""

    observation_space, action_space = box(2, 1000), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.mark = 0, int(self.np_random.integers(1, 1000))
        return np.array([self.mark, 0], np.float32), {}

    def step(self, action):
        reward = self.mark * 100 + self.time * 10 + action
        self.time += 1
        over = self.time == 1 + self.mark % 5
        return np.array([self.mark, self.time], np.float32), reward, over and self.mark % 2, over, {}


class Aim(gymnasium.Env):
    """One continuous action, which should be 10 + 4 × the observation."""

    observation_space, action_space = box(1), spaces.Box(8, 16, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.random(1, np.float32)
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.seen, -float(abs(action[0] - 10 - 4 * self.seen[0])), True, False, {}


class Oracle(gymnasium.Env):
    """Pays `secret`, whatever the action. `hint` is the secret too, and `blank` tells nothing."""

    observation_space = spaces.Dict(blank=box(1), hint=box(1), secret=box(1))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        secret = self.np_random.random(1, np.float32)
        self.seen = {"blank": np.zeros(1, np.float32), "hint": secret, "secret": secret}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(self.seen["secret"][0]), True, False, {}


class Corridor(gymnasium.Env):
    """Action 1 moves on with a chance of 0.8, and the third move pays 1. Action 0 ends it for 0.2."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self):
        self.P = {
            s: {0: [(1, s, 0.2, True)], 1: [(0.8, min(s + 1, 3), float(s == 2), s >= 2), (0.2, s, 0, False)]}
            for s in range(4)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        outcomes = self.P[self.state][action]
        _, self.state, reward, over = outcomes[int(self.np_random.random() >= outcomes[0][0])]
        return self.state, reward, over, False, {}


class Rendered(Constant):
    """Like OpenGL, it is of no use in a process that was forked from one that has used it."""

    used_in = None

    def __init__(self):
        assert Rendered.used_in in (None, os.getpid())
        Rendered.used_in = os.getpid()


class Odd(Constant):
    action_space = spaces.MultiBinary(2)


for kind in (
    LastStep,
    Lights,
    Recall,
    Constant,
    Poisoned,
    Crashing,
    Stuck,
    Unrepeatable,
    Stamped,
    Aim,
    Oracle,
    Corridor,
    Odd,
    Bandit,
    Lottery,
):
    gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=5)
gymnasium.register("Endless-v0", Unrepeatable, max_episode_steps=997)
