"""Rankings and contrasts, against exact sums, closed forms and simulation."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import POSITIVE, Parameter


def arms(successes, trials, prior=None):
    return bf.fit(
        L.Binomial(), prior or P.Beta(1, 1), successes, trials=trials, by=range(len(successes))
    )


def test_the_expected_loss_belongs_to_the_arm_that_is_chosen():
    table = bf.rank_groups(arms([3, 7], 20))
    assert table["prob_best"][1] == pytest.approx(0.920541554687896, rel=1e-10)
    assert_allclose(table["expected_loss"], [0.186619622807938, 0.00480144098975636], 1e-10)
    assert_allclose(bf.rank_groups(arms([17, 13], 20), best="low"), table, 1e-10)


def test_the_sesame_headlines(reference, published):
    data = reference("upworthy_sesame")
    expected = published["upworthy_sesame"]["prob_best"]["recomputed"]["prob_best"]
    assert_allclose(
        bf.rank_groups(arms(data["clicks"], data["impressions"]))["prob_best"], expected, 1e-6
    )


@given(st.integers(0, 60), st.integers(0, 400), st.floats(2.7, 9), st.floats(2.7, 9))
def test_chances_keep_their_digits_however_small(k, j, log_n, log_m):
    n, m = int(10**log_n), int(10**log_m)
    with mpmath.workdps(60):
        # For whole shapes, P(Beta(a, b) > Beta(c, d)) is a finite sum.
        a, b = k + 1, n - k + 1
        c, d = j + 1, m - j + 1
        beta = mpmath.beta
        exact = sum(beta(c + i, b + d) / ((b + i) * beta(1 + i, b) * beta(c, d)) for i in range(a))
    fit = arms([k, j], [n, m])
    expected = pytest.approx(float(exact), rel=1e-7, abs=1e-250)
    assert bf.rank_groups(fit)["prob_best"][0] == expected
    assert bf.contrast(fit, 1)["prob_greater"][0] == expected


def test_a_billion_trials_are_all_but_normal():
    fit = arms([300_000_000, 300_050_000], 10**9)
    gap = stats.norm(5e-5, np.hypot(*fit.posterior.sd()))
    assert_allclose(bf.contrast(fit, 0).iloc[0], [5e-5, *gap.interval(0.95), gap.sf(0)], 1e-4)


@pytest.mark.parametrize(
    "fit",
    [
        arms([0] * 3, 5, P.Beta(0.001, 0.001)),
        arms([5] * 3, 5, P.Jeffreys()),
        arms([50] * 1000, 1000),
        bf.fit(L.Poisson(), P.Gamma(0.001, rate=0.001), [0] * 4, by=range(4)),
    ],
)
def test_identical_arms_are_equally_likely_whatever_their_shape(fit):
    chances = bf.rank_groups(fit)["prob_best"]
    assert_allclose(chances, 1 / len(chances), 1e-7)


def test_means_with_known_noise_have_a_normal_difference():
    fit = bf.fit(L.Gaussian(sd=2), P.Flat(), [1e6, 1e6 + 30], frequency=[1, 400], by=["a", "b"])
    gap = stats.norm(30, np.hypot(2, 0.1))
    assert_allclose(bf.contrast(fit, "a", level=0.9).iloc[0], [30, *gap.interval(0.9), 1], 1e-8)
    loss = gap.var() * gap.pdf(0) - 30 * gap.cdf(0)
    assert_allclose(bf.rank_groups(fit), [[gap.cdf(0), 30], [1, loss]], 1e-6)


@pytest.mark.parametrize("counts", [(3, 8), (4000, 2), (1, 900)])
def test_a_ratio_of_rates_follows_the_beta_prime_law(counts):
    fit = bf.fit(L.Poisson(), P.Gamma(1, rate=1), counts, exposure=[2, 9], by=["a", "b"])
    ratio = stats.betaprime(counts[1] + 1, counts[0] + 1, scale=3 / 10)
    found = bf.contrast(fit, "a", "relative").iloc[0]
    assert_allclose(
        found + np.array([1, 1, 1, 0]), [ratio.mean(), *ratio.interval(0.95), ratio.sf(1)], 1e-7
    )


_y = np.random.default_rng(0).normal([10, 11, 10.5], [1, 2, 1], (12, 3)).ravel()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["difference", "relative"])
@pytest.mark.parametrize(
    "fit",
    [
        arms([6, 0, 10], 10, P.Jeffreys()),
        bf.fit(L.Gaussian(), P.Flat(), _y, by=[0, 1, 2] * 12),
        bf.fit(L.Gaussian(), P.Gaussian(10, sd=5), _y, by=[0, 1, 2] * 12),
        bf.fit(L.Gaussian(sd=2), P.Laplace(10, scale=1), _y, by=[0, 1, 2] * 12),
        bf.fit(L.Gaussian(), P.Laplace(10, scale=1), _y, by=[0, 1, 2] * 12),
        bf.fit(L.Poisson(), P.from_scipy(stats.lognorm(1)), [9, 4, 12], by=range(3)),
    ],
)
def test_rankings_and_contrasts_agree_with_simulation(fit, kind):
    draws = fit.posterior.marginal(fit.map.index[0][1]).sample(400_000, seed=1).to_numpy()
    regret = draws.max(1, keepdims=True) - draws
    assert_allclose(bf.rank_groups(fit).T, [(regret == 0).mean(0), regret.mean(0)], atol=0.012)
    gap = (draws[:, 1:] - draws[:, :1]) / (draws[:, :1] if kind == "relative" else 1)
    table = bf.contrast(fit, 0, kind)
    assert (abs(table["mean"] - gap.mean(0)) < 0.02 * gap.std(0)).all()
    below = [(gap < table[end].to_numpy()).mean(0) for end in ("lower", "upper")]
    assert_allclose(below, [[0.025] * 2, [0.975] * 2], atol=0.002)
    assert_allclose(table["prob_greater"], (gap > 0).mean(0), atol=0.007)


@pytest.mark.parametrize(
    ("call", "mend"),
    [
        (lambda: bf.contrast(arms([1, 2], 5), "A"), "Choose from 0, 1"),
        (lambda: bf.contrast(arms([1, 2], 5), 0, "ratio"), "'relative'"),
        (lambda: bf.rank_groups(arms([1, 2], 5), "max"), "'high'"),
        (lambda: bf.rank_groups(bf.fit(L.Bernoulli(), P.Flat(), [1])), "by="),
        (
            lambda: bf.rank_groups(bf.fit(L.Categorical(), P.Flat(), list("ab"), by=[1, 2])),
            "parameter=",
        ),
        (
            lambda: bf.contrast(
                bf.fit(L.Gaussian(sd=1), P.Flat(), [0, 1], by=[1, 2]), 1, "relative"
            ),
            "difference",
        ),
    ],
)
def test_bad_input_names_the_mend(call, mend):
    with pytest.raises(bf.ModelError, match=mend):
        call()


def test_a_users_likelihood_is_compared_as_the_built_in_one_is():
    class Waiting(L.Likelihood):
        parameters = (Parameter("rate", POSITIVE),)

        def logpdf(self, y, rate):
            return np.log(rate) - rate * y

    own, built_in = (
        bf.fit(likelihood, P.Gamma(2, rate=1), [0.2, 1.5, 0.7, 3.1], by=list("abab"))
        for likelihood in (Waiting(), L.Exponential())
    )
    assert_allclose(bf.rank_groups(own), bf.rank_groups(built_in), 1e-6)
    assert_allclose(bf.contrast(own, "a", "relative"), bf.contrast(built_in, "a", "relative"), 1e-6)
    assert_allclose(bf.bayes_factors({"own": own, "built in": built_in})["probability"], 0.5, 1e-6)


@pytest.mark.parametrize("best", ["high", "low"])
@pytest.mark.parametrize("family", ["Beta", "Gamma"])
def test_many_groups_with_repeated_counts_agree_with_a_fine_grid(family, best):
    rng = np.random.default_rng(0)
    size = rng.choice([20, 60, 400], 300)
    counts = rng.binomial(size, rng.beta(8, 30, 300))
    x = np.linspace(1e-6, 1 - 1e-6, 4001)[:, None]
    if family == "Beta":
        fit = bf.fit(L.Binomial(), P.Beta(8, 30), counts, trials=size, by=np.arange(300))
        each = stats.beta(8 + counts, 30 + size - counts)
    else:
        fit = bf.fit(L.Poisson(), P.Gamma(8, rate=38), counts, exposure=size, by=np.arange(300))
        each, x = stats.gamma(8 + counts, scale=1 / (38 + size)), 2 * x
    worse = np.maximum(each.cdf(x) if best == "high" else each.sf(x), 1e-300)
    others_worse = np.exp(np.log(worse).sum(1, keepdims=True) - np.log(worse))
    found = bf.rank_groups(fit, best)
    assert_allclose(found["prob_best"], np.trapezoid(each.pdf(x) * others_worse, x, axis=0), 1e-7)
    assert_allclose(
        found["expected_loss"], np.trapezoid(worse * (1 - others_worse), x, axis=0), 1e-7
    )
