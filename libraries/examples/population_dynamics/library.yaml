description: >-
  Which of two prey does a predator eat, and do they compete? The data are synthetic: the mites eat only the thrips, by
  lotka_volterra, and the thrips compete with the aphids.

include: [population_dynamics]

processes:                      # null leaves a bundled process out
  exponential_growth: null
  theta_logistic_growth: null
  allee_growth: null
  quadratic_loss: null
  monod: null
  sigmoid: null
  ivlev: null
  ratio_dependent: null
  beddington: null

entities:                       # each is compared with the column of its name
  aphids: prey
  thrips: prey
  mites: predator
