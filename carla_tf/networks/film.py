"""Feature-wise linear modulation, as the CARLA paper uses it."""

from collections.abc import Sequence

import tensorflow as tf
import tf_keras as keras

from carla_tf.networks.base import serializable


def _small() -> keras.initializers.Initializer:
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")


@serializable
class FiLM(keras.layers.Layer):
    """BatchNorm(gamma(c) * x + beta(c)), with gamma and beta linear and one value a channel.

    Call it on [x, c]: a map [batch, ..., channels] and a context [batch, width].

    Args:
      momentum: of the moving statistics.
      gamma_bias: where gamma starts for a context of zeros.
      small_kernels: start them as PyTorch does, rather than as Keras does.
    """

    def __init__(
        self,
        momentum: float = 0.9,
        gamma_bias: float = 1.0,
        small_kernels: bool = False,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.momentum, self.gamma_bias, self.small_kernels = momentum, gamma_bias, small_kernels
        self.norm = keras.layers.BatchNormalization(momentum=momentum, epsilon=1e-5)

    def build(self, shapes: Sequence[tf.TensorShape]) -> None:
        def linear(bias: float, name: str) -> keras.layers.Dense:
            return keras.layers.Dense(
                shapes[0][-1],
                kernel_initializer=_small() if self.small_kernels else "glorot_uniform",
                bias_initializer=keras.initializers.Constant(bias),
                name=name,
            )

        self.gamma, self.beta = linear(self.gamma_bias, "gamma"), linear(0.0, "beta")

    def call(self, inputs: Sequence[tf.Tensor], training: bool | None = None) -> tf.Tensor:
        features, context = inputs
        per_channel = [-1, *[1] * (len(features.shape) - 2), features.shape[-1]]
        gamma = tf.reshape(self.gamma(context), per_channel)
        beta = tf.reshape(self.beta(context), per_channel)
        return self.norm(gamma * features + beta, training=training)

    def get_config(self) -> dict[str, object]:
        own = ("momentum", "gamma_bias", "small_kernels")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}
