"""Ordinary jobs that have no peer, beside the same job in the latest release.

The release is taken from this repository's history, and runs in a process of its own.
"""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import curves
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import special
from timing import VARIANTS, best, on_variants, row

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

RELEASE = "a4c75de"
ROOT = Path(__file__).resolve().parents[2]
MONTE_CARLO = 0.3
"""In posterior sds: how far the worst of many means from two samplers may be apart."""


def _regression(variant, rows, columns, sd):
    rng = np.random.default_rng(variant.seed)
    X = variant.arranged(rng.standard_normal((variant.sized(rows), columns)))
    return rng, X, X @ rng.normal(0, sd, columns)


def _rates(variant):
    rng, groups = np.random.default_rng(variant.seed), variant.sized(10_000)
    trials = rng.geometric(0.01, groups)
    successes = rng.binomial(trials, rng.beta(8, 30, groups))
    return bf.fit(L.Binomial(), P.Beta(8, 30), successes, trials=trials, by=np.arange(groups))


def poisson_intervals(variant):
    rng, X, eta = _regression(variant, 2000, 5, 0.3)
    fit = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), rng.poisson(np.exp(1 + eta)), X=X)
    fit.summary()
    return lambda: np.array(fit.predictive(X).interval())


def binomial_intervals(variant):
    fit = _rates(variant)
    return lambda: np.array(fit.predictive(trials=100).interval())


def ranks(variant):
    fit = _rates(variant)
    return lambda: bf.rank_groups(fit).sort_index()


def logistic_summary(variant):
    rng, X, eta = _regression(variant, 2000, 100, 0.2)
    y = rng.random(len(X)) < special.expit(eta)
    return lambda: bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), y, X=X).summary()


def _grouped_logistic(variant):
    rng, X, eta = _regression(variant, 50_000, 3, 0.5)
    y, keys = rng.random(len(X)) < special.expit(eta), np.arange(len(X)) // 50
    return partial(bf.fit, L.LogisticRegression(), P.Gaussian(sd=1), y, X=X, by=keys)


def grouped_summary(variant):
    fit = _grouped_logistic(variant)
    return lambda: fit().summary()


def grouped_map(variant):
    fit = _grouped_logistic(variant)
    return lambda: np.asarray(fit().map)


def laplace_means(variant):
    rng, groups = np.random.default_rng(variant.seed), variant.sized(1000)
    keys = np.repeat(np.arange(groups), 10)
    y = rng.laplace(size=groups)[keys] + rng.standard_normal(len(keys))
    return lambda: bf.fit(L.Gaussian(sd=1), P.Laplace(scale=1), y, by=keys).summary()


def wide_lasso_summary(variant):
    rng, X, _ = _regression(variant, 100, 1000, 0)
    y = X[:, :5] @ rng.normal(0, 2, 5) + rng.standard_normal(len(X))
    return lambda: bf.fit(L.LinearRegression(sd=1), P.Laplace(scale=0.1), y, X=X).summary()


def nist_curves(variant):
    """The data is the same in every variant. The answers are the residual sums of squares."""
    cases = list(curves.cases())

    def squares(function, start, x, y, _):
        return ((function(x, *curves.our_estimates(function, start, x, y)) - y) ** 2).sum()

    return lambda: np.array([squares(*case) for case in cases])


def printing(variant):
    rng, rows = np.random.default_rng(variant.seed), variant.sized(20_000)
    level, x = rng.integers(0, 1000, rows), rng.standard_normal(rows)
    y = rng.random(rows) < special.expit(x + rng.normal(0, 0.5, 1000)[level])
    data = pd.DataFrame({"y": y, "x": x, "level": pd.Categorical(level)})

    def printed():
        fit = bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), formula="y ~ x + level", data=data)
        repr(fit)
        return fit.map.to_numpy()

    return printed


def same_numbers(found, expected):
    assert_allclose(found, expected, rtol=1e-5, atol=1e-7)


def no_worse(found, expected):
    """The release misses some of NIST's minima."""
    assert (found <= expected * (1 + 1e-6) + 1e-20).all()


def same_counts(found, expected):
    """Draws decide a quantile that is next to a step of the cdf."""
    assert abs(found - expected).max() <= 1
    assert (found == expected).mean() > 0.95


def same_ranks(found, expected):
    assert_allclose(found, expected, rtol=1e-6, atol=1e-12)


def same_summary(found, expected):
    assert_allclose(found["map"], expected["map"], atol=1e-6)
    for column in ("mean", "sd"):
        assert (abs(found[column] - expected[column]) < MONTE_CARLO * expected["sd"]).all()


JOBS = {
    "poisson-intervals": (poisson_intervals, same_counts, 20),
    "binomial-intervals": (binomial_intervals, same_numbers, 30),
    "ranks": (ranks, same_ranks, 10),
    "logistic-summary": (logistic_summary, same_summary, 3),
    "grouped-summary": (grouped_summary, same_summary, 5),
    "grouped-map": (grouped_map, same_numbers, 20),
    "laplace-means": (laplace_means, same_summary, 20),
    "wide-lasso-summary": (wide_lasso_summary, same_summary, 3),
    "curves": (nist_curves, no_worse, 10),
    "printing": (printing, same_numbers, 10),
}


def _released(name, variant):
    """The job's time and answer in the release, from one run. It is None without the history."""
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", RELEASE, "bayesfit"], capture_output=True, check=False
    )
    if archive.returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        command = [sys.executable, __file__, name, str(VARIANTS.index(variant)), folder]
        return pickle.loads(
            subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folder})
        )


def _workload(name, variant):
    job, check, gain = JOBS[name]
    if job is nist_curves and not curves.PROBLEMS.exists():
        yield "skipped: the reference data is not in ../shared/data"
        return
    ours, found = best(job(variant), rounds=2)
    released = _released(name, variant)
    if released is None:
        yield f"skipped, for want of the commit {RELEASE}"
        return
    check(found, released[1])
    yield row(ours, released[0], "the release", gain)


WORKLOADS = {name: on_variants(partial(_workload, name)) for name in JOBS}

if __name__ == "__main__":
    job_name, variant_number, release_folder = sys.argv[1:]
    assert bf.__file__.startswith(release_folder)
    warnings.simplefilter("ignore")
    run = JOBS[job_name][0](VARIANTS[int(variant_number)])
    start = time.perf_counter()
    answer = run()
    pickle.dump((time.perf_counter() - start, answer), sys.stdout.buffer)
