"""Independent answers about spaces: the definitions in docs/constraints.md by brute force, and plain clingo."""

from dataclasses import replace
from itertools import combinations, permutations, product

import clingo

from scipm_asp.errors import Location
from scipm_asp.library import parse_library
from scipm_asp.library.types import Argument, Constraint, Entity, Item, Library, Process, Rules
from scipm_asp.structure import Instance, Structure

TYPES = ["necessary", "forbidden", "always-together", "at-most-one", "exactly-one"]


def with_rules(library, text):
    return replace(library, rules=(*library.rules, Rules(text, Location("extra.lp", 1))))


def orders(process, entities):
    places = [k for k, role in enumerate(process.roles) if role in process.symmetric]
    for order in permutations(places):
        moved = dict(zip(places, order, strict=True))
        yield tuple(entities[moved.get(k, k)] for k in range(len(entities)))


def instances(library):
    found = set()
    for name, process in library.processes.items():
        fillers = ([e for e in library.entities if library.entities[e].type in t] for t in process.roles.values())
        for cast in product(*fillers):
            if not process.distinct or len(set(cast)) == len(cast):
                found.add(Instance(name, min(orders(process, cast))))
    return sorted(found)


def qualifiers(*items):
    return {argument.name for item in items for argument in item.arguments if argument.kind == "qualifier"}


def matched(library, everything, item, binding):
    wanted = [{"any": None, "entity": name, "qualifier": binding.get(name)}[kind] for kind, name in item.arguments]
    return frozenset(
        instance
        for instance in everything
        if instance.process == item.process
        for cast in orders(library.processes[item.process], instance.entities)
        if all(want in (None, entity) for want, entity in zip(wanted, cast, strict=True))
    )


def groups(library, constraint):
    everything, items = instances(library), list(dict.fromkeys(constraint.items))
    for scope in [[item] for item in items] if constraint.type in ("necessary", "forbidden") else [items]:
        names = sorted(qualifiers(*scope))
        for entities in product(library.entities, repeat=len(names)):
            sets = {item: matched(library, everything, item, dict(zip(names, entities, strict=True))) for item in scope}
            if qualifiers(*(item for item in scope if sets[item])) == set(names):
                yield [sets[item] for item in scope if sets[item] or not qualifiers(item)]


def holds(kind, group, chosen):
    present, number = [bool(chosen & own) for own in group], len(chosen & frozenset().union(*group))
    return {
        "necessary": all(present),
        "forbidden": not any(present),
        "always-together": all(present) or not any(present),
        "at-most-one": number <= 1,
        "exactly-one": number == 1,
    }[kind]


def structures(library):
    everything = instances(library)
    requirements = [(c.type, group) for c in library.constraints.values() for group in groups(library, c)]
    most = len(everything) if library.max_processes is None else library.max_processes
    subsets = (set(subset) for size in range(most + 1) for subset in combinations(everything, size))
    return {Structure(subset) for subset in subsets if all(holds(*requirement, subset) for requirement in requirements)}


def plain_clingo(*texts):
    """The chosen instances of each answer, with duplicates if there are any. A message from clingo fails."""
    messages = []
    control = clingo.Control(["0", "--project"], logger=lambda _, message: messages.append(message))
    for text in texts:
        control.add("base", [], text)
    control.ground([("base", [])])
    assert not messages
    labels = {atom.symbol: _instance(atom.symbol) for atom in control.symbolic_atoms.by_signature("chosen", 1)}
    with control.solve(yield_=True) as handle:
        return [Structure(labels[symbol] for symbol in model.symbols(shown=True)) for model in handle]


def _instance(symbol):
    words = str(symbol).translate(str.maketrans('(),"', "    ")).split()
    return Instance(words[1], tuple(words[2:]))


def random_process(rng):
    roles = {role: rng.choice([("a",), ("b",), ("a", "b")]) for role in "UVW"[: rng.choice([1, 1, 2, 2, 3])]}
    symmetric = sorted(rng.sample(list(roles), rng.randint(2, len(roles)))) if roles.keys() > {"U"} else []
    if not symmetric or rng.random() < 0.6:
        return Process(roles, distinct=rng.random() < 0.8)
    return Process(roles | dict.fromkeys(symmetric, roles["U"]), distinct=rng.random() < 0.5, symmetric=(*symmetric,))


def random_constraint(rng, library):
    def item(name):
        options = [Argument("any"), *(Argument("qualifier", q) for q in "XXYYZ")]
        options.append(Argument("entity", rng.choice(list(library.entities))))
        return Item(name, tuple(rng.choice(options) for _ in library.processes[name].roles))

    names = rng.choices(list(library.processes), k=rng.randint(1, 3))
    return Constraint(rng.choices(TYPES, [1, 1, 3, 3, 3])[0], tuple(map(item, names)))


def random_library(rng):
    """A library with 4 to 10 instances."""
    while True:
        names = sorted(rng.sample(["x", "not", "NO3", "any", "élan"], rng.randint(2, 4)))
        entities = {name: Entity(rng.choice("ab"), {}, {}) for name in names}
        library = Library("random", ("a", "b"), entities, {name: random_process(rng) for name in "pqr"})
        if 4 <= len(instances(library)) <= 10:
            constraints = {f"c{k}": random_constraint(rng, library) for k in range(rng.randint(1, 3))}
            return replace(library, constraints=constraints, max_processes=rng.choice([None, None, 2, 3, 5]))


def random_rules(rng):
    """Rules over four atoms of their own, with loops, negation, choices, disjunctions and aggregates."""

    def atom():
        return rng.choice(["h1", "h2", "h3", "h4"])

    def literal():
        aggregate = f"#sum {{ 1,a: {atom()}; 2,b: not {atom()}; {rng.choice([1, -1])},I: chosen(I) }}"
        plain = rng.choice([atom(), atom(), f"uses({rng.choice('pqr')})", f"role_taken({rng.randint(1, 2)}, a)"])
        if rng.random() < 0.15:
            return f"{aggregate} {rng.choice(['>=', '<=', '!='])} {rng.randint(1, 3)}"
        return rng.choice(["", "", "", "not ", "not not "]) + plain

    def head():
        several = [f"{{ {atom()} }}", f"{atom()}; {atom()}", f"1 {{ {atom()}; {atom()} }} 1", ""]
        return rng.choice([atom(), atom(), atom(), *several])

    lines = [f"{head()} :- {', '.join(literal() for _ in range(rng.randint(1, 2)))}." for _ in range(rng.randint(2, 7))]
    linked = "linked(E, F) :- chosen(I), fills(I, _, E), fills(I, _, F).\n"
    linked += "reach(E) :- entity_rank(E, 1). reach(F) :- reach(E), linked(E, F).\n"
    linked += f"{atom()} :- entity(E, _), not reach(E).\n"
    taken = "role_taken(R, T) :- chosen(I), fills(I, R, E), entity(E, T).\n"
    return "".join(f"#defined h{k}/0.\n" for k in range(1, 5)) + taken + linked + "\n".join(lines) + "\n"


WEB = """\
entity_types: {prey: {}, predator: {}}
processes:
  exponential: {relates: {P: prey}}
  logistic: {relates: {P: prey}}
  loss: {relates: {G: predator}}
  linear: {relates: {G: predator, P: prey}}
  monod: {relates: {G: predator, P: prey}}
  ivlev: {relates: {G: predator, P: prey}}
constraints:
  growth: {type: exactly-one, processes: "exponential(P), logistic(P)"}
  mortal: {type: necessary, processes: loss(G)}
  response: {type: at-most-one, processes: "linear(G, P), monod(G, P), ivlev(G, P)"}
"""

CONNECTED = """
linked(A, B; B, A) :- uses(_, A, B).
reached(A) :- entity_rank(A, 1).
reached(B) :- reached(A), linked(A, B).
:- entity(A, _), not reached(A).
"""


def web_text(prey, predators, more=""):
    """A library whose space has 2^prey * 4^(prey * predators) structures. `more` starts at line 13."""
    entities = [*(f"p{k + 1}: prey" for k in range(prey)), *(f"g{k + 1}: predator" for k in range(predators))]
    return f"{WEB}{more}\nentities: {{{', '.join(entities)}}}\n"


def web(prey, predators, more=""):
    return parse_library(web_text(prey, predators, more), "web.yaml")
