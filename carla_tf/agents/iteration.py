"""One training iteration: a rollout, then an update."""

import logging
import math

import tensorflow as tf

from carla_tf import devices, formats, randomness, tensors, variables
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.agents.rollout import Collector
from carla_tf.envs.batched import BatchedEnv
from carla_tf.errors import TrainingDiverged, check_memory
from carla_tf.tensors import Metrics
from carla_tf.vae.online import OnlineVae
from carla_tf.variables import Variables

_LOG = logging.getLogger(__name__)
_RUNTIME_BYTES = 2**30  # TensorFlow itself, and the graphs.


def _check_memory(agent: OnPolicyAgent, num_envs: int, steps: int) -> None:
    network = agent.network
    pieces = devices.acting_pieces(num_envs, network.acting_bytes, network.code_encoder is not None)
    stored = 2 * steps * network.stored_bytes  # Stacking the steps makes a copy.
    acting = min(2 * math.ceil(num_envs / pieces), num_envs) * network.acting_bytes
    learning = agent.frames_at_once(steps) * network.learning_bytes
    fix = "Lower Experiment.num_envs, Experiment.rollout_length or the minibatch's size."
    check_memory("A rollout and its update", _RUNTIME_BYTES + stored + max(acting, learning), fix)


class Iteration:
    """Calling it runs one graph. Its randomness depends only on the seed and the index.

    With `jit_compile`, that graph is one XLA program; for an environment that runs in Python,
    the update alone is.
    """

    def __init__(
        self,
        env: BatchedEnv,
        agent: OnPolicyAgent,
        num_envs: int,
        rollout_length: int,
        seed: int,
        jit_compile: bool,
        online_vae: OnlineVae | None = None,
    ) -> None:
        self.steps = num_envs * rollout_length
        agent.check_rollout(rollout_length, num_envs)
        _check_memory(agent, num_envs, self.steps)
        self.env, self.agent, self._online_vae, self._seed = env, agent, online_vae, seed
        self.collector = Collector(env, agent, num_envs, rollout_length, self._start_seed(0))
        self._train = agent.train
        if jit_compile and not env.in_graph:
            self._train = tensors.graph(agent.train, jit_compile=True)
        self.function = tensors.graph(self._iterate, jit_compile and env.in_graph)

    def _start_seed(self, index: int) -> tf.Tensor:
        return tf.constant([self._seed, -1 - index])

    def state(self) -> Variables:
        """Everything that a checkpoint needs in order to continue exactly."""
        optimizers = {name: adam.state for name, adam in self.agent.optimizers.items()}
        episodes = self.collector.episodes.state
        outside = variables.prefixed(episodes=episodes, env=self.env.outside_state())
        return variables.prefixed(
            network=variables.named(self.agent.network),
            optimizers=variables.prefixed(**optimizers),
            **({"episodes": episodes} if self.env.in_graph else {formats.OUTSIDE: outside}),
            online_vae=self._online_vae.state if self._online_vae else {},
        )

    def resume_at(self, index: int) -> None:
        """Call after restoring a checkpoint."""
        self.agent.train_step_counter.assign(index)
        if not self.env.resume(self.collector.episodes.read().env):
            _LOG.info("The episodes that were under way can't be repeated, so new ones begin.")
            self.collector.restart(self._start_seed(index))

    def _iterate(self, index: tf.Tensor, progress: tf.Tensor) -> Metrics:
        seeds = randomness.split(tf.stack([self._seed, index]), 3)
        self.agent.network.progress.assign(progress)
        trajectory, totals = self.collector.collect(seeds[0])
        metrics = self._train(trajectory, seed=seeds[1]).extra
        if self._online_vae:
            frames = tensors.swap_leading_axes(trajectory.observation["image"])
            metrics.update(self._online_vae.learn(frames, index, seeds[2], progress))
        weight_norm = tf.linalg.global_norm(self.agent.network.weights)
        return {**metrics, **totals, "weight_norm": weight_norm}

    def __call__(self, index: int, total: int) -> dict[str, float | None]:
        """Runs iteration `index` (from 0) of `total`, and returns its metrics."""
        results = self.env.run(self.function, tf.constant(index), tf.constant(index / total))
        metrics = {name: float(value) for name, value in sorted(results.items())}
        if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
            raise TrainingDiverged(
                f"Training diverged in iteration {index + 1}: {', '.join(broken)} stopped being "
                "finite. The last good checkpoint is kept. Try a lower learning rate."
            )
        episodes = metrics["episodes"]
        means = {
            name: metrics[name] / episodes if episodes else None for name in ("return", "length")
        }
        return {**metrics, **means}
