import gymnasium
import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from helpers import TINY, assert_resumes_exactly, frames

import carla_tf
from carla_tf import randomness, tensors
from carla_tf.networks import RoleFillerAttention, patch_grid, role_losses


def built(**settings):
    with randomness.seeded_weights(0):
        layer = RoleFillerAttention(**settings)
        layer(tf.zeros([2, 48, 48, 3]))
    return layer


@pytest.mark.parametrize("seed", range(6))
def test_the_distinct_patches_give_the_frame_back(seed):
    rng = np.random.default_rng(seed)
    size, rows, columns, channels = rng.integers([2, 1, 1, 1], [9, 6, 6, 5]).tolist()
    tiles = rng.integers(256, size=(4, size, size, channels), dtype=np.uint8)
    which = rng.integers(4, size=(3, rows, columns))
    image = tiles[which].swapaxes(2, 3).reshape(3, rows * size, columns * size, channels)
    kinds = patch_grid.distinct(tf.constant(image), size)
    for patches, counts, places, chosen in zip(*map(np.array, kinds[:3]), which, strict=True):
        np.testing.assert_array_equal(patches[places], tiles[chosen].reshape(rows, columns, -1))
        assert sorted(counts[counts > 0]) == sorted(np.unique(chosen, return_counts=True)[1])


@pytest.mark.parametrize("contexts", ["colours:8", "shapes:8", "textures:8"])
def test_a_moved_picture_comes_back_onto_its_tiles(contexts):
    settings = {"contexts": contexts, "random_floor": True}
    still, moved = (gymnasium.make("ContextualGrid-v0", offset=x, **settings) for x in (0, 4))
    for seed in range(20):
        pair = np.stack([env.reset(seed=seed)[0] for env in (still, moved)])
        found = patch_grid.aligned(tf.constant(pair), 8).numpy()
        np.testing.assert_array_equal(found[0], pair[0])
        np.testing.assert_array_equal(found[1, 8:-8, 8:-8], pair[0, 8:-8, 8:-8])


def test_a_frames_result_depends_on_neither_its_batch_nor_xla():
    layer, images = built(), np.float32(frames(5, contexts="distractors:8") / 255)
    whole = layer(images)
    np.testing.assert_allclose(layer(images[3:4]), whole[3:4], atol=1e-4)
    np.testing.assert_allclose(tensors.graph(layer, True)(tf.constant(images)), whole, atol=1e-3)


def test_any_patch_matches_its_own_copy_whatever_it_shows():
    image = np.random.default_rng(0).integers(256, size=(1, 8, 8, 3)) / 255
    canvas = np.zeros((1, 48, 48, 3), np.float32)
    canvas[:, 8:16, 8:16] = canvas[:, 24:32, 32:40] = image
    matches = built().inside(canvas)["matches"][0, :, 1, 1].numpy()
    np.testing.assert_allclose(matches[:, 3, 4], 1, atol=1e-3)
    assert matches[:, 0, 0].max() < 0.1


def test_the_losses_on_known_roles():
    counts, first = tf.constant([[3.0, 1, 0], [3, 1, 0]]), tf.constant([True, True])
    same, other = (tf.one_hot(x, 3) for x in ([[0, 1, 2], [0, 1, 0]], [[0, 1, 2], [0, 0, 2]]))
    assert float(role_losses.cast_spread(same, counts, first)) == pytest.approx(0.02)
    # Role 1 is shown or not, and the first two roles' numbers each differ by one.
    spread = 0.25**0.5 + 0.5**0.5
    assert float(role_losses.cast_spread(other, counts, first)) == pytest.approx(spread, abs=1e-3)
    assert [float(role_losses.collisions(x, counts)) for x in (same, other)] == [0, 0.5]
    assert float(role_losses.indecision(tf.fill([2, 3, 4], 0.25), counts)) == pytest.approx(
        np.log(4)
    )
    crowd = role_losses.collisions(tf.one_hot([[0, 0, 0]], 3), tf.ones([1, 3]))
    narrow = [float(role_losses.narrowness(x[:, None])) for x in (3 * tf.eye(2), tf.ones([2, 2]))]
    assert (float(crowd), narrow) == (4, [0, 0.5])
    within = tf.broadcast_to([[1.0, 1, 1], [1, 1, 1], [1, 1, 1]], [2, 1, 3, 3])
    shared = [float(role_losses.sharing(within, x * within, counts)) for x in (0, 1)]
    assert shared == pytest.approx([2 / 1.3, 0])


@pytest.mark.parametrize("shape", [(48, 48, 3), (21, 35, 1)])
def test_a_users_own_model_learns_with_it_and_is_saved(shape, tmp_path):
    layers = [RoleFillerAttention(patch_size=7, heads=2), keras.layers.GlobalAveragePooling2D()]
    model = keras.Sequential([keras.Input(shape), *layers, keras.layers.Dense(1)])
    images = np.random.default_rng(0).random((8, *shape), np.float32)
    model.compile(keras.optimizers.Adam(0.02), "mse")
    losses = model.fit(images, np.full(8, 5.0), epochs=15, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(images), model(images))


@pytest.mark.slow
def test_it_trains_on_an_outside_environment(tmp_path):
    settings = {"env": "MiniGrid-Empty-5x5-v0", "steps": 16_384, "progress": False}
    rollout = ["Experiment.num_envs=16", "PPO.minibatch_size=128"]
    scores = carla_tf.train(tmp_path, agent="role_filler", gin_params=rollout, **settings)
    assert scores["greedy"]["MiniGrid-Empty-5x5-v0"]["return"] > 0.9


@pytest.mark.slow
def test_an_interrupted_run_continues_exactly(tmp_path):
    assert_resumes_exactly(tmp_path, [*TINY, "GridTask.max_steps=9"], contexts="shapes:2")


@pytest.mark.slow
def test_it_generalises_to_new_shapes(tmp_path):
    bindings = ["Experiment.test_suites=['shapes_validation']", "Experiment.evaluation_episodes=10"]
    scores = carla_tf.train(tmp_path, contexts="shapes:8", steps=163_840, gin_params=bindings)
    assert scores["suites"]["shapes_validation"]["pair_god"] > 0.7
