"""Scores that are not numbers, and rows that say nothing."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._loo import refits


def codes(table):
    return [note.code for note in table.attrs["notes"]]


def logistic(y, X, **options):
    return bf.loo(bf.fit(L.LogisticRegression(), P.Gaussian(sd=2), y, X=X, **options))


def test_one_observation_is_left_out_and_not_one_row():
    fit = bf.fit(L.Bernoulli(), P.Beta(1, 1), [1, 0], frequency=[30, 10])
    table = bf.loo(fit, [1, 0], frequency=[30, 10])
    assert table["elpd"]["posterior"] == pytest.approx(-23.48111, abs=5e-6)
    pd.testing.assert_frame_equal(table, bf.loo(fit, [1] * 30 + [0] * 10, frequency=1))


@pytest.mark.parametrize(
    ("likelihood", "prior", "role", "X"),
    [
        (L.Binomial(), P.Beta(1, 1), "trials", None),
        (L.Poisson(), P.LogNormal(sd=1), "exposure", None),
        (L.LogisticRegression(), P.Gaussian(sd=1), "trials", "x"),
        (L.PoissonRegression(), P.Gaussian(sd=1), "exposure", "x"),
    ],
    ids=repr,
)
def test_a_row_whose_likelihood_is_constant_adds_nothing(likelihood, prior, role, X):
    data = pd.DataFrame({"y": [2, 3, 1, 4, 3, 0], "size": [8, 9, 7, 8, 9, 0], "x": range(6)})
    with_it, without = (
        bf.loo(bf.fit(likelihood, prior, "y", X=X, data=rows, **{role: "size"}), data=rows)
        for rows in (data, data[:-1])
    )
    np.testing.assert_allclose(with_it[["elpd", "se"]], without[["elpd", "se"]], atol=0.02)
    assert codes(with_it) == []


def test_a_row_of_zeros_without_an_intercept_raises_no_alarm():
    likelihood = L.LogisticRegression(intercept=False)
    x, y = [-2, -1, 1, 2, 0.5, -0.5, 0], [0, 1, 0, 1, 1, 0, 1]
    with_it, without = (
        bf.loo(bf.fit(likelihood, P.Gaussian(sd=1), y[:n], X=x[:n])) for n in (7, 6)
    )
    np.testing.assert_allclose(with_it["elpd"] - without["elpd"], np.log(0.5), atol=0.03)
    assert codes(with_it) == []


@pytest.mark.parametrize(
    ("likelihood", "prior", "y"),
    [
        (L.Bernoulli(), P.Beta(2, 2), [0, 0, 0, 1]),
        (L.Poisson(), P.Gamma(2, rate=1), [0, 0, 3]),
        (L.Categorical(), P.Dirichlet(2), list("aabbc")),
        (L.Gaussian(), P.NormalInverseGamma(kappa=1, shape=2, scale=1), [1.0, 1.0, 1.0, 2.0]),
        (L.LogisticRegression(), P.Weak(), [0, 0, 0, 0, 1]),
        (L.PoissonRegression(), P.Weak(), [0, 0, 0, 2]),
        (L.OrdinalRegression(), P.Weak(), [1, 1, 2, 3, 3]),
        (L.OrdinalRegression(), P.Weak(), [1, 1, 2, 2, 3]),
        (L.SoftmaxRegression(), P.Weak(), list("aabbc")),
    ],
    ids=repr,
)
def test_an_mle_that_gives_a_row_no_probability_scores_minus_infinity(likelihood, prior, y):
    table = bf.loo(bf.fit(likelihood, prior, y), y)
    assert table.loc["mle", ["elpd", "diff"]].tolist() == [-np.inf, -np.inf]
    assert np.isfinite(table.loc[["map", "posterior"]]).all(axis=None)
    assert codes(table) == ["no_probability"]
    assert "The MLE" in repr(table.round(2)) and "-inf" in table._repr_html_()


def test_a_row_that_alone_prevents_separation():
    assert logistic([0, 0, 0, 1, 0, 1, 1, 1], X=range(8))["elpd"]["mle"] == -np.inf


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_complete_separation(order):
    table = logistic(np.repeat([0, 1], 4)[order], X=2020 + np.arange(8)[order])
    assert table["elpd"]["mle"] == -np.inf


def test_a_separated_level_of_several_rows_is_predicted_perfectly():
    y, x = [0, 1, 0, 1, 1, 0, 1, 1, 1], [0] * 6 + [1] * 3
    assert logistic(y, x)["elpd"]["mle"] == pytest.approx(6 * np.log(2 / 5), abs=0.02)


def test_a_separated_boundary_row_that_occurs_twice_holds_its_side():
    table = logistic([0, 0, 1, 1], X=[0, 1, 2, 3], frequency=[1, 2, 2, 1])
    assert table["elpd"]["mle"] == pytest.approx(0, abs=1e-5)


def test_an_exact_fit_gives_a_new_row_no_density():
    rng = np.random.default_rng(0)
    for width in (4, 10):
        X, y = rng.normal(size=(6, width)), rng.normal(size=6)
        prior = P.NormalInverseGamma(kappa=1, shape=2, scale=1)
        table = bf.loo(bf.fit(L.LinearRegression(), prior, y, X=X), y, X=X)
        assert table["elpd"]["mle"] == -np.inf
        assert np.isfinite(table["elpd"]["map"])


def test_values_that_never_vary_score_infinity():
    prior = P.NormalInverseGamma(kappa=1, shape=2, scale=1)
    table = bf.loo(bf.fit(L.Gaussian(), prior, [2, 2, 2]), [2, 2, 2])
    assert table["elpd"]["mle"] == np.inf and codes(table) == ["exact_fit"]


def test_a_bound_that_is_the_greatest_value():
    y = np.random.default_rng(0).uniform(0, 5, 40)
    fit = bf.fit(L.from_scipy(stats.uniform, loc=0), P.Flat(), y)
    table = bf.loo(fit)
    assert table["elpd"]["mle"] == -np.inf
    # The scale is flat in its log, so its posterior is a Pareto above the greatest other value.
    greatest_other = np.where(y == y.max(), np.sort(y)[-2], y.max())
    exact = np.log(39 / 40) + 39 * np.log(greatest_other / y.max()) - np.log(y.max())
    assert table["elpd"]["posterior"] == pytest.approx(exact.sum(), abs=0.1)


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.PoissonRegression()], ids=repr)
def test_the_only_row_of_a_level_has_no_mle(likelihood):
    data = {"y": [1, 2, 4, 3, 5, 2, 6], "g": list("aaabbbc")}
    table = bf.loo(bf.fit(likelihood, P.Gaussian(sd=2), formula="y ~ g", data=data), data=data)
    assert np.isnan(table["elpd"]["mle"]) and codes(table) == ["undefined_score"]
    assert np.isfinite(table["elpd"][["map", "posterior"]]).all()


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.PoissonRegression()], ids=repr)
def test_a_missing_map_or_posterior_warns(likelihood):
    data = {"y": [1, 2, 4, 3, 5, 2, 6], "g": list("aaabbbc")}
    with pytest.warns(bf.FitWarning, match="does not exist"):
        table = bf.loo(bf.fit(likelihood, P.Flat(), formula="y ~ g", data=data), data=data)
    assert table["elpd"].isna().all()


def test_the_note_names_the_model_and_the_group():
    rows = {"y": [1, 0, 1, 0, 1], "g": ["a", "a", "a", "a", "<b>"]}
    fit = bf.fit(L.Bernoulli(), P.Beta(2, 2), "y", by="g", data=rows)
    table = bf.loo({"shops": fit}, data=rows)
    (note,) = table.attrs["notes"]
    assert note.message.startswith("In 'shops': The MLE") and "'<b>'" in note.message
    assert "<b>" not in table._repr_html_()


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.PoissonRegression()], ids=repr)
def test_collinear_columns_change_nothing(likelihood):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=20), rng.poisson(3, 20)
    twice, once = (
        bf.loo(bf.fit(likelihood, P.Gaussian(sd=1), y, X=X), y, X=X, posterior=False)
        for X in (np.column_stack([x, 2 * x]), x)
    )
    assert twice["elpd"]["mle"] == pytest.approx(once["elpd"]["mle"], abs=0.05)


def test_too_many_refits_are_refused(monkeypatch):
    monkeypatch.setattr(refits, "MOST_REFITS", 25)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 200)), rng.normal(size=40)
    fit = bf.fit(L.LinearRegression(sd=0.01), P.Weak(), y, X=X)
    with pytest.raises(bf.ModelError, match="over the limit of 25"):
        bf.loo(fit, y, X=X)


def with_a_rare_level(seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=40), "g": np.arange(40) % 5, "w": "common"})
    data.loc[0, "w"] = "rare"
    data["y"] = data["x"] + rng.normal(size=5)[data["g"]] + rng.normal(size=40)
    data["count"] = 1 + rng.poisson(np.exp(data["y"] / 3))
    data["grade"] = [1, *np.digitize(data["y"][1:], np.quantile(data["y"], [0.3, 0.7]))]
    return data


@pytest.mark.parametrize(
    ("likelihood", "formula"),
    [
        (L.LinearRegression(), "y ~ x + w + (1 | g)"),
        (L.PoissonRegression(), "count ~ x + w + (1 | g)"),
        (L.OrdinalRegression(), "grade ~ x + w"),
        (L.GammaRegression(), "count ~ x + w"),
    ],
    ids=str,
)
def test_a_row_that_alone_decides_a_coefficient_has_no_mle(likelihood, formula):
    data = with_a_rare_level()
    table = bf.loo(
        bf.fit(likelihood, P.Weak(), formula=formula, data=data), data=data, posterior=False
    )
    assert np.isnan(table["elpd"]["mle"])
    assert np.isfinite(table["elpd"]["map"])
    assert codes(table) == ["undefined_score"]


def test_a_row_that_alone_decides_a_parameter_of_a_curve_has_no_mle():
    data = with_a_rare_level()
    data.loc[0, "x"] = 9.0

    def bent(x, slope, jump):
        return slope * x + jump * (x > 5)

    fit = bf.fit(
        L.NonlinearRegression(bent, {"slope": 1, "jump": 0}), P.Flat(), data["y"], X=data["x"]
    )
    with pytest.warns(bf.FitWarning, match="says nothing of"):
        assert bf.loo(fit, posterior=False)["elpd"].isna().all()


def test_the_only_row_of_a_group_with_its_own_flat_intercept_has_no_score():
    y = [0, 1.2, 1.9, 3.3, 1, 1.4, 2.9, 3.1, 5]
    data = pd.DataFrame({"g": list("aaaabbbbc"), "x": [0, 1, 2, 3, 0, 1, 2, 3, 1], "y": y})
    with warnings.catch_warnings(action="ignore", category=bf.FitWarning):
        prior = P.Hierarchical(P.Gaussian)
        fit = bf.fit(L.LinearRegression(), prior, formula="y ~ x", by="g", data=data)
        table = bf.loo(fit, data=data)
    assert table["elpd"][["map", "posterior"]].isna().all()
