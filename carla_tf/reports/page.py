"""Puts the report together and writes its folder."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import markupsafe
import matplotlib
from matplotlib.figure import Figure

from carla_tf import claims, runtime, user_code
from carla_tf.evaluation.tables import caveats
from carla_tf.reports import (
    answers,
    exhibits,
    figures,
    glossary,
    heat_maps,
    latex,
    names,
    play_throughs,
    published,
    runs,
    spreadsheets,
    trends,
)
from carla_tf.reports.tables import Tables

_RECORD = "report.json"
_NUMBER = re.compile(r"([-+]?\d[\d.,]*(?:e[-+]?\d+)?)")


class _Filed(NamedTuple):
    stem: str  # Of its files' names.
    content: Any


class _Folder:
    """The files to write. What the page shows comes back with their name, to link to."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def figure(self, stem: str, figure: Figure | None) -> _Filed | None:
        if figure is None:
            return None
        self.files |= {f"{stem}.{kind}": x for kind, x in figures.rendered(figure).items()}
        return _Filed(stem, self.files[f"{stem}.png"])

    def table(self, stem: str, exhibit: exhibits.Exhibit | None) -> _Filed | None:
        if exhibit is None:
            return None
        self.files[f"{stem}.tex"] = latex.table(exhibit).encode()
        return _Filed(stem, exhibit)


def _suite(tables: Tables, suite: str, stem: str, folder: _Folder) -> dict[str, Any]:
    section, answer = tables.section, answers.on_suite(tables, suite)
    scores, maps = section.scores(suite), heat_maps.of(section, suite)
    maps.sort(key=lambda found: answer.ranking.index(found.label))
    return {
        "name": suite,
        "scores": scores[0],
        "answer": answer,
        "caveats": dict.fromkeys(note for x in scores for note in caveats(x)),
        "table": folder.table(f"{stem}_scores", exhibits.scores(tables, suite)),
        "by_context": folder.table(f"{stem}_contexts", exhibits.by_context(tables, suite)),
        "beside": folder.table(f"{stem}_published", exhibits.beside_published(tables, suite)),
        "published": published.pair_scores(section.task, suite),
        "curves": {
            title: folder.figure(f"{stem}_{curve}", figures.threshold_curves(section, suite, curve))
            for curve, title in figures.CURVE_TITLES.items()
        },
        "heat_maps": [
            (x, folder.table(f"{stem}_heat_map{i}", exhibits.heat_map(x)))
            for i, x in enumerate(maps, 1)
        ],
        "heat_figure": folder.figure(
            f"{stem}_heat_maps", figures.side_by_side(maps) if maps else None
        ),
    }


def _task(tables: Tables, stem: str, folder: _Folder) -> dict[str, Any]:
    section = tables.section
    baselines, main = play_throughs.baselines(section), section.main_suite
    stems = {
        name: f"{stem}_suite{index}_{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}"
        for index, name in enumerate(section.suites, 1)
    }
    return {
        "title": section.title,
        "baselines": baselines,
        "suites": [_suite(tables, x, stems[x], folder) for x in sorted(stems, key=main.__ne__)],
        "films": [play_throughs.films(section, group) for group in section.groups],
        "learning": folder.figure(f"{stem}_learning", figures.learning_curves(section, baselines)),
        "vaes": folder.table(f"{stem}_vaes", exhibits.vaes(tables)),
    }


def _answer(answer: answers.Answer, stem: str, folder: _Folder) -> dict[str, Any]:
    return {
        "answer": answer,
        "table": folder.table(stem, exhibits.ranking(answer)),
        "figure": folder.figure(stem, figures.ranking(answer) if answer.leads else None),
    }


def _trend(
    found: trends.Trend, among: Sequence[trends.Trend], stem: str, folder: _Folder
) -> dict[str, Any]:
    has_gap = any(x.trained_on != found.suite for x in found.points)
    by = "Generalisation to" if found.setting == trends.CONTEXTS else f"{found.setting} on"
    return {
        "title": f"{by} {found.title}",
        "table": folder.table(stem, exhibits.trend(found)),
        "figure": folder.figure(stem, figures.trend(found, "test", among)),
        "gap": folder.figure(
            f"{stem}_gap", figures.trend(found, "gap", among) if has_gap else None
        ),
    }


def _unbroken(text: str) -> markupsafe.Markup:
    """Text that may break anywhere but inside a number."""
    keep = markupsafe.Markup('<span class="whole">{}</span>').format
    parts = _NUMBER.split(text)
    return markupsafe.Markup().join(keep(x) if i % 2 else x for i, x in enumerate(parts))


def _render(**context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "unbroken": _unbroken,
        "heading": names.heading,
        "shade": lambda god: matplotlib.colors.to_hex(matplotlib.colormaps["viridis"](float(god))),
    }
    return environment.get_template("page.html.jinja").render(context)


def write(roots: Sequence[Path], output: Path) -> Path:
    """Returns the page's path."""
    sections, left_out = runs.collect(roots)
    with claims.locked(output, _RECORD), user_code.importable(), figures.style():
        if any("kind" in section.task for section in sections):
            runtime.start()  # Before the user's own task imports TensorFlow.
        numbers, folder = list(map(Tables, sections)), _Folder()
        curves, swept = list(trends.over_contexts(numbers)), list(trends.over_settings(numbers))
        sheets = spreadsheets.csv_files(numbers, curves, swept)
        page = _render(
            answers=[
                _answer(x, f"ranking{i}", folder)
                for i, x in enumerate(answers.headlines(numbers, curves), 1)
            ],
            trends=[
                _trend(x, some, f"{stem}{i}", folder)
                for stem, some in (("generalisation", curves), ("swept", swept))
                for i, x in enumerate(some, 1)
            ],
            tasks=[_task(x, f"task{i}", folder) for i, x in enumerate(numbers, 1)],
            runs=sum(len(section.runs) for section in sections),
            left_out=left_out,
            sheets=list(sheets),
            agents=glossary.agents(sections),
            suites=glossary.suites(sections),
        )
        texts = {name: text.encode() for name, text in {**sheets, "index.html": page}.items()}
        claims.write_outputs(output, _RECORD, folder.files | texts)
    return output / "index.html"
