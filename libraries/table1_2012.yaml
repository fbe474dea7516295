description: >-
  Table 1 of "Discovering Constraints for Inductive Process Modeling", with its two producers and two grazers. The paper
  prints three of the equations, and the rest are the textbook forms. It is for counting and for learning constraints:
  G.gr sums over a grazer's prey, so each prey loses the whole sum. To fit data, use population_dynamics.

entity_types:
  producer:
    variables: [c]
  grazer:
    variables: [c, gr]
    parameters: {ef: [0.001, 0.8], max_gr: [0.0001, 1]}

processes:
  exponential_growth:
    description: Growth at a constant rate per head.
    relates: {P: producer}
    parameters: {gr: [0, 3]}
    equations:
      - d[P.c, t, 1] = gr * P.c
  logistic_growth:
    description: Growth that slows with crowding.
    relates: {P: producer}
    parameters: {gr: [0, 3], crowding: [0, 0.1]}
    equations:
      - d[P.c, t, 1] = gr * P.c * (1 - crowding * P.c)
  exponential_loss:
    description: Death at a constant rate per head.
    relates: {G: grazer}
    parameters: {rate: [0, 2]}
    equations:
      - d[G.c, t, 1] = -rate * G.c
  grazing:
    description: Moves biomass from producer to grazer at the grazer's rate gr.
    relates: {G: grazer, P: producer}
    equations:
      - d[G.c, t, 1] = G.ef * G.gr * G.c
      - d[P.c, t, 1] = -1 * G.gr * G.c
  lotka_volterra:
    description: A grazing rate in proportion to food.
    relates: {G: grazer, P: producer}
    equations:
      - G.gr = G.max_gr * P.c
  generalized_gause:
    description: A grazing rate that rises as a power of food.
    relates: {G: grazer, P: producer}
    parameters: {power: [0, 1]}
    equations:
      - G.gr = G.max_gr * P.c ^ power
  holling_type_1:
    description: A grazing rate in proportion to food, up to a cap.
    relates: {G: grazer, P: producer}
    parameters: {cap: [1, 1000]}
    equations:
      - G.gr = G.max_gr * min(P.c, cap)
  holling_type_3:
    description: A sigmoid grazing rate.
    relates: {G: grazer, P: producer}
    parameters: {half: [1, 1000]}
    equations:
      - G.gr = G.max_gr * P.c^2 / (half^2 + P.c^2)
  ivlev:
    description: A grazing rate that approaches its ceiling exponentially.
    relates: {G: grazer, P: producer}
    parameters: {delta: [0, 1]}
    equations:
      - G.gr = G.max_gr * (1 - exp(-delta * P.c))
  monod:
    description: A grazing rate that saturates with food.
    relates: {G: grazer, P: producer}
    parameters: {half: [1, 1000]}
    equations:
      - G.gr = G.max_gr * P.c / (half + P.c)
  ratio_dependent_2:
    description: A grazing rate that saturates with food per grazer.
    relates: {G: grazer, P: producer}
    parameters: {half: [0.01, 100]}
    equations:
      - G.gr = G.max_gr * P.c / (half * G.c + P.c)

constraints:
  loss_requirement:
    type: necessary
    processes: exponential_loss(G)
  grazing_requirement:
    type: necessary
    processes: grazing(G, _)
  grazing_alternatives:
    type: exactly-one
    processes: [lotka_volterra(G, P), generalized_gause(G, P), holling_type_1(G, P), holling_type_3(G, P),
                ivlev(G, P), monod(G, P), ratio_dependent_2(G, P)]

entities:
  p1: producer
  p2: producer
  g1: grazer
  g2: grazer
