description: >-
  Which equation does a swinging pendulum follow, given no physics? The data are synthetic, from a sine of the angle and
  friction that is linear in the speed.

include: [generic_terms]
max_processes: 3

processes:                      # null leaves a bundled process out
  quadratic: null
  cubic: null
  sigmoid: null
  saturating_product: null

constraints:
  definition:                   # the speed is the angle's rate of change
    type: necessary
    processes: linear(angle, speed)

rules: |
  % No other term changes the angle.
  :- uses(P, angle).
  :- uses(P, angle, A), (P, A) != (linear, speed).

entities:                       # each is compared with the column of its name
  angle: angle                  # in radians
  speed: variable
