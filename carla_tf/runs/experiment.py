"""An experiment's settings, as gin gives them."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import gin
import tf_keras as keras

import carla_tf.agents.ppo
import carla_tf.agents.reinforce
import carla_tf.envs.outside.gym_task
import carla_tf.envs.task
import carla_tf.networks.inferring  # noqa: F401 (these five, and their imports, register gin names)
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.bounds import Count, Seed, Whole, check_arguments
from carla_tf.envs.interventions import ColourIntervention
from carla_tf.envs.protocol import Task
from carla_tf.errors import UserError, unknown
from carla_tf.evaluation.episodes import check_episodes
from carla_tf.evaluation.representation import measure
from carla_tf.vae.recipe import VaeRecipe


@gin.register
@dataclasses.dataclass(frozen=True)
class Experiment:
    """docs/configuration.md describes each setting."""

    task: Task
    encoder: Callable[[], keras.layers.Layer]
    algorithm: Callable[..., OnPolicyAgent]
    vae: Callable[[], VaeRecipe]
    name: str | None = None
    intervention: ColourIntervention | None = None
    test_suites: Sequence[Any] | None = None
    steps: Count = 1_000_000
    seed: Seed = 0
    num_envs: Count = 64
    rollout_length: Count = 64
    evaluation_episodes: Count = 50
    evaluate_every: Whole = 0
    probe_frames: Whole = 0
    jit_compile: bool | None = None
    env_processes: Count | None = 1
    init_from: str | None = None
    init_part: str = "all"
    freeze_encoder: bool = False

    def __post_init__(self) -> None:
        check_arguments(Experiment, vars(self))
        for name in ("encoder", "algorithm", "vae"):
            value = getattr(self, name)
            if not callable(value) or isinstance(value, keras.layers.Layer):
                raise UserError(f"Experiment.{name} must name a configurable, as @Name with no ().")
        if not isinstance(self.intervention, ColourIntervention | None):
            raise UserError("Experiment.intervention must be @ColourIntervention() or None.")
        if self.init_part not in ("all", "encoder"):
            raise unknown("Experiment.init_part", self.init_part, ("all", "encoder"))
        if not isinstance(self.init_from, str | None):
            raise UserError("Experiment.init_from must be a model's name or folder, in quotes.")
        if not self.init_from and (self.init_part != "all" or self.freeze_encoder):
            raise UserError("Experiment.init_part and freeze_encoder need --init_from.")
        if self.probe_frames:
            measure.check_frames("Experiment.probe_frames", self.probe_frames, self.task)
        for task in self.scored_tasks.values():
            check_episodes("Experiment.evaluation_episodes", self.evaluation_episodes, task)

    @property
    def iterations(self) -> int:
        return math.ceil(self.steps / (self.num_envs * self.rollout_length))

    @functools.cached_property
    def scored_tasks(self) -> dict[str, Task]:
        """The training task, then its test tasks."""
        suites, tasks = self.test_suites, {self.task.name: self.task}
        for test in (
            self.task.test_tasks() if suites is None else map(self.task.with_contexts, suites)
        ):
            first = tasks.setdefault(test.name, test)
            if (
                first != test
                and not test.overlap(first) == test.scored_contexts == first.scored_contexts
            ):
                raise UserError(f"Two different suites are named {test.name!r}. Rename one.")
        return tasks
