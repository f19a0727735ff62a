"""The interface through which rollouts drive a batch of environments."""

import abc

import tensorflow as tf

from carla_tf.tensors import Nest

Observation = dict[str, tf.Tensor]  # "image": uint8 [batch, H, W, C]; "context": int32 [batch].


class BatchedEnv(abc.ABC):
    """Functions from state to state, so that a whole rollout can be one graph.

    An episode's last frame and the next one's first belong to two states, `advance`'s and
    `restart`'s, so no step is spent on a reset.
    """

    image_shape: tuple[int, int, int]
    num_actions: int
    num_contexts: int | None = None
    # False when the simulation runs in Python, which XLA can't compile nor a checkpoint hold.
    in_graph = True

    @abc.abstractmethod
    def start(self, batch_size: int, seed: tf.Tensor) -> Nest:
        """The state at the start of `batch_size` episodes."""

    @abc.abstractmethod
    def observe(self, state: Nest, seed: tf.Tensor) -> Observation: ...

    @abc.abstractmethod
    def advance(
        self, state: Nest, action: tf.Tensor
    ) -> tuple[Nest, tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the state reached, the reward, terminated and truncated."""

    @abc.abstractmethod
    def restart(self, state: Nest, ended: tf.Tensor, seed: tf.Tensor) -> Nest:
        """Begins a new episode wherever `ended` is true."""

    def close(self) -> None:  # noqa: B027 (most environments hold nothing to release)
        """Releases whatever the environments hold."""
