"""Checkpoints that survive kills, full disks and damage."""

import logging
import time
from pathlib import Path
from typing import Any

import tensorflow as tf

from carla_tf import files
from carla_tf.errors import CarlaError, UserError

_LOG = logging.getLogger(__name__)
_SECONDS_AT_RISK = 8.0  # Leaves time for the write itself within the promised ten.
_KEPT = 2


class Checkpoints:
    """The latest states of some trackable objects, in one numbered folder each."""

    def __init__(self, folder: Path, **trackables: Any) -> None:
        self._folder = folder
        self._checkpoint = tf.train.Checkpoint(**trackables)
        self._saved_at = self._asked_at = time.monotonic()

    def _steps(self) -> list[int]:
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdigit())

    def _path(self, step: int) -> Path:
        return self._folder / f"{step:08d}"

    def due(self) -> bool:
        """Asked after each unit of work: would one more leave too much unsaved?"""
        now = time.monotonic()
        unit, self._asked_at = now - self._asked_at, now
        return now - self._saved_at + unit > _SECONDS_AT_RISK

    def save(self, step: int) -> None:
        try:
            with files.replacing(self._path(step)) as draft:
                self._checkpoint.write(str(draft / "state"))
        except (OSError, tf.errors.OpError) as error:
            raise CarlaError(
                f"Can't write a checkpoint in {self._folder}: {getattr(error, 'message', error)}\n"
                "The one before it is intact. Make room and run the same command again."
            ) from error
        steps = self._steps()
        # Later numbers can only be damaged ones that `restore` passed over.
        kept = [other for other in steps if other <= step][-_KEPT:]
        for other in set(steps) - set(kept):
            files.remove(self._path(other))
        for abandoned in self._folder.glob(f".*{files.PARTIAL_SUFFIX}"):
            files.remove(abandoned)
        self._saved_at = time.monotonic()

    def restore(self) -> int | None:
        """Loads the newest whole checkpoint and returns its step, or None if there are none."""
        steps = self._steps()
        for step in reversed(steps):
            prefix = str(self._path(step) / "state")
            if _is_whole(prefix):
                self._checkpoint.read(prefix).assert_consumed()
                return step
            _LOG.warning("Checkpoint %s is damaged; trying the one before it.", self._path(step))
        if steps:
            raise UserError(
                f"Every checkpoint in {self._folder} is damaged. Delete that folder to start again."
            )
        return None


def _is_whole(prefix: str) -> bool:
    try:
        reader = tf.train.load_checkpoint(prefix)
        for name in reader.get_variable_to_shape_map():
            reader.get_tensor(name)  # Verifies the stored checksum.
    except (tf.errors.OpError, ValueError, RuntimeError, IndexError):
        return False
    return True
