"""Separation is a property of the data: not of its order, units or origin, or of a gap's width."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from models import codes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of
from bayesfit._inference.separation import Margins, find_separation

pytestmark = pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")

MODELS = {
    "logistic": L.LogisticRegression(),
    "poisson": L.PoissonRegression(),
    "softmax": L.SoftmaxRegression(),
    "softmax with a reference": L.SoftmaxRegression(reference=0),
}


def pattern(fit):
    """The MLE with 0 for every finite value."""
    return fit.mle.where(~np.isfinite(fit.mle), 0.0)


def small_problem(name, rng):
    """Few rows, often on a lattice, so that separation and ties among directions are common."""
    n, p = rng.integers(5, 14), rng.integers(1, 5)
    X = 1.0 * rng.integers(0, 3, (n, p)) if rng.random() < 0.6 else rng.normal(size=(n, p))
    eta = (X - X.mean(0)) @ rng.normal(0, 2, p)
    if name == "logistic":
        return X, 1 * (eta + rng.logistic(size=n) > 0)
    if name == "poisson":
        return X, rng.poisson(np.exp(np.minimum(eta - 1.5, 3)))
    return X, np.argsort(np.argsort(eta + rng.normal(size=n))) * 3 // n


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", MODELS)
def test_the_pattern_ignores_the_order_of_rows_and_the_units_and_origin_of_columns(name, seed):
    rng = np.random.default_rng(seed)
    X, y = small_problem(name, rng)
    first = bf.fit(MODELS[name], P.Flat(), y, X=X)
    is_slope = ~first.mle.index.str.startswith("intercept")
    for _ in range(2):
        order, units = rng.permutation(len(y)), 10.0 ** rng.integers(-6, 7, X.shape[1])
        other = bf.fit(MODELS[name], P.Flat(), y[order], X=X[order] * units)
        assert_array_equal(pattern(other), pattern(first))
        assert codes(other) == codes(first)
    moved = bf.fit(MODELS[name], P.Flat(), y, X=X + rng.integers(-2000, 2000, X.shape[1]))
    assert_array_equal(pattern(moved)[is_slope], pattern(first)[is_slope])


@pytest.mark.parametrize("name", MODELS)
def test_the_pattern_is_the_same_after_an_update_and_from_dask(name):
    problems = (small_problem(name, np.random.default_rng(seed)) for seed in range(100))
    fits = ((X, y, bf.fit(MODELS[name], P.Flat(), y, X=X)) for X, y in problems)
    X, y, whole = next(
        (X, y, fit) for X, y, fit in fits if "separation" in codes(fit) and X.shape[1] > 2
    )
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    fit = partial(bf.fit, MODELS[name], P.Flat(), "y", X=list(data)[:-1])
    for parts in (fit(data=data[1:]).update(data=data[:1]), fit(data=dd.from_pandas(data, 2))):
        pd.testing.assert_series_equal(pattern(parts), pattern(whole))


@pytest.mark.parametrize("seed", range(40))
def test_the_infinite_coefficients_separate_the_rows_and_none_can_be_spared(seed):
    X, y = small_problem("logistic", np.random.default_rng(seed))
    margins = (2 * y - 1)[:, None] * np.column_stack([np.ones(len(y)), X])
    n, p = margins.shape

    def most_separated(bounds):
        """The number of rows whose margin can grow while none falls."""
        objective = np.append(np.zeros(p), -np.ones(n))
        left = np.hstack([-margins, np.eye(n)])
        return round(
            -optimize.linprog(objective, left, np.zeros(n), bounds=bounds + [(0, 1)] * n).fun
        )

    mle = bf.fit(L.LogisticRegression(), P.Flat(), y, X=X).mle
    signs = [{np.inf: (0, None), -np.inf: (None, 0)}.get(value, (0, 0)) for value in mle]
    separated = most_separated([(None, None)] * p)
    assert most_separated(signs) == separated
    for j in np.flatnonzero(np.isinf(mle)):
        assert most_separated([*signs[:j], (0, 0), *signs[j + 1 :]]) < separated


@pytest.mark.parametrize("p", [40, 60])
def test_the_pattern_among_many_columns_ignores_the_order_of_rows(p):
    rng = np.random.default_rng(p)
    X, y = 1.0 * rng.integers(0, 2, (45, p)), rng.integers(0, 2, 45)
    order = rng.permutation(45)
    first = bf.fit(L.LogisticRegression(), P.Flat(), y, X=X)
    other = bf.fit(L.LogisticRegression(), P.Flat(), y[order], X=X[order] * rng.uniform(0.1, 9, p))
    assert np.isinf(first.mle).any()
    assert_array_equal(pattern(other), pattern(first))


def with_gap(gap, seed):
    """Two classes on either side of x = 0.3, whose nearest rows are `gap` apart, or overlap."""
    rng = np.random.default_rng(seed)
    x = 0.3 + np.concatenate([-rng.uniform(0.1, 1, 7), [0, gap], rng.uniform(0.1, 2, 11)])
    return x, np.repeat([0, 1], [8, 12])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-8, 0), (1e9, 0), (1, 50), (-3, -100)])
@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-11])
def test_a_thin_gap_is_separation_and_a_thin_overlap_is_not(gap, unit, origin, seed):
    x, y = with_gap(gap, seed)
    fit = bf.fit(L.LogisticRegression(), P.Flat(), y, X=origin + unit * x)
    assert codes(fit) == {"separation"} and fit.mle["x0"] == np.sign(unit) * np.inf
    assert_array_equal(fit.predict(origin + unit * x, using="mle").round(), y)

    x, y = with_gap(-gap, seed)
    fit = bf.fit(L.LogisticRegression(), P.Flat(), y, X=origin + unit * x)
    assert not codes(fit) and np.isfinite(fit.mle).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gap", [1e-4, 1e-7, 1e-10, -1e-4, -1e-7, -1e-10])
@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_a_thin_gap_is_found_in_an_oblique_direction(name, gap, seed):
    rng = np.random.default_rng(seed)
    along = np.tile(rng.normal(size=(4, 2)), (2, 1))
    across = np.concatenate([np.repeat([0, gap], 4), rng.normal(size=30)])
    y = np.concatenate([np.repeat([0, 1], 4), across[8:] > 0])
    X = np.column_stack([across, np.vstack([along, rng.normal(size=(30, 2))])])
    fit = bf.fit(MODELS[name], P.Flat(), y, X=X @ rng.normal(size=(3, 3)) + 1)
    assert ("separation" in codes(fit)) == (gap > 0) == np.isinf(fit.mle).any()
    assert "rank_deficient" not in codes(fit)


@pytest.mark.parametrize("gap", [1e-4, 1e-7, 1e-10])
def test_counts_of_zero_just_to_one_side_of_all_the_events_are_separated(gap):
    y = [3, 5, 0, 0, 0]
    apart = bf.fit(L.PoissonRegression(), P.Flat(), y, X=[2, 2, 2 + gap, 3, 4])
    assert codes(apart) == {"separation"} and apart.mle.tolist() == [np.inf, -np.inf]
    around = bf.fit(L.PoissonRegression(), P.Flat(), y, X=[2, 2, 2 - gap, 3, 4])
    assert not codes(around) and np.isfinite(around.mle).all()


@pytest.mark.parametrize("gap", [1e-7, 1e-10, 1e-11, 1e-12])
@pytest.mark.parametrize("likelihood", [L.PoissonRegression(), L.LogisticRegression()], ids=repr)
def test_a_thin_gap_beside_tied_rows_is_not_taken_for_a_failed_descent(likelihood, gap):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        width, origin = gap * rng.uniform(1, 3), rng.uniform(-3, 3)
        tied = rng.integers(1, 9, 2) if likelihood == L.PoissonRegression() else [0, 1]
        x = origin + np.array([0, 0, width, *rng.uniform(0.5, 3, 2)])
        fit = bf.fit(likelihood, P.Flat(), [*tied, 0, 0, 0], X=x)
        assert codes(fit) == {"separation"}
        assert fit.mle.tolist() == [np.sign(origin) * np.inf, -np.inf]


@pytest.mark.parametrize("gap", [1e-2, 1e-7, 1e-9, 1e-11])
def test_rows_beside_a_thin_gap_do_not_pull_on_the_finite_coefficients(gap):
    rng = np.random.default_rng(0)
    x, y = with_gap(gap, 0)
    w = rng.normal(size=60)
    others = 1 * (w[20:] + rng.logistic(size=40) > 0)
    w[7:9] = 2, -2
    X = np.column_stack([w, np.arange(60) < 20, np.append(x, np.zeros(40))])
    mle = bf.fit(L.LogisticRegression(), P.Flat(), np.append(y, others), X=X).mle
    expected = sm.Logit(others, sm.add_constant(w[20:])).fit(disp=0).params
    assert_allclose(mle, [*expected, -np.inf, np.inf], rtol=1e-6)


def test_the_search_can_be_kept_to_given_directions():
    X = np.column_stack([[-2, -1, 1, 2], [1, -1, -1, 1]])
    fit = bf.fit(L.LogisticRegression(), P.Flat(), [0, 0, 1, 1], X=X)
    cost = estimation_of(fit).model.generalised.cost()
    margins = Margins(cost.predictor, np.array([0, 30.0, 0]), np.arange(3))
    assert find_separation(cost, margins, np.eye(3)[[0, 2]]) is None
    assert np.sign(find_separation(cost, margins, np.eye(3)).direction).tolist() == [0, 1, 0]
