"""REINFORCE with a baseline, with the CARLA paper's update."""

import functools

import gin
import tensorflow as tf
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import TimeStep

from carla_tf import devices, optimizers, tensors, variables
from carla_tf.agents import losses, repeats
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.agents.experience import Sequences
from carla_tf.bounds import Amount, Count, Positive, Share, check_arguments
from carla_tf.networks import windows
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.windows import Windows
from carla_tf.tensors import Metrics


@gin.register(denylist=["time_step_spec", "action_spec", "network"])
class Reinforce(OnPolicyAgent):
    """One full-batch policy step, then full-batch value steps.

    Both kinds move the shared encoder, so both also descend the encoder's own losses.
    """

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: BoundedTensorSpec,
        network: ActorCritic,
        policy_learning_rate: Positive = 7e-4,
        value_learning_rate: Positive = 1e-3,
        value_steps: Count = 30,
        discount: Share = 0.97,
        entropy_weight: Amount = 0.01,
    ) -> None:
        check_arguments(Reinforce, locals())
        super().__init__(time_step_spec, action_spec, network, discount, 1.0)
        self._policy_rate, self._value_rate = policy_learning_rate, value_learning_rate
        self._value_steps, self._entropy_weight = value_steps, entropy_weight
        self.optimizers = {
            name: optimizers.Adam(
                variables.named(network, [*network.shared_weights, *head.trainable_weights]), 1e-5
            )
            for name, head in (("policy", network.policy_head), ("value", network.value_head))
        }

    def _pieces(self, steps: int) -> int:
        return devices.full_batch_pieces(steps // self.sequence_length, self.sequence_length)

    def frames_at_once(self, steps: int) -> int:
        return (
            steps
            if self.network.needs_whole_batches
            else min(2 * steps // self._pieces(steps), steps)
        )

    def _policy_objective(
        self, batch: Sequences, known: list[Windows] | None = None
    ) -> tuple[tf.Tensor, Metrics]:
        policy, _, encoder_losses = self._replay(batch, known)
        by_step = losses.policy_gradient(policy.log_prob(batch.action), batch.advantage)
        loss, entropy = (tf.reduce_sum(batch.weight * x) for x in (by_step, policy.entropy()))
        total = sum(encoder_losses.values(), loss - self._entropy_weight * entropy)
        return total, {"policy_loss": loss, "entropy": entropy, **encoder_losses, "loss": total}

    def _value_objective(
        self, batch: Sequences, known: list[Windows] | None = None
    ) -> tuple[tf.Tensor, Metrics]:
        _, value, encoder_losses = self._replay(batch, known)
        loss = tf.reduce_sum(batch.weight * tf.square(value - batch.target))
        return sum(encoder_losses.values(), loss), {"value_loss": loss}

    @staticmethod
    def _joined(terms: Metrics, value_loss: tf.Tensor) -> Metrics:
        return {**terms, "value_loss": value_loss, "loss": terms["loss"] + value_loss}

    def _objective(self, batch: Sequences) -> tuple[tf.Tensor, Metrics]:
        value_loss = self._value_objective(batch)[1]["value_loss"]
        terms = self._joined(self._policy_objective(batch)[1], value_loss)
        return terms["loss"], terms

    def _update(self, batch: Sequences, seed: tf.Tensor) -> Metrics:
        steps = batch.action.shape.num_elements()
        batch, pieces = batch.normalised(), self._pieces(steps)
        may_merge = pieces > 1 and devices.lets_shapes_vary(batch.action.shape[0])
        if may_merge and devices.holds_at_once(steps * self.network.bytes_with_windows()):
            frames = tensors.merge_leading_axes(batch.inputs["image"])
            return tf.cond(
                windows.repeat_enough(frames),
                lambda: self._take_steps(batch, 1, known=windows.distinct(frames)),
                lambda: self._take_steps(batch, pieces, may_merge),
            )
        return self._take_steps(batch, pieces, may_merge)

    def _take_steps(
        self,
        batch: Sequences,
        pieces: int,
        may_merge: bool = False,
        known: list[Windows] | None = None,
    ) -> Metrics:
        policy, value = self.optimizers["policy"], self.optimizers["value"]
        objective = functools.partial(self._policy_objective, known=known)
        terms = self._descend(policy, self._policy_rate, objective, batch, pieces)

        needed, constant = None, 0.0
        if may_merge and not (self.network.state_size or self.network.needs_whole_batches):
            batch, needed, constant = repeats.merged(batch)

        def fit_values(_: tuple[()], __: tf.Tensor) -> tuple[tuple[()], Metrics]:
            objective = functools.partial(self._value_objective, known=known)
            return (), self._descend(value, self._value_rate, objective, batch, pieces, needed)

        _, fitted = tensors.scan(fit_values, (), tf.range(self._value_steps))
        return self._joined(terms, tf.reduce_mean(fitted["value_loss"]) + constant)
