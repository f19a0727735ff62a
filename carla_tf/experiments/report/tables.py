"""The report's numbers, for the page and as CSV."""

import csv
import dataclasses
import io
from collections.abc import Iterable, Sequence

from carla_tf.evaluation.scores import CURVES, OUTCOMES
from carla_tf.experiments.report import published
from carla_tf.experiments.report.runs import Group, Section
from carla_tf.experiments.report.statistics import Estimate, over_seeds

MEASURES = (*(f"pair_{name}" for name in OUTCOMES), *OUTCOMES, "god_pcp_0.9", "return")
VAE_MEASURES = {
    "error": "Error ↓",
    "kl": "KL",
    "linear_probe": "Linear probe ↑",
    "mlp_probe": "MLP probe ↑",
    "mlp_probe_identifiable": "MLP, identifiable frames ↑",
    "lstm_probe": "LSTM probe ↑",
    "beta_vae_score": "Beta-VAE score ↑",
    "mig": "MIG ↑",
}


@dataclasses.dataclass(frozen=True)
class Row:
    label: str
    seeds: int
    steps: int
    estimates: dict[str, Estimate | None]
    published: tuple[float, float, float] | None


def _measures(scores: dict) -> dict[str, float | None]:
    pair = {f"pair_{name}": value for name, value in (scores.get("pair") or {}).items()}
    found = {**scores, **pair, "god_pcp_0.9": (scores.get("god_pcp") or {}).get("0.9")}
    return {name: found.get(name) for name in MEASURES}


def _row(section: Section, group: Group, suite: str) -> Row:
    per_seed = [_measures(scores) for scores in group.scores(suite)]
    estimates = {name: over_seeds([seed[name] for seed in per_seed]) for name in MEASURES}
    first = group.runs[0]
    paper = published.pair_scores(section.task, suite).get(first.record["agent"])
    comparable = first.config.get("Experiment.intervention") is None
    return Row(
        group.label, len(per_seed), first.record["steps"], estimates, paper if comparable else None
    )


def score_rows(section: Section, suite: str) -> list[Row]:
    return [_row(section, group, suite) for group in section.groups if group.scores(suite)]


def vae_rows(section: Section) -> dict[str, list[Estimate | None]]:
    """Each of VAE_MEASURES, for the groups whose runs probed their VAE."""
    return {
        group.label: [
            over_seeds([run.evaluation["vae"].get(name) for run in group.runs])
            for name in VAE_MEASURES
        ]
        for group in section.groups
        if "vae" in group.runs[0].evaluation
    }


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{value}" if risky else round(value, 6) if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(cell, row) for row in rows])
    return text.getvalue()


def csv_files(sections: Sequence[Section], titles: Sequence[str]) -> dict[str, str]:
    key = ["task", "agent", "suite"]
    columns = [f"{name}{part}" for name in MEASURES for part in ("", "_low", "_high")]
    tables: dict[str, list[list[object]]] = {
        "scores": [[*key, "seeds", "steps", *columns, *(f"published_{name}" for name in OUTCOMES)]],
        "runs": [[*key, "seed", *MEASURES]],
        "curves": [[*key, "seed", "curve", "threshold", "value"]],
        "learning": [["task", "agent", "seed", "steps", "return"]],
    }
    for title, section in zip(titles, sections, strict=True):
        for label, estimates in vae_rows(section).items():
            means = [estimate and estimate.mean for estimate in estimates]
            tables.setdefault("vaes", [["task", "agent", *VAE_MEASURES]]).append(
                [title, label, *means]
            )
        for suite in section.suites:
            for row in score_rows(section, suite):
                numbers = [x for name in MEASURES for x in row.estimates[name] or [None] * 3]
                paper = row.published or [None] * 3
                tables["scores"].append(
                    [title, row.label, suite, row.seeds, row.steps, *numbers, *paper]
                )
        for group in section.groups:
            for run in group.runs:
                seed = run.record["seed"]
                tables["learning"] += [
                    [title, group.label, seed, m["steps"], m["return"]] for m in run.metrics
                ]
                for suite, scores in run.evaluation["suites"].items():
                    where = [title, group.label, suite, seed]
                    tables["runs"].append([*where, *_measures(scores).values()])
                    for curve in CURVES:
                        points = (scores.get(curve) or {}).items()
                        tables["curves"] += [
                            [*where, curve, float(t), value] for t, value in points
                        ]
    return {f"{name}.csv": to_csv(rows) for name, rows in tables.items()}
