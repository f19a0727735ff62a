"""Times training up to a given score, for us and for the peer, with a new seed each time."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

import carla_tf
from carla_tf import runtime
from carla_tf.benchmark import timings
from carla_tf.config.settings import Settings

GRID = "causal_train"
# The score to reach, and the steps between looks at it.
_GOALS = {"CartPole-v1": (475, 4096), "Pendulum-v1": (-200, 4096), GRID: (0.9, 40_960)}
_EPISODES = 20


def _greedy_return(env_id: str, act: Callable[[np.ndarray], np.ndarray]) -> float:
    """`evaluate` plays these one at a time, which would take far longer than the race."""
    envs = gymnasium.make_vec(env_id, _EPISODES)
    seen, total, under_way = envs.reset(seed=10**6)[0], 0.0, np.ones(_EPISODES, bool)
    while under_way.any():
        seen, reward, terminated, truncated, _ = envs.step(act(seen))
        total += reward[under_way].sum()
        under_way &= ~(terminated | truncated)
    return total / _EPISODES


def _score(task: str, policy: Any) -> float:
    if task == GRID:
        return carla_tf.evaluate(policy, episodes=_EPISODES)["pair_god"]
    if hasattr(policy, "predict"):
        return _greedy_return(task, lambda seen: policy.predict(seen, deterministic=True)[0])
    return _greedy_return(task, lambda seen: policy(seen)["action"])


class _Race:
    """Its clock starts at once, and stands still during scoring."""

    def __init__(self, task: str) -> None:
        self._task, self._began, self.seconds = task, time.perf_counter(), math.inf

    def reached(self, steps: int, policy: Callable[[], Any]) -> bool:
        (goal, every), now = _GOALS[self._task], time.perf_counter()
        if steps and steps % every == 0:
            if _score(self._task, policy()) >= goal:
                self.seconds = now - self._began
            self._began += time.perf_counter() - now
        return self.seconds < math.inf


def _our_run(task: str, seed: int) -> float:
    from carla_tf.runs.assembly import assembled
    from carla_tf.serving import export

    race = _Race(task)
    with assembled(Settings("nc", env=None if task == GRID else task, seed=seed)) as run:
        iteration, total = run.iteration, run.experiment.iterations
        policy = functools.cache(lambda: export.policy_of(iteration.agent.network, run.record()))
        for done in range(1, total + 1):
            iteration(done - 1, total)
            if race.reached(done * iteration.steps, policy):
                break
    return race.seconds


def ours(task: str) -> Iterator[float]:
    runtime.start("tf_agents")
    return (_our_run(task, seed) for seed in itertools.count())


def _peers_run(task: str, seed: int) -> float:
    peer, race = timings.import_peer(), _Race(task)
    model = peer.build(task, seed)
    peer.learn_until(model, task, lambda steps: race.reached(steps, lambda: model))
    return race.seconds


def peers(task: str) -> Iterator[float]:
    return (_peers_run(task, seed) for seed in itertools.count())
