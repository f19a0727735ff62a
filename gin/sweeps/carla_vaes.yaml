about: The CARLA paper's VAE tables with the default VAE, and a short darla run on each.
seeds: [0]
steps: 400000
gin_files: [tasks/carla90]
agent: darla
gin_params: [Experiment.probe_frames = 50000]
variants:
  # In the default 10 epochs GECO meets its target and beta 10 settles. The others need longer.
  GECO: {gin_files: [vae/geco]}
  beta 2.5: {gin_files: [vae/beta2_5], gin_params: [Pretraining.epochs = 40]}
  beta 1: {gin_files: [vae/vanilla], gin_params: [Pretraining.epochs = 40]}
  annealed: {gin_files: [vae/annealed], gin_params: [Pretraining.epochs = 40]}
  beta 10: {gin_files: [vae/beta10]}
