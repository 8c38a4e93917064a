"""Posteriors of everyday curves that have twins, poles, plateaus or no rows to spare."""

import numpy as np
import pytest
from models import codes
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

pytestmark = pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")

DOSES = np.repeat([0, 5, 25, 50, 100.0], 5)
HOURS = np.array([0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24])


def emax(x, base, top, half):
    return base + top * x / (half + x)


def oral(x, ka, ke, V):
    return 100 * ka / (V * (ka - ke)) * (np.exp(-ke * x) - np.exp(-ka * x))


def sigmoid(x, bottom, top, middle, slope):
    return bottom + (top - bottom) / (1 + (middle / x) ** slope)


def growth(x, size, rate, origin):
    return size * (1 - np.exp(-rate * (x - origin)))


def simulated(function, truth, x, sd, seed):
    return function(x, **truth) + np.random.default_rng(seed).normal(0, sd, len(x))


def weights_of_half(y, halves, log_prior):
    """For halves that are even in the log, with the base, the top and the noise integrated out."""
    shapes = emax(DOSES, 0, 1, halves[:, None])
    shapes -= shapes.mean(axis=1, keepdims=True)
    squares = (shapes**2).sum(axis=1)
    rss = len(y) * y.var() - (shapes @ y) ** 2 / squares
    return special.softmax(log_prior - np.log(squares) / 2 - (len(y) - 2) / 2 * np.log(rss))


@pytest.mark.parametrize("seed", [7, 11, 13, 17])
def test_no_node_escapes_to_the_plateau_beyond_a_pole(seed):
    truth = {"base": 1, "top": 5, "half": 20}
    y = simulated(emax, truth, DOSES, 0.35, seed)
    fit = bf.fit(L.NonlinearRegression(emax, truth), P.Flat(), y, X=DOSES)
    halves = np.geomspace(0.1, 600, 6000)
    ends = np.interp([0.025, 0.975], weights_of_half(y, halves, np.log(halves)).cumsum(), halves)
    found = fit.summary().loc["half", ["lower", "upper"]]
    assert_allclose(found, ends, atol=0.03 * np.ptp(ends))
    assert fit.diagnostics.posterior.status == "converged"


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("log_sd", [1.2, 2])
def test_a_log_normal_prior_gives_a_plateau_every_moment(log_sd, seed):
    truth = {"base": 1, "top": 5, "half": 20}
    y = simulated(emax, truth, DOSES, 1, seed)
    prior = P.ByName({"half": P.LogNormal(3, sd=log_sd)}, default=P.Flat())
    table = bf.fit(L.NonlinearRegression(emax, truth), prior, y, X=DOSES).summary()
    halves = np.geomspace(1e-4, 1e12, 6000)
    weights = weights_of_half(y, halves, stats.norm(3, log_sd).logpdf(np.log(halves)))
    sd = np.sqrt(weights @ halves**2 - (weights @ halves) ** 2)
    assert_allclose(table.loc["half", "sd"], sd, rtol=0.015)
    assert np.isfinite(table["sd"]).all()


@pytest.mark.parametrize(
    ("function", "truth", "x", "sd", "seed"),
    [
        (oral, {"ka": 1.2, "ke": 0.15, "V": 20}, HOURS, 0.12, 0),
        (oral, {"ka": 1.2, "ke": 0.15, "V": 20}, HOURS, 0.12, 12),
        (oral, {"ka": 1.2, "ke": 0.15, "V": 20}, HOURS, 0.12, 27),
        (
            sigmoid,
            {"bottom": 5, "top": 100, "middle": 1, "slope": 1},
            np.repeat(np.logspace(-2, 2, 8), 3),
            4,
            14,
        ),
        (growth, {"size": 60, "rate": 0.25, "origin": -0.5}, np.repeat(np.r_[1:11], 3), 2.5, 44),
    ],
)
def test_a_flat_prior_gives_the_posterior_around_the_mle(function, truth, x, sd, seed):
    y = simulated(function, truth, x, sd, seed)
    fit = bf.fit(L.NonlinearRegression(function, truth), P.Flat(), y, X=x)
    table = fit.summary().iloc[:-1]
    wald_widths = 2 * stats.t(len(x) - len(truth)).ppf(0.975) * table["mle_se"]
    assert_allclose(table["upper"] - table["lower"], wald_widths, rtol=0.2)
    assert (table["sd"] < 2 * table["mle_se"]).all()
    assert not codes(fit)


@pytest.mark.parametrize("seed", range(6))
def test_a_level_prior_finds_the_twin_with_another_volume(seed):
    truth = {"ka": 1.2, "ke": 0.15, "V": 20}
    y = simulated(oral, truth, HOURS, 0.12, seed)
    fit = bf.fit(L.NonlinearRegression(oral, truth), P.Uniform(0, 100), y, X=HOURS)
    assert fit.map[list(truth)].isna().all()
    assert "no_unique_mode" in codes(fit)


@pytest.mark.parametrize("of_noise", [P.HalfNormal(sd=1), P.Uniform(0, 5)], ids=repr)
@pytest.mark.parametrize("of_line", [P.Gaussian(sd=5), P.Flat()], ids=repr)
@pytest.mark.parametrize(("x", "y"), [([2, 8], [3, 7]), ([1, 5], [2.1, 5.7])])
def test_a_curve_with_no_rows_to_spare_does_not_collapse(x, y, of_line, of_noise):
    names = {"intercept": of_line, "slope": of_line, "noise_sd": of_noise}
    curve = L.NonlinearRegression(
        lambda x, intercept, slope: intercept + slope * x, {"intercept": 0, "slope": 0}
    )
    found = bf.fit(curve, P.ByName(names), y, X=x).summary()
    exact = bf.fit(L.LinearRegression(), P.ByName(names), y, X={"slope": x}).summary()
    for end in ("lower", "upper"):
        assert (abs(found[end] - exact[end]) < 0.03 * (exact["upper"] - exact["lower"])).all()
    assert_allclose(found["map"], exact["map"], atol=1e-6)


@pytest.mark.parametrize("of_mean", [P.Laplace(scale=10), P.Uniform(-10, 10)], ids=repr)
@pytest.mark.parametrize("of_sd", [P.HalfNormal(sd=3), P.LogNormal(sd=0.5)], ids=repr)
def test_without_data_the_posterior_is_the_prior(of_mean, of_sd):
    table = bf.fit(L.Gaussian(), P.ByName({"mean": of_mean, "sd": of_sd}), []).summary()
    for name, prior in (("mean", of_mean), ("sd", of_sd)):
        ends = prior.to_scipy().interval(0.95)
        assert_allclose(table.loc[name, ["lower", "upper"]], ends, atol=0.03 * np.ptp(ends))
