"""Finding one structure's best values.

Many cheap draws are screened, the best descend while the simulation is pulled to the data ever more weakly, and
those that lead are polished. The error that is reported comes from a free simulation at tight tolerance.
"""


import os

import numpy as np

from scipm_asp.dynamics.kernel.lanes import LANES
from scipm_asp.dynamics.machine import TIGHT, Accuracy
from scipm_asp.fitting.objective import Bench, Objective
from scipm_asp.fitting.held_out import held_out_error
from scipm_asp.fitting.types import Fit, Task

T = dict(pulls=(1.0, 0.4, 0.12), its=(8, 6, 6), over=4, free=12, more=25, tol=3e-3, floor=1e-3, plain=0.5, damp=1.0, fine=1e-5, settle=3e-3, lin=0.3, same=0.03, steps=60, jit=0.0)
T.update(eval(os.environ.get("TUNE", "{}")))
ROUGH = Accuracy(tolerance=T["tol"], floor=T["floor"], steps=T["steps"], ceiling=1e12)
FINE = Accuracy(tolerance=T["fine"], floor=1e-6, steps=1000, ceiling=1e15, resolution=400)


def _draw(objective, rng, count, near_data):
    box = objective.box
    uniform = rng.random((count, len(box.low)))
    linear = rng.random(uniform.shape) < T["lin"]
    values = np.where(linear, box.low + uniform * (box.high - box.low), box.value(uniform))
    measured = objective.measured
    keep = np.isfinite(measured) & (rng.random((count, 1)) < near_data)
    return box.clip(np.where(keep, measured, values))


def _best(objective, results, count, own_noise=False):
    errors = objective.errors(results.squares, own_noise)
    order = np.argsort(errors, kind="stable")
    order = order[np.isfinite(errors[order])]
    return results.values[order[:count]]


def _distinct(objective, results, count, own_noise=False):
    values = _best(objective, results, None, own_noise)
    position = objective.box.position(values)
    twin = np.abs(position[:, None] - position[None]).max(axis=2) < T["same"]
    return values[~np.tril(twin, -1).any(axis=1)][:count]


def fit(bench: Bench, task: Task) -> Fit:
    objective = Objective(bench, task.structure)
    machine, rng = objective.machine, np.random.default_rng([task.seed, int(task.structure.id, 16)])
    own_noise = bench.yardstick.loss.own_noise and len(bench.counts) > 1
    n = task.starts
    pool = []
    if n:
        values = _best(objective, machine.run(_draw(objective, rng, T["over"] * n, 1.0), ROUGH, pull=T["pulls"][0]), n)
        for pull, its in zip(T["pulls"], T["its"]):
            r = machine.run(values, ROUGH, pull=pull, iterations=its, settled=3*T["settle"], damping=T["damp"])
            values = _best(objective, r, n)
        pool.append(values)
        m = int(n * T["plain"])
        if m:
            pool.append(_best(objective, machine.run(_draw(objective, rng, T["over"] * 2*m, 0.5), ROUGH), m))
    for hint in task.hints:
        known = objective.vector(hint)
        fill = _draw(objective, rng, 8, 1.0)
        fill[0] = objective.box.clip(0.0)
        pool.append(_best(objective, machine.run(objective.box.clip(np.where(np.isnan(known), fill, known)), ROUGH), 2))
    if task.earlier and task.earlier.values:
        pool.append(objective.vector(task.earlier.values)[None])
    values = np.concatenate(pool)
    r = machine.run(values, ROUGH, iterations=T["free"], settled=T["settle"], damping=T["damp"])
    r = machine.run(_best(objective, r, LANES), ROUGH, iterations=T["more"], settled=T["settle"]/5, damping=0.1, reweight=own_noise)
    r = machine.run(_best(objective, r, 2, True), FINE, iterations=60, settled=1e-4, damping=0.01, reweight=own_noise)
    r = machine.run(_best(objective, r, LANES, True), TIGHT)
    errors = objective.errors(r.squares)
    if not np.isfinite(errors).any():
        return Fit(task.structure, failure="x")
    best = np.argmin(errors)
    return Fit(task.structure, float(errors[best]), machine.unknowns, objective.values(r.values[best]), starts=machine.work, test_error=held_out_error(bench, objective.system, objective.values(r.values[best])))
