"""One battery over every family, and mpmath in the far tails."""

from itertools import pairwise

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import CONJUGATE
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def _predictive(name, **options):
    return CONJUGATE[name].fit().predictive(**options)


CONTINUOUS = {
    "Beta": P.Beta(2.5, 7),
    "Gamma": P.Gamma(3, rate=2),
    "InverseGamma": P.InverseGamma(9, scale=2),
    "Gaussian": P.Gaussian(1, sd=2),
    "Laplace": P.Laplace(1, scale=2),
    "StudentT": P.StudentT(9, loc=1, scale=2),
    "ElasticNet": P.ElasticNet(scale=1, sd=2),
    "nearly Laplace": P.ElasticNet(scale=1, sd=300),
    "from SciPy": P.from_scipy(stats.lognorm(0.4)),
    "quadrature": bf.fit(L.Gaussian(sd=1), P.Laplace(scale=0.5), [1.0]).posterior,
    "Lomax": _predictive("Exponential"),
    "log-normal": _predictive("LogNormal(sd)"),
    "mixture": bf.fit(L.Gaussian(sd=1), P.Laplace(scale=0.5), [1.0]).predictive(),
}
DISCRETE = {
    "beta-binomial": _predictive("Binomial", trials=30),
    "negative binomial": _predictive("Poisson", exposure=20),
    "beta-geometric": _predictive("Geometric"),
    "beta-negative-binomial": _predictive("NegativeBinomial"),
    "mixture": bf.fit(L.Poisson(), P.from_scipy(stats.lognorm(1)), [3, 5]).predictive(),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_distribution_agrees_with_the_integrals_of_its_density(name):
    distribution = CONTINUOUS[name]
    levels = np.array([1e-13, 1e-6, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-6, 1 - 1e-13])
    points = distribution.quantile(levels)

    def pieces(function):
        def integrand(x):
            return function(x) * np.exp(distribution.logpdf(x))

        kinks = [[0] if a < 0 < b else None for a, b in pairwise(points)]
        return np.array(
            [
                integrate.quad(integrand, a, b, points=k)[0]
                for a, b, k in zip(points, points[1:], kinks)
            ]
        )

    assert_allclose(pieces(lambda x: 1), np.diff(levels), rtol=1e-6)
    assert_allclose(
        [distribution.cdf(points[:5]), distribution.sf(points[:3:-1])],
        [levels[:5], 1 - levels[:3:-1]],
        1e-7,
    )
    assert pieces(lambda x: x).sum() == pytest.approx(distribution.mean(), abs=1e-7)
    assert pieces(lambda x: (x - distribution.mean()) ** 2).sum() == pytest.approx(
        distribution.sd() ** 2, rel=1e-6
    )
    assert stats.kstest(distribution.sample(1000, seed=0), distribution.cdf).pvalue > 0.001
    lower, upper = distribution.interval(0.9, "hdi")
    assert distribution.cdf(upper) - distribution.cdf(lower) == pytest.approx(0.9)
    starts = np.linspace(0, 0.1, 21)[:-1]
    assert upper - lower <= (
        distribution.quantile(starts + 0.9) - distribution.quantile(starts)
    ).min() * (1 + 1e-9)


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_distribution_agrees_with_the_sums_of_its_masses(name):
    distribution, k = DISCRETE[name], np.arange(600)
    mass = np.exp(distribution.logpmf(k))
    assert mass.sum() == pytest.approx(1)
    assert_allclose(distribution.cdf(k[:25]), np.cumsum(mass)[:25], 1e-9)
    assert_allclose(distribution.sf(k[:25]), np.cumsum(mass[::-1])[::-1][1:26], 1e-7)
    assert_allclose(
        [distribution.mean(), distribution.sd() ** 2], [mass @ k, mass @ (k - mass @ k) ** 2], 1e-7
    )
    levels = [0.01, 0.5, 0.999]
    assert (
        distribution.quantile(levels).tolist() == np.searchsorted(np.cumsum(mass), levels).tolist()
    )
    assert (
        abs(distribution.sample(4000, seed=0).mean() - distribution.mean())
        < 0.06 * distribution.sd()
    )
    lower, upper = distribution.interval(0.9, "hdi")
    assert mass[int(lower) : int(upper) + 1].sum() >= 0.9


@pytest.mark.parametrize(
    "name",
    ["Beta", "Gamma", "InverseGamma", "Gaussian", "Laplace", "StudentT", "Lomax", "log-normal"],
)
def test_scipy_gets_the_same_parametrisation(name):
    distribution = CONTINUOUS[name]
    assert_allclose(
        distribution.to_scipy().ppf([0.1, 0.7]), distribution.quantile([0.1, 0.7]), 1e-9
    )


def _log_mass(log_density, start, scale, sign):
    """The log of a density's mass beyond `start`, which decays over `scale`."""
    steps = [max(start + sign * scale * k, start / 4) for k in (0, 3, 10, 30, 100)]
    peak = log_density(start)
    return peak + mpmath.log(
        sign
        * mpmath.quad(
            lambda x: mpmath.exp(log_density(x) - peak), steps, method="gauss-legendre", maxdegree=4
        )
    )


@given(st.floats(3, 12), st.floats(3, 12), st.floats(3, 9))
def test_beta_tails_are_right_at_extreme_shapes(log_a, log_b, z):
    a, b = 10**log_a, 10 ** max(log_a, log_b)
    distribution = P.Beta(a, b)
    with mpmath.workdps(40):
        a, b = mpmath.mpf(a), mpmath.mpf(b)
        constant = mpmath.loggamma(a + b) - mpmath.loggamma(a) - mpmath.loggamma(b)

        def log_density(x):
            return (a - 1) * mpmath.log(x) + (b - 1) * mpmath.log1p(-x) + constant

        x = distribution.mean() + z * distribution.sd()
        expected = float(_log_mass(log_density, mpmath.mpf(x), distribution.sd() / z, 1))
        assert distribution.logsf(x) == pytest.approx(expected, rel=1e-8)
        x = distribution.quantile(q := stats.norm.cdf(-z))
        expected = float(_log_mass(log_density, mpmath.mpf(x), distribution.sd() / z / 2, -1))
        assert np.log(q) == pytest.approx(expected, rel=1e-8)


@given(st.floats(3.5, 12), st.floats(3, 45), st.sampled_from([-1, 1]))
def test_gamma_tails_are_right_at_extreme_shapes(log_a, z, sign):
    distribution = P.Gamma(10**log_a, rate=1)
    x = distribution.mean() + sign * z * distribution.sd()
    with mpmath.workdps(40):
        a = mpmath.mpf(10**log_a)
        scale = min(abs(x / (x - a)), x / 101)
        expected = _log_mass(
            lambda t: (a - 1) * mpmath.log(t) - t - mpmath.loggamma(a), mpmath.mpf(x), scale, sign
        )
    assert (distribution.logsf(x) if sign > 0 else distribution.logcdf(x)) == pytest.approx(
        float(expected), rel=1e-8
    )


def test_results_are_labelled_by_group_and_parameter():
    fit = bf.fit(L.Gaussian(), P.Flat(), [1, 2, 4, 8, 3, 5, 6, 9], by=list("aaaabbbb"))
    posterior = fit.posterior
    assert posterior.mean().index.equals(fit.map.index)
    assert posterior.marginal("mean").mean().to_dict() == {"a": 3.75, "b": 5.75}
    assert posterior.sample(3, seed=0).columns.equals(fit.map.index)
    assert_allclose(posterior.cdf(posterior.quantile(0.3)[::-1]), 0.3)
    with pytest.raises(bf.ModelError, match="no parameter 'sd'"):
        posterior.marginal("sd")
    with pytest.raises(ValueError, match="between 0 and 1"):
        posterior.interval(95)


@given(st.integers(0, 10**6), st.floats(1e-6, 1 - 1e-6))
def test_quantiles_of_many_betas_at_once_invert_scipys_cdf(seed, q):
    a, b = 10 ** np.random.default_rng(seed).uniform(-0.3, 6, (2, 400))
    found = P.Beta(pd.Series(a), pd.Series(a + b)).quantile(q)
    assert_allclose(stats.beta.cdf(found, a, a + b), q, 1e-8)


def test_a_subclass_of_a_prior_behaves_as_its_parent():
    class Mine(P.Beta):
        pass

    mine = Mine(2, 6)
    assert repr(mine) == "Mine(a=2, b=6)"
    assert mine == Mine(2, 6)
    assert mine != Mine(2, 7)
    assert hash(mine) == hash(Mine(2, 6))
    assert mine.scaled(2) == Mine(4, 12)
    assert mine.interval() == P.Beta(2, 6).interval()
    assert bf.fit(L.Bernoulli(), mine, [1, 0, 1]).posterior.mean() == pytest.approx(4 / 11)


def test_a_subclass_does_not_take_over_its_familys_posteriors():
    class Mine(P.Beta):
        _holds = P.Beta._holds

    assert type(bf.fit(L.Bernoulli(), P.Beta(1, 1), [1, 0]).posterior) is P.Beta


def test_equality_compares_every_argument_by_name():
    assert P.from_scipy(stats.norm(0)) != P.from_scipy(stats.norm(0, scale=2))
    assert P.from_scipy(stats.norm(loc=1, scale=2)) == P.from_scipy(stats.norm(scale=2, loc=1))
