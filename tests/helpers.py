"""Settings and tools that many tests share."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import tensorflow as tf

import carla_tf
from carla_tf import tensors
from carla_tf.checkpoints import Checkpoints
from carla_tf.config.settings import Settings
from carla_tf.envs.grid.rules import GridState
from carla_tf.runs.assembly import assembled

REPOSITORY = Path(__file__).parent.parent
SMALL_ROLLOUT = ["Experiment.num_envs=4", "Experiment.rollout_length=16"]
SMALL_PPO = [*SMALL_ROLLOUT, "PPO.minibatch_size=32", "PPO.passes=2"]
TINY = [*SMALL_PPO, "Experiment.evaluation_episodes=2"]
TINY_VAE = ["Pretraining.frames=128", "Pretraining.epochs=1", "VaeRecipe.batch_size=32"]
SEED = tf.constant([1, 2])

RED_BLUE = [
    {"agent": "red", "goodie": "red", "obstacle": "blue", "goal": "plum"},
    {"agent": "blue", "goodie": "blue", "obstacle": "red", "goal": "plum"},
]


def params(bindings):
    return [f"--gin_param={binding}" for binding in bindings]


@contextlib.contextmanager
def iteration_of(agent, *bindings, gin_files=(), **shorthands):
    settings = Settings(agent, gin_files=gin_files, gin_params=bindings, **shorthands)
    with assembled(settings) as assembly:
        yield assembly.iteration


def collect(iteration, seed=SEED):
    """One rollout's trajectory, as [time, batch, ...] arrays."""
    trajectory, _ = iteration.env.run(tensors.graph(iteration.collector.collect), seed)
    return tf.nest.map_structure(np.array, tensors.swap_leading_axes(trajectory))


def values(variables):
    return [variable.numpy().copy() for variable in variables]


def moved(before, variables):
    return [not np.array_equal(a, b.numpy()) for a, b in zip(before, variables, strict=True)]


def grid_state(task, layouts, contexts):
    board, position, direction = zip(*map(task.parse_layout, layouts), strict=True)
    fields = (board, position, direction, contexts, *[[0] * len(layouts)] * 2)
    return GridState(*(tf.constant(np.array(field), tf.int32) for field in fields))


def frames(count, **settings):
    env = gymnasium.make("ContextualGrid-v0", **settings)
    return np.stack([env.reset(seed=seed)[0] for seed in range(count)])


def launch(*arguments, **options):
    command = [sys.executable, "-m", "carla_tf", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **options)


def finish(process):
    out, err = process.communicate(timeout=600)
    return process.returncode, out, err


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_for(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, finish(process)
        assert time.monotonic() < deadline
        time.sleep(0.002)


def rows(root):
    """A run's metrics, timings aside."""
    lines = (root / "metrics.jsonl").read_text().splitlines()
    return [
        {k: v for k, v in json.loads(line).items() if k != "steps_per_second"} for line in lines
    ]


def stored_state(root):
    reader = tf.train.load_checkpoint(str(max(root.glob("checkpoints/[0-9]*")) / "state"))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same_run(first, second):
    assert rows(first) == rows(second)
    np.testing.assert_equal(stored_state(first), stored_state(second))
    assert (first / "evaluation.json").read_text() == (second / "evaluation.json").read_text()


def assert_resumes_exactly(folder, gin_params, at_first=(), on_resuming=(), **settings):
    """Trains `whole` for three iterations, and resumes a copy that was made during the second."""
    whole, parts, later = folder / "whole", folder / "parts", []
    settings |= {"steps": 192, "progress": False}

    def copy(row):
        if row["iteration"] == 2:
            shutil.copytree(whole, parts)

    with mock.patch.object(Checkpoints, "due", return_value=True):
        result = carla_tf.train(
            whole, gin_params=[*gin_params, *at_first], callback=copy, **settings
        )
    carla_tf.train(parts, gin_params=[*gin_params, *on_resuming], callback=later.append, **settings)
    assert [row["iteration"] for row in later] == [2, 3]
    assert_same_run(whole, parts)
    return result


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Counter(gymnasium.Env):
    """Shows its step count. Action 1 terminates it; it is cut off after three steps."""

    def __init__(self, shape=(24, 32, 3), dtype=np.uint8, start=0):
        self.observation_space = gymnasium.spaces.Box(
            0, 255 if dtype == np.uint8 else 1, shape, dtype
        )
        self.action_space = gymnasium.spaces.Discrete(2, start=start)

    def _frame(self):
        space = self.observation_space
        return (space.high * (self.count / 5)).astype(space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self._frame(), {"context": str(self.np_random.choice(["day", "night"]))}

    def step(self, action):
        assert self.action_space.contains(action)
        self.count += 1
        return (
            self._frame(),
            float(self.count),
            action - self.action_space.start == 1,
            self.count == 3,
            {},
        )


gymnasium.register("Counter-v0", Counter)
