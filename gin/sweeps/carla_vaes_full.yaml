about: The CARLA paper's VAE tables with its own VAE and schedule, and darla on each.
seeds: [0]
gin_files: [papers/carla]
agent: darla
gin_params: [Experiment.probe_frames = 50000]
variants:
  GECO: {gin_files: [vae/geco]}
  annealed: {gin_files: [vae/annealed]}
  beta 1: {gin_files: [vae/vanilla]}
  beta 2.5: {gin_files: [vae/beta2_5]}
  beta 10: {gin_files: [vae/beta10]}
