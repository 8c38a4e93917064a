"""A printed fit says how many of its rows are censored."""

import pytest

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

ROWS = {"t": [2, 3, 5, 7], "running": [0, 1, 0, 1], "times": [1, 4, 2, 1], "g": list("aabb")}


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize(
    "model",
    [
        (L.Exponential(), P.Jeffreys()),
        (L.Geometric(), P.Beta(1, 1)),
        (L.WeibullRegression(), P.Weak()),
    ],
)
def test_the_heading_counts_censored_rows_by_their_frequency(model, by):
    fit = bf.fit(*model, "t", censored="running", frequency="times", by=by, data=ROWS)
    assert "n = 8 (5 censored)" in repr(fit)
    assert "censored" not in repr(bf.fit(*model, "t", data=ROWS))
