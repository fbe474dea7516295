description: >-
  Reactions among measured species in a closed, well-stirred vessel at constant temperature, all in one molar unit.
  The space grows fast with the number of species, so set max_processes and forbid what chemistry rules out.

entity_types:
  species:
    description: A chemical species.
    variables:
      c: {unit: concentration}

processes:
  conversion:
    description: A -> B, first order. A reversible step is two instances.
    relates: {A: species, B: species}
    parameters:
      k: {unit: 1/time}
    equations:
      - d[A.c] = -k * A.c
      - d[B.c] = k * A.c
  dimerisation:
    description: 2 A -> B, second order.
    relates: {A: species, B: species}
    parameters:
      k: {unit: 1/(A.c time)}
    equations:
      - rate = k * A.c^2
      - d[A.c] = -2 * rate
      - d[B.c] = rate
  autocatalysis:
    description: A + B -> 2 B.
    relates: {A: species, B: species}
    parameters:
      k: {unit: 1/(concentration time)}
    equations:
      - rate = k * A.c * B.c
      - d[A.c] = -rate
      - d[B.c] = rate
  michaelis_menten:
    description: A -> B, through an enzyme or a surface that saturates.
    relates: {A: species, B: species}
    parameters:
      vmax: {unit: A.c/time}
      km: {unit: A.c}
    equations:
      - rate = vmax * A.c / (km + A.c)
      - d[A.c] = -rate
      - d[B.c] = rate
  association:
    description: A + B -> C.
    relates: {A: species, B: species, C: species}
    symmetric: [A, B]
    parameters:
      k: {unit: 1/(concentration time)}
    equations:
      - rate = k * A.c * B.c
      - d[A.c] = -rate
      - d[B.c] = -rate
      - d[C.c] = rate
  dissociation:
    description: C -> A + B.
    relates: {C: species, A: species, B: species}
    symmetric: [A, B]
    parameters:
      k: {unit: 1/time}
    equations:
      - rate = k * C.c
      - d[C.c] = -rate
      - d[A.c] = rate
      - d[B.c] = rate
  decay:
    description: A -> products that are not measured, first order.
    relates: {A: species}
    parameters:
      k: {unit: 1/time}
    equations:
      - d[A.c] = -k * A.c

constraints:
  one_rate_law:
    description: One species turns into another by one rate law, or not at all.
    type: at-most-one
    processes: conversion(A, B), dimerisation(A, B), autocatalysis(A, B), michaelis_menten(A, B)

rules: |
  % What a reaction makes of the species in each of its roles, or uses up if the number is negative.
  stoichiometry(conversion, 1, -1).        stoichiometry(conversion, 2, 1).
  stoichiometry(dimerisation, 1, -2).      stoichiometry(dimerisation, 2, 1).
  stoichiometry(autocatalysis, 1, -1).     stoichiometry(autocatalysis, 2, 1).
  stoichiometry(michaelis_menten, 1, -1).  stoichiometry(michaelis_menten, 2, 1).
  stoichiometry(association, 1, -1).       stoichiometry(association, 2, -1).  stoichiometry(association, 3, 1).
  stoichiometry(dissociation, 1, -1).      stoichiometry(dissociation, 2, 1).  stoichiometry(dissociation, 3, 1).

  % A reaction whose species all have a trait `formula` must keep the atoms of each element, and the charge.
  #defined composition/3.
  reaction_makes((Process, Entities), Role, Element, Number * Count) :-
      fills((Process, Entities), Role, Species), stoichiometry(Process, Role, Number),
      composition(Species, Element, Count).
  reaction_lacks_formula((Process, Entities)) :-
      fills((Process, Entities), Role, Species), stoichiometry(Process, Role, _), not composition(Species, _, _).
  reaction_unbalanced(Reaction, Element) :-
      reaction_makes(Reaction, _, Element, _), not reaction_lacks_formula(Reaction),
      #sum { Atoms, Role : reaction_makes(Reaction, Role, Element, Atoms) } != 0.
  :- chosen(Reaction), reaction_unbalanced(Reaction, Element).
