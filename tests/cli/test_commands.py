import json
import os
import re
import subprocess
import sys

import pygame
import pytest
from helpers import REPOSITORY, TINY, finish, launch, params, python
from PIL import Image

from carla_tf import resources
from carla_tf.cli import keyboard
from carla_tf.cli.main import COMMANDS
from carla_tf.envs.grid.minigrid_env import ContextualGridEnv
from carla_tf.envs.grid.suites import SUITES


def test_help_lists_and_typos_need_no_tensorflow():
    code = f"""
import sys
from carla_tf.cli.main import execute
statuses = [execute([name, "--help"]) for name in {list(COMMANDS)}]
for line in ("list", "train --setps=1", "train --root_dir=x --agent=x", "evaluate --model=x"):
    statuses.append(execute(line.split()))
print(statuses, "tensorflow" in sys.modules)
"""
    assert python(code).endswith(f"{[0] * (len(COMMANDS) + 1) + [2] * 3} False\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_launcher_is_its_command_with_an_example(name, cli, tmp_path):
    done = subprocess.run(
        [sys.executable, REPOSITORY / f"launch/{name}.py", "--help"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout, done.stderr) == cli(name, "--help")
    assert f"\ncarla-tf {name}" in done.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train", "--root_dir is required"),
        ("train --root_dir=", "--root_dir is empty"),
        ("train --root_dir=x --setps=1", "Did you mean '--steps'"),
        ("train --root_dir=x --steps=many", "--steps"),
        ("train x", "Unexpected argument"),
        ("evaluate --model=relatonal", "Did you mean 'relational'"),
        ("evaluate --model=runs/nowhere", "doesn't exist"),
        ("evaluate --model=random --episodes=0", "at least 1"),
        ("evaluate --model=random --episodes=99999999", "at most"),
        ("evaluate --model=random --greedy", "no effect"),
        ("evaluate --model=random --keep", "no effect"),
        ("evaluate --model=relational --keep", "in a run's folder"),
        ("evaluate --model=random --gin_param=PPO.clip=1", "no effect"),
        ("evaluate --model=random --env=Counter-v0 --gin_param=NOISE=1", "no effect"),
        ("evaluate --model=optimal --env=Counter-v0", "can't play --env"),
        ("evaluate --model=optimal --gin_param=GridTask.num_goodies=12", "searches at most"),
        (
            "evaluate --model=relational --gin_param=GRID_SIZE=8",
            "48x48x3 images, but this task gives 64x64x3",
        ),
        ("export --model=relational --output=x --format=tflight", "Did you mean 'tflite'"),
        ("train_vae --gin_param=PPO.clip=1", "no effect"),
        ("train_vae --gin_file=vae/online", "only beside its agent"),
        ("probe --vae=nowhere", "isn't a VAE"),
        ("play --model=random", "needs both"),
        ("benchmark --cases=per", "Did you mean 'peer'"),
    ],
)
def test_mistakes_get_status_2_and_a_line_or_two(cli, line, message):
    status, out, err = cli(*line.split())
    assert (status, out) == (2, "")
    assert message in err and err.count("\n") <= 2


def test_list_names_everything(cli):
    names = {line.split()[0] for line in cli("list")[1].splitlines() if line.startswith(" ")}
    assert names >= {*resources.gin_files("agents"), *SUITES, "tasks/carla90", "papers/cam"}


def test_evaluate_prints_one_json_object(cli):
    scores = json.loads(cli("evaluate", "--model=random", "--episodes=2", "--json")[1])
    assert {
        "goodies_left",
        "obstacles_left",
        "goal_reached",
        "return",
        "pair",
        "god_pcp",
        "gr_pcp",
        "average_scpr",
    } < set(scores)
    assert len(scores["per_context"]) == 8 and "0.7" in scores["god_pcp"]


@pytest.mark.slow
def test_a_normal_run_prints_only_its_bar_and_its_results(tmp_path, monkeypatch):
    for name in ("TF_CPP_MIN_LOG_LEVEL", "PYGAME_HIDE_SUPPORT_PROMPT", "TF_USE_LEGACY_KERAS"):
        monkeypatch.delenv(name)
    status, out, err = finish(
        launch(
            "train", "--root_dir=run", "--steps=1", *params([*TINY, "GRID_SIZE=5"]), cwd=tmp_path
        )
    )
    assert status == 0 and out.startswith("suite") and out.endswith("SavedModel: run/saved_model\n")
    assert {re.sub(" on [CG]PU:.*", "", line) for line in err.splitlines()} <= {"relational", ""}
    # It also shows that `evaluate` takes the model's own task, here the smaller grid.
    for line in (
        "evaluate --model=run --episodes=1",
        "export --model=run --output=a.tflite --format=tflite",
    ):
        status, out, err = finish(launch(*line.split(), cwd=tmp_path))
        assert (status, out.count("\n") <= 3, err) == (0, True, "")


def test_play_records_a_gif_with_no_display(cli, tmp_path):
    assert cli("play", "--model=optimal", f"--gif={tmp_path / 'a.gif'}", "--episodes=2")[0] == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.size == (300, 150) and gif.n_frames >= 8


def test_the_keyboard_plays_an_episode(monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame.display.init()
    for key in (
        pygame.K_UP,
        pygame.K_LEFT,
        pygame.K_a,
        pygame.K_RIGHT,
        pygame.K_RIGHT,
        pygame.K_UP,
        pygame.K_ESCAPE,
    ):
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
    keyboard.play(ContextualGridEnv(grid_size=4, num_goodies=0, num_obstacles=0), seed=0)
    assert capsys.readouterr().out == "Return 0.96\n"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux only")
def test_only_the_cores_that_a_job_was_given_are_counted():
    code = """
import os, carla_tf.runtime
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(carla_tf.runtime.cores())
"""
    assert python(code) == "1\n"
