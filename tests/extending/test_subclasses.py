"""A subclass of a likelihood or a prior behaves as its parent."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from frozen import CASES
from models import ALL, quick_summary

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def as_subclass(value):
    """The same value, as an instance of an empty subclass."""
    value = copy(value)
    object.__setattr__(value, "__class__", type("Mine", (type(value),), {}))
    return value


PAIRS = [
    *((name, None) for name in ALL),
    *((name, P.Flat()) for name in ALL),
    *((name, P.Jeffreys()) for name in ("Geometric", "Gaussian", "LinearRegression", "logistic")),
    ("LinearRegression", P.ElasticNet(scale=1, sd=1)),
    ("LinearRegression(sd)", P.StudentT(3, scale=1)),
    ("LinearRegression(sd)", P.ByName({"intercept": P.Gaussian(sd=1)}, P.Flat())),
]


@pytest.mark.parametrize(("name", "prior"), PAIRS, ids=str)
def test_the_results_are_the_parents(name, prior):
    model = replace(ALL[name], prior=prior or ALL[name].prior)
    mine = replace(model, likelihood=as_subclass(model.likelihood), prior=as_subclass(model.prior))
    found, expected = mine.fit(), model.fit()
    assert quick_summary(found).equals(quick_summary(expected))
    assert found.notes == expected.notes
    assert np.array_equal(found.predict(data=model.data), expected.predict(data=model.data))
    if expected.diagnostics.map.status == "exact":
        assert found.posterior == expected.posterior
        assert found.log_evidence == expected.log_evidence


def test_subclasses_inside_by_name_take_the_parents_route():
    expected = CASES["ridge, noise prior"]()
    named = {name: as_subclass(prior) for name, prior in expected.prior.priors.items()}
    found = expected.with_prior(P.ByName(named, as_subclass(expected.prior.default)))
    assert found.summary().equals(expected.summary())


def test_a_subclass_may_have_its_own_constructor():
    class Weak(P.NormalInverseGamma):
        def __init__(self):
            super().__init__(kappa=0.1, shape=2, scale=1)

    model = ALL["LinearRegression"]
    parent = P.NormalInverseGamma(kappa=0.1, shape=2, scale=1)
    assert model.fit(Weak()).posterior == model.fit(parent).posterior


@pytest.mark.parametrize("parent", [L.Poisson, L.LinearRegression, P.Beta, P.Flat])
def test_the_density_behind_a_closed_form_cannot_be_replaced(parent):
    with pytest.raises(TypeError, match="cannot redefine logpdf"):
        type("Mine", (parent,), {"logpdf": lambda self, *given: 0.0})


def test_subclasses_add_no_rows_to_the_table():
    before = bf.conjugacy.table()
    kinds = type("Mine", (L.Poisson,), {}), type("Mine", (P.Gamma,), {})
    bf.conjugacy.rule(*kinds)(lambda likelihood, prior, data: prior)
    assert bf.conjugacy.table().equals(before)
