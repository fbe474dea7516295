"""A model as the terminal prints it."""

from scipm_asp.results.model import Model
from scipm_asp.results.notation import TEXT, Part, Typesetter
from scipm_asp.results.rows import estimate_rows, key_rows
from scipm_asp.results.tables import figure
from scipm_asp.results.verdict import cautions, data_notes, diagnostics_table
from scipm_asp.text_table import table

_LINE = 100  # an equation that would be longer goes on in the next line
_SIGNS = {"": "", "add": "+ ", "sub": "- ", "mul": "* "}


def _equation(left: str, parts: list[Part]) -> str:
    first, *others = parts
    lines = [f"  {left} = {_SIGNS[first.sign].strip()}{first.text}"]
    for text in (_SIGNS[part.sign] + part.text for part in others):
        if len(lines[-1]) + len(text) >= _LINE:
            lines.append(" " * (len(left) + 4))
        lines[-1] += f" {text}"
    return "\n".join(lines)


def model_text(model: Model) -> str:
    """The model's scores, processes, equations and fitted values, how well it fits each variable, and any cautions."""
    criterion = model.evidence
    scores = f"error {figure(model.error)}, {criterion.label} {criterion.of(model.score):.1f}, k = {model.k}"
    lines = [f"Model {model.rank}: {scores}" if model.rank else f"Model: {scores}"]
    fitted = model.problem.unknowns and not model.prepared.problem.guesses_only
    lines += [f"{model.agreeing} of {model.starts} starts reached this fit." if fitted else "Nothing was fitted."]
    lines += ["", *(f"  {label}" for label in model.processes or ["(no processes)"])]
    typesetter = Typesetter(model, TEXT)
    lines += ["", *(_equation(*equation) for equation in typesetter.equations())]
    key = [[row.symbol, row.name, row.meaning] for row in key_rows(model, typesetter)]
    lines += ["", table(["symbol", "name", "what it is"], key)]
    rows = [
        [r.symbol, r.value, r.unit, " to ".join(r.interval), r.name, r.note] for r in estimate_rows(model, typesetter)
    ]
    if rows:
        lines += ["", table(["symbol", "value", "unit", "95% interval", "name", "note"], rows, right={1})]
    header, rows = diagnostics_table(model)
    lines += ["", table(header, rows, right=range(1, len(header)))]
    notes = data_notes(model)
    return "\n\n".join(["\n".join(lines + ["", *notes] * bool(notes)), *cautions(model)])
