"""Cross-validation's memory, its time on small Dask frames, and paths under heavy-tailed priors."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from timing import best, correlated, row, shown

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

SEEDS = (0, 1)


def _regression(rows, columns, seed):
    rng = np.random.default_rng(seed)
    X = correlated(rows, columns, 0.6, rng)
    return X, X[:, :3] @ [2, -1, 0.5] + rng.standard_normal(rows)


def _peak_memory(function):
    tracemalloc.start()
    result = function()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak, result


def _peers_score(is_linear, X, y, folds):
    """At a strength of 1 for all the rows, which a training set gets its share of."""
    scores = []
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        if is_linear:
            model = Ridge(train.mean() * len(y), tol=1e-12).fit(X[train], y[train])
            scores.append(mean_squared_error(y[test], model.predict(X[test])))
        else:
            model = LogisticRegression(C=1 / train.mean(), solver="newton-cholesky", tol=1e-12)
            model.fit(X[train], y[train])
            scores.append(log_loss(y[test], model.predict_proba(X[test])))
    return np.mean(scores)


def cv_memory():
    for seed in SEEDS:
        X, y = _regression(2000, 20, seed)
        scattered = sparse.random_array((1000, 1500), density=0.01, format="csr", rng=seed)
        problems = {
            "10,000 x 100": (L.LinearRegression(sd=1), *_regression(10_000, 100, seed)),
            "200 x 1,000": (L.LinearRegression(sd=1), *_regression(200, 1000, seed)),
            "sparse 1,000 x 1,500": (L.LinearRegression(sd=1), scattered, y[:1000]),
            "logistic 2,000 x 20": (L.LogisticRegression(), X, 1 * (y > 0)),
        }
        for name, (likelihood, X, y) in problems.items():
            # The prior's precision is the peer's penalty.
            prior = P.Gaussian(sd=len(y) ** -0.5 if likelihood.is_linear else 1)
            tune = partial(bf.tune, likelihood, prior, y, X=X, grid=[1])
            tune(folds=2)
            folds = {count: np.arange(len(y)) % count for count in (5, 20, 100)}
            peaks, tunings = zip(
                *(_peak_memory(partial(tune, folds=own)) for own in folds.values())
            )
            expected = _peers_score(likelihood.is_linear, X, y, folds[20])
            assert_allclose(tunings[1].scores["score"], expected, 1e-7)
            sizes = ", ".join(f"{peak / 1e6:.1f}" for peak in peaks)
            yield f"{name}, seed {seed}: {sizes} MB at 5, 20 and 100 folds"


def _on_dask(scheduler):
    import dask.dataframe as dd

    def scores(likelihood, y, data):
        return bf.tune(likelihood, P.Gaussian, y, X=["a", "b", "c"], data=data).scores["score"]

    for seed in SEEDS:
        X, y = _regression(400, 3, seed)
        counts = np.random.default_rng(seed).poisson(np.exp(y / 4))
        frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(won=y > 0, count=counts)
        partitioned = dd.from_pandas(frame, npartitions=4)
        for likelihood, name in ((L.LogisticRegression(), "won"), (L.PoissonRegression(), "count")):
            ours, found = best(partial(scores, likelihood, name, partitioned), rounds=1)
            local, expected = best(partial(scores, likelihood, name, frame), rounds=1)
            assert_allclose(found, expected, 1e-7)
            note = f"{likelihood!r}, {scheduler}, seed {seed}"
            yield row(ours, local, "our own on pandas", note=note)


def cv_dask():
    from distributed import Client, LocalCluster

    yield from _on_dask("threads")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster, Client(cluster):
        yield from _on_dask("cluster")


def heavy_path():
    """A path at one strength is a whole fit, so that is the peer. Every fourth strength has one."""
    for seed, shape, prior in zip(
        SEEDS, [(450, 10), (50, 5)], [P.StudentT(3, scale=1), P.Cauchy(scale=0.1)]
    ):
        X, y = _regression(*shape, seed)
        for likelihood in (L.LinearRegression(sd=1), L.LinearRegression(), L.LogisticRegression()):
            response = y if likelihood.is_linear else y > 0
            fit = bf.fit(likelihood, prior, response, X=X)
            ours, path = best(partial(bf.path, fit), rounds=1)
            checked = path[1::4]
            start = time.perf_counter()
            expected = pd.concat([bf.path(fit, [k]) for k in checked.index])
            separately = (time.perf_counter() - start) * len(path) / len(checked)
            assert_allclose(checked, expected, 1e-5, 1e-6)

            start = time.perf_counter()
            tuning = bf.tune(likelihood, prior, response, X=X)
            of_tuning = shown(time.perf_counter() - start)
            assert np.isfinite(tuning.scores["score"]).all()
            note = f"{likelihood!r}, {prior!r}, {shape[0]} x {shape[1]}; tune takes {of_tuning}"
            yield row(ours, separately, "a fit at each strength", note=note)


WORKLOADS = {"cv-memory": cv_memory, "cv-dask": cv_dask, "heavy-path": heavy_path}
