"""`mode`, `pdf` and `pmf`, against SciPy and against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from models import ALL, CONJUGATE, ITERATIVE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._distributions import counts, observations
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._numeric import quietly

SCIPY = [
    (P.Beta(2, 5), stats.beta(2, 5)),
    (P.Beta(3, 1), stats.beta(3, 1)),
    (P.Gamma(3, rate=2), stats.gamma(3, scale=0.5)),
    (P.InverseGamma(3, scale=2), stats.invgamma(3, scale=2)),
    (P.Gaussian(1, sd=2), stats.norm(1, 2)),
    (P.Laplace(-1, scale=2), stats.laplace(-1, 2)),
    (P.StudentT(3, loc=2, scale=2), stats.t(3, 2, 2)),
    (P.Cauchy(1, scale=2), stats.cauchy(1, 2)),
    (P.HalfNormal(sd=2), stats.halfnorm(0, 2)),
    (P.HalfCauchy(scale=2), stats.halfcauchy(0, 2)),
    (P.LogNormal(1, sd=0.5), stats.lognorm(0.5, scale=np.e)),
    (P.BoundaryAvoiding(), stats.betaprime(1.5, 1)),
    (P.LKJ(3), stats.beta(3, 3, -1, 2)),
    (P.from_scipy(stats.gumbel_r(2, 3)), stats.gumbel_r(2, 3)),
    (P.from_scipy(stats.triang(0.3)), stats.triang(0.3)),
]


@quietly
def mode_of(distribution):
    return distribution.mode()


def column(*values):
    return np.reshape(values, (-1, 1, 1)).astype(float)


def grouped_data():
    rng = np.random.default_rng(1)
    d = pd.DataFrame({"x": rng.normal(size=48), "g": np.repeat(list("abcdef"), 8)})
    d["y"] = 1 + d.x + np.repeat(rng.normal(size=6), 8) + rng.normal(size=48)
    levels = pd.cut(d.y, [-99, 0, 2, 99], labels=["low", "mid", "high"])
    return d.assign(time=np.exp(d.y / 3), k=rng.poisson(np.exp(1 + d.y / 3)), level=levels)


def assert_is_highest(distribution, points=401):
    """No point of a grid over each row's bulk is higher than the mode."""
    table = distribution.unlabelled
    x = np.linspace(*quietly(table.equal_tailed)(0.99), points)
    heights = quietly(table.logpdf)(np.round(x) if table.discrete else x)
    at_mode = np.ravel(distribution.logpdf(distribution.mode()))
    assert np.all(at_mode >= heights.max(0).ravel() - 1e-10)


@pytest.mark.parametrize(("prior", "frozen"), SCIPY, ids=lambda own: repr(own)[:24])
def test_a_priors_pdf_and_mode_are_scipys(prior, frozen):
    x = np.linspace(max(frozen.support()[0], -20), min(frozen.support()[1], 20), 40_001)
    assert_allclose(prior.pdf(x[::1000]), frozen.pdf(x[::1000]), rtol=1e-10)
    assert prior.mode() == pytest.approx(x[frozen.pdf(x).argmax()], abs=x[1] - x[0])
    assert type(prior.mode()) is float and type(prior.pdf(0.5)) is float


def test_a_pole_is_the_mode_and_a_level_density_has_none():
    assert [P.Beta(0.5, 3).mode(), P.Beta(3, 0.5).mode(), P.Gamma(0.5, rate=1).mode()] == [0, 1, 0]
    level = P.Uniform(0, 2), P.Beta(1, 1), P.LKJ(1), P.from_scipy(stats.uniform(1, 2))
    assert np.isnan([prior.mode() for prior in (*level, P.Beta(0.5, 0.5))]).all()


def test_pdf_and_mode_keep_their_labels():
    by_name = P.Gaussian({"a": 1, "b": 2}, sd=3)
    assert by_name.mode().to_dict() == {"a": 1, "b": 2}
    assert by_name.pdf({"b": 2, "a": 0}) == pytest.approx(stats.norm.pdf([1, 0], 0, 3).prod())
    by_group = P.Beta({"east": 2, "west": 4}, 2)
    assert by_group.mode().to_dict() == {"east": 0.5, "west": 0.75}
    table = by_group.pdf([0.1, 0.2, 0.3])
    assert_allclose(table.loc["west"], stats.beta.pdf(table.columns, 4, 2))


def test_pmf_is_for_counts_and_categories():
    heads = bf.fit(L.Binomial(), P.Beta(2, 3), [4], trials=5).predictive(trials=6)
    assert_allclose(heads.pmf(range(8)), stats.betabinom.pmf(range(8), 6, 6, 4))
    assert heads.pdf(2) == heads.pmf(2) and heads.pmf(2.5) == 0
    vote = bf.fit(L.Categorical(), P.Dirichlet(1), list("abbbc")).predictive()
    assert vote.pmf("b") == pytest.approx(0.5)
    assert vote.mode().to_dict() == {"a": 0, "b": 1, "c": 0}
    with pytest.raises(bf.ModelError, match="continuous"):
        P.Beta(2, 2).pmf(1)


@pytest.mark.parametrize("seed", range(5))
def test_a_counts_mode_is_the_least_of_the_most_probable(seed):
    rng = np.random.default_rng(seed)
    a, b, r = rng.choice([0.3, 0.5, 1, 1.5, 2, 3, 7, 7.3], (3, 200, 1))  # so that many tie
    n, p = rng.integers(0, 30, (200, 1)), rng.integers(0, 9, (200, 1)) / 8
    k = column(*range(120))
    whole = np.ceil(r)
    for ours, masses in [
        (observations.Poisson(a * b), stats.poisson.pmf(k, a * b)),
        (observations.Binomial(n, p), stats.binom.pmf(k, n, p)),
        (observations.NegativeBinomial(a, b, 0.0), stats.nbinom.pmf(k, a, 1 / (1 + b))),
        (counts.BetaBinomial(n, a, b), stats.betabinom.pmf(k, n, a, b)),
        (counts.BetaNegativeBinomial(whole, a, b, 1), stats.betanbinom.pmf(k, whole, a, b, 1)),
        (as_array_distribution(stats.poisson(a * b)), stats.poisson.pmf(k, a * b)),
    ]:
        assert_array_equal(mode_of(ours), np.argmax(masses >= masses.max(0) * (1 - 1e-12), 0))


@pytest.mark.parametrize("seed", range(20))
def test_counts_by_category_have_the_most_probable_split(seed):
    rng = np.random.default_rng(seed)
    alpha = rng.choice([0.2, 0.7, 1, 1.1, 2, 5.5, 30] if seed % 4 else [0.2, 0.7, 1], 4)
    n = int(rng.integers(1, 9))
    splits = [k for k in itertools.product(range(n + 1), repeat=4) if sum(k) == n]
    (mode,) = mode_of(counts.DirichletMultinomial(np.full((1, 1), n), alpha[None]))
    oracle = stats.dirichlet_multinomial(alpha, n)
    assert oracle.pmf(mode.astype(int)) == pytest.approx(oracle.pmf(splits).max(), rel=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_a_mixtures_mode_is_its_highest_peak(seed):
    rng = np.random.default_rng(seed)
    loc, scale = rng.normal(0, 3, (5, 8, 1)), np.exp(rng.uniform(-3, 1, (5, 8, 1)))
    weights = rng.dirichlet(np.full(5, 3))
    found = mode_of(Mixture(Normal(loc, scale), weights)).ravel()

    def density(x):
        return stats.norm.pdf(x[..., None], loc[..., 0].T, scale[..., 0].T) @ weights

    assert np.all(density(found) >= density(np.linspace(-12, 12, 5000)[:, None]).max(0))

    rates = np.exp(rng.uniform(-2, 5, (5, 8, 1)))
    masses = stats.poisson.pmf(column(*range(200)), rates[..., 0].T) @ weights
    assert_array_equal(
        mode_of(Mixture(observations.Poisson(rates), weights))[:, 0], masses.argmax(0)
    )


def test_a_search_finds_spikes_bounds_and_ties():
    spike = Mixture(Normal(column(0, 1.5), column(1, 1e-5)), np.array([0.999, 0.001]))
    assert mode_of(spike).item() == pytest.approx(1.5, abs=1e-9)
    even = np.full(2, 0.5)
    far = Mixture(Normal(column(1e9, 1e9 + 1), 2.0), even)
    assert mode_of(far).item() - 1e9 == pytest.approx(0.5, abs=1e-5)
    assert mode_of(Mixture(Beta(column(0.5, 2), 4.0), even)).item() == 0
    assert mode_of(Mixture(Beta(column(3, 5), 1.0), even)).item() == 1
    for tied in (
        Mixture(Normal(column(-3, 3), 1.0), even),
        Mixture(Beta(column(0.5, 0.6), 0.7), even),
        as_array_distribution(stats.uniform(np.zeros((1, 1)), 2)),
        Mixture(Normal(column(np.nan, np.nan), 1.0), even),
    ):
        assert np.isnan(mode_of(tied)).all()


@pytest.mark.parametrize("sd", [0.1, 1, 4, 10])
def test_a_wide_log_normals_mode_is_found_far_in_its_tail(sd):
    mixture = Mixture(Normal(column(1, 1), float(sd)), np.full(2, 0.5))
    assert np.log(mode_of(observations.Exponentiated(mixture))) == pytest.approx(
        1 - sd**2, abs=1e-5
    )


def test_a_log_t_has_its_peak_unless_its_pole_holds_some_mass():
    def of(df):
        return mode_of(observations.Exponentiated(StudentT(np.ones((1, 1)), 0.5, df), False)).item()

    z = (np.sqrt(31**2 - 30) - 31) / (2 * 0.5)  # where the slope of the log density is zero
    assert of(30) == pytest.approx(np.exp(1 + 0.5 * z), rel=1e-6)
    assert of(2) == 0


@pytest.mark.parametrize("name", [name for name in ALL if name not in ("huber", "hinge")])
def test_every_posterior_and_predictive_has_its_mode_or_says_why_not(name):
    model = ALL[name]
    fit = model.fit()
    for distribution in (fit.posterior, fit.predictive(data=model.data[:2])):
        table = distribution.unlabelled
        if table.is_sampled:
            with pytest.raises(bf.ModelError, match=r"draws.*fit\.map"):
                distribution.mode()
            with pytest.raises(bf.ModelError, match="no density"):
                distribution.pdf(distribution.mean())
        elif table.shape[1] == 1:
            assert_is_highest(distribution)
        else:
            mode = distribution.mode().to_numpy().reshape(table.shape)
            others = table.sample(np.random.default_rng(0), 200)
            if not table.discrete:
                others = mode + (others - mode) * column(*np.logspace(-4, 0, 200))
            heights = quietly(table.joint_logpdf)(np.concatenate([[mode], others]))
            assert np.all(heights <= heights[0] + 1e-12)


def test_the_mode_is_the_map_unless_the_noise_is_left_flat():
    for fit in (CONJUGATE["LinearRegression"].fit(), bf.fit(L.Poisson(), P.LogNormal(sd=1), [3])):
        assert_allclose(fit.posterior.mode(), fit.map.squeeze(), rtol=1e-9)
    flat = bf.fit(L.Gaussian(), P.Flat(), [1, 2, 6])
    assert flat.posterior.mode()["variance"] == pytest.approx(14 / 5)
    assert flat.map["variance"] == pytest.approx(14 / 3)


@pytest.mark.parametrize("noise", [P.HalfCauchy(scale=1), P.Uniform(3, 9), P.Uniform(0, 0.5)])
def test_a_ridge_with_a_prior_on_its_noise_has_the_map_as_its_mode(noise):
    fit = ITERATIVE["ridge, unknown noise"].fit(P.ByName({"noise_sd": noise}, P.Gaussian(sd=1)))
    assert_allclose(fit.posterior.mode(), fit.map, rtol=1e-6)


def test_a_ridge_with_flat_noise_has_the_peak_of_its_density():
    model = ITERATIVE["ridge, unknown noise"]
    fit, d = model.fit(P.Gaussian(sd=1)), model.data

    def cost(t):
        fitted = t[0] + t[1] * d.a + t[2] * d.b
        return t[3] + t[1:3] @ t[1:3] / 2 - stats.norm.logpdf(d.y, fitted, np.exp(t[3] / 2)).sum()

    best = optimize.minimize(cost, np.zeros(4), jac="3-point", tol=1e-9).x
    assert_allclose(fit.posterior.mode(), [*best[:3], np.exp(best[3])], rtol=1e-6)


def test_a_ridge_with_few_rows_to_spare_has_its_mode_far_in_the_noises_tail():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 360))
    prior = P.ByName({"noise_sd": P.HalfCauchy(scale=1)}, P.Gaussian(sd=1))
    fit = bf.fit(L.LinearRegression(), prior, X.sum(1) + rng.normal(size=400), X=X)
    assert fit.posterior.mode()["noise_sd"] == pytest.approx(fit.map["noise_sd"], rel=1e-4)


def test_a_ridge_that_can_fit_exactly_has_no_single_mode():
    rng = np.random.default_rng(0)
    prior = P.ByName({"noise_sd": P.HalfNormal(sd=1)}, P.Gaussian(sd=1))
    fit = bf.fit(L.LinearRegression(), prior, rng.normal(size=5), X=rng.normal(size=(5, 9)))
    assert fit.posterior.mode().isna().all()


def test_groups_of_a_population_have_their_own_modes():
    d = grouped_data()
    fit = bf.fit(L.Poisson(), P.Hierarchical(P.Gamma), "k", by="g", data=d)
    assert_is_highest(fit.posterior)
    assert_is_highest(fit.predictive())


def test_pooled_categories_are_predicted_with_their_posterior_shares():
    fit = bf.fit(L.Categorical(), P.Hierarchical(P.Dirichlet), "level", by="g", data=grouped_data())
    new = fit.predictive(by=["a", "d"])
    chances = new.mean().unstack()
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(chances["mid"], new.pmf("mid"))
    assert new.mode().unstack().idxmax(axis=1).tolist() == ["mid", "low"]


def test_a_mixed_posterior_has_a_mode_for_one_parameter_at_a_time():
    d = grouped_data()
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula="y ~ x + (1 | g)", data=d)
    with pytest.raises(bf.ModelError, match=r"marginal\(name\).*fit\.map"):
        fit.posterior.mode()
    assert_is_highest(fit.posterior.marginal("x"))
    assert_is_highest(fit.predictive(data=d[:2]))
    sd = fit.posterior.marginal("sd(intercept|g)")
    x = np.linspace(0.1, 2, 2000)
    assert sd.mode() == pytest.approx(x[sd.pdf(x).argmax()], abs=0.01)


def test_a_spread_whose_density_falls_from_zero_has_its_mode_there():
    prior = P.ByName({"sd(intercept|g)": P.HalfNormal(sd=1)}, default=P.Weak())
    d = grouped_data().assign(g=list("uv") * 24)
    fit = bf.fit(L.LinearRegression(), prior, formula="y ~ x + (1 | g)", data=d)
    assert fit.posterior.marginal("sd(intercept|g)").mode() == 0


@pytest.mark.parametrize("likelihood", [L.WeibullRegression(), L.LogNormalRegression()], ids=repr)
def test_a_predicted_lifetime_has_its_peak(likelihood):
    d = grouped_data()
    fit = bf.fit(likelihood, P.Weak(), formula="time ~ x", data=d)
    assert_is_highest(fit.predictive(data=d[:2]), points=101)


def test_a_posterior_that_does_not_exist_has_no_mode():
    fit = bf.fit(L.Gaussian(), P.Flat(), [1.0])
    with pytest.warns(bf.FitWarning):
        assert fit.posterior.mode().isna().all() and np.isnan(fit.predictive().mode())
