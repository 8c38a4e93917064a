"""Which posterior moments a log link makes infinite, against formulas and quadrature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def simulated(n=60):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=n), np.arange(n) % 10
    eta = 0.5 + 0.3 * x + 0.3 * rng.normal(size=10)[g]
    y, count = rng.lognormal(eta, 0.4), rng.poisson(np.exp(eta))
    return pd.DataFrame({"x": x, "g": g, "y": y, "count": count})


DATA = simulated()
NEW = pd.DataFrame({"x": [0.0, 1.0], "g": [0, 99]})
RIDGE = P.Hierarchical(P.Gaussian, mean=0)


def moments(fit, rows, **options):
    """For each row the mean, the sd of the expected response, and that of a new observation."""
    table = fit.expected(data=rows, **options)
    assert np.isfinite(table[["map", "lower", "upper"]]).all(axis=None)
    assert_allclose(fit.predict(data=rows, using="posterior", **options), table["mean"])
    return np.column_stack([table["mean"], table["sd"], fit.predictive(data=rows, **options).sd()])


def count_finite(fit, rows, **options):
    found = moments(fit, rows, **options)
    assert not np.isnan(found).any()
    return np.isfinite(found).sum(1).tolist()


@pytest.mark.parametrize(
    ("likelihood", "prior", "formula", "finite"),
    [
        (L.LogNormalRegression(), P.Flat(), "y ~ x", 0),
        (L.LogNormalRegression(), P.Weak(), "y ~ x", 0),
        (L.LogNormalRegression(), P.Weak(), "y ~ x + (1 | g)", 0),
        (L.LogNormalRegression(), RIDGE, "y ~ x", 0),
        (L.WeibullRegression(), P.Weak(), "y ~ x", 0),
        (L.WeibullRegression(), P.ByName({"shape": P.Uniform(0.5, 9)}, P.Weak()), "y ~ x", 3),
        (L.GammaRegression(), P.Weak(), "y ~ x", 3),
        (L.GammaRegression(), P.Gaussian(sd=1), "y ~ x", 0),
        (L.GammaRegression(), P.Weak(), "y ~ x + (1 | g)", 0),
        (L.NegativeBinomialRegression(), P.Weak(), "count ~ x", 3),
        (L.NegativeBinomialRegression(), P.Gaussian(sd=1), "count ~ x", 0),
        (L.PoissonRegression(), RIDGE, "count ~ x", 3),
    ],
    ids=repr,
)
def test_each_family(likelihood, prior, formula, finite):
    fit = bf.fit(likelihood, prior, formula=formula, data=DATA)
    assert count_finite(fit, DATA[:2]) == [finite] * 2
    effect = bf.average_effect(fit, {"x": (0, 1)}, data=DATA[:9]).iloc[0]
    assert np.isfinite(effect.drop(["mean", "sd"])).all()
    if finite:
        assert np.isfinite(effect).all()
    else:  # the slope may have either sign
        assert np.isnan(effect["mean"]) and effect["sd"] == np.inf


def test_one_sample_agrees_with_the_plain_log_normal():
    plain, as_regression = (
        bf.fit(own, P.Flat(), DATA.y).expected() for own in (L.LogNormal(), L.LogNormalRegression())
    )
    columns = ["mle", "map", "mean", "sd", "lower", "upper"]
    assert_allclose(as_regression[columns], plain[columns], rtol=0.01)
    assert as_regression.attrs["notes"][0].code == "no_moment"


def log_normal_moment(design, at, prior_sd, order, power):
    """Flat coefficients make the predictor Gaussian given the noise sd, which is summed over."""
    sd = np.linspace(0.01, 100, 40_000)
    beta, (rss,), *_ = np.linalg.lstsq(design, np.log(DATA.y))
    log_weights = (design.shape[1] - len(design)) * np.log(sd) - rss / (2 * sd**2)
    log_weights += stats.halfnorm.logpdf(sd, scale=prior_sd)
    k, leverage = order * power, at @ np.linalg.solve(design.T @ design, at)
    terms = log_weights + k * at @ beta + (k**2 * leverage + power * order**2) * sd**2 / 2
    is_rising = terms[-1] > terms[-2]
    return (
        np.inf if is_rising else np.exp(special.logsumexp(terms) - special.logsumexp(log_weights))
    )


def exact_log_normal(design, at, prior_sd):
    mean, *squares = (
        log_normal_moment(design, at, prior_sd, *own) for own in [(1, 1), (1, 2), (2, 1)]
    )
    return [mean, *(np.sqrt(own - mean**2) if own < np.inf else own for own in squares)]


@pytest.mark.parametrize("prior_sd", [0.3, 0.6, 0.9, 1.0])
def test_a_half_normal_noise_sd_leaves_some_moments(prior_sd):
    prior = P.ByName({"noise_sd": P.HalfNormal(sd=prior_sd)}, default=P.Flat())
    fit = bf.fit(L.LogNormalRegression(), prior, formula="y ~ x", data=DATA)
    design = np.column_stack([np.ones(len(DATA)), DATA.x])
    at = [0.0, 4.0, 30.0]
    exact = [exact_log_normal(design, np.array([1, x]), prior_sd) for x in at]
    assert_allclose(moments(fit, {"x": at}), exact, rtol=0.04)

    plain = bf.fit(L.LogNormal(), P.ByName({"sd": P.HalfNormal(sd=prior_sd)}, P.Flat()), DATA.y)
    exact = exact_log_normal(design[:, :1], np.ones(1), prior_sd)
    assert_allclose(plain.expected()[["mean", "sd"]].iloc[0], exact[:2], rtol=0.04)


@pytest.mark.filterwarnings("ignore:For some rows the predictive")
def test_a_censored_row_holds_the_predictor_on_one_side():
    """The slope's variance goes as 1 / sum(x^2), over the rows that resist its move."""
    data = pd.DataFrame({"x": [1.0] * 4 + [5.0], "y": [1, 2, 0.7, 1.2, 1], "open": [0] * 4 + [1]})
    prior = P.ByName({"noise_sd": P.HalfNormal(sd=0.5)}, default=P.Flat())
    fit = bf.fit(L.LogNormalRegression(), prior, formula="y ~ 0 + x", censored="open", data=data)
    edges = np.array([np.sqrt(3 * 4), -np.sqrt(3 * 29)])  # where 1 + x^2 / sum(x^2) = 1 / 0.5^2
    assert np.isposinf(fit.predict(data={"x": 1.02 * edges}, using="posterior")).all()
    assert not np.isinf(fit.predict(data={"x": 0.98 * edges}, using="posterior")).any()


@pytest.mark.filterwarnings("ignore:For some rows the predictive")
@pytest.mark.parametrize("origin", [0, 1.6e9])
def test_a_bounded_shape_gives_a_gamma_regression_finite_means_near_the_data(origin):
    """With the lowest row held, a slope b lowers the log likelihood by shape b sum(x - min x)."""
    data = DATA[:12].assign(x=DATA.x + origin)
    prior = P.ByName({"shape": P.Uniform(2, 50)}, default=P.Flat())
    fit = bf.fit(L.GammaRegression(), prior, formula="y ~ x", data=data)
    ends = np.array([data.x.min(), data.x.max()])
    reach = 2 * (data.x.sum() - len(data) * ends)
    assert np.isposinf(fit.predict(data={"x": ends + 1.01 * reach}, using="posterior")).all()
    assert not np.isinf(fit.predict(data={"x": ends + 0.99 * reach}, using="posterior")).any()
    assert count_finite(fit, data[:1]) == [3]


def test_a_poisson_rate_may_have_a_mean_and_no_sd():
    """Each e^coefficient is Gamma(40), whose moments of order -40 and below are infinite."""
    fit = bf.fit(L.PoissonRegression(), P.Flat(), [40, 40], X={"x": [0, 1]})
    table = fit.expected({"x": [1, 21, 41]})
    assert np.isinf(table[["mean", "sd"]]).to_numpy().tolist() == [[0, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(("sd_prior", "finite"), [(None, 0), (1.5, 0), (0.7, 1), (0.2, 3)])
def test_a_new_group_has_the_moments_that_the_prior_of_its_sd_allows(sd_prior, finite):
    """E exp(k^2 sd^2 / 2) is finite under HalfNormal(s) if k s < 1."""
    named = {} if sd_prior is None else {"sd(intercept|g)": P.HalfNormal(sd=sd_prior)}
    prior = P.ByName(named, default=P.Weak())
    fit = bf.fit(L.PoissonRegression(), prior, formula="count ~ x + (1 | g)", data=DATA)
    assert count_finite(fit, NEW, new_groups=True) == [3, finite]
    assert fit.predict(data=NEW, exposure=0, using="posterior", new_groups=True).eq(0).all()


def test_a_known_group_far_outside_the_data():
    fit = bf.fit(L.PoissonRegression(), P.Flat(), formula="count ~ x + (1 | g)", data=DATA)
    highest = DATA.groupby("g").x.transform("max")
    edge = highest[0] + DATA["count"] @ (highest - DATA.x)
    with pytest.warns(bf.FitWarning, match="far tail"):
        means = fit.predict(data={"x": [0.99 * edge, 1.01 * edge], "g": [0, 0]}, using="posterior")
    assert_allclose(means, [np.nan, np.inf])


def test_a_new_member_of_a_population_of_log_means():
    for known, finite in [({}, 0), ({"spread": 0.3}, 3)]:
        prior = P.Hierarchical(P.Gaussian, **known)
        fit = bf.fit(L.LogNormal(sd=0.4), prior, "y", by="g", data=DATA)
        assert count_finite(fit, NEW, new_groups=True) == [3, finite]


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_what_is_unknown_or_certain_is_not_infinite():
    data = DATA.assign(empty=0.0)
    fit = bf.fit(L.NegativeBinomialRegression(), P.Flat(), "count", X=["x", "empty"], data=data)
    rows = {"x": [0, 0, 0], "empty": [0, 1, 0]}
    table = fit.expected(data=rows, exposure=[1, 1, 0])
    assert_allclose(table[["mean", "sd"]], np.outer([np.inf, np.nan, 0], [1, 1]))
    same = bf.average_effect(fit, {"x": (1, 1)}, data=data)
    assert same[["mean", "sd"]].eq(0).all(axis=None)


@pytest.mark.filterwarnings("ignore:For some rows the predictive")
def test_a_groups_own_slope_is_held_by_its_own_rows_alone():
    """Under the default prior of the sds, each group's line is as free as under a flat prior."""
    fit = bf.fit(L.PoissonRegression(), P.Weak(), formula="count ~ x + (x | g)", data=DATA)
    highest = DATA.groupby("g").x.max()
    reach = (DATA["count"] * (DATA.g.map(highest) - DATA.x)).groupby(DATA.g).sum()
    for share in (0.98, 1.02):
        rows = {"x": (highest + share * reach).to_numpy(), "g": highest.index}
        assert (np.isinf(fit.predict(data=rows, using="posterior")) == (share > 1)).all()
