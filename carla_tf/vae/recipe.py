"""The settings that determine a VAE."""

import dataclasses

import gin

from carla_tf.errors import (
    UserError,
    check_count,
    check_positive,
    check_seed,
    check_switch,
    unknown,
)
from carla_tf.randomness import seeded_weights
from carla_tf.vae.models import ImageShape, Vae
from carla_tf.vae.objectives import Geco, Objective

DATA_SOURCES = ("random", "wanderer")


@gin.register
@dataclasses.dataclass(frozen=True)
class Pretraining:
    """The VAE learns before the agent does, on frames from the training contexts."""

    data: str = "random"
    frames: int = 50_000
    epochs: int = 10
    anneal: bool = True  # Warm the learning rate up, then lower it linearly to zero.

    def __post_init__(self) -> None:
        if self.data not in DATA_SOURCES:
            raise unknown("VAE data source", self.data, DATA_SOURCES)
        check_count("Pretraining.frames", self.frames)
        check_count("Pretraining.epochs", self.epochs)
        check_switch("Pretraining.anneal", self.anneal)


@gin.register
@dataclasses.dataclass(frozen=True)
class Online:
    """The VAE learns beside the agent: `steps` minibatches of its latest frames at a time."""

    queue_size: int = 50_000
    steps: int = 30
    every: int = 1  # In iterations.

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            check_count(f"Online.{field.name}", getattr(self, field.name))


@gin.register
@dataclasses.dataclass(frozen=True)
class VaeRecipe:
    objective: Objective = dataclasses.field(default_factory=Geco)
    schedule: Pretraining | Online = Pretraining()
    architecture: str = "pooled"
    latents: int = 100
    learning_rate: float = 2e-3
    batch_size: int = 64
    seed: int = 0  # Its own, so that runs with different seeds share a VAE.
    fine_tune: bool = False  # Whether the RL loss trains the encoder further.

    def __post_init__(self) -> None:
        check_count("VaeRecipe.latents", self.latents, 1, 10_000)
        check_positive("VaeRecipe.learning_rate", self.learning_rate)
        check_count("VaeRecipe.batch_size", self.batch_size, 1, 65_536)
        check_seed("VaeRecipe.seed", self.seed)
        check_switch("VaeRecipe.fine_tune", self.fine_tune)
        if isinstance(self.schedule, Pretraining):
            check_count("Pretraining.frames", self.schedule.frames, self.batch_size)
        elif self.fine_tune:
            raise UserError(
                "An online VAE can't also be fine-tuned: only its own loss may move it. "
                "Drop vae/fine_tune, or use carla_concat."
            )

    def build(self, image_shape: ImageShape) -> Vae:
        """An untrained VAE."""
        with seeded_weights(self.seed):
            return Vae(image_shape, self.architecture, self.latents)
