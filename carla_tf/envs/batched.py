"""The interface through which rollouts drive a batch of environments."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from carla_tf import tensors
from carla_tf.envs.actions import Actions, Choices, Ranges
from carla_tf.errors import UserError
from carla_tf.tensors import Nest
from carla_tf.variables import Variables

# "image", uint8 [batch, H, W, C], or "vector", float32 [batch, n], or both; "context", int32.
Observation = dict[str, tf.Tensor]


def fingerprint_of(observation: Observation) -> tf.Tensor:
    parts = [observation["image"]] if "image" in observation else []
    parts += [tf.bitcast(observation["vector"], tf.int32)] if "vector" in observation else []
    return sum(map(tensors.fingerprint, parts))


class BatchedEnv(abc.ABC):
    """Functions from state to state, so that a whole rollout can be one graph.

    A state is a nest of tensors, each with the batch as its first axis. In an evaluation that
    axis has no static size. An episode's last frame and the next one's first belong to two
    states, `advance`'s and `restart`'s, so no step is spent on a reset.
    """

    image_shape: tuple[int, int, int] | None = None
    vector_size = 0
    num_actions: int  # Of an int32 action, [batch].
    # Or the lowest and highest values of a float32 one, [batch, n].
    action_bounds: tuple[Sequence[float], Sequence[float]] | None = None
    num_contexts: int | None = None
    largest_reward: float | None = None  # In size. If it isn't stated, training finds it.
    in_graph = True  # False when the simulation runs in Python, which XLA can't compile.

    @functools.cached_property
    def actions(self) -> Actions:
        return Ranges(*self.action_bounds) if self.action_bounds else Choices(self.num_actions)

    @property
    def observation_spec(self) -> dict[str, tf.TensorSpec]:
        """Of one environment."""
        spec = {"context": tf.TensorSpec((), tf.int32, "context")}
        if self.image_shape:
            spec["image"] = tf.TensorSpec(self.image_shape, tf.uint8, "image")
        if self.vector_size:
            spec["vector"] = tf.TensorSpec([self.vector_size], tf.float32, "vector")
        return spec

    def tell_contexts(self) -> Sequence[int | str] | None:
        """Called before `start`, for an agent that is told the context: what each index means."""
        return None if self.num_contexts is None else range(self.num_contexts)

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

    def restart(self, state: Nest, ended: tf.Tensor, seed: tf.Tensor) -> Nest:
        """Begins a new episode wherever `ended` is true."""
        return tensors.select(ended, self.start(ended.shape[0], seed), state)

    def fingerprint(self, state: Nest) -> tf.Tensor:
        """int64 [batch], equal where the frames are but for noise."""
        return fingerprint_of(self.observe(state, tf.constant([0, 0])))

    def outcomes(self, state: Nest) -> dict[str, tf.Tensor]:
        """The task's `outcomes`, [batch] each, from episodes' last states."""
        return {}

    def close(self) -> None:  # noqa: B027 (most environments hold nothing to release)
        """Releases whatever the environments hold."""

    # The rest is for a simulation that runs in Python.

    def run(self, graph: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a graph that advances this environment."""
        return graph(*arguments)

    def use_processes(self, count: int) -> None:
        """Called before `start`."""
        raise UserError("Experiment.env_processes has no effect on a task that runs in the graph.")

    def outside_state(self) -> Variables:
        """What a checkpoint needs beside the state."""
        return {}

    def resume(self, state: Nest) -> bool:
        """Called after a checkpoint is restored. Whether the episodes of `state` can go on."""
        return True


class Wrapped(BatchedEnv):
    """Another environment with something added. Its state is a named tuple with an `inner`."""

    def __init__(self, inner: BatchedEnv) -> None:
        self._inner, self.actions = inner, inner.actions
        self.image_shape, self.vector_size = inner.image_shape, inner.vector_size
        self.in_graph, self.largest_reward = inner.in_graph, inner.largest_reward

    def tell_contexts(self) -> Sequence[int | str] | None:
        return self._inner.tell_contexts()

    def fingerprint(self, state: Nest) -> tf.Tensor:
        return self._inner.fingerprint(state.inner)

    def close(self) -> None:
        self._inner.close()

    def run(self, graph: Callable[..., Any], *arguments: Any) -> Any:
        return self._inner.run(graph, *arguments)

    def outside_state(self) -> Variables:
        return self._inner.outside_state()

    def resume(self, state: Nest) -> bool:
        return self._inner.resume(state.inner)
