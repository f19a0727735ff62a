"""Collects a rollout in one graph, with no Python in the loop over steps."""

import functools
from typing import NamedTuple

import tensorflow as tf

from carla_tf import randomness, tensors
from carla_tf.agents import losses, revisits
from carla_tf.agents.experience import Transitions
from carla_tf.envs.batched import BatchedEnv, Observation
from carla_tf.networks.actor_critic import ActorCritic
from carla_tf.tensors import Nest

# Environments. With fewer, handing work to a thread costs what it saves.
_WORTH_HALVING, _WORTH_HALVING_WITH_A_VAE = 32, 8


class _Episodes(NamedTuple):
    """The episodes under way, which carry over from one rollout to the next."""

    env: Nest
    state: tf.Tensor
    reward: tf.Tensor  # Earned so far.
    length: tf.Tensor


class Rollout(NamedTuple):
    transitions: Transitions
    frames: tf.Tensor  # uint8 [time, batch, height, width, channels].
    totals: dict[str, tf.Tensor]  # "episodes" that ended, and their summed "return" and "length".


class Collector(tf.Module):
    def __init__(
        self, env: BatchedEnv, network: ActorCritic, num_envs: int, length: int, seed: tf.Tensor
    ) -> None:
        super().__init__()
        self._env, self._network, self._num_envs, self._length = env, network, num_envs, length
        self.episodes = tensors.StoredNest(self._start(seed))
        # On every device the simulation is worth compiling, whether or not the network is.
        self._act = tensors.graph(self._act_and_observe, jit_compile=env.in_graph)
        self._think = tensors.graph(self._run_network)
        fewest = _WORTH_HALVING if network.code_encoder is None else _WORTH_HALVING_WITH_A_VAE
        if num_envs >= fewest and not tensors.on_gpu():
            self._think = functools.partial(tensors.in_halves, self._think)

    def _start(self, seed: tf.Tensor) -> _Episodes:
        zeros = tf.zeros(self._num_envs)
        state = self._network.initial_state(self._num_envs)
        return _Episodes(self._env.start(self._num_envs, seed), state, zeros, zeros)

    def restart(self, seed: tf.Tensor) -> None:
        self.episodes.write(self._start(seed))

    def _run_network(self, observation: Observation, state: tf.Tensor) -> Nest:
        inputs = self._network.precompute(observation)
        return inputs, *self._network.step(inputs, state)

    def _act_and_observe(
        self, episodes: _Episodes, logits: tf.Tensor, greedy: tf.Tensor, seeds: tf.Tensor
    ) -> Nest:
        likeliest = tf.argmax(logits, axis=-1, output_type=tf.int32)
        action = tf.where(greedy, likeliest, randomness.categorical(logits, seeds[0]))
        reached, reward, terminated, truncated = self._env.advance(episodes.env, action)
        ended = terminated | truncated
        so_far = (episodes.state, episodes.reward + reward, episodes.length + 1)
        carried = tensors.select(ended, tf.nest.map_structure(tf.zeros_like, so_far), so_far)
        episodes = _Episodes(self._env.restart(reached, ended, seeds[1]), *carried)
        record = {
            "action": action,
            "log_prob": losses.log_prob(logits, action),
            "reward": reward,
            "terminated": terminated,
            "truncated": truncated,
            "return": so_far[1],
            "length": so_far[2],
        }
        seen = self._env.observe(episodes.env, seeds[2])
        record["next_frame"] = revisits.fingerprint(seen["image"])
        return episodes, seen, reached, record

    def _step(
        self,
        greedy: tf.Tensor,
        carry: tuple[_Episodes, Observation],
        now: tuple[tf.Tensor, tf.Tensor],
    ) -> Nest:
        (episodes, observation), (seeds, is_last) = carry, now
        inputs, logits, value, state = self._think(observation, episodes.state)
        following, seen, reached, record = self._act(
            episodes._replace(state=state), logits, greedy, seeds
        )
        # Only a step that is cut short needs a second look: the next step values all others.
        cut = record["truncated"] | is_last
        record["final_value"] = tf.cond(
            tf.reduce_any(cut),
            lambda: self._think(self._env.observe(reached, seeds[2]), state)[2],
            lambda: tf.zeros_like(value),
        )
        record.update(inputs=inputs, state=episodes.state, value=value, cut=cut)
        return (following, seen), {**record, "frames": observation["image"]}

    def collect(self, seed: tf.Tensor, greedy_share: float | tf.Tensor = 0.0) -> Rollout:
        """`greedy_share` of the environments take the most likely action instead of sampling."""
        greedy = tf.range(self._num_envs, dtype=tf.float32) + 0.5 < greedy_share * self._num_envs
        seeds = randomness.split(seed, self._length + 1, 3)
        episodes = self.episodes.read()
        carry = episodes, self._env.observe(episodes.env, seeds[0, 0])
        is_last = tf.range(self._length) == self._length - 1
        (episodes, _), steps = tensors.scan(
            functools.partial(self._step, greedy), carry, (seeds[1:], is_last)
        )
        self.episodes.write(episodes)

        ended = steps["terminated"] | steps["truncated"]
        next_value = tf.where(steps["cut"], steps["final_value"], tf.roll(steps["value"], -1, 0))
        first_frame = revisits.fingerprint(carry[1]["image"])
        frame = tf.concat([first_frame[None], steps["next_frame"][:-1]], 0)
        steps["revisit"] = revisits.revisits(frame, steps["next_frame"], ended)
        transitions = Transitions(
            **{name: steps[name] for name in Transitions._fields if name in steps},
            next_value=tf.where(steps["terminated"], 0.0, next_value),
            ended=ended,
            weight=tf.ones_like(next_value),
        )
        counted = tf.cast(ended, tf.float32)
        totals = {name: tf.reduce_sum(counted * steps[name]) for name in ("return", "length")}
        return Rollout(transitions, steps["frames"], {**totals, "episodes": tf.reduce_sum(counted)})
