"""Writes small SBML models and PEtab problems."""

import libsbml
import yaml


def _math(part, formula):
    assert part.setMath(libsbml.parseL3Formula(formula)) == libsbml.LIBSBML_OPERATION_SUCCESS, formula
    return part


def _with(part, **settings):
    for key, value in settings.items():
        getattr(part, f"set{key[0].upper()}{key[1:]}")(value)
    return part


def _reaction(model, name, scheme, law, local=()):
    reaction = _with(model.createReaction(), id=name, reversible=True, fast=False)
    for side, create in zip(scheme.split("->"), (reaction.createReactant, reaction.createProduct), strict=True):
        for term in filter(str.strip, side.split("+")):
            *factor, species = term.split()
            reference = _with(create(), species=species, constant=True, stoichiometry=1.0)
            if factor:
                reference.setId(factor[0]) if factor[0].isalpha() else reference.setStoichiometry(float(factor[0]))
    kinetics = _math(reaction.createKineticLaw(), law)
    for own, value in dict(local).items():
        create = kinetics.createLocalParameter if model.getLevel() > 2 else kinetics.createParameter
        _with(create(), id=own, value=value)


def _event(model, name, trigger, assignments, settings=()):
    settings = {"initial": True, "early": True, "persistent": True} | dict(settings)
    event = _with(model.createEvent(), id=name, useValuesFromTriggerTime=settings["early"])
    _with(_math(event.createTrigger(), trigger), initialValue=settings["initial"], persistent=settings["persistent"])
    for key, create in ("delay", event.createDelay), ("priority", event.createPriority):
        if key in settings:
            _math(create(), settings[key])
    for target, formula in assignments.items():
        _math(_with(event.createEventAssignment(), variable=target), formula)


def sbml(species=(), parameters=(), reactions=(), compartments=(("cell", 1),), level=(3, 2), **more):
    """A model's text. A species is a concentration in the first compartment, or a mapping of libSBML's settings.

    `more` has `functions`, `initial`, `rules`, `rates` and `events` by id.
    """
    document = libsbml.SBMLDocument(*level)
    model = _with(document.createModel(), id="synthetic")
    changing = {
        *more.get("rules", ()),
        *more.get("rates", ()),
        *(x for e in more.get("events", {}).values() for x in e[1]),
    }
    for name, formula in more.get("functions", {}).items():
        _math(_with(model.createFunctionDefinition(), id=name), formula)
    for name, size in dict(compartments).items():
        _with(model.createCompartment(), id=name, size=size, constant=name not in changing, spatialDimensions=3)
    for name, own in dict(species).items():
        settings = {"compartment": next(iter(dict(compartments)))}
        settings |= dict.fromkeys(("hasOnlySubstanceUnits", "boundaryCondition", "constant"), False)
        _with(
            model.createSpecies(),
            id=name,
            **settings | (own if isinstance(own, dict) else {"initialConcentration": own}),
        )
    for name, value in dict(parameters).items():
        _with(
            model.createParameter(), id=name, constant=name not in changing, **{} if value is None else {"value": value}
        )
    for name, formula in more.get("initial", {}).items():
        _math(_with(model.createInitialAssignment(), symbol=name), formula)
    for key, create in ("rules", model.createAssignmentRule), ("rates", model.createRateRule):
        for name, formula in more.get(key, {}).items():
            _math(_with(create(), variable=name), formula)
    for name, reaction in dict(reactions).items():
        _reaction(model, name, *reaction)
    for name, event in more.get("events", {}).items():
        _event(model, name, *event)
    return libsbml.writeSBMLToString(document)


def table(text):
    """Rows with `|` between their cells, as PEtab has them."""
    return "".join("\t".join(map(str.strip, line.split("|"))) + "\n" for line in text.strip().splitlines())


def petab(folder, model, version=1, **tables):
    """Write a problem, with tables named as in the YAML file (`measurement`, ...), and give the path of that file."""
    folder.mkdir(exist_ok=True)
    (folder / "model.xml").write_text(model, encoding="utf-8")
    for kind, text in tables.items():
        (folder / f"{kind}.tsv").write_text(table(text), encoding="utf-8")
    files = {f"{kind}_files": [f"{kind}.tsv"] for kind in tables}
    if version == 1:
        own = {"parameter_file": files.pop("parameter_files")[0], "problems": [files | {"sbml_files": ["model.xml"]}]}
    else:
        own = files | {"model_files": {"model": {"location": "model.xml", "language": "sbml"}}}
    (folder / "problem.yaml").write_text(yaml.dump({"format_version": 1 if version == 1 else "2.0.0"} | own))
    return folder / "problem.yaml"
