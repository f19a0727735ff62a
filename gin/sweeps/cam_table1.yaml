about: The CAM paper's table 1 with 3 seeds and 300 iterations a run.
seeds: [0, 1, 2]
steps: 1228800
gin_files: [papers/cam]
variants:
  nc: {agent: nc}
  sa: {agent: sa}
  darla: {agent: darla}
  dacat: {agent: dacat}
  cam: {agent: cam}
  relational: {agent: relational}
  nc with interventions: {agent: nc, gin_files: [interventions/colour]}
