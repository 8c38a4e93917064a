"""Real data against the values that others published."""

import numpy as np
import pandas as pd
import pytest
from models import codes
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P

# The correct digits of the exact solution for NIST's inputs once they are rounded to float64.
LIMITS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}
UNIVARIATE = [
    "Lew",
    "Lottery",
    "Mavro",
    "Michelso",
    "NumAcc1",
    "NumAcc2",
    "NumAcc3",
    "NumAcc4",
    "PiDigits",
]
NONLINEAR = [
    "Bennett5", "BoxBOD", "Chwirut1", "DanWood", "ENSO", "Eckerle4", "Gauss1", "Gauss2", "Kirby2",
    "Lanczos1", "Lanczos2", "MGH10", "MGH17", "Misra1a", "Misra1b", "Misra1c", "Nelson", "Rat42",
]  # fmt: skip


def digits(found, certified):
    certified = np.array(certified, dtype=float)
    return -np.log10(max(np.max(abs(np.asarray(found) - certified) / abs(certified)), 1e-15))


def matches(found, entry, key, rtol=1e-8):
    assert_allclose(found, entry["recomputed"][key], rtol=rtol, atol=1e-10)


@pytest.mark.parametrize("name", LIMITS)
def test_nist_linear_sets_are_within_a_digit_of_the_limit(reference, name):
    certified, data = reference("nist/certified.json")[name], reference(f"nist/{name}")
    X = data.drop(columns="y").to_numpy(float)
    if X.shape[1] == 1:
        X = X ** np.arange(1, certified["degree"] + 1)
    likelihood = L.LinearRegression(intercept=certified["intercept"])
    fit = bf.fit(likelihood, P.NormalInverseGamma(kappa=1, shape=1, scale=1), data.y, X=X)
    table = fit.summary(posterior=False)[:-1]
    assert digits(table["mle"], certified["coef"]) >= LIMITS[name] - 1
    assert_allclose(table["mle_se"], np.array(certified["se"], float), rtol=1e-6, atol=1e-13)


@pytest.mark.parametrize("name", UNIVARIATE)
def test_nist_univariate_sets_reach_numpys_digits(reference, name):
    certified, y = (
        reference("nist/certified.json")[name],
        reference(f"nist/{name}").y.to_numpy(float),
    )
    mean, variance = bf.fit(L.Gaussian(), P.Flat(), y).mle
    sd = np.sqrt(variance * len(y) / (len(y) - 1))
    assert digits(mean, certified["mean"]) >= digits(y.mean(), certified["mean"]) - 0.05
    assert digits(sd, certified["sd"]) >= digits(y.std(ddof=1), certified["sd"]) - 0.05


def nist_curve(problem):
    """Its function of x and b1, b2, ..., its parameters' names, and its response."""
    names = [f"b{j + 1}" for j in range(len(problem["certified"]))]
    function = eval(f"lambda x, {', '.join(names)}: {problem['model']}", {"np": np})
    return function, names, eval(problem["response"], {"np": np, "y": np.array(problem["y"])})


@pytest.mark.parametrize(("start", "seed"), [(0, 0), (0, 1), (0, 2), (1, 0)])
@pytest.mark.parametrize("name", NONLINEAR)
def test_nist_curves_have_the_certified_estimates_and_errors(reference, name, start, seed):
    (problem,) = (own for own in reference("nist/nonlinear.json") if own["name"] == name)
    function, names, y = nist_curve(problem)
    likelihood = L.NonlinearRegression(function, dict(zip(names, problem["starts"][start])))
    fit = bf.fit(likelihood, P.Flat(), y, X=np.array(problem["x"]), seed=seed)
    table = fit.summary(posterior=False)[:-1]
    assert fit.diagnostics.map.status == "converged"
    assert digits(table["mle"], problem["certified"]) >= 6
    if name != "Lanczos1":  # its residuals are round-off, and so are its errors
        assert digits(table["mle_se"], problem["certified_sd"]) >= 4


@pytest.fixture
def prostate(reference):
    data = reference("prostate")
    X = data.iloc[:, :8]
    X, train = (X - X.mean()) / X.std(), data.train == 1
    return X[train], data.lpsa[train], X[~train], data.lpsa[~train]


def test_prostate_least_squares(prostate, published):
    X, y, test_X, test_y = prostate
    fit = bf.fit(L.LinearRegression(), P.Flat(), y, X=X)
    matches(fit.mle[:-1], published["prostate"]["table_3_2"], "coef")
    matches(fit.summary()["mle_se"][:-1], published["prostate"]["table_3_2"], "se")
    matches(
        ((fit.predict(test_X) - test_y) ** 2).mean(),
        published["prostate"]["table_3_3_ls"],
        "test_error",
    )


def test_prostate_lasso(prostate, published):
    X, y, test_X, test_y = prostate
    entry = published["prostate"]["table_3_3_lasso"]
    prior = P.Laplace(scale=1 / (len(y) * entry["recomputed"]["lambda"] * X.std(ddof=0)))
    fit = bf.fit(L.LinearRegression(sd=1), prior, y, X=X)
    assert_allclose(fit.map, entry["recomputed"]["coef"], atol=1e-6)
    assert (fit.map == 0).sum() == 4
    matches(((fit.predict(test_X) - test_y) ** 2).mean(), entry, "test_error", 1e-6)


@pytest.mark.parametrize("prior", [P.Flat(), P.Jeffreys()])
def test_newcomb(reference, published, prior):
    row = bf.fit(L.Gaussian(), prior, "y", data=reference("newcomb")).summary().loc["mean"]
    matches(row[["lower", "upper"]], published["newcomb"]["bda3_3_2"], "interval")
    matches(row["mle_se"] * np.sqrt(66), published["newcomb"]["bda3_3_2"], "sd")


def test_rat_tumours_under_a_moment_prior(reference, published):
    data, entry = reference("rat_tumours"), published["rat_tumours"]["bda3_5_1"]
    rates = (data.tumours / data.rats)[:70]
    prior = P.Beta.from_mean_sd(rates.mean(), rates.std())
    fit = bf.fit(L.Binomial(), prior, "tumours", trials="rats", by="experiment", data=data)
    row = fit.summary().loc[(71, "p")]
    for value, key in [
        (prior.a, "alpha"),
        (prior.b, "beta"),
        (row["mean"], "posterior_mean"),
        (row["sd"], "posterior_sd"),
    ]:
        matches(value, entry, key)


def test_saheart(reference, published):
    formula = "chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age"
    table = bf.fit(
        L.LogisticRegression(), P.Flat(), formula=formula, data=reference("saheart")
    ).summary(posterior=False)
    matches(table["mle"], published["saheart"]["table_4_2"], "coef")
    matches(table["mle_se"], published["saheart"]["table_4_2"], "se", 1e-6)


def test_endometrial_keeps_its_finite_limits_and_has_firths_estimate(reference, published):
    fit = bf.fit(
        L.LogisticRegression(),
        P.Jeffreys(),
        formula="HG ~ NV + PI + EH",
        data=reference("endometrial"),
    )
    table, entry = fit.summary(posterior=False), published["endometrial"]
    assert (
        table.loc["NV", "mle"] == np.inf
        and np.isnan(table.loc["NV", "mle_se"])
        and "separation" in codes(fit)
    )
    matches(table["mle"].drop("NV"), entry["mle"], "coef_finite")
    matches(table["mle_se"].drop("NV"), entry["mle"], "se_finite", 1e-6)
    matches(table["map"], entry["firth"], "coef")


def test_iris(reference, published):
    data, entry = reference("iris"), published["iris"]["virginica_vs_versicolor"]
    two = bf.fit(
        L.LogisticRegression("virginica"),
        P.Flat(),
        formula="species ~ .",
        data=data[data.species != "setosa"],
    )
    matches(two.mle, entry, "coef")
    matches(two.summary(posterior=False)["mle_se"], entry, "se", 1e-6)
    for reference_class in (None, "versicolor"):
        three = bf.fit(
            L.SoftmaxRegression(reference=reference_class),
            P.Gaussian(sd=1),
            formula="species ~ .",
            data=data,
        )
        rival = 0 if reference_class else three.mle.filter(like="versicolor").to_numpy()
        matches(three.mle.filter(like="virginica") - rival, entry, "coef", 1e-6)
        assert np.isinf(three.mle.filter(like="setosa")).any() and "separation" in codes(three)


def test_stackloss(reference, published):
    inputs = {"formula": "stack_loss ~ .", "data": reference("stackloss")}
    matches(
        bf.fit(L.LinearRegression(), P.Flat(), **inputs).mle[:-1],
        published["stackloss"]["ols"],
        "coef",
    )
    matches(
        bf.fit(L.FromLoss(losses.Absolute()), P.Flat(), **inputs).mle,
        published["stackloss"]["lad"],
        "coef",
    )


def test_upworthy_question(reference, published):
    formula = "clicks ~ C(question, contr.treatment('yes'))"
    fit = bf.fit(
        L.PoissonRegression(),
        P.Flat(),
        formula=formula,
        exposure="impressions",
        data=reference("upworthy_question"),
    )
    with pytest.warns(bf.FitWarning, match="too narrow"):
        mle = fit.mle
    matches(mle, published["upworthy_question"]["poisson_glm"], "coef")


def test_cycles_to_pregnancy(reference, published):
    data = reference("cycles_to_pregnancy")
    fit = bf.fit(
        L.Geometric(),
        P.Beta(1, 1),
        "cycles",
        censored="censored",
        frequency="women",
        by="group",
        data=data,
    )
    for group, entry in published["cycles_to_pregnancy"].items():
        matches(fit.mle[group, "p"], entry, "p")
        matches(fit.posterior.a[group] - 1, entry, "successes")
        matches(fit.posterior.b[group] - 1, entry, "failures")


def test_diabetes_lasso_posterior(reference, published):
    data, expected = (
        reference("diabetes"),
        pd.DataFrame(published["diabetes"]["lasso_posterior"]["recomputed"]),
    )
    X = data.drop(columns="y")
    fit = bf.fit(L.LinearRegression(sd=54), P.Laplace(scale=10), data.y, X=(X - X.mean()) / X.std())
    error = (
        (fit.summary()[1:].reset_index()[expected.columns] - expected)
        .abs()
        .div(expected.sd, axis=0)
        .max()
    )
    assert error["mean"] < 0.06 and error["sd"] < 0.06 and error[["lower", "upper"]].max() < 0.2
    assert fit.diagnostics.posterior.ess >= 4000 and fit.diagnostics.posterior.r_hat < 1.01
