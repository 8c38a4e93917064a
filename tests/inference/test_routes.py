"""One model is forced through every route that can take it, and the routes must agree."""

from functools import cache

import numpy as np
import pytest
from models import ALL, decay
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._inference import routes

NOISE = P.InverseGamma(3, scale=4)
line, known = ALL["LinearRegression"], ALL["LinearRegression(sd)"]


def straight(x, intercept, slope):
    return intercept + slope * x


def large_logistic():
    rng = np.random.default_rng(2)
    x = rng.normal(size=6000)
    return bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), rng.logistic(x) > 0, X=x)


def curve():
    likelihood = L.NonlinearRegression(decay, {"height": 1, "rate": 1})
    return bf.fit(likelihood, P.Gaussian(sd=3), "y", X="a", data=ALL["nonlinear"].data)


def ratings():
    rng = np.random.default_rng(3)
    x = rng.normal(size=40)
    y = np.searchsorted([-0.5, 1], rng.logistic(x))
    return bf.fit(L.OrdinalRegression(), P.Gaussian(sd=1), y, X=x)


# A fit, and the routes that must take it: for its MAP, and for its posterior.
CASES = {
    "coin": (
        ALL["Binomial"].fit,
        "conjugate, grid peak, direct search",
        "conjugate, quadrature, MCMC",
    ),
    "flat rate": (
        lambda: ALL["Poisson"].fit(P.Flat()),
        "MLE, direct search",
        "conjugate, quadrature, MCMC",
    ),
    "Jeffreys' variance": (
        lambda: ALL["Gaussian(mean)"].fit(P.Jeffreys()),
        "conjugate, direct search",
        "conjugate, quadrature, MCMC",
    ),
    "shares": (ALL["Multinomial"].fit, "conjugate, direct search", "conjugate, cubature, MCMC"),
    "covariance": (ALL["MultivariateGaussian"].fit, "conjugate, direct search", "conjugate, MCMC"),
    "mean": (
        ALL["LogNormal(sd)"].fit,
        "conjugate, proximal Newton, direct search",
        "conjugate, collapsed, quadrature, cubature, Gibbs, MCMC",
    ),
    "ridge": (
        known.fit,
        "conjugate, proximal Newton, direct search",
        "conjugate, collapsed, cubature, Gibbs, MCMC",
    ),
    "lasso": (ALL["lasso"].fit, "proximal Newton, direct search", "cubature, Gibbs, MCMC"),
    "flat line": (
        lambda: line.fit(P.Flat()),
        "MLE, noise search, nested search, direct search",
        "conjugate, collapsed, cubature, Gibbs, collapsed MCMC, MCMC",
    ),
    "ridge, unknown noise": (
        lambda: line.fit(P.ByName({"noise_variance": NOISE}, P.Gaussian(sd=1))),
        "noise search, nested search, direct search",
        "collapsed, cubature, Gibbs, collapsed MCMC, MCMC",
    ),
    "lasso, unknown noise": (
        lambda: line.fit(P.Laplace(scale=0.2)),
        "noise search, nested search, direct search",
        "cubature, Gibbs, collapsed MCMC, MCMC",
    ),
    "normal-inverse-gamma": (
        line.fit,
        "conjugate, noise search, nested search, direct search",
        "conjugate, cubature, MCMC",
    ),
    "logistic": (large_logistic, "proximal Newton, direct search", "Laplace, cubature, MCMC"),
    "ratings": (
        ratings,
        "cut points, joint Newton, nested search, direct search",
        "cubature, MCMC",
    ),
    "curve": (curve, "nested search, direct search", "cubature, collapsed MCMC, MCMC"),
}


def forced(column):
    return [(name, route) for name, case in CASES.items() for route in case[column].split(", ")]


def only(table, name):
    return tuple(route for route in table if route.name == name)


@cache
def by_default(name):
    fit = CASES[name][0]()
    return fit.summary(), fit.log_evidence, fit.log_evidence_error, fit.diagnostics.posterior.ess


def test_every_route_is_forced():
    """But for those of multilevel models, each of which is the only one that its models have.

    The stacked routes need many groups, and `test_stacked.py` compares them with the others.
    """
    elsewhere = {
        "stacked Newton",
        "stacked grid peak",
        "stacked quadrature",
        "stacked cubature",
        "stacked noise peak",
        "stacked collapsed",
        "groups given their population",
        "groups over their population",
        "population",
        "mixed",
    }
    assert {route for _, route in forced(1)} | {"none"} == {
        r.name for r in routes.MAP_ROUTES
    } - elsewhere
    assert {route for _, route in forced(2)} == {
        r.name for r in routes.POSTERIOR_ROUTES
    } - elsewhere


@pytest.mark.parametrize(("name", "route"), forced(1))
def test_the_routes_to_the_map_agree(name, route, monkeypatch):
    expected = by_default(name)[0]
    monkeypatch.setattr(routes, "MAP_ROUTES", only(routes.MAP_ROUTES, route))
    found = CASES[name][0]().map
    assert_allclose((found - expected["map"]) / expected["sd"], 0, atol=1e-5)
    assert ((found == 0) == (expected["map"] == 0)).all()


@pytest.mark.parametrize(("name", "route"), forced(2))
def test_the_routes_to_the_posterior_agree(name, route, monkeypatch):
    expected, evidence, error, ess = by_default(name)
    monkeypatch.setattr(routes, "POSTERIOR_ROUTES", only(routes.POSTERIOR_ROUTES, route))
    fit = CASES[name][0]()
    found = fit.summary()
    is_exact = ess is None and fit.diagnostics.posterior.ess is None and name != "logistic"
    # In posterior sds, four times the Monte Carlo error of the difference of two samplers.
    for column, allowed in {"mean": 0.09, "sd": 0.15, "lower": 0.3, "upper": 0.6}.items():
        difference = (found[column] - expected[column]) / expected["sd"]
        assert_allclose(difference, 0, atol=1e-6 if is_exact else allowed, err_msg=column)
    allowed = 1e-7 + 4 * np.hypot(error, fit.log_evidence_error)
    assert_allclose(fit.log_evidence, evidence, rtol=0, atol=allowed)


def test_a_straight_curve_under_a_conjugate_prior_is_the_closed_form():
    prior = P.NormalInverseGamma({"intercept": 0, "slope": 1}, kappa=2, shape=3, scale=4)
    X, y = {"slope": line.data.a}, line.data.y
    exact = bf.fit(L.LinearRegression(), prior, y, X=X)
    likelihood = L.NonlinearRegression(straight, {"intercept": 1, "slope": 1})
    general = bf.fit(likelihood, prior, y, X=X)
    assert_allclose(general.map, exact.map, 1e-6)
    assert_allclose(
        (general.posterior.mean() - exact.posterior.mean()) / exact.posterior.sd(), 0, atol=0.07
    )
    assert_allclose(general.log_evidence, exact.log_evidence, atol=4 * general.log_evidence_error)


def test_a_bounded_prior_holds_in_every_route(monkeypatch):
    def fit():
        return ALL["Poisson"].fit(P.from_scipy(stats.uniform(0.3, 1)))

    grid = fit().summary()
    monkeypatch.setattr(routes, "MAP_ROUTES", only(routes.MAP_ROUTES, "direct search"))
    monkeypatch.setattr(routes, "POSTERIOR_ROUTES", only(routes.POSTERIOR_ROUTES, "MCMC"))
    general = fit().summary()
    assert general["map"].item() == grid["map"].item() == 0.3
    assert_allclose(general["mean"], grid["mean"], atol=0.07 * grid["sd"].item())
