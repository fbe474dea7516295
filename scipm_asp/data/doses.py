"""Dose rows to doses and infusions. The reserved columns mean what they do in NONMEM."""

from typing import NamedTuple

import numpy as np

from scipm_asp.data.rows import ExperimentRows, Indices, Mask
from scipm_asp.data.types import Doses, Floats, Integers, Signal
from scipm_asp.errors import InputError
from scipm_asp.library.types import Dose, Variable

MAX_DOSES = 100_000  # that ADDL may add to one experiment
_UNEVEN = 2.0  # samples, unlike regular doses, have gaps that differ by more than this factor


class DoseRows(NamedTuple):
    """An experiment's doses by state. `given` marks the dose rows, and `turn` is as in `Experiment`."""

    doses: dict[str, Doses]
    infusions: dict[str, Signal]
    given: Mask
    turn: Integers


@np.errstate(over="ignore")  # Times and rates that overflow are refused below.
def read_doses(rows: ExperimentRows, states: dict[str, Variable]) -> DoseRows:
    """The doses of those `states` whose dose column the table has."""
    dosed = {name: v.dose for name, v in states.items() if v.dose and v.dose.column in rows.columns.named}
    amounts = {name: _amounts(rows, name, dose) for name, dose in dosed.items()}
    given = np.zeros(len(rows.time), bool)
    if not dosed and not rows.columns.reserved:
        return DoseRows({}, {}, given, given.astype(np.int32))
    for amount in amounts.values():
        given |= amount != 0
    _check_events(rows, states, given, bool(dosed))
    for dose in dosed.values():
        unclaimed = (np.nan_to_num(rows.numbers(rows.columns.named[dose.column])) != 0) & ~given
        cause = f"no variable takes this dose in '{dose.column}', as none has its CMT"
        rows.refuse(unclaimed, cause, f"Give a state 'dose: {{column: {dose.column}, compartment: CMT}}'.")
    before = np.append(0, np.cumsum(given) * ("EVID" in rows.columns.reserved)).astype(np.int32)

    def dose_rows_until(end: Indices, time: Floats) -> Integers:
        return before[end] - before[np.searchsorted(rows.time, time)]

    turn = dose_rows_until(np.arange(len(given)), rows.time)
    doses, infusions = {}, {}
    for name, dose in dosed.items():
        if not amounts[name].any():
            continue
        source, time, added = _with_repeats(rows, amounts[name] != 0)
        amount, rate = amounts[name][source], _rates(rows, dose, amounts[name])[source]
        own_turn = np.where(added, dose_rows_until(np.searchsorted(rows.time, time, "right"), time), turn[source])
        if (bolus := np.flatnonzero(rate == 0)).size:
            bolus = bolus[np.lexsort((amount[bolus], own_turn[bolus], time[bolus]))]
            doses[name] = Doses(time[bolus], amount[bolus], own_turn[bolus])
        end = _rounded(time + np.divide(amount, rate, out=np.zeros(len(rate)), where=rate > 0))
        for at in np.flatnonzero(~np.isfinite(2 * end) | ~np.isfinite(2 * time) | (rate > 0) & (end <= time))[:1]:
            cause = "the time or the duration of this dose is too large or too small to compute with"
            raise InputError(cause, rows.where(source[at]), "Check its time, amount and rate.")
        if (slow := rate > 0).any():
            infusions[name] = _summed(time[slow], end[slow], rate[slow])
    return DoseRows(doses, infusions, given, turn)


def _amounts(rows: ExperimentRows, state: str, dose: Dose) -> Floats:
    """What each row gives to the state, or 0."""
    column = rows.columns.named[dose.column]
    amount, title = np.nan_to_num(rows.numbers(column)), rows.title(column)
    if dose.compartment is not None and "CMT" not in rows.columns.reserved:
        cause = f"no column 'CMT', which says which doses go to {state}"
        raise InputError(cause, rows.table.where(), "Add it, or remove 'compartment' from the dose.")
    if "CMT" in rows.columns.reserved:
        labels = rows.table.labels(rows.columns.reserved["CMT"])
        compartment = np.array([labels[row].casefold() for row in rows.rows])
        if dose.compartment is not None:
            amount = np.where(compartment == dose.compartment.casefold(), amount, 0.0)
        else:
            rows.refuse(
                (amount != 0) & (compartment != compartment[(amount != 0).argmax()]),
                f"the doses in '{title}' have more than one CMT, but all would go to {state}",
                f"Give each dosed state 'dose: {{column: {dose.column}, compartment: CMT}}'.",
            )
    rows.refuse((amount != 0) & np.isinf(rows.time), "a dose cannot be given at time inf", "Give it a finite time.")
    if "EVID" not in rows.columns.reserved:
        _refuse_copied_amounts(rows, amount, title)
    return amount


def _refuse_copied_amounts(rows: ExperimentRows, amount: Floats, title: str) -> None:
    """An amount that is copied to each sample's row describes the experiment, and is not a dose at each sample."""
    mend = f"Write each dose in one row only. For a single dose at the start, use 'initial: {title}'."
    at, gaps = np.flatnonzero((amount != 0) & rows.measured), np.diff(rows.time[np.isfinite(rows.time)])
    copied = np.zeros(len(amount), bool)
    copied[at[1:]] = (np.diff(rows.time[at]) == 0) & (np.diff(amount[at]) == 0)
    rows.refuse(copied, f"replicates repeat the dose in '{title}', so it may be one dose or several", mend)
    if len(at) == len(amount) and gaps.size and np.ptp(amount) == 0 and gaps.max() > _UNEVEN * gaps.min():
        cause = f"'{title}' is {amount[0]:g} at every sample of '{rows.name}', which would be {len(at)} doses"
        raise InputError(cause, rows.where(1), f"{mend} If each is a dose, give the doses rows of their own.")


def _check_events(rows: ExperimentRows, states: dict[str, Variable], given: Mask, dosed: bool) -> None:
    """Refuse the events that a library cannot express, and doses that nothing would take."""
    cause = "a dose at steady state (SS) cannot be expressed"
    rows.refuse(rows.reserved("SS") != 0, cause, "Write out the earlier doses, for example with ADDL and II.")
    if "EVID" not in rows.columns.reserved:
        return
    event, later = rows.reserved("EVID"), np.arange(len(given)) > 0
    cause = "a reset (EVID 3 or 4) cannot be expressed"
    rows.refuse(np.isin(event, (3, 4)) & later, cause, "Number the occasions in a column, and add it with --by.")
    # nlmixr writes a bolus into compartment N as 100 N + 1.
    is_dose = np.isin(event, (1, 4)) | ((event > 100) & (event < 10_000) & (event % 100 == 1))
    other = ~is_dose & ~np.isin(event, (0, 2, 3))
    cause = f"EVID {event[other.argmax()]:g} cannot be expressed"
    rows.refuse(other, cause, "Use 0 for a measurement, 1 for a dose (with RATE if infused), and 2 for other rows.")
    cause = "this row has an amount, but its EVID says that it is no dose"
    rows.refuse(given & ~is_dose, cause, "Give the dose a row of its own, with EVID 1.")
    if not dosed:
        # A library may take the first dose as an initial value.
        first = (rows.time == rows.time[0]) & any(not isinstance(v.initial, float | None) for v in states.values())
        lost = is_dose & (~first | (rows.reserved("RATE") != 0) | (rows.reserved("ADDL") != 0))
        rows.refuse(lost, "this row is a dose, but no variable takes doses", "Give a state 'dose: AMT' in the library.")


def _rates(rows: ExperimentRows, dose: Dose, amount: Floats) -> Floats:
    """Each row's rate of infusion, or 0 for a dose that is given at once."""
    stated = rows.columns.named.get(dose.rate or "")
    rate = rows.reserved("RATE") if stated is None else np.nan_to_num(rows.numbers(stated))
    duration, given = rows.reserved("DUR") + rows.reserved("TINF"), amount != 0
    rows.refuse(
        given & ((duration < 0) | (rate < 0) & (duration == 0)),
        "a negative RATE or duration asks for a fitted infusion, which cannot be expressed",
        "Give the rate as an amount per unit of time, or write the infusion as a process with 'when'.",
    )
    rate = np.where(given & (rate <= 0) & (duration > 0), amount / np.where(duration > 0, duration, 1), rate)
    rows.refuse((amount < 0) & (rate != 0), "a negative amount cannot be infused", "Remove its rate.")
    return rate


def _with_repeats(rows: ExperimentRows, given: Mask) -> tuple[Indices, Floats, Mask]:
    """The row and the time of every dose, and whether ADDL added it."""
    more, interval = rows.reserved("ADDL") * given, rows.reserved("II")
    rows.refuse((more < 0) | (more % 1 != 0), "ADDL must be a whole number from 0", "It counts the further doses.")
    rows.refuse((more > 0) & (interval <= 0), "ADDL needs a positive II", "II is the time between the doses.")
    cause = f"ADDL adds more than the limit of {MAX_DOSES:,} doses to one experiment"
    rows.refuse(np.cumsum(np.minimum(more, MAX_DOSES + 1)) > MAX_DOSES, cause, "Write so many as one infusion.")
    source = np.repeat(np.arange(len(given)), more.astype(int) + given)
    number = np.arange(len(source)) - np.searchsorted(source, source)
    time = rows.time[source]
    return source, np.where(number > 0, _rounded(time + number * interval[source]), time), number > 0


def _rounded(times: Floats) -> Floats:
    """Computed times as a person would write them, so that 3 * 0.1 meets a sample at 0.3."""
    return np.array([float(f"{time:.14g}") for time in times.tolist()])


def _summed(begin: Floats, end: Floats, rate: Floats) -> Signal:
    """The total rate of infusions that may overlap. It opens with a 0, since a signal keeps its first value before."""
    time, place = np.unique(np.concatenate([begin, end]), return_inverse=True)
    total = np.cumsum(np.bincount(place, np.concatenate([rate, -rate])))
    running = np.cumsum(np.bincount(place, np.repeat([1, -1], len(rate))))
    earlier = time[0] - max(1.0, abs(time[0]))
    return Signal(np.append(earlier, time), np.append(0.0, np.where(running > 0, total, 0.0)), True)
