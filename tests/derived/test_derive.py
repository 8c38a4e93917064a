"""Functions of the parameters, against SciPy, statsmodels and R."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from families.cases import CASES, each
from hypothesis import given
from hypothesis import strategies as st
from models import ALL, CONJUGATE, ITERATIVE
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

POSTERIOR = ["mean", "sd", "lower", "upper"]
LINE = CONJUGATE["LinearRegression"]


def columns_of(distribution):
    return [distribution.mean(), distribution.std(), *distribution.interval(0.95)]


def assert_like_draws(row, draws, tolerance=0.06):
    expected = [draws.mean(), draws.std(), *np.quantile(draws, [0.025, 0.975])]
    np.testing.assert_allclose(row[POSTERIOR], expected, atol=tolerance * draws.std())


def each_parameter(fit):
    return {name: lambda p, name=name: p[name] for name in fit.mle.index.unique(-1)}


@pytest.mark.parametrize("name", ALL)
def test_a_parameter_itself_has_its_row_of_the_summary(name):
    fit = ALL[name].fit()
    options = {"level": 0.8, "interval": "hdi"}
    pd.testing.assert_frame_equal(
        fit.derive(each_parameter(fit), **options), fit.summary(**options)
    )


@pytest.mark.parametrize("name", [*CONJUGATE, "poisson"])
def test_and_so_it_has_by_group(name):
    model = ALL[name]
    fit = model.fit(data=model.data.assign(g=np.arange(len(model.data)) % 2), by="g")
    pd.testing.assert_frame_equal(fit.derive(each_parameter(fit)), fit.summary())


def delta_method(log_likelihood, theta, function):
    """With statsmodels' differences of SciPy's log likelihood."""
    covariance = np.linalg.inv(-sm.tools.numdiff.approx_hess(theta, log_likelihood))
    gradient = sm.tools.numdiff.approx_fprime(theta, function, centered=True).ravel()
    return np.sqrt(gradient @ covariance @ gradient)


@each(CASES)
def test_the_delta_method_in_every_family(case):
    data = case.simulate(300)
    fit = case.fit(P.Flat(), data)
    first, last = fit.mle.index[[0, -1]]
    found = fit.derive(f=lambda p: np.exp(p[first]) * p[last], posterior=False).loc["f"]
    theta = fit.mle.to_numpy()
    expected = delta_method(
        lambda t: case.log_likelihood(t, data), theta, lambda t: np.exp(t[0]) * t[-1]
    )
    assert found["mle"] == pytest.approx(np.exp(theta[0]) * theta[-1])
    assert found["mle_se"] == pytest.approx(expected, rel=1e-3)


def test_the_delta_method_for_shares_and_covariances():
    shares = bf.fit(L.Multinomial(), P.Flat(), {"a": 20, "b": 30, "c": 50})
    log_ratio = shares.derive(r=lambda p: np.log(p["a"] / p["b"]))
    assert log_ratio["mle_se"].item() == pytest.approx(np.sqrt(1 / 20 + 1 / 30))

    model = CONJUGATE["MultivariateGaussian"]
    r = model.fit().derive(r=lambda p: p["cov[a, b]"] / np.sqrt(p["var[a]"] * p["var[b]"]))
    known = model.data.a.corr(model.data.b)
    np.testing.assert_allclose(r.loc["r"][:2], [known, (1 - known**2) / np.sqrt(24)], rtol=1e-6)


def test_the_budworm_ld50(reference):
    females = reference("budworm").query("sex == 'F'")
    known = reference("reference_fits.json")["budworm_female_logit"]
    fit = bf.fit(L.LogisticRegression(), P.Weak(), formula="dead ~ ldose", trials="n", data=females)
    ld50 = fit.derive(ld50=lambda p: -p["intercept"] / p["ldose"]).loc["ld50"]
    np.testing.assert_allclose(
        ld50[["mle", "mle_se"]], [known["ld50"], known["ld50_se"]], rtol=1e-6
    )
    assert ld50["map"] == -fit.map["intercept"] / fit.map["ldose"]
    draws = fit.posterior.sample(100_000, seed=1)
    assert_like_draws(ld50, -draws["intercept"] / draws["ldose"])


@given(st.floats(-5, 5), st.floats(0.1, 5), st.floats(-1e6, 1e6))
def test_a_combination_under_a_flat_prior_is_the_classical_t(u, v, offset):
    data = LINE.data
    test = sm.OLS(data.y, sm.add_constant(data[["a", "b"]])).fit().t_test([1, u, v])
    found = LINE.fit(P.Flat()).derive(c=lambda p: offset + p["intercept"] + u * p["a"] + v * p["b"])
    t = stats.t(21, offset + test.effect.item(), test.sd.item())
    expected = [t.mean(), test.sd.item(), t.mean(), *columns_of(t)]
    np.testing.assert_allclose(found.loc["c"], expected, rtol=1e-8, atol=1e-8)


def test_combinations_of_shares():
    fit = bf.fit(L.Multinomial(), P.Dirichlet(1), {"a": 2, "b": 4, "c": 9})
    table = fit.derive(sum=lambda p: p["a"] + p["b"], gap=lambda p: p["a"] - p["b"])
    np.testing.assert_allclose(table.loc["sum", POSTERIOR], columns_of(stats.beta(8, 10)))
    shares, weights = stats.dirichlet([3, 5, 10]), np.array([1, -1, 0])
    moments = [shares.mean() @ weights, np.sqrt(weights @ shares.cov() @ weights)]
    np.testing.assert_allclose(table.loc["gap", POSTERIOR[:2]], moments)
    assert_like_draws(table.loc["gap"], shares.rvs(100_000, 0) @ weights)


def test_a_difference_of_two_means_is_the_paired_t():
    data = CONJUGATE["MultivariateGaussian"].data
    fit = bf.fit(L.MultivariateGaussian(), P.Flat(), data)
    gaps = data.a - data.b
    # Each column costs a degree of freedom.
    t = stats.t(22, gaps.mean(), gaps.sem() * np.sqrt(23 / 22))
    found = fit.derive(gap=lambda p: p["a"] - p["b"]).loc["gap"]
    np.testing.assert_allclose(found[["mle_se", *POSTERIOR]], [gaps.sem(), *columns_of(t)])


@pytest.mark.parametrize("name", ["ridge, unknown noise", "lasso", "logistic"])
def test_a_combination_without_a_conjugate_prior(name):
    fit = ITERATIVE[name].fit()
    draws = fit.posterior.sample(100_000, seed=1)
    found = fit.derive(c=lambda p: p["intercept"] + 2 * p["a"]).loc["c"]
    assert_like_draws(found, draws["intercept"] + 2 * draws["a"])


def test_functions_of_one_parameter_come_from_quadrature():
    fit = bf.fit(L.Poisson(), P.Gamma(3, rate=1), [1, 2])
    table = fit.derive(wait=lambda p: 1 / p["rate"], busy=lambda p: p["rate"] > 2.5)
    expected = columns_of(stats.invgamma(6, scale=3))
    np.testing.assert_allclose(table.loc["wait", POSTERIOR], expected, rtol=1e-5)
    assert table["mean"]["busy"] == pytest.approx(stats.gamma(6, scale=1 / 3).sf(2.5), abs=5e-4)


def test_a_function_that_is_linear_only_near_the_estimate():
    fit = bf.fit(L.Gaussian(sd=1), P.Flat(), [1.0])
    table = fit.derive(size=lambda p: abs(p["mean"]), loss=lambda p: np.maximum(p["mean"] - 6, 0))
    np.testing.assert_allclose(
        table.loc["size", POSTERIOR], columns_of(stats.foldnorm(1)), atol=2e-3
    )
    assert table["mean"]["loss"] == pytest.approx(
        stats.norm.pdf(5) - 5 * stats.norm.sf(5), rel=1e-2
    )


def test_a_moment_that_does_not_exist_is_not_a_number():
    def odds(y):
        return bf.fit(L.Bernoulli(), P.Flat(), y).derive(odds=lambda p: p["p"] / (1 - p["p"]))

    np.testing.assert_allclose(odds([1, 1])[["mle", "mean", "sd"]], np.inf)
    np.testing.assert_allclose(odds([1, 1, 0])[["mean", "sd"]], [[3, np.inf]], rtol=1e-4)
    assert odds([1, 1, 0]).attrs["notes"][0].code == "no_moment"


@pytest.mark.parametrize("seed", range(4))
def test_a_ratio_whose_divisor_may_be_zero_has_only_an_interval(seed):
    fit = LINE.fit(seed=seed)
    table = fit.derive(ratio=lambda p: p["a"] / p["b"], inverse=lambda p: 1 / p["b"])
    assert table[["mean", "sd"]].isna().all(axis=None)
    assert table[["lower", "upper"]].notna().all(axis=None) and "no_moment" in repr(table)


def test_a_function_without_a_value_at_likely_points():
    table = bf.fit(L.Gaussian(sd=1), P.Flat(), [1.0]).derive(log=lambda p: np.log(p["mean"]))
    assert table[POSTERIOR].isna().all(axis=None) and table["map"].item() == 0
    assert table.attrs["notes"][0].code == "undefined_quantity"


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_only_what_the_data_identifies_is_a_number():
    data = LINE.data.assign(b=LINE.data.a)
    table = LINE.fit(P.Flat(), data).derive(
        both=lambda p: p["a"] + p["b"], one=lambda p: 2 * p["a"], sign=lambda p: p["a"] > 0
    )
    alone = bf.fit(L.LinearRegression(), P.Flat(), "y", X="a", data=data).summary().loc["a"]
    np.testing.assert_allclose(table.loc["both"], alone)
    assert table.loc[["one", "sign"]].isna().all(axis=None)


def test_an_infinite_mle_has_no_standard_error():
    fit = bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), [0, 0, 1, 1], X=range(4))
    found = fit.derive(odds=lambda p: np.exp(p["x0"])).loc["odds"]
    assert found["mle"] == np.inf and np.isnan(found["mle_se"]) and found[2:].notna().all()


def test_group_terms(reference):
    sleep, known = reference("sleepstudy"), reference("reference_fits.json")["sleepstudy"]
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula=known["formula"], data=sleep)
    pd.testing.assert_frame_equal(fit.derive(each_parameter(fit)), fit.summary())
    table = fit.derive(
        day_9=lambda p: p["intercept"] + 9 * p["Days"],
        ratio=lambda p: p["sd(intercept|Subject)"] / p["noise_sd"],
    )
    # In a balanced design the mean at a day is the mean of the subjects' own lines there.
    own = sleep.groupby("Subject")[["Days", "Reaction"]].apply(
        lambda rows: np.polyval(np.polyfit(rows.Days, rows.Reaction, 1), 9)
    )
    np.testing.assert_allclose(table.loc["day_9"][:2], [own.mean(), own.sem(ddof=0)], rtol=1e-5)
    draws = fit.posterior.sample(100_000, seed=1)
    assert_like_draws(table.loc["ratio"], draws["sd(intercept|Subject)"] / draws["noise_sd"], 0.1)


def test_the_groups_of_a_population():
    pool = P.Hierarchical(P.Beta)
    fit = bf.fit(L.Binomial(), pool, [2, 5, 9, 4], trials=20, by=list("abcd"))
    draws = fit.posterior.sample(100_000, seed=1)["c", "p"]
    found = fit.derive(log=lambda p: np.log(p["p"])).loc["c", "log"]
    assert found["mle"] == pytest.approx(np.log(9 / 20))
    assert_like_draws(found, np.log(draws))


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({}, "Say what to derive"),
        ({"f": 3}, "must be a function"),
        ({"f": lambda p: p["slope"]}, "no parameter 'slope'. There are: 'intercept', 'a'"),
        ({"f": lambda p: math.exp(p["a"])}, "NumPy's functions"),
        ({"f": lambda p: max(p["a"], p["b"])}, "np.maximum"),
        ({"f": lambda p: np.max([p["a"], p["b"]])}, r"returned the shape \(\)"),
        ({"f": lambda p: p["a"] - p["a"].mean()}, "mixes its entries"),
        ({"level": lambda p: p["a"]}, "use a mapping"),
    ],
)
def test_refusals(functions, message):
    with pytest.raises(bf.ModelError, match=message):
        LINE.fit().derive(**functions)


def test_a_function_cannot_change_the_fit():
    def doubled(p):
        own = p[" A "]
        own *= 2
        return own

    fit = LINE.fit()
    before = fit.summary()
    assert fit.derive(twice=doubled)["map"].item() == 2 * before["map"]["a"]
    pd.testing.assert_frame_equal(fit.summary(), before)
