"""Proximal policy optimisation."""

import gin
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import TimeStep

from carla_tf import optimizers, randomness, tensors
from carla_tf.agents import losses, returns
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.agents.experience import Sequences
from carla_tf.errors import UserError, check_count, check_number, check_positive, check_switch
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.tensors import Metrics


@gin.register(denylist=["time_step_spec", "action_spec", "network"])
class PPO(OnPolicyAgent):
    """With `anneal`, the learning rate and the entropy bonus fall linearly to zero over the run.

    Sampling hides loops that the greedy policy, which is the one served, never leaves. Two
    settings expose them: `revisit_penalty` is charged for returning to a frame within an episode,
    and a share of the environments, growing to `greedy_share` over the run, acts greedily.
    """

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: BoundedTensorSpec,
        network: ActorCritic,
        learning_rate: float = 2e-3,
        anneal: bool = True,
        discount: float = 0.97,
        gae_lambda: float = 0.9,
        passes: int = 3,
        minibatch_size: int = 256,
        clip: float = 0.2,
        value_weight: float = 0.5,
        entropy_weight: float = 0.01,
        max_gradient_norm: float = 0.5,
        revisit_penalty: float = 0.0,
        greedy_share: float = 0.0,
    ) -> None:
        super().__init__(
            time_step_spec, action_spec, network, discount, gae_lambda, revisit_penalty
        )
        check_positive("PPO.learning_rate", learning_rate)
        check_switch("PPO.anneal", anneal)
        check_count("PPO.passes", passes)
        check_count("PPO.minibatch_size", minibatch_size, 2)
        check_positive("PPO.clip", clip)
        check_number("PPO.value_weight", value_weight, 0)
        check_number("PPO.entropy_weight", entropy_weight, 0)
        check_positive("PPO.max_gradient_norm", max_gradient_norm)
        check_number("PPO.greedy_share", greedy_share, 0, 1)
        self._learning_rate, self._anneal = learning_rate, anneal
        self._passes, self._minibatch_size, self._clip = passes, minibatch_size, clip
        self._value_weight, self._entropy_weight = value_weight, entropy_weight
        # On a CPU, two halves side by side beat one whole spread over the cores.
        halve = minibatch_size % (2 * self.sequence_length) == 0 and not tensors.on_gpu()
        self._pieces = 2 if halve else 1
        self._greedy_share = greedy_share
        self._adam = optimizers.Adam(network.rl_weights, 1e-5, max_gradient_norm)

    @property
    def optimizers(self) -> list[optimizers.Adam]:
        return [self._adam]

    def greedy_share(self, progress: tf.Tensor) -> tf.Tensor:
        return self._greedy_share * progress

    def check_rollout(self, length: int, num_envs: int) -> None:
        super().check_rollout(length, num_envs)
        if length * num_envs % self._minibatch_size or self._minibatch_size % self.sequence_length:
            sequences = f", and be a multiple of sequence_length ({self.sequence_length})"
            raise UserError(
                f"PPO.minibatch_size ({self._minibatch_size}) must divide an iteration's "
                f"{num_envs} x {length} transitions{sequences if self.sequence_length > 1 else ''}."
            )

    def minibatches(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        """Rows of indices that cover `count` sequences exactly once in each pass."""
        orders = randomness.permutations(self._passes, count, seed)
        return tf.reshape(orders, [-1, self._minibatch_size // self.sequence_length])

    def loss_terms(self, batch: Sequences) -> Metrics:
        """Sums weighted by `batch.weight`, from one pass through the shared encoder."""
        logits, value = self.network.unroll(batch.inputs, batch.state[:, 0], batch.ended)
        log_ratio = losses.log_prob(logits, batch.action) - batch.log_prob
        ratio = tf.exp(log_ratio)
        terms = {
            "policy_loss": losses.clipped_surrogate(ratio, batch.advantage, self._clip),
            "value_loss": tf.square(value - batch.target),
            "entropy": losses.entropy(logits),
            "approximate_kl": ratio - 1 - log_ratio,
            "clip_fraction": tf.cast(tf.abs(ratio - 1) > self._clip, tf.float32),
        }
        return {name: tf.reduce_sum(batch.weight * term) for name, term in terms.items()}

    def _update(self, batch: Sequences, seed: tf.Tensor, progress: tf.Tensor) -> Metrics:
        remaining = 1 - progress if self._anneal else tf.ones(())

        def loss(examples: Sequences) -> tuple[tf.Tensor, Metrics]:
            terms = self.loss_terms(examples)
            total = terms["policy_loss"] + self._value_weight * terms["value_loss"]
            total -= remaining * self._entropy_weight * terms["entropy"]
            return total, {**terms, "loss": total}

        def descend(_: tuple[()], rows: tf.Tensor) -> tuple[tuple[()], Metrics]:
            minibatch = tensors.take(batch, rows)
            minibatch = minibatch._replace(
                advantage=returns.normalise(minibatch.advantage, minibatch.weight),
                weight=returns.shares(minibatch.weight),
            )
            gradients, terms = optimizers.gradients(
                loss, self.network.rl_weights, minibatch, self._pieces
            )
            self._adam.apply(gradients, remaining * self._learning_rate)
            return (), terms

        _, terms = tensors.scan(descend, (), self.minibatches(batch.action.shape[0], seed))
        metrics = {name: tf.reduce_mean(values) for name, values in terms.items()}
        return {**metrics, "learning_rate": remaining * self._learning_rate}
