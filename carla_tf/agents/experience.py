"""The trajectories that agents train on, and the sequences that updates cut them into.

A trajectory is [batch, time, ...], as everywhere in TF-Agents. One that is ready for training has
two more entries in its `policy_info`, so that each step stands alone and none is spent on a reset:

- "next_value": the value of the frame that the step reached, even if that ended its episode;
- "revisit": whether the episode had already shown that frame. Only a revisit penalty reads it.
"""

from typing import NamedTuple

import tensorflow as tf
from tf_agents.trajectories import Trajectory

from carla_tf import tensors
from carla_tf.agents import returns, revisits
from carla_tf.envs.batched import fingerprint_of
from carla_tf.errors import UserError
from carla_tf.networks.base import Inputs
from carla_tf.tensors import Nest

TRAINING_INFO_SPEC = {"next_value": tf.TensorSpec([]), "revisit": tf.TensorSpec([], tf.bool)}


class Sequences(NamedTuple):
    """Training examples, [sequence, time, ...]. With no memory, a sequence is one step long."""

    inputs: Inputs  # From `ActorCritic.precompute`.
    state: Nest  # The recurrent state before each step.
    action: tf.Tensor
    log_prob: tf.Tensor
    ended: tf.Tensor
    weight: tf.Tensor
    advantage: tf.Tensor
    target: tf.Tensor  # For the value head.

    def normalised(self) -> Sequences:
        """With standardised advantages, and weights that sum to 1."""
        advantage = returns.normalise(self.advantage, self.weight)
        return self._replace(advantage=advantage, weight=returns.shares(self.weight))


def ended(steps: Trajectory) -> tf.Tensor:
    return steps.is_last() | steps.is_boundary()


def for_training(steps: Trajectory, next_value: tf.Tensor, frames: tf.Tensor) -> Trajectory:
    """From [time, batch, ...] steps and the fingerprints of their frames, [time + 1, batch]."""
    revisit = revisits.revisits(frames[:-1], frames[1:], ended(steps))
    info = {**steps.policy_info, "next_value": next_value, "revisit": revisit}
    return tensors.swap_leading_axes(steps._replace(policy_info=info))


def from_driver(collected: Trajectory) -> Trajectory:
    """Readies what TF-Agents' drivers collect. The last step only gives a value to bootstrap from,
    as each boundary step does for its episode."""
    whole = tensors.swap_leading_axes(collected)
    observation = tensors.merge_leading_axes(whole.observation)
    frames = tf.reshape(fingerprint_of(observation), whole.reward.shape)
    steps = tf.nest.map_structure(lambda x: x[:-1], whole)
    return for_training(steps, whole.policy_info["value"][1:], frames)


def step_weights(weights: Nest, experience: Trajectory) -> tf.Tensor:
    """TF-Agents' `weights` (none, a scalar, [batch] or [batch, time]) as [batch, time]."""
    weights = tf.cast(1.0 if weights is None else weights, tf.float32)
    if tuple(weights.shape) != tuple(experience.reward.shape[: len(weights.shape)]):
        raise UserError(
            f"weights must be a scalar, [batch] or [batch, time], with the experience's "
            f"{experience.reward.shape}; not {weights.shape}."
        )
    by_row = weights[:, None] if len(weights.shape) == 1 else weights
    return by_row * tf.cast(~experience.is_boundary(), tf.float32)


def cut_sequences(nest: Nest, length: int) -> Nest:
    """[time, batch, ...] to [sequence, length, ...], keeping each environment's steps in order."""

    def cut(x: tf.Tensor) -> tf.Tensor:
        count = x.shape[0] * x.shape[1] // length
        in_order = tensors.swap_leading_axes(x) if length > 1 else x
        return tf.reshape(in_order, [count, length, *x.shape[2:]])

    return tf.nest.map_structure(cut, nest)
