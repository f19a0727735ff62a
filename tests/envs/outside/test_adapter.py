import numpy as np
import pytest
import tensorflow as tf
from helpers import SMALL_PPO, collect, iteration_of

from carla_tf import UserError
from carla_tf.envs.outside.gym_task import GymTask


def test_the_autoreset_step_is_never_a_transition_and_endings_stay_distinct():
    with iteration_of("nc", *SMALL_PPO, env="Counter-v0") as iteration:
        steps, network = collect(iteration), iteration.agent.network
        last_frame = {"image": tf.fill([1, 24, 32, 3], np.uint8(153))}
        last_value = float(network.step(last_frame, ())[1][0])
    count = steps.observation["image"][:, :, 0, 0, 0] // 51
    action, ended = steps.action, steps.next_step_type == 2
    np.testing.assert_array_equal(steps.reward, count + 1)
    np.testing.assert_array_equal(ended, (action == 1) | (count == 2))
    np.testing.assert_array_equal(count[1:], np.where(ended, 0, count + 1)[:-1])
    truncated = ended & (action == 0)
    assert truncated.any() and abs(last_value) > 1e-3
    np.testing.assert_array_equal(steps.discount, action == 0)
    np.testing.assert_allclose(steps.policy_info["next_value"][truncated], last_value, atol=1e-5)


@pytest.mark.parametrize(
    ("kwargs", "shape"),
    [
        ({"shape": (20, 30)}, (20, 30, 1)),
        ({"shape": (4, 20, 30)}, (20, 30, 4)),
        ({"dtype": "float32"}, (24, 32, 3)),
        ({"start": -5}, (24, 32, 3)),
    ],
)
def test_every_kind_of_image_becomes_uint8_with_channels_last(kwargs, shape):
    env = GymTask("Counter-v0", kwargs).gymnasium_env()
    env.reset()
    frame, _, terminated, *_ = env.step(1)
    assert (frame.shape, frame.dtype, frame.max(), terminated) == (shape, np.uint8, 51, True)


def test_minigrids_tasks_get_pixels():
    assert GymTask("MiniGrid-Empty-5x5-v0").gymnasium_env().reset()[0].shape == (40, 40, 3)
    assert GymTask("MiniGrid-Empty-5x5-v0", partial_view=True).gymnasium_env().reset()[0].shape == (
        56,
        56,
        3,
    )
    assert GymTask("carla_tf:ContextualGrid-v0").image_shape == (48, 48, 3)


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("CartPole-v1", "Playing by hand needs images"),
        ("MiniGrid-Emty-5x5-v0", "Did you mean 'MiniGrid-Empty-5x5-v0'"),
        ("no_such_module:Env-v0", "no_such_module"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(env_id, message):
    with pytest.raises(UserError, match=message):
        GymTask(env_id).gymnasium_env()
