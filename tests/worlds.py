"""Small environments of the kinds that users bring."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces

OBSERVATIONS = {
    "vector": spaces.Box(-np.inf, np.inf, (3,), np.float64),
    "mixed": spaces.Dict(
        {
            "pixels": spaces.Box(0, 255, (8, 8, 3), np.uint8),
            "joints": spaces.Box(-5, 5, (2, 2)),
            "gear": spaces.Discrete(3, start=1),
        }
    ),
    "stack": spaces.Box(0, 255, (2, 8, 8, 3), np.uint8),
}
ACTIONS = {
    "choice": spaces.Discrete(3, start=-1),
    "range": spaces.Box(np.array([[0.1, -30.0]]), np.array([[0.3, np.inf]]), dtype=np.float64),
}


class World(gymnasium.Env):
    """Takes its contexts in turn, as CARL does, and refuses an action outside its space."""

    def __init__(self, seen="vector", done="range", contexts=("a", "b"), key="context", pay=1.0):
        self.observation_space, self.action_space = OBSERVATIONS[seen], ACTIONS[done]
        self.contexts, self.key, self.pay, self.resets = list(contexts), key, pay, 0

    def _observe(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets, self.earned = self.resets + 1, 0.0
        self.context = self.contexts[self.resets % len(self.contexts)]
        return self._observe(), {self.key: self.context}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = self.pay * (float(np.ravel(action)[0]) + self.resets % 3)
        ended = self.np_random.random() < 0.15
        info = {"is_success": self.context == self.contexts[0]} if ended else {}
        return self._observe(), reward, ended, False, info


class Unseeded(World):
    def _observe(self):
        return np.random.default_rng().normal(size=3)


class Crashing(World):
    def __init__(self, how):
        super().__init__()
        self.how = how

    def step(self, action):
        if self.how == "exit":
            os._exit(1)
        raise ZeroDivisionError("mine")


class Swapped(gymnasium.Env):
    """Bring a point to 0. In half of the episodes the control is reversed, and nothing says so."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.place = self.np_random.choice([-1, 1], 2) * [1, 4]
        return np.float32([self.place]), {"context": int(self.sign)}

    def step(self, action):
        self.place += self.sign * action[0]
        return np.float32([self.place]), -min(abs(self.place), 8) / 4, False, False, {}


class Lit(gymnasium.Env):
    """Its frames are noise, on a level that tells the context."""

    observation_space, action_space = spaces.Box(0, 255, (24, 24, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = int(self.np_random.choice([0, 90, 180]))
        return self.step(0)[0], {"context_id": self.level}

    def step(self, action):
        frame = self.np_random.integers(60, size=(24, 24, 3), dtype=np.uint8) + self.level
        return frame, 0.0, False, False, {}


for kind, limit in ((Lit, 3), (World, 9), (Unseeded, 9), (Crashing, 9), (Swapped, 16)):
    gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=limit)


def made_with(**kwargs):
    return f"GymTask.kwargs={kwargs}"
