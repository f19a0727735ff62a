about: The learned agent with its default settings, on each family and under the nuisances.
seeds: [10, 11, 12, 13, 14]
agent: role_filler
variants:
  causal: {contexts: causal_train, gin_params: ["Experiment.test_suites = ['causal_unseen']"]}
  colours: {contexts: "colours:8"}
  shapes: {contexts: "shapes:8"}
  textures: {contexts: "textures:32"}
  distractors: {contexts: "distractors:32"}
  more colours: {contexts: "colours:32"}
  colours with nuisances: {contexts: "colours:32", gin_files: [tasks/nuisances]}
  shapes with nuisances: {contexts: "shapes:32", gin_files: [tasks/nuisances]}
