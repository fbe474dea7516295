"""A model as the terminal prints it."""

from scipm_asp.expressions.text import to_text
from scipm_asp.results.model import Model
from scipm_asp.results.tables import figure, table


def _equations(model: Model) -> list[str]:
    def name(symbol: str) -> str:
        return model.short_names.get(symbol, symbol)

    return [
        *(f"{name(target)} = {to_text(formula, name)}" for target, formula in model.system.formulas.items()),
        *(f"d[{state}] = {to_text(rate, name)}" for state, rate in model.system.rates.items()),
    ]


def _rows(model: Model) -> list[list[str]]:
    problem, rows = model.bench.problem, []
    for estimate in model.estimates:
        name, experiments = estimate.name, problem.data.experiments
        if name in model.system.terms:
            own, unit = estimate.experiment is not None and len(experiments) > 1, problem.library.variables[name].unit
            label, owner = f"initial {name}", experiments[estimate.experiment or 0].name if own else ""
        else:
            label, unit = model.short_names.get(name, name), model.system.parameters[name].unit
            owner = name.rpartition(".")[0] if label != name else ""
        interval = f"{figure(estimate.low)} to {figure(estimate.high)}" if estimate.determined else ""
        rows.append([label, figure(estimate.value, 6), unit, interval, owner, estimate.note])
    return rows


def model_text(model: Model) -> str:
    """The model's scores, processes, equations and fitted values."""
    scores = f"error {figure(model.error)} ({model.bench.problem.loss}), BIC {model.bic:.1f}, k = {model.k}"
    lines = [f"Model {model.rank}: {scores}" if model.rank else f"Model: {scores}"]
    lines += [f"{model.agreeing} of {model.starts} starts reached this error." if model.k else "Nothing was fitted."]
    lines += ["", *(f"  {label}" for label in model.processes or ["(no processes)"])]
    lines += ["", *(f"  {equation}" for equation in _equations(model))]
    if rows := _rows(model):
        lines += ["", table(["name", "value", "unit", "95% interval", "of", "note"], rows, right={1})]
    return "\n".join(lines)
