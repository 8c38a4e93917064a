"""Fits side by side, and Bayes factors."""

from dataclasses import dataclass

import numpy as np
import pytest
from models import CONJUGATE, ITERATIVE
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import families
from bayesfit import likelihoods as L
from bayesfit import priors as P

line = CONJUGATE["LinearRegression(sd)"]


def test_estimates_line_up_by_name():
    full = line.fit()
    small = line.fit(P.Gaussian(sd=1), X=["b"])
    table = bf.compare({"small": small, "full": full})
    assert table["full"].to_dict() == full.map.to_dict()
    assert table["small"]["b"] == small.map["b"] and np.isnan(table["small"]["a"])
    wide = bf.compare({"full": full}, ["mle", "lower"], level=0.5)
    assert wide["full"].equals(full.summary(0.5)[["mle", "lower"]])


def test_bayes_factors_are_ratios_of_marginal_likelihoods():
    fits = {a: bf.fit(L.Binomial(), P.Beta(a, 3), [7], trials=10) for a in (1, 9)}
    marginal = stats.betabinom.pmf(7, 10, [1, 9], 3)
    table = bf.bayes_factors(fits, prior={9: 1, 1: 4})
    assert_allclose(table["bayes_factor"], marginal / marginal.max())
    assert_allclose(table["probability"], marginal * [4, 1] / (marginal @ [4, 1]))


def test_the_same_rows_in_another_order_or_model_are_the_same_data():
    y = np.array([1.0, 2, 2, 5])
    prior = P.NormalInverseGamma(kappa=1, shape=2, scale=2)
    fits = {
        "plain": bf.fit(L.Gaussian(), prior, y[::-1]),
        "log": bf.fit(L.LogNormal(), prior, [1, 2, 5], frequency=[1, 2, 1]),
    }
    assert bf.bayes_factors(fits)["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: line.fit(data=line.data[1:]), "different data"),
        (lambda: line.fit(data=line.data.assign(y=line.data.y + 1e-9)), "different data"),
        (lambda: line.fit(P.Flat()), "flat parts"),
        (lambda: line.fit(by=np.arange(24) % 2), "flat parts"),
    ],
)
def test_bayes_factors_refuse_what_cannot_be_compared(other, cause):
    with pytest.raises(bf.ModelError, match=cause):
        bf.bayes_factors({"a": line.fit(), "b": other()})


def test_bayes_factors_refuse_other_units_for_a_flat_slope_and_a_mass_against_a_density():
    wide = line.data.assign(a=1000 * line.data.a)
    with pytest.raises(bf.ModelError, match="units"):
        bf.bayes_factors({"m": line.fit(P.Flat()), "mm": line.fit(P.Flat(), wide)})
    fits = {kind: bf.fit(kind(), P.Gamma(1, rate=1), [3, 5]) for kind in (L.Poisson, L.Exponential)}
    with pytest.raises(bf.ModelError, match="density"):
        bf.bayes_factors(fits)


class Probit(families.Family):
    response = "binary"
    log_concave = True

    def logpdf(self, y, eta):
        return special.log_ndtr((2 * y - 1) * eta)


class MyBinomial(families.Binomial):
    pass


class MyLogisticRegression(L.LogisticRegression):
    pass


def with_a_flat_intercept(likelihood):
    model = ITERATIVE["logistic"]
    return bf.fit(likelihood, model.prior, data=model.data, **model.roles)


@pytest.mark.parametrize(
    "same", [L.Regression(families.Binomial()), L.Regression(MyBinomial()), MyLogisticRegression()]
)
def test_one_model_under_two_names_has_the_same_flat_parts(same):
    fits = {"a": with_a_flat_intercept(L.LogisticRegression()), "b": with_a_flat_intercept(same)}
    assert bf.bayes_factors(fits)["bayes_factor"].tolist() == [1, 1]


def test_flat_intercepts_on_the_scales_of_two_families_are_refused():
    logit = with_a_flat_intercept(L.Regression(families.Binomial()))
    probit = with_a_flat_intercept(L.Regression(Probit()))
    with pytest.raises(bf.ModelError, match="flat parts"):
        bf.bayes_factors({"logit": logit, "probit": probit})


@dataclass(frozen=True)
class Robust(families.Family):
    """Student's t errors, whose density is not log-concave."""

    df: float

    def logpdf(self, y, eta):
        half = (self.df + 1) / 2
        log_constant = -special.betaln(0.5, self.df / 2) - np.log(self.df) / 2
        return log_constant - half * np.log1p((y - eta) ** 2 / self.df)


def test_a_users_family_must_keep_the_units_of_a_flat_slope_but_not_its_settings():
    def fit(df, unit):
        likelihood = L.Regression(Robust(df), intercept=False)
        return bf.fit(likelihood, P.Flat(), line.data.y, X=unit * line.data.a)

    with pytest.raises(bf.ModelError, match="units"):
        bf.bayes_factors({"m": fit(4, 1), "mm": fit(4, 1000)})
    table = bf.bayes_factors({"heavy": fit(4, 1), "light": fit(30, 1)})
    assert np.isfinite(table["log_evidence"]).all()
