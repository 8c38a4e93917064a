"""The parts from which quadrature and the samplers are built."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesfit._distributions.draws import Draws
from bayesfit._sampling.coordinates import TailCoordinates, Unbounding
from bayesfit._sampling.lattice import lattice, standard_t
from bayesfit._sampling.normals import Normals, fit_frames
from bayesfit._sampling.proposal import StudentMixture


def random_normals(rng, count, dimension):
    factors = rng.normal(size=(count, dimension, dimension)) + 2 * np.eye(dimension)
    return Normals(3 * rng.normal(size=(count, dimension)), factors, rng.normal(size=count))


@pytest.mark.parametrize("seed", range(10))
def test_a_fit_finds_a_normal_from_a_start_of_the_wrong_size(seed):
    rng = np.random.default_rng(seed)
    dimension = 1 + seed % 5
    truth = random_normals(rng, 1, dimension)
    cov = truth.factors[0] @ truth.factors[0].T
    density = stats.multivariate_normal(truth.centres[0], cov)
    frames = np.diag(10 ** rng.uniform(-4, 4, dimension))[None]
    fitted = fit_frames(
        lambda x: np.atleast_1d(density.logpdf(x)), np.zeros((1, dimension)), frames
    )
    found = fitted.normals()
    assert fitted.is_settled.all() and truth.squared_distances(found.centres) < 0.03
    assert_allclose(found.sds, truth.sds, rtol=0.15)
    assert found.log_masses == pytest.approx(0, abs=0.25)


@pytest.mark.parametrize("dimension", [1, 3, 7])
def test_a_mixture_has_scipys_density_and_draws_from_it(dimension):
    rng = np.random.default_rng(dimension)
    normals = random_normals(rng, 3, dimension)
    mixture = StudentMixture(normals, 5)
    points = mixture.sample(rng, 4000)
    parts = list(zip(mixture.shares, normals.centres, normals.factors))
    density = sum(w * stats.multivariate_t(c, f @ f.T, 5).pdf(points) for w, c, f in parts)
    assert_allclose(mixture.logpdf(points), np.log(density), atol=1e-8)

    def cdf(x):
        return sum(w * stats.t.cdf(x, 5, c[0], np.linalg.norm(f[0])) for w, c, f in parts)

    assert stats.kstest(points[:, 0], cdf).pvalue > 0.01


@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_a_lattice_gives_the_t_better_than_random_draws_would(dimension):
    shifts = np.random.default_rng(0).random((30, 1, dimension))
    points = standard_t((lattice(4096, dimension) + shifts) % 1)
    errors = (points[..., -1] > 1).mean(axis=1) - stats.t.sf(1, 2)
    assert np.sqrt(np.mean(errors**2)) < 0.5 * np.sqrt(0.21 * 0.79 / 4096)


def _differences(function, u):
    steps = 1e-6 * np.eye(u.shape[1])
    return np.stack([(function(u + h) - function(u - h)) / 2e-6 for h in steps], axis=-1)


def test_changes_of_coordinates_have_their_inverses_jacobians_and_gradients():
    u = np.random.default_rng(0).normal(size=(5, 4))
    bounds = Unbounding(np.arange(3), np.array([1, -np.inf, -2]), np.array([np.inf, 3, 5]))
    followers = np.array([[0, 0.7, 0, -2], [0, 0.1, 0, 0]])
    tails = TailCoordinates(np.array([0, 2]), np.array([1.0, -1]), np.array([0.1, 3]), followers)
    changes = ((bounds, lambda u: bounds.log_slopes(u).sum(1)), (tails, tails.log_jacobian))
    for change, log_jacobian in changes:
        with np.errstate(all="ignore"):
            assert_allclose(change.new(change.old(u)), u)
            by_differences = np.linalg.slogdet(_differences(change.old, u)).logabsdet
            assert np.ptp(by_differences - log_jacobian(u)) < 1e-6

            def log_density(u, change=change, log_jacobian=log_jacobian):
                return np.sin(change.old(u)).sum(1) + log_jacobian(u)

            gradient = change.gradient(u, np.cos(change.old(u)))
            assert_allclose(gradient, _differences(log_density, u), atol=1e-6)


def test_weighted_points_stand_for_their_distribution():
    truth = stats.gamma(3)
    x = np.random.default_rng(0).permutation(np.linspace(0.0005, 30, 30_000))
    draws = Draws.weighted(
        x.reshape(8, -1, 1), truth.logpdf(x).reshape(8, -1), np.full((2, 1), np.inf)
    )
    levels = np.array([0.001, 0.3, 0.975])
    assert_allclose([draws.mean().item(), draws.sd().item()], [3, np.sqrt(3)], rtol=1e-5)
    assert_allclose(draws.quantile(levels[:, None, None]).ravel(), truth.ppf(levels), rtol=1e-4)
    assert_allclose(draws.cdf(truth.ppf(levels)[:, None, None]).ravel(), levels, atol=3e-4)
    lower, upper = np.ravel(draws.hdi(0.9))
    assert truth.cdf(upper) - truth.cdf(lower) == pytest.approx(0.9, abs=1e-3)
    assert truth.pdf(lower) == pytest.approx(truth.pdf(upper), rel=0.05)
    for points in (draws.sample(np.random.default_rng(0), 3000), draws.nodes()[0]):
        assert stats.kstest(points.ravel(), truth.cdf).pvalue > 0.01
