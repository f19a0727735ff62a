about: Twice as many objects, from the shipped relational model and from nothing.
seeds: [0, 1, 2]
agent: relational
steps: 122880
gin_params: [GridTask.num_goodies = 4, GridTask.num_obstacles = 4, "Experiment.test_suites = []"]
variants:
  warm: {gin_params: ["Experiment.init_from = 'shipped:relational'"]}
  cold: {}
