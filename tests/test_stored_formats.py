"""What users stored in format 1 opens whole. Never regenerate these fixtures."""

import inspect
import json
import shutil
from pathlib import Path

import gin
import numpy as np
import pytest
import tensorflow as tf
from helpers import REPOSITORY, TINY, frames, python, rows, stored_state

import carla_tf
from carla_tf import formats, randomness
from carla_tf.agents import policy
from carla_tf.config.settings import Settings
from carla_tf.reports import runs, tables
from carla_tf.runs.assembly import assembled
from carla_tf.runs.run_folder import RunFolder
from carla_tf.vae import store

FIXTURES = REPOSITORY / "tests/fixtures"
FORMAT_1 = FIXTURES / "format_1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())
FINISHED = [name for name, run in EXPECTED["runs"].items() if "logits" in run]
QUICK = ("outside", "unfinished")


def cases(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A user's folder, with their cache and their environment's module."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "stored")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("CARLA_TF_CACHE", str(folder / "cache"))
    return folder


def train(name, root=None, **changes):
    arguments = EXPECTED["runs"][name]["arguments"]
    return carla_tf.train(root or f"runs/{name}", progress=False, **{**arguments, **changes})


def assert_serves_its_logits(model, name):
    with np.load(FORMAT_1 / "frames.npz") as images:
        served = carla_tf.load_policy(model)(images[name])
    np.testing.assert_allclose(served["logits"], EXPECTED["runs"][name]["logits"], atol=1e-4)
    assert served["sampled_action"].shape == (2,)


def test_every_released_format_has_its_fixtures():
    released = formats.VERSION - 1 if "dev" in carla_tf.__version__ else formats.VERSION
    assert [path.name for path in sorted(FIXTURES.glob("format_*"))] == [
        f"format_{version}" for version in range(1, released + 1)
    ]


def test_config_gin_alone_continues_a_run(stored):
    expected = json.loads((stored / "logits.json").read_text())
    np.testing.assert_allclose(
        carla_tf.load_policy("run")(frames(2))["logits"], expected, atol=1e-4
    )
    carla_tf.train("run", gin_files=["run/config.gin"], steps=128)
    assert [row["iteration"] for row in rows(stored / "run")] == [1, 2]


@pytest.mark.parametrize("name", cases(FINISHED))
def test_a_run_serves_evaluates_and_exports_again_from_its_checkpoint(stored, name):
    root = stored / "runs" / name
    evaluation = json.loads((root / "evaluation.json").read_text())
    assert_serves_its_logits(root, name)
    assert_serves_its_logits(carla_tf.export(root, "exported"), name)
    assert train(name, steps=64) == evaluation
    for suite, scores in evaluation["suites"].items():
        found = carla_tf.evaluate(root, episodes=1, contexts=None if name == "outside" else suite)
        found.pop("pair_god", None)  # That release didn't state it.
        assert found == scores if name != "outside" else found["length"] == 5
    shutil.rmtree(root / "saved_model")
    train(name, steps=64)
    assert_serves_its_logits(root, name)


def test_a_run_shows_its_inside_once_it_is_exported_again(stored):
    with pytest.raises(carla_tf.UserError, match="repeat the `train` command"):
        carla_tf.load_policy("run").inside(frames(2))
    shutil.move("run/saved_model", "earlier")
    carla_tf.train("run", gin_files=["run/config.gin"])
    assert carla_tf.load_policy("run").inside(frames(2))["matches"].shape == (2, 1, 6, 6, 6, 6)


def format_1_sampler(self, logits, greedy_share, seed):
    """That release drew its actions in another way, which the rest doesn't depend on."""
    count = logits.shape[0]
    gumbel = -tf.math.log(-tf.math.log(randomness.uniform(tf.shape(logits), seed)))
    greedy = tf.range(count, dtype=tf.float32) + 0.5 < greedy_share * count
    return tf.argmax(logits + tf.where(greedy[:, None], 0.0, gumbel), -1, tf.int32)


@pytest.mark.parametrize("name", cases(EXPECTED["runs"]))
def test_a_run_goes_on_as_its_own_release_would_have_taken_it(stored, name, monkeypatch):
    """That takes every weight, moment, episode and queued frame, and the run's own defaults."""
    monkeypatch.setattr(policy.ActorCriticPolicy, "_sample_or_mode", format_1_sampler)
    train(name, steps=96)
    expected = {k: v for k, v in EXPECTED["runs"][name]["next"].items() if k != "steps_per_second"}
    found = rows(stored / "runs" / name)[-1]
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        assert found[key] == (value and pytest.approx(value, rel=2e-3, abs=1e-5)), key
    train(name, steps=128)  # Now from format 2.
    assert [row["iteration"] for row in rows(stored / "runs" / name)] == [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["grid", "outside"])
def test_a_cached_vae_is_found_and_loads(stored, name, monkeypatch):
    monkeypatch.setattr(store, "pretrain", lambda *_: pytest.fail("It was trained again."))
    arguments = dict(EXPECTED["vaes"][name]["arguments"])
    if name == "outside":  # Its observations have a second key, which is no longer dropped unasked.
        arguments["gin_params"] = [*arguments["gin_params"], "GymTask.observation_keys=['image']"]
    folder = carla_tf.train_vae(**arguments)
    assert folder == stored / "cache/vaes" / EXPECTED["vaes"][name]["key"]
    with np.load(folder / "weights.npz") as numbered:
        np.testing.assert_equal(
            [x.numpy() for x in store.load(folder)[0].weights.values()], list(numbered.values())
        )


def test_an_unfinished_vae_ends_like_an_unbroken_one(stored, monkeypatch):
    arguments, weights = EXPECTED["vaes"]["unfinished"]["arguments"], []
    [checkpoints] = stored.glob("cache/vaes/*.checkpoints")
    for cache in ("cache", "empty"):
        monkeypatch.setenv("CARLA_TF_CACHE", str(stored / cache))
        with np.load(carla_tf.train_vae(**arguments) / "weights.npz") as trained:
            weights.append(np.concatenate([x.ravel() for x in trained.values()]))
    assert not checkpoints.exists()
    assert np.abs(weights[0] - weights[1]).mean() < 1e-5


def check_that_new_seeds_join_the_old():
    """In `stored`. Its run has a VAE in the cache and kept scores."""
    store.pretrain, pretrain = None, store.pretrain
    try:
        train("vae_agent", "runs/new", steps=64, seed=1)
    finally:
        store.pretrain = pretrain
    carla_tf.evaluate("runs/new", episodes=1, greedy=True, gin_params=["NOISE=8.0"], keep=True)
    [section], left_out = runs.collect(
        [Path.cwd() / "runs" / name for name in ("vae_agent", "new")]
    )
    found = tables.Tables(section).scores
    assert not left_out and len(found) == 3
    assert [[(row.label, row.seeds) for row in suite] for suite in found.values()] == [
        [("darla", 2)]
    ] * 3


@pytest.mark.slow
def test_a_run_groups_with_a_new_seed(stored):
    check_that_new_seeds_join_the_old()
    carla_tf.evaluate("runs/vae_agent", episodes=1, greedy=True, gin_params=["NOISE=8"], keep=True)
    assert len(list(stored.glob("runs/vae_agent/evaluations/*"))) == 1


def test_an_outside_run_groups_with_a_new_seed_that_states_its_settings(stored):
    stated = ["PPO.revisit_penalty=0.1", "GymTask.observation_keys=['image']"]
    gin_params = EXPECTED["runs"]["outside"]["arguments"]["gin_params"] + stated
    old = {"agent": "relational", "gin_files": ["algorithms/longer_ppo"], "gin_params": gin_params}
    train("outside", "runs/new", steps=64, seed=1, **old)
    [section], _ = runs.collect([stored / "runs/outside", stored / "runs/new"])
    assert [len(group.runs) for group in section.groups] == [2]


LATER_RELEASE = {
    "agents/ppo.py": ("        greedy_share: Share = 0.0,\n", "        made_up: float = 0.5,\n"),
    "envs/task.py": ("    step_reward: float = -0.01\n", "    made_up: int = 3\n"),
    "vae/recipe.py": ("    epochs: Count = 10\n", "    made_up: str = 'a'\n"),
    "formats.py": (
        "ADDED_PARAMETERS: dict[str, Any] = {\n",
        '"PPO.made_up": 0.5, "GridTask.made_up": 3, "Pretraining.made_up": "a",\n',
    ),
}


@pytest.mark.slow
def test_a_later_release_with_more_parameters_opens_them_all(stored, tmp_path, monkeypatch):
    later = tmp_path / "later"
    shutil.copytree(REPOSITORY / "carla_tf", later / "carla_tf")
    for name in ("gin", "saved_models"):
        (later / name).symlink_to(REPOSITORY / name)
    for name, (line, addition) in LATER_RELEASE.items():
        text = (path := later / "carla_tf" / name).read_text()
        assert text.count(line) == 1
        path.write_text(text.replace(line, line + addition))
    train("reinforce", "runs/today", steps=32)
    monkeypatch.setenv("PYTHONPATH", f"{later}:{REPOSITORY / 'tests'}")
    python("""
from carla_tf import runtime
runtime.start("tf_agents")
from test_stored_formats import *
from carla_tf.reports import published
assert unlisted_parameters() == set()
check_that_new_seeds_join_the_old()
assert "PPO.made_up = 0.5" in open("runs/new/config.gin").read()
train("unfinished", steps=96)
train("vae_agent", steps=96)
train("reinforce", "runs/today", steps=64)
assert carla_tf.train_vae().name == "causal_train"
assert published.pair_scores(carla_tf.load_policy("cam").record["task"], "causal_seen")
changed = [*EXPECTED["runs"]["lstm"]["arguments"]["gin_params"], "PPO.made_up=1"]
try:
    train("lstm", steps=96, gin_params=changed)
except carla_tf.UserError as error:
    assert "PPO.made_up: 0.5 there, 1 now" in error.message
else:
    raise AssertionError
del formats.ADDED_PARAMETERS["PPO.made_up"]
assert unlisted_parameters() == {"PPO.made_up"}
""")


def unlisted_parameters():
    import carla_tf.runs.experiment  # noqa: F401 (it registers them all)

    pinned = json.loads((FIXTURES / "parameters.json").read_text())
    listed = {f"{owner}.{name}" for owner, names in pinned.items() for name in names.split()}
    present = {
        f"{entry.name}.{name}"
        for _, entry in gin.config._REGISTRY.items()
        if entry.wrapped.__module__.startswith("carla_tf.") and entry.name == entry.wrapped.__name__
        for name in entry.allowlist or inspect.signature(entry.wrapped).parameters
        if name not in (entry.denylist or ())
    }
    return present ^ (listed | set(formats.ADDED_PARAMETERS))


def test_each_parameter_was_released_or_is_in_the_table_of_additions():
    assert not unlisted_parameters(), (
        "Give a released class's new parameter a line in formats.ADDED_PARAMETERS. A new class "
        "goes in tests/fixtures/parameters.json."
    )


def test_checkpoints_are_keyed_by_name(tiny_run):
    names = dict(tf.train.list_variables(str(tiny_run / "checkpoints/00000002/state")))
    assert names["network/encoder/convolution/kernel"] == [3, 3, 16, 32]
    assert names["optimizers/adam/variance/encoder/convolution/kernel"] == [3, 3, 16, 32]
    assert names["episodes/env/board"] == [4, 36]


def test_a_new_run_starts_from_a_stored_one_but_not_from_its_bare_export(stored):
    frozen = [*TINY, "Relational.filters=2", "Relational.units=4", "Experiment.freeze_encoder=True"]
    carla_tf.train("child", init_from="run", steps=1, gin_params=frozen)
    name = "network/encoder/convolution/kernel"
    old = stored_state(stored / "run")[f"{name}/.ATTRIBUTES/VARIABLE_VALUE"]
    np.testing.assert_array_equal(stored_state(stored / "child")[name], old)
    with pytest.raises(carla_tf.UserError, match="Give its run's folder"):
        carla_tf.train("other", init_from=carla_tf.export("run", "bare"), gin_params=TINY)


@pytest.mark.parametrize("agent", [None, "relational"])
def test_a_run_keeps_the_defaults_of_its_release_unless_told_otherwise(stored, agent):
    config = stored / "run/config.gin"
    text = config.read_text().replace("PPO.passes = 2", "PPO.passes = 4")
    config.write_text(text.replace("Experiment.steps = 64", "Experiment.steps = 573440"))

    def used(*bindings):
        with assembled(Settings(agent, gin_params=bindings), RunFolder(stored / "run")) as run:
            return [
                run.settings[x] for x in ("Experiment.steps", "PPO.passes", "PPO.entropy_weight")
            ]

    assert used() == [573440, 4, 0.03]
    assert used("PPO.passes=2") == [573440, 2, 0.03]
