about: The CARLA paper's VAE tables with the default VAE, and a short darla run on each.
seeds: [0]
steps: 400000
gin_files: [tasks/carla90]
agent: darla
gin_params: [Experiment.probe_frames = 50000]
variants:
  GECO: {gin_files: [vae/geco]}
  annealed: {gin_files: [vae/annealed]}
  beta 1: {gin_files: [vae/vanilla]}
  beta 2.5: {gin_files: [vae/beta2_5]}
  beta 10: {gin_files: [vae/beta10]}
