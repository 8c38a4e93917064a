"""Priors that are made from a stated belief, or from a penalty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn import linear_model

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

FAMILIES = [P.Beta, P.Gamma, P.Gaussian, P.Laplace]
rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4))
y = X @ [1, 0, -0.5, 0.05] + rng.normal(size=60)


@pytest.mark.parametrize("family", FAMILIES)
@given(st.floats(-7, -0.4), st.floats(1.001, 2.4), st.floats(0.3, 0.999))
def test_a_prior_from_an_interval_has_equal_tails(family, log_lower, ratio, mass):
    lower = 10**log_lower
    peer = family.from_interval(lower, lower * ratio, mass=mass).to_scipy()
    assert_allclose([peer.cdf(lower), peer.sf(lower * ratio)], (1 - mass) / 2, 1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_prior_from_moments_has_them(family):
    peer = family.from_mean_sd(0.2, 0.05).to_scipy()
    assert_allclose([peer.mean(), peer.std()], [0.2, 0.05])


@pytest.mark.parametrize(
    "call",
    [
        lambda: P.Beta.from_interval(2, 6),
        lambda: P.Gamma.from_interval(-1, 6),
        lambda: P.Gaussian.from_interval(2, 1),
        lambda: P.Laplace.from_interval(1, 2, mass=90),
        lambda: P.Beta.from_mean_sd(0.5, 0.6),
    ],
)
def test_an_impossible_belief_says_what_is_possible(call):
    with pytest.raises(bf.ModelError, match="between"):
        call()


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("convention", ["sklearn", "mean-loss", "precision"])
@pytest.mark.parametrize("family", [P.Gaussian, P.Laplace, P.ElasticNet])
def test_penalties_round_trip(family, convention, model):
    options = {"n": 50, "sd": 1.7, "convention": convention, "model": model}
    found = family.from_penalty(0.3, **options).to_penalty(**options)
    assert_allclose(found, (0.3, 0.5) if family is P.ElasticNet else 0.3)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (P.Gaussian, linear_model.Ridge),
        (P.Laplace, linear_model.Lasso),
        (P.ElasticNet, linear_model.ElasticNet),
    ],
)
def test_a_penalty_reproduces_scikit_learn(family, peer):
    fit = bf.fit(L.LinearRegression(sd=1.7), family.from_penalty(0.2, n=60, sd=1.7), y, X=X)
    assert_allclose(fit.map[1:], peer(alpha=0.2, tol=1e-13).fit(X, y).coef_, atol=1e-9)


def test_a_logistic_penalty_is_one_over_c():
    fit = bf.fit(
        L.LogisticRegression(), P.Gaussian.from_penalty(1 / 0.3, model="logistic"), y > 0, X=X
    )
    peer = linear_model.LogisticRegression(C=0.3, solver="newton-cholesky", tol=1e-12).fit(X, y > 0)
    assert_allclose(fit.map[1:], peer.coef_[0], atol=1e-8)


@pytest.mark.parametrize(
    ("family", "convention", "cost"),
    [
        (P.Gaussian, "mean-loss", lambda rss, w: rss / 60 + 0.4 * w**2),
        (P.Laplace, "mean-loss", lambda rss, w: rss / 60 + 0.4 * abs(w)),
        (P.Gaussian, "precision", lambda rss, w: rss / (2 * 2**2) + 0.4 * w**2 / 2),
        (P.Laplace, "precision", lambda rss, w: rss / (2 * 2**2) + 0.4 * abs(w)),
    ],
)
def test_a_convention_minimises_its_stated_cost(family, convention, cost):
    x = X[:, 0]
    prior = family.from_penalty(0.4, n=60, sd=2, convention=convention)
    fit = bf.fit(L.LinearRegression(sd=2, intercept=False), prior, y, X=x)
    best = optimize.minimize_scalar(lambda w: cost(((y - w * x) ** 2).sum(), w))
    assert fit.map["x0"] == pytest.approx(best.x, rel=1e-6)
