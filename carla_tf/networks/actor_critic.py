"""The policy and value heads on one shared encoder."""

import math

import tensorflow as tf
import tf_keras as keras

from carla_tf import tensors
from carla_tf.envs.batched import BatchedEnv
from carla_tf.envs.feedback import FEEDBACK
from carla_tf.errors import UserError, unknown
from carla_tf.networks import extra_losses, heads, traces, windows
from carla_tf.networks.base import Encoder, Inputs
from carla_tf.networks.normaliser import Normaliser
from carla_tf.networks.windows import Windows
from carla_tf.tensors import Metrics, Nest

_PARTS = ("image", "vector")
_READABLE = ("observation", *_PARTS, "code", "context", "first", "progress", *FEEDBACK)


def _names_read(encoder: Encoder, env: BatchedEnv) -> set[str]:
    """With "observation" spelt out. No part of one is ever dropped unasked."""
    for name in encoder.reads:
        if name not in _READABLE:
            raise unknown("encoder input", name, _READABLE)
    parts = [name for name in _PARTS if name in env.observation_spec]
    reads = {*encoder.reads, *parts * ("observation" in encoder.reads)}
    seen = reads | ({"image"} if "code" in reads else set())
    for name in _PARTS:
        if name in seen and name not in parts:
            raise UserError(
                f"This agent reads the observation's {name}, and this task's has none. The agents "
                "nc, gt and inferring take any observation."
            )
        if name in parts and name not in seen and seen.intersection(_PARTS):
            raise UserError(
                f"This agent wouldn't see the observation's {name}. Hide that with "
                "GymTask.observation_keys, or pick nc, gt or inferring."
            )
    return reads


class ActorCritic(tf.Module):
    """An agent's whole network.

    It runs in two stages. `precompute` is whatever the RL loss can't change, and runs once a
    frame, at collection; `step` and `unroll` run on its result.

    Unless the encoder asks otherwise, batch norm uses its moving statistics, so that acting, the
    loss and the export compute one function. `update_statistics` moves them between iterations.

    Args:
      encoder: the agent.
      env: gives the observations, the actions, the contexts and the size of rewards.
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
        encoder.suit(env.actions.count)
        self._reads = frozenset(_names_read(encoder, env))
        self.reads_context, self.state_size = "context" in self._reads, encoder.state_size
        self.context_labels = env.tell_contexts() if self.reads_context else None
        if self.reads_context and not self.context_labels:
            raise UserError(
                "This agent is told the true context, and this task doesn't name its own. An "
                'environment does so with "context" or "context_id" in the info of `reset`.'
            )
        self.encoder, self.code_encoder, self._fine_tune = encoder, code_encoder, fine_tune
        self.policy_head, self.value_head = heads.policy_head(env.actions), heads.Head(1, 1.0)
        self.normaliser = Normaliser(env.vector_size) if env.vector_size else None
        self.actions, self._spec = env.actions, tuple(env.observation_spec.values())
        self.progress = tf.Variable(0.0, trainable=False)
        self.reward_scale = tf.Variable(float(env.largest_reward or 0), trainable=False)
        self._rewards_are_known = env.largest_reward is not None
        self._has_losses = False
        # Tracing creates the weights without running anything.
        tensors.graph(self._examine).get_concrete_function(self.senses_spec(1))

    def senses_spec(self, batch_size: int | None) -> dict[str, tf.TensorSpec]:
        specs = (*self._spec, tf.TensorSpec((), tf.bool, "first"))
        return {x.name: tf.TensorSpec([batch_size, *x.shape], x.dtype, x.name) for x in specs}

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
        kept = (*senses.values(), *inputs.values())
        self.stored_bytes = traces.size({x.ref(): x for x in kept}.values())
        self.acting_bytes, self.learning_bytes = (
            traces.peak_bytes(senses),
            traces.total_bytes(inputs),
        )

    def bytes_with_windows(self) -> float:
        """A frame's `learning_bytes` when its distinct windows stand in for it.

        Infinite if they can't: frames must reach state encoders alone, and unchanged.
        """
        if "image" not in self.passed_through:
            return math.inf
        found = []

        def trace(senses: Inputs, sought_in: tf.Tensor, given: tf.Tensor) -> None:
            inputs = {**self.precompute(senses), "image": given}
            features = self._features(inputs, known=windows.distinct(sought_in))
            is_read = traces.depends((features, self._encoder_losses()), given)
            found.append(math.inf if is_read else traces.total_bytes(sought_in))

        spec = self.senses_spec(1)
        tensors.graph(trace).get_concrete_function(spec, spec["image"], spec["image"])
        return found[0]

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
        frame, reads = {"image": senses.get("image")}, self._reads
        inputs = dict(self.encoder.precompute(frame)) if "image" in reads else {}
        inputs.update({name: senses[name] for name in ("context", "first") if name in reads})
        if self.normaliser and "vector" in reads:
            inputs["vector"] = self.normaliser(senses["vector"])
        if not reads.isdisjoint(FEEDBACK):
            goes_on = 1 - tf.cast(senses["first"], tf.float32)[:, None]
            inputs["last_action"] = goes_on * self.policy_head.embedded(senses["last_action"])
            reward = senses["last_reward"][:, None] / self.reward_unit
            inputs["last_reward"] = goes_on * tf.minimum(tf.maximum(reward, -1.0), 1.0)
        if self._fine_tune:
            inputs.update(frame)
        elif self.code_encoder is not None:
            inputs["code"] = tf.stop_gradient(self.code_encoder(tensors.to_unit(frame["image"])))
        return inputs

    def inside(self, image: tf.Tensor) -> Inputs:
        unit = tensors.to_unit(image)
        code = {} if self.code_encoder is None else {"code": self.code_encoder(unit)}
        return {**code, **self.encoder.inside({"image": unit, **code})}

    def _features(
        self, inputs: Inputs, training: bool = False, known: list[Windows] | None = None
    ) -> Nest:
        inputs = dict(inputs)
        if "image" in inputs:
            image = tensors.to_unit(inputs["image"])
            inputs["image"] = windows.noted(image, known) if known else image
        if self.context_labels:
            inputs["context"] = tf.one_hot(inputs["context"], len(self.context_labels))
        if "progress" in self._reads:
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
        self, inputs: Inputs, state: Nest, ended: tf.Tensor, known: list[Windows] | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, Metrics]:
        """Logits [batch, time, actions], values [batch, time] and the encoder's own losses.

        `state` is the one before each sequence's first step. It is cleared after each step
        where `ended` [batch, time] is true. `known` are the frames' distinct windows.
        """
        length = ended.shape[1]
        steps = tensors.merge_leading_axes(inputs)
        features = self._features(steps, self.encoder.batch_statistics, known)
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

    def update_statistics(self, inputs: Inputs, observation: Inputs) -> None:
        """Moves any batch norm's statistics towards those of `inputs`, and adds `observation` to
        the normaliser's. Both are [batch, time, ...]."""
        if not self.encoder.trainable:
            return
        if self.encoder.non_trainable_weights and not self.encoder.batch_statistics:
            self._features(tensors.merge_leading_axes(inputs), training=True)
        if self.normaliser:
            self.normaliser.update(tensors.merge_leading_axes(observation["vector"]))
