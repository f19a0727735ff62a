"""What a VAE's code knows: reconstruction, context probes and disentanglement."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from carla_tf import tensors
from carla_tf.envs.protocol import FullTruth, GroundTruth
from carla_tf.evaluation.representation import classifiers, disentanglement
from carla_tf.vae.models import Vae

Encode = Callable[[np.ndarray], np.ndarray]
_BATCH = 250
_SEQUENCE_LENGTH = 4


def encoder_of(vae: Vae) -> Encode:
    """From any number of uint8 frames to their posterior means."""
    spec = tf.TensorSpec([None, *vae.image_shape], tf.uint8)
    mean = tensors.graph(lambda frames: vae.encoder(tensors.to_unit(frames))).get_concrete_function(
        spec
    )
    return lambda images: np.concatenate(
        [
            mean(tf.constant(images[start : start + _BATCH]))
            for start in range(0, len(images), _BATCH)
        ]
    )


def reconstruction(vae: Vae, images: np.ndarray, seed: int) -> dict[str, float]:
    measure = tensors.graph(vae.error_and_kl)
    batches = images[: len(images) // _BATCH * _BATCH].reshape(-1, _BATCH, *vae.image_shape)
    error, kl = np.mean([measure(b, tf.constant([seed, i])) for i, b in enumerate(batches)], axis=0)
    return {"error": float(error), "kl": float(kl)}


def context_probes(encode: Encode, truth: GroundTruth, seed: int) -> dict[str, float | None]:
    """Accuracy at naming the context on held-out frames: all of them, and the identifiable ones."""
    codes, labels = encode(truth.images), truth.contexts
    steps, count = max(len(labels) // 10, 200), len(labels) // 2
    mlp = classifiers.network(classifiers.mlp, seed, steps, 5e-3)
    lstm = classifiers.network(classifiers.lstm, seed, steps // 2, 1e-2)
    with ThreadPoolExecutor(1) as other_core:
        linear_hits = other_core.submit(
            classifiers.held_out_hits, classifiers.linear, codes, labels
        )
        mlp_hits = classifiers.held_out_hits(mlp, codes, labels)
    results: dict[str, float | None] = {}
    for name, hits in (("linear", linear_hits.result()), ("mlp", mlp_hits)):
        results[f"{name}_probe"] = float(hits.mean())
        if isinstance(truth, FullTruth):
            among = hits[truth.identifiable[-len(hits) :]]
            results[f"{name}_probe_identifiable"] = float(among.mean()) if len(among) else None
    if not isinstance(truth, FullTruth):
        return results
    walks = np.stack([encode(frames) for frames in truth.walks(count, _SEQUENCE_LENGTH, seed)], 1)
    hits = classifiers.held_out_hits(lstm, walks, labels[:count])
    return {**results, "lstm_probe": float(hits.mean())}


def disentanglement_scores(encode: Encode, scenes: Any, count: int, seed: int) -> dict[str, float]:
    def represent(factors: np.ndarray) -> np.ndarray:
        return encode(scenes.render(factors))

    factors = scenes.sample(count)
    return {
        "beta_vae_score": disentanglement.beta_vae_score(
            represent, scenes.sample, scenes.alter, count, seed
        ),
        "mig": disentanglement.mutual_information_gap(represent(factors), factors),
    }
