"""Nonlinear least squares: any units and any start, any prior, twins, and no finite minimum."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from models import codes
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of
from bayesfit._inference.search import descend

SEEDS = range(3)
WEEKS = 604800.0 * np.arange(8)
DECAYED = np.array([4.1, 2, 1.1, 0.5, 0.3, 0.1, 0.1, 0])


def decay(x, a, k):
    return a * np.exp(-k * x)


def saturation(x, v, k):
    return v * x / (k + x)


def wave(x, a, w):
    return a * np.sin(w * x)


def peak(x, height, place, width):
    return height * np.exp(-(((x - place) / width) ** 2) / 2)


def two_decays(x, a, k, b, m):
    return a * np.exp(-k * x) + b * np.exp(-m * x)


def fitted(function, start, y, x, prior=None, sd=None, **options):
    names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
    likelihood = L.NonlinearRegression(function, dict(zip(names, start)), sd=sd)
    return bf.fit(likelihood, prior or P.Flat(), y, X=x, **options)


def of_map(fit):
    """The one group's MAP, without its warnings."""
    with np.errstate(all="ignore"):
        return estimation_of(fit).inference.groups[0].map


def map_codes(fit):
    return {flag.code for flag in of_map(fit).flags}


def least_squares(function, truth, y, x):
    """SciPy's, from the truth, with an exact Jacobian."""

    def residuals(theta):
        return function(x, *theta) - y

    tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
    return optimize.least_squares(residuals, truth, "cs", x_scale="jac", **tolerances)


def waves(seed, rows=40, length=10):
    rng = np.random.default_rng(seed)
    x, w = np.sort(rng.uniform(0, length, rows)), rng.uniform(1.5, 6)
    y = wave(x, 2, w) + rng.normal(0, 0.3, rows)
    return x, y, least_squares(wave, [2, w], y, x).x


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("start", [(3, 0), (0, 0), (1, 1)])
def test_a_tiny_rate_is_found_from_zero_or_from_a_plateau(start, seed):
    fit = fitted(decay, start, DECAYED, WEEKS, seed=seed)
    assert_allclose(fit.mle[:2], [4.085615, 1.133825e-6], rtol=1e-6)
    assert fit.diagnostics.map.status == "converged" and not map_codes(fit)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_start_of_a_million_times_the_size_does_not_stall(seed):
    x = 1e-9 * np.array([1, 3, 10, 30, 100, 300])
    fit = fitted(saturation, (90, 0.01), [5, 12, 34, 59, 84, 93], x, seed=seed)
    assert_allclose(fit.mle[:2], [99.75428, 2.007077e-8], rtol=1e-6)
    assert fit.diagnostics.map.status == "converged" and not map_codes(fit)


SHAPES = [
    (decay, [3, 0.6]),
    (saturation, [5, 1.5]),
    (peak, [4, 2.5, 0.7]),
    (lambda x, top, middle, slope: top / (1 + np.exp(slope * (middle - x))), [4, 2, 1.8]),
    (lambda x, c, a, power: c + a * x**power, [1, 0.5, 1.7]),
]


@pytest.mark.parametrize("seed", range(20))
def test_the_units_of_the_parameters_of_x_and_of_y_change_nothing(seed):
    rng = np.random.default_rng(seed)
    function, truth = SHAPES[seed % len(SHAPES)]
    x = rng.uniform(0.1, 5, 30)
    y = function(x, *truth) + rng.normal(0, 0.1, 30)
    expected = least_squares(function, truth, y, x)
    variance = 2 * expected.cost / (30 - len(truth))
    errors = np.sqrt(variance * np.diagonal(np.linalg.inv(expected.jac.T @ expected.jac)))

    of_x, of_y, *units = 10 ** rng.uniform(-15, 15, 2 + len(truth))
    start = truth * rng.uniform(0.5, 2, len(truth))
    start[0] *= seed % 2  # every other case starts from 0
    names = [f"p{j}" for j in range(len(truth))]

    def rescaled(x, **parameters):
        return of_y * function(x / of_x, *(parameters[n] / unit for n, unit in zip(names, units)))

    likelihood = L.NonlinearRegression(rescaled, dict(zip(names, start * units)))
    fit = bf.fit(likelihood, P.Flat(), of_y * y, X=of_x * x, seed=seed)
    table = fit.summary(posterior=False)[:-1]
    assert_allclose(table["mle"] / units, expected.x, rtol=1e-6)
    assert_allclose(table["mle_se"] / units, errors, rtol=1e-5)
    assert fit.diagnostics.map.status == "converged"


def test_an_offset_of_a_billion_in_y_changes_only_the_offset():
    def lifted(x, a, k, c):
        return decay(x, a, k) + c

    x = np.arange(1.0, 13)
    y = decay(x, 3, 0.4) + 0.01 * np.sin(3 * x)
    fit = fitted(lifted, (1, 1, 0), y + 1e9, x)
    expected = least_squares(lifted, [3, 0.4, 0], y, x).x
    # The sum rounds y to 1e-7, and the standard errors are about 0.01.
    assert_allclose(fit.mle[:3] - np.array([0, 0, 1e9]), expected, rtol=0, atol=2e-4)
    assert fit.diagnostics.map.status == "converged"


def test_terms_that_cancel_far_from_the_origin_keep_their_digits():
    t = np.linspace(0, 5, 30)
    y = decay(t, 3, 1) + 0.1 * np.cos(7 * t)
    c, b, a = np.polyfit(t, y, 2)
    fit = fitted(lambda x, a, b, c: a + b * x + c * x**2, (0, 0, 0), y, 2000 + t)
    assert_allclose(fit.mle[:3], [a - 2000 * b + 2000**2 * c, b - 4000 * c, c], rtol=1e-7)


def test_a_function_may_refuse_the_values_that_a_search_tries():
    def guarded(x, a, k):
        assert k > 0
        return decay(x, a, k)

    assert_allclose(fitted(guarded, (3, 1), DECAYED, WEEKS).mle[:2], [4.085615, 1.133825e-6], 1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_exact_wave_on_a_grid_is_not_taken_for_its_aliases(seed):
    x = np.linspace(0, 5, 30)
    assert_allclose(fitted(wave, (1, 1), np.sin(3 * x), x, sd=0.1, seed=seed).mle, [1, 3])


def test_a_group_without_rows_has_the_priors_mode():
    by = pd.Categorical(["a"] * 8, categories=["a", "b"])
    fit = fitted(decay, (3, 1), DECAYED, np.arange(8), P.Gaussian(2, sd=1), 0.1, by=by)
    assert_allclose(fit.map["b"], 2)
    assert fit.mle["b"].isna().all()


PRIORS = {
    "Gaussian": (P.Gaussian(1, sd=0.3), stats.norm(1, 0.3)),
    "kinked": (P.Laplace(1, scale=0.01), stats.laplace(1, 0.01)),
    "bounded": (P.from_scipy(stats.uniform(0, 2.5)), stats.uniform(0, 2.5)),
    "positive": (P.from_scipy(stats.gamma(3, scale=0.2)), stats.gamma(3, scale=0.2)),
    "heavy": (P.StudentT(1, loc=1, scale=0.01), stats.t(1, 1, 0.01)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("sd", [0.1, None])
@pytest.mark.parametrize("name", PRIORS)
def test_the_map_is_the_highest_point_under_any_prior(name, sd, seed):
    prior, density = PRIORS[name]
    x = np.linspace(0, 4, 25)
    y = decay(x, 3, 0.9) + np.random.default_rng(seed).normal(0, 0.1, 25)

    def cost(theta):
        a, k = np.asarray(theta)[..., None]
        rss = ((decay(x, a, k) - y) ** 2).sum(-1)
        of_data = len(x) * np.log(rss) / 2 if sd is None else rss / (2 * sd**2)
        return of_data - density.logpdf(theta).sum(0)

    grid = np.array(np.meshgrid(np.arange(1, 201) / 50, np.arange(1, 201) / 100)).reshape(2, -1)
    options = {"xatol": 1e-9, "fatol": 1e-12}
    best = optimize.minimize(
        cost,
        grid[:, cost(grid).argmin()],
        method="Nelder-Mead",
        bounds=[density.support()] * 2,
        options=options,
    )
    fit = fitted(decay, (0, 0), y, x, prior, sd, seed=seed)
    assert cost(fit.map[:2].to_numpy()) <= best.fun + 1e-8
    assert_allclose(fit.map[:2], best.x, atol=1e-4)
    assert fit.diagnostics.map.status == "converged"


@pytest.mark.parametrize("sd", [0.1, None])
@pytest.mark.parametrize("kind", [P.Gaussian, P.Laplace, P.StudentT])
def test_the_map_follows_a_change_of_units(kind, sd):
    def prior(unit):
        spread = {"a": 0.5, "k": 0.05 / unit}
        if kind is P.Gaussian:
            return kind(sd=spread)
        return kind(scale=spread) if kind is P.Laplace else kind(3, scale=spread)

    plain = fitted(decay, (3, 0), DECAYED, np.arange(8), prior(1), sd).map
    scaled = fitted(decay, (3, 0), DECAYED, 1e12 * np.arange(8), prior(1e12), sd).map
    assert_allclose([scaled["a"], 1e12 * scaled["k"]], plain[:2], rtol=1e-7)


def test_the_mode_at_the_priors_centre_is_found_although_its_noise_dwarfs_y():
    x = np.linspace(0.5, 5, 10)
    y = saturation(x, 5, 1.5) + 0.6 * np.cos(5 * x)
    rss = ((y - saturation(x, 0.5, 0.5)) ** 2).sum()
    fit = fitted(saturation, (5, 1), y, x, P.Laplace(0.5, scale=0.1))
    assert_allclose(fit.map, [0.5, 0.5, rss / 10])


def test_a_rate_is_unknown_under_a_uniform_prior_if_the_height_is_zero():
    fit = fitted(decay, (1, 1), -DECAYED - 0.1, np.arange(8), P.from_scipy(stats.uniform(0, 3)), 1)
    with pytest.warns(bf.FitWarning, match="Many values of 'k'"):
        assert_allclose(fit.map, [0, np.nan])


def test_a_lasso_puts_a_curves_parameter_exactly_on_zero():
    x = np.linspace(0, 4, 25)
    y = decay(x, 3, 0.9) + np.random.default_rng(0).normal(0, 0.1, 25)
    prior = P.ByName({"c": P.Laplace(scale=0.005)}, P.Flat())
    found = fitted(lambda x, a, k, c: decay(x, a, k) + c, (1, 1, 1), y, x, prior, 0.1).map
    assert found["c"] == 0
    assert_allclose(found[:2], least_squares(decay, [3, 0.9], y, x).x, rtol=1e-7)


def test_a_change_point_on_a_row_is_a_minimum():
    def bent(x, a, b, c):
        return a + b * np.maximum(x - c, 0)

    x = np.arange(1.0, 13)
    y = bent(x, 1, 2, 6) + 0.05 * np.cos(2 * x) - (x == 6)
    fit = fitted(bent, (0, 1, 3.5), y, x)
    slope, level = np.polyfit(np.maximum(x - 6, 0), y, 1)
    assert_allclose(fit.mle[:3], [level, slope, 6], rtol=1e-6)
    assert fit.diagnostics.map.status == "converged"


def test_a_function_of_single_numbers_that_overflows_far_away_is_fitted():
    def by_row(x, a, k):
        return [a * math.exp(-k * t) for t in x]

    assert_allclose(fitted(by_row, (3, 0), DECAYED, WEEKS).mle[:2], [4.085615, 1.133825e-6], 1e-6)


def test_a_function_that_holds_its_own_rows_is_fitted():
    x = np.linspace(0, 4, 600)
    dose = np.cos(x) + 2
    y = dose * decay(x, 3, 0.9)
    found = fitted(lambda x, a, k: dose * decay(x, a, k), (1, 5), y, x, sd=1).mle
    assert_allclose(found, [3, 0.9], rtol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sd", [0.3, None])
@pytest.mark.parametrize("length", [10, 100])
def test_a_frequency_is_found_under_a_wide_prior(length, sd, seed):
    x, y, expected = waves(seed, length=length)
    prior = P.ByName({"w": P.from_scipy(stats.uniform(0, 20))}, P.Flat())
    fit = fitted(wave, (1, 0.1), y, x, prior, sd, seed=seed)
    assert_allclose(fit.map[:2], expected, rtol=1e-6)
    assert fit.diagnostics.map.status == "converged"


@pytest.mark.parametrize("sd", [0.3, None])
@pytest.mark.parametrize("prior", [P.Flat(), P.from_scipy(stats.uniform(0, 20))])
def test_a_lower_mode_at_the_users_start_is_noted(prior, sd):
    x, y, expected = waves(0)
    assert map_codes(fitted(wave, expected + np.array([0, 2]), y, x, prior, sd)) == {"local_mode"}
    assert not map_codes(fitted(wave, expected, y, x, prior, sd))


@pytest.mark.parametrize("sd", [0.1, None])
def test_a_flat_parameter_can_run_away_beside_one_with_a_prior(sd):
    y = ROWS**1.1 + 3
    prior = P.ByName({"c": P.Gaussian(sd=1e4)}, P.Flat())
    fit = fitted(lambda x, v, k, c: v * x / (abs(k) + x) + c, (1, 1, 1), y, ROWS, prior, sd)
    with pytest.warns(bf.FitWarning, match="no best fit at finite values"):
        assert_allclose(fit.map[:3], [np.inf, np.inf, np.polyfit(ROWS, y, 1)[1]], rtol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sd", [0.3, None])
@pytest.mark.parametrize("prior", [P.Gaussian(sd=10), P.Laplace(scale=9), P.StudentT(3, scale=9)])
def test_twin_modes_leave_only_what_differs_unknown(prior, sd, seed):
    def lifted(x, a, w, c):
        return wave(x, a, w) + c

    x, y, (a, w) = waves(seed)
    expected = least_squares(lifted, [a, w, 1], y + 1, x).x
    fit = fitted(lifted, (a, w, 0), y + 1, x, prior, sd, seed=seed)
    with pytest.warns(bf.FitWarning, match="equally high, and differ in 'a'.* 'w'"):
        assert fit.map[:2].isna().all() and fit.map[2:].notna().all()
    assert_allclose(fit.map["c"], expected[2], atol=2e-3)
    new = np.array([0.123, 4.56])
    assert_allclose(fit.predict(new, using="map"), lifted(new, *expected), atol=5e-3)

    found = of_map(fit)
    mirrored = found.best[0] * np.where(np.arange(len(fit.map)) < 2, -1, 1)
    assert abs(found.local_modes - mirrored).max(1).min() < 1e-6
    assert map_codes(fit) == {"no_unique_mode"}


@pytest.mark.parametrize("seed", SEEDS)
def test_terms_that_can_swap_are_twins(seed):
    x = np.linspace(0, 8, 40)
    y = two_decays(x, 3, 2, 1, 0.2) + np.random.default_rng(seed).normal(0, 0.02, 40)
    expected = least_squares(two_decays, [3, 2, 1, 0.2], y, x).x
    assert_allclose(fitted(two_decays, (2, 1, 2, 0.5), y, x, seed=seed).mle[:4], expected, 1e-6)
    swapped = fitted(two_decays, (2, 0.5, 2, 1), y, x, seed=seed).mle[:4]
    assert_allclose(swapped, expected[[2, 3, 0, 1]], 1e-6)
    found = of_map(fitted(two_decays, (2, 1, 2, 0.5), y, x, P.Gaussian(sd=5), 0.02, seed=seed))
    assert np.isnan(found.value).all() and found.predicts


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_flat_prior_keeps_the_twin_nearest_the_start(sign, seed):
    x, y, expected = waves(seed)
    for prior in (P.Flat(), P.ByName({"noise_variance": P.InverseGamma(2, scale=1)}, P.Flat())):
        fit = fitted(wave, sign * expected * [0.5, 1.02], y, x, prior, seed=seed)
        assert_allclose(fit.map[:2], sign * expected, rtol=1e-6)
        assert not map_codes(fit)
    assert_allclose(fitted(wave, (sign, sign * 3), y, x).mle[:2], sign * expected, rtol=1e-6)


def test_a_prior_that_leans_one_way_picks_its_twin():
    x, y, expected = waves(0)
    fit = fitted(wave, expected, y, x, P.Gaussian(-0.5, sd=10), 0.3)
    assert_allclose(fit.map, -expected, rtol=1e-3)
    assert map_codes(fit) == {"local_mode"}


def test_aliases_of_a_frequency_do_not_predict_between_the_rows():
    x = np.arange(20.0)
    y = wave(x, 2, 1) + np.random.default_rng(0).normal(0, 0.1, 20)
    fit = fitted(wave, (1, 1), y, x, P.from_scipy(stats.uniform(0, 8)), 0.1)
    with pytest.warns(bf.FitWarning, match="equally high"):
        assert fit.map.isna().tolist() == [False, True]
    assert fit.predict([0.5], using="map").isna().all()


def test_a_saddle_at_the_start_is_left():
    x, y, expected = waves(0)
    model = estimation_of(fitted(wave, (0, 0), y, x, P.Gaussian(sd=10), 0.3)).model

    with np.errstate(all="ignore"):
        objective = model.conditional()
        run = descend(model, objective, np.zeros(2))
        assert run.converged and run.cost < objective.total(np.zeros(2)) - 1e-3
    assert_allclose(abs(fitted(wave, (0, 0), y, x).mle[:2]), expected, rtol=1e-6)


def test_the_order_of_the_rows_changes_nothing():
    x, y, _ = waves(1, rows=400)
    order = np.random.default_rng(0).permutation(400)
    fits = [fitted(wave, (0, 0), y[rows], x[rows]) for rows in (slice(None), order)]
    assert_allclose(fits[0].mle, fits[1].mle, rtol=1e-8)


ROWS = np.arange(1.0, 13)
RUNAWAYS = {
    "a line": (saturation, 2 * ROWS, [np.inf, np.inf]),
    "a line with noise": (
        saturation,
        2 * ROWS + np.linalg.qr(np.vander(ROWS, 4, True)[:, [1, 2, 3]]).Q[:, 2],
        [np.inf, np.inf],
    ),
    "an offset": (lambda x, v, k, c: saturation(x, v, k) + c, 2 * ROWS + 3, [np.inf, np.inf, 3]),
    "bent upwards": (lambda x, v, k: v * x / (np.exp(k) + x), ROWS**1.1, [np.inf, np.inf]),
    "one to zero": (lambda x, a, k: a - decay(x, a, k), 2 * ROWS, [np.inf, 0]),
    "a spike": (
        lambda x, a, k: decay(x - 1, a, k),
        5.0 * (ROWS == 1) - 0.1 * (ROWS == 2),
        [5, np.inf],
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_curve_without_a_finite_minimum_says_so(name, seed):
    function, y, limits = RUNAWAYS[name]
    fit = fitted(function, np.ones(len(limits)), y, ROWS, seed=seed)
    with pytest.warns(bf.FitWarning, match="no best fit at finite values"):
        assert_allclose(fit.map[:-1], limits, rtol=1e-5)
    assert fit.diagnostics.map.status == "undefined"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bf.FitWarning)
        assert fit.posterior.mean().isna().all()
    assert {"boundary", "improper_posterior"} <= set(codes(fit))


def test_a_prior_stops_a_runaway_and_the_limit_still_predicts():
    fit = fitted(saturation, (1, 1), 2 * ROWS, ROWS, P.Gaussian(sd=100), 0.1)
    assert np.isinf(fit.mle).all() and np.isfinite(fit.map).all()
    assert_allclose(fit.predict([20], using="mle"), 40, rtol=1e-6)


def test_a_distant_minimum_is_no_runaway():
    found = fitted(saturation, (1, 1), saturation(ROWS, 2e5, 1e5), ROWS, sd=1).mle
    assert_allclose(found, [2e5, 1e5], rtol=1e-8)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a, b, c: a * b * x + c,
        lambda x, a, b, c: (a + b) * x + c,
        lambda x, a, b, c: a * np.exp(b) * x + c,
    ],
)
def test_a_level_valley_is_no_runaway(function):
    y = 2 * ROWS + np.sin(ROWS)
    fit = fitted(function, (1, 1, 0), y, ROWS, sd=1)
    assert_allclose(fit.mle, [np.nan, np.nan, np.polyfit(ROWS, y, 1)[1]], rtol=1e-7)
    assert map_codes(fit) == {"rank_deficient"}
