"""Awkward data and large sizes under `priors.Hierarchical`, and the intervals of a tuned fit."""

import numpy as np
import pandas as pd
import pytest
from benchmarks import interval_coverage
from models import codes
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def proportions(k, n):
    return bf.fit(L.Binomial(), P.Hierarchical(P.Beta), k, trials=n, by=range(len(k)))


def assert_usable(fit):
    table = fit.summary()
    assert np.isfinite(table[["mean", "lower", "upper"]]).all(axis=None)
    assert (table["lower"] < table["upper"]).all()


@pytest.mark.parametrize(
    ("k", "n", "spread"),
    [
        ([0, 0, 0], 20, np.nan),
        ([0, 1, 1, 0, 1], 1, np.nan),
        ([0, 20, 0, 20], 20, np.inf),
        ([5] * 6, 20, 0),
        ([5, 0, 5], [20, 0, 20], 0),
        ([1e8, 1e8 + 9000, 1e8 - 5000], 1e9, 0),
    ],
)
def test_a_spread_without_an_ordinary_mle_leaves_a_posterior(k, n, spread):
    fit = proportions(k, n)
    assert_allclose(fit.population().loc["spread", "mle"], spread)
    assert_usable(fit)


@pytest.mark.parametrize("k", [[1e8, 1e8 + 9000, 1e8 - 5000], [1e8, 2e8, 3e8], [10, 30, 90]])
def test_with_huge_counts_a_group_is_known_as_well_as_alone(k):
    table = proportions(k, 1e9).summary()
    assert (table["sd"] / table["mle_se"]).between(0.7, 1.05).all()
    assert (abs(table["mean"] - table["mle"]) < table["mle_se"]).all()


def test_many_groups_give_the_tuned_prior():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 3, 10_000)
    inputs = {"y": rng.poisson(exposure * rng.gamma(3, 1, 10_000)), "exposure": exposure}
    tuning = bf.tune(L.Poisson(), P.Gamma, by=np.arange(10_000), **inputs)
    plug_in = tuning.fit.with_prior(tuning.prior).summary()
    assert abs((tuning.fit.summary()["upper"] - plug_in["upper"]) / plug_in["sd"]).max() < 0.03


@pytest.mark.parametrize("outcomes", [10, pytest.param(300, marks=pytest.mark.slow)])
def test_many_outcomes(outcomes):
    groups = 4 + 400 // outcomes
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.full(outcomes, 2), groups)
    tuning = bf.tune(
        L.Multinomial(), P.Dirichlet, rng.multinomial(5 * outcomes, truth), by=range(groups)
    )
    table = tuning.fit.summary()
    assert tuning.fit.diagnostics.posterior.status == "converged"
    assert_allclose(table["mean"].groupby(level=0).sum(), 1)
    assert np.mean((table["lower"] < truth.ravel()) & (truth.ravel() < table["upper"])) > 0.92


def test_without_events_the_default_is_improper_but_tuning_is_not():
    fit = bf.fit(L.Poisson(), P.Hierarchical(P.Gamma), [0, 0, 0], by=range(3))
    with pytest.warns(bf.FitWarning, match="improper"):
        assert fit.posterior.mean().isna().all()
    tuned = bf.tune(L.Poisson(), P.Gamma, [0, 0, 0], by=range(3)).fit
    assert_usable(tuned)
    updated = tuned.update([4000] * 3, exposure=100, by=range(3))
    with pytest.warns(bf.FitWarning, match="too narrow"):  # The first rows had no events.
        assert_allclose(updated.posterior.mean(), 40, 0.02)


def by_group(slopes, groups=4, rows=30):
    rng = np.random.default_rng(0)
    X, by = rng.normal(size=(groups * rows, slopes)), np.repeat(range(groups), rows)
    return {
        "y": (X * rng.normal(1, 0.3, (groups, slopes))[by]).sum(1) + rng.normal(size=len(by)),
        "X": X,
        "by": by,
    }


def test_a_dozen_slopes_by_group():
    tuning = bf.tune(L.LinearRegression(), P.Gaussian, **by_group(12))
    found = tuning.fit.population().iloc[-1]
    assert found["lower"] < 0.3 < found["upper"]
    assert tuning.scores["log_evidence"].idxmax() == tuning.scores["chosen"].idxmax()


@pytest.mark.parametrize(
    ("slopes", "spread", "limit"), [(61, None, "60 slopes"), (9, P.HalfNormal(sd=1), "8 slopes")]
)
def test_too_many_slopes_are_refused_with_the_limit(slopes, spread, limit):
    with pytest.raises(bf.DataError, match=limit):
        bf.fit(L.LinearRegression(), P.Hierarchical(P.Gaussian, spread=spread), **by_group(slopes))


def with_group_level_column():
    inputs = by_group(2)
    inputs["X"][:, 1] = inputs["by"]
    return inputs


@pytest.mark.parametrize("inputs", [by_group(61), by_group(2, groups=1), with_group_level_column()])
def test_slopes_that_cannot_be_pooled_are_still_tuned(inputs):
    tuning = bf.tune(L.LinearRegression(), P.Gaussian, **inputs)
    assert "not_pooled" in codes(tuning)
    with pytest.warns(bf.FitWarning, match="as known"):
        assert_usable(tuning.fit)


def test_ridge_of_an_exact_fit_or_a_constant():
    X = np.random.default_rng(0).normal(size=(20, 2))
    ridge = P.Hierarchical(P.Gaussian, mean=0)
    for y in (X @ [1, 2], np.full(20, 3.0)):
        with pytest.raises(bf.DataError, match="sd="):
            bf.fit(L.LinearRegression(), ridge, y, X=X)
        assert_usable(bf.fit(L.LinearRegression(sd=1), ridge, y, X=X))
    with pytest.warns(bf.FitWarning, match="as known"):
        fit = bf.tune(L.LinearRegression(), P.Gaussian, X @ [1, 2], X=X).fit
    assert_allclose(fit.map[["x0", "x1"]], [1, 2], 1e-5)


def test_wide_ridge_is_improper_if_nothing_keeps_the_noise_from_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 60))
    for spread in (P.HalfNormal(sd=2), 1.0):
        prior = P.Hierarchical(P.Gaussian, mean=0, spread=spread)
        fit = bf.fit(L.LinearRegression(), prior, X @ rng.normal(size=60), X=X)
        with pytest.warns(bf.FitWarning, match="improper"):
            assert fit.posterior.mean().isna().all()


def test_a_tuned_ridge_is_never_stuck_at_zero():
    rng = np.random.default_rng(0)
    slopes = np.array([0.3, 0.2, 0.1])

    def rows(count):
        X = rng.normal(size=(count, 3))
        return {"y": X @ slopes + rng.normal(size=count), "X": X}

    tunings = [bf.tune(L.LinearRegression(), P.Gaussian, **rows(30)) for _ in range(20)]
    at_zero = [tuning.fit for tuning in tunings if tuning.prior.sd() == 0]
    assert at_zero
    for fit in at_zero:
        assert_usable(fit)
    assert_allclose(at_zero[0].update(**rows(100_000)).map[1:4], slopes, atol=0.01)


def test_tuned_slopes_pool_towards_their_mean(reference):
    options = {"formula": "Reaction ~ Days", "by": "Subject", "data": reference("sleepstudy")}
    tuning = bf.tune(L.LinearRegression(), P.Gaussian, **options)
    slopes = tuning.fit.summary().xs("Days", level="parameter")
    centre = slopes["mle"].mean()
    assert_allclose([tuning.prior.mean(), slopes["mean"].mean()], centre, 1e-5)
    assert ((slopes["mean"] - centre) / (slopes["mle"] - centre)).between(0.5, 0.95).all()


@pytest.mark.parametrize(
    "family",
    [
        interval_coverage.beta,
        interval_coverage.gamma,
        interval_coverage.gaussian,
        interval_coverage.ridge,
    ],
)
def test_tuned_intervals_cover(family):
    """The 160 values leave an error of about 2%. The benchmark has many more."""
    hierarchical, plug_in = interval_coverage.coverage(family, count=8, ratio=1, repeats=20).mean(0)
    assert hierarchical > max(0.9, plug_in)


@pytest.mark.parametrize(
    "trials, successes",
    [
        (10**9, [10_000_000, 10_005_000, 9_991_000]),
        (10**9, [10_000_000, 10_005_060, 9_990_829, 10_006_325, 9_996_838]),
        (10**7, [99_764, 100_063, 99_849, 100_161, 99_551, 99_867]),
    ],
)
def test_the_mle_of_huge_counts_is_that_of_normal_proportions(trials, successes):
    groups = range(len(successes))
    fit = bf.fit(L.Binomial(), P.Hierarchical(P.Beta), successes, trials=trials, by=groups)
    shares = np.array(successes) / trials
    p = shares.mean()
    spread = np.sqrt(max(shares.var() / (p * (1 - p)) - 1 / trials, 0))
    assert fit.population()["mle"].tolist() == pytest.approx([p, spread], rel=2e-3)


def test_a_new_groups_flat_intercept_is_refused():
    data = {"g": np.repeat([0, 1, 2], 4), "x": [0, 1, 2, 3] * 3, "y": np.arange(12) % 5}
    fit = bf.fit(L.LinearRegression(), P.Hierarchical(P.Gaussian), formula="y~x", by="g", data=data)
    with pytest.raises(bf.ModelError, match="group terms"):
        fit.predict(data={"x": [1], "g": [9]}, new_groups=True)


def test_a_stratum_without_data_is_named():
    data = {"y": [1, 4, 2, 7], "g": [0, 1, 0, 1], "r": pd.Categorical(list("aabb"), list("abz"))}
    with pytest.raises(bf.DataError, match="'z' has no data"):
        bf.fit(L.Poisson(), P.Hierarchical(P.Gamma, within="r"), "y", by=["r", "g"], data=data)


def test_a_few_very_unequal_rates_converge():
    fit = bf.fit(L.Poisson(), P.Hierarchical(P.Gamma), [2, 2, 10, 19, 0], by=range(5))
    fit.summary()
    assert fit.diagnostics.posterior.status == "converged"
