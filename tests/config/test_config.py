import json
import re

import gin
import pytest
from helpers import RED_BLUE, TINY, params

import carla_tf
from carla_tf import resources
from carla_tf.config import canonical
from carla_tf.config.settings import Settings
from carla_tf.runs.assembly import assembled


def built(**settings):
    with assembled(Settings(**settings)) as assembly:
        return assembly.settings


@pytest.mark.parametrize("name", resources.gin_files())
def test_every_shipped_gin_file_builds(name):
    agent = "darla" if name.startswith(("vae/", "papers/", "base")) else None
    small_queue = ["Online.queue_size=10"] if name.endswith("online") else []
    config = built(agent=agent, gin_files=[name], gin_params=small_queue)
    stated = canonical.of_text(
        re.sub("(?m)^include.*", "", resources.gin_files()[name].read_text())
    )
    literal = {key: value for key, value in stated.items() if "%" not in repr(value)}
    assert {key: config[key] for key in literal} == literal


def test_the_papers_settings_override_any_agents_tuning():
    def training(agent):
        config = built(agent=agent, gin_files=["papers/cam"])
        return {
            k: v
            for k, v in config.items()
            if k.startswith(("PPO", "Experiment"))
            and k not in ("Experiment.name", "Experiment.encoder")
        }

    assert training("relational") == training("nc")


def test_later_settings_win(tmp_path):
    (tmp_path / "a.gin").write_text(
        "\ufeffinclude 'b.gin'\r\nExperiment.seed = 3\r\nNOISE = 2\r\n", encoding="utf-8"
    )
    (tmp_path / "b.gin").write_text("include 'papers/cam'\nNOISE = 1\nPPO.clip = 0.1\n")
    config = built(agent="nc", gin_files=[tmp_path / "a.gin"], seed=4, gin_params=["PPO.passes=1"])
    names = ("GridTask.noise", "Experiment.seed", "PPO.clip", "PPO.passes", "Experiment.num_envs")
    assert [config[name] for name in names] == [2, 4, 0.1, 1, 8]


def test_the_default_agents_tuning_stays_out_of_an_agent_from_a_gin_file():
    assert built(gin_files=["agents/nc"]) == built(agent="nc")


def test_no_gin_state_leaks_in_or_out():
    clean, marker = built(), object()
    gin.bind_parameter("PPO.clip", marker)
    try:
        assert built(gin_params=["NOISE=3"])["GridTask.noise"] == 3
        assert built() == clean
        assert gin.query_parameter("PPO.clip") is marker
    finally:
        gin.clear_config()


def test_a_users_own_layer_and_test_suites(tmp_path):
    (tmp_path / "own_layer.py").write_text(
        "import gin, tf_keras\n"
        "@gin.configurable\n"
        "def coarse(size):\n"
        "    return tf_keras.layers.AveragePooling2D(size)\n"
    )
    (tmp_path / "held_out.json").write_text(str(RED_BLUE[:1]).replace("'", '"'))
    (tmp_path / "own.gin").write_text(
        "import own_layer\nExperiment.encoder = @coarse\ncoarse.size = 8\n"
        f"GridTask.contexts = {RED_BLUE}\n"
        f"Experiment.test_suites = [{str(tmp_path / 'held_out.json')!r}]"
    )
    result = carla_tf.train(tmp_path / "run", agent=tmp_path / "own.gin", steps=1, gin_params=TINY)
    assert "held_out.json" not in (tmp_path / "run/config.gin").read_text()
    assert result["suites"]["held_out"] == carla_tf.evaluate(
        tmp_path / "run", contexts="held_out", episodes=2
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agent=relatoinal"], "Did you mean 'relational'"),
        (["--contexts=causal_unsen"], "Did you mean 'causal_unseen'"),
        (["--contexts=nowhere.yaml"], "nowhere.yaml"),
        (["--gin_file=papers/can"], "Did you mean 'papers/cam'"),
        (["--steps=0"], "at least 1"),
        (["--seed=-1"], "at least 0"),
        (["--env=Counter-v0", "--contexts=carla90"], "no effect"),
        (["--env=Counter-v0", *params(["GRID_SIZE=8"])], "GRID_SIZE=8' has no effect"),
        (["--env=CartPole-v1", "--agent=gt"], "doesn't name its own"),
        (["--env=Counter-v0", "--agent=cam", "--gin_file=vae/wanderer"], "wanderer needs"),
        (["--agent=carla_online", "--gin_file=vae/fine_tune"], "can't also be fine-tuned"),
        (
            ["--agent=carla_lstm", *params(["Experiment.rollout_length=48"])],
            "multiple of sequence_length",
        ),
        (["--steps=5", *params(["Experiment.steps=6"])], "both set"),
        (params(["PPPO.clip=0.1"]), "Did you mean 'PPO'"),
        (params(["PPO.clipp=0.1"]), "Did you mean 'PPO.clip'"),
        (
            params(["RelationalAttention.pach_size=4"]),
            "Did you mean 'RelationalAttention.patch_size'",
        ),
        (params(["Experiment.encoder=@Camm"]), "Did you mean 'Cam'"),
        (params(["GRIDSIZE=8"]), "Did you mean 'GRID_SIZE'"),
        (params(["PPO.clip=%CLIP"]), "Unknown gin macro 'CLIP'"),
        (params(["GridTask.contexts=carla90"]), "quotes around text"),
        (params(["NOISE=%NOISE"]), "defined by itself"),
        (params(["NOISE=%A", "A=[%NOISE]"]), "defined by itself"),
        (params(["PPO.anneal = false"]), "with a capital"),
        (params(["PPO.anneal = 1"]), "True or False"),
        (params(["Experiment.task=3"]), "must make a Task"),
        (params(["GRID_SIZE=64"]), "A rollout and its update would take"),
        (params(["NOISE"]), "NAME = VALUE"),
        (params(["NOISE='8'"]), "must be a finite number"),
        (params(["VaeRecipe.latents=8"]), "has no effect"),
        (params(["Experiment.probe_frames=500"]), "no effect on an agent with no VAE"),
        (["--agent=cam", *params(["Experiment.probe_frames=5"])], "probe_frames must be"),
        (params(["Reinforce.value_steps=8"]), "has no effect"),
        (["--agent=cam", *params(["Beta.beta=4"])], "has no effect"),
        (params(["Experiment.encoder=@Cam()"]), "with no ()"),
        (params(["GridTask.num_goodies=20"]), "don't fit"),
        (params(["PPO.minibatch_size=1000"]), "must divide"),
        (params(["Experiment.num_envs=0"]), "at least 1"),
        (params(["Experiment.num_envs=10000000"]), "A rollout and its update would take"),
        (params(["GRID_SIZE=64", "TILE_SIZE=64"]), "A rollout and its update would take"),
        (["--agent=cam", *params(["Pretraining.frames=99999999"])], "frames would take"),
        (params(["Experiment.test_suites='carla90'"]), "must be a list"),
    ],
)
def test_mistakes_get_status_2_and_the_cause_before_any_training(cli, tmp_path, flags, message):
    status, out, err = cli("train", f"--root_dir={tmp_path / 'run'}", *flags)
    assert (status, out) == (2, "")
    assert message in err and err.count("\n") <= 2
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include 'tasks/grid8'\n\nPPO.clipp = 1\n", "mine.gin, line 3: Unknown gin name"),
        (" \n", "mine.gin is empty"),
        ("NOISY = 3\n", "Did you mean 'NOISE'"),
        ("Geco.target = 3\n", "mine.gin has no effect"),
        ("include 'mine.gin'\n", "includes itself"),
        ("import no_such_module\n", "no_such_module"),
    ],
)
def test_mistakes_in_a_gin_file(cli, tmp_path, text, message):
    (tmp_path / "mine.gin").write_text(text)
    status, _, err = cli(
        "train", f"--root_dir={tmp_path / 'run'}", f"--gin_file={tmp_path / 'mine.gin'}"
    )
    assert status == 2 and message in err


def test_a_scoped_tasks_context_file_is_written_out(tmp_path):
    (tmp_path / "own.json").write_text(json.dumps(RED_BLUE))
    scoped = [
        "Experiment.task=@big/GridTask()",
        f"big/GridTask.contexts={str(tmp_path / 'own.json')!r}",
    ]
    config = built(gin_params=scoped)
    assert "own.json" not in str(config) and len(config["big/GridTask.contexts"]["contexts"]) == 2


@pytest.mark.parametrize("name", ["relational", "random"])
def test_a_name_that_is_also_a_folder_is_refused(name, tiny_run, tmp_path, monkeypatch):
    shipped, own = (carla_tf.evaluate(model, episodes=1) for model in (name, tiny_run))
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).symlink_to(tiny_run)
    with pytest.raises(carla_tf.UserError, match=f"shipped:{name} or ./{name}"):
        carla_tf.evaluate(name)
    assert [carla_tf.evaluate(model, episodes=1) for model in (f"shipped:{name}", f"./{name}")] == [
        shipped,
        own,
    ]
