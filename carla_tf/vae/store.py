"""Finds a trained VAE among the shipped and cached ones, or trains and caches it."""

import dataclasses
import hashlib
import json
import logging
import zipfile
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from carla_tf import files, resources
from carla_tf.envs.factory import Task, task_from_settings
from carla_tf.envs.interventions import ColourIntervention
from carla_tf.envs.task import GridTask
from carla_tf.errors import UserError
from carla_tf.vae import data
from carla_tf.vae.models import Vae
from carla_tf.vae.pretraining import pretrain
from carla_tf.vae.recipe import Pretraining, VaeRecipe

_LOG = logging.getLogger(__name__)
_RECORD, _WEIGHTS = "vae.json", "weights.npz"


def _describe(value: Any) -> Any:
    """Settings as JSON, with 1 and 1.0 alike."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"kind": type(value).__name__, **_describe(fields)}
    if isinstance(value, dict):
        return {key: _describe(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _appearance(task: Task, schedule: Pretraining) -> dict[str, Any]:
    """The task's settings that show in the VAE's frames."""
    settings = task.settings()
    if not isinstance(task, GridTask):
        # An outside environment can be edited and keep its id, so sample what it looks like.
        sample = data.gather(task, schedule.data, 200, seed=0).images
        return {**settings, "frames": hashlib.sha256(sample.tobytes()).hexdigest()}
    settings["contexts"] = {key: settings["contexts"][key] for key in ("contexts", "subdivs")}
    unseen = ("_reward", "max_steps") if schedule.data == "random" else ("_reward",)
    return {key: value for key, value in settings.items() if not key.endswith(unseen)}


@dataclasses.dataclass(frozen=True)
class VaeOrder:
    """Everything that a pretrained VAE's weights depend on."""

    recipe: VaeRecipe
    task: Task
    intervention: ColourIntervention | None = None

    @property
    def schedule(self) -> Pretraining:
        if not isinstance(self.recipe.schedule, Pretraining):
            raise UserError("An online VAE learns only beside its agent: use `carla-tf train`.")
        return self.recipe.schedule

    def _settings(self) -> dict[str, Any]:
        recipe = _describe(self.recipe)
        del recipe["fine_tune"]
        return {"recipe": recipe, "intervention": _describe(self.intervention)}

    def key(self) -> str:
        settings = {**self._settings(), "task": _describe(_appearance(self.task, self.schedule))}
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]

    def fulfil(self, vae: Vae, show_progress: bool = True) -> Path:
        """Gives the untrained `vae` its weights, and returns the folder that holds them."""
        key = self.key()
        if shipped := shipped_folder(key):
            _LOG.info("Using the shipped VAE %s.", shipped.name)
            _load_weights(vae, shipped)
            return shipped
        folder = cached_folder(key)
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder.with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            _LOG.info("Another process is training this VAE; waiting for it.")
            lock.acquire()
        try:
            if folder.is_dir():
                _LOG.info("Using the cached VAE in %s.", folder)
                _load_weights(vae, folder)
            else:
                self._train(vae, key, show_progress)
        finally:
            lock.release()
        return folder

    def _train(self, vae: Vae, key: str, show_progress: bool) -> None:
        folder, schedule = cached_folder(key), self.schedule
        _LOG.info("Training a VAE, which later runs will find in %s.", folder)
        frames = data.gather(
            self.task, schedule.data, schedule.frames, self.recipe.seed, self.intervention
        )
        checkpoint_dir = folder.with_suffix(".checkpoints")
        pretrain(vae, self.recipe, frames.images, checkpoint_dir, show_progress)
        record = {"format_version": files.FORMAT_VERSION, "key": key, **self._settings()}
        with files.replacing(folder) as draft:
            files.write_json(draft / _RECORD, {**record, "task": self.task.settings()})
            np.savez(draft / _WEIGHTS, *(weight.numpy() for weight in vae.weights))
        files.remove(checkpoint_dir)


def shipped_folder(key: str) -> Path | None:
    folders = resources.shipped_vaes().values()
    return next((f for f in folders if files.read_versioned(f / _RECORD)["key"] == key), None)


def cached_folder(key: str) -> Path:
    return resources.cache_dir() / "vaes" / key


def _load_weights(vae: Vae, folder: Path) -> None:
    files.read_versioned(folder / _RECORD)
    try:
        with np.load(folder / _WEIGHTS, allow_pickle=False) as stored:
            for index, weight in enumerate(vae.weights):
                weight.assign(stored[f"arr_{index}"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"The VAE in {folder} is damaged ({error}). Delete that folder to train it again."
        ) from error


def load(name: str | Path) -> tuple[Vae, Task]:
    """A stored VAE, by its folder or its shipped name, and the task that it learned from."""
    shipped = resources.shipped_vaes()
    folder = Path(name) if Path(name, _RECORD).exists() else shipped.get(str(name))
    if folder is None:
        raise UserError(
            f"{name} isn't a VAE: give a folder that `carla-tf train_vae` printed, or one of "
            f"{', '.join(sorted(shipped))}."
        )
    record = files.read_versioned(folder / _RECORD)
    task = task_from_settings(record["task"])
    vae = Vae(task.image_shape, record["recipe"]["architecture"], record["recipe"]["latents"])
    _load_weights(vae, folder)
    return vae, task
