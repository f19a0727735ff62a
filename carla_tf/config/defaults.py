"""The settings that depend on the task, or on the run that is being resumed."""

import dataclasses
import logging
from typing import Any

from carla_tf import formats, resources
from carla_tf.config.bindings import Binding, Configuration, Source, find_gin_file
from carla_tf.config.canonical import Canonical
from carla_tf.config.gin_state import Job, task_macros
from carla_tf.envs.protocol import GENERAL_AGENT, Task

_LOG = logging.getLogger(__name__)
_PENALTY = "PPO.revisit_penalty"
# With its own values, role_filler solves MiniGrid's Empty and then loses it again.
_CAUTIOUS = {
    "PPO.learning_rate": 1e-3,
    "PPO.greedy_share": 0.0,
    "RoleFillerAttention.invariance_weight": 0.0,
}


@dataclasses.dataclass(frozen=True)
class Resumed:
    """What a stored run had. It keeps its defaults, even where a new run's would differ."""

    settings: Canonical
    default_agent: str | None


def default(value: Any) -> Binding:
    return Binding(value, "A default", Source.DEFAULT)


def base(resumed: Resumed | None) -> Configuration:
    configuration = Configuration()
    configuration.read_file(resources.GIN_DIR / "base.gin", default=True)
    if resumed:
        stated = {key.rpartition("/")[2] for key in resumed.settings}
        for name in formats.ADDED_PARAMETERS.keys() - stated:
            configuration.set(
                task_macros().get(name, name), default(formats.ADDED_PARAMETERS[name])
            )
    return configuration


def add_agent(job: Job, task: Task, resumed: Resumed | None) -> str:
    """For a configuration that names no encoder. Returns the agent that it gets."""
    name = (resumed and resumed.default_agent) or task.default_agent
    agent = Configuration()
    agent.read_file(find_gin_file(name, "agents"), default=True)
    job.add_defaults(agent)
    if name == GENERAL_AGENT:
        _LOG.info("Using the agent %s, which assumes nothing of %s.", name, task.name)
    return name


def add_for_vectors(job: Job, task: Task) -> None:
    if not task.image_shape:
        settings = Configuration()
        settings.read_file(find_gin_file("tasks/vectors"), default=True)
        job.add_defaults(settings)


def _override(job: Job, configuration: Configuration, file: str, values: Canonical) -> list[str]:
    """Binds those of `values` whose names the shipped `file` had the last word on."""
    place = f"{resources.GIN_DIR / file}.gin"
    names = [
        x for x in values if (bound := configuration.find(x)) and bound.place.startswith(place)
    ]
    for name in names:
        job.bind(name, default(values[name]))
    return names


def keep_earlier(job: Job, configuration: Configuration, resumed: Resumed | None) -> None:
    """So that the command which began a run still continues it, after its gin file has changed."""
    stored = resumed.settings if resumed else {}
    for file, earlier in formats.EARLIER_DEFAULTS.items():
        _override(
            job, configuration, file, {k: v for k, v in earlier.items() if stored.get(k) == v}
        )


def temper_role_filler(job: Job, configuration: Configuration, task: Task) -> None:
    if task.default_agent in ("relational", "role_filler"):
        return
    if names := _override(job, configuration, "agents/role_filler", _CAUTIOUS):
        changes = ", ".join(f"{name} = {_CAUTIOUS[name]}" for name in names)
        _LOG.info("role_filler wasn't tuned on tasks like %s, so %s.", task.name, changes)


def drop_unsound_shaping(
    job: Job, configuration: Configuration, task: Task, resumed: Resumed | None
) -> None:
    """A shipped agent's revisit penalty stays only where it can't change the best policy."""
    bound = configuration.find(_PENALTY)
    if not bound or bound.source not in (Source.DEFAULT, Source.SHIPPED_FILE) or not bound.value:
        return
    had_it = resumed is not None and resumed.settings.get(_PENALTY) == bound.value
    if not had_it and not task.revisits_never_pay:
        _LOG.info("%s is off: in this task the best policy may return to a frame.", _PENALTY)
        job.bind(_PENALTY, default(0.0))
