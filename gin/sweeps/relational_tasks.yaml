about: The default agent on the CARLA paper's 90 contexts and on an 8x8 grid.
seeds: [0]
agent: relational
gin_files: [algorithms/longer_ppo]
variants:
  relational on carla90: {gin_files: [tasks/carla90]}
  relational on 8x8: {gin_files: [tasks/grid8]}
