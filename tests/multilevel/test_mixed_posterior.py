"""The posterior of formulas with group terms, against grids and a long run of another sampler."""

import itertools

import numpy as np
import pandas as pd
import pytest
from mixed_oracles import (
    COLUMNS,
    Dense,
    boundary_avoiding,
    error,
    fit,
    log_density,
    of_normals,
    of_points,
    simulate,
)
from models import codes
from numpy.testing import assert_allclose
from scipy import signal, special, stats

import bayesfit as bf
from bayesfit import priors as P
from bayesfit._inference.multilevel import mixed, nodes

SD = "sd(intercept|g)"


@pytest.fixture
def only_chains(monkeypatch):
    return lambda: monkeypatch.setattr(mixed, "METHODS", mixed.METHODS[-1:])


def test_dyestuff_matches_quadrature(reference):
    entry = reference("reference_fits.json")["dyestuff2_default"]
    prior = P.ByName({"noise_sd": P.Flat()})
    found = fit("Yield ~ 1 + (1 | Batch)", reference("dyestuff2"), prior=prior)
    table = found.summary()
    table.loc["effect_C"] = found.group_effects().loc[("C", "intercept")]
    assert found.map["sd(intercept|Batch)"] == pytest.approx(entry["sd_map"], abs=1e-5)
    for name, row in table.rename({"sd(intercept|Batch)": "sd"}).iterrows():
        assert error(row, np.array([entry[name][column] for column in COLUMNS])) < 0.02


def test_eight_schools_matches_posteriordb(reference):
    source = reference("posteriordb/eight_schools-eight_schools_noncentered.json")
    data = pd.DataFrame({"y": source["data"]["y"], "se": source["data"]["sigma"], "g": range(8)})
    prior = P.ByName({"intercept": P.Gaussian(sd=5), SD: P.HalfCauchy(scale=5)})
    table = fit("y ~ (1 | g)", data, prior=prior, se="se").summary()
    for ours, theirs in (("intercept", "mu"), (SD, "tau")):
        expected = source["reference"][theirs]
        assert_allclose(
            table.loc[ours, ["mean", "sd"]],
            [expected["mean"], expected["sd"]],
            atol=0.02 * expected["sd"],
        )


def test_a_linear_posterior_its_effects_predictions_and_evidence_match_a_grid():
    data = simulate(1, groups=5, rows=23)
    prior = P.ByName(
        {"intercept": P.Gaussian(sd=3), "noise_sd": P.LogNormal(sd=1)}, P.Gaussian(sd=0.5)
    )
    found = fit("y ~ x + (1 | g)", data, prior=prior)

    log_sds, log_sigmas = np.linspace(-8, 5, 66), np.linspace(-1.2, 1.4, 27)
    new_rows = np.array([[1, 2, 0, 1, 0, 0, 0], [1, 2, 0, 0, 0, 0, 0]])  # group 1, and a new one
    wanted = np.vstack([np.eye(7), new_rows])
    dense = Dense(data, {"intercept": 0, "x": 0, SD: 1})
    logs, means, variances = [], [], []
    for sd, sigma in itertools.product(np.exp(log_sds), np.exp(log_sigmas)):
        dense.G = sd**2 * np.eye(5)
        dense.V = dense.Z @ dense.G @ dense.Z.T + sigma**2 * np.eye(23)
        log_evidence, mean, covariance = dense.joint([3, 0.5])
        of_priors = boundary_avoiding(sd, sigma) + np.log(sd) + stats.norm.logpdf(np.log(sigma))
        logs.append(log_evidence + of_priors)
        means.append(wanted @ mean)
        unseen = np.append(np.zeros(7), [sigma**2, sigma**2 + sd**2])
        variances.append(np.diag(wanted @ covariance @ wanted.T) + unseen)
    weights = special.softmax(logs)

    predictive = found.predictive(data={"x": [2, 2], "g": [1, 99]}, new_groups=True)
    of_new = pd.DataFrame(
        dict(zip(COLUMNS, [predictive.mean(), predictive.sd(), *predictive.interval()]))
    )
    table = pd.concat([found.summary().iloc[:2], found.group_effects(), of_new])
    for j, (_, row) in enumerate(table.iterrows()):
        assert (
            error(row, of_normals(np.array(means)[:, j], np.array(variances)[:, j], weights)) < 0.01
        )
    expected = special.logsumexp(logs) + np.log(0.2 * 0.1)
    assert found.log_evidence == pytest.approx(expected, abs=2e-3)
    sds = np.exp(log_sds)
    by_sd = weights.reshape(66, 27).sum(1)
    assert found.summary().loc[SD, "mean"] == pytest.approx(by_sd @ sds, rel=2e-3)

    draws = predictive.sample(20_000, seed=1)
    assert_allclose(draws.mean(), predictive.mean(), atol=0.03 * predictive.sd().max())
    assert_allclose(
        draws.quantile(0.975), predictive.quantile(0.975), atol=0.1 * predictive.sd().max()
    )


@pytest.mark.parametrize(
    "formula", ["y ~ x + (x | g)", "y ~ x + (1 | g) + (1 | h)", "y ~ x + (1 | h / g)"]
)
def test_every_route_gives_one_linear_posterior(formula, monkeypatch, only_chains):
    data = simulate(2, groups=12, rows=168, slope=0.3, others=7)

    def results():
        found = fit(formula, data)
        factor = "h" if "h" in formula else "g"
        table = pd.concat([found.summary(), found.group_effects(factor).iloc[:4]])[COLUMNS]
        assert found.diagnostics.posterior.status == "converged"
        return table, found.log_evidence, found.diagnostics.posterior.method

    exact, evidence, method = results()
    assert method == "quadrature"
    monkeypatch.setattr(nodes, "MOST_TABULATED", 0)
    weighted, weighted_evidence, method = results()
    assert method == "adaptive quadrature"
    only_chains()
    sampled, sampled_evidence, method = results()
    assert "Monte Carlo" in method

    # An end of a skewed interval has a standard error of up to 0.03 sds, or 0.07 from chains.
    for found, of_means, of_ends in ((weighted, 0.02, 0.1), (sampled, 0.06, 0.22)):
        errors = (found - exact).abs().div(exact["sd"], axis=0)
        assert errors["mean"].max() < of_means and errors.max(axis=None) < of_ends
    assert_allclose([weighted_evidence, sampled_evidence], evidence, atol=0.03)


def grid_of_few_groups(data, family, prior_of_sd):
    """The posterior of the intercept, of the sd and of the first effect, and the log evidence."""
    eta = np.linspace(-60, 60, 4801)
    by_group = [y.to_numpy()[:, None] for _, y in data.groupby("g")["y"]]
    likelihoods = np.array([np.exp(log_density(family, y, eta).sum(0)) for y in by_group])
    log_sds = np.linspace(-2.9, 2.7, 141)
    intercepts = np.linspace(-30, 30, 601)
    joint = np.empty((len(log_sds), len(intercepts)))
    of_effect = np.zeros(len(eta))
    for j, sd in enumerate(np.exp(log_sds)):
        normal = stats.norm.pdf(eta, 0, sd) * 0.025
        by_group = np.array(
            [signal.fftconvolve(own, normal, "same")[1200:3601:4] for own in likelihoods]
        )
        weight = np.exp(prior_of_sd(sd)) * sd
        joint[j] = weight * by_group.prod(0)
        of_others = np.zeros(len(eta))
        of_others[1200:3601:4] = weight * by_group[1:].prod(0)
        of_effect += normal * signal.correlate(likelihoods[0], of_others, "same")
    rows = of_points(intercepts, joint.sum(0)), of_points(np.exp(log_sds), joint.sum(1))
    return [*rows, of_points(eta, of_effect)], np.log(joint.sum() * 0.1 * 0.04)


@pytest.mark.parametrize("route", ["default", "chains"])
@pytest.mark.parametrize(
    ("family", "groups", "rows", "seed"),
    [("binomial", 3, 36, 0), ("poisson", 4, 12, 1), ("binomial", 5, 600, 3)],
)
def test_a_family_with_few_groups_matches_a_grid(family, groups, rows, seed, route, only_chains):
    if route == "chains":
        only_chains()
    data = simulate(seed, groups, rows, family)
    found = fit("y ~ (1 | g)", data, family, P.ByName({SD: P.LogNormal(sd=0.6)}))
    expected, evidence = grid_of_few_groups(data, family, stats.lognorm(0.6).logpdf)
    table = pd.concat([found.summary(), found.group_effects().iloc[:1]])
    limits = [0.05, 0.05, 0.1] if route == "default" else [0.2] * 3
    for (_, row), own, limit in zip(table.iterrows(), expected, limits):
        assert error(row, own) < limit
        assert abs(row["mean"] - own[0]) < limit / 3 * own[1]
    assert found.log_evidence == pytest.approx(evidence, abs=0.03)


PEER = {
    "five binary groups with slopes": (
        "y ~ x + (x | g)",
        {
            "seed": 3,
            "groups": 5,
            "rows": 150,
            "family": "binomial",
            "sd": 1,
            "slope": 0.3,
            "others": 0,
        },
        [
            [-0.473, 0.653, -1.787, 0.8],
            [0.194, 0.133, -0.051, 0.465],
            [1.219, 0.671, 0.455, 2.87],
            [0.158, 0.138, 0.013, 0.507],
            [-0.101, 0.443, -0.853, 0.758],
            [0.982, 0.722, -0.326, 2.498],
        ],
    ),
    "counts with slopes": (
        "y ~ x + (x | g)",
        {
            "seed": 4,
            "groups": 12,
            "rows": 120,
            "family": "poisson",
            "sd": 0.6,
            "slope": 0.2,
            "others": 0,
        },
        [
            [0.417, 0.184, 0.038, 0.767],
            [0.117, 0.082, -0.047, 0.279],
            [0.527, 0.168, 0.273, 0.926],
            [0.238, 0.077, 0.12, 0.421],
            [-0.181, 0.311, -0.726, 0.452],
            [0.416, 0.267, -0.094, 0.954],
        ],
    ),
    "many tiny groups": (
        "y ~ x + (1 | g)",
        {
            "seed": 5,
            "groups": 60,
            "rows": 180,
            "family": "binomial",
            "sd": 2,
            "slope": 0,
            "others": 0,
        },
        [
            [0.158, 0.379, -0.577, 0.923],
            [-0.002, 0.121, -0.242, 0.234],
            [2.299, 0.554, 1.373, 3.541],
            [-0.76, 1.211, -3.274, 1.522],
        ],
    ),
    "crossed": (
        "y ~ x + (1 | g) + (1 | h)",
        {
            "seed": 6,
            "groups": 6,
            "rows": 200,
            "family": "binomial",
            "sd": 1,
            "slope": 0,
            "others": 4,
        },
        [
            [-0.271, 0.723, -1.74, 1.177],
            [0.123, 0.085, -0.042, 0.293],
            [1.469, 0.618, 0.706, 3.03],
            [0.394, 0.36, 0.031, 1.332],
            [-1.443, 0.773, -3.076, 0.0],
        ],
    ),
    "many rows with slopes": (
        "y ~ x + (x | g)",
        {
            "seed": 7,
            "groups": 40,
            "rows": 2000,
            "family": "binomial",
            "sd": 1,
            "slope": 0.3,
            "others": 0,
        },
        [
            [-0.447, 0.176, -0.797, -0.105],
            [0.21, 0.06, 0.092, 0.328],
            [1.045, 0.142, 0.803, 1.36],
            [0.322, 0.054, 0.229, 0.439],
            [0.268, 0.181, -0.104, 0.594],
            [0.031, 0.356, -0.674, 0.719],
        ],
    ),
    "six lines": (
        "y ~ x + (x | g)",
        {
            "seed": 9,
            "groups": 6,
            "rows": 48,
            "family": "gaussian",
            "sd": 1,
            "slope": 0.3,
            "others": 0,
        },
        [
            [-0.682, 0.519, -1.744, 0.345],
            [0.041, 0.097, -0.152, 0.23],
            [1.137, 0.484, 0.529, 2.368],
            [0.116, 0.097, 0.01, 0.363],
            [0.088, 0.438, -0.755, 0.846],
            [0.762, 0.177, 0.491, 1.177],
            [0.001, 0.569, -1.128, 1.151],
        ],
    ),
}
"""The means, sds and 95% intervals of the parameters and of the first effect, under the default
priors, from 50,000 to 120,000 draws of PyMC with nutpie."""


@pytest.mark.slow
@pytest.mark.parametrize(("formula", "settings", "expected"), PEER.values(), ids=PEER)
def test_slopes_crossed_factors_and_many_rows_match_a_long_run_of_pymc(formula, settings, expected):
    found = fit(formula, simulate(**settings), settings["family"])
    table = pd.concat([found.summary(), found.group_effects("g").iloc[:1]])
    assert found.diagnostics.posterior.status == "converged"
    for (_, row), own in zip(table.iterrows(), np.array(expected), strict=True):
        assert abs(row["mean"] - own[0]) < 0.06 * own[1]
        assert error(row, own) < 0.22


def test_a_laplace_prior_on_a_slope_matches_a_grid():
    data = simulate(4, rows=24).assign(se=1.0)
    prior = P.ByName({"x": P.Laplace(scale=0.1), SD: P.HalfNormal(sd=2)})
    found = fit("y ~ 0 + x + (1 | g)", data, prior=prior, se="se")
    slopes, sds = np.linspace(-0.7, 0.9, 321), np.linspace(0.01, 6, 300)
    logs = []
    for sd in sds:
        dense = Dense(data, {"x": 0, SD: sd})
        residuals = dense.y - slopes[:, None] * dense.X.T
        of_priors = stats.halfnorm(0, 2).logpdf(sd) + stats.laplace(0, 0.1).logpdf(slopes)
        logs.append(stats.multivariate_normal(cov=dense.V).logpdf(residuals) + of_priors)
    weights = np.exp(logs)
    assert error(found.summary().loc["x"], of_points(slopes, weights.sum(0))) < 0.04
    assert error(found.summary().loc[SD], of_points(sds, weights.sum(1))) < 0.04
    volume = np.diff(slopes)[0] * np.diff(sds)[0]
    assert found.log_evidence == pytest.approx(np.log(weights.sum() * volume), abs=0.01)


@pytest.mark.parametrize(
    ("groups", "prior", "has_mean", "has_sd"),
    [
        (2, P.ByName({}), True, False),
        (3, P.ByName({}), True, True),
        (3, P.Flat(), False, False),
        (4, P.Flat(), True, False),
        (5, P.Flat(), True, True),
    ],
)
def test_with_few_groups_the_moments_that_diverge_are_infinite(groups, prior, has_mean, has_sd):
    found = fit("y ~ (1 | g)", simulate(5, groups, rows=40), prior=prior)
    table = found.summary()
    assert np.isfinite(table.loc[["intercept", SD], "mean"]).tolist() == [has_mean] * 2
    assert np.isfinite(table.loc[["intercept", SD], "sd"]).tolist() == [has_sd] * 2
    assert np.isfinite(table[["lower", "upper"]]).all(axis=None)
    assert ("no_moment" in codes(found)) != has_sd
    # A group's own mean is bounded by its rows, however large the sd.
    assert np.isfinite(found.predictive(data={"g": [0]}).sd()).all()


@pytest.mark.parametrize(
    ("data", "family", "prior"),
    [
        (simulate(6, groups=2), "gaussian", P.Flat()),
        (simulate(6).eval("y = g % 2"), "binomial", P.ByName({}, P.Flat())),
        (simulate(6).eval("y = x > g - 2"), "binomial", P.ByName({}, P.Flat())),
    ],
    ids=["two groups", "one outcome in each", "separated within each"],
)
def test_an_improper_posterior_is_nan_and_warns(data, family, prior):
    found = fit("y ~ x + (1 | g)", data, family, prior)
    with pytest.warns(bf.FitWarning, match="improper"):
        assert found.posterior.mean().isna().all()
    assert found.group_effects()["mean"].isna().all()


def test_a_large_model_has_its_sds_near_their_mle():
    found = fit("y ~ x + (x | g)", simulate(7, groups=3000, rows=60_000, slope=0.4)).summary()
    assert_allclose(found["sd"], found["mle_se"], rtol=0.01)
    assert (abs(found["lower"] - (found["mle"] - 1.96 * found["mle_se"])) < 0.1 * found["sd"]).all()


def test_joint_draws_have_the_marginals_of_the_summary():
    found = fit("y ~ x + (x | g)", simulate(8, groups=12, rows=96, slope=0.3))
    draws, table = found.posterior.sample(20_000, seed=0), found.summary()
    assert (abs(draws.mean() - table["mean"]) < 0.03 * table["sd"]).all()
    assert (abs(draws.quantile(0.025) - table["lower"]) < 0.08 * table["sd"]).all()
    lower, upper = found.posterior.interval(0.9, "hdi")
    assert_allclose(((draws > lower) & (draws < upper)).mean(), 0.9, atol=0.01)
    assert (upper - lower <= np.subtract(*found.posterior.interval(0.9)[::-1]) + 1e-9).all()


def test_a_bayes_factor_tells_whether_groups_differ():
    for sd, sign in ((0, -1), (1.5, 1)):
        data = simulate(9, groups=12, rows=240, sd=sd)
        fits = {"groups": fit("y ~ x + (1 | g)", data), "none": fit("y ~ x", data)}
        factors = bf.bayes_factors(fits)["log_evidence"]
        assert sign * (factors["groups"] - factors["none"]) > 1


def nested_intervals(data):
    """The 95% intervals of both sds and the noise sd, by a grid of the two sds over sigma.

    Each h is reduced to its mean, each g is inverted by Sherman and Morrison's formula, and the
    intercept and the noise are integrated by hand.
    """
    cells = data.groupby("h").agg(g=("g", "first"), m=("y", "size"), mean=("y", "mean"))
    within = ((data["y"] - data.groupby("h")["y"].transform("mean")) ** 2).sum()
    members = pd.get_dummies(cells["g"]).to_numpy(float)
    powers = cells["mean"].to_numpy() ** np.arange(3)[:, None]
    logs = np.arange(-7, 9, 0.025)
    a = np.exp(logs)[:, None]
    heights, squares = [], []
    for b in np.exp(logs):
        w = 1 / (b**2 + 1 / cells["m"].to_numpy())
        s0, s1, s2 = (w * powers) @ members
        shrunk = 1 + a**2 * s0
        t0, t1 = (s0 / shrunk).sum(1), (s1 / shrunk).sum(1)
        squares.append(within + (s2 - a**2 * s1**2 / shrunk).sum(1) - t1**2 / t0)
        log_determinant = np.log(shrunk).sum(1) - np.log(w).sum() + np.log(t0)
        heights.append(-(log_determinant + (len(data) - 1) * np.log(squares[-1])) / 2)
    of_prior = boundary_avoiding(np.exp(logs)) + logs
    weights = special.softmax(np.array(heights) + of_prior + of_prior[:, None]).ravel()
    rng = np.random.default_rng(0)
    levels = (np.arange(200_000) + 0.5) / 200_000
    picked = np.searchsorted(np.cumsum(weights), levels)
    sigma = np.sqrt(np.ravel(squares)[picked] / rng.chisquare(len(data) - 1, len(picked)))
    of_h, of_g = np.exp(logs[np.array(np.divmod(picked, len(logs)))])
    return np.quantile([of_g * sigma, of_h * sigma, sigma**2], [0.025, 0.975], axis=1).T


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("design", ["nearly twin factors", "few spare rows"])
def test_a_thin_bent_ridge_is_followed_to_its_ends(design, seed):
    rng = np.random.default_rng(seed)
    if design == "nearly twin factors":
        parents = np.r_[np.arange(200), 0]
        h, noise = np.repeat(np.arange(201), 5), 0.01
    else:
        parents = np.repeat(np.arange(100), 3)
        h, noise = np.r_[np.arange(300), 0], 0.3
    y = rng.normal(size=200)[parents[h]] + rng.normal(size=300)[h] + rng.normal(0, noise, len(h))
    data = pd.DataFrame({"g": parents[h], "h": h, "y": y})
    found = fit("y ~ (1 | g) + (1 | h)", data).summary()[["lower", "upper"]][1:]
    expected = nested_intervals(data)
    assert (abs(found - expected) < 0.03 * np.diff(expected)).all(axis=None)


@pytest.mark.parametrize("seed", [1, 3])
def test_an_end_that_lies_where_a_shoulder_meets_the_peak_is_as_accurate_as_any(seed):
    rng = np.random.default_rng(seed)
    h = np.repeat(np.arange(201), 5)
    g = h % 200
    y = rng.normal(size=200)[g] + rng.normal(size=300)[h] + rng.normal(0, 0.01, len(h))
    data = pd.DataFrame({"g": g, "h": h, "y": y})
    found = fit("y ~ (1 | g) + (1 | h)", data).summary()[1:]
    errors = abs(found[["lower", "upper"]] - nested_intervals(data))
    assert (errors.max(axis=1) < 0.02 * found["sd"]).all()


@pytest.mark.parametrize(("groups", "rows"), [(150, 6), (8, 300)])
def test_separation_within_every_level_is_seen_among_many_levels_or_rows(groups, rows):
    """The likelihood stays level as the slope and the sd grow together, and the slope is flat."""
    g = np.repeat(np.arange(groups), rows)
    x = np.tile(np.linspace(-1, 1, rows), groups)
    y = 1 * (x > np.random.default_rng(0).uniform(-0.8, 0.8, groups)[g])
    found = fit("y ~ x + (1 | g)", pd.DataFrame({"y": y, "x": x, "g": g}), "binomial")
    with pytest.warns(bf.FitWarning):
        assert found.summary()["mean"].isna().all()
    assert "improper_posterior" in [note.code for note in found.notes]
