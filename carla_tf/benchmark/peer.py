"""Stable-Baselines3's PPO, set up for each piece of work that the benchmark compares."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import torch
from minigrid.wrappers import ImgObsWrapper, RGBImgObsWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn


class _StateEncoder(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.spaces.Box) -> None:
        super().__init__(space, features_dim=128)
        layers, (before, side, _) = [], space.shape
        for after in (16, 16, 32, 32):
            padding = 1 + side % 2  # Gives the sizes of TensorFlow's "same".
            layers += [nn.Conv2d(before, after, 4, stride=2, padding=padding), nn.ReLU()]
            before, side = after, -(-side // 2)
        self.stack = nn.Sequential(*layers, nn.Flatten(), nn.Linear(side**2 * 32, 128), nn.ReLU())

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.stack(image)


def _grid() -> gymnasium.Env[Any, Any]:
    return gymnasium.make("carla_tf:ContextualGrid-v0")


def _minigrid() -> gymnasium.Env[Any, Any]:
    return ImgObsWrapper(RGBImgObsWrapper(gymnasium.make("MiniGrid-DoorKey-6x6-v0")))


def _atari() -> gymnasium.Env[Any, Any]:
    game = gymnasium.make("ale_py:ALE/Pong-v5", frameskip=1)
    frames = gymnasium.wrappers.AtariPreprocessing(game, terminal_on_life_loss=True)
    return gymnasium.wrappers.FrameStackObservation(frames, 4)


def _falling(first: float) -> Callable[[float], float]:
    return lambda remaining: first * remaining


_NC = {
    "policy": "CnnPolicy",
    "ent_coef": 0.01,
    "policy_kwargs": {
        "features_extractor_class": _StateEncoder,
        "net_arch": {"pi": [64, 64], "vf": [64, 64]},
        "activation_fn": nn.ReLU,
    },
}
_CAM = {**_NC, "learning_rate": 7e-4, "n_steps": 512, "batch_size": 128, "n_epochs": 4}
_WIDE = {**_NC, "batch_size": 256, "n_epochs": 3}
# The best of four on causal_train, after 245,760 steps of one seed.
_TUNED = {
    **_WIDE,
    "n_steps": 64,
    "learning_rate": _falling(2e-3),
    "gamma": 0.93,
    "gae_lambda": 0.7,
    "ent_coef": 0.03,
}
# These two are RL Baselines3 Zoo's.
_CARTPOLE = {
    "policy": "MlpPolicy",
    "n_steps": 32,
    "batch_size": 256,
    "gae_lambda": 0.8,
    "gamma": 0.98,
    "n_epochs": 20,
    "learning_rate": _falling(1e-3),
    "clip_range": _falling(0.2),
}
_PENDULUM = {
    "policy": "MlpPolicy",
    "n_steps": 1024,
    "gamma": 0.9,
    "learning_rate": 1e-3,
    "use_sde": True,
    "sde_sample_freq": 4,
}
# The environment, how many of it, the length of a run, and PPO's arguments.
_SETUPS: dict[str, tuple[Callable[[], Any], int, int, dict[str, Any]]] = {
    "papers/cam": (_grid, 8, 4_096_000, _CAM),
    "minigrid": (_minigrid, 8, 4_096_000, _CAM),
    "atari": (_atari, 16, 10_000_000, {**_WIDE, "n_steps": 128, "clip_range": 0.1}),
    "causal_train": (_grid, 64, 1_000_000, _TUNED),
    "CartPole-v1": (functools.partial(gymnasium.make, "CartPole-v1"), 8, 100_000, _CARTPOLE),
    "Pendulum-v1": (functools.partial(gymnasium.make, "Pendulum-v1"), 4, 100_000, _PENDULUM),
}


def build(setup: str, seed: int = 0) -> PPO:
    make, count, _, arguments = _SETUPS[setup]
    return PPO(env=make_vec_env(make, count, seed), seed=seed, device="cpu", **arguments)


class _Until(BaseCallback):
    def __init__(self, reached: Callable[[int], bool]) -> None:
        super().__init__()
        self._reached, self._done = reached, False

    def _on_rollout_start(self) -> None:
        self._done = self._reached(self.num_timesteps)

    def _on_step(self) -> bool:
        return not self._done


def learn_until(model: PPO, setup: str, reached: Callable[[int], bool]) -> None:
    """`reached` is given the count of steps before each iteration."""
    model.learn(_SETUPS[setup][2], _Until(reached))
