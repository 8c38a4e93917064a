"""Calls that release 0.1.0 read otherwise than they are read now.

For each of `CASES`, `storage/version_1/misread` has the file that it saved, and in `results.json`
what it computed. `storage/version_1_nested` has the same for each of `NESTED`.
"""

from collections.abc import Callable
from typing import NamedTuple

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


class Case(NamedTuple):
    fit: Callable[[], bf.Fit]
    more: dict
    """The arguments of `update`."""
    new: dict
    """The arguments of `predict`."""


def _formula(text, data=DATA):
    def fit():
        return bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), formula=text, data=data)

    return Case(fit, more={"data": data[:7]}, new={"data": data[:4]})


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
    "alphabetical_prior": Case(
        lambda: bf.fit(L.Categorical(), P.Dirichlet([1, 5, 10]), ["low", "mid", "high"]),
        {"y": ["mid"]},
        {},
    ),
    "one_frequency": Case(
        lambda: bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 0], by=["a", "b"], frequency=30),
        {"y": [0], "by": pd.Series(["a"], name="shop"), "frequency": 2},
        {},
    ),
    "huge_values": Case(
        lambda: bf.fit(L.Gaussian(sd=1e190), P.Flat(), [1e200, 3e200]),
        {"y": [3]},
        {},
    ),
}

NESTED = {
    "scaled_polynomial": _formula("y ~ scale(poly(x, 2)) + poly(Share, 2)"),
    "centred_polynomial": _formula("y ~ center(I(poly(x, 2))):e"),
    "scaled_powers": _formula("y ~ standardize(poly(x, 2, raw=True))"),
    "polynomial_in_arithmetic": _formula("y ~ center(poly(x, 2) * 2) + scale(center(poly(x, 3)))"),
    "polynomials_at_two_depths": _formula("y ~ I(center(poly(Share, 2) * 2) * scale(poly(x, 2)))"),
}
"""Transforms within other calls."""
