description: >-
  Nutrients, phytoplankton and zooplankton in a well-mixed water body, optionally driven by light and temperature.
  All plankton share one unit of biomass, and temperature is in °C.

entity_types:
  nutrient:
    description: A dissolved nutrient.
    variables:
      c: {unit: nutrient, description: Concentration}
    parameters:
      content: {unit: nutrient/biomass, description: Fix it at 1 if biomass is measured as this nutrient}
      recycled: {range: [0, 1], description: The share of the nutrient in lost biomass that dissolves again}
  phytoplankton:
    description: A primary producer.
    variables:
      c: {unit: biomass, description: Concentration}
      supply: {combine: min, default: 1, description: Limitation by the scarcest nutrient (Liebig's law)}
      conditions: {combine: product, default: 1, description: The effect of light and temperature on growth}
      production: {unit: biomass/time}
      losses: {unit: biomass/time, description: What dies}
  zooplankton:
    description: A grazer.
    variables:
      c: {unit: biomass, description: Concentration}
      conditions: {combine: product, default: 1, description: The effect of temperature on grazing}
      losses: {unit: biomass/time, description: What dies or is eaten but not assimilated}
    parameters:
      efficiency: {range: [0.01, 1], description: The share of its food that is assimilated}
  light:
    description: Irradiance, from the column 'light'.
    variables:
      level: {input: light, unit: light}
  temperature:
    description: Water temperature, from the column 'temperature'.
    variables:
      level: {input: temperature, unit: °C}

processes:
  growth:
    description: Production at a top rate, scaled by nutrients, light and temperature.
    relates: {P: phytoplankton}
    parameters:
      rate: {unit: 1/time}
    equations:
      - P.production = rate * P.supply * P.conditions * P.c
      - d[P.c] = P.production
  uptake:
    description: Production draws the nutrient down.
    relates: {P: phytoplankton, N: nutrient}
    equations:
      - d[N.c] = -N.content * P.production
  monod_limitation:
    description: Growth saturates with the nutrient.
    relates: {P: phytoplankton, N: nutrient}
    parameters:
      half: {unit: nutrient}
    equations:
      - P.supply = N.c / (half + N.c)
  sigmoid_limitation:
    description: Growth saturates with the nutrient, and all but stops when it is scarce.
    relates: {P: phytoplankton, N: nutrient}
    parameters:
      half: {unit: nutrient}
    equations:
      - P.supply = N.c^2 / (half^2 + N.c^2)
  light_saturation:
    description: Growth saturates with light.
    relates: {P: phytoplankton, L: light}
    parameters:
      half: {unit: light}
    equations:
      - P.conditions = L.level / (half + L.level)
  light_inhibition:
    description: Growth peaks at the best light and falls in brighter light (Steele).
    relates: {P: phytoplankton, L: light}
    parameters:
      best: {unit: light}
    equations:
      - P.conditions = L.level / best * exp(1 - L.level / best)
  warming:
    description: Growth or grazing is q10 times as fast for every 10 °C above 20 °C.
    relates: {X: [phytoplankton, zooplankton], T: temperature}
    parameters:
      q10: [1, 4]
    equations:
      - X.conditions = q10^((T.level - 20) / 10)

  linear_grazing:
    description: Intake in proportion to food.
    relates: {Z: zooplankton, P: phytoplankton}
    parameters:
      clearance: {unit: 1/(biomass time)}
    equations:
      - eaten = clearance * Z.conditions * Z.c * P.c
      - d[P.c] = -eaten
      - d[Z.c] = Z.efficiency * eaten
      - Z.losses = (1 - Z.efficiency) * eaten
  saturating_grazing:
    description: Intake saturates with food (Holling type II).
    relates: {Z: zooplankton, P: phytoplankton}
    parameters:
      top: {unit: 1/time}
      half: {unit: biomass}
    equations:
      - eaten = top * Z.conditions * Z.c * P.c / (half + P.c)
      - d[P.c] = -eaten
      - d[Z.c] = Z.efficiency * eaten
      - Z.losses = (1 - Z.efficiency) * eaten
  sigmoid_grazing:
    description: Intake saturates, and scarce food is mostly overlooked (Holling type III).
    relates: {Z: zooplankton, P: phytoplankton}
    parameters:
      top: {unit: 1/time}
      half: {unit: biomass}
    equations:
      - eaten = top * Z.conditions * Z.c * P.c^2 / (half^2 + P.c^2)
      - d[P.c] = -eaten
      - d[Z.c] = Z.efficiency * eaten
      - Z.losses = (1 - Z.efficiency) * eaten

  linear_mortality:
    description: Death, respiration and sinking at a constant rate.
    relates: {X: [phytoplankton, zooplankton]}
    parameters:
      rate: {unit: 1/time}
    equations:
      - d[X.c] = -rate * X.c
      - X.losses = rate * X.c
  quadratic_mortality:
    description: Losses that rise with crowding, as from aggregation, viruses or unmodelled predators.
    relates: {X: [phytoplankton, zooplankton]}
    parameters:
      rate: {unit: 1/(biomass time)}
    equations:
      - d[X.c] = -rate * X.c^2
      - X.losses = rate * X.c^2
  recycling:
    description: A share of the nutrient in lost biomass dissolves again at once.
    relates: {X: [phytoplankton, zooplankton], N: nutrient}
    equations:
      - d[N.c] = N.recycled * N.content * X.losses
  mixing:
    description: Exchange with deep or inflowing water.
    relates: {N: nutrient}
    parameters:
      rate: {unit: 1/time}
      deep: {unit: nutrient}
    equations:
      - d[N.c] = rate * (deep - N.c)

constraints:
  budget:
    description: Every producer grows, and every flow of biomass carries every nutrient.
    type: necessary
    processes: growth(P), uptake(P, N), recycling(X, N)
  nutrient_response:
    description: A producer responds to each nutrient in one way.
    type: exactly-one
    processes: monod_limitation(P, N), sigmoid_limitation(P, N)
  light_response:
    description: A producer responds to light in one way, or not at all.
    type: at-most-one
    processes: light_saturation(P), light_inhibition(P)
  grazing:
    description: A grazer eats a producer in one way, or not at all.
    type: at-most-one
    processes: linear_grazing(Z, P), saturating_grazing(Z, P), sigmoid_grazing(Z, P)
  mortality:
    description: Each population has one law of loss.
    type: exactly-one
    processes: linear_mortality(X), quadratic_mortality(X)
