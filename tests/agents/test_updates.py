"""Whole updates against a reference in NumPy, which shares no code with the agents."""

import gin
import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from helpers import SEED, collect, iteration_of, values

from carla_tf import devices, randomness, tensors

ENVS, LENGTH, L2 = 4, 12, 0.3
TASK = [
    "GRID_SIZE=4",
    "TILE_SIZE=4",
    "GridTask.num_goodies=1",
    "GridTask.num_obstacles=1",
    "GridTask.max_steps=7",
]
ROLLOUT = [f"Experiment.num_envs={ENVS}", f"Experiment.rollout_length={LENGTH}", *TASK]


@gin.register
def regularised_linear():
    regulariser = keras.regularizers.L2(L2)
    return keras.Sequential(
        [keras.layers.Flatten(), keras.layers.Dense(5, kernel_regularizer=regulariser)]
    )


def forward(weights, layers, x):
    """Through some of the dense layers. The first of all is linear, and so is the last of these."""
    inputs = []
    for layer in layers:
        inputs.append(x)
        x = x @ weights[2 * layer] + weights[2 * layer + 1]
        x = np.maximum(x, 0) if layer not in (0, layers[-1]) else x
    return x, inputs


def backward(weights, layers, inputs, upstream, gradients):
    for place, layer in reversed(list(enumerate(layers))):
        gradients[2 * layer] += inputs[place].T @ upstream
        gradients[2 * layer + 1] += upstream.sum(0)
        upstream = upstream @ weights[2 * layer].T * (inputs[place] > 0 if place > 1 else 1)


POLICY, VALUE = (0, 1, 2, 3), (0, 4, 5, 6)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def gradients_of(weights, x, action, by_log_prob, entropy_weight, value_weight, target):
    """Of the mean of: by_log_prob(p[action]) * log p[action] - entropy_weight * H + value_weight *
    (V - target)^2; plus the regulariser. The first factor is held constant."""
    gradients = [np.zeros_like(weight) for weight in weights]
    logits, inputs = forward(weights, POLICY, x)
    p, taken = softmax(logits), np.eye(3)[action]
    entropy = -(p * np.log(p)).sum(1, keepdims=True)
    upstream = by_log_prob((p * taken).sum(1))[:, None] * (taken - p)
    upstream += entropy_weight * p * (np.log(p) + entropy)
    backward(weights, POLICY, inputs, upstream / len(x), gradients)
    value, inputs = forward(weights, VALUE, x)
    backward(
        weights, VALUE, inputs, 2 * value_weight * (value - target[:, None]) / len(x), gradients
    )
    gradients[0] += 2 * L2 * weights[0]
    return gradients


class Adam:
    def __init__(self, weights):
        self.steps, self.moments = 0, [[0, 0] for _ in weights]

    def apply(self, weights, gradients, rate):
        self.steps += 1
        rate *= np.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        for weight, gradient, moments in zip(weights, gradients, self.moments, strict=True):
            moments[:] = 0.9 * moments[0] + 0.1 * gradient, 0.999 * moments[1] + 0.001 * gradient**2
            weight -= rate * moments[0] / (np.sqrt(moments[1]) + 1e-5)


def replay(iteration, first, steps, weights, discount, gae_lambda):
    """Frames, actions, advantages and value targets. Values come from the reference network, and
    the frames that episodes ended on from stepping the environment again."""
    env, state, reached = iteration.env, first, []
    seeds = randomness.split(SEED, LENGTH + 1, 3)[1:]
    for action, seed in zip(steps.action, seeds, strict=True):
        state, reward, terminated, truncated = env.advance(state, tf.constant(action))
        reached.append((env.observe(state, SEED)["image"], reward, terminated, truncated))
        state = env.restart(state, terminated | truncated, seed[1])
    after, reward, terminated, truncated = map(np.array, zip(*reached, strict=True))
    assert terminated.any() and truncated.any()
    x, x_after = (
        frames.reshape(LENGTH * ENVS, -1) / 255 for frames in (steps.observation["image"], after)
    )
    value, following = (forward(weights, VALUE, y)[0].reshape(LENGTH, ENVS) for y in (x, x_after))
    delta = reward + discount * np.where(terminated, 0, following) - value
    advantage = np.zeros((LENGTH + 1, ENVS))
    for t in reversed(range(LENGTH)):
        advantage[t] = (
            delta[t] + discount * gae_lambda * ~(terminated | truncated)[t] * advantage[t + 1]
        )
    return x, steps.action.ravel(), advantage[:-1].ravel(), (advantage[:-1] + value).ravel()


def standardised(x):
    return (x - x.mean()) / x.std()


def update(bindings, discount, gae_lambda):
    """The weights before, the replayed rollout, the agent, and its weights after one `train`."""
    with iteration_of(
        None, "Experiment.encoder=@regularised_linear", *ROLLOUT, *bindings
    ) as iteration:
        agent, first = iteration.agent, iteration.collector.episodes.read().env
    agent.network.policy_head.stack[-1].kernel.assign(
        60 * agent.network.policy_head.stack[-1].kernel
    )
    agent.network.policy_head.stack[-1].bias.assign([0, 0, 1])
    agent.network.progress.assign(0.25)
    before, steps = [x.astype(float) for x in values(agent.network.rl_weights)], collect(iteration)
    rollout = replay(iteration, first, steps, before, discount, gae_lambda)
    info = tensors.graph(agent.train)(
        tensors.swap_leading_axes(tf.nest.map_structure(tf.constant, steps)), seed=SEED
    )
    return before, rollout, agent, info.extra


def assert_same_change(start, expected, agent):
    for before, wanted, found in zip(
        start, expected, values(agent.network.rl_weights), strict=True
    ):
        assert np.linalg.norm(found - wanted) < 2e-3 * np.linalg.norm(wanted - before)


def test_one_ppo_update():
    settings = {
        "learning_rate": 0.01,
        "discount": 0.9,
        "gae_lambda": 0.7,
        "passes": 2,
        "minibatch_size": 16,
        "clip": 0.1,
        "value_weight": 0.7,
        "entropy_weight": 0.4,
        "max_gradient_norm": 2.0,
    }
    start, (x, action, advantage, target), agent, metrics = update(
        [f"PPO.{k}={v}" for k, v in settings.items()], 0.9, 0.7
    )
    weights, adam, norms, clipped = [w.copy() for w in start], Adam(start), [], []
    old = softmax(forward(start, POLICY, x)[0])[np.arange(len(x)), action]
    for rows in agent.minibatches(len(x), SEED).numpy():

        def by_log_prob(p, rows=rows):
            ratio, a = p / old[rows], standardised(advantage[rows])
            clipped.append(np.abs(ratio - 1) > 0.1)
            return np.where(ratio * a <= np.clip(ratio, 0.9, 1.1) * a, -ratio * a, 0)

        gradients = gradients_of(
            weights, x[rows], action[rows], by_log_prob, 0.75 * 0.4, 0.7, target[rows]
        )
        norms.append(np.sqrt(sum((g**2).sum() for g in gradients)))
        adam.apply(weights, [g * min(1, 2.0 / norms[-1]) for g in gradients], 0.75 * 0.01)
    assert max(norms) > 2.5 and np.mean(clipped) > 0.1
    assert float(metrics["clip_fraction"]) == pytest.approx(np.mean(clipped))
    assert_same_change(start, weights, agent)


@pytest.mark.parametrize("pieces", [1, 12], ids=["whole", "repeated frames merged"])
def test_one_reinforce_update(pieces, monkeypatch):
    monkeypatch.setattr(devices, "full_batch_pieces", lambda *_: pieces)
    settings = {
        "policy_learning_rate": 0.01,
        "value_learning_rate": 0.003,
        "value_steps": 3,
        "discount": 0.9,
        "entropy_weight": 0.4,
    }
    bindings = [
        "Experiment.algorithm=@Reinforce",
        *(f"Reinforce.{k}={v}" for k, v in settings.items()),
    ]
    start, (x, action, advantage, target), agent, metrics = update(bindings, 0.9, 1.0)
    weights, adam = [w.copy() for w in start], Adam(start)
    assert float(metrics["loss/dense"]) == pytest.approx(L2 * (start[0] ** 2).sum(), rel=1e-4)
    gradients = gradients_of(weights, x, action, lambda p: -standardised(advantage), 0.4, 0, target)
    Adam(start).apply(weights, gradients, 0.01)
    errors = []
    for _ in range(3):
        errors.append(np.mean((forward(weights, VALUE, x)[0][:, 0] - target) ** 2))
        adam.apply(weights, gradients_of(weights, x, action, np.zeros_like, 0, 1, target), 0.003)
    assert len(np.unique(x, axis=0)) < len(x) - 4
    assert float(metrics["value_loss"]) == pytest.approx(np.mean(errors), rel=1e-3)
    assert_same_change(start, weights, agent)
