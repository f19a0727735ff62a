"""Small classifiers that read labels out of a representation."""

import math
import warnings
from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from carla_tf import optimizers, randomness, tensors, variables

# Learns from features and their labels, then labels the features that come third.
Classifier = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
Architecture = Callable[[int], list[keras.layers.Layer]]
_BATCH = 256
_TRAINING_SHARE = 0.8


def linear(features: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Logistic regression, with a light penalty."""
    if (labels == labels[0]).all():
        return np.full(len(unlabelled), labels[0])
    # On matrices this small, more threads only get in each other's way.
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", ConvergenceWarning)  # Separable classes never converge.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return LogisticRegression(alpha=0.1, max_iter=100).fit(features, labels).predict(unlabelled)


def mlp(classes: int) -> list[keras.layers.Layer]:
    return [
        keras.layers.Dense(256, "relu"),
        keras.layers.Dense(256, "relu"),
        keras.layers.Dense(classes),
    ]


def lstm(classes: int) -> list[keras.layers.Layer]:
    """Reads sequences [batch, time, width], and answers after the last step."""
    return [
        keras.layers.Dense(128, "relu"),
        keras.layers.LSTM(64, unroll=True),
        keras.layers.Dense(classes),
    ]


def network(architecture: Architecture, seed: int, steps: int, learning_rate: float) -> Classifier:
    """Trains in one graph, which is several times faster than Keras's `fit` on such small steps."""

    def classify(features: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
        with randomness.seeded_weights(seed):
            model = keras.Sequential(architecture(int(labels.max()) + 1))
            model.build([None, *features.shape[1:]])
        adam = optimizers.Adam(variables.named(model, model.trainable_weights), epsilon=1e-7)

        def loss(batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tuple[()]]:
            entropies = tf.nn.sparse_softmax_cross_entropy_with_logits(batch[1], model(batch[0]))
            return tf.reduce_mean(entropies), ()

        @tensors.graph
        def fit(examples: tuple[tf.Tensor, tf.Tensor]) -> None:
            def descend(_: tuple[()], step: tf.Tensor) -> tuple[tuple[()], tuple[()]]:
                draws = randomness.uniform([_BATCH], tf.stack([seed, step]))
                batch = tensors.take(examples, randomness.to_index(draws, len(labels)))
                decay = 0.5 + 0.5 * tf.cos(math.pi * tf.cast(step, tf.float32) / steps)
                adam.apply(
                    optimizers.gradients_of(loss, adam.weights, batch)[0], learning_rate * decay
                )
                return (), ()

            tensors.scan(descend, (), tf.range(steps))

        fit((tf.constant(features), tf.constant(labels, tf.int32)))
        return np.argmax(model(unlabelled), axis=-1)

    return classify


def held_out_hits(classifier: Classifier, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Trains on the first 80% of the examples, and says which of the rest it gets right."""
    split = int(_TRAINING_SHARE * len(labels))
    # One scale for all: scaling each latent apart would blow the unused ones up into noise.
    centred = features - features[:split].mean(axis=tuple(range(features.ndim - 1)))
    spread = centred[:split].reshape(-1, features.shape[-1]).std(axis=0).max()
    scaled = (centred / max(spread, 1e-12)).astype(np.float32)
    return classifier(scaled[:split], labels[:split], scaled[split:]) == labels[split:]
