description: >-
  How does a predator's intake depend on its prey? The data are synthetic, from logistic_growth, monod and
  exponential_loss.

include: [population_dynamics]

processes:                      # null leaves a bundled process out
  theta_logistic_growth: null
  allee_growth: null
  ivlev: null
  beddington: null

entities:                       # each is compared with the column of its name
  algae: prey
  rotifers: predator
