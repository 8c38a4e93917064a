"""Predictive means and sds that come from far out in the posterior's tail."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._inference.posterior import tilted

SLOPE_PRIORS = {
    "flat": (P.Flat(), lambda b: 0 * b),
    "gaussian": (P.Gaussian(sd=1), stats.norm(0, 1).logpdf),
    "laplace": (P.Laplace(scale=0.2), stats.laplace(0, 0.2).logpdf),
    "student": (P.StudentT(3, scale=0.1), stats.t(3, 0, 0.1).logpdf),
}


def counts(seed, n=20):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    return x, rng.poisson(np.exp(0.7 + 0.3 * x))


def exact_moment(x, y, log_prior, at, power):
    """E exp(power (a + b at)). Given the slope b, e^a is Gamma(sum y, sum e^(b x))."""
    b = np.linspace(-60, 60, 24_001)
    log_rate = special.logsumexp(np.outer(b, x), axis=1)
    log_posterior = log_prior(b) + b * (y @ x) - y.sum() * log_rate
    tilt = power * (np.outer(at, b) - log_rate)
    log_mean = special.logsumexp(log_posterior + tilt, axis=1) - special.logsumexp(log_posterior)
    return special.poch(y.sum(), power) * np.exp(log_mean)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SLOPE_PRIORS)
def test_a_poisson_regression_has_the_right_mean_and_sd_far_outside_the_data(name, seed):
    prior, log_prior = SLOPE_PRIORS[name]
    x, y = counts(seed)
    at, exposure = np.array([0.5, 4, -6, 9, 4.2]), np.array([1, 2, 3, 0.5, 1])
    fit = bf.fit(L.PoissonRegression(), prior, y, X=x, seed=seed)
    mean, square = (exact_moment(x, y, log_prior, at, k) * exposure**k for k in (1, 2))
    predictive = fit.predictive(at, exposure=exposure)
    assert_allclose(predictive.mean(), mean, rtol=0.05)
    assert_allclose(predictive.sd(), np.sqrt(mean + square - mean**2), rtol=0.05)
    assert_allclose(fit.predict(at, exposure=exposure, using="posterior"), predictive.mean())


@pytest.mark.parametrize(("name", "rate"), [("flat", 0), ("laplace", 5), ("student", 0)])
def test_the_mean_is_infinite_where_the_tilt_outweighs_the_data_and_the_prior(name, rate):
    """For a large slope b, the log density changes by b (at - max x - y @ (max x - x) - rate)."""
    x, y = counts(0, n=8)
    highest, lowest = x.max() + y @ (x.max() - x) + rate, x.min() + y @ (x.min() - x) - rate
    fit = bf.fit(L.PoissonRegression(), SLOPE_PRIORS[name][0], y, X=x)
    at = np.array([1.01 * highest, 1.01 * lowest, 1e4, 0.7 * highest])
    mean = fit.predict(at, using="posterior")
    assert np.isposinf(mean[:3]).all()
    assert_allclose(mean[3], exact_moment(x, y, SLOPE_PRIORS[name][1], at[3:], 1)[0], rtol=0.05)
    assert np.isposinf(fit.predictive(at).sd()).all()


@pytest.mark.parametrize("seed", range(2))
def test_far_rows_of_many_levels_have_the_means_of_their_gamma_posteriors(seed):
    """Without an intercept, each level's e^coefficient is Gamma(its events, its rows)."""
    rng = np.random.default_rng(seed)
    X = np.repeat(np.eye(6), 4, axis=0)
    y = 1 + rng.poisson(2, 24)
    at = rng.uniform(-3, 6, (3, 6))
    exact = np.prod(special.poch(y @ X, at) / 4**at, axis=1)
    fit = bf.fit(L.PoissonRegression(intercept=False), P.Flat(), y, X=X)
    assert_allclose(fit.predict(at, using="posterior"), exact, rtol=0.04)


def test_far_rows_of_groups_of_timestamps_and_beside_an_empty_level():
    parts = [counts(seed) for seed in (0, 1)]
    exact = [exact_moment(x, y, np.zeros_like, [9], 1)[0] for x, y in parts]
    x, y = np.concatenate(parts, axis=1)
    data = pd.DataFrame({"t": 1.6e9 + 1e3 * x, "y": y, "g": np.repeat([0, 1], 20), "empty": 0.0})
    new = pd.DataFrame({"t": 1.6e9 + 9e3, "g": [0, 1], "empty": 0.0})
    model = L.PoissonRegression(), P.Flat(), "y"
    grouped = bf.fit(*model, X=["t"], by="g", data=data)
    assert_allclose(grouped.predict(data=new, using="posterior"), exact, rtol=0.04)
    padded = bf.fit(*model, X=["t", "empty"], data=data[:20])
    with pytest.warns(bf.FitWarning, match="No row bears on"):
        assert_allclose(padded.predict(data=new, using="posterior"), exact[0], rtol=0.04)


def test_rows_inside_the_data_need_no_tilted_integral(monkeypatch):
    monkeypatch.delattr(tilted.Tilting, "sample_for")
    x, y = counts(0, n=60)
    fit = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), y, X=x)
    exact = exact_moment(x, y, stats.norm.logpdf, x, 1)
    assert_allclose(fit.predictive(x).mean(), exact, rtol=0.02)


def test_a_mean_that_cannot_be_integrated_is_nan_with_a_warning(monkeypatch):
    monkeypatch.setattr(tilted, "BATCH", 10)
    monkeypatch.setattr(tilted, "MOST_DRAWS", 10)
    x, y = counts(0)
    fit = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), y, X=x)
    with pytest.warns(bf.FitWarning, match="mean of 1 of 2 rows is NaN"):
        assert np.isnan(fit.predict([0, 15], using="posterior")).tolist() == [False, True]


@pytest.mark.parametrize(
    ("variance", "moments"),
    [
        (stats.uniform(0.1, 3), 2),
        (stats.halfnorm(0, 4), 2),
        (stats.gamma(2, scale=0.4), 2),
        (stats.gamma(2, scale=1), 1),
        (stats.gamma(2, scale=3), 0),
        (stats.lognorm(0.1), 0),
    ],
    ids=["bounded", "half normal", "rate 2.5", "rate 1", "rate 1/3", "log-normal"],
)
def test_a_log_normal_has_the_moments_that_its_variances_prior_allows(variance, moments):
    y = np.array([0.5, 2.0, 7.0, 1.2])

    def integral(k):
        def density(v):
            log_likelihood = stats.norm.logpdf(np.log(y), 0.3, np.sqrt(v)).sum()
            return np.exp(log_likelihood + variance.logpdf(v) + 0.3 * k + k**2 * v / 2)

        return integrate.quad(
            density, *np.clip(variance.support(), 0, 200), points=[1, 3], epsabs=0
        )[0]

    first, second = (integral(k) / integral(0) if k <= moments else np.inf for k in (1, 2))
    predictive = bf.fit(L.LogNormal(mean=0.3), P.from_scipy(variance), y).predictive()
    assert_allclose(predictive.mean(), first, rtol=1e-6)
    assert_allclose(predictive.sd(), np.sqrt(second - first**2) if moments == 2 else np.inf, 1e-6)
