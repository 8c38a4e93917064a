"""Every route to the MAP looks for other modes, and notes them only if it finds some."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of
from bayesfit.parameters import SCALE, Parameter

SEEDS = range(3)
SIGNS = np.tile([-1.0, 1], 50)


class Folded(L.Likelihood):
    parameters = (Parameter("root"), Parameter("sd", SCALE, auxiliary=True))

    def logpdf(self, y, root, sd):
        return -(((y - root**2) / sd) ** 2) / 2 - np.log(sd)


class Wave(L.Likelihood):
    parameters = (Parameter("a"), Parameter("w"))
    inputs = ("exposure",)

    def logpdf(self, y, a, w, exposure):
        return -(((y - a * np.sin(w * exposure)) / 0.3) ** 2) / 2


class Scatter(bf.families.Family):
    auxiliary = (Parameter("sd", SCALE),)
    log_concave = True

    def logpdf(self, y, eta, sd):
        return -(((y - eta) / sd) ** 2) / 2 - np.log(sd)


def of_map(fit):
    with np.errstate(all="ignore"):
        return estimation_of(fit).inference.groups[0].map


def codes(estimate):
    return {flag.code for flag in estimate.flags}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "likelihood",
    [
        L.LinearRegression(sd=1),
        L.LinearRegression(),
        L.LogisticRegression(),
        L.Regression(Scatter()),
    ],
)
def test_a_heavy_tailed_prior_that_agrees_with_the_data_gets_no_note(likelihood, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3))
    y = X @ [1, 0, -0.5] + rng.normal(size=80)
    y = y > 0 if isinstance(likelihood, L.LogisticRegression) else y
    found = of_map(bf.fit(likelihood, P.StudentT(3, scale=2), y, X=X, seed=seed))
    assert not codes(found) and found.local_modes is None and found.diagnostic.may_be_local


@pytest.mark.parametrize("seed", SEEDS)
def test_the_mode_at_a_narrow_prior_is_kept_beside_the_datas(seed):
    y = np.concatenate([np.arange(100) < 28, np.arange(100) < 72])
    x = np.repeat([-1.0, 1], 100)
    found = of_map(bf.fit(L.LogisticRegression(), P.StudentT(3, scale=0.002), y, X=x, seed=seed))

    def cost(slope):
        of_data = 144 * np.logaddexp(0, -slope) + 56 * np.logaddexp(0, slope)
        return of_data - stats.t.logpdf(slope, 3, scale=0.002)

    expected = [optimize.minimize_scalar(cost, ends).x for ends in ((0, 1e-5), (0.8, 0.81))]
    assert_allclose([found.value[0, 1], *found.local_modes[:, 1]], expected, atol=1e-6)
    assert codes(found) == {"local_mode"}


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.Regression(Scatter())])
def test_each_noise_level_has_its_mode(likelihood):
    y = 100 * SIGNS + np.tile([1, 1, -1, -1], 25)
    found = of_map(bf.fit(likelihood, P.Laplace(scale=0.218), y, X=SIGNS))

    def cost(slope):
        return 50 * np.log(1 + (100 - slope) ** 2) + abs(slope) / 0.218

    assert_allclose(found.value[0, 1], optimize.minimize_scalar(cost, (99.9, 100)).x, rtol=1e-7)
    noise = 10001 if likelihood == L.LinearRegression() else np.sqrt(10001)
    assert_allclose(found.local_modes, [[0, 0, noise]], rtol=1e-6, atol=1e-6)
    assert codes(found) == {"local_mode"}


def test_twins_of_a_heavy_tailed_prior_leave_the_other_coefficients_alone():
    X = np.column_stack([SIGNS, SIGNS, np.repeat([-1.0, 1], 50)])
    fit = bf.fit(L.LinearRegression(sd=1), P.StudentT(1, scale=0.1), X @ [4, 0, 2] + 7, X=X)
    with pytest.warns(bf.FitWarning, match="equally high"):
        assert_allclose(fit.map, [7, np.nan, np.nan, 2], rtol=0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_users_likelihood_has_twins_under_a_symmetric_prior_only(seed):
    y = np.random.default_rng(seed).normal(4, 0.5, 30)
    fit = bf.fit(Folded(), P.Gaussian(sd=50), y, seed=seed)
    found = of_map(fit)
    assert_allclose(found.value[0], [np.nan, y.std()], rtol=1e-4)
    assert_allclose(found.local_modes, found.best * [-1, 1], rtol=1e-6)
    assert codes(found) == {"no_unique_mode"} and found.predicts
    for sign in (1, -1):
        flat = of_map(bf.fit(Folded(), P.Flat(), y, start={"root": sign}, seed=seed))
        assert_allclose(flat.value[0], [sign * np.sqrt(y.mean()), y.std()], rtol=1e-6)
        assert not codes(flat)


@pytest.mark.parametrize("seed", range(6))
def test_a_users_likelihood_finds_a_frequency_under_a_wide_prior(seed):
    rng = np.random.default_rng(seed)
    t, w = rng.uniform(0.1, 10, 40), rng.uniform(3, 12)
    y = 2 * np.sin(w * t) + rng.normal(0, 0.3, 40)
    prior = P.ByName({"a": P.Gaussian(1, sd=3), "w": P.from_scipy(stats.uniform(0, 15))})
    assert_allclose(bf.fit(Wave(), prior, y, exposure=t, seed=seed).map, [2, w], atol=0.2)


@pytest.mark.parametrize("seed", SEEDS)
def test_so_does_one_whose_only_parameter_is_the_frequency(seed):
    class Tone(L.Likelihood):
        parameters = (Parameter("w"),)
        inputs = ("exposure",)

        def logpdf(self, y, w, exposure):
            return -(((y - np.sin(w * exposure)) / 0.1) ** 2) / 2

    rng = np.random.default_rng(seed)
    t, w = rng.uniform(0.1, 100, 40), rng.uniform(3, 12)
    y = np.sin(w * t) + rng.normal(0, 0.1, 40)
    fit = bf.fit(Tone(), P.from_scipy(stats.uniform(0, 15)), y, exposure=t)
    assert_allclose(fit.map, w, atol=2e-3)
