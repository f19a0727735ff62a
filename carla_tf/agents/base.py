"""What PPO and REINFORCE share: the TF-Agents interface and the preparation of a rollout."""

import abc
from collections.abc import Sequence

import tensorflow as tf
from tf_agents.agents.tf_agent import LossInfo, TFAgent
from tf_agents.policies.greedy_policy import GreedyPolicy
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import TimeStep, Trajectory

from carla_tf import randomness, tensors
from carla_tf.agents import returns
from carla_tf.agents.experience import Sequences, Transitions, cut_sequences, from_trajectory
from carla_tf.agents.policy import ActorCriticPolicy
from carla_tf.errors import UserError, check_number
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.optimizers import Adam
from carla_tf.tensors import Metrics

_STATISTICS_FRAMES = 512


class OnPolicyAgent(TFAgent):
    """`train` takes TF-Agents' trajectories; `learn` takes a compiled rollout's transitions."""

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: BoundedTensorSpec,
        network: ActorCritic,
        discount: float,
        gae_lambda: float,
        revisit_penalty: float = 0.0,
    ) -> None:
        check_number("discount", discount, 0, 1)
        check_number("gae_lambda", gae_lambda, 0, 1)
        check_number("revisit_penalty", revisit_penalty, 0)
        policy = ActorCriticPolicy(time_step_spec, action_spec, network)
        super().__init__(
            time_step_spec,
            action_spec,
            GreedyPolicy(policy, name="greedy"),  # Left to default, it would enter config.gin.
            policy,
            train_sequence_length=None,
            train_step_counter=tf.Variable(0, dtype=tf.int64, trainable=False),
        )
        self.network = network
        self._discount, self._gae_lambda = discount, gae_lambda
        self._revisit_penalty = revisit_penalty
        self.sequence_length = network.encoder.sequence_length if network.state_size else 1

    @property
    @abc.abstractmethod
    def optimizers(self) -> Sequence[Adam]:
        """The agent's own share of a checkpoint."""

    @abc.abstractmethod
    def _update(self, batch: Sequences, seed: tf.Tensor, progress: tf.Tensor) -> Metrics:
        """Changes the weights. The result includes "loss"."""

    def greedy_share(self, progress: tf.Tensor) -> float | tf.Tensor:
        """The share of environments that act greedily when collecting."""
        return 0.0

    def check_rollout(self, length: int, num_envs: int) -> None:
        """Refuses a rollout that the update couldn't use whole."""
        if length % self.sequence_length:
            raise UserError(
                f"The rollout length ({length}) must be a multiple of sequence_length "
                f"({self.sequence_length})."
            )

    def learn(self, steps: Transitions, seed: tf.Tensor, progress: tf.Tensor) -> Metrics:
        """One update. `progress` is the share of the run that is done, for schedules."""
        self.check_rollout(*steps.reward.shape)
        reward = steps.reward - self._revisit_penalty * tf.cast(steps.revisit, tf.float32)
        advantage = returns.advantages(
            reward, steps.value, steps.next_value, steps.ended, self._discount, self._gae_lambda
        )
        target = advantage + steps.value
        batch = Sequences(
            steps.inputs, steps.state, steps.action, steps.log_prob, steps.ended, steps.weight,
            advantage, target,
        )  # fmt: skip
        batch = cut_sequences(batch, self.sequence_length)
        metrics = self._update(batch, seed, progress)

        count = batch.action.shape[0]
        sample = randomness.permutations(1, count, seed)[
            0, : _STATISTICS_FRAMES // self.sequence_length
        ]
        self.network.update_statistics(tensors.take(batch.inputs, sample))
        self.train_step_counter.assign_add(1)
        spread = returns.variance(target, steps.weight) + 1e-8
        return {
            **metrics,
            "explained_variance": 1 - returns.variance(advantage, steps.weight) / spread,
        }

    def _train(
        self, experience: Trajectory, weights: tf.Tensor | None, progress: float = 0.0
    ) -> LossInfo:
        seed = tf.stack([0, tf.cast(self.train_step_counter, tf.int32)])
        steps = from_trajectory(experience, weights, self.network)
        metrics = self.learn(steps, seed, tf.cast(progress, tf.float32))
        return LossInfo(metrics["loss"], metrics)
