"""What the benchmark times, and the targets."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from carla_tf.benchmark import races, timings
from carla_tf.envs.grid.families import FAMILIES

GROUPS = ("peer", "races", "commands", "features", "growth", "families")
Timing = Callable[[], Iterator[float]]


@dataclasses.dataclass(frozen=True)
class Case:
    group: str
    unit: str
    ours: Timing
    peer: Timing | None = None
    times_the_peer: float | None = None  # The least that is wanted.
    at_most: float | None = None


def _training(group: str, *arguments: str, **options: str) -> Case:
    return Case(group, "steps/s", partial(timings.training, *arguments, **options))


def _beside(case: Case, target: float | None, setup: str = "papers/cam") -> Case:
    return Case("peer", case.unit, case.ours, partial(timings.peer, setup), target)


def _race(task: str, target: float) -> Case:
    return Case("races", "s", partial(races.ours, task), partial(races.peers, task), target)


def _evaluation(group: str, *arguments: Any) -> Case:
    return Case(group, "s", partial(timings.evaluation, *arguments))


def _command(*lines: str, at_most: float | None = None) -> Case:
    return Case("commands", "s", partial(timings.command, *lines), at_most=at_most)


def _grid(group: str, batch_size: int = 4096, **settings: Any) -> Case:
    return Case(group, "steps/s", partial(timings.batched_env, batch_size, **settings))


def _frames(timing: Callable[..., Iterator[float]], *arguments: Any) -> Case:
    return Case("features", "frames/s", partial(timing, *arguments))


_TRAIN = "train --root_dir=run"
_SWEEP = "sweep --root_dir=runs --seeds=0,1 --steps=40000"
_MINIGRID = "MiniGrid-DoorKey-6x6-v0"

CASES = {
    "ppo_nc": _beside(_training("", "nc", "papers/cam"), 2.5),
    "ppo_cam": _beside(_training("", "cam", "papers/cam"), 2.2),
    "reinforce_nc": _beside(_training("", "nc", "papers/carla"), 2),
    "ppo_minigrid": _beside(_training("", "nc", "papers/cam", env=_MINIGRID), 2, "minigrid"),
    "ppo_atari": _beside(_training("", "nc", "tasks/atari"), 2, "atari"),
    "batched_env": _beside(_grid(""), 1000),
    "solve_cartpole": _race("CartPole-v1", 2),
    "solve_pendulum": _race("Pendulum-v1", 2),
    "solve_causal_train": _race(races.GRID, 4),
    "train_command": _command(_TRAIN),
    "train_memory": Case(
        "commands", "MB", partial(timings.command, _TRAIN, memory=True), at_most=2000
    ),
    "train_role_filler_command": _command(f"{_TRAIN} --contexts=shapes:8", at_most=120),
    "evaluate_command": _command("evaluate --model=relational"),
    "export_command": _command("export --model=relational --output=out"),
    "export_tflite_command": _command("export --model=relational --output=out --format=tflite"),
    "probe_command": _command("probe --vae=carla90"),
    "sweep_command": _command(_SWEEP),
    "report_command": _command(_SWEEP, "report runs"),
    "help": _command("train --help", at_most=1),
    "list": _command("list", at_most=1),
    "mistyped_flag": _command("train --mistyped", at_most=1),
    "ppo_relational": _training("features", "relational"),
    "ppo_role_filler": _training("features", "role_filler"),
    "ppo_inferring": _training("features", "inferring"),
    "ppo_vectors": _training("features", "nc", env="CartPole-v1"),
    "ppo_continuous": _training("features", "nc", env="Pendulum-v1"),
    "gymnasium_env": Case("features", "steps/s", timings.gymnasium_env),
    "vae_training": _frames(timings.vae_training),
    "serve_batch_1": _frames(timings.serving, "relational", 1),
    "serve_batch_1000": _frames(timings.serving, "relational", 1000),
    "serve_litert": _frames(timings.lite_serving, "relational"),
    "evaluate_trained": _evaluation("features", "relational", "carla90", 50),
    "evaluate_untrained": _evaluation("features", "untrained nc", "carla90", 50),
    "evaluate_function": Case("features", "s", timings.function_evaluation),
    "ppo_10x_envs": _training("growth", "relational", "Experiment.num_envs=1280"),
    "ppo_10x_grid_area": _training("growth", "relational", "GRID_SIZE=19"),
    "ppo_25x_contexts": _training("growth", "relational", "GridTask.contexts='random_colours'"),
    "batched_env_10x": _grid("growth", 40960),
    "evaluate_10x_episodes": _evaluation("growth", "relational", "carla90", 500),
    **{f"{x}:{n}": _grid("families", contexts=f"{x}:{n}") for x in FAMILIES for n in (8, "all")},
    "offset": _grid("families", offset=4),
    "random_floor": _grid("families", random_floor=True),
}
