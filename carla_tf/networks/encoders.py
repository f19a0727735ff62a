"""The agents: one encoder each, chosen by a file in gin/agents."""

from collections.abc import Callable
from typing import Annotated

import gin
import tensorflow as tf
import tf_keras as keras
from annotated_types import Interval

from carla_tf.bounds import Count, Whole, check_arguments
from carla_tf.errors import check_count
from carla_tf.networks import patch_grid
from carla_tf.networks.attention import ContextualAttention, SelfAttention
from carla_tf.networks.base import Encoder, Inputs, StateEncoder, conv, dense, flatten, with_vector
from carla_tf.networks.film import FiLM
from carla_tf.networks.patch_grid import Kinds
from carla_tf.networks.relational import RelationalAttention
from carla_tf.networks.role_filler import RoleFillerAttention

_FEATURES = 128


def _as_maps(attention: tf.Tensor, features: tf.Tensor) -> Inputs:
    return {"attention": tf.reshape(attention, [-1, *features.shape[1:3], *features.shape[1:3]])}


@gin.register
class NonContextual(Encoder):
    """A vector goes straight to the heads, which then share no weights."""

    reads = ("observation",)

    def __init__(self) -> None:
        super().__init__()
        self.state_encoder, self.hidden = StateEncoder(), dense(_FEATURES)

    def call(self, inputs: Inputs) -> tf.Tensor:
        return with_vector(lambda image: self.hidden(flatten(self.state_encoder(image))), inputs)


@gin.register
class GroundTruth(Encoder):
    reads = ("observation", "context")

    def __init__(self) -> None:
        super().__init__()
        self.visual, self.embedding = NonContextual(), dense(_FEATURES, None, gain=1.0)

    def call(self, inputs: Inputs) -> tf.Tensor:
        return tf.concat([self.visual(inputs), self.embedding(inputs["context"])], -1)


@gin.register
class Darla(Encoder):
    reads = ("code",)

    def call(self, inputs: Inputs) -> tf.Tensor:
        return inputs["code"]


@gin.register
class DaCat(Encoder):
    reads = ("image", "code")

    def __init__(self) -> None:
        super().__init__()
        self.visual = NonContextual()

    def call(self, inputs: Inputs) -> tf.Tensor:
        return tf.concat([self.visual(inputs), inputs["code"]], -1)


@gin.register
class CarlaConcat(Encoder):
    """With `context_units`, the code first passes through a ReLU layer of that width."""

    reads = ("image", "code")

    def __init__(self, context_units: Whole = 0) -> None:
        super().__init__()
        check_arguments(CarlaConcat, locals())
        self.state_encoder = StateEncoder()
        self.context_net = dense(context_units) if context_units else tf.identity

    def call(self, inputs: Inputs) -> tf.Tensor:
        visual = flatten(self.state_encoder(inputs["image"]))
        return tf.concat([visual, self.context_net(inputs["code"])], -1)


@gin.register
class CarlaLstm(Encoder):
    reads = ("image", "code")

    def __init__(
        self,
        units: Count = 64,
        sequence_length: Annotated[int, Interval(ge=1, le=256)] = Encoder.sequence_length,
    ) -> None:
        super().__init__()
        check_arguments(CarlaLstm, locals())
        self.state_size, self.sequence_length = 2 * units, sequence_length
        self.state_encoder, self.cell = StateEncoder(), keras.layers.LSTMCell(units)

    def call(self, inputs: Inputs) -> tuple[tf.Tensor, tf.Tensor]:
        return flatten(self.state_encoder(inputs["image"])), inputs["code"]

    def remember(
        self, features: tuple[tf.Tensor, tf.Tensor], state: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        visual, code = features
        context, states = self.cell(code, tf.split(state, 2, axis=-1))
        return tf.concat([visual, context], -1), tf.concat(states, -1)


class _Conditioned(Encoder):
    """The state encoder's map, changed by a layer that also sees the code."""

    reads = ("image", "code")

    def __init__(self, conditioning: keras.layers.Layer) -> None:
        super().__init__()
        self.state_encoder, self.conditioning = StateEncoder(), conditioning

    def call(self, inputs: Inputs) -> tf.Tensor:
        return flatten(self.conditioning([self.state_encoder(inputs["image"]), inputs["code"]]))


@gin.register
class CarlaFilm(_Conditioned):
    """The authors' has `batch_statistics`, a `gamma_bias` of 0 and `small_kernels`."""

    def __init__(
        self, batch_statistics: bool = False, gamma_bias: float = 1.0, small_kernels: bool = False
    ) -> None:
        check_arguments(CarlaFilm, locals())
        super().__init__(FiLM(gamma_bias=gamma_bias, small_kernels=small_kernels))
        self.batch_statistics = batch_statistics


@gin.register
class Cam(_Conditioned):
    def __init__(self) -> None:
        super().__init__(ContextualAttention())

    def inside(self, inputs: Inputs) -> Inputs:
        features = self.state_encoder(inputs["image"])
        return _as_maps(self.conditioning.attention(features, inputs["code"]), features)


@gin.register
class SelfAttending(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self.state_encoder, self.attention = StateEncoder(), SelfAttention()

    def call(self, inputs: Inputs) -> tf.Tensor:
        return flatten(self.attention(self.state_encoder(inputs["image"])))

    def inside(self, inputs: Inputs) -> Inputs:
        features = self.state_encoder(inputs["image"])
        return _as_maps(self.attention.attention(features), features)


class _OverPatches(Encoder):
    """A 3x3 convolution over an attention's map of patches, then a dense layer.

    With `pool`, the heads also get each filter's strongest response anywhere, so that what is
    learned about a neighbourhood holds wherever it is.
    """

    def __init__(self, attention: keras.layers.Layer, filters: int, units: int, pool: bool) -> None:
        super().__init__()
        self.attention, self._pool = attention, pool
        self.convolution, self.hidden = conv(filters, 3, padding="valid"), dense(units)

    def _summarise(self, grid: tf.Tensor) -> tf.Tensor:
        check_count("The number of patches along the image's shorter side", min(grid.shape[1:3]), 3)
        local = self.convolution(grid)
        features = self.hidden(flatten(local))
        return tf.concat([features, tf.reduce_max(local, [1, 2])], -1) if self._pool else features


@gin.register
class Relational(_OverPatches):
    def __init__(
        self,
        attention: Callable[[], RelationalAttention] = RelationalAttention,
        filters: Count = 32,
        units: Count = _FEATURES,
        pool: bool = True,
    ) -> None:
        check_arguments(Relational, locals())
        super().__init__(attention(), filters, units, pool)

    def precompute(self, inputs: Inputs) -> Inputs:
        return {"masks": self.attention.relate(inputs["image"])}

    def call(self, inputs: Inputs) -> tf.Tensor:
        return self._summarise(self.attention.encode(inputs["masks"]))

    def inside(self, inputs: Inputs) -> Inputs:
        grid = [side // self.attention.patch_size for side in inputs["image"].shape[1:3]]
        matches = self.attention.compare(self.attention.split(255 * inputs["image"])[0])
        return {"matches": tf.reshape(matches, [-1, 1, *grid, *grid])}


@gin.register
class RoleFiller(_OverPatches):
    reads = ("image", "first", "progress")

    def __init__(
        self,
        attention: Callable[[], RoleFillerAttention] = RoleFillerAttention,
        filters: Count = 32,
        units: Count = _FEATURES,
    ) -> None:
        check_arguments(RoleFiller, locals())
        super().__init__(attention(), filters, units, pool=True)

    def precompute(self, inputs: Inputs) -> Inputs:
        return self.attention.kinds(inputs["image"])._asdict()

    def call(self, inputs: Inputs) -> tf.Tensor:
        kinds = Kinds(*(inputs[name] for name in Kinds._fields))
        grid = self.attention(kinds, first=inputs["first"], progress=inputs["progress"])
        return self._summarise(grid)

    def inside(self, inputs: Inputs) -> Inputs:
        return self.attention.inside(inputs["image"])


class _PatchSelfAttention(keras.layers.Layer):
    def __init__(self, patch_size: int, heads: int) -> None:
        super().__init__()
        self.patch_size, self.embedding = patch_size, dense(32)
        self.attention, self.code = keras.layers.MultiHeadAttention(heads, 8), dense(16, None, 1.0)

    def call(self, image: tf.Tensor) -> tf.Tensor:
        cut = tf.nn.space_to_depth(image, self.patch_size)
        embedded = self.embedding(tf.reshape(cut, [-1, cut.shape[1] * cut.shape[2], cut.shape[3]]))
        codes = self.code(tf.concat([embedded, self.attention(embedded, embedded)], -1))
        return tf.reshape(codes, [-1, *cut.shape[1:3], codes.shape[-1]])


@gin.register
class PatchAttending(_OverPatches):
    """`RoleFiller`'s control: plain self-attention over the same patches."""

    def __init__(
        self, patch_size: Annotated[int, Interval(ge=2, le=64)] = 8, heads: Count = 4
    ) -> None:
        check_arguments(PatchAttending, locals())
        super().__init__(_PatchSelfAttention(patch_size, heads), 32, _FEATURES, pool=True)

    def precompute(self, inputs: Inputs) -> Inputs:
        return {"image": patch_grid.aligned(inputs["image"], self.attention.patch_size)}

    def call(self, inputs: Inputs) -> tf.Tensor:
        return self._summarise(self.attention(inputs["image"]))
