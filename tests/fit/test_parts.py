"""Chunks, Dask partitions and saved steps all equal one fit."""

import os
import signal
import tracemalloc
from itertools import pairwise

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ALL, CONJUGATE, ITERATIVE, quick_summary
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import SGD

cuts = st.lists(st.integers(0, 24), max_size=4)
rng = np.random.default_rng(0)
LATE = pd.DataFrame({"x": rng.normal(size=300), "g": np.repeat(list("mza"), 100)})
LATE["y"] = rng.poisson(np.exp(LATE.x / 2))
LATE["won"] = 1 * (LATE.y > 0)
LATE["kind"] = np.minimum(LATE.y, np.repeat([1, 2, 2], 100))


def split(data, cuts):
    return [data[a:b] for a, b in pairwise([0, *sorted(cuts), len(data)])]


def partitioned(parts):
    return dd.from_delayed(
        [dask.delayed(part) for part in parts], meta=parts[0][:0], verify_meta=False
    )


def assert_same(fit, expected, rtol=1e-7):
    assert [*quick_summary(fit).index] == [*quick_summary(expected).index]
    assert_allclose(quick_summary(fit), quick_summary(expected), rtol, 1e-8)


@pytest.mark.parametrize("name", [*CONJUGATE, "lasso"])
@settings(max_examples=2)
@given(cuts)
def test_any_split_equals_one_fit(tmp_path_factory, name, cuts):
    model, path = ALL[name], tmp_path_factory.mktemp("fit") / "fit.json"
    data = model.data.assign(g=np.arange(24) // 12)
    parts, whole = split(data, cuts), model.fit(data=data, by="g")
    stepped = model.fit(data=parts[0], by="g")
    for part in parts[1:]:
        stepped.save(path)
        stepped = bf.load(path).update(data=part)
    for fit in (
        model.fit(data=iter(parts), by="g"),
        model.fit(data=partitioned(parts), by="g"),
        stepped,
    ):
        assert_same(fit, whole)
        assert name == "lasso" or fit.log_evidence == pytest.approx(whole.log_evidence)


@pytest.mark.parametrize("likelihood", [L.Gaussian(), L.LinearRegression()])
@settings(max_examples=5)
@given(cuts)
def test_a_split_keeps_its_digits_at_an_offset_of_a_billion(tmp_path_factory, likelihood, cuts):
    near = (CONJUGATE["LinearRegression"].data * 1024).round() / 1024
    roles = {"y": "y", "X": ["a", "b"] if isinstance(likelihood, L.LinearRegression) else None}
    parts, path = split(near + 1e9, cuts), tmp_path_factory.mktemp("fit") / "fit.json"
    bf.fit(likelihood, P.Flat(), data=parts[0], **roles).save(path)
    fits = [
        bf.fit(likelihood, P.Flat(), data=data, **roles)
        for data in (iter(parts), partitioned(parts))
    ]
    for fit in [*fits, bf.load(path).update(data=parts[1:] or parts[0][:0])]:
        assert_allclose(
            fit.summary()[1:], bf.fit(likelihood, P.Flat(), data=near, **roles).summary()[1:], 1e-10
        )


@pytest.mark.parametrize("source", [iter, partitioned])
@pytest.mark.parametrize("terms", ["x + g", "x * g", "0 + g", ".", "np.exp(x) + C(kind)"])
def test_levels_may_first_appear_late(source, terms):
    model = L.LinearRegression(), P.Flat()
    fit = bf.fit(*model, formula=f"y ~ {terms}", data=source(split(LATE, [0, 50, 50, 150, 250])))
    whole = bf.fit(*model, formula=f"y ~ {terms}", data=LATE)
    assert_same(fit, whole)
    assert_allclose(fit.predict(data=LATE[::70]), whole.predict(data=LATE[::70]), atol=1e-9)


@pytest.mark.parametrize("source", [iter, partitioned])
@pytest.mark.parametrize("term", ["center(x)", "bs(x, df=4)"])
def test_a_transform_that_needs_all_the_data_is_refused_by_name(source, term):
    with pytest.raises(bf.ModelError, match=term[:2]):
        bf.fit(
            L.LinearRegression(), P.Flat(), formula=f"y ~ {term}", data=source(split(LATE, [99]))
        )


@pytest.mark.parametrize("source", [iter, partitioned])
def test_a_bad_row_is_named_by_its_place_in_the_whole_input(source):
    data = LATE.assign(y=LATE.y.mask(LATE.index.isin([170, 290]), -1))
    parts = [part.reset_index(drop=True) for part in split(data, [100, 100, 200])]
    with pytest.raises(bf.DataError, match="-1 in row 170"):
        bf.fit(L.Poisson(), P.Flat(), "y", data=source(parts))


@pytest.mark.parametrize("source", [iter, partitioned])
def test_tuning_takes_the_same_sources(source):
    for model, options in [
        ((L.Poisson(), P.Gamma), {"y": "y", "by": ["g", "kind"]}),
        ((L.LinearRegression(), P.Gaussian), {"formula": "y ~ x + g"}),
        ((L.LinearRegression(), P.Laplace), {"formula": "y ~ x + g"}),
    ]:
        found = bf.tune(*model, data=source(split(LATE, [7, 7, 160])), **options)
        assert_same(found.fit, bf.tune(*model, data=LATE, **options).fit)


def test_cross_validation_scores_rows_where_they_are():
    options = {"formula": "won ~ x + g", "grid": [1], "folds": 2, "score": losses.Hinge()}
    found, expected = (
        bf.tune(L.LogisticRegression(), P.Gaussian, data=data, **options).scores["score"]
        for data in (partitioned(split(LATE, [160])), LATE)
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("source", [iter, partitioned])
def test_the_limit_on_a_formulas_matrix_is_not_one_on_the_rows_in_all(source, tmp_path):
    model, options = (L.LinearRegression(), P.Flat()), {"formula": "y ~ x * g", "frequency": 10**8}
    bf.fit(*model, data=source(split(LATE, [150])), **options).save(tmp_path / "fit.json")
    assert_same(bf.load(tmp_path / "fit.json"), bf.fit(*model, data=LATE, **options))


def test_what_must_reread_rows_says_what_it_needs():
    model = ITERATIVE["logistic"]
    with pytest.raises(bf.ModelError, match="DataFrame or a Dask"):
        model.fit(data=iter(split(model.data, [40])))
    with pytest.raises(bf.ModelError, match="SGD"):
        model.fit(data=partitioned(split(model.data, [40])), solver=SGD())


def test_chunks_take_constant_memory():
    def peak(count):
        chunks = (
            pd.DataFrame(rng.normal(size=(5000, 3)), columns=list("aby")) for _ in range(count)
        )
        tracemalloc.start()
        fit = bf.fit(L.LinearRegression(sd=1), P.Laplace(scale=1), "y", X=["a", "b"], data=chunks)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert fit.n == 5000 * count
        return used

    assert peak(60) < 1.5 * peak(6)


@pytest.mark.slow
def test_a_real_cluster_gives_the_same_answers_even_when_a_worker_dies(tmp_path):
    def die_once(frame):  # local, so that it travels whole: a worker cannot import the tests
        if frame.index[0] == 200 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    models = [
        (L.LinearRegression(sd=1), {"formula": "y ~ x + g"}),
        (L.PoissonRegression(), {"formula": "y ~ x + g"}),
        (L.SoftmaxRegression(), {"formula": "kind ~ x"}),
        (L.LogisticRegression(), {"formula": "won ~ x", "frequency": 500}),
    ]
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        data = dd.from_pandas(LATE, npartitions=3)
        data = data.map_partitions(die_once, meta=data._meta)
        fits = [
            bf.fit(likelihood, P.Gaussian(sd=1), data=data, **roles) for likelihood, roles in models
        ]
        assert (tmp_path / "died").exists()
        assert np.isfinite(fits[1].map).all()
        client.restart_workers([*client.scheduler_info()["workers"]][:1])  # with rows in its memory
        local = [
            bf.fit(likelihood, P.Gaussian(sd=1), data=LATE, **roles) for likelihood, roles in models
        ]
        for fit, expected in zip(fits, local):
            assert_same(fit, expected, 1e-6)
        assert_allclose(fits[3].summary(), local[3].summary(), 1e-6)
        assert fits[3].diagnostics.posterior.method == "normal approximation"
        with pytest.raises(bf.ModelError, match="stay on the workers"):
            fits[3].save(tmp_path / "fit.json", include_rows=True)
    copied, more = cloudpickle.loads(cloudpickle.dumps(fits[3])), {"data": LATE, "frequency": 500}
    later = copied.with_prior(P.Flat()).update(**more)
    assert_same(later, local[3].with_prior(P.Flat()).update(**more), 1e-6)
