"""The bundled libraries and examples, and `init`."""

import json
import sys

import numpy as np
import pytest
from make_examples import PLANTED

from scipm_asp import InputError, Space, Structure, load_library, solve
from scipm_asp.cli import main
from scipm_asp.expressions.evaluate import evaluate
from scipm_asp.expressions.tree import names
from scipm_asp.library import examples, init, library_schema
from scipm_asp.library.files import bundled_libraries
from scipm_asp.resources import ENCODINGS


@pytest.mark.parametrize("name", examples())
def test_each_example_recovers_its_planted_model(name, tmp_path):
    library, data = init(name, tmp_path)
    assert data.read_text().startswith("# Synthetic")
    best = solve(library, data, jobs=1, out=tmp_path / "run").models[0]
    labels, values = PLANTED[name]
    assert best.structure == Structure.parse(labels)
    assert {key: best.parameters[key] for key in values} == pytest.approx(values, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_wide_ranges_give_the_same_model_in_other_units(seed, tmp_path, solved):
    """In these units a long, curved valley leads from a Hill function's power-law limit to the optimum."""
    library, data = init("gene_regulation", tmp_path)
    table = np.genfromtxt(data, delimiter=",", names=True, skip_header=1)
    columns = {name: table[name] / (1 if name == "time" else 100) for name in table.dtype.names}
    best = solved(library, columns, only=PLANTED["gene_regulation"][0], seed=seed).best
    assert best.error == pytest.approx(solved(library, data, only=str(best.structure)).best.error, rel=1e-5)
    assert best.parameters["represses(cI, lacI).half"] == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize("seed", range(2, 6))
def test_a_hidden_outbreak_is_found_from_its_small_seed(seed, tmp_path, solved):
    """There is a second optimum, in which nobody recovers and the reproduction number is 10."""
    best = solved(*init("new_cases", tmp_path), only=PLANTED["new_cases"][0], seed=seed).best
    derived = {estimate.name: estimate.value for estimate in best.derived}
    assert derived == pytest.approx({"reproduction_number": 1.6, "infectious_period": 4}, rel=0.1)


@pytest.mark.parametrize("name", bundled_libraries())
def test_processes_are_described_and_any_one_type_can_be_used_alone(name):
    library = load_library(name)
    assert all(process.description for process in library.processes.values())
    for type_name in library.entity_types:
        assert Space(load_library(name, entities={"X": type_name})).count() > 0


def test_a_predator_gains_its_share_of_what_each_prey_loses():
    for process in load_library("population_dynamics").processes.values():
        if set(process.roles) == {"G", "P"}:
            formulas = {equation.target: equation.expression for equation in process.equations if not equation.rate}
            rates = {equation.target: equation.expression for equation in process.equations if equation.rate}
            values = {name: 1.5 + k for k, name in enumerate(names(*formulas.values()))} | {"G.efficiency": 0.25}
            lost, gained = evaluate([rates["P.c"], rates["G.c"]], values, formulas)
            assert gained == pytest.approx(-0.25 * lost) and gained > 0


def test_init_never_overwrites(tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(InputError, match="data.csv.*already exists"):
        init("epidemics", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"data.csv": "mine"}
    with pytest.raises(InputError, match="cannot write"):
        init("epidemics", tmp_path / "data.csv")
    assert init("epidemics", tmp_path / "new") == init("epidemics", tmp_path / "new")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def run(*words):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["scipm-asp", *words])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


def test_init_command(command, tmp_path):
    assert [line.split()[0] for line in command("init")[1].splitlines()] == [*sorted(PLANTED), "encodings"]
    assert "scipm-asp solve epidemics/library.yaml epidemics/data.csv" in command("init", "epidemics")[2].replace(
        "\\", "/"
    )
    assert command("init", "encodings", "own")[0] == 0
    assert {p.name: p.read_bytes() for p in (tmp_path / "own").iterdir()} == {
        p.name: p.read_bytes() for p in ENCODINGS.glob("*.lp")
    }
    code, _, message = command("init", "epidemic")
    assert code == 2 and "Did you mean 'epidemics'?" in message


def test_schema_command(command):
    assert json.loads(command("schema")[1]) == library_schema()
