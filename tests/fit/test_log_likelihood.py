"""`fit.log_likelihood`, against SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
from models import ALL, CONJUGATE
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

LIKELIHOODS = {name: model for name, model in ALL.items() if model.log_rows}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_it_is_the_sum_of_the_rows_log_densities(name):
    model = LIKELIHOODS[name]
    fit = model.fit()
    assert_allclose(fit.log_likelihood(), model.log_likelihood(fit.mle), 1e-10)
    at_map = model.log_likelihood(fit.map)
    for at in ("map", fit.map, fit.map.iloc[::-1], fit.map.to_dict()):
        assert_allclose(fit.log_likelihood(at), at_map, 1e-10)


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_groups_add_up(name):
    model = LIKELIHOODS[name]
    data = model.data.assign(g=pd.Categorical(np.arange(len(model.data)) % 2, [0, 1, 2]))
    fit, pooled = model.fit(data=data, by="g"), model.fit()
    parts = [model.fit(data=data[data.g == g]).log_likelihood() for g in (0, 1)]
    assert_allclose(fit.log_likelihood(), sum(parts), 1e-9)
    assert_allclose(fit.log_likelihood(pooled.map), pooled.log_likelihood("map"), 1e-10)
    filled = model.fit(data=data.astype({"g": int}), by="g")
    assert_allclose(
        filled.log_likelihood(filled.map.iloc[::-1]), filled.log_likelihood("map"), 1e-10
    )


@pytest.mark.parametrize(
    "name", [name for name in CONJUGATE if CONJUGATE[name].likelihood.parameters]
)
def test_a_built_in_likelihood_states_its_density_as_a_users_does(name):
    model = CONJUGATE[name]
    theta = model.fit().map
    inputs = {role: model.data[column].to_numpy(float) for role, column in model.roles.items()}
    with np.errstate(all="ignore"):
        rows = model.likelihood.logpdf(**inputs, **{k: np.array(v) for k, v in theta.items()})
    assert_allclose(rows, model.log_rows(theta.to_numpy(), model.data), 1e-10)


def test_where_there_is_no_mle_it_is_the_height_that_is_approached():
    separated = bf.fit(
        L.LogisticRegression(), P.Gaussian(sd=1), [0, 0, 1, 0, 1, 1], X=[0, 1, 2, 2, 3, 4]
    )
    assert_allclose(separated.log_likelihood(), 2 * np.log(0.5), 1e-7)
    line = ALL["LinearRegression"]
    assert_allclose(
        line.fit(
            P.Gaussian(sd=1), line.data.assign(c=line.data.a), X=["a", "b", "c"]
        ).log_likelihood(),
        line.fit().log_likelihood(),
    )
    assert bf.fit(L.Bernoulli(), P.Flat(), [1, 1]).log_likelihood() == 0
    assert bf.fit(L.Poisson(), P.Flat(), [0, 0]).log_likelihood() == 0


@pytest.mark.parametrize(
    ("likelihood", "inputs"),
    [
        (L.Gaussian(), {"y": [2, 2]}),
        (L.LinearRegression(), {"y": [1, 3, 5], "X": [0, 1, 2]}),
        (L.Exponential(), {"y": [0.0]}),
        (L.MultivariateGaussian(), {"y": [[0, 1], [1, 0]]}),
    ],
)
def test_an_exact_fit_is_infinitely_likely(likelihood, inputs):
    assert bf.fit(likelihood, P.Flat(), **inputs).log_likelihood() == np.inf


def test_impossible_data_has_no_likelihood():
    coin = bf.fit(L.Binomial(), P.Flat(), 3, trials=10)
    assert coin.log_likelihood({"p": 0}) == -np.inf
    assert_allclose(coin.log_likelihood({"p": 0.5}), stats.binom.logpmf(3, 10, 0.5))


@pytest.mark.parametrize(
    ("name", "at", "words"),
    [
        ("Bernoulli", "mean", "at must be"),
        ("Bernoulli", 0.5, "at must be"),
        ("Bernoulli", {"p": 1.5}, "not ones that the model allows"),
        ("Bernoulli", {"p": np.nan}, "finite"),
        ("Bernoulli", {"p": [0.1, 0.2]}, "one number"),
        ("Bernoulli", {"p": 0.5, "q": 0.5}, "at names 'q'"),
        ("Gaussian", {"mean": 1}, "no value for 'variance'"),
        ("Gaussian", {"mean": 1, "variance": -1}, "not ones that the model allows"),
        ("Categorical", {0: 0.5, 1: 0.5, 2: 0.5}, "not ones that the model allows"),
        ("huber", "mle", "no log likelihood"),
    ],
)
def test_a_wrong_point_is_refused(name, at, words):
    with pytest.raises(bf.ModelError, match=words):
        ALL[name].fit().log_likelihood(at)
