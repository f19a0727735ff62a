"""The actor-critic as a TF-Agents policy."""

from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.policies.tf_policy import TFPolicy
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import PolicyStep, TimeStep

from carla_tf import devices, tensors
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.base import Inputs
from carla_tf.tensors import Nest


class ActorCriticPolicy(TFPolicy):
    """Samples actions. Its `info` holds what the agents' `train` needs from collection time.

    A share of the batch, growing to `greedy_share` as training goes on, acts greedily instead.
    """

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: BoundedTensorSpec,
        network: ActorCritic,
        greedy_share: float = 0.0,
    ) -> None:
        state_spec = tf.TensorSpec([network.state_size]) if network.state_size else ()
        info_spec = {
            "logits": tf.TensorSpec([network.policy_head.width]),
            "value": tf.TensorSpec([]),  # In units of the network's reward scale.
            "state": state_spec,  # Before the step.
            "precomputed": dict(network.precomputed_spec),
        }
        super().__init__(time_step_spec, action_spec, state_spec, info_spec, clip=False)
        self._network, self._greedy_share = network, greedy_share
        self._forward = tensors.graph(self._run_network)
        # Always compiled, since XLA and the plain kernel make different draws from one seed.
        self._choose = tensors.graph(self._sample_or_mode, jit_compile=True)

    def _sample_or_mode(self, logits: tf.Tensor, share: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        count = tf.cast(tf.shape(logits)[0], tf.float32)
        distribution = self._network.policy_head.distribution(logits)
        greedy = tf.range(count) + 0.5 < share * count
        return tensors.select(greedy, distribution.mode(), distribution.sample(seed=seed))

    def _run_network(self, senses: Inputs, state: Nest) -> tuple[Nest, Nest]:
        inputs = self._network.precompute(senses)
        logits, value, following = self._network.step(inputs, state)
        precomputed = {name: inputs[name] for name in self._network.precomputed_spec}
        return {"logits": logits, "value": value, "precomputed": precomputed}, following

    def _distribution(self, time_step: TimeStep, policy_state: Nest) -> PolicyStep:
        network, senses = self._network, {**time_step.observation, "first": time_step.is_first()}
        size, has_vae = time_step.step_type.shape[0], network.code_encoder is not None
        pieces = devices.acting_pieces(size, network.acting_bytes, has_vae) if size else 1
        info, state = tensors.in_pieces(self._forward, pieces, senses, policy_state)
        distribution = network.policy_head.distribution(info["logits"])
        return PolicyStep(distribution, state, {**info, "state": policy_state})

    def _action(self, time_step: TimeStep, policy_state: Nest, seed: Any = None) -> PolicyStep:
        if not tf.nest.flatten(policy_state):
            policy_state = self.get_initial_state(tf.shape(time_step.step_type)[0])
        step = self._distribution(time_step, policy_state)
        shape = time_step.step_type.shape + self.action_spec.shape
        return step._replace(action=tf.ensure_shape(self._pick(step, seed), shape))

    def _pick(self, step: PolicyStep, seed: Any) -> tf.Tensor:
        share = self._greedy_share * self._network.progress
        return self._choose(step.info["logits"], share, tfp.random.sanitize_seed(seed))


class GreedyActorCriticPolicy(ActorCriticPolicy):
    """Takes the likeliest action, as the export's `action` does."""

    def _distribution(self, time_step: TimeStep, policy_state: Nest) -> PolicyStep:
        step = super()._distribution(time_step, policy_state)
        action = self._network.policy_head.bounded(step.action.mode())
        return step._replace(action=tfp.distributions.Deterministic(action))

    def _pick(self, step: PolicyStep, seed: Any) -> tf.Tensor:
        return step.action.mode()
