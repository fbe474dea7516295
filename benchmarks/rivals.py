"""Two other ways to fit a structure under the loss `nmse`: multiple shooting in CasADi, and multistart in SciPy.

Each gives candidate values, which the caller scores. They handle no inputs, doses, switches or shared initial values.
"""

import operator
import warnings

import casadi
import numpy as np
from scipy.integrate import odeint
from scipy.optimize import least_squares

from scipm_asp.estimation.types import Values
from scipm_asp.expressions.text import to_text
from scipm_asp.expressions.tree import walk

_OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: getattr(casadi, name) for name in ("exp", "log", "log10", "sin", "cos", "tanh")},
    **{name: getattr(casadi, f"f{name}") for name in ("abs", "min", "max")},
    "div": operator.truediv,
    "sqrt": lambda x: casadi.sqrt(casadi.fmax(x, 1e-12)),
    "pow": lambda x, y: (x if y.is_integer() else casadi.fmax(x, 1e-12)) ** y,
}
_PENALTIES = 0.5, 30.0, 500.0  # on the gaps between shooting intervals, in turn
_SUBSTEPS = 3  # classical Runge-Kutta steps between two rows
_KNEE = 3e-3  # parameters are searched as asinh(value / knee), with the knee at this share of the range's end
_IPOPT = {"print_level": 0, "sb": "yes", "max_iter": 30, "tol": 1e-4}
_IPOPT |= {"mu_init": 1e-5, "bound_push": 1e-6, "bound_frac": 1e-6}  # so that a stage begins where the last one ended


class Rival:
    """A structure's rates and outputs as CasADi functions of the time, the states and the searched parameters."""

    def __init__(self, prepared, structure):
        self.data = data = prepared.problem.data
        self.system = system = prepared.system(structure)
        switches = any(process.when for process in prepared.problem.library.processes.values())
        protocol = system.inputs, system.constants, system.initial, system.steady, system.events
        shared = any(bounds.shared for bounds in data.fitted_initial.values())
        grouped = any(parameter.by for parameter in system.parameters.values())
        totals = any(own.variable.accumulate for own in prepared.measured.values())
        if switches or shared or grouped or totals or any(protocol) or any(e.doses for e in data.experiments):
            raise SystemExit("The baselines handle only plain equations, with a number for each initial value.")
        low, high = np.array([(p.low, p.high) for p in system.parameters.values()]).reshape(-1, 2).T
        self.knee = np.where(low > 0, low, _KNEE * np.maximum(-low, high))
        self.low, self.high = np.arcsinh(low / self.knee), np.arcsinh(high / self.knee)
        self.spread = np.array([prepared.measured[name].values.std() for name in data.columns])
        self.sizes = np.array([prepared.sizes[state] for state in system.states])
        t, x, q = casadi.SX.sym("t"), casadi.SX.sym("x", len(system.states)), casadi.SX.sym("q", len(low))
        leaves = [t, *casadi.vertsplit(x), *(knee * casadi.sinh(q[k]) for k, knee in enumerate(self.knee))]
        known = dict(zip(["t", *system.states, *system.parameters], leaves, strict=True))
        for name, formula in system.formulas.items():
            known[name] = _translate(formula, known)
        rates = casadi.vertcat(*(_translate(rate, known) for rate in system.rates.values()))
        self.rates = casadi.Function("rates", [t, x, q], [rates], {"cse": True})
        self.outputs = casadi.Function("outputs", [t, x, q], [casadi.vertcat(*map(known.get, data.columns))])

    def grid(self, experiment):
        """The times of an experiment, from its start."""
        return np.unique(np.append(experiment.start, experiment.time))

    def guess(self, experiment):
        """A column of states for each time: the measurements, or else the initial value or a typical one."""
        times, rows = self.grid(experiment), []
        for state, size in zip(self.system.states, self.sizes, strict=True):
            values = experiment.observed.get(state, np.array([np.nan]))
            seen, level = np.isfinite(values), np.full(len(times), experiment.initial.get(state, size))
            rows.append(np.interp(times, experiment.time[seen], values[seen]) if seen.any() else level)
        return np.array(rows)

    def initial_bounds(self, experiment):
        known, ranges = experiment.initial, self.data.fitted_initial
        return np.array(
            [[known[s]] * 2 if s in known else [ranges[s].low, ranges[s].high] for s in self.system.states]
        ).T

    def targets(self, experiment):
        """For each row, its place in the grid; then each output's measurements and weights, which are 0 at gaps."""
        seen = np.array([experiment.observed[name] for name in self.data.columns])
        places = np.searchsorted(self.grid(experiment), experiment.time).tolist()
        return places, np.nan_to_num(seen), np.isfinite(seen) / self.spread[:, None]

    def values(self, searched, initial):
        parameters = dict(zip(self.system.parameters, (self.knee * np.sinh(searched)).tolist(), strict=True))
        return Values(parameters, [dict(zip(self.system.states, own.tolist(), strict=True)) for own in initial])


def _translate(expression, known):
    found = {}
    for node in walk([expression]):
        if node.args:
            found[node] = _OPERATIONS[node.op](*map(found.get, node.args))
        else:
            found[node] = known[node.name] if node.name else casadi.SX(node.value)
    return found[expression]


def _stepper(rival):
    t, span = casadi.SX.sym("t"), casadi.SX.sym("span")
    start, q = casadi.SX.sym("x", len(rival.sizes)), casadi.SX.sym("q", len(rival.knee))
    x, h = start, span / _SUBSTEPS
    for step in range(_SUBSTEPS):
        slopes = [rival.rates(t + step * h, x, q)]
        for share in 0.5, 0.5, 1.0:
            slopes.append(rival.rates(t + (step + share) * h, x + share * h * slopes[-1], q))
        x = x + h / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])
    return casadi.Function("step", [t, span, start, q], [x])


def _gauss_newton(unknowns, weight, residuals, constraints):
    """IPOPT on a sum of squares, with the sparse Gauss-Newton Hessian."""
    factor, multipliers = casadi.MX.sym("factor"), casadi.MX.sym("multipliers", constraints.numel())
    jacobian = casadi.jacobian(residuals, unknowns)
    upper = casadi.triu(factor * (jacobian.T @ jacobian))
    hessian = casadi.Function("hessian", [unknowns, weight, factor, multipliers], [upper])
    options = dict.fromkeys(("print_time", "show_eval_warnings", "calc_lam_p"), False)
    problem = {"x": unknowns, "p": weight, "f": casadi.sumsqr(residuals) / 2, "g": constraints}
    return casadi.nlpsol("solver", "ipopt", problem, options | {"ipopt": _IPOPT, "hess_lag": hessian})


def multiple_shooting(prepared, structure, starts, rng):
    """Each row's state is an unknown that begins at the data. Gaps between them cost ever more, then are forbidden."""
    rival, weight = Rival(prepared, structure), casadi.MX.sym("weight")
    step, q, sizes = _stepper(rival), casadi.MX.sym("q", len(rival.knee)), rival.sizes[:, None]
    unknowns, misfits, gaps, guess, low, high = [q], [], [], [], [rival.low], [rival.high]
    for experiment in rival.data.experiments:
        times, (places, seen, weights) = rival.grid(experiment)[None], rival.targets(experiment)
        scaled, first = casadi.MX.sym("x", len(sizes), times.size), rival.guess(experiment)
        x = casadi.diag(sizes) @ scaled
        reached = step.map(times.size - 1)(times[:, :-1], np.diff(times), x[:, :-1], q)
        misfits.append(casadi.vec((rival.outputs.map(times.size)(times, x, q)[:, places] - seen) * weights))
        gaps.append(casadi.vec(casadi.diag(4 / sizes) @ (reached - x[:, 1:])))
        bounds = np.array([np.where(first.min(axis=1, keepdims=True) < 0, -np.inf, 0 * first), first + np.inf])
        bounds[:, :, 0] = rival.initial_bounds(experiment)
        for whole, part in zip((guess, low, high), (first, *bounds), strict=True):
            whole.append((part / sizes).T.ravel())
        unknowns.append(casadi.vec(scaled))
    ends, low, high = np.cumsum([part.numel() for part in unknowns])[:-1], np.concatenate(low), np.concatenate(high)
    unknowns, misfits, gaps = (casadi.vertcat(*parts) for parts in (unknowns, misfits, gaps))
    loose = _gauss_newton(unknowns, weight, casadi.vertcat(misfits, weight * gaps), casadi.MX(0, 1))
    exact = _gauss_newton(unknowns, weight, misfits, gaps)
    for start in range(starts):
        share = rng.uniform(0.2, 0.8, len(rival.knee)) if start else 0.5
        point = np.concatenate([rival.low + share * (rival.high - rival.low), *guess])
        for solver, penalty in [*((loose, penalty) for penalty in _PENALTIES), (exact, 0.0)]:
            found = solver(x0=point, p=penalty**0.5, lbx=low, ubx=high, lbg=0, ubg=0)
            point = np.clip(found["x"].full().ravel(), low, high)
            if solver is exact or penalty == _PENALTIES[-1]:
                searched, *paths = np.split(point, ends)
                yield rival.values(searched, [path[: len(sizes)] * rival.sizes for path in paths])


def _python_rates(rival):
    """The rates as a plain Python function, as a SciPy user would write them."""
    system = rival.system
    names = {name: f"v{k}" for k, name in enumerate(["t", *system.states, *system.parameters, *system.formulas])}

    def source(expression):
        return to_text(expression, names.get).replace("^", "**")

    lines = [f"{names[name]} = {source(formula)}" for name, formula in system.formulas.items()]
    heading = f"def rates(v0, x, {', '.join(map(names.get, system.parameters))}):"
    lines = [heading, f"{', '.join(map(names.get, system.states))}, = x", *lines]
    scope = {name: getattr(np, name) for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tanh")}
    exec("\n    ".join([*lines, f"return [{', '.join(map(source, system.rates.values()))}]"]), scope)
    return scope["rates"]


def multistart(prepared, structure, starts, rng):
    """`least_squares` around `odeint` from random parameters, with initial values that begin at the data."""
    rival = Rival(prepared, structure)
    experiments, count, rates = rival.data.experiments, len(rival.knee), _python_rates(rival)
    low, high = np.hstack([[rival.low, rival.high], *map(rival.initial_bounds, experiments)])
    grids, targets, free = list(map(rival.grid, experiments)), list(map(rival.targets, experiments)), low < high
    outputs = [rival.outputs.map(len(times)) for times in grids]

    def parts(unknowns):
        whole = low.copy()
        whole[free] = unknowns
        return whole[:count], whole[count:].reshape(len(experiments), -1)

    def residuals(unknowns):
        (searched, initial), found = parts(unknowns), []
        parameters = tuple(rival.knee * np.sinh(searched))
        for start, times, shown, (places, seen, weights) in zip(initial, grids, outputs, targets, strict=True):
            path, info = odeint(rates, start, times, parameters, rtol=1e-6, mxstep=200, tfirst=True, full_output=True)
            path = path if info["message"] == "Integration successful." else path * np.nan
            found.append(((shown(times[None], path.T, searched).full()[:, places] - seen) * weights).ravel())
        return np.clip(np.nan_to_num(np.concatenate(found), nan=1e3), -1e3, 1e3)

    scale = np.concatenate([np.ones(count), np.tile(rival.sizes, len(experiments))])[free]
    for _ in range(starts):
        point = np.concatenate([rng.uniform(rival.low, rival.high), *(rival.guess(e)[:, 0] for e in experiments)])
        point, bounds = np.clip(point, low, high)[free], (low[free], high[free])
        with warnings.catch_warnings(action="ignore"):
            found = least_squares(
                residuals, point, bounds=bounds, x_scale=scale, diff_step=1e-4, ftol=1e-5, max_nfev=60
            )
        yield rival.values(*parts(found.x))
