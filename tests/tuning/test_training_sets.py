"""Training sets, against fits of their own rows, and the memory that they take."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def problem(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=rows)


def ridge_errors(X, y, is_held_out, alpha):
    """By the normal equations. The penalty for each row is that of a fit of all the rows."""
    means, level = X[~is_held_out].mean(0), y[~is_held_out].mean()
    train = X[~is_held_out] - means
    penalty = alpha * len(train) / len(X) * np.eye(X.shape[1])
    slopes = np.linalg.solve(train.T @ train + penalty, train.T @ (y[~is_held_out] - level))
    return y[is_held_out] - level - (X[is_held_out] - means) @ slopes


@pytest.mark.parametrize("count", [2, 3, 7, 23, 90])
@pytest.mark.parametrize(("columns", "groups"), [(2, 1), (2, 3), (20, 1), (120, 1)])
def test_the_scores_are_those_of_a_fit_to_each_training_set(count, columns, groups):
    X, y = problem(90, columns)
    X += 1e4
    folds = np.random.default_rng(1).permutation(90) % count
    keys = np.arange(90) % groups
    by = keys if groups > 1 else None
    tuning = bf.tune(L.LinearRegression(sd=1), P.Gaussian, y, X=X, by=by, folds=folds, grid=[2])

    alpha = tuning.prior.sd() ** -2
    errors = np.empty(90)
    for fold, key in set(zip(folds, keys)):
        own = keys == key
        errors[own & (folds == fold)] = ridge_errors(X[own], y[own], folds[own] == fold, alpha)
    expected = np.mean([np.mean(errors[folds == fold] ** 2) for fold in range(count)])
    assert_allclose(tuning.scores["score"], expected, 1e-9)


def peak_memory(likelihood, X, y, folds, **roles):
    tracemalloc.start()
    bf.tune(likelihood, P.Gaussian, y, X=X, folds=folds, grid=[1], **roles)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    ("likelihood", "shape"),
    [
        (L.LinearRegression(sd=1), (600, 60)),
        (L.LinearRegression(sd=1), (160, 400)),
        (L.LogisticRegression(), (3000, 10)),
    ],
)
def test_ten_times_the_folds_take_about_the_same_memory(likelihood, shape):
    X, y = problem(*shape)
    _, few, many = (peak_memory(likelihood, X, 1 * (y > 0), folds) for folds in (2, 4, 40))
    assert many < 1.5 * few


def test_sharing_frequencies_among_folds_makes_no_table_of_rows_by_folds():
    X, y = problem(20_000, 2)
    roles = {"frequency": np.full(len(y), 2)}
    _, few, many = (peak_memory(L.LinearRegression(), X, y, k, **roles) for k in (2, 4, 60))
    assert many < 1.5 * few
