"""Relational attention: which shapes share each patch's colour, whatever that colour is."""

from typing import Annotated, Any

import gin
import numpy as np
import tensorflow as tf
import tf_keras as keras
from annotated_types import Interval

from carla_tf.bounds import Amount, Count, check_arguments
from carla_tf.networks import patches
from carla_tf.networks.base import dense, serializable

_MASK_SIDE = 4
_MASK = _MASK_SIDE**2
_QUERIES_AT_ONCE = 64  # So that memory grows with the area, not with its square.
_SETTINGS = (
    "patch_size",
    "code_size",
    "match_distance",
    "black_level",
    "leave_self_out",
    "outline_gain",
)


@gin.register(allowlist=_SETTINGS)
@serializable
class RelationalAttention(keras.layers.Layer):
    """Attention with colour as query and key and shape as value.

    Takes images [batch, height, width, channels] in [0, 1] and returns
    [batch, rows, columns, 2 * code_size]: each patch's own shape code, then the code of the mean
    shape of the other patches in its colour. No colour is in the result.

    Args:
      patch_size: the side of a patch, in pixels. Objects must be aligned to patches.
      code_size: the width of a shape code.
      match_distance: colours nearer than this RGB distance (0-255 scale) count as equal.
      black_level: colours nearer than this to black count as background.
      leave_self_out: whether a patch is kept from attending to itself.
      outline_gain: the weight of a mask's pattern, beside 0.5 for its area.
    """

    def __init__(
        self,
        patch_size: Annotated[int, Interval(ge=3, le=64)] = 8,
        code_size: Count = 8,
        match_distance: Amount = 30.0,
        black_level: Amount = 30.0,
        leave_self_out: bool = True,
        outline_gain: Amount = 6.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_arguments(RelationalAttention, locals())
        self.patch_size, self.code_size = patch_size, code_size
        self.match_distance, self.black_level = match_distance, black_level
        self.leave_self_out, self.outline_gain = leave_self_out, outline_gain
        self.shape_code = dense(code_size, None, gain=1.0)

    def split(self, levels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """From images on the 0-255 scale: each patch's colour, [batch, patches, channels], and its
        coarse mask, [batch, patches, 16]."""
        size = self.patch_size
        cut = patches.remove_grid_lines(patches.cut(levels, size), size)
        colours, masks = patches.split(cut, self.black_level)
        pooled = tf.reshape(masks, [-1, size * size]) @ patches.pooling_matrix(size, _MASK_SIDE)
        return colours, tf.reshape(pooled, [-1, masks.shape[1], _MASK])

    def compare(self, colours: tf.Tensor, queries: slice = slice(None)) -> tf.Tensor:
        """Whether each of the `queries` has each patch's colour, [batch, queries, patches]."""
        energy = tf.reduce_sum(tf.square(colours), -1, keepdims=True)
        ones = tf.ones_like(energy)
        # One product gives the squared distances.
        ours = tf.concat([-2 * colours, energy, ones], -1)[:, queries]
        squared = tf.matmul(ours, tf.concat([colours, ones, energy], -1), transpose_b=True)
        near, far = 0.8 * self.match_distance - 1, 1.2 * self.match_distance + 1e-3
        weights = patches.ramp(tf.sqrt(tf.maximum(squared, 1e-6)), far, near)
        if self.leave_self_out:
            places = tf.range(colours.shape[1])
            weights *= tf.cast(places[queries, None] != places, tf.float32)
        return weights

    def match(self, levels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each patch's own mask, and the mean of those in its colour."""
        colours, shapes = self.split(levels)
        means: list[tf.Tensor] = []
        for start in range(0, shapes.shape[1], _QUERIES_AT_ONCE):
            with tf.control_dependencies(means[-1:]):
                weights = self.compare(colours, slice(start, start + _QUERIES_AT_ONCE))
            # Unlike a softmax, this gives zero to a patch that matches nothing.
            total = tf.maximum(tf.reduce_sum(weights, -1, keepdims=True), 1.0)
            means.append((weights @ shapes) / total)
        return shapes, tf.concat(means, 1)

    def relate(self, levels: tf.Tensor) -> tf.Tensor:
        """All the work that has no weights: both masks, [batch, rows, columns, 32]."""
        # Masks of different shapes mostly overlap, so stress their outlines over their areas.
        mean = np.full((_MASK, _MASK), 1 / _MASK, np.float32)
        stress = self.outline_gain * (np.eye(_MASK, dtype=np.float32) - mean) + 0.5 * mean
        masks = tf.reshape(tf.concat(self.match(levels), -1), [-1, _MASK]) @ stress
        grid = [side // self.patch_size for side in levels.shape[1:3]]
        return tf.reshape(masks, [-1, *grid, 2 * _MASK])

    def encode(self, masks: tf.Tensor) -> tf.Tensor:
        codes = self.shape_code(tf.reshape(masks, [-1, _MASK]))
        return tf.reshape(codes, [-1, *masks.shape[1:3], 2 * self.code_size])

    def call(self, image: tf.Tensor) -> tf.Tensor:
        # The split is a measurement, with square roots of zero in it, not a path for gradients.
        return self.encode(tf.stop_gradient(self.relate(255 * image)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in _SETTINGS}}
