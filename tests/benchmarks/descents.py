"""Workloads that need a solver or a sampler."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import datasets, linear_model, model_selection, preprocessing
from timing import best, correlated, row, shown

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import SGD


def sparse_truth(rows, columns, rho, true):
    rng = np.random.default_rng(0)
    X, w = correlated(rows, columns, rho, rng), np.zeros(columns)
    w[rng.choice(columns, true, replace=False)] = rng.standard_normal(true)
    signal = X @ w
    return X, signal + rng.normal(0, signal.std() / 3, rows)


def duality_gap(X, y, alpha, w):
    """As a share of the cost without any column."""
    y, fitted = y - y.mean(), X @ w
    residual = y - (fitted - fitted.mean())
    dual = residual * min(1, len(y) * alpha / abs(X.T @ residual).max())
    primal = residual @ residual / 2 + len(y) * alpha * abs(w).sum()
    return (primal - (dual @ y - dual @ dual / 2)) / (y @ y / 2)


def _lasso(X, y, share, target=None, note=""):
    import celer
    import skglm

    alpha = share * abs(X.T @ (y - y.mean())).max() / len(y)
    model = L.LinearRegression(sd=1), P.Laplace.from_penalty(alpha, n=len(y), sd=1)
    ours, found = best(lambda: bf.fit(*model, y, X=X).map)
    gap = duality_gap(X, y, alpha, found.to_numpy()[1:])
    assert gap < 1e-8
    tall = len(y) > X.shape[1] and not sparse.issparse(X)
    peers = {
        "scikit-learn": partial(linear_model.Lasso, precompute=tall, max_iter=10**5),
        "skglm": partial(skglm.Lasso, max_iter=1000),
        "celer": partial(celer.Lasso, max_iter=1000),
    }
    times = {}
    for name, peer in peers.items():
        for tol in 10.0 ** -np.arange(3, 15):  # the loosest that gets there
            run = partial(peer(alpha=alpha, tol=tol).fit, X, y)
            if duality_gap(X, y, alpha, run().coef_) < 1e-8:
                times[name] = best(run)[0]
                break
    fastest = min(times, key=times.get)
    return row(ours, times[fastest], fastest, target, f"gap {gap:.0e} {note}")


def lasso_tall():
    X, y = sparse_truth(100_000, 200, 0.6, 20)
    yield _lasso(X, y, 0.01, 1, f"floor {shown(best(lambda: X.T @ X)[0])}")


def lasso_wide():
    yield _lasso(*sparse_truth(500, 5000, 0.6, 50), 0.05, 1.5)


def lasso_hard():
    yield _lasso(*sparse_truth(1000, 10_000, 0.9, 100), 0.01, 1.5)


def _diabetes():
    X, y = datasets.load_diabetes(return_X_y=True)
    return X / X.std(0, ddof=1), y


def other_lasso():
    X, y = sparse_truth(500, 5000, 0.6, 50)
    yield _lasso(np.asfortranarray(X), y, 0.05, note="wide, Fortran order")
    X, y = _diabetes()
    X = np.delete(X, 1, axis=1)  # the powers of a binary column would tie with it
    X = preprocessing.scale(
        preprocessing.PolynomialFeatures(3, include_bias=False).fit_transform(X)
    )
    yield _lasso(X, y, 0.01, note="diabetes with cubic terms")
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 50_000), density=1e-3, format="csc", rng=rng)
    X = sparse.csc_matrix(X)
    y = X[:, :300] @ rng.standard_normal(300) + rng.normal(0, 0.1, 20_000)
    yield _lasso(X, y, 0.05, note="sparse 20,000 x 50,000")


def lasso_cv():
    problems = {"diabetes": _diabetes(), "20,000 x 200": sparse_truth(20_000, 200, 0.6, 20)}
    problems["200 x 2,000"] = sparse_truth(200, 2000, 0.6, 20)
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


def _classes(scales):
    rng = np.random.default_rng(0)
    X = correlated(200_000, 100, 0.8, rng)
    y = 1 * (rng.random(len(X)) < special.expit(X @ rng.normal(0, 0.2, 100)))
    return X * scales, y


def _cost(X, y, intercept, w):
    return (np.logaddexp(0, (1 - 2 * y) * (X @ w + intercept)).sum() + w @ w / 2) / len(y)


def logistic():
    from glum import GeneralizedLinearRegressor

    X, y = _classes(np.geomspace(0.1, 10, 100))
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
    yield row(ours, times[fastest], fastest, 2.5)


def sgd():
    X, y = _classes(1)
    fit = partial(bf.fit, L.LogisticRegression(), P.Gaussian(sd=1), y, X=X)
    exact = fit().map.to_numpy()
    goal = 1.001 * _cost(X, y, exact[0], exact[1:])
    ours, found = best(
        lambda: fit(solver=SGD(callback=lambda step: step.cost <= goal)).map.to_numpy()
    )
    assert _cost(X, y, found[0], found[1:]) <= goal

    def peer(epochs, **options):
        options |= {"alpha": 1 / len(y), "max_iter": epochs, "tol": None, "random_state": 0}
        return linear_model.SGDClassifier("log_loss", **options).fit(X, y)

    tuned = {"learning_rate": "constant", "eta0": 0.002, "average": len(y) // 2}
    for name, options in (("SGDClassifier", {}), ("SGDClassifier, tuned by hand", tuned)):
        for epochs in (1, 2, 3, 4, 6, 10, 30, 100):
            model = peer(epochs, **options)
            if reached := _cost(X, y, model.intercept_[0], model.coef_[0]) <= goal:
                break
        note = f"{epochs} epochs" + ("" if reached else ", and still short of the goal")
        yield row(
            ours,
            best(partial(peer, epochs, **options), rounds=1)[0],
            name,
            None if options else 2,
            note,
        )
    epoch = best(partial(peer, 1))[0]
    single = best(lambda: fit(solver=SGD(0.002, batch_size=1, max_iter=1)).map, rounds=1)[0]
    yield row(single, epoch, "SGDClassifier", note="one epoch at batch size 1")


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
    "other-lasso": other_lasso,
    "lasso-cv": lasso_cv,
    "logistic": logistic,
    "sgd": sgd,
    "lasso-posterior": lasso_posterior,
}
