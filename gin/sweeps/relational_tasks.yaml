about: The default agent on the CARLA paper's 90 contexts and on an 8x8 grid.
seeds: [0]
agent: relational
steps: 573440
gin_params: [PPO.passes = 4, PPO.entropy_weight = 0.03]
variants:
  relational on carla90: {gin_files: [tasks/carla90]}
  relational on 8x8: {gin_files: [tasks/grid8]}
