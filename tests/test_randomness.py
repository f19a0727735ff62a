import numpy as np
import pytest
import tensorflow as tf
from helpers import SEED

from carla_tf import randomness


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: randomness.uniform([3, 50], seed),
        lambda seed: randomness.normal([3, 50], seed),
        lambda seed: randomness.permutations(3, 50, seed),
        lambda seed: randomness.categorical(tf.zeros([50, 3]), seed),
    ],
)
def test_random_draws_are_the_same_with_and_without_xla(draw):
    np.testing.assert_allclose(tf.function(draw, jit_compile=True)(SEED), draw(SEED), atol=1e-4)


def test_actions_are_sampled_with_their_probabilities():
    samples = randomness.categorical(tf.math.log([[0.1, 0.3, 0.6]] * 20_000), SEED)
    np.testing.assert_allclose(np.bincount(samples) / 20_000, [0.1, 0.3, 0.6], atol=0.015)
