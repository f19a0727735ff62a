"""Runs every measurement on a VAE."""

from pathlib import Path

from carla_tf.envs.protocol import FullTruth, Task
from carla_tf.errors import check_count
from carla_tf.evaluation.representation import pictures
from carla_tf.vae import store
from carla_tf.vae.models import Vae

_RECONSTRUCTED = 5000
_FRESH_SEEDS = -1  # A VAE's own seed is never negative, so probes never see its training frames.


def check_frames(name: str, count: int, task: Task) -> None:
    check_count(name, count, 500, 1_000_000)
    store.check_frames(task, "random", count)


def measure(
    vae: Vae, task: Task, count: int, seed: int, picture_dir: Path | None = None
) -> dict[str, float | None]:
    """The reconstruction and, where the task knows what lies behind a frame, what the code has."""
    from carla_tf.evaluation.representation import probes  # scikit-learn is slow to import.

    check_frames("frames", count, task)
    truth = task.ground_truth(count, _FRESH_SEEDS - seed)
    images = truth.images if truth else task.sample_frames("random", count, _FRESH_SEEDS - seed)
    if picture_dir:
        picture_dir.mkdir(parents=True, exist_ok=True)
        pictures.reconstructions(vae, images).save(picture_dir / "reconstructions.png")
        pictures.traversals(vae, images).save(picture_dir / "traversals.png")
    results: dict[str, float | None] = {**probes.reconstruction(vae, images[:_RECONSTRUCTED], seed)}
    if truth:
        encode = probes.encoder_of(vae)
        results.update(probes.context_probes(encode, truth, seed))
    if isinstance(truth, FullTruth):
        results.update(probes.disentanglement_scores(encode, truth.scenes(seed), count // 5, seed))
    return results
