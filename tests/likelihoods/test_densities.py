"""The densities of categories and of Gaussian measurements, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import SIMPLEX, Parameter

SHARES = np.array([[0.2, 0.3, 0.5], [0.0, 0.25, 0.75]])
COUNTS = np.array([[1, 0, 4], [0, 0, 0], [0, 7, 2], [300, 200, 500]])
MEANS = np.array([[1.0, -2.0], [0.0, 0.5], [3.0, 3.0]])
COVS = np.array([[[2.0, 0.6], [0.6, 1.0]], [[1.0, -0.9], [-0.9, 4.0]], [[0.1, 0.0], [0.0, 9.0]]])
ROWS = np.random.default_rng(0).multivariate_normal(MEANS[0], COVS[0], size=30)


def by_entry(points):
    """Points as a search hands them to `logpdf`: (entries, points, 1 for the rows)."""
    return np.moveaxis(points, 0, -1)[..., None]


def test_categorical():
    y = np.array([2, 0, 1, 1])
    expected = [stats.multinomial(1, p).logpmf(np.eye(3)[y]) for p in SHARES]
    assert_allclose(L.Categorical().logpdf(y, SHARES[0]), expected[0])
    assert_allclose(L.Categorical().logpdf(y, by_entry(SHARES)), expected)


def test_a_position_that_is_no_category_is_impossible():
    assert np.all(L.Categorical().logpdf([-1, 0.5, 3], SHARES[0]) == -np.inf)


def test_multinomial():
    expected = [stats.multinomial.logpmf(COUNTS, COUNTS.sum(1), p) for p in SHARES]
    assert_allclose(L.Multinomial().logpdf(COUNTS, SHARES[0]), expected[0], atol=1e-13)
    assert_allclose(L.Multinomial().logpdf(COUNTS, by_entry(SHARES)), expected, atol=1e-13)


def test_multivariate_gaussian():
    expected = [stats.multivariate_normal(*point).logpdf(ROWS) for point in zip(MEANS, COVS)]
    unknown = L.MultivariateGaussian()
    assert_allclose(unknown.logpdf(ROWS, MEANS[0], COVS[0]), expected[0])
    assert_allclose(unknown.logpdf(ROWS, by_entry(MEANS), by_entry(COVS)), expected)
    assert_allclose(L.MultivariateGaussian(COVS[0]).logpdf(ROWS, MEANS[0]), expected[0])
    with pytest.raises(bf.ModelError, match="needs cov="):
        unknown.logpdf(ROWS, MEANS[0])


@pytest.mark.parametrize(
    ("known", "given"),
    [({}, {"mean": 1, "variance": 4}), ({"sd": 2}, {"mean": 1}), ({"mean": 1}, {"variance": 4})],
)
@pytest.mark.parametrize(
    ("kind", "peer"), [(L.Gaussian, stats.norm(1, 2)), (L.LogNormal, stats.lognorm(2, scale=np.e))]
)
def test_univariate(kind, peer, known, given):
    y = np.array([0.1, 1.0, 7.0])
    assert_allclose(kind(**known).logpdf(y, **given), peer.logpdf(y))


def test_a_users_likelihood_can_pass_its_arguments_to_a_built_in_density():
    class Die(L.Likelihood):
        parameters = (Parameter("p", SIMPLEX, entries=(0, 1, 2)),)

        def logpdf(self, y, p):
            return L.Categorical().logpdf(y, p)

    own, built_in = (bf.fit(kind(), P.Dirichlet(2), [0, 1, 2, 2]) for kind in (Die, L.Categorical))
    assert_allclose(own.map, built_in.map, 1e-6)


def test_an_unknown_covariance_is_averaged_over_when_there_is_no_closed_form():
    """So wide a prior on the means is all but flat, and a flat prior has a closed form."""
    sampled = bf.fit(L.MultivariateGaussian(), P.Gaussian(sd=1e3), ROWS).predictive()
    exact = bf.fit(L.MultivariateGaussian(), P.Flat(), ROWS).predictive()
    assert_allclose(sampled.sd(), exact.sd(), 0.02)
    assert_allclose(sampled.quantile(0.9), exact.quantile(0.9), atol=0.05)
    assert_allclose(sampled.logpdf(ROWS[0]), exact.logpdf(ROWS[0]), atol=0.03)
    drawn, wanted = (np.cov(own.sample(20_000, seed=0).T) for own in (sampled, exact))
    assert_allclose(drawn, wanted, 0.1)
