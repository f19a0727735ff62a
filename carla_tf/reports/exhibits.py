"""The report's tables as rows of text, for the page and for LaTeX alike."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from carla_tf.envs.grid.scores import OUTCOMES
from carla_tf.reports import heat_maps, names
from carla_tf.reports.answers import Answer
from carla_tf.reports.statistics import Estimate, over_seeds
from carla_tf.reports.tables import VAE_MEASURES, Row, Tables, own_outcomes
from carla_tf.reports.trends import Trend

_MOST_COLUMNS = 8  # What A4 holds beside the names.
_MOST_CONTEXTS = 32
_DASH = "\N{EN DASH}"
_ARROWS = {
    "goodies_left": "\xa0↓",
    "obstacles_left": "\xa0↑",
    "goal_reached": "\xa0↑",
    "return": "\xa0↑",
}


class Cell(NamedTuple):
    text: str
    note: str = ""


@dataclasses.dataclass(frozen=True)
class Exhibit:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]  # The first cell names the row.

    def parts(self) -> Iterator[Exhibit]:
        """Itself, or if it is too wide for a page, some of its columns at a time."""
        for start in range(1, len(self.headings), _MOST_COLUMNS):
            some = slice(start, start + _MOST_COLUMNS)
            rows = [[row[0], *row[some]] for row in self.rows]
            yield Exhibit(self.caption, [self.headings[0], *self.headings[some]], rows)


def _cell(estimate: Estimate | None, form: str = ".3f") -> Cell:
    if not estimate:
        return Cell(_DASH)
    mean, low, high = (None if x is None else format(x, form) for x in estimate)
    return Cell(str(mean), f"{low} to {high}" if low else "")


def _seeds(count: int) -> str:
    return f"{count} seed{'s' * (count != 1)}"


def _name(row: Row) -> Cell:
    return Cell(row.label, _seeds(row.seeds) + (f", {row.steps:,} steps" if row.steps else ""))


def _heading(measure: str) -> str:
    plain = measure.removeprefix("pair_").removeprefix("greedy_")
    return names.heading(measure) + _ARROWS.get(
        plain, "\xa0↑" * (plain.startswith("god") or plain == "iqm")
    )


def _spans(numbers: Sequence[int]) -> str:
    """[2, 3, 4, 7] as "2-4, 7"."""
    starts, ends = ([n for n in numbers if n + step not in numbers] for step in (-1, 1))
    return ", ".join(
        str(a) if a == b else f"{a}{_DASH}{b}" for a, b in zip(starts, ends, strict=True)
    )


def ranking(answer: Answer) -> Exhibit:
    ranks = {label: rank for rank, label in enumerate(answer.ranking, 1)}
    leads, rows = {x.other: x for x in answer.leads}, []
    for label, rank in ranks.items():
        values, lead = answer.values[label], leads.get(label)
        beaten = [
            ranks[x.other] for x in answer.differences if x.agent == label and x.is_beyond_noise
        ]
        rows.append(
            [
                Cell(f"{rank}. {label}", _seeds(len(values))),
                _cell(over_seeds(values, answer.measure == "pair_god")),
                _cell(lead.estimate if lead else None),
                Cell("untested" if len(values) == 1 else _spans(sorted(beaten)) or "none"),
                _cell(lead.improvement if lead else None, ".2f"),
            ]
        )
    headings = ["Agent", _heading(answer.measure)]
    headings += [
        "Behind the best",
        "Ranks it beats beyond noise",
        "The best's probability of improvement",
    ]
    return Exhibit(f"Ranking on {answer.suite}, trained on {answer.trained_on}", headings, rows)


def scores(tables: Tables, suite: str) -> Exhibit:
    first, main, rows = tables.section.scores(suite)[0], tables.main[suite], tables.scores[suite]
    outcomes = [("pair_" if first["pair"] else "") + x for x in OUTCOMES] if "pair" in first else []
    served = "greedy_goal_reached" if outcomes else "greedy_return"
    own = (name for x in tables.section.scores(suite) for name in own_outcomes(x))
    wanted = dict.fromkeys([main, "iqm", *outcomes, "god_pcp_0.9", *own, "return", served])
    columns = [name for name in wanted if any(row.estimates.get(name) for row in rows)]
    return Exhibit(
        f"Scores on {suite}, trained on {tables.section.title}",
        ["Agent", *map(_heading, columns)],
        [[_name(row), *(_cell(row.estimates.get(name)) for name in columns)] for row in rows],
    )


def by_context(tables: Tables, suite: str) -> Exhibit | None:
    found = tables.by_context(suite)
    shown = list(found)[:_MOST_CONTEXTS]
    rows = [
        [Cell(row.label), *(_cell(found[x].get(row.label, {}).get("return")) for x in shown)]
        for row in tables.scores[suite]
    ]
    some = f" first {_MOST_CONTEXTS}" * (len(found) > _MOST_CONTEXTS)
    caption = f"Return in the{some} contexts of {suite}"
    return Exhibit(caption, ["Agent", *(f"context {x}" for x in shown)], rows) if shown else None


def beside_published(tables: Tables, suite: str) -> Exhibit | None:
    def cells(row: Row) -> Iterator[Cell]:
        for value, gap in zip(row.published or (), row.from_published, strict=True):
            yield Cell(f"{value:.3f}", "" if gap is None else f"ours {gap:+.3f}")

    rows = [[Cell(row.label), *cells(row)] for row in tables.scores[suite] if row.published]
    headings = ["Agent", *(f"Published pair {name.replace('_', ' ')}" for name in OUTCOMES)]
    caption = f"Published scores on {suite}, at 4,096,000 steps, and ours minus those"
    return Exhibit(caption, headings, rows) if rows else None


def vaes(tables: Tables) -> Exhibit | None:
    rows = [[Cell(label), *map(_cell, found.values())] for label, found in tables.vaes.items()]
    caption = (
        "VAEs on fresh frames. A probe's score is its accuracy at naming the context from the code"
    )
    return Exhibit(caption, ["Agent", *VAE_MEASURES.values()], rows) if rows else None


def trend(found: Trend) -> Exhibit:
    measure = names.heading(found.measure)
    rows = [
        [
            Cell(x.line.label, f"{_seeds(len(x.test))} on {x.trained_on}"),
            Cell(x.tick),
            *(_cell(x.estimates[part]) for part in ("test", "training", "gap")),
        ]
        for x in found.points
    ]
    headings = ["Agent", found.setting, measure, f"{measure} in training", "Gap"]
    return Exhibit(f"{measure} on {found.title}, by {found.setting}", headings, rows)


def heat_map(found: heat_maps.HeatMap) -> Exhibit:
    colours = list(map(heat_maps.name_of, found.colours))
    rows = [
        [Cell(colour), *(Cell("" if x is None else f"{100 * x:.0f}") for x in row)]
        for colour, row in zip(colours, found.grid, strict=True)
    ]
    return Exhibit(f"GOD in percent of {found.label}", ["Goodie \\ obstacle", *colours], rows)
