"""Each measure on a perfect, a constant and a duplicated representation."""

import json

import numpy as np
import pytest
from helpers import SEED
from PIL import Image

from carla_tf.envs.grid import sampling
from carla_tf.envs.grid.board import Tile
from carla_tf.envs.grid.scenes import Scenes
from carla_tf.envs.grid.tensor_grid import TensorGrid
from carla_tf.envs.task import GridTask
from carla_tf.evaluation.representation import classifiers, disentanglement

FACTORS = np.indices((4, 3, 5)).reshape(3, -1).T
REPRESENTATIONS = {
    "perfect": lambda factors: factors.astype(float),
    "constant": lambda factors: np.ones(factors.shape),
    "duplicated": lambda factors: np.hstack([factors, factors]).astype(float),
}


@pytest.mark.parametrize(("name", "expected"), [("perfect", 1), ("constant", 0), ("duplicated", 0)])
def test_mig(name, expected):
    codes = REPRESENTATIONS[name](FACTORS)
    assert disentanglement.mutual_information_gap(codes, FACTORS) == pytest.approx(
        expected, abs=1e-9
    )


def test_mig_of_a_latent_that_holds_one_bit_of_two():
    codes = np.stack([FACTORS[:, 0] // 2, FACTORS[:, 1]], 1).astype(float)
    assert disentanglement.mutual_information_gap(codes, FACTORS[:, :1]) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("name", "expected"), [("perfect", 1), ("constant", 0.2), ("duplicated", 1)]
)
def test_beta_vae_score(name, expected):
    scenes = Scenes(GridTask(), 0)
    score = disentanglement.beta_vae_score(
        REPRESENTATIONS[name], scenes.sample, scenes.alter, 2000, 0
    )
    assert score == pytest.approx(expected, abs=0.06)


def test_an_alteration_changes_exactly_the_named_factor_and_shows():
    scenes = Scenes(GridTask(), 0)
    factors, changed = scenes.sample(200), np.arange(200) % 5
    altered = scenes.alter(factors, changed)
    np.testing.assert_array_equal(altered != factors, np.eye(5, dtype=bool)[changed])
    assert all(len(set(row[:3])) == 3 for row in altered)
    assert (scenes.render(altered) != scenes.render(factors)).any((1, 2, 3)).all()


def test_only_the_mlp_reads_xor_and_only_held_out_examples_count():
    features = np.random.default_rng(0).normal(size=(2000, 2))
    labels = (features.prod(1) > 0).astype(int)
    mlp = classifiers.network(classifiers.mlp, 0, 200, 5e-3)
    assert classifiers.held_out_hits(classifiers.linear, features, labels).mean() < 0.7
    assert classifiers.held_out_hits(mlp, features, labels).mean() > 0.95
    labels[1600:] ^= 1
    assert classifiers.held_out_hits(mlp, features, labels).mean() < 0.05


def test_the_lstm_probe_remembers_the_first_step():
    features = np.random.default_rng(0).normal(size=(1000, 3, 1))
    labels = (features[:, 0, 0] > 0).astype(int)
    assert (
        classifiers.held_out_hits(
            classifiers.network(classifiers.lstm, 0, 100, 1e-2), features, labels
        ).mean()
        > 0.95
    )


def test_a_frame_identifies_its_context_if_it_shows_enough_colours():
    grid = TensorGrid(GridTask("carla90"))
    states = sampling.random_states(grid, 300, SEED)
    np.testing.assert_array_equal(
        sampling.identifiable(grid, states), (states.board.numpy() == Tile.OBSTACLE).any(1)
    )
    grid = TensorGrid(GridTask("causal_train"))  # Here the agent's colour is enough.
    assert sampling.identifiable(grid, sampling.random_states(grid, 300, SEED)).all()


@pytest.mark.slow
def test_the_shipped_vae_meets_its_targets(cli, tmp_path):
    status, out, _ = cli(
        "probe", "--vae=carla90", "--frames=20000", "--json", f"--output={tmp_path}"
    )
    results = json.loads(out)
    assert status == 0
    assert results["error"] <= 6.5 and results["kl"] <= 30 and results["mlp_probe"] >= 0.67
    assert results["mlp_probe_identifiable"] > 0.95 > results["mlp_probe"]
    assert {Image.open(path).format for path in tmp_path.glob("*.png")} == {"PNG"}
