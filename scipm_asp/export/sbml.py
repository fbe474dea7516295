"""A model and one experiment as SBML Level 3: states are species, and each instance's terms are reactions."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from scipm_asp.data.types import Floats, Signal
from scipm_asp.dynamics.system import reads
from scipm_asp.errors import InputError
from scipm_asp.export.portable import Identifiers, guarded, integrable
from scipm_asp.expressions.algebra import ZERO
from scipm_asp.expressions.text import ATOM, PLAIN, Dialect, Form, to_text
from scipm_asp.expressions.tree import COMPARISONS, Expr, apply, walk
from scipm_asp.results.cases import Case, cases
from scipm_asp.results.model import Model
from scipm_asp.results.notation import has_roots, signed

try:
    import libsbml
except ImportError as error:
    mend = "Install it with: pip install python-libsbml"
    raise InputError("exporting SBML needs libSBML, which is the extra 'sbml'", mend=mend) from error

# The words that libSBML reads as constants, and the identifiers that every export uses.
_RESERVED = ["time", "pi", "avogadro", "exponentiale", "true", "false", "inf", "infinity", "nan", "notanumber"]
_RESERVED += ["t", "medium", "next_knot", "real_power"]
_FORMULA = Dialect(
    {**PLAIN.forms}
    | {op: Form(f"{op}({{}}, {{}})") for op in ("and", "or", "pow")}
    | {
        "not": Form("not({})"),
        "log": Form("ln({})"),
        "sqrt": Form("sqrt(max({}, 0))"),
        "root": Form("real_power({}, {})"),
        "if": Form("piecewise({1}, {0}, {2})"),
        "neg": Form("(-{})", needs=(ATOM,)),
    },
    repr,
)


def _math(formula: str) -> Any:
    tree = libsbml.parseL3Formula(formula)
    if tree is None:
        raise RuntimeError(libsbml.getLastParseL3Error())
    return tree


def _describe(part: Any, identifier: str, name: str, *notes: str) -> None:
    def legible(text: str) -> str:
        return "".join(c if c.isprintable() else " " for c in text)  # XML has no way to write control characters

    part.setId(identifier)
    part.setName(legible(name))
    if paragraphs := "".join(f"<p>{escape(legible(note))}</p>" for note in notes if note):
        part.setNotes(f'<body xmlns="http://www.w3.org/1999/xhtml">{paragraphs}</body>')


def _by_time(knots: Sequence[float], pieces: Sequence[str]) -> str:
    """The formula that is `pieces[k]` before `knots[k]`, as a binary search, since inputs can have thousands."""
    if not knots:
        return pieces[0]
    k = len(knots) // 2
    early, late = _by_time(knots[:k], pieces[: k + 1]), _by_time(knots[k + 1 :], pieces[k + 1 :])
    return early if early == late else f"piecewise({early}, time < {knots[k]!r}, {late})"


def _input(signal: Signal, start: float) -> str:
    knots, levels = (signal.time - start).tolist(), signal.value.tolist()
    slopes = (np.diff(signal.value) / np.diff(signal.time) * (not signal.hold)).tolist() + [0.0]
    pieces = [
        f"{level!r} + {slope!r} * (time - {knot!r})" if slope else repr(level)
        for knot, level, slope in zip(knots, levels, slopes, strict=True)
    ]
    return _by_time(knots, [pieces[0] if signal.hold else repr(levels[0]), *pieces])


class _Writer:
    def __init__(self, model: Model, case: Case) -> None:
        self.document = libsbml.SBMLDocument(3, 2)
        self._sbml, self._model, self._experiment = self.document.createModel(), model, case.experiment
        self._system, self._variables = integrable(model, [case]), model.prepared.problem.library.variables
        self._identifiers = Identifiers(_RESERVED)
        self._ids = {"t": "t"} | self._identifiers.of_system(self._system, model)
        self._head()
        self._quantities()
        self._reactions()
        self._restarts()

    def _formula(self, expression: Expr) -> str:
        return to_text(guarded(expression), self._ids.__getitem__, _FORMULA)

    def _head(self) -> None:
        model, experiment = self._model, self._experiment
        _describe(
            self._sbml,
            self._identifiers.new(f"model_{model.structure.id}"),
            str(model.structure),
            f"Fitted by scipm-asp, with error {model.error:.6g} ({model.prepared.problem.loss}) over all experiments.",
            f"Initial values and inputs are those of the experiment '{experiment.name}'.",
            f"SBML time counts from the experiment's start, {experiment.start!r}. The data's own time is t.",
        )
        medium = self._sbml.createCompartment()
        medium.setId("medium")
        medium.setSize(1)
        medium.setSpatialDimensions(3)
        medium.setConstant(True)
        if has_roots(self._system):
            function = self._sbml.createFunctionDefinition()
            _describe(function, "real_power", "real_power", "Under a fractional power, a negative base counts as 0.")
            function.setMath(_math("lambda(x, y, piecewise(x, y == floor(y), max(x, 0))^y)"))

    def _label(self, part: Any, name: str) -> None:
        known = self._variables.get(name) or self._system.parameters.get(name)
        notes = (known.description, known.unit and f"Unit: {known.unit}") if known else ()
        _describe(part, self._ids[name], name, *notes)

    def _quantities(self) -> None:
        system, experiment = self._system, self._experiment
        for state in system.states:
            self._label(species := self._sbml.createSpecies(), state)
            species.setCompartment("medium")
            species.setInitialAmount(experiment.initial[state])
            species.setHasOnlySubstanceUnits(True)
            species.setBoundaryCondition(False)
            species.setConstant(False)
        for name in system.parameters:
            self._label(parameter := self._sbml.createParameter(), name)
            parameter.setValue(self._model.values.parameters[name])
            parameter.setConstant(True)
        formulas = {"t": f"time + {float(experiment.start)!r}"}
        formulas |= {name: _input(experiment.inputs[name], experiment.start) for name in system.inputs}
        formulas |= {name: self._formula(formula) for name, formula in system.formulas.items()}
        for name, formula in formulas.items():
            self._label(parameter := self._sbml.createParameter(), name)
            parameter.setConstant(False)
            rule = self._sbml.createAssignmentRule()
            rule.setVariable(self._ids[name])
            rule.setMath(_math(formula))

    def _reactions(self) -> None:
        """An instance's terms that differ only in sign are one reaction, from the losing states to the gaining."""
        flows = defaultdict(list)
        for state, terms in self._system.terms.items():
            for term in terms:
                loses, size = signed(term.expression)
                flows[term.instance, apply("if", term.when, size, ZERO) if term.when else size].append((state, loses))
        for (instance, rate), parties in flows.items():
            reaction = self._sbml.createReaction()
            description = self._model.prepared.problem.library.processes[instance.process].description
            _describe(reaction, self._identifiers.new(str(instance)), str(instance), description)
            reaction.setReversible(True)  # nothing says that the rate stays positive
            for state, loses in parties:
                party = reaction.createReactant() if loses else reaction.createProduct()
                party.setSpecies(self._ids[state])
                party.setStoichiometry(1)
                party.setConstant(True)
            for name in reads(rate):
                if name in self._system.terms and name not in dict(parties):
                    reaction.createModifier().setSpecies(self._ids[name])
            reaction.createKineticLaw().setMath(_math(self._formula(rate)))

    def _event(self, trigger: str, note: str) -> Any:
        event = self._sbml.createEvent()
        _describe(event, self._identifiers.new("restart"), "restart", note)
        event.setUseValuesFromTriggerTime(True)
        event.createTrigger().setMath(_math(trigger))
        event.getTrigger().setInitialValue(True)
        event.getTrigger().setPersistent(True)
        return event

    def _knots(self) -> Floats:
        knots = np.unique(np.concatenate([[], *(self._experiment.inputs[name].time for name in self._system.inputs)]))
        return knots[knots > self._experiment.start] - self._experiment.start

    def _restarts(self) -> None:
        """Events that change no quantity of the model, but keep an integrator from stepping over a brief pulse."""
        system = self._system
        for node in walk([*system.formulas.values(), *system.rates.values()]):
            if node.op in COMPARISONS and "t" in reads(node) and not system.upstream(reads(node)).states:
                for side in ">", "<":
                    trigger = side.join(f" ({self._formula(arg)}) " for arg in node.args)
                    self._event(trigger, "Stops the integrator where a condition on time changes.")
        if knots := self._knots().tolist():
            parameter = self._sbml.createParameter()
            _describe(parameter, "next_knot", "next_knot", "The SBML time of the inputs' next row.")
            parameter.setValue(knots[0])
            parameter.setConstant(False)
            step = self._event("time >= next_knot", "Stops the integrator at each row of the inputs.")
            step = step.createEventAssignment()
            step.setVariable("next_knot")
            middles = [(early + late) / 2 for early, late in zip(knots, knots[1:], strict=False)]
            step.setMath(_math(_by_time(middles, [*map(repr, knots[1:]), "1e300"])))


def sbml(model: Model, experiment: int | str | None) -> str:
    """The model with the initial values and inputs of an experiment, by default the first."""
    return libsbml.writeSBMLToString(_Writer(model, cases(model, experiment)[0]).document)
