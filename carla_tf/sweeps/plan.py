"""Which runs a sweep consists of."""

import ast
import dataclasses
import hashlib
import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from carla_tf import files, resources, yaml_files
from carla_tf.config.bindings import Configuration
from carla_tf.config.settings import GinFile, Settings
from carla_tf.errors import UserError, check_count, unknown

MAX_RUNS = 10_000
_NAME_BYTES = 255  # What file systems allow.
_TEXT_LISTS = ("gin_files", "gin_params", "vary")
_SETTING_KEYS = ("agent", "contexts", "env", "steps", *_TEXT_LISTS)
_PLAN_KEYS = ("about", "seeds", "variants", *_SETTING_KEYS)

Vary = Mapping[str, Sequence[Any]] | Sequence[str]
Changes = Mapping[str, Any]  # Fields of `Settings` and, in a plan, "vary".


def _file_names(value: Any) -> Iterator[str]:
    if isinstance(value, str) and os.path.isfile(os.path.expanduser(value)):  # noqa: PTH111, PTH113 (these never raise)
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _file_names(item)


@dataclasses.dataclass(frozen=True)
class Job:
    name: str  # The run's folder, within the sweep's.
    settings: Settings

    def fingerprint(self) -> str:
        """Changes whenever the settings do, or a file that they include or name."""
        configuration = Configuration()
        self.settings.add_to(configuration)
        values = [configuration.filled(x.value) for x in configuration.bindings.values()]
        parts = [
            list(configuration.bindings),
            values,
            [x.format() for x, _ in configuration.imports],
        ]
        named = [(name, Path(name).expanduser().read_bytes()) for name in _file_names(values)]
        return hashlib.sha256(repr([parts, named]).encode()).hexdigest()


@dataclasses.dataclass(frozen=True)
class Plan:
    variants: Mapping[str, Changes]
    seeds: Sequence[int] = (0, 1, 2)
    common: Changes = dataclasses.field(default_factory=dict)
    about: str = ""
    names_runs: bool = False  # Whether a variant's label replaces its agent's name in reports.

    def with_seeds(self, seeds: Sequence[int] | None) -> Plan:
        if seeds is not None and not isinstance(seeds, list | tuple | range):
            raise UserError(f"seeds must be a list of whole numbers, not {seeds!r}.")
        return self if seeds is None else dataclasses.replace(self, seeds=seeds)


def shipped_plans() -> dict[str, Path]:
    return {path.stem: path for path in sorted((resources.GIN_DIR / "sweeps").glob("*.yaml"))}


def _checked(mapping: Any, keys: Sequence[str], place: str) -> Changes:
    if not isinstance(mapping, Mapping):
        raise UserError(f"{place} must be a mapping with some of the keys {', '.join(keys)}.")
    for key, value in mapping.items():
        if key not in keys:
            raise UserError(f"{place}: {unknown('key', key, keys).message}")
        if key in (*_TEXT_LISTS, "seeds") and not isinstance(value, list):
            raise UserError(f"{place}: {key} must be a list, even of one.")
        if key in _TEXT_LISTS and not all(isinstance(item, str) for item in value):
            example = "'NOISE=[0, 8]'" if key == "vary" else "'NOISE=8'"
            raise UserError(f"{place}: each of {key} must be text, such as {example}.")
        if key in ("agent", "env") and not isinstance(value, str | None):
            raise UserError(
                f"{place}: {key} must be one name. Give each {key} a variant of its own."
            )
    numbers = {"steps": yaml_files.whole, "seeds": lambda seeds: list(map(yaml_files.whole, seeds))}
    return {key: numbers[key](value) if key in numbers else value for key, value in mapping.items()}


def read_plan(name: str) -> Plan:
    path = Path(name) if Path(name).suffix else shipped_plans().get(name)
    if path is None:
        raise unknown("sweep", name, shipped_plans())
    document = _checked(yaml_files.parse(files.read_text(path), path), _PLAN_KEYS, str(path))
    variants = document.get("variants")
    if not isinstance(variants, Mapping) or not variants:
        raise UserError(f"{path}: 'variants' must map each variant's name to its settings.")
    return Plan(
        {
            k: _checked(v or {}, _SETTING_KEYS, f"{path}, variant {k!r}")
            for k, v in variants.items()
        },
        document.get("seeds", Plan.seeds),
        {key: document[key] for key in _SETTING_KEYS if key in document},
        str(document.get("about", "")),
        names_runs=True,
    )


def plan_for(agents: Sequence[GinFile]) -> Plan:
    variants = {Path(agent).stem: {"agent": agent} for agent in agents}
    if len(variants) < len(agents):
        raise UserError("--agents names an agent twice, or two files with one name.")
    return Plan(variants)


def choose(agents: Sequence[GinFile], plan: GinFile | None) -> Plan | None:
    if isinstance(agents, str | os.PathLike):
        raise UserError("agents must be a list, even of one.")
    if plan and agents:
        raise UserError("--agents has no effect with --plan, which lists its own.")
    return read_plan(os.fspath(plan)) if plan else plan_for(agents) if agents else None


def _axes(vary: Vary) -> list[list[str]]:
    if isinstance(vary, str):
        raise UserError("vary must map gin names to their values: {'NOISE': [0, 8]}.")
    if not isinstance(vary, Mapping):
        return list(map(_alternatives, vary))
    axes = []
    for name, values in vary.items():
        if np.ndim(np.array(values, object)) == 0 or not len(values):
            raise UserError(f"vary[{name!r}] must be a list of values, not {values!r}.")
        plain = (x.item() if isinstance(x, np.generic) else x for x in values)
        # gin's references and macros are the text that isn't quoted.
        axes.append([f"{name}={x if str(x).startswith(('@', '%')) else repr(x)}" for x in plain])
    return axes


def _alternatives(text: str) -> list[str]:
    """'NOISE=[0, 8]' to ['NOISE=0', 'NOISE=8']."""
    name, _, values = (part.strip() for part in text.partition("="))
    # gin's references aren't Python, so they are masked while the list is split.
    try:
        tree = ast.parse(re.sub("[@%]", "_", values), mode="eval").body
    except SyntaxError:
        tree = None
    if not isinstance(tree, ast.List) or not tree.elts:
        raise UserError(f"vary: {text!r} must look like 'NOISE=[0, 8]'.")
    return [f"{name}={ast.get_source_segment(values, element)}" for element in tree.elts]


def _last_word(*layers: Vary) -> list[list[str]]:
    """Where two layers vary one name, the later one's values replace the other's."""
    axes: list[list[str]] = []
    for later in map(_axes, layers):
        names = {axis[0].partition("=")[0] for axis in later}
        axes = [axis for axis in axes if axis[0].partition("=")[0] not in names] + later
    return axes


def _merge(*layers: Changes) -> Settings:
    merged: dict[str, Any] = {"gin_files": [], "gin_params": []}
    for layer in layers:
        for key, value in layer.items():
            if value is not None and key != "vary":
                merged[key] = [*merged[key], *value] if key.startswith("gin_") else value
    return Settings(**merged)


def jobs_of(plan: Plan, vary: Vary, changes: Changes) -> list[Job]:
    """One seed of every variant comes first, so that early results cover them all."""
    axes = {
        label: _last_word(plan.common.get("vary", ()), variant.get("vary", ()), vary)
        for label, variant in plan.variants.items()
    }
    if len(set(map(str, plan.seeds))) < len(plan.seeds):
        raise UserError("A seed is listed twice.")
    runs = len(plan.seeds) * sum(math.prod(map(len, x)) for x in axes.values())
    check_count("The number of runs", runs, 1, MAX_RUNS)
    jobs: dict[str, Job] = {}
    points = [(label, x) for label in plan.variants for x in itertools.product(*axes[label])]
    for seed, (label, chosen) in itertools.product(plan.seeds, points):
        naming = [f"Experiment.name={label!r}"] if plan.names_runs else []
        own = {"seed": seed, "gin_params": [*naming, *chosen]}
        settings = _merge(plan.common, plan.variants[label], changes, own)
        folder = re.sub(r"[^\w.=+-]+", "_", "_".join([label, *chosen])).strip("._")[:120] or "run"
        folder = folder.encode()[:_NAME_BYTES].decode(errors="ignore")
        name = f"{folder}/seed{seed}"
        if name.lower() in jobs:
            raise UserError(f"Two of the sweep's runs would share the folder {name}. Rename one.")
        jobs[name.lower()] = Job(name, settings)
    return list(jobs.values())
