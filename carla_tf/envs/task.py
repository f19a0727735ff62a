"""The gridworld as a task.

Its methods import from `grid/` late: those modules need this one, and most need TensorFlow.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import gin
import gymnasium
import numpy as np
from annotated_types import Interval

from carla_tf import formats
from carla_tf.bounds import Whole, check_arguments
from carla_tf.envs.actions import Choices
from carla_tf.envs.grid import board, families, luck, matching, scores
from carla_tf.envs.grid.board import NUM_ACTIONS, Layout, Tile
from carla_tf.envs.grid.contexts import Context, Suite
from carla_tf.envs.grid.suites import SuiteSource, is_built_in, load_suite, self_contained
from carla_tf.envs.protocol import ENDLESS, GENERAL_AGENT, GroundTruth, Played, Round, Scores, Task
from carla_tf.errors import UserError, check_memory

if TYPE_CHECKING:
    from carla_tf.envs.grid.tensor_grid import TensorGrid
    from carla_tf.envs.interventions import ColourIntervention

_BASELINE_EPISODES = 400
_Side = Annotated[int, Interval(ge=4, le=64)]
_Steps = Annotated[int, Interval(ge=1, le=ENDLESS)]


@gin.register
@dataclasses.dataclass(frozen=True)
class GridTask(Task):
    """Everything that defines a gridworld task. docs/environment.md has the rules."""

    contexts: SuiteSource = "causal_train"
    grid_size: _Side = 6
    num_goodies: Whole = 2
    num_obstacles: Whole = 2
    max_steps: _Steps = 100
    tile_size: _Side = 8
    view_size: Annotated[int, Interval(ge=3, le=31)] | None = None
    cue_steps: _Steps | None = None
    noise: Annotated[float, Interval(ge=0, le=255)] = 0.0
    goal_reward: float = 1.0
    goodie_reward: float = 1.0
    obstacle_reward: float = -1.0
    step_reward: float = -0.01
    offset: Annotated[int, Interval(ge=0, le=64)] = 0
    random_floor: bool = False
    jpeg_quality: Annotated[int, Interval(ge=1, le=100)] | None = None

    outcomes = scores.OUTCOMES
    actions, vector_size = Choices(NUM_ACTIONS), 0

    def __post_init__(self) -> None:
        check_arguments(GridTask, vars(self))
        if self.view_size is not None and self.view_size % 2 == 0:
            raise UserError(f"view_size must be odd, to centre the agent, not {self.view_size}.")
        objects, free = self.num_goodies + self.num_obstacles, (self.grid_size - 2) ** 2 - 2
        if objects > free:
            raise UserError(
                f"{objects} objects don't fit the {free} free tiles of a {self.grid_size}x"
                f"{self.grid_size} grid. Use fewer objects or a larger grid_size."
            )
        if self.offset > self.tile_size:
            raise UserError(
                f"An offset of {self.offset} would push more than the wall out of the picture. "
                "The most is tile_size."
            )
        contexts = families.MOST if self.suite.fresh else len(self.suite)
        tiles = len(Tile) + 2 * len(luck.PAINTS) * self.suite.has_random_colours
        atlas_bytes = (1 + self.random_floor) * contexts * 4 * tiles * self.tile_size**2 * 3
        check_memory("The tiles", 4 * atlas_bytes, "Use fewer contexts or a smaller tile_size.")

    @functools.cached_property
    def suite(self) -> Suite:
        return load_suite(self.contexts)

    @functools.cached_property
    def drawn_contexts(self) -> tuple[Sequence[Context], np.ndarray | None]:
        """Those that an episode draws from; if it is to be fresh, with their partners."""
        fresh = self.suite.fresh
        return families.fresh_contexts(fresh) if fresh else (self.suite.contexts, None)

    @property
    def needs_luck(self) -> bool:
        """Without it no more is drawn than the papers' environment draws."""
        suite = self.suite
        in_contexts = suite.fresh or suite.has_random_colours or suite.has_hidden_controls
        return bool(in_contexts or self.offset or self.random_floor)

    @functools.cached_property
    def _as_scored(self) -> GridTask:
        """What an evaluation simulates: the suite's own contexts."""
        return dataclasses.replace(self, contexts=dataclasses.replace(self.suite, fresh=None))

    @property
    def tiles_shown(self) -> int:
        return self.view_size or self.grid_size

    @property
    def image_shape(self) -> tuple[int, int, int]:
        side = self.tiles_shown * self.tile_size
        return side, side, 3

    @property
    def strides(self) -> tuple[int, int, int, int]:
        """How a step forward changes the cell's index, in each direction."""
        return 1, self.grid_size, -1, -self.grid_size

    @functools.cached_property
    def start_layouts(self) -> list[Layout]:
        return board.start_layouts(self.grid_size)

    @functools.cached_property
    def free_cells(self) -> np.ndarray:
        """Where objects may go in each start, [4, free]."""
        return np.stack([board.free_cells(start) for start in self.start_layouts])

    @property
    def objects(self) -> list[Tile]:
        return [Tile.GOODIE] * self.num_goodies + [Tile.OBSTACLE] * self.num_obstacles

    def rewards(self, context: Context) -> list[float]:
        """The reward for stepping forward into each kind of cell, in Tile's order."""
        names = (f"{kind}_reward" for kind in ("step", "step", "goal", "goodie", "obstacle"))
        stated = ((getattr(context, name), getattr(self, name)) for name in names)
        return [float(ours if own is None else own) for own, ours in stated]

    @functools.cached_property
    def sight(self) -> np.ndarray:
        return board.sight(self.grid_size, self.view_size)

    def parse_layout(self, rows: Sequence[str]) -> Layout:
        return board.parse_layout(rows, self.grid_size)

    # The rest is the `Task` protocol.

    @property
    def name(self) -> str:
        return self.suite.name

    def batched_env(self) -> TensorGrid:
        from carla_tf.envs.grid.tensor_grid import TensorGrid

        return TensorGrid(self)

    def gymnasium_env(self) -> gymnasium.Env[np.ndarray, Any]:
        return gymnasium.make(
            "ContextualGrid-v0", **formats.with_additions(self.settings(), "GridTask")
        )

    @property
    def default_agent(self) -> str:
        if self.suite.has_hidden_controls:
            return "inferring"
        by_colour = is_built_in(self.suite) or matching.by_colour(self.suite.contexts)
        if by_colour and not (self.offset or self.random_floor):
            return "relational"
        in_sight = self.view_size is None and self.cue_steps is None
        learnable = in_sight and (by_colour or matching.by_pattern(self.suite.contexts))
        return "role_filler" if learnable else GENERAL_AGENT

    @property
    def revisits_never_pay(self) -> bool:
        """They can where places look alike, controls must be tried, or the goal isn't worth it."""

        def worth_finishing(rewards: list[float]) -> bool:
            # Each object that must be cleared takes a wall of at least two.
            toll = sum(min(rewards[kind], 0) for kind in self.objects) / 2
            return rewards[Tile.FLOOR] <= 0 <= rewards[Tile.GOAL] + toll

        in_sight = self.view_size is None and not self.suite.has_hidden_controls
        return in_sight and all(worth_finishing(self.rewards(x)) for x in self.suite.contexts)

    @property
    def context_count(self) -> float:
        return math.inf if self.suite.fresh else len(self.suite)

    def written_out(self) -> dict[str, Any]:
        return {"contexts": self_contained(self.contexts)}

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "contexts": self.suite.to_document()}

    def with_contexts(self, contexts: SuiteSource) -> GridTask:
        return dataclasses.replace(self, contexts=contexts)

    def test_tasks(self) -> list[Task]:
        return [self.with_contexts(suite) for suite in self.suite.test_suites]

    def _slots_in(self, other: Task) -> list[int | None]:
        if not isinstance(other, GridTask):
            return [None] * len(self.suite)
        theirs = other.drawn_contexts[0]
        if theirs == self.suite.contexts:  # Which may list a context twice.
            return list(range(len(theirs)))
        slots = {context: slot for slot, context in enumerate(theirs)}
        return [slots.get(context) for context in self.suite.contexts]

    def overlap(self, trained_on: Task) -> int:
        return len(self.suite) - self._slots_in(trained_on).count(None)

    def context_slots(self, trained_on: Task, labels: Any) -> Callable[[np.ndarray], np.ndarray]:
        slots = self._slots_in(trained_on)
        if missing := slots.count(None):
            raise UserError(
                f"This agent is told the true context, and has no slot for {missing} of the "
                f"{len(slots)} contexts of {self.name}: it can be scored only on those of "
                f"{trained_on.name}."
            )
        return np.array(slots).take

    @property
    def scored_contexts(self) -> int:
        return len(self.suite)

    @property
    def baseline_episodes(self) -> int:
        return math.ceil(_BASELINE_EPISODES / len(self.suite))

    def _rounds_in(self, contexts: np.ndarray, seed: int) -> Iterator[Round]:
        from carla_tf.envs.grid import array_rounds

        return array_rounds.rounds(self._as_scored, contexts, seed)

    def rounds(self, episodes: int, seed: int) -> Iterator[Round]:
        return self._rounds_in(np.repeat(np.arange(len(self.suite)), episodes), seed)

    def sample_rounds(self, count: int, seed: int) -> Iterator[Round]:
        order = np.random.default_rng(seed).permutation(len(self.suite))
        return self._rounds_in(np.resize(order, count), seed)

    def best_plans(self, episodes: Any) -> list[Iterator[int]]:
        from carla_tf.envs.grid import search

        search.check(self)
        return [search.best_actions(self, episodes.state, row) for row in range(episodes.size)]

    def summarise(self, played: Played) -> Scores:
        by_context = {k: played[k].reshape(len(self.suite), -1) for k in (*self.outcomes, "return")}
        return scores.score(self.suite.contexts, {k: v.mean(1) for k, v in by_context.items()})

    def failures(self, played: Played) -> np.ndarray:
        goodies, obstacles, goal = (played[name] for name in self.outcomes)
        return (goodies > 0) | (obstacles < 1) | (goal < 1)

    def check_frame_source(self, source: str) -> None:
        """It has them all."""

    def sample_frames(
        self, source: str, count: int, seed: int, intervention: ColourIntervention | None = None
    ) -> np.ndarray:
        from carla_tf.envs.grid import sampling

        return sampling.sample_frames(self, source, count, seed, intervention)

    def appearance(self, source: str) -> dict[str, Any]:
        settings = self.settings()
        settings["contexts"] = {
            k: v for k, v in settings["contexts"].items() if k not in ("name", "test_suites")
        }
        unseen = ("_reward", "max_steps") if source == "random" else ("_reward",)
        return {key: value for key, value in settings.items() if not key.endswith(unseen)}

    def ground_truth(self, count: int, seed: int) -> GroundTruth:
        from carla_tf.envs.grid.sampling import RandomStates

        return RandomStates(dataclasses.replace(self._as_scored, jpeg_quality=None), count, seed)
