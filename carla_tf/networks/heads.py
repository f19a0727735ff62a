"""From features to values and to actions. Only here does a network know its kind of action."""

import tensorflow as tf
import tensorflow_probability as tfp
import tf_keras as keras

from carla_tf.envs.actions import Actions, Choices, Ranges
from carla_tf.networks.base import dense
from carla_tf.tensors import Metrics, sampled_choice

_FIRST_LOG_STD = -0.5  # In units of half of an action's range.


class Head(keras.layers.Layer):
    def __init__(self, outputs: int, gain: float) -> None:
        super().__init__()
        self.stack = [dense(64), dense(64), dense(outputs, None, gain)]

    def call(self, features: tf.Tensor) -> tf.Tensor:
        for layer in self.stack:
            features = layer(features)
        return features


class ChoiceHead(Head):
    def __init__(self, actions: Choices) -> None:
        super().__init__(actions.count, 0.01)
        self._count, self._first, self.width = actions.count, actions.first, actions.count

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        return tfp.distributions.Categorical(logits, dtype=tf.int32)

    def bounded(self, action: tf.Tensor) -> tf.Tensor:
        """What the environment is given for a sample."""
        return action

    def embedded(self, action: tf.Tensor) -> tf.Tensor:
        """As features, [batch, count]."""
        return tf.one_hot(action, self._count)

    def from_own(self, action: tf.Tensor) -> tf.Tensor:
        return action - self._first

    def served(self, logits: tf.Tensor) -> Metrics:
        return {
            "action": tf.argmax(logits, axis=-1, output_type=tf.int32) + self._first,
            "sampled_action": sampled_choice(logits) + self._first,
            "logits": logits,
        }


class RangeHead(Head):
    """Independent normals, whose spread is learned but is the same in every state."""

    def __init__(self, actions: Ranges) -> None:
        super().__init__(actions.count, 0.01)
        self._actions, self.width = actions, 2 * actions.count
        start = keras.initializers.Constant(_FIRST_LOG_STD)
        self.log_std = self.add_weight("log_std", [actions.count], initializer=start)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        mean = self._actions.centre + self._actions.radius * super().call(features)
        log_std = tf.zeros_like(mean) + self.log_std + tf.math.log(self._actions.radius)
        return tf.concat([mean, log_std], -1)

    def distribution(self, logits: tf.Tensor) -> tfp.distributions.Distribution:
        mean, log_std = tf.split(logits, 2, -1)
        return tfp.distributions.Independent(tfp.distributions.Normal(mean, tf.exp(log_std)), 1)

    def bounded(self, action: tf.Tensor) -> tf.Tensor:
        return tf.minimum(tf.maximum(action, self._actions.low), self._actions.high)

    def embedded(self, action: tf.Tensor) -> tf.Tensor:
        return (action - self._actions.centre) / self._actions.radius

    def from_own(self, action: tf.Tensor) -> tf.Tensor:
        return tf.reshape(action, [-1, self._actions.count])

    def served(self, logits: tf.Tensor) -> Metrics:
        mean, log_std = tf.split(logits, 2, -1)
        # The raw op, as in `sampled_choice`.
        noise = tf.raw_ops.RandomStandardNormal(shape=tf.shape(mean), dtype=tf.float32)
        outputs = {
            "action": self.bounded(mean),
            "sampled_action": self.bounded(mean + tf.exp(log_std) * noise),
            "mean": mean,
            "log_std": log_std,
        }
        return {name: tf.reshape(x, [-1, *self._actions.shape]) for name, x in outputs.items()}


def policy_head(actions: Actions) -> ChoiceHead | RangeHead:
    return ChoiceHead(actions) if isinstance(actions, Choices) else RangeHead(actions)
