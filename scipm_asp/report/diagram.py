"""The diagram of a model's entities and processes."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from scipm_asp.data.types import Floats
from scipm_asp.dynamics.system import reads
from scipm_asp.full_names import FullName, owner_of
from scipm_asp.library.equations import expressions_of
from scipm_asp.library.instances import full_name
from scipm_asp.report.primitives import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PALE,
    RED,
    Drawing,
    Label,
    Mark,
    Style,
    box,
    path,
    text_width,
)
from scipm_asp.results.cases import variables
from scipm_asp.results.model import Model
from scipm_asp.results.notation import signed
from scipm_asp.results.symbols import Symbols
from scipm_asp.structure import Instance

_ROW, _GAP, _SPAN = 22, 10, 120  # a line of text, the space between boxes, and the space between columns


class Link(NamedTuple):
    """How an instance and a variable are joined, and which ends have an arrow."""

    meaning: str
    colour: str
    to_variable: bool = False
    to_process: bool = False


ADDS, TAKES = Link("adds to", GREEN, to_variable=True), Link("takes from", RED, to_process=True)
BOTH, SETS, READS = Link("adds and takes", INK, True, True), Link("sets", BLUE, True), Link("reads", GREY)


def _links(
    model: Model, instance: Instance, flows: Mapping[tuple[str, Instance], Floats], shown: set[str]
) -> dict[str, Link]:
    """The link to each `shown` variable, or else entity, that an instance touches. Signs are as simulated."""
    process = model.prepared.problem.library.processes[instance.process]

    def full(name: str) -> str:
        return full_name(name, instance, process) if owner_of(name) else ""

    expressions = [expression for expression, _ in expressions_of(process)]
    found = {full(name): READS for expression in expressions for name in reads(expression)}
    found |= {full(own.target): SETS for event in process.events for own in event.assignments}
    for target in (full(equation.target) for equation in process.equations):
        if (flow := flows.get((target, instance))) is not None:
            noise = 1e-6 * np.abs(flow[np.isfinite(flow)]).max(initial=0)
            adds, takes = (flow > noise).any(), (flow < -noise).any()
            if not adds and not takes:  # it never acts, so its written sign must serve
                takes = any(signed(t.expression)[0] for t in model.system.terms[target] if t.instance == instance)
            found[target] = BOTH if adds and takes else TAKES if takes else ADDS
        elif target in model.system.formulas:
            found[target] = SETS
    found = {name: link for name, link in found.items() if name in shown}
    linked = set(map(owner_of, found))
    return found | {entity: READS for entity in instance.entities if entity not in linked}


def _arrow(process: tuple[float, float], variable: tuple[float, float], link: Link) -> list[Mark]:
    """A curve that leaves and arrives level, with its heads."""
    (x0, y0), (x1, y1) = process, variable
    head, s = np.copysign(9, x1 - x0), np.linspace(0, 1, 17)
    curve = zip(x0 + head + (x1 - x0 - 2 * head) * s, y0 + (y1 - y0) * s * s * (3 - 2 * s), strict=True)
    marks = [path([process, *curve, variable], Style(link.colour, dashes=(4, 3) * (link is READS)))]
    for wanted, x, y, back in (link.to_process, x0, y0, head), (link.to_variable, x1, y1, -head):
        marks += [path([(x, y), (x + back, y - 4), (x + back, y + 4)], Style(fill=link.colour))] * wanted
    return marks


def _stacked(wishes: Mapping[Instance, float], height: float) -> dict[Instance, float]:
    """A level for each box, near the one it wishes for, with none overlapping."""
    order, levels, step = sorted(wishes, key=wishes.__getitem__), {}, _ROW + _GAP
    level = _GAP + _ROW / 2 - step
    for k, instance in enumerate(order):
        level = min(max(wishes[instance], level + step), height - _GAP - _ROW / 2 - (len(order) - 1 - k) * step)
        levels[instance] = level
    return levels


def _width(texts: list[str]) -> float:
    return max(map(text_width, texts)) + 20 if texts else 0


def _entities(model: Model, symbols: Symbols) -> dict[str, dict[str, str]]:
    """For each entity, the text of its heading and of each of its variables, by name."""
    problem, rows = model.prepared.problem, defaultdict[str, dict[str, str]](dict)
    known, shown = problem.library.variables, variables(model.system)
    for entity in [owner_of(name) for name in shown] + [e for i in model.structure for e in i.entities]:
        short = f" ({symbols.entities[entity]})" if symbols.entities[entity] != entity else ""
        rows[entity][entity] = f"{entity}{short}: {problem.library.entities[entity].type}"
    for name in shown:
        entity, key, _ = FullName.parse(name)
        kind = "observed" if name in problem.data.columns else known[name].kind.replace("state", "hidden")
        rows[entity][name] = f"{key} ({kind})"
    return rows


def diagram(model: Model, flows: Mapping[tuple[str, Instance], Floats]) -> Drawing:
    """Entities in the middle, with their own processes to the left and shared ones to the right, as room allows."""
    symbols, shown = Symbols(model), set(variables(model.system))
    entities, links = _entities(model, symbols), {own: _links(model, own, flows, shown) for own in model.structure}
    sides = [[instance for instance in links if (len(set(instance.entities)) > 1) == joins] for joins in (False, True)]
    few, many = sorted(sides, key=len)
    while len(many) > len(few) + 2:
        few.append(many.pop(0))
    widths = [_width([symbols.instance(instance) for instance in side]) for side in sides]
    left = _GAP + widths[0] + _SPAN * bool(sides[0])
    right = left + 1.1 * _width([text for rows in entities.values() for text in rows.values()])
    filled = _ROW * sum(map(len, entities.values()))
    height = max(filled + _GAP * (len(entities) + 1), max(map(len, sides)) * (_ROW + _GAP) + _GAP)
    marks, labels, levels, top = list[Mark](), [], {}, 0.0
    for rows in entities.values():
        top += (height - filled) / (len(entities) + 1)
        marks += (
            box(left, top, right - left, _ROW * len(rows), "white", INK),
            box(left, top, right - left, _ROW, PALE, INK),
        )
        for name, text in rows.items():
            levels[name], top = top + _ROW / 2, top + _ROW
            labels.append(Label((left + right) / 2, levels[name], text, bold=name in entities))
    for side, width, x, edge in zip(sides, widths, (_GAP, right + _SPAN), (left, right), strict=True):
        wishes = {instance: fmean([levels[name] for name in links[instance]] or [0]) for instance in side}
        for instance, y in _stacked(wishes, height).items():
            marks.append(box(x, y - _ROW / 2, width, _ROW, "#fdf6e3", GREY))
            labels.append(Label(x + width / 2, y, symbols.instance(instance)))
            targets = sorted(links[instance], key=levels.__getitem__)
            for name, own in zip(targets, np.linspace(-12, 12, len(targets) + 2)[1:], strict=False):
                link = links[instance][name]
                # Arrows that enter a variable and those that leave it meet it at different levels.
                end = levels[name] + 5 * (link.to_process - link.to_variable)
                marks += _arrow((x + width * (x < edge), y + own), (edge, end), link)
    drawing = Drawing(right + (_SPAN + widths[1]) * bool(sides[1]) + _GAP, height, marks, labels)
    return _with_key(drawing, {link for own in links.values() for link in own.values()})


def _with_key(drawing: Drawing, used: set[Link]) -> Drawing:
    x, y = float(_GAP), drawing.height + _ROW
    for link in (link for link in (ADDS, TAKES, BOTH, SETS, READS) if link in used):
        drawing.marks.extend(_arrow((x, y), (x + 32, y), link))
        drawing.labels.append(Label(x + 38, y, link.meaning, "start"))
        x += 38 + _width([link.meaning])
    return drawing._replace(width=max(drawing.width, x), height=y + _ROW)
