"""Builds what an experiment's settings describe."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gin
import tf_keras as keras

from carla_tf import devices, randomness, runtime, user_code
from carla_tf.agents.iteration import Iteration
from carla_tf.config import bindings, canonical, defaults, gin_state
from carla_tf.config.settings import Settings
from carla_tf.envs.batched import BatchedEnv
from carla_tf.envs.feedback import FEEDBACK, WithFeedback
from carla_tf.envs.interventions import IntervenedEnv
from carla_tf.envs.protocol import Task
from carla_tf.envs.tf_environment import specs
from carla_tf.errors import UserError
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.base import Encoder, LayerEncoder
from carla_tf.runs import warm_start
from carla_tf.runs.experiment import Experiment
from carla_tf.runs.run_folder import RunFolder
from carla_tf.vae.models import Vae
from carla_tf.vae.online import OnlineVae
from carla_tf.vae.recipe import Online
from carla_tf.vae.store import PretrainedVae

_READ_BY_A_VAE = ("Experiment.task", "Experiment.vae", "Experiment.intervention")


@dataclasses.dataclass(frozen=True)
class Assembly:
    """An experiment ready to train, but for weights from a pretrained VAE or a parent."""

    experiment: Experiment
    name: str
    iteration: Iteration
    vae: Vae | None
    pretrained: PretrainedVae | None
    default_agent: str | None  # The one that it got, if none was named.
    config_text: str
    settings: canonical.Canonical
    code: user_code.Record

    @property
    def steps(self) -> int:
        return self.experiment.iterations * self.iteration.steps

    @functools.cached_property
    def parent(self) -> dict[str, Any] | None:
        """The record of a warm start. Asking for it is what loads the weights."""
        model, part = self.experiment.init_from, self.experiment.init_part
        return warm_start.load(self.iteration.agent.network, model, part) if model else None

    def load_first_weights(self, show_progress: bool) -> None:
        if not self.parent and self.vae and self.pretrained:
            self.pretrained.load_or_train(self.vae, show_progress)

    def record(self) -> dict[str, Any]:
        """What an export says about itself."""
        own, *tests = self.experiment.scored_tasks.values()
        task = own.description()
        changes = {
            test.name: {
                k: v for k, v in test.description().items() if k not in task or v != task[k]
            }
            for test in tests
        }
        layout = {"vector_parts": own.vector_parts} if own.vector_size else {}
        return {"agent": self.name, "task": task, "test_tasks": changes, **layout}


def _settle_task(job: gin_state.Job, configuration: bindings.Configuration) -> Task:
    """Writes out its files and open choices, so that config.gin needs nothing else."""
    task, bound = job.value_of("Experiment.task"), configuration.find("Experiment.task")
    if not bound or not isinstance(task, Task):
        raise UserError("Experiment.task must make a Task, as @GridTask() and @GymTask() do.")
    maker = configuration.filled(bound.value).name
    if maker.endswith(type(task).__name__):
        for key, value in task.written_out().items():
            job.bind(f"{maker}.{key}", defaults.default(value))
    if (suites := job.value_of("Experiment.test_suites")) is not None:
        if not isinstance(suites, list | tuple):
            raise UserError("Experiment.test_suites must be a list of suites' names or files.")
        written = [task.with_contexts(x).written_out().get("contexts", x) for x in suites]
        job.bind("Experiment.test_suites", defaults.default(written))
    return task


def _iteration(
    experiment: Experiment, env: BatchedEnv
) -> tuple[Iteration, str, Vae | None, PretrainedVae | None]:
    with randomness.seeded_weights(2 * experiment.seed):
        layer = experiment.encoder()
    if not isinstance(layer, keras.layers.Layer):
        raise UserError(f"Experiment.encoder must make a tf_keras layer, not {type(layer)}.")
    encoder = layer if isinstance(layer, Encoder) else LayerEncoder(layer)
    vae = online = pretrained = None
    fine_tune = False
    if "code" in encoder.reads:
        recipe = experiment.vae()
        vae, fine_tune = recipe.build(experiment.task.needed_image_shape("A VAE")), recipe.fine_tune
        if isinstance(recipe.schedule, Online):
            online = OnlineVae(vae, recipe, recipe.schedule)
        else:
            pretrained = PretrainedVae(recipe, experiment.task, experiment.intervention)
    elif experiment.probe_frames:
        raise UserError("Experiment.probe_frames has no effect on an agent with no VAE.")
    if experiment.init_from and (online or experiment.probe_frames):
        raise UserError("--init_from can't serve an online VAE or a probe: a model has no decoder.")
    if experiment.freeze_encoder and fine_tune:
        raise UserError("Experiment.freeze_encoder and VaeRecipe.fine_tune conflict. Keep one.")
    if not set(FEEDBACK).isdisjoint(encoder.reads):
        env = WithFeedback(env)
    with randomness.seeded_weights(2 * experiment.seed + 1):
        network = ActorCritic(encoder, env, vae and vae.encoder, fine_tune)
    if experiment.freeze_encoder:
        encoder.trainable = False
    agent = experiment.algorithm(*specs(env), network)
    jit_compile = experiment.jit_compile
    if jit_compile is None:
        jit_compile = devices.compiles_networks(bool(env.image_shape), bool(network.state_size))
    rollout = experiment.num_envs, experiment.rollout_length
    iteration = Iteration(env, agent, *rollout, experiment.seed, jit_compile, online)
    return iteration, str(experiment.name or type(layer).__name__), vae, pretrained


@contextlib.contextmanager
def assembled(settings: Settings, folder: RunFolder | None = None) -> Iterator[Assembly]:
    """Builds and checks everything, so that any mistake shows before training starts.

    If `folder` holds a run, its defaults apply.
    """
    resumed = None
    if folder and folder.exists and folder.settings is not None:
        resumed = defaults.Resumed(folder.settings, folder.record["default_agent"])
    configuration = defaults.base(resumed)
    stated = settings.add_to(configuration)
    with gin_state.applied(configuration) as job:
        task = _settle_task(job, configuration)
        named = configuration.find("Experiment.encoder") is not None
        default_agent = None if named else defaults.add_agent(job, task, resumed)
        defaults.add_for_vectors(job, task)
        defaults.keep_earlier(job, configuration, resumed)
        defaults.temper_role_filler(job, configuration, task)
        defaults.drop_unsound_shaping(job, configuration, task, resumed)
        experiment = gin.get_configurable(Experiment)()
        env = experiment.task.batched_env()
        if experiment.env_processes != 1:
            env.use_processes(experiment.env_processes or runtime.cores())
        if experiment.intervention:
            env = IntervenedEnv(env, experiment.intervention)
        with contextlib.closing(env):
            iteration, name, vae, pretrained = _iteration(experiment, env)
            text, used = job.finish(stated)
            if len(text.encode()) > bindings.MAX_MEBIBYTES * 2**20:
                raise UserError(
                    f"Written out, the settings pass the limit of {bindings.MAX_MEBIBYTES} MiB, "
                    "so the run couldn't be resumed. Use fewer test suites."
                )
            code = user_code.record([*job.code(), *experiment.task.code()])
            yield Assembly(
                experiment,
                name,
                iteration,
                vae,
                pretrained,
                default_agent,
                text,
                canonical.of(used),
                code,
            )


def train_vae(settings: Settings, show_progress: bool) -> Path:
    """Does what a run with these settings would do about its VAE, and nothing else."""
    configuration = defaults.base(None)
    stated = settings.add_to(configuration)
    for name, flag in stated.by_flag.items():
        if name == "VaeRecipe.fine_tune" or (
            name.startswith("Experiment.") and name not in _READ_BY_A_VAE
        ):
            raise UserError(f"{flag} has no effect on a VAE. Drop it.")
    with gin_state.applied(configuration) as job:
        _settle_task(job, configuration)
        experiment = gin.get_configurable(Experiment)(encoder=Encoder)  # None is built.
        vae = PretrainedVae(experiment.vae(), experiment.task, experiment.intervention)
        job.finish(stated)
        return vae.load_or_train(
            vae.recipe.build(vae.task.needed_image_shape("A VAE")), show_progress
        )
