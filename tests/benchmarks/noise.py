"""How near cross-validation's noise sd comes to the true one, with more columns than rows.

Run it as `python tests/benchmarks/noise.py`. It prints the ratio of the two, by size and by signal.
"""

from itertools import product

import numpy as np
import pandas as pd

import bayesfit as bf

SD = 1.5
SIZES = [(40, 100), (60, 200), (100, 150), (100, 500)]
SIGNALS = [(0, 0.0), (3, 2.0), (5, 1.0), (5, 3.0), (10, 1.0), (20, 0.5)]
"""How many slopes are not zero, and their size."""
SEEDS = range(100, 106)


def ratio(family, n, p, count, slope, seed):
    rng = np.random.default_rng([seed, n, p, count])
    X = rng.normal(size=(n, p))
    if seed % 2:  # neighbouring columns are correlated
        X = 0.87 * X + 0.5 * np.roll(X, 1, axis=1)
    y = slope * X[:, :count].sum(axis=1) + rng.normal(0, SD, n)
    return bf.tune(bf.likelihoods.LinearRegression(), family, y, X=X).fit.likelihood.sd / SD


def summary(ratios):
    low, median, high = ratios.quantile([0.05, 0.5, 0.95])
    within = (abs(ratios - 1) <= 0.25).mean()
    return pd.Series({"within 25%": within, "5%": low, "median": median, "95%": high})


if __name__ == "__main__":
    cases = product([bf.priors.Laplace, bf.priors.ElasticNet], SIZES, SIGNALS, SEEDS)
    rows = [
        (family.__name__, size, signal, ratio(family, *size, *signal, seed))
        for family, size, signal, seed in cases
    ]
    table = pd.DataFrame(rows, columns=["family", "size", "signal", "ratio"])
    print(summary(table["ratio"]).round(2).to_string())
    for key in ("family", "size", "signal"):
        print(table.groupby(key)["ratio"].apply(summary).unstack().round(2))
