"""Where scikit-learn, statsmodels or SciPy solve the same problem, the answers agree."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from models import ITERATIVE, decay
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from sklearn import linear_model, svm

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD


def problem(n, p, seed=0, correlation=0.6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    score = X[:, :3] @ [1, -1, 0.5] + 0.3
    return X + 1, score + rng.normal(size=n), 1 * (rng.random(n) < special.expit(score))


def coefficients(peer):
    return np.append(peer.intercept_, peer.coef_)


def agree(found, expected):
    assert_allclose(np.ravel(found), np.ravel(expected), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(100, 8), (30, 90), (40, 1600), (400, 500)])
def test_ridge_lasso_and_elastic_net(n, p):
    X, y, _ = problem(n, p)
    tight = {"tol": 1e-13, "max_iter": 10**5}
    for prior, peer in [
        (P.Gaussian.from_penalty(3, sd=2), linear_model.Ridge(3)),
        (P.Laplace.from_penalty(0.05, n=n, sd=2), linear_model.Lasso(0.05, **tight)),
        (
            P.ElasticNet.from_penalty(0.1, 0.7, n=n, sd=2),
            linear_model.ElasticNet(0.1, l1_ratio=0.7, **tight),
        ),
    ]:
        fit, expected = (
            bf.fit(L.LinearRegression(sd=2), prior, y, X=X),
            coefficients(peer.fit(X, y)),
        )
        agree(fit.map, expected)
        assert list(fit.map == 0) == list(expected == 0)


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(3, 60),
    p=st.sampled_from([3, 20, 120, 400]),
    strength=st.sampled_from([0.5, 0.05, 1e-3, 1e-5]),
    correlation=st.sampled_from([0, 0.9, 0.999]),
)
def test_the_lasso_meets_its_optimality_conditions(seed, n, p, strength, correlation):
    X, y, _ = problem(n, p, seed, correlation)
    penalty = strength * abs((X - X.mean(0)).T @ y).max()
    fit = bf.fit(L.LinearRegression(sd=1), P.Laplace(scale=1 / penalty), y, X=X)
    w, pull = fit.map.to_numpy()[1:], X.T @ (y - fit.predict(X)) / penalty
    assert_allclose(pull[w != 0], np.sign(w[w != 0]), atol=1e-9 / strength)
    assert (abs(pull) <= 1 + 1e-9 / strength).all() and fit.diagnostics.map.optimality < 1e-9


def test_ols_gives_the_classical_table_and_prediction_intervals():
    X, y, _ = problem(40, 3)
    fit, peer = bf.fit(L.LinearRegression(), P.Flat(), y, X=X), sm.OLS(y, sm.add_constant(X)).fit()
    agree(
        fit.summary()[["mle", "mle_se", "lower", "upper"]][:-1],
        np.column_stack([peer.params, peer.bse, peer.conf_int()]),
    )
    agree(np.transpose(fit.predictive(X).interval()), peer.get_prediction().conf_int(obs=True))


@pytest.mark.parametrize("name", ["logistic", "logistic with trials", "poisson"])
def test_glm_estimates_and_errors(name):
    model = ITERATIVE[name]
    d, design = model.data, sm.add_constant(model.data[["a", "b"]])
    if name == "poisson":
        peer = sm.GLM(d.y, design, sm.families.Poisson(), exposure=d.n)
    else:
        peer = sm.GLM(np.column_stack([d.y, d.get("n", 1) - d.y]), design, sm.families.Binomial())
    peer = peer.fit(tol=1e-13)
    agree(
        model.fit().summary(posterior=False)[["mle", "mle_se"]],
        np.column_stack([peer.params, peer.bse]),
    )


def test_softmax_in_both_codings():
    model = ITERATIVE["softmax"]
    X, y = model.data[["a", "b"]], model.data.y
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    contrasts = bf.fit(L.SoftmaxRegression(reference=0), P.Flat(), y, X=X).summary(posterior=False)
    agree(contrasts["mle"], peer.params.T)
    agree(contrasts["mle_se"], peer.bse.T)
    agree(model.fit().predict(X, using="mle"), peer.predict())
    ridge = linear_model.LogisticRegression(C=1, tol=1e-12, solver="newton-cg").fit(X, y)
    agree(model.fit().map, np.column_stack([ridge.intercept_, ridge.coef_]))


@pytest.mark.parametrize(("n", "p"), [(200, 6), (25_000, 8), (60, 1600)])
def test_penalised_logistic(n, p):
    X, _, y = problem(n, p)
    peer = linear_model.LogisticRegression(C=0.5, tol=1e-12, solver="newton-cg").fit(X, y)
    agree(
        bf.fit(
            L.LogisticRegression(), P.Gaussian.from_penalty(1 / 0.5, model="logistic"), y, X=X
        ).map,
        coefficients(peer),
    )


def test_logistic_lasso_and_poisson_ridge():
    X, _, y = problem(200, 6)
    peer = sm.Logit(y, sm.add_constant(X)).fit_regularized(alpha=[0] + [5] * 6, acc=1e-14, disp=0)
    fit = bf.fit(L.LogisticRegression(), P.Laplace.from_penalty(5, model="logistic"), y, X=X)
    agree(fit.map, peer.params)
    assert (fit.map == 0).any()
    peer = linear_model.PoissonRegressor(alpha=0.1, tol=1e-12, solver="newton-cholesky").fit(X, y)
    agree(bf.fit(L.PoissonRegression(), P.Gaussian(sd=20**-0.5), y, X=X).map, coefficients(peer))


@pytest.mark.parametrize("seed", range(3))
def test_kinked_losses_reach_the_true_optimum(seed):
    X, y, labels = problem(150, 5, seed)
    for loss, target, peer in [
        (losses.Hinge(), labels, svm.SVC(kernel="linear", C=1, tol=1e-10)),
        (losses.EpsilonInsensitive(0.3), y, svm.SVR(kernel="linear", C=1, epsilon=0.3, tol=1e-10)),
    ]:
        thetas = (
            bf.fit(L.FromLoss(loss), P.Gaussian(sd=1), target, X=X).map.to_numpy(),
            coefficients(peer.fit(X, target)),
        )
        ours, theirs = (loss(target, t[0] + X @ t[1:]).sum() + t[1:] @ t[1:] / 2 for t in thetas)
        assert theirs * (1 - 1e-6) <= ours <= theirs * (1 + 1e-10)
    peer = linear_model.QuantileRegressor(alpha=0.02).fit(X, y)
    agree(
        bf.fit(L.FromLoss(losses.Absolute()), P.Laplace(scale=1 / 6), y, X=X).map,
        coefficients(peer),
    )


@pytest.mark.parametrize("unit", [1, 1e6])
def test_huber_at_any_scale(unit):
    X, y, _ = problem(80, 4)
    design = sm.add_constant(X)
    found = bf.fit(L.FromLoss(losses.Huber(1)), P.Flat(), unit * y, X=X).mle
    agree(design.T @ np.clip(design @ found - unit * y, -1, 1), np.zeros(5))


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_nonlinear_least_squares(unit):
    d = ITERATIVE["nonlinear"].data
    best, cov = optimize.curve_fit(decay, d.a, d.y, xtol=1e-14, ftol=1e-14)
    likelihood = L.NonlinearRegression(decay, {"height": unit, "rate": 1 / unit})
    table = bf.fit(likelihood, P.Flat(), d.y * unit, X=d.a * unit).summary(posterior=False)[:2]
    agree(table["mle"] / [unit, 1 / unit], best)
    agree(table["mle_se"] / [unit, 1 / unit], np.sqrt(np.diag(cov)))


MODELS = [
    (L.LinearRegression(sd=1), P.Gaussian(sd=0.5)),
    (L.LinearRegression(sd=1), P.Laplace(scale=0.5)),
    (L.LogisticRegression(), P.Gaussian(sd=0.5)),
    (L.LogisticRegression(), P.Laplace(scale=1)),
]


@pytest.mark.parametrize("solver", [None, GD(), SGD()], ids=str)
@pytest.mark.parametrize(("likelihood", "prior"), MODELS)
def test_a_sparse_matrix_gives_what_its_dense_twin_does(likelihood, prior, solver):
    X, _, y = problem(120, 6)
    X[X < 1.3] = 0
    fit, dense = (
        bf.fit(likelihood, prior, y, X=sparse.csc_matrix(X), solver=solver),
        bf.fit(likelihood, prior, y, X=X),
    )
    pd.testing.assert_frame_equal(
        fit.summary(posterior=False), dense.summary(posterior=False), rtol=1e-6, atol=1e-8
    )
    agree(fit.predict(sparse.csr_array(X)), dense.predict(X))


@pytest.mark.parametrize(("likelihood", "prior"), MODELS)
def test_a_sparse_matrix_is_never_made_dense(likelihood, prior):
    rng = np.random.default_rng(0)
    n, p = 5000, 40_000
    X = sparse.csr_array(
        (
            rng.normal(size=5 * n),
            (np.repeat(np.arange(n), 5), (p * rng.random(5 * n) ** 4).astype(int)),
        ),
        (n, p),
    )
    y = 1 * (X[:, :20].sum(1) + rng.normal(size=n) > 0)
    prior = prior.scaled(3)
    tracemalloc.start()
    fit = bf.fit(likelihood, prior, y, X=X)
    w, text = fit.map.to_numpy()[1:], repr(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * p * 8 / 20 and "too_large" in text
    pull = X.T @ (y - fit.predict(X))
    if isinstance(prior, P.Gaussian):
        agree(pull, w / prior.sd() ** 2)
    else:
        agree(pull[w != 0], np.sign(w[w != 0]) / prior.scale)
