"""Measures a VAE: error and KL, context probes, the beta-VAE score and MIG.

carla-tf probe --vae=carla90 --output=runs/probe
"""

import json

from absl import flags

import carla_tf
from carla_tf.cli import shared_flags
from carla_tf.evaluation.tables import text_table

REQUIRED = ("vae",)


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "vae", None, "a folder that train_vae printed, or a shipped VAE's name.", values
    )
    flags.DEFINE_string(
        "contexts", None, "a suite or file to probe on, in place of the VAE's own.", values
    )
    flags.DEFINE_integer(
        "frames", 50_000, "fresh frames to draw; a fifth are held out.", flag_values=values
    )
    flags.DEFINE_integer(
        "seed", 0, "the seed of the frames and the classifiers.", flag_values=values
    )
    flags.DEFINE_string(
        "output", None, "a folder for reconstructions.png and traversals.png.", values
    )
    shared_flags.json(values)


def run(values: flags.FlagValues) -> None:
    results = carla_tf.probe(
        values.vae,
        contexts=values.contexts,
        frames=values.frames,
        seed=values.seed,
        pictures=values.output,
    )
    print(
        json.dumps(results) if values.json else text_table([("measure", "value"), *results.items()])
    )
