"""Starts TensorFlow quietly, with the settings that must precede its import."""

import contextlib
import ctypes
import gc
import importlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Sequence

_STARTING = threading.RLock()
# For glibc's mallopt: the trim threshold, the top pad and the mmap threshold. By default it hands
# each large tensor's pages back, and the next step has to fault them in again.
_ALLOCATOR = {-1: 2**29, -2: 2**26, -3: 2**25}


@contextlib.contextmanager
def stderr_only_on_failure() -> Iterator[None]:
    """Holds back file descriptor 2, where C++ start-up notices go whatever the log level."""
    with _STARTING, tempfile.TemporaryFile() as held:
        sys.stderr.flush()
        terminal = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(terminal, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(terminal, 2)
            os.close(terminal)


def cores() -> int:
    """Those that this process may use, which under a scheduler aren't all of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gpus() -> list[str]:
    """Those that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name]
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    return [] if listed.returncode else listed.stdout.split()


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Imports make a million objects and no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def start(*modules: str) -> None:
    """Imports TensorFlow, then `modules`."""
    with _STARTING:  # Another thread mustn't use a module that is half imported.
        if not all(name in sys.modules for name in ("tensorflow", *modules)):
            _start(modules)


def _start(modules: Sequence[str]) -> None:
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Off by default on AMD; twice as fast.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Real errors arrive as exceptions.
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Sweep workers share a GPU.
    # Training works on two halves of a batch at once, so each gets half of the cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(cores() // 2, 1)))
    if platform.libc_ver()[0] == "glibc":
        for option, value in _ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(option, value)
    with _no_garbage_collection(), stderr_only_on_failure(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import tensorflow as tf

        tf.config.list_logical_devices()
        tf.get_logger().setLevel("ERROR")
        for name in modules:
            importlib.import_module(name)
