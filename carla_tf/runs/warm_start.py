"""Starts a network from another model's weights."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from carla_tf import checkpoints, resources, variables
from carla_tf.errors import UserError
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.runs.locate import locate
from carla_tf.runs.run_folder import RunFolder
from carla_tf.serving.policy import Policy

_ENCODER = ("encoder/", "code_encoder/", "normaliser/")
_HEADS = ("policy_head/", "value_head/")
_SHOWN = 4


def _weights(policy: Policy, folder: Path) -> dict[str, np.ndarray]:
    if isinstance(policy.weights, Mapping):
        return {name: variable.numpy() for name, variable in policy.weights.items()}
    if (run := RunFolder(folder.parent)).exists and (stored := checkpoints.newest(run.checkpoints)):
        return {
            k.removeprefix("network/"): v for k, v in stored.items() if k.startswith("network/")
        }
    raise UserError(f"The export in {folder} doesn't name its weights. Give its run's folder.")


def load(network: ActorCritic, model: str, part: str) -> dict[str, Any]:
    """Returns a record of the parent."""
    folder = locate(model)
    policy = Policy.load(folder)
    prefixes = _ENCODER if part == "encoder" else (*_ENCODER, *_HEADS)
    theirs: dict[str, np.ndarray]
    ours: dict[str, Any]
    theirs, ours = (
        {name: value for name, value in side.items() if name.startswith(prefixes)}
        for side in (_weights(policy, folder), variables.named(network))
    )
    if misfits := checkpoints.misfits(theirs, ours):
        lines = misfits[:_SHOWN] + [f"and {len(misfits) - _SHOWN} more"] * (len(misfits) > _SHOWN)
        hint = f"Its agent is {policy.record['agent']}."
        if all(line.startswith(_HEADS) for line in misfits):
            hint = "Its encoder does: --gin_param=\"Experiment.init_part='encoder'\"."
        raise UserError("\n  ".join([f"{model} doesn't fit this run. {hint}", *lines]))
    if all(name.startswith("normaliser/") for name in ours):
        raise UserError("This agent's encoder has no weights here. Start from all of the model.")
    digest = hashlib.sha256()
    for name in sorted(ours):
        ours[name].assign(theirs[name])
        digest.update(theirs[name].tobytes())
    is_shipped = folder.is_relative_to(resources.MODELS_DIR)
    return {
        "model": model if is_shipped else str(Path(model).expanduser().resolve()),
        "agent": policy.record["agent"],
        "part": part,
        "weights_sha256": digest.hexdigest(),
    }
