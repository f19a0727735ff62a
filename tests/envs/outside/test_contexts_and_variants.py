"""Held-out variants of an outside environment, and the contexts that its `info` names."""

import csv
import json

import pytest
from helpers import TINY, TINY_VAE, params
from worlds import made_with

import carla_tf
from carla_tf import UserError
from carla_tf.envs.outside.gym_task import GymTask

VARIANTS = [
    "GymTask.test_kwargs={'rich': {'pay': 10.0}, 'new': {'contexts': ['b', 'c']}}",
    "GymTask.test_envs=['Unseeded-v0']",
]


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    root = tmp_path_factory.mktemp("oracle") / "run"
    gin_params = [*TINY[:-1], *VARIANTS, made_with(done="choice")]
    return root, carla_tf.train(root, agent="gt", env="World-v0", steps=128, gin_params=gin_params)


def test_variants_are_scored_by_context_unless_the_oracle_has_no_slot(oracle):
    root, scores = oracle
    assert list(scores["suites"]) == ["World-v0", "rich", "Unseeded-v0"]
    assert "no slot for new's 'c'" in scores["skipped"]["new"]
    own, rich = scores["suites"]["World-v0"], scores["suites"]["rich"]
    assert rich["return"] == pytest.approx(10 * own["return"])
    first, second = own["per_context"]
    assert (first["context"], second["context"], first["episodes"]) == ("a", "b", 25)
    assert first["is_success"] > 0.5 and second["is_success"] == 0
    assert own["is_success"] == first["is_success"] / 2
    assert carla_tf.load_policy(root).record["context_labels"] == ["a", "b"]


def test_evaluate_and_the_report_find_a_variant_by_its_name(oracle, cli, tmp_path):
    root, scores = oracle
    assert carla_tf.evaluate(root, contexts="rich") == scores["suites"]["rich"]
    with pytest.raises(UserError, match="Did you mean 'rich'"):
        carla_tf.evaluate(root, contexts="rihc")
    flags = ["--model=random", "--env=World-v0", "--contexts=new", *params(VARIANTS), "--json"]
    found = json.loads(cli("evaluate", *flags)[1])
    assert [entry["context"] for entry in found["per_context"]] == ["b", "c"]
    page = carla_tf.report(root, tmp_path).read_text()
    assert "Scores on rich" in page and "Is success" in page and "context a" in page
    with (tmp_path / "contexts.csv").open(encoding="utf-8-sig") as file:
        assert {row["context"] for row in csv.DictReader(file) if row["suite"] == "rich"} == {
            "a",
            "b",
        }


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("GymTask.test_kwargs={'heavy': {'gravity': 2}}", "Can't make the environment 'heavy'"),
        ("GymTask.test_kwargs={'g': 2}", "dict of dicts"),
        ("GymTask.test_envs=['Pendulum-v1']", "different names"),
        ("GymTask.test_envs='CartPole-v1'", "a list"),
        ("Experiment.encoder=@GroundTruth", "doesn't name its own"),
    ],
)
def test_a_mistake_shows_before_training(binding, message, tmp_path):
    with pytest.raises(UserError, match=message):
        carla_tf.train(tmp_path / "run", env="Pendulum-v1", gin_params=[binding])
    assert not (tmp_path / "run").exists()


def test_a_context_id_is_not_carried_over_to_other_contexts():
    kwargs, tests = {"key": "context_id", "contexts": [1, 0]}, {"other": {"pay": 2.0}}
    task = GymTask("World-v0", kwargs, test_kwargs=tests)
    assert task.context_slots(task, task.known_contexts)([1, 0]).tolist() == [1, 0]
    with pytest.raises(UserError, match="numbers its own afresh"):
        task.with_contexts("other").context_slots(task, task.known_contexts)


@pytest.mark.slow
def test_a_probe_reads_the_context_only_from_frames_that_show_it():
    def accuracy(env):
        gin_params = [*TINY_VAE, "Pretraining.epochs=3"]
        return carla_tf.probe(carla_tf.train_vae(env=env, gin_params=gin_params), frames=1000)

    assert accuracy("Lit-v0")["linear_probe"] > 0.95 > 0.7 > accuracy("Counter-v0")["mlp_probe"]


@pytest.mark.slow
def test_the_inferring_agent_does_nearly_as_well_as_the_oracle_where_nc_cannot(tmp_path):
    def earned(agent):
        scores = carla_tf.train(tmp_path / agent, agent=agent, steps=30_000, env="Swapped-v0")
        return scores["greedy"]["Swapped-v0"]["return"]

    blind, told = earned("nc"), earned("gt")
    assert told > blind + 5 and earned("inferring") > told - 0.3 * (told - blind)


@pytest.mark.slow
def test_carls_context_can_be_hidden_or_shown_in_a_sweep(tmp_path):
    contexts = {"contexts": {0: {"g": 8.0}, 1: {"g": 10.0}}, "obs_context_features": ["g"]}
    gin_params = [*TINY, made_with(**contexts)]
    gin_params += ["GymTask.test_kwargs={'heavy': {'contexts': {0: {'g': 14.0}}}}"]
    vary = {"GymTask.observation_keys": [["obs"], ["obs", "context"]]}
    outcomes = carla_tf.sweep(
        tmp_path, agents=["nc"], env="carl:carl/CARLPendulum-v0", steps=1, seeds=[0], vary=vary,
        gin_params=[*gin_params, "Experiment.env_processes=2"], workers=1,
    )  # fmt: skip
    policies = [carla_tf.load_policy(tmp_path / outcome.name) for outcome in outcomes]
    assert [policy.vector_size for policy in policies] == [3, 4]
    scores = carla_tf.evaluate(policies[1], episodes=4)
    assert [(x["context"], x["episodes"]) for x in scores["per_context"]] == [(0, 2), (1, 2)]
    assert carla_tf.evaluate(policies[1], contexts="heavy", episodes=1)["suite"] == "heavy"
