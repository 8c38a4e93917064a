"""A fit under `priors.Hierarchical` is a fit like any other, at the edges too."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from multilevel.population_oracles import Dense, boundary_avoiding, middles
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"g": np.arange(48) % 6, "x": rng.normal(size=48), "w": rng.normal(size=48)})
DATA["half"] = np.where(DATA["g"] % 2, "odd", "even")
DATA["y"] = DATA["g"] * (1 + DATA["x"]) / 3 + rng.normal(size=48)
DATA["k"] = rng.poisson(1 + DATA["g"])
DATA["hit"] = (DATA["y"] > 1).astype(int)
DATA["kind"] = DATA["k"].clip(1, 3)

MODELS = {
    "beta": (L.Bernoulli(), P.Hierarchical(P.Beta), {"y": "hit", "by": "g"}),
    "gamma": (L.Poisson(), P.Hierarchical(P.Gamma), {"y": "k", "by": "g"}),
    "shares": (L.Categorical([1, 2, 3]), P.Hierarchical(P.Dirichlet), {"y": "kind", "by": "g"}),
    "variances": (L.Gaussian(mean=0), P.Hierarchical(P.InverseGamma), {"y": "y", "by": "g"}),
    "means": (L.Gaussian(), P.Hierarchical(P.Gaussian), {"y": "y", "by": "g"}),
    "slopes": (L.LinearRegression(), P.Hierarchical(P.Gaussian), {"formula": "y ~ x", "by": "g"}),
    "ridge": (L.LinearRegression(), P.Hierarchical(P.Gaussian, mean=0), {"formula": "y ~ x + w"}),
    "strata": (
        L.Poisson(),
        P.Hierarchical(P.Gamma, within="half"),
        {"y": "k", "by": ["half", "g"]},
    ),
}


def fitted(name, data=DATA, **more):
    likelihood, prior, options = MODELS[name]
    return bf.fit(likelihood, prior, data=data, **options, **more)


def assert_same(found, expected):
    table = expected.summary()
    assert_allclose(found.summary().loc[table.index], table, 2e-4, 1e-5)
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_every_way_to_all_the_data_gives_one_fit(name, tmp_path):
    whole, first, rest = fitted(name), DATA[:20], DATA[20:]
    assert_same(fitted(name, first).update(data=rest), whole)
    assert_same(fitted(name, first).merge(fitted(name, rest)), whole)
    assert_same(fitted(name, iter([first, rest])), whole)
    assert_same(whole.with_prior(P.Flat()).with_prior(whole.prior), whole)
    whole.save(tmp_path / "fit")
    for copy in (bf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(whole))):
        assert repr(copy.prior) == repr(whole.prior)
        assert_allclose(copy.population(), whole.population(), 1e-9)


@settings(max_examples=8)
@given(st.sampled_from(sorted(set(MODELS) - {"shares"})), st.integers(0, 10**6))
def test_row_order_does_not_matter_and_a_frequency_is_repeated_rows(name, seed):
    data = DATA.assign(f=np.random.default_rng(seed).integers(1, 4, len(DATA)))
    repeated = data.loc[data.index.repeat(data["f"])].sample(frac=1, random_state=seed)
    assert_same(fitted(name, repeated), fitted(name, data, frequency="f"))


@settings(max_examples=8)
@given(st.sampled_from(["means", "slopes", "ridge", "variances"]), st.integers(-9, 9))
def test_units_do_not_matter(name, power):
    unit = 10.0**power
    scaled = fitted(name, DATA.assign(y=unit * DATA["y"])).summary().iloc[0, :7]
    expected = fitted(name).summary().iloc[0, :7]
    assert_allclose(scaled / unit ** (1 + (name == "variances")), expected, 1e-3, 1e-4)


def test_each_stratum_is_as_it_would_be_alone():
    fit = fitted("strata")
    alone = {half: fitted("gamma", part) for half, part in DATA.groupby("half")}
    for half, own in alone.items():
        assert_allclose(fit.summary().loc[half], own.summary())
        assert_allclose(fit.population().loc[half], own.population())
    assert fit.log_evidence == pytest.approx(sum(own.log_evidence for own in alone.values()))
    tuning = bf.tune(L.Poisson(), P.Gamma, "k", by="g", prior_by="half", data=DATA)
    assert_same(tuning.fit, fit)


@pytest.mark.parametrize(
    "name", ["beta", "gamma", "variances", "means", "slopes", "ridge", "strata"]
)
def test_draws_of_new_rows_follow_their_predictive(name):
    fit, rows = fitted(name), DATA[:4]
    predictive = fit.predictive(data=rows)
    draws = np.asarray(predictive.sample(3000, seed=0))
    sd = np.asarray(predictive.sd())
    assert (abs(draws.mean(0) - fit.predict(data=rows, using="posterior")) < 0.08 * sd).all()
    assert_allclose(draws.std(0), sd, 0.08)


def test_a_new_group_is_drawn_from_the_population():
    fit = fitted("beta")
    with pytest.raises(ValueError, match="new_groups"):
        fit.predict(by=[9])
    population = fit.population().loc["mean"]
    for using, column in {"mle": "mle", "map": "map", "posterior": "mean"}.items():
        found = fit.predict(by=[9], new_groups=True, using=using)
        assert_allclose(found, population[column], atol=1e-3)
    draws = np.asarray(fit.predictive(by=[9, 9, 10], new_groups=True).sample(8000, seed=0))
    _, same_group, other_group = np.cov(draws.T)[0]
    assert other_group == pytest.approx(population["sd"] ** 2, abs=0.01)
    assert same_group > other_group + 0.03


@pytest.mark.parametrize("name", ["gamma", "shares", "variances", "means"])
def test_a_new_group_has_a_predictive_in_each_family(name):
    predictive = fitted(name).predictive(by=[0, 9], new_groups=True)
    if name != "variances":  # whose new group is a t that may have under one degree of freedom
        assert not np.isnan(predictive.mean()).any(axis=None)
    assert len(predictive.sample(50, seed=0)) == 50
    if name != "shares":
        known, new = np.ravel(predictive.quantile(0.975))
        assert known < new < np.inf


def test_comparisons_respect_the_dependence_between_groups():
    y = np.array([0.2, -0.3, 0.5, 0.0])
    prior = P.Hierarchical(P.Gaussian, spread=0.3)
    fit = bf.fit(L.Gaussian(sd=1), prior, y, by=range(4))
    dense = Dense(y, np.ones((4, 1)), np.eye(4), np.full((1, 4), 0.09), np.ones((1, 1)))
    exact = stats.norm(*np.ravel(dense.moments(np.zeros(1), np.array([0, -1, 1, 0]))))
    expected = [exact.mean(), *exact.interval(0.95), exact.sf(0)]
    assert_allclose(bf.contrast(fit, 1).loc[2], expected, atol=0.03 * exact.std())
    kept = 0.09 / 1.09  # less what they share, the groups are independent
    draws = np.random.default_rng(0).normal(kept * y, np.sqrt(kept), (200_000, 4))
    loss = (draws.max(1, keepdims=True) - draws).mean(0)
    assert_allclose(bf.rank_groups(fit)["expected_loss"], loss, atol=0.005)
    tied = fit.with_prior(P.Hierarchical(P.Gaussian, spread=0))
    assert bf.rank_groups(tied)["prob_best"].sum() == pytest.approx(1)


def test_a_contrast_of_proportions_respects_it_too():
    k = np.array([4, 6, 5])
    fit = bf.fit(L.Binomial(), P.Hierarchical(P.Beta), k, trials=20, by=range(3))
    mean, z = np.meshgrid(middles(0, 1, 200)[0], middles(-8, 3, 200)[0])
    a, b = (np.ravel(own * np.exp(-2 * z))[:, None] for own in (mean, 1 - mean))
    logs = stats.betabinom.logpmf(k, 20, a, b).sum(1) + np.ravel(boundary_avoiding(np.exp(z)) + z)
    rng = np.random.default_rng(0)
    nodes = rng.choice(len(logs), 200_000, p=special.softmax(logs))
    draws = rng.beta(a[nodes] + k, b[nodes] + 20 - k)
    expected = np.quantile(draws[:, 1] - draws[:, 0], [0.025, 0.975])
    assert_allclose(bf.contrast(fit, 0).loc[1, ["lower", "upper"]], expected, atol=0.005)


@pytest.mark.parametrize("name", [pytest.param("beta", marks=pytest.mark.slow), "gamma", "means"])
def test_the_hdi_holds_its_mass_and_is_shorter(name):
    fit = fitted(name)
    hdi = fit.summary(interval="hdi")
    assert_allclose(fit.posterior.cdf(hdi["upper"]) - fit.posterior.cdf(hdi["lower"]), 0.95, 1e-4)
    for shortest, equal in (hdi, fit.summary()), (fit.population(interval="hdi"), fit.population()):
        ratios = (shortest["upper"] - shortest["lower"]) / (equal["upper"] - equal["lower"])
        assert ratios.max() < 1.001


def test_bayes_factors_need_the_same_flat_parts():
    apart = fitted("gamma")
    together = apart.with_prior(P.Hierarchical(P.Gamma, spread=0))
    table = bf.bayes_factors({"apart": apart, "together": together})
    assert_allclose(
        table["log_evidence"].loc[["apart", "together"]],
        [apart.log_evidence, together.log_evidence],
    )
    with pytest.raises(bf.ModelError, match="flat parts"):
        bf.bayes_factors({"apart": apart, "fixed": apart.with_prior(P.Gamma(1, rate=1))})
