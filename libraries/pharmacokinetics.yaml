description: >-
  Compartment models of a drug after single or repeated doses, or infusions. Subjects that are fitted together share
  their parameters.

start: 0

entity_types:
  plasma:
    description: The central compartment, empty at first. Use it with a depot or an infusion.
    variables:
      c: {initial: 0, unit: concentration}
    parameters:
      volume: {unit: dose/concentration, description: Apparent volume (V/F for an oral dose)}
  plasma_bolus:
    description: The central compartment after an intravenous bolus. Its level at time 0 is fitted for each subject.
    variables:
      c: {unit: concentration}
    parameters:
      volume: {unit: dose/concentration, description: Only read if there is a depot or an infusion}
  plasma_dosed:
    description: The central compartment, which gets each amount in the column 'AMT', at once or at the rate in 'RATE'.
    variables:
      c: {initial: 0, dose: {column: AMT, factor: 1 / volume}, unit: concentration}
    parameters:
      volume: {unit: dose/concentration}
  tissue:
    description: A peripheral compartment that the drug may enter. It is not measured.
    variables:
      c: {initial: 0, unit: concentration, description: Its amount of drug over the central volume}
  depot:
    description: The gut or an injection site, which starts with the amount in the column 'dose'.
    variables:
      amount: {initial: dose, unit: dose}
      transit: {initial: 0, unit: dose, description: The amount on its way under delayed absorption}
  depot_dosed:
    description: The gut or an injection site, which gets each amount in the column 'AMT'.
    variables:
      amount: {initial: 0, dose: AMT, unit: dose}
      transit: {initial: 0, unit: dose, description: The amount on its way under delayed absorption}
  infusion:
    description: A pump, whose rate is in the column 'rate' and is held between rows.
    variables:
      rate: {input: rate, interpolate: hold, unit: dose/time}

processes:
  first_order_absorption:
    description: A constant share of the depot is absorbed per unit of time.
    relates: {D: [depot, depot_dosed], C: [plasma, plasma_bolus, plasma_dosed]}
    parameters:
      ka: {unit: 1/time}
    equations:
      - d[D.amount] = -ka * D.amount
      - d[C.c] = ka * D.amount / C.volume
  delayed_absorption:
    description: Absorption through one transit compartment, so that it starts slowly.
    relates: {D: [depot, depot_dosed], C: [plasma, plasma_bolus, plasma_dosed]}
    parameters:
      ka: {unit: 1/time}
    equations:
      - d[D.amount] = -ka * D.amount
      - d[D.transit] = ka * (D.amount - D.transit)
      - d[C.c] = ka * D.transit / C.volume
  inflow:
    description: The pump feeds the central compartment.
    relates: {P: infusion, C: [plasma, plasma_bolus, plasma_dosed]}
    equations:
      - d[C.c] = P.rate / C.volume
  distribution:
    description: First-order exchange with a peripheral compartment.
    relates: {C: [plasma, plasma_bolus, plasma_dosed], T: tissue}
    parameters:
      k12: {unit: 1/time}
      k21: {unit: 1/time}
    equations:
      - flow = k12 * C.c - k21 * T.c
      - d[C.c] = -flow
      - d[T.c] = flow
  first_order_elimination:
    description: Constant clearance, which is ke times the volume.
    relates: {C: [plasma, plasma_bolus, plasma_dosed]}
    parameters:
      ke: {unit: 1/time}
    equations:
      - d[C.c] = -ke * C.c
  saturable_elimination:
    description: Michaelis-Menten elimination.
    relates: {C: [plasma, plasma_bolus, plasma_dosed]}
    parameters:
      vmax: {unit: concentration/time}
      km: {unit: concentration}
    equations:
      - d[C.c] = -vmax * C.c / (km + C.c)

constraints:
  absorption:
    description: Each depot empties in one way.
    type: exactly-one
    processes: first_order_absorption(D), delayed_absorption(D)
  pumping:
    description: Each pump is connected.
    type: necessary
    processes: inflow(P)
  elimination:
    description: The drug is eliminated in one way.
    type: exactly-one
    processes: first_order_elimination(C), saturable_elimination(C)
