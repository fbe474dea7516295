"""Sparse LU factors of I - stride * J, in the pattern that `dynamics.sparsity` lays out."""

from scipm_asp.dynamics.kernel.lanes import compiled
from scipm_asp.dynamics.kernel.layout import Integrator, Lanes, Vectors


@compiled
def factorise(job: Integrator, stride: Lanes, factors: Vectors) -> None:
    """Factorise with the Jacobian that the tape last found, row by row. The pivots are kept inverted.

    Lanes cannot swap rows apart, so there is no pivoting. A poor pivot fails the step, and a shorter one mends it.
    """
    marks, slots, registers, row = job.marks, job.slots, job.registers, job.change
    for k in range(job.states):
        i = job.order[k]
        lower, upper, end = marks[3 * i], marks[3 * i + 1], marks[3 * i + 2]
        row[i] = 1.0 - stride * registers[slots[2 * i + 1]]
        for s in range(lower, end):
            row[slots[2 * s]] = -stride * registers[slots[2 * s + 1]]
        for s in range(lower, upper):
            j = slots[2 * s]
            share = row[j] * factors[j]
            factors[s] = share
            for u in range(marks[3 * j + 1], marks[3 * j + 2]):
                row[slots[2 * u]] -= share * factors[u]
        for s in range(upper, end):
            factors[s] = row[slots[2 * s]]
        factors[i] = 1.0 / row[i]


@compiled
def solve(job: Integrator, factors: Vectors) -> None:
    """Replace `change` by its solution."""
    n, order, marks, slots, x = job.states, job.order, job.marks, job.slots, job.change
    for k in range(n):
        i = order[k]
        total = x[i]
        for s in range(marks[3 * i], marks[3 * i + 1]):
            total -= factors[s] * x[slots[2 * s]]
        x[i] = total
    for k in range(n):
        i = order[n - 1 - k]
        total = x[i]
        for s in range(marks[3 * i + 1], marks[3 * i + 2]):
            total -= factors[s] * x[slots[2 * s]]
        x[i] = total * factors[i]
