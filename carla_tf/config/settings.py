"""What a user asks for, and the configuration that it stands for."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from carla_tf.config.bindings import Binding, Configuration, Reference, Source, find_gin_file
from carla_tf.envs.grid.suites import SuiteSource, self_contained
from carla_tf.errors import UserError, check_count, check_seed

GinFile = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Stated:
    """The names that the user set, by where: each should have some effect."""

    by_flag: dict[str, str]  # A name's flag.
    by_file: dict[Path, list[str]]


@dataclasses.dataclass(frozen=True)
class Settings:
    """The shorthands of `carla-tf train`, then its gin files and bindings."""

    agent: GinFile | None = None
    contexts: SuiteSource | None = None
    env: str | None = None
    steps: int | None = None
    seed: int | None = None
    gin_files: Sequence[GinFile] = ()
    gin_params: Sequence[str] = ()
    init_from: GinFile | None = None

    def __post_init__(self) -> None:
        for name in ("gin_files", "gin_params"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise UserError(f"{name} must be a list, even of one.")
        if self.steps is not None:
            check_count("steps", self.steps)
        if self.seed is not None:
            check_seed("seed", self.seed)
        self.add_to(Configuration())  # So that mistakes show before TensorFlow's slow import.

    def _shorthands(self) -> dict[str, tuple[str, Any]]:
        """Each name's flag and value."""
        in_grid = self.env is None
        given: dict[str, tuple[str, Any, Callable[[Any], Any]]] = {
            "GridTask.contexts": ("--contexts", self.contexts if in_grid else None, self_contained),
            "GymTask.variant": ("--contexts", None if in_grid else self.contexts, str),
            "Experiment.init_from": ("--init_from", self.init_from, os.fspath),
            "GymTask.env_id": ("--env", self.env, str),
            "Experiment.steps": ("--steps", self.steps, int),
            "Experiment.seed": ("--seed", self.seed, int),
        }
        return {name: (flag, to(x)) for name, (flag, x, to) in given.items() if x is not None}

    def add_to(self, configuration: Configuration) -> Stated:
        agent = [] if self.agent is None else [find_gin_file(self.agent, "agents", "agent")]
        paths = [*agent, *map(find_gin_file, self.gin_files)]
        stated = Stated({}, {path: configuration.read_file(path) for path in paths})
        if self.env is not None:
            configuration.set(
                "Experiment.task", Binding(Reference("@GymTask()"), "--env", Source.FLAG)
            )
        shorthands = self._shorthands()
        for name, (flag, value) in shorthands.items():
            configuration.set(name, Binding(value, flag, Source.FLAG))
            stated.by_flag[name] = flag
        for text in self.gin_params:
            flag = f"--gin_param={text!r}"
            names = configuration.read(text.strip(), flag, Source.FLAG)
            if not names and not text.strip().startswith(("import", "from", "include")):
                raise UserError(f"{flag} sets nothing. Write NAME=VALUE.")
            for name in names:
                if name in shorthands:
                    raise UserError(f"{shorthands[name][0]} and {flag} both set {name}. Keep one.")
                stated.by_flag[name] = flag
        return stated
