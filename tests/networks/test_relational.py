import numpy as np
import pytest
import tensorflow as tf
from helpers import SMALL_PPO, frames, iteration_of

import carla_tf
from carla_tf import UserError
from carla_tf.envs.grid.suites import random_colours
from carla_tf.networks import RelationalAttention, patches


def shape(*pixels):
    mask = np.zeros((8, 8))
    for rows, columns in pixels:
        mask[rows, columns] = 1
    return mask


SHAPES = {
    "ring": shape((slice(1, 7), slice(1, 7))) - shape((slice(2, 6), slice(2, 6))),
    "frame": 1 - shape((slice(1, 7), slice(1, 7))),
    "corner dot": shape((0, 7)),
    "two bars": shape((1, slice(None)), (6, slice(None))),
    "square": np.ones((8, 8)),
}


def row_of(*tiles):
    return tf.constant(
        np.hstack([mask[..., None] * colour for mask, colour in tiles])[None], tf.float32
    )


@pytest.mark.parametrize("name", SHAPES)
def test_any_single_coloured_shape_splits_into_its_colour_and_its_mask(name):
    for context in random_colours(3).contexts[:10]:
        image = row_of((SHAPES[name], context.goodie), (SHAPES[name], (0, 0, 0)))
        colours, masks = patches.split(patches.remove_grid_lines(patches.cut(image, 8), 8), 30)
        np.testing.assert_allclose(colours[0, 0], context.goodie, atol=10)
        np.testing.assert_allclose(masks[0], [SHAPES[name].ravel(), np.zeros(64)], atol=1e-5)


def test_each_patch_gets_the_mean_shape_of_the_others_in_its_colour():
    red, near_red, blue = (200, 0, 0), (210, 5, 0), (0, 0, 200)
    masks = [SHAPES[name] for name in ("ring", "two bars", "square", "ring", "ring")]
    image = row_of(*zip(masks, (red, near_red, red, blue, (0, 0, 0)), strict=True))
    ring, bars, square = (mask.reshape(4, 2, 4, 2).mean((1, 3)).ravel() for mask in masks[:3])
    own, matched = RelationalAttention().match(image)
    np.testing.assert_allclose(own[0], [ring, bars, square, ring, 0 * ring], atol=1e-5)
    expected = [(bars + square) / 2, (ring + square) / 2, (ring + bars) / 2, 0 * ring, 0 * ring]
    np.testing.assert_allclose(matched[0], expected, atol=1e-5)


def test_the_result_shows_which_colours_are_equal_but_not_what_they_are():
    layer = RelationalAttention()

    def features(context):
        return layer.relate(tf.constant(frames(4, contexts=[context.to_dict()]))).numpy()

    first, *others = random_colours(4).contexts[:20]
    assert max(np.abs(features(other) - features(first)).max() for other in others) < 0.35
    assert np.abs(features(first._replace(agent=first.obstacle)) - features(first)).max() > 1


def test_a_large_frame_is_matched_as_a_plain_loop_would_in_memory_that_grows_with_its_area():
    rng, palette = np.random.default_rng(0), [(200, 0, 0), (0, 200, 0), (0, 0, 200), (0, 0, 0)]
    paints, masks = rng.integers(4, size=150), rng.choice(["ring", "two bars"], 150)
    image = row_of(*((SHAPES[m], palette[p]) for m, p in zip(masks, paints, strict=True)))
    own, matched = (x[0].numpy() for x in RelationalAttention().match(image))
    for place, paint in enumerate(paints):
        others = (paints == paint) & (np.arange(150) != place)
        np.testing.assert_allclose(matched[place], own[others].mean(0), atol=1e-5)

    def memory(size):
        with iteration_of("relational", *SMALL_PPO, f"GRID_SIZE={size}") as iteration:
            return iteration.agent.network.acting_bytes

    assert memory(32) < 1.2 * 16 * memory(8)


def test_patches_must_tile_the_image():
    with pytest.raises(UserError, match="don't tile a 84x84 image"):
        RelationalAttention()(tf.zeros([1, 84, 84, 3]))


def test_a_short_run_beats_the_papers_best_on_unseen_colours_by_a_wide_margin(tmp_path):
    scores = carla_tf.train(
        tmp_path, steps=100_000, gin_params=["Experiment.test_suites=['causal_unseen']"]
    )
    pair = scores["suites"]["causal_unseen"]["pair"]
    # The best published figures are .166, .478 and .984, from three different agents.
    assert (
        pair["goodies_left"] < 0.08
        and pair["obstacles_left"] > 0.88
        and pair["goal_reached"] > 0.96
    )


@pytest.mark.slow
def test_it_learns_another_rule(tmp_path):
    def rule(context):  # Collect the goal's colour.
        return context._replace(agent=context.goal, goal=context.goodie)

    training, test = (
        [rule(c).to_dict() for c in random_colours(seed).contexts[:n]]
        for seed, n in ((1, 8), (2, 20))
    )
    scores = carla_tf.train(
        tmp_path, contexts={"contexts": training, "test_suites": {"new": test}}, steps=200_000
    )
    assert scores["suites"]["new"]["god"] > 0.85
