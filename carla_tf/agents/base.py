"""What PPO and REINFORCE share: the TF-Agents interface, and advantages from a trajectory."""

import abc
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.agents.tf_agent import LossInfo, TFAgent
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import TimeStep, Trajectory

from carla_tf import randomness, tensors
from carla_tf.agents import experience as trajectories
from carla_tf.agents import returns
from carla_tf.agents.experience import Sequences
from carla_tf.agents.policy import ActorCriticPolicy, GreedyActorCriticPolicy
from carla_tf.errors import UserError
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.windows import Windows
from carla_tf.optimizers import Adam, gradients_of
from carla_tf.tensors import Metrics, Nest

_STATISTICS_FRAMES = 512
Objective = Callable[[Sequences], tuple[tf.Tensor, Metrics]]


class OnPolicyAgent(TFAgent):
    """`train` and `loss` take a rollout's trajectories, or those of TF-Agents' drivers.

    Attributes:
      optimizers: by name; the agent's own share of a checkpoint.
    """

    optimizers: dict[str, Adam]

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: BoundedTensorSpec,
        network: ActorCritic,
        discount: float,
        gae_lambda: float,
        revisit_penalty: float = 0.0,
        greedy_share: float = 0.0,
    ) -> None:
        collect_policy = ActorCriticPolicy(time_step_spec, action_spec, network, greedy_share)
        info_spec = {**collect_policy.info_spec, **trajectories.TRAINING_INFO_SPEC}
        super().__init__(
            time_step_spec,
            action_spec,
            GreedyActorCriticPolicy(time_step_spec, action_spec, network),
            collect_policy,
            train_sequence_length=None,
            training_data_spec=collect_policy.trajectory_spec._replace(policy_info=info_spec),
            train_step_counter=tf.Variable(0, dtype=tf.int64, trainable=False),
        )
        self.network = network
        self._discount, self._gae_lambda = discount, gae_lambda
        self.revisit_penalty = revisit_penalty
        self.sequence_length = network.encoder.sequence_length if network.state_size else 1

    @abc.abstractmethod
    def _objective(self, batch: Sequences) -> tuple[tf.Tensor, Metrics]:
        """The whole loss of a normalised batch, and its terms."""

    @abc.abstractmethod
    def _update(self, batch: Sequences, seed: tf.Tensor) -> Metrics:
        """Changes the weights. The result includes "loss"."""

    @abc.abstractmethod
    def frames_at_once(self, steps: int) -> int:
        """The most frames whose gradient is under way at one time, in a rollout of `steps`."""

    def check_rollout(self, length: int, num_envs: int) -> None:
        """Refuses a rollout that the update couldn't use whole."""
        if length % self.sequence_length:
            raise UserError(
                f"The rollout length ({length}) must be a multiple of sequence_length "
                f"({self.sequence_length})."
            )

    def _replay(
        self, batch: Sequences, known: list[Windows] | None = None
    ) -> tuple[tfp.distributions.Distribution, tf.Tensor, Metrics]:
        """The present policy and values on `batch`, and its share of the encoder's own losses."""
        state = tf.nest.map_structure(lambda x: x[:, 0], batch.state)
        logits, value, losses = self.network.unroll(batch.inputs, state, batch.ended, known)
        share = tf.reduce_sum(batch.weight)
        policy = self.network.policy_head.distribution(logits)
        return policy, value, {k: share * v for k, v in losses.items()}

    def _descend(
        self,
        adam: Adam,
        rate: Any,
        objective: Objective,
        batch: Sequences,
        pieces: int,
        needed: tf.Tensor | None = None,
    ) -> Metrics:
        """One step of `adam`. A loss on the batch as a whole rules out cutting it into `pieces`."""
        pieces = 1 if self.network.needs_whole_batches else pieces
        gradients, terms = gradients_of(objective, adam.weights, batch, pieces, needed)
        adam.apply(gradients, tf.convert_to_tensor(rate, tf.float32))
        return terms

    def _preprocess_sequence(self, experience: Trajectory) -> Trajectory:
        if experience.reward.shape.rank == 1:  # TF-Agents also passes one unbatched sequence.
            batch = self._preprocess_sequence(tf.nest.map_structure(lambda x: x[None], experience))
            return tf.nest.map_structure(lambda x: x[0], batch)
        ready = trajectories.TRAINING_INFO_SPEC.keys() <= experience.policy_info.keys()
        return experience if ready else trajectories.from_driver(experience)

    def _sequences(self, experience: Trajectory, weights: Nest, shrink: Any = 1.0) -> Sequences:
        """`shrink` brings the values from collection time to the present reward scale."""
        ready = self._preprocess_sequence(experience)
        num_envs, length = ready.reward.shape
        # Cut before the swap: TensorFlow mis-optimises two transposes with a whole slice between.
        weight = trajectories.step_weights(weights, experience)[:, :length]
        steps, weight_t = tensors.swap_leading_axes((ready, weight))
        info, ended_t = steps.policy_info, trajectories.ended(steps)
        value_t, value_tp1 = shrink * info["value"], shrink * info["next_value"] * steps.discount
        reward_t = steps.reward / self.network.reward_unit
        if self.revisit_penalty:
            reward_t -= self.revisit_penalty * tf.cast(info["revisit"], tf.float32)
        advantage_t = returns.advantages(
            reward_t, value_t, value_tp1, ended_t, self._discount, self._gae_lambda
        )
        senses = {**steps.observation, "first": steps.is_first()}
        batch = Sequences(
            inputs={
                **{name: senses[name] for name in self.network.passed_through},
                **info["precomputed"],
            },
            state=info["state"],
            action=steps.action,
            log_prob=self.network.policy_head.distribution(info["logits"]).log_prob(steps.action),
            ended=ended_t,
            weight=weight_t,
            advantage=advantage_t,
            target=advantage_t + value_t,
        )
        OnPolicyAgent.check_rollout(self, length, num_envs)
        return trajectories.cut_sequences(batch, self.sequence_length)

    def _loss(self, experience: Trajectory, weights: Nest, training: bool = False) -> LossInfo:
        return LossInfo(*self._objective(self._sequences(experience, weights).normalised()))

    def _train(self, experience: Trajectory, weights: Nest, seed: Any = None) -> LossInfo:
        """One update. `seed` orders the minibatches; by default it is the count of updates."""
        if seed is None:
            seed = tf.stack([0, tf.cast(self.train_step_counter, tf.int32)])
        shrink = self.network.widen_reward_scale(experience.reward)
        batch = self._sequences(experience, weights, shrink)
        metrics = self._update(batch, seed)

        order = randomness.permutations(1, batch.action.shape[0], seed)[0]
        sample = order[: _STATISTICS_FRAMES // self.sequence_length]
        self.network.update_statistics(tensors.take(batch.inputs, sample), experience.observation)
        self.train_step_counter.assign_add(1)
        spread = returns.variance(batch.target, batch.weight) + 1e-8
        explained = 1 - returns.variance(batch.advantage, batch.weight) / spread
        return LossInfo(metrics["loss"], {**metrics, "explained_variance": explained})
