about: The CAM paper's table 1 at its full size, with this project's two methods beside it.
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
gin_files: [papers/cam]
variants:
  nc: {agent: nc}
  sa: {agent: sa}
  darla: {agent: darla}
  dacat: {agent: dacat}
  cam: {agent: cam}
  relational: {agent: relational}
  nc with interventions: {agent: nc, gin_files: [interventions/colour]}
