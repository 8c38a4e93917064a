"""Tuning on rows that no prior can predict, and on more columns than rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P

GRID = np.geomspace(1e-2, 1e4, 13)


def position(tuning):
    return int(np.argmax(tuning.scores["chosen"]))


def classes(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 3))
    return X, np.argmax(1.2 * X + rng.gumbel(size=(120, 3)), axis=1), np.arange(120) % 5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rare", "score"),
    [([3], None), ([3, 4, 5], None), ([3, 4], losses.Logistic())],
    ids=["one", "three", "scored"],
)
def test_classes_of_one_row_leave_the_choice_as_it_is_without_them(rare, score, seed):
    X, y, folds = classes(seed)
    count = len(rare)
    y[:count] = rare
    model = L.SoftmaxRegression(), P.Gaussian
    options = {"one_se": True, "grid": GRID, "score": score}
    whole = bf.tune(*model, y, X=X, folds=folds, **options)
    rest = bf.tune(*model, y[count:], X=X[count:], folds=folds[count:], **options)
    assert abs(position(whole) - position(rest)) <= 1 and position(whole) < len(GRID) - 3
    assert_allclose(whole.scores["se"], rest.scores["se"], rtol=0.25, atol=0.002)
    assert f"leave out {count} of the rows" in dict(whole.notes)["unscored_rows"]
    assert "unscored_rows" not in dict(rest.notes)


def test_a_class_of_one_row_may_be_a_whole_fold():
    X, y, folds = classes(0)
    y[0], folds[0] = 3, 5
    tuning = bf.tune(L.SoftmaxRegression(), P.Gaussian, y, X=X, folds=folds, grid=GRID)
    assert tuning.scores["score"].max() < 1.2


@pytest.mark.parametrize("likelihood", [L.LogisticRegression(), L.PoissonRegression()], ids=repr)
def test_a_single_event_is_not_scored(likelihood):
    X, _, folds = classes(0)
    tuning = bf.tune(likelihood, P.Gaussian, 1 * (np.arange(120) == 7), X=X, folds=folds, grid=GRID)
    assert "unscored_rows" in dict(tuning.notes) and tuning.scores["se"].max() < 0.05


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["linear", "poisson"])
def test_a_row_that_every_prior_predicts_alike_does_not_swell_the_standard_error(name, seed):
    """Without an intercept, a row of zeros has the predictor 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 4))
    if name == "linear":
        likelihood, y = L.LinearRegression(intercept=False), X[:, 0] + rng.normal(size=100)
    else:
        likelihood, y = L.PoissonRegression(intercept=False), rng.poisson(np.exp(0.7 * X[:, 0]))
    X[0], y[0] = 0, 0
    options = {"X": X, "one_se": True, "grid": GRID, "folds": np.arange(100) % 5}
    plain = bf.tune(likelihood, P.Gaussian, y, **options)
    y[0] = 80
    assert abs(position(bf.tune(likelihood, P.Gaussian, y, **options)) - position(plain)) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_ordinary_data_has_the_usual_standard_error(seed):
    rng = np.random.default_rng(seed)
    X, folds = rng.normal(size=(60, 3)), np.arange(60) % 5
    y = X[:, 0] + rng.normal(size=60)
    errors = np.empty((5, len(GRID)))
    for fold, j in np.ndindex(errors.shape):
        A, held = X[folds != fold], folds == fold
        w = np.linalg.solve(A.T @ A + 0.8 * GRID[j] * np.eye(3), A.T @ y[~held])
        errors[fold, j] = np.mean((y[held] - X[held] @ w) ** 2)
    likelihood = L.LinearRegression(intercept=False)
    tuning = bf.tune(likelihood, P.Gaussian, y, X=X, folds=folds, grid=GRID, one_se=True)
    assert_allclose(tuning.scores["se"], stats.sem(errors))


def wide(seed, n=60, p=200):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 4 + X[:, :5] @ [3, -3, 2, -2, 2] + rng.normal(0, 1.5, n)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", [P.ElasticNet, P.Laplace])
def test_the_noise_is_learnt_from_more_columns_than_rows(family, seed):
    X, y = wide(seed)
    sd = bf.tune(L.LinearRegression(), family, y, X=X).fit.likelihood.sd
    assert sd == pytest.approx(1.5, rel=0.25)


def test_that_noise_is_the_same_from_a_sparse_matrix_and_follows_the_units_of_y():
    X, y = wide(0, 40, 60)
    X[:, 7] = X[:, 0]
    model = L.LinearRegression(), P.Laplace
    grid = np.geomspace(0.05, 2, 8)
    sd = bf.tune(*model, y, X=X, grid=grid).fit.likelihood.sd
    of_sparse = bf.tune(*model, y, X=sparse.csr_array(X), grid=grid).fit.likelihood.sd
    scaled = bf.tune(*model, 1e6 * y + 1e9, X=X + 50, grid=1e6 * grid).fit.likelihood.sd
    assert_allclose([of_sparse, scaled / 1e6], sd, rtol=1e-4)


def test_a_group_with_events_but_no_exposure_is_refused_and_an_empty_one_is_not():
    model = L.Exponential(), P.Gamma
    times, groups = [1.0, 2, 7, 9, 30, 20, 0], list("aabbccd")
    with pytest.raises(bf.DataError, match="events but no exposure"):
        bf.tune(*model, times, by=groups)
    censored = bf.tune(*model, times, by=groups, censored=[0] * 6 + [1]).prior
    assert censored == bf.tune(*model, times[:6], by=groups[:6]).prior
