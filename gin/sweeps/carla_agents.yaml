about: The CARLA paper's agents on carla90, with the default PPO and VAE in place of its own.
seeds: [0, 1, 2]
steps: 1228800
gin_files: [tasks/carla90]
variants:
  nc: {agent: nc}
  gt: {agent: gt}
  darla: {agent: darla}
  carla_concat: {agent: carla_concat}
  carla_film: {agent: carla_film}
  carla_online: {agent: carla_online}
