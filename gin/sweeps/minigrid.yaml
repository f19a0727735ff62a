about: Two of MiniGrid's own tasks, from full-view pixels.
seeds: [0]
gin_params: [Experiment.num_envs = 8]
variants:
  nc: {agent: nc, env: MiniGrid-Empty-5x5-v0, steps: 60000}
  carla_concat:
    agent: carla_concat
    env: MiniGrid-Empty-5x5-v0
    steps: 60000
    gin_params: [Pretraining.frames = 5000]
  nc on DoorKey:
    agent: nc
    env: MiniGrid-DoorKey-5x5-v0
    steps: 250000
    gin_params: [Experiment.num_envs = 16, PPO.learning_rate = 1e-3]
