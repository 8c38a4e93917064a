"""How often 95% intervals after `tune` hold the truth, for the hierarchical and the plug-in fit.

Each repeat draws groups from a fixed population, and data from those groups. A cell's figure is
the share of all those groups' true values that lie in their intervals.

    python tests/benchmarks/interval_coverage.py [values in each cell] [family ...]
"""

import sys
import warnings
from itertools import product

import numpy as np

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

GROUPS = (5, 8, 20)
SPREADS = {"small": 0.5, "moderate": 1.0, "large": 3.0}
"""The population's sd, in standard errors of a typical group's own estimate."""
TARGET = (0.92, 0.98)
VALUES = 2000
"""Repeats times groups in each cell, by default."""


def beta(rng, count, ratio):
    weight = 30 / ratio**2
    truth = rng.beta(0.3 * weight, 0.7 * weight, count)
    inputs = {"y": rng.binomial(30, truth), "trials": 30, "by": np.arange(count)}
    return L.Binomial(), P.Beta, inputs, truth


def dirichlet(rng, count, ratio):
    truth = rng.dirichlet(np.array([0.5, 0.3, 0.2]) * 30 / ratio**2, count)
    inputs = {"y": rng.multinomial(30, truth), "by": np.arange(count)}
    return L.Multinomial(), P.Dirichlet, inputs, truth.ravel()


def gamma(rng, count, ratio):
    shape = 10 / ratio**2
    truth = rng.gamma(shape, 2 / shape, count)
    inputs = {"y": rng.poisson(5 * truth), "exposure": 5, "by": np.arange(count)}
    return L.Poisson(), P.Gamma, inputs, truth


def inverse_gamma(rng, count, ratio):
    shape = 10 / ratio**2
    truth = 1 / rng.gamma(shape, 1 / shape, count)
    by = np.repeat(np.arange(count), 20)
    inputs = {"y": rng.normal(0, np.sqrt(truth[by])), "by": by}
    return L.Gaussian(mean=0), P.InverseGamma, inputs, truth


def gaussian(rng, count, ratio):
    truth = rng.normal(3, ratio / np.sqrt(5), count)
    by = np.repeat(np.arange(count), 5)
    return L.Gaussian(), P.Gaussian, {"y": rng.normal(truth[by]), "by": by}, truth


def known_se(rng, count, ratio):
    truth = rng.normal(3, ratio, count)
    se = np.geomspace(0.7, 1.4, count)
    inputs = {"y": rng.normal(truth, se), "se": se, "by": np.arange(count)}
    return L.Gaussian(), P.Gaussian, inputs, truth


def slopes(rng, count, ratio):
    truth = rng.normal(1, ratio / np.sqrt(10), count)
    by = np.repeat(np.arange(count), 10)
    x = rng.normal(size=len(by))
    inputs = {"y": rng.normal(by + truth[by] * x), "X": x, "by": by}
    return L.LinearRegression(), P.Gaussian, inputs, truth


def ridge(rng, count, ratio):
    truth = rng.normal(0, ratio / np.sqrt(50), count)
    X = rng.normal(size=(50, count))
    return L.LinearRegression(), P.Gaussian, {"y": rng.normal(2 + X @ truth), "X": X}, truth


FAMILIES = (beta, dirichlet, gamma, inverse_gamma, gaussian, known_se, slopes, ridge)
SHARED = ("intercept", "noise_variance")


def _share_covered(fit, truth):
    table = fit.summary()
    names = table.index.get_level_values("parameter")
    is_left_out = names.isin(SHARED) | ((names == "variance") & ("mean" in names))
    own = table[~is_left_out]
    return np.mean((own["lower"] <= truth) & (truth <= own["upper"]))


def coverage(family, count, ratio, repeats, seed=0):
    """For each repeat, the shares that the hierarchical and the plug-in intervals cover."""
    rng = np.random.default_rng([seed, count, round(10 * ratio)])
    shares = []
    for _ in range(repeats):
        likelihood, prior, inputs, truth = family(rng, count, ratio)
        tuning = bf.tune(likelihood, prior, **inputs)
        plug_in = bf.fit(tuning.likelihood, tuning.prior, **inputs)
        shares.append([_share_covered(fit, truth) for fit in (tuning.fit, plug_in)])
    return np.array(shares)


def main(values=VALUES, *names):
    warnings.simplefilter("always", bf.FitWarning)
    print("family         groups  spread    repeats  plug-in  hierarchical")
    chosen = [own for own in FAMILIES if own.__name__ in names] or FAMILIES
    for family, count, (spread, ratio) in product(chosen, GROUPS, SPREADS.items()):
        shares = coverage(family, count, ratio, int(values) // count)
        new, old = shares.mean(0)
        error = shares[:, 0].std(ddof=1) / np.sqrt(len(shares))
        mark = "" if TARGET[0] <= new <= TARGET[1] else "  outside"
        cell = f"{family.__name__:14} {count:6}  {spread:9} {len(shares):7}"
        print(f"{cell}  {old:7.1%}  {new:6.1%} ± {error:.1%}{mark}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
