"""Frames of any environment, for a VAE to learn from."""

import contextlib
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from carla_tf import randomness, tensors
from carla_tf.envs.actions import Choices
from carla_tf.envs.batched import BatchedEnv
from carla_tf.envs.interventions import ColourIntervention
from carla_tf.tensors import Nest

_BATCH = 500
_PLAYERS_IN_PYTHON = 20
Choose = Callable[[Nest, tf.Tensor], tf.Tensor]  # Actions, from a state and a seed.


def seeds(seed: int) -> tf.Tensor:
    """One each for the states, the rendering and the play."""
    return randomness.split(tf.constant([seed, 0x5EED]), 3)


def play(
    env: BatchedEnv, choose: Choose, start: Nest, length: int, seed: tf.Tensor, restart: bool = True
) -> Nest:
    """The states [length, batch] that `choose` visits. With no `restart`, endings are ignored."""

    def step(state: Nest, seeds: tf.Tensor) -> Nest:
        reached, _, terminated, truncated = env.advance(state, choose(state, seeds[0]))
        return env.restart(reached, terminated | truncated, seeds[1]) if restart else reached, state

    seeds = randomness.split(seed, length, 2)
    return env.run(tensors.graph(lambda start: tensors.scan(step, start, seeds)[1]), start)


def render(
    env: BatchedEnv, states: Nest, seed: tf.Tensor, intervention: ColourIntervention | None = None
) -> np.ndarray:
    count = len(tf.nest.flatten(states)[0])
    assert env.image_shape
    images = np.empty((count, *env.image_shape), np.uint8)
    starts = range(0, count, _BATCH)
    for start, (noise_seed, map_seed) in zip(
        starts, randomness.split(seed, len(starts), 2), strict=True
    ):
        rows = np.arange(start, min(start + _BATCH, count))
        image = env.observe(tensors.take(states, rows), noise_seed)["image"]
        if intervention:
            image = intervention.apply(image, intervention.draw(len(rows), map_seed))
        images[rows] = image
    return images


def of_play(
    env: BatchedEnv, choose: Choose, count: int, seed: int, intervention: ColourIntervention | None
) -> np.ndarray:
    state_seed, render_seed, play_seed = seeds(seed)
    players = _BATCH if env.in_graph else _PLAYERS_IN_PYTHON
    with contextlib.closing(env):
        start = env.start(players, state_seed)
        visited = play(env, choose, start, math.ceil(count / players), play_seed)
        states = tf.nest.map_structure(lambda x: x[:count], tensors.merge_leading_axes(visited))
        return render(env, states, render_seed, intervention)


def of_random_play(
    env: BatchedEnv, count: int, seed: int, intervention: ColourIntervention | None
) -> np.ndarray:
    def choose(state: Nest, seed: tf.Tensor) -> tf.Tensor:
        actions, size = env.actions, tf.nest.flatten(state)[0].shape[0]
        if isinstance(actions, Choices):
            return randomness.to_index(randomness.uniform([size], seed), actions.count)
        draws = 2 * randomness.uniform([size, actions.count], seed) - 1
        return tf.clip_by_value(actions.centre + actions.radius * draws, actions.low, actions.high)

    return of_play(env, choose, count, seed, intervention)
