"""The agent that works out, from what its actions do, a context that no observation shows."""

from collections.abc import Callable
from typing import Annotated

import gin
import tensorflow as tf
import tf_keras as keras
from annotated_types import Interval

from carla_tf.bounds import Amount, Count, check_arguments
from carla_tf.errors import UserError
from carla_tf.networks import extra_losses
from carla_tf.networks.base import Encoder, Inputs, dense
from carla_tf.networks.encoders import NonContextual
from carla_tf.tensors import Nest

_SUMMARY, _EFFECTS, _QUERIES = 32, 7, 2
_ANSWER_GAIN = 3.0


class _Cell(keras.layers.Layer):
    """Two memories: a GRU, and a table of the mean effect that each action has had so far.

    The table treats all actions alike, so what is learned of one arrangement of them holds for
    others. Its loss is the error in telling the last action from the change that followed, which
    can be small only if the memories hold the context.
    """

    def __init__(self, units: int, actions: int, prediction_weight: float) -> None:
        super().__init__()
        self._actions, self._prediction_weight = actions, prediction_weight
        self.sizes = [_SUMMARY, units, actions * (_EFFECTS + 1)]
        self.change, self.effect = dense(units), dense(_EFFECTS, "tanh", 1.0)
        self.gru = keras.layers.GRUCell(units)
        self.guess_hidden, self.guess = dense(units), dense(_EFFECTS + 2 + actions, None, 0.1)
        self.wish_hidden, self.wish = dense(units), dense((_EFFECTS + 1) * _QUERIES, None, 1.0)

    def _means(self, table: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each action's mean effect and how well it is known; and the sum of those."""
        means = table / (table[:, :, -1:] + 0.25)
        return means, tf.reduce_sum(means, 1)

    def call(self, now: Nest, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        seen, summary, action, reward = now
        before, memory, table = tf.split(state, self.sizes, -1)
        table = tf.reshape(table, [-1, self._actions, _EFFECTS + 1])
        change = self.change(tf.concat([summary, 3 * (summary - before), reward], -1))

        means, total = self._means(table)
        guess = self.guess(self.guess_hidden(tf.concat([change, memory, total], -1)))
        query, level, own = tf.split(guess, [_EFFECTS + 1, 1, self._actions], -1)
        guessed = tf.reduce_sum(means * query[:, None], 2) + level + own
        acted = tf.sign(tf.reduce_sum(tf.abs(action), 1, keepdims=True))
        error = tf.reduce_mean(tf.reduce_sum(acted * tf.square(guessed - action), 1))
        self.add_loss(extra_losses.label(self._prediction_weight * error, "prediction"))

        effects = action[:, :, None] * self.effect(change)[:, None]
        table += tf.concat([effects, tf.square(action)[:, :, None]], 2)
        memory = self.gru(tf.concat([change, action, acted * (guessed - action)], -1), [memory])[0]
        means, total = self._means(table)
        wish = self.wish(self.wish_hidden(tf.concat([seen, total], -1)))
        answers = means @ tf.reshape(wish, [-1, _EFFECTS + 1, _QUERIES])
        answers = _ANSWER_GAIN * tf.reshape(answers, [-1, self._actions * _QUERIES])
        following = tf.concat([summary, memory, tf.reshape(table, [-1, self.sizes[2]])], -1)
        return tf.concat([seen, memory, answers], -1), following


@gin.register
class Inferring(Encoder):
    """Adds a memory of observations, actions and rewards to any encoder that has none.

    Args:
      senses: that encoder.
      units: the width of the GRU and of the hidden layers.
      sequence_length: how many steps back the gradient reaches.
      prediction_weight: of the loss that asks which action was taken.
    """

    def __init__(
        self,
        senses: Callable[[], Encoder] = NonContextual,
        units: Count = 64,
        sequence_length: Annotated[int, Interval(ge=1, le=256)] = 16,
        prediction_weight: Amount = 1.0,
    ) -> None:
        super().__init__()
        check_arguments(Inferring, locals())
        self.senses = senses()
        if not isinstance(self.senses, Encoder) or self.senses.state_size:
            raise UserError("Inferring.senses must name an Encoder with no memory, as @Relational.")
        self.reads = (*self.senses.reads, "last_action", "last_reward")
        self.sequence_length, self.summary = sequence_length, dense(_SUMMARY, None, 1.0)
        self._units, self._prediction_weight = units, prediction_weight

    def suit(self, actions: int) -> None:
        self.cell = _Cell(self._units, actions, self._prediction_weight)
        self.state_size = sum(self.cell.sizes)

    def precompute(self, inputs: Inputs) -> Inputs:
        return self.senses.precompute(inputs)

    def inside(self, inputs: Inputs) -> Inputs:
        return self.senses.inside(inputs)

    def call(self, inputs: Inputs) -> Nest:
        seen = self.senses(inputs)
        return seen, self.summary(seen), inputs["last_action"], inputs["last_reward"]

    def remember(self, features: Nest, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.cell(features, state)
