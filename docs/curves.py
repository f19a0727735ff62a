"""Draws curve_FAMILY.png and reinforce.png from their archives, as the reports do."""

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
        learning = figures.learning_curves(report("reinforce")[0].section, {})
        assert learning
        yield DOCS / "reinforce.png", figures.rendered(learning)["png"]


if __name__ == "__main__":
    for path, content in pictures():
        path.write_bytes(content)
