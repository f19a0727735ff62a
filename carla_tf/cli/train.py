"""Trains an agent, scores it on each suite and exports it. The same command resumes a run.

carla-tf train --root_dir=runs/first
carla-tf train --root_dir=runs/cam --agent=cam --gin_file=papers/cam --seed=1
"""

from pathlib import Path

from absl import flags

import carla_tf
from carla_tf.cli import shared_flags
from carla_tf.evaluation.tables import score_table
from carla_tf.runs.run_folder import RunFolder

REQUIRED = ("root_dir",)


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "root_dir", None, "the run's folder: new, empty, or the run to resume.", values
    )
    flags.DEFINE_string(
        "agent",
        None,
        "a name from `carla-tf list`, or a gin file. Default: one that suits the task.",
        values,
    )
    shared_flags.task(values)
    flags.DEFINE_integer(
        "steps",
        None,
        "transitions to train on, rounded up to whole iterations.",
        flag_values=values,
    )
    flags.DEFINE_integer("seed", None, "the run's random seed. Default: 0.", flag_values=values)
    flags.DEFINE_string("init_from", None, "a run, export or shipped model to start from.", values)
    shared_flags.gin_files(values)
    shared_flags.gin_params(values)
    shared_flags.accept_code_changes(values)


def run(values: flags.FlagValues) -> None:
    evaluation = carla_tf.train(
        values.root_dir,
        agent=values.agent,
        contexts=values.contexts,
        env=values.env,
        steps=values.steps,
        seed=values.seed,
        init_from=values.init_from,
        gin_files=values.gin_file,
        gin_params=values.gin_param,
        accept_code_changes=values.accept_code_changes,
    )
    print(score_table(evaluation["suites"], evaluation.get("greedy")))
    for name, reason in evaluation["skipped"].items():
        print(f"{name} isn't scored. {reason}")
    print(f"\nSavedModel: {RunFolder(Path(values.root_dir)).model}")
