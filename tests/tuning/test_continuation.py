"""Paths under heavy-tailed priors, against whole fits at each strength and against a grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._inference import continuation

STRENGTHS = np.geomspace(0.01, 100, 17)


def collinear(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 4)) + 2 * rng.normal(size=(50, 1))
    return X, X @ [1.5, -1, 0.5, 0] + rng.normal(size=50)


@pytest.mark.parametrize(
    ("likelihood", "prior"),
    [
        (L.LinearRegression(sd=1), P.Cauchy(scale=0.05)),
        (L.LinearRegression(), P.StudentT(3, scale=0.1)),
        (L.LinearRegression(), P.ByName({"noise_sd": P.LogNormal(0, sd=1)}, P.Cauchy(scale=0.1))),
        (L.LogisticRegression(), P.StudentT(3, scale=0.1)),
    ],
)
def test_following_finds_the_modes_of_whole_fits(likelihood, prior, monkeypatch):
    X, y = collinear(0)
    fit = bf.fit(likelihood, prior, y if likelihood.is_linear else y > 0, X=X)
    found = bf.path(fit, STRENGTHS)
    monkeypatch.setattr(continuation, "WIDEST_RATIO", 1.0)
    assert_allclose(found, bf.path(fit, STRENGTHS), 1e-6, 1e-7)


def test_the_path_jumps_where_the_other_mode_becomes_the_higher():
    x = np.linspace(-1, 1, 30)
    fit = bf.fit(L.LinearRegression(sd=1, intercept=False), P.Cauchy(scale=0.01), 3 * x, X=x)
    strengths = np.geomspace(0.5, 20, 60)
    grid = np.linspace(0, 3, 30_001)
    costs = (x @ x) * (grid - 3) ** 2 / 2 + strengths[:, None] * np.log1p((grid / 0.01) ** 2)
    found = bf.path(fit, strengths)["x0"]
    assert_allclose(found, grid[costs.argmin(axis=1)], atol=1e-4)
    assert found.diff().min() < -2


def test_more_strengths_take_few_more_whole_fits(monkeypatch):
    fits = []
    inference = continuation.Inference
    monkeypatch.setattr(continuation, "Inference", lambda *own: fits.append(1) or inference(*own))
    X, y = collinear(1)
    fit = bf.fit(L.LinearRegression(), P.StudentT(3, scale=1), y, X=X)
    bf.path(fit, np.geomspace(1e-3, 1e3, 100))
    assert len(fits) < 25
