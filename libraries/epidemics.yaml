description: >-
  An outbreak in a closed population, with one entity for each compartment: SI, SIS, SIR, SIRS and SEIR models, with
  several laws of transmission. The data are how many are in a compartment, or new cases, all in one unit.

entity_types:
  susceptible:
    description: Those who can be infected. They need not be counted.
    variables:
      n: {initial: [0, auto], unit: people}
  exposed:
    description: Those infected but not yet infectious. They need not be counted.
    variables:
      n: {initial: [0, auto], unit: people}
  infectious:
    description: Those who pass the infection on. They need not be counted.
    variables:
      n: {initial: [0, auto], unit: people}
      onsets: {default: 0, unit: people/time, description: The rate at which people become infectious}
  recovered:
    description: Those who are counted as no longer taking part, whether immune, isolated or dead.
    variables:
      n: {unit: people}
  reported:
    description: The new cases that were reported since the previous row, or since the start.
    variables:
      n: {accumulate: true, unit: people/time}
    parameters:
      fraction: {range: [0, 1], description: The share of all cases that is reported}

processes:
  infection:
    description: Mass action. For the usual beta S I / N, multiply this beta by the size of the population.
    relates: {S: susceptible, I: infectious}
    parameters:
      beta: {unit: 1/(S.n time)}
    equations:
      - cases = beta * S.n * I.n
      - d[S.n] = -cases
      - d[I.n] = cases
      - I.onsets = cases
  saturating_infection:
    description: Contacts fall as more people are ill (Capasso-Serio).
    relates: {S: susceptible, I: infectious}
    parameters:
      beta: {unit: 1/(S.n time)}
      half: {unit: people, description: The number infectious at which contacts are halved}
    equations:
      - cases = beta * S.n * I.n / (1 + I.n / half)
      - d[S.n] = -cases
      - d[I.n] = cases
      - I.onsets = cases
  power_infection:
    description: Uneven mixing, with cases rising as a power of the number infectious.
    relates: {S: susceptible, I: infectious}
    parameters:
      beta: {unit: 1/(people^power time)}
      power: [0.3, 2]
    equations:
      - cases = beta * S.n * I.n^power
      - d[S.n] = -cases
      - d[I.n] = cases
      - I.onsets = cases
  latent_infection:
    description: Mass action, with a latent period of mean 1/onset before a case becomes infectious.
    relates: {S: susceptible, E: exposed, I: infectious}
    parameters:
      beta: {unit: 1/(S.n time)}
      onset: {unit: 1/time}
    equations:
      - cases = beta * S.n * I.n
      - d[S.n] = -cases
      - d[E.n] = cases - onset * E.n
      - d[I.n] = onset * E.n
      - I.onsets = onset * E.n
  recovery:
    description: The infectious pass into a counted compartment.
    relates: {I: infectious, R: recovered}
    parameters:
      gamma: {unit: 1/time}
    equations:
      - d[I.n] = -gamma * I.n
      - d[R.n] = gamma * I.n
  removal:
    description: The infectious recover or die without being counted.
    relates: {I: infectious}
    parameters:
      gamma: {unit: 1/time}
    equations:
      - d[I.n] = -gamma * I.n
  recovery_without_immunity:
    description: The infectious become susceptible again.
    relates: {I: infectious, S: susceptible}
    parameters:
      gamma: {unit: 1/time}
    equations:
      - d[I.n] = -gamma * I.n
      - d[S.n] = gamma * I.n
  waning_immunity:
    description: The recovered become susceptible again.
    relates: {R: recovered, S: susceptible}
    parameters:
      rate: {unit: 1/time}
    equations:
      - d[R.n] = -rate * R.n
      - d[S.n] = rate * R.n
  reporting:
    description: A fixed share of cases is reported, at the time when they become infectious.
    relates: {I: infectious, C: reported}
    equations:
      - C.n = C.fraction * I.onsets

constraints:
  transmission:
    description: Each infectious group infects each susceptible group in one way.
    type: exactly-one
    processes: infection(S, I), saturating_infection(S, I), power_infection(S, I), latent_infection(S, I)
  outcome:
    description: A counted compartment of recovered is filled from the infectious.
    type: necessary
    processes: recovery(R)
  surveillance:
    description: Reported cases come from every infectious group.
    type: necessary
    processes: reporting(I, C)
