"""Small runs on synthetic data, for the tests of reports, simulations and exports."""

import numpy as np

from scipm_asp import Structure, parse_library, solve

HOSTILE = '=1+1 <script>alert(1)</script> & "q" $\\frac{$ %'

DECAY = """
entity_types:
  pool: {variables: [c], parameters: {volume: 2}}
  pump: {variables: [flow]}
processes:
  decay:
    relates: {X: pool}
    parameters: {k: [0, 5]}
    equations: ["d[X.c] = -k * X.c"]
  feed:
    relates: {X: pool, P: pump}
    equations: ["d[X.c] = P.flow / X.volume"]
  leak:
    relates: {X: pool}
    parameters: {k: [0, 5]}
    equations: ["d[X.c] = -k"]
constraints:
  core: {type: necessary, processes: "decay, feed"}
entities:
  tank: {type: pool, variables: {c: {observed: c}}}
  pump: {type: pump, variables: {flow: {input: flow, interpolate: hold}}}
"""
PLAIN = Structure.parse("decay(tank); feed(tank, pump)")
LEAKY = Structure.parse(f"{PLAIN}; leak(tank)")

# Every function and kind of condition, names that other languages reserve, a pulse in an input and in time, and
# `deficit`, which is negative under a root and under fractional powers.
AWKWARD = f"""
description: '{HOSTILE}'
start: 1845
entity_types:
  thing:
    variables:
      c: {{unit: '{HOSTILE}', description: '{HOSTILE}'}}
      limit: {{combine: min, default: 1}}
      signal: {{}}
    parameters: {{pi: [0.1, 2]}}
  world: {{variables: [rain, gate]}}
processes:
  lambda:
    description: '{HOSTILE}'
    relates: {{A: thing, B: thing}}
    parameters: {{lambda: {{range: [0.05, 2], unit: 'µg m⁻³ <&>'}}, time: [0.5, 1.5], np: 3}}
    equations:
      - deficit = A.c - 3
      - flow = lambda * A.limit * (sqrt(deficit) + deficit^1.5 / 9 + deficit^time / 9) + deficit^np / 99
      - d[A.c] = -flow - 0.2 * A.c
      - d[B.c] = flow
      - B.signal = -B.c^2 / 9 + log(2 + A.c) - log10(abs(-3 - B.c)) * tanh(A.c) * A.pi + (-2)^2 * 2^-1
  brake:
    relates: {{A: thing}}
    when: A.c > 5 and not (t >= 1846.1 or A.c == 99)
    equations: ["A.limit = 0.5 + 1e-7 * cos(t)"]
  throttle:
    relates: {{A: thing}}
    when: A.c <= 4 and A.c != 99
    equations: ["A.limit = max(0.3, min(0.9, exp(-sin(A.c))))"]
  shower:
    relates: {{A: thing, W: world}}
    equations: ["d[A.c] = W.rain - W.gate * A.c / (2 / 3)"]
  kick:
    relates: {{A: thing}}
    when: 1851.3 < t < 1851.31
    equations: ["d[A.c] = 100"]
entities:
  NO: {{type: thing, variables: {{c: {{observed: a, initial: [1, 10]}}}}}}
  rivière: {{type: thing, variables: {{c: {{initial: 1}}, signal: {{observed: b}}}}}}
  riviere: {{type: thing, variables: {{c: {{initial: 2}}}}}}
  β: {{type: world, variables: {{rain: {{input: rain}}, gate: {{input: gate, interpolate: hold}}}}}}
"""
AWKWARD_MODEL = "lambda(NO, rivière); brake(NO); throttle(NO); shower(NO, β); kick(rivière)"


def decay_data(start=10.0, flow=1.0, seed=0, rows=13):
    """The solution of c' = flow / 2 - 0.7 c, with noise."""
    time, level = np.linspace(0, 6, rows), flow / 2 / 0.7
    c = level + (start - level) * np.exp(-0.7 * time) + np.random.default_rng(seed).normal(0, 0.05, rows)
    return {"time": time, "c": c, "flow": np.full(rows, flow)}


def decay_run(folder, data=None, **options):
    data = [decay_data(), decay_data(4, 3, seed=1)] if data is None else data
    return solve(parse_library(DECAY), data, out=folder, jobs=1, effort=0.25, **options)


def awkward_run(folder):
    time = np.array([0.5, 1, 2, 3, 3.4, 3.405, 3.41, 4, 5, 5, 6, 7, 8, 10])
    unmeasured = np.where((time > 3) & (time < 4), np.nan, 1)
    one = {
        "time": 1845 + time,
        "a": (6 * np.exp(-0.3 * time) + 0.1 * np.sin(np.arange(len(time)))) * unmeasured,
        "b": (2 - 0.2 * time) * unmeasured,
        "rain": np.where(time == 3.405, 200.0, 0.0),
        "gate": np.where(time >= 5, 0.1, 0.0),
    }
    data = {name: np.concatenate([column, column * (1.2 if name == "a" else 1)]) for name, column in one.items()}
    data["=site"] = [HOSTILE] * len(time) + ["plain"] * len(time)
    return solve(parse_library(AWKWARD), data, by="=site", only=AWKWARD_MODEL, out=folder, jobs=1, effort=0.1)


# Doses, a rate by group, a constant column, totals, a detection limit, and `spent`, which nothing informs.
DOSED = """
start: 0
entity_types:
  body: {variables: [drug, spent, outflow], parameters: {share: [0, 1]}}
processes:
  clear:
    relates: {B: body}
    parameters: {k: {range: [0.01, 5], by: diet}}
    equations: ["B.outflow = k * B.drug / size", "d[B.drug] = -B.outflow", "d[B.spent] = B.share * B.outflow"]
constraints: {all: {type: necessary, processes: [clear]}}
entities:
  rat:
    type: body
    variables:
      drug: {initial: 0, dose: amount, observed: level (mg), noise: normal}
      spent: {initial: 0}
      outflow: {observed: lost, accumulate: true, noise: normal}
derived: {half_life: log(2) / clear(rat).k}
"""
RATES = {"lean": 0.3, "fat": 0.8}


def dosed_level(time, k, doses=((0, 10), (4, 10))):
    """The closed form, before any dose of the same time."""
    time = np.asarray(time, float)
    return sum(amount * np.exp(-k * (time - at)) * (time > at) for at, amount in doses)


def dosed_run(folder):
    rng, time, lines = np.random.default_rng(0), np.arange(0, 10.5, 0.5), ["time (h),level (mg),lost,amount,diet,size"]
    for diet, k in RATES.items():
        level = dosed_level(time, k / 2)
        lost = np.diff(10 * (time > 0) + 10 * (time > 4) - level, prepend=0) + rng.normal(0, 0.02, len(time))
        for t, seen, out in zip(time, level + rng.normal(0, 0.1, len(time)), lost, strict=True):
            cells = [t, "<1.5" if seen < 1.5 else f"{seen:.3f}", f"{out:.3f}"] if t else [t, "", ""]
            lines.append(",".join(map(str, [*cells, 10 if t in (0, 4) else "", diet, 2])))
    (folder / "data.csv").write_text("\n".join(lines))
    return solve(parse_library(DOSED), folder / "data.csv", by="diet", out=folder / "run", jobs=1, effort=0.25)
