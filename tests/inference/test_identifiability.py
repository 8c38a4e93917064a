"""Separation, collinearity and ties: what does not exist is not a number, and the rest stays."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ITERATIVE, codes
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import GD

UNIT = P.Gaussian(sd=1)


@settings(max_examples=80)
@given(seed=st.integers(0, 10**6), n=st.integers(3, 16), p=st.integers(1, 3), coarse=st.booleans())
def test_separation_is_found_exactly_when_a_linear_programme_finds_it(seed, n, p, coarse):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n, p)) if coarse else rng.normal(size=(n, p))
    y = 1 * (X.sum(1) - X.sum(1).mean() + rng.normal(size=n) > 0)
    signed = (2 * y - 1)[:, None] * np.column_stack([np.ones(n), X])
    separated = -optimize.linprog(-signed.sum(0), -signed, np.zeros(n), bounds=(-1, 1)).fun > 1e-7
    fit = bf.fit(
        L.LogisticRegression(),
        P.ByName({"intercept": UNIT}, UNIT),
        y,
        X=X * 10.0 ** rng.integers(-3, 4, p),
    )
    assert np.isinf(fit.mle).any() == separated == ("separation" in codes(fit))
    assert np.isfinite(fit.map).all()


@pytest.mark.parametrize("solver", [None, GD()])
def test_a_level_without_events_has_a_rate_of_zero_and_the_rest_keep_their_limits(solver):
    d = ITERATIVE["poisson"].data.assign(closed=lambda d: 1.0 * (d.index % 9 == 0))
    d["y"] *= d.closed == 0
    fit = bf.fit(L.PoissonRegression(), UNIT, "y", X=["a", "closed"], data=d, solver=solver)
    rest = sm.GLM(
        d.y[d.closed == 0], sm.add_constant(d.a[d.closed == 0]), sm.families.Poisson()
    ).fit(tol=1e-13)
    assert_allclose(fit.mle, [*rest.params, -np.inf], rtol=1e-7)
    assert_allclose(fit.summary(posterior=False)["mle_se"], [*rest.bse, np.nan], rtol=1e-6)
    assert_allclose(fit.predict(data=d, using="mle")[d.closed == 1], 0, atol=1e-9)


def test_separation_is_found_at_a_large_offset_and_in_many_rows():
    rng = np.random.default_rng(0)
    t = 1.6e9 + rng.uniform(0, 1000, 30_000)
    assert bf.fit(L.LogisticRegression(), UNIT, t > 1.6e9 + 400, X=t).mle.tolist() == [
        -np.inf,
        np.inf,
    ]
    X = rng.normal(size=(30_000, 8))
    X[:, 0] = np.arange(30_000) < 3
    mle = bf.fit(
        L.LogisticRegression(), UNIT, (X[:, 1] + rng.logistic(size=30_000) > 0) | (X[:, 0] > 0), X=X
    ).mle
    assert mle["x0"] == np.inf and np.isfinite(mle.drop("x0")).all()


def test_a_class_that_never_occurs_leaves_the_others_finite():
    model = ITERATIVE["softmax"]
    data = model.data.assign(y=pd.Categorical(model.data.y, [0, 1, 2, 3]))
    fit = model.fit(data=data)
    assert fit.mle["intercept[3]"] == -np.inf
    assert_allclose(fit.mle[:9], model.fit().mle, rtol=1e-6)


def test_strong_signal_is_not_taken_for_separation():
    x = np.array([-400, -300, -1, 1, -0.5, 0.5, 300, 400])
    fit = bf.fit(L.LogisticRegression(), UNIT, [0, 0, 0, 1, 1, 0, 1, 1], X=x)
    assert_allclose(
        fit.mle, sm.Logit([0, 1, 1, 0], sm.add_constant(x[2:6])).fit(disp=0).params, atol=1e-8
    )


def test_ordinary_data_does_not_pay_for_the_search(monkeypatch):
    monkeypatch.delattr("scipy.optimize.linprog")
    for name in ("logistic", "poisson", "softmax"):
        assert np.isfinite(ITERATIVE[name].fit().mle).all()


@pytest.mark.parametrize("name", ["logistic", "poisson", "huber", "lasso"])
def test_collinear_columns_are_nan_and_the_rest_predict(name):
    model = ITERATIVE[name]
    data, plain = model.data.assign(twin=2 * model.data.b), model.fit(UNIT)
    fit = model.fit(UNIT, data, X=["a", "b", "twin"])
    assert_allclose(fit.mle, [*plain.mle[:2], np.nan, np.nan], rtol=1e-6)
    assert_allclose(
        fit.summary(posterior=False)["mle_se"][:2],
        plain.summary(posterior=False)["mle_se"][:2],
        rtol=1e-6,
    )
    assert_allclose(
        fit.predict(data=data, using="mle"), plain.predict(data=data, using="mle"), rtol=1e-6
    )
    assert fit.predict(data=data.assign(twin=0.5), using="mle").isna().all()
    assert "rank_deficient" in codes(fit)


def test_under_a_flat_prior_the_identified_keep_their_classical_intervals():
    model = ITERATIVE["ridge, unknown noise"]
    data, kept = model.data.assign(zero=0.0), ["intercept", "a", "b", "noise_variance"]
    fit = model.fit(P.Flat(), data, X=["a", "b", "zero"])
    with pytest.warns(bf.FitWarning, match="'zero' is not identified"):
        table = fit.summary()
    pd.testing.assert_frame_equal(table.loc[kept], model.fit(P.Flat()).summary())
    assert table.loc["zero"].isna().all()
    assert_allclose(fit.predictive(data=data).sd(), model.fit(P.Flat()).predictive(data=data).sd())


def test_a_lasso_cannot_choose_between_identical_columns():
    model = ITERATIVE["lasso"]
    data = model.data.assign(twin=model.data.a)
    fit = model.fit(data=data, X=["a", "twin", "b"])
    with pytest.warns(bf.FitWarning, match="'a', 'twin' fit equally well"):
        assert_allclose(fit.map, model.fit().map.reindex(["intercept", "?", "?", "b"]))
    assert_allclose(fit.predict(data=data), model.fit().predict(data=data))
    assert np.isfinite(
        model.fit(P.ElasticNet(scale=0.1, sd=1), data, X=["a", "twin", "b"]).map
    ).all()


@pytest.mark.parametrize(
    ("loss", "code"),
    [
        (losses.Exponential(), "separation"),
        (losses.Hinge(), "no_unique_mode"),
        (losses.SquaredHinge(), "no_unique_mode"),
    ],
)
def test_a_loss_on_separable_data_has_no_single_minimiser(loss, code):
    fit = bf.fit(L.FromLoss(loss), UNIT, [0, 0, 0, 1, 1, 1], X=range(1, 7))
    assert not np.isfinite(fit.mle).any() and code in codes(fit) and np.isfinite(fit.map).all()


def test_a_column_that_is_not_needed_to_separate_is_not_called_infinite():
    X = np.random.default_rng(3).normal(size=(40, 3))
    found = bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), X[:, 1] > 0, X=X).mle
    assert found["x1"] == np.inf and found[["x0", "x2"]].isna().all()


def test_a_hinge_with_one_class_has_no_map():
    fit = bf.fit(L.FromLoss(bf.losses.Hinge()), P.Gaussian(sd=1), [1] * 8, X=range(8))
    with pytest.warns(bf.FitWarning, match="equally well"):
        assert np.isnan(fit.map["intercept"])


def test_a_curve_that_levels_off_has_no_posterior_under_a_flat_prior():
    model = L.NonlinearRegression(lambda x, a, k: a * np.exp(-k * x), {"a": 1, "k": 1}, sd=1)
    with pytest.warns(bf.FitWarning, match="improper"):
        assert bf.fit(model, P.Flat(), [3, 1, 0.5, 0.1], X=range(4)).posterior.mean().isna().all()


def test_a_peak_is_found_among_timestamps():
    def peak(x, height, place, width):
        return height * np.exp(-(((x - place) / width) ** 2) / 2)

    x, start = 1.6e9 + 60 * np.arange(60), {"height": 4, "place": 1.6e9 + 1680, "width": 240}
    y = peak(x, 5, 1.6e9 + 1800, 300)
    found = bf.fit(L.NonlinearRegression(peak, start, sd=0.1), P.Flat(), y, X=x).mle
    assert_allclose(found - np.array([0, 1.6e9, 0]), [5, 1800, 300], 1e-6)


def test_a_sparse_column_of_timestamps_keeps_its_digits():
    X, y = np.column_stack([1.6e9 + np.arange(8), np.arange(8) % 3 == 0]), [0, 0, 1, 1, 1, 0, 1, 0]
    model = L.LogisticRegression(), P.Gaussian(sd=1)
    halves = bf.fit(*model, y[:4], X=sparse.csr_array(X[:4])).update(
        y[4:], X=sparse.csr_array(X[4:])
    )
    expected = bf.fit(*model, y, X=X).summary(posterior=False)
    assert_allclose(halves.summary(posterior=False), expected, 1e-6)
    assert_allclose(halves.predict(X), bf.fit(*model, y, X=X).predict(X), 1e-6)
