"""Runs a sweep's jobs in processes on this machine."""

import collections
import subprocess
import time
from collections.abc import Generator, Sequence
from pathlib import Path

from carla_tf import runtime
from carla_tf.sweeps import worker
from carla_tf.sweeps.plan import Job


def log_path(root: Path, job: Job) -> Path:
    return root / f"{job.name}.log"


def run(
    jobs: Sequence[Job], root: Path, workers: int, accept_code_changes: bool
) -> Generator[tuple[Job, str | None]]:
    """Yields each job as it ends, with why it failed if it did. The cache's lock shares VAEs."""
    waiting, gpus = list(jobs), runtime.gpus()
    running: dict[subprocess.Popen[bytes], Job] = {}
    gpu_of: dict[str, str] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                job, environment = waiting.pop(0), {}
                if gpus:
                    load = collections.Counter(gpu_of[other.name] for other in running.values())
                    gpu_of[job.name] = min(gpus, key=load.__getitem__)
                    environment["CUDA_VISIBLE_DEVICES"] = gpu_of[job.name]
                run_dir, log_file = root / job.name, log_path(root, job)
                process = worker.start(
                    job.settings, run_dir, log_file, accept_code_changes, environment
                )
                running[process] = job
            time.sleep(0.05)
            for process in [process for process in running if process.poll() is not None]:
                job = running.pop(process)
                worker.stop(process)
                log = log_path(root, job).read_text(encoding="utf-8", errors="replace")
                yield job, worker.failure(process.returncode, log)
    finally:
        for process in running:
            assert process.stdin
            process.stdin.close()
        for process in running:
            process.wait()
