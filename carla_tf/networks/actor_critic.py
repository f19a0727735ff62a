"""The policy and value heads on one shared encoder."""

import tensorflow as tf
import tf_keras as keras

from carla_tf import tensors
from carla_tf.envs.batched import BatchedEnv, Observation
from carla_tf.errors import UserError, unknown
from carla_tf.networks.base import Encoder, Inputs, dense
from carla_tf.tensors import Nest

_READABLE = ("image", "code", "context")


class _Head(keras.layers.Layer):
    def __init__(self, outputs: int, gain: float) -> None:
        super().__init__()
        self.stack = [dense(64), dense(64), dense(outputs, None, gain)]

    def call(self, features: tf.Tensor) -> tf.Tensor:
        for layer in self.stack:
            features = layer(features)
        return features


class ActorCritic(tf.Module):
    """An agent's whole network.

    It runs in two stages. `precompute` is whatever the RL loss can't change, and runs once a
    frame, at collection; `step` and `unroll` run on its result.

    Batch norm always uses its moving statistics here, so that acting, the loss and the export
    compute one function. `update_statistics` moves them between iterations.

    Args:
      encoder: the agent.
      env: gives the image shape and the numbers of actions and contexts.
      code_encoder: from images in [0, 1] to the "code", for an encoder that reads it.
      fine_tune: whether the RL loss trains `code_encoder`.
    """

    def __init__(
        self,
        encoder: Encoder,
        env: BatchedEnv,
        code_encoder: keras.layers.Layer | None = None,
        fine_tune: bool = False,
    ) -> None:
        super().__init__()
        for name in encoder.reads:
            if name not in _READABLE:
                raise unknown("encoder input", name, _READABLE)
        if "context" in encoder.reads and env.num_contexts is None:
            raise UserError(
                "This agent is told the true context, and only the built-in gridworld lists its "
                "contexts. Pick another agent, or drop --env."
            )
        self.encoder, self.code_encoder = encoder, code_encoder
        self.policy_head, self.value_head = _Head(env.num_actions, 0.01), _Head(1, 1.0)
        self._fine_tune, self._num_contexts = fine_tune, env.num_contexts
        self.image_shape, self.state_size = env.image_shape, encoder.state_size
        self.reads_context = "context" in encoder.reads

        def blank_step() -> Inputs:
            image, context = tf.zeros([1, *env.image_shape], tf.uint8), tf.zeros([1], tf.int32)
            inputs = self.precompute({"image": image, "context": context})
            self.step(inputs, self.initial_state(1))
            return inputs

        # Tracing creates the weights without running anything.
        inputs = tensors.graph(blank_step).get_concrete_function().structured_outputs
        self.bytes_per_frame = sum(x.shape.num_elements() * x.dtype.size for x in inputs.values())

    @property
    def shared_weights(self) -> list[tf.Variable]:
        tuned = self.code_encoder.trainable_weights if self.code_encoder and self._fine_tune else []
        return [*self.encoder.trainable_weights, *tuned]

    @property
    def rl_weights(self) -> list[tf.Variable]:
        """Everything that the RL loss trains."""
        heads = [*self.policy_head.trainable_weights, *self.value_head.trainable_weights]
        return [*self.shared_weights, *heads]

    def initial_state(self, batch_size: int | tf.Tensor) -> tf.Tensor:
        return tf.zeros([batch_size, self.state_size])

    def precompute(self, observation: Observation) -> Inputs:
        frame = {"image": observation["image"]}
        inputs = dict(self.encoder.precompute(frame)) if "image" in self.encoder.reads else {}
        if self.reads_context:
            inputs["context"] = observation["context"]
        if self._fine_tune:
            inputs.update(frame)
        elif self.code_encoder is not None:
            inputs["code"] = tf.stop_gradient(self.code_encoder(tensors.to_unit(frame["image"])))
        return inputs

    def _features(self, inputs: Inputs, training: bool = False) -> Nest:
        inputs = dict(inputs)
        if "image" in inputs:
            inputs["image"] = tensors.to_unit(inputs["image"])
        if self.reads_context:
            inputs["context"] = tf.one_hot(inputs["context"], self._num_contexts)
        if self.code_encoder is not None and self._fine_tune:
            inputs["code"] = self.code_encoder(inputs["image"])
        return self.encoder(inputs, training=training)

    def _heads(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.policy_head(features), self.value_head(features)[:, 0]

    def step(self, inputs: Inputs, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One time step: logits [batch, actions], value [batch] and the next state."""
        features, state = self.encoder.remember(self._features(inputs), state)
        return *self._heads(features), state

    def unroll(
        self, inputs: Inputs, state: tf.Tensor, ended: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Logits [batch, time, actions] and values [batch, time] for sequences.

        `state` is the one before each sequence's first step. It is cleared after each step
        where `ended` [batch, time] is true.
        """
        length = ended.shape[1]
        features = self._features(tf.nest.map_structure(_merge_time, inputs))
        if self.state_size:
            by_time = [
                tf.unstack(tf.reshape(x, [-1, length, *x.shape[1:]]), axis=1)
                for x in tf.nest.flatten(features)
            ]
            continues = tf.unstack(tf.cast(~ended, tf.float32)[..., None], axis=1)
            outputs = []
            for keep, *leaves in zip(continues, *by_time, strict=True):
                output, state = self.encoder.remember(
                    tf.nest.pack_sequence_as(features, leaves), state
                )
                outputs.append(output)
                state *= keep
            features = _merge_time(tf.stack(outputs, axis=1))
        logits, value = self._heads(features)
        return tf.reshape(logits, [-1, length, logits.shape[-1]]), tf.reshape(value, [-1, length])

    def update_statistics(self, inputs: Inputs) -> None:
        """Moves any batch norm's statistics towards those of `inputs`, [batch, time, ...]."""
        if self.encoder.non_trainable_weights:
            self._features(tf.nest.map_structure(_merge_time, inputs), training=True)


def _merge_time(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, *x.shape[2:]])
