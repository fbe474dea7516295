description: >-
  One compartment or two, after a bolus and two infusions in NONMEM's layout? The data are synthetic, from distribution
  and first_order_elimination.

include: [pharmacokinetics]

entities:
  DV:                           # compared with the column 'DV', and dosed from 'AMT' and 'RATE'
    type: plasma_dosed
    variables: {c: {noise: lognormal}}
  body: tissue                  # hidden

derived:
  clearance: {formula: first_order_elimination(DV).ke * DV.volume, unit: l/h}
  elimination_half_life: {formula: log(2) / first_order_elimination(DV).ke, unit: h}
