"""The families against R's fits of real data, and against the answers to known hard cases."""

import numpy as np
import pandas as pd
import pytest
from families.cases import CASES
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

TOLERANCE = 1e-6


def housing(data):
    levels = {
        "Infl": ["Low", "Medium", "High"],
        "Type": ["Tower", "Apartment", "Atrium", "Terrace"],
        "Cont": ["Low", "High"],
    }
    return data.astype({name: pd.CategoricalDtype(own) for name, own in levels.items()})


def budworm(link):
    arguments = {"formula": "dead ~ ldose", "trials": "n"}
    return L.LogisticRegression(link=link), lambda data: data[data["sex"] == "F"], arguments


def motors(likelihood):
    arguments = {"formula": "time ~ temp", "censored": "running"}
    return likelihood, lambda data: data.assign(running=data["cens"] == 0), arguments


# An entry's name starts with that of its data.
MODELS = {
    "roaches_negative_binomial": (
        L.NegativeBinomialRegression(),
        pd.DataFrame,
        {"formula": "y ~ I(roach1 / 100) + treatment + senior", "exposure": "exposure2"},
    ),
    "genfan_weibull": (
        L.WeibullRegression(),
        lambda data: data.assign(running=data["status"] == 0),
        {"formula": "hours ~ 1", "censored": "running"},
    ),
    "motors_weibull": motors(L.WeibullRegression()),
    "motors_lognormal": motors(L.LogNormalRegression()),
    "housing_ordinal": (
        L.OrdinalRegression(["Low", "Medium", "High"]),
        housing,
        {"formula": "Sat ~ Infl + Type + Cont", "frequency": "Freq"},
    ),
    "stackloss_gamma": (
        L.GammaRegression(),
        pd.DataFrame,
        {"formula": "stack_loss ~ air_flow + water_temp"},
    ),
    "newcomb_student_t": (L.StudentTRegression(4), pd.DataFrame, {"formula": "y ~ 1"}),
    "budworm_female_logit": budworm("logit"),
    "budworm_female_probit": budworm("probit"),
    "budworm_female_cloglog": budworm("cloglog"),
}


def fit_of(entry, reference):
    likelihood, prepare, arguments = MODELS[entry]
    data = prepare(reference(entry.split("_")[0]))
    return bf.fit(likelihood, P.Flat(), data=data, **arguments)


def in_our_order(by_name):
    """R lists the cut points before the coefficients."""
    return [by_name[name] for name in sorted(by_name, key=lambda name: "|" in name)]


@pytest.fixture(scope="module")
def from_r(reference):
    return reference("reference_fits.json")


@pytest.mark.parametrize("entry", MODELS)
def test_estimates_errors_and_log_likelihood_are_rs(entry, reference, from_r):
    fit, expected = fit_of(entry, reference), from_r[entry]
    estimates = in_our_order(expected.get("mle", {}))
    estimates += [
        expected[key] for key in ("location", "scale", "dispersion", "shape") if key in expected
    ]
    if "log_sd" in expected:
        estimates.append(expected["log_sd"] ** 2)
    assert_allclose(fit.mle, estimates, rtol=TOLERANCE)
    if "loglik" in expected:
        assert fit.log_likelihood() == pytest.approx(expected["loglik"], abs=TOLERANCE)
    if "se" in expected:
        errors = in_our_order(expected["se"])
        assert_allclose(fit.summary()["mle_se"].iloc[: len(errors)], errors, rtol=TOLERANCE)


def test_the_time_by_which_a_tenth_of_the_fans_fail_is_rs(reference, from_r):
    intercept, shape = fit_of("genfan_weibull", reference).mle
    life = stats.weibull_min.ppf(0.1, shape, scale=np.exp(intercept))
    assert life == pytest.approx(from_r["genfan_weibull"]["b10"], rel=TOLERANCE)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_half_of_the_budworms_die_at_rs_median_dose(link, reference, from_r):
    entry = f"budworm_female_{link}"
    dose = pd.DataFrame({"ldose": [from_r[entry]["ld50"]], "n": 1})
    share = fit_of(entry, reference).predict(data=dose, using="mle")
    assert share.item() == pytest.approx(0.5, rel=TOLERANCE)


def test_the_average_effect_of_the_distance_to_a_well_is_rs(reference, from_r):
    data = reference("wells")
    fit = bf.fit(L.LogisticRegression(), P.Flat(), formula="switch ~ dist + arsenic", data=data)
    near, far = (fit.predict(data=data.assign(dist=dist), using="mle") for dist in (0, 100))
    expected = from_r["wells_average_effect"]["mle"]
    assert (far - near).mean() == pytest.approx(expected, rel=TOLERANCE)


# Hard cases. Those without a finite MLE, and the refusals, are in test_family_edges.py.

RATINGS = [1, 1, 2, 1, 2, 4, 2, 4, 4, 1, 4, 2]


def test_the_df_of_very_heavy_tails_is_the_best_interior_maximum():
    y = [-40, -3, -1, -0.4, 0, 0.3, 0.9, 2.5, 15]
    mle = bf.fit(L.StudentTRegression(), P.Flat(), y).mle
    assert_allclose(mle[["df", "noise_scale"]], [0.6061, 0.8815], rtol=0, atol=5e-5)
    best = optimize.minimize(
        lambda at: -stats.t.logpdf(y, at[2], at[0], at[1]).sum(),
        [0, 1, 1],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-13},
    )
    assert_allclose(mle, best.x, rtol=0, atol=TOLERANCE)


def test_a_rating_that_nobody_gave_does_not_rename_those_above_it():
    fit = bf.fit(L.OrdinalRegression(), P.Flat(), RATINGS, X=range(1, 13))
    expected = {"x0": 0.305987, "cut[1|2]": 1.088967, "cut[2|4]": 2.835356}
    assert fit.mle.to_dict() == pytest.approx(expected, abs=TOLERANCE)
    assert fit.predict([6]).columns.tolist() == [1, 2, 4]


def test_a_listed_rating_that_nobody_gave_leaves_the_other_estimates_alone():
    fit = bf.fit(L.OrdinalRegression([1, 2, 3, 4]), P.Flat(), RATINGS, X=range(1, 13))
    assert_allclose(fit.mle, [0.305987, 1.088967, 2.835356, 2.835356], rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("stated_by", ["categories", "dtype"])
def test_text_ratings_follow_their_stated_order_and_not_the_alphabet(stated_by):
    order = ["low", "mid", "high"]
    y = pd.Series(RATINGS).map(dict(zip([1, 2, 4], order)))
    likelihood = L.OrdinalRegression(order)
    if stated_by == "dtype":
        likelihood, y = L.OrdinalRegression(), y.astype(pd.CategoricalDtype(order, ordered=True))
    expected = {"x0": 0.305987, "cut[low|mid]": 1.088967, "cut[mid|high]": 2.835356}
    mle = bf.fit(likelihood, P.Flat(), y, X=range(1, 13)).mle
    assert mle.to_dict() == pytest.approx(expected, abs=TOLERANCE)


def test_a_row_that_is_censored_at_time_zero_says_nothing():
    fit = bf.fit(L.WeibullRegression(), P.Flat(), [0, 2, 3, 5, 9], censored=[1, 0, 0, 1, 0])
    found = [fit.mle["shape"], np.exp(fit.mle["intercept"])]
    assert_allclose(found, [1.764962, 6.232718], rtol=TOLERANCE)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("weibull", "shape"),
        ("gamma", "shape"),
        ("student_t", "df"),
        ("student_t", "noise_scale"),
        ("log_normal", "noise_variance"),
        ("negative_binomial", "dispersion"),
    ],
)
def test_a_column_with_the_name_of_a_parameter_is_refused(name, column):
    data = CASES[name].simulate(40).rename(columns={"x0": column})
    with pytest.raises((bf.DataError, bf.ModelError), match=f"'{column}'"):
        bf.fit(CASES[name].likelihood, P.Flat(), formula=f"y ~ {column}", data=data)


@pytest.mark.parametrize(
    ("name", "column"),
    [("student_t_4", "df"), ("student_t_4", "shape"), ("gamma", "noise_sd"), ("ordinal", "cuts")],
)
def test_a_column_with_the_name_of_another_models_parameter_is_a_column(name, column):
    case = CASES[name]
    data = case.simulate(40)
    expected = case.fit(P.ByName({"x0": P.Gaussian(sd=0.1)}), data).map.rename({"x0": column})
    prior = P.ByName({column: P.Gaussian(sd=0.1)})
    renamed = data.rename(columns={"x0": column})
    fit = bf.fit(case.likelihood, prior, formula=f"y ~ {column}", data=renamed)
    assert fit.map.to_dict() == pytest.approx(expected.to_dict(), rel=1e-9)
