about: The held-out score against the number of training contexts.
seeds: [0, 1, 2]
steps: 819200
vary:
  - GridTask.contexts = ['shapes:8', 'shapes:32', 'shapes:128', 'shapes:1024', 'shapes:all',
    'colours:8', 'colours:32', 'colours:128', 'colours:1024', 'colours:all']
variants:
  nc:
    agent: nc
    # The best of four sets on shapes_validation.
    gin_params: &tuned [PPO.discount = 0.93, PPO.gae_lambda = 0.7, PPO.entropy_weight = 0.03]
  role_filler: {agent: role_filler}
  relational: {agent: relational}
  cam:
    agent: cam
    gin_params: *tuned
    vary: ["GridTask.contexts = ['shapes:128']"]
