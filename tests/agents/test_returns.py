import numpy as np
import pytest
import tensorflow as tf

from carla_tf.agents import returns


def column(*values):
    return tf.constant(
        np.array(values)[:, None], bool if isinstance(values[0], bool) else tf.float32
    )


def test_the_last_step_bootstraps_from_the_last_value():
    result = returns.advantages(
        column(0, 0), column(1, 2), column(2, 10), column(False, False), 1.0, 0.95
    )
    np.testing.assert_allclose(result[:, 0], [8.6, 8], rtol=1e-6)


def test_terminated_truncated_and_cut_episodes():
    reward, value = column(1, 2, 3, 4, 5), column(10, 20, 30, 40, 50)
    next_value, ended = column(20, 0, 40, 8, 6), column(False, True, False, True, False)
    result = returns.advantages(reward, value, next_value, ended, 0.5, 1.0) + value
    np.testing.assert_allclose(
        result[:, 0], [1 + 0.5 * 2, 2, 3 + 0.5 * 8, 4 + 0.5 * 8, 5 + 0.5 * 6]
    )


@pytest.mark.parametrize("seed", range(4))
def test_advantages_match_their_definition_as_a_sum(seed):
    rng = np.random.default_rng(seed)
    reward, value, next_value = rng.normal(size=(3, 12, 3)).astype(np.float32)
    ended, (discount, gae_lambda) = rng.random((12, 3)) < 0.25, rng.uniform(0.5, 1, 2).tolist()
    expected = np.zeros((12, 3))
    for start, env in np.ndindex(12, 3):
        for t in range(start, 12):
            delta = reward[t, env] + discount * next_value[t, env] - value[t, env]
            expected[start, env] += (discount * gae_lambda) ** (t - start) * delta
            if ended[t, env]:
                break
    result = returns.advantages(
        *map(tf.constant, (reward, value, next_value, ended)), discount, gae_lambda
    )
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_normalising_ignores_what_has_no_weight():
    result = returns.normalise(tf.constant([1.0, 3.0, 100.0]), tf.constant([1.0, 1.0, 0.0]))
    np.testing.assert_allclose(result[:2], [-1, 1], atol=1e-6)
