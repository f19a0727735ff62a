about: Whether memory helps when the agent shows its colour for one frame only.
seeds: [0]
steps: 800000
gin_files: [tasks/vanishing_cue]
gin_params: ["Experiment.test_suites = []"]
variants:
  carla_lstm: {agent: carla_lstm}
  carla_concat: {agent: carla_concat}
