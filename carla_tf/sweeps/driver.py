"""Runs what a sweep still lacks, and says how each run stands."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from carla_tf import claims, format_1, formats, progress, runtime, user_code
from carla_tf.envs.grid.suites import SuiteSource
from carla_tf.envs.outside.gym_task import GymTask
from carla_tf.envs.task import GridTask
from carla_tf.errors import UserError, check_count, check_number
from carla_tf.runs.run_folder import Row, RunFolder
from carla_tf.sweeps import local
from carla_tf.sweeps.plan import Job, Plan, plan_for

_RECORD = "sweep.json"


@dataclasses.dataclass(frozen=True)
class Outcome:
    name: str
    status: str  # "finished", "skipped" (it was already) or "failed".
    failure: str | None
    mean_return: float | None  # On the training task.


@dataclasses.dataclass(frozen=True)
class Workers:
    """So many processes on this machine, or else a Ray cluster."""

    count: int | None
    ray_address: str | None
    ray_gpus: float

    def __post_init__(self) -> None:
        check_number("--ray_gpus", self.ray_gpus, 0)
        if self.ray_address and self.count is not None:
            raise UserError(
                "--workers has no effect with --ray_address: the cluster's CPUs set the number."
            )
        if self.ray_address == "local":
            raise UserError("Drop --ray_address to run on this machine.")
        if self.ray_gpus and not self.ray_address:
            raise UserError("--ray_gpus has no effect without --ray_address.")
        if self.count is not None:
            check_count("--workers", self.count)

    def run(
        self, jobs: Sequence[Job], root: Path, accept_code_changes: bool
    ) -> Generator[tuple[Job, str | None]]:
        if not (self.ray_address and jobs):
            return local.run(jobs, root, self.count or runtime.cores(), accept_code_changes)
        runtime.start("tf_agents")
        from carla_tf.sweeps import cluster

        return cluster.run(jobs, root, self.ray_address, self.ray_gpus, accept_code_changes)


def _record(root: Path) -> dict[str, Any]:
    path = root / _RECORD
    new: dict[str, Any] = {"finished": {}, "default_agent": None}
    return format_1.sweep_record(formats.read_record(path)) if path.exists() else new


def default_plan(root: Path, contexts: SuiteSource | None, env: str | None) -> Plan:
    """With no agents named, each run gets its own task's. The flags' task names the folder."""
    if agent := _record(root)["default_agent"]:
        return plan_for([agent])
    task = GymTask(env) if env else GridTask(contexts or GridTask.contexts)
    return Plan({task.default_agent: {}})


def _is_current(run: RunFolder) -> bool:
    try:
        return run.has_result and user_code.files_unchanged(run.record["code"] or {})
    except UserError:
        return False  # Its own process will say what is wrong.


def sweep(
    root: Path,
    jobs: Sequence[Job],
    workers: Workers,
    accept_code_changes: bool,
    show_progress: bool,
    callback: Callable[[Row], object] | None,
) -> list[Outcome]:
    with claims.locked(root, _RECORD):
        path = root / _RECORD
        record = _record(root)
        formats.write_record(path, record)
        # A run whose settings or code have changed is started, and extends or refuses itself.
        fingerprints = {job.name: job.fingerprint() for job in jobs}
        unchanged = [
            job for job in jobs if record["finished"].get(job.name) == fingerprints[job.name]
        ]
        done = {job.name for job in unchanged if _is_current(RunFolder(root / job.name))}
        todo = [job for job in jobs if job.name not in done]
        failures: dict[str, str | None] = {}
        with (
            contextlib.closing(workers.run(todo, root, accept_code_changes)) as results,
            progress.bar("sweep", len(jobs), len(jobs) - len(todo), "runs", show_progress) as bar,
        ):
            for job, failure in results:
                failures[job.name] = failure
                if failure:
                    bar.write(f"{job.name} failed: {failure}", file=bar.fp)
                else:
                    record["finished"][job.name] = fingerprints[job.name]
                    formats.write_record(path, record)
                    if callback:
                        for row in RunFolder(root / job.name).metrics():
                            callback({"run": job.name, **row})
                bar.update()

    def outcome(job: Job) -> Outcome:
        failure = failures.get(job.name)
        evaluation = None if failure else RunFolder(root / job.name).evaluation()
        status = "failed" if failure else "finished" if job.name in failures else "skipped"
        mean_return = next(iter(evaluation["suites"].values()))["return"] if evaluation else None
        return Outcome(job.name, status, failure, mean_return)

    return sorted(map(outcome, jobs), key=lambda result: result.name)
