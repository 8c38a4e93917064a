"""A user's prior and conjugate rule, against SciPy and the built-in closed forms."""

import numpy as np
import pandas as pd
import pytest
from models import ALL
from numpy.testing import assert_allclose
from own import Bell, Coin, HalfCauchy, Normal, Pareto
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import POSITIVE, UNIT, Interval, Parameter


def assert_same_fit(found, expected, tolerance=1e-6):
    assert_allclose(found.summary(), expected.summary(), tolerance)
    assert_allclose(found.log_evidence, expected.log_evidence, tolerance)


def test_a_density_is_normalised_as_scipys_is():
    model = ALL["Poisson"]
    assert_same_fit(model.fit(HalfCauchy(2)), model.fit(P.from_scipy(stats.halfcauchy(0, 2))))


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (1000, 0.01), (-3e-9, 1e-12), (5e12, 1e9)])
def test_a_peak_is_found_wherever_it_is(mean, sd):
    y = mean + sd * np.array([0.5, 1.5, 2.5])
    fits = [
        bf.fit(L.Gaussian(sd=sd), prior, y) for prior in (Bell(mean, sd), P.Gaussian(mean, sd=sd))
    ]
    assert_allclose((fits[0].summary() - fits[1].summary()) / sd, 0, atol=1e-6)
    assert_allclose(fits[0].log_evidence, fits[1].log_evidence, 1e-7)


def test_it_serves_for_coefficients_and_can_be_scaled():
    class WithDerivatives(Bell):
        def derivatives(self, x):
            return (self.mean - x) / self.sd**2, np.full(x.shape, -(self.sd**-2))

    model = ALL["logistic"]
    expected = model.fit(P.Gaussian(0.2, sd=0.3).scaled(4))
    for kind in (Bell, WithDerivatives):
        assert_allclose(model.fit(kind(0.2, 0.3).scaled(4)).map, expected.map, 1e-7)


@pytest.mark.parametrize("k", [0.52, 0.6, 1])
def test_the_map_is_right_under_a_tail_so_heavy_that_its_quartiles_are_far_out(k):
    class Cauchy(P.Prior):
        def logpdf(self, x):
            return -np.log1p(x**2)

    fit = bf.fit(L.LinearRegression(1, intercept=False), Cauchy().scaled(k), [1.4], X=[1])
    slope = optimize.brentq(lambda b: 1.4 - b - 2 * k * b / (1 + b * b), 0, 2)
    assert_allclose(fit.map, slope, 1e-7)


def test_a_path_reaches_the_priors_mode():
    fit = bf.fit(Pareto(), P.Gamma(3, rate=1), [2, 3, 9])
    assert_allclose(bf.path(fit, [1e-16, 1e12, 1e16])["shape"], [fit.mle.item(), 2, 2], 1e-6)


def test_its_bounds_hold():
    class Box(P.Prior):
        support = Interval(-0.5, 0.5)

        def logpdf(self, x):
            return 0.0

    model = ALL["LinearRegression(sd)"]
    assert model.fit(Box()).map["a"] == 0.5
    assert_allclose(model.fit(Box()).map, model.fit(P.from_scipy(stats.uniform(-0.5, 1))).map)
    with pytest.raises(bf.ModelError, match="cannot be a prior"):
        ALL["Poisson"].fit(Box())


class Haldane(P.Prior):
    support = UNIT

    def logpdf(self, p):
        return -np.log(p * (1 - p))


class Level(P.Prior):
    def logpdf(self, x):
        return np.zeros(x.shape)


@pytest.mark.parametrize(("name", "prior"), [("Geometric", Haldane()), ("logistic", Level())])
def test_an_improper_density_needs_a_rule(name, prior):
    with pytest.raises(bf.ModelError, match="no finite integral"):
        ALL[name].fit(prior)


def test_an_improper_density_serves_through_a_rule():
    @bf.conjugacy.rule(L.Binomial, Haldane)
    def _(likelihood, prior, data):
        return P.Beta(data.successes, data.failures)

    fit = bf.fit(L.Binomial(), Haldane(), [3, 8], trials=10, by=["a", "b"])
    assert_allclose(fit.posterior.a, [3, 8])
    assert_allclose(fit.map, [2 / 8, 7 / 8])
    assert_allclose(fit.log_evidence, np.log(10 / 21 * 10 / 16))
    assert "flat_evidence" in dict(fit.notes)


def test_a_rule_agrees_with_quadrature_by_group_and_with_frequencies():
    class Conjugate(Pareto):
        pass

    @bf.conjugacy.rule(Conjugate, P.Gamma)
    def _(likelihood, prior, data):
        return P.Gamma(
            prior.shape + data.n, rate=prior.rate + np.log(data.y / likelihood.least).sum()
        )

    prior = P.Gamma(pd.Series({"b": 2, "a": 5}), rate=1)
    closed, general = (
        bf.fit(kind(2), prior, [3, 4, 9, 5], by=list("abab"), frequency=[1, 2, 3, 1])
        for kind in (Conjugate, Pareto)
    )
    assert isinstance(closed.posterior, P.Gamma) and closed.diagnostics.map.status == "exact"
    assert general.diagnostics.posterior.method == "quadrature"
    assert_same_fit(closed, general)


def test_a_rule_of_two_parameters_is_the_built_in_one():
    class Conjugate(Normal):
        pass

    @bf.conjugacy.rule(Conjugate, P.NormalInverseGamma)
    def _(likelihood, prior, data):
        return bf.fit(L.Gaussian(), prior, data.y).posterior

    model = ALL["Gaussian"]
    found, expected = bf.fit(Conjugate(), model.prior, model.data.y), model.fit()
    assert_allclose(found.summary().iloc[:, 2:], expected.summary().iloc[:, 2:])
    assert_allclose(found.log_evidence, expected.log_evidence)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda prior, data: P.Beta(prior.a + data.y.sum(), prior.b + data.n), "is wrong"),
        (lambda prior, data: P.Gamma(1, rate=1), "must return one prior"),
        (lambda prior, data: (1, 2), "must return one prior"),
    ],
)
def test_a_wrong_rule_is_refused(result, words):
    class Conjugate(Coin):
        pass

    bf.conjugacy.rule(Conjugate, P.Beta)(lambda likelihood, prior, data: result(prior, data))
    with pytest.raises(bf.ModelError, match=words):
        bf.fit(Conjugate(), P.Beta(1, 1), [3, 4], trials=10).summary()


def test_a_rule_may_return_one_of_scipys_distributions():
    class Uniform(L.Likelihood):
        parameters = (Parameter("upper", POSITIVE),)

        def distribution(self, upper):
            return stats.uniform(0, upper)

    class PowerLaw(P.Prior):
        support = Interval(1, np.inf)

        def logpdf(self, x):
            return -3 * np.log(x)

    @bf.conjugacy.rule(Uniform, PowerLaw)
    def _(likelihood, prior, data):
        return P.from_scipy(stats.pareto(2 + data.n, scale=max(1, *data.y)))

    fit = bf.fit(Uniform(), PowerLaw(), [2, 5, 3, 0.5], by=list("aabb"))
    assert_allclose(fit.map, [5, 3])
    assert_allclose(fit.posterior.mean(), [5 * 4 / 3, 3 * 4 / 3])
    assert_allclose(fit.log_evidence, np.log(0.5 / 5**4) + np.log(0.5 / 3**4))


def test_a_rule_is_not_inherited_by_another_density():
    class Conjugate(Pareto):
        pass

    class Tempered(Conjugate):
        def logpdf(self, y, shape):
            return super().logpdf(y, shape) / 2

    @bf.conjugacy.rule(Conjugate, P.Gamma)
    def _(likelihood, prior, data):
        return P.Gamma(prior.shape + data.n, rate=prior.rate + np.log(data.y).sum())

    fit = bf.fit(Tempered(), P.Gamma(2, rate=1), np.exp([1, 3]))
    assert_allclose(fit.posterior.mean(), (2 + 1) / (1 + 2), 1e-7)


def test_a_rule_takes_classes():
    with pytest.raises(bf.ModelError, match="without brackets"):
        bf.conjugacy.rule(Pareto(), P.Gamma)
