"""Real processes and real signals."""

import os
import resource
import shutil
import signal
import time

import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, assert_same_run, finish, launch, params, rows, wait_for

from carla_tf import checkpoints
from carla_tf.checkpoints import Checkpoints

pytestmark = pytest.mark.slow
ONLINE = ["Online.queue_size=3000", "Online.steps=2", "VaeRecipe.batch_size=8", "NOISE=2"]
FLAGS = [
    "--agent=carla_online",
    "--steps=6400",
    "--gin_file=interventions/colour",
    *params([*TINY, *ONLINE, "Experiment.test_suites=[]"]),
]


def row_count(root):
    path = root / "metrics.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


def kill(process):
    process.kill()
    assert finish(process)[0] == -signal.SIGKILL


def test_a_run_that_is_stopped_and_killed_again_and_again_ends_like_an_unbroken_one(tmp_path):
    whole, root = tmp_path / "whole", tmp_path / "broken"
    assert finish(launch("train", f"--root_dir={whole}", *FLAGS))[0] == 0

    def running_past(count):
        process = launch("train", f"--root_dir={root}", *FLAGS)
        wait_for(lambda: row_count(root) > count, process)
        return process

    def stop(process, number):
        count = row_count(root)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        status, _, err = finish(process)
        assert status == 128 + number and "Stopped and saved" in err and "Traceback" not in err
        assert int(max(root.glob("checkpoints/*")).name) == row_count(root) < count + 10

    stop(running_past(5), signal.SIGINT)

    process = running_past(20)
    process.send_signal(signal.SIGSTOP)  # Holds it in place while a second one tries the folder.
    status, _, err = finish(launch("train", f"--root_dir={root}", *FLAGS))
    assert status == 2 and "Another process is writing" in err
    stop(process, signal.SIGTERM)

    for draft in ("checkpoints/.*-partial", ".saved_model*-partial"):
        process = launch("train", f"--root_dir={root}", *FLAGS)
        wait_for(lambda: any(root.glob(draft)), process)  # noqa: B023
        kill(process)

    assert finish(launch("train", f"--root_dir={root}", *FLAGS))[0] == 0
    assert_same_run(root, whole)
    assert [row["iteration"] for row in rows(root)] == list(range(1, 101))


def test_a_killed_vae_resumes_exactly_and_two_processes_share_it(tmp_path):
    flags = params(["Pretraining.frames=320", "Pretraining.epochs=40", "VaeRecipe.batch_size=16"])

    def train_vae(cache):
        return launch(
            "train_vae", *flags, env={**os.environ, "CARLA_TF_CACHE": str(tmp_path / cache)}
        )

    assert finish(train_vae("whole"))[0] == 0
    process = train_vae("broken")
    assert "Training a VAE" in process.stderr.readline()
    time.sleep(5)
    # A long pause makes a checkpoint due, however fast the machine is.
    process.send_signal(signal.SIGSTOP)
    time.sleep(checkpoints._SECONDS_AT_RISK / 2)
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: any(tmp_path.glob("broken/vaes/*.checkpoints/[0-9]*")), process)
    kill(process)

    results = [finish(process) for process in [train_vae("broken"), train_vae("broken")]]
    assert [status for status, _, _ in results] == [0, 0]
    assert sorted("Training a VAE" in err for _, _, err in results) == [False, True]
    whole, resumed = (
        dict(np.load(next(tmp_path.glob(f"{cache}/vaes/*/weights.npz"))))
        for cache in ("whole", "broken")
    )
    np.testing.assert_equal(resumed, whole)


def test_a_full_disk_leaves_the_last_checkpoint_usable(tiny_run, tmp_path):
    root = shutil.copytree(tiny_run, tmp_path / "run")
    flags = [f"--root_dir={root}", "--steps=256", *params(TINY)]

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    status, _, err = finish(launch("train", *flags, preexec_fn=no_room))
    assert status == 1 and "Can't write a checkpoint" in err and "Traceback" not in err
    status, _, err = finish(launch("train", *flags))
    assert status == 0 and "Resuming after 128" in err
    assert [row["iteration"] for row in rows(root)] == [1, 2, 3, 4]


@pytest.mark.parametrize("seconds", [0.3, 3, 6, 30])
def test_at_most_ten_seconds_or_one_iteration_are_ever_unsaved(tmp_path, monkeypatch, seconds):
    now = saved = 0
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: now)
    store = Checkpoints(tmp_path, {"x": tf.Variable(0.0)})
    for step in range(60):
        now += seconds
        assert now - saved <= max(10, seconds)
        if store.due():
            store.save(step)
            saved = now
    assert len(list(tmp_path.iterdir())) == 2
