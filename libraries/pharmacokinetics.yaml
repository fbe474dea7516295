description: >-
  Compartment models of a drug after one dose at time 0, or an infusion. Subjects that are fitted together share their
  parameters.

start: 0

entity_types:
  plasma:
    description: The central compartment, empty at first. Use it with a depot or an infusion.
    variables:
      c: {initial: 0, unit: concentration}
    parameters:
      volume: {range: [0.001, 1e5], unit: dose/concentration, description: Apparent volume (V/F for an oral dose)}
  plasma_bolus:
    description: The central compartment after an intravenous bolus. Its level at time 0 is fitted for each subject.
    variables:
      c: {unit: concentration}
    parameters:
      volume: {range: [0.001, 1e5], unit: dose/concentration, description: Only read if there is a depot or an infusion}
  tissue:
    description: A peripheral compartment that the drug may enter. It is not measured.
    variables:
      c: {initial: 0, unit: concentration, description: Its amount of drug over the central volume}
  depot:
    description: The gut or an injection site, which starts with the amount in the column 'dose'.
    variables:
      amount: {initial: dose, unit: dose}
      transit: {initial: 0, unit: dose, description: The amount on its way under delayed absorption}
  infusion:
    description: A pump, whose rate is in the column 'rate' and is held between rows.
    variables:
      rate: {input: rate, interpolate: hold, unit: dose/time}

processes:
  first_order_absorption:
    description: A constant share of the depot is absorbed per unit of time.
    relates: {D: depot, C: [plasma, plasma_bolus]}
    parameters:
      ka: {range: [0, 100], unit: 1/time}
    equations:
      - d[D.amount] = -ka * D.amount
      - d[C.c] = ka * D.amount / C.volume
  delayed_absorption:
    description: Absorption through one transit compartment, so that it starts slowly.
    relates: {D: depot, C: [plasma, plasma_bolus]}
    parameters:
      ka: {range: [0, 100], unit: 1/time}
    equations:
      - d[D.amount] = -ka * D.amount
      - d[D.transit] = ka * (D.amount - D.transit)
      - d[C.c] = ka * D.transit / C.volume
  inflow:
    description: The pump feeds the central compartment.
    relates: {P: infusion, C: [plasma, plasma_bolus]}
    equations:
      - d[C.c] = P.rate / C.volume
  distribution:
    description: First-order exchange with a peripheral compartment.
    relates: {C: [plasma, plasma_bolus], T: tissue}
    parameters:
      k12: {range: [0, 100], unit: 1/time}
      k21: {range: [0, 100], unit: 1/time}
    equations:
      - flow = k12 * C.c - k21 * T.c
      - d[C.c] = -flow
      - d[T.c] = flow
  first_order_elimination:
    description: Constant clearance, which is ke times the volume.
    relates: {C: [plasma, plasma_bolus]}
    parameters:
      ke: {range: [0, 100], unit: 1/time}
    equations:
      - d[C.c] = -ke * C.c
  saturable_elimination:
    description: Michaelis-Menten elimination.
    relates: {C: [plasma, plasma_bolus]}
    parameters:
      vmax: {range: [0, 1e5], unit: concentration/time}
      km: {range: [0.001, 1e5], unit: concentration}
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
