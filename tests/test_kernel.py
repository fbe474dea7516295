"""The Runge-Kutta methods' orders, and compiling and caching the kernel."""

import json
import os
import platform
import subprocess
import sys
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from systems import HUNT, HUNTED, hunt_data, prepared, process, seen, single, structure, write_table

from scipm_asp import parse_library
from scipm_asp.dynamics.compiled import Accuracy
from scipm_asp.dynamics.kernel import loader, tableaux
from scipm_asp.errors import InputError
from scipm_asp.estimation.problem import estimation


def unpack(method):
    """The matrix, the nodes, the weights and the embedded weights."""
    stages, most = int(method[tableaux.STAGES]), tableaux.MOST_STAGES
    matrix = method[tableaux.COEFFICIENTS :][: most * most].reshape(most, most)[:stages, :stages]
    return matrix, method[tableaux.NODES :][:stages], matrix[-1], matrix[-1] - method[tableaux.ERRORS :][:stages]


@cache
def trees(order):
    """Butcher's rooted trees with so many nodes, each as the sorted tuple of its root's subtrees."""
    pairs = (pair for size in range(1, order) for pair in product(trees(size), trees(order - size)))
    return {tuple(sorted((branch, *rest))) for branch, rest in pairs} or {()}


def order_of(matrix, weights):
    """The highest order up to which every tree's condition holds (Hairer, Norsett and Wanner, II.2)."""

    def measure(tree):
        stages, nodes, density = np.ones(len(matrix)), 1, 1
        for inner, size, own in map(measure, tree):
            stages, nodes, density = stages * (matrix @ inner), nodes + size, density * own
        return stages, nodes, density * nodes

    def holds(order):
        return all(abs(weights @ stages - 1 / density) < 1e-13 for stages, _, density in map(measure, trees(order)))

    return next(order for order in range(9) if not holds(order + 1))


@pytest.mark.parametrize(("method", "order"), [("LIGHT", 3), ("EXPLICIT", 5), ("IMPLICIT", 5)])
def test_order_conditions(method, order):
    matrix, nodes, weights, embedded = unpack(getattr(tableaux, method))
    assert [len(trees(size)) for size in range(1, 7)] == [1, 1, 2, 4, 9, 20]
    assert (order_of(matrix, weights), order_of(matrix, embedded)) == (order, order - 1)
    assert nodes == pytest.approx(matrix.sum(axis=1))


def test_the_stiff_method_is_l_stable():
    matrix = unpack(tableaux.IMPLICIT)[0]

    def growth(z):
        return abs(np.linalg.solve(np.eye(len(matrix)) - z * matrix, np.ones(len(matrix)))[-1])

    assert max(growth(1j * y) for y in np.logspace(-2, 6, 200)) <= 1 + 1e-12
    assert growth(-1e8) < 1e-6


@pytest.mark.parametrize(("decay", "order"), [(0, 3), (9, 5), (1e7, 5)], ids=["light", "explicit", "stiff"])
def test_measured_convergence_order(decay, order):
    """Every step meets the tolerance, so the rows' spacing is the step. The fast state's decay picks the method."""
    variables = {"y": seen("y", 0), "v": {"initial": 1}, "fast": {"initial": 0}}
    known = single(variables, process("d[y] = v + fast", "d[v] = -y", f"d[fast] = -{decay} * fast"))

    def error(steps):
        time = np.linspace(0, 6, steps + 1)
        problem = estimation(prepared(known, {"time": time, "y": np.sin(time)}), structure("p0"))
        traces, _ = problem.compiled().record(np.zeros((1, 0)), Accuracy(tolerance=1e3, floor=1, steps=1000))
        return np.abs(problem.predicted(traces[0])["x.y"].simulated - np.sin(time)).max()

    assert np.log2(error(24) / error(48)) == pytest.approx(order, abs=0.15)


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """An empty cache, and a compiler that notes each call and gives the kernel that is already compiled."""
    code, calls = loader._machine_code(), []
    monkeypatch.setenv("SCIPM_ASP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(loader, "_compile", lambda: calls.append(code) or code)
    return calls


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-100], lambda b: b"", lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]]
)
def test_a_damaged_cache_is_compiled_again_once(compilations, tmp_path, damage):
    code = loader._machine_code()
    [path] = (tmp_path / "cache").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert loader._machine_code() == loader._machine_code() == code
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_only_warns(compilations, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file is in the way")
    assert [loader._machine_code()] == compilations
    assert "SCIPM_ASP_CACHE" in caplog.text


def test_native_is_this_processor_and_an_unknown_one_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("SCIPM_ASP_CACHE", str(tmp_path))
    monkeypatch.delenv("SCIPM_ASP_CPU", raising=False)
    own = loader._cache_file()
    monkeypatch.setenv("SCIPM_ASP_CPU", "native")
    assert loader._cache_file() == own
    monkeypatch.setenv("SCIPM_ASP_CPU", "haswel")
    with pytest.raises(InputError, match="SCIPM_ASP_CPU=haswel"):
        loader._Kernel()


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names an x86 processor")
def test_the_oldest_processor_gives_the_same_results(solved, tmp_path):
    """This compiles for SSE2 alone, and runs the tests of the elementary functions and of switches on that.

    The build must also ignore what Python prints as it starts, and the Numba settings in the working folder.
    """
    (tmp_path / "sitecustomize.py").write_text("print('Welcome to the cluster')")
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1")
    turned_down = os.environ | {"SCIPM_ASP_CPU": "x86-64", "SCIPM_ASP_CACHE": str(tmp_path / "cache")}
    turned_down["PYTHONPATH"] = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])

    def python(*arguments):
        done = subprocess.run([sys.executable, "-m", *arguments], env=turned_down, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done
        return done

    (tmp_path / "hunt.yaml").write_text(HUNT)
    data = write_table(tmp_path / "hunt.csv", hunt_data())
    done = python("scipm_asp", "solve", "hunt.yaml", data, "--only", str(HUNTED), "--json", "--no-report")
    assert b"Compiling" in done.stderr
    native = solved(parse_library(HUNT), data, only=HUNTED).best
    [model] = json.loads(done.stdout.partition(b"cluster")[2])["models"]
    assert model["error"] == pytest.approx(native.error, rel=1e-4)
    (tmp_path / ".numba_config.yaml").unlink()
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("expression_values", "sensitivities")]
    python("pytest", *files, "-p", "no:cacheprovider", "-k", "edges or powers or undefined or test_equations")
