"""Rollouts, updates, and where gradients go."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import SEED, SMALL_PPO, SMALL_ROLLOUT, collect, frames, iteration_of, moved, values
from tf_agents.trajectories import StepType

import carla_tf
from carla_tf import devices, optimizers, resources, tensors
from carla_tf.serving import export

ONLINE = ["Online.queue_size=100", "Online.steps=2", "VaeRecipe.batch_size=8"]
EXTRA = {"carla_lstm": ["CarlaLstm.sequence_length=4"], "carla_online": ONLINE}
REINFORCE = [*SMALL_ROLLOUT, "Experiment.algorithm=@Reinforce", "Reinforce.value_steps=2"]
# To an algorithm, agents differ in having a code, losses of their own, or a memory.
ONE_OF_EACH_KIND = ["carla_film", "role_filler", "inferring"]


def assert_the_ratio_starts_at_one(iteration):
    trajectory, _ = tensors.graph(iteration.collector.collect)(SEED)
    terms = iteration.agent.loss(trajectory).extra
    assert abs(terms["approximate_kl"]) < 1e-7 and terms["clip_fraction"] == 0
    batch = iteration.agent._sequences(trajectory, None)
    value = iteration.agent._replay(batch)[1]
    np.testing.assert_allclose(value, batch.target - batch.advantage, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "algorithm"),
    [pytest.param(agent, SMALL_PPO, id=agent) for agent in resources.gin_files("agents")]
    + [pytest.param(agent, REINFORCE, id=f"{agent} with REINFORCE") for agent in ONE_OF_EACH_KIND],
)
def test_every_agent_takes_a_step(agent, algorithm):
    with iteration_of(agent, *algorithm, *EXTRA.get(agent, [])) as iteration:
        network = iteration.agent.network
        before = values(network.rl_weights)
        for index in range(2):
            assert np.isfinite(iteration(index, 10)["loss"])
    changed = moved(before, network.rl_weights)
    # A bias that shifts all of a softmax's scores alike has no gradient.
    assert sum(changed) >= len(changed) - 1
    assert iteration.function.experimental_get_tracing_count() == 1


def test_nc_has_the_papers_number_of_parameters():
    with iteration_of("nc") as iteration:
        assert sum(np.prod(weight.shape) for weight in iteration.agent.network.rl_weights) == 91_620


def test_a_rollout_bootstraps_each_step_from_the_frame_that_it_reached():
    with iteration_of(
        "nc",
        *SMALL_PPO,
        "GridTask.max_steps=5",
        "GRID_SIZE=4",
        "GridTask.num_goodies=0",
        "GridTask.num_obstacles=0",
        "Experiment.num_envs=16",
    ) as iteration:
        env, network = iteration.env, iteration.agent.network
        state = iteration.collector.episodes.read().env
        steps = collect(iteration)
        following = collect(iteration)

    next_value = steps.policy_info["next_value"]
    # Replays each environment's first episode by hand.
    going, endings = np.ones(16, bool), set()
    for t in range(5):
        state, reward, terminated, truncated = env.advance(state, tf.constant(steps.action[t]))
        value = network.step(env.observe(state, SEED), network.initial_state(16))[1]
        np.testing.assert_array_equal(steps.reward[t][going], reward[going])
        np.testing.assert_array_equal(steps.discount[t][going], ~terminated[going])
        alive = going & ~terminated.numpy()
        np.testing.assert_allclose(next_value[t][alive], value[alive], atol=1e-5)
        endings |= set(zip(terminated.numpy()[going], truncated.numpy()[going], strict=True))
        going &= ~(terminated | truncated).numpy()
    assert endings == {(False, False), (True, False), (False, True)}
    cut = steps.next_step_type[-1] != StepType.LAST
    np.testing.assert_allclose(
        next_value[-1][cut], following.policy_info["value"][0][cut], atol=1e-5
    )


def test_each_transition_is_used_exactly_once_a_pass():
    with iteration_of("nc", *SMALL_PPO) as iteration:
        batches = iteration.agent.minibatches(64, SEED).numpy()
    assert batches.shape == (4, 32)
    first, second = batches.reshape(2, 64).tolist()
    assert sorted(first) == sorted(second) == list(range(64))
    assert first != second


def test_both_heads_reach_the_one_encoder_in_one_pass():
    with iteration_of("nc", *SMALL_PPO) as iteration:
        network = iteration.agent.network
    arguments = (
        {"image": tf.constant(frames(3)[:, None])},
        network.initial_state(3),
        tf.zeros((3, 1), bool),
    )
    with tf.GradientTape(persistent=True) as tape:
        outputs = [tf.reduce_sum(x**2) for x in network.unroll(*arguments)[:2]]
    for output in outputs:
        assert all(
            np.abs(g).max() > 0 for g in tape.gradient(output, network.encoder.trainable_weights)
        )
    graph = tf.function(network.unroll).get_concrete_function(*arguments).graph
    assert [op.type for op in graph.get_operations()].count("Conv2D") == 4


@pytest.mark.parametrize("fine_tune", [False, True])
def test_the_vae_moves_only_when_fine_tuned(fine_tune):
    with iteration_of("carla_concat", *SMALL_PPO, f"VaeRecipe.fine_tune={fine_tune}") as iteration:
        weights = iteration.agent.network.code_encoder.weights
        before = values(weights)
        iteration(0, 1)
    assert set(moved(before, weights)) == {fine_tune}


def test_only_its_own_loss_moves_an_online_vae():
    with iteration_of("carla_online", *SMALL_PPO, *ONLINE, "Online.every=2") as iteration:
        weights = iteration.agent.network.code_encoder.weights
        before = values(weights)
        iteration(1, 10)  # An RL update, but none of the VAE's.
        assert not any(moved(before, weights))
        assert iteration(2, 10)["vae_error"] > 0
    assert all(moved(before, weights))


def test_film_acts_learns_and_exports_with_its_moving_statistics():
    with iteration_of("carla_film", *SMALL_PPO) as iteration:
        network = iteration.agent.network
        iteration(0, 10)
        assert np.abs(network.encoder.conditioning.norm.moving_mean).max() > 0
        assert_the_ratio_starts_at_one(iteration)
    serve, images = export.policy_of(network, {}).signature, tf.constant(frames(5))
    np.testing.assert_allclose(
        serve(image=images[:1])["value"], serve(image=images)["value"][:1], atol=1e-5
    )


def test_a_recurrent_state_resets_with_episodes_in_rollouts_and_updates_alike():
    with iteration_of(
        "carla_lstm", *SMALL_PPO, "CarlaLstm.sequence_length=8", "GridTask.max_steps=5"
    ) as iteration:
        steps = collect(iteration)
        assert_the_ratio_starts_at_one(iteration)
    blank = (steps.policy_info["state"] == 0).all(-1)
    np.testing.assert_array_equal(blank[1:], steps.next_step_type[:-1] == StepType.LAST)


@pytest.mark.parametrize(
    ("agent", "bindings"),
    [
        ("relational", SMALL_PPO),
        pytest.param(
            "cam",
            [*SMALL_PPO, "NOISE=3", "Experiment.intervention=@ColourIntervention()"],
            marks=pytest.mark.slow,
        ),
        pytest.param("carla_online", [*SMALL_PPO, *ONLINE], marks=pytest.mark.slow),
        pytest.param("carla_lstm", [*REINFORCE, *EXTRA["carla_lstm"]], marks=pytest.mark.slow),
    ],
)
def test_the_whole_iteration_compiles_and_agrees_with_the_uncompiled_one(agent, bindings):
    results = []
    for jit in (False, True):
        with iteration_of(
            agent, *bindings, "GridTask.max_steps=7", f"Experiment.jit_compile={jit}"
        ) as iteration:
            network = iteration.agent.network
            before = values(network.variables)
            metrics = iteration(0, 10)
        change = np.concatenate(
            [(v.numpy() - b).ravel() for v, b in zip(network.variables, before, strict=True)]
        )
        results.append((metrics, change))
    concrete = iteration.function.get_concrete_function(tf.constant(0), tf.constant(0.0))
    assert concrete.function_def.attr["_XlaMustCompile"].b
    assert tf.int32 not in {variable.dtype for variable in concrete.variables}
    (plain, plain_change), (compiled, compiled_change) = results
    assert compiled == pytest.approx(plain, rel=5e-3, abs=1e-4)
    assert np.linalg.norm(compiled_change - plain_change) < 0.03 * np.linalg.norm(plain_change)


@pytest.mark.parametrize("pieces", [1, 2, 8])
def test_cutting_a_batch_into_pieces_gives_the_same_gradient(pieces):
    x = np.random.default_rng(0).normal(size=(16, 3)).astype(np.float32)
    weight = tf.Variable([1.0, -2.0, 0.5])

    def loss(batch):
        return (tf.reduce_sum(tf.linalg.matvec(batch, weight) ** 2),) * 2

    [gradient], total = optimizers.gradients_of(loss, [weight], tf.constant(x), pieces)
    np.testing.assert_allclose(gradient, 2 * x.T @ x @ weight.numpy(), rtol=1e-5)
    assert float(total) == pytest.approx(((x @ weight.numpy()) ** 2).sum(), rel=1e-5)


def test_reinforce_takes_one_policy_step_and_thirty_value_steps():
    with iteration_of("nc", *SMALL_ROLLOUT, gin_files=["algorithms/reinforce"]) as iteration:
        iteration(0, 1)
    assert {k: x.state["steps"].numpy() for k, x in iteration.agent.optimizers.items()} == {
        "policy": 1,
        "value": 30,
    }


@pytest.mark.slow
def test_reinforce_learns_to_reach_the_goal(tmp_path):
    bindings = [
        "Experiment.num_envs=16",
        "Experiment.rollout_length=32",
        "Reinforce.value_steps=3",
        "Experiment.test_suites=[]",
        "GridTask.max_steps=30",
    ]
    files = ["algorithms/reinforce", "tasks/no_objects"]
    scores = carla_tf.train(
        tmp_path, agent="nc", steps=80_000, gin_files=files, gin_params=bindings
    )
    chance = carla_tf.evaluate(
        "random",
        gin_params=["GridTask.max_steps=30", "GridTask.num_goodies=0", "GridTask.num_obstacles=0"],
    )
    assert chance["goal_reached"] < 0.4
    assert scores["suites"]["causal_train"]["goal_reached"] > 0.95


def test_a_rollout_keeps_frames_as_bytes():
    with iteration_of("nc", *SMALL_PPO) as iteration:
        rollout = tf.function(iteration.collector.collect).get_concrete_function(SEED)
    kept = rollout.structured_outputs[0]
    assert kept.observation["image"].dtype == tf.uint8 and not kept.policy_info["precomputed"]


# Over many small steps, rounding can tip a ReLU or the clip, and the two then drift apart.
@pytest.mark.parametrize(
    "algorithm", [[*SMALL_PPO, "PPO.minibatch_size=256"], REINFORCE], ids=["ppo", "reinforce"]
)
def test_the_tuning_for_a_gpu_computes_what_a_cpus_does(algorithm, monkeypatch):
    results = []
    for on_gpu in (False, True):
        monkeypatch.setattr(devices, "on_gpu", lambda on_gpu=on_gpu: on_gpu)
        wide = [
            "Experiment.num_envs=32",
            "Experiment.rollout_length=8",
            "Experiment.jit_compile=False",
        ]
        with iteration_of("nc", *algorithm, *wide) as iteration:
            results.append({k: v for k, v in iteration(0, 10).items() if v is not None})
    assert results[1] == pytest.approx(results[0], rel=2e-3, abs=1e-5)


def test_a_step_too_large_for_memory_is_taken_in_pieces_with_the_same_result(monkeypatch):
    with iteration_of("relational", *SMALL_PPO, "Experiment.num_envs=12") as iteration:
        whole, frame = collect(iteration), iteration.agent.network.acting_bytes
    monkeypatch.setattr(devices, "PIECE_BYTES", 3 * frame)
    assert devices.acting_pieces(12, frame, False) == 4
    with iteration_of("relational", *SMALL_PPO, "Experiment.num_envs=12") as iteration:
        pieces = collect(iteration)
    np.testing.assert_array_equal(pieces.action, whole.action)
    np.testing.assert_allclose(pieces.policy_info["value"], whole.policy_info["value"], atol=1e-5)
