"""`risk` against algebra, and against samples that are drawn and fitted one by one."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._risk import samples

MEASURES = ["bias", "variance", "mse", "coverage", "undefined"]
Z = stats.norm.ppf(0.975)


def linear_risk(slope, offset, truth, mean, variance):
    """The bias, variance and mse of slope * T + offset, for a T of this mean and variance."""
    bias = slope * mean + offset - truth
    return [bias, slope**2 * variance, bias**2 + slope**2 * variance]


def assert_within_error(row, **expected):
    for name, value in expected.items():
        assert abs(row[name] - value) < 4 * row[f"{name}_se"], (name, value, row)


@given(st.floats(0, 1), st.integers(1, 60), st.floats(1.1, 9), st.floats(1.1, 9))
def test_the_coin(p, n, a, b):
    table = bf.risk(L.Bernoulli(), P.Beta(a, b), {"p": p}, n=n).loc["p"]
    assert list(table.columns) == MEASURES
    lines = {"mle": (n, 0), "map": (n + a + b - 2, a - 1), "mean": (n + a + b, a)}
    for name, (total, added) in lines.items():
        expected = linear_risk(1 / total, added / total, p, n * p, n * p * (1 - p))
        np.testing.assert_allclose(table.loc[name, MEASURES[:3]], expected, atol=1e-12)

    k = np.arange(n + 1)
    mass = stats.binom.pmf(k, n, p)
    wald = abs(k / n - p) <= Z * np.sqrt(k * (n - k) / n**3)
    lower, upper = stats.beta(a + k, b + n - k).interval(0.95)
    credible = (lower <= p) & (p <= upper)
    np.testing.assert_allclose(table["coverage"], [mass @ wald, *2 * [mass @ credible]], atol=1e-12)
    assert not table["undefined"].any()


@given(st.floats(-5, 5), st.integers(1, 50), st.floats(0.2, 5), st.sampled_from([0.5, 0.95]))
def test_the_gaussian_mean(mean, n, prior_sd, level):
    prior = P.Gaussian(1, sd=prior_sd)
    table = bf.risk(L.Gaussian(sd=2), prior, {"mean": mean}, n=n, level=level).loc["mean"]
    share = prior_sd**2 / (prior_sd**2 + 4 / n)
    of_map = linear_risk(share, 1 - share, mean, mean, 4 / n)
    np.testing.assert_allclose(table.loc["mle", MEASURES], [0, 4 / n, 4 / n, level, 0], atol=1e-8)
    np.testing.assert_allclose(table.loc["map", MEASURES[:3]], of_map, atol=1e-8)
    half_width = stats.norm.ppf((1 + level) / 2) * np.sqrt(share * 4 / n)
    error = stats.norm(of_map[0], np.sqrt(of_map[1]))
    covered = error.cdf(half_width) - error.cdf(-half_width)
    assert table["coverage"]["mean"] == pytest.approx(covered, abs=1e-6)


def test_the_gaussian_variance_about_a_known_mean():
    n, v = 6, 2.0
    table = bf.risk(L.Gaussian(mean=1), P.InverseGamma(3, scale=4), {"variance": v}, n=n)
    for name, (total, added) in {"mle": (n, 0), "map": (n + 8, 8), "mean": (n + 4, 8)}.items():
        expected = linear_risk(1 / total, added / total, v, n * v, 2 * n * v**2)
        np.testing.assert_allclose(table.loc[("variance", name), MEASURES[:3]], expected, atol=1e-8)
    ends = stats.chi2(n + 6).interval(0.95)  # of (squares + 8) / v
    covered = np.diff(stats.chi2(n).cdf(np.array(ends) - 8 / v)).item()
    assert table["coverage"]["variance", "map"] == pytest.approx(covered, abs=1e-5)


def test_the_gaussian_mean_and_variance_together():
    n, v = 8, 3.0
    table = bf.risk(L.Gaussian(), P.Flat(), {"variance": v, "mean": 5}, n=n)
    wald = 2 * stats.t(n - 1).cdf(Z) - 1
    assert_within_error(table.loc["mean", "mle"], bias=0, variance=v / n, mse=v / n, coverage=wald)
    for name, total in {"mle": n, "mean": n - 3}.items():
        moments = linear_risk(1 / total, 0, v, (n - 1) * v, 2 * (n - 1) * v**2)
        assert_within_error(table.loc["variance", name], **dict(zip(MEASURES, moments)))
    assert_within_error(table.loc["variance", "mean"], coverage=0.95)
    assert table["mse_se"]["mean", "mle"] == pytest.approx(np.sqrt(2 / 20_000) * v / n, rel=0.1)


@pytest.mark.parametrize("shape", [(30, 3), (8, 12)])
def test_ridge(shape):
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=shape), rng.normal(0, 0.5, shape[1])
    truth = {f"x{j}": slope for j, slope in enumerate(slopes)}
    likelihood = L.LinearRegression(sd=2, intercept=False)
    table = bf.risk(likelihood, P.Gaussian(sd=0.5), truth, X=X, samples=4000)
    hat = np.linalg.solve(X.T @ X + 16 * np.eye(shape[1]), X.T)
    biases, variances = hat @ X @ slopes - slopes, 4 * (hat**2).sum(1)
    for name, bias, variance in zip(truth, biases, variances):
        assert_within_error(table.loc[name, "map"], bias=bias, mse=bias**2 + variance)
    mle = table.xs("mle", level="estimator")
    if shape[0] < shape[1]:
        assert (mle["undefined"] == 1).all() and mle["mse"].isna().all()
    else:
        assert_within_error(mle.loc["x0"], bias=0, variance=4 * np.linalg.inv(X.T @ X)[0, 0])


def test_the_monte_carlo_error_is_the_spread_between_seeds():
    def mse(seed):
        table = bf.risk(
            L.Gaussian(), P.Flat(), {"mean": 0, "variance": 1}, n=9, samples=400, seed=seed
        )
        return table.loc[("mean", "mle")]

    runs = pd.DataFrame(map(mse, range(60)))
    for name in MEASURES[:4]:
        assert runs[name].std() == pytest.approx(runs[f"{name}_se"].mean(), rel=0.3)
    assert mse(0).equals(mse(0))


def test_soft_thresholding():
    table = bf.risk(L.Gaussian(sd=2), P.Laplace(scale=1), {"mean": 0.8}, n=4, posterior=False)

    def squared_error(y):
        return (np.sign(y) * max(abs(y) - 1, 0) - 0.8) ** 2 * stats.norm.pdf(y, 0.8)

    expected = integrate.quad(squared_error, -10, 10, points=[-1, 1])[0]
    assert table["mse"]["mean", "map"] == pytest.approx(expected, rel=2e-3)
    assert table.index.unique("estimator").tolist() == ["mle", "map"]


def test_moments_that_diverge_are_infinite():
    mle = bf.risk(L.Exponential(), P.Gamma(2, rate=1), {"rate": 3}, n=[1, 2, 6]).xs("mle", level=2)
    np.testing.assert_allclose(mle["bias"], [np.inf, 3, 3 / 5], rtol=1e-4)
    np.testing.assert_allclose(mle["variance"], [np.inf, np.inf, 18**2 / (25 * 4)], rtol=1e-4)


@pytest.mark.parametrize(
    ("likelihood", "truth", "rows", "total", "mle"),
    [
        (L.Binomial(), {"p": 0.2}, {"trials": [3, 4]}, stats.binom(7, 0.2), lambda k: k / 7),
        (L.Binomial(), {"p": 0.2}, {"trials": 3, "n": 2}, stats.binom(6, 0.2), lambda k: k / 6),
        (L.Poisson(), {"rate": 2}, {"exposure": [1, 2.5]}, stats.poisson(7), lambda k: k / 3.5),
        (L.Geometric(), {"p": 0.2}, {"n": 3}, stats.nbinom(3, 0.2), lambda k: 3 / (3 + k)),
        (L.NegativeBinomial(2), {"p": 0.4}, {"n": 3}, stats.nbinom(6, 0.4), lambda k: 6 / (6 + k)),
    ],
)
def test_other_counts(likelihood, truth, rows, total, mle):
    (value,) = truth.values()
    k = np.arange(1000)
    found = bf.risk(likelihood, P.Flat(), truth, **rows).iloc[0]
    assert found["mse"] == pytest.approx(total.pmf(k) @ (mle(k) - value) ** 2, rel=1e-10)


def test_known_errors():
    found = bf.risk(L.Gaussian(), P.Flat(), {"mean": 1}, se=[1, 2])
    np.testing.assert_allclose(found["mse"], 0.8)


def test_categories_exactly_and_by_simulation():
    shares, prior = {"a": 0.2, "b": 0.3, "c": 0.5}, P.Dirichlet({"c": 4, "a": 1, "b": 2})
    for n in (12, 5000):
        table = bf.risk(L.Categorical(), prior, shares, n=n)
        expected = linear_risk(1 / (n + 7), 4 / (n + 7), 0.5, n / 2, n / 4)
        if n == 12:
            np.testing.assert_allclose(table.loc[("c", "mean"), MEASURES[:3]], expected, atol=1e-12)
        else:
            assert_within_error(table.loc["c", "mean"], **dict(zip(MEASURES, expected)))


def test_a_sample_that_says_nothing_gives_no_estimate():
    table = bf.risk(L.Poisson(), P.Flat(), {"rate": 1}, exposure=0)
    assert table["undefined"].tolist() == [1, 1, 1]


def test_the_share_of_separated_samples():
    x = np.array([-1.5, -0.5, 0.0, 0.5, 1.5])
    outcomes = np.array(list(itertools.product([0, 1], repeat=5)))
    mass = stats.bernoulli.pmf(outcomes, special.expit(x)).prod(1)
    steps = np.diff(outcomes)
    is_separated = (steps >= 0).all(1) | (steps <= 0).all(1)
    truth = {"intercept": 0, "x0": 1}
    table = bf.risk(L.LogisticRegression(), P.Weak(), truth, X=x, samples=150, posterior=False)
    assert_within_error(table.loc["x0", "mle"], undefined=mass @ is_separated)
    assert table["undefined"]["x0", "map"] == 0


def test_a_prior_takes_its_units_from_each_sample_alone(monkeypatch):
    drawn, draw = [], samples.Sampling._drawn

    def recording(self, *arguments):
        drawn.append(draw(self, *arguments))
        return drawn[-1]

    monkeypatch.setattr(samples.Sampling, "_drawn", recording)
    prior, truth = P.Weak(scale=0.2), {"mean": 0, "sd": 1}
    table = bf.risk(L.Gaussian(), prior, truth, n=2, samples=5, posterior=False)
    pairs = [own.statistics.mean + np.sqrt(own.statistics.squares / 2) * [1, -1] for own in drawn]
    maps = np.array([bf.fit(L.Gaussian(), prior, y).map["sd"] for y in pairs[1:]])
    assert table["bias"]["sd", "map"] == pytest.approx(maps.mean() - 1, rel=1e-6)


def test_arrays_add_levels_in_their_own_order():
    truth = {"variance": [1, 4], "mean": [0, 1, 2]}
    table = bf.risk(L.Gaussian(), P.Flat(), truth, n=[5, 20], samples=2000)
    assert table.index.names == ["variance", "mean", "n", "parameter", "estimator"]
    assert_within_error(table.loc[(4, 2, 20, "mean", "mle")], bias=0, mse=4 / 20)
    assert_within_error(table.loc[(1, 0, 5, "mean", "mle")], bias=0, mse=1 / 5)


def test_a_formula_and_a_fits_own_estimates():
    data = pd.DataFrame({"y": [1.0, 2, 4, 3, 7, 9], "g": list("aabbcc")})
    fit = bf.fit(L.LinearRegression(sd=1), P.Flat(), formula="y ~ g", data=data)
    table = bf.risk(fit.likelihood, fit.prior, fit.map, formula="y ~ g", data=data, n=[6, 24])
    assert_within_error(table.loc[(6, "g[T.c]", "mle")], bias=0, variance=1)
    assert_within_error(table.loc[(24, "g[T.c]", "mle")], bias=0, variance=1 / 4)


@pytest.mark.parametrize(
    ("likelihood", "truth"),
    [
        (L.OrdinalRegression([3, 2, 1]), {"x": 1, "cut[3|2]": -1, "cut[2|1]": 1}),
        (L.SoftmaxRegression(reference="a"), {"intercept[b]": 0.5, "x[b]": -1}),
        (L.WeibullRegression(), {"intercept": 1, "x": -1, "shape": 2}),
        (L.LogNormalRegression(), {"intercept": 1, "x": -1, "noise_variance": 2}),
        (L.NegativeBinomialRegression(), {"intercept": 2, "x": -1, "dispersion": 0.5}),
        (
            L.NonlinearRegression(lambda x, k: np.exp(k * x), {"k": 0}),
            {"k": 1, "noise_variance": 1},
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_large_samples_recover_the_truth(likelihood, truth):
    X = {"x": np.linspace(-1, 1, 2000)}
    table = bf.risk(likelihood, P.Flat(), truth, X=X, samples=4, posterior=False)
    assert (table["mse"] < 0.03).all()


def test_vectors():
    truth = {"a": 1, "b": 2, "var[a]": 1, "var[b]": 4, "cov[a, b]": 1}
    table = bf.risk(L.MultivariateGaussian(), P.Flat(), truth, n=10, posterior=False)
    assert_within_error(table.loc["b", "mle"], bias=0, variance=0.4)
    assert_within_error(table.loc["cov[a, b]", "mle"], bias=-0.1)


COIN = L.Bernoulli(), P.Beta(2, 2)
GROUPED = {"formula": "y ~ (1 | g)", "data": {"y": [1, 2, 3, 5], "g": [0, 0, 1, 1]}}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((*COIN, 0.3), {"n": 5}, "by name"),
        ((*COIN, {"q": 0.3}), {"n": 5}, "the parameters are 'p'"),
        ((*COIN, {"p": 1.3}), {"n": 5}, "not ones that the model allows"),
        ((*COIN, {"p": np.nan}), {"n": 5}, "finite number"),
        ((*COIN, {"p": 0.3}), {}, "how large a sample is"),
        ((*COIN, {"p": 0.3}), {"n": 2.5}, "whole number"),
        ((*COIN, {"p": 0.3}), {"n": 5, "samples": 1}, "samples must be"),
        ((*COIN, {"p": 0.3}), {"X": [1, 2]}, "takes no X="),
        ((*COIN, {"p": np.linspace(0, 1, 20_000)}), {"n": 5}, "over the limit"),
        ((L.Bernoulli(), P.Gaussian(sd=1), {"p": 0.3}), {"n": 5}, "cannot be a prior"),
        ((L.Bernoulli(), P.Hierarchical(P.Beta), {"p": 0.3}), {"n": 5}, "use loo"),
        ((L.LinearRegression(), P.Flat(), {}), GROUPED, "use loo"),
        ((L.Gaussian(), P.Flat(), {"mean": 0}), {"n": 5}, "no value for 'variance'"),
        ((L.Gaussian(), P.Flat(), {"mean": 0, "variance": 1}), {"n": 10**9}, "over the limit"),
        ((L.FromLoss(bf.losses.Huber()), P.Flat(), {"intercept": 0}), {"n": 5}, "a loss"),
        (
            (L.SoftmaxRegression(), P.Flat(), {"intercept[a]": 1, "intercept[b]": 0}),
            {"n": 5},
            "sum",
        ),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(bf.ModelError, match=message):
        bf.risk(*arguments, **options)


@pytest.mark.parametrize("n", [10, 30])
def test_thinning_keeps_both_arms_of_alternating_rows(n):
    X = pd.DataFrame({"x": [0, 1] * 10})
    table = bf.risk(L.LinearRegression(sd=1), P.Flat(), {"intercept": 0, "x": 1}, X=X, n=n)
    slope = table.loc["x", "mle"]
    assert slope["undefined"] == 0
    assert slope["mse"] == pytest.approx(4 / n, abs=4 * slope["mse_se"])


def test_thinning_keeps_every_factor_of_a_factorial_design():
    X = pd.DataFrame(itertools.product([0, 1], repeat=5), columns=list("abcde"))
    truth = dict.fromkeys(["intercept", *X], 1)
    table = bf.risk(L.LinearRegression(sd=1), P.Flat(), truth, X=X, n=16, samples=100)
    assert not table["undefined"].any()
