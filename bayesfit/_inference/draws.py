"""A sampler's draws as a posterior, with their diagnostics and their evidence."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._distributions.draws import Draws
from bayesfit._functions.results import Diagnostic, Evidence, Flag, Posterior
from bayesfit._numeric import FloatArray
from bayesfit._sampling.chains import TARGET_ESS, TARGET_R_HAT, run_chains
from bayesfit._sampling.importance import MOST_EVIDENCE_ERROR, bridge_sampling


def sampled_posterior(
    states: Iterator[FloatArray],
    method: str,
    work: float,
    evidence: Callable[[FloatArray], Evidence],
) -> Posterior:
    """Run chains that cost `work` a draw. `evidence` is computed from the draws on request."""
    run = run_chains(states, method, work)
    diagnostic = Diagnostic(
        method,
        "converged" if run.trusted else "max_iter",
        n_iter=run.draws.shape[1],
        ess=run.ess,
        r_hat=run.r_hat,
        mcse=float(run.ess**-0.5),
    )
    flags: tuple[Flag, ...] = ()
    if not run.trusted:
        message = (
            f"Sampling ran out of its budget with a bulk ESS of {run.ess:,.0f} and an R-hat of "
            f"{run.r_hat:.3f}, short of {TARGET_ESS:,} and {TARGET_R_HAT}. Treat the posterior as "
            "rough."
        )
        flags = (Flag("sampling_budget", message, warn=True),)
    return Posterior(Draws(run.draws), lambda: evidence(run.draws), flags, diagnostic)


def evidence_from_draws(
    log_density: LogDensity, draws: FloatArray, rng: np.random.Generator
) -> Evidence:
    """`draws` are in the coordinates of `log_density`, as (chains, length, coordinates)."""
    found = bridge_sampling(log_density, draws, rng)
    if found is None:
        message = (
            f"The log evidence could not be estimated to within {MOST_EVIDENCE_ERROR}, so it is "
            "NaN."
        )
        return Evidence(np.full(1, np.nan), np.nan, (Flag("evidence_unreliable", message),))
    value, error = found
    return Evidence(np.full(1, value), np.full(1, error))
