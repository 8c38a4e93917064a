"""How time and memory grow, in one process and on a Dask cluster; and digits on NIST's sets."""

import json
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from closed_forms import skewed_rows
from numpy.testing import assert_allclose
from timing import best, shown

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

NIST = Path(__file__).resolve().parents[3] / "shared" / "data" / "nist"


def _summary(*model, **inputs):
    return bf.fit(*model, **inputs).summary()


def growth():
    rng, times = np.random.default_rng(0), {"linear": [], "groups": []}
    for size in (10**5, 10**6):
        X, y = rng.standard_normal((size, 100)), rng.standard_normal(size)
        fit = partial(_summary, L.LinearRegression(sd=1), P.Gaussian(sd=1), y, X=X)
        times["linear"].append(best(fit)[0])
        tracemalloc.start()
        fit()
        share = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
        yield f"linear, {size:,} x 100: {share:.1%} of X on top of X (limit 25%)"
        data = skewed_rows(10 * size, size)
        times["groups"].append(
            best(partial(_summary, L.Bernoulli(), P.Beta(2, 8), "y", by="g", data=data))[0]
        )
    for name, (small, large) in times.items():
        yield (
            f"{name}: {shown(small)} to {shown(large)} at ten times the size, "
            f"{large / small:.1f}x (limit 12)"
        )


def _grouped_part(rng):
    keys = rng.integers(0, 100_000, 10**6)
    return pd.DataFrame({"g": keys, "y": rng.random(10**6) < 0.1 + keys % 2 / 2})


def _regression_part(rng):
    frame = pd.DataFrame(rng.standard_normal((250_000, 20))).add_prefix("x")
    return frame.assign(y=frame.sum(axis=1) + rng.standard_normal(len(frame)))


def _peak():
    """The most memory that this process has held, in GB, as Linux reports it."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def parquet():
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    jobs = {
        "100,000 groups": (
            _grouped_part,
            (10, 100),
            (L.Bernoulli(), P.Beta(1, 1), "y"),
            {"by": "g"},
        ),
        "regression on 20 columns": (
            _regression_part,
            (8, 80),
            (L.LinearRegression(sd=1), P.Gaussian(sd=1), "y"),
            {"X": [f"x{j}" for j in range(20)]},
        ),
    }
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "host": "127.0.0.1"}
    options |= {"dashboard_address": "127.0.0.1:0"}
    for name, (part, counts, model, roles) in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{j}.parquet" for j in range(max(counts))]
            for j, path in enumerate(paths):
                part(np.random.default_rng(j)).to_parquet(path)
            for count in counts:
                with LocalCluster(**options) as cluster, Client(cluster) as client:
                    _summary(*model, data=dd.read_parquet(paths[:2]), **roles)
                    start = time.perf_counter()
                    fit = bf.fit(*model, data=dd.read_parquet(paths[:count]), **roles)
                    table, seconds = fit.summary(), time.perf_counter() - start
                    peak = max(client.run(_peak).values())
                chunks = map(pd.read_parquet, paths[:count])
                assert_allclose(table, _summary(*model, data=chunks, **roles), 1e-8)
                yield (
                    f"{name}, {fit.n:,} rows: {shown(seconds)}, {peak:.2f} GB a worker at the peak"
                )


def nist():
    import statsmodels.api as sm
    from sklearn.linear_model import LinearRegression

    if not NIST.is_dir():
        yield "skipped: NIST's sets are not in ../shared/data/nist"
        return
    for name, certified in json.loads((NIST / "certified.json").read_text()).items():
        if "coef" not in certified:
            continue
        data, intercept = pd.read_csv(NIST / f"{name}.csv"), certified["intercept"]
        X, y = data.drop(columns="y").to_numpy(float), data["y"].to_numpy(float)
        X = X ** np.arange(1, certified["degree"] + 1) if X.shape[1] == 1 else X
        peer = LinearRegression(fit_intercept=intercept).fit(X, y)
        found = {
            "bayesfit": bf.fit(L.LinearRegression(1, intercept), P.Flat(), y, X=X).mle,
            "scikit-learn": np.append([peer.intercept_] * intercept, peer.coef_),
            "statsmodels": sm.OLS(y, sm.add_constant(X) if intercept else X).fit().params,
        }
        exact = np.array(certified["coef"], float)
        errors = {k: np.clip(np.max(abs(v / exact - 1)), 1e-15, 1) for k, v in found.items()}
        yield f"{name}: " + ", ".join(f"{k} {abs(np.log10(e)):.1f}" for k, e in errors.items())


WORKLOADS = {"growth": growth, "parquet": parquet, "nist": nist}
