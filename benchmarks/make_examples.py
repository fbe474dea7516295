"""Write the synthetic data of the bundled examples: `python benchmarks/make_examples.py`.

The equations are written out here and integrated by SciPy, so an example that recovers its structure checks the library
and the fitter against something that shares no code with them.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.linalg import expm

EXAMPLES = Path(__file__).resolve().parent.parent / "libraries" / "examples"
Floats = NDArray[np.float64]

# The structure behind each example, and some of its values.
PLANTED = {
    "predator_prey": (
        "logistic_growth(algae); monod(rotifers, algae); exponential_loss(rotifers)",
        {"monod(rotifers, algae).half": 30, "rotifers.efficiency": 0.4},
    ),
    "population_dynamics": (
        "logistic_growth(aphids); logistic_growth(thrips); competition(thrips, aphids); lotka_volterra(mites, thrips);"
        "exponential_loss(mites)",
        {"competition(thrips, aphids).strength": 0.008},
    ),
    "aquatic_ecosystems": (
        "growth(diatoms); uptake(diatoms, nitrate); monod_limitation(diatoms, nitrate); light_saturation(diatoms, sun);"
        "saturating_grazing(copepods, diatoms); linear_mortality(diatoms); linear_mortality(copepods);"
        "recycling(diatoms, nitrate); recycling(copepods, nitrate)",
        {"nitrate.recycled": 0.7, "growth(diatoms).rate": 1.1},
    ),
    "epidemics": ("infection(S, I); recovery(I, R); waning_immunity(R, S)", {"infection(S, I).beta": 0.0006}),
    "chemical_kinetics": ("conversion(A, B); conversion(B, A); dimerisation(B, C)", {"dimerisation(B, C).k": 0.15}),
    "gene_regulation": (
        "expression(lacI); expression(tetR); expression(cI); represses(lacI, tetR); represses(tetR, cI);"
        "represses(cI, lacI)",
        {"represses(cI, lacI).half": 20},
    ),
    "pharmacokinetics": (
        "first_order_absorption(gut, conc); distribution(conc, body); first_order_elimination(conc)",
        {"conc.volume": 20, "distribution(conc, body).k12": 0.4},
    ),
    "repeated_doses": (
        "distribution(DV, body); first_order_elimination(DV)",
        {"DV.volume": 20, "first_order_elimination(DV).ke": 0.2},
    ),
    "new_cases": (
        "infection(S, I); removal(I); reporting(I, cases)",
        {"cases.fraction": 0.3, "removal(I).gamma": 0.25},
    ),
    "pendulum": ("linear(angle, speed); linear(speed, speed); sine(speed, angle)", {"sine(speed, angle).c": -4}),
}

DAYS = np.arange(0, 61.0)
LIGHT = np.round(110 + 70 * np.sin(DAYS / 2.5) + 30 * np.sin(DAYS / 1.1))


def predator_prey(t: float, algae: float, rotifers: float) -> list[float]:
    eaten = 2.5 * rotifers * algae / (30 + algae)
    return [1.2 * algae * (1 - algae / 100) - eaten, 0.4 * eaten - 0.45 * rotifers]


def population_dynamics(t: float, aphids: float, thrips: float, mites: float) -> list[float]:
    eaten = 0.05 * mites * thrips
    return [
        0.6 * aphids * (1 - aphids / 80) - 0.008 * thrips * aphids,
        0.9 * thrips * (1 - thrips / 200) - eaten,
        0.25 * eaten - 0.35 * mites,
    ]


def aquatic_ecosystems(t: float, nitrate: float, diatoms: float, copepods: float) -> list[float]:
    light = float(np.interp(t, DAYS, LIGHT))
    production = 1.1 * nitrate / (1.5 + nitrate) * light / (90 + light) * diatoms
    eaten = 0.8 * copepods * diatoms / (3 + diatoms)
    losses = 0.05 * diatoms + 0.1 * copepods + 0.6 * eaten
    return [0.7 * losses - production, production - eaten - 0.05 * diatoms, 0.4 * eaten - 0.1 * copepods]


def epidemics(t: float, s: float, i: float, r: float) -> list[float]:
    cases = 0.0006 * s * i
    return [0.02 * r - cases, cases - 0.2 * i, 0.2 * i - 0.02 * r]


def chemical_kinetics(t: float, a: float, b: float, c: float) -> list[float]:
    forward, dimers = 0.5 * a - 0.2 * b, 0.15 * b**2
    return [-forward, forward - 2 * dimers, dimers]


def gene_regulation(t: float, lac: float, tet: float, ci: float) -> list[float]:
    return [
        60 / (1 + (ci / 20) ** 3) - 0.6 * lac,
        50 / (1 + (lac / 25) ** 3) - 0.5 * tet,
        70 / (1 + (tet / 15) ** 3) - 0.7 * ci,
    ]


def pharmacokinetics(t: float, conc: float, gut: float, body: float) -> list[float]:
    flow = 0.4 * conc - 0.12 * body
    return [1.5 * gut / 20 - flow - 0.2 * conc, -1.5 * gut, flow]


def pendulum(t: float, angle: float, speed: float) -> list[float]:
    return [speed, -4 * np.sin(angle) - 0.3 * speed]


def simulate(rates: Callable[..., list[float]], initial: Sequence[float], time: Floats) -> Floats:
    """The states at these times, from time 0."""
    return np.array(
        solve_ivp(lambda t, y: rates(t, *y), (0, time[-1]), initial, "DOP853", time, rtol=1e-10, atol=1e-12).y
    )


def save(example: str, noise: str, header: Sequence[str], rows: Iterable[Iterable[float | str]]) -> None:
    lines = [f"# Synthetic data: the model named in the library's description, with {noise}.", ",".join(header)]
    lines += [",".join(cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row) for row in rows]
    (EXAMPLES / example / "data.csv").write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


def write(
    rates: Callable[..., list[float]], columns: Sequence[str], initial: Sequence[float], time: Floats, **given: Floats
) -> None:
    """Write the first states under the names in `columns`, beside the `given` columns."""
    exact = simulate(rates, initial, time)[: len(columns)]
    noisy = exact * np.random.default_rng(1).lognormal(0, 0.03, exact.shape)
    rows = zip(time, *noisy, *given.values(), strict=True)
    save(rates.__name__, "3% log-normal noise", ["time", *columns, *given], rows)


def write_pendulum() -> None:
    time = np.arange(0, 10.1, 0.2)
    exact = simulate(pendulum, [2.5, 0], time)
    noisy = np.random.default_rng(1).normal(exact, 0.03)
    save("pendulum", "normal noise of sd 0.03", ["time", "angle", "speed"], zip(time, *noisy, strict=True))


def write_new_cases() -> None:
    """A town of 50,000, in which 3 of 10 cases are reported."""

    def rates(t: float, s: float, i: float) -> list[float]:
        return [-8e-6 * s * i, 8e-6 * s * i - 0.25 * i]

    days = np.arange(0, 127.0, 7)
    cases = np.random.default_rng(1).poisson(-0.3 * np.diff(simulate(rates, [50_000, 10], days)[0]))
    save("new_cases", "Poisson noise", ["time", "cases"], zip(days[1:], cases, strict=True))


def write_repeated_doses() -> None:
    """Two compartments in closed form. A bolus is followed by two infusions of two hours, at twice the amount."""
    matrix = np.array([[-0.4 - 0.2, 0.12], [0.4, -0.12]])

    def level(since: float, amount: float, rate: float) -> float:
        if not rate:
            return float(expm(matrix * since)[0, 0] * amount / 20)
        spread = expm(matrix * since) - expm(matrix * max(since - amount / rate, 0))
        return float(np.linalg.solve(matrix, spread)[0, 0] * rate / 20)

    rng, rows = np.random.default_rng(1), list[tuple[float | str, ...]]()
    doses = {0.0: (100, 0), 12.0: (200, 100), 24.0: (200, 100)}
    for time in (0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 13, 14, 15, 16, 20, 24, 25, 26, 27, 28, 32, 36, 48, 72):
        if exact := sum(level(time - at, *dose) for at, dose in doses.items() if at < time):
            rows.append((time, ".", ".", exact * rng.lognormal(0, 0.03), 0))
        if time in doses:
            rows.append((time, *doses[time], ".", 1))
    save("repeated_doses", "3% log-normal noise", ["TIME", "AMT", "RATE", "DV", "EVID"], rows)


if __name__ == "__main__":
    write(predator_prey, ["algae", "rotifers"], [60, 5], np.arange(0, 30.5, 0.5))
    write(population_dynamics, ["aphids", "thrips", "mites"], [10, 20, 3], np.arange(0, 41.0))
    write(aquatic_ecosystems, ["nitrate", "diatoms", "copepods"], [10, 0.3, 0.2], DAYS, light=LIGHT)
    write(epidemics, ["S", "I", "R"], [995, 5, 0], np.arange(0, 101.0, 2))
    write(chemical_kinetics, ["A", "B", "C"], [1, 0, 0], np.arange(0, 20.5, 0.5))
    write(gene_regulation, ["lacI", "tetR", "cI"], [60, 10, 5], np.arange(0, 25.5, 0.5))
    hours = np.array([0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 16, 24, 36, 48])
    write(pharmacokinetics, ["conc"], [0, 200, 0], hours, dose=np.full(len(hours), 200.0))
    write_pendulum()
    write_new_cases()
    write_repeated_doses()
