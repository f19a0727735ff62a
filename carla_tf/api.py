"""The Python API. Each function imports TensorFlow only once its arguments look right."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from carla_tf import claims, runtime, user_code
from carla_tf.config.settings import GinFile, Settings
from carla_tf.envs.grid.suites import SuiteSource
from carla_tf.errors import UserError, check_count, check_seed, unknown
from carla_tf.runs.locate import ModelName, locate
from carla_tf.runs.run_folder import RECORD, Row, RunFolder

if TYPE_CHECKING:
    from carla_tf.serving.policy import Policy
    from carla_tf.sweeps.driver import Outcome

Folder = str | os.PathLike[str]
EXPORT_FORMATS = ("saved_model", "tflite")


def _check_callback(callback: object) -> None:
    if callback is not None and not callable(callback):
        raise UserError(f"callback must be a function of one row of metrics, not {callback!r}.")


def train(
    root_dir: Folder,
    *,
    agent: GinFile | None = None,
    contexts: SuiteSource | None = None,
    env: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    init_from: ModelName | None = None,
    gin_files: Sequence[GinFile] = (),
    gin_params: Sequence[str] = (),
    progress: bool = True,
    accept_code_changes: bool = False,
    callback: Callable[[Row], object] | None = None,
) -> dict[str, Any]:
    """Trains, exports and scores an agent in `root_dir`, or resumes the run that is there.

    Returns what evaluation.json holds: under "suites", each one's scores as `evaluate` gives them,
    and under "greedy" the same with the likeliest actions. `callback` gets each new row of
    metrics.jsonl.
    """
    _check_callback(callback)
    root = Path(root_dir).expanduser()
    settings = Settings(agent, contexts, env, steps, seed, gin_files, gin_params, init_from)
    claims.check_usable(root, RECORD)
    runtime.start("tf_agents")
    from carla_tf.runs import training

    return training.train(root, settings, progress, accept_code_changes, callback)


def load_policy(model: ModelName) -> Policy:
    """Loads a run's folder, a SavedModel or a shipped model, to call on batches of frames."""
    path = locate(model)
    runtime.start()
    from carla_tf.serving.policy import Policy

    return Policy.load(path)


def evaluate(
    model: Any,
    *,
    contexts: SuiteSource | None = None,
    env: str | None = None,
    episodes: int = 50,
    seed: int = 0,
    greedy: bool = False,
    gin_params: Sequence[str] = (),
    keep: bool = False,
    record: Folder | None = None,
) -> dict[str, Any]:
    """Scores one of our models, "random", "optimal", a function from a batch of frames to a batch
    of actions, or anything with Stable-Baselines3's `predict`. Ours default to their own task.

    Returns the object that `carla-tf evaluate --json` prints. With `keep`, `model` is a run's
    folder, and the scores are stored there for reports. `record` is a file for every episode.
    """
    from carla_tf.evaluation import records
    from carla_tf.runs import kept_scores, matches

    check_count("episodes", episodes)
    check_seed("seed", seed)
    run = RunFolder(Path(model).expanduser()) if isinstance(model, str | os.PathLike) else None
    if keep and not (run and run.exists):
        raise UserError(
            "--keep has no effect here: it stores the scores in a run's folder. For any other "
            "policy, use keep_scores."
        )
    # Read before the model is, so that a run that grows meanwhile shows as newer than its scores.
    steps = run.record["steps"] if keep and run else 0
    record_path = None if record is None else Path(record).expanduser()
    if record_path:
        records.check_target(record_path)
    with user_code.importable():
        match = matches.arrange(model, contexts, env, greedy, gin_params)
        scores = match.score(episodes, seed, record_path)
        if keep and run:
            kept_scores.keep(run, steps, match.task, scores)
    return scores


def keep_scores(
    model: Any,
    root_dir: Folder,
    *,
    name: str,
    seed: int = 0,
    steps: int | None = None,
    contexts: SuiteSource | None = None,
    env: str | None = None,
    episodes: int = 50,
    gin_params: Sequence[str] = (),
) -> dict[str, Any]:
    """Scores any policy as `train` scores ours, and keeps that in `root_dir` for reports.

    `seed`, `steps` and the task are those that it was trained with. Returns what `train` does.
    """
    from carla_tf.reports import entries

    with user_code.importable():
        entry = entries.Entry(name, seed, steps, episodes)
        return entry.keep(model, Path(root_dir).expanduser(), contexts, env, gin_params)


def sweep(
    root_dir: Folder,
    *,
    agents: Sequence[GinFile] = (),
    plan: Folder | None = None,
    seeds: Sequence[int] | None = None,
    vary: Mapping[str, Sequence[Any]] | Sequence[str] = (),
    contexts: SuiteSource | None = None,
    env: str | None = None,
    steps: int | None = None,
    gin_files: Sequence[GinFile] = (),
    gin_params: Sequence[str] = (),
    workers: int | None = None,
    ray_address: str | None = None,
    ray_gpus: float = 0.0,
    progress: bool = True,
    accept_code_changes: bool = False,
    callback: Callable[[Row], object] | None = None,
) -> list[Outcome]:
    """Trains agents x seeds x settings below `root_dir`, each run in a process of its own.

    Returns each run's name, status, failure and mean_return. As each run ends, `callback` gets the
    rows of its metrics.jsonl, with its name under "run".
    """
    from carla_tf.sweeps import driver
    from carla_tf.sweeps import plan as plans

    _check_callback(callback)
    root = Path(root_dir).expanduser()
    changes: dict[str, Any] = {"contexts": contexts, "env": env, "steps": steps}
    changes |= {"gin_files": gin_files, "gin_params": gin_params}
    Settings(**changes)  # Its checks name the arguments.
    chosen = plans.choose(agents, plan) or driver.default_plan(root, contexts, env)
    jobs = plans.jobs_of(chosen.with_seeds(seeds), vary, changes)
    where = driver.Workers(workers, ray_address, ray_gpus)
    return driver.sweep(root, jobs, where, accept_code_changes, progress, callback)


def report(runs: Folder | Sequence[Folder], output: Folder = "report") -> Path:
    """Turns the finished runs and archives below some folders into a page, figures and tables.

    Returns the page's path. Whatever it leaves out is named there, and logged.
    """
    from carla_tf.reports import page

    folders = [runs] if isinstance(runs, str | os.PathLike) else runs
    return page.write([Path(x).expanduser() for x in folders], Path(output).expanduser())


def export(
    model: ModelName, output: Folder, format: Literal["saved_model", "tflite"] = "saved_model"
) -> Path:
    """Writes a model to `output`, and returns that path."""
    if format not in EXPORT_FORMATS:
        raise unknown("format", format, EXPORT_FORMATS)
    source, target = locate(model), Path(output).expanduser().resolve()
    runtime.start()
    from carla_tf.serving import convert

    if (
        target.exists()
        and RunFolder(target.parent).model == target
        and RunFolder(target.parent).exists
    ):
        raise convert.refuse_to_overwrite(target)
    (convert.to_tflite if format == "tflite" else convert.to_saved_model)(source, target)
    return target


def train_vae(
    *,
    contexts: SuiteSource | None = None,
    env: str | None = None,
    gin_files: Sequence[GinFile] = (),
    gin_params: Sequence[str] = (),
    progress: bool = True,
) -> Path:
    """Trains the VAE that agents with these settings use, unless it exists. Returns its folder."""
    settings = Settings(contexts=contexts, env=env, gin_files=gin_files, gin_params=gin_params)
    runtime.start("tf_agents")
    from carla_tf.runs.assembly import train_vae

    return train_vae(settings, progress)


def probe(
    vae: Folder,
    *,
    contexts: SuiteSource | None = None,
    frames: int = 50_000,
    seed: int = 0,
    pictures: Folder | None = None,
) -> dict[str, float | None]:
    """Measures a VAE, given by its folder or shipped name, and draws it into `pictures` if set."""
    check_seed("seed", seed)
    runtime.start("tensorflow_probability")
    from carla_tf.evaluation.representation.measure import measure
    from carla_tf.vae import store

    picture_dir = None if pictures is None else Path(pictures).expanduser()
    with user_code.importable():
        model, task = store.load(vae)
        task = task if contexts is None else task.with_contexts(contexts)
        return measure(model, task, frames, seed, picture_dir)
