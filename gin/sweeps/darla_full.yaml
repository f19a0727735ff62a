about: darla in the CAM paper's own configuration, then with another VAE, then with larger frames.
seeds: [0, 1, 2]
agent: darla
gin_files: [papers/cam]
variants:
  compact VAE: {}
  published VAE: {gin_params: ["VaeRecipe.architecture = 'published'"]}
  84x84 frames: {gin_params: [TILE_SIZE = 14]}
