"""Gaussian populations of means and of slopes, against dense algebra and published fits."""

import numpy as np
import pandas as pd
import pytest
from multilevel.population_oracles import (
    COLUMNS,
    Dense,
    assert_agrees,
    assert_is_mixture,
    boundary_avoiding,
    middles,
    of_axis,
    peak,
)
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

POOL = P.Hierarchical(P.Gaussian)
RIDGE = P.Hierarchical(P.Gaussian, mean=0)


def assert_matches(row, entry):
    for column in set(COLUMNS) & set(entry):
        assert row[column] == pytest.approx(entry[column], abs=0.02 * entry["sd"])


def schools(reference, prior):
    return bf.fit(
        L.Gaussian(), prior, "effect", se="se", by="school", data=reference("eight_schools")
    )


def test_the_bcg_meta_analysis(reference):
    expected, data = reference("reference_fits.json")["bcg"], reference("bcg")
    table = bf.fit(
        L.Gaussian(), POOL, "log_risk_ratio", se="se", by="trial", data=data
    ).population()
    found = [*table["mle"], table.loc["mean", "mle_se"]]
    assert_allclose(found, [expected["mu"], expected["tau"], expected["se"]], atol=1e-5)
    sds = np.hypot(data["se"], found[1])
    at_mle = stats.norm.logpdf(data["log_risk_ratio"], found[0], sds).sum()
    assert at_mle == pytest.approx(expected["loglik"], abs=1e-6)
    known = P.Hierarchical(P.Gaussian, mean=found[0], spread=found[1])
    fixed = bf.fit(L.Gaussian(), known, "log_risk_ratio", se="se", by="trial", data=data)
    assert fixed.log_evidence == pytest.approx(expected["loglik"], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "spread"), [("default", None), ("uniform_spread", P.Uniform(0, np.inf))]
)
def test_eight_schools(reference, name, spread):
    expected = reference("reference_fits.json")[f"eight_schools_{name}"]
    fit = schools(reference, P.Hierarchical(P.Gaussian, spread=spread))
    population = fit.population()
    assert population.loc["spread", "mle"] == 0
    assert population.loc["spread", "map"] == pytest.approx(expected["spread_map"], abs=1e-5)
    for row in ("mean", "spread"):
        assert_matches(population.loc[row], expected[row])
    for school in "AE":
        assert_matches(fit.summary().loc[school, "mean"], expected[school])


def test_posteriordbs_eight_schools(reference):
    """Its figures are from 10,000 draws, so a mean is good to 0.01 sd and an sd to about 0.02."""
    expected = reference("posteriordb/eight_schools-eight_schools_noncentered.json")["reference"]
    prior = P.Hierarchical(P.Gaussian, mean=P.Gaussian(sd=5), spread=P.HalfCauchy(scale=5))
    fit = schools(reference, prior)
    found = np.vstack([fit.summary()[["mean", "sd"]], fit.population()[["mean", "sd"]]])
    table = pd.DataFrame(expected).T[["mean", "sd"]].to_numpy()
    assert abs((found - table) / table[:, 1:]).max() < 0.02


def test_the_rat_tumours(reference):
    expected = reference("reference_fits.json")["rat_tumours_uniform_spread"]
    prior = P.Hierarchical(P.Beta, spread=P.Uniform(0, np.inf))
    options = {"trials": "rats", "by": "experiment", "data": reference("rat_tumours")}
    fit = bf.fit(L.Binomial(), prior, "tumours", **options)
    assert_matches(fit.population().loc["mean"], expected["mean"])
    assert_matches(fit.summary().iloc[0], expected["first"])
    assert_matches(fit.summary().iloc[-1], expected["last"])


def grid(y, flat, random, unit, sd=None, far=6):
    """Over t = spread * unit / sigma, and over sigma unless that is known."""
    z, z_step = middles(-8, far, (4 if sd is None else 100) * (8 + far))
    u, u_step = middles(-far, 3, 10 * (3 + far)) if sd is None else (np.log([sd]), 0)
    z, u = (own.ravel() for own in np.meshgrid(z, u, indexing="ij"))
    spreads = np.exp(z + u) / unit
    variances = np.outer(spreads**2, np.ones(random.shape[1]))
    dense = Dense(y, flat, random, variances, np.exp(2 * u)[:, None])
    logs = dense.log_marginal + boundary_avoiding(np.exp(z)) + z + z_step + u_step
    return dense, logs, spreads, np.exp(u)


def as_row(predictive):
    figures = predictive.mean(), predictive.sd(), *predictive.interval(0.95)
    return pd.Series(np.ravel(figures), COLUMNS)


def check_spread(row, spreads, logs):
    masses = special.softmax(logs)
    assert row["mean"] == pytest.approx(masses @ spreads, abs=0.02 * row["sd"])
    values, which = np.unique(np.log(spreads).round(9), return_inverse=True)
    ends = of_axis(np.exp(values), np.bincount(which, masses))[2:]
    assert_allclose(row[["lower", "upper"]].to_numpy(float), ends, atol=0.04 * row["sd"])


rng = np.random.default_rng(0)
GROUP = np.repeat(np.arange(6), [3, 4, 3, 5, 4, 3])
DUMMIES = np.eye(6)[GROUP]
ONES = np.ones((len(GROUP), 1))
X = rng.normal(2, 1.5, len(GROUP))
Y = rng.normal(1, 1.5, 6)[GROUP] + rng.normal(size=len(GROUP))
Y_OF_X = Y + X * rng.normal(1, 1, 6)[GROUP]


@pytest.mark.parametrize("sd", [None, 0.8])
def test_the_posterior_of_means(sd):
    fit = bf.fit(L.Gaussian(sd=sd), POOL, Y, by=GROUP)
    dense, logs, spreads, sigma = grid(Y, ONES, DUMMIES, 1, sd)
    dense.check(fit.summary().iloc[0], np.ones(1), np.eye(6)[0], logs)
    dense.check(fit.population().loc["mean"], np.ones(1), np.zeros(6), logs)
    check_spread(fit.population().loc["spread"], spreads, logs)
    plain = bf.fit(L.Gaussian(sd=sd), P.Flat(), Y)
    pooled = fit.with_prior(P.Hierarchical(P.Gaussian, spread=0))
    assert pooled.log_evidence == pytest.approx(plain.log_evidence, abs=1e-3)
    assert_agrees(pooled.summary().iloc[0], plain.summary().iloc[0][COLUMNS].to_numpy(float))
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=2e-3)

    masses = special.softmax(logs)
    mean, own = dense.moments(np.ones(1), np.zeros(6))
    new = fit.predictive(by=[99], new_groups=True)
    assert_is_mixture(
        as_row(new), stats.norm, (mean, np.sqrt(own**2 + spreads**2 + sigma**2)), masses
    )


@pytest.mark.parametrize("column", ["mle", "map"])
def test_the_estimates_of_means(column):
    def at(u):
        return Dense(Y, ONES, DUMMIES, np.full((1, 6), np.exp(2 * u[0])), np.exp(2 * u[1:, None]))

    def log_density(u):
        prior = boundary_avoiding(np.exp(u[0] - u[1])) - u[1] if column == "map" else 0
        return at(u).log_profile[0] + prior

    u = peak(log_density, [0, 0])
    fit = bf.fit(L.Gaussian(), POOL, Y, by=GROUP)
    assert_allclose(fit.population()[column], [at(u).a.item(), np.exp(u[0])], 1e-5)
    if column == "map":
        own = at(u).moments(np.ones(1), np.eye(6)[2])[0].item()
        assert_allclose(fit.map[2], [own, np.exp(2 * u[1])], 1e-5)


def test_a_log_normal_is_the_gaussian_of_the_logs():
    logs = bf.fit(L.Gaussian(), POOL, Y, by=GROUP)
    fit = bf.fit(L.LogNormal(), POOL, np.exp(Y), by=GROUP)
    assert_allclose(fit.summary(), logs.summary(), 1e-5)
    assert fit.log_evidence == pytest.approx(logs.log_evidence - Y.sum())
    assert_allclose(np.log(fit.predictive().quantile(0.9)), logs.predictive().quantile(0.9), 1e-4)


@pytest.mark.parametrize("intercept", [True, False])
def test_slopes_by_group(intercept):
    fit = bf.fit(L.LinearRegression(intercept=intercept), POOL, Y_OF_X, X=X, by=GROUP)
    flat = np.column_stack([X, DUMMIES])[:, : 1 + 6 * intercept]
    centred = X - (DUMMIES @ np.linalg.lstsq(DUMMIES, X)[0] if intercept else X.mean())
    dense, logs, spreads, sigma = grid(Y_OF_X, flat, DUMMIES * X[:, None], centred.std())
    of_flat, own = np.eye(flat.shape[1]), np.eye(6)[1]
    dense.check(fit.summary().loc[1, "x0"], of_flat[0], own, logs)
    if intercept:
        dense.check(fit.summary().loc[1, "intercept"], of_flat[2], 0 * own, logs)
    check_spread(fit.population().loc["spread"], spreads, logs)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=2e-3)

    mean, sd = dense.moments(5 * of_flat[0] + (of_flat[2] if intercept else 0), 5 * own)
    new = fit.predictive(X=[5.0], by=[1])
    assert_is_mixture(as_row(new), stats.norm, (mean, np.hypot(sd, sigma)), special.softmax(logs))
    assert np.std(np.asarray(new.sample(4000, seed=0))) == pytest.approx(
        as_row(new)["sd"], rel=0.06
    )


def test_many_slopes_share_a_standardized_spread():
    rng = np.random.default_rng(1)
    by = np.repeat(range(3), 10)
    X = rng.normal(size=(30, 4)) * [1, 10, 0.1, 3]
    y = (X / X.std(0) * rng.normal(1, 1, (3, 4))[by]).sum(1) + rng.normal(size=30)
    fit = bf.fit(L.LinearRegression(sd=1), POOL, y, X=X, by=by)
    dummies = np.eye(3)[by]
    sds = (X - dummies @ np.linalg.lstsq(dummies, X)[0]).std(0)
    random = (dummies[:, :, None] * (X / sds)[:, None]).reshape(30, -1)
    dense, logs, spreads, _ = grid(y, np.hstack([X, dummies]), random, 1, sd=1)
    dense.check(fit.summary().loc[1, "x1"], np.eye(7)[1], np.eye(12)[5] / sds[1], logs)
    found = fit.population().loc["spread[standardized]"]
    assert found["mean"] == pytest.approx(special.softmax(logs) @ spreads, rel=1e-3)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=2e-3)
    tuning = bf.tune(L.LinearRegression(sd=1), P.Gaussian, y, X=X, by=by)
    assert_allclose(tuning.prior.sd() * sds, found["mle"], 1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("columns", [4, 11, 40])
def test_ridge(columns, intercept):
    rng = np.random.default_rng(columns)
    X = rng.normal(0.5, 1, (12, columns))
    y = X @ rng.normal(0, 2 / np.sqrt(columns), columns) + rng.normal(size=12)
    fit = bf.fit(L.LinearRegression(intercept=intercept), RIDGE, y, X=X)
    unit = np.sqrt(np.mean((X - intercept * X.mean(0)) ** 2))
    flat = np.ones((12, int(intercept)))
    dense, logs, spreads, _ = grid(y, flat, X, unit, far=9)
    none = np.zeros(flat.shape[1])
    dense.check(fit.summary().loc["x1"], none, np.eye(columns)[1], logs)
    if intercept:
        dense.check(fit.summary().iloc[0], none + 1, np.zeros(columns), logs)
    check_spread(fit.population().loc["spread"], spreads, logs)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=3e-3)


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", [L.LogisticRegression, L.PoissonRegression])
def test_ridge_for_a_family(likelihood):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(60, 2))
    is_binary = likelihood is L.LogisticRegression
    eta = X @ [0.9, -0.4]
    y = rng.binomial(1, special.expit(eta)) if is_binary else rng.poisson(np.exp(eta))
    fit = bf.fit(likelihood(intercept=False), RIDGE, y, X=X)

    nodes, step = middles(-2, 3, 120)
    b = np.stack(np.meshgrid(nodes, nodes, indexing="ij"), -1)
    rows = stats.bernoulli(special.expit(b @ X.T)) if is_binary else stats.poisson(np.exp(b @ X.T))
    z, z_step = middles(-5, 8, 80)
    spreads = np.exp(z) / np.sqrt(X.var(0).mean())
    of_prior = stats.norm.logpdf(nodes[:, None], scale=spreads)
    logs = rows.logpmf(y).sum(-1)[..., None] + of_prior + of_prior[:, None] + 2 * step
    logs += boundary_avoiding(np.exp(z)) + z + z_step
    masses = special.softmax(logs)
    assert_agrees(fit.summary().loc["x0"], of_axis(nodes, masses.sum((1, 2))), 0.1)  # it is sampled
    error = 4 * fit.log_evidence_error + 0.01
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=error)
