"""Workloads whose answer is exact."""

import subprocess
import sys

import numpy as np
import pandas as pd
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import BayesianRidge, Ridge
from timing import above, best, correlated, on_variants, row

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def _peer_summary(successes, trials):
    posterior = binomial_beta(n=trials, x=successes, prior=Beta(2, 8)).dist
    columns = {"mle": successes / trials, "map": (successes + 1) / (trials + 8)}
    columns |= {"mean": posterior.mean(), "sd": posterior.std()}
    return pd.DataFrame(columns | {"lower": posterior.ppf(0.025), "upper": posterior.ppf(0.975)})


def skewed_rows(rows, count, seed=0):
    rng = np.random.default_rng(seed)
    keys = (count * rng.random(rows) ** 2).astype(np.int64)
    return pd.DataFrame({"g": keys, "y": 1 * (rng.random(rows) < rng.beta(2, 8, count)[keys])})


def _against_groupby(data, target=None, note="", trials=None):
    def theirs():
        sums = data.groupby("g").agg(k=("y", "sum"), n=(trials or "y", "sum" if trials else "size"))
        return _peer_summary(sums["k"].to_numpy(), sums["n"].to_numpy())

    model = L.Binomial() if trials else L.Bernoulli(), P.Beta(2, 8)
    ours, table = best(lambda: bf.fit(*model, "y", by="g", trials=trials, data=data).summary())
    peer, expected = best(theirs)
    assert_allclose(table[expected.columns], expected, 1e-8)
    return ours, row(ours, peer, "groupby + conjugate-models", target, note)


@on_variants
def groups(variant):
    data = skewed_rows(variant.sized(10**7), variant.sized(10**6), variant.seed)
    ours, line = _against_groupby(data, 15)
    keys, y = data["g"].to_numpy(), data["y"].to_numpy()
    yield line + above(lambda: np.bincount(keys, y), ours, "one bincount")
    yield _against_groupby(data.assign(g="id" + data["g"].astype(str)), 2.5, "string keys")[1]


def distinct_groups():
    n = 50 + np.arange(10**6)
    data = pd.DataFrame({"g": range(10**6), "n": n, "y": np.random.default_rng(0).binomial(n, 0.2)})
    yield _against_groupby(data, note="all counts distinct", trials="n")[1]


def _against_ridge(X, y, target, note="", atol=1e-9):
    ours, table = best(lambda: bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), y, X=X).summary())
    peer, ridge = best(lambda: Ridge(1.0).fit(X, y))
    assert_allclose(table["map"][1:], ridge.coef_, atol=atol)
    return ours, table, row(ours, peer, "Ridge", target, note)


@on_variants
def linear(variant):
    rng = np.random.default_rng(variant.seed)
    X = variant.arranged(correlated(variant.sized(500_000), 100, 0.5, rng))
    y = X @ rng.standard_normal(100) + rng.standard_normal(len(X))
    ours, table, line = _against_ridge(X, y, 2)
    yield line + above(lambda: X.T @ X, ours, "X.T @ X")
    peer, model = best(lambda: BayesianRidge().fit(X, y), rounds=1)
    assert_allclose(table["mean"][1:], model.coef_, atol=1e-5)
    yield row(ours, peer, "BayesianRidge")
    yield _against_ridge(pd.DataFrame(X), y, None, "DataFrame")[2]
    yield _against_ridge(X + 100, y, None, "columns far from zero")[2]
    yield _against_ridge(X.astype(np.float32), y, 1, "float32", atol=1e-4)[2]


@on_variants
def empirical_bayes(variant):
    rng, size = np.random.default_rng(variant.seed), variant.sized(10**6)
    n = rng.geometric(0.01, size)
    k, keys = rng.binomial(n, rng.beta(8, 30, size)), np.arange(size)

    def theirs():
        def cost(logs):
            return -stats.betabinom.logpmf(k, n, *np.exp(logs)).sum()

        return np.exp(optimize.minimize(cost, [0, 0], method="L-BFGS-B").x)

    ours, prior = best(lambda: bf.tune(L.Binomial(), P.Beta, k, trials=n, by=keys).prior)
    peer, expected = best(theirs, rounds=1)
    assert_allclose([prior.a, prior.b], expected, 1e-2)
    floor = above(lambda: np.bincount(keys, k), ours, "one bincount")
    yield row(ours, peer, "betabinom + L-BFGS-B", 60, floor)


def coin():
    flips = 1 * (np.random.default_rng(0).random(100) < 0.3)
    ours, found = best(lambda: bf.fit(L.Bernoulli(), P.Beta(2, 2), flips).posterior.interval(), 500)
    peer, expected = best(
        lambda: binomial_beta(n=len(flips), x=flips.sum(), prior=Beta(2, 2)).dist.interval(0.95),
        500,
    )
    assert_allclose(found, expected)
    yield row(ours, peer, "conjugate-models", 3)


OUR_SCRIPT = """
import bayesfit as bf
print(bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [1, 0, 1, 1]).summary().round(5))
"""
THEIR_SCRIPT = """
import pandas as pd
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
d = binomial_beta(n=4, x=3, prior=Beta(2, 2)).dist
print(pd.DataFrame([[d.mean(), d.std(), *d.interval(0.95)]]).round(5))
"""


def script():
    (ours, found), (peer, expected) = (
        best(lambda text=text: subprocess.check_output([sys.executable, "-c", text]))
        for text in (OUR_SCRIPT, THEIR_SCRIPT)
    )
    assert found.split()[-4:] == expected.split()[-4:]
    yield row(ours, peer, "pandas + conjugate-models", 1.3)


WORKLOADS = {
    "groups": groups,
    "distinct-groups": distinct_groups,
    "linear": linear,
    "empirical-bayes": empirical_bayes,
    "coin": coin,
    "script": script,
}
