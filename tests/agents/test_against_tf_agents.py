"""Our losses against TF-Agents' own, and our agents under its drivers."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers import SMALL_PPO, iteration_of, moved, values
from tf_agents.agents import PPOAgent, ReinforceAgent, TFAgent
from tf_agents.drivers.tf_driver import TFDriver
from tf_agents.networks import network
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step as ts

from carla_tf.agents import losses
from carla_tf.agents.experience import from_trajectory
from carla_tf.envs.task import GridTask
from carla_tf.envs.tf_environment import GridTFEnvironment

RNG = np.random.default_rng(0)
LOGITS, OLD_LOGITS = tf.constant(RNG.normal(size=(2, 1, 20, 3)), tf.float32)
ADVANTAGE = tf.constant(RNG.normal(size=(1, 20)), tf.float32)
ACTION = tf.constant(RNG.integers(3, size=(1, 20)), tf.int32)
SPECS = ts.time_step_spec(tf.TensorSpec([3])), BoundedTensorSpec((), tf.int32, 0, 2)
DISTRIBUTION = tfp.distributions.Categorical(LOGITS)


class Stateless(network.Network):
    def __init__(self, output):
        super().__init__(tf.TensorSpec([3]), ())
        self._output = output

    def call(self, observation, step_type=(), network_state=(), training=False):
        return self._output(observation), ()


def test_ppos_policy_loss_and_entropy_agree():
    actor, critic = Stateless(tfp.distributions.Categorical), Stateless(lambda x: x[..., 0])
    theirs = PPOAgent(*SPECS, actor_net=actor, value_net=critic, importance_ratio_clipping=0.2)
    old = tfp.distributions.Categorical(OLD_LOGITS).log_prob(ACTION)
    steps = ts.TimeStep(tf.ones((1, 20), tf.int32), ADVANTAGE, ADVANTAGE, LOGITS)
    expected = theirs.policy_gradient_loss(
        steps, ACTION, old, ADVANTAGE, DISTRIBUTION, tf.ones((1, 20))
    )
    ratio = tf.exp(losses.log_prob(LOGITS, ACTION) - losses.log_prob(OLD_LOGITS, ACTION))
    assert np.mean(losses.clipped_surrogate(ratio, ADVANTAGE, 0.2)) == pytest.approx(
        float(expected), rel=1e-5
    )
    np.testing.assert_allclose(losses.entropy(LOGITS), DISTRIBUTION.entropy(), atol=1e-6)


def test_reinforces_loss_agrees_on_one_whole_episode():
    theirs = ReinforceAgent(*SPECS, Stateless(tfp.distributions.Categorical), optimizer=None)
    expected = theirs.policy_gradient_loss(
        DISTRIBUTION, ACTION, tf.zeros((1, 20), bool), ADVANTAGE, 1
    )
    assert np.sum(losses.policy_gradient(LOGITS, ACTION, ADVANTAGE)) == pytest.approx(
        float(expected), rel=1e-5
    )


def test_the_agent_trains_on_what_a_tf_agents_driver_collects():
    with iteration_of("nc", *SMALL_PPO) as iteration:
        agent = iteration.agent
    assert isinstance(agent, TFAgent)
    env, policy, steps = GridTFEnvironment(GridTask(max_steps=3), 8), agent.collect_policy, []
    step, state = env.reset(), policy.get_initial_state(8)
    driver = TFDriver(env, policy, [steps.append], max_steps=1, disable_tf_function=True)
    while len(steps) < 9:
        step, state = driver.run(step, state)
    experience = tf.nest.map_structure(lambda *x: tf.stack(x, 1), *steps[:9])

    transitions = from_trajectory(experience, None, agent.network)
    np.testing.assert_array_equal(transitions.weight[:, 0], [1, 1, 1, 0, 1, 1, 1, 0])
    # The episode was truncated, so its last transition bootstraps from the boundary step's frame.
    np.testing.assert_array_equal(transitions.next_value[2], experience.policy_info["value"][:, 3])
    before = values(agent.network.rl_weights)
    assert np.isfinite(tf.function(agent.train)(experience).loss)
    assert all(moved(before, agent.network.rl_weights))
    assert agent.train_step_counter.numpy() == 1
    greedy = agent.policy.action(step, state)
    np.testing.assert_array_equal(greedy.action, np.argmax(greedy.info["logits"], -1))
