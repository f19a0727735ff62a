about: The families that the curve leaves out, at 32 contexts and role_filler's default length.
seeds: [0, 1, 2]
steps: 327680
vary: ["GridTask.contexts = ['textures:32', 'distractors:32']"]
variants:
  nc:
    agent: nc
    # As in curve.
    gin_params: [PPO.discount = 0.93, PPO.gae_lambda = 0.7, PPO.entropy_weight = 0.03]
  role_filler: {agent: role_filler}
  relational: {agent: relational}
