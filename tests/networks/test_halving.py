import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from carla_tf.networks.halving import HalvingConv


def output_and_gradients(layer, image, weights):
    with tf.GradientTape() as tape:
        tape.watch(image)
        output = layer(image)
        loss = tf.reduce_sum(output * weights)
    return [output, *tape.gradient(loss, [image, *layer.weights])]


@pytest.mark.parametrize("height, width", [(48, 48), (6, 12), (7, 4), (5, 9), (1, 2), (1, 1)])
def test_it_gives_the_same_numbers_as_the_keras_convolution(height, width):
    rng = np.random.default_rng(height)
    image = tf.constant(rng.normal(size=(3, height, width, 5)), tf.float32)
    ours = HalvingConv(7, keras.initializers.Zeros())
    theirs = keras.layers.Conv2D(7, 4, 2, "same", activation="relu")
    parameters = [rng.normal(size=(4, 4, 5, 7)) / 9, rng.normal(size=7)]
    for layer in (ours, theirs):
        layer.build(image.shape)
        layer.set_weights(parameters)
    weights = rng.normal(size=theirs(image).shape).astype(np.float32)
    expected = output_and_gradients(theirs, image, weights)
    for run in (output_and_gradients, tf.function(output_and_gradients)):
        for found, wanted in zip(run(ours, image, weights), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)
