description: >-
  Which genes switch which on or off. Each gene has one level of expression, and its regulators multiply its rate of
  synthesis by Hill functions.

entity_types:
  gene:
    description: A gene, with its transcript or protein as one level.
    variables:
      level: {unit: level}
      regulation: {combine: product, default: 1, description: The share of its top rate at which the gene is expressed}
  signal:
    description: An inducer or other outside signal, from the column 'signal', held between rows.
    variables:
      level: {input: signal, interpolate: hold, unit: level}

processes:
  expression:
    description: Regulated synthesis, and first-order decay or dilution.
    relates: {G: gene}
    parameters:
      synthesis: {unit: level/time}
      decay: {unit: 1/time}
    equations:
      - d[G.level] = synthesis * G.regulation - decay * G.level
  leak:
    description: Synthesis that no regulator can switch off.
    relates: {G: gene}
    parameters:
      rate: {unit: level/time}
    equations:
      - d[G.level] = rate
  activates:
    description: The first switches the second on.
    relates: {R: [gene, signal], G: gene}
    parameters: &hill
      half: {unit: R.level, description: The regulator's level at half effect}
      hill: {range: [1, 6], description: How steep the switch is}
    equations:
      - bound = (R.level / half)^hill
      - G.regulation = bound / (1 + bound)
  represses:
    description: The first switches the second off.
    relates: {R: [gene, signal], G: gene}
    parameters: *hill
    equations:
      - G.regulation = 1 / (1 + (R.level / half)^hill)
  activates_itself:
    description: Positive feedback of a gene on its own synthesis.
    relates: {G: gene}
    parameters: &own_hill
      <<: *hill
      half: {unit: level, description: The gene's level at half effect}
    equations:
      - bound = (G.level / half)^hill
      - G.regulation = bound / (1 + bound)
  represses_itself:
    description: Negative feedback of a gene on its own synthesis.
    relates: {G: gene}
    parameters: *own_hill
    equations:
      - G.regulation = 1 / (1 + (G.level / half)^hill)

constraints:
  expressed:
    description: Every gene is made and decays.
    type: necessary
    processes: expression(G)
  one_effect:
    description: A regulator has one effect on a gene, or none.
    type: at-most-one
    processes: activates(R, G), represses(R, G)
  one_feedback:
    description: A gene has one effect on itself, or none.
    type: at-most-one
    processes: activates_itself(G), represses_itself(G)
