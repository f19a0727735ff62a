"""Reads the archives in results/, for the scripts that make the docs' tables and figures."""

import functools
from pathlib import Path

from carla_tf.reports import runs
from carla_tf.reports.tables import Tables

DOCS = Path(__file__).resolve().parent


@functools.cache
def report(*sweeps: str) -> list[Tables]:
    sections, left_out = runs.collect([DOCS / "results" / sweep for sweep in sweeps])
    assert not left_out, left_out
    return list(map(Tables, sections))
