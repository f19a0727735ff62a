"""Draws curve_FAMILY.png from results/curve, as its report does."""

from collections.abc import Iterator
from pathlib import Path

from carla_tf.reports import figures, runs, trends
from carla_tf.reports.tables import Tables

DOCS = Path(__file__).resolve().parent


def pictures() -> Iterator[tuple[Path, bytes]]:
    sections, _ = runs.collect([DOCS / "results/curve"])
    curves = list(trends.over_contexts(list(map(Tables, sections))))
    with figures.style():
        for curve in curves:
            figure = figures.trend(curve, "test", curves)
            figure.suptitle(family := curve.suite.removesuffix("_test"))
            yield DOCS / f"curve_{family}.png", figures.rendered(figure)["png"]


if __name__ == "__main__":
    for path, content in pictures():
        path.write_bytes(content)
