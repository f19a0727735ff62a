"""The two kinds of action space. Nothing here imports TensorFlow.

Inside the package a choice counts from 0, and a continuous action is flat. A policy's `logits`
are a logit for each choice, or the means and then the log standard deviations of normals.
"""

import dataclasses
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Choices:
    count: int
    first: int = 0  # What the environment itself calls our action 0.

    shape = ()

    def __str__(self) -> str:
        return f"{self.count} actions"

    def choose(self, logits: np.ndarray, rng: np.random.Generator, greedy: bool) -> np.ndarray:
        noisy = logits if greedy else logits + rng.gumbel(size=logits.shape)
        return np.argmax(noisy, -1).astype(np.int32)

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.choose(np.zeros((count, self.count)), rng, greedy=False)

    def to_own(self, actions: Any) -> np.ndarray:
        """A batch of ours, as the environment takes them."""
        return np.asarray(actions) + self.first

    def from_own(self, actions: Any) -> np.ndarray:
        return (np.reshape(actions, -1) - self.first).astype(np.int32)


def _rounded_down(bound: np.ndarray) -> np.ndarray:
    """So that a float32 action is within a float64 bound too."""
    single = bound.astype(np.float32)
    return np.where(single > bound, np.nextafter(single, np.float32(-np.inf)), single)


class Ranges:
    """Numbers between bounds, which may be infinite."""

    def __init__(self, low: Any, high: Any) -> None:
        low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        self.shape, self.count = low.shape, low.size
        low, high = low.ravel(), high.ravel()
        self.low, self.high = -_rounded_down(-low), _rounded_down(high)
        bounded = np.abs([low, high]).max(0) < np.finfo(np.float32).max
        middle = np.clip(0, low + 1, high - 1)  # Of a range of 2 that stands in for an endless one.
        ends = np.where(bounded, [low, high], [middle - 1, middle + 1])
        self.centre = ends.mean(0).astype(np.float32)
        self.radius = np.where(low < high, (ends[1] - ends[0]) / 2, 1).astype(np.float32)

    def __str__(self) -> str:
        return f"continuous actions of shape {self.shape}"

    def choose(self, logits: np.ndarray, rng: np.random.Generator, greedy: bool) -> np.ndarray:
        mean, log_std = logits[:, : self.count], logits[:, self.count :]
        return self.from_own(
            mean if greedy else mean + np.exp(log_std) * rng.standard_normal(mean.shape)
        )

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.from_own(self.centre + self.radius * rng.uniform(-1, 1, (count, self.count)))

    def to_own(self, actions: Any) -> np.ndarray:
        return np.reshape(actions, (-1, *self.shape))

    def from_own(self, actions: Any) -> np.ndarray:
        flat = np.reshape(actions, (-1, self.count)).astype(np.float32)
        return np.minimum(np.maximum(flat, self.low), self.high)


Actions = Choices | Ranges
