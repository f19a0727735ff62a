about: The default agent with its default settings, over five seeds.
seeds: [0, 1, 2, 3, 4]
variants:
  relational: {agent: relational}
