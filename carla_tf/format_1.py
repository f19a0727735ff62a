"""Migrations from format 1. Each passes what is already in a later format through."""

import collections
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_OBJECT_GRAPH, _VALUE = "_CHECKPOINTABLE_OBJECT_GRAPH", "/.ATTRIBUTES/VARIABLE_VALUE"
_OPTIMIZERS = {
    "optimizers/adam": "optimizers/0",
    "optimizers/policy": "optimizers/0",
    "optimizers/value": "optimizers/1",
}
# The order in which format 1 numbered the leaves of each nest that it stored.
_GRID = ("board", "position", "direction", "context", "steps")
_LEAVES = {
    "episodes": (*_GRID, "colour_maps", "memory", "reward", "length"),
    "objective_state": ("average_error", "multiplier"),
    "latest": ("vae_error", "vae_kl"),
}


def _numbered_keys(names: Sequence[str]) -> dict[str, str]:
    """Format 1's key for each of `names` that it numbered. Moments come in the weights' order."""
    keys: dict[str, str] = {}
    moments: collections.Counter[str] = collections.Counter()
    nests = collections.defaultdict(list)
    for name in names:
        if match := re.fullmatch(r"(optimizers/\w+|(?:\w+/)?learner/adam)/(.+)", name):
            moments[match[1]] += match[2] != "steps"
            part = "_iterations" if match[2] == "steps" else f"_variables/{moments[match[1]]}"
            keys[name] = f"{_OPTIMIZERS.get(match[1], match[1])}/keras_optimizer/{part}"
        elif match := re.fullmatch(
            r"(episodes|.*learner/objective_state|online_vae/latest)/.+", name
        ):
            nests[match[1]].append(name)
    for nest, members in nests.items():
        by_leaf = {name.rpartition("/")[2]: name for name in members}
        # A user's own objective had a dict, numbered in sorted order. Memory was always stored.
        known = _LEAVES[nest.rpartition("/")[2]]
        order = known if nest == "episodes" or set(known) <= set(by_leaf) else sorted(by_leaf)
        for index, leaf in enumerate(leaf for leaf in order if leaf in (*by_leaf, "memory")):
            keys[by_leaf.get(leaf, "")] = f"{nest}/leaves/{index}"
    return keys


def named_checkpoint(stored: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, Any]:
    """A checkpoint's tensors by today's `names`."""
    if _OBJECT_GRAPH not in stored:
        return dict(stored)
    renamed = {key: name for name, key in _numbered_keys(names).items()}
    named = {}
    for key, value in stored.items():
        path = re.sub(r"\.([.S])", lambda m: "/" if m[1] == "S" else ".", key.removesuffix(_VALUE))
        name = renamed.get(path, path)
        if name and key != _OBJECT_GRAPH and not path.endswith("keras_optimizer/_learning_rate"):
            named[name] = value
    return named


def named_vae_weights(stored: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, Any]:
    """A VAE's weights by today's `names`, which are in the order that format 1 numbered."""
    if "arr_0" not in stored:
        return dict(stored)
    return {name: stored[f"arr_{index}"] for index, name in enumerate(names)}


def test_tasks(export: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only suites as tests."""
    if "test_tasks" in export:
        return export["test_tasks"]
    return {suite["name"]: {"contexts": suite} for suite in export["test_suites"]}


def export_record(record: dict[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 didn't say how much memory a frame needs."""
    if record["format_version"] > 1:
        return record
    task, pixels = record["task"], inputs["image"].shape[1] * inputs["image"].shape[2]
    patches = pixels // task.get("tile_size", 8) ** 2
    return {
        **{key: value for key, value in record.items() if key != "test_suites"},
        "test_tasks": test_tasks(record),
        "num_contexts": len(task["contexts"]["contexts"]) if "contexts" in task else None,
        "bytes_per_frame": 64 * pixels + 16 * patches**2,
    }


def run_record(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one default agent for every task, and recorded no code."""
    return {"default_agent": "relational", "code": None, "earlier_code": [], **record}


def sweep_record(record: dict[str, Any]) -> dict[str, Any]:
    return {"default_agent": "relational", **record}
