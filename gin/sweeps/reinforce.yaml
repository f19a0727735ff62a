about: The CARLA paper's own configuration, REINFORCE and all, for three of its agents.
seeds: [0, 1, 2]
gin_files: [papers/carla]
variants:
  nc: {agent: nc}
  gt: {agent: gt}
  carla_concat: {agent: carla_concat}
