"""Contextual reinforcement learning from pixels.

Importing this package registers `ContextualGrid-v0` with Gymnasium. TensorFlow is imported only
when a function needs it.
"""

import os

import gymnasium

from carla_tf.api import (
    evaluate,
    export,
    keep_scores,
    load_policy,
    probe,
    report,
    sweep,
    train,
    train_vae,
)
from carla_tf.errors import CarlaError, UserError

__all__ = [
    "CarlaError",
    "UserError",
    "evaluate",
    "export",
    "keep_scores",
    "load_policy",
    "probe",
    "report",
    "sweep",
    "train",
    "train_vae",
]
__version__ = "0.2.0"

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
gymnasium.register("ContextualGrid-v0", "carla_tf.envs.grid.minigrid_env:ContextualGridEnv")
