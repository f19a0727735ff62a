"""One of our own policies as a player."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from carla_tf import devices
from carla_tf.envs import protocol
from carla_tf.envs.actions import Choices, Ranges
from carla_tf.envs.protocol import Round, Task
from carla_tf.errors import UserError
from carla_tf.evaluation.players import Player
from carla_tf.serving.policy import Policy

_MOST_REMEMBERED = 2**19


def _observed(side: Policy | Task) -> str:
    images = ["x".join(map(str, side.image_shape)) + " images"] if side.image_shape else []
    return " and ".join(images + [f"vectors of {side.vector_size}"] * bool(side.vector_size))


def _check_fit(policy: Policy, task: Task) -> None:
    if _observed(policy) != _observed(task):
        raise UserError(
            f"The model takes {_observed(policy)}, but this task gives {_observed(task)}. Evaluate "
            "it on a task with the sizes that it was trained on (GRID_SIZE, VIEW_SIZE)."
        )
    count = policy.num_actions
    taken = Choices(count) if count else Ranges(np.zeros(policy.action_shape), 1)
    if str(taken) != str(task.actions):
        raise UserError(f"The model has {taken}, but this task has {task.actions}.")


class PolicyPlayer(Player):
    """With no memory, a policy gives the same logits whenever it meets the same frame, and a weak
    one meets the same few again and again. With `reuse`, each is computed once."""

    def __init__(self, policy: Policy, task: Task, reuse: bool = True) -> None:
        super().__init__(task)
        _check_fit(policy, task)
        self._policy, self._threads = policy, ThreadPoolExecutor(2)
        self._reuse = reuse and policy.inputs <= {"image", "context"}
        self._places: dict[object, int] = {}  # Each observation's row in `_known`.
        self._known = np.empty((0, policy.num_actions or 2 * task.actions.count), np.float32)
        self._block = devices.scoring_block(policy.record["bytes_per_frame"])
        if policy.reads_context:
            trained_on = protocol.restore(policy.record["task"])
            self._slots = task.context_slots(trained_on, policy.record.get("context_labels"))

    def begin(self, episodes: Round) -> None:
        super().begin(episodes)
        self._memory = np.zeros((episodes.size, self._policy.state_size), np.float32)
        kind = np.int32 if self._policy.num_actions else np.float32
        self._last_action = np.zeros((episodes.size, *self._actions.shape), kind)
        self._last_reward = np.zeros(episodes.size, np.float32)

    def notice(self, rows: np.ndarray, action: np.ndarray, reward: np.ndarray) -> None:
        if "last_action" in self._policy.inputs:
            self._last_action[rows], self._last_reward[rows] = self._actions.to_own(action), reward

    def act(
        self, rows: np.ndarray, step: int, rng: np.random.Generator, greedy: bool
    ) -> np.ndarray:
        return self._actions.choose(self.logits(rows, step), rng, greedy)

    def logits(self, rows: np.ndarray, step: int) -> np.ndarray:
        ids = self._round.observation_ids(rows) if self._reuse else None
        if ids is None:
            return self._compute(rows, step)
        if len(self._places) > _MOST_REMEMBERED:
            self._places.clear()
        known, place_of = len(self._places), self._places.setdefault
        places = np.array([place_of(seen, len(self._places)) for seen in ids])
        if (total := len(self._places)) > known:
            if total > len(self._known):
                self._known = np.resize(self._known, (2 * total, self._known.shape[1]))
            examples = np.empty(total - known, int)
            examples[places[places >= known] - known] = rows[places >= known]
            self._known[known:total] = self._compute(examples, step)
        return self._known[places]

    def _compute(self, rows: np.ndarray, step: int) -> np.ndarray:
        blocks = [rows[start : start + self._block] for start in range(0, len(rows), self._block)]
        # Lazily, so that the next block is drawn while the policy works on this one.
        inputs = (self._inputs(block, step) for block in blocks)
        apply = self._threads.map if len(blocks) > 1 else map
        logits = []
        for block, outputs in zip(blocks, apply(self._policy.run, inputs), strict=True):
            parts = [outputs[name] for name in ("logits", "mean", "log_std") if name in outputs]
            logits.append(np.hstack([x.reshape(len(x), -1) for x in parts])[: len(block)])
            if "state" in outputs:
                self._memory[block] = outputs["state"][: len(block)]
        return np.concatenate(logits)

    def _inputs(self, rows: np.ndarray, step: int) -> dict[str, np.ndarray]:
        if self._round.size > 1:
            rows = np.resize(rows, min(devices.padded_size(len(rows)), self._block))
        seen = self._round.observe(rows)
        if self._policy.reads_context:
            seen = {**seen, "context": self._slots(seen["context"]).astype(np.int32)}
        if not self._policy.inputs <= seen.keys():
            seen = seen | {
                "state": self._memory[rows],
                "first": np.full(len(rows), step == 0),
                "last_action": self._last_action[rows],
                "last_reward": self._last_reward[rows],
            }
        return seen
