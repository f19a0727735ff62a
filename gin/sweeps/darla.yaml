about: darla in the CAM paper's own configuration, then with a fifth of the VAE's epochs at two sizes of frame.
seeds: [0]
agent: darla
gin_files: [papers/cam]
variants:
  compact VAE: {}
  48x48 frames: {gin_params: [Pretraining.epochs = 20]}
  84x84 frames: {gin_params: [TILE_SIZE = 14, Pretraining.epochs = 20]}
