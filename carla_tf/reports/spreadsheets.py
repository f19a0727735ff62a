"""The report's numbers as CSV files."""

from collections.abc import Iterator, Mapping, Sequence

from carla_tf.envs.grid.scores import CURVES, OUTCOMES
from carla_tf.reports import heat_maps
from carla_tf.reports.csv_text import to_csv
from carla_tf.reports.statistics import Estimate
from carla_tf.reports.tables import MEASURES, Difference, Tables
from carla_tf.reports.trends import Point, Trend

Rows = Iterator[Mapping[str, object]]
_PARTS = ("", "_low", "_high")
_PUBLISHED = [f"{kind}_{name}" for kind in ("published", "from_published") for name in OUTCOMES]


def _numbers(estimates: Mapping[str, Estimate | None]) -> dict[str, float | None]:
    return {
        name + part: value
        for name, estimate in estimates.items()
        for part, value in zip(_PARTS, estimate or (), strict=False)
    }


def _difference(suite: str, one: Difference) -> dict[str, object]:
    numbers = dict(zip(("difference", "low", "high"), one.estimate, strict=True))
    return {
        "agent": one.agent,
        "other": one.other,
        "suite": suite,
        "measure": one.measure,
        **numbers,
        **_numbers({"probability_of_improvement": one.improvement}),
    }


def _scores(tables: Tables) -> Rows:
    for suite, rows in tables.scores.items():
        for row in rows:
            paper = zip(_PUBLISHED, [*(row.published or ()), *row.from_published], strict=False)
            about = {"agent": row.label, "suite": suite, "seeds": row.seeds, "steps": row.steps}
            yield {**about, **_numbers(row.estimates), **dict(paper)}


def _contexts(tables: Tables) -> Rows:
    for suite in tables.section.suites:
        for context, groups in tables.by_context(suite).items():
            for label, estimates in groups.items():
                yield {"agent": label, "suite": suite, "context": context, **_numbers(estimates)}


def _differences(tables: Tables) -> Rows:
    for suite, found in tables.differences.items():
        yield from (_difference(suite, one) for one in found)


def _runs(tables: Tables) -> Rows:
    for suite, by_group in tables.measures.items():
        for label, by_seed in by_group.items():
            yield from (
                {"agent": label, "suite": suite, "seed": s, **x} for s, x in by_seed.items()
            )


def _curves(tables: Tables) -> Rows:
    for group in tables.section.groups:
        for run in group.runs:
            for suite, scores in run.suites.items():
                about = {"agent": group.label, "suite": suite, "seed": run.result.seed}
                for curve in CURVES:
                    for threshold, value in (scores.get(curve) or {}).items():
                        yield {
                            **about,
                            "curve": curve,
                            "threshold": float(threshold),
                            "value": value,
                        }


def _learning(tables: Tables) -> Rows:
    for group in tables.section.groups:
        for run in group.runs:
            about = {"agent": group.label, "seed": run.result.seed}
            yield from (
                {**about, "steps": x["steps"], "return": x["return"]} for x in run.result.learning
            )


def _vaes(tables: Tables) -> Rows:
    for label, estimates in tables.vaes.items():
        yield {"agent": label, **{name: x and x.mean for name, x in estimates.items()}}


def _heat_maps(tables: Tables) -> Rows:
    for suite in tables.section.suites:
        for found in heat_maps.of(tables.section, suite):
            for colours, god in found.cells.items():
                goodie, obstacle = map(heat_maps.name_of, colours)
                yield {
                    "agent": found.label,
                    "suite": suite,
                    "goodie": goodie,
                    "obstacle": obstacle,
                    "god": god,
                }


_ESTIMATES = [name + part for name in MEASURES for part in _PARTS]
# Each file's columns after "task" and "agent", and its rows. With no columns and no rows, no file.
_FILES = {
    "scores.csv": (["suite", "seeds", "steps", *_ESTIMATES, *_PUBLISHED], _scores),
    "differences.csv": (["other", "suite", "measure", "difference", "low", "high"], _differences),
    "runs.csv": (["suite", "seed", *MEASURES], _runs),
    "curves.csv": (["suite", "seed", "curve", "threshold", "value"], _curves),
    "learning.csv": (["seed", "steps", "return"], _learning),
    "contexts.csv": ([], _contexts),
    "vaes.csv": ([], _vaes),
    "heat_maps.csv": ([], _heat_maps),
    "generalisation.csv": ([], lambda _: iter(())),
    "swept.csv": ([], lambda _: iter(())),
}


def _point(trend: Trend, point: Point, place: Mapping[str, object]) -> dict[str, object]:
    about = {"task": trend.title, "agent": point.line.label, "trained_on": point.trained_on}
    measured = {"seeds": len(point.test), "measure": trend.measure, **_numbers(point.estimates)}
    return {**about, **place, **measured}


def _across_tasks(
    curves: Sequence[Trend], swept: Sequence[Trend]
) -> dict[str, list[dict[str, object]]]:
    """Rows by file. A trend's title stands in the place of a task's."""
    differences = []
    for curve in curves:
        trained_on = {x.label: x.trained_on for x in curve.points}
        differences += [
            {"task": curve.title, **_difference(curve.suite, x)}
            for x in curve.differences()
            if trained_on[x.agent] != trained_on[x.other]  # A task's own rows have the rest.
        ]
    return {
        "generalisation.csv": [
            _point(c, x, {"contexts": x.tick}) for c in curves for x in c.points
        ],
        "swept.csv": [
            _point(s, x, {"setting": s.setting, "value": x.member.value})
            for s in swept
            for x in s.points
        ],
        "differences.csv": differences,
    }


def csv_files(
    sections: Sequence[Tables], curves: Sequence[Trend] = (), swept: Sequence[Trend] = ()
) -> dict[str, str]:
    titles, across, texts = (
        [tables.section.title for tables in sections],
        _across_tasks(curves, swept),
        {},
    )
    for name, (columns, rows_of) in _FILES.items():
        rows = [
            {"task": title, **row}
            for title, tables in zip(titles, sections, strict=True)
            for row in rows_of(tables)
        ]
        rounded = [
            {k: round(v, 6) if isinstance(v, float) else v for k, v in row.items()}
            for row in (*rows, *across.get(name, ()))
        ]
        if rounded or columns:
            texts[name] = to_csv(rounded, ["task", "agent", *columns])
    return texts
