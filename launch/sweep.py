"""The same program as `carla-tf sweep`."""

from carla_tf.cli.main import main

if __name__ == "__main__":
    main("sweep")
