"""Anyone's policy as a player: a function of frames, or an object with SB3's `predict`."""

import contextlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from carla_tf.envs.actions import Choices
from carla_tf.envs.protocol import Round, Task
from carla_tf.errors import UserError
from carla_tf.evaluation.players import Player

_MOST_FRAMES, _MOST_BYTES = 256, 2**25  # In one call.
_KEYWORDS = ("state", "episode_start", "deterministic")


@contextlib.contextmanager
def seeded_torch(seed: int) -> Iterator[None]:
    """Lets a PyTorch policy's samples repeat, and leaves a training run's own draws alone."""
    if not (torch := sys.modules.get("torch")):
        yield
        return
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def _check_spaces(policy: Any, task: Task) -> None:
    seen, done = (getattr(policy, f"{side}_space", None) for side in ("observation", "action"))
    if seen is not None:
        task.check_others_space(seen)
    actions = task.actions
    ours = actions.count if isinstance(actions, Choices) else None, actions.shape
    if done is not None and (getattr(done, "n", None), done.shape) != ours:
        raise UserError(f"The policy acts in {done}, but {task.name} has {actions}.")


class OutsidePlayer(Player):
    """A state is the policy's own business, and can't be cut down to some of its rows. So one
    that returns a state keeps its batch, and sees an ended episode's last frame again."""

    def __init__(self, policy: Any, task: Task, greedy: bool) -> None:
        super().__init__(task)
        if isinstance(policy, type):
            raise UserError(f"{policy.__name__} is a class. Pass an instance of it.")
        self._act = getattr(policy, "predict", policy)
        if not callable(self._act):
            raise UserError(
                f"A {type(policy).__name__} can't be scored. Pass a model's name or folder, a "
                "function from frames to actions, or an object with `predict`."
            )
        _check_spaces(policy, task)
        taken = inspect.signature(self._act).parameters if self._act is not policy else {}
        takes_any = any(x.kind is x.VAR_KEYWORD for x in taken.values())
        self._keywords = [name for name in _KEYWORDS if takes_any or name in taken]
        self._greedy = greedy
        self._block = int(np.clip(_MOST_BYTES // np.prod(task.image_shape or 1), 1, _MOST_FRAMES))

    def begin(self, episodes: Round) -> None:
        super().begin(episodes)
        self._states: dict[int, Any] = {}  # By a block's first row.

    def act(
        self, rows: np.ndarray, step: int, rng: np.random.Generator, greedy: bool
    ) -> np.ndarray:
        actions = np.zeros((self._round.size, *self._actions.shape))
        if step and not self._states:
            blocks = np.split(rows, range(self._block, len(rows), self._block))
        else:
            starts = np.unique(rows // self._block) * self._block
            blocks = [np.arange(x, min(x + self._block, self._round.size)) for x in starts]
        for block in blocks:
            actions[block] = self._ask(block, step)
        return self._actions.from_own(actions[rows])

    def _ask(self, rows: np.ndarray, step: int) -> np.ndarray:
        values = self._states.get(rows[0]), np.full(len(rows), step == 0), self._greedy
        keywords = {k: v for k, v in zip(_KEYWORDS, values, strict=True) if k in self._keywords}
        answer = self._act(self._task.shown_to_others(self._round, rows), **keywords)
        if isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0]):
            answer, state = answer
            if state is not None and "state" not in self._keywords:
                raise UserError(
                    "The policy returned more than its actions. If that is its memory, give it "
                    "`predict(frames, state, episode_start, deterministic)`; if not, leave it out."
                )
            if state is not None:
                self._states[rows[0]] = state
        return self._checked(np.asarray(answer), len(rows))

    def _checked(self, actions: np.ndarray, count: int) -> np.ndarray:
        ours = self._actions
        if not isinstance(ours, Choices):
            fits = actions.size == count * ours.count and actions.dtype.kind in "uif"
            if not fits or not np.isfinite(actions).all():
                raise UserError(
                    f"The policy must return finite numbers of shape {(count, *ours.shape)}, not "
                    f"{actions.dtype} of shape {actions.shape}."
                )
            return ours.to_own(actions)
        if actions.shape not in ((count,), (count, 1)):
            is_scores = actions.shape == (count, ours.count)
            raise UserError(
                f"Given {count} frames, the policy must return {count} actions, not "
                f"{actions.dtype} of shape {actions.shape}."
                + " If those are logits, take their argmax."
                * is_scores
            )
        allowed = ours.to_own(range(ours.count))
        if len(wrong := actions[~np.isin(actions, allowed)]):
            raise UserError(
                f"The policy returned the action {wrong.tolist()[0]!r}, but {self._task.name}'s "
                f"are the whole numbers from {allowed[0]} to {allowed[-1]}."
            )
        return actions.reshape(count)
