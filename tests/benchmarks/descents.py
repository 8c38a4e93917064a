"""Workloads that need a solver or a sampler."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import datasets, linear_model, model_selection, preprocessing
from timing import above, best, correlated, on_variants, row

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import SGD


def sparse_truth(variant, rows, columns, rho, true):
    rng = np.random.default_rng(variant.seed)
    X, w = correlated(variant.sized(rows), columns, rho, rng), np.zeros(columns)
    w[rng.choice(columns, true, replace=False)] = rng.standard_normal(true)
    signal = X @ w
    return variant.arranged(X), signal + rng.normal(0, signal.std() / 3, len(X))


def duality_gap(X, y, alpha, w, intercept):
    """As a share of the cost without any column."""
    residual = y - X @ w
    if intercept:
        y, residual = y - y.mean(), residual - residual.mean()
    dual = residual * min(1, len(y) * alpha / abs(X.T @ residual).max())
    primal = residual @ residual / 2 + len(y) * alpha * abs(w).sum()
    return (primal - (dual @ y - dual @ dual / 2)) / (y @ y / 2)


def _lasso(X, y, share, target, note="", intercept=True):
    """Without an intercept scikit-learn changes nothing in X, and so need not copy it."""
    import celer
    import skglm

    alpha = share * abs(X.T @ (y - y.mean())).max() / len(y)
    model = L.LinearRegression(1, intercept), P.Laplace.from_penalty(alpha, n=len(y), sd=1)
    ours, found = best(lambda: bf.fit(*model, y, X=X).map)
    gap = duality_gap(X, y, alpha, found.to_numpy()[intercept:], intercept)
    assert gap < 1e-8
    tall = len(y) > X.shape[1] and not sparse.issparse(X)
    options = {"precompute": tall, "copy_X": intercept, "max_iter": 10**5}
    peers = {
        "scikit-learn": partial(linear_model.Lasso, **options),
        "skglm": partial(skglm.Lasso, max_iter=1000),
        "celer": partial(celer.Lasso, max_iter=1000),
    }
    times = {}
    for name, peer in peers.items():
        for tol in 10.0 ** -np.arange(3, 15):  # the loosest that gets there
            run = partial(peer(alpha=alpha, tol=tol, fit_intercept=intercept).fit, X, y)
            if duality_gap(X, y, alpha, run().coef_, intercept) < 1e-8:
                times[name] = best(run)[0]
                break
    fastest = min(times, key=times.get)
    return ours, row(ours, times[fastest], fastest, target, f"gap {gap:.0e} {note}")


@on_variants
def lasso_tall(variant):
    X, y = sparse_truth(variant, 100_000, 200, 0.6, 20)
    for intercept, note in ((True, "with an intercept,"), (False, "without one,")):
        ours, line = _lasso(X, y, 0.01, 1, note, intercept)
        yield f"{line} {above(lambda: X.T @ X, ours, 'X.T @ X')}"


@on_variants
def lasso_wide(variant):
    yield _lasso(*sparse_truth(variant, 500, 5000, 0.6, 50), 0.05, 1.5)[1]


@on_variants
def lasso_hard(variant):
    yield _lasso(*sparse_truth(variant, 1000, 10_000, 0.9, 100), 0.01, 2.5)[1]


def _diabetes():
    X, y = datasets.load_diabetes(return_X_y=True)
    return X / X.std(0, ddof=1), y


@on_variants
def lasso_small(variant):
    """The diabetes data with cubic terms, which are ill-conditioned. A later seed adds noise."""
    X, y = _diabetes()
    X = np.delete(X, 1, axis=1)  # the powers of a binary column would tie with it
    X = preprocessing.scale(
        preprocessing.PolynomialFeatures(3, include_bias=False).fit_transform(X)
    )
    y = y + np.random.default_rng(variant.seed).normal(0, 20 * variant.seed, len(y))
    yield _lasso(variant.arranged(X), y, 0.01, 0.7)[1]


@on_variants
def lasso_sparse(variant):
    rng, rows = np.random.default_rng(variant.seed), variant.sized(20_000)
    X = sparse.random_array((rows, 50_000), density=1e-3, format="csc", rng=rng)
    X = sparse.csr_matrix(X) if variant.order == "C" else sparse.csc_matrix(X)
    y = X[:, :300] @ rng.standard_normal(300) + rng.normal(0, 0.1, rows)
    yield _lasso(X, y, 0.05, 1)[1]


@on_variants
def lasso_cv(variant):
    problems = {
        "diabetes": _diabetes(),
        "20,000 x 200": sparse_truth(variant, 20_000, 200, 0.6, 20),
        "200 x 2,000": sparse_truth(variant, 200, 2000, 0.6, 20),
    }
    for note, (X, y) in problems.items():
        folds = np.arange(len(y)) % 5
        grid = np.geomspace(1e-3, 1, 100) * abs(X.T @ (y - y.mean())).max() / len(y)
        ours, tuning = best(
            partial(bf.tune, L.LinearRegression(), P.Laplace, y, X=X, folds=folds, grid=grid)
        )
        split = model_selection.PredefinedSplit(folds)
        peer, model = best(partial(linear_model.LassoCV(alphas=grid, cv=split).fit, X, y))
        assert tuning.scores["chosen"].idxmax() == model.alpha_
        yield row(ours, peer, "LassoCV", 1, note)


def _classes(variant, scales):
    rng = np.random.default_rng(variant.seed)
    X = correlated(variant.sized(200_000), 100, 0.8, rng)
    y = 1 * (rng.random(len(X)) < special.expit(X @ rng.normal(0, 0.2, 100)))
    return variant.arranged(X * scales), y


def _cost(X, y, intercept, w):
    return (np.logaddexp(0, (1 - 2 * y) * (X @ w + intercept)).sum() + w @ w / 2) / len(y)


@on_variants
def logistic(variant):
    from glum import GeneralizedLinearRegressor

    X, y = _classes(variant, np.geomspace(0.1, 10, 100))
    ours, found = best(lambda: bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), y, X=X).map)
    peers = {
        "scikit-learn": lambda tol: linear_model.LogisticRegression(
            solver="newton-cholesky", tol=tol
        ),
        "glum": lambda tol: GeneralizedLinearRegressor(
            family="binomial", alpha=1 / len(y), l1_ratio=0, gradient_tol=tol
        ),
    }
    times = {}
    for name, peer in peers.items():
        for tol in 10.0 ** -np.arange(4, 12):  # the loosest that agrees to 1e-6
            run = partial(peer(tol).fit, X, y)
            if np.allclose(run().coef_, found[1:], 0, 1e-6):
                times[name] = best(run)[0]
                break
    fastest = min(times, key=times.get)
    yield row(ours, times[fastest], fastest, 2.5, above(lambda: X.T @ X, ours, "X.T @ X"))


def _sgd_classifier(X, y, epochs, **options):
    options |= {"alpha": 1 / len(y), "max_iter": epochs, "tol": None, "random_state": 0}
    return linear_model.SGDClassifier("log_loss", **options).fit(X, y)


@on_variants
def sgd(variant):
    """To within 0.1% of the least cost, which SGDClassifier reaches only with a tuned rate."""
    X, y = _classes(variant, 1)
    fit = partial(bf.fit, L.LogisticRegression(), P.Gaussian(sd=1), y, X=X)
    exact = fit().map.to_numpy()
    goal = 1.001 * _cost(X, y, exact[0], exact[1:])
    ours, found = best(
        lambda: fit(solver=SGD(callback=lambda step: step.cost <= goal)).map.to_numpy()
    )
    assert _cost(X, y, found[0], found[1:]) <= goal

    tuned = {"learning_rate": "constant", "eta0": 0.002, "average": len(y) // 2}
    for epochs in (1, 2, 3, 4, 6, 10):
        model = _sgd_classifier(X, y, epochs, **tuned)
        if _cost(X, y, model.intercept_[0], model.coef_[0]) <= goal:
            break
    else:
        raise AssertionError("The tuned SGDClassifier did not reach the goal.")
    peer = best(partial(_sgd_classifier, X, y, epochs, **tuned))[0]
    yield row(ours, peer, "SGDClassifier, tuned by hand", 1, f"{epochs} epochs")


@on_variants
def sgd_epoch(variant):
    """One epoch at batch size 1. The peer gets the rows in our order, and ends where we do."""
    X, y = _classes(variant, 1)
    order = np.random.default_rng(0).permutation(len(y))
    options = {"alpha": 1 / len(y), "max_iter": 1, "tol": None}
    options |= {"learning_rate": "constant", "eta0": 0.002}
    peers = {
        L.LogisticRegression(): partial(linear_model.SGDClassifier, "log_loss", **options),
        L.LinearRegression(sd=1): partial(linear_model.SGDRegressor, **options),
    }
    fit = partial(bf.fit, y=y, X=X, solver=SGD(0.002, batch_size=1, max_iter=1))
    for likelihood, peer in peers.items():
        ours, found = best(lambda own=likelihood: fit(own, P.Gaussian(sd=1)).map)
        expected = peer(shuffle=False).fit(X[order], y[order])
        assert_allclose(found[1:], np.ravel(expected.coef_), rtol=0, atol=1e-9)
        yield row(ours, best(partial(peer().fit, X, y))[0], type(expected).__name__, 0.4)

    ours, found = best(lambda: fit(L.LogisticRegression(), P.Laplace(scale=1)).map, rounds=1)
    bare, expected = best(partial(_bare_lasso_epoch, X, y, order, 0.002), rounds=1)
    assert_allclose(found, expected, rtol=0, atol=1e-9)
    yield row(ours, bare, "a bare loop", 1, "under a lasso")


def _bare_lasso_epoch(X, y, order, rate):
    design = np.column_stack([np.ones(len(X)), X])
    w = np.zeros(design.shape[1])
    reach = rate / len(y) * (np.arange(len(w)) > 0)
    for i in order:
        w = w - rate * (special.expit(design[i] @ w) - y[i]) * design[i]
        w = np.sign(w) * np.maximum(abs(w) - reach, 0)
    return w


def lasso_posterior():
    import arviz
    import pymc

    X, y = _diabetes()

    def sample():
        fit = bf.fit(L.LinearRegression(sd=54), P.Laplace(scale=10), y, X=X)
        return fit.posterior, fit.diagnostics.posterior.ess

    ours, (posterior, ess) = best(sample)
    with pymc.Model():
        w = pymc.Laplace("w", 0, 10, shape=10)
        pymc.Normal("y", pymc.Flat("intercept") + X @ w, 54, observed=y)
        traces = [
            pymc.sample(2000, chains=2, cores=2, random_seed=s, progressbar=False) for s in range(3)
        ]
    peer = min(t.posterior.attrs["sampling_time"] / float(arviz.ess(t)["w"].min()) for t in traces)
    means = np.mean([t.posterior["w"].mean(("chain", "draw")) for t in traces], axis=0)
    assert_allclose((posterior.mean()[1:] - means) / posterior.sd()[1:], 0, atol=0.1)
    yield row(1000 * ours / ess, 1000 * peer, "PyMC", 50, "for 1,000 effective draws")


WORKLOADS = {
    "lasso-tall": lasso_tall,
    "lasso-wide": lasso_wide,
    "lasso-hard": lasso_hard,
    "lasso-small": lasso_small,
    "lasso-sparse": lasso_sparse,
    "lasso-cv": lasso_cv,
    "logistic": logistic,
    "sgd": sgd,
    "sgd-epoch": sgd_epoch,
    "lasso-posterior": lasso_posterior,
}
