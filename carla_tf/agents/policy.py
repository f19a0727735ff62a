"""The actor-critic as a TF-Agents policy."""

import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.policies.tf_policy import TFPolicy
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import PolicyStep, TimeStep

from carla_tf.networks.actor_critic import ActorCritic


class ActorCriticPolicy(TFPolicy):
    """Samples actions. Its `info` holds what the agents' `train` needs from collection time."""

    def __init__(
        self, time_step_spec: TimeStep, action_spec: BoundedTensorSpec, network: ActorCritic
    ) -> None:
        state_spec = tf.TensorSpec([network.state_size])
        info_spec = {
            "logits": tf.TensorSpec([int(action_spec.maximum) + 1]),
            "value": tf.TensorSpec([]),
            "state": state_spec,
        }
        super().__init__(time_step_spec, action_spec, state_spec, info_spec)
        self._network = network

    def _distribution(self, time_step: TimeStep, policy_state: tf.Tensor) -> PolicyStep:
        inputs = self._network.precompute(time_step.observation)
        logits, value, state = self._network.step(inputs, policy_state)
        info = {"logits": logits, "value": value, "state": policy_state}
        return PolicyStep(tfp.distributions.Categorical(logits, dtype=tf.int32), state, info)
