"""A step of an explicit Runge-Kutta method, for the states and their sensitivities together."""

from scipm_asp.dynamics.kernel.lanes import block, inlined, spread, widen
from scipm_asp.dynamics.kernel.layout import BLOCK, Doubles, Integrator, Lanes
from scipm_asp.dynamics.kernel.switches import watch_switches
from scipm_asp.dynamics.kernel.tableaux import COEFFICIENTS, ERRORS, MOST_STAGES, NODES, STAGES
from scipm_asp.dynamics.kernel.tape import chain, load, run, step_error


@inlined
def explicit_step(job: Integrator, method: Doubles, elapsed: Lanes, step: Lanes) -> Lanes:
    """Try a step into `trial`, and return its error."""
    size, stages, slopes, current, trial = (
        job.states * job.width,
        int(method[STAGES]),
        job.slopes,
        job.current,
        job.trial,
    )
    for stage in range(1, stages):
        for b in range(size // BLOCK):
            total = widen(spread(0.0))
            for earlier in range(stage):
                total += method[COEFFICIENTS + stage * MOST_STAGES + earlier] * block(
                    slopes, earlier * size + b * BLOCK
                )
            trial[b * BLOCK] = block(current, b * BLOCK) + step * total
        load(job, trial, elapsed + method[NODES + stage] * step)
        run(job, job.setup_end, job.rates_end)
        chain(job, 0, job.states, trial, slopes + stage * size)
        if job.switches:
            watch_switches(job, step > 0.0)
    for i in range(job.states):
        error = spread(0.0)
        for stage in range(stages):
            error += method[ERRORS + stage] * slopes[stage * size + i * job.width + job.tracked]
        job.change[i] = step * error
    job.stages_done += stages - 1
    return step_error(job)
