"""What a report calls tasks, settings, measures, and scores that were kept after training."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from carla_tf.envs import protocol
from carla_tf.errors import UserError

Description = Mapping[str, Any]
_UNTOLD = ("kind", "test_kwargs", "test_envs")


def _changes(name: str, task: Description, base: Description) -> list[str]:
    """Leaves out the setting that the task is named after."""
    return [
        f"{key}={brief(value)}"
        for key, value in task.items()
        if key not in _UNTOLD
        and name != (value.get("name") if isinstance(value, dict) else value)
        and value != base.get(key, value and None)
    ]


def _with_changes(name: str, changes: list[str]) -> str:
    return f"{name} ({', '.join(changes)})" if changes else name


def task_title(name: str, task: Description) -> str:
    """With the settings that aren't the defaults, or all of them if its class isn't at hand."""
    defaults = {}
    with contextlib.suppress(UserError):
        fields = dataclasses.fields(protocol.unpack(task)[0])  # type: ignore[arg-type]
        defaults = {field.name: field.default for field in fields}
    return _with_changes(name, _changes(name, task, defaults))


def kept_title(record: Mapping[str, Any], trained_on: Description) -> str:
    """The suite's name, and how it was played."""
    scores = record["scores"]
    parts = [
        f"episodes={scores['episodes']}",
        *(["greedy"] if scores["greedy"] else []),
        *([f"seed={scores['seed']}"] if scores["seed"] else []),
        *_changes(scores["suite"], record["task"], trained_on),
    ]
    return _with_changes(scores["suite"], parts)


def brief(value: Any) -> str:
    """A setting's value for a label. Only what isn't a number is ever cut."""
    text = str(value.get("name", value) if isinstance(value, dict) else value)
    return text if len(text) <= 30 else re.sub(r"[\d.]+$", "", text[:30]) + "…"


def heading(measure: str) -> str:
    """The page's name for a column of the CSV files."""
    words = measure.replace("_", " ").capitalize()
    return {"god_pcp_0.9": "GOD-PCP at 0.9", "pair_god": "Pair GOD", "iqm": "IQM"}.get(
        measure, words
    )
