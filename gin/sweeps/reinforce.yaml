about: The first 50 of the CARLA paper's 3,000 REINFORCE iterations, for nc.
seeds: [0]
steps: 204800
gin_files: [papers/carla]
variants:
  nc with REINFORCE: {agent: nc}
