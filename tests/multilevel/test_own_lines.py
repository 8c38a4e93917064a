"""Each group's own intercept and slope: the coefficient plus its effect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

rng = np.random.default_rng(0)
CODES = np.repeat(range(6), [3, 5, 8, 8, 12, 20])
ROWS = pd.DataFrame({"g": CODES, "x": rng.normal(size=56)})
ROWS["y"] = rng.normal(3, 1, 6)[CODES] + rng.normal(2, 1, 6)[CODES] * ROWS.x + rng.normal(size=56)


@pytest.fixture(scope="module")
def fit():
    return bf.fit(L.LinearRegression(), P.Weak(), formula="y ~ x + (x | g)", data=ROWS)


def test_the_totals_at_the_mle_are_the_best_linear_predictors(fit):
    sds, r, noise = fit.mle.iloc[2:4].to_numpy(), *fit.mle.iloc[4:]
    beta, covariance = fit.mle.iloc[:2].to_numpy(), np.outer(sds, sds) * [[1, r], [r, 1]]
    table = fit.group_effects(total=True, posterior=False)
    for g, own in ROWS.groupby("g"):
        Z = np.column_stack([np.ones(len(own)), own.x])
        V = Z @ covariance @ Z.T + noise**2 * np.eye(len(own))
        effects = covariance @ Z.T @ np.linalg.solve(V, own.y - Z @ beta)
        assert_allclose(table.loc[g, "mle"], beta + effects)


def test_an_own_intercept_is_the_expected_response_at_zero(fit):
    intercepts = fit.group_effects(total=True).xs("intercept", level="term").drop(columns="n")
    assert_allclose(intercepts, fit.expected(data={"g": range(6), "x": [0] * 6}), rtol=1e-5)


def test_a_term_without_a_coefficient_keeps_its_effect():
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula="y ~ 1 + (0 + x | g)", data=ROWS)
    columns = ["mle", "map", "mean", "lower", "upper"]
    assert_allclose(fit.group_effects(total=True)[columns], fit.group_effects()[columns])


def test_a_term_in_place_of_a_factor_is_explained(fit):
    with pytest.raises(bf.ModelError, match="'x' is a term"):
        bf.plots.group_effects(fit, "x")


def test_a_new_group_without_a_label_is_explained(fit):
    with pytest.raises(bf.DataError, match=r"no column 'g'.*any label"):
        fit.predict(data={"x": [1]}, new_groups=True)


def test_a_term_that_is_spelt_in_another_order_has_its_coefficient():
    rows = ROWS.assign(h=np.cos(np.arange(56)))

    def totals(term):
        formula = f"y ~ x * h + (0 + {term} | g)"
        fit = bf.fit(L.LinearRegression(), P.Weak(), formula=formula, data=rows)
        return fit.group_effects(total=True, posterior=False).to_numpy()

    assert_allclose(totals("h:x"), totals("x:h"), rtol=1e-6)


def test_the_totals_of_a_categorys_levels_are_their_expected_responses():
    rows = ROWS.assign(k=list("ab") * 28)
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula="y ~ k + (0 + k | g)", data=rows)
    cells = {"g": np.repeat(range(6), 2), "k": list("ab") * 6}
    totals = fit.group_effects(total=True, posterior=False)
    assert_allclose(totals["map"], fit.predict(data=cells))
