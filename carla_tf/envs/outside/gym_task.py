"""Any Gymnasium environment, as a task."""

import contextlib
import copy
import dataclasses
import functools
import hashlib
import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gin
import gymnasium
import numpy as np
from gymnasium import spaces

from carla_tf.bounds import Count, check_arguments
from carla_tf.envs.actions import Actions, Choices
from carla_tf.envs.outside import labels, minigrid_tasks, observations, wrappers
from carla_tf.envs.outside.checked_env import CheckedEnv
from carla_tf.envs.outside.episode import SUCCESS, Episode
from carla_tf.envs.protocol import ENDLESS, GroundTruth, Played, Round, Task
from carla_tf.errors import UserError, unknown

if TYPE_CHECKING:
    from carla_tf.envs.batched import BatchedEnv

_REHEARSED_STEPS = 200
_SAMPLED_FRAMES = 200
_SPACES = ("observation_space", "action_space")


def _is_list(value: Any, of: Any) -> bool:
    listed = isinstance(value, list | tuple) and all(isinstance(x, of) for x in value)
    return value is None or (listed and len(set(value)) == len(value) > 0)


@gin.register
@dataclasses.dataclass(frozen=True)
class GymTask(Task):
    """docs/gymnasium.md describes each setting."""

    env_id: str
    kwargs: Mapping[str, Any] | None = None
    max_steps: Count | None = None
    partial_view: bool = False
    observation_keys: Sequence[str] | None = None
    draw_minigrid: bool | None = None
    wrappers: Sequence[Any] | None = None
    training_wrappers: Sequence[Any] | None = None
    test_kwargs: Mapping[str, Mapping[str, Any]] | None = None
    test_envs: Sequence[str] | None = None
    variant: str | None = None
    context_labels: Sequence[labels.Label] | None = None

    def __post_init__(self) -> None:
        check_arguments(GymTask, vars(self))
        if not isinstance(self.env_id, str):
            raise UserError(f"GymTask.env_id must be text, not {self.env_id!r}.")
        tests = {} if self.test_kwargs is None else self.test_kwargs
        named = isinstance(tests, Mapping) and all(
            isinstance(name, str) and name and isinstance(x, Mapping) for name, x in tests.items()
        )
        for name, is_right, form in (
            ("kwargs", isinstance(self.kwargs or {}, Mapping), "a dict"),
            ("test_kwargs", named, "a dict of dicts, as in {'heavy': {'g': 12.0}}"),
            ("test_envs", _is_list(self.test_envs, str), "a list of different ids"),
            ("observation_keys", _is_list(self.observation_keys, str), "a list of different keys"),
            ("context_labels", _is_list(self.context_labels, int | str), "a list of labels"),
        ):
            if not is_right:
                raise UserError(f"GymTask.{name} must be {form}.")
        for name in ("wrappers", "training_wrappers"):
            list(wrappers.entries(getattr(self, name), f"GymTask.{name}"))
        for field in dataclasses.fields(self):
            try:
                json.dumps(getattr(self, field.name), allow_nan=False)  # Exports record them.
            except TypeError, ValueError:
                raise UserError(
                    f"GymTask.{field.name} must be made of numbers, text, lists and dicts."
                ) from None
        self._check_variants()

    @property
    def _variants(self) -> list[str]:
        return [*(self.test_kwargs or ()), *(self.test_envs or ())]

    def _check_variants(self) -> None:
        if not _is_list([self.env_id, *self._variants], str):
            raise UserError(f"{self.env_id} and each of its test variants need different names.")
        if self.variant is not None and not self._variants:
            raise UserError(
                f"--contexts has no effect with --env: {self.env_id} has no test variant for it to "
                "name. GymTask.test_kwargs and GymTask.test_envs define those."
            )
        if self.variant not in (None, self.env_id, *self._variants):
            raise unknown("test variant", str(self.variant), self._variants)

    @property
    def name(self) -> str:
        return self.variant or self.env_id

    def with_contexts(self, contexts: Any) -> GymTask:
        return dataclasses.replace(self, variant=contexts, **self._choices)

    def test_tasks(self) -> list[Task]:
        return [self.with_contexts(name) for name in self._variants if name != self.name]

    @property
    def _made_from(self) -> tuple[str, dict[str, Any]]:
        changes = (self.test_kwargs or {}).get(self.name, {})
        env_id = self.name if self.name in (self.test_envs or ()) else self.env_id
        return env_id, {**(self.kwargs or {}), **changes}

    def _make_plain(self, training: bool = False) -> gymnasium.Env[Any, Any]:
        env_id, kwargs = copy.deepcopy(self._made_from)  # An environment may edit what it is given.
        try:
            # Its checker only warns, and only of the first step. `CheckedEnv` refuses.
            env = gymnasium.make(env_id, self.max_steps, **{"disable_env_checker": True, **kwargs})
        except gymnasium.error.UnregisteredEnv:
            raise unknown("environment", env_id, gymnasium.registry) from None
        except (gymnasium.error.Error, ModuleNotFoundError, TypeError) as error:
            raise UserError(f"Can't make the environment {self.name!r}: {error}") from error
        return wrappers.applied(env, self.wrappers, training)

    @functools.cached_property
    def _choices(self) -> dict[str, Any]:
        keys, draw = self.observation_keys and list(self.observation_keys), self.draw_minigrid
        if keys and draw is not None:
            return {"observation_keys": keys, "draw_minigrid": draw}
        with self._make_plain() as env:
            space, is_minigrid = env.observation_space, minigrid_tasks.applies(env)
            symbolic, idle = minigrid_tasks.examine(env) if is_minigrid else (True, set())
        if isinstance(space, spaces.Dict) and not keys:
            keys = [key for key in space if key not in idle]
            readable = [key for key in keys if observations.is_readable(space[key])]
            if readable and readable != keys:
                raise UserError(
                    f"{self.name}'s observations hold {', '.join(map(repr, keys))}, and an agent "
                    "reads only images and numbers. If it can do without the rest, say so: "
                    f'--gin_param="GymTask.observation_keys={readable}".'
                )
        # "image" also stands for an observation that is no Dict.
        return {
            "observation_keys": keys or ["image"],
            "draw_minigrid": symbolic if draw is None else draw,
        }

    def written_out(self) -> dict[str, Any]:
        return self._choices

    def settings(self) -> dict[str, Any]:
        return json.loads(json.dumps(super().settings()))

    def checked_env(self, training: bool = False) -> CheckedEnv:
        env = self._make_plain(training)
        if minigrid_tasks.applies(env) and self._choices["draw_minigrid"]:
            env = minigrid_tasks.drawn(env, self.partial_view)
        elif self.partial_view:
            raise UserError(
                f"partial_view is for MiniGrid's own tasks, and {self.name} has its own frames."
            )
        if training:
            scored, env = env, wrappers.applied(env, self.training_wrappers, training)
            if any(getattr(env, x) != getattr(scored, x) for x in _SPACES):
                raise UserError("GymTask.training_wrappers change a space. List them in wrappers.")
        return CheckedEnv(env, self.name, self._choices["observation_keys"])

    def training_env(self) -> CheckedEnv:
        return self.checked_env(training=True)

    def maker_for_workers(self) -> Callable[[], CheckedEnv]:
        """`training_env` for a new process, which lacks what a script or notebook registered."""
        task = dataclasses.replace(self, **self._choices)  # With no environment cached in it.
        spec = gymnasium.registry.get(self._made_from[0])

        def make() -> CheckedEnv:
            if spec:
                gymnasium.registry.setdefault(spec.id, spec)
            return task.training_env()

        return make

    def gymnasium_env(self) -> gymnasium.Env[np.ndarray, Any]:
        frames = spaces.Box(0, 255, self.needed_image_shape("Playing by hand"), np.uint8)
        if not isinstance(self.actions, Choices):
            raise UserError(f"Playing by hand needs discrete actions, not {self.actions}.")
        env = self.checked_env()
        env.action_space = spaces.Discrete(self.actions.count)
        return gymnasium.wrappers.TransformObservation(env, operator.itemgetter("image"), frames)

    @functools.cached_property
    def _specimen(self) -> CheckedEnv:
        """A closed environment, for its spaces."""
        (env := self.training_env()).close()
        return env

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        return self._specimen.reader.image_shape

    @property
    def vector_size(self) -> int:
        return self._specimen.reader.vector_size

    @property
    def vector_parts(self) -> list[tuple[str, int]]:
        return self._specimen.reader.vector_parts

    @property
    def actions(self) -> Actions:
        return self._specimen.actions

    def batched_env(self) -> BatchedEnv:
        from carla_tf.envs.outside.adapter import GymAdapter

        return GymAdapter(self)

    @functools.cached_property
    def known_contexts(self) -> list[labels.Label] | None:
        if self.context_labels:
            return list(self.context_labels)
        with contextlib.closing(self.checked_env()) as env:
            return labels.discover(env, self.name)

    def context_slots(self, trained_on: Task, known: Any) -> Callable[[np.ndarray], np.ndarray]:
        numbering = labels.Numbering(known or (), self.name)
        if not isinstance(trained_on, GymTask) or self._made_from != trained_on._made_from:
            with self.checked_env() as env:
                env.reset(seed=0)
                if env.has_local_labels:
                    raise UserError(
                        f"This agent is told the true context, and {self.name} numbers its own "
                        "afresh with context_id. Show it the context in the observation instead."
                    )
                numbering(labels.discover(env, self.name) or ["unnamed context"])
        return numbering

    def code(self) -> list[Any]:
        layers, env = [], self._specimen.plain
        while isinstance(env, gymnasium.Wrapper):
            layers.append(type(env))
            env = env.env
        entry = env.spec and env.spec.entry_point
        maker = entry.partition(":")[0] if isinstance(entry, str) else entry
        modules = [x.rpartition(":")[0] for x in (self.env_id, *(self.test_envs or ()))]
        return [found for found in (*modules, maker, type(env), *layers) if found]

    def rehearse(self) -> None:
        """Plays at random for a while and, with no time limit, until an episode has ended."""
        rng = np.random.default_rng(0)
        with self.checked_env() as env:
            env.reset(seed=0)
            ends = bool(self.max_steps or (env.plain.spec and env.plain.spec.max_episode_steps))
            for step in range(ENDLESS):
                if any(env.step(env.actions.random(1, rng)[0])[2:4]):
                    ends = True
                    env.reset()
                if ends and step >= _REHEARSED_STEPS:
                    return
        raise UserError(
            f"An episode of {self.name} passed {ENDLESS:,} random steps, so it couldn't be "
            "scored. Give it a time limit: --gin_param=GymTask.max_steps=N."
        )

    def rounds(self, episodes: int, seed: int) -> Iterator[Round]:
        """One environment, seeded once, as in a plain loop: it may keep state across resets."""
        with self.checked_env() as env:
            for episode in range(episodes):
                yield Episode(env, None if episode else seed)

    def shown_to_others(self, episodes: Any, rows: np.ndarray) -> Any:
        if self._specimen.reader.is_one_frame:
            return super().shown_to_others(episodes, rows)
        return episodes.own_observation()

    def check_others_space(self, space: gymnasium.Space[Any]) -> None:
        reader = self._specimen.reader
        if reader.is_one_frame:
            super().check_others_space(space)
        elif spaces.flatdim(space) != spaces.flatdim(reader.space):
            raise UserError(f"The policy takes {space}, but {self.name} gives {reader.space}.")

    def outcomes_in(self, played: Played) -> tuple[str, ...]:
        return (SUCCESS,) if played["says_success"].any() else ()

    def failures(self, played: Played) -> np.ndarray:
        return played[SUCCESS] == 0 if self.outcomes_in(played) else super().failures(played)

    def ground_truth(self, count: int, seed: int) -> GroundTruth | None:
        with self.checked_env() as env:
            truth = labels.LabelledPlay(env, count, seed)
        return truth if 0 < truth.contexts.max() < count // 20 else None

    def appearance(self, source: str) -> dict[str, Any]:
        """Adds a sample of its frames, which may come from files. An unseeded one's are no use."""
        first, again = (self.sample_frames(source, _SAMPLED_FRAMES, 0) for _ in range(2))
        sample = (
            hashlib.sha256(first.tobytes()).hexdigest() if np.array_equal(first, again) else None
        )
        shown = {
            k: v for k, v in self.settings().items() if self.variant or not k.startswith("test_")
        }
        return {**shown, "frames": sample}
