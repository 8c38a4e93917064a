"""A curve is evaluated at many points as it is at each alone, however its function is written."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
x = np.linspace(0.5, 4, 5)
y = 3 * np.exp(-x) + 0.1 * np.cos(5 * x)


def in_place(x, a, k):
    k *= -1
    return a * np.exp(k * x)


def guarded(x, a, k):
    if np.any(k < 0):
        return 0 * a * x
    return a * np.exp(-k * x)


def limited(x, a, k):
    if np.all(k < 0):
        return a + 0 * x
    return a * np.exp(-k * x)


FUNCTIONS = {
    "plain": lambda x, a, k: a * np.exp(-k * x),
    "normalised": lambda x, a, k: a * np.exp(-k * x) / np.exp(-k * x).max(),
    "summed": lambda x, a, k: a * np.cumsum(np.exp(-k * x), axis=0),
    "branching": lambda x, a, k: a * np.exp(-k * x) if k > 0 else a + x,
    "row by row": lambda x, a, k: [a * math.exp(-k * t) for t in x],
    "constant": lambda x, a, k: a + k,
    "in place": in_place,
    "guarded": guarded,
    "limited": limited,
}


def function_of(function, X=x, start=None):
    likelihood = L.NonlinearRegression(function, start or {"a": 1, "k": 1}, sd=1)
    return estimation_of(bf.fit(likelihood, P.Flat(), y, X=X)).model.function


@pytest.mark.parametrize("count", [1, 5, 300])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_many_points_cost_what_each_costs_alone(name, count):
    function = FUNCTIONS[name]
    points = np.random.default_rng(count).normal(1, 1, (count, 2))
    expected = [((np.array(function(x, *point)) - y) ** 2).sum() / 2 for point in points]
    assert_allclose(function_of(function).cost().many(points)[0], expected, rtol=1e-12)


def test_a_function_that_broadcasts_is_called_seldom_and_in_bounded_blocks():
    sizes = []

    def decay(x, a, k):
        sizes.append(np.size(a))
        return a * np.exp(-k * x)

    function = function_of(decay)
    function.cost().many(np.random.default_rng(0).random((100_000, 2)))
    assert len(sizes) < 150 and max(sizes) < 10_000
    assert function.work < function_of(FUNCTIONS["row by row"]).work / 50


def test_named_columns_broadcast_too():
    X = pd.DataFrame({"t": x, "dose": x**2})
    cost = function_of(lambda x, a, k: a * x.dose * np.exp(-k * x["t"]), X).cost()
    a, k = points = np.random.default_rng(0).random((2, 50, 1))
    expected = ((a * x**2 * np.exp(-k * x) - y) ** 2).sum(1) / 2
    assert_allclose(cost.many(points[..., 0].T)[0], expected)
    assert cost.curve.broadcasts


def test_an_overflow_or_a_domain_error_costs_infinitely_much():
    cost = function_of(lambda x, a, k: [math.sqrt(a) * math.exp(-k * t) for t in x]).cost()
    values, _ = cost.many(np.array([[1, -1e4], [-1, 1], [9, 1.0]]), with_gradient=True)
    assert_allclose(values, [np.inf, np.inf, ((3 * np.exp(-x) - y) ** 2).sum() / 2])


@pytest.mark.parametrize("unit", [1e-40, 1e-9, 1, 1e9, 1e40])
@pytest.mark.parametrize("name", ["plain", "row by row"])
def test_gradients_are_exact_in_any_units_and_at_zero(name, unit):
    cost = function_of(FUNCTIONS[name], x * unit, {"a": 1, "k": 0}).cost()
    points = np.random.default_rng(0).normal(size=(40, 2))
    points[:3] = [[0, 1], [2, 0], [1e-30, 1e-30]]
    a, k = points.T[..., None]
    shape = np.exp(-k * x)
    expected = np.stack([shape, -a * x * shape]) * (a * shape - y)
    _, found = cost.many(points / [1, unit], with_gradient=True)
    assert_allclose(found / [1, unit], expected.sum(-1).T, rtol=1e-7, atol=1e-9)


def test_a_slip_in_the_function_is_raised_and_not_taken_for_an_impossible_point():
    with pytest.raises(AttributeError, match="expo"):
        function_of(lambda x, a, k: a * np.expo(-k * x))
    with pytest.raises(bf.ModelError, match="returned shape"):
        function_of(lambda x, a, k: a * x[1:])
    holds_rows = L.NonlinearRegression(lambda t, a: a * x, {"a": 1}, sd=1)
    with pytest.raises(bf.ModelError, match="returned shape"):
        bf.fit(holds_rows, P.Flat(), y, X=x).predict([1, 2], using="mle")
