"""Support that depends on a parameter, against algebra, a linear programme and quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import codes
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import POSITIVE, Parameter

sample = stats.uniform.rvs(0, 3, size=12, random_state=0)


class Uniform(L.Likelihood):
    parameters = (Parameter("upper", POSITIVE),)

    def distribution(self, upper):
        return stats.uniform(0, upper)


def below_top(y, top):
    return np.where(y <= top, -np.log(top), -np.inf)


@pytest.mark.parametrize(
    "likelihood",
    [
        Uniform(),
        L.from_scipy(stats.uniform, loc=0),
        L.FromLogDensity(below_top, {"top": 1000}),
        L.FromLogDensity(below_top, {"top": 1}),
        L.FromLogDensity(below_top, {"top": sample.max()}),
    ],
)
def test_a_uniform_ends_at_the_largest_row(likelihood):
    fit = bf.fit(likelihood, P.Flat(), sample)
    table = fit.summary(posterior=False)
    assert_allclose(table["mle"], sample.max(), 1e-12)
    assert table["mle_se"].isna().all() and codes(fit) == {"boundary"}
    assert fit.diagnostics.map.status == "converged"


@pytest.mark.parametrize(("prior", "index"), [(P.Flat(), 12), (P.from_scipy(stats.pareto(2)), 14)])
def test_its_posterior_is_a_pareto(prior, index):
    fit = bf.fit(L.from_scipy(stats.uniform, loc=0), prior, sample)
    exact = stats.pareto(index, scale=sample.max())
    expected = [sample.max(), exact.mean(), exact.std(), *exact.interval(0.95)]
    assert_allclose(fit.summary().iloc[0, 2:], expected, 1e-6)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(-9, 9), st.sampled_from([0, 1e6, -10]), st.integers(2, 300))
def test_a_shifted_exponential_begins_at_the_least_row(exponent, origin, n):
    y = (stats.expon.rvs(size=n, random_state=n) + origin) * 10.0**exponent
    table = bf.fit(L.from_scipy(stats.expon), P.Flat(), y).summary(posterior=False)
    scale = (y - y.min()).mean()
    assert_allclose((table["mle"] - [y.min(), scale]) / scale, 0, atol=1e-7)
    assert_allclose(table["mle_se"], [np.nan, scale / np.sqrt(n)], 1e-4)


def test_an_edge_at_zero_is_zero():
    fit = bf.fit(L.from_scipy(stats.expon), P.Flat(), [0, 1, 2])
    assert fit.mle["loc"] == 0 and fit.mle["scale"] == pytest.approx(1)


def test_the_posterior_of_a_shifted_exponential():
    posterior = bf.fit(L.from_scipy(stats.expon), P.Flat(), sample).posterior
    total = (sample - sample.min()).sum()
    gap, scale = stats.lomax(11, scale=total / 12), stats.invgamma(11, scale=total)
    sds = np.array([gap.std(), scale.std()])
    errors = (posterior.mean() - [sample.min() - gap.mean(), scale.mean()]) / sds
    assert_allclose(errors, 0, atol=0.02)
    assert_allclose(posterior.sd(), sds, 0.02)


def test_a_prior_can_pull_the_map_off_the_edge():
    fit = bf.fit(L.from_scipy(stats.expon), P.Gaussian(sd=0.1), [1, 2, 3])
    # With the scale at its best, 2 - loc, the slope is 3 / (2 - loc) - 100 loc.
    loc = 1 - np.sqrt(0.97)
    assert_allclose(fit.map, [loc, 2 - loc], 1e-6)


def test_both_ends_of_a_uniform_are_a_corner():
    fit = bf.fit(L.from_scipy(stats.uniform), P.Flat(), sample)
    assert_allclose(fit.mle, [sample.min(), np.ptp(sample)], 1e-10)
    # The range over the scale is Beta(n - 1, 2).
    assert fit.posterior.mean()["scale"] == pytest.approx(np.ptp(sample) * 12 / 10, rel=0.005)


def test_a_frontier_is_a_linear_programme():
    x = np.linspace(0, 1, 12)
    y = 1 + 2 * x + sample

    def above_line(y, x, a, b):
        return np.where(y >= a + b * x, a + b * x - y, -np.inf)

    fit = bf.fit(L.FromLogDensity(above_line, {"a": 0, "b": 0}), P.Flat(), y, X=x)
    design = np.column_stack([np.ones(12), x])
    assert_allclose(
        fit.mle, optimize.linprog(-design.sum(0), design, y, bounds=(None, None)).x, 1e-8
    )


def test_a_peak_is_found_along_a_slanting_edge():
    y = stats.pareto.rvs(2.5, size=60, random_state=0)

    def shape(scale):
        return 1 / np.log1p((y - y.min()) / scale).mean()

    def slope(scale):
        return shape(scale) / scale - (shape(scale) + 1) * np.mean(1 / (y - y.min() + scale))

    scale = optimize.brentq(slope, 0.1, 10)
    fit = bf.fit(L.from_scipy(stats.pareto), P.Flat(), y)
    assert_allclose(fit.mle, [shape(scale), y.min() - scale, scale], 1e-6)
    assert fit.summary(posterior=False)["mle_se"].isna().all()


def test_an_edge_that_rises_for_ever_is_not_called_converged():
    # These rows have a lighter tail than any Pareto, which nears an exponential as b grows.
    with pytest.warns(bf.FitWarning, match="had not converged"):
        bf.fit(L.from_scipy(stats.pareto), P.Flat(), sample).summary(posterior=False)


def test_an_unbounded_likelihood_gives_its_inner_peak_and_says_so():
    y = stats.lognorm.rvs(0.6, size=15, random_state=2)

    def cost(loc):
        logs = np.log(y - loc)
        return logs.mean() + np.log(logs.std())

    loc = optimize.minimize_scalar(cost, (0, 0.2, 0.27), tol=1e-12).x
    assert cost(np.nextafter(y.min(), 0)) < cost(loc)
    fit = bf.fit(L.from_scipy(stats.lognorm), P.Flat(), y)
    assert fit.mle["loc"] == pytest.approx(loc, abs=1e-6) and codes(fit) == {"unbounded_likelihood"}


def test_without_an_inner_peak_there_is_no_estimate_but_a_posterior():
    y = stats.gamma.rvs(0.5, size=20, random_state=0)
    fit = bf.fit(L.from_scipy(stats.gamma, a=0.5), P.Flat(), y)
    with pytest.warns(bf.FitWarning, match="grows without bound as 'loc'"):
        table = fit.summary()
    assert table[["mle", "map"]].isna().all(axis=None)
    # The scale integrates out. What is left is summed over the log of the gap below the least row.
    gaps = np.exp(np.linspace(-40, 3, 2000))
    rows = y - y.min() + gaps[:, None]
    weights = special.softmax(np.log(gaps) - np.log(rows).sum(1) / 2 - 10 * np.log(rows.sum(1)))
    means = [y.min() - weights @ gaps, weights @ rows.sum(1) / 9]
    assert_allclose((table["mean"] - means) / table["sd"], 0, atol=0.02)


def test_a_mixture_keeps_its_peak_though_an_sd_can_vanish():
    def mixture(y, mean, sd):
        return np.logaddexp(stats.norm.logpdf(y), stats.norm.logpdf(y, mean, sd)) - np.log(2)

    y = np.append(stats.norm.rvs(size=8, random_state=0), [7, 8, 9])
    likelihood = L.FromLogDensity(mixture, {"mean": 7, "sd": 1e-3}, {"sd": (0, None)})
    fit = bf.fit(likelihood, P.Flat(), y)
    assert_allclose(fit.mle, [8, np.sqrt(2 / 3)], 1e-5)


def test_a_kink_is_found_exactly():
    fit = bf.fit(L.from_scipy(stats.laplace), P.Flat(), sample[:11])
    assert_allclose(fit.mle, stats.laplace.fit(sample[:11]), 1e-5)
    assert codes(fit) == {"not_smooth"}


def test_a_flat_top_has_no_mle_but_a_posterior():
    fit = bf.fit(L.from_scipy(stats.uniform, scale=3), P.Flat(), sample)
    with pytest.warns(bf.FitWarning, match="equally well"):
        table = fit.summary()
    exact = stats.uniform(sample.max() - 3, 3 - np.ptp(sample))
    assert table["mle"].isna().all()
    assert_allclose(table[["lower", "upper"]].iloc[0], exact.interval(0.95), 1e-6)
