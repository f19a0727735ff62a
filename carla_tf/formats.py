"""What lets things that an earlier release stored open, compare and hash as they did then."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from carla_tf import files
from carla_tf.errors import UserError

VERSION = 2

# Each parameter that a released class has gained, with the value that gives its old behaviour.
ADDED_PARAMETERS: dict[str, Any] = {
    "CarlaFilm.batch_statistics": False,
    "CarlaFilm.gamma_bias": 1.0,
    "CarlaFilm.small_kernels": False,
    "GridTask.offset": 0,
    "GridTask.random_floor": False,
    "GridTask.jpeg_quality": None,
    "GymTask.observation_keys": ["image"],
    "GymTask.draw_minigrid": True,
    "GymTask.wrappers": None,
    "GymTask.training_wrappers": None,
    "GymTask.test_kwargs": None,
    "GymTask.test_envs": None,
    "GymTask.variant": None,
    "GymTask.context_labels": None,
    "Experiment.env_processes": 1,
    "Experiment.init_from": None,
    "Experiment.init_part": "all",
    "Experiment.freeze_encoder": False,
}

# What each shipped gin file said in a release, where it now says something else.
EARLIER_DEFAULTS: dict[str, dict[str, Any]] = {
    "agents/relational": {
        "Experiment.steps": 573440,
        "PPO.learning_rate": 4e-3,
        "PPO.passes": 4,
        "PPO.minibatch_size": 512,
        "PPO.entropy_weight": 0.03,
    },
}

# Each variable that checkpoints have gained, with the value that it has in an older one.
ADDED_VARIABLES: dict[str, float] = {
    "episodes/env/luck": 0,
    "episodes/env/inner/luck": 0,  # With an intervention.
    "network/progress": 0.0,
    "network/reward_scale": 1.0,
}

# Checkpoints have gained outside environments' episodes. Without them, new ones begin.
OUTSIDE = "outside"


def without_additions(settings: Mapping[str, Any], owner: str = "") -> dict[str, Any]:
    """The canonical form: what the earliest release that can state these settings would store.

    The keys are `owner`'s parameters or, with no owner, gin's names for any parameters.
    """

    def is_implied(key: str, value: Any) -> bool:
        name = f"{owner}.{key}" if owner else key.rpartition("/")[2]
        return name in ADDED_PARAMETERS and value == ADDED_PARAMETERS[name]

    return {key: value for key, value in settings.items() if not is_implied(key, value)}


def with_additions(settings: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Stored settings, with the parameters that they leave out at their old behaviour."""
    implied = {
        name.removeprefix(f"{owner}."): value
        for name, value in ADDED_PARAMETERS.items()
        if name.startswith(f"{owner}.")
    }
    return {**implied, **settings}


def describe(value: Any) -> Any:
    """Settings as JSON in canonical form, with 8.0 as 8. Lists are data, and stay as they are."""
    if dataclasses.is_dataclass(value):
        kind = type(value).__name__
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"kind": kind, **describe(without_additions(fields, kind))}
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def digest(settings: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(describe(settings), sort_keys=True).encode()).hexdigest()[:16]


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    files.write_json(path, {"format_version": VERSION, **record} | {"format_version": VERSION})


def read_record(path: Path) -> dict[str, Any]:
    """Reads what `write_record` wrote, in this release or an earlier one."""
    record = files.read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise UserError(f"{path} wasn't written by carla-tf: it has no format_version.")
    if record["format_version"] > VERSION:
        raise UserError(
            f"{path} has format version {record['format_version']}, and this release reads up to "
            f"{VERSION}. Upgrade carla-tf."
        )
    return record
