"""Writes a trained network as a SavedModel that needs nothing but TensorFlow."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from carla_tf import files, formats, tensors, variables
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.serving import PARTS, RECORD
from carla_tf.serving.policy import Policy


def policy_of(network: ActorCritic, record: Mapping[str, Any]) -> Policy:
    """The network as it will be served. `record` says what it was trained on."""
    senses = network.senses_spec(None)
    unread = {"context": not network.reads_context, "first": not network.acts_on_first}
    specs = {name: spec for name, spec in senses.items() if not unread.get(name)}
    if "last_action" in specs:
        shape, dtype = [None, *network.actions.shape], specs["last_action"].dtype
        specs["last_action"] = tf.TensorSpec(shape, dtype, "last_action")
    if network.state_size:
        specs["state"] = tf.TensorSpec([None, network.state_size], tf.float32, "state")

    def serve(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        given = {"first": tf.fill(tf.shape(next(iter(inputs.values())))[:1], False), **inputs}
        if "last_action" in given:
            given["last_action"] = network.policy_head.from_own(given["last_action"])
        logits, value, state = network.step(network.precompute(given), inputs.get("state"))
        outputs = {**network.policy_head.served(logits), "value": value * network.reward_unit}
        return {**outputs, "state": state} if network.state_size else outputs

    signature = tensors.graph(serve).get_concrete_function(**specs)
    about: dict[str, Any] = {"bytes_per_frame": network.acting_bytes}
    if labels := network.context_labels:
        about["num_contexts"] = len(labels)
        about |= {} if isinstance(labels, range) else {"context_labels": list(labels)}
    inside = None
    if "image" in specs:
        inside = tensors.graph(network.inside).get_concrete_function(specs["image"])
        inside = inside if inside.structured_outputs else None
    return Policy(signature, inside, {**record, **about}, variables.named(network))


def keep_other_files(source: Path, draft: Path) -> None:
    """Copies whatever a user has added to the export in `source`, such as warm-up requests."""
    for path in source.rglob("*"):
        name = path.relative_to(source)
        if not any(name.is_relative_to(part) for part in PARTS) and not path.is_dir():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, draft / name)


def write(policy: Policy, folder: Path) -> None:
    # Tracking the variables alone spares the export Keras's tracing of every layer.
    root = tf.Module()
    root.weights = policy.weights
    tf.saved_model.save(root, str(folder), policy.signatures())
    formats.write_record(folder / RECORD, policy.record)


@contextlib.contextmanager
def saving(policy: Policy, path: Path) -> Iterator[Path]:
    """Yields the whole export in a draft folder, which replaces `path` on leaving."""
    with files.replacing(path) as draft:
        write(policy, draft)
        keep_other_files(path, draft)
        yield draft
