"""The same program as `carla-tf export`."""

from carla_tf.cli.main import main

if __name__ == "__main__":
    main("export")
