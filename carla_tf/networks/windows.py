"""The state encoder's convolutions, computed once for each distinct window in a batch of frames.

Frames drawn from tiles repeat nearly all their small windows, and an episode's frames share most
large ones. Finding them costs about a pass over the frames, so it pays only over many passes.

A 4x4 window is four 2x2 blocks, and at stride 2 a block is in four windows. So each distinct block
is multiplied by the kernel's four corners, and each distinct window adds up four of the products.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from carla_tf import devices, tensors
from carla_tf.networks.halving import FILTERS, HalvingConv

_SAMPLE = 128  # Frames.
_MOST_DISTINCT = 1 / 4  # Of the second layer's windows. With more, plain convolutions are faster.


class _Sums(NamedTuple):
    """Adds row `sources[i]` of a table to row `targets[i]` of the result, for each i."""

    sources: tf.Tensor
    targets: tf.Tensor
    sorted_sources: tf.Tensor
    their_targets: tf.Tensor

    @classmethod
    def over(cls, rows: tf.Tensor) -> _Sums:
        """One sum for each line of `rows`."""
        sources = tf.reshape(rows, [-1])
        targets, order = tf.range(tf.size(sources)) // rows.shape[-1], tf.argsort(sources)
        return cls(sources, targets, tf.gather(sources, order), tf.gather(targets, order))

    def of(self, table: tf.Tensor) -> tf.Tensor:
        # The built-in gradient would sort the rows again in every pass.
        @tf.custom_gradient
        def add(rows: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            back = self.their_targets, self.sorted_sources, tf.shape(rows)[0]
            sums = tf.sparse.segment_sum(rows, self.sources, self.targets)
            return sums, lambda upstream: tf.sparse.segment_sum(upstream, *back)

        return add(table)


class Windows(NamedTuple):
    pixels: tf.Tensor  # The first layer's distinct blocks, in [0, 1].
    # For each layer: its windows from its products, and from those, the next layer's blocks.
    layers: list[tuple[_Sums, _Sums]]
    shape: tuple[int, ...]  # Of the last layer's maps, which are what its second entry gives.


def _distinct_rows(grid: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct vectors along the last axis, and which of them each place has."""
    rows = words = tf.reshape(grid, [-1, grid.shape[-1]])
    if grid.dtype == tf.uint8:
        words = tf.bitcast(tf.reshape(rows, [rows.shape[0], -1, 4]), tf.int32)
    examples, numbers = tensors.distinct(tensors.fingerprint(words))
    return tf.gather(rows, examples), tf.reshape(numbers, [*grid.shape[:-1], 1])


def _halved(maps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The distinct blocks of integer maps, the distinct windows of those, and a map of the windows.

    It numbers them from 1, since the next layer pads it with 0.
    """
    _, height, width, _ = maps.shape
    padded = tf.pad(maps, [[0, 0], [1, 1 + height % 2], [1, 1 + width % 2], [0, 0]])
    blocks, x = _distinct_rows(tf.nn.space_to_depth(padded, 2))
    corners = [x[:, :-1, :-1], x[:, :-1, 1:], x[:, 1:, :-1], x[:, 1:, 1:]]
    windows, numbers = _distinct_rows(tf.concat(corners, -1))
    return blocks, windows, numbers + 1


def _distinct(frames: tf.Tensor) -> Windows:
    maps, blocks, windows = frames, [], []
    for _ in range(len(FILTERS)):
        found, corners, maps = _halved(maps)
        blocks.append(found)
        windows.append(_Sums.over(4 * corners + tf.range(4)))
    onward = [_Sums.over(tf.reshape(x, [-1, 1])) for x in (*blocks[1:], maps)]
    sums = list(zip(windows, onward, strict=True))
    return Windows(tensors.to_unit(blocks[0]), sums, tuple(maps.shape[:3]))


def distinct(frames: tf.Tensor) -> list[Windows]:
    """Of uint8 frames, [frames, height, width, channels], in pieces that can run side by side."""
    return [_distinct(x) for x in tf.split(frames, devices.minibatch_pieces(frames.shape[0]))]


def repeat_enough(frames: tf.Tensor) -> tf.Tensor:
    """Judged from the first few. Noisy frames, and photographs, don't."""
    _, windows, maps = _halved(_halved(frames[:_SAMPLE])[2])
    return tf.shape(windows)[0] <= int(_MOST_DISTINCT * maps.shape.num_elements())


def _convolve(windows: Windows, convolutions: Sequence[HalvingConv]) -> tf.Tensor:
    values = windows.pixels
    for (adding, onward), layer in zip(windows.layers, convolutions, strict=True):
        *_, channels, filters = layer.kernel.shape
        taps = tf.reshape(layer.kernel, [2, 2, 2, 2, channels, filters])
        by_corner = tf.reshape(tf.transpose(taps, [1, 3, 4, 0, 2, 5]), [4 * channels, -1])
        products = tf.reshape(tf.reshape(values, [-1, 4 * channels]) @ by_corner, [-1, filters])
        outputs = tf.nn.relu(tf.nn.bias_add(adding.of(products), layer.bias))
        values = onward.of(tf.pad(outputs, [[1, 0], [0, 0]]))
    return tf.reshape(values, [*windows.shape, filters])


def noted(image: tf.Tensor, pieces: list[Windows]) -> tf.Tensor:
    """`image`, carrying its windows to `convolve`. A tensor that is computed from it has none."""
    carrier = tf.identity(image)
    carrier.distinct_windows = pieces
    return carrier


def convolve(image: tf.Tensor, convolutions: Sequence[HalvingConv]) -> tf.Tensor:
    """What the `convolutions`, one after another, make of `image`."""
    if pieces := getattr(image, "distinct_windows", None):
        return tf.concat([_convolve(windows, convolutions) for windows in pieces], 0)
    for convolution in convolutions:
        image = convolution(image)
    return image
