"""Priors, curves and predictions at the edges of what exists."""

import numpy as np
import pandas as pd
import pytest
from models import codes
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

X = np.arange(1.0, 7)


def flat_mle(function, start, y):
    return bf.fit(L.NonlinearRegression(function, start, sd=1), P.Flat(), y, X=X).mle


def test_a_step_keeps_the_finite_midpoint_of_its_sigmoid():
    def sigmoid(x, top, middle, rate):
        return top * special.expit(rate * (x - middle))

    found = flat_mle(sigmoid, {"top": 5, "middle": 3, "rate": 1}, [0.1, -0.1, 1, 5.1, 4.9, 5])
    assert_allclose(found, [5, 3, np.inf], atol=1e-3)


def test_a_parameter_that_creeps_to_a_finite_limit_is_not_called_infinite():
    def peak(x, height, middle, width):
        return height * np.exp(-(((x - middle) / width) ** 2))

    found = flat_mle(peak, {"height": 5, "middle": 3.5, "width": 1}, [0.1, -0.1, 5, 2, -0.2, 0.1])
    assert np.isinf(found).tolist() == [True, False, False]
    found = flat_mle(lambda x, a, k: a * np.log(k + x), {"a": 1, "k": 1}, [5, 4, 3, 2.5, 2, 1])
    assert np.isinf(found).tolist() == [False, True]


@pytest.mark.parametrize("of_mean", [P.Flat(), P.Gaussian(1, sd=0.2), P.Uniform(1.2, 2)])
@pytest.mark.parametrize("of_sd", [P.Uniform(0, 1), P.HalfNormal(sd=0.3)])
def test_a_light_prior_on_its_sd_gives_a_log_normal_finite_moments(of_sd, of_mean):
    y = np.array([3.1, 4.5, 2.2, 6, 5.1, 3.9])
    fit = bf.fit(L.LogNormal(), P.ByName({"sd": of_sd, "mean": of_mean}), y)
    mean, sd = np.meshgrid(np.arange(-3, 6, 0.01) + 0.005, np.arange(0, 3, 0.005) + 0.0025)
    logs = sum(stats.norm.logpdf(own, mean, sd) for own in np.log(y))
    logs += of_sd.to_scipy().logpdf(sd) + (
        0 if of_mean.is_flat else of_mean.to_scipy().logpdf(mean)
    )
    first, second = (
        (special.softmax(logs) * np.exp(k * mean + (k * sd) ** 2 / 2)).sum() for k in (1, 2)
    )
    new = fit.predictive()
    assert_allclose([new.mean(), new.sd()], [first, np.sqrt(second - first**2)], rtol=0.003)


def test_a_heavy_prior_on_its_sd_leaves_a_log_normal_no_mean():
    prior = P.ByName({"sd": P.HalfCauchy(scale=1)}, default=P.Flat())
    assert bf.fit(L.LogNormal(), prior, [3.1, 4.5, 2.2, 6]).predictive().mean() == np.inf


@pytest.mark.parametrize(("n", "has_sd"), [(2, False), (3, True)])
def test_a_new_row_has_no_sd_if_the_noise_variance_has_no_mean(n, has_sd):
    fit = bf.fit(L.Gaussian(), P.Cauchy(scale=1), [3.0, 4, 3.3][:n])
    assert (
        np.isfinite([fit.posterior.mean()["variance"], fit.predictive().sd()]).tolist()
        == [has_sd] * 2
    )


def test_a_coefficient_without_a_mean_spoils_only_the_rows_that_involve_it():
    y = [1, 2.2, 2.9, 4.1, 5, 6.2]
    line = L.LinearRegression(sd=1)
    fit = bf.fit(line, P.Cauchy(scale=2), y, X=np.column_stack([X, 0 * X]))
    alone = bf.fit(line, P.Cauchy(scale=2), y, X=X).predict([2.0], using="posterior")
    found = np.ravel(fit.predict([[2.0, 0], [2, 1]], using="posterior"))
    assert_allclose(found, [np.ravel(alone)[0], np.nan], atol=0.03)
    assert np.isinf(fit.predictive([[2.0, 0], [2, 1]]).sd()).tolist() == [False, True]


@pytest.mark.parametrize("likelihood", [L.LinearRegression(sd=1), L.LogisticRegression()])
@pytest.mark.parametrize("constant", [0, 5])
def test_a_uniform_prior_gives_no_map_to_a_column_that_does_not_vary(likelihood, constant):
    columns = {"x": X, "z": np.full(6, constant)}
    fit = bf.fit(likelihood, P.Uniform(-2, 4), [0, 1, 0, 0, 1, 1], X=columns)
    with pytest.warns(bf.FitWarning, match="equally well"):
        assert np.isnan(fit.map).tolist() == [constant != 0, False, True]
    assert "no_unique_mode" in codes(fit)


def test_a_uniform_prior_gives_no_map_to_an_empty_group():
    by = pd.Categorical(["a", "a"], ["a", "b"])
    fit = bf.fit(L.Gaussian(sd=1), P.Uniform(2, 4), [2.5, 3], by=by)
    with pytest.warns(bf.FitWarning):
        assert_allclose(np.ravel(fit.map), [2.75, np.nan])


def test_absurd_sizes_are_refused_with_their_cause():
    with pytest.raises(bf.ModelError, match="that of the log"):
        P.LogNormal(1000, sd=1)
    for prior in (P.HalfNormal(sd=1e-200), P.Uniform(0, 1e-300)):
        with pytest.raises(bf.ModelError, match="spread"):
            bf.fit(L.Gaussian(), P.ByName({"sd": prior}, default=P.Flat()), X)
    with pytest.raises(bf.ModelError, match="too large"):
        bf.fit(L.Gaussian(), P.Flat(), X, start={"mean": 10**400})
    with pytest.raises(bf.ModelError, match="'noise_sd'"):
        bf.fit(L.LinearRegression(), P.ByName({"sigma": P.HalfNormal(sd=1)}), X, X=X)
