"""The state encoder's convolution, with a gradient that suits a CPU."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras
from numpy.lib.stride_tricks import sliding_window_view

from carla_tf import devices

FILTERS = (16, 16, 32, 32)  # Of the state encoder's layers.
_STRIDES = [1, 2, 2, 1]


def _windows(maps: tf.Tensor) -> tf.Tensor:
    """Each 2x2 window over the maps and a rim of zeros, [batch, rows + 1, columns + 1, 2, 2, n]."""
    # tf.image.extract_patches gives these too, but takes several times as long.
    _, rows, columns, filters = maps.shape
    count = rows * columns
    places = np.pad(np.arange(count, dtype=np.int32).reshape(rows, -1), 1, constant_values=count)
    with_zeros = tf.pad(tf.reshape(maps, [-1, count, filters]), [[0, 0], [0, 1], [0, 0]])
    return tf.gather(with_zeros, sliding_window_view(places, (2, 2)), axis=1)


def _input_gradient(upstream: tf.Tensor, kernel: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """The transposed convolution, as one product that yields each 2x2 block of pixels at once."""
    _, _, channels, filters = kernel.shape
    taps = tf.reverse(tf.reshape(kernel, [2, 2, 2, 2, channels, filters]), [0, 2])
    taps = tf.reshape(tf.transpose(taps, [0, 2, 5, 1, 3, 4]), [4 * filters, 4 * channels])
    windows = _windows(upstream)
    blocks, (rows, columns) = tf.reshape(windows, [-1, 4 * filters]) @ taps, windows.shape[1:3]
    by_block = np.arange(4 * rows * columns, dtype=np.int32).reshape(rows, columns, 2, 2)
    places = by_block.transpose(0, 2, 1, 3).reshape(2 * rows, 2 * columns)
    pixels = tf.reshape(blocks, [-1, places.size, channels])
    return tf.gather(pixels, places[1 : 1 + height, 1 : 1 + width], axis=1)


@tf.custom_gradient
def _convolve(
    x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, ...]]]:
    y = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, _STRIDES, "SAME"), bias))

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
        upstream = tf.raw_ops.ReluGrad(gradients=upstream, features=y)
        return (
            _input_gradient(upstream, kernel, *x.shape[1:3]),
            tf.compat.v1.nn.conv2d_backprop_filter(x, kernel.shape, upstream, _STRIDES, "SAME"),
            tf.raw_ops.BiasAddGrad(out_backprop=upstream),
        )

    return y, gradients


class HalvingConv(keras.layers.Conv2D):
    """A 4x4 convolution of stride 2, padded, then a ReLU."""

    def __init__(self, filters: int, kernel_initializer: keras.initializers.Initializer) -> None:
        super().__init__(filters, 4, 2, "same", kernel_initializer=kernel_initializer)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if devices.has_fast_strided_gradient():
            return tf.nn.relu(super().call(inputs))
        return _convolve(inputs, *map(tf.convert_to_tensor, (self.kernel, self.bias)))
