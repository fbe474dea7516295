"""One stage of a diagonally implicit Runge-Kutta method, for stiff systems."""

from scipm_asp.dynamics.kernel.lanes import block, compiled, inlined, some, spread
from scipm_asp.dynamics.kernel.layout import BLOCK, Integrator, Lanes, Mask, Vectors
from scipm_asp.dynamics.kernel.tape import chain, run, value

_NEWTON_ITERATIONS = 8


@inlined
def allowed_error(job: Integrator, state: int, magnitude: Lanes) -> Lanes:
    return job.tolerance * (magnitude + job.floor * job.size[state])


@inlined
def _factorise(job: Integrator, stride: Lanes) -> None:
    """LU factors of I - stride * J, with the pivots inverted.

    Lanes cannot swap rows apart, so there is no pivoting. A poor pivot fails the step, and a shorter one mends it.
    """
    n, factors, entries = job.states, job.factors, job.entries
    for i in range(n):
        for j in range(n):
            factors[i * n + j] = 1.0 if i == j else 0.0
        for e in range(job.rows[4 * i + 1], job.rows[4 * i + 2]):
            factors[i * n + entries[2 * e]] -= stride * job.registers[entries[2 * e + 1]]
        for k in range(i):
            share = factors[i * n + k] * factors[k * n + k]
            factors[i * n + k] = share
            for j in range(k + 1, n):
                factors[i * n + j] -= share * factors[k * n + j]
        factors[i * n + i] = 1.0 / factors[i * n + i]


@compiled
def solve(job: Integrator, x: Vectors, width: int) -> None:
    """Replace each column of x by its solution under the last factors."""
    n, factors = job.states, job.factors
    for i in range(n):
        for b in range(width // BLOCK):
            total = block(x, i * width + b * BLOCK)
            for j in range(i):
                total -= factors[i * n + j] * block(x, j * width + b * BLOCK)
            x[i * width + b * BLOCK] = total
    for back in range(n):
        i = n - 1 - back
        for b in range(width // BLOCK):
            total = block(x, i * width + b * BLOCK)
            for j in range(i + 1, n):
                total -= factors[i * n + j] * block(x, j * width + b * BLOCK)
            x[i * width + b * BLOCK] = total * factors[i * n + i]


@compiled
def implicit_stage(job: Integrator, stride: Lanes, slope: Vectors, active: Mask) -> Mask:
    """Solve y = trial + stride * f(y) by Newton's method from `guess`, and say where that converged.

    The sensitivities are the exact derivatives of this equation, so they need one linear solve each.
    """
    n, width, tracked, trial, guess, change = job.states, job.width, job.tracked, job.trial, job.guess, job.change
    worst = spread(0.0)
    for _ in range(_NEWTON_ITERATIONS):
        for i in range(n):
            job.registers[i] = guess[i]
        run(job, job.setup_end, job.rates_end)
        _factorise(job, stride)
        for i in range(n):
            change[i * BLOCK] = trial[i * width + tracked] + stride * value(job, i) - guess[i]
        solve(job, change, BLOCK)
        worst = spread(0.0)
        for i in range(n):
            guess[i] += change[i * BLOCK]
            worst += abs(change[i * BLOCK]) / allowed_error(job, i, abs(guess[i]))
        if not some(active & (worst > 1.0)):
            break
    chain(job, 0, n, trial, slope)
    if tracked:
        solve(job, slope, width)
    for i in range(n):
        slope[i * width + tracked] = (guess[i] - trial[i * width + tracked]) / stride
    for k in range(n * width):
        trial[k] += stride * slope[k]
    return worst <= 1.0
