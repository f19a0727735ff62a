"""Installs the package as users do, by the README's commands, outside the checkout."""

import importlib.metadata
import json
import re
import subprocess
import sys

import pytest
from helpers import REPOSITORY, TINY, params

pytestmark = pytest.mark.wheel


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_an_installed_copy_trains_and_evaluates_a_shipped_model(tmp_path):
    # With no options, `build` makes the wheel from the source distribution.
    run("git", "clone", "--quiet", REPOSITORY, "clone", cwd=tmp_path)
    run(sys.executable, "-m", "build", "--no-isolation", "-o", "dist", "clone", cwd=tmp_path)
    [wheel] = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    install = "pip", "install", "--python=env", "--override=clone/requirements-overrides.txt"
    run(sys.executable, "-m", "uv", *install, f"{wheel}[ray]", cwd=tmp_path)
    program = tmp_path / "env/bin/carla-tf"
    trained = run(
        program, "train", "--root_dir=run", "--agent=cam", "--steps=1", *params(TINY), cwd=tmp_path
    )
    assert "Using the shipped VAE" in trained.stderr
    scored = run(
        program,
        "evaluate",
        "--model=relational",
        "--contexts=causal_unseen",
        "--json",
        cwd=tmp_path,
    )
    assert json.loads(scored.stdout)["obstacles_left"] > 0.97 and scored.stderr == ""
    run(program, "report", "run", cwd=tmp_path)
    run(tmp_path / "env/bin/python", "-c", "import ray.util.client.worker", cwd=tmp_path)


def test_every_extra_that_users_are_told_of_resolves(tmp_path):
    """From metadata alone: the CUDA libraries are gigabytes, and useless without a GPU."""
    extras = set(importlib.metadata.metadata("carla-tf").get_all("Provides-Extra")) - {"dev"}
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
    told = {x for page in pages for x in re.findall(r'"\.\[(\w+)', page.read_text("utf-8"))}
    assert told == extras
    options = [f"--extra={extra}" for extra in extras]
    options.append(f"--override={REPOSITORY / 'requirements-overrides.txt'}")
    found = run(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        REPOSITORY / "setup.py",
        *options,
        cwd=tmp_path,
    )
    assert "nvidia-cudnn" in found.stdout and "\nray==" in found.stdout
