"""Evaluation episodes of an environment that runs in the graph, driven from NumPy."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from carla_tf import tensors
from carla_tf.envs.batched import BatchedEnv
from carla_tf.envs.feedback import action_spec
from carla_tf.tensors import Nest

_PIXELS_AT_ONCE = 2**26


def _seed(rng: np.random.Generator) -> tf.Tensor:
    return tf.constant(rng.integers(2**31, size=2, dtype=np.int32))


def _arrays(nest: Nest) -> Any:
    return tf.nest.map_structure(np.array, nest)


def _call(function: Any, *arguments: Nest) -> Any:
    results = function(*tf.nest.map_structure(tf.constant, arguments))
    return tf.nest.map_structure(np.asarray, results)


class TensorRounds:
    """Traces `env` once for any batch size, so that finished episodes can drop out."""

    def __init__(self, env: BatchedEnv, seed: int) -> None:
        self.env = env
        self._at_once = max(_PIXELS_AT_ONCE // math.prod((env.image_shape or [2**10])[:2]), 1)
        # Separate streams give every player the same layouts.
        self._layouts, self._noise = np.random.default_rng(seed).spawn(2)
        one, vector = env.start(1, tf.constant([0, 0])), tf.TensorSpec([None], tf.int32)
        state = tf.nest.map_structure(lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), one)
        self._observe = tensors.graph(env.observe).get_concrete_function(state, vector)
        action = action_spec(env.actions, "action")
        self.advance = tensors.graph(self._advance).get_concrete_function(
            state, tf.TensorSpec([None, *action.shape], action.dtype)
        )

    def _advance(self, state: Nest, action: tf.Tensor) -> Nest:
        reached, reward, terminated, truncated = self.env.advance(state, action)
        return reached, reward, terminated | truncated

    def observe(self, state: Nest) -> dict[str, np.ndarray]:
        return _call(self._observe, state, _seed(self._noise))

    def of(self, episodes: int) -> Iterator[TensorRound]:
        for done in range(0, episodes, self._at_once):
            state = _arrays(
                self.env.start(min(self._at_once, episodes - done), _seed(self._layouts))
            )
            yield TensorRound(
                self, state, self.observe(state)["context"] if self.env.num_contexts else None
            )


class TensorRound:
    """A `Round`. Its `state` holds arrays, and an ended episode's stays as it was left."""

    def __init__(self, rounds: TensorRounds, state: Nest, contexts: np.ndarray | None) -> None:
        self._rounds, self.state, self.size = rounds, state, len(tf.nest.flatten(state)[0])
        self._contexts = np.full(self.size, None) if contexts is None else contexts

    def _of(self, rows: np.ndarray) -> Nest:
        return tf.nest.map_structure(lambda x: x.take(rows, 0), self.state)

    def observe(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return self._rounds.observe(self._of(rows))

    def observation_ids(self, rows: np.ndarray) -> None:
        return None

    def step(self, rows: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reached, reward, ended = _call(self._rounds.advance, self._of(rows), action)
        for whole, part in zip(*map(tf.nest.flatten, (self.state, reached)), strict=True):
            whole[rows] = part
        return reward, ended

    def outcomes(self) -> dict[str, np.ndarray]:
        return {**_call(self._rounds.env.outcomes, self.state), "context": self._contexts}
