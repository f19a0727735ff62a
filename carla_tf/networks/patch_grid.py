"""Cuts frames into patches where they repeat, and finds the distinct ones. No weights here."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from carla_tf import devices

_WORTH_MOVING = 0.96  # Of the cost of leaving the grid where it is.
_SEAM_WEIGHT = 1.01


class Kinds(NamedTuple):
    """A frame's distinct patches. They come first along axis 1, and the rest have a count of 0."""

    patches: tf.Tensor  # [batch, patches, pixels * channels]
    counts: tf.Tensor  # [batch, patches]
    places: tf.Tensor  # The kind at each place, [batch, rows, columns].
    key: tf.Tensor  # A whole number that depends on the frame, [batch].

    def trimmed(self) -> Kinds:
        """Without the kinds that no frame of the batch has, which changes only the cost."""
        if not devices.lets_shapes_vary(self.counts.shape[0]):
            return self
        most = tf.reduce_max(tf.reduce_sum(tf.cast(self.counts > 0, tf.int32), 1))
        return self._replace(patches=self.patches[:, :most], counts=self.counts[:, :most])


def _best_shift(strips: tf.Tensor, size: int) -> tf.Tensor:
    """Where along axis 1 the grid starts, given sums over each pixel row of each patch.

    The root makes a few large differences between neighbouring patches cheaper than many small
    ones. Half a patch up and half a patch down tie, and the quieter seam decides.
    """
    length, shifts = strips.shape[1], np.arange(size // 2 * 2 + 1) - size // 2
    differences = tf.abs(strips - tf.concat([strips[:, -size:], strips[:, :-size]], 1))
    patch_of = (np.arange(length)[:, None] - shifts) % length // size
    members = (patch_of[..., None] == np.arange(length // size)).astype(np.float32)
    by_patch = tf.sqrt(tf.tensordot(differences, members, [[1], [0]]))
    cost = tf.reduce_sum(by_patch, 1) * np.array(
        [_SEAM_WEIGHT] + [1] * (length // size - 1), np.float32
    )
    cost = tf.reduce_sum(cost, 2) * np.where(shifts, 1, _WORTH_MOVING).astype(np.float32)
    return tf.argmin(cost + np.float32(shifts != 0) * 1e-3, 1, tf.int32) - size // 2


def aligned(image: tf.Tensor, size: int) -> tf.Tensor:
    """Pads each frame to whole patches, and rolls it by up to half of one, so that as few patches
    as possible differ from their neighbours. A tiled picture thus comes back onto its tiles."""
    _, height, width, channels = image.shape
    if height % size or width % size:
        image = tf.pad(image, [[0, 0], [0, -height % size], [0, -width % size], [0, 0]])
        _, height, width, _ = image.shape
    brightness = tf.reshape(tf.cast(image, tf.float32), [-1, width * channels])
    brightness @= np.eye(width, dtype=np.float32).repeat(channels, 0)
    across = tf.reduce_sum(tf.reshape(brightness, [-1, height, width // size, size]), 3)
    down = tf.reduce_sum(tf.reshape(brightness, [-1, height // size, size, width]), 2)
    shifts = [_best_shift(x, size) for x in (across, tf.transpose(down, [0, 2, 1]))]

    def rolled() -> tf.Tensor:
        moved = image
        for axis, shift in enumerate(shifts, 1):
            places = (shift[:, None] + tf.range(image.shape[axis])) % image.shape[axis]
            moved = tf.gather(moved, places, axis=axis, batch_dims=1)
        return tf.ensure_shape(moved, image.shape)

    return tf.cond(tf.reduce_any(tf.stack(shifts) != 0), rolled, lambda: image)


def distinct(image: tf.Tensor, size: int) -> Kinds:
    """Patches count as equal where two random projections of them are."""
    _, height, width, channels = image.shape
    rows, columns, values = height // size, width // size, size * size * channels
    count = rows * columns
    blocks = tf.reshape(image, [-1, size, columns, size * channels])
    patches = tf.reshape(tf.transpose(blocks, [0, 2, 1, 3]), [-1, count, values])
    directions = np.random.default_rng(0).integers(1, 256, (values, 2)).astype(np.float32)
    projected = tf.reshape(tf.cast(patches, tf.float32), [-1, values]) @ directions
    first, second = tf.unstack(tf.reshape(projected, [-1, count, 2]), axis=2)
    key = tf.cast(tf.reduce_sum(first % 251 * np.arange(count, dtype=np.float32), 1), tf.int32)

    first, order = tf.math.top_k(first, count)
    second = tf.gather(second, order, batch_dims=1)
    changes = (first[:, 1:] != first[:, :-1]) | (second[:, 1:] != second[:, :-1])
    is_new = tf.pad(tf.cast(changes, tf.int32), [[0, 0], [1, 0]], constant_values=1)
    starts = count - tf.math.top_k(is_new * tf.range(count, 0, -1), count).values
    ends = tf.pad(starts[:, 1:], [[0, 0], [0, 1]], constant_values=count)
    examples = tf.gather(order, tf.minimum(starts, count - 1), batch_dims=1)
    ranks = tf.math.top_k(-order, count).indices
    places = tf.gather(tf.cumsum(is_new, 1) - 1, ranks, batch_dims=1)
    return Kinds(
        tf.reshape(tf.gather(patches, examples, batch_dims=1), [-1, count, values]),
        tf.reshape(tf.cast(ends - starts, tf.float32), [-1, count]),
        tf.reshape(places, [-1, rows, columns]),
        key,
    )
