"""Checkpoints, keyed by name, that survive kills, full disks and damage."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from carla_tf import files, format_1, formats, numbered
from carla_tf.errors import CarlaError, UserError

_LOG = logging.getLogger(__name__)
_SECONDS_AT_RISK = 8.0  # Leaves time for the write itself within the promised ten.


class Checkpoints:
    """The latest values of some variables, in one numbered folder each."""

    def __init__(self, folder: Path, variables: Mapping[str, tf.Variable]) -> None:
        self._folder, self._variables = folder, variables
        self._saved_at = self._asked_at = time.monotonic()

    def due(self) -> bool:
        """Asked after each unit of work: would one more leave too much unsaved?"""
        now = time.monotonic()
        unit, self._asked_at = now - self._asked_at, now
        return now - self._saved_at + unit > _SECONDS_AT_RISK

    def save(self, step: int) -> None:
        try:
            with files.replacing(numbered.path_of(self._folder, step)) as draft:
                tf.raw_ops.SaveV2(
                    prefix=str(draft / "state"),
                    tensor_names=list(self._variables),
                    shape_and_slices=[""] * len(self._variables),
                    tensors=[variable.value() for variable in self._variables.values()],
                )
        except (OSError, tf.errors.OpError) as error:
            raise CarlaError(
                f"Can't write a checkpoint in {self._folder}: {getattr(error, 'message', error)}\n"
                "The one before it is intact. Make room and run the same command again."
            ) from error
        numbered.prune(self._folder, step)
        self._saved_at = time.monotonic()

    def restore(self) -> int | None:
        """Loads the newest whole checkpoint and returns its step, or None if there are none."""
        steps = numbered.steps_in(self._folder)
        for step in reversed(steps):
            path = numbered.path_of(self._folder, step)
            if stored := _read(path):
                self._assign(format_1.named_checkpoint(stored, list(self._variables)), path)
                return step
            _LOG.warning("Checkpoint %s is damaged; trying the one before it.", path)
        if steps:
            raise UserError(
                f"Every checkpoint in {self._folder} is damaged. Delete that folder to start again."
            )
        return None

    def _assign(self, stored: Mapping[str, np.ndarray], path: Path) -> None:
        values = {
            name: np.full(variable.shape, formats.ADDED_VARIABLES[name])
            for name, variable in self._variables.items()
            if name in formats.ADDED_VARIABLES
        } | dict(stored)
        wanted = {
            name: variable
            for name, variable in self._variables.items()
            if name in values or not name.startswith(f"{formats.OUTSIDE}/")
        }
        if found := misfits(values, wanted):
            raise UserError(f"{path} doesn't fit: {found[0]}.")
        for name, variable in wanted.items():
            variable.assign(values[name])


def misfits(stored: Mapping[str, Any], variables: Mapping[str, Any]) -> list[str]:
    """A line for each name that one side lacks, or has in another shape."""
    lines = []
    for name in sorted({*stored, *variables}):
        there, now = (
            f"of shape {tuple(getattr(side[name], 'shape', ()))}" if name in side else "absent"
            for side in (stored, variables)
        )
        lines += [f"{name} is {there} there, and {now} now"] * (there != now)
    return lines


def newest(folder: Path) -> dict[str, np.ndarray] | None:
    """The newest whole checkpoint. Of one in format 1, only the networks have today's names."""
    paths = (numbered.path_of(folder, step) for step in reversed(numbered.steps_in(folder)))
    return next((format_1.named_checkpoint(x, []) for x in map(_read, paths) if x), None)


def _read(path: Path) -> dict[str, np.ndarray] | None:
    """None if it is damaged: reading a tensor verifies its checksum."""
    try:
        reader = tf.train.load_checkpoint(str(path / "state"))
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except tf.errors.OpError, ValueError, RuntimeError, IndexError:
        return None
