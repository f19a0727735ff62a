"""What an encoder may add to the loss, and what it may know of training."""

import gin
import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from helpers import SMALL_PPO, SMALL_ROLLOUT, TINY, frames, iteration_of, rows

import carla_tf
from carla_tf import UserError
from carla_tf.networks import Encoder

REINFORCE = [*SMALL_ROLLOUT, "Experiment.algorithm=@Reinforce", "Reinforce.value_steps=2"]


class Pulled(keras.layers.Layer):
    """Only its own loss can move its weight."""

    def build(self, shape):
        self.weight = self.add_weight("weight", (), initializer="zeros")

    def call(self, x):
        self.add_loss((self.weight - 1) ** 2)
        return x


@gin.register
class Watching(Encoder):
    reads = ("image", "first", "progress")

    def __init__(self, act_on_first=False, memory=0):
        super().__init__()
        self.act_on_first, self.state_size, self.sequence_length = act_on_first, memory, 4
        self.pulled, self.cell = Pulled(), Pulled(name="cell")
        self.squeeze = keras.layers.Dense(
            2, activity_regularizer="l2", bias_regularizer="l1", name="squeeze"
        )

    def call(self, inputs):
        first = tf.cast(inputs["first"], tf.float32)
        self.add_loss(tf.reduce_mean(first), name="starts")
        self.add_loss(inputs["progress"], name="clock")
        self.add_loss(tf.cast(tf.shape(first)[0], tf.float32), name="frames")
        features = self.pulled(self.squeeze(tf.reduce_mean(inputs["image"], [1, 2])))
        return features + first[:, None] if self.act_on_first else features

    def remember(self, features, state):
        return self.cell(features), state


@pytest.mark.parametrize(("algorithm", "at_once"), [(SMALL_PPO, 32), (REINFORCE, 64)])
@pytest.mark.parametrize("memory", [0, 3])
def test_added_losses_are_descended_and_logged_by_name(algorithm, at_once, memory):
    bindings = ["Experiment.encoder=@Watching", f"Watching.memory={memory}", "GridTask.max_steps=4"]
    with iteration_of(None, *bindings, *algorithm) as iteration:
        metrics, encoder = iteration(3, 10), iteration.agent.network.encoder
    added = {name[5:]: value for name, value in metrics.items() if name.startswith("loss/")}
    assert added.keys() == {
        "starts",
        "clock",
        "frames",
        "pulled",
        "squeeze",
        "squeeze_2",
        *["cell"] * bool(memory),
    }
    assert [added[name] for name in ("starts", "clock", "frames")] == pytest.approx(
        [0.25, 0.3, at_once]
    )
    assert added["pulled"] == pytest.approx(1, abs=0.01) and encoder.pulled.weight > 0
    assert metrics["loss"] > sum(added.values()) - 1
    assert (encoder.cell.weight > 0) == bool(memory)


@pytest.mark.parametrize("acts", [False, True])
def test_the_export_takes_first_only_if_its_actions_depend_on_it(tmp_path, acts):
    bindings = ["Experiment.encoder=@Watching", f"Watching.act_on_first={acts}", *TINY]
    carla_tf.train(tmp_path, steps=128, gin_params=[*bindings, "Experiment.test_suites=[]"])
    assert [row["loss/clock"] for row in rows(tmp_path)] == [0, 0.5]
    policy, images = carla_tf.load_policy(tmp_path), frames(1).repeat(2, 0)
    value = policy(images, first=np.array([True, False]))["value"]
    assert (value[0] != value[1]) == ("first" in policy.inputs) == acts
    if acts:
        with pytest.raises(UserError, match="needs `first`"):
            policy(images)
