"""Runs a sweep's jobs on a Ray cluster, keeping every run's files on this machine."""

import collections
import contextlib
import dataclasses
import logging
import os
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

from carla_tf import claims, files, user_code
from carla_tf.errors import CarlaError, UserError
from carla_tf.runs import snapshots
from carla_tf.runs.assembly import assembled
from carla_tf.runs.run_folder import RECORD, RunFolder
from carla_tf.sweeps import remote, worker
from carla_tf.sweeps.local import log_path
from carla_tf.sweeps.plan import Job
from carla_tf.vae import store

_LOG = logging.getLogger(__name__)
_ATTEMPTS = 4
_LOST = -9


@dataclasses.dataclass
class _Work:
    job: Job
    config_text: str
    code: user_code.Record
    vae: Path | None  # In the cache. None if it needs no VAE, or a shipped one.
    only_vae: bool = False
    attempts: int = 0


def _prepare(job: Job, root: Path) -> _Work:
    """Checks the job here, and reduces it to a configuration that needs no other file."""
    with assembled(job.settings, RunFolder(root / job.name)) as assembly:
        vae = assembly.pretrained
        folder = vae.folder if vae and not vae.is_shipped else None
        return _Work(job, assembly.config_text, assembly.code, folder)


class _Scheduler:
    def __init__(self, ray: Any, root: Path, gpus: float, accept_code_changes: bool) -> None:
        self._ray, self._root, self._options = ray, root, (gpus > 0, accept_code_changes)
        # Ray's own restarts would begin again; ours go on from the latest snapshot.
        self._node = ray.remote(num_cpus=1, num_gpus=gpus, max_restarts=0)(remote.Node)
        self._ready: collections.deque[_Work] = collections.deque()
        self._running: dict[Any, tuple[_Work, Any]] = {}
        self._awaiting_vae: dict[Path, list[_Work]] = {}

    def add(self, work: _Work) -> None:
        if work.vae is None or work.vae.exists():
            self._ready.append(work)
            return
        if work.vae not in self._awaiting_vae:
            self._ready.append(dataclasses.replace(work, only_vae=True))
        self._awaiting_vae.setdefault(work.vae, []).append(work)

    def _submit(self, work: _Work) -> None:
        work.attempts += 1
        order = remote.Order(
            {remote.CONFIG: work.config_text.encode(), **user_code.sources(work.code)},
            snapshots.pack(work.vae, "*") if work.vae else {},
            work.vae.name if work.vae else None,
            None if work.only_vae else snapshots.of_idle_run(self._root / work.job.name),
            *self._options,
        )
        node = self._node.remote()
        self._running[node.begin.remote(order)] = work, node

    def _receive(self, call: Any) -> remote.Snapshot:
        try:
            return self._ray.get(call)
        except self._ray.exceptions.RayTaskError as error:
            cause = f"{type(error.cause).__name__}: {error.cause}"
            return remote.Snapshot({}, f"{error}\nError: on its node, {cause}\n", 1)
        except self._ray.exceptions.RayError as error:
            lost = f"Ray lost the job: {type(error).__name__}"
            return remote.Snapshot({}, f"{error}\nError: {lost}\n", _LOST)

    def results(self) -> Iterator[tuple[Job, str | None]]:
        while self._ready or self._running:
            # Twice what fits, so that a cluster that can grow sees the demand.
            room = max(2 * self._ray.cluster_resources().get("CPU", 0), 2)
            while self._ready and len(self._running) < room:
                self._submit(self._ready.popleft())
            [call], _ = self._ray.wait(list(self._running))
            (work, node), snapshot = self._running.pop(call), self._receive(call)
            if not work.only_vae:
                snapshots.store(snapshot.contents, self._root / work.job.name, work.code)
            if snapshot.status is None:
                self._running[node.go_on.remote()] = work, node
            else:
                self._ray.kill(node)
                yield from self._conclude(work, snapshot, snapshot.status)

    def _conclude(
        self, work: _Work, snapshot: remote.Snapshot, status: int
    ) -> Iterator[tuple[Job, str | None]]:
        with log_path(self._root, work.job).open("a", encoding="utf-8") as log:
            log.write(snapshot.log)
        if (status < 0 or status > 128) and work.attempts < _ATTEMPTS:
            _LOG.warning(
                "%s lost its worker; starting it again from its last checkpoint.", work.job.name
            )
            self._ready.appendleft(work)
            return
        failure = worker.failure(status if snapshot.contents else abs(status), snapshot.log)
        if not (work.only_vae and work.vae):
            yield work.job, failure
            return
        with store.locked(work.vae):
            if not failure and not work.vae.exists():
                with files.replacing(work.vae) as draft:
                    snapshots.unpack(snapshot.contents, draft)
        for waiting in self._awaiting_vae.pop(work.vae):
            if failure:
                yield waiting.job, f"its VAE failed: {failure}"
            else:
                self._ready.append(waiting)


def _connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise UserError('--ray_address needs Ray: pip install "ray[client]".') from None
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise UserError(
            f"Can't use Ray at {address}: {' '.join(str(error).split())[:400]}\nHOST:PORT needs a "
            "node on this machine, and ray://HOST:10001 doesn't. Every machine needs the same Ray "
            "and Python."
        ) from error
    return ray


def run(
    jobs: Sequence[Job], root: Path, address: str, gpus: float, accept_code_changes: bool
) -> Generator[tuple[Job, str | None]]:
    """Yields each job as it ends, with why it failed if it did."""
    ray = _connect(address)
    with contextlib.ExitStack() as stack:
        stack.callback(ray.shutdown)
        scheduler = _Scheduler(ray, root, gpus, accept_code_changes)
        for job in jobs:
            try:
                work = _prepare(job, root)
                stack.enter_context(claims.locked(root / job.name, RECORD))
            except CarlaError as error:
                yield job, error.message
            else:
                scheduler.add(work)
        yield from scheduler.results()
