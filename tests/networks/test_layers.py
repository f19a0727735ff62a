"""The reusable layers against NumPy versions of their equations."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from helpers import frames, python

from carla_tf.networks import (
    ContextualAttention,
    FiLM,
    RelationalAttention,
    SelfAttention,
    StateEncoder,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4, 3, 2, 16)).astype(np.float32)
C = RNG.normal(size=(4, 5)).astype(np.float32)


def randomise(layer):
    rng = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(rng.normal(size=weight.shape) * 0.5)


def affine(layer, x):
    return x @ layer.kernel.numpy() + layer.bias.numpy()


def attend(layer, x, s):
    beta = np.exp(s) / np.exp(s).sum(axis=0)  # s[i, j], normalised over i.
    h = affine(layer.h, x)
    o = [sum(beta[i, j] * h[i] for i in range(len(x))) for j in range(len(x))]
    return layer.gamma.numpy() * np.array(o) + x


def test_cam_starts_as_the_identity_then_follows_its_equation_and_the_context():
    layer = ContextualAttention()
    np.testing.assert_array_equal(layer([X, C]), X)
    randomise(layer)
    result = layer([X, C]).numpy()
    for x, c, y in zip(X.reshape(4, 6, 16), C, result.reshape(4, 6, 16), strict=True):
        s = np.outer(affine(layer.g, c), affine(layer.f, x))
        np.testing.assert_allclose(y, attend(layer, x, s), atol=1e-4)
    assert np.abs(layer([X, C[::-1]]) - result).max() > 0.1


def test_self_attention_follows_its_equation():
    layer = SelfAttention()
    np.testing.assert_array_equal(layer(X), X)
    randomise(layer)
    for x, y in zip(X.reshape(4, 6, 16), layer(X).numpy().reshape(4, 6, 16), strict=True):
        s = affine(layer.f, x) @ affine(layer.g, x).T
        np.testing.assert_allclose(y, attend(layer, x, s), atol=1e-4)


def test_film_follows_its_equation_with_batch_then_moving_statistics():
    layer = FiLM()
    layer([X, C])
    randomise(layer)
    z = affine(layer.gamma, C)[:, None, None] * X + affine(layer.beta, C)[:, None, None]
    scale, shift = layer.norm.gamma.numpy(), layer.norm.beta.numpy()
    mean, variance = z.mean((0, 1, 2)), z.var((0, 1, 2))
    expected = scale * (z - mean) / np.sqrt(variance + 1e-5) + shift
    np.testing.assert_allclose(layer([X, C], training=True), expected, atol=1e-4)
    np.testing.assert_allclose(layer.norm.moving_mean, 0.1 * mean, atol=1e-5)
    expected = scale * (z - 0.1 * mean) / np.sqrt(layer.norm.moving_variance + 1e-5) + shift
    np.testing.assert_allclose(layer([X, C]), expected, atol=1e-4)


def users_model():
    image, context = keras.Input((48, 48, 3)), keras.Input((5,))
    maps = SelfAttention()(
        ContextualAttention()([FiLM(0.5)([StateEncoder()(image), context]), context])
    )
    parts = [keras.layers.Flatten()(x) for x in (maps, RelationalAttention(code_size=3)(image))]
    return keras.Model([image, context], keras.layers.Dense(2)(keras.layers.concatenate(parts)))


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_users_own_model_trains_saves_and_loads(tmp_path, name):
    model, inputs = users_model(), [frames(4) / 255, C]
    model.compile("adam", "mse")
    assert np.isfinite(model.train_on_batch(inputs, np.ones((4, 2))))
    model.save(tmp_path / name)
    np.testing.assert_array_equal(keras.models.load_model(tmp_path / name)(inputs), model(inputs))


@pytest.mark.slow
def test_it_all_works_when_tensorflow_and_keras_3_came_first(tmp_path, monkeypatch):
    users_model().save(tmp_path / "model.keras")
    monkeypatch.delenv("TF_USE_LEGACY_KERAS")
    code = """
import tensorflow as tf
tf.keras.layers.Dense(1)
import carla_tf, carla_tf.networks, tf_keras
print(tf_keras.models.load_model("model.keras").output_shape)
print(*carla_tf.train("run", steps=1, gin_params=["Experiment.evaluation_episodes=1"])["suites"])
"""
    assert python(code, cwd=tmp_path) == "(None, 2)\ncausal_train causal_seen causal_unseen\n"


def test_film_can_start_as_the_authors_does():
    film = FiLM(gamma_bias=0.0, small_kernels=True)
    film([tf.ones([2, 3, 3, 32]), tf.ones([2, 100])])
    assert not film.gamma.bias.numpy().any()
    assert 0.09 < np.abs(film.gamma.kernel).max() <= 0.1  # PyTorch's bound, 1 / sqrt(100).
