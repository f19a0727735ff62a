"""The adapter and the episode runner against a plain Gymnasium loop, on random environments."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import SEED, SMALL_PPO, collect, iteration_of

import carla_tf
from carla_tf import randomness
from carla_tf.envs.outside.gym_task import GymTask
from carla_tf.evaluation import episodes
from carla_tf.evaluation.players import Player

CONTEXTS = [0, "night", np.int64(2), 1.5, (1, 2), np.array([3, 4]), None]
LABELS = [0, "night", 2, "1.5", "(1, 2)", "[3, 4]", None]


class Odd(gymnasium.Env):
    """Its `build` decides its spaces and habits. `truth` is what an agent should be given."""

    def __init__(self, build):
        pick = np.random.default_rng(build).choice
        self.layout, self.dtype = (
            pick(["grey", "last", "first"]),
            pick(["uint8", "float32", "float64"]),
        )
        self.key, self.reuses, self.wrap = pick(["", "image", "pixels"]), pick(2), pick(4)
        self.size = (
            int(pick([6, 9])),
            int(pick([5, 12])),
            1 if self.layout == "grey" else int(pick([1, 3, 4])),
        )
        self.canvas = self._as_own(np.zeros(self.size, np.uint8))
        box = spaces.Box(0, 255 if self.dtype == "uint8" else 1, self.canvas.shape, self.dtype)
        self.observation_space = spaces.Dict({str(self.key): box}) if self.key else box
        self.action_space = spaces.Discrete(int(pick([2, 5])), start=int(pick([0, -2, 7])))
        self.resets, self.info, self.thread = 0, {}, threading.get_ident()

    def _as_own(self, pixels):
        arranged = {"grey": pixels[..., 0], "last": pixels, "first": np.moveaxis(pixels, -1, 0)}[
            self.layout
        ]
        return (arranged / (1 if self.dtype == "uint8" else 255)).astype(self.dtype)

    def _observe(self):
        assert threading.get_ident() == self.thread
        self.truth = self.np_random.integers(256, size=self.size, dtype=np.uint8)
        self.canvas = self.canvas if self.reuses else self.canvas.copy()
        self.canvas[...] = self._as_own(self.truth)
        self.info.update(
            ragged=np.ones(self.np_random.integers(4)), context=CONTEXTS[self.resets % 7]
        )
        return ({str(self.key): self.canvas} if self.key else self.canvas), self.info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        return self._observe()

    def step(self, action):
        assert self.action_space.contains(action)
        wrap = [lambda x: x, np.array, lambda x: np.array([x]), lambda x: [x]][self.wrap]
        observation, info = self._observe()
        reward = float(action + self.resets + self.np_random.integers(3))
        return observation, wrap(reward), wrap(bool(self.np_random.random() < 0.2)), False, info


gymnasium.register("Odd-v0", Odd, max_episode_steps=4, disable_env_checker=True)


def plain_step(env, action):
    _, reward, terminated, truncated, _ = env.step(action + env.action_space.start)
    return np.ravel(reward)[0], bool(np.ravel(terminated)[0]), truncated


@pytest.mark.parametrize("build", range(10))
def test_a_rollout_holds_a_plain_loops_transitions(build):
    with iteration_of(
        "nc", *SMALL_PPO, f"GymTask.kwargs={{'build': {build}}}", env="Odd-v0"
    ) as iteration:
        iteration.collector.restart(SEED)
        steps, network = collect(iteration), iteration.agent.network
    for row, seed in enumerate(randomness.split(SEED, 4).numpy()[:, 0].view(np.uint32).tolist()):
        env = gymnasium.make("Odd-v0", build=build)
        env.reset(seed=seed)
        for t in range(16):
            np.testing.assert_array_equal(steps.observation["image"][t, row], env.unwrapped.truth)
            reward, terminated, truncated = plain_step(env, steps.action[t, row])
            found = steps.reward[t, row], steps.discount[t, row], steps.next_step_type[t, row] == 2
            assert found == (reward, not terminated, terminated or truncated)
            if truncated and not terminated:
                value = network.step({"image": env.unwrapped.truth[None]}, ())[1][0]
                assert steps.policy_info["next_value"][t, row] == pytest.approx(
                    float(value), abs=1e-4
                )
            if terminated or truncated:
                env.reset()


class ByFirstPixel(Player):
    def __init__(self, count):
        self.count = count

    def act(self, rows, step, rng, greedy):
        return self._round.observe(rows)["image"][:, 0, 0, 0] % self.count


@pytest.mark.parametrize("build", range(30))
def test_scores_are_a_plain_loops(build):
    env, played = gymnasium.make("Odd-v0", build=build), []
    for episode in range(40):
        env.reset(seed=None if episode else build)
        rewards, ended = [], False
        while not ended:
            reward, *endings = plain_step(
                env, int(env.unwrapped.truth[0, 0, 0]) % env.action_space.n
            )
            rewards, ended = [*rewards, reward], any(endings)
        played.append((LABELS[(episode + 1) % 7], sum(rewards), len(rewards)))

    def means(rows):
        return {
            "episodes": len(rows),
            "return": np.mean([x[1] for x in rows]),
            "length": np.mean([x[2] for x in rows]),
        }

    task = GymTask("Odd-v0", {"build": build})
    scores = episodes.score(ByFirstPixel(task.actions.count), task, 40, build, greedy=True)
    assert scores.items() >= means(played).items()
    assert {entry.pop("context"): entry for entry in scores["per_context"]} == {
        label: means([x for x in played if x[0] == label]) for label in LABELS[:-1]
    }


def test_the_export_gives_the_environments_own_actions(tmp_path):
    build = next(b for b in range(99) if Odd(b).action_space.start == -2)
    bindings = [*SMALL_PPO, f"GymTask.kwargs={{'build': {build}}}"]
    carla_tf.train(tmp_path, env="Odd-v0", steps=1, gin_params=bindings)
    served = carla_tf.load_policy(tmp_path)(np.zeros((200, *Odd(build).size), np.uint8))
    np.testing.assert_array_equal(served["action"], served["logits"].argmax(1) - 2)
    assert set(served["sampled_action"]) == set(range(-2, Odd(build).action_space.n - 2))
