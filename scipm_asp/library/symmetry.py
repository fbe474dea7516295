"""Whether swapping roles leaves a process's equations the same, up to the order of terms and factors, and signs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from scipm_asp.errors import InputError, Location
from scipm_asp.expressions.tree import COMPARISONS, Expr, walk
from scipm_asp.full_names import FullName
from scipm_asp.library.equations import is_local
from scipm_asp.library.types import Event, Process

Signed = tuple[int, int]  # a sign, and the number of a normal form
_LONGEST = 200  # longer sums and products, and higher powers, are compared as written, which bounds the work


def check_symmetric(process: Process, where: Location | None) -> None:
    if len(process.symmetric) < 2:
        raise InputError("'symmetric' needs two or more roles", where, "List the roles that can be swapped.")
    first, *others = process.symmetric
    forms = _Forms()
    plain = forms.of_process(process, {})
    for other in others:
        if process.roles[first] != process.roles[other]:
            mend = "Give them the same types, or remove 'symmetric'."
            raise InputError(f"the symmetric roles {first} and {other} take different types", where, mend)
        swapped = forms.of_process(process, {first: other, other: first})
        if changed := [part for part in plain if plain[part] != swapped.get(part)]:
            mend = "Make the equations treat them alike, or remove 'symmetric'."
            raise InputError(f"swapping the symmetric roles {first} and {other} changes {changed[0]}", where, mend)


def _renamed(name: str, swap: Mapping[str, str]) -> str:
    role, member, _ = FullName.parse(name)
    return f"{swap.get(role, role)}.{member}" if role else name


class _Forms:
    """Numbers each normal form, so that expressions that differ only in order and signs get the same number."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[str, Any], int] = {}
        self.keys: list[tuple[str, Any]] = []

    def of_process(self, process: Process, swap: Mapping[str, str]) -> dict[str, Any]:
        local: dict[str, Signed] = {}
        terms: dict[tuple[str, bool], list[Signed]] = {}
        for equation in process.equations:
            form = self._of(equation.expression, swap, local)
            if is_local(equation.target):
                local[equation.target] = form
            else:
                terms.setdefault((_renamed(equation.target, swap), equation.rate), []).append(form)
        parts: dict[str, Any] = {"'when'": process.when and self._of(process.when, swap, local)}
        for (target, rate), found in terms.items():
            parts[f"d[{target}]" if rate else target] = self._sum(found) if rate else sorted(found)
        parts["'events'"] = sorted(self._of_event(event, swap, local) for event in process.events)
        return parts

    def _of_event(self, event: Event, swap: Mapping[str, str], local: Mapping[str, Signed]) -> Any:
        values = ((_renamed(e.target, swap), self._of(e.expression, swap, local)) for e in event.assignments)
        return self._of(event.when, swap, local), sorted(values)

    def _of(self, root: Expr, swap: Mapping[str, str], local: Mapping[str, Signed]) -> Signed:
        done: dict[Expr, Signed] = {}
        for node in walk([root]):
            if node.op == "symbol":
                done[node] = local.get(node.name) or (1, self._number("symbol", _renamed(node.name, swap)))
            elif node.op == "number":
                done[node] = self._product([]) if node.value == 1 else (1, self._number("number", node.value))
            else:
                done[node] = self._operation(node, [done[arg] for arg in node.args])
        return done[root]

    def _operation(self, node: Expr, args: list[Signed]) -> Signed:
        op, first, last = node.op, args[0], args[-1]
        if op == "neg":
            return -first[0], first[1]
        if op in ("add", "sub"):
            return self._sum([first, last if op == "add" else (-last[0], last[1])])
        if op in ("mul", "div"):
            return self._product([(first, 1), (last, 1 if op == "mul" else -1)])
        if op == "pow" and node.args[1].op == "number" and node.args[1].value in range(_LONGEST):
            return self._product([(first, int(node.args[1].value))])
        if op in COMPARISONS:
            sign, difference = self._sum([first, (-last[0], last[1])])
            name, turn = {"gt": ("lt", -1), "ge": ("le", -1), "eq": ("eq", 0), "ne": ("ne", 0)}.get(op, (op, 1))
            return 1, self._number(name, (sign * turn, difference))
        if op in ("min", "max", "and", "or"):
            members = (self._parts(op, arg[1], [arg]) if arg[0] > 0 else [arg] for arg in args)
            return 1, self._number(op, frozenset().union(*members))
        if op in ("abs", "cos", "sin", "tanh"):
            return first[0] if op in ("sin", "tanh") else 1, self._number(op, first[1])
        return 1, self._number(op, tuple(args))

    def _sum(self, terms: Iterable[Signed]) -> Signed:
        counts: Counter[int] = Counter()
        for sign, term in terms:
            for part, count in self._parts("sum", term, [(term, 1)]):
                counts[part] += sign * count
        kept = sorted((part, count) for part, count in counts.items() if count)
        sign = -1 if kept and kept[0][1] < 0 else 1
        return sign, self._collection("sum", [(part, sign * count) for part, count in kept])

    def _product(self, factors: Iterable[tuple[Signed, int]]) -> Signed:
        powers: Counter[int] = Counter()
        total = 1
        for (sign, factor), power in factors:
            total *= sign if power % 2 else 1
            for part, inner in self._parts("product", factor, [(factor, 1)]):
                powers[part] += power * inner
        return total, self._collection("product", sorted((part, power) for part, power in powers.items() if power))

    def _collection(self, op: str, parts: list[tuple[int, int]]) -> int:
        return parts[0][0] if len(parts) == 1 and parts[0][1] == 1 else self._number(op, tuple(parts))

    def _parts(self, op: str, number: int, otherwise: Any) -> Any:
        found, parts = self.keys[number]
        return parts if found == op and len(parts) < _LONGEST else otherwise

    def _number(self, op: str, parts: Any) -> int:
        if (op, parts) not in self.numbers:
            self.numbers[op, parts] = len(self.keys)
            self.keys.append((op, parts))
        return self.numbers[op, parts]
