"""A stored model, a built-in player or anyone's policy, with the task that it is to play."""

import dataclasses
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from carla_tf import format_1, formats, resources, runtime, serving
from carla_tf.config import evaluated_task
from carla_tf.config.settings import Settings
from carla_tf.envs import protocol
from carla_tf.envs.protocol import Played, Scores, Task
from carla_tf.errors import UserError
from carla_tf.evaluation import episodes, records
from carla_tf.evaluation.outside_player import OutsidePlayer, seeded_torch
from carla_tf.evaluation.players import BUILT_IN_PLAYERS, Player
from carla_tf.runs.locate import locate

if TYPE_CHECKING:
    from carla_tf.serving.policy import Policy


@dataclasses.dataclass(frozen=True)
class Match:
    model: Any  # A `Policy`, a built-in player's name, or anyone's policy.
    task: Task
    greedy: bool
    trained_on: Task | None

    @property
    def policy(self) -> Policy | None:
        return self.model if _is_ours(self.model) else None

    @property
    def can_be_greedy(self) -> bool:
        return bool(self.policy) or hasattr(self.model, "predict")

    def _player(self) -> Player:
        if self.policy:
            from carla_tf.evaluation.policy_player import PolicyPlayer

            return PolicyPlayer(self.policy, self.task)
        if isinstance(self.model, str):
            return BUILT_IN_PLAYERS[self.model](self.task)
        return OutsidePlayer(self.model, self.task, self.greedy)

    def score(self, count: int, seed: int, record: Path | None = None) -> Scores:
        log = episodes.ActionLog()
        with seeded_torch(seed):
            played = episodes.evaluate(
                self._player(), self.task, count, seed, self.greedy, log if record else None
            )
        scores = episodes.scores_of(played, self.task, count, seed, self.greedy, self.trained_on)
        if record:
            records.write(record, self.task, scores, played, log.actions)
        return scores

    def film(self, count: int, seed: int) -> tuple[list[list[np.ndarray]], Played]:
        with seeded_torch(seed):
            return episodes.film(self._player(), self.task, count, seed, self.greedy)


def _resolved(model: Any) -> Any:
    """What `module:attribute` names. Anything else stays as it is."""
    named = isinstance(model, str) and re.fullmatch(r"([\w.]+):[^\W\d][\w.]*", model)
    if not named or named[1] == "shipped" or Path(model).exists():
        return model
    if named[1].endswith(".py"):
        raise UserError(f"Name the module, not its file: {model.replace('.py:', ':')}.")
    try:
        return pkgutil.resolve_name(model)
    except (ModuleNotFoundError, AttributeError, ValueError) as error:
        raise UserError(f"Can't load {model}: {error}. No folder has that name either.") from None


def _is_ours(model: Any) -> bool:
    """One can exist only once its module has been imported, and TensorFlow with it."""
    module = sys.modules.get("carla_tf.serving.policy")
    return module is not None and isinstance(model, module.Policy)


def arrange(
    model: Any, contexts: Any, env: str | None, greedy: bool, gin_params: Sequence[str]
) -> Match:
    """`contexts` may also name one of the model's own test tasks. Only our own models need
    TensorFlow, and mistakes in the arguments show before it is imported."""
    model = _resolved(model)
    is_name = isinstance(model, str | os.PathLike)
    built_in = resources.shipped_name(model, BUILT_IN_PLAYERS) if is_name else None
    if built_in and greedy:
        raise UserError(f"--greedy has no effect on the {built_in} player. Drop it.")
    if built_in or not (is_name or _is_ours(model)):
        task = evaluated_task.build({}, Settings(contexts=contexts, env=env, gin_params=gin_params))
        return Match(built_in or model, task, greedy, None)

    path = locate(model) if is_name else None
    record = formats.read_record(path / serving.RECORD) if path else model.record
    tests = format_1.test_tasks(record)
    own = isinstance(contexts, str) and contexts in tests and env is None
    if "env_id" in record["task"] and not own and (tests or "GymTask.test_" in str(gin_params)):
        env = env or record["task"]["env_id"]  # So that `contexts` names a variant.
    settings = Settings(contexts=None if own else contexts, env=env, gin_params=gin_params)
    runtime.start()
    from carla_tf.serving.policy import Policy

    task = evaluated_task.build({**record["task"], **(tests[contexts] if own else {})}, settings)
    policy = Policy.load(path) if path else model
    trained_on = protocol.restore(record["task"]) if contexts is not None else None
    return Match(policy, task, greedy, trained_on)
