about: Too short to learn Pong; it shows that a game trains, is scored and exports.
seeds: [0, 1, 2]
steps: 20480
gin_files: [tasks/atari]
gin_params: [Experiment.evaluation_episodes = 2]
variants:
  Pong: {agent: nc}
