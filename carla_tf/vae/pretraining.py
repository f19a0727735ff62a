"""Trains a VAE on a fixed set of frames, resumably."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from carla_tf import devices, interrupts, progress, tensors
from carla_tf.checkpoints import Checkpoints
from carla_tf.errors import TrainingDiverged
from carla_tf.tensors import Metrics
from carla_tf.vae.learner import VaeLearner
from carla_tf.vae.models import Vae
from carla_tf.vae.recipe import Pretraining, VaeRecipe
from carla_tf.variables import prefixed

_WARM_UP = 0.02


def descent(
    learner: VaeLearner, recipe: VaeRecipe, total: int
) -> Callable[[np.ndarray, tf.Tensor], Metrics]:
    """A graph that takes a step on each of several batches, the first being `first` of `total`."""
    assert isinstance(recipe.schedule, Pretraining)
    anneal = recipe.schedule.anneal

    def take_step(step: tf.Tensor, frames: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        done = tf.cast(step, tf.float32) / total
        scale = tf.minimum((done + 1 / total) / _WARM_UP, 1 - done) if anneal else 1.0
        rate = tf.convert_to_tensor(scale * recipe.learning_rate)
        return step + 1, learner.step(frames, tf.stack([recipe.seed, step]), done, rate)

    return tensors.graph(
        lambda batches, first: tensors.scan(take_step, first, batches)[1],
        devices.compiles_networks(),
    )


def batches(recipe: VaeRecipe, frames: int, epoch: int) -> np.ndarray:
    """The frames' numbers in each step of an epoch."""
    order = np.random.default_rng([recipe.seed, epoch]).permutation(frames)
    return order[: frames - frames % recipe.batch_size].reshape(-1, recipe.batch_size)


def pretrain(
    vae: Vae, recipe: VaeRecipe, images: np.ndarray, checkpoint_dir: Path, show_progress: bool
) -> None:
    assert isinstance(recipe.schedule, Pretraining)
    per_epoch = len(images) // recipe.batch_size
    total = per_epoch * recipe.schedule.epochs
    learner = VaeLearner(vae, recipe)
    descend = descent(learner, recipe, total)
    at_once = devices.steps_per_call(recipe.batch_size * images[0].nbytes)
    checkpoints = Checkpoints(checkpoint_dir, prefixed(learner=learner.state))
    step = first = checkpoints.restore() or 0
    with (
        interrupts.deferred() as stop,
        progress.bar("VAE", total, first, show=show_progress) as bar,
    ):
        while step < total and not stop:
            epoch, offset = divmod(step, per_epoch)
            if offset == 0 or step == first:
                order = batches(recipe, len(images), epoch)
            rows = order[offset : offset + at_once]
            found = descend(images[rows], tf.constant(step))
            if not (finite := np.isfinite(list(found.values())).all(0)).all():
                raise TrainingDiverged(
                    f"The VAE's loss stopped being finite at step {step + finite.argmin() + 1}. "
                    "Try a lower VaeRecipe.learning_rate."
                )
            step += len(rows)
            bar.set_postfix({k: float(v.numpy()[-1]) for k, v in found.items()}, refresh=False)
            bar.update(len(rows))
            if checkpoints.due():
                checkpoints.save(step)
        if stop:
            checkpoints.save(step)
