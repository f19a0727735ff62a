"""Graphs, loops and selections over nests of tensors."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

Nest = Any  # Tensors in any nesting of tuples, lists and dicts.
Metrics = dict[str, tf.Tensor]


def to_unit(image: tf.Tensor) -> tf.Tensor:
    return tf.cast(image, tf.float32) * (1 / 255)


def to_pixels(levels: tf.Tensor) -> tf.Tensor:
    """Rounds and clips floats on the 0-255 scale."""
    return tf.cast(tf.clip_by_value(levels + 0.5, 0.0, 255.0), tf.uint8)


def sampled_choice(logits: tf.Tensor) -> tf.Tensor:
    """For an export. LiteRT has the raw op built in, and no global seed fixes its draws."""
    return tf.raw_ops.Multinomial(logits=logits, num_samples=1, output_dtype=tf.int32)[:, 0]


def select(rows: tf.Tensor, chosen: Nest, other: Nest) -> Nest:
    """Takes `chosen` in the batch rows where `rows` is true, and `other` elsewhere."""

    def where(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.reshape(rows, [-1] + [1] * (len(a.shape) - 1)), a, b)

    return tf.nest.map_structure(where, chosen, other)


def take(nest: Nest, rows: tf.Tensor) -> Nest:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows), nest)


def graph(function: Callable[..., Any], jit_compile: bool | None = None) -> Any:
    """`tf.function` without AutoGraph, whose source rewriting adds seconds to start-up."""
    return tf.function(function, autograph=False, jit_compile=jit_compile or None)


def swap_leading_axes(nest: Nest) -> Nest:
    """[time, batch, ...] to [batch, time, ...], and back."""
    return tf.nest.map_structure(lambda x: tf.transpose(x, [1, 0, *range(2, len(x.shape))]), nest)


def merge_leading_axes(nest: Nest) -> Nest:
    def merge(x: tf.Tensor) -> tf.Tensor:
        return tf.reshape(x, [x.shape[:2].num_elements() or -1, *x.shape[2:]])

    return tf.nest.map_structure(merge, nest)


def fingerprint(rows: tf.Tensor) -> tf.Tensor:
    """An int64 for each row of integers, which different rows practically never share."""
    size = rows.shape[1:].num_elements()
    multipliers = np.random.default_rng(0).integers(-(2**63), 2**63, size, np.int64)
    return tf.reduce_sum(tf.cast(tf.reshape(rows, [-1, size]), tf.int64) * multipliers, 1)


def distinct(prints: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A row for each different fingerprint, and which of those each row is like."""
    kinds, numbers = tf.unique(prints)
    return tf.math.unsorted_segment_max(tf.range(tf.size(prints)), numbers, tf.size(kinds)), numbers


def in_pieces(function: Callable[..., Nest], pieces: int, *arguments: Nest) -> Nest:
    """`function(*arguments)` for a function of each row, two pieces of the rows at a time."""
    if pieces == 1:
        return function(*arguments)
    size = tf.nest.flatten(arguments)[0].shape[0]
    if pieces == 2:
        halves = [
            function(*tf.nest.map_structure(operator.itemgetter(rows), arguments))
            for rows in (slice(size // 2), slice(size // 2, size))
        ]
        return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *halves)
    rows = tf.reshape(tf.range(size), [pieces, -1])
    _, parts = scan(lambda _, some: ((), function(*take(arguments, some))), (), rows, parallel=2)
    return merge_leading_axes(parts)


def scan(
    step: Callable[[Nest, Nest], tuple[Nest, Nest]],
    carry: Nest,
    xs: Nest,
    reverse: bool = False,
    parallel: int = 1,
    stop: tf.Tensor | None = None,
) -> tuple[Nest, Nest]:
    """Runs `carry, y = step(carry, x)` along the first axis of `xs`, and stacks the ys.

    After `stop` steps it ends early, and the other ys are zero.
    """
    length = tf.nest.flatten(xs)[0].shape[0]
    traced = graph(step).get_concrete_function(carry, take(xs, 0))
    like = traced.structured_outputs[1]
    arrays = [tf.TensorArray(y.dtype, length, element_shape=y.shape) for y in tf.nest.flatten(like)]

    def body(count: tf.Tensor, carry: Nest, arrays: list[tf.TensorArray]) -> Nest:
        index = length - 1 - count if reverse else count
        carry, y = traced(carry, take(xs, index))
        leaves = zip(arrays, tf.nest.flatten(y), strict=True)
        return count + 1, carry, [array.write(index, leaf) for array, leaf in leaves]

    end = length if stop is None else stop
    _, carry, arrays = tf.while_loop(
        lambda count, *_: count < end, body, (0, carry, arrays), parallel_iterations=parallel
    )
    return carry, tf.nest.pack_sequence_as(like, [array.stack() for array in arrays])
