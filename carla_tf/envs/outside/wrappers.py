"""Gymnasium wrappers, given by name so that an export can record them."""

import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium

from carla_tf.errors import UserError

Listed = Sequence[Any] | None
_FOR_TRAINING_ONLY = "terminal_on_life_loss"  # A score is of whole games.


def entries(listed: Listed, setting: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in listed if isinstance(listed, list | tuple) else [listed] * (listed is not None):
        match [entry, {}] if isinstance(entry, str) and entry is not listed else entry:
            case [str(path), Mapping() as arguments]:
                yield path, dict(arguments)
            case _:
                raise UserError(
                    f"{setting} must be a list of 'module:Class' or ('module:Class', arguments), "
                    "as in [('gymnasium.wrappers:FrameStackObservation', {'stack_size': 4})]."
                )


def applied(
    env: gymnasium.Env[Any, Any], listed: Listed, training: bool
) -> gymnasium.Env[Any, Any]:
    for path, arguments in entries(listed, "GymTask.wrappers"):
        if not training:
            arguments.pop(_FOR_TRAINING_ONLY, None)
        try:
            kind = pkgutil.resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(f"Can't load the wrapper {path}: {error}") from error
        if not (isinstance(kind, type) and issubclass(kind, gymnasium.Wrapper)):
            raise UserError(f"{path} isn't a subclass of gymnasium.Wrapper.")
        try:
            # JSON has made lists of tuples, and wrappers ask for shapes as tuples.
            env = kind(
                env,
                **{
                    k: tuple(v) if "shape" in k and isinstance(v, list) else v
                    for k, v in arguments.items()
                },
            )
        except (gymnasium.error.Error, AssertionError, TypeError, ValueError) as error:
            raise UserError(f"Can't apply the wrapper {path}: {error!r}") from error
    return env
