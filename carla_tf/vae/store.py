"""Finds a trained VAE among the shipped and cached ones, or trains and caches it."""

import contextlib
import dataclasses
import functools
import logging
import math
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from carla_tf import files, format_1, formats, resources, user_code
from carla_tf.envs import protocol
from carla_tf.envs.interventions import ColourIntervention
from carla_tf.envs.protocol import Task
from carla_tf.errors import UserError, check_memory
from carla_tf.vae.models import Vae
from carla_tf.vae.pretraining import pretrain
from carla_tf.vae.recipe import Pretraining, VaeRecipe

_LOG = logging.getLogger(__name__)
_RECORD, _WEIGHTS = "vae.json", "weights.npz"


def check_frames(task: Task, source: str, count: int) -> None:
    task.check_frame_source(source)
    size = count * math.prod(task.needed_image_shape("A VAE"))
    check_memory("The VAE's frames", size, "Lower Pretraining.frames.")


def cached_folder(name: str) -> Path:
    return resources.cache_dir() / "vaes" / name


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder.with_suffix(".lock"))
    try:
        claim = lock.acquire(blocking=False)
    except filelock.Timeout:
        _LOG.info("Another process is training this VAE; waiting for it.")
        claim = lock.acquire()
    with claim:
        yield


@dataclasses.dataclass(frozen=True)
class PretrainedVae:
    """Everything that a pretrained VAE's weights depend on."""

    recipe: VaeRecipe
    task: Task
    intervention: ColourIntervention | None = None

    def __post_init__(self) -> None:
        check_frames(self.task, self.schedule.data, self.schedule.frames)

    @property
    def schedule(self) -> Pretraining:
        if not isinstance(self.recipe.schedule, Pretraining):
            raise UserError("An online VAE learns only beside its agent: use `carla-tf train`.")
        return self.recipe.schedule

    def _settings(self) -> dict[str, Any]:
        recipe = formats.describe(self.recipe)
        del recipe["fine_tune"]
        return {"recipe": recipe, "intervention": formats.describe(self.intervention)}

    @functools.cached_property
    def key(self) -> str:
        """Of all but the user's code."""
        return formats.digest(
            {**self._settings(), "task": self.task.appearance(self.schedule.data)}
        )

    @functools.cached_property
    def _code(self) -> str | None:
        code = user_code.record([*self.task.code(), type(self.recipe.objective)])
        return user_code.digest(code) if code else None

    @functools.cached_property
    def folder(self) -> Path:
        """Where it is, or will be."""
        plain = cached_folder(self.key)
        if not self._code:
            shipped = resources.shipped_vaes().values()
            return next((f for f in shipped if _read(f)["key"] == self.key), plain)
        # Format 1 recorded no code. Such a VAE belongs to the first code that asks for it.
        if (plain / _RECORD).exists():
            if (record := _read(plain)).setdefault("code", self._code) == self._code:
                files.write_json(plain / _RECORD, record)
                return plain
        elif plain.with_suffix(".checkpoints").exists():
            return plain
        return cached_folder(f"{self.key}-{self._code}")

    @property
    def is_shipped(self) -> bool:
        return self.folder.is_relative_to(resources.MODELS_DIR)

    def load_or_train(self, vae: Vae, show_progress: bool = True) -> Path:
        """Gives the untrained `vae` its weights, and returns the folder that holds them."""
        with contextlib.nullcontext() if self.is_shipped else locked(self.folder):
            if not self.folder.is_dir():
                self._train(vae, show_progress)
                return self.folder
            which = (
                f"shipped VAE {self.folder.name}"
                if self.is_shipped
                else f"cached VAE in {self.folder}"
            )
            _LOG.info("Using the %s.", which)
            _load_weights(vae, self.folder)
            return self.folder

    def _train(self, vae: Vae, show_progress: bool) -> None:
        _LOG.info("Training a VAE, which later runs will find in %s.", self.folder)
        images = self.task.sample_frames(
            self.schedule.data, self.schedule.frames, self.recipe.seed, self.intervention
        )
        checkpoint_dir = self.folder.with_suffix(".checkpoints")
        pretrain(vae, self.recipe, images, checkpoint_dir, show_progress)
        record = {"key": self.key, "code": self._code, **self._settings()}
        with files.replacing(self.folder) as draft:
            formats.write_record(draft / _RECORD, {**record, "task": self.task.description()})
            np.savez(draft / _WEIGHTS, **{name: x.numpy() for name, x in vae.weights.items()})
        files.remove(checkpoint_dir)


def _read(folder: Path) -> dict[str, Any]:
    return formats.read_record(folder / _RECORD)


def _load_weights(vae: Vae, folder: Path) -> None:
    _read(folder)
    try:
        with np.load(folder / _WEIGHTS, allow_pickle=False) as archive:
            stored = format_1.named_vae_weights(archive, list(vae.weights))
        for name, weight in vae.weights.items():
            weight.assign(stored[name])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The VAE in {folder} is damaged ({error}). Delete that folder to train it again."
        ) from error


def load(name: str | os.PathLike[str]) -> tuple[Vae, Task]:
    """A stored VAE, by its folder or its shipped name, and the task that it learned from."""
    shipped = resources.shipped_vaes()
    known = resources.shipped_name(name, shipped)
    folder = shipped[known] if known else Path(name).expanduser()
    if not (folder / _RECORD).exists():
        raise UserError(
            f"{name} isn't a VAE: give a folder that `carla-tf train_vae` printed, or one of "
            f"{', '.join(sorted(shipped))}."
        )
    record = _read(folder)
    task = protocol.restore(record["task"])
    recipe = record["recipe"]
    vae = Vae(task.needed_image_shape("A VAE"), recipe["architecture"], recipe["latents"])
    _load_weights(vae, folder)
    return vae, task
