"""The terms of the RL losses, one value a transition."""

import tensorflow as tf


def log_prob(logits: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.log_softmax(logits) * tf.one_hot(action, logits.shape[-1]), -1)


def entropy(logits: tf.Tensor) -> tf.Tensor:
    log_probs = tf.nn.log_softmax(logits)
    return -tf.reduce_sum(tf.exp(log_probs) * log_probs, -1)


def clipped_surrogate(ratio: tf.Tensor, advantage: tf.Tensor, clip: float) -> tf.Tensor:
    """PPO's policy loss: -min(ratio * A, clip(ratio, 1 - clip, 1 + clip) * A)."""
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)


def policy_gradient(logits: tf.Tensor, action: tf.Tensor, advantage: tf.Tensor) -> tf.Tensor:
    """REINFORCE's policy loss: -log pi(action) * A."""
    return -log_prob(logits, action) * advantage
