"""Steps many environments, in this process or in several, and can bring them back to a point."""

import dataclasses
import functools
import multiprocessing
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from carla_tf.envs.outside.checked_env import CheckedEnv
from carla_tf.envs.outside.observations import Seen
from carla_tf.errors import CarlaError

Make = Callable[[], CheckedEnv]


class Stepped(NamedTuple):
    reached: Seen
    restarted: Seen  # The next episode's first observation if one has ended, or else `reached`.
    reward: float
    terminated: bool
    truncated: bool


@dataclasses.dataclass
class History:
    """Enough to repeat an environment's present episode. It fits JSON."""

    seed: int
    resets: int = 0  # After the seeded one. Some environments count them, to take turns.
    generator: Any = None  # The state of `np_random` before the latest.
    actions: list[Any] = dataclasses.field(default_factory=list)


class _Slot:
    def __init__(self, env: CheckedEnv, seed: int) -> None:
        self.env, self.history, self.seen = env, History(seed), env.reset(seed=seed)[0]

    def _reset(self, generator: Any = None) -> None:
        bits = getattr(self.env.plain.np_random, "bit_generator", None)
        if bits and generator:
            bits.state = generator
        self.history = History(self.history.seed, self.history.resets + 1, bits and bits.state)
        self.seen = self.env.reset()[0]

    def step(self, action: Any) -> Stepped:
        """The reset comes with an episode's last step, never as a step of its own."""
        reached, reward, terminated, truncated, _ = self.env.step(action)
        self.seen = reached
        self.history.actions.append(action)
        if terminated or truncated:
            self._reset()
        return Stepped(reached, self.seen, reward, terminated, truncated and not terminated)

    def repeat(self, history: History) -> None:
        for _ in range(history.resets):
            self._reset(history.generator)
        for action in history.actions:
            self.step(action)


class Group(gymnasium.Env[Any, Any]):
    """Every `count`th environment of a batch, from the `index`th. Arguments are whole batches."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)  # Unused: see `Processes`.

    def __init__(self, make: Make, index: int = 0, count: int = 1) -> None:
        self._make, self._ours, self._slots = make, slice(index, None, count), list[_Slot]()

    def begin(self, histories: Sequence[History]) -> list[Seen]:
        self.close()
        for history in histories[self._ours]:
            self._slots.append(_Slot(self._make(), history.seed))
            self._slots[-1].repeat(history)
        return [slot.seen for slot in self._slots]

    def advance(self, actions: Sequence[Any]) -> list[Stepped]:
        return [slot.step(x) for slot, x in zip(self._slots, actions[self._ours], strict=True)]

    def histories(self) -> list[History]:
        return [slot.history for slot in self._slots]

    def answer(self, method: str, *arguments: Any) -> Any:
        """In a worker. An exception is returned, since Gymnasium would raise another for it."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run ends its iteration, then stops.
        try:
            return getattr(self, method)(*arguments)
        except Exception as error:
            error.add_note("".join(["In a worker:\n", *traceback.format_tb(error.__traceback__)]))
            return error

    def close(self) -> None:
        while self._slots:
            self._slots.pop().env.close()


class Processes:
    """A `Group` in each. A message for a group costs far less than one for each environment."""

    def __init__(self, make: Make, count: int) -> None:
        if multiprocessing.current_process().daemon:
            raise CarlaError("A daemon process can't start others. Set Experiment.env_processes=1.")
        makers = [functools.partial(Group, make, index, count) for index in range(count)]
        self._workers = gymnasium.vector.AsyncVectorEnv(makers, shared_memory=False)

    def _ask(self, method: str, *arguments: Any) -> Iterator[Any]:
        try:
            answers = self._workers.call("answer", method, *arguments)
        except (EOFError, ConnectionError) as error:
            raise CarlaError(
                "A process of environments has died. Run the same command again to resume; with "
                "Experiment.env_processes=1, a crash of theirs would show."
            ) from error
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        rows, turns = np.divmod(range(sum(map(len, answers))), len(answers))
        return (answers[turn][row] for row, turn in zip(rows, turns, strict=True))

    def begin(self, histories: Sequence[History]) -> list[Seen]:
        return list(self._ask("begin", histories))

    def advance(self, actions: Sequence[Any]) -> list[Stepped]:
        return list(self._ask("advance", actions))

    def histories(self) -> list[History]:
        return list(self._ask("histories"))

    def close(self) -> None:
        alive = all(process.is_alive() for process in self._workers.processes)
        if not alive:
            for process in self._workers.processes:
                process.kill()
            self._workers.closed = True
        self._workers.close()
