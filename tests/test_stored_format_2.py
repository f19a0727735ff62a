"""What users stored in format 2 opens whole. Never regenerate these fixtures."""

import json
import shutil

import numpy as np
import pytest
from helpers import REPOSITORY, rows

import carla_tf
from carla_tf.reports import archive
from carla_tf.vae import store

FORMAT_2 = REPOSITORY / "tests/fixtures/format_2"
EXPECTED = json.loads((FORMAT_2 / "expected.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    folder = shutil.copytree(FORMAT_2, tmp_path / "stored")
    monkeypatch.setenv("CARLA_TF_CACHE", str(folder / "cache"))
    monkeypatch.setattr(store, "pretrain", lambda *_: pytest.fail("A VAE was trained again."))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_serves_and_goes_on_as_its_own_release_would_have_taken_it(stored, name):
    root, expected = stored / "runs" / name, EXPECTED[name]
    with np.load(stored / f"{name}.npz") as inputs:
        served = carla_tf.load_policy(root)(**inputs)
    for key, values in expected["outputs"].items():
        np.testing.assert_allclose(served[key], values, atol=1e-4)
    carla_tf.train(root, steps=96, **expected["arguments"])
    assert rows(root)[-1] == {
        key: value and pytest.approx(value, rel=2e-3, abs=1e-5)
        for key, value in expected["next"].items()
    }


def test_a_cached_vae_is_found_and_loads(stored):
    bindings = EXPECTED["vae_agent"]["arguments"]["gin_params"]
    folder = carla_tf.train_vae(
        gin_params=[x for x in bindings if not x.startswith(("PPO", "Exp"))]
    )
    with np.load(folder / "weights.npz") as weights:
        np.testing.assert_equal(
            {name: x.numpy() for name, x in store.load(folder)[0].weights.items()}, dict(weights)
        )


def test_an_archive_holds_its_runs_scores():
    def returns(evaluations):
        return {name: x["return"] for run in evaluations for name, x in run["suites"].items()}

    own = [json.loads(path.read_text()) for path in FORMAT_2.glob("runs/*/evaluation.json")]
    kept = [result.evaluation for result in archive.read(FORMAT_2 / "archive")]
    assert len(kept) == 3 and returns(kept) == pytest.approx(returns(own), rel=1e-4)
