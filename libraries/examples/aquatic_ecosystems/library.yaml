description: >-
  What shapes a plankton bloom in a mesocosm? The data are synthetic, from monod_limitation, light_saturation,
  saturating_grazing and linear_mortality.

include: [aquatic_ecosystems]

processes:                      # null leaves a bundled process out
  mixing: null
  quadratic_mortality: null

entities:                       # each is compared with the column of its name
  nitrate:
    type: nutrient
    parameters: {content: 1}    # the plankton are measured as nitrogen
  diatoms: phytoplankton
  copepods: zooplankton
  sun: light                    # driven by the column 'light'
