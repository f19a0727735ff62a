"""Writes a model as a SavedModel, or as a LiteRT file that uses built-in ops only.

carla-tf export --model=runs/first --output=policy.tflite --format=tflite
"""

from absl import flags

import carla_tf
from carla_tf.api import EXPORT_FORMATS
from carla_tf.cli import shared_flags

REQUIRED = ("model", "output")


def define(values: flags.FlagValues) -> None:
    shared_flags.model(values)
    flags.DEFINE_string("output", None, "the folder or file to write.", values)
    flags.DEFINE_string("format", "saved_model", f"{' or '.join(EXPORT_FORMATS)}.", values)


def run(values: flags.FlagValues) -> None:
    print(carla_tf.export(values.model, values.output, values.format))
