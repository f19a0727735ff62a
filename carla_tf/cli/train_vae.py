"""Trains the VAE that runs with these settings use, caches it, and prints its folder.

carla-tf train_vae --contexts=carla90 --gin_file=vae/annealed
"""

from absl import flags

import carla_tf
from carla_tf.cli import shared_flags


def define(values: flags.FlagValues) -> None:
    shared_flags.task(values)
    shared_flags.gin_files(values)
    shared_flags.gin_params(values)


def run(values: flags.FlagValues) -> None:
    print(
        carla_tf.train_vae(
            contexts=values.contexts,
            env=values.env,
            gin_files=values.gin_file,
            gin_params=values.gin_param,
        )
    )
