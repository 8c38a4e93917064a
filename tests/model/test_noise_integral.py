"""Integrating out and drawing a noise variance, against a fine grid in its log."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of


class TwoGuesses(P.Prior):
    support = bf.parameters.POSITIVE

    def logpdf(self, x):
        narrow = [stats.lognorm.logpdf(x, 0.05, scale=centre) for centre in (0.5, 2)]
        return np.logaddexp(*narrow) - np.log(2)


PRIORS = {
    "half-normal": (P.HalfNormal(sd=1), stats.halfnorm.logpdf, 0, math.inf),
    "half-Cauchy": (P.HalfCauchy(scale=2), stats.halfcauchy(0, 2).logpdf, 0, math.inf),
    "sharp": (P.LogNormal(sd=0.01), stats.lognorm(0.01).logpdf, 0, math.inf),
    "bounded": (P.Uniform(0.5, 2), lambda x: 0 * x - np.log(1.5), 0.5, 2),
    "flat": (P.Uniform(0, math.inf), lambda x: 0 * x, 0, math.inf),
    "two guesses": (TwoGuesses(), TwoGuesses().logpdf, 0, math.inf),
}


def noise_of(prior, name, n):
    fit = bf.fit(L.Gaussian(), P.ByName({name: prior}, P.Flat()), [0.0], frequency=n)
    return estimation_of(fit).model.noise


def on_a_grid(key, name, n, squares):
    """log variance, zoomed in on the mass, and the log of likelihood * prior there."""
    _, logpdf, lower, upper = PRIORS[key]
    power = 0.5 if name == "sd" else 1.0
    with np.errstate(divide="ignore"):
        low, high = np.clip(np.log([lower, upper]) / power, -120, 120)
    for _ in range(4):
        t = np.linspace(low, high, 20_001)
        x = np.exp(power * t)
        logs = -n / 2 * (np.log(2 * np.pi) + t) - squares / 2 / np.exp(t)
        logs += logpdf(x) + np.log(power * x)
        first, last = np.flatnonzero(logs > logs.max() - 40)[[0, -1]]
        low, high = t[max(first - 1, 0)], t[min(last + 1, len(t) - 1)]
    return t, logs


@pytest.mark.parametrize("n", [3, 40, 100_000])
@pytest.mark.parametrize("name", ["sd", "variance"])
@pytest.mark.parametrize("key", PRIORS)
def test_the_integral_holds_when_prior_and_data_conflict(key, name, n):
    noise = noise_of(PRIORS[key][0], name, n)
    squares = n * np.array([1e-6, 0.24, 1.01, 4.0, 1e5])
    expected, precision = [], []
    for own in squares:
        t, logs = on_a_grid(key, name, n, own)
        density = np.exp(logs - logs.max())
        total = integrate.simpson(density, x=t)
        expected.append(np.log(total) + logs.max())
        precision.append(integrate.simpson(density * np.exp(-t), x=t) / total)
    assert_allclose(noise.log_marginal_likelihood(squares), expected, atol=1e-8, rtol=1e-12)
    assert_allclose(noise.mean_precision(squares), precision, rtol=1e-6)


@pytest.mark.parametrize(("n", "variance"), [(3, 1.0), (40, 1e4), (5000, 1e-3), (5000, 3.9)])
@pytest.mark.parametrize("key", PRIORS)
def test_draws_follow_the_variances_posterior(key, n, variance):
    noise = noise_of(PRIORS[key][0], "sd", n)
    draws = noise.sample(np.full((1000, 1), n * variance), np.random.default_rng(0))
    t, logs = on_a_grid(key, "sd", n, n * variance)
    cdf = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), t, initial=0)
    assert draws.shape == (1000, 1)
    assert stats.kstest(np.interp(np.log(draws[:, 0]), t, cdf / cdf[-1]), "uniform").pvalue > 1e-3


def test_a_flat_sd_gives_the_gamma_function_at_any_size():
    noise = noise_of(P.Uniform(0, math.inf), "sd", 7)
    squares = np.geomspace(1e-120, 1e120, 41)
    expected = special.gammaln(3) - 3 * np.log(squares / 2) - 3.5 * np.log(2 * np.pi) - np.log(2)
    assert_allclose(noise.log_marginal_likelihood(squares), expected, atol=1e-8, rtol=0)
    odd = noise.log_marginal_likelihood(np.array([0, np.inf, np.nan]))
    assert_allclose(odd, [np.inf, -np.inf, np.nan])
    assert noise.log_marginal_likelihood(np.ones(1), rows=np.ones(1)) == np.inf
