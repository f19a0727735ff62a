about: The CARLA paper's agents at its full size, with fine-tuned encoders and the beta 2.5 VAE.
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
gin_files: [papers/carla]
variants:
  nc: {agent: nc}
  gt: {agent: gt}
  darla: {agent: darla}
  carla_concat: {agent: carla_concat}
  carla_film: {agent: carla_film}
  carla_online: {agent: carla_online}
  darla fine-tuned: {agent: darla, gin_files: [vae/fine_tune]}
  darla beta 2.5: {agent: darla, gin_files: [vae/beta2_5]}
  carla_concat fine-tuned: {agent: carla_concat, gin_files: [vae/fine_tune]}
  carla_concat beta 2.5: {agent: carla_concat, gin_files: [vae/beta2_5]}
  carla_film fine-tuned: {agent: carla_film, gin_files: [vae/fine_tune]}
  carla_film beta 2.5: {agent: carla_film, gin_files: [vae/beta2_5]}
