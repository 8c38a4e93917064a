"""Moments of a function that diverge beyond every draw, against known tails and quadrature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

INF, NAN = np.inf, np.nan


def simulated(n=200):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=n), np.arange(n) % 10
    eta = 0.5 + 0.3 * x + 0.3 * rng.normal(size=10)[g]
    y, count = rng.normal(eta, 0.5), rng.poisson(np.exp(eta))
    return pd.DataFrame({"x": x, "g": g, "y": y, "amount": np.exp(y), "count": count})


DATA = simulated()


def moments(fit, function):
    table = fit.derive(f=function)
    assert np.isfinite(table[["mle", "map", "lower", "upper"]]).all(axis=None)
    return table[["mean", "sd"]].to_numpy().squeeze()


def count_finite(fit, function):
    found = moments(fit, function)
    assert not np.isnan(found).any()
    return np.isfinite(found).sum(-1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda p: np.exp(p["mean"]), [INF, INF]),
        (lambda p: 1 - 10 ** -p["mean"], [-INF, INF]),
        (lambda p: np.sinh(p["mean"]), [NAN, INF]),
        (lambda p: np.exp(np.sqrt(p["variance"])), [INF, INF]),
        (lambda p: np.exp(p["mean"] + p["variance"] / 2), [INF, INF]),
        (lambda p: p["mean"] * np.exp(p["variance"]), [NAN, INF]),
    ],
)
def test_e_to_a_students_t_or_an_inverse_gamma(function, expected):
    fit = bf.fit(L.Gaussian(), P.Flat(), DATA.y)
    assert_allclose(moments(fit, function), expected)
    assert "no_moment" in repr(fit.derive(f=function))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(x) / (1 + np.exp(x)),
        lambda x: np.log1p(np.exp(x)),
        lambda x: np.minimum(np.exp(x), 1e6),
        lambda x: np.where(x < 1000, np.exp(x), 0),
        lambda x: x * np.sin(x),
        lambda x: x**20,
        lambda x: 1 / x,
    ],
)
def test_a_function_that_is_tame_far_out_keeps_its_moments(function):
    """The ratio's are those without the remote region where its divisor vanishes."""
    t = stats.t(len(DATA) - 1, DATA.y.mean(), DATA.y.sem())
    bulk = {"lb": t.ppf(1e-13), "ub": t.isf(1e-13), "epsabs": 0}
    mean = t.expect(function, **bulk)
    sd = np.sqrt(t.expect(lambda x: (function(x) - mean) ** 2, **bulk))
    found = moments(bf.fit(L.Gaussian(), P.Flat(), DATA.y), lambda p: function(p["mean"]))
    assert_allclose(found, [mean, sd], rtol=1e-3)


def test_a_power_has_the_moments_below_the_degrees_of_freedom():
    fit = bf.fit(L.Gaussian(), P.Flat(), 1000 + DATA.y[:41])
    found = [count_finite(fit, lambda p, k=k: p["mean"] ** k) for k in (18, 20, 40)]
    assert found == [2, 1, 0]


def test_light_tails_hold_some_functions_and_not_others():
    fit = bf.fit(L.Gaussian(sd=1), P.Flat(), DATA.y)
    known = stats.lognorm(len(DATA) ** -0.5, scale=np.exp(DATA.y.mean()))
    assert_allclose(moments(fit, lambda p: np.exp(p["mean"])), [known.mean(), known.std()])
    assert count_finite(fit, lambda p: np.exp(p["mean"] ** 2)) == 2
    assert count_finite(fit, lambda p: np.exp(p["mean"] ** 3)) == 0
    assert count_finite(fit, lambda p: np.exp(np.exp(p["mean"]))) == 0


def test_a_bound_and_an_exponential_tail_by_group():
    """A Gamma(a, rate b) has E exp(k x) = (1 - k / b)^-a for k < b."""
    exposure = np.array([0.9, 1.5, 40])
    fit = bf.fit(L.Poisson(), P.Gamma(1, rate=0.05), [2, 2, 60], exposure=exposure, by=list("abc"))
    found = moments(fit, lambda p: np.exp(p["rate"]))
    assert np.isposinf(found[[0, 0, 1], [0, 1, 1]]).all() and not np.isinf(found[1, 0])
    assert found[2, 0] == pytest.approx((1 - 1 / 40.05) ** -61)
    assert np.isposinf(moments(fit, lambda p: np.exp(1 / p["rate"]))).all()


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        (L.LinearRegression(), "y"),
        (L.GammaRegression(), "amount"),
        (L.NegativeBinomialRegression(), "count"),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    ("prior", "finite"),
    [
        (P.Flat(), 0),
        (P.StudentT(3, scale=1), 0),
        (P.Hierarchical(P.Gaussian, mean=0), 0),
        (P.Laplace(scale=0.7), 1),
        (P.Laplace(scale=0.4), 2),
        (P.Weak(), 2),
    ],
    ids=repr,
)
def test_an_unknown_noise_leaves_a_slope_the_tail_of_its_prior(likelihood, y, prior, finite):
    fit = bf.fit(likelihood, prior, formula=f"{y} ~ x", data=DATA)
    assert count_finite(fit, lambda p: np.exp(p["x"])) == finite


def test_an_odds_ratio_under_a_flat_prior_is_finite():
    """With a binary column, the odds of each arm are a ratio of Gammas."""
    fit = bf.fit(L.LogisticRegression(), P.Flat(), [30, 45], X=[0, 1], trials=80)
    first, second = (
        special.poch(45, k) * special.poch(35, -k) * special.poch(50, k) * special.poch(30, -k)
        for k in (1, 2)
    )
    found = moments(fit, lambda p: np.exp(p["x0"]))
    assert_allclose(found, [first, np.sqrt(second - first**2)], rtol=0.03)


def test_a_difference_of_two_means_with_an_unknown_covariance():
    fit = bf.fit(L.MultivariateGaussian(), P.Flat(), DATA[["x", "y"]])
    assert count_finite(fit, lambda p: np.exp(p["x"] - p["y"])) == 0


def test_group_terms_and_populations():
    fit = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), formula="count ~ x + (1 | g)", data=DATA)
    names = "x", "intercept", "sd(intercept|g)"
    assert [count_finite(fit, lambda p, name=name: np.exp(p[name])) for name in names] == [2, 0, 0]
    for likelihood, known, finite in [
        (L.Gaussian(), {}, 0),
        (L.Gaussian(sd=1), {}, 2),
        (L.Gaussian(), {"mean": 0, "spread": 1}, 2),
    ]:
        fit = bf.fit(likelihood, P.Hierarchical(P.Gaussian, **known), "y", by="g", data=DATA)
        assert (count_finite(fit, lambda p: np.exp(p["mean"])) == finite).all()


def test_a_function_may_refuse_far_points():
    def fussy(p):
        if abs(p["mean"]).max() > 1e6:
            raise RuntimeError
        return p["mean"] ** 2

    assert count_finite(bf.fit(L.Gaussian(), P.Flat(), DATA.y), fussy) == 2
