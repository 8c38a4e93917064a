"""A regression on one column is drawn along it, over the range that was fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import plots
from bayesfit import priors as P

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": np.sort(rng.uniform(2, 9, 30)), "g": list("abcde") * 6})
ROWS["y"] = np.sin(ROWS.x) + rng.normal(0, 0.3, 30)
ROWS["won"] = rng.random(30) < special.expit(ROWS.x - 5)
ENDS = [ROWS.x.min(), ROWS.x.max()]
CUBIC = "y ~ x + I(x**2) + I(x**3)"


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def ends(fit):
    return lines(fit.plot())["MAP"].get_xdata()[[0, -1]]


def cubic(data=ROWS, **options):
    return bf.fit(L.LinearRegression(sd=0.3), P.Gaussian(sd=1), formula=CUBIC, data=data, **options)


def test_a_polynomial_has_the_curves_of_least_squares_and_of_ridge_and_their_band():
    ax = cubic().plot()
    x, mle = lines(ax)["MLE"].get_data()
    assert_allclose(x[[0, -1]], ENDS)
    assert_allclose(mle, np.polyval(np.polyfit(ROWS.x, ROWS.y, 3), x), atol=1e-8)

    X, new = np.vander(ROWS.x, 4), np.vander(x, 4)
    covariance = np.linalg.inv(X.T @ X / 0.3**2 + np.diag([1, 1, 1, 0]))
    mean = new @ covariance @ X.T @ ROWS.y / 0.3**2
    assert_allclose(lines(ax)["MAP"].get_ydata(), mean, atol=1e-7)
    sd = np.sqrt(np.sum(new @ covariance * new, axis=1) + 0.3**2)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(stats.norm.ppf(0.975, mean, sd).max())


@pytest.mark.parametrize(
    "formula", ["y ~ x", "y ~ np.log(x)", "y ~ poly(x, 4)", "y ~ bs(x, df=5)", "y ~ x + (1 | g)"]
)
def test_any_formula_of_one_column_runs_over_that_columns_range(formula):
    assert_allclose(ends(bf.fit(L.LinearRegression(), P.Weak(), formula=formula, data=ROWS)), ENDS)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ X + I(x**2)"])
def test_a_column_that_is_implied_or_spelt_in_two_ways_is_still_the_only_one(formula):
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula=formula, data=ROWS[["x", "y"]])
    assert_allclose(ends(fit), ENDS)


def test_the_range_is_that_of_all_the_parts():
    first, second = ROWS[:12], ROWS[12:]
    assert_allclose(ends(cubic(first).update(data=second)), ENDS)
    assert_allclose(ends(cubic(second).merge(cubic(first))), ENDS)
    assert_allclose(ends(cubic(iter([second, ROWS[:0], first]))), ENDS)


def test_rows_that_do_not_count_do_not_widen_the_range():
    far = pd.DataFrame({"x": [100, -100], "y": [np.nan, 0], "times": [1, 0]})
    rows = pd.concat([ROWS.assign(times=1), far])
    assert_allclose(ends(cubic(rows, frequency="times", missing="drop")), ENDS)


def test_a_saved_fit_has_nearly_the_range_but_no_rows_own_value(tmp_path):
    cubic().save(tmp_path / "fit.json")
    least, greatest = ends(bf.load(tmp_path / "fit.json"))
    assert ENDS[0] < least < ENDS[0] + 0.1 and ENDS[1] - 0.1 < greatest < ENDS[1]


@pytest.mark.parametrize("damage", ['"least": 1e9', '"least": "low"', '"least": null'])
def test_a_damaged_range_is_refused(damage, tmp_path):
    path = tmp_path / "fit.json"
    cubic().save(path)
    start, _, rest = path.read_text().partition('"least"')
    path.write_text(start + damage + rest[rest.index(",") :])
    with pytest.raises(ValueError, match="predictor_range"):
        bf.load(path)


@pytest.mark.parametrize("formula", ["won ~ np.log(x)", "won ~ I(1 / x)", "won ~ bs(x, df=5)"])
def test_kept_rows_are_drawn_at_their_own_x_under_a_transform(formula):
    fit = bf.fit(L.LogisticRegression(), P.Weak(), formula=formula, data=ROWS)
    x, y = lines(fit.plot())["data"].get_data()
    assert_allclose(x, ROWS.x, atol=1e-3)
    assert_allclose(y, ROWS.won)


def test_separated_rows_are_drawn_with_the_step_that_the_mle_tends_to():
    trial = {"dose": [1, 2, 3, 4, 5, 6], "cured": ["no"] * 3 + ["yes"] * 3}
    ax = bf.fit(L.LogisticRegression(), P.Weak(), formula="cured ~ dose", data=trial).plot()
    assert lines(ax)["data"].get_xydata().tolist() == [[x, x > 3] for x in trial["dose"]]
    x, mle = lines(ax)["MLE"].get_data()
    outside_gap = (x <= 3) | (x >= 4)
    assert_allclose(mle[outside_gap], x[outside_gap] > 3, atol=1e-6)
    assert "infinite" in ax.get_legend().get_title().get_text()


def test_censored_rows_have_their_own_marker():
    rows = ROWS.assign(hours=np.exp(ROWS.y), running=ROWS.g == "a")
    fit = bf.fit(L.WeibullRegression(), P.Weak(), "hours", X="x", censored="running", data=rows)
    for ax in fit.plot(), plots.curve(fit, data=rows):
        assert_allclose(lines(ax)["censored"].get_ydata(), rows.hours[rows.running])


def test_two_columns_or_several_groups_get_a_forest():
    model = L.LinearRegression(), P.Weak()
    assert bf.fit(*model, formula="y ~ x + won", data=ROWS).plot().get_ylabel() == "parameter"
    assert bf.fit(*model, formula="y ~ x", by="g", data=ROWS).plot().get_ylabel() == "g"


def test_rows_without_a_response_say_where_to_draw():
    drawn = lines(plots.curve(cubic(), data={"x": [0, 12]}))
    assert drawn["MAP"].get_xdata()[[0, -1]].tolist() == [0, 12] and "data" not in drawn


@pytest.mark.parametrize("formula", ["y ~ x", "I(y + 0) ~ x", "y ~ x + (1 | g)"])
def test_given_rows_are_drawn(formula):
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula=formula, data=ROWS)
    assert_allclose(lines(plots.curve(fit, data=ROWS))["data"].get_xydata(), ROWS[["x", "y"]])


DOSES = pd.DataFrame({"dose": np.logspace(-2, 3, 6), "dead": [1, 3, 7, 12, 16, 19], "n": 20})


def test_doses_over_five_powers_of_ten_are_drawn_in_their_places_on_a_log_axis():
    formula = "dead ~ log(dose)"
    fit = bf.fit(L.LogisticRegression(), P.Weak(), formula=formula, trials="n", data=DOSES)
    ax = fit.plot()
    assert ax.get_xscale() == "log"
    assert_allclose(lines(ax)["data"].get_xdata(), DOSES.dose, rtol=0.03)
    x, y = lines(ax)["MAP"].get_data()
    drawn = np.interp(np.log(DOSES.dose), np.log(x), y)
    assert_allclose(drawn, fit.predict(data=DOSES) / 20, atol=0.002)


def test_a_saved_fit_keeps_the_smallest_doses(tmp_path):
    fit = bf.fit(L.LinearRegression(), P.Weak(), formula="dead ~ log(dose)", data=DOSES)
    fit.save(tmp_path / "fit.json")
    assert_allclose(ends(bf.load(tmp_path / "fit.json")), [0.01, 1000])


def test_a_band_from_a_few_searches_is_near_the_predictive_interval_everywhere():
    rows = ROWS.assign(cost=np.exp(ROWS.y + ROWS.x / 4))
    fit = bf.fit(L.LogNormalRegression(), P.Weak(), formula="cost ~ x", data=rows)
    x, y = fit.plot().collections[0].get_paths()[0].vertices[::9].T
    lower, upper = (np.asarray(end) for end in fit.predictive(data={"x": x}).interval())
    assert (np.minimum(abs(y - lower), abs(y - upper)) < 0.01 * (upper - lower)).all()


def test_a_classification_loss_has_its_classes_at_minus_one_and_one():
    ax = bf.fit(L.FromLoss(bf.losses.Hinge()), P.Gaussian(sd=1), "won", X="x", data=ROWS).plot()
    assert_allclose(lines(ax)["data"].get_ydata(), 2 * ROWS.won - 1)


def test_a_response_that_came_as_values_is_not_left_out_in_silence():
    fit = bf.fit(L.LinearRegression(), P.Weak(), ROWS.y, X=ROWS[["x"]])
    with pytest.raises(bf.ModelError, match="y="):
        plots.curve(fit, data=ROWS)
