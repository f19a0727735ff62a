"""The convolutional VAE."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
import tensorflow_probability as tfp
import tf_keras as keras

from carla_tf import randomness, tensors
from carla_tf.errors import UserError, unknown
from carla_tf.variables import Variables, named

ImageShape = tuple[int, int, int]
_GLOBAL_GAIN = 2.0


class _Conv(NamedTuple):
    filters: int
    kernel: int
    stride: int
    padding: str = "valid"

    def output_size(self, size: int) -> int:
        return size if self.padding == "same" else (size - self.kernel) // self.stride + 1


class _Architecture(NamedTuple):
    convolutions: tuple[_Conv, ...]
    leak: float = 0.002
    global_path: bool = False  # Pool over the map when encoding, and broadcast when decoding.


_STEM = (_Conv(32, 8, 4), _Conv(32, 4, 2))
ARCHITECTURES = {
    # The global path lets a colour be coded once a frame, rather than once a tile. The larger leak
    # keeps units alive at a high learning rate.
    "pooled": _Architecture((*_STEM, _Conv(96, 1, 1, "same"), _Conv(64, 1, 1, "same")), 0.05, True),
    # The papers' printed kernels, with the padding that they need to fit 48x48.
    "compact": _Architecture((*_STEM, _Conv(64, 3, 1, "same"), _Conv(64, 3, 1, "same"))),
    # What made the CARLA paper's figures: twelve times the work.
    "published": _Architecture(
        (_Conv(32, 6, 2), _Conv(32, 4, 1), _Conv(64, 3, 1), _Conv(64, 3, 1))
    ),
}


def _leaky_relu(leak: float) -> Callable[[tf.Tensor], tf.Tensor]:
    """Leaky ReLU, differentiated from its output, which has the input's sign.

    The built-in gradient needs the input, which makes oneDNN's fusion of the whole graph fail.
    """

    @tf.custom_gradient
    def activate(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        y = tf.nn.leaky_relu(x, leak)
        return y, lambda dy: tf.raw_ops.LeakyReluGrad(gradients=dy, features=y, alpha=leak)

    return activate


def _map_shapes(image_shape: ImageShape, architecture: str) -> list[ImageShape]:
    """The image's shape, then each layer's."""
    if architecture not in ARCHITECTURES:
        raise unknown("VAE architecture", architecture, ARCHITECTURES)
    shapes = [image_shape]
    for layer in ARCHITECTURES[architecture].convolutions:
        height, width, _ = shapes[-1]
        shapes.append((layer.output_size(height), layer.output_size(width), layer.filters))
    if min(shapes[-1]) < 1:
        raise UserError(
            f"A {image_shape[0]}x{image_shape[1]} image is too small for the {architecture} VAE. "
            "Use larger images, or an agent with no VAE."
        )
    return shapes


class MeanEncoder(keras.layers.Layer):
    """From images in [0, 1] to the posterior mean: the part of a VAE that agents keep."""

    def __init__(self, architecture: str, latents: int) -> None:
        super().__init__()
        convolutions, leak, self._global_path = ARCHITECTURES[architecture]
        self.convolutions = [
            keras.layers.Conv2D(*layer, activation=_leaky_relu(leak)) for layer in convolutions
        ]
        self.mean = keras.layers.Dense(latents)

    def hidden(self, image: tf.Tensor) -> tf.Tensor:
        for convolution in self.convolutions:
            image = convolution(image)
        hidden = tf.reshape(image, [-1, image.shape[1:].num_elements()])
        return (
            tf.concat([hidden, _GLOBAL_GAIN * tf.reduce_max(image, [1, 2])], -1)
            if self._global_path
            else hidden
        )

    def call(self, image: tf.Tensor) -> tf.Tensor:
        return self.mean(self.hidden(image))


class _Upsample(keras.layers.Layer):
    """The transpose of one encoder layer, giving `shape` back.

    A transposed convolution of stride s is s * s plain ones, one for each output pixel of an
    s x s block. Computed that way it has enough channels to fill the processor's vector units.
    """

    def __init__(self, layer: _Conv, shape: ImageShape) -> None:
        super().__init__()
        self._layer, self._shape = layer, shape
        self._taps = layer.kernel // layer.stride
        self.convolution = keras.layers.Conv2D(
            shape[2] * layer.stride**2, self._taps, padding=layer.padding, use_bias=False
        )
        self.bias = self.add_weight("bias", [shape[2]], initializer="zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        (height, width, _), stride = self._shape, self._layer.stride
        if self._layer.padding == "valid":
            margins = [
                [self._taps - 1, math.ceil(size / stride) - have]
                for size, have in zip((height, width), x.shape[1:3], strict=True)
            ]
            x = tf.pad(x, [[0, 0], *margins, [0, 0]])
        x = tf.nn.bias_add(self.convolution(x), tf.tile(self.bias, [stride**2]))
        if stride > 1:
            _, rows, columns, _ = x.shape
            blocks = tf.reshape(x, [-1, columns, stride, stride * self._shape[2]])
            x = tf.reshape(
                tf.transpose(blocks, [0, 2, 1, 3]),
                [-1, rows * stride, columns * stride, self._shape[2]],
            )
        return (
            x
            if x.shape[1:3] == (height, width)
            else tf.slice(x, [0, 0, 0, 0], [-1, height, width, -1])
        )


class Vae(tf.Module):
    """A Gaussian posterior, a standard normal prior and a mirrored decoder with a linear output."""

    def __init__(self, image_shape: ImageShape, architecture: str, latents: int) -> None:
        super().__init__()
        *inputs, self._code_map = _map_shapes(image_shape, architecture)
        self.image_shape, self.latents = image_shape, latents
        self.encoder = MeanEncoder(architecture, latents)
        self.log_scale = keras.layers.Dense(latents)
        convolutions, leak, global_path = ARCHITECTURES[architecture]
        self._activate = _leaky_relu(leak)
        self.broadcast = keras.layers.Dense(self._code_map[-1]) if global_path else None
        self.expand = keras.layers.Dense(math.prod(self._code_map))
        self.upsamples = list(map(_Upsample, convolutions, inputs, strict=True))[::-1]
        blank = tf.TensorSpec([1, *image_shape])
        tensors.graph(lambda image: self.decode(self.posterior(image).loc)).get_concrete_function(
            blank
        )

    @property
    def weights(self) -> Variables:
        layers = [self.encoder, self.log_scale, self.expand, self.broadcast, *self.upsamples]
        return named(self, [weight for layer in layers if layer for weight in layer.weights])

    def posterior(self, image: tf.Tensor) -> tfp.distributions.Normal:
        hidden = self.encoder.hidden(image)
        return tfp.distributions.Normal(self.encoder.mean(hidden), tf.exp(self.log_scale(hidden)))

    def decode(self, code: tf.Tensor) -> tf.Tensor:
        x = tf.reshape(self.expand(code), [-1, *self._code_map])
        if self.broadcast:
            x += _GLOBAL_GAIN * self.broadcast(code)[:, None, None]
        for upsample in self.upsamples:
            x = upsample(self._activate(x))
        return x

    def error_and_kl(self, frames: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Squared error and KL of uint8 frames: summed over dimensions, averaged over the batch."""
        image = tensors.to_unit(frames)
        posterior = self.posterior(image)
        code = posterior.loc + posterior.scale * randomness.normal(tf.shape(posterior.loc), seed)
        count = tf.cast(tf.shape(image)[0], tf.float32)
        error = 2 * tf.nn.l2_loss(self.decode(code) - image) / count
        kl = posterior.kl_divergence(tfp.distributions.Normal(0.0, 1.0))
        return error, tf.reduce_sum(kl) / count
