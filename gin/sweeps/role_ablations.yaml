about: Which parts of the learned agent matter, from 8 contexts of shapes, on the tuning suite.
seeds: [0, 1, 2]
agent: role_filler
contexts: "shapes:8"
gin_params: ["Experiment.test_suites = ['shapes_validation']", Experiment.evaluation_episodes = 20]
variants:
  whole: {}
  no role loss:
    gin_params:
      - RoleFillerAttention.invariance_weight = 0
      - RoleFillerAttention.separation_weight = 0
      - RoleFillerAttention.sharing_weight = 0
      - RoleFillerAttention.confidence_weight = 0
      - RoleFillerAttention.variety_weight = 0
  no invariance: {gin_params: [RoleFillerAttention.invariance_weight = 0]}
  no separation: {gin_params: [RoleFillerAttention.separation_weight = 0]}
  no sharing: {gin_params: [RoleFillerAttention.sharing_weight = 0]}
  no confidence: {gin_params: [RoleFillerAttention.confidence_weight = 0]}
  no variety: {gin_params: [RoleFillerAttention.variety_weight = 0]}
  no matching: {gin_params: [RoleFillerAttention.heads = 0]}
  plain self-attention: {gin_params: [Experiment.encoder = @PatchAttending]}
