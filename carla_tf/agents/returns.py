"""Advantages and returns. Every argument is [time, batch]."""

import tensorflow as tf

from carla_tf import tensors


def advantages(
    reward_t: tf.Tensor,
    value_t: tf.Tensor,
    value_tp1: tf.Tensor,
    ended_t: tf.Tensor,
    discount: float,
    gae_lambda: float,
) -> tf.Tensor:
    """Generalised advantage estimates.

        delta[t] = reward[t] + discount * value_tp1[t] - value[t]
        A[t] = delta[t] + discount * lambda * (1 - ended[t]) * A[t + 1]

    `value_tp1[t]` is the value of the frame that step t led to: zero if the episode terminated,
    and that of the episode's own last frame if it was truncated. With lambda = 1, A + value is
    the Monte Carlo return, bootstrapped wherever an episode or the rollout is cut short.
    """
    delta_t = reward_t + discount * value_tp1 - value_t
    decay_t = discount * gae_lambda * tf.cast(~ended_t, tf.float32)

    def step(later: tf.Tensor, now: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        advantage = now[0] + now[1] * later
        return advantage, advantage

    return tensors.scan(step, tf.zeros_like(delta_t[0]), (delta_t, decay_t), reverse=True)[1]


def shares(weights: tf.Tensor) -> tf.Tensor:
    """Weights scaled to sum to 1."""
    return weights / tf.maximum(tf.reduce_sum(weights), 1e-8)


def weighted_mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * shares(weights))


def variance(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return weighted_mean(tf.square(values - weighted_mean(values, weights)), weights)


def normalise(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return (values - weighted_mean(values, weights)) / (tf.sqrt(variance(values, weights)) + 1e-8)
