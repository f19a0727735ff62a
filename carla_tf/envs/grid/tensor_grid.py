"""The gridworld as batched tensor code that XLA can compile."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from carla_tf import randomness, tensors
from carla_tf.envs.batched import BatchedEnv, Observation
from carla_tf.envs.grid.board import NUM_ACTIONS
from carla_tf.envs.grid.rules import GridState, Operations, Rules
from carla_tf.envs.task import GridTask
from carla_tf.errors import UserError

_FEW = 6  # For so few, XLA finds the largest values faster one by one.


class _OnTensors(Operations):
    library = tf

    def constant(self, values: np.ndarray) -> tf.Tensor:
        return tf.constant(values)

    def cast(self, values: tf.Tensor, dtype: str) -> tf.Tensor:
        return tf.cast(values, dtype)

    def as_bytes(self, words: tf.Tensor) -> tf.Tensor:
        return tf.bitcast(words, tf.uint8)

    def sum_rows(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values, 1)

    def largest(self, values: tf.Tensor, count: int) -> tf.Tensor:
        if count > _FEW:
            return tf.math.top_k(values, count).indices
        found = []
        for _ in range(count):
            found.append(tf.argmax(values, 1, tf.int32))
            values = tf.where(found[-1][:, None] == tf.range(values.shape[1]), -np.inf, values)
        return tf.stack(found, 1)

    def take(self, table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        return tf.gather(table, indices)

    def take_each(self, values: tf.Tensor, indices: tf.Tensor, axis: int = 1) -> tf.Tensor:
        return tf.gather(values, indices, axis=axis, batch_dims=1)

    def uniform(self, shape: Sequence[Any], seed: tf.Tensor) -> tf.Tensor:
        return randomness.uniform(shape, seed)

    def whole_numbers(self, shape: Sequence[Any], seed: tf.Tensor) -> tf.Tensor:
        return randomness.whole_numbers(shape, seed)


class TensorGrid(Rules, BatchedEnv):
    num_actions = NUM_ACTIONS

    def __init__(
        self, task: GridTask, compile_drawing: bool = False, plain_controls: bool = False
    ) -> None:
        """`compile_drawing` suits one fixed batch size: XLA compiles again for each new one."""
        if task.jpeg_quality:
            raise UserError(
                "JPEG frames are for scoring only. Give JPEG_QUALITY to `carla-tf evaluate`."
            )
        super().__init__(task, _OnTensors(), plain_controls)
        self.image_shape, self.num_contexts = task.image_shape, len(task.drawn_contexts[0])
        self._draw = tensors.graph(self.words, compile_drawing)
        # Without nuisances this is a mere bitcast, which XLA would make a copy.
        nuisances = bool(task.offset or task.random_floor)
        self._finish = tensors.graph(self.picture, compile_drawing and nuisances)

    def fingerprint(self, state: GridState) -> tf.Tensor:
        nuisances = self.task.offset or self.task.random_floor
        return tensors.fingerprint(self.tiles(state)) + (self._wide(state.luck) if nuisances else 0)

    def observe(self, state: GridState, seed: tf.Tensor) -> Observation:
        image = self._finish(state, self._draw(state))
        if self.task.noise:
            noise = self.task.noise * randomness.normal(tf.shape(image), seed)
            image = tensors.to_pixels(tf.cast(image, tf.float32) + noise)
        return {"image": image, "context": state.context}
