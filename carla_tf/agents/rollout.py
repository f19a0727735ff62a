"""A driver that collects a rollout in one graph, with no Python in the loop over steps."""

from typing import NamedTuple

import tensorflow as tf
from tf_agents.trajectories import StepType, TimeStep, Trajectory

from carla_tf import randomness, tensors
from carla_tf.agents import experience
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.envs.batched import BatchedEnv, Observation
from carla_tf.tensors import Metrics, Nest
from carla_tf.variables import StoredNest


class _Episodes(NamedTuple):
    """The episodes under way, which carry over from one rollout to the next."""

    env: Nest
    memory: Nest  # The policy's state.
    reward: tf.Tensor  # Earned so far.
    length: tf.Tensor


class _Outcome(NamedTuple):
    """What a step led to, before any new episode began."""

    step: TimeStep  # With no observation.
    truncated: tf.Tensor
    episode_return: tf.Tensor
    episode_length: tf.Tensor


def _time_step(observation: Observation, length: tf.Tensor) -> TimeStep:
    """What the policy acts on. Any reward that it reads is in the observation."""
    step_type = tf.where(length == 0, StepType.FIRST, StepType.MID)
    return TimeStep(step_type, tf.zeros_like(length), tf.ones_like(length), observation)


class Collector:
    """Unlike TF-Agents' drivers, it spends no step on a reset: FIRST directly follows LAST."""

    def __init__(
        self, env: BatchedEnv, agent: OnPolicyAgent, num_envs: int, length: int, seed: tf.Tensor
    ) -> None:
        self._env, self._agent, self._policy = env, agent, agent.collect_policy
        self._num_envs, self._length = num_envs, length
        self.episodes = StoredNest(self._start(seed))
        # On every device the simulation is worth compiling, whether or not the network is.
        self._simulate = tensors.graph(self._advance_and_observe, jit_compile=env.in_graph)

    def _start(self, seed: tf.Tensor) -> _Episodes:
        zeros, memory = tf.zeros(self._num_envs), self._policy.get_initial_state(self._num_envs)
        return _Episodes(self._env.start(self._num_envs, seed), memory, zeros, zeros)

    def restart(self, seed: tf.Tensor) -> None:
        self.episodes.write(self._start(seed))

    def _fingerprint(self, state: Nest) -> tf.Tensor:
        """Hashing large frames is slow, and only a penalty has any use for it."""
        if self._agent.revisit_penalty:
            return self._env.fingerprint(state)
        return tf.zeros(self._num_envs, tf.int64)

    def _advance_and_observe(
        self, episodes: _Episodes, action: tf.Tensor, seeds: tf.Tensor
    ) -> Nest:
        action = self._agent.network.policy_head.bounded(action)
        reached, reward, terminated, truncated = self._env.advance(episodes.env, action)
        ended = terminated | truncated
        step_type = tf.where(ended, StepType.LAST, StepType.MID)
        step = TimeStep(step_type, reward, tf.cast(~terminated, tf.float32), ())
        so_far = (episodes.reward + reward, episodes.length + 1)
        reward_left, length = (tf.where(ended, 0.0, total) for total in so_far)
        state = self._env.restart(reached, ended, seeds[1])
        following = _Episodes(state, episodes.memory, reward_left, length)
        seen = _time_step(self._env.observe(state, seeds[2]), length)
        return (
            following,
            seen,
            self._fingerprint(state),
            reached,
            _Outcome(step, truncated, *so_far),
        )

    def _step(self, carry: tuple[_Episodes, TimeStep], now: tuple[tf.Tensor, tf.Tensor]) -> Nest:
        (episodes, time_step), (seeds, is_last) = carry, now
        action, memory, info = self._policy.action(time_step, episodes.memory, seed=seeds[0])
        following, seen, frame, reached, outcome = self._simulate(
            episodes._replace(memory=memory), action, seeds
        )

        def value_reached() -> tf.Tensor:
            final = _time_step(self._env.observe(reached, seeds[2]), outcome.episode_length)
            return self._policy.distribution(final, memory).info["value"]

        # Only a step that is cut short needs a second look: the next step values all others.
        cut = outcome.truncated | is_last
        final_value = tf.cond(
            tf.reduce_any(cut), value_reached, lambda: tf.zeros_like(info["value"])
        )
        step = Trajectory(
            time_step.step_type, time_step.observation, action, info, *outcome.step[:3]
        )
        return (following, seen), (step, outcome, frame, cut, final_value)

    def collect(self, seed: tf.Tensor) -> tuple[Trajectory, Metrics]:
        """A trajectory that is ready for training; and the number of "episodes" that ended in it,
        with their summed "return" and "length"."""
        seeds = randomness.split(seed, self._length + 1, 3)
        first = self.episodes.read()
        carry = first, _time_step(self._env.observe(first.env, seeds[0, 0]), first.length)
        is_last = tf.range(self._length) == self._length - 1
        (episodes, _), stacked = tensors.scan(self._step, carry, (seeds[1:], is_last))
        self.episodes.write(episodes)

        steps, outcomes, frames, cut, final_value = stacked
        next_value = tf.where(cut, final_value, tf.roll(steps.policy_info["value"], -1, 0))
        frames = tf.concat([self._fingerprint(first.env)[None], frames], 0)
        counted = tf.cast(steps.is_last(), tf.float32)
        totals = {
            "episodes": tf.reduce_sum(counted),
            "return": tf.reduce_sum(counted * outcomes.episode_return),
            "length": tf.reduce_sum(counted * outcomes.episode_length),
        }
        return experience.for_training(steps, next_value, frames), totals
