"""The MLE and the MAP of formulas with group terms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixed_oracles import Dense, boundary_avoiding, fit, integrated, is_peak, log_density, simulate
from models import codes
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import POSITIVE, Parameter

FORMULAS = [
    "y ~ x + (1 | g)",
    "y ~ x + (x | g)",
    "y ~ x + (x || g)",
    "y ~ w + (0 + x | g)",
    "y ~ x + (x + w | g)",
    "y ~ x + (1 | g) + (1 | h)",
    "y ~ x + (1 | g / h)",
    "y ~ x + (x | g) + (w | h)",
    "y ~ 0 + x + (x | h / g)",
]
SMALL_GROUPS = {"y": [1, 5, 3, 2, 4, 3.3, 0, 6, 2.7], "g": list("aaabbbccc")}
SINGLE_ROWS = {"y": [0, 1, 9, 2, 14, 4], "g": range(6)}
FOUR_LINES = [1, 2.2, 2.9, 4.1, 3, 5.1, 6.8, 9.2, 2, 2.4, 3.1, 3.4, 5, 6.1, 7.4, 8.3]


def in_our_names(entry):
    values = {name.replace("(Intercept)", "intercept"): v for name, v in entry["fixef"].items()}
    for factor, sds in entry["sd"].items():
        for term, sd in sds.items():
            values[f"sd({term.replace('(Intercept)', 'intercept')}|{factor})"] = sd
    return values


@pytest.mark.parametrize("name", ["sleepstudy", "dyestuff2", "penicillin"])
def test_linear_models_match_lme4(reference, name):
    entry = reference("reference_fits.json")[name]
    found = fit(entry["formula"], reference(name))
    expected = in_our_names(entry) | {"noise_variance": entry["sigma"] ** 2}
    if "corr" in entry:
        expected["corr(intercept,Days|Subject)"] = entry["corr"]["Subject"]
    assert set(found.mle.index) == set(expected)
    assert_allclose(found.mle[list(expected)], list(expected.values()), rtol=1e-5)
    errors = found.summary(posterior=False)["mle_se"]
    assert_allclose(errors.iloc[: len(entry["se"])], list(entry["se"].values()), rtol=1e-5)
    assert found.log_likelihood() == pytest.approx(entry["loglik"], abs=1e-6)
    assert ("boundary" in codes(found)) == entry["singular"]


def test_cbpp_matches_lme4_with_25_nodes(reference):
    entry = reference("reference_fits.json")["cbpp_nagq25"]
    herds = fit("incidence ~ C(period) + (1 | herd)", reference("cbpp"), "binomial", trials="size")
    assert_allclose(herds.mle, list(in_our_names(entry).values()), rtol=1e-5)
    errors = herds.summary(posterior=False)["mle_se"]
    assert_allclose(errors.iloc[:4], list(entry["se"].values()), rtol=1e-4)
    assert herds.log_likelihood() == pytest.approx(entry["loglik"], abs=1e-6)


def test_a_formula_with_se_is_a_meta_analysis(reference):
    entry, trials = reference("reference_fits.json")["bcg"], reference("bcg")
    found = fit("log_risk_ratio ~ (1 | trial)", trials, se="se")
    assert_allclose(found.mle, [entry["mu"], entry["tau"]], rtol=1e-5)
    assert found.log_likelihood() == pytest.approx(entry["loglik"], abs=1e-6)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_linear_mle_and_its_effects_are_those_of_the_dense_model(formula):
    data = simulate(1, groups=7, rows=140, slope=0.4, others=4)
    found = fit(formula, data)
    dense = Dense(data, found.mle)
    assert found.log_likelihood() == pytest.approx(dense.log_likelihood(), abs=1e-8)
    assert found.log_likelihood(found.map) == pytest.approx(Dense(data, found.map).log_likelihood())
    # A singular matrix cannot move in all its entries.
    held = [name for name in found.mle.index if "corr" in name and "boundary" in codes(found)]
    assert is_peak(lambda values: Dense(data, values).log_likelihood(), found.mle, held)
    means, sds = dense.effects()
    for factor in dict.fromkeys(dense.labels):
        table = found.group_effects(factor, posterior=False)
        assert_allclose(table["mle"], means[dense.of(factor)], atol=1e-7)
        assert_allclose(table["mle_se"], sds[dense.of(factor)], atol=1e-6)
    assert_allclose(found.predict(data=data, using="mle"), dense.X @ dense.beta + dense.Z @ means)


@pytest.mark.parametrize("nested", [False, True])
def test_sparsely_crossed_and_nested_factors_match_the_dense_model(nested):
    rng = np.random.default_rng(2)
    data = simulate(2, groups=110, rows=260, slope=0.4)
    data["h"] = data["g"] // 3 if nested else rng.integers(0, 60, 260)
    data["y"] += rng.normal(size=60)[data["h"]] * (1 + data["w"] / 2)
    found = fit("y ~ x + (x | g) + (w | h)", data)
    dense = Dense(data, found.map)
    assert found.log_likelihood("map") == pytest.approx(dense.log_likelihood(), abs=1e-8)
    means, sds = Dense(data, found.mle).effects()
    for factor in "gh":
        table = found.group_effects(factor, posterior=False)
        assert_allclose(
            table[["mle", "mle_se"]].T, np.array([means, sds])[:, dense.of(factor)], atol=1e-6
        )


def test_the_map_is_the_peak_under_the_stated_default_priors():
    data = simulate(3, slope=0.3)

    def log_posterior(values):
        sigma = np.sqrt(values["noise_variance"])
        return (
            Dense(data, values).log_likelihood()
            + boundary_avoiding(values["sd(intercept|g)"], sigma)
            + boundary_avoiding(values["sd(x|g)"], sigma / data["x"].std(ddof=0))
            + np.log1p(-(values["corr(intercept,x|g)"] ** 2))
        )

    assert is_peak(log_posterior, fit("y ~ x + (x | g)", data).map)


def test_three_correlated_terms_get_the_lkj_prior_of_their_whole_matrix():
    data = simulate(4, groups=8, rows=96, slope=0.3)
    names = ["corr(intercept,x|g)", "corr(intercept,w|g)", "corr(x,w|g)"]
    on_sds = {f"sd({term}|g)": P.Gamma(3, rate=4) for term in ("intercept", "x", "w")}

    def log_posterior(values):
        a, b, c = (values[name] for name in names)
        of_sds = sum(stats.gamma(3, scale=0.25).logpdf(values[name]) for name in on_sds)
        determinant = np.linalg.det([[1, a, b], [a, 1, c], [b, c, 1]])
        return Dense(data, values).log_likelihood() + of_sds + 2 * np.log(determinant)

    prior = P.ByName({names[2]: P.LKJ(3), **on_sds}, P.Flat())
    assert is_peak(log_posterior, fit("y ~ x + (x + w | g)", data, prior=prior).map)
    with pytest.raises(bf.ModelError, match="take one prior"):
        fit("y ~ (x + w | g)", data, prior=P.ByName({names[0]: P.Uniform(0, 1)}))


def test_a_laplace_prior_sets_coefficients_to_exactly_zero():
    data = simulate(5)
    found = fit("y ~ x + w + (1 | g)", data, prior=P.Laplace(scale=0.08))

    def log_posterior(values):
        of_sd = boundary_avoiding(values["sd(intercept|g)"], np.sqrt(values["noise_variance"]))
        penalty = (abs(values["x"]) + abs(values["w"])) / 0.08
        return Dense(data, values).log_likelihood() + of_sd - penalty

    assert found.map["w"] == 0 and found.map["x"] > 0
    assert is_peak(log_posterior, found.map)


@pytest.mark.parametrize(
    ("prior", "edge"),
    [(P.HalfNormal(sd=1), 0), (P.Gamma(0.5, rate=1), 0), (P.Uniform(2, 5), 2), (P.Flat(), 0)],
)
def test_a_map_on_a_bound_is_the_bound(prior, edge):
    found = fit("y ~ (1 | g)", SMALL_GROUPS, prior=P.ByName({"sd(intercept|g)": prior}))
    assert found.map["sd(intercept|g)"] == edge
    assert found.diagnostics.map.status == "converged"


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("formula", FORMULAS[:2])
def test_one_factor_is_integrated_out_of_a_family_exactly(family, formula):
    data = simulate(6, groups=12, rows=120, family=family, slope=0.35)
    found = fit(formula, data, family)
    assert found.log_likelihood() == pytest.approx(integrated(data, found.mle, family), abs=1e-6)
    held = [name for name in found.mle.index if abs(found.mle[name]) == 1]
    assert is_peak(lambda values: integrated(data, values, family), found.mle, held)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_crossed_factors_keep_laplaces_estimates_where_those_are_accurate(family):
    data = simulate(7, groups=8, rows=160, family=family, others=5)
    found = fit("y ~ x + (1 | g) + (1 | h)", data, family)
    assert is_peak(lambda values: Dense(data, values).laplace(family), found.mle)
    assert found.log_likelihood() == pytest.approx(Dense(data, found.mle).sampled(family), abs=0.01)
    assert found.log_likelihood(found.mle) == pytest.approx(found.log_likelihood(), abs=1e-7)


def nested_log_likelihood(values, data, family):
    """Of equal groups g within equal groups h, by Gauss-Hermite quadrature within quadrature."""
    intercept, slope, of_g, of_h = values
    u, weights = special.roots_hermitenorm(41)
    weights = weights / weights.sum()
    x, y = data[["x", "y"]].to_numpy().T[..., None, None]
    rows = log_density(family, y, intercept + slope * x + of_h * u[:, None] + of_g * u)
    by_g = np.exp(rows.reshape(data["g"].nunique(), -1, len(u), len(u)).sum(1)) @ weights
    return np.log(by_g.reshape(data["h"].nunique(), -1, len(u)).prod(1) @ weights).sum()


def pairs_of_binary_rows():
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(200), 2)
    x = rng.normal(size=len(g))
    eta = -0.5 + x + 2 * rng.normal(size=200)[g] + 0.8 * rng.normal(size=50)[g // 4]
    return pd.DataFrame({"y": rng.binomial(1, special.expit(eta)), "x": x, "g": g, "h": g // 4})


def test_the_mle_of_small_binary_groups_is_that_of_the_exact_likelihood():
    """Laplace's method has an sd of 1.03 for 1.46, and a log likelihood that is 3.4 too low."""
    data = pairs_of_binary_rows()
    found = fit("y ~ x + (1 | g) + (1 | h)", data, "binomial")
    table = found.summary(posterior=False)
    exact = optimize.minimize(
        lambda values: -nested_log_likelihood(values, data, "binomial"), found.mle, tol=1e-2
    )
    assert (abs(table["mle"] - exact.x) < 0.1 * table["mle_se"]).all()
    assert found.log_likelihood() == pytest.approx(-exact.fun, abs=0.1)


def test_frequencies_count_as_rows_in_small_binary_groups():
    data = pairs_of_binary_rows().drop(columns="x")
    counted = data.value_counts().reset_index()
    found = fit("y ~ (1 | g) + (1 | h)", counted, "binomial", frequency="count")
    assert_allclose(found.mle, fit("y ~ (1 | g) + (1 | h)", data, "binomial").mle, atol=1e-4)


class Noisy(bf.families.Family):
    auxiliary = (Parameter("scale", POSITIVE),)

    def distribution(self, eta, scale):
        return stats.norm(eta, scale)


class Probit(bf.families.Family):
    response = "binary"
    log_concave = True

    def logpdf(self, y, eta):
        return special.log_ndtr((2 * y - 1) * eta)


@pytest.mark.parametrize("formula", ["y ~ x + (1 | g)", "y ~ x + (1 | g) + (1 | h)"])
def test_a_family_of_ones_own_with_a_parameter_takes_group_terms(formula):
    data = simulate(8, rows=48, others=4)
    own = bf.fit(L.Regression(Noisy()), P.Flat(), formula=formula, data=data)
    built_in = fit(formula, data, prior=P.ByName({"noise_sd": P.Flat()}, P.Flat()))
    assert_allclose(own.mle, built_in.mle, rtol=1e-4)


def test_a_probit_model_has_the_likelihood_of_correlated_normals():
    data = simulate(9, groups=30, rows=60, family="binomial", sd=2)
    found = bf.fit(L.Regression(Probit()), P.Flat(), formula="y ~ (1 | g)", data=data)
    mean, variance = found.mle["intercept"], found.mle["sd(intercept|g)"] ** 2
    both = stats.multivariate_normal([0, 0], variance + np.eye(2))
    p11, p00 = both.cdf([mean, mean]), both.cdf([-mean, -mean])
    shares = np.bincount(data.groupby("g")["y"].sum()) / 30
    assert_allclose([p00, p11], shares[[0, 2]], atol=2e-5)  # two parameters fit two shares


# Where the MLE fails


def test_a_singular_mle_is_exactly_zero_and_the_map_is_not():
    found = fit("y ~ 1 + (1 | g)", SMALL_GROUPS)
    assert found.mle["sd(intercept|g)"] == 0
    assert found.mle["noise_variance"] == pytest.approx(3.131111, abs=1e-6)
    assert found.map["sd(intercept|g)"] > 0.1
    assert codes(found) == {"boundary"}
    assert not found.group_effects(posterior=False)["mle"].any()


def test_under_flat_the_map_is_the_mle():
    found = fit("y ~ x + (x | g)", simulate(10), prior=P.Flat())
    pd.testing.assert_series_equal(found.map, found.mle, check_names=False)
    assert abs(found.mle["corr(intercept,x|g)"]) == 1


def test_one_count_in_each_group_gives_its_overdispersion():
    """The figures are the root of the score, with the effect integrated out on a fine grid."""
    found = fit("y ~ (1 | g)", SINGLE_ROWS, "poisson").mle
    assert_allclose([found.iloc[0], found.iloc[1] ** 2], [1.11029786, 1.17007561], atol=1e-6)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e6, 0), (1, 2020), (1e-6, 0), (1, 1.7e9)])
def test_the_likelihood_does_not_depend_on_a_slopes_units_or_origin(scale, origin):
    x = np.tile(np.arange(4.0), 4) * scale + origin
    data = {"y": FOUR_LINES, "x": x, "g": np.repeat(range(4), 4)}
    found = fit("y ~ x + (x | g)", data, prior=P.Flat())
    assert found.log_likelihood() == pytest.approx(-12.73152, abs=5e-6)


def test_the_default_prior_of_a_slope_in_a_year_is_that_of_the_centred_year():
    data = simulate(11, groups=10, rows=100, slope=0.4)
    centred = fit("y ~ x + (x | g)", data.assign(x=data["x"] - data["x"].mean()))
    by_year = fit("y ~ x + (x | g)", data.assign(x=data["x"] + 2020))
    rows = ["x", "sd(x|g)", "noise_variance"]
    difference = by_year.summary().loc[rows] - centred.summary().loc[rows]
    assert (difference.abs().max(axis=1) < 0.03 * centred.summary().loc[rows, "sd"]).all()
    assert "intercepts at x = 2020" in repr(by_year)
    assert "intercepts at" not in repr(centred)


@pytest.mark.parametrize("ratio", [1e3, 1e8])
def test_effects_that_dwarf_the_noise_leave_the_fit_within_groups(ratio):
    data = simulate(12)
    within = bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ x + C(g)", data=data).mle
    effects = ratio * np.array([1, -2, 0.5, 3, -1, -1.5])
    found = fit("y ~ x + (1 | g)", data.assign(y=data["y"] + effects[data["g"]])).mle
    assert found["x"] == pytest.approx(within["x"], abs=0.01 / ratio + 1e-7)
    assert found["noise_variance"] == pytest.approx(within["noise_variance"] * 60 / 54, rel=1e-5)
    assert found["sd(intercept|g)"] == pytest.approx(effects.std(), rel=2 / ratio + 1e-5)


def test_collinear_coefficients_are_nan_and_the_others_keep_their_values():
    data = simulate(13).assign(twice=lambda rows: 2 * rows["x"])
    with pytest.warns(bf.FitWarning, match="not identified"):
        found = fit("y ~ x + twice + w + (1 | g)", data).summary()
    expected = fit("y ~ x + w + (1 | g)", data).summary().drop("x")
    assert found.loc[["x", "twice"]].isna().all(axis=None)
    assert_allclose(found.drop(["x", "twice"]), expected, atol=1e-4)


def test_two_factors_that_group_alike_have_no_mle_but_a_map():
    data = simulate(14).assign(h=lambda rows: rows["g"] + 10)
    found = fit("y ~ x + (1 | g) + (1 | h)", data)
    assert found.mle.isna().tolist() == [False, False, True, True, False]
    assert (found.map.iloc[2:] > 0).all()
    assert codes(found) == {"rank_deficient"}


def test_a_separated_coefficient_is_infinite_and_the_others_come_from_the_other_rows():
    data = simulate(15, rows=180, family="binomial")
    data["rare"] = 1.0 * ((data["y"] == 0) & (data["w"] > 1))
    found = fit("y ~ x + rare + (1 | g)", data, "binomial", P.Gaussian(sd=3))
    rest = fit("y ~ x + (1 | g)", data[data["rare"] == 0], "binomial")
    assert found.mle["rare"] == -np.inf and np.isfinite(found.map).all()
    assert_allclose(found.mle.drop("rare"), rest.mle, atol=1e-5)
    assert "separation" in codes(found)


def test_groups_with_one_outcome_each_have_an_infinite_sd_and_a_finite_map():
    data = simulate(16).assign(y=lambda rows: rows["g"] % 2)
    found = fit("y ~ (1 | g)", data, "binomial")
    assert found.mle["sd(intercept|g)"] == np.inf and np.isfinite(found.map).all()


@given(st.integers(0, 10**6), st.sampled_from(FORMULAS[:3] + FORMULAS[5:7]), st.integers(-6, 6))
def test_row_order_labels_and_units_change_nothing(seed, formula, power):
    data = simulate(seed, slope=0.3, others=3)
    unit = 10.0**power
    changed = data.sample(frac=1, random_state=seed).assign(
        y=lambda rows: unit * (rows["y"] + 100), g=lambda rows: "z" + (9 - rows["g"]).astype(str)
    )
    first, second = fit(formula, data), fit(formula, changed)
    shift = len(data) * np.log(unit)
    assert second.log_likelihood() + shift == pytest.approx(first.log_likelihood(), abs=1e-6)
    sds = [name for name in first.map.index if name.startswith("sd")]
    assert_allclose(second.map[sds] / unit, first.map[sds], rtol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(["gaussian", "poisson"]))
def test_a_frequency_is_so_many_rows(seed, family):
    data = simulate(seed, rows=30, family=family, slope=0.2).assign(times=np.arange(30) % 3)
    repeated = data.loc[data.index.repeat(data["times"])]
    found = fit("y ~ x + (0 + x | g)", data, family, frequency="times")
    assert_allclose(found.map, fit("y ~ x + (0 + x | g)", repeated, family).map, atol=1e-6)


def test_crossed_levels_with_one_outcome_each_have_a_converged_map():
    data = simulate(0, groups=16, rows=48, others=4).assign(y=lambda rows: rows["g"] % 2)
    found = fit("y ~ (1 | g) + (1 | h)", data, "binomial")
    assert found.diagnostics.map.status == "converged"
    assert np.isfinite(found.map).all()
