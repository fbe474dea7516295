description: >-
  Terms from no field in particular, for when there is no theory yet: polynomials to degree three, saturating terms,
  sines and cosines of angles. Each is added to the rate of its first entity, with a coefficient of either sign.

entity_types:
  variable:
    description: A measured quantity.
    variables: [x]
  angle:
    description: A measured quantity in radians, which has a sine and a cosine too.
    variables: [x]
  driver:
    description: An outside influence, from the column 'driver'.
    variables:
      x: {input: driver}

processes:
  constant:
    description: A constant rate.
    relates: {X: &measured [variable, angle]}
    parameters:
      c: &rate {range: [auto, auto], unit: X.x/time}
    equations:
      - d[X.x] = c
  linear:
    description: A rate in proportion to one quantity.
    relates: {X: *measured, A: &any [variable, angle, driver]}
    distinct: false
    parameters:
      c: {range: [auto, auto], unit: X.x/(A.x time)}
    equations:
      - d[X.x] = c * A.x
  quadratic:
    description: A square, or a product of two quantities.
    relates: {X: *measured, A: *any, B: *any}
    distinct: false
    symmetric: [A, B]
    parameters:
      c: {range: [auto, auto], unit: X.x/(A.x B.x time)}
    equations:
      - d[X.x] = c * A.x * B.x
  cubic:
    description: A product of three quantities, which need not differ.
    relates: {X: *measured, A: *any, B: *any, C: *any}
    distinct: false
    symmetric: [A, B, C]
    parameters:
      c: {range: [auto, auto], unit: X.x/(A.x B.x C.x time)}
    equations:
      - d[X.x] = c * A.x * B.x * C.x
  saturating:
    description: A rate that rises with one quantity and levels off (Michaelis-Menten, Monod).
    relates: {X: *measured, A: *any}
    distinct: false
    parameters:
      c: *rate
      half: &half {unit: A.x, description: The size of A at half effect}
    equations:
      - d[X.x] = c * A.x / (half + abs(A.x))
  sigmoid:
    description: A rate that starts slowly and levels off (a Hill function with exponent 2).
    relates: {X: *measured, A: *any}
    distinct: false
    parameters:
      c: *rate
      half: *half
    equations:
      - d[X.x] = c * A.x^2 / (half^2 + A.x^2)
  saturating_product:
    description: A rate that levels off with the second entity and is in proportion to the third.
    relates: {X: *measured, A: *any, B: *any}
    distinct: false
    parameters:
      c: {range: [auto, auto], unit: X.x/(B.x time)}
      half: *half
    equations:
      - d[X.x] = c * B.x * A.x / (half + abs(A.x))
  sine:
    description: The sine of an angle.
    relates: {X: *measured, A: angle}
    distinct: false
    parameters:
      c: *rate
    equations:
      - d[X.x] = c * sin(A.x)
  cosine:
    description: The cosine of an angle.
    relates: {X: *measured, A: angle}
    distinct: false
    parameters:
      c: *rate
    equations:
      - d[X.x] = c * cos(A.x)
