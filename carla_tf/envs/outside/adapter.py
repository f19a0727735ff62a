"""Drives a batch of Gymnasium environments from inside a rollout's graph."""

import json
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

from carla_tf import randomness
from carla_tf.envs.batched import BatchedEnv, Observation
from carla_tf.envs.outside import labels
from carla_tf.envs.outside.groups import Group, History, Processes
from carla_tf.envs.outside.observations import Seen, stacked
from carla_tf.variables import Variables

if TYPE_CHECKING:
    from carla_tf.envs.outside.gym_task import GymTask


class GymState(NamedTuple):
    seen: Observation
    restarted: Observation  # The next episode's first, where one has just ended.


class _Histories:
    """Stands in a checkpoint as a variable would, but is gathered only when one is saved."""

    shape = ()

    def __init__(self, gather: Callable[[], list[History]]) -> None:
        self._gather, self.restored = gather, list[History]()

    def value(self) -> tf.Tensor:
        return tf.constant(json.dumps(list(map(vars, self._gather())), default=np.ndarray.tolist))

    def assign(self, text: bytes) -> None:
        self.restored = [History(**fields) for fields in json.loads(text)]


class GymAdapter(BatchedEnv):
    """Within `run`, the environments step on the caller's thread, and the graph waits on another.

    Renderers such as OpenGL's are bound to the thread that made them, and an exception raised
    there reaches the user as their own.
    """

    in_graph = False

    def __init__(self, task: GymTask) -> None:
        self._task, self._processes = task, 1
        self.image_shape, self.vector_size = task.image_shape, task.vector_size
        self.actions = task.actions
        self._envs: Group | Processes = Group(task.training_env)
        self._numbering: labels.Numbering | None = None
        self._histories = _Histories(lambda: self._envs.histories())
        self._graph_thread = ThreadPoolExecutor(1)
        self._request_step = self._step

    def tell_contexts(self) -> Sequence[int | str] | None:
        if known := self._task.known_contexts:
            self._numbering = labels.Numbering(known, self._task.name)
        return known

    def use_processes(self, count: int) -> None:
        self._processes = count

    def _batch(self, seen: Sequence[Seen]) -> dict[str, np.ndarray]:
        context = np.zeros(len(seen), np.int32)
        if self._numbering:
            context = self._numbering(one["context"] for one in seen)
        return {**stacked(seen), "context": context}

    def start(self, batch_size: int, seed: tf.Tensor) -> GymState:
        if (count := min(self._processes, batch_size)) > 1:
            self.close()
            self._envs = Processes(self._task.maker_for_workers(), count)
        seeds = randomness.split(seed, batch_size).numpy()[:, 0].view(np.uint32).tolist()
        seen = self._batch(self._envs.begin(list(map(History, seeds))))
        return tf.nest.map_structure(tf.constant, GymState(seen, seen))

    def outside_state(self) -> Variables:
        return {"histories": self._histories}

    def resume(self, state: GymState) -> bool:
        """Plays each episode again. That fails if `np_random` isn't all of their randomness."""
        if not self._histories.restored:
            return False
        seen = self._batch(self._envs.begin(self._histories.restored))
        return all(np.array_equal(seen[name], state.seen[name]) for name in seen)

    def observe(self, state: GymState, seed: tf.Tensor) -> Observation:
        return state.seen

    def _step(self, actions: np.ndarray) -> list[np.ndarray]:
        reached, restarted, reward, *endings = zip(
            *self._envs.advance(actions.tolist()), strict=True
        )
        seen = following = [x for _, x in sorted(self._batch(reached).items())]
        if any(map(any, endings)):
            following = [x for _, x in sorted(self._batch(restarted).items())]
        return [*seen, *following, np.array(reward, np.float32), *map(np.array, endings)]

    def run(self, graph: Callable[..., Any], *arguments: Any) -> Any:
        requests: queue.SimpleQueue[np.ndarray | None] = queue.SimpleQueue()
        replies: queue.SimpleQueue[list[np.ndarray] | None] = queue.SimpleQueue()

        def request_step(actions: np.ndarray) -> list[np.ndarray]:
            requests.put(actions)
            if (reply := replies.get()) is None:
                raise RuntimeError("The environment failed.")
            return reply

        self._request_step = request_step
        result = self._graph_thread.submit(graph, *arguments)
        result.add_done_callback(lambda _: requests.put(None))
        try:
            while (actions := requests.get()) is not None:
                replies.put(self._step(actions))
        finally:
            replies.put(None)  # Ends a graph that is still waiting.
            result.exception()
            self._request_step = self._step
        return result.result()

    def advance(
        self, state: GymState, action: tf.Tensor
    ) -> tuple[GymState, tf.Tensor, tf.Tensor, tf.Tensor]:
        each = (tf.TensorSpec(action.shape[:1], x) for x in (tf.float32, tf.bool, tf.bool))
        like = (state, *each)
        specs = tf.nest.flatten(like)
        results = tf.numpy_function(
            lambda actions: self._request_step(actions), [action], [x.dtype for x in specs]
        )
        shaped = map(tf.ensure_shape, results, [x.shape for x in specs], strict=True)
        return tf.nest.pack_sequence_as(like, list(shaped))

    def restart(self, state: GymState, ended: tf.Tensor, seed: tf.Tensor) -> GymState:
        return GymState(state.restarted, state.restarted)

    def close(self) -> None:
        self._envs.close()
