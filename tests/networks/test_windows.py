import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from helpers import iteration_of

from carla_tf import devices, tensors
from carla_tf.envs.task import GridTask
from carla_tf.networks import windows
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.networks.base import LayerEncoder, StateEncoder


def output_and_gradients(layer, image, weights):
    with tf.GradientTape() as tape:
        output = layer(image)
        loss = tf.reduce_sum(output * weights)
    return [output, *tape.gradient(loss, layer.weights)]


@pytest.mark.parametrize(
    "shape", [(6, 48, 48, 3), (5, 21, 34, 1), (2, 84, 84, 4), (3, 7, 2, 5), (1, 1, 1, 3)]
)
@pytest.mark.parametrize("levels", [2, 256])
def test_shared_windows_give_the_same_numbers_as_keras_convolutions(shape, levels):
    rng = np.random.default_rng(shape)
    frames = (rng.integers(levels, size=shape) * (255 // (levels - 1))).astype(np.uint8)
    frames[:, : shape[1] // 2] = frames[0, : shape[1] // 2]
    frames[-1, :, : shape[2] // 2] = 0  # Black isn't padding, after the first layer.
    image = tensors.to_unit(frames)
    ours = StateEncoder()
    theirs = keras.Sequential(
        [keras.layers.Conv2D(n, 4, 2, "same", activation="relu") for n in (16, 16, 32, 32)]
    )
    weights = rng.normal(size=theirs(image).shape).astype(np.float32)
    ours(image)
    theirs.set_weights([rng.normal(size=x.shape) / 9 for x in theirs.weights])
    ours.set_weights(theirs.get_weights())
    carrier = windows.noted(tf.zeros_like(image), windows.distinct(tf.constant(frames)))
    expected = output_and_gradients(theirs, image, weights)
    for found, wanted in zip(output_and_gradients(ours, carrier, weights), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)


def test_tiles_repeat_enough_and_noise_does_not():
    rng = np.random.default_rng(0)
    tiles = np.kron(rng.integers(2, size=(64, 6, 6, 1)), np.full((1, 8, 8, 3), 200))
    assert windows.repeat_enough(tf.constant(tiles, tf.uint8))
    assert not windows.repeat_enough(
        tf.constant(tiles + rng.integers(4, size=tiles.shape), tf.uint8)
    )


@pytest.mark.parametrize(
    "agent, binding", [("carla_lstm", "CarlaLstm.sequence_length=2"), ("nc", "NOISE=8")]
)
def test_reinforce_learns_the_same_with_windows_and_without(agent, binding, monkeypatch):
    bindings = ["Experiment.num_envs=8", "Experiment.rollout_length=32", "Reinforce.value_steps=2"]
    results, sought, distinct = [], [], windows.distinct
    monkeypatch.setattr(windows, "distinct", lambda x: sought.append(x.shape[0]) or distinct(x))
    for allowed in (True, False):
        if not allowed:
            monkeypatch.setattr(devices, "holds_at_once", lambda _: False)
        sought.clear()
        with iteration_of(
            agent, *bindings, binding, gin_files=["algorithms/reinforce"]
        ) as iteration:
            results.append({k: v for k, v in iteration(0, 10).items() if v is not None})
        assert (256 in sought) == allowed
    assert results[0] == pytest.approx(results[1], rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("changes_frames", [False, True])
def test_windows_stand_in_only_for_frames_that_reach_the_state_encoder_unchanged(changes_frames):
    class Own(StateEncoder):
        def call(self, image):
            return super().call(1 - image if changes_frames else image)

    network = ActorCritic(LayerEncoder(Own()), GridTask().batched_env())
    assert np.isinf(network.bytes_with_windows()) == changes_frames
