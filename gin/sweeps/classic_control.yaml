about: Vectors and continuous actions, with the default settings.
seeds: [0, 1, 2]
agent: nc
gin_params: [Experiment.evaluation_episodes = 20]
variants:
  CartPole: {env: CartPole-v1}
  Pendulum: {env: Pendulum-v1}
