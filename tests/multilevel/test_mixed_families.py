"""Group terms in the families that have auxiliary parameters or another link."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors
from tests.mixed_oracles import is_peak

FORMULA = "y ~ x + (1|g)"
SD = "sd(intercept|g)"
GROUPS = 8
ROWS = 96
NODES = 300
"""Of a rule that does not adapt, so they must be closer together than a group's effect is known."""

LIKELIHOODS = {
    "negative binomial": L.NegativeBinomialRegression(),
    "gamma": L.GammaRegression(),
    "weibull": L.WeibullRegression(),
    "t4": L.StudentTRegression(4),
    "ordinal": L.OrdinalRegression(),
    "probit": L.LogisticRegression(link="probit"),
}


def simulate(family):
    rng = np.random.default_rng(3)
    g = np.arange(ROWS) % GROUPS
    x = rng.normal(size=ROWS)
    eta = 0.5 + 0.4 * x + np.linspace(-1.2, 1.2, GROUPS)[g]
    responses = {
        "negative binomial": rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, ROWS)),
        "gamma": rng.gamma(3, np.exp(eta) / 3),
        "weibull": np.exp(eta) * rng.weibull(1.7, ROWS),
        "t4": eta + 0.7 * rng.standard_t(4, ROWS),
        "ordinal": 1 + np.searchsorted([-0.7, 0.5, 1.5], eta + rng.logistic(size=ROWS)),
        "probit": 1 * (eta + rng.normal(size=ROWS) > 0),
        "even counts": rng.binomial(8, special.expit(eta)),
        "light tails": eta + rng.uniform(-1, 1, ROWS),
    }
    return pd.DataFrame({"y": responses[family], "x": x, "g": g, "h": rng.integers(5, size=ROWS)})


def fit(likelihood, data, formula=FORMULA, prior=None, **options):
    return bf.fit(likelihood, prior or priors.Weak(), formula=formula, data=data, **options)


def table(fitted):
    return fitted.summary(posterior=False)


def codes(fitted):
    return {note.code for note in fitted.notes}


def log_density(family, y, eta, values):
    mean = np.exp(eta)
    if family == "negative binomial":
        size = 1 / values["dispersion"]
        return stats.nbinom.logpmf(y, size, size / (size + mean))
    if family == "gamma":
        return stats.gamma.logpdf(y, values["shape"], scale=mean / values["shape"])
    if family == "weibull":
        return stats.weibull_min.logpdf(y, values["shape"], scale=mean)
    if family == "t4":
        return stats.t.logpdf(y, 4, eta, values["noise_scale"])
    if family == "probit":
        return stats.norm.logcdf((2 * y - 1) * eta)
    edges = np.array([-np.inf, *(values[f"cut[{k}|{k + 1}]"] for k in (1, 2, 3)), np.inf])
    return np.log(stats.logistic.cdf(edges[y] - eta) - stats.logistic.cdf(edges[y - 1] - eta))


def integrated(family, data, values):
    u, weights = special.roots_hermitenorm(NODES)
    is_near = abs(u) < 9
    effects = values[SD] * u[is_near, None]
    weights = weights[is_near] / weights.sum()
    total = 0.0
    for _, rows in data.groupby("g"):
        eta = values.get("intercept", 0) + values["x"] * rows["x"].to_numpy() + effects
        by_node = log_density(family, rows["y"].to_numpy(), eta, values).sum(1)
        total += special.logsumexp(by_node, b=weights)
    return total


@pytest.mark.parametrize("family", LIKELIHOODS)
def test_the_mle_is_the_peak_of_an_independent_integral(family):
    data = simulate(family)
    fitted = fit(LIKELIHOODS[family], data)
    mle = table(fitted)["mle"]
    assert mle[SD] > 0.1
    assert fitted.log_likelihood() == pytest.approx(integrated(family, data, mle), abs=1e-6)
    assert is_peak(lambda values: integrated(family, data, values), mle)


# A family's limits


@pytest.mark.parametrize("formula", [FORMULA, FORMULA + " + (1|h)"])
def test_counts_that_vary_too_little_give_the_poisson_fit(formula):
    data = simulate("even counts")
    fitted = fit(L.NegativeBinomialRegression(), data, formula)
    found, expected = table(fitted), table(fit(L.PoissonRegression(), data, formula))
    assert found.loc["dispersion", "mle"] == 0
    assert np.isnan(found.loc["dispersion", "mle_se"])
    assert found.loc["dispersion", "map"] > 0
    assert codes(fitted) == {"boundary"}
    columns = ["mle", "mle_se"]
    assert_allclose(found.loc[expected.index, columns], expected[columns], atol=1e-4)


def test_light_tails_give_the_gaussian_fit():
    data = simulate("light tails")
    fitted, gaussian = fit(L.StudentTRegression(), data), fit(L.LinearRegression(), data)
    found = table(fitted)
    assert found.loc["df", "mle"] == np.inf
    assert np.isfinite(found["map"]).all()
    assert codes(fitted) == {"boundary"}
    assert_allclose(found["mle"][:3], table(gaussian)["mle"][:3], atol=1e-5)
    assert fitted.log_likelihood() == pytest.approx(gaussian.log_likelihood(), abs=1e-6)


# Ordinal models


@pytest.mark.parametrize("formula", [FORMULA, FORMULA + " + (1|h)"])
def test_a_column_far_from_zero_moves_only_the_cut_points(formula):
    data = simulate("ordinal")
    shifted = data.assign(x=data["x"] + 2000)
    near, far = (fit(L.OrdinalRegression(), own, formula) for own in (data, shifted))
    expected, found = table(near), table(far)
    assert codes(far) == codes(near)
    assert_allclose(found[:-3], expected[:-3], atol=1e-5)
    for column in ("mle", "map"):
        cuts = found[column][-3:] - 2000 * found.loc["x", column]
        assert_allclose(cuts, expected[column][-3:], atol=1e-5)
    assert far.log_likelihood() == pytest.approx(near.log_likelihood(), abs=1e-7)
    predicted = far.predict(data=shifted, using="mle")
    assert_allclose(predicted, near.predict(data=data, using="mle"), atol=1e-5)


def test_empty_categories_drop_out_of_the_mle():
    data = simulate("ordinal")
    full = fit(L.OrdinalRegression(), data)
    fitted = fit(L.OrdinalRegression([0, 1, 2, 2.5, 3, 4, 5]), data)
    found = table(fitted)
    x, sd, low, middle, high = table(full)["mle"]
    assert_allclose(found["mle"], [x, sd, -np.inf, low, middle, middle, high, np.inf], atol=1e-7)
    assert found["mle"].iloc[4] == found["mle"].iloc[5]
    assert np.isfinite(found["map"]).all()
    assert codes(fitted) == {"boundary"}
    assert fitted.log_likelihood() == pytest.approx(full.log_likelihood(), abs=1e-8)
    predicted = np.asarray(fitted.predict(data=data, using="mle"))
    assert_allclose(predicted[:, [1, 2, 4, 5]], full.predict(data=data, using="mle"), atol=1e-7)
    assert_allclose(predicted[:, [0, 3, 6]], 0, atol=1e-12)


def test_empty_ends_have_a_posterior_under_the_weak_prior():
    fitted = fit(L.OrdinalRegression([0, 1, 2, 3, 4, 5]), simulate("ordinal"))
    assert np.isfinite(fitted.summary()["mean"]).all()
    assert codes(fitted) == {"boundary"}


def test_empty_ends_have_no_posterior_if_the_cut_points_are_flat():
    likelihood = L.OrdinalRegression([0, 1, 2, 3, 4, 5])
    with pytest.warns(bf.FitWarning):
        fitted = fit(likelihood, simulate("ordinal"), prior=priors.Gaussian(sd=1))
        assert fitted.summary()["mean"].isna().all()
    assert "improper_posterior" in codes(fitted)


def test_one_category_has_infinite_cut_points():
    fitted = fit(L.OrdinalRegression([1, 2, 3]), simulate("ordinal").assign(y=2))
    found = table(fitted)
    assert_allclose(found["mle"], [np.nan, np.nan, -np.inf, np.inf])
    assert np.isfinite(found["map"]).all()


# Separation


@pytest.mark.parametrize("shift", [0, 2000])
def test_a_column_that_marks_the_top_category_has_an_infinite_slope(shift):
    data = simulate("ordinal")
    data["x"] += shift
    data["z"] = 1 * ((data["y"] == 4) & (data["h"] < 2))
    fitted = fit(L.OrdinalRegression(), data, "y ~ x + z + (1|g)")
    found, others = table(fitted), fit(L.OrdinalRegression(), data[data["z"] == 0])
    assert found.loc["z", "mle"] == np.inf
    assert_allclose(found["mle"].drop("z"), table(others)["mle"], rtol=1e-6, atol=1e-5)
    assert np.isfinite(found["map"]).all()
    assert codes(fitted) == {"separation"}


def test_a_column_that_splits_the_scale_takes_the_upper_cut_points_with_it():
    data = simulate("ordinal")
    fitted = fit(L.OrdinalRegression(), data.assign(z=1 * (data["y"] > 2)), "y ~ x + z + (1|g)")
    mle = table(fitted)["mle"]
    assert list(mle.index[mle == np.inf]) == ["z", "cut[2|3]", "cut[3|4]"]
    assert mle.notna().all()
    assert "rank_deficient" not in codes(fitted)


def test_a_column_that_separates_every_category_leaves_the_sd_unknown():
    data = simulate("ordinal")
    fitted = fit(L.OrdinalRegression(), data.assign(z=data["y"]), "y ~ z + (1|g)")
    assert_allclose(table(fitted)["mle"], [np.inf, np.nan, np.inf, np.inf, np.inf])
    assert codes(fitted) == {"separation"}


def test_counts_that_are_all_zero_have_an_infinite_intercept():
    found = table(fit(L.NegativeBinomialRegression(), simulate("probit").assign(y=0)))
    assert found.loc["intercept", "mle"] == -np.inf
    assert np.isfinite(found["map"]).all()


def test_times_that_are_all_censored_have_an_infinite_intercept():
    found = table(fit(L.WeibullRegression(), simulate("weibull").assign(c=True), censored="c"))
    assert found.loc["intercept", "mle"] == np.inf
    assert np.isfinite(found["map"]).all()
