"""How time and memory grow, in one process and on a Dask cluster; and digits on NIST's sets."""

import json
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import multilevel
import numpy as np
import pandas as pd
import waits
from closed_forms import skewed_rows
from numpy.random import Generator
from numpy.testing import assert_allclose
from timing import Variant, best, shown

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

NIST = Path(__file__).resolve().parents[3] / "shared" / "data" / "nist"


def _summary(*model, **inputs):
    return bf.fit(*model, **inputs).summary()


def _regression(likelihood, draw, prior, columns=10, posterior=False):
    def job(rows):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((rows, columns))
        y = draw(rng, X @ rng.normal(0, columns**-0.5, columns))
        return lambda: bf.fit(likelihood, prior, y, X=X).summary(posterior=posterior)

    return job


def _groups(rows):
    return partial(
        _summary, L.Bernoulli(), P.Beta(2, 8), "y", by="g", data=skewed_rows(rows, rows // 10)
    )


def _share_of(job, usual):
    """A job of `waits`, with so many groups or rows in the place of its `usual` number."""
    return lambda size: job(Variant(0, size / usual, "C"))


def _mixed(likelihood, formula, rows):
    data = multilevel.slopes(0, rows, rows // 20).eval("high = y > 1")
    return partial(_summary, likelihood, multilevel.DEFAULTS, formula=formula, data=data)


def _pooled(groups):
    return partial(multilevel.pooled, P.Hierarchical(P.Beta), *multilevel.rates(0, groups))


FAMILIES = {
    L.LogisticRegression(): lambda rng, eta: rng.logistic(eta) > 0,
    L.NegativeBinomialRegression(): lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta))),
    L.StudentTRegression(): lambda rng, eta: eta + rng.standard_t(4, len(eta)),
    L.GammaRegression(): lambda rng, eta: rng.gamma(2, np.exp(eta)),
    L.WeibullRegression(): lambda rng, eta: np.exp(eta) * rng.weibull(2, len(eta)),
    L.LogNormalRegression(): lambda rng, eta: rng.lognormal(eta),
    L.OrdinalRegression(): lambda rng, eta: np.searchsorted([-1, 0, 1], rng.logistic(eta)),
}
LINEAR = _regression(L.LinearRegression(sd=1), Generator.normal, P.Gaussian(sd=1), 100, True)
GROWING = {
    "linear, rows": (LINEAR, 100_000),
    "Bernoulli groups, rows": (_groups, 10**6),
    **{
        f"{own!r}, rows": (_regression(own, draw, P.Weak()), 50_000)
        for own, draw in FAMILIES.items()
    },
    "linear mixed, rows": (partial(_mixed, L.LinearRegression(), multilevel.SLOPES), 100_000),
    "logistic mixed, rows": (
        partial(_mixed, L.LogisticRegression(), "high ~ x + w + (1 | g)"),
        4000,
    ),
    "Hierarchical(Beta), groups": (_pooled, 100_000),
    "logistic by group, groups": (_share_of(waits.grouped_summary, 1000), 100),
    "Laplace means, groups": (_share_of(waits.laplace_means, 1000), 1000),
    "rank_groups, groups": (_share_of(waits.ranks, 10_000), 5000),
    "binomial intervals, groups": (_share_of(waits.binomial_intervals, 10_000), 10_000),
    "Poisson intervals, rows": (_share_of(waits.poisson_intervals, 2000), 2000),
}
"""By name, what makes a job of some size, and the smaller size."""
MOST_GROWTH = 12


def _time_and_memory(run):
    """The memory is the most that is held at once, on top of the data."""
    seconds = best(run, rounds=2)[0]
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def growth():
    for name, (job, size) in GROWING.items():
        small, large = _time_and_memory(job(size)), _time_and_memory(job(10 * size))
        verdict = "met" if (large <= MOST_GROWTH * small).all() else "MISSED"
        in_time, in_memory = large / small
        yield (
            f"{name} from {size:,} to {10 * size:,}: {shown(small[0])} to {shown(large[0])}, "
            f"{in_time:.1f}x; {small[1]:.3g} to {large[1]:.3g} MB, {in_memory:.1f}x "
            f"(limit {MOST_GROWTH}: {verdict})"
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
