description: >-
  One compartment or two, after an oral dose? The data are synthetic, from first_order_absorption, distribution and
  first_order_elimination.

include: [pharmacokinetics]

entities:
  gut: depot                    # starts with the amount in the column 'dose'
  conc: plasma                  # compared with the column 'conc'
  body: tissue                  # hidden
