"""What is done for a GPU, tried on the CPU."""

import itertools
import json
import subprocess

import pytest
from helpers import TINY, TINY_VAE, assert_same_run, python

import carla_tf
from carla_tf import devices, runtime
from carla_tf.sweeps import local, plan, worker

# Determinism can't be undone in a process, so these runs get their own.
AS_ON_A_GPU = """
import carla_tf
from carla_tf import runtime
runtime.start("tf_agents")
from carla_tf import devices
from tensorflow.python.framework import config
devices.on_gpu = lambda: True
settings = dict(agent="carla_concat", gin_params={bindings!r}, progress=False, steps=128)
def stop(row):
    raise KeyboardInterrupt
try:
    carla_tf.train("broken", callback=stop, **settings)
except KeyboardInterrupt:
    carla_tf.train("broken", **settings)
carla_tf.train("whole", **settings)
assert config.is_op_determinism_enabled()
"""


@pytest.mark.slow
def test_a_whole_run_is_compiled_resumes_exactly_and_names_its_device(tmp_path):
    bindings = [*TINY, *TINY_VAE, "Experiment.test_suites=[]"]
    python(AS_ON_A_GPU.format(bindings=bindings), cwd=tmp_path)
    assert_same_run(tmp_path / "whole", tmp_path / "broken")
    assert json.loads((tmp_path / "whole/run.json").read_text())["device"] == "GPU"


def test_compiled_scoring_gives_the_same_scores(monkeypatch):
    plain = carla_tf.evaluate("relational", episodes=3)
    monkeypatch.setattr(devices, "on_gpu", lambda: True)
    assert carla_tf.evaluate("relational", episodes=3) == plain


def test_a_sweep_gives_each_job_the_least_busy_gpu(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    given, lifetimes = [], itertools.chain(["1"], itertools.repeat("0"))

    def start(settings, run_dir, log, accept, environment):
        given.append(environment["CUDA_VISIBLE_DEVICES"])
        log.parent.mkdir(exist_ok=True)
        log.touch()
        return subprocess.Popen(["sleep", next(lifetimes)], stdin=subprocess.PIPE)

    monkeypatch.setattr(worker, "start", start)
    list(local.run(plan.jobs_of(plan.plan_for(["nc"]), [], {}), tmp_path, 2, False))
    assert given == ["3", "5", "5"]


def test_gpus_come_from_the_driver_unless_some_are_named(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert runtime.gpus() == ["GPU-a", "GPU-b"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert runtime.gpus() == []
