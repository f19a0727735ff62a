"""Gradients of a batch in pieces, and the Adam step that applies them."""

from collections.abc import Callable, Sequence

import tensorflow as tf
import tf_keras as keras

from carla_tf import tensors
from carla_tf.tensors import Nest
from carla_tf.variables import Variables

Gradients = list[tf.Tensor]


class Adam:
    """Keras's Adam and gradient clipping as one XLA program, not hundreds of tiny kernels.

    Attributes:
      state: its step count and each weight's two moments, by name.
    """

    def __init__(self, weights: Variables, epsilon: float, max_norm: float | None = None) -> None:
        self.weights = list(weights.values())
        optimizer = keras.optimizers.Adam(epsilon=epsilon, jit_compile=False)
        optimizer.build(self.weights)
        moments = [f"{moment}/{name}" for name in weights for moment in ("mean", "variance")]
        self.state = dict(zip(["steps", *moments], optimizer.variables, strict=True))

        def apply(gradients: Gradients, learning_rate: tf.Tensor) -> None:
            if max_norm is not None:
                gradients = tf.clip_by_global_norm(gradients, max_norm)[0]
            optimizer.learning_rate.assign(learning_rate)
            optimizer.apply_gradients(zip(gradients, self.weights, strict=True))

        self.apply = tensors.graph(apply, jit_compile=True)


def gradients_of(
    loss: Callable[[Nest], tuple[tf.Tensor, Nest]],
    weights: Sequence[tf.Variable],
    batch: Nest,
    pieces: int = 1,
    needed: tf.Tensor | None = None,
) -> tuple[Gradients, Nest]:
    """The gradient of a loss that is a sum over examples, and the sums reported beside it.

    Cutting the batch into equal `pieces` changes neither. It bounds memory, keeps activations in
    the processor's cache, and lets cores work on pieces side by side. If only the first
    `needed` examples count, the pieces after them are left out.
    """

    def differentiate(examples: Nest) -> tuple[Gradients, Nest]:
        with tf.GradientTape() as tape:
            value, report = loss(examples)
        found = tape.gradient(value, list(weights), unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in found], report

    if pieces == 1:
        return differentiate(batch)

    def add(total: Gradients, rows: tf.Tensor) -> tuple[Gradients, Nest]:
        found, report = differentiate(tensors.take(batch, rows))
        return [a + b for a, b in zip(total, found, strict=True)], report

    rows = tf.reshape(tf.range(tf.nest.flatten(batch)[0].shape[0]), [pieces, -1])
    stop = None if needed is None else -(-needed // rows.shape[1])
    zeros = [tf.zeros(weight.shape) for weight in weights]
    total, reports = tensors.scan(add, zeros, rows, parallel=2, stop=stop)
    return total, tf.nest.map_structure(lambda x: tf.reduce_sum(x, 0), reports)
