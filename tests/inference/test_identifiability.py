"""Separation, collinearity and ties: what does not exist is not a number, and the rest stays."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ITERATIVE, codes
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

import bayesfit as bf
from bayesfit import families, losses
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD
from bayesfit.parameters import SCALE, Parameter

UNIT = P.Gaussian(sd=1)


@settings(max_examples=80)
@given(seed=st.integers(0, 10**6), n=st.integers(3, 16), p=st.integers(1, 3), coarse=st.booleans())
def test_separation_is_found_exactly_when_a_linear_programme_finds_it(seed, n, p, coarse):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n, p)) if coarse else rng.normal(size=(n, p))
    y = 1 * (X.sum(1) - X.sum(1).mean() + rng.normal(size=n) > 0)
    # The most that the margins can grow in all, if none may fall.
    margins = (2 * y - 1)[:, None] * np.column_stack([np.ones(n), X])
    growth = -optimize.linprog(-margins.sum(0), -margins, np.zeros(n), bounds=(-1, 1)).fun
    separated = growth > 1e-7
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
    others = d[d.closed == 0]
    rest = sm.GLM(others.y, sm.add_constant(others.a), sm.families.Poisson()).fit(tol=1e-13)
    assert_allclose(fit.mle, [*rest.params, -np.inf], rtol=1e-7)
    assert_allclose(fit.summary(posterior=False)["mle_se"], [*rest.bse, np.nan], rtol=1e-6)
    assert_allclose(fit.predict(data=d, using="mle")[d.closed == 1], 0, atol=1e-9)


def test_separation_is_found_at_a_large_offset_and_in_many_rows():
    rng = np.random.default_rng(0)
    t = 1.6e9 + rng.uniform(0, 1000, 30_000)
    mle = bf.fit(L.LogisticRegression(), UNIT, t > 1.6e9 + 400, X=t).mle
    assert mle.tolist() == [-np.inf, np.inf]

    X = rng.normal(size=(30_000, 8))
    X[:, 0] = np.arange(30_000) < 3
    y = (X[:, 1] + rng.logistic(size=30_000) > 0) | (X[:, 0] > 0)
    mle = bf.fit(L.LogisticRegression(), UNIT, y, X=X).mle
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
    middle_rows = sm.Logit([0, 1, 1, 0], sm.add_constant(x[2:6])).fit(disp=0)
    assert_allclose(fit.mle, middle_rows.params, atol=1e-8)


def test_ordinary_data_does_not_pay_for_the_search(monkeypatch):
    monkeypatch.delattr("scipy.optimize.linprog")
    for name in ("logistic", "poisson", "softmax"):
        assert np.isfinite(ITERATIVE[name].fit().mle).all()


@pytest.mark.parametrize("name", ["logistic", "poisson", "huber", "lasso"])
def test_collinear_columns_are_nan_and_the_rest_predict(name):
    model = ITERATIVE[name]
    data = model.data.assign(twin=2 * model.data.b)
    plain = model.fit(UNIT)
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
    data = model.data.assign(zero=0.0)
    kept = ["intercept", "a", "b", "noise_variance"]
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
    elastic_net = model.fit(P.ElasticNet(scale=0.1, sd=1), data, X=["a", "twin", "b"])
    assert np.isfinite(elastic_net.map).all()


@pytest.mark.parametrize(
    ("loss", "code"),
    [
        (losses.Exponential(), "separation"),
        (losses.Hinge(), "no_unique_mode"),
        (losses.SquaredHinge(), "no_unique_mode"),
    ],
)
def test_a_loss_on_separable_data_has_no_single_minimiser(loss, code):
    fit = bf.fit(L.FromLoss(loss), P.Gaussian(sd=2), [0, 0, 0, 1, 1, 1], X=range(1, 7))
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

    x = 1.6e9 + 60 * np.arange(60)
    start = {"height": 4, "place": 1.6e9 + 1680, "width": 240}
    y = peak(x, 5, 1.6e9 + 1800, 300)
    found = bf.fit(L.NonlinearRegression(peak, start, sd=0.1), P.Flat(), y, X=x).mle
    assert_allclose(found - np.array([0, 1.6e9, 0]), [5, 1800, 300], 1e-6)


def test_a_sparse_column_of_timestamps_keeps_its_digits():
    X = np.column_stack([1.6e9 + np.arange(8), np.arange(8) % 3 == 0])
    y = [0, 0, 1, 1, 1, 0, 1, 0]
    model = L.LogisticRegression(), P.Gaussian(sd=1)
    first_half = bf.fit(*model, y[:4], X=sparse.csr_array(X[:4]))
    halves = first_half.update(y[4:], X=sparse.csr_array(X[4:]))
    expected = bf.fit(*model, y, X=X).summary(posterior=False)
    assert_allclose(halves.summary(posterior=False), expected, 1e-6)
    assert_allclose(halves.predict(X), bf.fit(*model, y, X=X).predict(X), 1e-6)


# Families that a user writes with `logpdf` alone


class Probit(families.Family):
    response = "binary"

    def logpdf(self, y, eta):
        return special.log_ndtr((2 * y - 1) * eta)


class Cloglog(families.Family):
    response = "binary"
    log_concave = True

    def logpdf(self, y, eta):
        return np.where(y > 0, np.log(-np.expm1(-np.exp(eta))), -np.exp(eta))


class NegativeBinomial(families.Family):
    auxiliary = (Parameter("size", SCALE),)
    log_concave = True

    def logpdf(self, y, eta, size):
        log_odds = eta - np.log(size)
        ways = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
        return ways + y * special.log_expit(log_odds) + size * special.log_expit(-log_odds)


def assert_same_gaps(fit, built_in):
    """The same coefficients are infinite or NaN, and the notes on that are the same."""

    def gaps(mle):
        return mle.where(~np.isfinite(mle), 0.0)

    def notes(fit):
        return [note for note in fit.notes if note.code in ("separation", "rank_deficient")]

    pd.testing.assert_series_equal(gaps(fit.mle[built_in.mle.index]), gaps(built_in.mle))
    assert notes(fit) == notes(built_in) != []


@pytest.mark.parametrize("column", ["empty level", "twin"])
@pytest.mark.parametrize(
    ("family", "built_in"),
    [
        (Probit(), L.LogisticRegression()),
        (Cloglog(), L.LogisticRegression()),
        (NegativeBinomial(), L.PoissonRegression()),
    ],
    ids=["probit", "cloglog", "negative binomial"],
)
def test_a_users_family_has_the_gaps_of_a_built_in_one(family, built_in, column):
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    is_empty = np.arange(60) < 5
    y = rng.negative_binomial(2, 2 / (2 + np.exp(x))) * ~is_empty
    if family.response == "binary":
        y = y > 0
    X = np.column_stack([x, is_empty if column == "empty level" else 2 * x])
    assert_same_gaps(bf.fit(L.Regression(family), UNIT, y, X=X), bf.fit(built_in, UNIT, y, X=X))


@pytest.mark.parametrize("family", [Probit(), Cloglog()], ids=["probit", "cloglog"])
def test_complete_separation_in_a_users_family_is_not_taken_for_collinearity(family):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X[:, 1] > 0
    logistic = bf.fit(L.LogisticRegression(), UNIT, y, X=X)
    assert_same_gaps(bf.fit(L.Regression(family), UNIT, y, X=X), logistic)


def test_a_lasso_has_ties_in_a_family_that_is_not_declared_log_concave():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    y = X[:, 0] + rng.normal(size=60) > 0
    model = L.Regression(Probit()), P.Laplace(scale=1)
    single = bf.fit(*model, y, X=X).map
    with pytest.warns(bf.FitWarning, match="'x0', 'x2' fit equally well"):
        twins = bf.fit(*model, y, X=X[:, [0, 1, 0]]).map
    assert_allclose(twins, [single["intercept"], np.nan, single["x1"], np.nan], rtol=1e-6)
