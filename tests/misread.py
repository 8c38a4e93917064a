"""Calls that release 0.1.0 read otherwise than they are read now.

`version_1/misread` has the file that it saved for each, and in `results.json` what it computed.
"""

import numpy as np
import pandas as pd

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

_i = np.arange(18)
DATA = pd.DataFrame(
    {
        "y": np.sin(_i) + 2,
        "x": 1 + (7 * _i % 11) / 11,
        "t+1": np.cos(_i),
        "t-1": 5.0 * (_i % 4),
        "g": ["A", "B", "__other__"] * 6,
        "e": pd.Categorical(list("pq") * 9, list("opq")),
        "a.b": 1 + _i / 9,
        "Share": _i % 5,
    }
)


def _formula(text, data=DATA):
    model = L.LinearRegression(sd=1), P.Gaussian(sd=1)
    return lambda: bf.fit(*model, formula=text, data=data), {"data": data[:7]}, {"data": data[:4]}


CASES = {
    "sum_on_the_left": _formula("y - x ~ Share"),
    "shared_state": _formula("y ~ scale(`t+1`) + scale(`t-1`)"),
    "scaled_spline": _formula("y ~ scale(bs(x, df=4))"),
    "response_in_dot": _formula("log(`a.b`) ~ .", DATA[["x", "a.b", "Share"]]),
    "not_removed": _formula("y ~ . - share", DATA[["y", "x", "Share"]]),
    "column_one": _formula(
        "y ~ .", DATA[["x", "a.b", "Share", "y"]].set_axis([0, 1, 2, "y"], axis=1)
    ),
    "dropped_level": _formula("y ~ g * x"),
    "empty_baseline": _formula("y ~ e"),
    "exp10": _formula("y ~ exp10(x):e + center(exp10(`a.b`))"),
    "sum_of_conditions": _formula("y ~ I((x > 1.5) + (Share > 1)) + I(-(x > 1.2))"),
    "product_of_conditions": _formula(
        "y ~ C((x > 1.5) * (Share > 1)) + I(np.maximum(x > 1.8, Share > 3) + (x < 1.1))"
    ),
    "codes_as_numbers": _formula("y ~ zip", DATA.assign(zip=["007", "020", "041"] * 6)),
    "idle_operators": _formula("y ~ x ** 2 - Share"),
    "no_slopes": _formula("y ~ 1"),
    "alphabetical_prior": (
        lambda: bf.fit(L.Categorical(), P.Dirichlet([1, 5, 10]), ["low", "mid", "high"]),
        {"y": ["mid"]},
        {},
    ),
    "one_frequency": (
        lambda: bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 0], by=["a", "b"], frequency=30),
        {"y": [0], "by": pd.Series(["a"], name="shop"), "frequency": 2},
        {},
    ),
    "huge_values": (
        lambda: bf.fit(L.Gaussian(sd=1e190), P.Flat(), [1e200, 3e200]),
        {"y": [3]},
        {},
    ),
}
