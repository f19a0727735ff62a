"""The task that a model is played on: its own, as far as the user doesn't change it."""

from collections.abc import Mapping
from typing import Any

import gin

from carla_tf import resources
from carla_tf.config import defaults, gin_state
from carla_tf.config.bindings import Configuration, short
from carla_tf.config.settings import Settings
from carla_tf.envs import protocol
from carla_tf.envs.outside.gym_task import GymTask
from carla_tf.envs.protocol import Task
from carla_tf.envs.task import GridTask
from carla_tf.errors import UserError

_OF_ANY_ENV = ("partial_view", "wrappers")


def _starting_point(
    trained: Mapping[str, Any], settings: Settings
) -> tuple[type[Task], dict[str, Any]]:
    """A flag that names another kind of task, or another environment, starts afresh."""
    if settings.env is not None and settings.env != trained.get("env_id"):
        return GymTask, {key: trained[key] for key in _OF_ANY_ENV if key in trained}
    in_grid = settings.contexts is not None and settings.env is None
    if not trained or (in_grid and "contexts" not in trained):
        return GridTask, {}
    return protocol.unpack(trained)


def build(trained: Mapping[str, Any], settings: Settings) -> Task:
    """`trained` describes the model's task, or is empty."""
    kind, values = _starting_point(trained, settings)
    configuration, macros = Configuration(), gin_state.task_macros()
    configuration.read_file(resources.GIN_DIR / "task.gin", default=True)
    for key, value in values.items():
        # Through the macro where there is one, so that the user can override either.
        name = f"{kind.__name__}.{key}"
        configuration.set(macros.get(name, name), defaults.default(value))
    stated = settings.add_to(configuration)
    configuration.bindings.pop("Experiment.task", None)
    for name, flag in stated.by_flag.items():
        if "." in name and not short(name).startswith(f"{kind.__name__}."):
            raise UserError(
                f"{flag} has no effect on a trained model. Only its task can change: "
                f"{kind.__name__}.*, and the macros that stand for those."
            )
    with gin_state.applied(configuration) as job:
        task = gin.get_configurable(kind)()
        job.finish(stated)
    return task
