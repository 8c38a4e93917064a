"""The quantiles of large predictive tables, against sums over all their terms by SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayesfit._distributions.beta import Beta
from bayesfit._distributions.counts import BetaBinomial
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.observations import NegativeBinomial, Poisson
from bayesfit._distributions.symmetric import StudentT
from bayesfit._numeric import quietly

LEVELS = np.array([0.025, 0.6, 0.975])[:, None, None]
NODES, ROWS = 1500, 40


def predictors(seed, sd):
    """Heavy-tailed draws of each row's linear predictor, and of a second parameter."""
    rng = np.random.default_rng(seed)
    eta = rng.uniform(-2, 5, (ROWS, 1)) + sd * rng.standard_t(8, (NODES, ROWS, 1))
    return eta, 5 * np.exp(rng.normal(0, 0.1, (NODES, 1, 1))), rng.dirichlet(np.full(NODES, 3))


@pytest.mark.parametrize("sd", [0.002, 0.03, 0.3, 1.5])
@pytest.mark.parametrize("family", ["Poisson", "negative binomial"])
def test_a_mixture_of_counts_has_exactly_its_quantiles(family, sd):
    eta, size, weights = predictors(0, sd)
    mean = np.exp(eta)
    component, oracle = Poisson(mean), stats.poisson(mean)
    if family == "negative binomial":
        component = NegativeBinomial(size, mean / size, 0.0)
        oracle = stats.nbinom(size, size / (size + mean))
    found = quietly(Mixture(component, weights).quantile)(LEVELS)
    for k, level in zip(found, LEVELS):
        before, at = (np.tensordot(weights, oracle.cdf(own), 1) for own in (k - 1, k))
        assert ((before < level) & (level <= at)).all()


@pytest.mark.parametrize("sd", [0.01, 0.2, 5])
def test_a_continuous_mixtures_quantiles_have_nine_digits(sd):
    eta, df, weights = predictors(1, sd)
    found = quietly(Mixture(StudentT(eta, 1.0, df), weights).quantile)(LEVELS)
    for x, level in zip(found, LEVELS):
        assert_allclose(np.tensordot(weights, stats.t.cdf(x - eta, df), 1), level.item(), 1e-9)


def test_a_missing_row_spoils_no_other():
    eta, _, weights = predictors(2, 0.05)
    whole = quietly(Mixture(Poisson(np.exp(eta)), weights).quantile)(LEVELS)
    eta[:, 3] = np.nan
    whole[:, 3] = np.nan
    assert_array_equal(quietly(Mixture(Poisson(np.exp(eta)), weights).quantile)(LEVELS), whole)


@pytest.mark.parametrize("most", [3, 300, 3000])
def test_beta_binomial_tails_are_sums_of_its_masses(most):
    rng = np.random.default_rng(most)
    trials = rng.integers(1, most, (60, 1))
    a, b = np.exp(rng.uniform(-3, 7, (2, 60, 1)))
    masses = stats.betabinom.pmf(np.arange(most), trials, a, b)
    k = rng.integers(0, trials)
    distribution = BetaBinomial(1.0 * trials, a, b)
    for tail, is_in in ((distribution.cdf, np.less_equal), (distribution.sf, np.greater)):
        expected = (masses * is_in(np.arange(most), k)).sum(1, keepdims=True)
        assert_allclose(quietly(tail)(1.0 * k), expected, rtol=1e-9, atol=1e-290)
    expected = (masses.cumsum(1) < LEVELS).sum(-1)
    assert_array_equal(quietly(distribution.quantile)(LEVELS)[..., 0], expected)


def test_a_betas_upper_tail_is_scipys_in_a_large_table():
    rng = np.random.default_rng(3)
    a, b = 10 ** rng.uniform(-3, 6.9, (2, 3000))
    x = special.betainccinv(a, b, 10 ** -(rng.uniform(0, 4, 3000) ** 3))
    x[:6] = 0, 1, 1e-300, 1e-17, 1e-9, 1 - 1e-16
    assert_allclose(quietly(Beta(a, b).sf)(x), special.betaincc(a, b, x), rtol=1e-9)
