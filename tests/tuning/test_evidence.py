"""Empirical Bayes, against published optima and SciPy's marginal likelihoods."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import codes
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def rates(successes, trials):
    by = np.arange(len(successes))
    return bf.tune(L.Binomial(), P.Beta, np.asarray(successes), trials=np.asarray(trials), by=by)


def plug_in(tuning, *args, **options):
    """The fit that treats the tuned prior and noise as known."""
    return bf.fit(tuning.likelihood, tuning.prior, *args, **options)


def plug_in_rates(tuning, successes, trials):
    by = np.arange(len(successes))
    return plug_in(tuning, np.asarray(successes), trials=np.asarray(trials), by=by)


def best(log_evidence, start):
    """The peak of a function by brute force, and its height."""
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxiter": 5000, "maxfev": 5000}
    found = optimize.minimize(
        lambda u: -log_evidence(*u), start, method="Nelder-Mead", options=options
    )
    return found.x, -found.fun


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("career_batting", ["hits", "at_bats"]),
        ("rat_tumours", ["tumours", "rats"]),
        ("efron_morris", ["hits", "at_bats"]),
    ],
)
def test_published_beta_priors(reference, published, name, columns):
    data = reference(name)
    if "ever_pitched" in data:
        data = data[data["ever_pitched"] == 0]
    successes, trials = columns
    tuning = rates(data[successes], data[trials])
    expected = published[name]["beta_binomial_mle"]["recomputed"]
    assert_allclose([tuning.prior.a, tuning.prior.b], [expected["alpha"], expected["beta"]], 1e-4)
    fit = plug_in_rates(tuning, data[successes], data[trials])
    assert fit.log_evidence == pytest.approx(expected["loglik"], abs=1e-4)
    assert tuning.notes == ()


def test_the_pumps_gamma_prior(reference, published):
    options = {"exposure": "thousand_hours", "by": "pump", "data": reference("pumps")}
    tuning = bf.tune(L.Poisson(), P.Gamma, "failures", **options)
    fit = plug_in(tuning, "failures", **options)
    found = [tuning.prior.shape, tuning.prior.rate, fit.log_evidence]
    assert_allclose(found, [*published["pumps"]["gamma_poisson_mle"]["recomputed"].values()], 1e-6)


def test_complete_pooling_is_noted_and_weighs_no_more_than_the_data(reference, published):
    data = reference("cancermortality")
    tuning = rates(data["y"], data["n"])
    expected = published["cancermortality"]["beta_binomial_mle"]["recomputed"]
    assert codes(tuning) == {"no_finite_optimum"}
    assert tuning.prior.a + tuning.prior.b == pytest.approx(data["n"].sum())
    assert tuning.prior.mean() == pytest.approx(expected["pooled_rate"], rel=0.05)
    profile = expected["profile_loglik_by_K"]
    fit = plug_in_rates(tuning, data["y"], data["n"])
    assert profile["30000"] < fit.log_evidence < profile["100000"]


def test_shrinkage_halves_the_error_for_the_rest_of_the_season(reference):
    players = reference("efron_morris")
    table = rates(players["hits"], players["at_bats"]).fit.summary()
    mle, shrunk = (
        ((table[c].to_numpy() - players["rest_average"]) ** 2).sum() for c in ("mle", "mean")
    )
    assert shrunk < mle / 2


@given(st.integers(0, 10**6), st.floats(0, 4))
def test_no_beta_within_the_cap_has_more_evidence(seed, size):
    rng = np.random.default_rng(seed)
    n = 2 + rng.geometric(10**-size, 12)
    k = rng.binomial(n, rng.beta(*10 ** rng.uniform(-0.5, 2, 2), 12))
    tuning = rates(k, n)
    mean, weight = np.meshgrid(np.linspace(0.002, 0.998, 100), np.geomspace(0.01, n.sum(), 60))
    grid = stats.betabinom.logpmf(
        k, n, (mean * weight)[..., None], ((1 - mean) * weight)[..., None]
    )
    slack = 1 if k.sum() in (0, n.sum()) else 1e-8  # an unseen outcome is given half a count
    assert plug_in_rates(tuning, k, n).log_evidence > grid.sum(-1).max() - slack


@pytest.mark.parametrize(
    "call",
    [
        lambda: rates([0, 0, 0, 0], [20] * 4),
        lambda: rates([20, 20], [20] * 2),
        lambda: rates([0, 5, 0, 5], [5] * 4),
        lambda: rates([3e11, 3e11], [1e12] * 2),
        lambda: bf.tune(L.Poisson(), P.Gamma, [0, 0, 0], by=[1, 2, 3]),
        lambda: bf.tune(L.Poisson(), P.Gamma, [4, 4, 4], by=[1, 2, 3]),
        lambda: bf.tune(L.Gaussian(sd=1), P.Gaussian, [4, 4, 4], by=[1, 2, 3]),
        lambda: bf.tune(L.Categorical(list("abc")), P.Dirichlet, list("aababbbb"), by=[1, 2] * 4),
    ],
)
def test_an_optimum_at_zero_or_infinity_is_noted_and_leaves_usable_intervals(call):
    tuning = call()
    assert codes(tuning) == {"no_finite_optimum"}
    assert (tuning.fit.posterior.sd() > 0).all()
    assert np.isfinite(tuning.scores["log_evidence"]).all()


def test_a_dirichlet_is_learnt_across_groups():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(30, rng.dirichlet([2, 5, 1], 25))
    tuning = bf.tune(
        L.Multinomial(), P.Dirichlet, pd.DataFrame(counts, columns=list("abc")), by=range(25)
    )
    logs, height = best(
        lambda *u: stats.dirichlet_multinomial.logpmf(counts, np.exp(u), 30).sum(), [0, 0, 0]
    )
    assert_allclose(tuning.prior.alpha[list("abc")], np.exp(logs), 1e-5)
    assert tuning.scores["log_evidence"].max() == pytest.approx(height)
    assert tuning.scores["log_evidence"].idxmax() == tuning.scores["chosen"].idxmax()


rng = np.random.default_rng(1)
group = np.repeat(np.arange(12), rng.integers(1, 7, 12))
values = rng.normal(5, 2, 12)[group] + rng.normal(0, 1, len(group))
same = group[:, None] == group


@pytest.mark.parametrize("sd", [None, 1.3])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-8, 0), (1, 1e7)])
def test_a_gaussian_is_learnt_across_groups_in_any_units(sd, unit, origin):
    def log_evidence(mean, log_spread, log_sd=None):
        cov = np.exp(2 * log_spread) * same + (sd or np.exp(log_sd)) ** 2 * np.eye(len(group))
        return stats.multivariate_normal.logpdf(values - mean, cov=cov)

    found, _ = best(log_evidence, [5, 0, 0] if sd is None else [5, 0])
    likelihood = L.Gaussian(sd=None if sd is None else sd * unit)
    tuning = bf.tune(likelihood, P.Gaussian, origin + unit * values, by=group)
    ours = np.array([tuning.prior.mean() - origin, tuning.prior.sd(), tuning.likelihood.sd])
    assert_allclose(ours / unit, [found[0], np.exp(found[1]), sd or np.exp(found[2])], 1e-5)


def test_an_inverse_gamma_is_learnt_across_variances():
    y = np.random.default_rng(2).normal(size=(30, 4)) * np.geomspace(0.3, 3, 30)[:, None]
    tuning = bf.tune(L.Gaussian(mean=0), P.InverseGamma, y.ravel(), by=np.repeat(range(30), 4))

    def log_evidence(log_shape, log_scale):
        spread = np.exp(log_scale - log_shape)
        return stats.multivariate_t.logpdf(y, np.zeros(4), spread, df=2 * np.exp(log_shape)).sum()

    logs, _ = best(log_evidence, [0, 0])
    assert_allclose([tuning.prior.shape, tuning.prior.scale], np.exp(logs), 1e-5)


@pytest.mark.parametrize("by", ["player", ["league", "player"]])
def test_each_stratum_gets_the_prior_that_it_would_alone(by):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"league": ["minor", "major"] * 20, "player": range(40), "n": 50})
    data["k"] = rng.binomial(50, rng.beta([2, 9] * 20, 9))
    options = {"y": "k", "trials": "n"}
    tuning = bf.tune(L.Binomial(), P.Beta, by=by, prior_by="league", data=data, **options)
    for league, part in data.groupby("league"):
        alone = bf.tune(L.Binomial(), P.Beta, by="player", data=part, **options)
        assert tuning.prior.a[league] == pytest.approx(alone.prior.a)
        assert_allclose(tuning.fit.summary().loc[league], alone.fit.summary())
    newcomer = pd.DataFrame({"league": ["major"], "player": [99], "n": [0], "k": [0]})
    fixed = plug_in(tuning, by=["league", "player"], data=data, **options)
    means = fixed.update(data=newcomer).posterior.mean()
    assert means["major", 99, "p"] == pytest.approx(tuning.prior.mean()["major"])
    means = tuning.fit.update(data=newcomer).posterior.mean()
    of_league = tuning.fit.population().loc[("major", "mean"), "mean"]
    assert means["major", 99, "p"] == pytest.approx(of_league, abs=1e-4)
    assert set(tuning.scores.index.get_level_values("league")) == {"major", "minor"}


def test_strata_share_one_noise():
    half = group // 6

    def log_evidence(*u):
        cov = np.exp(2 * np.array(u[2:4]))[half] * same + np.exp(2 * u[4]) * np.eye(len(group))
        return stats.multivariate_normal.logpdf(values - np.array(u[:2])[half], cov=cov)

    found, height = best(log_evidence, [5, 5, 0.5, 0.5, 0.1])
    tuning = bf.tune(L.Gaussian(), P.Gaussian, values, by=group, prior_by=half)
    assert tuning.likelihood.sd == pytest.approx(np.exp(found[4]), rel=1e-5)
    data = pd.DataFrame({"y": values, "group": group, "half": half})
    named = bf.tune(L.Gaussian(), P.Gaussian, "y", by="group", prior_by="half", data=data)
    fit = plug_in(named, "y", by=["half", "group"], data=data)
    assert fit.log_evidence == pytest.approx(height)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e9])
def test_ridge_does_not_depend_on_the_units_of_y(unit):
    y = unit * np.array([1.2, 1.9, 3.1, 4.2, 4.8, 6.1, 7.0, 7.9])
    tuning = bf.tune(L.LinearRegression(), P.Gaussian, y, X=np.arange(1, 9))
    fit = plug_in(tuning, y, X=np.arange(1, 9))
    assert fit.map["x0"] / unit == pytest.approx(0.975657181571816, rel=1e-9)


def test_ridge_reports_a_prior_sd_of_zero():
    y = np.array([1, -1, -1, 1, 1, -1, -1, 1.5])
    tuning = bf.tune(L.LinearRegression(), P.Gaussian, y, X=np.arange(1, 9))
    fit = plug_in(tuning, y, X=np.arange(1, 9))
    assert tuning.prior.sd() == 0 and fit.map["x0"] == 0
    assert codes(tuning) == {"no_finite_optimum"}
    assert_allclose(fit.summary().loc["intercept", ["mean", "sd"]], [y.mean(), stats.sem(y)])
    assert fit.log_evidence == pytest.approx(tuning.scores["log_evidence"].max())


@pytest.mark.parametrize("columns", [5, 60])
def test_ridge_learns_the_noise_even_with_more_columns_than_rows(columns):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, columns))
    y = X @ rng.normal(0, 0.2, columns) + rng.normal(size=40)
    tuning = bf.tune(L.LinearRegression(intercept=False), P.Gaussian, y, X=X)

    def log_evidence(log_prior_sd, log_noise_sd):
        cov = np.exp(2 * log_prior_sd) * X @ X.T + np.exp(2 * log_noise_sd) * np.eye(40)
        return stats.multivariate_normal.logpdf(y, cov=cov)

    logs, height = best(log_evidence, [-1, 0])
    assert_allclose([tuning.prior.sd(), tuning.likelihood.sd], np.exp(logs), 1e-5)
    assert plug_in(tuning, y, X=X).log_evidence == pytest.approx(height)


@pytest.mark.parametrize(
    ("call", "mend"),
    [
        (lambda: bf.tune(L.Bernoulli(), P.Beta, [1, 0]), "two or more groups with by="),
        (lambda: bf.tune(L.Bernoulli(), P.Beta, [1, 0], by=[1, 2]), "coarser groups"),
        (lambda: bf.tune(L.Bernoulli(), P.Gamma, [1, 0], by=[1, 2]), "priors.Beta"),
        (lambda: bf.tune(L.Bernoulli(), P.Beta(1, 1), [1, 0], by=[1, 2]), "priors.Beta"),
        (lambda: bf.tune(L.Gaussian(), P.Gaussian, [1, 0], by=[1, 2]), "sd="),
        (
            lambda: bf.tune(L.Poisson(), P.Gamma, [1, 0, 3], by=[1, 2, 3], prior_by=list("aab")),
            "stratum 'b'",
        ),
        (
            lambda: bf.tune(L.LinearRegression(), P.Laplace, [1, 0], X=[1, 2], method="evidence"),
            "method='cv'",
        ),
        (
            lambda: bf.tune(L.Poisson(), P.Gamma, [1, 0], by=[1, 2], method="cv"),
            "method='evidence'",
        ),
    ],
)
def test_what_cannot_be_learnt_names_the_mend(call, mend):
    with pytest.raises(ValueError, match=mend):
        call()
