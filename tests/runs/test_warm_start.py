import json
import shutil

import numpy as np
import pytest
from helpers import TINY, stored_state
from worlds import made_with

import carla_tf
from carla_tf import UserError

ENCODER_ONLY = ["Experiment.init_part='encoder'", "Experiment.freeze_encoder=True"]


def train(root, done="choice", more=(), **settings):
    gin_params = [*TINY, made_with(seen="mixed", done=done), *more]
    carla_tf.train(root, **{"env": "World-v0", "steps": 64, **settings}, gin_params=gin_params)
    return root


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return train(tmp_path_factory.mktemp("parent") / "run", seed=5)


def same(first, second):
    ours, theirs = stored_state(first), stored_state(second)
    layers = (name for name in ours if name.startswith("network/") and name.count("/") > 1)
    return {name: np.array_equal(ours[name], theirs.get(name)) for name in layers}


def test_a_frozen_encoder_stays_its_parents_and_the_parent_may_then_go(parent, tmp_path):
    copy = shutil.copytree(parent, tmp_path / "parent")
    child = train(tmp_path / "child", "range", ENCODER_ONLY, init_from=copy)
    shutil.rmtree(copy)
    train(child, "range", ENCODER_ONLY, init_from=copy, steps=128)
    for name, is_same in same(child, parent).items():
        assert is_same == ("_head" not in name), name
    record = json.loads((child / "run.json").read_text())["parent"]
    assert (record["model"], record["agent"], record["part"]) == (str(copy), "nc", "encoder")


def test_what_does_not_fit_is_named_and_nothing_is_written(parent, tmp_path):
    with pytest.raises(UserError, match=r"(?s)init_part.*stack/2/bias is of shape \(3,\) there"):
        train(tmp_path / "run", "range", init_from=parent)
    with pytest.raises(UserError, match="Its agent is relational"):
        carla_tf.train(tmp_path / "run", agent="nc", init_from="relational")
    with pytest.raises(UserError, match="need --init_from"):
        train(tmp_path / "run", more=ENCODER_ONLY)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["relational", "cam"])
def test_a_shipped_model_brings_its_skill_and_its_vae(model, tmp_path, monkeypatch):
    monkeypatch.setattr("carla_tf.vae.store.pretrain", lambda *_: pytest.fail("A VAE was trained."))
    gin_params = [*TINY, "PPO.learning_rate=1e-6", "GridTask.max_steps=60"]
    gin_params += ["Pretraining.frames=999"] * (model == "cam")  # No shipped VAE fits that.
    scores = carla_tf.train(tmp_path, agent=model, init_from=model, steps=1, gin_params=gin_params)
    assert scores["suites"]["causal_train"]["return"] > 2.4
