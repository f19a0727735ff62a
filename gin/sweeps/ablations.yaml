about: Which parts of the relational agent matter, scored on the tuning suite.
seeds: [0, 1]
steps: 180000
agent: relational
gin_params: ["Experiment.test_suites = ['random_colours']"]
gin_files: [algorithms/longer_ppo]
variants:
  whole: {}
  no matching: {gin_params: [RelationalAttention.match_distance = 0]}
  attends to itself: {gin_params: [RelationalAttention.leave_self_out = False]}
  plain masks: {gin_params: [RelationalAttention.outline_gain = 0.5]}
  no black level: {gin_params: [RelationalAttention.black_level = 0]}
  no pooling: {gin_params: [Relational.pool = False]}
  no loop training: {gin_params: [PPO.revisit_penalty = 0, PPO.greedy_share = 0]}
