about: The CARLA paper's REINFORCE on carla90, for up to a third of its 3,000 iterations, with the default VAE.
seeds: [0]
gin_files: [tasks/carla90, algorithms/reinforce]
gin_params: [Experiment.num_envs = 8, Experiment.rollout_length = 512]
variants:
  nc with REINFORCE: {agent: nc, steps: 4096000}
  gt with REINFORCE: {agent: gt, steps: 4096000}
  carla_concat with REINFORCE: {agent: carla_concat, steps: 3276800}
