"""The report's numbers."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from carla_tf.envs.grid.scores import OUTCOMES, pair_god, pair_gods
from carla_tf.envs.protocol import Scores, in_order
from carla_tf.reports import published, statistics
from carla_tf.reports.runs import Group, Run, Section
from carla_tf.reports.statistics import Estimate, over_seeds

MEASURES = (*(f"pair_{name}" for name in OUTCOMES), *OUTCOMES, "god_pcp_0.9", "return", "pair_god")
_SHARES = {*MEASURES, "greedy_goal_reached", "is_success"} - {"return"}
_GREEDY = ("goal_reached", "return")
_COMPARED = ("pair_god", "pair_goal_reached", "return")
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
    steps: int | None
    estimates: dict[str, Estimate | None]
    published: tuple[float, float, float] | None

    @property
    def from_published(self) -> list[float | None]:
        """Our pair scores minus the published ones."""
        ours = (self.estimates[f"pair_{name}"] for name in OUTCOMES)
        return [a and a.mean - b for a, b in zip(ours, self.published or (), strict=False)]


@dataclasses.dataclass(frozen=True)
class Difference:
    agent: str
    other: str  # Its mean is no higher than `agent`'s.
    measure: str
    estimate: Estimate
    improvement: Estimate | None = None  # The chance that `agent` beats `other`.

    @property
    def is_beyond_noise(self) -> bool:
        return self.estimate.low is not None and self.estimate.low > 0


def compare(
    measure: str,
    values: Mapping[str, Sequence[float]],
    by_task: Mapping[str, np.ndarray] | None = None,
) -> list[Difference]:
    """Every two agents, given their `values` by seed and perhaps `by_task`, [seeds, tasks]."""
    best_first = sorted(filter(values.get, values), key=lambda label: -fmean(values[label]))
    pairs = list(itertools.combinations(best_first, 2))
    gaps = statistics.differences([(values[a], values[b]) for a, b in pairs])
    return [
        Difference(
            a,
            b,
            measure,
            gap,
            statistics.probability_of_improvement(by_task[a], by_task[b]) if by_task else None,
        )
        for (a, b), gap in zip(pairs, gaps, strict=True)
    ]


def main_measure(scores: Sequence[Scores]) -> str:
    return "pair_god" if all(x.get("god_pcp") for x in scores) else "return"


def by_task(scores: Sequence[Scores], measure: str) -> np.ndarray:
    """[seeds, tasks]. A task is a pair for pair GOD, and the whole suite for the return."""
    return np.array([pair_gods(x) if measure == "pair_god" else [x[measure]] for x in scores])


def own_outcomes(scores: Scores) -> list[str]:
    """What a task scores beside MEASURES."""
    known = (*MEASURES, "god", "length") if "pair" in scores else ("return", "length")
    return [
        name for name, value in scores.items() if isinstance(value, float) and name not in known
    ]


def _measures(run: Run, suite: str) -> dict[str, float | None]:
    scores, greedy = run.suites[suite], run.result.evaluation.get("greedy", {}).get(suite, {})
    pair = {f"pair_{name}": value for name, value in (scores.get("pair") or {}).items()}
    found = {**scores, **pair, "god_pcp_0.9": (scores.get("god_pcp") or {}).get("0.9")}
    found["pair_god"] = pair_god(scores)
    served = {f"greedy_{name}": greedy[name] for name in _GREEDY if name in greedy}
    return {**{name: found.get(name) for name in (*MEASURES, *own_outcomes(scores))}, **served}


class Tables:
    """A section's numbers.

    Attributes:
      measures: by suite, then by the group's label, then by seed.
      main: the measure that each suite is ranked by.
      scores: each suite's rows, best first.
      differences: for each suite, every two groups compared on each measure that both have.
      vaes: each of VAE_MEASURES, for the groups whose runs probed their VAE.
    """

    def __init__(self, section: Section) -> None:
        self.section = section
        self.measures = {
            suite: {
                group.label: {
                    run.result.seed: _measures(run, suite)
                    for run in group.runs
                    if suite in run.suites
                }
                for group in section.groups
            }
            for suite in section.suites
        }
        self.main = {suite: main_measure(section.scores(suite)) for suite in section.suites}
        self.scores = {suite: self._ranked(suite) for suite in section.suites}
        self.differences = {suite: list(self._differences(suite)) for suite in section.suites}
        self.vaes = {
            group.label: {
                name: over_seeds([run.result.evaluation["vae"].get(name) for run in group.runs])
                for name in VAE_MEASURES
            }
            for group in section.groups
            if "vae" in group.first.evaluation
        }

    def values(self, suite: str, measure: str) -> dict[str, list[float]]:
        """By seed, for each group that has any."""
        found = {
            label: [value for seed in seeds.values() if (value := seed[measure]) is not None]
            for label, seeds in self.measures[suite].items()
        }
        return {label: values for label, values in found.items() if values}

    def by_context(self, suite: str) -> dict[int | str, dict[str, dict[str, Estimate | None]]]:
        """For a task that labels its contexts: by label, then by group, then by measure."""
        found: dict[int | str, dict[str, list[Scores]]] = {}
        for group in self.section.groups:
            for entry in (x for scores in group.scores(suite) for x in scores["per_context"]):
                if "episodes" in entry:  # The gridworld's have heat maps instead.
                    found.setdefault(entry["context"], {}).setdefault(group.label, []).append(entry)
        return {
            context: {
                label: {
                    name: over_seeds([seed.get(name) for seed in seeds], name in _SHARES)
                    for name in ("return", *own_outcomes(seeds[0]))
                }
                for label, seeds in found[context].items()
            }
            for context in in_order(found)
        }

    def _ranked(self, suite: str) -> list[Row]:
        values = self.values(suite, self.main[suite])
        rows = [self._row(group, suite) for group in self.section.groups if group.scores(suite)]
        return sorted(rows, key=lambda row: -fmean(values[row.label]))

    def _row(self, group: Group, suite: str) -> Row:
        seeds = list(self.measures[suite][group.label].values())
        estimates = {
            name: over_seeds([seed.get(name) for seed in seeds], name in _SHARES)
            for name in dict.fromkeys(itertools.chain(*seeds))
        }
        estimates["iqm"] = statistics.interquartile_mean(
            by_task(group.scores(suite), self.main[suite])
        )
        comparable = group.first.settings.get("Experiment.intervention") is None
        paper = published.pair_scores(self.section.task, suite).get(group.first.agent)
        return Row(
            group.label, len(seeds), group.first.steps, estimates, paper if comparable else None
        )

    def _differences(self, suite: str) -> Iterator[Difference]:
        main, groups = self.main[suite], self.section.groups
        tasks = {group.label: by_task(group.scores(suite), main) for group in groups}
        for measure in _COMPARED:
            yield from compare(
                measure, self.values(suite, measure), tasks if measure == main else None
            )
