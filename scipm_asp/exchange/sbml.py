"""An SBML file to a reaction network.

A species' state is what its id means in formulas: a concentration, or an amount if it has only substance units.
"""

import io
import math
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import libsbml

from scipm_asp.errors import InputError, Location, unknown
from scipm_asp.exchange.events import SbmlEvent, add_events
from scipm_asp.exchange.functions import as_condition, as_number
from scipm_asp.exchange.mathml import MathReader
from scipm_asp.exchange.network import TIME, Change, Network, NetworkEvent, Reaction, check_names, check_size
from scipm_asp.expressions.algebra import ONE, ZERO, add, mul, neg
from scipm_asp.expressions.tree import Expr, apply, names, number, substitute, symbol, walk
from scipm_asp.files import read_text

MAX_BYTES = 50_000_000
MAX_NESTING = 2_000  # libSBML recurses, and would crash far past this
# SBML's rules on metaids, SBO terms, unit names, annotations and notes, none of which changes an equation.
_HARMLESS_ERRORS = {*range(10307, 10310), 10311, *range(10401, 10405), *range(10801, 10806)}


def read_sbml(path: Path) -> Network:
    """The network of an SBML file of Level 2 or 3. What it cannot hold is refused by name."""
    text = re.sub(r"\A\s*<\?xml[^>]*\?>", '<?xml version="1.0" encoding="UTF-8"?>', read_text(path, MAX_BYTES))
    _check_nesting(text, Location(str(path)))
    document = libsbml.readSBMLFromString(text)
    for error in map(document.getError, range(document.getNumErrors())):
        matters = error.getPackage() in ("core", "") and error.getErrorId() not in _HARMLESS_ERRORS
        if error.isFatal() or (error.isError() and matters):
            cause = " ".join(error.getMessage().split())
            raise InputError(f"invalid SBML: {cause}", Location(str(path), error.getLine() or None))
    if document.getModel() is None:
        raise InputError("the SBML file has no model", Location(str(path)))
    return _Reader(document, str(path)).read()


def _check_nesting(text: str, where: Location) -> None:
    depth = 0
    with suppress(ElementTree.ParseError):  # libSBML says what is wrong
        for event, element in ElementTree.iterparse(io.StringIO(text), ("start", "end")):
            element.clear()
            if (depth := depth + (1 if event == "start" else -1)) > MAX_NESTING:
                raise InputError(f"XML elements are nested past the limit of {MAX_NESTING:,} levels", where)


def _value(value: float, is_set: bool) -> Expr | None:
    return number(value) if is_set and math.isfinite(value) else None


class _Reader:
    def __init__(self, document: Any, file: str) -> None:
        self.document, self.model, self.file = document, document.getModel(), file
        self.math = MathReader(self.model)
        self.network = Network(self.model.getName() or self.model.getId())
        self.formulas: list[tuple[Expr, Location]] = []
        self.concentrations: dict[str, str] = {}  # the compartment of each state that is a concentration

    def read(self) -> Network:
        self._refuse_unsupported()
        self._quantities()
        self._rules()
        for species in self.model.getListOfSpecies():
            self._volume(species)
        for reaction in self.model.getListOfReactions():
            self._reaction(reaction)
        events = self._events()
        self._rates_that_are_read()
        add_events(self.network, events, self.concentrations)
        known = set(self.network.ids)
        for formula, where in self.formulas:
            check_names(formula, known, where)
            check_size(formula, where)
        return self.network

    def _where(self, element: Any) -> Location:
        return Location(self.file, element.getLine() or None)

    def _refuse(self, what: str, element: Any) -> InputError:
        return InputError(f"{what} is not supported", self._where(element))

    def _refuse_unsupported(self) -> None:
        for plugin in map(self.model.getPlugin, range(self.model.getNumPlugins())):
            package = plugin.getPackageName()
            if package == "comp" and not plugin.getNumSubmodels():
                continue  # Antimony declares it in every model
            if self.document.getLevel() > 2 and self.document.getPackageRequired(package):
                raise self._refuse(f"the SBML package '{package}'", self.document)
        for constraint in self.model.getListOfConstraints():
            raise self._refuse("an SBML constraint", constraint)

    def _formula(self, element: Any, local: dict[str, Expr] | None = None) -> Expr:
        where = self._where(element)
        if element.getMath() is None:
            raise InputError(f"this <{element.getElementName()}> has no formula", where)
        formula = substitute(self.math.read(element.getMath(), where), local or {})
        self.formulas.append((formula, where))
        return formula

    def _declare(self, element: Any, value: Expr | None, name: str | None = None) -> None:
        name = name or element.getId()
        if name in self.network.places:
            raise InputError(f"the id '{name}' is also used at {self.network.places[name]}", self._where(element))
        self.network.initial[name], self.network.places[name] = value, self._where(element)
        if element.getName() != element.getId():
            self.network.titles[name] = element.getName()

    def _quantities(self) -> None:
        for species in self.model.getListOfSpecies():
            if self.model.getCompartment(species.getCompartment()) is None:
                raise unknown("compartment", species.getCompartment(), (), self._where(species))
            amount = _value(species.getInitialAmount(), species.isSetInitialAmount())
            concentration = _value(species.getInitialConcentration(), species.isSetInitialConcentration())
            volume = symbol(species.getCompartment())
            if self._is_amount(species):
                self._declare(species, amount or (concentration and mul(concentration, volume)))
            else:
                self._declare(species, concentration or (amount and _divided(amount, volume)))
        for compartment in self.model.getListOfCompartments():
            self._declare(compartment, _value(compartment.getSize(), compartment.isSetSize()) or ONE)
        for parameter in self.model.getListOfParameters():
            self._declare(parameter, _value(parameter.getValue(), parameter.isSetValue()))
        for reaction in self.model.getListOfReactions():
            for reference in (*reaction.getListOfReactants(), *reaction.getListOfProducts()):
                if self._has_own_value(reference):
                    self._declare(reference, _value(reference.getStoichiometry(), reference.isSetStoichiometry()))

    def _has_own_value(self, reference: Any) -> bool:
        return reference.isSetId() and reference.getLevel() > 2

    def _is_amount(self, species: Any) -> bool:
        dimensions = self.model.getCompartment(species.getCompartment()).getSpatialDimensionsAsDouble()
        return species.getHasOnlySubstanceUnits() or dimensions == 0

    def _target(self, name: str, element: Any) -> str:
        if name in self.network.rules and name not in self.network.amounts:
            raise InputError(f"'{name}' is set here, but it has an assignment rule", self._where(element))
        if name not in self.network.places:
            raise unknown("id", name, self.network.places, self._where(element))
        return name

    def _rules(self) -> None:
        network = self.network
        for assignment in self.model.getListOfInitialAssignments():
            network.initial[self._target(assignment.getSymbol(), assignment)] = as_number(self._formula(assignment))
        for rule in self.model.getListOfRules():
            if rule.isAlgebraic():
                raise self._refuse("an algebraic rule", rule)
            name = self._target(rule.getVariable(), rule)
            if name in network.rates:
                raise InputError(f"'{name}' has two rules", self._where(rule))
            (network.rates if rule.isRate() else network.rules)[name] = as_number(self._formula(rule))
            if rule.isAssignment():
                del network.initial[name]

    def _volume(self, species: Any) -> None:
        """Keep a species' amount the same when its compartment changes."""
        network, name, compartment = self.network, species.getId(), species.getCompartment()
        if name in network.rules:
            return
        state, volume = name, symbol(compartment)
        if self._is_amount(species):
            pass
        elif compartment in network.rules and name not in network.rates:
            state, initial = f"{name}.amount", network.initial.pop(name)
            network.initial[state], network.places[state] = initial and mul(initial, volume), network.places[name]
            network.rules[name], network.amounts[name] = _divided(symbol(state), volume), (state, compartment)
        else:
            self.concentrations[name] = compartment
            if compartment in network.rates and name not in network.rates:
                network.rates[name] = neg(_divided(mul(symbol(name), network.rates[compartment]), volume))
        if not (species.getBoundaryCondition() or species.getConstant()):
            network.species.add(state)

    def _reaction(self, reaction: Any) -> None:
        name, law = reaction.getId(), reaction.getKineticLaw()
        if reaction.getFast():
            raise self._refuse(f"the fast reaction '{name}'", reaction)
        if law is None:
            raise InputError(f"the reaction '{name}' has no kinetic law", self._where(reaction))
        self._declare(reaction, None)
        del self.network.initial[name]
        local = {}
        for parameter in map(law.getParameter, range(law.getNumParameters())):
            local[parameter.getId()] = own = symbol(f"{name}.{parameter.getId()}")
            self._declare(parameter, _value(parameter.getValue(), parameter.isSetValue()), own.name)
        net: dict[str, Expr] = defaultdict(lambda: ZERO)
        for sign, references in (neg(ONE), reaction.getListOfReactants()), (ONE, reaction.getListOfProducts()):
            for reference in references:
                if self.model.getSpecies(species := reference.getSpecies()) is None:
                    raise unknown("species", species, self.network.species, self._where(reference))
                net[species] = add(net[species], mul(sign, self._stoichiometry(reference)))
        changes = [self._change(self.model.getSpecies(species), amount) for species, amount in net.items()]
        rate = as_number(self._formula(law, local))
        self.network.reactions.append(Reaction(name, rate, tuple(filter(None, changes))))

    def _stoichiometry(self, reference: Any) -> Expr:
        if self._has_own_value(reference):
            return symbol(reference.getId())
        if reference.isSetStoichiometryMath():
            return as_number(self._formula(reference.getStoichiometryMath()))
        return _value(reference.getStoichiometry() / reference.getDenominator(), True) or ONE

    def _change(self, species: Any, amount: Expr) -> Change | None:
        name = species.getId()
        if species.getBoundaryCondition() or species.getConstant() or amount is ZERO:
            return None
        if self.model.getRuleByVariable(name) is not None:
            raise InputError(f"both a rule and a reaction change '{name}'", self._where(species))
        if factor := species.getConversionFactor() or self.model.getConversionFactor():
            amount = mul(amount, symbol(factor))
            self.formulas.append((amount, self._where(species)))
        state = self.network.amounts[name][0] if name in self.network.amounts else name
        return Change(state, amount, self.concentrations.get(name))

    def _rates_that_are_read(self) -> None:
        """A reaction's id stands for its rate."""
        read = set(names(*(formula for formula, _ in self.formulas)))
        self.network.rules |= {found.id: found.rate for found in self.network.reactions if found.id in read}

    def _events(self) -> list[SbmlEvent]:
        elements = sorted(self.model.getListOfEvents(), key=self._priority, reverse=True)
        return [self._event(element, place) for place, element in enumerate(elements, 1)]

    def _priority(self, event: Any) -> float:
        priority = self._formula(event.getPriority()) if event.isSetPriority() else ZERO
        if priority.op != "number":
            raise self._refuse(f"a formula as the priority of the event '{event.getId()}'", event)
        return priority.value

    def _event(self, element: Any, place: int) -> SbmlEvent:
        name, trigger = element.getId() or f"event{place}", element.getTrigger()
        if element.isSetDelay() and self._formula(element.getDelay()) is not ZERO:
            raise self._refuse(f"the delay of the event '{name}'", element)
        if trigger is None:
            raise InputError(f"the event '{name}' has no trigger", self._where(element))
        values = {
            self._target(own.getVariable(), own): as_number(self._formula(own))
            for own in element.getListOfEventAssignments()
        }
        event = NetworkEvent(self._trigger(element), values, not trigger.getInitialValue())
        return SbmlEvent(name, event, element.getUseValuesFromTriggerTime(), trigger.getPersistent())

    def _trigger(self, event: Any) -> Expr:
        """An integrator would step over a condition that holds for an instant only."""
        when = as_condition(self._formula(event.getTrigger()))
        if when.op == "eq" and TIME in when.args:
            when = apply("ge", *sorted(when.args, key=lambda side: side is not TIME))
        if any(node.op == "eq" and TIME.name in self.network.reads(node) for node in walk([when])):
            raise self._refuse(f"an equality of times within the trigger of the event '{event.getId()}'", event)
        return when


def _divided(a: Expr, b: Expr) -> Expr:
    return a if a is ZERO else apply("div", a, b)
