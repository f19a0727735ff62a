about: CARL's pendulum under other gravities, with the context hidden, inferred and given.
seeds: [0, 1, 2]
env: "carl:carl/CARLPendulum-v0"
gin_params:
  - Experiment.evaluation_episodes = 24
  - Experiment.num_envs = 32
  - "GymTask.kwargs = {'obs_context_features': ['g'],
      'contexts': {0: {'g': 2.0}, 1: {'g': 6.0}, 2: {'g': 10.0}, 3: {'g': 14.0}}}"
  - "GymTask.test_kwargs = {'between': {'contexts': {0: {'g': 4.0}, 1: {'g': 8.0}, 2: {'g': 12.0}}}}"
variants:
  hidden: {agent: nc, gin_params: ["GymTask.observation_keys = ['obs']"]}
  inferred: {agent: inferring, gin_params: ["GymTask.observation_keys = ['obs']"]}
  given: {agent: nc}
