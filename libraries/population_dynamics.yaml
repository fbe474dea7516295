description: >-
  Growth, competition and predation. Each functional response moves its own flux, so a prey loses exactly what is eaten
  of it, however many prey a predator has.

entity_types:
  prey:
    description: A population that grows by itself. Use it for a single species too.
    variables:
      c: {unit: prey, description: Abundance or density}
  predator:
    description: A population that declines unless it eats.
    variables:
      c: {unit: predators, description: Abundance or density}
    parameters:
      efficiency: {unit: predators/prey, description: At most 1 if both are in the same unit of mass}

processes:
  exponential_growth:
    description: Growth at a constant rate per head.
    relates: {P: prey}
    parameters:
      r: {unit: 1/time}
    equations:
      - d[P.c] = r * P.c
  logistic_growth:
    description: Growth per head falls linearly to zero at the carrying capacity.
    relates: {P: prey}
    parameters:
      r: {unit: 1/time}
      capacity: {unit: prey}
    equations:
      - d[P.c] = r * P.c * (1 - P.c / capacity)
  theta_logistic_growth:
    description: Logistic growth whose crowding sets in early (theta below 1) or late (above 1).
    relates: {P: prey}
    parameters:
      r: {unit: 1/time}
      capacity: {unit: prey}
      theta: [0.1, 10]
    equations:
      - d[P.c] = r * P.c * (1 - (P.c / capacity)^theta)
  allee_growth:
    description: Logistic growth that is also slow when the population is sparse (a weak Allee effect).
    relates: {P: prey}
    parameters:
      r: {unit: 1/time}
      capacity: {unit: prey}
      sparse: {unit: prey, description: The abundance at which growth is halved}
    equations:
      - d[P.c] = r * P.c * (1 - P.c / capacity) * P.c / (sparse + P.c)
  competition:
    description: The first population holds back the second.
    relates: {A: prey, B: prey}
    parameters:
      strength: {unit: 1/(A.c time)}
    equations:
      - d[B.c] = -strength * A.c * B.c

  exponential_loss:
    description: Death at a constant rate per head.
    relates: {G: predator}
    parameters:
      rate: {unit: 1/time}
    equations:
      - d[G.c] = -rate * G.c
  quadratic_loss:
    description: Death per head rises in proportion to abundance.
    relates: {G: predator}
    parameters:
      rate: {unit: 1/(predators time)}
    equations:
      - d[G.c] = -rate * G.c^2

  lotka_volterra:
    description: Intake in proportion to prey (Holling type I, with no ceiling).
    relates: {G: predator, P: prey}
    parameters:
      attack: {unit: 1/(predators time)}
    equations:
      - eaten = attack * G.c * P.c
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten
  monod:
    description: Intake saturates with prey (Holling type II).
    relates: {G: predator, P: prey}
    parameters:
      top: {unit: prey/(predators time)}
      half: {unit: prey}
    equations:
      - eaten = top * G.c * P.c / (half + P.c)
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten
  sigmoid:
    description: Intake saturates, and scarce prey are mostly overlooked (Holling type III).
    relates: {G: predator, P: prey}
    parameters:
      top: {unit: prey/(predators time)}
      half: {unit: prey}
    equations:
      - eaten = top * G.c * P.c^2 / (half^2 + P.c^2)
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten
  ivlev:
    description: Intake approaches its ceiling exponentially.
    relates: {G: predator, P: prey}
    parameters:
      top: {unit: prey/(predators time)}
      scale: {unit: prey}
    equations:
      - eaten = top * G.c * (1 - exp(-P.c / scale))
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten
  ratio_dependent:
    description: Intake saturates with prey per predator (Arditi-Ginzburg).
    relates: {G: predator, P: prey}
    parameters:
      top: {unit: prey/(predators time)}
      half: {unit: prey/predators}
    equations:
      - eaten = top * G.c * P.c / (half * G.c + P.c)
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten
  beddington:
    description: Intake saturates with prey, and predators get in each other's way (Beddington-DeAngelis).
    relates: {G: predator, P: prey}
    parameters:
      top: {unit: prey/(predators time)}
      half: {unit: prey}
      interference: {unit: prey/predators}
    equations:
      - eaten = top * G.c * P.c / (half + P.c + interference * G.c)
      - d[P.c] = -eaten
      - d[G.c] = G.efficiency * eaten

constraints:
  growth:
    description: Each prey has one growth law.
    type: exactly-one
    processes: exponential_growth(P), logistic_growth(P), theta_logistic_growth(P), allee_growth(P)
  loss:
    description: Each predator has one law of loss.
    type: exactly-one
    processes: exponential_loss(G), quadratic_loss(G)
  response:
    description: A predator eats a prey in one way, or not at all.
    type: at-most-one
    processes: lotka_volterra(G, P), monod(G, P), sigmoid(G, P), ivlev(G, P), ratio_dependent(G, P), beddington(G, P)
