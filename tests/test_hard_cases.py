"""Small inputs that trip libraries of this sort. The values are from mpmath or exact algebra."""

import numpy as np
import pandas as pd
import pytest
from models import codes
from numpy.testing import assert_allclose, assert_array_equal

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD, Newton

X8 = np.arange(1.0, 9)
Y8 = np.array([1.2, 1.9, 3.1, 4.2, 4.8, 6.1, 7.0, 7.9])
TIMES = 1.6e9 + 60 * np.arange(8)
OUTCOMES = np.array([0, 0, 1, 0, 1, 0, 1, 1])
WIDE = {
    "X": [[1, 2, 0, -1, 3], [0, 1, 3, 2, 1], [2, -1, 1, 0, 0], [1, 1, 1, 4, -2]],
    "y": [4, 1, -2, 3],
}
UNIT, UNIT_NOISE = P.Gaussian(sd=1), L.LinearRegression(sd=1)
solvers = pytest.mark.parametrize(
    "solver", [None, Newton(), GD(), SGD()], ids=lambda s: type(s).__name__
)


def close(found, expected, rtol=1e-9):
    assert_allclose(np.ravel(found), np.ravel(expected), rtol=rtol)


def nig(mean, kappa, shape, scale):
    return P.NormalInverseGamma(mean, kappa=kappa, shape=shape, scale=scale)


def test_the_predictive_includes_the_intercepts_uncertainty():
    fit = bf.fit(
        L.LinearRegression(sd=0.5), UNIT, [1.1, 1.9, 3.2, 3.9, 5.1, 5.8], X=range(100, 106)
    )
    close(fit.predictive([102.5]).sd(), 0.540061724867322)


def test_with_more_columns_than_rows_the_prior_survives_in_the_null_space():
    fit = bf.fit(
        L.LinearRegression(1, intercept=False), UNIT, [1, 2], X=[[1, 2, 0, -1], [0, 1, 3, 2]]
    )
    close(fit.posterior.mean(), [0.142857142857143, 0.419047619047619, 0.4, 0.123809523809524])
    close(fit.posterior.sd() ** 2, [0.857142857142857, 0.361904761904762, 0.4, 0.59047619047619])
    assert fit.mle.isna().all() and "rank_deficient" in codes(fit)


def test_frequencies_count_as_rows_in_estimates_and_errors():
    fit = bf.fit(UNIT_NOISE, P.Gaussian(sd=0.5**0.5), Y8, X=X8, frequency=[1, 3, 0, 2, 5, 1, 1, 4])
    close(fit.map, [0.134358288770053, 0.961363636363636])
    ols = bf.fit(L.LinearRegression(), P.Flat(), Y8, X=X8, frequency=[1, 3, 0, 2, 5, 1, 1, 4])
    close(ols.summary().loc["x0", "mle_se"], 0.0157102093136081)
    assert fit.n == 17


def test_the_evidence_has_all_its_constants():
    X = [[1, 0], [1, 1], [2, -1], [0, 3]]
    close(
        bf.fit(L.LinearRegression(1, intercept=False), UNIT, [1, 2, 0, 4], X=X).log_evidence,
        -6.96348768972904,
    )


def test_timestamps_do_not_spoil_least_squares():
    close(
        bf.fit(L.LinearRegression(), P.Flat(), Y8, X=TIMES).mle[:2],
        [-26031744.9234127, 0.0162698412698413],
    )


@solvers
def test_timestamps_do_not_spoil_a_descent(solver):
    close(
        bf.fit(UNIT_NOISE, UNIT, Y8, X=TIMES, solver=solver).map,
        [-26031572.7568963, 0.0162697336657826],
        1e-8,
    )
    logistic = bf.fit(L.LogisticRegression(), UNIT, OUTCOMES, X=TIMES, solver=solver)
    close(logistic.map, [-15841429.570176, 0.00990089218186793], 1e-8)


def test_the_prior_does_not_leak_onto_the_intercept():
    fit = bf.fit(
        L.LogisticRegression(),
        P.Gaussian(sd=0.1),
        [0, 1, 1, 0, 1, 1, 1, 1, 1, 1],
        X=np.arange(-4.5, 5),
    )
    close(fit.map, [1.39324320849466, 0.0530275223616127])


def test_complete_separation_has_no_mle_but_a_map():
    fit = bf.fit(L.LogisticRegression(), P.Gaussian(sd=2.5), [0, 0, 0, 1, 1, 1], X=range(1, 7))
    assert fit.mle.tolist() == [-np.inf, np.inf] and "separation" in codes(fit)
    close(fit.map, [-7.89336809624818, 2.25524802749948])


@pytest.mark.parametrize(
    ("no", "yes", "success"),
    [("No", "Yes", None), (False, True, None), (-1, 1, None), (1, 2, 2), (" no", "YES ", None)],
)
def test_any_coding_of_the_outcome_gives_the_same_signs(no, yes, success):
    fit = bf.fit(
        L.LogisticRegression(success), P.Flat(), [yes if y else no for y in OUTCOMES], X=X8
    )
    close(fit.mle, [-2.6733796208936, 0.594084360198578])
    assert repr(yes) in repr(fit).splitlines()[0]


def test_labels_one_and_two_ask_which_is_success():
    with pytest.raises(bf.DataError, match=r"has 2 in row 2.*success="):
        bf.fit(L.LogisticRegression(), P.Flat(), OUTCOMES + 1, X=X8)


def test_columns_match_by_name_when_predicting():
    X = pd.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 0, 5, 1, 3]})
    fit = bf.fit(UNIT_NOISE, P.Flat(), 1 + 2 * X.a + 10 * X.b, X=X)
    close(fit.predict(pd.DataFrame({"b": [1], "a": [7]})), 25)


def test_an_unseen_level_is_an_error_and_not_the_reference():
    data = pd.DataFrame({"g": list("aabbcc"), "y": [1, 2, 5, 6, 9, 10]})
    fit = bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ C(g)", data=data)
    with pytest.raises(bf.DataError, match="'g' has 'z' in row 0"):
        fit.predict(data=pd.DataFrame({"g": ["z"]}))


def test_many_float32_rows_are_summed_in_float64():
    i = np.arange(200_000)
    X = np.column_stack([i % 1000, i % 7 == 0]).astype(np.float32)
    close(bf.fit(UNIT_NOISE, P.Flat(), 3 + X @ np.float32([2, 50]), X=X).mle, [3, 2, 50])


def test_a_mode_on_the_boundary_is_the_boundary():
    assert bf.fit(L.Binomial(), P.Beta(0.5, 0.5), [0], trials=[6]).map["p"] == 0
    assert bf.fit(L.Poisson(), P.Gamma(0.5, rate=1), [0, 0, 0]).map["rate"] == 0


@pytest.mark.parametrize(
    ("prior", "y"), [(P.Beta(0.3, 0.6), []), (P.Beta(0.5, 0.5), [0]), (P.Beta(1, 1), [])]
)
def test_a_u_shaped_or_level_density_has_no_map(prior, y):
    fit = bf.fit(L.Binomial(), prior, y, trials=y)
    with pytest.warns(bf.FitWarning, match="no single mode"):
        assert np.isnan(fit.map["p"])
    assert "no_unique_mode" in codes(fit)


def test_the_map_is_the_joint_mode_and_the_predictive_is_student():
    fit = bf.fit(L.Gaussian(), nig(0, 1, 2, 1), [2, 3, 7])
    close(fit.map, [3, 2.8])
    close(fit.predictive().sd() ** 2, 7)
    close([fit.posterior.kappa, fit.posterior.shape, fit.posterior.scale], [4, 3.5, 14])


def test_the_evidence_does_not_cancel_under_a_concentrated_prior():
    close(
        bf.fit(L.Binomial(), P.Beta(0.3e16, 0.7e16), [3], trials=[10]).log_evidence,
        -1.32115127776689,
    )


def test_dirichlet_draws_exist_for_tiny_alpha():
    draws = P.Dirichlet([0.001] * 3).sample(2000, seed=0)
    close(draws.sum(axis=1, skipna=False), np.ones(2000))


def test_beta_quantiles_are_right_for_very_unequal_shapes():
    close(P.Beta(40, 1e8).interval(), [2.85765767862515e-7, 5.33142592574941e-7])
    close(P.Beta(1000, 1e9).interval(), [9.38972108556396e-7, 1.06292005539621e-6])


def test_the_hdi_of_a_monotone_density_touches_the_boundary():
    close(P.Beta(1, 21).interval(kind="hdi"), [0, 0.132945911026523])
    assert P.Beta(21, 1).interval(kind="hdi")[1] == 1


def test_log_tails_do_not_underflow():
    close(
        [P.Beta(2000, 2000).logcdf(0.1), P.Gamma(5, rate=1).logsf(900)],
        [-2048.1455178713, -875.964025398017],
    )


def test_columns_on_very_different_scales_are_not_taken_for_collinear():
    X = np.column_stack(
        [1e6 * np.array([3, 1, 4, 1.5, 9, 2.5, 6, 5]), [0.1, 0.3, 0.2, 0.5, 0.4, 0.1, 0.6, 0.2]]
    )
    close(bf.fit(UNIT_NOISE, P.Flat(), 1 + X @ [1e-6, 10], X=X).mle, [1, 1e-6, 10])


def test_collinear_slopes_are_not_identified_but_the_intercept_is():
    fit = bf.fit(UNIT_NOISE, UNIT, Y8, X=np.column_stack([X8, 2 * X8]))
    close(fit.mle, [np.polyfit(X8, Y8, 1)[1], np.nan, np.nan])
    close(fit.map, [0.152962085308057, 0.194312796208531, 0.388625592417062])
    assert "rank_deficient" in codes(fit)


@solvers
def test_the_lasso_has_exact_zeros_where_the_mle_is_not_unique(solver):
    fit = bf.fit(UNIT_NOISE, P.Laplace(scale=2), **WIDE, solver=solver)
    close(fit.map, [0.5234375, 0, 1.796875, -0.5390625, 0.2421875, 0], 1e-6)
    assert fit.mle.isna().all() and "rank_deficient" in codes(fit)


@solvers
def test_the_lasso_does_not_stop_early_on_correlated_columns(solver):
    x2 = np.add(X8, [0.1, -0.1, 0, 0.1, -0.1, 0.1, 0, -0.1])
    y = 1 + 3 * X8 - x2 + [0.1, 0, -0.1, 0, 0.1, 0, -0.1, 0]
    fit = bf.fit(UNIT_NOISE, P.Laplace(scale=100), y, X=np.column_stack([X8, x2]), solver=solver)
    close(fit.map, [1.03165254237288, 2.70652542372881, -0.713559322033897], 1e-6)


@solvers
def test_a_laplace_prior_gives_exact_zeros(solver):
    X = np.transpose([X8, [2, 0, 5, 1, 3, 7, 4, 6], [1, -1, 0, 1, -1, 1, 0, -1]])
    close(
        bf.fit(UNIT_NOISE, P.Laplace(scale=0.5), Y8, X=X, solver=solver).map,
        [0.346428571428571, 0.928571428571429, 0, 0],
        1e-6,
    )


def test_sgd_converges_on_unscaled_columns_or_says_that_it_diverged():
    i = np.arange(50)
    x = 500 + 60 * i
    model = UNIT_NOISE, P.Gaussian(sd=0.005**-0.5), 20 + 0.1 * x + (3 * i % 7 - 3)
    close(bf.fit(*model, X=x, solver=SGD()).map, [20.0172549282277, 0.0999607843003921], 1e-6)
    fit = bf.fit(*model, X=x, solver=SGD(learning_rate=0.01))
    with pytest.warns(bf.FitWarning, match="diverged"):
        assert fit.map.isna().all()
    assert fit.diagnostics.map.status == "diverged"


def test_misaligned_indexes_are_refused():
    with pytest.raises(bf.DataError, match="indexes differ"):
        bf.fit(UNIT_NOISE, UNIT, pd.Series(Y8).iloc[::-1], X=pd.DataFrame({"x": X8}))


def test_a_missing_response_is_refused_or_dropped():
    y = np.where(X8 == 3, np.nan, Y8)
    with pytest.raises(bf.DataError, match=r"'y' has nan in row 2.*missing='drop'"):
        bf.fit(UNIT_NOISE, UNIT, y, X=X8)
    fit = bf.fit(UNIT_NOISE, UNIT, y, X=X8, missing="drop")
    close(fit.mle, [0.118478260869565, 0.977898550724638])
    assert fit.notes == (("dropped_rows", "Dropped 1 row with a missing value."),)


def test_the_residual_sum_does_not_cancel_at_a_large_offset():
    X, y = np.column_stack([np.ones(8), X8]), 1e9 + np.array([1, 3, 2, 5, 4, 7, 6, 8])
    close(
        bf.fit(L.LinearRegression(intercept=False), nig([1e9, 0], 1, 2, 1), y, X=X).posterior.scale,
        4.36885245901639,
    )


def test_a_regressions_predictive_and_draws_have_the_right_spread():
    fit = bf.fit(
        L.LinearRegression(intercept=False),
        nig(0, np.eye(2), 2, 1),
        10 * Y8,
        X=np.column_stack([np.ones(8), X8]),
    )
    close(fit.predictive([[1, 9]]).sd(), 4.12061615619683)
    close(fit.posterior.sample(2000, seed=1)["x1"].std(), 0.427799406740655, 0.1)


def test_one_class_alone_has_no_map_and_no_posterior():
    fit = bf.fit(L.LogisticRegression(), UNIT, [1] * 8, X=X8)
    with pytest.warns(bf.FitWarning, match="without bound"):
        assert fit.map["intercept"] == np.inf
    with pytest.warns(bf.FitWarning, match="improper"):
        assert fit.posterior.mean().isna().all()


def test_a_negative_frequency_is_refused():
    with pytest.raises(bf.DataError, match="'frequency' has -5 in row 3"):
        bf.fit(UNIT_NOISE, UNIT, Y8, X=X8, frequency=[1, 1, 1, -5, 1, 1, 1, 1])


@pytest.mark.parametrize(
    ("y", "mean", "scale"),
    [
        (1e9 + np.arange(1, 6), 1e9, 9.75),
        (np.float32(np.arange(10001, 10006)), 1e4, 9.75),
        (np.int8([20, 30, 40]), 0, 438.5),
    ],
)
def test_sums_of_squares_survive_offsets_and_narrow_types(y, mean, scale):
    fit = bf.fit(L.Gaussian(), nig(mean, 1, 2, 1), y)
    close([fit.posterior.scale, fit.mle["variance"]], [scale, np.var(y.astype(float))])


def test_narrow_counts_and_group_sums_do_not_overflow():
    posterior = bf.fit(
        L.Binomial(), P.Beta(81, 219), np.uint8([200]), trials=np.uint8([250])
    ).posterior
    assert (posterior.a, posterior.b) == (281, 269)

    def shape(y):
        data = pd.DataFrame({"y": y, "g": "one"})
        return bf.fit(L.Poisson(), P.Gamma(1, rate=1), "y", by="g", data=data).posterior.shape[
            "one"
        ]

    assert shape(np.int32([2e9, 2e9])) == 4e9 + 1
    with pytest.warns(bf.FitWarning, match="too narrow"):
        assert shape(np.float32([16777216, 1, 1, 1])) == 16777219 + 1


def test_counts_of_a_trillion_keep_their_digits():
    close(
        bf.fit(L.Binomial(), P.Beta(1, 1), [3 * 10**11], trials=[10**12]).log_evidence,
        -27.6310211159295,
    )
    huge = P.Beta(3 * 10**11 + 1, 7 * 10**11 + 1)
    close([huge.logpdf(0.3), huge.sd()], [13.6768958988926, 4.58257569495071e-7])
    close(bf.fit(L.Binomial(), P.Beta(2, 2), [3], trials=[10**12]).map, 3.999999999992e-12)


@pytest.mark.parametrize(
    ("likelihood", "inputs", "message"),
    [
        (L.Binomial(), {"y": [7], "trials": [5]}, "has 7 in row 0.*5 trials"),
        (L.Bernoulli(), {"y": [0, 1, 2]}, "has 2 in row 2"),
        (L.Poisson(), {"y": [3, -1]}, "has -1 in row 1"),
        (L.Geometric(), {"y": [0, 0, 2]}, "has 0 in row 0.*start=0"),
    ],
)
def test_impossible_data_is_refused_by_value(likelihood, inputs, message):
    with pytest.raises(bf.DataError, match=message):
        bf.fit(likelihood, P.Flat(), **inputs)


def test_an_impossible_prior_is_refused_by_value():
    with pytest.raises(bf.ModelError, match="not -1"):
        P.Beta(-1, 2)


def test_a_missing_outcome_is_not_a_failure():
    y = pd.Series([1, np.nan, 1, np.nan, 0])
    with pytest.raises(bf.DataError, match="row 1"):
        bf.fit(L.Bernoulli(), P.Beta(1, 1), y)
    assert bf.fit(L.Bernoulli(), P.Beta(1, 1), y, missing="drop").posterior == P.Beta(3, 2)


def test_without_data_the_posterior_is_the_prior():
    fit = bf.fit(L.Gaussian(), nig(0, 1, 2, 1), [])
    assert fit.mle.isna().all() and fit.log_evidence == 0 and "no_data" in codes(fit)
    assert fit.posterior == nig(0, 1, 2, 1)


def test_empty_groups_stay_and_missing_keys_are_refused():
    model = L.Bernoulli(), P.Beta(2, 2), [1, 0, 1, 1]
    by = pd.Categorical(["a", "a", None, "b"], list("abc"))
    with pytest.raises(bf.DataError, match="row 2"):
        bf.fit(*model, by=by)
    table = bf.fit(*model, by=by, missing="drop").summary()
    assert_array_equal(table.loc[("c", "p"), ["mle", "map", "n"]], [np.nan, 0.5, 0])


def test_a_category_that_the_data_lacks_keeps_its_prior():
    prior, y = P.Dirichlet({"a": 1, "b": 2, "c": 3}), list("ccca")
    for fit in (
        bf.fit(L.Categorical(), prior, y),
        bf.fit(L.Multinomial(), prior, pd.Series(y).value_counts()),
    ):
        assert fit.posterior.alpha.to_dict() == {"a": 2, "b": 2, "c": 6}


def test_a_tiny_predictive_tail_keeps_its_digits():
    close(
        bf.fit(L.Binomial(), P.Beta(2, 200), [], trials=[]).predictive(trials=100).sf(40),
        9.14804236466496e-22,
    )


def test_moments_that_do_not_exist_are_infinite():
    assert P.InverseGamma(1, scale=2).mean() == P.InverseGamma(1.5, scale=2).sd() == np.inf


@pytest.mark.parametrize("inputs", [{"X": [1, 2, 3, 4], "y": [3, 5, 7, 9]}, WIDE])
@pytest.mark.parametrize("prior", [UNIT, P.Laplace(scale=1)])
def test_an_exact_fit_with_unknown_noise_has_no_map_or_posterior(inputs, prior):
    fit = bf.fit(L.LinearRegression(), prior, **inputs)
    with pytest.warns(bf.FitWarning, match=r"sd=.*bf\.tune"):
        assert fit.map.isna().all()
    with pytest.warns(bf.FitWarning, match="sd="):
        assert fit.posterior.mean().isna().all()
    assert "exact_fit" in codes(fit)
