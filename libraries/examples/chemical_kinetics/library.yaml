description: >-
  By which steps does A become C? The data are synthetic, from A <-> B and 2 B -> C.

include: [chemical_kinetics]
max_processes: 3

processes:                      # null leaves a bundled process out
  autocatalysis: null
  michaelis_menten: null
  association: null
  dissociation: null
  decay: null

constraints:
  stable_product:
    type: forbidden
    processes:                  # an entity that starts in upper case goes in quotes
      - conversion("C", _)
      - dimerisation("C", _)

entities:                       # each is compared with the column of its name
  A: species
  B: species
  C: species
