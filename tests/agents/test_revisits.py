import numpy as np
import tensorflow as tf
from helpers import SEED, SMALL_PPO, iteration_of

from carla_tf.agents import revisits


def test_a_revisit_is_a_return_to_a_frame_of_the_same_episode():
    frame = tf.constant([[1], [2], [1], [1], [3], [2], [1], [2]])
    ended = tf.constant([[False]] * 4 + [[True]] + [[False]] * 2)
    found = revisits.revisits(frame[:-1], frame[1:], ended)
    assert found[:, 0].numpy().tolist() == [False, True, True, False, False, False, True]


def test_a_rollout_marks_revisits_and_its_greedy_share_takes_the_likeliest_action():
    with iteration_of("relational", *SMALL_PPO) as iteration:
        rollout = tf.function(iteration.collector.collect)(SEED, 0.5)
    steps, frames = rollout.transitions, rollout.frames.numpy()
    assert not steps.ended.numpy().any()
    for t, env in np.ndindex(15, 4):
        seen = any(np.array_equal(frames[t + 1, env], frame) for frame in frames[: t + 1, env])
        assert steps.revisit[t, env] == seen
    logits, _ = iteration.agent.network.unroll(steps.inputs, None, steps.ended)
    assert (np.argmax(logits, -1) == steps.action.numpy()).all(0).tolist() == [
        True,
        True,
        False,
        False,
    ]
