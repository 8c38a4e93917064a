"""Cross-validation and sweeps, against scikit-learn and against separate fits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import ALL, CONJUGATE, ITERATIVE, codes
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, model_selection

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P


def problem(rows, columns, seed=0):
    """Correlated columns, a y that depends on three of them, and four folds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = 3 + X[:, :3] @ [2, -1, 0.5] + rng.normal(0, 1.5, rows)
    folds = rng.permutation(rows) % 4
    return X, y, folds


@pytest.mark.parametrize("columns", [8, 120])
@pytest.mark.parametrize(
    ("family", "peer"),
    [(P.Laplace, linear_model.LassoCV), (P.ElasticNet, linear_model.ElasticNetCV)],
)
def test_the_penalty_is_scikit_learns_on_the_same_folds_and_grid(family, peer, columns):
    X, y, folds = problem(61, columns)
    grid = np.geomspace(0.02, 3, 25)
    tuning = bf.tune(L.LinearRegression(), family, y, X=X, folds=folds, grid=grid)
    split = model_selection.PredefinedSplit(folds)
    theirs = peer(alphas=grid, cv=split, tol=1e-12, max_iter=10**6).fit(X, y)
    assert_allclose(tuning.scores["score"], theirs.mse_path_.mean(1)[::-1], 1e-7)
    penalty = tuning.prior.to_penalty(n=61, sd=tuning.fit.likelihood.sd)
    assert np.ravel(penalty)[0] == pytest.approx(theirs.alpha_)
    assert_allclose(tuning.fit.map, [theirs.intercept_, *theirs.coef_], atol=1e-7)


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("lasso", None),
        ("lasso", losses.Absolute()),
        ("logistic", None),
        ("logistic", losses.Misclassification(2)),
        ("logistic", losses.Squared()),
        ("poisson", None),
        ("poisson", losses.Huber()),
        ("softmax", None),
        ("softmax", losses.CrossEntropy()),
        ("nonlinear", None),
        ("huber", None),
        ("hinge", losses.Hinge()),
    ],
)
def test_scores_are_those_of_separate_fits(name, score):
    model = ITERATIVE[name]
    grid = [0.3, 4]
    data = model.data.assign(part=np.arange(len(model.data)) % 3)
    tuning = bf.tune(
        model.likelihood,
        model.prior,
        data=data,
        folds="part",
        grid=grid,
        score=score,
        **model.roles,
    )

    def held_out(k, fold):
        train, test = data[data.part != fold], data[data.part == fold]
        fit = model.fit(model.prior.scaled(k * len(train) / len(data)), train)
        if name == "softmax" or (score is None and name in ("logistic", "poisson")):
            return -model.log_rows(fit.map.to_numpy(), test).mean()
        inputs = {"exposure": "n"} if name == "poisson" else {}
        predicted = fit.predict(data=test, **inputs)
        loss = score or getattr(model.likelihood, "loss", losses.Squared())
        if name == "logistic" and loss.classifies:
            predicted = predicted - 0.5  # a classification loss goes by the sign
        return loss(test.y, predicted).mean()

    expected = [np.mean([held_out(k, fold) for fold in range(3)]) for k in grid]
    assert_allclose(tuning.scores["score"], expected, 1e-6)
    assert_allclose(tuning.fit.map, model.fit(tuning.prior).map, atol=1e-7)
    assert tuning.fit.update(data=model.data).n == 2 * len(data)


@pytest.mark.parametrize("columns", [8, 120])
def test_the_lasso_learns_the_noise_even_with_more_columns_than_rows(columns):
    problems = [problem(61, columns, seed) for seed in range(3)]
    found = [
        bf.tune(L.LinearRegression(), P.Laplace, y, X=X).fit.likelihood.sd for X, y, _ in problems
    ]
    assert np.median(found) == pytest.approx(1.5, rel=0.2)


def test_the_one_standard_error_rule_takes_the_strongest_prior_within_reach():
    X, y, _ = problem(80, 10)
    plain, careful = (
        bf.tune(L.LinearRegression(), P.Laplace, y, X=X, one_se=rule).scores
        for rule in (False, True)
    )
    best = plain[plain["chosen"]].iloc[0]
    within = plain.index[plain["score"] <= best["score"] + best["se"]]
    assert careful["chosen"].idxmax() == within.max() > best.name


@given(st.integers(0, 10**6), st.integers(2, 7))
def test_folds_depend_on_the_seed_and_not_on_how_the_rows_arrive(seed, folds):
    X, y, counts = problem(30, 3, seed)
    data = pd.DataFrame(X, columns=list("abc")).assign(y=y, k=counts)
    repeated = data.loc[data.index.repeat(counts)]

    def scores(data, seed=seed, **options):
        options |= {"formula": "y ~ a + b + c", "folds": folds, "grid": [0.1, 0.5], "seed": seed}
        return bf.tune(L.LinearRegression(), P.Laplace, data=data, **options).scores["score"]

    assert_allclose(scores(data, frequency="k"), scores(repeated), 1e-9)
    assert_allclose(scores(iter([repeated[:11], repeated[11:]])), scores(repeated), 1e-9)
    assert not np.allclose(scores(repeated, seed + 1), scores(repeated), 1e-9)


@pytest.mark.parametrize("family", [P.Laplace, P.Gaussian])
def test_units_sparseness_and_twin_groups_do_not_change_the_choice(family):
    X, y, folds = problem(50, 6)

    def slopes(y, X, folds=folds, **options):
        tuning = bf.tune(L.LinearRegression(), family, y, X=X, folds=folds, **options)
        return tuning.fit.map.to_numpy()[1:7]

    assert_allclose(slopes(1e-5 * y, 1e3 * X + 1e6) * 1e8, slopes(y, X), atol=1e-6)
    assert_allclose(slopes(y, sparse.csr_array(X)), slopes(y, X), atol=1e-6)
    twins = slopes(np.tile(y, 2), np.tile(X, (2, 1)), np.tile(folds, 2), by=np.repeat([0, 1], 50))
    assert_allclose(twins, slopes(y, X), atol=1e-6)


def test_a_choice_at_the_end_of_the_grid_is_noted():
    X, y, _ = problem(50, 4)
    tuning = bf.tune(L.LinearRegression(), P.Laplace, y, X=X, grid=[0.5, 1, 2])
    assert codes(tuning) == {"edge_of_grid"}


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        ({"folds": 9}, "fewer folds"),
        ({"folds": 1}, "from 2"),
        ({"folds": [0] * 6}, "two or more"),
        ({"grid": [0, 1]}, "above 0"),
        ({"score": losses.Hinge()}, "regression loss"),
        ({"score": "mse"}, "losses"),
    ],
)
def test_bad_options_name_the_mend(options, mend):
    X, y, _ = problem(6, 3)
    with pytest.raises(ValueError, match=mend):
        bf.tune(L.LinearRegression(), P.Laplace, y, X=X, **options)


def test_the_diabetes_columns_enter_in_the_published_order(reference, published):
    data = reference("diabetes")
    X = data.drop(columns="y")
    fit = bf.fit(
        L.LinearRegression(sd=54), P.Laplace(scale=10), data["y"], X=(X - X.mean()) / X.std()
    )
    entry = (bf.path(fit)[::-1].drop(columns="intercept") != 0).to_numpy().argmax(0)
    expected = published["diabetes"]["lasso_entry_order"]["recomputed"]["order"]
    assert (np.argsort(entry) + 1).tolist() == expected
    assert len(set(entry)) == 10


@pytest.mark.parametrize(
    "name", [name for name, model in ALL.items() if isinstance(model.prior, P.Gaussian | P.Laplace)]
)
def test_a_penaltys_path_is_the_map_at_each_strength(name):
    fit = ALL[name].fit()
    for k, row in bf.path(fit, [0.1, 1, 30]).iterrows():
        assert_allclose(row, fit.with_prior(fit.prior.scaled(k)).map, 1e-6, 1e-8)


@pytest.mark.parametrize(
    "name",
    ["lasso", "logistic", "logistic with trials", "ridge, unknown noise", "LinearRegression(sd)"],
)
def test_a_path_runs_from_almost_the_mle_to_almost_the_prior(name):
    fit = ALL[name].fit()
    table = bf.path(fit)
    slopes = ["a", "b"]
    span = abs(fit.mle[slopes] - np.ravel(fit.prior.mean())).max()
    assert_allclose(table[slopes].iloc[0], fit.mle[slopes], atol=0.01 * span)
    assert_allclose(table[slopes].iloc[-1], fit.prior.mean(), atol=0.01 * span)
    assert_allclose(table.loc[1.0], fit.map, atol=1e-8)


@pytest.mark.parametrize("name", ["Binomial", "Poisson", "Gaussian(sd)", "Categorical"])
def test_sensitivity_runs_from_almost_the_data_to_almost_the_prior(name):
    fit = CONJUGATE[name].fit()
    table = bf.sensitivity(fit)
    means = table["mean"].unstack()
    assert_allclose(means.iloc[0], fit.mle, 0.02)
    assert_allclose(means.iloc[-1], np.ravel(fit.prior.mean()), 0.02)
    assert_allclose(table.loc[1.0], fit.summary())


def test_a_prior_without_a_strength_has_no_path():
    with pytest.raises(bf.ModelError, match="no strength"):
        bf.path(CONJUGATE["Binomial"].fit(P.Flat()))
