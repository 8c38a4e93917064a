"""The highest density interval is the shortest of all, however many peaks there are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._distributions import observations
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.counts import BetaBinomial
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._numeric import quietly

LEVELS = [0.05, 0.3, 0.6, 0.95]


@quietly
def hdi(distribution, level):
    return np.array(distribution.hdi(level))[..., 0].T


def shortest_on_grid(x, cdf, level):
    """Of the intervals that start at a point of the grid, and of those that end at one."""
    below = np.append(cdf[cdf <= 1 - level], cdf[cdf >= level] - level)
    return (np.interp(below + level, cdf, x) - np.interp(below, cdf, x)).min()


def shortest_run(pmf, level):
    """The least length, and the most mass that a run of that length holds."""
    total = np.append(0, np.cumsum(pmf))
    masses = ((total[k:] - total[:-k]).max() for k in range(1, len(total)))
    return next((k, mass) for k, mass in enumerate(masses) if mass >= level)


def test_a_narrow_spike_beside_a_wide_peak_holds_the_interval():
    fit = bf.fit(L.Gaussian(sd=1), P.StudentT(1, scale=0.01), [4])
    assert_allclose(fit.posterior.interval(0.3, "hdi"), [-0.046, 0.057], atol=5e-4)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("y", "scale"), [(4, 0.01), (-4.5, 0.001), (3.5, 0.1), (5.5, 1e-5)])
def test_a_posterior_with_two_peaks(y, scale, level):
    posterior = bf.fit(L.Gaussian(sd=1), P.StudentT(1, scale=scale), [y]).posterior
    x = np.union1d(np.linspace(-12, 12, 40_001), scale * np.sinh(np.linspace(-9, 9, 40_001)))
    density = stats.norm.pdf(x, y) * stats.cauchy.pdf(x, 0, scale)
    cdf = np.append(0, np.cumsum(np.diff(x) * (density[1:] + density[:-1])))
    cdf /= cdf[-1]
    lower, upper = posterior.interval(level, "hdi")
    assert_allclose(upper - lower, shortest_on_grid(x, cdf, level), rtol=1e-4)
    assert_allclose(np.diff(np.interp([lower, upper], x, cdf)), level, rtol=1e-4)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", range(6))
def test_mixtures_with_spikes_in_several_cells(seed, level):
    rng = np.random.default_rng(seed)
    loc, sd = rng.normal(0, 5, (5, 3)), 10 ** rng.uniform(-4, 0.5, (5, 3))
    weights = rng.dirichlet(np.ones(5))
    found = hdi(Mixture(Normal(loc[..., None], sd[..., None]), weights), level)
    for cell, ends in enumerate(found):
        normals = stats.norm(loc[:, cell], sd[:, cell])
        x = np.unique(loc[:, cell] + sd[:, cell] * np.linspace(-7, 7, 6001)[:, None])
        x = np.union1d(x, np.linspace(x[0], x[-1], 30_001))
        least = shortest_on_grid(x, normals.cdf(x[:, None]) @ weights, level)
        assert_allclose(np.diff(ends), least, rtol=1e-4)
        assert_allclose(np.diff(normals.cdf(ends[:, None]) @ weights), level, rtol=1e-8)
        assert_allclose(*normals.pdf(ends[:, None]) @ weights, rtol=1e-5)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", range(6))
def test_mixtures_of_counts_in_several_cells(seed, level):
    rng = np.random.default_rng(seed)
    means, weights = 10 ** rng.uniform(-1, 2.6, (4, 3)), rng.dirichlet(np.ones(4))
    found = hdi(Mixture(observations.Poisson(means[..., None]), weights), level)
    for cell, (lower, upper) in enumerate(found.astype(int)):
        pmf = stats.poisson.pmf(np.arange(700)[:, None], means[:, cell]) @ weights
        assert_allclose([upper - lower, pmf[lower : upper + 1].sum()], shortest_run(pmf, level))


def test_a_mixture_of_huge_counts_takes_the_narrower_peak():
    mixture = Mixture(observations.Poisson(np.array([1e8, 1e10])[:, None, None]), np.full(2, 0.5))
    assert_allclose(hdi(mixture, 0.4)[0], stats.poisson(1e8).interval(0.8), atol=2, rtol=0)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("a", "b"), [(0.3, 0.5), (0.5, 0.3), (0.9, 0.05), (0.7, 3), (4, 2)])
def test_u_shaped_rates_and_their_counts(a, b, level):
    rate = stats.beta(a, b)
    below = np.linspace(0, 1 - level, 2001)
    least = (rate.ppf(np.minimum(below + level, 1)) - rate.ppf(below)).min()
    cell = np.ones((1, 1))
    assert_allclose(np.diff(hdi(Beta(a * cell, b), level)), least, rtol=1e-5, atol=1e-15)

    lower, upper = hdi(BetaBinomial(40.0, a * cell, b), level)[0].astype(int)
    pmf = stats.betabinom.pmf(np.arange(41), 40, a, b)
    assert upper - lower == shortest_run(pmf, level)[0] and pmf[lower : upper + 1].sum() >= level


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("df", "scale"), [(1, 0.1), (2, 0.6), (3, 0.2)])
def test_a_log_t_has_a_pole_at_zero_beside_its_peak(df, scale, level):
    below = np.linspace(0, 1 - level, 20_001)[:-1]
    log_t = stats.t(df, 0, scale)
    with np.errstate(over="ignore"):
        least = (np.exp(log_t.ppf(below + level)) - np.exp(log_t.ppf(below))).min()
    distribution = observations.Exponentiated(StudentT(df=df, loc=np.zeros((1, 1)), scale=scale))
    assert_allclose(np.diff(hdi(distribution, level)), least, rtol=1e-5)


def test_a_cell_without_a_distribution_has_no_interval_and_spoils_no_other():
    loc = np.array([[0, np.nan], [9, np.nan]])[..., None]
    weights = np.array([0.25, 0.75])
    found = hdi(Mixture(Normal(loc, 0.1), weights), 0.6)
    assert_allclose(found, [stats.norm(9, 0.1).interval(0.8), [np.nan, np.nan]])
    assert np.isnan(hdi(Mixture(observations.Poisson(loc + 1), weights), 0.6)[1]).all()
