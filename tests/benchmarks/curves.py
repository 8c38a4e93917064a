"""Nonlinear least squares, on NIST's problems from both of their starts."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy import optimize
from timing import best, row

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

PROBLEMS = Path(__file__).resolve().parents[3] / "shared" / "data" / "nist" / "nonlinear.json"
DIGITS = 1e-6
"""What NIST's estimates are asked to."""
AGREEMENT = 1e-6
"""Of the residual sums of squares, where SciPy has found the same minimum."""


def cases():
    for problem in json.loads(PROBLEMS.read_text()):
        names = [f"b{j + 1}" for j in range(len(problem["certified"]))]
        function = eval(f"lambda x, {', '.join(names)}: {problem['model']}", {"np": np})
        y = eval(problem["response"], {"np": np, "y": np.array(problem["y"])})
        for start in problem["starts"]:
            yield function, dict(zip(names, start)), np.array(problem["x"]), y, problem["certified"]


def our_estimates(function, start, x, y):
    fit = bf.fit(L.NonlinearRegression(function, start), P.Flat(), y, X=x)
    return fit.summary(posterior=False)["mle"].to_numpy()[:-1]


def _scipys(function, start, x, y):
    """One descent, at the tolerances that its digits need."""
    tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
    return optimize.least_squares(
        lambda theta: function(x, *theta) - y,
        list(start.values()),
        jac="3-point",
        x_scale="jac",
        max_nfev=5000,
        **tolerances,
    ).x


def nist_curves():
    """bayesfit also screens for other minima, and gives standard errors."""
    if not PROBLEMS.exists():
        yield "skipped: the reference data is not in ../shared/data"
        return
    problems = list(cases())
    ours, found = best(lambda: [our_estimates(*case[:4]) for case in problems])
    theirs, peers = best(lambda: [_scipys(*case[:4]) for case in problems])
    right = 0
    for (function, _, x, y, certified), own, peer in zip(problems, found, peers):
        assert_allclose(own, certified, rtol=DIGITS)
        own_rss, peer_rss = (((function(x, *theta) - y) ** 2).sum() for theta in (own, peer))
        assert own_rss <= peer_rss * (1 + AGREEMENT) + np.finfo(float).eps * y.var()
        right += np.allclose(peer, certified, rtol=DIGITS, atol=0)
    note = f"six digits in {len(problems)} of {len(problems)} fits, SciPy in {right}"
    yield row(ours, theirs, "least_squares", note=note)


WORKLOADS = {"nist_curves": nist_curves}
