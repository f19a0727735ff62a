"""What a report needs of a finished run, from its folder."""

import dataclasses
from pathlib import Path
from typing import Any

from carla_tf import user_code
from carla_tf.config.canonical import Canonical
from carla_tf.errors import UserError
from carla_tf.runs import kept_scores
from carla_tf.runs.run_folder import RunFolder

_NO_BEARING_ON_RESULTS = (
    "Experiment.seed",
    "Experiment.evaluate_every",
    "Experiment.env_processes",
)
LEARNING = ("steps", "episodes", "return")


@dataclasses.dataclass(frozen=True)
class Result:
    place: str  # For messages.
    agent: str
    seed: int
    steps: int | None  # A policy that was trained elsewhere may not say.
    settings: Canonical  # Those that bear on the scores.
    code: list[str]  # Digests of the user's code, as it has stood; none if that wasn't recorded.
    evaluation: dict[str, Any]
    kept: list[dict[str, Any]]  # Later scores, each with its "task".
    learning: list[dict[str, Any]]  # LEARNING, by iteration.
    model: Path | None = None


def read(run: RunFolder, notes: list[str]) -> Result:
    """Adds to `notes` each of its kept scores that must be left out."""
    record = run.record
    if not record["finished"]:
        raise UserError(f"{run.root} hasn't finished.")
    settings = {k: v for k, v in (run.settings or {}).items() if k not in _NO_BEARING_ON_RESULTS}
    learning = [{key: row[key] for key in LEARNING} for row in run.metrics()]
    evaluation, kept = run.evaluation(), []
    if not evaluation["suites"] or not evaluation["task"] or not settings:
        raise UserError(f"{run.root} is damaged: it has no scores or no settings.")
    for path in kept_scores.paths(run):
        try:
            if (later := kept_scores.read(path))["steps"] != record["steps"]:
                raise UserError(f"{path} was scored before its run was trained further.")
            kept.append(later)
        except UserError as error:
            notes.append(error.message)
    code = (
        []
        if record["code"] is None
        else [user_code.digest(record["code"]), *record["earlier_code"]]
    )
    settings["Experiment.steps"] = record["steps"]
    about = record["agent"], record["seed"], record["steps"]
    return Result(str(run.root), *about, settings, code, evaluation, kept, learning, run.model)
