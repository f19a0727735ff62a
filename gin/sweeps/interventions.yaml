about: How strong colour interventions should be for nc, within 2 million steps.
seeds: [0]
steps: 1990000
agent: nc
gin_files: [interventions/colour]
gin_params: ["Experiment.test_suites = ['random_colours', 'causal_seen', 'causal_unseen']"]
variants:
  strength 1.0: {gin_params: [ColourIntervention.strength = 1.0]}
  strength 0.5: {gin_params: [ColourIntervention.strength = 0.5]}
