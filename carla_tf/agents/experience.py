"""What a rollout yields, and the shapes that updates cut it into."""

from typing import NamedTuple

import tensorflow as tf
from tf_agents.trajectories import Trajectory

from carla_tf.agents import losses, revisits
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.base import Inputs
from carla_tf.tensors import Nest


class Transitions(NamedTuple):
    """Every tensor is [time, batch, ...]."""

    inputs: Inputs  # From `ActorCritic.precompute`.
    state: tf.Tensor  # The recurrent state before the step.
    action: tf.Tensor
    log_prob: tf.Tensor
    value: tf.Tensor
    reward: tf.Tensor
    next_value: tf.Tensor  # Of the frame reached; zero if the episode terminated.
    ended: tf.Tensor
    revisit: tf.Tensor  # Whether the frame reached had already been seen in the episode.
    weight: tf.Tensor


class Sequences(NamedTuple):
    """Training examples, [sequence, time, ...]. With no memory, a sequence is one step long."""

    inputs: Inputs
    state: tf.Tensor
    action: tf.Tensor
    log_prob: tf.Tensor
    ended: tf.Tensor
    weight: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor  # For the value head.


def _swap_leading_axes(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, *range(2, len(x.shape))])


def cut_sequences(nest: Nest, length: int) -> Nest:
    """[time, batch, ...] to [sequence, length, ...], keeping each environment's steps in order."""

    def cut(x: tf.Tensor) -> tf.Tensor:
        count = x.shape[0] * x.shape[1] // length
        return tf.reshape(_swap_leading_axes(x) if length > 1 else x, [count, length, *x.shape[2:]])

    return tf.nest.map_structure(cut, nest)


def from_trajectory(
    trajectory: Trajectory, weights: tf.Tensor | None, network: ActorCritic
) -> Transitions:
    """Converts what TF-Agents' drivers collect, [batch, time + 1, ...].

    The last step only supplies a value to bootstrap from. A boundary step holds the value of its
    episode's last frame, and gets no weight itself.
    """
    weight = tf.cast(~trajectory.is_boundary(), tf.float32) * (1.0 if weights is None else weights)
    whole, weight = tf.nest.map_structure(_swap_leading_axes, (trajectory, weight))
    steps = tf.nest.map_structure(lambda x: x[:-1], whole)
    info, shape = steps.policy_info, steps.reward.shape
    frames = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), steps.observation)
    inputs = network.precompute(frames)
    frame = tf.map_fn(
        revisits.fingerprint, whole.observation["image"], fn_output_signature=tf.int32
    )
    ended = steps.is_last() | steps.is_boundary()
    return Transitions(
        inputs={name: tf.reshape(x, [*shape, *x.shape[1:]]) for name, x in inputs.items()},
        state=info["state"],
        action=steps.action,
        log_prob=losses.log_prob(info["logits"], steps.action),
        value=info["value"],
        reward=steps.reward,
        next_value=whole.policy_info["value"][1:] * steps.discount,
        ended=ended,
        revisit=revisits.revisits(frame[:-1], frame[1:], ended),
        weight=weight[:-1],
    )
