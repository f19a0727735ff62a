"""Rollouts, updates, and where gradients go."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import SEED, SMALL_PPO, SMALL_ROLLOUT, frames, iteration_of, moved, values

import carla_tf
from carla_tf import optimizers, resources
from carla_tf.agents import losses
from carla_tf.agents.experience import cut_sequences
from carla_tf.serving import export

ONLINE = ["Online.queue_size=100", "Online.steps=2", "VaeRecipe.batch_size=8"]
EXTRA = {"carla_lstm": ["CarlaLstm.sequence_length=4"], "carla_online": ONLINE}
REINFORCE = [*SMALL_ROLLOUT, "Experiment.algorithm=@Reinforce", "Reinforce.value_steps=2"]


def collect(iteration):
    return tf.function(iteration.collector.collect, autograph=False)(SEED)


def assert_the_ratio_starts_at_one(iteration):
    steps = cut_sequences(collect(iteration).transitions, iteration.agent.sequence_length)
    logits, value = iteration.agent.network.unroll(steps.inputs, steps.state[:, 0], steps.ended)
    np.testing.assert_allclose(losses.log_prob(logits, steps.action), steps.log_prob, atol=1e-5)
    np.testing.assert_allclose(value, steps.value, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [SMALL_PPO, REINFORCE], ids=["ppo", "reinforce"])
@pytest.mark.parametrize("agent", resources.gin_files("agents"))
def test_every_agent_takes_a_step_with_each_algorithm(agent, algorithm):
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
        steps = collect(iteration).transitions
        following = collect(iteration).transitions

    # Replays each environment's first episode by hand.
    going, endings = np.ones(16, bool), set()
    for t in range(5):
        state, reward, terminated, truncated = env.advance(state, steps.action[t])
        value = network.step(env.observe(state, SEED), network.initial_state(16))[1]
        np.testing.assert_array_equal(steps.reward[t][going], reward[going])
        np.testing.assert_allclose(
            steps.next_value[t][going], np.where(terminated, 0, value)[going], atol=1e-5
        )
        endings |= set(zip(terminated.numpy()[going], truncated.numpy()[going], strict=True))
        going &= ~(terminated | truncated).numpy()
    assert endings == {(False, False), (True, False), (False, True)}
    cut = ~steps.ended[-1]
    np.testing.assert_allclose(steps.next_value[-1][cut], following.value[0][cut], atol=1e-5)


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
        outputs = [tf.reduce_sum(x**2) for x in network.unroll(*arguments)]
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
    serve, images = export.serving_function(network), tf.constant(frames(5))
    np.testing.assert_allclose(
        serve(image=images[:1])["value"], serve(image=images)["value"][:1], atol=1e-5
    )


def test_a_recurrent_state_resets_with_episodes_in_rollouts_and_updates_alike():
    with iteration_of(
        "carla_lstm", *SMALL_PPO, "CarlaLstm.sequence_length=8", "GridTask.max_steps=5"
    ) as iteration:
        steps = collect(iteration).transitions
        assert_the_ratio_starts_at_one(iteration)
    blank = (steps.state.numpy() == 0).all(-1)
    np.testing.assert_array_equal(blank[1:], steps.ended[:-1])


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

    [gradient], total = optimizers.gradients(loss, [weight], tf.constant(x), pieces)
    np.testing.assert_allclose(gradient, 2 * x.T @ x @ weight.numpy(), rtol=1e-5)
    assert float(total) == pytest.approx(((x @ weight.numpy()) ** 2).sum(), rel=1e-5)


def test_reinforce_takes_one_policy_step_and_thirty_value_steps():
    with iteration_of("nc", *SMALL_ROLLOUT, gin_files=["algorithms/reinforce"]) as iteration:
        iteration(0, 1)
    assert [adam.keras_optimizer.iterations.numpy() for adam in iteration.agent.optimizers] == [
        1,
        30,
    ]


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
    kept = rollout.structured_outputs
    assert (kept.frames.dtype, kept.transitions.inputs["image"].dtype) == (tf.uint8, tf.uint8)
