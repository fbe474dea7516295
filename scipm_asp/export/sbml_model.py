"""A model as SBML Level 3, for no one experiment: states are species, and each instance's terms are reactions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from scipm_asp.data.sizes import DataSizes
from scipm_asp.dynamics.protocol import total
from scipm_asp.dynamics.system import System, reads
from scipm_asp.dynamics.timeline import infusion
from scipm_asp.errors import InputError
from scipm_asp.exchange.functions import REAL_POWER
from scipm_asp.export.portable import Identifiers, ordinary, quantities
from scipm_asp.export.si_units import in_base_units
from scipm_asp.expressions.algebra import ONE, ZERO, mul
from scipm_asp.expressions.text import ATOM, PLAIN, Dialect, Form, to_text
from scipm_asp.expressions.tree import Expr, apply, symbol
from scipm_asp.library.units import TIME, Powers, parse_unit, product, unit_text
from scipm_asp.results.model import Model
from scipm_asp.results.notation import signed

try:
    import libsbml
except ImportError as error:
    mend = "Install it with: pip install python-libsbml"
    raise InputError("exporting SBML needs libSBML, which is the extra 'sbml'", mend=mend) from error

# The words that libSBML reads as constants, and the identifiers that every export uses.
RESERVED = ["time", "pi", "avogadro", "exponentiale", "true", "false", "inf", "infinity", "nan", "notanumber"]
RESERVED += ["t", "medium", "real_power"]
_FORMULA = Dialect(
    {**PLAIN.forms}
    | {op: Form(f"{op}({{}}, {{}})") for op in ("and", "or", "pow", "real_power")}
    | {
        "not": Form("not({})"),
        "log": Form("ln({})"),
        "sqrt": Form("sqrt(max({}, 0))"),
        "if": Form("piecewise({1}, {0}, {2})"),
        "neg": Form("(-{})", needs=(ATOM,)),
    },
    repr,
)


def describe(part: Any, identifier: str, name: str, *notes: str) -> None:
    """Give a part of a model its id, its name, and a paragraph for each note. Names and notes may be any text."""

    def legible(text: str) -> str:
        return "".join(c if c.isprintable() else " " for c in text)  # XML has no way to write control characters

    part.setId(identifier)
    part.setName(legible(name))
    if paragraphs := "".join(f"<p>{escape(legible(note))}</p>" for note in notes if note):
        part.setNotes(f'<body xmlns="http://www.w3.org/1999/xhtml">{paragraphs}</body>')


class SbmlModel:
    """A `document` with the units, states, parameters, formulas, initial formulas, reactions and events of a `system`.

    Inputs, data columns and grouped parameters are parameters without a value, and states have no initial amount.
    `sbml` is the document's model, `ids` maps names to ids, and `identifiers` hands out further ids. Some names
    may bring their `own_ids`. The equations read the time under the id `time`.
    """

    def __init__(
        self,
        model: Model,
        system: System,
        notes: Sequence[str] = (),
        time: str = "time",
        own_ids: Mapping[str, str] = {},
    ) -> None:
        self.document = libsbml.SBMLDocument(3, 2)
        self.sbml, self._model, self._system = self.document.createModel(), model, system
        problem = model.prepared.problem
        self._library, self._sizes = problem.library, DataSizes(problem.library, problem.data)
        self._variables, self._unit_ids = problem.library.variables, dict[str, str]()
        self.identifiers = Identifiers([*RESERVED, *own_ids.values()])
        self.ids = {"t": time} | self.identifiers.of_names(quantities(system)) | dict(own_ids)
        how = "Scored at its guesses" if problem.guesses_only else "Fitted"
        origin = f"{how} by scipm-asp, with error {model.error:.6g} (loss {problem.loss}) over all experiments."
        describe(self.sbml, self.identifiers.new(f"model_{model.structure.id}"), str(model.structure), origin, *notes)
        self.time_unit = self._sizes.header_unit(TIME)
        if (factors := in_base_units(self.time_unit or {})) and [own.kind for own in factors] == ["second"]:
            self.sbml.setTimeUnits(self._unit(self.time_unit))
        self._quantities()
        self._reactions()
        self._events()

    def formula(self, expression: Expr) -> str:
        """An expression in libSBML's syntax for Level 3."""
        return to_text(ordinary(expression), self.ids.__getitem__, _FORMULA)

    def math(self, formula: Expr | str) -> Any:
        """The tree for an expression, or for a text in libSBML's syntax."""
        text = formula if isinstance(formula, str) else self.formula(formula)
        if "real_power(" in text and not self.sbml.getFunctionDefinition("real_power"):
            function = self.sbml.createFunctionDefinition()
            describe(function, "real_power", "real_power", "Under a fractional power, a negative base counts as 0.")
            function.setMath(self.math(REAL_POWER))
        if (tree := libsbml.parseL3Formula(text)) is None:
            raise RuntimeError(libsbml.getLastParseL3Error())
        return tree

    def parameter(self, name: str, note: str = "", unit: Powers | None = None) -> Any:
        """A new parameter that may vary. It gets an id if its name has none."""
        self.ids[name] = self.ids.get(name) or self.identifiers.new(name)
        parameter = self.sbml.createParameter()
        parameter.setUnits(self._label(parameter, name, note, unit))
        parameter.setConstant(False)
        return parameter

    def rule(self, name: str, formula: Expr | str) -> None:
        """Make a parameter follow a formula."""
        self.sbml.getParameter(self.ids[name]).setConstant(False)
        rule = self.sbml.createAssignmentRule()
        rule.setVariable(self.ids[name])
        rule.setMath(self.math(formula))

    def reaction(self, name: str, note: str, rate: Expr, parties: Sequence[tuple[str, bool]]) -> None:
        """A new reaction. Each of the `parties` is a state, and whether it loses what the `rate` gives."""
        reaction = self.sbml.createReaction()
        describe(reaction, self.identifiers.new(name), name, note)
        reaction.setReversible(True)  # nothing says that the rate stays positive
        for state, loses in parties:
            party = reaction.createReactant() if loses else reaction.createProduct()
            party.setSpecies(self.ids[state])
            party.setStoichiometry(1)
            party.setConstant(True)
        for read in reads(ordinary(rate)):
            if read in self._system.terms and read not in dict(parties):
                reaction.createModifier().setSpecies(self.ids[read])
        reaction.createKineticLaw().setMath(self.math(rate))

    def event(
        self, name: str, note: str, trigger: Expr | str, assignments: Sequence[tuple[str, Expr | str]] = ()
    ) -> Any:
        """A new event. It does not fire for a `trigger` that holds from the start."""
        event = self.sbml.createEvent()
        describe(event, self.identifiers.new(name), name, note)
        event.setUseValuesFromTriggerTime(False)  # events of one moment build on each other
        event.createTrigger().setMath(self.math(trigger))
        event.getTrigger().setInitialValue(True)
        event.getTrigger().setPersistent(True)
        for target, value in assignments:
            assignment = event.createEventAssignment()
            assignment.setVariable(self.ids[target])
            assignment.setMath(self.math(value))
        return event

    def infusion(self, state: str) -> None:
        """A new parameter for the rate at which doses flow into a state, and the reaction for that flow."""
        self.parameter(infusion(state), "The rate at which doses flow in.")
        rate = mul(self._system.dose_factors.get(state, ONE), symbol(infusion(state)))
        self.reaction(f"infusion({state})", "", rate, [(state, False)])

    def total(self, name: str, pace: Expr = ONE) -> None:
        """A new parameter that is the integral of a variable, times `pace`."""
        note = f"The integral of {name} since the start. Each measurement is its rise since the one before."
        rate, time = self.unit_of(name), self.time_unit
        self.parameter(total(name), note, rate and time and product([(rate, 1), (time, 1)])).setValue(0)
        rule = self.sbml.createRateRule()
        rule.setVariable(self.ids[total(name)])
        rule.setMath(self.math(mul(pace, symbol(name))))

    def unit_of(self, name: str) -> Powers | None:
        if name in self._variables:
            return self._sizes.unit_of(name)
        stated = self._system.parameters.get(name)
        unit = parse_unit(stated.unit) if stated and stated.unit.strip() else None
        if unit and TIME in unit and self.time_unit:
            return parse_unit(unit_text(unit).replace(TIME, f"({unit_text(self.time_unit)})"))
        return unit

    def _unit(self, unit: Powers | None) -> str:
        """The id of a unit's definition, or "" if SBML has no way to write it."""
        if unit is None or (factors := in_base_units(unit)) is None:
            return ""
        text = unit_text(unit) or "1"
        if text not in self._unit_ids:
            definition = self.sbml.createUnitDefinition()
            self._unit_ids[text] = self.identifiers.new("unit " + text.replace("/", " per "))
            describe(definition, self._unit_ids[text], text)
            for factor in factors:
                part = definition.createUnit()
                part.setKind(libsbml.UnitKind_forName(factor.kind))
                part.setExponent(float(factor.exponent))
                part.setScale(factor.scale)
                part.setMultiplier(factor.multiplier)
        return self._unit_ids[text]

    def _label(self, part: Any, name: str, note: str = "", unit: Powers | None = None) -> str:
        """Describe a quantity, and give the id of its unit. A unit that has none becomes a note."""
        known, unit = self._variables.get(name) or self._system.parameters.get(name), unit or self.unit_of(name)
        written, defined = unit_text(unit or {}) or (known.unit if known else ""), self._unit(unit)
        notes = note, known.description if known else "", f"Unit: {written}" if written and not defined else ""
        describe(part, self.ids[name], name, *notes)
        return defined

    def _quantities(self) -> None:
        system, medium = self._system, self.sbml.createCompartment()
        medium.setId("medium")
        medium.setSize(1)
        medium.setSpatialDimensions(3)
        medium.setUnits("dimensionless")
        medium.setConstant(True)
        for state in system.states:
            species = self.sbml.createSpecies()
            species.setSubstanceUnits(self._label(species, state))
            species.setCompartment("medium")
            species.setHasOnlySubstanceUnits(True)
            species.setBoundaryCondition(False)
            species.setConstant(False)
        if len(units := {species.getSubstanceUnits() for species in self.sbml.getListOfSpecies()}) == 1:
            self.sbml.setExtentUnits(units.pop())
        for name in [*system.parameters, *system.constants, *system.inputs]:
            parameter = self.parameter(name)
            parameter.setConstant(name not in system.inputs)
            if name in self._model.values.parameters:
                parameter.setValue(self._model.values.parameters[name])
        for name, formula in system.formulas.items():
            self.parameter(name)
            self.rule(name, formula)
        for state, formula in system.initial.items():
            assignment = self.sbml.createInitialAssignment()
            assignment.setSymbol(self.ids[state])
            assignment.setMath(self.math(formula))

    def _reactions(self) -> None:
        """An instance's terms that differ only in sign are one reaction, from the losing states to the gaining."""
        flows = defaultdict(list)
        for state, terms in self._system.terms.items():
            for term in terms:
                loses, size = signed(term.expression)
                flows[term.instance, apply("if", term.when, size, ZERO) if term.when else size].append((state, loses))
        for (instance, rate), parties in flows.items():
            self.reaction(str(instance), self._library.processes[instance.process].description, rate, parties)

    def _events(self) -> None:
        events = self._system.events
        for place, own in enumerate(events):
            note = self._library.processes[own.instance.process].description
            event = self.event(str(own.instance), note, own.when, own.assignments)
            event.createPriority().setMath(self.math(str(len(events) - place)))
