"""Plays an exact number of episodes of any task, to score them or to watch them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from carla_tf.envs.protocol import ENDLESS, Played, Round, Scores, Task
from carla_tf.errors import check_count
from carla_tf.evaluation.players import Player

MAX_EPISODES = 10_000_000
MAX_FILMED, _FILMED_FRAMES = 64, 1000
# Gets a round, its rows under way, their numbers in the evaluation, and their latest actions.
Watcher = Callable[[Round, np.ndarray, np.ndarray, np.ndarray | None], None]


def check_episodes(name: str, episodes: int, task: Task) -> None:
    check_count(name, episodes, 1, MAX_EPISODES // task.scored_contexts)


def play(
    player: Player, rounds: Iterable[Round], seed: int, greedy: bool, watch: Watcher | None = None
) -> Played:
    """`watch` is called at every frame, first to last.

    An episode that seems endless is "cut_off", and no more are begun.
    """
    rng = np.random.default_rng(seed).spawn(3)[2]  # Tasks draw from the first two streams.
    parts, done = [], 0
    for episodes in rounds:
        player.begin(episodes)
        rows, step = np.arange(episodes.size), 0
        total, length, cut_off = np.zeros((3, episodes.size))
        if watch:
            watch(episodes, rows, done + rows, None)
        while len(rows) and step < ENDLESS:
            action = player.act(rows, step, rng, greedy)
            reward, ended = episodes.step(rows, action)
            player.notice(rows, action, reward)
            step += 1
            if watch:
                watch(episodes, rows, done + rows, action)
            total[rows] += reward
            length[rows] = step
            rows = rows[~ended]
        cut_off[rows] = 1
        done += episodes.size
        parts.append({**episodes.outcomes(), "return": total, "length": length, "cut_off": cut_off})
        if len(rows):
            break
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def evaluate(
    player: Player, task: Task, episodes: int, seed: int, greedy: bool, watch: Watcher | None = None
) -> Played:
    """`episodes` is for each of the task's `scored_contexts`."""
    check_episodes("episodes", episodes, task)
    return play(player, task.rounds(episodes, seed), seed, greedy, watch)


def scores_of(
    played: Played, task: Task, episodes: int, seed: int, greedy: bool, trained_on: Task | None
) -> Scores:
    about = {"suite": task.name, "episodes": episodes, "seed": seed, "greedy": greedy}
    held_out = trained_on is not None and trained_on.name != task.name
    caveats = {
        "cut_off": int(played["cut_off"].sum()),
        "seen_in_training": task.overlap(trained_on) if trained_on and held_out else 0,
    }
    return {
        **about,
        **task.summarise(played),
        **{k: count for k, count in caveats.items() if count},
    }


def score(
    player: Player,
    task: Task,
    episodes: int,
    seed: int = 0,
    greedy: bool = False,
    trained_on: Task | None = None,
) -> Scores:
    played = evaluate(player, task, episodes, seed, greedy)
    return scores_of(played, task, episodes, seed, greedy, trained_on)


class ActionLog:
    """A `Watcher` that keeps every episode's actions."""

    def __init__(self) -> None:
        self.actions: list[list[Any]] = []

    def __call__(
        self, episodes: Round, rows: np.ndarray, numbers: np.ndarray, action: np.ndarray | None
    ) -> None:
        if action is None:
            self.actions += ([] for _ in rows)
            return
        for number, taken in zip(numbers.tolist(), action.tolist(), strict=True):
            self.actions[number].append(taken)


class Camera:
    """A `Watcher` that keeps some episodes' frames; of a long one, the first thousand."""

    def __init__(self, numbers: Sequence[int]) -> None:
        check_count("episodes", len(numbers), 0, MAX_FILMED)
        self.frames: dict[int, list[np.ndarray]] = {number: [] for number in numbers}

    def __call__(
        self, episodes: Round, rows: np.ndarray, numbers: np.ndarray, action: np.ndarray | None
    ) -> None:
        unfinished = [k for k, frames in self.frames.items() if len(frames) < _FILMED_FRAMES]
        if (wanted := np.isin(numbers, unfinished)).any():
            images = episodes.observe(rows[wanted])["image"]
            for number, image in zip(numbers[wanted], images, strict=True):
                self.frames[number].append(image)


def film(
    player: Player, task: Task, count: int, seed: int, greedy: bool
) -> tuple[list[list[np.ndarray]], Played]:
    """The frames of `count` episodes, and how they ended."""
    task.needed_image_shape("A film")
    camera = Camera(range(count))
    played = play(player, task.sample_rounds(count, seed), seed, greedy, camera)
    return list(camera.frames.values()), played
