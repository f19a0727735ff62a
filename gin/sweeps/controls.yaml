about: Swapped and slipping controls, which no frame shows.
seeds: [0, 1, 2]
contexts: "controls:32"
steps: 245760
variants:
  inferring: {agent: inferring}
  nc: {agent: nc}
