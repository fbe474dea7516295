"""Small libraries about one entity `x`, and a plain SciPy counterpart of the kernel that shares no code with it."""

import json
import re

import numpy as np
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from scipm_asp import Structure, parse_library
from scipm_asp.data import load_data
from scipm_asp.dynamics.sizes import typical_sizes
from scipm_asp.dynamics.system import Assembler
from scipm_asp.dynamics.trajectories import ensemble
from scipm_asp.estimation.prepared import PreparedData
from scipm_asp.estimation.types import Problem
from scipm_asp.expressions.tree import symbol

FUNCTIONS = {name: getattr(np, name) for name in ("exp", "log", "log10", "abs", "sin", "cos", "tanh")} | {
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0.0)),
    "pow": lambda x, y: np.power(x if y == round(y) else max(x, 0.0), float(y)),
}


def process(*equations, when=None, **parameters):
    return {"parameters": parameters, "equations": equations} | ({"when": when} if when else {})


def library_text(variables, processes, necessary=(), shared=None, **more):
    """Equations name the variables and the `shared` parameters bare, without the role that they belong to."""
    owned = re.compile(rf"\b({'|'.join([*variables, *(shared or {})])})\b")

    def qualified(body):
        body = body | {"relates": {"X": "thing"}, "equations": [owned.sub(r"X.\1", e) for e in body["equations"]]}
        return body | ({"when": owned.sub(r"X.\1", body["when"])} if "when" in body else {})

    constraints = {"core": {"type": "necessary", "processes": list(necessary)}} if necessary else {}
    whole = {
        "entity_types": {"thing": {"variables": variables, "parameters": shared or {}}},
        "processes": {name: qualified(body) for name, body in processes.items()},
        "constraints": constraints | more.pop("constraints", {}),
        "entities": {"x": "thing"},
    }
    return json.dumps(whole | more, indent=1)


def library(*parts, **more):
    return parse_library(library_text(*parts, **more))


def single(variables, *processes, **more):
    """A library whose one valid structure has all these processes, named p0, p1 and so on."""
    named = {f"p{k}": body for k, body in enumerate(processes)}
    return library(variables, named, necessary=named, **more)


def structure(*names):
    return Structure.parse("; ".join(f"{name}(x)" for name in names))


def seen(column, initial=None):
    return {"observed": column} | ({} if initial is None else {"initial": initial})


def prepared(known, data, loss="nmse", **options):
    return PreparedData(Problem(known, load_data(known, data, **options), loss))


def short(parameters):
    """Values by the last part of their names."""
    return {name.rpartition(".")[2]: value for name, value in parameters.items()}


def simulate(known, time, shown, inputs=None, **values):
    """The kernel's trajectories of the whole library, which observes a column `y`, with these parameters."""
    data = load_data(known, {"time": time, "y": np.ones(len(time)), **(inputs or {})})
    system = Assembler(known).system(structure(*known.processes), keep=[f"x.{name}" for name in shown])
    parameters = {name: values[name.rpartition(".")[2]] for name in system.parameters}
    quantities = [symbol(f"x.{name}") for name in shown]
    return ensemble(system, quantities, data.experiments, [parameters], typical_sizes(known, data))[0]


def python_value(text, **values):
    """An expression as Python itself reads it."""
    with np.errstate(all="ignore"):
        return eval(text.replace("^", "**"), dict(FUNCTIONS), values)


def integrate(rates, initial, time, method="DOP853", **options):
    """SciPy's solution from time[0], with a column for each state. `rates` takes the time and then each state."""
    options = {"rtol": 1e-11, "atol": 1e-13} | options
    found = solve_ivp(lambda t, y: rates(t, *y), (time[0], time[-1]), initial, method, time, **options)
    assert found.success
    return found.y.T


def noisy(exact, spread, seed=0):
    return exact + spread * np.random.default_rng(seed).standard_normal(np.shape(exact))


def expressions(*names, smooth=False):
    """Random expressions that are defined everywhere. The smooth ones have no corners either."""
    forms = [
        *(f"({{0}} {sign} {{1}})" for sign in "+-*"),
        *("(-{0})", "({0} / (1 + {1}^2))", "({0}^2)", "({0}^3)", "pow(2 + sin({0}), -2)", "sqrt(1 + {0}^2)"),
        *("sin({0})", "cos({0})", "tanh({0})", "exp(cos({0}))", "log(1 + {0}^2)", "log10(2 + sin({0}))"),
        *("pow(2 + cos({0}), sin({1}))", "pow(1 + {0}^2, 0.7)"),
        *(() if smooth else ("abs({0})", "min({0}, {1})", "max({0}, {1})", "pow({0}, 2.5)")),
    ]
    leaves = st.sampled_from([*names, *names, "0", "1", "0.5", "(-1.5)"])
    return st.recursive(leaves, lambda part: st.builds(str.format, st.sampled_from(forms), part, part), max_leaves=8)


def decay_data(start=10.0, rate=0.7, spread=0.1, seed=0, rows=16, end=5.0):
    time = np.linspace(0, end, rows)
    return {"time": time, "y": noisy(start * np.exp(-rate * time), spread, seed)}


DECAY = process("d[y] = -k * y", k=[0, 3])

# Sixty-four structures on two measured states. The data come from `grow`, `eat` and `die`.
HUNT = library_text(
    {"y": seen("y"), "z": seen("z")},
    {
        "grow": process("d[y] = r * y", r=[0, 3]),
        "crowd": process("d[y] = -q * y^2", q=[0, 1]),
        "eat": process("d[y] = -a * y * z", "d[z] = e * a * y * z", a=[0, 2], e=[0, 1]),
        "die": process("d[z] = -m * z", m=[0, 3]),
        "arrive": process("d[z] = s", s=[0, 3]),
        "leave": process("d[y] = -v * y / (1 + y)", v=[0, 3]),
    },
)
HUNTED = structure("grow", "eat", "die")


def hunt_data(seed=0, initial=(6, 1), rows=21):
    time = np.linspace(0, 10, rows)
    exact = integrate(lambda t, y, z: [1.1 * y - 0.5 * y * z, 0.2 * y * z - 0.7 * z], initial, time)
    y, z = (exact * np.exp(noisy(0 * exact, 0.03, seed))).T
    return {"time": time, "y": y, "z": z}


def write_table(path, columns):
    np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")
    return path
