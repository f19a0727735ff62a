"""Times the library, beside Stable-Baselines3 if that is installed. Keep the machine quiet.

carla-tf benchmark
carla-tf benchmark --cases=ppo_nc,commands --repeats=5
"""

import json

from absl import flags

from carla_tf.benchmark import runner
from carla_tf.benchmark.cases import CASES, GROUPS
from carla_tf.cli import shared_flags
from carla_tf.evaluation.tables import text_table


def define(values: flags.FlagValues) -> None:
    text = f"groups ({', '.join(GROUPS)}) or cases ({', '.join(CASES)}). Default: peer."
    flags.DEFINE_list("cases", ["peer"], text, values)
    flags.DEFINE_integer("repeats", 3, "timings of each case.", flag_values=values)
    shared_flags.json(values)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(of: dict[str, float]) -> tuple[str, str]:
    return _figure(of["median"]), f"{_figure(of['low'])} to {_figure(of['high'])}"


def run(values: flags.FlagValues) -> None:
    results = runner.run(values.cases, values.repeats)
    rows: list[tuple[object, ...]] = [
        ("case", "median", "unit", "range", "peer", "x peer", "range", "target", "met")
    ]
    for name, case in results["cases"].items():
        beside: tuple[str | None, ...] = (None, None, None)
        if "peer" in case:
            beside = _figure(case["peer"]["median"]), *_spread(case["ratios"])
        median, spread = _spread(case)
        met = {True: "yes", False: "NO", None: None}[case["met"]]
        rows.append((name, median, case["unit"], spread, *beside, case["target"], met))
    print(json.dumps(results) if values.json else f"{text_table(rows)}\n{results['machine']}")
