"""Tuning and sweeps with subclasses, and with the families, likelihoods and priors of a user."""

import numpy as np
import pandas as pd
import pytest
from models import CONJUGATE, ITERATIVE, codes
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import families, losses
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import ORDERED, POSITIVE, SCALE, Parameter

GRID = [0.3, 4]


class Cloglog(families.Family):
    """Its predictor is not the log odds: a probability of a half is at -0.37."""

    response = "binary"
    log_concave = True

    def distribution(self, eta):
        return stats.bernoulli(-np.expm1(-np.exp(eta)))

    def logpdf(self, y, eta):
        return np.where(y > 0, np.log(-np.expm1(-np.exp(eta))), -np.exp(eta))


class Normal(families.Family):
    auxiliary = (Parameter("sd", SCALE),)
    log_concave = True

    def distribution(self, eta, sd):
        return stats.norm(eta, sd)

    def logpdf(self, y, eta, sd):
        return -(((y - eta) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


class Ordinal(families.Family):
    """Three classes in order, with one predictor."""

    response = "label"
    log_concave = True
    auxiliary = (Parameter("cuts", ORDERED, entries=("low", "high"), start=(-1, 1)),)

    def logpdf(self, y, eta, cuts):
        low, high = special.expit(cuts[0] - eta), special.expit(cuts[1] - eta)
        return np.log(np.where(y == 0, low, np.where(y == 1, high - low, 1 - high)))


class Cauchy(P.Prior):
    """Its density to the power k is proper only for k > 1/2."""

    def logpdf(self, x):
        return -np.log1p(x**2)


class Quadratic(P.Prior):
    log_concave = True

    def logpdf(self, x):
        return -(x**2) / 2


def subclass_of(parent):
    return type(f"My{parent.__name__}", (parent,), {})


def tune_in_two_folds(likelihood, prior, name, grid=GRID, **options):
    """On the data of one of the shared models, with the odd and the even rows as the folds."""
    model = ITERATIVE[name]
    folds = np.arange(len(model.data)) % 2
    return bf.tune(
        likelihood, prior, data=model.data, folds=folds, grid=grid, **model.roles, **options
    )


def scores_of_separate_fits(likelihood, name, loss_by_row):
    data = ITERATIVE[name].data

    def held_out(k, train, test):
        fit = bf.fit(likelihood, P.Gaussian(sd=1).scaled(k / 2), "y", X=["a", "b"], data=train)
        theta = fit.map
        eta = theta.get("intercept", 0) + theta["a"] * test.a + theta["b"] * test.b
        return np.mean(loss_by_row(test.y.to_numpy(), eta.to_numpy(), theta))

    even, odd = data[::2], data[1::2]
    return [(held_out(k, even, odd) + held_out(k, odd, even)) / 2 for k in GRID]


@pytest.mark.parametrize(
    ("name", "family", "score"),
    [
        ("logistic", families.Binomial, None),
        ("logistic", families.Binomial, losses.Squared()),
        ("logistic with trials", families.Binomial, losses.Hinge()),
        ("poisson", families.Poisson, losses.Absolute()),
        ("softmax", families.Softmax, losses.Misclassification()),
    ],
)
def test_a_built_in_family_tunes_as_its_own_regression_does(name, family, score):
    expected = tune_in_two_folds(ITERATIVE[name].likelihood, P.Laplace, name, score=score)
    for kind in (family, subclass_of(family)):
        found = tune_in_two_folds(L.Regression(kind()), P.Laplace, name, score=score)
        assert found.scores.equals(expected.scores)
        assert found.prior == expected.prior


def cloglog_probability(eta):
    return -np.expm1(-np.exp(eta))


@pytest.mark.parametrize(
    ("score", "loss_by_row"),
    [
        (None, lambda y, eta, _: -Cloglog().logpdf(y, eta)),
        (losses.Squared(), lambda y, eta, _: (y - cloglog_probability(eta)) ** 2),
        (losses.Misclassification(), lambda y, eta, _: y != (cloglog_probability(eta) > 0.5)),
    ],
)
def test_a_binary_family_is_scored_by_its_own_probabilities(score, loss_by_row):
    likelihood = L.Regression(Cloglog())
    tuning = tune_in_two_folds(likelihood, P.Gaussian, "logistic", score=score)
    expected = scores_of_separate_fits(likelihood, "logistic", loss_by_row)
    assert_allclose(tuning.scores["score"], expected, 1e-6)


@pytest.mark.parametrize(
    ("score", "loss_by_row"),
    [
        (None, lambda y, eta, theta: -stats.norm.logpdf(y, eta, theta["sd"])),
        (losses.Absolute(), lambda y, eta, _: abs(y - eta)),
    ],
)
def test_each_fold_fits_its_own_auxiliary_parameters(score, loss_by_row):
    likelihood = L.Regression(Normal())
    tuning = tune_in_two_folds(likelihood, P.Gaussian, "huber", score=score)
    expected = scores_of_separate_fits(likelihood, "huber", loss_by_row)
    assert_allclose(tuning.scores["score"], expected, 1e-6)


def test_the_cross_entropy_of_an_ordinal_family_is_its_negative_log_likelihood():
    likelihood = L.Regression(Ordinal(), intercept=False)
    own = tune_in_two_folds(likelihood, P.Gaussian, "softmax", grid=[2])
    scored = tune_in_two_folds(likelihood, P.Gaussian, "softmax", [2], score=losses.CrossEntropy())
    assert_allclose(scored.scores["score"], own.scores["score"], 1e-9)


def test_a_loss_cannot_score_censored_rows():
    class Lifetime(families.Family):
        inputs = ("censored",)

        def distribution(self, eta):
            return stats.expon(scale=np.exp(eta))

    rows = {"X": range(6), "censored": [0, 1] * 3, "score": losses.Absolute()}
    with pytest.raises(bf.ModelError, match="censored rows"):
        bf.tune(L.Regression(Lifetime()), P.Gaussian, [1, 2, 3, 4, 5, 6], **rows)


@pytest.mark.parametrize(
    "name", ["Binomial", "Poisson", "Categorical", "Gaussian(sd)", "LinearRegression(sd)"]
)
def test_a_subclass_of_a_family_is_learnt_as_its_parent_is(name):
    model = CONJUGATE[name]
    family = type(model.prior)
    inputs = {"data": model.data, "by": np.arange(len(model.data)) % 4, **model.roles}
    found = bf.tune(model.likelihood, subclass_of(family), **inputs)
    assert found.method == "evidence"
    assert found.prior == bf.tune(model.likelihood, family, **inputs).prior


def test_subclasses_are_cross_validated_as_their_parents_are():
    expected = tune_in_two_folds(L.LinearRegression(), P.Laplace, "lasso")
    likelihood = subclass_of(L.LinearRegression)()
    score = subclass_of(losses.Squared)()
    found = tune_in_two_folds(likelihood, subclass_of(P.Laplace), "lasso", score=score)
    assert found.scores.equals(expected.scores)
    assert found.prior == expected.prior


def test_a_prior_that_differs_by_group_is_cross_validated():
    data = ITERATIVE["huber"].data.assign(g=np.repeat([0, 1], 40))
    rows = {"y": "y", "X": ["a", "b"], "by": "g", "data": data}
    by_group = bf.fit(L.LinearRegression(sd=1, intercept=False), P.Gaussian(sd=1), **rows).posterior
    huber = L.FromLoss(losses.Huber(100), intercept=False)
    tuning = bf.tune(huber, by_group, grid=[1e9], **rows)
    assert_allclose(tuning.fit.map, by_group.mean(), 1e-6)
    assert np.isfinite(tuning.scores["score"]).all()


def test_a_users_gaussian_prior_tunes_and_sweeps_as_the_built_in_one_does():
    own, built_in = (
        tune_in_two_folds(L.LinearRegression(), prior, "lasso")
        for prior in (Quadratic(), P.Gaussian(sd=1))
    )
    assert_allclose(own.scores["score"], built_in.scores["score"], 1e-8)
    assert_allclose(own.fit.map, built_in.fit.map, 1e-7)
    assert_allclose(bf.path(own.fit, GRID), bf.path(built_in.fit, GRID), 1e-7)


def test_a_power_that_is_improper_is_scored_rightly_but_not_chosen():
    data = ITERATIVE["lasso"].data
    tuning = tune_in_two_folds(L.LinearRegression(sd=1), Cauchy(), "lasso", grid=[0.2, 30, 100])

    def residuals(theta, rows):
        return rows.y - theta[0] - theta[1] * rows.a - theta[2] * rows.b

    def held_out(train, test):
        def cost(theta):
            return (residuals(theta, train) ** 2).sum() / 2 - 0.1 * Cauchy().logpdf(theta[1:]).sum()

        return (residuals(optimize.minimize(cost, np.zeros(3)).x, test) ** 2).mean()

    even, odd = data[::2], data[1::2]
    expected = (held_out(even, odd) + held_out(odd, even)) / 2
    assert tuning.scores["score"].min() == pytest.approx(expected, rel=1e-5)
    assert tuning.scores["chosen"].idxmax() == 30
    assert codes(tuning) == {"edge_of_grid"}


def test_sensitivity_keeps_to_the_strengths_at_which_a_prior_is_proper():
    fit = bf.fit(L.Gaussian(sd=1), Cauchy(), [3, 5])
    table = bf.sensitivity(fit)
    assert 0.5 < table.index.get_level_values("strength").min() <= 1
    assert_allclose(table.loc[1.0], fit.summary())
    assert abs(table["mean"].iloc[-1]) < 0.01
    with pytest.raises(bf.ModelError, match="no finite integral"):
        bf.sensitivity(fit, [0.1])


def test_the_path_of_a_family_with_an_auxiliary_parameter_is_that_of_unknown_noise():
    model = ITERATIVE["ridge, unknown noise"]
    own = bf.fit(L.Regression(Normal()), model.prior, data=model.data, **model.roles)
    found = bf.path(own, GRID)
    assert_allclose(found.assign(sd=found["sd"] ** 2), bf.path(model.fit(), GRID), 1e-6)


def test_a_likelihood_with_a_conjugate_rule_sweeps_as_the_built_in_one_does():
    class Waiting(L.Likelihood):
        parameters = (Parameter("rate", POSITIVE),)

        def logpdf(self, y, rate):
            return np.log(rate) - rate * y

    @bf.conjugacy.rule(Waiting, P.Gamma)
    def gamma_waiting(likelihood, prior, data):
        return P.Gamma(prior.shape + data.n, rate=prior.rate + data.y.sum())

    own, built_in = (
        bf.fit(likelihood, P.Gamma(3, rate=1), [0.2, 1.5, 0.7])
        for likelihood in (Waiting(), L.Exponential())
    )
    pd.testing.assert_frame_equal(bf.path(own), bf.path(built_in), rtol=1e-6)
    found = bf.sensitivity(own)
    strengths = found.index.get_level_values("strength")
    assert_allclose(found["mean"], bf.sensitivity(built_in, strengths)["mean"], 1e-9)
