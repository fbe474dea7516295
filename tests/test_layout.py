"""The parts import each other one way only, and heavy dependencies stay in their places."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import scipm_asp.resources

PACKAGE = Path(scipm_asp.__file__).parent
ORDER = [
    "text_table",
    *("errors", "resources", "files", "locking", "gap_codes", "expressions", "structure", "full_names", "library"),
    *("exchange", "data", "ranges", "space", "dynamics", "estimation", "scoring"),
    *("fitting", "store", "results", "search", "learning", "export", "report", "checking", "api"),
    *("__init__", "cli", "__main__"),
]
ONLY_IN = {"clingo": "space", "numba": "dynamics", "llvmlite": "dynamics", "sqlite3": "store", "typer": "cli"}


def imports():
    """Each part with each dotted name that it imports, even late or for type checking."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"relative import in {path}"
                yield from ((part, [*node.module.split("."), alias.name]) for alias in node.names)


def test_parts_import_only_earlier_parts():
    used = {(part, name[1] if name[1] in ORDER else "__init__") for part, name in imports() if name[0] == "scipm_asp"}
    assert [(part, other) for part, other in used if ORDER.index(other) > ORDER.index(part)] == []
    assert ("dynamics", "space") not in used


def test_each_engine_has_one_importer():
    assert {(name[0], part) for part, name in imports() if name[0] in ONLY_IN} == set(ONLY_IN.items())


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("count table1_2008", {"numpy", "numba", "llvmlite", "matplotlib", "pydantic", "libsbml"}),
        ("solve {0}/library.yaml {0}/data.csv --jobs 1", {"numba", "matplotlib", "distributed"}),
    ],
)
def test_commands_load_no_more_than_they_need(arguments, unwanted, tmp_path):
    example = scipm_asp.resources.LIBRARIES / "examples" / "predator_prey"
    command = [sys.executable, "-X", "importtime", "-m", "scipm_asp", *(a.format(example) for a in arguments.split())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "clingo" in loaded
    assert not loaded & unwanted


def test_every_public_name_exists():
    assert [getattr(scipm_asp, name).__name__ for name in scipm_asp.__all__] == scipm_asp.__all__
