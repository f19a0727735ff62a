about: Fine-tuned encoders and the beta 2.5 VAE, to set beside carla_agents.
seeds: [0]
steps: 1228800
gin_files: [tasks/carla90]
variants:
  darla beta 2.5: {agent: darla, gin_files: [vae/beta2_5], gin_params: [Pretraining.epochs = 40]}
  darla fine-tuned: {agent: darla, gin_files: [vae/fine_tune]}
  carla_concat beta 2.5:
    {agent: carla_concat, gin_files: [vae/beta2_5], gin_params: [Pretraining.epochs = 40]}
  carla_concat fine-tuned: {agent: carla_concat, gin_files: [vae/fine_tune]}
