"""What an agent's encoder is, and the parts that most encoders share."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tf_keras as keras

from carla_tf.networks import extra_losses, windows
from carla_tf.networks.halving import FILTERS, HalvingConv
from carla_tf.tensors import Nest

Inputs = dict[str, tf.Tensor]
_RELU_GAIN = math.sqrt(2)

serializable = keras.saving.register_keras_serializable(package="carla_tf")


def dense(
    units: int, activation: str | None = "relu", gain: float = _RELU_GAIN
) -> keras.layers.Dense:
    initializer = keras.initializers.Orthogonal(gain)
    return keras.layers.Dense(units, activation, kernel_initializer=initializer)


def conv(filters: int, kernel: int, padding: str = "same") -> keras.layers.Conv2D:
    initializer = keras.initializers.Orthogonal(_RELU_GAIN)
    return keras.layers.Conv2D(
        filters, kernel, padding=padding, activation="relu", kernel_initializer=initializer
    )


def flatten(features: tf.Tensor) -> tf.Tensor:
    return tf.reshape(features, [-1, features.shape[1:].num_elements()])


class Encoder(keras.layers.Layer):
    """Turns what an agent senses into the features that its policy and value heads share.

    `call` gets a dict with the entries named in `reads`, and returns [batch, features]:

    - "image": the frame, float32 [batch, height, width, channels] in [0, 1];
    - "vector": whatever else is observed, standardised, [batch, n];
    - "observation" stands for whichever of those two the task has;
    - "code": the VAE's posterior mean, [batch, latents]. Reading it gives the agent a VAE;
    - "context": the true context, one-hot [batch, contexts]. Only an oracle reads it;
    - "first": whether each frame begins its episode, bool [batch]. If the features depend on
      it, and not just a loss, the export takes it as an input;
    - "last_action", one-hot or from -1 to 1, [batch, n], and "last_reward", from -1 to 1,
      [batch, 1]. Both are 0 at the start of an episode;
    - "progress": the share of training that is done, a float32 scalar. It is 1 in the export.

    Regularisers, and whatever this layer or one inside it gives to `add_loss`, are added to the
    algorithm's loss and logged as "loss/NAME". In an update, `call` gets a whole minibatch.
    """

    reads: tuple[str, ...] = ("image",)
    state_size = 0  # The width of a recurrent encoder's memory.
    sequence_length = 32  # How many steps back a recurrent encoder's gradient reaches.
    batch_statistics = False  # Whether updates call it with `training=True`. Acting never does.

    def add_loss(self, losses: Any, name: str | None = None, **kwargs: Any) -> None:
        """As in Keras. `name` is what a tensor is logged as, in place of the layer's name."""
        super().add_loss(losses if name is None else extra_losses.label(losses, name), **kwargs)

    def suit(self, actions: int) -> None:
        """Called before anything else, with the width of "last_action"."""

    def precompute(self, inputs: Inputs) -> Inputs:
        """Work with no weights, done once a frame rather than once a gradient step.

        It gets the frame as uint8 under "image", and its result takes the frame's place in
        `call`'s inputs.
        """
        return inputs

    def inside(self, inputs: Inputs) -> Inputs:
        """What `Policy.inside` shows, by name. It gets the "image" in [0, 1], and any "code"."""
        return {}

    def remember(self, features: Nest, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """One time step on `call`'s result: the heads' features and the next state."""
        return features, state


def with_vector(see: Callable[[tf.Tensor], tf.Tensor], inputs: Inputs) -> tf.Tensor:
    """What `see` makes of the image, if there is one, beside the vector, if there is one."""
    parts = [see(inputs["image"])] if "image" in inputs else []
    return tf.concat(parts + ([inputs["vector"]] if "vector" in inputs else []), -1)


class LayerEncoder(Encoder):
    """Makes an encoder of any layer that takes a batch of images or, with none, of vectors."""

    reads = ("observation",)

    def __init__(self, layer: keras.layers.Layer) -> None:
        super().__init__()
        self.layer = layer

    def call(self, inputs: Inputs) -> tf.Tensor:
        if "image" not in inputs:
            return flatten(self.layer(inputs["vector"]))
        return with_vector(lambda image: flatten(self.layer(image)), inputs)


@serializable
class StateEncoder(keras.layers.Layer):
    """The papers' four 4x4 convolutions of stride 2: a 48x48 image becomes a 3x3x32 map."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolutions = [
            HalvingConv(filters, keras.initializers.Orthogonal(_RELU_GAIN)) for filters in FILTERS
        ]

    def call(self, image: tf.Tensor) -> tf.Tensor:
        return windows.convolve(image, self.convolutions)
