about: The CAM paper's table 1 with 300 iterations a run, and 40 epochs for the VAE.
seeds: [0, 1, 2]
steps: 1228800
gin_files: [papers/cam]
variants:
  nc: {agent: nc}
  sa: {agent: sa}
  darla: {agent: darla, gin_params: [Pretraining.epochs = 40]}
  dacat: {agent: dacat, gin_params: [Pretraining.epochs = 40]}
  cam: {agent: cam, gin_params: [Pretraining.epochs = 40]}
  relational: {agent: relational}
  nc with interventions: {agent: nc, gin_files: [interventions/colour]}
