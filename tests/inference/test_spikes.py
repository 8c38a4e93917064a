"""Priors with much of their mass nearer to a bound than floats can tell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._distributions.draws import Draws
from bayesfit._sampling.chains import convergence

pytestmark = pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")

rng = np.random.default_rng(1)
X = rng.normal(size=30)
X -= X.mean()
Y = 0.7 * X + rng.normal(size=30)
LEVELS = (np.arange(40_000) + 0.5) / 40_000


def by_prior_quantiles(prior, covariance):
    """The slope's mean and sd and the log evidence, from an even grid of the prior's levels."""
    slopes = prior.to_scipy().ppf(LEVELS)
    logs = stats.multivariate_normal(cov=covariance).logpdf(Y - np.outer(slopes, X))
    weights = special.softmax(logs)
    mean = weights @ slopes
    return mean, np.sqrt(weights @ (slopes - mean) ** 2), special.logsumexp(logs, b=1 / len(logs))


def figures(fit):
    assert fit.diagnostics.posterior.status == "converged"
    return *fit.summary().loc["x", ["mean", "sd"]], fit.log_evidence


@pytest.mark.parametrize(
    "prior",
    [P.Gamma(0.001, rate=0.001), P.Gamma(0.01, rate=0.01), P.Beta(0.005, 0.01)],
    ids=repr,
)
def test_quadrature_of_one_parameter_counts_the_whole_spike(prior):
    line = L.LinearRegression(sd=1, intercept=False)
    fit = bf.fit(line, P.ByName({"x": prior}), Y, X={"x": X})
    assert_allclose(figures(fit), by_prior_quantiles(prior, np.eye(30)), rtol=1e-3)


@pytest.mark.parametrize(
    "prior",
    [
        P.Gamma(0.003, rate=0.003),
        P.Beta(0.05, 0.05),
        P.Beta(0.005, 0.01),
        P.from_scipy(stats.gamma(0.02, loc=0.2)),
    ],
    ids=repr,
)
def test_so_does_that_of_several(prior):
    both = P.ByName({"x": prior, "intercept": P.Gaussian(sd=1)})
    fit = bf.fit(L.LinearRegression(sd=1), both, Y, X={"x": X})
    mean, sd, log_evidence = by_prior_quantiles(prior, np.eye(30) + 1)
    assert_allclose(figures(fit)[:2], [mean, sd], atol=0.02 * sd)
    assert_allclose(fit.log_evidence, log_evidence, atol=0.02)


def test_draws_that_tie_on_a_bound_do_not_look_like_a_drift():
    chains = np.maximum(np.random.default_rng(0).normal(size=(32, 500, 1)), 0)
    quality = convergence(Draws(chains, np.full((2, 1), np.inf)))
    assert quality.tail_ess > 0.7 * chains.size


@pytest.mark.parametrize("shape", [0.001, 0.01])
def test_a_vague_gamma_on_the_variance_leaves_it_every_moment(shape):
    y = np.array([4.1, 5.2, 6.0])
    prior = P.ByName({"mean": P.Flat(), "variance": P.Gamma(shape, rate=shape)})
    found = bf.fit(L.Gaussian(), prior, y).summary().loc["variance", ["mean", "sd"]]
    squares = 3 * y.var()
    exact = stats.geninvgauss(
        shape - 1, np.sqrt(2 * shape * squares), scale=np.sqrt(squares / (2 * shape))
    )
    assert_allclose(found, [exact.mean(), exact.std()], rtol=1e-5)


@pytest.mark.parametrize("rows", [3, 5])
def test_a_vague_inverse_gamma_gives_a_curve_no_more_moments_than_a_line(rows):
    prior = P.ByName({"noise_variance": P.InverseGamma(0.001, scale=0.001)}, default=P.Flat())
    x, y = np.arange(rows), [0.8, 2.9, 3.1, 5.6, 5.2][:rows]
    curve = L.NonlinearRegression(lambda x, a, b: a + b * x, {"a": 0, "b": 0})
    found = bf.fit(curve, prior, y, X=x).summary().loc["noise_variance", ["mean", "sd"]]
    exact = stats.invgamma(0.001 + (rows - 2) / 2)
    assert np.isinf(found).tolist() == [np.isinf(exact.mean()), True]
