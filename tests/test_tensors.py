import numpy as np
import tensorflow as tf

from carla_tf import tensors


def test_working_in_halves_gives_the_result_for_the_whole_batch():
    rows = np.arange(14).reshape(7, 2)
    found = tensors.in_halves(
        lambda nest, y: {"sum": tf.reduce_sum(nest["x"], 1) + y},
        {"x": tf.constant(rows)},
        tf.constant(rows[:, 0]),
    )
    np.testing.assert_array_equal(found["sum"], 2 * rows[:, 0] + rows[:, 1])
