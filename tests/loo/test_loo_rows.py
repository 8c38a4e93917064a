"""Which rows `loo` takes, and several fits at once."""

import io

import numpy as np
import pandas as pd
import pytest
from models import ALL, CONJUGATE, ITERATIVE
from scipy import sparse

import bayesfit as bf
from bayesfit import _progress, losses
from bayesfit import likelihoods as L
from bayesfit import priors as P

WITH_DENSITY = [name for name, model in ALL.items() if model.log_rows]
LINE = CONJUGATE["LinearRegression"]


def same(first, second, atol=1e-9):
    np.testing.assert_allclose(first, second, atol=atol, rtol=1e-9)


@pytest.mark.parametrize("name", WITH_DENSITY)
def test_the_rows_may_come_in_any_order_or_in_chunks(name):
    model = ALL[name]
    fit, shuffled = model.fit(), model.data.sample(frac=1, random_state=0)
    table = bf.loo(fit, data=model.data, posterior=False)
    same(bf.loo(fit, data=shuffled, posterior=False), table, 1e-6)
    same(bf.loo(fit, data=iter([shuffled[:7], shuffled[7:]]), posterior=False), table, 1e-6)


@pytest.mark.parametrize("name", WITH_DENSITY)
def test_other_rows_are_refused(name):
    model = ALL[name]
    fit, data = model.fit(), model.data
    with pytest.raises(bf.DataError, match="not the rows of the fit: there are"):
        bf.loo(fit, data=data[1:])
    used = np.hstack(list(model.roles.values()))
    for column in used:
        other = int(np.argmax(data[column] != data[column][0]))
        changed = data.copy()
        changed.loc[0, column] = data[column][other] if other else data[column][0] + 1
        with pytest.raises(bf.DataError, match="not the rows of the fit"):
            bf.loo(fit, data=changed)


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.PoissonRegression()], ids=repr)
def test_one_cell_among_many_far_from_zero_is_noticed(likelihood):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(5000, 8)) + np.array([0, 0, 0, 1e7, 0, 0, 0, 2020]),
        rng.poisson(3, 5000),
    )
    fit = bf.fit(likelihood, P.Gaussian(sd=1), y, X=X)
    assert np.isfinite(bf.loo(fit, y[::-1], X=X[::-1], posterior=False)).all(axis=None)
    changed = X.copy()
    changed[17, 5] += 0.1
    for other_y, other_X in ((y, changed), (y[::-1], X)):
        with pytest.raises(bf.DataError, match="some values differ or are paired otherwise"):
            bf.loo(fit, other_y, X=other_X)


def test_other_groups_are_refused():
    fit = bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 0, 1, 1], by=list("aabb"))
    for by, reason in (("aabc", "no group 'c'"), ("aaab", "groups differ"), ("bbaa", "values")):
        with pytest.raises(bf.DataError, match=reason):
            bf.loo(fit, [1, 0, 1, 1], by=list(by))


def test_a_fit_without_rows_asks_for_them():
    with pytest.raises(bf.ModelError, match=r"loo\(fit, data=frame\)"):
        bf.loo(LINE.fit())
    with pytest.raises(bf.ModelError, match=r"loo\(fit, y, trials=\.\.\.\)"):
        bf.loo(bf.fit(L.Binomial(), P.Flat(), [1, 2], trials=5))


def test_a_fit_that_kept_its_rows_needs_none():
    model = ITERATIVE["logistic with trials"]
    fit = model.fit()
    same(bf.loo(fit, posterior=False), bf.loo(fit, data=model.data, posterior=False), 1e-6)


def test_updated_merged_and_loaded_fits(tmp_path):
    table = bf.loo(LINE.fit(), data=LINE.data)
    first, second = LINE.data[:10], LINE.data[10:]
    LINE.fit().save(tmp_path / "fit.json")
    for fit in (
        LINE.fit(data=first).update(data=second),
        LINE.fit(data=first).merge(LINE.fit(data=second)),
        bf.load(tmp_path / "fit.json"),
        LINE.fit(solver=bf.optimize.GD()),
    ):
        same(bf.loo(fit, data=LINE.data), table, 1e-7)


def test_dropped_rows_empty_levels_and_sparse_columns():
    data = LINE.data.assign(g=pd.Categorical(list("pq") * 12, list("opq")))
    gappy = pd.concat([data, data[:2].assign(a=np.nan)], ignore_index=True)
    likelihood, prior = L.LinearRegression(sd=1), P.Gaussian(sd=1)
    fit = bf.fit(likelihood, prior, formula="y ~ a + g", data=gappy, missing="drop")
    X = sparse.csr_array(np.column_stack([data.a, data.g == "q"]))
    same(bf.loo(fit, data=gappy), bf.loo(bf.fit(likelihood, prior, data.y, X=X)), 1e-7)


def test_categories_in_another_order_than_the_priors():
    y, prior = list("ccabca"), P.Dirichlet({"z": 1, "c": 2, "b": 3, "a": 4})
    table = bf.loo(bf.fit(L.Categorical(), prior, y), y)
    expected = 3 * np.log(4 / 15) + 2 * np.log(5 / 15) + np.log(3 / 15)
    assert table["elpd"]["posterior"] == pytest.approx(expected)


def test_a_prior_that_differs_by_group():
    y, by = [1, 0, 1, 1, 0, 0], list("aaabbb")
    prior = P.Beta({"b": 5, "a": 2}, {"b": 3, "a": 4})
    apart = [
        bf.loo(bf.fit(L.Bernoulli(), own, rows), rows)["elpd"]
        for own, rows in ((P.Beta(2, 4), y[:3]), (P.Beta(5, 3), y[3:]))
    ]
    same(bf.loo(bf.fit(L.Bernoulli(), prior, y, by=by), y, by=by)["elpd"], sum(apart))


def test_groups_without_a_closed_form_add_up():
    model = ITERATIVE["poisson"]
    data = model.data[:40].assign(g=np.arange(40) % 2)
    apart = [bf.loo(model.fit(data=rows)) for _, rows in data.groupby("g")]
    together = bf.loo(model.fit(data=data, by="g"))
    same(together["elpd"], sum(own["elpd"] for own in apart), together["se"].min() / 10)


def test_several_fits_are_paired_row_by_row():
    data = LINE.data
    fits = {
        name: bf.fit(L.LinearRegression(), P.Flat(), formula=f"y ~ {name}", data=data)
        for name in ("b", "a + b")
    }
    table = bf.loo(fits, data=data)
    assert table.index.names == ["model", "estimator"]
    assert table["elpd"].idxmax() == ("a + b", "posterior")

    def scores(fit):
        refits = (fit_without(fit, i).predictive(data=data[i : i + 1]) for i in range(24))
        return np.array([own.logpdf(y).item() for own, y in zip(refits, data.y)])

    def fit_without(name, i):
        return bf.fit(L.LinearRegression(), P.Flat(), formula=f"y ~ {name}", data=data.drop(i))

    differences = scores("b") - scores("a + b")
    expected = differences.sum(), differences.std(ddof=1) * np.sqrt(24)
    same(table.loc[("b", "posterior"), ["diff", "diff_se"]], expected)


def test_fits_of_other_likelihoods_and_inputs():
    data = pd.DataFrame({"y": [1, 3, 0, 2, 4, 2], "t": [1, 2, 1, 2, 3, 1], "g": list("aaabbb")})
    fits = {
        "rate": bf.fit(L.Poisson(), P.Flat(), data.y, exposure=data.t),
        "groups": bf.fit(L.Poisson(), P.Flat(), data.y, by=data.g),
        "regression": bf.fit(L.PoissonRegression(), P.Flat(), data.y, exposure=data.t),
    }
    elpd = bf.loo(fits, data.y, exposure=data.t, by=data.g)["elpd"]
    assert elpd["regression", "mle"] == pytest.approx(elpd["rate", "mle"], abs=0.05)


def test_fits_that_cannot_be_compared_are_refused():
    data = pd.DataFrame({"y": [1, 3, 1, 2, 4, 2], "x": range(6)})

    def fit(likelihood, formula="y ~ x", rows=data):
        return bf.fit(likelihood, P.Flat(), formula=formula, data=rows)

    counts, line = fit(L.PoissonRegression()), fit(L.LinearRegression())
    with pytest.raises(bf.ModelError, match="cannot be compared with a density"):
        bf.loo({"counts": counts, "line": line}, data=data)
    with pytest.raises(bf.DataError, match="other responses"):
        bf.loo({"y": line, "log": fit(L.LinearRegression(), "log(y) ~ x")}, data=data)
    with pytest.raises(bf.DataError, match="another order"):
        bf.loo({"a": counts, "b": fit(L.PoissonRegression(), rows=data[::-1])})
    with pytest.raises(bf.DataError, match="6 and 5 observations"):
        bf.loo({"a": counts, "b": fit(L.PoissonRegression(), rows=data[1:])})
    with pytest.raises(bf.ModelError, match="minimises a loss"):
        bf.loo(fit(L.FromLoss(losses.Huber())))
    with pytest.raises(bf.ModelError, match="several by name"):
        bf.loo([counts, line])


def test_the_inputs_are_not_changed():
    model = ITERATIVE["poisson"]
    fit, data = model.fit(), model.data.copy()
    before = fit.summary(posterior=False)
    bf.loo(fit, data=data, posterior=False)
    pd.testing.assert_frame_equal(data, model.data)
    pd.testing.assert_frame_equal(fit.with_prior(fit.prior).summary(posterior=False), before)


def test_long_work_shows_progress(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(_progress, "DELAY", 0)
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    bf.loo(bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), [1, 0, 9, 2], X=[0, 1, 2, 3]))
    bf.risk(L.Gaussian(), P.Gaussian(sd=1), {"mean": 0, "variance": 1}, n=5, samples=3)
    assert "refits of the map" in terminal.getvalue() and "samples" in terminal.getvalue()


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.LogisticRegression()], ids=repr)
def test_a_fit_of_mostly_zeros_knows_its_own_rows(likelihood):
    X = sparse.csr_array(np.eye(10)[np.arange(60) % 10])
    y = np.random.default_rng(0).integers(0, 2, 60)
    fit = bf.fit(likelihood, P.Gaussian(sd=1), y, X=X)
    kept = bf.loo(fit, posterior=False)
    same(bf.loo(fit, y, X=X, posterior=False), kept)
    same(bf.loo(fit, y, X=X.toarray(), posterior=False), kept, 1e-6)
    with pytest.raises(bf.DataError, match="not the rows of the fit"):
        bf.loo(fit, y[::-1], X=X)


def test_fits_whose_equal_responses_belong_to_other_rows_are_not_paired():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=30), "z": rng.normal(size=30), "y": [0, 1] * 15})
    fits = {
        key: bf.fit(
            L.LogisticRegression(), P.Weak(), formula="y ~ x", data=data.sort_values(["y", key])
        )
        for key in "xz"
    }
    with pytest.raises(bf.DataError, match="different orders"):
        bf.loo(fits, posterior=False)
    by_model = bf.loo(fits, data=data, posterior=False)["diff_se"]
    same(by_model["x"], by_model["z"], 1e-6)
