"""The report's plots. Each is one panel of a column's width, so that a phone can show it."""

import colorsys
import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from carla_tf.envs.grid.scores import THRESHOLDS
from carla_tf.reports import heat_maps, names, trends
from carla_tf.reports.answers import Answer
from carla_tf.reports.runs import Section
from carla_tf.reports.statistics import Estimate, over_seeds

WIDTH, FONT_POINTS = 4.4, 10  # Inches.
CURVE_TITLES = {"god_pcp": "GOD-PCP", "gr_pcp": "GR-PCP", "average_scpr": "Average SCPR"}
# Okabe and Ito's palette, which colour-blind readers can tell apart, then some of Tol's.
_COLOURS: tuple[str, ...] = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
)
_COLOURS += ("#882255", "#999933", "#999999")
_DASHES = ("-", "--", ":", "-.")
_HEIGHT, _LINE_HEIGHT, _POINTS = 2.9, 0.2, 100


def style() -> Any:
    """Draw inside this. It also keeps a $ in a user's name from starting a formula."""
    return matplotlib.rc_context(
        {
            "text.parse_math": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "font.size": FONT_POINTS,
            "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
        }
    )


def rendered(figure: Figure) -> dict[str, bytes]:
    """By file type."""
    outputs = {"png": io.BytesIO(), "pdf": io.BytesIO()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page's tables have the name.
        figure.savefig(outputs["png"], format="png", dpi=160)
        figure.set_layout_engine(None)  # Working it out again would take as long as drawing.
        figure.savefig(outputs["pdf"], format="pdf", metadata={"CreationDate": None})
    return {kind: output.getvalue() for kind, output in outputs.items()}


def pen(index: int) -> dict[str, Any]:
    """No two indices share a colour."""
    further = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.9 - 0.2 * (index % 3), 0.75)
    colour = _COLOURS[index] if index < len(_COLOURS) else further
    return {"color": colour, "linestyle": _DASHES[index // 7 % len(_DASHES)]}


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, break_long_words=False, break_on_hyphens=False)


def _panel(height: float = _HEIGHT, **labels: Any) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    axes = figure.add_subplot(**labels)
    axes.grid(alpha=0.2)
    return figure, axes


def _with_legend(figure: Figure, lines: Mapping[str, Any]) -> Figure:
    labels = [_wrapped(label, 44) for label in lines]
    columns = 2 if all(len(label) <= 21 for label in labels) else 1
    rows = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(_HEIGHT + _LINE_HEIGHT * rows)
    place: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "labelspacing": 0.3}
    figure.legend(list(lines.values()), labels, ncols=columns, **place)
    return figure


def _band(axes: Axes, x: Any, per_seed: np.ndarray, index: int) -> Any:
    """The mean over seeds, shaded from the lowest to the highest."""
    colour = pen(index)["color"]
    axes.fill_between(x, per_seed.min(0), per_seed.max(0), color=colour, alpha=0.15, linewidth=0)
    return axes.plot(x, per_seed.mean(0), linewidth=1.8, **pen(index))[0]


def _errors(estimates: Sequence[Estimate]) -> np.ndarray:
    ends = [
        (0, 0) if low is None or high is None else (x - low, high - x) for x, low, high in estimates
    ]
    return np.abs(np.transpose(ends))


def smoothed_returns(metrics: Sequence[Mapping[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """The mean return of the episodes that ended in each of at most 100 spans of training."""
    table = np.array(
        [[m["steps"], m["episodes"], m["episodes"] * (m["return"] or 0)] for m in metrics]
    )
    spans = [span for span in np.array_split(table, min(_POINTS, len(table))) if span[:, 1].sum()]
    returns = [span[:, 2].sum() / span[:, 1].sum() for span in spans]
    return np.array([span[-1, 0] for span in spans]), np.array(returns)


def learning_curves(section: Section, baselines: Mapping[str, float]) -> Figure | None:
    figure, axes = _panel(xlabel="Environment steps", ylabel="Return in training")
    lines = {}
    for index, group in enumerate(section.groups):
        curves = [smoothed_returns(x.result.learning) for x in group.runs if x.result.learning]
        if curves := [curve for curve in curves if len(curve[0])]:
            steps = curves[0][0]
            per_seed = np.array([np.interp(steps, *curve) for curve in curves])
            lines[group.label] = _band(axes, steps, per_seed, index)
    if not lines:
        return None
    for name, value in baselines.items():
        axes.axhline(value, color="0.45", linestyle=(0, (4, 3)), linewidth=1)
        place: dict[str, Any] = {
            "ha": "right",
            "va": "bottom",
            "transform": axes.get_yaxis_transform(),
        }
        axes.text(0.995, value, f"{name} player, {value:.2f}", color="0.35", **place)
    axes.set_xlim(left=0)
    axes.margins(y=0.1)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params("x", nbins=5)
    return _with_legend(figure, lines)


def ranking(answer: Answer) -> Figure:
    labels, is_share = [_wrapped(x, 24) for x in answer.ranking], answer.measure == "pair_god"
    inches = np.array([0.08 + _LINE_HEIGHT * (label.count("\n") + 1) for label in labels])
    height = 0.7 + inches.sum()
    figure, axes = _panel(height, xlabel=names.heading(answer.measure))
    estimates = [x for label in answer.ranking if (x := over_seeds(answer.values[label], is_share))]
    places = inches.cumsum() - inches / 2
    axes.barh(
        places,
        [x.mean for x in estimates],
        _LINE_HEIGHT,
        xerr=_errors(estimates),
        color=_COLOURS[5],
        capsize=2,
    )
    for place, label in zip(places, answer.ranking, strict=True):
        axes.plot(answer.values[label], [place] * len(answer.values[label]), ".", color=_COLOURS[0])
    axes.set_yticks(places, labels)
    axes.set(ylim=(inches.sum(), 0), xlim=(0, 1.02) if is_share else None)
    return figure


def _places(found: trends.Trend) -> list[float]:
    """Along the x axis: by ratio where the values span a wide range, and in turn if not numbers."""
    if not trends.is_numeric(found.points):
        ticks = list(dict.fromkeys(x.tick for x in found.points))
        return [ticks.index(x.tick) for x in found.points]
    values = np.array([x.member.value for x in found.points], float)
    finite = values[np.isfinite(values)]
    if found.setting != trends.CONTEXTS and not 0 < 8 * finite.min() < finite.max():
        return values.tolist()
    return np.minimum(np.log2(values), math.log2(finite.max(initial=1)) + 2).tolist()


def _line_labels(some: Sequence[trends.Trend]) -> list[str]:
    return list(dict.fromkeys(x.line.label for found in some for x in found.points))


def trend(found: trends.Trend, part: str, among: Sequence[trends.Trend]) -> Figure:
    """`part` is "test" or "gap". An agent has one colour in all the plots of `among`."""
    measure = names.heading(found.measure)
    figure, axes = _panel(
        xlabel=found.setting, ylabel=measure if part == "test" else "Training minus test"
    )
    places, lines = _places(found), {}
    labels, everyone = _line_labels([found]), _line_labels(among)
    for index, label in enumerate(labels):
        points = [
            (place, y)
            for place, x in zip(places, found.points, strict=True)
            if x.line.label == label and (y := x.estimates[part])
        ]
        # So that the bars don't hide each other.
        nudge = 0.012 * np.ptp(places) * (index - (len(labels) - 1) / 2)
        x, estimates = [place + nudge for place, _ in points], [y for _, y in points]
        means = [y.mean for y in estimates]
        lines[label] = axes.errorbar(
            x, means, _errors(estimates), marker="o", capsize=3, **pen(everyone.index(label))
        )
    ticks = dict(zip(places, (x.tick for x in found.points), strict=True))
    crowded: dict[str, Any] = (
        {"rotation": 40, "ha": "right"} if sum(map(len, ticks.values())) > 30 else {}
    )
    axes.set_xticks(list(ticks), list(ticks.values()), **crowded)
    if found.measure == "pair_god" and part == "test":
        axes.set_ylim(-0.03, 1.03)
    return _with_legend(figure, lines)


def threshold_curves(section: Section, suite: str, curve: str) -> Figure | None:
    limits: dict[str, Any] = {"xlim": (0, 1), "ylim": (-0.03, 1.03)}
    lines = {}
    figure, axes = _panel(
        title=CURVE_TITLES[curve], xlabel="Threshold", ylabel="Share of pairs solved", **limits
    )
    for index, group in enumerate(section.groups):
        if per_seed := [list(s[curve].values()) for s in group.scores(suite) if s.get(curve)]:
            lines[group.label] = _band(axes, THRESHOLDS, np.array(per_seed), index)
    return _with_legend(figure, lines) if lines else None


def _heat_map(axes: Axes, found: heat_maps.HeatMap) -> None:
    colours, grid = found.colours, np.array(found.grid, float)
    axes.imshow(
        grid, vmin=0, vmax=1, cmap=matplotlib.colormaps["viridis"].with_extremes(bad="0.95")
    )
    for row, column in np.argwhere(~np.isnan(grid)):
        ink: dict[str, Any] = {
            "color": "k" if grid[row, column] > 0.55 else "w",
            "in_layout": False,
        }
        axes.text(
            column,
            row,
            f"{100 * grid[row, column]:.0f}",
            ha="center",
            va="center",
            fontsize=6,
            **ink,
        )
    places, labels = np.arange(len(colours)), list(map(heat_maps.name_of, colours))
    axes.set_xticks(places, labels, rotation=90, fontsize=8)
    axes.set_yticks(places, labels, fontsize=8)
    axes.set(xlabel="Obstacle", ylabel="Goodie")
    axes.set_title(_wrapped(found.label, 30), fontsize=FONT_POINTS)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def side_by_side(maps: Sequence[heat_maps.HeatMap]) -> Figure:
    """For a paper. The page shows heat maps as tables."""
    columns = min(len(maps), 3)
    rows = math.ceil(len(maps) / columns)
    figure = Figure((3.6 * columns, 3.8 * rows))
    # Fixed margins, since measuring so many labels would treble the time.
    edges = {
        "left": 0.31 / columns,
        "bottom": 0.3 / rows,
        "right": 1 - 0.03 / columns,
        "top": 1 - 0.11 / rows,
    }
    figure.subplots_adjust(**edges, wspace=0.5, hspace=0.7)
    for place, found in enumerate(maps, 1):
        _heat_map(figure.add_subplot(rows, columns, place), found)
    return figure
