"""Vectors, Dicts, stacks, continuous actions and wrappers."""

import json

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from helpers import (
    SMALL_PPO,
    SMALL_ROLLOUT,
    TINY,
    assert_resumes_exactly,
    collect,
    iteration_of,
    rows,
)
from scipy import stats
from worlds import ACTIONS, OBSERVATIONS, made_with

import carla_tf
from carla_tf import UserError
from carla_tf.envs.actions import Ranges
from carla_tf.envs.outside.gym_task import GymTask
from carla_tf.envs.outside.observations import BrokenSpace, Reader
from carla_tf.networks.normaliser import Normaliser

PICTURE = spaces.Box(0, 255, (8, 8, 3), np.uint8)


def random_space(rng, depth=0):
    kind = rng.integers(6 if depth < 2 else 4)
    if kind >= 4:
        parts = [random_space(rng, depth + 1) for _ in range(rng.integers(1, 4))]
        keyed = dict(zip("zam", parts, strict=False))
        return spaces.Tuple(parts) if kind == 4 else spaces.Dict(keyed)
    return [
        spaces.Box(-3, 3, rng.integers(1, 4, rng.integers(3))),
        spaces.Discrete(int(rng.integers(2, 5)), start=int(rng.integers(-2, 2))),
        spaces.MultiDiscrete(rng.integers(2, 4, 2)),
        spaces.MultiBinary(3),
    ][kind]


@pytest.mark.parametrize("seed", range(40))
def test_the_vector_is_what_gymnasium_flattens(seed):
    space = random_space(np.random.default_rng(seed))
    space.seed(seed)
    observation, reader = space.sample(), Reader(space, None, "It")
    np.testing.assert_array_equal(reader(observation)["vector"], spaces.flatten(space, observation))
    assert (reader.vector_size, reader.image_shape) == (spaces.flatdim(space), None)


def test_stacks_and_several_images_are_joined_along_their_channels():
    space = spaces.Dict({"a": OBSERVATIONS["stack"], "b": spaces.Box(0, 1, (8, 8))})
    stack = space["a"].sample()
    image = Reader(space, None, "It")({"a": stack, "b": np.full((8, 8), 0.2)})["image"]
    np.testing.assert_array_equal(image, np.dstack([*stack, np.full((8, 8), 51)]))


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Box(0, 255, (64, 64, 3), np.float32), "floats from 0 to 1"),
        (spaces.Text(5), "observation space Text"),
        (spaces.Tuple([PICTURE, spaces.Box(0, 1, (6, 6))]), "differ in size"),
    ],
)
def test_a_space_that_cannot_be_read_is_refused(space, message):
    with pytest.raises(UserError, match=message):
        Reader(space, None, "It")


@pytest.mark.parametrize("joints", [np.full((2, 2), np.nan), np.zeros(3), "text", None])
def test_a_broken_part_is_named(joints):
    space = OBSERVATIONS["mixed"]
    with pytest.raises(BrokenSpace, match="the joints is"):
        Reader(space, None, "It")({**space.sample(), "joints": joints})


def test_keys_choose_what_is_seen_and_no_agent_drops_the_rest():
    def task(*keys):
        return GymTask("World-v0", {"seen": "mixed"}, observation_keys=keys or None)

    assert (task().image_shape, task().vector_parts) == ((8, 8, 3), [("gear", 3), ("joints", 4)])
    assert (task("joints").image_shape, task("joints").vector_size) == (None, 4)
    for seen, message in (("mixed", "wouldn't see .* vector"), ("vector", "task's has none")):
        with pytest.raises(UserError, match=message):
            iteration_of("sa", made_with(seen=seen), env="World-v0").__enter__()


@pytest.mark.parametrize("seed", range(5))
def test_the_normaliser_has_numpys_moments_and_hides_a_constant(seed):
    rng, normaliser = np.random.default_rng(seed), Normaliser(4)
    batches = [
        np.float32(rng.normal([0, 1e4, i, 9.81], [1, 30, 1e-3, 0], (rng.integers(2, 99), 4)))
        for i in range(6)
    ]
    for batch in batches:
        normaliser.update(tf.constant(batch))
    whole = np.concatenate(batches, dtype=float)
    found = normaliser(np.float32(whole + [0, 0, 0, 5])).numpy()  # noqa: RUF005
    np.testing.assert_allclose(found[:, :3], stats.zscore(whole[:, :3]), atol=1e-3)
    assert not found[:, 3].any()


@pytest.mark.parametrize("seed", range(20))
def test_every_action_is_inside_a_float64_box(seed):
    rng = np.random.default_rng(seed)
    low = np.where(rng.random(4) < 0.3, -np.inf, rng.normal(size=4) - 9)
    high = np.where(rng.random(4) < 0.3, np.inf, rng.normal(size=4))
    box, ranges = spaces.Box(low, high, dtype=np.float64), Ranges(low, high)
    wild = ranges.choose(rng.normal(size=(50, 8)) * 5, rng, greedy=False)
    assert all(box.contains(np.float64(x)) for x in (*wild, *ranges.random(50, rng)))


@pytest.mark.parametrize("algorithm", ["PPO", "Reinforce"])
def test_continuous_losses_are_those_of_scipys_normal(algorithm):
    bindings = [*SMALL_ROLLOUT, f"Experiment.algorithm=@{algorithm}"]
    bindings += ["PPO.minibatch_size=32"] * (algorithm == "PPO")
    with iteration_of("nc", *bindings, env="World-v0") as iteration:
        steps, agent = collect(iteration), iteration.agent
    mean, log_std = np.split(steps.policy_info["logits"], 2, -1)
    np.testing.assert_allclose(np.exp(log_std[0, 0]), np.exp(-0.5) * np.array([0.1, 1]), 1e-4)
    normal = stats.norm(mean, np.exp(log_std))
    assert stats.kstest(normal.cdf(steps.action).ravel(), "uniform").pvalue > 0.01
    assert steps.action[..., 0].max() > 0.3  # The sample is kept, though the world got its bound.
    trajectory = tf.nest.map_structure(lambda x: tf.constant(x.swapaxes(0, 1)), steps)
    batch = agent._sequences(trajectory, None)
    np.testing.assert_allclose(
        batch.log_prob[:, 0], normal.logpdf(steps.action).sum(-1).ravel(), atol=1e-3
    )
    entropy = agent.loss(trajectory).extra["entropy"]
    assert float(entropy) == pytest.approx(normal.entropy().sum(-1).mean(), abs=1e-4)


SPACES = [
    ("nc", "vector", "range", (1, 3)),
    pytest.param("inferring", "mixed", "choice", (3, 1), marks=pytest.mark.slow),
    pytest.param("inferring", "vector", "range", (1, 1), marks=pytest.mark.slow),
    pytest.param("gt", "stack", "range", (3, 2), marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("agent", "seen", "done", "processes"), SPACES)
def test_a_run_resumes_exactly_reports_and_serves_in_both_formats(
    agent, seen, done, processes, tmp_path
):
    bindings = [*TINY, made_with(seen=seen, done=done)]
    bindings += ["Inferring.sequence_length=4"] * (agent == "inferring")
    first, later = ([f"Experiment.env_processes={count}"] for count in processes)
    assert_resumes_exactly(tmp_path, bindings, first, later, agent=agent, env="World-v0")
    carla_tf.report(tmp_path / "whole", tmp_path / "report")
    assert f"{agent},World-v0,1,192" in (tmp_path / "report/scores.csv").read_text()

    policy, rng = carla_tf.load_policy(tmp_path / "whole"), np.random.default_rng(0)
    inputs = {
        name: rng.uniform(0, 2, (64, *spec.shape[1:])).astype(spec.dtype.as_numpy_dtype)
        for name, spec in policy.signature.structured_input_signature[1].items()
    }
    served = policy(**inputs)
    path = carla_tf.export(tmp_path / "whole", tmp_path / "policy.tflite", "tflite")
    lite = Interpreter(str(path)).get_signature_runner()(**inputs)
    for name in served.keys() - {"sampled_action"}:
        np.testing.assert_allclose(lite[name], served[name], atol=1e-4)
    for actions in (served["action"], served["sampled_action"], lite["sampled_action"]):
        assert all(ACTIONS[done].contains(action) for action in actions)
    assert len(np.unique(served["sampled_action"])) > 1


def test_the_export_standardises_as_training_did():
    from carla_tf.serving import export

    with iteration_of("nc", *SMALL_PPO, env="CartPole-v1") as iteration:
        iteration(0, 2)
        steps, network = collect(iteration), iteration.agent.network
    served = export.policy_of(network, {})(steps.observation["vector"][5])
    np.testing.assert_allclose(served["logits"], steps.policy_info["logits"][5], atol=1e-6)
    assert network.normaliser.count == 64 and np.ptp(served["logits"], axis=0).all()


def test_episodes_that_cannot_be_repeated_begin_anew(tmp_path, caplog):
    caplog.set_level("INFO")
    for steps in (64, 128):
        carla_tf.train(tmp_path, env="Unseeded-v0", steps=steps, gin_params=TINY)
    assert "new ones begin" in caplog.text and len(rows(tmp_path)) == 2


@pytest.mark.parametrize(
    ("how", "kind", "message"),
    [("raise", ZeroDivisionError, "mine"), ("exit", carla_tf.CarlaError, "has died")],
)
def test_a_failure_in_another_process_is_told(how, kind, message):
    bindings = [*SMALL_PPO, made_with(how=how), "Experiment.env_processes=2"]
    with pytest.raises(kind, match=message), iteration_of("nc", *bindings, env="Crashing-v0") as go:
        go(0, 1)


def test_training_wrappers_leave_scores_in_the_environments_own_rewards():
    task = GymTask(
        "World-v0",
        {"pay": 100},
        wrappers=[("gymnasium.wrappers:FrameStackObservation", {"stack_size": 2})],
        training_wrappers=[("gymnasium.wrappers:ClipReward", {"max_reward": 1})],
    )
    envs = task.training_env(), task.checked_env()
    rewards = [env.reset(seed=0) and env.step([0.25, 0])[1] for env in envs]
    assert rewards == [1, 125] and task.vector_size == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wrappers": "gymnasium.wrappers:ClipAction"}, "must be a list"),
        ({"wrappers": ["gymnasium.wrappers:Nope"]}, "Can't load the wrapper"),
        ({"wrappers": [("os:system", {"command": "true"})]}, "isn't a subclass"),
        ({"wrappers": ["gymnasium.wrappers:FrameStackObservation"]}, "stack_size"),
        ({"training_wrappers": ["gymnasium.wrappers:TimeAwareObservation"]}, "change a space"),
        ({"observation_keys": ["obs"]}, "aren't a Dict"),
    ],
)
def test_mistakes_in_wrappers_and_keys_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        GymTask("CartPole-v1", **settings).training_env()


def test_anyones_policy_gets_the_environments_own_observations(tmp_path):
    def swing(observation):
        return 9.0 * np.sign(observation[:, 2:])

    env, total = gymnasium.make("Pendulum-v1"), 0
    observation, _ = env.reset(seed=3)
    for _ in range(200):
        observation, reward, *_ = env.step(np.clip(swing(observation[None])[0], -2, 2))
        total += reward
    record = tmp_path / "episodes.json"
    scores = carla_tf.evaluate(swing, env="Pendulum-v1", episodes=1, seed=3, record=record)
    assert scores["return"] == pytest.approx(total)
    assert json.loads(record.read_text())["played"][0]["actions"][0] in ([2], [-2])

    def by_gear(observation):
        assert set(observation) == {"gear", "joints", "pixels"}
        return observation["gear"] - 2

    gin_params = [made_with(seen="mixed", done="choice")]
    assert carla_tf.evaluate(by_gear, env="World-v0", gin_params=gin_params)["episodes"] == 50
    with pytest.raises(UserError, match="finite numbers of shape"):
        carla_tf.evaluate(lambda x: x, env="Pendulum-v1")


@pytest.mark.slow
def test_an_atari_game_trains_from_its_gin_file_and_is_scored_by_whole_games(tmp_path):
    scores = carla_tf.train(
        tmp_path, env="ale_py:ALE/SpaceInvaders-v5", gin_files=["tasks/atari"], steps=1,
        gin_params=[*SMALL_PPO, "Experiment.evaluation_episodes=1"],
    )  # fmt: skip
    [game] = scores["suites"].values()
    assert game["return"] % 5 == 0 < game["return"]
    task = carla_tf.envs.protocol.restore(scores["task"])
    for env, lives in ((task.checked_env(), 0), (task.training_env(), 2)):
        env.reset(seed=0)
        while not env.step(0)[2]:
            pass
        assert env.plain.unwrapped.ale.lives() <= lives <= env.plain.unwrapped.ale.lives()
    assert carla_tf.load_policy(tmp_path).image_shape == (84, 84, 4)


@pytest.mark.slow
@pytest.mark.parametrize(("env", "least"), [("CartPole-v1", 475), ("Pendulum-v1", -250)])
def test_the_defaults_learn_classic_control(env, least, tmp_path):
    gin_params = ["Experiment.evaluation_episodes=1"]
    carla_tf.train(tmp_path, env=env, steps=150_000, gin_params=gin_params, progress=False)
    good = [row["episodes"] for row in rows(tmp_path) if row["episodes"] and row["return"] >= least]
    assert sum(good) >= 32


def test_workers_make_an_environment_that_only_this_process_registered(monkeypatch):
    def entry():
        return gymnasium.make("CartPole-v1")

    monkeypatch.setitem(gymnasium.registry, "Local-v0", EnvSpec("Local-v0", entry))
    with iteration_of("nc", *SMALL_PPO, "Experiment.env_processes=2", env="Local-v0") as iteration:
        assert iteration(0, 1)["episodes"] > 0
