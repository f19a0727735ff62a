"""Standardises vectors by the mean and variance of all that training has seen."""

import tensorflow as tf

_LIMIT = 10.0  # Standard deviations.


class Normaliser(tf.Module):
    """A component that has never varied is given as 0: nothing can have been learned of it."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.count = tf.Variable(0.0, trainable=False)
        self.mean = tf.Variable(tf.zeros(size), trainable=False)
        self.variance = tf.Variable(tf.zeros(size), trainable=False)

    def __call__(self, vectors: tf.Tensor) -> tf.Tensor:
        scale = tf.sign(self.variance) * tf.math.rsqrt(tf.maximum(self.variance, 1e-30))
        return tf.minimum(tf.maximum((vectors - self.mean) * scale, -_LIMIT), _LIMIT)

    def update(self, vectors: tf.Tensor) -> None:
        """Chan's merge of two sets' moments. `vectors` is [n, size]."""
        # Measured from the first row, a constant's variance is exactly 0.
        mean, variance = tf.nn.moments(vectors - vectors[0], [0])
        shift, count = mean + vectors[0] - self.mean, float(vectors.shape[0])
        share = count / self.count.assign_add(count)
        self.mean.assign_add(share * shift)
        self.variance.assign((1 - share) * (self.variance + share * shift**2) + share * variance)
