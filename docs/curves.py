"""Draws curve_FAMILY.png from results/curve, as its report does."""

from collections.abc import Iterator
from pathlib import Path

from kept import DOCS, report

from carla_tf.reports import figures, trends


def pictures() -> Iterator[tuple[Path, bytes]]:
    curves = list(trends.over_contexts(report("curve")))
    with figures.style():
        for curve in curves:
            figure = figures.trend(curve, "test", curves)
            figure.suptitle(family := curve.suite.removesuffix("_test"))
            yield DOCS / f"curve_{family}.png", figures.rendered(figure)["png"]


if __name__ == "__main__":
    for path, content in pictures():
        path.write_bytes(content)
