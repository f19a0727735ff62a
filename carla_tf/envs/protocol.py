"""What the rest of the package knows of a task. Nothing here imports TensorFlow until it must."""

import abc
import dataclasses
import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

import gymnasium
import numpy as np

from carla_tf import formats
from carla_tf.envs.actions import Actions
from carla_tf.errors import UserError

if TYPE_CHECKING:
    from carla_tf.envs.batched import BatchedEnv
    from carla_tf.envs.interventions import ColourIntervention

Scores = dict[str, Any]
Played = Mapping[str, np.ndarray]  # "return", "length", "context" and the outcomes, by episode.
GENERAL_AGENT = "nc"
ENDLESS = 100_000  # Steps in an episode.


def in_order(labels: Iterable[int | str]) -> list[int | str]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


class Round(Protocol):
    """Episodes that are played side by side to their ends. `rows` picks some of them."""

    size: int

    def observe(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """A `BatchedEnv`'s observation, as arrays."""

    def observation_ids(self, rows: np.ndarray) -> Sequence[object] | None:
        """Values that are equal only where the observations are, if that is cheap to know."""

    def step(self, rows: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rewards, and which episodes have ended."""

    def outcomes(self) -> dict[str, np.ndarray]:
        """Each episode's "context", or None for it, and each of the task's `outcomes`."""


class GroundTruth(Protocol):
    """Fresh frames with what truly lies behind them, for probing a representation."""

    images: np.ndarray
    contexts: np.ndarray


@runtime_checkable
class FullTruth(GroundTruth, Protocol):
    """What only a task that knows its own rules can add."""

    identifiable: np.ndarray  # Whether each image fits only its own context.

    def walks(self, count: int, length: int, seed: int) -> Iterator[np.ndarray]:
        """Step by step, the frames of short walks from the first `count` images' states."""

    def scenes(self, seed: int) -> Any:
        """Pictures with free factors: `sample(count)`, `alter(factors, which)` and `render`."""


class Task(abc.ABC):
    """A frozen dataclass of JSON settings, registered with gin.

    Only `batched_env` has no default. The others train, score and store any environment that
    runs in the graph.
    """

    outcomes: ClassVar[tuple[str, ...]] = ()  # What an episode is scored on, beside its return.

    @abc.abstractmethod
    def batched_env(self) -> BatchedEnv: ...

    @property
    def name(self) -> str:
        """What its scores are listed under."""
        return type(self).__name__

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        return self.batched_env().image_shape

    @property
    def vector_size(self) -> int:
        return self.batched_env().vector_size

    @property
    def vector_parts(self) -> list[tuple[str, int]]:
        """The name and size of each, in order."""
        return [("vector", self.vector_size)] if self.vector_size else []

    @property
    def actions(self) -> Actions:
        return self.batched_env().actions

    def needed_image_shape(self, user: str) -> tuple[int, int, int]:
        if not self.image_shape:
            raise UserError(f"{user} needs images, and {self.name}'s observations hold none.")
        return self.image_shape

    def gymnasium_env(self) -> gymnasium.Env[np.ndarray, Any]:
        """One environment, with uint8 [height, width, channels] frames and actions from 0."""
        raise UserError(f"{self.name} has no Gymnasium environment to play by hand.")

    # Training

    @property
    def default_agent(self) -> str:
        """A shipped agent whose assumptions this task meets."""
        return GENERAL_AGENT

    @property
    def revisits_never_pay(self) -> bool:
        """Whether the best policy never returns to a frame, so that a penalty can't change it."""
        return False

    def rehearse(self) -> None:  # noqa: B027 (a task of our own has nothing to find out)
        """Raises now whatever can be known to go wrong in training or scoring."""

    # Storage

    def written_out(self) -> dict[str, Any]:
        """The settings that name a file or leave a choice open, as what they came to."""
        return {}

    def settings(self) -> dict[str, Any]:
        """Keyword arguments, fit for JSON and canonical, that rebuild it with no other file."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]
        return formats.without_additions({**fields, **self.written_out()}, type(self).__name__)

    def description(self) -> dict[str, Any]:
        """What `restore` takes."""
        kind = f"{type(self).__module__}:{type(self).__name__}"
        return self.settings() if kind in _BUILT_IN.values() else {"kind": kind, **self.settings()}

    def code(self) -> list[Any]:
        """The classes, functions and names of modules that define it."""
        return [type(self)]

    # Scoring

    def with_contexts(self, contexts: Any) -> Task:
        raise UserError(
            f"Other contexts have no effect on {self.name}: suites are the built-in gridworld's."
        )

    def test_tasks(self) -> list[Task]:
        """Held-out variants, of the same class and with names of their own."""
        return []

    def overlap(self, trained_on: Task) -> int:
        """How many of its contexts `trained_on` also has."""
        return 0

    def context_slots(
        self, trained_on: Task, labels: Sequence[int | str] | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """For an agent that is told the context: from an observed one to its index in training.
        `labels` are what `tell_contexts` gave then, if they weren't the indices themselves."""
        if self != trained_on:
            raise UserError(f"This agent is told the true context, and {self.name}'s are unknown.")
        return np.asarray

    @property
    def context_count(self) -> float | None:
        """How many contexts training draws from, if that is known. It may be infinite."""
        return None

    @property
    def scored_contexts(self) -> int:
        """An evaluation plays its `episodes` this many times."""
        return 1

    @property
    def baseline_episodes(self) -> int:
        """The `episodes` that place a built-in player's return well enough, and quickly."""
        return 20

    def rounds(self, episodes: int, seed: int) -> Iterator[Round]:
        """The episodes of an evaluation."""
        from carla_tf.envs.tensor_rounds import TensorRounds

        return TensorRounds(self.batched_env(), seed).of(episodes)

    def sample_rounds(self, count: int, seed: int) -> Iterator[Round]:
        """Exactly `count` episodes, to be watched."""
        return self.rounds(count, seed)

    def shown_to_others(self, episodes: Round, rows: np.ndarray) -> Any:
        """The batch of observations that a policy from elsewhere is given."""
        parts = {k: v.copy() for k, v in episodes.observe(rows).items() if k != "context"}
        return parts if len(parts) > 1 else parts.popitem()[1]

    def check_others_space(self, space: gymnasium.Space[Any]) -> None:
        """Stable-Baselines3 would take frames on the wrong scale without a word."""
        if self.vector_size or not (shape := self.image_shape):
            return
        if space.dtype != np.uint8 or space.shape not in (shape, (shape[2], *shape[:2])):
            raise UserError(
                f"The policy takes {space}, but {self.name} gives uint8 images of shape {shape}. "
                "Pass a function that converts them, and calls the policy."
            )

    def best_plans(self, episodes: Round) -> list[Iterator[int]]:
        """The actions that earn the most in each episode."""
        raise UserError("The optimal player searches the built-in gridworld, and can't play --env.")

    def outcomes_in(self, played: Played) -> tuple[str, ...]:
        return self.outcomes

    def summarise(self, played: Played) -> Scores:
        """Means over all episodes, and over those of each context."""
        names = (*self.outcomes_in(played), "return", "length")

        def means(rows: list[int]) -> Scores:
            return {"episodes": len(rows), **{k: float(played[k][rows].mean()) for k in names}}

        by_context: dict[int | str, list[int]] = {}
        for row, context in enumerate(played["context"].tolist()):
            if context is not None:
                by_context.setdefault(context, []).append(row)
        per_context = [{"context": x, **means(by_context[x])} for x in in_order(by_context)]
        return {**means(list(range(len(played["return"])))), "per_context": per_context}

    def failures(self, played: Played) -> np.ndarray:
        """Which episodes are worth a second look."""
        return played["return"] < played["return"].max()

    # VAEs

    def check_frame_source(self, source: str) -> None:
        if source != "random":
            raise UserError(
                f"The {source} needs the built-in gridworld. Use Pretraining.data = 'random'."
            )

    def sample_frames(
        self, source: str, count: int, seed: int, intervention: ColourIntervention | None = None
    ) -> np.ndarray:
        """uint8 [count, height, width, channels]; by default from random play."""
        from carla_tf.envs import frames

        return frames.of_random_play(self.batched_env(), count, seed, intervention)

    def appearance(self, source: str) -> dict[str, Any]:
        """All that `sample_frames` depends on, code aside."""
        return self.description()

    def ground_truth(self, count: int, seed: int) -> GroundTruth | None:
        return None


# The built-in kinds are stored with no "kind", and known by a setting that only they have.
_BUILT_IN = {
    "env_id": "carla_tf.envs.outside.gym_task:GymTask",
    "contexts": "carla_tf.envs.task:GridTask",
}


def unpack(description: Mapping[str, Any]) -> tuple[type[Task], dict[str, Any]]:
    """A stored task's class and all of its settings."""
    settings = dict(description)
    path = settings.pop("kind", None) or next(v for k, v in _BUILT_IN.items() if k in settings)
    module, _, name = path.partition(":")
    try:
        kind = getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        raise UserError(f"Can't import the task {path}: {error}. Run from its folder.") from None
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise UserError(f"{path} isn't a Task.")
    return kind, formats.with_additions(settings, name)


def restore(description: Mapping[str, Any]) -> Task:
    kind, settings = unpack(description)
    return kind(**settings)
