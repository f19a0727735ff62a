"""Merges the examples that show the same frame, so that fitting values computes it once.

Over such examples, sum(w * (v - target)^2) = sum(w) * (v - mean target)^2 + a constant.
"""

import numpy as np
import tensorflow as tf

from carla_tf import tensors
from carla_tf.agents.experience import Sequences


def _as_integers(values: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(tf.cast(values, tf.float32), tf.int32) if values.dtype.is_floating else values


def _fingerprint(parts: list[tf.Tensor]) -> tf.Tensor:
    # With the parts' own multipliers, entry i of one would count as entry j of another.
    multipliers = np.random.default_rng(1).integers(-(2**63), 2**63, len(parts), np.int64)
    prints = [tensors.fingerprint(_as_integers(part)) for part in parts]
    return tf.add_n([x * multiplier for x, multiplier in zip(prints, multipliers, strict=True)])


def merged(batch: Sequences) -> tuple[Sequences, tf.Tensor, tf.Tensor]:
    """For sequences of one step. Returns a batch of the same size whose distinct examples come
    first and bear all the weight, their number, and the constant."""
    size = batch.weight.shape[0]
    examples, group = tensors.distinct(_fingerprint(tf.nest.flatten(batch.inputs)))
    weight = tf.math.unsorted_segment_sum(batch.weight, group, size)
    total = tf.math.unsorted_segment_sum(batch.weight * batch.target, group, size)
    target = tf.math.divide_no_nan(total, weight)
    constant = tf.reduce_sum(batch.weight * tf.square(batch.target - tf.gather(target, group)))
    count = tf.size(examples)
    first = tensors.take(batch, tf.ensure_shape(tf.pad(examples, [[0, size - count]]), [size]))
    return first._replace(weight=weight, target=target), count, constant
