import os
from pathlib import Path

import pytest

# The suite runs one process a core, so each keeps to one thread.
for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(name, "1")

import carla_tf  # noqa: E402
from carla_tf import runtime  # noqa: E402

runtime.start("tf_agents")

from helpers import TINY  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["CARLA_TF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def reference():
    if "CARLA_TF_REFERENCE" not in os.environ:
        pytest.skip("CARLA_TF_REFERENCE doesn't name the recordings of the papers' environment")
    return Path(os.environ["CARLA_TF_REFERENCE"])


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of two small iterations. Copy it before changing it."""
    root = tmp_path_factory.mktemp("tiny") / "run"
    carla_tf.train(root, steps=128, gin_params=TINY, progress=False)
    return root


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: returns its exit status, output and errors."""
    from carla_tf.cli.main import execute

    def run(*arguments):
        status = execute([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return run
