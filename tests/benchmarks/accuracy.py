"""How far numerical posteriors are from brute force, on 120 hard problems."""

import time
from contextlib import ExitStack
from functools import cache, partial
from unittest import mock

import numpy as np
import pandas as pd
from hard_posteriors import brute_force, end_error, overrides, problem

PROBLEMS = range(120)
MOST_END_ERROR = 0.05
"""As a share of the interval's width, for a posterior that says that it has converged."""
LEAST_CONVERGED = 0.95


@cache
def _reference(number):
    return brute_force(problem(number))


def _errors(number, seed):
    ends, means, sds, log_evidence = _reference(number)
    fit = problem(number).fit(seed=seed)
    start = time.perf_counter()
    table = fit.summary()
    seconds = time.perf_counter() - start
    has_sd = np.isfinite(table["sd"].to_numpy())
    return {
        "method": fit.diagnostics.posterior.method,
        "converged": fit.diagnostics.posterior.status == "converged",
        "seconds": seconds,
        "end": end_error(fit, ends),
        "mean": (abs(table["mean"].to_numpy() - means) / sds)[has_sd].max(initial=0),
        "sd": abs(table["sd"].to_numpy() / sds - 1)[has_sd].max(initial=0),
        "evidence": abs(fit.log_evidence - log_evidence),
    }


def battery(forced, seeds):
    """A line for each method, with the median and the largest of each problem's worst error."""
    with ExitStack() as patches:
        for patch in overrides(forced):
            patches.enter_context(mock.patch.object(*patch))
        runs = pd.DataFrame([_errors(number, seed) for seed in seeds for number in PROBLEMS])
    for method, own in runs.groupby("method"):
        converged = own[own.converged]
        errors = ", ".join(
            f"{name} {converged[name].median():.3f} to {converged[name].max():.3f}"
            for name in ("end", "mean", "sd", "evidence")
        )
        seconds = f"{own.seconds.median():.2f} to {own.seconds.max():.1f} s"
        yield f"{method}: {len(converged)} of {len(own)} converged; {errors}; {seconds}"
    if forced is None:
        assert runs.end[runs.converged].max() < MOST_END_ERROR
        assert runs.converged.mean() >= LEAST_CONVERGED


WORKLOADS = {
    "battery": partial(battery, None, range(5)),
    "battery-sampled": partial(battery, "sampling", [0]),
    "battery-hmc": partial(battery, "trajectories", [0]),
}
