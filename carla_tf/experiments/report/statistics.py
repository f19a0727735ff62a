"""Means over seeds, with their uncertainty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 10_000


class Estimate(NamedTuple):
    mean: float
    low: float | None  # A 95% interval. One seed gives none.
    high: float | None


def over_seeds(values: Sequence[float | None]) -> Estimate | None:
    """The mean and its percentile bootstrap interval, or None for a score with no meaning."""
    if not values or None in values:
        return None
    sample = np.sort(np.array(values, float))
    if len(sample) == 1:
        return Estimate(float(sample[0]), None, None)
    means = np.random.default_rng(0).choice(sample, (_RESAMPLES, len(sample))).mean(axis=1)
    return Estimate(float(sample.mean()), *map(float, np.percentile(means, [2.5, 97.5])))
