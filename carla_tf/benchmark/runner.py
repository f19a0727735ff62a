"""Runs each side of each case in a process of its own, and judges the figures."""

import concurrent.futures
import contextlib
import importlib.util
import logging
import multiprocessing
import platform
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from carla_tf import progress, runtime
from carla_tf.benchmark.cases import CASES, GROUPS, Case
from carla_tf.errors import check_count, unknown

_LOG = logging.getLogger(__name__)


def select(wanted: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in CASES and name not in GROUPS:
            raise unknown("benchmark", name, [*CASES, *GROUPS])
    return [name for name, case in CASES.items() if name in wanted or case.group in wanted]


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "low": min(values), "high": max(values)}


def judge(case: Case, ours: Sequence[float], peers: Sequence[float] = ()) -> dict[str, Any]:
    """Each of our timings is set against the peer's next one, so the machine's drift cancels."""
    result: dict[str, Any] = {"unit": case.unit, **_spread(ours), "times_the_peer": None}
    target = met = None
    if peers:
        pairs = zip(ours, peers, strict=True)
        ratios = _spread([b / a if case.unit == "s" else a / b for a, b in pairs])
        result |= {"peer": _spread(peers), "ratios": ratios, "times_the_peer": ratios["median"]}
    if case.times_the_peer:
        target = f">= {case.times_the_peer:g}x"
        met = result["times_the_peer"] >= case.times_the_peer if peers else None
    elif case.at_most:
        target, met = f"<= {case.at_most:g}", result["median"] <= case.at_most
    return {**result, "target": target, "met": met}


_UNDER_WAY: dict[str, Iterator[float]] = {}  # In a worker.


def _next_figure(name: str, side: str) -> float:
    if name not in _UNDER_WAY:
        _UNDER_WAY[name] = getattr(CASES[name], side)()
    return float(next(_UNDER_WAY[name]))


def _measure(name: str, sides: Sequence[str], repeats: int) -> list[Sequence[float]]:
    """The sides take turns. Apart, PyTorch's and TensorFlow's threads can't slow each other."""
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        pools = {
            x: stack.enter_context(concurrent.futures.ProcessPoolExecutor(1, spawn)) for x in sides
        }
        turns = [
            [pool.submit(_next_figure, name, side).result() for side, pool in pools.items()]
            for _ in range(repeats)
        ]
        for pool in pools.values():
            pool.submit(_finish).result()
    return list(zip(*turns, strict=True))


def _finish() -> None:
    """Closes the environments, whose processes the worker would otherwise outwait."""
    _UNDER_WAY.clear()


def run(wanted: Sequence[str], repeats: int) -> dict[str, Any]:
    check_count("--repeats", repeats)
    names, results = select(wanted), {}
    has_peer = bool(importlib.util.find_spec("stable_baselines3"))
    if not has_peer and any(CASES[name].peer for name in names):
        _LOG.warning("The peer is left out: it needs `pip install stable-baselines3`.")
    with progress.bar("benchmark", len(names), unit="cases") as bar:
        for name in names:
            bar.set_postfix_str(name)
            sides = ["ours", "peer"] if has_peer and CASES[name].peer else ["ours"]
            figures = _measure(name, sides, repeats)
            results[name] = judge(CASES[name], *figures)
            # Shown at once, so that a later case's failure loses nothing.
            shown = "; the peer: ".join(", ".join(f"{x:.4g}" for x in side) for side in figures)
            bar.write(f"{name}, in {CASES[name].unit}: {shown}", file=bar.fp)
            bar.update()
    machine = f"{platform.system()} {platform.machine()}, {runtime.cores()} cores"
    return {"machine": machine, "repeats": repeats, "cases": results}
