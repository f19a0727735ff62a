about: Whether our differences from the authors' FiLM matter, on carla90 with the default PPO and VAE.
seeds: [0, 1, 2]
steps: 1228800
gin_files: [tasks/carla90]
variants:
  carla_concat: {agent: carla_concat}
  carla_film: {agent: carla_film}
  batch statistics: {agent: carla_film, gin_params: [CarlaFilm.batch_statistics = True]}
  all three:
    agent: carla_film
    gin_params:
      - CarlaFilm.batch_statistics = True
      - CarlaFilm.gamma_bias = 0.0
      - CarlaFilm.small_kernels = True
