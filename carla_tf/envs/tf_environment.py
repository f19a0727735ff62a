"""The batched gridworld behind TF-Agents' `TFEnvironment` interface."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from tf_agents.environments.tf_environment import TFEnvironment
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step as ts

from carla_tf import randomness, tensors
from carla_tf.envs.actions import Choices
from carla_tf.envs.batched import BatchedEnv
from carla_tf.envs.feedback import action_spec
from carla_tf.envs.grid.rules import GridState
from carla_tf.envs.grid.tensor_grid import TensorGrid
from carla_tf.envs.task import GridTask
from carla_tf.errors import UserError, check_count
from carla_tf.variables import StoredNest

_ACTIONS = "Actions are 0 (left), 1 (right) and 2 (forward)."


def specs(env: BatchedEnv) -> tuple[ts.TimeStep, BoundedTensorSpec]:
    """The time step and action specs of one environment of the batch."""
    actions, spec = env.actions, action_spec(env.actions, "action")
    bounds = (0, actions.count - 1) if isinstance(actions, Choices) else (actions.low, actions.high)
    action = BoundedTensorSpec(spec.shape, spec.dtype, *bounds, spec.name)
    return ts.time_step_spec(env.observation_spec), action


class GridTFEnvironment(TFEnvironment):
    """Follows TF-Agents' convention: the step after a LAST one ignores its action and resets.

    A truncated episode's LAST step has discount 1, and a terminated one's has 0.

    With `float_images`, an observation is the frame alone, as floats in [0, 1]. TF-Agents' stock
    networks need that, since under NumPy 2 they can't be built from a uint8 spec.
    """

    def __init__(
        self, task: GridTask, batch_size: int, seed: int = 0, float_images: bool = False
    ) -> None:
        check_count("batch_size", batch_size)
        self.grid = TensorGrid(task, compile_drawing=True)
        time_step_spec, actions = specs(self.grid)
        if float_images:
            time_step_spec = ts.time_step_spec(
                BoundedTensorSpec(task.image_shape, tf.float32, 0, 1)
            )
        super().__init__(time_step_spec, actions, batch_size)
        self._float_images = float_images
        first_seed, next_seed = randomness.split(tf.constant([seed, 0]), 2)
        self._stored = StoredNest(self._first(first_seed))
        self._seed = StoredNest(next_seed)
        self._compiled_reset = self._observed(self._reset_all)
        self._compiled_step = self._observed(self._step_all, self._checked)

    @property
    def state(self) -> GridState:
        return self._stored.read()[0]

    def set_state(self, state: GridState) -> ts.TimeStep:
        """Starts every episode from a state of the caller's choosing."""
        self._stored.write((state, self._first(self._seed.read())[1]))
        return self._current_time_step()

    def _first(self, seed: tf.Tensor) -> tuple[GridState, ts.TimeStep]:
        size = [self.batch_size]
        step = ts.TimeStep(tf.fill(size, ts.StepType.FIRST), tf.zeros(size), tf.ones(size), ())
        return self.grid.start(self.batch_size, seed), step

    def _fresh_seed(self) -> tf.Tensor:
        fresh, kept = tf.unstack(randomness.split(self._seed.read(), 2))
        self._seed.write(kept)
        return fresh

    def _observed(
        self, change: Callable[..., None], *checks: Callable[..., tf.Tensor]
    ) -> Callable[..., ts.TimeStep]:
        """Observing stays outside `change`'s XLA program, where its bitcast would be a copy."""
        compiled = tensors.graph(change, jit_compile=True)

        def change_and_observe(*arguments: tf.Tensor) -> ts.TimeStep:
            compiled(*(check(x) for check, x in zip(checks, arguments, strict=True)))
            return self._current_time_step()

        return tensors.graph(change_and_observe)

    def _checked(self, action: tf.Tensor) -> tf.Tensor:
        """Outside XLA, which drops assertions."""
        whole = tf.clip_by_value(tf.cast(action, tf.int32), 0, self.grid.num_actions - 1)
        valid = tf.reduce_all(tf.cast(whole, action.dtype) == action)
        with tf.control_dependencies([tf.raw_ops.Assert(condition=valid, data=[_ACTIONS, action])]):
            return tf.identity(whole)

    def _reset_all(self) -> None:
        self._stored.write(self._first(self._fresh_seed()))

    def _step_all(self, action: tf.Tensor) -> None:
        state, previous = self._stored.read()
        state, reward, terminated, truncated = self.grid.advance(state, action)
        step_type = tf.where(terminated | truncated, ts.StepType.LAST, ts.StepType.MID)
        step = ts.TimeStep(step_type, reward, tf.cast(~terminated, tf.float32), ())
        first = self._first(self._fresh_seed())
        self._stored.write(tensors.select(previous.is_last(), first, (state, step)))

    def _current_time_step(self) -> ts.TimeStep:
        state, step = self._stored.read()
        noise_seed = randomness.split(self._seed.read(), 3)[2]
        seen = self.grid.observe(state, noise_seed)
        return step._replace(
            observation=tensors.to_unit(seen["image"]) if self._float_images else seen
        )

    def _reset(self) -> ts.TimeStep:
        return self._compiled_reset()

    def _step(self, action: tf.Tensor) -> ts.TimeStep:
        action = tf.convert_to_tensor(action)
        if not action.shape.is_compatible_with([self.batch_size]):
            raise UserError(f"Give {self.batch_size} actions, not a shape of {action.shape}.")
        try:
            return self._compiled_step(action)
        except tf.errors.InvalidArgumentError:
            raise UserError(f"{_ACTIONS} Got {np.unique(action).tolist()}.") from None
