"""The same program as `carla-tf train_vae`."""

from carla_tf.cli.main import main

if __name__ == "__main__":
    main("train_vae")
