"""Picks the command, parses its flags, and turns expected failures into short messages."""

import gc
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from absl import app, flags
from absl import logging as absl_logging

import carla_tf
from carla_tf.errors import UserError, run_reporting_errors, unknown

COMMANDS = {
    "train": "train an agent, score it and export it; run it again to resume",
    "evaluate": "score a model on any contexts",
    "keep_scores": "score any policy as `train` would, for reports",
    "export": "write a model as a SavedModel or for LiteRT",
    "train_vae": "train and cache a VAE",
    "probe": "measure what a VAE's code knows",
    "sweep": "train agents x seeds x settings, locally or on Ray",
    "report": "turn runs into a page, figures and tables",
    "archive": "keep runs' results as a few small CSV files, for reports",
    "play": "play with the keyboard, or record a model as a GIF",
    "benchmark": "time the library beside Stable-Baselines3",
    "list": "show the agents, tasks, suites and shipped models",
}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Tracing makes many that last.
_HELP = ("--help", "-help", "-h", "--helpshort", "--helpfull", "help")


def _overview() -> str:
    lines = "\n".join(f"  {name:<11} {summary}" for name, summary in COMMANDS.items())
    return (
        "Contextual reinforcement learning from pixels.\n\n"
        f"Usage: carla-tf COMMAND [FLAGS]\n\n{lines}\n\n"
        "`carla-tf COMMAND --help` shows a command's flags and an example."
    )


def _parse(command: ModuleType, values: flags.FlagValues, arguments: Sequence[str]) -> list[str]:
    try:
        _, *operands = values(["carla-tf", *arguments])
    except flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{name}" for name in values)) from None
    except flags.Error as error:
        raise UserError(f"{str(error).rstrip('.')}. See --help.") from None
    if operands and not getattr(command, "TAKES_OPERANDS", False):
        raise UserError(f"Unexpected argument {operands[0]!r}. Write flags as --name=value.")
    for name in values:
        if values[name].present and values[name].value == "":
            raise UserError(f"--{name} is empty. Give it a value, or drop it.")
    for name in getattr(command, "REQUIRED", ()):
        if values[name].value is None:
            raise UserError(f"--{name} is required: {values[name].help}")
    return operands


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments:
        print(_overview(), file=sys.stderr)
        return UserError.exit_status
    name, *rest = arguments
    if name in (*_HELP, "--version"):
        print(_overview() if name in _HELP else f"carla-tf {carla_tf.__version__}")
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = importlib.import_module(f"carla_tf.cli.{name}")
    values = flags.FlagValues()
    command.define(values)
    if any(argument in _HELP[:-1] for argument in rest):
        print(command.__doc__)
        for flag in (values[flag_name] for flag_name in values):
            default = f" Default: {flag.default}." if type(flag.default) in (int, str) else ""
            text = flag.help.partition(";\n")[0]  # absl adds its own note to repeatable flags.
            print(flags.text_wrap(f"--{flag.name}: {text}{default}", 100, " " * 6, "  "))
        return 0
    operands = _parse(command, values, rest)
    return (
        command.run(values, operands)
        if getattr(command, "TAKES_OPERANDS", False)
        else command.run(values)
    ) or 0


def execute(arguments: Sequence[str]) -> int:
    """Runs one command line, and returns its exit status."""
    return run_reporting_errors(lambda: _dispatch(arguments))


def main(*command: str) -> None:
    """The `carla-tf` program; the launchers name their `command`."""
    arguments = [*command, *sys.argv[1:]]

    def run(_: Sequence[str]) -> int:
        absl_logging.set_verbosity(absl_logging.WARNING)
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        status = execute(arguments)
        gc.freeze()  # Spares the exit a search of TensorFlow's objects.
        return status

    # Each command parses its own flags, so absl's global ones see none.
    app.run(run, argv=sys.argv[:1])
