"""Splits image patches into a colour and a colour-free shape. Nothing here has weights.

A shape drawn on black gives pixel = coverage * colour. Its brightest pixels are the fully
covered ones, wherever in the patch they lie, so they give the colour; projecting each pixel on
that colour gives the coverage back. Levels are on the 0-255 scale.
"""

import numpy as np
import tensorflow as tf

from carla_tf.errors import UserError

_BRIGHTEST_BAND = 24.0  # Wide enough to average over noise, narrow enough to skip edge pixels.
_DARKEST_BAND = 40.0  # Likewise, for a sum over channels.


def ramp(value: tf.Tensor, low: float, high: float) -> tf.Tensor:
    """From 0 at `low` to 1 at `high`, and flat beyond them."""
    return tf.minimum(tf.nn.relu((value - low) * (1 / (high - low))), 1.0)


def _weighted_mean(values: tf.Tensor, weights: tf.Tensor, axis: int) -> tf.Tensor:
    total = tf.reduce_sum(weights, axis, keepdims=True)
    return tf.reduce_sum(values * weights, axis, keepdims=True) / total


def cut(image: tf.Tensor, size: int) -> tf.Tensor:
    """[batch, height, width, channels] to floats, [batch, channels, patches, pixels]."""
    _, height, width, channels = image.shape
    if height % size or width % size:
        raise UserError(
            f"Patches of {size} pixels don't tile a {height}x{width} image. Set "
            "RelationalAttention.patch_size to a divisor of both, or pick another agent."
        )
    rows, columns = height // size, width // size
    # Two plain transposes take half as long as one over six axes.
    blocks = tf.transpose(tf.reshape(image, [-1, size, columns, size * channels]), [0, 2, 1, 3])
    pixels = tf.reshape(tf.cast(blocks, tf.float32), [-1, height * width, channels])
    planes = tf.transpose(pixels, [0, 2, 1])
    return tf.reshape(planes, [-1, channels, rows * columns, size * size])


def remove_grid_lines(patches: tf.Tensor, size: int) -> tf.Tensor:
    """Subtracts what even the darkest patches have on their rim, which outshines a dark shape."""
    rim = np.pad(np.zeros((size - 2, size - 2), np.float32), 1, constant_values=1).ravel()
    brightness = tf.reduce_sum(patches, 1) * rim
    excess = tf.reduce_max(brightness - tf.reduce_min(brightness, 1, keepdims=True), 2)
    darkest = tf.nn.relu(tf.reduce_min(excess, 1, keepdims=True) + _DARKEST_BAND - excess)
    return patches - rim * _weighted_mean(patches, darkest[:, None, :, None], 2)


def split(patches: tf.Tensor, black_level: float) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns colours [batch, patches, channels] and masks [batch, patches, pixels].

    A patch whose colour is within `black_level` of black is empty: its mask is zero.
    """
    brightness = tf.sqrt(tf.reduce_sum(tf.square(patches), 1, keepdims=True))
    brightest = tf.nn.relu(
        brightness - tf.reduce_max(brightness, 3, keepdims=True) + _BRIGHTEST_BAND
    )
    colour = _weighted_mean(patches, brightest, 3)
    energy = tf.reduce_sum(tf.square(colour), 1)
    coverage = tf.reduce_sum(patches * colour, 1) / (energy + 1.0)
    present = ramp(tf.sqrt(energy), 0.8 * black_level, 1.2 * black_level + 1)
    return tf.transpose(colour[:, :, :, 0], [0, 2, 1]), present * ramp(coverage, 0.25, 0.75)


def pooling_matrix(size: int, side: int) -> np.ndarray:
    """Averages a flattened size x size mask down to side x side, by area."""
    along = np.kron(np.eye(size), np.ones(side)) @ np.kron(np.eye(side), np.ones(size)).T / size
    return np.kron(along, along).astype(np.float32)
