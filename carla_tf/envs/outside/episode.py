"""One episode of an outside environment, as a `Round` of an evaluation."""

import hashlib
from typing import Any

import numpy as np
from gymnasium.vector import utils

from carla_tf.envs.outside.checked_env import CheckedEnv
from carla_tf.envs.outside.observations import stacked

SUCCESS = "is_success"


class Episode:
    size = 1

    def __init__(self, env: CheckedEnv, seed: int | None) -> None:
        self._env = env
        self._seen, self._info = env.reset(seed=seed)
        self._context = self._seen["context"]

    def observe(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {**stacked([self._seen]), "context": np.array([self._seen["context"]], object)}

    def own_observation(self) -> Any:
        """As the environment gave it, in a batch of one."""
        space, chosen = self._env.reader.space, self._env.reader.chosen(self._env.latest)
        batch: Any = utils.create_empty_array(space, 1)
        return utils.concatenate(space, [chosen], batch)

    def observation_ids(self, rows: np.ndarray) -> list[object] | None:
        if "vector" in self._seen:
            return None
        return [(hashlib.sha256(self._seen["image"].tobytes()).digest(), self._seen["context"])]

    def step(self, rows: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._seen, reward, terminated, truncated, self._info = self._env.step(action[0])
        self._context = self._seen["context"] if self._context is None else self._context
        return np.array([reward]), np.array([terminated or truncated])

    def outcomes(self) -> dict[str, np.ndarray]:
        return {
            "context": np.array([self._context], object),
            SUCCESS: np.array([self._info.get(SUCCESS, 0.0)]),
            "says_success": np.array([SUCCESS in self._info]),
        }
