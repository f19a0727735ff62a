"""An experiment's settings, and everything that they build."""

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gin
import tf_keras as keras

import carla_tf.agents.ppo
import carla_tf.agents.reinforce
import carla_tf.networks.encoders  # noqa: F401 (these three register their gin names)
from carla_tf import randomness, resources, tensors
from carla_tf.agents.base import OnPolicyAgent
from carla_tf.agents.iteration import Iteration
from carla_tf.envs.factory import Task, make_env
from carla_tf.envs.interventions import ColourIntervention
from carla_tf.envs.suites import SuiteSource, load_suite
from carla_tf.envs.task import GridTask
from carla_tf.envs.tf_environment import specs
from carla_tf.errors import UserError, check_count, check_seed, check_switch
from carla_tf.evaluation.episodes import MAX_EPISODES
from carla_tf.experiments import config, probing
from carla_tf.experiments.settings import DEFAULT_AGENT, Settings, find_gin_file, self_contained
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.base import Encoder, ImageEncoder
from carla_tf.vae import data
from carla_tf.vae.models import Vae
from carla_tf.vae.online import OnlineVae
from carla_tf.vae.recipe import Online, VaeRecipe
from carla_tf.vae.store import VaeOrder

_SHAPE_A_VAE = ("Experiment.task", "Experiment.vae", "Experiment.intervention")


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
    test_suites: Sequence[SuiteSource] | None = None
    steps: int = 1_000_000
    seed: int = 0
    num_envs: int = 64
    rollout_length: int = 64
    evaluation_episodes: int = 50
    evaluate_every: int = 0
    probe_frames: int = 0
    jit_compile: bool | None = None

    def __post_init__(self) -> None:
        for name in ("encoder", "algorithm", "vae"):
            value = getattr(self, name)
            if not callable(value) or isinstance(value, keras.layers.Layer):
                raise UserError(f"Experiment.{name} must name a configurable, as @Name with no ().")
        if not isinstance(self.task, Task):
            raise UserError("Experiment.task must be @GridTask() or @GymTask().")
        if not isinstance(self.intervention, ColourIntervention | None):
            raise UserError("Experiment.intervention must be @ColourIntervention() or None.")
        if self.test_suites is not None and not isinstance(self.task, GridTask):
            raise UserError("Experiment.test_suites has no effect on an outside environment.")
        for name in ("steps", "num_envs", "rollout_length"):
            check_count(f"Experiment.{name}", getattr(self, name))
        check_seed("Experiment.seed", self.seed)
        check_count("Experiment.evaluate_every", self.evaluate_every, 0)
        if self.probe_frames != 0:
            probing.check_frames("Experiment.probe_frames", self.probe_frames, self.task)
        if self.jit_compile is not None:
            check_switch("Experiment.jit_compile", self.jit_compile)
        most = max(
            len(t.suite) if isinstance(t, GridTask) else 1 for t in self.scored_tasks.values()
        )
        check_count(
            "Experiment.evaluation_episodes", self.evaluation_episodes, 1, MAX_EPISODES // most
        )

    @property
    def iterations(self) -> int:
        return math.ceil(self.steps / (self.num_envs * self.rollout_length))

    @functools.cached_property
    def scored_tasks(self) -> dict[str, Task]:
        """The training task, then the same task in each test suite's contexts."""
        task = self.task
        if not isinstance(task, GridTask):
            return {task.env_id: task}
        tests = (
            task.suite.test_suites
            if self.test_suites is None
            else map(load_suite, self.test_suites)
        )
        suites = {task.suite.name: task.suite}
        for suite in tests:
            if suites.setdefault(suite.name, suite).contexts != suite.contexts:
                raise UserError(f"Two different suites are named {suite.name!r}. Rename one.")
        return {name: dataclasses.replace(task, contexts=suite) for name, suite in suites.items()}


@dataclasses.dataclass(frozen=True)
class Assembly:
    """An experiment ready to train, but for a pretrained VAE's weights."""

    experiment: Experiment
    name: str
    iteration: Iteration
    vae: Vae | None
    order: VaeOrder | None  # For a VAE that is pretrained.
    config_text: str

    def load_vae(self, show_progress: bool) -> None:
        if self.vae and self.order:
            self.order.fulfil(self.vae, show_progress)

    def record(self) -> dict[str, Any]:
        """What an export says about itself."""
        _, *tests = self.experiment.scored_tasks.values()
        return {
            "agent": self.name,
            "task": self.experiment.task.settings(),
            "test_suites": [t.suite.to_document() for t in tests if isinstance(t, GridTask)],
        }


def _query(name: str) -> Any:
    try:
        return gin.query_parameter(name)
    except ValueError:
        return None


def _inline_context_files() -> None:
    """Puts the files' contents in their place, so that config.gin needs no other file."""
    # Copying is how gin evaluates macros. Only these two, since evaluating one marks it as used.
    contexts, tests = map(
        copy.deepcopy, map(_query, ("GridTask.contexts", "Experiment.test_suites"))
    )
    if contexts is not None:
        gin.bind_parameter("GridTask.contexts", self_contained(contexts))
    if tests is not None:
        if not isinstance(tests, list | tuple):
            raise UserError("Experiment.test_suites must be a list of suites' names or files.")
        gin.bind_parameter("Experiment.test_suites", [self_contained(source) for source in tests])


def configure(settings: Settings) -> tuple[Experiment, dict[str, str]]:
    """Call inside `config.isolated`. Also returns the flag behind each typed setting."""
    paths = [resources.GIN_DIR / "base.gin", *settings.files()]
    config.parse_files(paths)
    for text in settings.gin_params:
        config.parse(text.strip(), f"--gin_param={text!r}")
    # The default agent's tuning mustn't leak into an agent that comes from a --gin_file.
    if _query("Experiment.encoder") is None:
        gin.clear_config()
        config.parse_files([paths[0], find_gin_file(DEFAULT_AGENT, "agents"), *paths[1:]])
    if settings.env is not None:
        config.parse("Experiment.task = @GymTask()", "--env")
    typed = config.parse_flags(settings.shorthands(), settings.gin_params)
    _inline_context_files()
    return gin.get_configurable(Experiment)(), typed


@contextlib.contextmanager
def assembled(settings: Settings) -> Iterator[Assembly]:
    """Builds and checks everything, so that any mistake shows before training starts."""
    with config.isolated():
        experiment, typed = configure(settings)
        env = make_env(experiment.task, experiment.intervention)
        with contextlib.closing(env):
            with randomness.seeded_weights(2 * experiment.seed):
                layer = experiment.encoder()
            if not isinstance(layer, keras.layers.Layer):
                raise UserError(
                    f"Experiment.encoder must make a tf_keras layer, not {type(layer)}."
                )
            encoder = layer if isinstance(layer, Encoder) else ImageEncoder(layer)
            vae = online = order = None
            fine_tune = False
            if "code" in encoder.reads:
                recipe = experiment.vae()
                vae, fine_tune = recipe.build(env.image_shape), recipe.fine_tune
                if isinstance(recipe.schedule, Online):
                    online = OnlineVae(vae, recipe, recipe.schedule)
                else:
                    data.check(experiment.task, recipe.schedule.data, recipe.schedule.frames)
                    order = VaeOrder(recipe, experiment.task, experiment.intervention)
            elif experiment.probe_frames:
                raise UserError("Experiment.probe_frames has no effect on an agent with no VAE.")
            with randomness.seeded_weights(2 * experiment.seed + 1):
                network = ActorCritic(encoder, env, vae and vae.encoder, fine_tune)
            agent = experiment.algorithm(*specs(env), network)
            jit_compile = experiment.jit_compile
            if jit_compile is None:
                jit_compile = tensors.on_gpu()
            rollout = experiment.num_envs, experiment.rollout_length
            iteration = Iteration(env, agent, *rollout, experiment.seed, jit_compile, online)
            config.check_effect(typed, settings.files())
            name = str(experiment.name or type(layer).__name__)
            yield Assembly(experiment, name, iteration, vae, order, gin.operative_config_str())


def train_vae(settings: Settings, show_progress: bool) -> Path:
    """Does what a run with these settings would do about its VAE, and nothing else."""
    with config.isolated():
        experiment, typed = configure(settings)
        order = VaeOrder(experiment.vae(), experiment.task, experiment.intervention)
        config.check_effect(typed, settings.files())
        for name, flag in typed.items():
            if name == "VaeRecipe.fine_tune" or (
                name.startswith("Experiment.") and name not in _SHAPE_A_VAE
            ):
                raise UserError(f"{flag} has no effect on a VAE. Drop it.")
        return order.fulfil(order.recipe.build(order.task.image_shape), show_progress)
