"""Merges the examples that show the same frame, so that fitting values computes it once.

Over such examples, sum(w * (v - target)^2) = sum(w) * (v - mean target)^2 + a constant.
"""

import tensorflow as tf

from carla_tf import tensors
from carla_tf.agents.experience import Sequences


def _as_integers(values: tf.Tensor) -> tf.Tensor:
    return tf.bitcast(tf.cast(values, tf.float32), tf.int32) if values.dtype.is_floating else values


def merged(batch: Sequences) -> tuple[Sequences, tf.Tensor, tf.Tensor]:
    """For sequences of one step. Returns a batch of the same size whose distinct examples come
    first and bear all the weight, their number, and the constant."""
    size = batch.weight.shape[0]
    prints = [tensors.fingerprint(_as_integers(x)) for x in tf.nest.flatten(batch.inputs)]
    distinct, group = tf.unique(tensors.joint_fingerprint(prints))
    weight = tf.math.unsorted_segment_sum(batch.weight, group, size)
    total = tf.math.unsorted_segment_sum(batch.weight * batch.target, group, size)
    target = tf.math.divide_no_nan(total, weight)
    constant = tf.reduce_sum(batch.weight * tf.square(batch.target - tf.gather(target, group)))
    examples = tf.maximum(tf.math.unsorted_segment_max(tf.range(size), group, size), 0)
    first = tensors.take(batch, tf.ensure_shape(examples, [size]))
    return first._replace(weight=weight, target=target), tf.size(distinct), constant
