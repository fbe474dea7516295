"""One system that holds a structure and the instances that could be added to it, each behind a factor: its gate."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from graphlib import TopologicalSorter

from scipm_asp.dynamics.system import System, reads
from scipm_asp.expressions.algebra import ONE, add, mul, sub
from scipm_asp.expressions.tree import symbol
from scipm_asp.library.types import Parameter
from scipm_asp.structure import Instance, Structure


def gate(instance: Instance) -> str:
    """The name of an instance's gate, which no library can give to a parameter."""
    return f"{instance}.<gate>"


def gated(
    system: Callable[[Structure], System], structure: Structure, instances: Iterable[Instance]
) -> tuple[System, dict[Instance, set[str]]]:
    """The gated system, and for each instance that has a gate the algebraic quantities that it changes.

    With the gates of its own instances at 1 and the others at 0, it is the structure's system. With one gate the other
    way round, it is that of the structure with that instance dropped or added.

    Args:
        system: Gives a structure's system.
        structure: The structure.
        instances: Those that should get a gate, whether in the structure or not. One with events gets none.
    """
    base, changed = system(structure), dict[Instance, set[str]]()
    terms = {state: list(own) for state, own in base.terms.items()}
    formulas, parameters = dict(base.formulas), dict(base.parameters)
    inputs, constants = set(base.inputs), set(base.constants)
    for instance in instances:
        other, factor = system(Structure(set(structure) ^ {instance})), symbol(gate(instance))
        if other.events != base.events:
            continue
        held = instance in structure
        for state, own in (base if held else other).terms.items():
            terms[state] = [term for term in terms[state] if term.instance != instance]
            terms[state] += (t._replace(expression=mul(factor, t.expression)) for t in own if t.instance == instance)
        changed[instance] = {
            name for name in base.formulas if other.formulas.get(name, base.formulas[name]) is not base.formulas[name]
        }
        for name, formula in other.formulas.items():
            if name in changed[instance]:
                formulas[name] = add(
                    formulas[name], mul(sub(ONE, factor) if held else factor, sub(formula, base.formulas[name]))
                )
            formulas.setdefault(name, formula)
        parameters |= other.parameters | {gate(instance): Parameter(0.0, 1.0)}
        inputs.update(other.inputs)
        constants.update(other.constants)
    order = TopologicalSorter({name: [n for n in reads(own) if n in formulas] for name, own in formulas.items()})
    return replace(
        base,
        terms={state: tuple(own) for state, own in terms.items()},
        formulas={name: formulas[name] for name in order.static_order()},
        parameters=dict(sorted(parameters.items())),
        inputs=tuple(sorted(inputs)),
        constants=tuple(sorted(constants)),
    ), changed
