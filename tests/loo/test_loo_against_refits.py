"""`loo` against real fits without each row."""

import numpy as np
import pandas as pd
import pytest
from families.cases import CASES, each
from hypothesis import given
from hypothesis import strategies as st
from models import CONJUGATE, ITERATIVE
from refitting import (
    by_density,
    by_draws,
    by_likelihood,
    by_refits,
    errors_in_se,
    standard_errors,
)
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._loo import closed_forms

PROMISED = 0.1
"""Of a standard error."""


def assert_exact(table, scores):
    np.testing.assert_allclose(table["elpd"], scores.sum(), rtol=1e-9)
    np.testing.assert_allclose(table["se"], standard_errors(scores), rtol=1e-7)
    differences = scores.sub(scores[scores.sum().idxmax()], axis=0)
    np.testing.assert_allclose(table["diff"], differences.sum(), atol=1e-7)
    np.testing.assert_allclose(table["diff_se"], standard_errors(differences), atol=1e-7)


def assert_close(table, scores):
    assert (abs(errors_in_se(table, scores)) < PROMISED).all(), errors_in_se(table, scores)


def refits_of(model, prior=None, data=None, posterior=True):
    data = model.data if data is None else data
    score = by_density(model.log_rows)
    return by_refits(lambda rows: model.fit(prior, rows), data, score, posterior)


@pytest.mark.parametrize("prior", [None, P.Flat(), P.Jeffreys()], ids=["own", "flat", "Jeffreys"])
@pytest.mark.parametrize("name", CONJUGATE)
def test_closed_forms_are_exact(name, prior):
    model = CONJUGATE[name]
    assert_exact(bf.loo(model.fit(prior), data=model.data), refits_of(model, prior))


@pytest.mark.parametrize("name", CONJUGATE)
def test_closed_forms_by_group_and_with_frequencies_are_exact(name, monkeypatch):
    monkeypatch.setattr(closed_forms, "CELLS", 11)  # so that groups span several parts
    model = CONJUGATE[name]
    data = model.data.assign(g=np.arange(24) % 2, times=np.resize([1, 2, 1, 3, 0], 24))
    expanded = data.loc[data.index.repeat(data.times)].reset_index(drop=True)
    scores = pd.concat([refits_of(model, data=rows) for _, rows in expanded.groupby("g")])
    table = bf.loo(model.fit(data=data, by="g", frequency="times"), data=data)
    if np.isfinite(scores).all(axis=None):
        assert_exact(table, scores)
    np.testing.assert_allclose(table["elpd"], scores.sum(), rtol=1e-9)


@pytest.mark.parametrize("name", [name for name, own in ITERATIVE.items() if own.log_rows])
def test_estimates_without_a_closed_form(name):
    model = ITERATIVE[name]
    data = model.data[:40]
    table = bf.loo(model.fit(data=data), data=data, posterior=False)
    assert_close(table, refits_of(model, data=data, posterior=False))


@pytest.mark.slow
@each(CASES)
def test_every_family(case):
    data = case.simulate(20, columns=1, seed=3)
    score, averaged = by_density(case.log_likelihood), by_draws(case.log_likelihood)
    # Under Weak() a log-normal's last parameter would be the sd, and the oracle takes a variance.
    prior = P.Gaussian(sd=2) if "noise_variance" in case.auxiliary else P.Weak()
    with np.errstate(all="ignore"):
        scores = by_refits(lambda rows: case.fit(prior, rows), data, score, averaged)
    table = bf.loo(case.fit(prior, data))
    is_finite = np.isfinite(scores.sum(skipna=False))
    assert is_finite[["map", "posterior"]].all()
    assert_close(table, scores.loc[:, is_finite])


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("Binomial", P.from_scipy(stats.triang(0.3))),
        ("Poisson", P.LogNormal(sd=1)),
        ("Exponential", P.HalfCauchy(scale=1)),
        ("Gaussian(sd)", P.Laplace(scale=0.2)),
        ("Gaussian(mean)", P.LogNormal(sd=1)),
        ("LogNormal", P.Gaussian(sd=1)),
    ],
)
def test_a_sample_under_a_prior_that_is_not_conjugate(name, prior):
    model = CONJUGATE[name]
    data = model.data[:12]
    assert_close(bf.loo(model.fit(prior, data), data=data), refits_of(model, prior, data))


def test_ridge_with_unknown_noise_has_an_exact_posterior_score():
    model = ITERATIVE["ridge, unknown noise"]
    table = bf.loo(model.fit(), data=model.data)
    assert table["elpd"]["posterior"] == pytest.approx(
        refits_of(model)["posterior"].sum(), abs=1e-6
    )


@pytest.mark.parametrize("prior", [P.Flat(), P.Gaussian(sd=1), P.Laplace(scale=1)], ids=repr)
def test_a_gross_outlier_is_refitted(prior):
    model = CONJUGATE["LinearRegression"]
    data = model.data[:14].assign(y=lambda d: d.y + 1e4 * (d.index == 3))
    assert_close(bf.loo(model.fit(prior, data), data=data), refits_of(model, prior, data))


@pytest.mark.parametrize("likelihood", [L.Gaussian(), L.LinearRegression()], ids=repr)
def test_an_outlier_costs_the_other_rows_no_digits(likelihood):
    y = np.append(1e9 + np.array([0.3, -1.1, 0.7, 1.9, -0.4]), 1e18)
    rest = y[:-1] - 1e9
    expected = stats.norm.logpdf(y[-1], 1e9 + rest.mean(), rest.std())
    table = bf.loo(bf.fit(likelihood, P.Flat(), y), y)
    assert table["elpd"]["mle"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("likelihood", [L.Gaussian(), L.LinearRegression()], ids=repr)
def test_known_errors(likelihood):
    data = CONJUGATE["Gaussian"].data.assign(s=np.linspace(0.5, 3, 24))
    prior = P.ByName({"intercept": P.Gaussian(sd=2)})
    prior = P.Gaussian(sd=2) if likelihood == L.Gaussian() else prior

    def fit_to(rows):
        return bf.fit(likelihood, prior, "y", se="s", data=rows)

    score = by_density(lambda theta, row: stats.norm.logpdf(row.y, theta[0], row.s))
    assert_exact(bf.loo(fit_to(data), data=data), by_refits(fit_to, data, score))


def test_a_users_own_densities():
    data = pd.DataFrame({"y": stats.gumbel_r(3, 2).rvs(12, np.random.default_rng(0))})
    log_rows = stats.gumbel_r.logpdf
    by_function = L.FromLogDensity(log_rows, {"loc": 0, "scale": 1}, {"scale": (0, None)})
    for likelihood in (L.from_scipy(stats.gumbel_r), by_function):

        def fit_to(rows):
            return bf.fit(likelihood, P.Flat(), "y", data=rows)  # noqa: B023

        score = by_density(lambda theta, row: log_rows(row.y, *theta))
        table = bf.loo(fit_to(data), posterior=False)
        assert_close(table, by_refits(fit_to, data, score, posterior=False))


def test_a_wide_lasso():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30, 60))).add_prefix("x")
    data["y"] = 2 * data.x0 - data.x1 + rng.normal(size=30)

    def fit_to(rows):
        return bf.fit(L.LinearRegression(sd=1), P.Laplace(scale=0.15), formula="y ~ .", data=rows)

    def score(refit, estimate, row):
        return stats.norm.logpdf(row.y, refit.predict(data=row))

    table = bf.loo(fit_to(data), data=data, posterior=False)
    assert_close(table, by_refits(fit_to, data, score, posterior=False)[["map"]])
    assert np.isnan(table["elpd"]["mle"])


@given(st.integers(0, 2**16), st.integers(8, 25), st.sampled_from([0.3, 1.0, 5.0]))
def test_a_logistic_map_on_any_rows(seed, n, sd):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.standard_t(3, n), "y": np.arange(n) % 2})
    data["x"] += rng.uniform(0, 3) * data.y

    def fit_to(rows):
        return bf.fit(L.LogisticRegression(), P.Gaussian(sd=sd), "y", X="x", data=rows)

    score = by_density(lambda t, row: special.log_expit((2 * row.y - 1) * (t[0] + t[1] * row.x)))
    with np.errstate(invalid="ignore"):
        scores = by_refits(fit_to, data, score, posterior=False)
    assert_close(bf.loo(fit_to(data), posterior=False), scores[["map"]])


# Multilevel models


def grouped(draw, levels=6, size=3, seed=1):
    rng = np.random.default_rng(seed)
    g = np.append(np.arange(levels * size) % levels, levels)  # the last level has one row
    x = rng.normal(size=len(g))
    return pd.DataFrame(
        {"g": g, "x": x, "y": draw(rng, 1 + x / 2 + rng.normal(size=levels + 1)[g])}
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("likelihood", "draw"),
    [
        (L.LinearRegression(), lambda rng, eta: rng.normal(eta, 0.7)),
        (L.PoissonRegression(), lambda rng, eta: rng.poisson(np.exp(eta))),
    ],
    ids=["linear", "Poisson"],
)
def test_group_terms(likelihood, draw):
    data = grouped(draw)

    def fit_to(rows):
        return bf.fit(likelihood, P.Gaussian(sd=2), formula="y ~ x + (1 | g)", data=rows)

    scores = by_refits(fit_to, data, by_likelihood(fit_to(data)))
    assert_close(bf.loo(fit_to(data), data=data), scores)


def test_a_correlation_without_a_value_does_not_spoil_the_scores():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4)
    y = x + rng.normal(size=4)
    data = pd.DataFrame({"g": np.repeat(range(4), 4), "x": np.tile(x, 4), "y": np.tile(y, 4)})

    def fit_to(rows):
        return bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ x + (x | g)", data=rows)

    assert fit_to(data).mle.isna().any()  # the groups are alike, so both sds are 0
    scores = by_refits(fit_to, data, by_likelihood(fit_to(data)), posterior=False)
    assert_close(bf.loo(fit_to(data), data=data, posterior=False), scores)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("levels", "size", "sd", "posterior"), [(50, 3, 2.5, False), (10, 4, 1.5, True)]
)
def test_small_levels_of_binary_rows(levels, size, sd, posterior):
    """Their effects are far from normal, and the more so as the sd grows."""
    rng = np.random.default_rng(2)
    g, x = np.arange(levels * size) % levels, rng.normal(size=levels * size)
    y = rng.binomial(1, special.expit(x / 2 + sd * rng.normal(size=levels)[g]))
    data = pd.DataFrame({"g": g, "x": x, "y": y})

    def fit_to(rows):
        prior = P.Gaussian(sd=2)
        return bf.fit(L.LogisticRegression(), prior, formula="y ~ x + (1 | g)", data=rows)

    scores = by_refits(fit_to, data, by_likelihood(fit_to(data)), posterior)
    errors = errors_in_se(bf.loo(fit_to(data), posterior=posterior), scores)
    assert (abs(errors) < PROMISED / 2).all(), errors


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*times the variance that the likelihood allows")
@pytest.mark.parametrize(
    ("likelihood", "family", "draw", "log_density"),
    [
        (
            L.Poisson(),
            P.Gamma,
            lambda rng, eta: rng.poisson(np.exp(eta + 2)),
            lambda y, own: stats.poisson.logpmf(y, own["rate"]),
        ),
        (
            L.Gaussian(),
            P.Gaussian,
            lambda rng, eta: rng.normal(eta, 0.7),
            lambda y, own: stats.norm.logpdf(y, own["mean"], np.sqrt(own["variance"])),
        ),
        (
            L.LogNormal(sd=1),
            P.Gaussian,
            lambda rng, eta: rng.lognormal(eta),
            lambda y, own: stats.lognorm.logpdf(y, 1, scale=np.exp(own["mean"])),
        ),
        (
            L.Gaussian(mean=0),
            P.InverseGamma,
            lambda rng, eta: rng.normal(0, np.exp(eta)),
            lambda y, own: stats.norm.logpdf(y, 0, np.sqrt(own["variance"])),
        ),
    ],
    ids=["rates", "means", "log means", "variances"],
)
def test_a_population_of_groups(likelihood, family, draw, log_density):
    data = grouped(draw)[:-1]

    def fit_to(rows):
        return bf.fit(likelihood, P.Hierarchical(family), "y", by="g", data=rows)

    scores = by_refits(fit_to, data, lambda refit, at, row: log_density(row.y, at[row.g.item()]))
    assert_close(bf.loo(fit_to(data), data=data), scores)


@pytest.mark.slow
def test_ridge_whose_strength_is_learnt():
    model, prior = CONJUGATE["LinearRegression"], P.Hierarchical(P.Gaussian, mean=0)
    data = model.data[:14]
    assert_close(bf.loo(model.fit(prior, data), data=data), refits_of(model, prior, data))


# Published figures


def test_kidiq_scores_as_in_rstanarm(reference):
    kidiq = reference("kidiq")
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula="kid_score ~ mom_hs * mom_iq", data=kidiq)
    posterior = bf.loo(fit, data=kidiq).loc["posterior"]
    assert posterior["elpd"] == pytest.approx(-1872.5, abs=0.1)
    assert posterior["se"] == pytest.approx(14.4, abs=0.1)


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("name", ["logistic", "LinearRegression"])
def test_a_tight_prior_takes_its_units_from_the_other_rows(name, by):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=24), "g": ["u", "v"] * 12})
    is_linear = name == "LinearRegression"
    data["y"] = rng.normal(size=24) if is_linear else rng.integers(0, 2, 24)
    likelihood = L.LinearRegression(sd=1) if is_linear else L.LogisticRegression()

    def fit_to(rows):
        return bf.fit(likelihood, P.Weak(0.2), formula="y ~ x", by=by, data=rows)

    def score(refit, estimate, row):
        mean = refit.predict(data=row, using="map").iloc[0]
        return (
            stats.norm.logpdf(row["y"], mean)
            if is_linear
            else stats.bernoulli.logpmf(row["y"], mean)
        )

    scores = by_refits(fit_to, data, score, posterior=False)[["map"]]
    assert_close(bf.loo(fit_to(data), data=data, posterior=False), scores)
