description: >-
  Table 1 of "A Constraint Language for Process Model Induction", with one entity of each type. The paper gives no
  equations, so this library can be counted, listed and learned from, but not fitted.

entity_types:
  producer: {}
  grazer: {}
  nutrient: {}
  light: {}

processes:
  exponential_growth: {relates: {P: producer}, description: Growth without limit.}
  logistic_growth: {relates: {P: producer}, description: Growth up to a carrying capacity.}
  limited_growth: {relates: {P: producer, N: nutrient}, description: Growth that depends on a nutrient.}
  ivlev: {relates: {P: producer, G: grazer}, description: Grazing that saturates with food.}
  ratio_dependent: {relates: {P: producer, G: grazer}, description: Grazing that depends on food per grazer.}
  nutrient_limitation: {relates: {P: producer, N: nutrient}, description: A nutrient limits growth.}
  light_limitation: {relates: {P: producer, L: light}, description: Light limits growth.}
  exponential_loss: {relates: {P: producer}, description: Loss of the producer.}
  degradation: {relates: {G: grazer}, description: Loss of the grazer.}

constraints:
  growth_alternatives:
    type: exactly-one
    processes: [exponential_growth, logistic_growth, limited_growth]
  predation_alternatives:
    type: exactly-one
    processes: [ivlev, ratio_dependent]
  nutrient_limited_growth:
    type: always-together
    processes: [limited_growth(N), nutrient_limitation(N)]
  optional_light_limitation:
    type: at-most-one
    processes: [exponential_growth, logistic_growth, light_limitation(L)]
  mandatory_loss:
    type: necessary
    processes: [exponential_loss, degradation]

entities:
  algae: producer
  daphnia: grazer
  nitrate: nutrient
  sun: light
