"""A user's environment behind one checked contract, for training and scoring alike."""

import math
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
import numpy as np
from gymnasium import spaces

from carla_tf.envs.actions import Actions, Choices, Ranges
from carla_tf.envs.outside.observations import BrokenSpace, Reader, Seen
from carla_tf.errors import CarlaError, UserError

_MAX_REWARD = 1e30  # Returns are summed in float32.
_GYMNASIUM = Path(gymnasium.__file__).parent
_OLD_API = (
    "That is old Gym's API. Gymnasium's reset takes seed and options and returns (observation, "
    "info), and its step returns (observation, reward, terminated, truncated, info)."
)


def _label(context: Any) -> int | str | None:
    """A context as a name that can't change later, whatever the environment does with it."""
    plain = context.tolist() if isinstance(context, np.ndarray | np.generic) else context
    return None if plain is None else int(plain) if isinstance(plain, int) else str(plain)


def _actions(space: spaces.Space[Any], name: str) -> Actions:
    if isinstance(space, spaces.Discrete):
        return Choices(int(space.n), int(space.start))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return Ranges(space.low, space.high)
    raise UserError(f"{name} has the action space {space}; it must be Discrete or a Box of floats.")


class CheckedEnv(gymnasium.Env[Seen, Any]):
    """Gives fresh images and vectors with the latest "context" label, and takes our actions.

    Whatever breaks the declared spaces is refused by name.

    Attributes:
      latest: the observation, as the environment gave it.
      has_local_labels: whether labels come from "context_id", and so mean nothing elsewhere.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], name: str, keys: Sequence[str] | None) -> None:
        self.plain, self._name = env, name
        self._episode = self._step = 0
        self.actions, self._dtype = _actions(env.action_space, name), env.action_space.dtype
        self.reader = Reader(env.observation_space, keys, name)
        self._context: int | str | None = None
        self.has_local_labels = False

    @property
    def _place(self) -> str:
        call = f"step {self._step}" if self._step else "the reset"
        return f"{self._name}, in {call} of episode {self._episode}"

    def _fault(self, problem: str) -> UserError:
        return UserError(f"{self._place}: {problem}")

    def _raise_with_place(self, error: Exception) -> NoReturn:
        if not isinstance(error, CarlaError):
            # Gymnasium's own wrappers fail, before we see it, on a call that has the wrong form.
            innermost = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
            ours = innermost == Path(__file__) or innermost.is_relative_to(_GYMNASIUM)
            if ours and any(sign in str(error) for sign in ("unpack", "unexpected keyword")):
                raise self._fault(f"{error}. {_OLD_API}") from error
            error.add_note(f"Raised by {self._place}.")
        raise error

    def _number(self, name: str, value: Any) -> float:
        if not isinstance(value, (int, float)):
            array = np.asarray(value)
            value = array.item() if array.size == 1 and array.dtype.kind in "buif" else value
        if not isinstance(value, (int, float)) or not math.fabs(value) < _MAX_REWARD:
            shown = " ".join(repr(value).split())[:60]
            raise self._fault(f"{name} is {shown}; it must be one finite number.")
        return float(value)

    def _seen(self, observation: Any, info: Any) -> Seen:
        try:
            self.latest, seen = observation, self.reader(observation)
        except BrokenSpace as error:
            raise self._fault(str(error)) from None
        if isinstance(info, Mapping) and info:
            if info.get("context") is not None:
                self._context = _label(info["context"])
            elif info.get("context_id") is not None:
                self._context, self.has_local_labels = _label(info["context_id"]), True
        seen["context"] = self._context
        return seen

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Seen, dict[str, Any]]:
        self._episode, self._step, self._context = self._episode + 1, 0, None
        try:
            result = self.plain.reset(seed=seed, options=options)
        except Exception as error:
            self._raise_with_place(error)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise self._fault(f"reset didn't return a pair. {_OLD_API}")
        return self._seen(*result), {}

    def step(self, action: Any) -> tuple[Seen, float, bool, bool, dict[str, Any]]:
        """An episode's last `info` holds "is_success", if the environment's does."""
        self._step += 1
        if isinstance(self.actions, Choices):
            action = int(action) + self.actions.first
        else:
            action = np.array(action, self._dtype).reshape(self.actions.shape)
        try:
            observation, reward, *ending, info = self.plain.step(action)
            terminated, truncated = ending
        except Exception as error:
            self._raise_with_place(error)
        seen, reward = self._seen(observation, info), self._number("the reward", reward)
        terminated = terminated is not False and bool(self._number("terminated", terminated))
        truncated = truncated is not False and bool(self._number("truncated", truncated))
        kept = {}
        if (terminated or truncated) and isinstance(info, Mapping) and "is_success" in info:
            kept["is_success"] = self._number("is_success", info["is_success"] or 0)
        return seen, reward, terminated, truncated, kept

    def close(self) -> None:
        self.plain.close()
