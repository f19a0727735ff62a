about: The CAM paper's table 1 with 300 iterations a run, and 40 epochs for the VAE.
seeds: [0, 1, 2]
steps: 1228800
variants:
  nc: {agent: nc, gin_files: [papers/cam]}
  sa: {agent: sa, gin_files: [papers/cam]}
  darla: {agent: darla, gin_files: [papers/cam], gin_params: [Pretraining.epochs = 40]}
  dacat: {agent: dacat, gin_files: [papers/cam], gin_params: [Pretraining.epochs = 40]}
  cam: {agent: cam, gin_files: [papers/cam], gin_params: [Pretraining.epochs = 40]}
  # This project's two methods have PPO settings of their own.
  relational: {agent: relational, gin_files: [algorithms/longer_ppo]}
  nc with interventions: {agent: nc, gin_files: [interventions/colour]}
