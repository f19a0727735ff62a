import numpy as np
import pytest
import tensorflow as tf
from helpers import SEED

from carla_tf import tensors


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: tensors.uniform([3, 50], seed),
        lambda seed: tensors.normal([3, 50], seed),
        lambda seed: tensors.permutations(3, 50, seed),
        lambda seed: tensors.categorical(tf.zeros([50, 3]), seed),
    ],
)
def test_random_draws_are_the_same_with_and_without_xla(draw):
    np.testing.assert_allclose(tf.function(draw, jit_compile=True)(SEED), draw(SEED), atol=1e-4)


def test_actions_are_sampled_with_their_probabilities():
    samples = tensors.categorical(tf.math.log([[0.1, 0.3, 0.6]] * 20_000), SEED)
    np.testing.assert_allclose(np.bincount(samples) / 20_000, [0.1, 0.3, 0.6], atol=0.015)


def test_working_in_halves_gives_the_result_for_the_whole_batch():
    rows = np.arange(14).reshape(7, 2)
    found = tensors.in_halves(
        lambda nest, y: {"sum": tf.reduce_sum(nest["x"], 1) + y},
        {"x": tf.constant(rows)},
        tf.constant(rows[:, 0]),
    )
    np.testing.assert_array_equal(found["sum"], 2 * rows[:, 0] + rows[:, 1])
