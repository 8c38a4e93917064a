"""The quick routes for families give what the general ones do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._inference import condensed, inference, joint_newton

RNG = np.random.default_rng(7)
N = 1500
CENSORED = {"censored": RNG.random(N) < 0.3}
SAMPLES = {
    "negative binomial": (
        L.NegativeBinomialRegression(),
        RNG.negative_binomial(0.5, 0.2, N),
        {"exposure": RNG.choice([1.0, 2.0], N)},
    ),
    "t": (L.StudentTRegression(df=3), 1e4 + RNG.standard_t(1.5, N), {}),
    "gamma": (L.GammaRegression(), RNG.gamma(0.4, 50, N), {}),
    "log-normal": (L.LogNormalRegression(), RNG.lognormal(3, 2, N), CENSORED),
    "weibull": (L.WeibullRegression(), RNG.weibull(4, N), CENSORED),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_condensed_rows_give_the_table_of_all_the_rows(name, monkeypatch):
    likelihood, y, inputs = SAMPLES[name]
    verdicts = []

    def agree(*arguments):
        verdicts.append(condensed.agree(*arguments))
        return verdicts[-1]

    monkeypatch.setattr(inference, "agree", agree)
    quick = bf.fit(likelihood, P.Weak(), y, **inputs)
    table = quick.summary()
    assert verdicts and all(verdicts)

    monkeypatch.setattr(condensed, "LEAST_ROWS", np.inf)
    slow = bf.fit(likelihood, P.Weak(), y, **inputs)
    expected = slow.summary()
    in_sds = (table - expected).div(expected["sd"], axis=0).abs()
    assert in_sds[["mle", "mle_se", "map"]].max(axis=None) < 1e-4
    assert in_sds.max(axis=None) < 0.05  # the error of the quadrature
    assert quick.log_likelihood() == pytest.approx(slow.log_likelihood(), abs=1e-3)


@pytest.mark.parametrize("prior", [P.Weak(), P.Laplace(scale=0.1)], ids=repr)
@pytest.mark.parametrize("name", SAMPLES)
def test_joint_newton_ends_where_the_nested_search_does(name, prior, monkeypatch):
    likelihood, y, inputs = SAMPLES[name]
    inputs = {key: values[:80] for key, values in inputs.items()}
    X = np.random.default_rng(1).normal(size=(80, 2))
    quick = bf.fit(likelihood, prior, y[:80], X=X, **inputs)
    table = quick.summary(posterior=False)

    monkeypatch.setattr(joint_newton, "MOST_COEFFICIENTS", 0)
    monkeypatch.delattr(joint_newton, "find_peaks")
    slow = bf.fit(likelihood, prior, y[:80], X=X, **inputs).summary(posterior=False)
    assert_allclose((table - slow).div(slow["mle_se"], axis=0), 0, atol=1e-4)
