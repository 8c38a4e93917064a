"""Many minima: the tied coefficients are NaN, the rest stay, and nothing else is called a tie."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from models import codes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P

pytestmark = pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")

MEDIAN = L.FromLoss(losses.Absolute())


def tied_by_programme(loss, X, y, l1_weight):
    """Marks the coefficients whose least and greatest values differ among the minima."""
    design = np.column_stack([np.ones(len(y)), X])
    p = design.shape[1]
    at_zero, direction, _ = loss.argument(1.0 * y, np.zeros(len(y)))
    # The cost is the sum of max(0, terms @ theta + offsets).
    terms = [sign * np.reshape(direction, (-1, 1)) * design for sign, _ in loss.hinges]
    offsets = [sign * at_zero + offset for sign, offset in loss.hinges]
    terms = np.vstack([*terms, l1_weight * np.eye(p)[1:], -l1_weight * np.eye(p)[1:]])
    offsets = np.concatenate([*offsets, np.zeros(2 * p - 2)])
    left = np.hstack([terms, -np.eye(len(terms))])
    cost = np.append(np.zeros(p), np.ones(len(terms)))
    bounds = [(-1e3, 1e3)] * p + [(0, None)] * len(terms)
    least = optimize.linprog(cost, left, -offsets, bounds=bounds).fun
    minima = np.vstack([left, cost]), np.append(-offsets, least + 1e-10)
    widths = [
        -sum(optimize.linprog(sign * axis, *minima, bounds=bounds).fun for sign in (1, -1))
        for axis in np.eye(len(cost))[:p]
    ]
    return np.array(widths) > 1e-5


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("l1_weight", [0, 1])
@pytest.mark.parametrize(
    "loss", [losses.Absolute(), losses.Hinge(), losses.EpsilonInsensitive(0.5)], ids=repr
)
def test_a_kinked_loss_has_the_ties_of_its_linear_programme_in_any_order(loss, l1_weight, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(6, 16), rng.integers(1, 4)
    X = 1.0 * rng.integers(0, 3, (n, p)) if seed % 3 else rng.normal(size=(n, p))
    y = X[:, 0] + (rng.integers(-2, 3, n) if seed % 2 else rng.normal(size=n))
    if loss.classifies:
        y = 1 * (y > 0.9)
    prior = P.Laplace(scale=1 / l1_weight) if l1_weight else P.Flat()
    tied = tied_by_programme(loss, X, y, l1_weight)
    for order in (np.arange(n), rng.permutation(n)):
        fit = bf.fit(L.FromLoss(loss), prior, y[order], X=X[order])
        assert_array_equal(fit.map.isna(), tied)
        assert not tied.any() or {"no_unique_mode", "rank_deficient"} & set(codes(fit))


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9)])
@pytest.mark.parametrize("n", [2, 4, 100, 2000])
def test_an_even_number_of_rows_has_many_medians_and_predicts_one(n, unit, origin):
    y = origin + unit * np.random.default_rng(n).standard_cauchy(n + 1)
    odd = bf.fit(MEDIAN, P.Flat(), y)
    assert not codes(odd)
    assert_allclose(odd.mle, np.median(y), rtol=1e-15, atol=1e-7 * unit)

    even = bf.fit(MEDIAN, P.Flat(), y[:n])
    assert codes(even) == {"no_unique_mode"} and even.mle.isna().all()
    low, high = np.sort(y[:n])[n // 2 - 1 : n // 2 + 1]
    assert low - 1e-6 * unit <= np.ravel(even.predict())[0] <= high + 1e-6 * unit


def test_a_median_between_equal_rows_is_unique_and_frequencies_count():
    assert_allclose(bf.fit(MEDIAN, P.Flat(), [1, 2, 2, 9]).mle, 2)
    assert_allclose(bf.fit(MEDIAN, P.Flat(), [1, 2], frequency=[2, 3]).mle, 2)
    assert bf.fit(MEDIAN, P.Flat(), [1, 2, 5], frequency=[2, 1, 3]).mle.isna().all()


def test_a_tie_in_one_level_leaves_the_other_coefficients_from_any_source():
    data = pd.DataFrame({"y": [1.0, 2, 7, 3, 4, 8, 9], "b": [0.0, 0, 0, 1, 1, 1, 1]})
    for source in (data, data[::-1], dd.from_pandas(data, npartitions=2)):
        fit = bf.fit(MEDIAN, P.Flat(), "y", X=["b"], data=source)
        assert_allclose(fit.mle, [2, np.nan])


def test_a_tie_is_noted_beside_collinear_columns():
    x = np.array([0.0, 0, 0, 0, 1, 1, 1])
    fit = bf.fit(MEDIAN, P.Flat(), [1, 2, 7, 8, 3, 4, 9], X=np.column_stack([x, 2 * x]))
    assert fit.mle.isna().all() and "no_unique_mode" in codes(fit)


def test_a_support_vector_machine_without_a_row_on_its_margin_has_no_single_intercept():
    """With a slope of 1 the two middle rows are inside the margin, and their pulls cancel."""
    y = np.array([0, 0, 0, 1, 1, 1])
    fit = bf.fit(L.FromLoss(losses.Hinge()), P.Gaussian(sd=1), y, X=range(1, 7))
    assert_allclose(fit.map, [np.nan, 1])
    assert_array_equal(fit.predict(range(1, 7)) > 0, y)


@pytest.mark.parametrize("y", [[0, 10], [0, 0, 10, 30], [-40, 0.5, 3, 4]])
def test_the_huber_loss_is_level_between_rows_that_are_far_apart(y):
    huber = L.FromLoss(losses.Huber(delta=1))
    assert bf.fit(huber, P.Flat(), y).mle.isna().all()
    assert_allclose(bf.fit(huber, P.Flat(), [0, 2]).mle, 1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "likelihood",
    [
        MEDIAN,
        L.FromLoss(losses.Huber()),
        L.FromLoss(losses.Squared()),
        L.FromLoss(losses.Hinge()),
        L.FromLoss(losses.Logistic()),
        L.SoftmaxRegression(),
        L.SoftmaxRegression(reference=0),
    ],
    ids=repr,
)
def test_equal_columns_tie_under_a_lasso_and_distinct_ones_do_not(likelihood, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(81, 2))
    y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=81)
    cuts = {"binary": [0], "label": [-1, 1]}.get(likelihood.response({}))
    y = y if cuts is None else np.digitize(y, cuts)
    single = bf.fit(likelihood, P.Laplace(scale=1), y, X=X)
    assert np.isfinite(single.map).all() and "no_unique_mode" not in codes(single)

    for order in (np.arange(81), rng.permutation(81)):
        twins = bf.fit(likelihood, P.Laplace(scale=1), y[order], X=X[order][:, [0, 1, 0]])
        expected = single.map.to_numpy().reshape(-1, 3)[:, [0, 1, 2, 1]]
        expected[:, 1::2] = np.where(expected[:, 1::2] == 0, 0, np.nan)
        assert_allclose(twins.map, expected.ravel(), atol=1e-6)
        assert "no_unique_mode" in codes(twins)
        assert_allclose(twins.predict(X[:, [0, 1, 0]]), single.predict(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_softmax_lasso_ties_where_a_columns_coefficients_have_many_medians(seed):
    """Adding c to all classes changes only the sum of |w + c|, which is least at a median."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 4))
    y = np.argmax(X @ rng.normal(size=(4, 4)) * [1, 1, 0.3, 0] + rng.gumbel(size=(200, 4)), axis=1)
    fit = bf.fit(L.SoftmaxRegression(), P.Laplace(scale=0.3), y, X=X)
    log_p = np.log(fit.predict(np.vstack([np.zeros(4), np.eye(4)])).to_numpy())
    ranked = np.sort(log_p[1:] - log_p[0], axis=1)
    is_tied = np.append(False, ranked[:, 2] - ranked[:, 1] > 1e-7)
    assert_array_equal(fit.map.isna(), np.tile(is_tied, 4))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prior", [P.Flat(), P.Laplace(scale=0.2), P.Gaussian(sd=1)], ids=repr)
@pytest.mark.parametrize(
    "loss",
    [losses.Absolute(), losses.Hinge(), losses.Huber(), losses.SquaredHinge()],
    ids=repr,
)
def test_ordinary_data_has_no_ties_and_needs_no_programme(loss, prior, seed, monkeypatch):
    monkeypatch.delattr("scipy.optimize.milp")
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4))
    y = X[:, 0] - X[:, 1] + rng.normal(size=300)
    fit = bf.fit(L.FromLoss(loss), prior, y > 0 if loss.classifies else y, X=X)
    assert np.isfinite(fit.map).all() and np.isfinite(fit.mle).all()
