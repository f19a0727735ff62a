"""Contexts, the suites that group them, and the pairs within a suite."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from carla_tf.envs.grid.colours import BLACK, Colour, to_hex, to_name
from carla_tf.errors import UserError

ROLES = ("agent", "goodie", "obstacle", "goal")
MOVES = ("left", "right", "forward")
RANDOM = "random"


class Look(NamedTuple):
    colour: Colour | None
    shape: str
    texture: str


class Context(NamedTuple):
    """All that may differ between situations. The defaults are the papers'."""

    agent: Colour
    goodie: Colour | None  # None: each such object's is drawn afresh each episode.
    obstacle: Colour | None
    goal: Colour
    agent_shape: str = "triangle"
    goodie_shape: str = "circle"
    obstacle_shape: str = "circle"
    goal_shape: str = "square"
    agent_texture: str = "plain"
    goodie_texture: str = "plain"
    obstacle_texture: str = "plain"
    goal_texture: str = "plain"
    floor: Colour = BLACK
    controls: tuple[int, ...] = (0, 1, 2)  # Each action's move.
    slip: float = 0.0  # The chance that a random move is made instead.
    goal_reward: float | None = None  # None: the task's.
    goodie_reward: float | None = None
    obstacle_reward: float | None = None
    step_reward: float | None = None

    @property
    def looks(self) -> tuple[Look, ...]:
        """In the order of ROLES."""
        return tuple(Look(*self[role:12:4]) for role in range(len(ROLES)))  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """As a context file states it, with no defaults."""
        stated = {
            k: v for k, v in self._asdict().items() if k in ROLES or v != self._field_defaults[k]
        }
        for key in stated.keys() & {*ROLES, "floor"}:
            stated[key] = RANDOM if stated[key] is None else to_hex(stated[key])
        if "controls" in stated:
            stated["controls"] = " ".join(MOVES[move] for move in self.controls)
        return stated


@dataclasses.dataclass(frozen=True)
class Suite:
    """Named contexts, with the suites that test an agent trained on them."""

    name: str
    contexts: tuple[Context, ...]
    subdivs: int = 3  # Tiles are drawn this many times too large, then averaged down.
    test_suites: tuple[Suite, ...] = ()
    # The family that training draws a fresh context from each episode. `contexts` is a sample.
    fresh: str | None = None

    def __len__(self) -> int:
        return len(self.contexts)

    @functools.cached_property
    def has_random_colours(self) -> bool:
        return any(None in (context.goodie, context.obstacle) for context in self.contexts)

    @functools.cached_property
    def has_hidden_controls(self) -> bool:
        return any(
            x.slip or x.controls != Context._field_defaults["controls"] for x in self.contexts
        )

    def to_document(self) -> dict[str, Any]:
        """What a context file for this suite would hold."""
        document: dict[str, Any] = {
            "name": self.name,
            "subdivs": self.subdivs,
            "contexts": [context.to_dict() for context in self.contexts],
        }
        if self.fresh:
            document["fresh"] = self.fresh
        if self.test_suites:
            document["test_suites"] = {
                suite.name: [context.to_dict() for context in suite.contexts]
                for suite in self.test_suites
            }
        return document


def match_swaps(contexts: Sequence[Mapping[str, Any]]) -> tuple[list[tuple[int, int]], list[int]]:
    """Pairs each stated context with the nearest that has its controls, and swaps how its goodie
    and obstacle look. Also returns those that are left."""
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    pairs = []
    for index, stated in enumerate(contexts):
        goodie, obstacle = (
            tuple(stated.get(role + part) for part in ("", "_shape", "_texture"))
            for role in ROLES[1:3]
        )
        controls = stated.get("controls"), stated.get("slip")
        if partners := waiting[obstacle, goodie, controls]:
            pairs.append((partners.pop(), index))
        else:
            waiting[goodie, obstacle, controls].append(index)
    return pairs, sorted(index for indices in waiting.values() for index in indices)


def find_pairs(contexts: Sequence[Context]) -> list[tuple[int, int]]:
    pairs, alone = match_swaps([context.to_dict() for context in contexts])
    if alone:
        goodie, obstacle = (to_name(x) if x else RANDOM for x in contexts[alone[0]][1:3])
        raise UserError(
            f"The contexts don't form pairs: none swaps the {goodie} goodie and {obstacle} "
            f"obstacle of context {alone[0]}."
        )
    return pairs
