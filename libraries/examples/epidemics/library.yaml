description: >-
  Does immunity last? The data are synthetic, from infection, recovery and waning_immunity.

include: [epidemics]

entities:                       # each is compared with the column of its name
  S: susceptible
  I: infectious
  R: recovered
