"""`Weak()` is the prior that the manual states, in any units, and keeps every table finite."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

RNG = np.random.default_rng(4)
X = RNG.normal([50, -2], [8, 0.01], size=(30, 2))
ETA = (X - X.mean(0)) / X.std(0) @ [0.8, -0.4]
DATA = pd.DataFrame(
    {
        "a": X[:, 0],
        "b": X[:, 1],
        "g": list("pqr") * 10,
        "real": 100 + 5 * (ETA + RNG.standard_t(5, 30)),
        "binary": 1 * (RNG.random(30) < special.expit(ETA)),
        "count": RNG.poisson(np.exp(1 + ETA) * RNG.gamma(2, 0.5, 30)),
        "amount": RNG.gamma(3, np.exp(ETA)),
        "rating": np.searchsorted([-0.7, 0.7], ETA + RNG.logistic(size=30)),
    }
)
MODELS = {
    "linear": (L.LinearRegression(), "real"),
    "t": (L.StudentTRegression(df=4), "real"),
    "logit": (L.LogisticRegression(), "binary"),
    "probit": (L.LogisticRegression(link="probit"), "binary"),
    "cloglog": (L.LogisticRegression(link="cloglog"), "binary"),
    "poisson": (L.PoissonRegression(), "binary"),
    "negative binomial": (L.NegativeBinomialRegression(), "count"),
    "gamma": (L.GammaRegression(), "amount"),
    "log-normal": (L.LogNormalRegression(), "amount"),
    "weibull": (L.WeibullRegression(), "amount"),
    "ordinal": (L.OrdinalRegression([0, 1, 2]), "rating"),
    "softmax": (L.SoftmaxRegression(reference=0), "rating"),
}
every_model = pytest.mark.parametrize("name", MODELS)


def fitted(name, data=DATA, prior=None, **options):
    likelihood, response = MODELS[name]
    formula = f"{response} ~ a + b"
    return bf.fit(likelihood, prior or P.Weak(), formula=formula, data=data, **options)


def peak(log_density, start):
    options = {"xatol": 1e-9, "fatol": 1e-13, "maxiter": 20_000, "maxfev": 20_000}
    return optimize.minimize(
        lambda p: -log_density(p), start, method="Nelder-Mead", options=options
    ).x


def in_data_units(centre, slopes):
    """From the predictor at the columns' means, and the effects of one sd."""
    slopes = slopes / X.std(0)
    return [centre - X.mean(0) @ slopes, *slopes]


Z = (X - X.mean(0)) / X.std(0)


def test_a_logistic_map_is_the_peak_under_the_stated_prior():
    y = DATA.binary
    centre = special.logit(y.mean())

    def log_density(p):
        prior = stats.norm.logpdf(p, [centre, 0, 0], 2.5).sum()
        return stats.bernoulli.logpmf(y, special.expit(p[0] + Z @ p[1:])).sum() + prior

    best = peak(log_density, np.zeros(3))
    assert_allclose(fitted("logit").map, in_data_units(best[0], best[1:]), rtol=1e-5)


def test_a_linear_map_is_the_peak_under_the_stated_prior():
    y = DATA.real.to_numpy()

    def log_density(p):
        prior = stats.norm.logpdf(p[:3], [y.mean(), 0, 0], 2.5 * y.std()).sum()
        prior += stats.expon.logpdf(p[3], scale=y.std())
        return stats.norm.logpdf(y, p[0] + Z @ p[1:3], p[3]).sum() + prior

    best = peak(log_density, [100, 1, 1, 5])
    fit = fitted("linear")
    assert fit.map.index[-1] == "noise_sd"
    assert_allclose(fit.map, [*in_data_units(best[0], best[1:3]), best[3]], rtol=1e-5)


def test_the_posterior_of_separated_rows_is_that_of_a_grid():
    x, y = np.arange(6.0), np.array([0, 0, 0, 1, 1, 1])
    centre, effect = np.meshgrid(np.linspace(-15, 15, 401), np.linspace(-10, 18, 401))
    eta = centre[..., None] + effect[..., None] * (x - x.mean()) / x.std()
    density = stats.bernoulli.pmf(y, special.expit(eta)).prod(-1)
    density *= stats.norm.pdf(centre, 0, 2.5) * stats.norm.pdf(effect, 0, 2.5)
    slope = effect / x.std()
    mean = np.average(slope, weights=density)
    sd = np.average((slope - mean) ** 2, weights=density) ** 0.5

    fit = bf.fit(L.LogisticRegression(), P.Weak(), y, X=x)
    assert_allclose(fit.summary().loc["x0", ["mean", "sd"]], [mean, sd], atol=0.02 * sd)
    assert fit.log_evidence == pytest.approx(np.log(density.sum() * 0.075 * 0.07), abs=0.02)


@every_model
@given(power=st.integers(-9, 9), shift=st.floats(-1000, 1000))
def test_predictions_ignore_the_units_and_the_origin_of_a_column(name, power, shift):
    moved = DATA.assign(a=(DATA.a + shift) * 10.0**power)
    expected = fitted(name).predict(data=DATA)
    assert_allclose(fitted(name, moved).predict(data=moved), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["linear", "t", "gamma", "log-normal", "weibull"])
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_predictions_follow_the_units_of_the_response(name, factor):
    scaled = DATA.assign(real=DATA.real * factor, amount=DATA.amount * factor)
    expected = factor * fitted(name).predict(data=DATA)
    assert_allclose(fitted(name, scaled).predict(data=DATA), expected, rtol=1e-6)


@every_model
def test_parts_give_the_fit_of_all_the_rows(name):
    ordered = DATA.sort_values("a")
    low, high = fitted(name, ordered[:15]), fitted(name, ordered[15:])
    whole = fitted(name).map
    assert_allclose(low.update(data=ordered[15:]).map, whole, rtol=1e-6)
    assert_allclose(low.merge(high).map, whole, rtol=1e-6)


@every_model
def test_a_frequency_counts_as_repeated_rows(name):
    times = np.arange(30) % 3 + 1
    repeated = fitted(name, DATA.loc[DATA.index.repeat(times)])
    assert_allclose(fitted(name, frequency=times).map, repeated.map, rtol=1e-6)


DOSE = {"dose": np.arange(6.0)}
HOPELESS = {
    "no success": (L.LogisticRegression(), [0] * 6, {}),
    "separated probit": (L.LogisticRegression(link="probit"), [0, 0, 0, 1, 1, 1], {}),
    "separated cloglog": (L.LogisticRegression(link="cloglog"), [0, 0, 0, 1, 1, 1], {}),
    "no event": (L.PoissonRegression(), [0] * 6, {}),
    "no event, overdispersed": (L.NegativeBinomialRegression(), [0] * 6, {}),
    "all censored": (L.WeibullRegression(), [5, 6, 7, 8, 9, 9], {"censored": [1] * 6}),
    "all censored, log-normal": (
        L.LogNormalRegression(),
        [5, 6, 7, 8, 9, 9],
        {"censored": [1] * 6},
    ),
    "equal amounts": (L.GammaRegression(), [2.0] * 6, {}),
    "separated ratings": (L.OrdinalRegression(), [1, 1, 2, 2, 3, 3], {}),
    "unused ratings": (L.OrdinalRegression([1, 2, 3, 4]), [2, 3, 2, 3, 3, 2], {}),
}


@pytest.mark.parametrize("case", HOPELESS)
def test_the_table_is_finite_where_the_mle_is_not(case):
    likelihood, y, inputs = HOPELESS[case]
    table = bf.fit(likelihood, P.Weak(), y, X=DOSE, **inputs).summary()
    assert not np.isfinite(table.mle).all()
    assert np.isfinite(table[["map", "mean", "sd", "lower", "upper"]]).all(axis=None)
    assert (table[["lower", "upper"]].abs() < 1000).all(axis=None)


def test_constant_collinear_and_surplus_columns_have_a_finite_table():
    columns = {"a": [1, 2, 4], "twice": [2, 4, 8], "one": [7, 7, 7], "zero": [0, 0, 0]}
    table = bf.fit(L.LinearRegression(), P.Weak(), [1.0, 3.0, 2.5], X=columns).summary()
    assert np.isfinite(table[["map", "mean", "sd"]]).all(axis=None)
    assert table["map"]["a"] == pytest.approx(2 * table["map"]["twice"])


def test_groups_share_one_prior_so_that_an_empty_one_is_like_the_others():
    rows = {"y": [0, 0, 0, 400, 500, 450], "g": list("aaabbb")}
    weak = bf.fit(L.PoissonRegression(), P.Weak(), formula="y ~ 1", by="g", data=rows)
    centre = np.log(1350.5 / 6)
    expected = optimize.brentq(lambda b: -3 * np.exp(b) - (b - centre) / 2.5**2, -9, 9)
    assert weak.map.iloc[0] == pytest.approx(expected, abs=1e-3)


def test_a_named_prior_replaces_its_part():
    fit = fitted("logit", prior=P.ByName({"a": P.Gaussian(3, sd=1e-9)}, default=P.Weak()))
    by_hand = P.ByName({"a": P.Gaussian(3, sd=1e-9), "b": P.Gaussian(sd=2.5 / X[:, 1].std())})
    assert_allclose(fit.map, fitted("logit", prior=by_hand).map, rtol=1e-6)


def test_a_printed_fit_gives_the_prior_in_the_datas_units():
    assert f"'a' ~ Gaussian(sd={2.5 / X[:, 0].std():.3g})" in str(fitted("logit"))


def test_the_note_on_a_conflict_points_to_a_prior_without_one():
    heights = bf.fit(L.Gaussian(), P.Gaussian(sd=1), [170, 180, 175])
    assert "priors.Weak()" in heights.notes[0].message
    assert not heights.with_prior(P.Weak()).notes


@pytest.mark.parametrize("likelihood", [L.Poisson(), L.Bernoulli()], ids=repr)
def test_a_model_without_units_says_what_to_use(likelihood):
    with pytest.raises(bf.ModelError, match="Jeffreys"):
        bf.fit(likelihood, P.Weak(), [0, 1, 1])


@pytest.mark.parametrize("scale", [0, -1, np.nan, [1, 2], "wide"])
def test_a_scale_must_be_one_positive_number(scale):
    with pytest.raises(bf.ModelError, match="scale"):
        P.Weak(scale)


@pytest.mark.parametrize(
    ("likelihood", "lives", "truth"),
    [
        (L.LogNormalRegression(), stats.lognorm(1, scale=np.exp(8)), 8),
        (L.LogNormalRegression(), stats.lognorm(0.05, scale=np.exp(8)), 8),
        (L.WeibullRegression(), stats.weibull_min(0.5, scale=np.exp(7)), 7),
    ],
)
@pytest.mark.parametrize("failed", [0.01, 0.1])
def test_a_short_life_test_does_not_pull_the_lives_down_to_its_end(
    likelihood, lives, truth, failed
):
    t, end = lives.ppf((np.arange(1000) + 0.5) / 1000), lives.ppf(failed)
    fit = bf.fit(likelihood, P.Weak(), np.minimum(t, end), censored=t > end)
    found = fit.summary().loc["intercept"]
    assert found["lower"] < truth < found["upper"]


def test_a_life_test_without_failures_follows_the_units_of_time():
    def log_life(hour):
        fit = bf.fit(L.LogNormalRegression(), P.Weak(), [1000 * hour] * 12, censored=True)
        return fit.summary().loc["intercept", ["mean", "lower", "upper"]] - np.log(hour)

    assert_allclose(log_life(1 / 24), log_life(3600), atol=0.2)


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        (L.GammaRegression(), np.linspace(85, 115, 20)),
        (L.NegativeBinomialRegression(), [0] * 15 + [1, 3, 40, 200, 1756]),
    ],
)
@pytest.mark.parametrize("prior", [P.Weak(), P.ByName({}, default=P.Weak())], ids=repr)
def test_a_thin_group_gets_a_proper_prior_and_leaves_the_others_theirs(likelihood, y, prior):
    alone = bf.fit(likelihood, prior, y, by=["a"] * 20)
    both = alone.update([100], by=["z"])
    assert_allclose(both.map["a"], alone.map["a"], rtol=1e-4)
    assert np.isfinite(both.summary().loc["z", ["map", "mean", "sd"]]).all(axis=None)
    assert "in 'z', so it has" in str(both)


# Ratings of which a group has only the lowest

AGES = np.array([-1.3, -0.9, -0.4, 0.1, 0.3, 0.8, 1.6, -0.7, 0.9, 1.4])
RATINGS = np.array([0, 0, 1, 0, 1, 1, 1, 0, 0, 0])
SITES = np.array(list("aaaaaaabbb"))


def lowest_only(origin, **options):
    rows = {"y": RATINGS, "x": AGES + origin, "site": SITES}
    likelihood = L.OrdinalRegression([0, 1])
    return bf.fit(likelihood, P.Weak(), formula="y ~ x", by="site", data=rows, **options)


def log_posterior_of_lowest_only(slope, cut):
    """That of the site b, with the cut point measured at the mean of x."""
    centred = AGES[SITES == "b"] - AGES.mean()
    rows = sum(special.log_expit(cut - slope * x) for x in centred)
    of_cut = stats.norm.logpdf(cut, special.logit(6.5 / 11), 2.5)
    return rows + of_cut + stats.norm.logpdf(slope, 0, 2.5 / AGES.std())


@pytest.mark.parametrize("origin", [0, 3, 2000])
@pytest.mark.parametrize("solver", [None, bf.optimize.Newton()], ids=["default", "given"])
def test_the_map_of_one_rating_does_not_depend_on_the_origin(origin, solver):
    slope, cut = lowest_only(origin, solver=solver).map["b"]
    expected = optimize.minimize(lambda p: -log_posterior_of_lowest_only(*p), [0, 0]).x
    assert_allclose([slope, cut - slope * (origin + AGES.mean())], expected, atol=1e-4)


@pytest.mark.parametrize("origin", [3, 2000])
def test_the_posterior_of_one_rating_does_not_depend_on_the_origin(origin):
    grid = np.linspace(-15, 15, 301)
    weights = special.softmax(log_posterior_of_lowest_only(grid[:, None], grid)).sum(1)
    mean = weights @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    found = lowest_only(origin).summary().loc[("b", "x"), ["mean", "sd"]]
    assert_allclose(found, [mean, sd], atol=0.03 * sd)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1 | site)"])
def test_one_rating_in_every_row_is_predicted_alike_from_any_origin(formula):
    def predicted(origin):
        rows = {"y": 0 * RATINGS, "x": AGES + origin, "site": SITES}
        fit = bf.fit(L.OrdinalRegression([0, 1, 2]), P.Weak(), formula=formula, data=rows)
        return fit.predict(data=rows, using="map")

    assert_allclose(predicted(2000), predicted(0), atol=1e-6)
