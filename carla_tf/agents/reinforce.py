"""REINFORCE with a baseline, with the CARLA paper's update."""

import math

import gin
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import TimeStep

from carla_tf import optimizers, tensors
from carla_tf.agents import losses, returns
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.agents.experience import Sequences
from carla_tf.errors import check_count, check_number, check_positive
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.tensors import Metrics

_FRAMES_A_PIECE = 128


@gin.register(denylist=["time_step_spec", "action_spec", "network"])
class Reinforce(OnPolicyAgent):
    """One full-batch policy step, then full-batch value steps. Both move the shared encoder."""

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: BoundedTensorSpec,
        network: ActorCritic,
        policy_learning_rate: float = 7e-4,
        value_learning_rate: float = 1e-3,
        value_steps: int = 30,
        discount: float = 0.97,
        entropy_weight: float = 0.01,
    ) -> None:
        super().__init__(time_step_spec, action_spec, network, discount, 1.0)
        check_positive("Reinforce.policy_learning_rate", policy_learning_rate)
        check_positive("Reinforce.value_learning_rate", value_learning_rate)
        check_count("Reinforce.value_steps", value_steps)
        check_number("Reinforce.entropy_weight", entropy_weight, 0)
        self._policy_rate, self._value_rate = policy_learning_rate, value_learning_rate
        self._value_steps, self._entropy_weight = value_steps, entropy_weight
        self._policy_weights = (*network.shared_weights, *network.policy_head.trainable_weights)
        self._value_weights = (*network.shared_weights, *network.value_head.trainable_weights)
        self._policy_adam = optimizers.Adam(self._policy_weights, 1e-5)
        self._value_adam = optimizers.Adam(self._value_weights, 1e-5)

    @property
    def optimizers(self) -> list[optimizers.Adam]:
        return [self._policy_adam, self._value_adam]

    def policy_loss(self, batch: Sequences) -> tuple[tf.Tensor, Metrics]:
        logits, _ = self.network.unroll(batch.inputs, batch.state[:, 0], batch.ended)
        loss = tf.reduce_sum(
            batch.weight * losses.policy_gradient(logits, batch.action, batch.advantage)
        )
        entropy = tf.reduce_sum(batch.weight * losses.entropy(logits))
        return loss - self._entropy_weight * entropy, {"policy_loss": loss, "entropy": entropy}

    def value_loss(self, batch: Sequences) -> tuple[tf.Tensor, tf.Tensor]:
        _, value = self.network.unroll(batch.inputs, batch.state[:, 0], batch.ended)
        loss = tf.reduce_sum(batch.weight * tf.square(value - batch.target))
        return loss, loss

    def _update(self, batch: Sequences, seed: tf.Tensor, progress: tf.Tensor) -> Metrics:
        batch = batch._replace(
            advantage=returns.normalise(batch.advantage, batch.weight),
            weight=returns.shares(batch.weight),
        )
        count = batch.action.shape[0]
        pieces = count // math.gcd(count, max(_FRAMES_A_PIECE // self.sequence_length, 1))
        gradients, metrics = optimizers.gradients(
            self.policy_loss, self._policy_weights, batch, pieces
        )
        self._policy_adam.apply(gradients, tf.constant(self._policy_rate))

        def fit_values(_: tuple[()], __: tf.Tensor) -> tuple[tuple[()], tf.Tensor]:
            gradients, loss = optimizers.gradients(
                self.value_loss, self._value_weights, batch, pieces
            )
            self._value_adam.apply(gradients, tf.constant(self._value_rate))
            return (), loss

        value_loss = tf.reduce_mean(tensors.scan(fit_values, (), tf.range(self._value_steps))[1])
        loss = metrics["policy_loss"] - self._entropy_weight * metrics["entropy"] + value_loss
        return {**metrics, "value_loss": value_loss, "loss": loss}
