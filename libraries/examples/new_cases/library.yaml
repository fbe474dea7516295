description: >-
  How does an infection spread, and what share of cases is reported? The data are synthetic weekly counts, from infection,
  removal and reporting.

include: [epidemics]
start: 0                        # the first row counts the cases since day 0

processes:                      # null leaves a bundled process out
  power_infection: null

entities:
  S:
    type: susceptible
    variables: {n: {initial: 50000}}
  I: infectious                 # hidden
  cases:                        # compared with the column 'cases'
    type: reported
    variables: {n: {noise: poisson}}

derived:
  reproduction_number: 50000 * infection(S, I).beta / removal(I).gamma
  infectious_period: {formula: 1 / removal(I).gamma, unit: day}
