"""Role-filler attention: each patch's role, and the roles of the patches that it matches."""

from typing import Annotated, Any, NamedTuple

import gin
import numpy as np
import tensorflow as tf
import tf_keras as keras
from annotated_types import Interval

from carla_tf import tensors
from carla_tf.bounds import Amount, Count, Positive, check_arguments
from carla_tf.networks import extra_losses, patch_grid, role_losses
from carla_tf.networks.base import dense, serializable
from carla_tf.networks.patch_grid import Kinds

_SETTINGS = (
    "patch_size",
    "roles",
    "heads",
    "code_size",
    "sharpness",
    "pixel_noise",
    "feature_noise",
    "invariance_weight",
    "separation_weight",
    "sharing_weight",
    "confidence_weight",
    "variety_weight",
    "weight_decay",
)
_ROLE_FILTERS = 48
_PIXEL_MAPS, _CHANNEL_MAPS = 5, 3  # A filler has one number for each pair of them.
_ROLE_GAIN, _ABUNDANCE_GAIN, _FEATURE_GAIN = 2.5, 2.0, 2.0
_FIRST_SHARPNESS = 4.0
# Adam moves each weight at one pace, and these few have the furthest to go.
_CHANNEL_PACE, _ROLE_CHANNEL_PACE, _SCALE_PACE = 6.0, 4.0, 3.0
# Until the rewards have told the roles apart, merging them is the cheapest way to meet the losses
# that tighten them. So those wait for this share of training.
_TIGHTENING_FROM = 0.2
_SHARING_FRAMES = 64
_NOISE_ROWS = 509
_UNSTATED_PROGRESS = 0.3  # Every loss is on there.


class Reading(NamedTuple):
    """What the layer makes of each kind of patch."""

    roles: tf.Tensor  # [batch, kinds, roles]
    fillers: tf.Tensor  # Unit vectors, [batch, heads, kinds, n].
    matches: tf.Tensor  # From 0 to 1, [batch, heads, kinds, kinds].
    related: (
        tf.Tensor
    )  # Whether each head matches it with each role, [batch, kinds, heads * roles].


def _normal(spread: Any, mean: Any = 0.0) -> Any:
    return lambda shape, dtype: keras.initializers.RandomNormal(0, 1)(shape, dtype) * spread + mean


def _size(weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(weights))


def _noise(rows: tf.Tensor, width: int) -> tf.Tensor:
    """Of variance 1. It is a function of `rows`, so acting and learning get the same."""
    frequencies = np.random.default_rng(width).uniform(0, 2 * np.pi, width).astype(np.float32)
    table = 2**0.5 * tf.sin(tf.range(1.0, _NOISE_ROWS + 1)[:, None] * frequencies)
    return tf.gather(table, rows % _NOISE_ROWS)


@gin.register(allowlist=_SETTINGS)
@serializable
class RoleFillerAttention(keras.layers.Layer):
    """Learns which part of a patch is a role, to be seen, and which is context, to be compared.

    Takes images [batch, height, width, channels] in [0, 1] and returns
    [batch, rows, columns, code_size]. It adds its own losses with `add_loss`; docs/methods.md
    describes them.

    Args:
      patch_size: the side of a patch, in pixels. An object should fit in one.
      roles: how many there may be.
      heads: how many ways of comparing patches it learns. With 0 it compares none.
      code_size: the width of the result.
      sharpness: two fillers half match when their cosine is 1 - 1 / sharpness.
      pixel_noise: the standard deviation of the noise on patches, in training.
      feature_noise: likewise on roles and matches, so that faint differences carry nothing.
      invariance_weight: of the loss that asks every episode to show the same roles.
      separation_weight: of the one that, early on, keeps patches from crowding into one role.
      sharing_weight: of the one that finds what patches share in a frame but not across frames.
      confidence_weight: of the one that asks each patch to take a single role.
      variety_weight: of the one that keeps a head from ignoring more of a patch than it must.
      weight_decay: on the weights that give roles and that read them.
    """

    def __init__(
        self,
        patch_size: Annotated[int, Interval(ge=2, le=64)] = 8,
        roles: Annotated[int, Interval(ge=2, le=64)] = 8,
        heads: Annotated[int, Interval(ge=0, le=64)] = 6,
        code_size: Count = 16,
        sharpness: Positive = 45.0,
        pixel_noise: Amount = 0.05,
        feature_noise: Amount = 0.1,
        invariance_weight: Amount = 0.3,
        separation_weight: Amount = 0.1,
        sharing_weight: Amount = 0.3,
        confidence_weight: Amount = 0.2,
        variety_weight: Amount = 0.15,
        weight_decay: Amount = 0.02,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_arguments(RoleFillerAttention, locals())
        self.patch_size, self.roles, self.heads = patch_size, roles, heads
        self.code_size, self.sharpness = code_size, sharpness
        self.pixel_noise, self.feature_noise = pixel_noise, feature_noise
        self.invariance_weight, self.separation_weight = invariance_weight, separation_weight
        self.sharing_weight, self.confidence_weight = sharing_weight, confidence_weight
        self.variety_weight, self.weight_decay = variety_weight, weight_decay
        self.role_logits, self.code = dense(roles, None, gain=1.0), dense(code_size, None, gain=1.0)

    def build(self, shape: Any) -> None:
        """Every filter is a map over pixels times one over channels. A few contexts can't pin down
        a full one, and it would misread the rest."""
        size, heads = self.patch_size, self.heads
        channels = shape.patches[-1] // size**2 if isinstance(shape, Kinds) else shape[-1]
        mix, weight = channels**-0.5, self.add_weight

        def leaning(count: int, lean: float) -> np.ndarray:
            """One of a head's maps starts near an average."""
            return np.float32(lean) * (np.arange(count) == 0)

        # Half of the role filters start as an average over pixels, and half as one over channels.
        flat = np.arange(_ROLE_FILTERS) < _ROLE_FILTERS // 2
        channel = mix / _ROLE_CHANNEL_PACE
        self.role_pixels = weight(
            "role_pixels",
            [size**2, 1, _ROLE_FILTERS],
            None,
            _normal(np.where(flat, 0.4, 1.4) / size, flat / size),
        )
        self.role_channels = weight(
            "role_channels",
            [channels, _ROLE_FILTERS],
            None,
            _normal(np.where(flat, 1.5, 0.4) * channel, ~flat * channel),
        )
        self.role_abundance = weight("role_abundance", [self.roles], None, _normal(1.0))
        self.role_bias = weight("role_bias", [_ROLE_FILTERS], None, "zeros")
        self.filler_pixels = weight(
            "filler_pixels",
            [size**2, 1, heads, _PIXEL_MAPS, 1],
            None,
            _normal(0.5 / size, leaning(_PIXEL_MAPS, 0.7 / size)[:, None]),
        )
        self.filler_channels = weight(
            "filler_channels",
            [channels, heads, 1, _CHANNEL_MAPS],
            None,
            _normal(mix / _CHANNEL_PACE, leaning(_CHANNEL_MAPS, 0.7 * mix / _CHANNEL_PACE)),
        )
        self.filler_scales = weight("filler_scales", [heads, 1, 1], None, "zeros")
        super().build(shape)

    def kinds(self, levels: tf.Tensor) -> Kinds:
        """All the work that has no weights, on images on the 0-255 scale. `call` takes its result
        in their place."""
        return patch_grid.distinct(patch_grid.aligned(levels, self.patch_size), self.patch_size)

    def _role_filters(self) -> tf.Tensor:
        channels = _ROLE_CHANNEL_PACE * self.role_channels
        return tf.reshape(self.role_pixels * channels, [-1, _ROLE_FILTERS])

    def _roles(self, patches: tf.Tensor, abundance: tf.Tensor) -> tf.Tensor:
        gain = 5 * tf.math.rsqrt(tf.reduce_sum(tf.square(patches), 1, keepdims=True) + 1)
        hidden = tf.nn.relu(gain * (patches @ self._role_filters()) + self.role_bias)
        logits = self.role_logits(hidden) + _ABUNDANCE_GAIN * abundance * self.role_abundance
        # Standardised logits can neither fade, to hide context in small differences, nor saturate.
        logits -= tf.reduce_mean(logits, 1, keepdims=True)
        logits *= tf.math.rsqrt(tf.reduce_mean(tf.square(logits), 1, keepdims=True) + 0.1)
        return tf.nn.softmax(_ROLE_GAIN * logits)

    def _fillers(self, patches: tf.Tensor) -> tf.Tensor:
        """A constant last component makes faint patches alike, and lets brightness count."""
        width = _PIXEL_MAPS * _CHANNEL_MAPS
        channels = self.filler_channels * _CHANNEL_PACE * tf.exp(_SCALE_PACE * self.filler_scales)
        filters = tf.reshape(self.filler_pixels * channels, [patches.shape[1], self.heads, width])
        filters = tf.reshape(tf.pad(filters, [[0, 0], [0, 0], [0, 1]]), [patches.shape[1], -1])
        return patches @ filters + np.tile(np.array([0] * width + [0.7], np.float32), self.heads)

    def _match(self, ours: tf.Tensor, theirs: tf.Tensor, progress: tf.Tensor) -> tf.Tensor:
        """Flat at the top, for noise, and heavy in the tail, for gradients."""
        growth = (self.sharpness / _FIRST_SHARPNESS) ** tf.minimum(2 * progress, 1.0)
        distance = _FIRST_SHARPNESS * growth * (1 - tf.matmul(ours, theirs, transpose_b=True))
        return 1 / (1 + tf.square(distance))

    def read(self, patches: tf.Tensor, counts: tf.Tensor, progress: Any = 1.0) -> Reading:
        """`patches` are in [0, 1], [batch, kinds, values], and `counts` their numbers."""
        batch, kinds = tf.shape(counts)[0], tf.shape(counts)[1]
        flat, width = tf.reshape(patches, [-1, patches.shape[2]]), _PIXEL_MAPS * _CHANNEL_MAPS + 1
        fillers = tf.reshape(self._fillers(flat), [batch, kinds, self.heads, width])
        fillers *= tf.math.rsqrt(tf.reduce_sum(tf.square(fillers), 3, keepdims=True))
        fillers = tf.transpose(fillers, [0, 2, 1, 3])
        matches = self._match(fillers, fillers, progress)
        # How much of the frame looks like a patch is a cue to its role that new contexts keep.
        alike = tf.stop_gradient(tf.reduce_mean(matches, 1)) if self.heads else tf.eye(kinds)
        abundance = tf.math.log1p(tf.reduce_sum(tf.square(alike) * counts[:, None], 2)) - 1.5
        roles = self._roles(flat, tf.reshape(abundance, [-1, 1]))
        roles = tf.reshape(roles, [batch, kinds, self.roles])
        # Squared, so that many near misses don't add up to a match.
        weights = tf.square(matches) * tf.nn.relu(
            tf.reshape(counts, [batch, 1, 1, kinds]) - tf.eye(kinds)
        )
        related = tf.minimum(tf.reshape(weights, [batch, self.heads * kinds, kinds]) @ roles, 1.0)
        related = tf.reshape(related, [batch, self.heads, kinds, self.roles])
        related = tf.reshape(
            tf.transpose(related, [0, 2, 1, 3]), [batch, kinds, self.heads * self.roles]
        )
        return Reading(roles, fillers, matches, related)

    def _add_losses(
        self, reading: Reading, counts: tf.Tensor, first: tf.Tensor, progress: tf.Tensor
    ) -> None:
        roles, some = reading.roles, reading.fillers[:_SHARING_FRAMES]
        within, across = (self._match(some, x, progress) for x in (some, tf.roll(some, 1, 0)))
        roles_size = _size(self._role_filters()) + _size(self.role_logits.kernel)
        maps = self.filler_pixels[:, 0, :, :, 0], self.filler_channels[:, :, 0]
        late = tf.nn.relu(progress - _TIGHTENING_FROM) / (1 - _TIGHTENING_FROM)
        terms = {
            "invariance": (
                self.invariance_weight * late,
                role_losses.cast_spread(roles, counts, first),
            ),
            "separation": (
                self.separation_weight * tf.nn.relu(1 - progress / 0.5),
                role_losses.collisions(roles, counts),
            ),
            "sharing": (
                self.sharing_weight * tf.nn.relu(1 - progress / 0.6),
                -role_losses.sharing(within, across, counts[:_SHARING_FRAMES]) if self.heads else 0,
            ),
            "confidence": (
                self.confidence_weight * late,
                role_losses.indecision(roles, counts),
            ),
            "variety": (self.variety_weight, sum(map(role_losses.narrowness, maps))),
            "weight_decay": (self.weight_decay * late, roles_size + 2 * _size(self.code.kernel)),
        }
        for name, (weight, loss) in terms.items():
            self.add_loss(extra_losses.label(weight * loss, name))

    def call(
        self,
        image: tf.Tensor | Kinds,
        first: tf.Tensor | None = None,
        progress: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        """`first` says which frames begin episodes. `progress` runs from 0 to 1 over training, and
        at 1 there is no noise; without it the schedules stand still, and `training` decides."""
        kinds = image if isinstance(image, Kinds) else self.kinds(tf.round(255 * image))
        patches, counts, places, key = kinds.trimmed()
        noisy = float(bool(training)) if progress is None else tf.cast(progress < 1, tf.float32)
        progress = tf.constant(_UNSTATED_PROGRESS) if progress is None else progress
        batch, width = tf.shape(counts)[0], tf.shape(counts)[1]
        rows = key[:, None] + tf.cast(progress * 1e6, tf.int32) + tf.range(width)

        patches = tensors.to_unit(patches) + _noise(rows, patches.shape[2]) * (
            noisy * self.pixel_noise
        )
        reading = self.read(patches, counts, progress)
        features = tf.concat([reading.roles, reading.related], 2)
        features += _noise(rows, features.shape[2]) * (noisy * self.feature_noise)
        codes = self.code(_FEATURE_GAIN * tf.reshape(features, [-1, features.shape[2]]))
        self._add_losses(reading, counts, key < 0 if first is None else first, progress)
        grid = tf.gather(codes, places + width * tf.range(batch)[:, None, None])
        return tf.ensure_shape(grid, [*places.shape, self.code_size])

    def inside(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each patch's "roles", [batch, rows, columns, roles], and its "matches" with each other,
        [batch, heads, rows, columns, rows, columns]."""
        patches, counts, places, _ = self.kinds(tf.round(255 * image))
        reading = self.read(tensors.to_unit(patches), counts)
        found = {"roles": tf.gather(reading.roles, places, batch_dims=1)}
        if self.heads:
            matches = tf.gather(reading.matches, places, axis=3, batch_dims=1)
            found["matches"] = tf.gather(matches, places, axis=2, batch_dims=1)
        return found

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **{name: getattr(self, name) for name in _SETTINGS}}
