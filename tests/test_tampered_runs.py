"""Whatever is in a run folder stays data: it is refused, or shown as text, and never becomes code or markup."""

import ast
import copy
import json
import shutil
import sqlite3
from contextlib import closing, suppress
from xml.etree import ElementTree

import pytest
from protocols import NAN, near
from systems import library, process, seen

from scipm_asp import InputError, open_run, solve

HOSTILE = "'''\"\"\"\n);INTRUDER(]]><intruder onload='x'>{{7*7}}\\"
SECOND = "structure LIKE '%flood%'"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run with something of every kind that is stored."""
    variables = {
        "y": seen("y") | {"dose": "AMT", "noise": {"family": "normal", "sd": "a * error", "correlated": "dynamics"}},
        "u": {"input": "u", "interpolate": "hold"},
    }
    processes = {"core": process("d[y] = light * u - k * y", k=near(0.3, by="site")), "flood": process("d[y] = 50")}
    known = library(variables, processes, necessary=["core"], shared={"a": near(1)})
    data = {"time": [0, 1, 2, 3, 4, 5], "y": [9, 7, 6, "<7", 8, 7], "AMT": [NAN, 1, NAN, 2, NAN, NAN]}
    data |= {"RATE": [NAN, 0, NAN, 4, NAN, NAN], "u": [0, 1, 1, 0, 0, 0], "error": [0.2, 0.3] * 3}
    data |= {"light": [2] * 6, "site": ["north"] * 6}
    return solve(known, data, holdout=0.3, out=tmp_path_factory.mktemp("run"), jobs=1, effort=0.1).folder


def variants(value, wrong):
    """The JSON value with one part at a time replaced by a `wrong` one, renamed or left out, and that part's path."""
    yield from (((own,), own) for own in wrong)
    for key in (
        list(value)[:40] if isinstance(value, dict) else range(len(value))[:4] if isinstance(value, list) else ()
    ):
        if isinstance(key, int) and key and isinstance(value[key], int | float):
            continue
        for path, new in variants(value[key], wrong):
            changed = copy.copy(value)
            changed[key] = new
            yield (key, *path), changed
        changed = copy.copy(value)
        moved = changed.pop(key)
        yield (key, "left out"), changed
        if isinstance(value, dict):
            yield (key, "renamed"), changed | {HOSTILE: moved}


def changes(folder, wrong):
    """What is changed, the statement that does it, and its value."""
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        for table, column, key in ("inputs", "text", "name"), ("notes", "json", "name"):
            for name, text in database.execute(f"SELECT {key}, {column} FROM {table}").fetchall():
                statement = f"UPDATE {table} SET {column} = ? WHERE {key} = '{name}'"
                if table == "notes" or name.endswith(".json"):
                    yield from (
                        ((name, *at), statement, json.dumps(new)) for at, new in variants(json.loads(text), wrong)
                    )
        (text,) = database.execute(f"SELECT fitted_values FROM attempts WHERE NOT {SECOND}").fetchone()
        for at, new in variants(json.loads(text), wrong):
            yield ("values", *at), f"UPDATE attempts SET fitted_values = ? WHERE NOT {SECOND}", json.dumps(new)
        for _, column, *_ in database.execute("PRAGMA table_info(attempts)").fetchall():
            for new in wrong if column != "stage" else ():
                for which in SECOND, f"NOT {SECOND}":
                    yield (column, new), f"UPDATE attempts SET {column} = ? WHERE {which}", new


def check(folder, whole):
    run = open_run(folder)
    run.support(), list(run.models)
    str(run), json.dumps(run.to_dict(), allow_nan=False), run.best.simulate(band=False)
    script = ast.parse(run.export(format="python"))
    assert not [node for node in ast.walk(script) if isinstance(node, ast.Name) and node.id == "INTRUDER"]
    assert not [part for part in ElementTree.fromstring(run.export(format="sbml")).iter() if "intruder" in part.tag]
    assert "<intruder" not in run.export(format="latex")
    assert "\n);INTRUDER" not in run.export(format="csv").replace(HOSTILE.replace('"', '""'), "")
    if whole:
        assert "<intruder" not in run.report(folder / "page.html", force=True).read_text("utf-8")


def tampered(original, folder, statement, value):
    shutil.copy(original / "run.sqlite", folder)
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute(statement, [value])
    return folder


def test_text_anywhere_in_a_run_stays_text(original, tmp_path):
    opened = []
    for what, statement, value in changes(original, [HOSTILE]):
        if what[0] == "held_out.json" and what[-1] != HOSTILE:
            continue  # it is read as data.json is
        with suppress(InputError):
            check(tampered(original, tmp_path, statement, value), what[-1] == HOSTILE and what[0] != "held_out.json")
            opened.append(what)
    assert ("data.json", "experiments", 0, "name", HOSTILE) in opened
    assert not [what for what in opened if "hold" in what]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE attempts SET nll = ?",
        "UPDATE attempts SET fitted_values = json_set(fitted_values, '$[3][0][1]', coalesce(?, -1))",
        "UPDATE attempts SET fitted_values = json_set(fitted_values, '$[3][0][3]', json_array(coalesce(?, 99)))",
        "DELETE FROM inputs WHERE name = coalesce(?, 'held_out.json')",
    ],
)
def test_values_that_no_run_could_have_are_refused(original, tmp_path, statement):
    with pytest.raises(InputError, match="damaged"):
        check(tampered(original, tmp_path, statement, None), whole=False)
