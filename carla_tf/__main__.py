"""`python -m carla_tf` is `carla-tf`."""

from carla_tf.cli.main import main

main()
