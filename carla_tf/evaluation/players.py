"""Who can play in an evaluation, and the players that need no policy."""

import abc

import numpy as np

from carla_tf.envs.protocol import Round, Task


class Player(abc.ABC):
    """Plays the episodes of one round after another."""

    def __init__(self, task: Task) -> None:
        self._task, self._actions = task, task.actions

    def begin(self, episodes: Round) -> None:
        self._round = episodes

    @abc.abstractmethod
    def act(
        self, rows: np.ndarray, step: int, rng: np.random.Generator, greedy: bool
    ) -> np.ndarray:
        """For the `rows` of the round that are still going, after so many steps."""

    def notice(self, rows: np.ndarray, action: np.ndarray, reward: np.ndarray) -> None:  # noqa: B027
        """Is told what those actions earned."""


class RandomPlayer(Player):
    def act(
        self, rows: np.ndarray, step: int, rng: np.random.Generator, greedy: bool
    ) -> np.ndarray:
        return self._actions.random(len(rows), rng)


class OptimalPlayer(Player):
    """Sees the true state, and earns the highest return that each episode allows."""

    def begin(self, episodes: Round) -> None:
        self._plans = self._task.best_plans(episodes)

    def act(
        self, rows: np.ndarray, step: int, rng: np.random.Generator, greedy: bool
    ) -> np.ndarray:
        return np.array([next(self._plans[row]) for row in rows], np.int32)


BUILT_IN_PLAYERS = {"random": RandomPlayer, "optimal": OptimalPlayer}
