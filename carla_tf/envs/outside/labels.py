"""The contexts that an outside environment names in its `info`."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from carla_tf.envs.outside.checked_env import CheckedEnv
from carla_tf.envs.protocol import in_order
from carla_tf.errors import UserError

Label = int | str
_MOST, _PATIENCE = 2000, 300  # Labels; and resets that show no new one.


def discover(env: CheckedEnv, name: str) -> list[Label] | None:
    """Those that resets show, or None if they show none."""
    found, latest = set(), 0
    for count in itertools.count():
        if (label := env.reset(seed=None if count else 0)[0]["context"]) is None:
            return None
        if label not in found:
            found.add(label)
            latest = count
        if len(found) > _MOST:
            raise UserError(
                f"{name} has over {_MOST} contexts, too many to tell an agent by number. Put the "
                "context in the observation instead."
            )
        if count - latest > _PATIENCE + 10 * len(found):
            break
    return in_order(found)


class Numbering:
    def __init__(self, labels: Sequence[Label], name: str) -> None:
        self._slots, self._name = {label: slot for slot, label in enumerate(labels)}, name

    def __call__(self, labels: Iterable[Label]) -> np.ndarray:
        try:
            return np.array([self._slots[label] for label in labels], np.int32)
        except KeyError as error:
            raise UserError(
                f"This agent is told the true context, and has no slot for {self._name}'s "
                f"{error.args[0]!r}. Its slots are for those that resets showed before training, "
                "or else for GymTask.context_labels."
            ) from None


class LabelledPlay:
    """A `GroundTruth` from random play."""

    def __init__(self, env: CheckedEnv, count: int, seed: int) -> None:
        rng, frames = np.random.default_rng(abs(seed)), []
        seen = env.reset(seed=int(rng.integers(2**31)))[0]
        for action in env.actions.random(count, rng):
            frames.append(seen)
            seen, _, terminated, truncated, _ = env.step(action)
            seen = env.reset()[0] if terminated or truncated else seen
        self.images = np.array([seen["image"] for seen in frames])
        self.contexts = np.unique([repr(x["context"]) for x in frames], return_inverse=True)[1]
