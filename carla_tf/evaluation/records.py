"""A record of each episode of an evaluation, and playing its failures again."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from carla_tf import files, formats
from carla_tf.envs import protocol
from carla_tf.envs.protocol import Played, Round, Scores, Task
from carla_tf.errors import UserError
from carla_tf.evaluation import episodes
from carla_tf.evaluation.players import Player

_PLAYED = "played"


def read(path: Path) -> dict[str, Any]:
    record = formats.read_record(path)
    if _PLAYED not in record:
        raise UserError(f"{path} isn't a record of episodes, as `evaluate --record` writes.")
    return record


def check_target(path: Path) -> None:
    try:
        path.exists() and read(path)
    except UserError:
        raise UserError(f"{path} exists and isn't a record of episodes. Pick another.") from None


def write(
    path: Path, task: Task, scores: Scores, played: Played, actions: Sequence[Sequence[Any]]
) -> None:
    columns = {
        **{name: played[name] for name in ("context", *task.outcomes_in(played), "return")},
        "failed": task.failures(played),
    }
    own = task.actions.to_own
    rows = [
        {
            "episode": index,
            **{k: None if x != x else x for k, x in zip(columns, values, strict=True)},
            "actions": own(actions[index]).tolist(),
        }
        for index, values in enumerate(zip(*(x.tolist() for x in columns.values()), strict=True))
    ]
    about = {key: scores[key] for key in ("suite", "episodes", "seed", "greedy")}
    record = {"format_version": formats.VERSION, **about, "task": task.description(), _PLAYED: rows}
    files.write_text(path, json.dumps(record).replace('{"episode":', '\n{"episode":') + "\n")


class _Replayer(Player):
    def __init__(self, task: Task, rows: Sequence[dict[str, Any]]) -> None:
        super().__init__(task)
        self._waiting = [row["actions"] for row in rows]

    def begin(self, episodes: Round) -> None:
        self._scripts = self._waiting[: episodes.size]
        del self._waiting[: episodes.size]

    def act(
        self, rows: np.ndarray, step: int, rng: np.random.Generator, greedy: bool
    ) -> np.ndarray:
        return self._actions.from_own([self._scripts[row][step] for row in rows])


def replay_failures(path: Path, most: int) -> list[tuple[dict[str, Any], list[np.ndarray]]]:
    """Those with the lowest returns: each one's row of the record, and its frames."""
    record = read(path)
    task, rows, seed = protocol.restore(record["task"]), record[_PLAYED], record["seed"]
    task.needed_image_shape("A film")
    worst = sorted((row for row in rows if row["failed"]), key=lambda row: row["return"])[:most]
    camera = episodes.Camera([row["episode"] for row in worst])
    try:
        rounds = task.rounds(record["episodes"], seed)
        returns = episodes.play(_Replayer(task, rows), rounds, seed, True, camera)["return"]
        repeats = all(math.isclose(returns[row["episode"]], row["return"]) for row in worst)
    except IndexError:  # An episode has outlasted its actions.
        repeats = False
    if not repeats:
        raise UserError(
            f"{task.name} didn't repeat the episodes of {path}: it has changed since, or it draws "
            "from a generator that `reset` doesn't seed."
        )
    return [(row, camera.frames[row["episode"]]) for row in worst]
