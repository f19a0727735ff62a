"""Whole commands on the families and the nuisances."""

import json

import pytest
from helpers import TINY, TINY_VAE, assert_resumes_exactly, params

import carla_tf

pytestmark = pytest.mark.slow
SHORT = [*TINY, "GridTask.max_steps=12"]


@pytest.mark.parametrize("contexts", ["distractors:all", "controls:8"])
def test_a_run_with_every_nuisance_continues_exactly(contexts, tmp_path):
    bindings = [*SHORT, "OFFSET=3", "RANDOM_FLOOR=True"]
    scores = assert_resumes_exactly(tmp_path, bindings, agent="nc", contexts=contexts)
    assert list(scores["suites"]) == [contexts, contexts.split(":")[0] + "_test"]


@pytest.mark.parametrize(
    "contexts", ["colours:all", "shapes:4", "textures:4", "distractors:4", "controls:4"]
)
def test_the_oracle_the_vae_the_probes_and_play_take_every_family(contexts, tmp_path, cli):
    scores = carla_tf.train(
        tmp_path / "gt", agent="gt", contexts=contexts, steps=1, gin_params=SHORT
    )
    assert list(scores["suites"]) == [contexts]
    assert list(scores["skipped"]) == [contexts.split(":")[0] + "_test"]
    vae = carla_tf.train_vae(contexts=contexts, gin_params=TINY_VAE)
    assert 0 <= carla_tf.probe(vae, frames=1000)["linear_probe"] <= 1
    gif = tmp_path / "play.gif"
    assert cli("play", "--model=optimal", f"--contexts={contexts}", f"--gif={gif}")[0] == 0
    assert gif.read_bytes().startswith(b"GIF")


def test_a_nuisance_can_be_added_in_evaluation_alone(cli):
    def goodies_left(*bindings):
        flags = ["--model=relational", "--episodes=10", "--json", *params(bindings)]
        return json.loads(cli("evaluate", *flags)[1])["goodies_left"]

    clean = goodies_left()
    for nuisance in ("OFFSET=4", "RANDOM_FLOOR=True", "JPEG_QUALITY=90"):
        assert goodies_left(nuisance) > clean + 0.03
