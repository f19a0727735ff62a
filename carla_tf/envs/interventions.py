"""Colour interventions: each training episode is seen through a random colour map."""

import dataclasses
import itertools
from typing import NamedTuple

import gin
import numpy as np
import tensorflow as tf

from carla_tf import randomness, tensors
from carla_tf.bounds import Amount, check_arguments
from carla_tf.envs.batched import BatchedEnv, Observation, Wrapped
from carla_tf.errors import UserError
from carla_tf.tensors import Nest

_PERMUTATIONS = np.array(list(itertools.permutations(np.eye(3))), np.float32)


@gin.register
@dataclasses.dataclass(frozen=True)
class ColourIntervention:
    """Linear maps that keep greys: a channel permutation plus a zero-sum perturbation.

    Equal colours stay equal under any such map, so a rule stated through them survives, while
    the colours themselves stop predicting reward.
    """

    strength: Amount = 1.0  # The standard deviation of the perturbation's entries.

    def __post_init__(self) -> None:
        check_arguments(ColourIntervention, vars(self))

    def draw(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        """Maps [count, input channel, output channel], each column of which sums to 1."""
        order_seed, noise_seed = tf.unstack(randomness.split(seed, 2))
        order = randomness.to_index(randomness.uniform([count], order_seed), len(_PERMUTATIONS))
        noise = self.strength * randomness.normal([count, 3, 3], noise_seed)
        return tf.gather(_PERMUTATIONS, order) + noise - tf.reduce_mean(noise, 1, keepdims=True)

    @staticmethod
    def apply(image: tf.Tensor, maps: tf.Tensor) -> tf.Tensor:
        pixels = tf.reshape(tf.cast(image, tf.float32), [tf.shape(image)[0], -1, 3])
        return tf.reshape(tensors.to_pixels(pixels @ maps), [-1, *image.shape[1:]])


class _Recoloured(NamedTuple):
    inner: Nest
    colour_maps: tf.Tensor


class IntervenedEnv(Wrapped):
    """Any RGB environment, recoloured by a map that lasts one episode."""

    def __init__(self, inner: BatchedEnv, intervention: ColourIntervention) -> None:
        if not inner.image_shape or inner.image_shape[-1] != 3:
            raise UserError(f"Colour interventions need RGB images, not {inner.image_shape}.")
        super().__init__(inner)
        self._intervention = intervention

    def start(self, batch_size: int, seed: tf.Tensor) -> Nest:
        inner_seed, map_seed = tf.unstack(randomness.split(seed, 2))
        maps = self._intervention.draw(batch_size, map_seed)
        return _Recoloured(self._inner.start(batch_size, inner_seed), maps)

    def observe(self, state: Nest, seed: tf.Tensor) -> Observation:
        observation = self._inner.observe(state.inner, seed)
        return {
            **observation,
            "image": self._intervention.apply(observation["image"], state.colour_maps),
        }

    def advance(
        self, state: Nest, action: tf.Tensor
    ) -> tuple[Nest, tf.Tensor, tf.Tensor, tf.Tensor]:
        reached, reward, terminated, truncated = self._inner.advance(state.inner, action)
        return state._replace(inner=reached), reward, terminated, truncated

    def restart(self, state: Nest, ended: tf.Tensor, seed: tf.Tensor) -> Nest:
        inner_seed, map_seed = tf.unstack(randomness.split(seed, 2))
        maps = tensors.select(
            ended, self._intervention.draw(ended.shape[0], map_seed), state.colour_maps
        )
        return _Recoloured(self._inner.restart(state.inner, ended, inner_seed), maps)
