"""Shows an agent what it last did, and what that earned."""

from typing import NamedTuple

import tensorflow as tf

from carla_tf.envs.actions import Actions, Choices
from carla_tf.envs.batched import Observation, Wrapped
from carla_tf.tensors import Nest

FEEDBACK = ("last_action", "last_reward")


def action_spec(actions: Actions, name: str) -> tf.TensorSpec:
    if isinstance(actions, Choices):
        return tf.TensorSpec((), tf.int32, name)
    return tf.TensorSpec([actions.count], tf.float32, name)


class _Followed(NamedTuple):
    inner: Nest
    last_action: tf.Tensor
    last_reward: tf.Tensor


class WithFeedback(Wrapped):
    """In an episode's first observation the two additions mean nothing."""

    @property
    def observation_spec(self) -> dict[str, tf.TensorSpec]:
        return {
            **super().observation_spec,
            "last_action": action_spec(self.actions, "last_action"),
            "last_reward": tf.TensorSpec((), tf.float32, "last_reward"),
        }

    def start(self, batch_size: int, seed: tf.Tensor) -> Nest:
        specs = (self.observation_spec[name] for name in FEEDBACK)
        blanks = (tf.zeros([batch_size, *spec.shape], spec.dtype) for spec in specs)
        return _Followed(self._inner.start(batch_size, seed), *blanks)

    def observe(self, state: Nest, seed: tf.Tensor) -> Observation:
        added = {name: getattr(state, name) for name in FEEDBACK}
        return {**self._inner.observe(state.inner, seed), **added}

    def advance(
        self, state: Nest, action: tf.Tensor
    ) -> tuple[Nest, tf.Tensor, tf.Tensor, tf.Tensor]:
        reached, reward, terminated, truncated = self._inner.advance(state.inner, action)
        return _Followed(reached, action, reward), reward, terminated, truncated

    def restart(self, state: Nest, ended: tf.Tensor, seed: tf.Tensor) -> Nest:
        return state._replace(inner=self._inner.restart(state.inner, ended, seed))
