"""Starts TensorFlow quietly, with the settings that must precede its import."""

import contextlib
import importlib
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def stderr_only_on_failure() -> Iterator[None]:
    """Holds back file descriptor 2, where C++ start-up notices go whatever the log level."""
    sys.stderr.flush()
    terminal = os.dup(2)
    with tempfile.TemporaryFile() as held:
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


def start(*modules: str) -> None:
    """Imports TensorFlow, then `modules`."""
    if all(name in sys.modules for name in ("tensorflow", *modules)):
        return
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Off by default on AMD; twice as fast.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Real errors arrive as exceptions.
    os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Sweep workers share a GPU.
    # Training works on two halves of a batch at once, so each gets half of the cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max((os.cpu_count() or 1) // 2, 1)))
    with stderr_only_on_failure(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import tensorflow as tf

        tf.config.list_logical_devices()
        tf.get_logger().setLevel("ERROR")
        for name in modules:
            importlib.import_module(name)
