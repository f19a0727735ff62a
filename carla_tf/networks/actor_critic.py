"""The policy and value heads on one shared encoder."""

import tensorflow as tf
import tf_keras as keras

from carla_tf import tensors
from carla_tf.envs.batched import BatchedEnv
from carla_tf.errors import UserError, unknown
from carla_tf.networks import extra_losses, traces
from carla_tf.networks.base import Encoder, Inputs, dense
from carla_tf.tensors import Metrics, Nest

_READABLE = ("image", "code", "context", "first", "progress")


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

    Unless the encoder asks otherwise, batch norm uses its moving statistics, so that acting, the
    loss and the export compute one function. `update_statistics` moves them between iterations.

    Args:
      encoder: the agent.
      env: gives the image shape, the actions, the number of contexts and the size of rewards.
      code_encoder: from images in [0, 1] to the "code", for an encoder that reads it.
      fine_tune: whether the RL loss trains `code_encoder`.

    Attributes:
      progress: the share of training that is done, for schedules.
      reward_scale: the size of the largest reward, or 0 before any. Values are in units of it,
        so that learning is the same at any scale.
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
                "This agent is told the true context, and this task doesn't list its contexts, as "
                "the built-in gridworld does. Pick another agent, or drop --env."
            )
        self.encoder, self.code_encoder = encoder, code_encoder
        self.policy_head, self.value_head = _Head(env.num_actions, 0.01), _Head(1, 1.0)
        self._fine_tune, self.num_contexts = fine_tune, env.num_contexts
        self.image_shape, self.state_size = env.image_shape, encoder.state_size
        self.first_action, self.reads_context = env.first_action, "context" in encoder.reads
        self.progress = tf.Variable(0.0, trainable=False)
        self.reward_scale = tf.Variable(float(env.largest_reward or 0), trainable=False)
        self._rewards_are_known = env.largest_reward is not None
        self._has_losses = False
        # Tracing creates the weights without running anything.
        tensors.graph(self._examine).get_concrete_function(
            {
                "image": tf.TensorSpec([1, *env.image_shape], tf.uint8),
                "context": tf.TensorSpec([1], tf.int32),
                "first": tf.TensorSpec([1], tf.bool),
            }
        )

    def _examine(self, senses: Inputs) -> None:
        """Notes what a traced step shows: what it keeps, what it needs, and its memory."""
        inputs = self.precompute(senses)
        outputs = self.step(inputs, self.initial_state(1))
        losses = extra_losses.collect(self.encoder)
        self.passed_through = tuple(name for name in inputs if inputs[name] is senses.get(name))
        self.precomputed_spec = {
            name: tf.TensorSpec(x.shape[1:], x.dtype)
            for name, x in inputs.items()
            if name not in self.passed_through
        }
        self.acts_on_first = traces.depends(outputs, senses["first"])
        self._has_losses = bool(losses)
        self.needs_whole_batches = traces.depends(losses, inputs) or self.encoder.batch_statistics
        self.stored_bytes = traces.size(
            {x.ref(): x for x in (senses["image"], *inputs.values())}.values()
        )
        self.acting_bytes, self.learning_bytes = (
            traces.peak_bytes(senses),
            traces.total_bytes(inputs),
        )

    @property
    def shared_weights(self) -> list[tf.Variable]:
        tuned = self.code_encoder.trainable_weights if self.code_encoder and self._fine_tune else []
        return [*self.encoder.trainable_weights, *tuned]

    @property
    def rl_weights(self) -> list[tf.Variable]:
        """Everything that the RL loss trains."""
        heads = [*self.policy_head.trainable_weights, *self.value_head.trainable_weights]
        return [*self.shared_weights, *heads]

    @property
    def weights(self) -> list[tf.Variable]:
        """Every layer's, trained or not."""
        layers = (self.code_encoder, self.encoder, self.policy_head, self.value_head)
        return [weight for layer in layers if layer for weight in layer.weights]

    @property
    def reward_unit(self) -> tf.Tensor:
        return tf.where(self.reward_scale > 0, self.reward_scale, 1.0)

    def widen_reward_scale(self, reward: tf.Tensor) -> tf.Tensor | float:
        """Makes room for these rewards, and returns the factor by which values shrink.

        The last layer shrinks too, so what it predicts in the task's own units stays as it was.
        """
        if self._rewards_are_known:
            return 1.0
        before = self.reward_scale.read_value()
        after = self.reward_scale.assign(tf.maximum(before, tf.reduce_max(tf.abs(reward))))
        factor = tf.where(before > 0, before / after, 1.0)
        for weight in self.value_head.stack[-1].weights:
            weight.assign(factor * weight)
        return factor

    def initial_state(self, batch_size: int | tf.Tensor) -> tf.Tensor:
        return tf.zeros([batch_size, self.state_size])

    def precompute(self, senses: Inputs) -> Inputs:
        """`senses` is an observation, with "first" if the encoder reads it."""
        frame = {"image": senses["image"]}
        inputs = dict(self.encoder.precompute(frame)) if "image" in self.encoder.reads else {}
        inputs.update(
            {name: senses[name] for name in ("context", "first") if name in self.encoder.reads}
        )
        if self._fine_tune:
            inputs.update(frame)
        elif self.code_encoder is not None:
            inputs["code"] = tf.stop_gradient(self.code_encoder(tensors.to_unit(frame["image"])))
        return inputs

    def inside(self, image: tf.Tensor) -> Inputs:
        unit = tensors.to_unit(image)
        code = {} if self.code_encoder is None else {"code": self.code_encoder(unit)}
        return {**code, **self.encoder.inside({"image": unit, **code})}

    def _features(self, inputs: Inputs, training: bool = False) -> Nest:
        inputs = dict(inputs)
        if "image" in inputs:
            inputs["image"] = tensors.to_unit(inputs["image"])
        if self.reads_context:
            inputs["context"] = tf.one_hot(inputs["context"], self.num_contexts)
        if "progress" in self.encoder.reads:
            inputs["progress"] = self.progress.read_value()
        if self.code_encoder is not None and self._fine_tune:
            inputs["code"] = self.code_encoder(inputs["image"])
        return self.encoder(inputs, training=training)

    def _heads(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.policy_head(features), self.value_head(features)[:, 0]

    def _encoder_losses(self) -> Metrics:
        return extra_losses.collect(self.encoder) if self._has_losses else {}

    def step(self, inputs: Inputs, state: Nest) -> tuple[tf.Tensor, tf.Tensor, Nest]:
        """One time step: logits [batch, actions], value [batch] and the next state."""
        features, state = self.encoder.remember(self._features(inputs), state)
        return *self._heads(features), state

    def unroll(
        self, inputs: Inputs, state: Nest, ended: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, Metrics]:
        """Logits [batch, time, actions], values [batch, time] and the encoder's own losses.

        `state` is the one before each sequence's first step. It is cleared after each step
        where `ended` [batch, time] is true.
        """
        length = ended.shape[1]
        features = self._features(tensors.merge_leading_axes(inputs), self.encoder.batch_statistics)
        if self.state_size:
            features, losses = self._remember_sequences(features, state, ended)
        else:
            losses = self._encoder_losses()
        logits, value = self._heads(features)
        logits = tf.reshape(logits, [-1, length, logits.shape[-1]])
        return logits, tf.reshape(value, [-1, length]), losses

    def _remember_sequences(
        self, features: Nest, state: tf.Tensor, ended: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        by_time = [
            tf.unstack(tf.reshape(x, [-1, ended.shape[1], *x.shape[1:]]), axis=1)
            for x in tf.nest.flatten(features)
        ]
        continues = tf.unstack(tf.cast(~ended, tf.float32)[..., None], axis=1)
        outputs, losses = [], []
        for keep, *leaves in zip(continues, *by_time, strict=True):
            output, state = self.encoder.remember(tf.nest.pack_sequence_as(features, leaves), state)
            outputs.append(output)
            losses.append(self._encoder_losses())  # A cell forgets its loss at its next call.
            state *= keep
        means = tf.nest.map_structure(lambda *each: tf.reduce_mean(each), *losses)
        return tensors.merge_leading_axes(tf.stack(outputs, axis=1)), means

    def update_statistics(self, inputs: Inputs) -> None:
        """Moves any batch norm's statistics towards those of `inputs`, [batch, time, ...]."""
        if self.encoder.non_trainable_weights and not self.encoder.batch_statistics:
            self._features(tensors.merge_leading_axes(inputs), training=True)
