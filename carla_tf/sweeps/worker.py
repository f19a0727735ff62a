"""One job in a process of its own, with one thread: the same on this machine and on Ray."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

import carla_tf
from carla_tf import runtime
from carla_tf.config.settings import Settings
from carla_tf.errors import run_reporting_errors

# Two one-thread processes do a third more work than one process with two threads.
_ONE_THREAD = dict.fromkeys(
    ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"], "1"
)
# Only a new process can ask glibc for huge pages. The user's own tunables come first.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def start(
    settings: Settings,
    run_dir: Path | None,
    log: Path,
    accept_code_changes: bool,
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Trains in `run_dir`, or only the VAE if that is None. Closing its stdin stops it, saved."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**_HUGE_PAGES, **os.environ, **_ONE_THREAD, **(environment or {})},
            start_new_session=True,  # So that Ctrl-C reaches it once, through us.
        )
    assert process.stdin
    request = {
        "run_dir": run_dir,
        "accept": accept_code_changes,
        "settings": dataclasses.asdict(settings),
    }
    process.stdin.write(json.dumps(request, default=os.fspath).encode() + b"\n")
    process.stdin.flush()
    return process


def stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
    process.wait()


def failure(status: int, log: str) -> str | None:
    """Why a job failed, in a line, or None if it didn't."""
    if status == 0:
        return None
    if status < 0:
        return f"killed by {signal.Signals(-status).name}"
    lines = log.strip().splitlines() or [f"exit status {status}"]
    reported = [line for line in lines[-12:] if line.startswith("Error: ")]
    return (reported or lines)[-1].removeprefix("Error: ")


def _stop_with_parent() -> None:
    os.read(0, 1)  # Returns when the parent closes the pipe, or dies.
    os.kill(os.getpid(), signal.SIGTERM)


def _work() -> int:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if request["run_dir"]:
        carla_tf.train(
            request["run_dir"], accept_code_changes=request["accept"], **request["settings"]
        )
        return 0
    runtime.start("tf_agents")
    from carla_tf.runs.assembly import assembled

    with assembled(Settings(**request["settings"])) as assembly:
        assembly.load_first_weights(show_progress=True)
    return 0


if __name__ == "__main__":
    sys.exit(run_reporting_errors(_work))
