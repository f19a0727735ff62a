"""Feature-wise linear modulation, as the CARLA paper uses it."""

from collections.abc import Sequence

import tensorflow as tf
import tf_keras as keras

from carla_tf.networks.base import serializable


@serializable
class FiLM(keras.layers.Layer):
    """BatchNorm(gamma(c) * x + beta(c)), with gamma and beta linear and one value a channel.

    Call it on [x, c]: a map [batch, ..., channels] and a context [batch, width].
    """

    def __init__(self, momentum: float = 0.9, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum
        self.norm = keras.layers.BatchNormalization(momentum=momentum, epsilon=1e-5)

    def build(self, shapes: Sequence[tf.TensorShape]) -> None:
        channels = shapes[0][-1]
        self.gamma = keras.layers.Dense(channels, bias_initializer="ones", name="gamma")
        self.beta = keras.layers.Dense(channels, name="beta")

    def call(self, inputs: Sequence[tf.Tensor], training: bool | None = None) -> tf.Tensor:
        features, context = inputs
        per_channel = [-1, *[1] * (len(features.shape) - 2), features.shape[-1]]
        gamma = tf.reshape(self.gamma(context), per_channel)
        beta = tf.reshape(self.beta(context), per_channel)
        return self.norm(gamma * features + beta, training=training)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "momentum": self.momentum}
