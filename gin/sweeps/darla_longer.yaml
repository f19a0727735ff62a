about: darla on causal_train for the CAM paper's 1,000 iterations, with the default PPO and VAE.
seeds: [0]
steps: 4096000
variants:
  darla for longer: {agent: darla}
