"""Stateless random draws that give the same numbers with and without XLA."""

import contextlib
import random
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

type Shape = Sequence[Any] | tf.Tensor
_GLOBAL_SEEDS = threading.RLock()


def _bits(shape: Shape, seed: tf.Tensor) -> tf.Tensor:
    # XLA and the plain kernels agree on Philox's bits, but not on how bits become floats, so that
    # is done here. A seed (two int32s) is the key itself: scrambling it would slow compilation.
    return tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=tf.cast(shape, tf.int32),
        key=tf.reshape(tf.bitcast(tf.cast(seed, tf.int32), tf.uint64), [1]),
        counter=tf.zeros([2], tf.uint64),
        alg=tf.random.Algorithm.PHILOX.value,
        dtype=tf.int32,
    )


def split(seed: tf.Tensor, *shape: int) -> tf.Tensor:
    """Independent seeds, [*shape, 2], from one seed, [2]."""
    return _bits([*shape, 2], seed)


def uniform(shape: Shape, seed: tf.Tensor) -> tf.Tensor:
    """Floats strictly between 0 and 1."""
    high_bits = tf.bitwise.bitwise_and(tf.bitwise.right_shift(_bits(shape, seed), 9), 2**23 - 1)
    return (tf.cast(high_bits, tf.float32) + 0.5) * 2.0**-23


def whole_numbers(shape: Shape, seed: tf.Tensor) -> tf.Tensor:
    """int32s that aren't negative."""
    return tf.bitwise.bitwise_and(_bits(shape, seed), 2**31 - 1)


def normal(shape: Shape, seed: tf.Tensor) -> tf.Tensor:
    return tf.math.ndtri(uniform(shape, seed))


def to_index(draw: tf.Tensor, count: int | tf.Tensor) -> tf.Tensor:
    """Turns uniform draws from [0, 1) into uniform integers below `count`."""
    count = tf.cast(count, tf.int32)
    return tf.minimum(tf.cast(draw * tf.cast(count, tf.float32), tf.int32), count - 1)


def permutations(count: int, size: int, seed: tf.Tensor) -> tf.Tensor:
    """`count` random orders of range(size), [count, size]."""
    return tf.argsort(uniform([count, size], seed), stable=True)


@contextlib.contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Fixes the initial weights of the Keras layers made and built inside.

    Keras seeds Python's and NumPy's global generators too, so the caller's are put back afterwards.
    """
    with _GLOBAL_SEEDS:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        keras.utils.set_random_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
