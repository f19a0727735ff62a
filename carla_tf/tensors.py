"""Graphs, loops and selections over nests of tensors."""

import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

Nest = Any  # Tensors in any nesting of tuples, lists and dicts.
Metrics = dict[str, tf.Tensor]


def to_unit(image: tf.Tensor) -> tf.Tensor:
    return tf.cast(image, tf.float32) * (1 / 255)


def to_pixels(levels: tf.Tensor) -> tf.Tensor:
    """Rounds and clips floats on the 0-255 scale."""
    return tf.cast(tf.clip_by_value(levels + 0.5, 0.0, 255.0), tf.uint8)


def select(rows: tf.Tensor, chosen: Nest, other: Nest) -> Nest:
    """Takes `chosen` in the batch rows where `rows` is true, and `other` elsewhere."""

    def where(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(rows, [-1] + [1] * (len(a.shape) - 1)), a, b)

    return tf.nest.map_structure(where, chosen, other)


def take(nest: Nest, rows: tf.Tensor) -> Nest:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows), nest)


def on_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def graph(function: Callable[..., Any], jit_compile: bool | None = None) -> Any:
    """`tf.function` without AutoGraph, whose source rewriting adds seconds to start-up."""
    return tf.function(function, autograph=False, jit_compile=jit_compile or None)


def in_halves(function: Callable[..., Nest], *arguments: Nest) -> Nest:
    """`function(*arguments)` for a function of each row, on two cores at once."""
    size = tf.nest.flatten(arguments)[0].shape[0]
    halves = [
        function(*tf.nest.map_structure(operator.itemgetter(rows), arguments))
        for rows in (slice(size // 2), slice(size // 2, size))
    ]
    return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *halves)


def scan(
    step: Callable[[Nest, Nest], tuple[Nest, Nest]],
    carry: Nest,
    xs: Nest,
    reverse: bool = False,
    parallel: int = 1,
) -> tuple[Nest, Nest]:
    """Runs `carry, y = step(carry, x)` along the first axis of `xs`, and stacks the ys."""
    length = tf.nest.flatten(xs)[0].shape[0]
    traced = graph(step).get_concrete_function(carry, take(xs, 0))
    like = traced.structured_outputs[1]
    arrays = [tf.TensorArray(y.dtype, length, element_shape=y.shape) for y in tf.nest.flatten(like)]

    def body(count: tf.Tensor, carry: Nest, arrays: list[tf.TensorArray]) -> Nest:
        index = length - 1 - count if reverse else count
        carry, y = traced(carry, take(xs, index))
        leaves = zip(arrays, tf.nest.flatten(y), strict=True)
        return count + 1, carry, [array.write(index, leaf) for array, leaf in leaves]

    _, carry, arrays = tf.while_loop(
        lambda count, *_: count < length, body, (0, carry, arrays), parallel_iterations=parallel
    )
    return carry, tf.nest.pack_sequence_as(like, [array.stack() for array in arrays])


class StoredNest(tf.Module):
    """A nest of tensors kept in variables between calls, and so in checkpoints."""

    def __init__(self, initial: Nest) -> None:
        super().__init__()
        specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, initial)
        self._dtypes = tuple(spec.dtype for spec in tf.nest.flatten(specs))
        self._pack = lambda leaves: tf.nest.pack_sequence_as(specs, leaves)
        # TensorFlow pins int32 variables to the host, out of a GPU program's reach.
        self.leaves = [
            tf.Variable(tf.cast(x, tf.int64) if x.dtype == tf.int32 else x, trainable=False)
            for x in tf.nest.flatten(initial)
        ]

    def read(self) -> Nest:
        typed = zip(self.leaves, self._dtypes, strict=True)
        return self._pack([tf.cast(leaf.read_value(), dtype) for leaf, dtype in typed])

    def write(self, value: Nest) -> None:
        for leaf, new in zip(self.leaves, tf.nest.flatten(value), strict=True):
            leaf.assign(tf.cast(new, leaf.dtype))
