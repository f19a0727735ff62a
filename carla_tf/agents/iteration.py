"""One training iteration: a rollout, then an update."""

import math

import tensorflow as tf

from carla_tf import randomness, tensors
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.agents.rollout import Collector
from carla_tf.envs.batched import BatchedEnv
from carla_tf.errors import TrainingDiverged, check_memory
from carla_tf.tensors import Metrics
from carla_tf.vae.online import OnlineVae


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
        per_step = agent.network.bytes_per_frame + math.prod(env.image_shape)
        fix = "Lower Experiment.num_envs or Experiment.rollout_length."
        check_memory("A rollout", 2 * self.steps * per_step, fix)  # Stacking it makes a copy.
        agent.check_rollout(rollout_length, num_envs)
        self.env, self.agent, self._online_vae, self._seed = env, agent, online_vae, seed
        self.collector = Collector(
            env, agent.network, num_envs, rollout_length, self._start_seed(0)
        )
        self._learn = tensors.graph(agent.learn, jit_compile and not env.in_graph)
        self.function = tensors.graph(self._iterate, jit_compile and env.in_graph)

    def _start_seed(self, index: int) -> tf.Tensor:
        return tf.constant([self._seed, -1 - index])

    def trackables(self) -> dict[str, object]:
        """Everything that a checkpoint needs in order to continue exactly."""
        state = {"network": self.agent.network, "optimizers": list(self.agent.optimizers)}
        if self.env.in_graph:
            state["episodes"] = self.collector.episodes
        if self._online_vae:
            state["online_vae"] = self._online_vae
        return state

    def resume_at(self, index: int) -> None:
        """Call after restoring a checkpoint: environments that it couldn't hold start afresh."""
        if not self.env.in_graph:
            self.collector.restart(self._start_seed(index))

    def _iterate(self, index: tf.Tensor, progress: tf.Tensor) -> Metrics:
        seeds = randomness.split(tf.stack([self._seed, index]), 3)
        rollout = self.collector.collect(seeds[0], self.agent.greedy_share(progress))
        metrics = self._learn(rollout.transitions, seeds[1], progress)
        if self._online_vae:
            metrics.update(self._online_vae.learn(rollout.frames, index, seeds[2], progress))
        weight_norm = tf.linalg.global_norm(self.agent.network.variables)
        return {**metrics, **rollout.totals, "weight_norm": weight_norm}

    def __call__(self, index: int, total: int) -> dict[str, float | None]:
        """Runs iteration `index` (from 0) of `total`, and returns its metrics."""
        results = self.function(tf.constant(index), tf.constant(index / total))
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
