import numpy as np
import pytest
import tensorflow as tf

from carla_tf.agents import repeats
from carla_tf.agents.experience import Sequences


@pytest.mark.parametrize("seed", range(3))
def test_merging_keeps_each_different_example_and_the_loss_of_any_value_function(seed):
    # Such inputs include mirror images, as a = (0, 1), b = (0, 0) is of a = (0, 0), b = (1, 0).
    rng = np.random.default_rng(seed)
    inputs = {name: rng.integers(2, size=(200, 1, 2)).astype(np.float32) for name in "ab"}
    weight, target = rng.random((2, 200, 1), np.float32)
    batch = Sequences(inputs, (), (), (), (), weight, (), target)
    slopes = rng.normal(size=4)

    def loss(batch):
        value = np.concatenate([batch.inputs["a"], batch.inputs["b"]], -1) @ slopes
        return np.sum(batch.weight * (value - np.array(batch.target)) ** 2)

    merged, count, constant = repeats.merged(tf.nest.map_structure(tf.constant, batch))
    assert count == 16 and not merged.weight[16:].numpy().any()
    assert loss(merged) + float(constant) == pytest.approx(loss(batch), rel=1e-5)
