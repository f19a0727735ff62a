"""The ways of timing a piece of work. Each yields one figure after another, after a warm-up."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

import carla_tf
from carla_tf import runtime
from carla_tf.config.settings import Settings
from carla_tf.envs.task import GridTask


def _seconds(work: Callable[[], object], warm_up: bool = True) -> Iterator[float]:
    if warm_up:
        work()
    while True:
        began = time.perf_counter()
        work()
        yield time.perf_counter() - began


def _rates(work: Callable[[], object], units: int, calls: int = 1) -> Iterator[float]:
    def call_often() -> None:
        for _ in range(calls):
            work()

    return (units * calls / seconds for seconds in _seconds(call_often))


def import_peer() -> ModuleType:
    with runtime.stderr_only_on_failure():  # It imports TensorFlow and Gym, for its logger.
        from carla_tf.benchmark import peer
    return peer


def peer(setup: str) -> Iterator[float]:
    model = import_peer().build(setup)
    steps = model.n_envs * model.n_steps
    return _rates(lambda: model.learn(steps, reset_num_timesteps=False), steps)


def training(agent: str, *gin: str, env: str | None = None) -> Iterator[float]:
    """Real transitions a second. The time doesn't depend on the weights, so VAEs stay untrained."""
    runtime.start("tf_agents")
    from carla_tf.runs.assembly import assembled

    params, gin_files = [x for x in gin if "=" in x], [x for x in gin if "=" not in x]
    with assembled(Settings(agent, env=env, gin_files=gin_files, gin_params=params)) as assembly:
        iteration, index = assembly.iteration, itertools.count()
        yield from _rates(lambda: iteration(next(index), 1000), iteration.steps)


def batched_env(batch_size: int, **settings: Any) -> Iterator[float]:
    runtime.start("tf_agents")
    import tensorflow as tf

    from carla_tf.envs.tf_environment import GridTFEnvironment

    env = GridTFEnvironment(GridTask(**settings), batch_size)
    choices = np.random.default_rng(0).integers(3, size=(200, batch_size), dtype=np.int32)
    actions = [tf.constant(row) for row in choices]
    env.step(actions[0])
    while True:
        began = time.perf_counter()
        # A FIRST step is TF-Agents' boundary, not a transition.
        real = sum(np.count_nonzero(env.step(action).step_type) for action in actions)
        yield real / (time.perf_counter() - began)


def gymnasium_env() -> Iterator[float]:
    env = gymnasium.make("carla_tf:ContextualGrid-v0")
    env.reset(seed=0)
    actions = itertools.cycle(np.random.default_rng(0).integers(3, size=9973).tolist())

    def step() -> None:
        if any(env.step(next(actions))[2:4]):
            env.reset()

    return _rates(step, 1, 30_000)


def evaluation(model: str, contexts: str, episodes: int) -> Iterator[float]:
    """`model` is a shipped one, or "untrained NAME" for an agent after a single tiny iteration."""
    with tempfile.TemporaryDirectory() as folder:
        if model.startswith("untrained "):
            tiny = [
                "Experiment.num_envs=16",
                "Experiment.test_suites=[]",
                "Experiment.evaluation_episodes=1",
            ]
            carla_tf.train(folder, agent=model.split()[1], steps=1, gin_params=tiny, progress=False)
            model = folder
        carla_tf.evaluate(model, episodes=1)
        yield from _seconds(
            lambda: carla_tf.evaluate(model, contexts=contexts, episodes=episodes), False
        )


def function_evaluation() -> Iterator[float]:
    """The runner's own cost: 450,000 steps of a policy that takes no time and never finishes."""

    def turning(frames: np.ndarray) -> np.ndarray:
        return np.zeros(len(frames), int)

    return _seconds(lambda: carla_tf.evaluate(turning, contexts="carla90"))


def serving(model: str, batch_size: int) -> Iterator[float]:
    policy = carla_tf.load_policy(model)
    frames = np.stack([gymnasium.make("ContextualGrid-v0").reset(seed=0)[0]] * batch_size)
    return _rates(lambda: policy(frames), batch_size, max(1000 // batch_size, 10))


def lite_serving(model: str) -> Iterator[float]:
    from ai_edge_litert.interpreter import Interpreter

    with tempfile.TemporaryDirectory() as folder:
        carla_tf.export(model, path := Path(folder, "policy.tflite"), format="tflite")
        run = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    frame = gymnasium.make("ContextualGrid-v0").reset(seed=0)[0][None]
    return _rates(lambda: run(image=frame), 1, 1000)


def vae_training() -> Iterator[float]:
    runtime.start("tensorflow_probability")
    import tensorflow as tf

    from carla_tf import tensors
    from carla_tf.vae import learner, recipe

    settings, task = recipe.VaeRecipe(), GridTask()
    step = tensors.graph(learner.VaeLearner(settings.build(task.image_shape), settings).step)
    frames = tf.constant(task.sample_frames("random", settings.batch_size, 0))
    arguments = (frames, tf.constant([0, 0]), tf.constant(0.0), tf.constant(1e-4))
    return _rates(lambda: step(*arguments), settings.batch_size, 50)


def _run(arguments: Sequence[str], folder: str) -> tuple[float, float]:
    """A command's seconds and its peak memory in MB."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "carla_tf", *arguments]
    with Path(folder, "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != (2 if "--mistyped" in arguments else 0):
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{Path(folder, 'log').read_text()}")
    return time.perf_counter() - began, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def command(*lines: str, memory: bool = False) -> Iterator[float]:
    """Seconds, or peak MB, of the last of some command lines, start-up included."""
    while True:
        with tempfile.TemporaryDirectory() as folder:
            figure = [_run(line.split(), folder) for line in lines][-1][memory]
        yield figure
