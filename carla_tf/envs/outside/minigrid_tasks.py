"""What MiniGrid's own tasks show, and how they become pixels."""

from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid.minigrid_env import MiniGridEnv
from minigrid.wrappers import RGBImgPartialObsWrapper

from carla_tf.envs.outside.minigrid_frames import WholeGrid

_TILE_SIZE = 8
_RESETS = 24


def applies(env: gymnasium.Env[Any, Any]) -> bool:
    return isinstance(env.unwrapped, MiniGridEnv) and isinstance(env.observation_space, spaces.Dict)


def examine(env: gymnasium.Env[Any, Any]) -> tuple[bool, set[str]]:
    """Whether "image" is MiniGrid's own table of symbols, and which keys add nothing to pixels.

    The picture shows the agent's direction, and a mission that never changes says nothing.
    """
    symbolic, missions = True, set()
    for seed in range(_RESETS):
        observation, _ = env.reset(seed=seed)
        symbols = MiniGridEnv.gen_obs(cast(MiniGridEnv, env.unwrapped))["image"]
        symbolic = symbolic and np.array_equal(observation.get("image"), symbols)
        missions.add(str(observation.get("mission")))
    return symbolic, {"direction"} | ({"mission"} if len(missions) == 1 else set())


def drawn(env: gymnasium.Env[Any, Any], partial_view: bool) -> gymnasium.Env[Any, Any]:
    return (RGBImgPartialObsWrapper if partial_view else WholeGrid)(env, _TILE_SIZE)
