"""Posteriors with several modes, heavy tails or no integral. The references are by quadrature."""

from functools import cache

import numpy as np
import pytest
from benchmarks.hard_posteriors import brute_force, end_error, problem
from models import codes
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of
from bayesfit._inference.posterior import symmetries
from bayesfit._inference.posterior.recession import tails_of_cone
from bayesfit.parameters import POSITIVE, Parameter

SEEDS = range(4)
SEPARATED = {"y": [0, 0, 0, 1, 1, 1], "X": np.arange(-2.5, 3)}
CAUCHY = P.ByName({"intercept": P.Cauchy(scale=10)}, default=P.Cauchy(scale=2.5))
ORTHOGONAL = linalg.hadamard(64)[:, 1:].astype(float)


def slope(fit):
    assert fit.diagnostics.posterior.status == "converged"
    return fit.summary().loc["x0", ["mean", "sd", "lower", "upper"]].to_numpy()


def message(fit, code):
    return next(note.message for note in fit.notes if note.code == code)


def assert_improper(fit):
    with pytest.warns(bf.FitWarning):
        assert fit.summary()[["mean", "sd", "lower", "upper"]].isna().all().all()
    assert np.isnan(fit.log_evidence) and "improper_posterior" in codes(fit)
    assert fit.diagnostics.posterior.status == "undefined"


# Modes


@pytest.mark.parametrize("seed", SEEDS)
def test_a_low_wide_mode_outweighs_the_spike_at_the_map(seed):
    prior = P.StudentT(3, scale=0.002)
    fit = bf.fit(L.LogisticRegression(), prior, [28, 72], X=[-1, 1], trials=100, seed=seed)
    assert abs(fit.map["x0"]) < 0.001
    assert_allclose(slope(fit), [0.755, 0.291, -0.001, 1.156], atol=0.008)
    assert fit.log_evidence == pytest.approx(-23.542, abs=0.005)
    assert "2 modes, which differ in 'x0'" in message(fit, "several_modes")


@pytest.mark.parametrize("seed", SEEDS)
def test_both_levels_of_the_noise_are_weighed(seed):
    x = np.tile([-1.0, 1.0], 50)
    y = 100 * x + np.tile([1, 1, -1, -1], 25)
    fit = bf.fit(L.LinearRegression(), P.Laplace(scale=0.218), y, X=x, seed=seed)
    mean, sd, *ends = slope(fit)
    assert_allclose([mean, sd], [3.73, 18.7], rtol=0.02)
    assert_allclose(ends, [-0.487, 99.90], atol=0.04)


def wave(x, a, w):
    return a * np.sin(w * x)


def noisy_wave(prior, seed):
    x = np.linspace(0, 6, 25)
    y = wave(x, 2, 1.3) + 0.3 * np.random.default_rng(0).normal(size=25)
    return bf.fit(L.NonlinearRegression(wave, {"a": 1, "w": 1}), prior, y, X=x, seed=seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_symmetric_prior_leaves_both_of_a_curves_modes(seed):
    fit = noisy_wave(P.Gaussian(sd=3), seed)
    with pytest.warns(bf.FitWarning, match="equally high"):
        table = fit.summary()
    assert {"no_unique_mode", "several_modes"} <= set(codes(fit))
    draws = fit.posterior.sample(2000, seed=0)
    assert (draws.a * draws.w > 0).all()
    assert fit.posterior.marginal("w").cdf(0) == pytest.approx(0.5, abs=0.003)
    assert_allclose(table["sd"][:2], table["mle"][:2], rtol=0.01)


def test_a_flat_prior_leaves_the_mode_of_the_mle_and_not_its_mirror_image():
    table = noisy_wave(P.Flat(), 0).summary()[:2]
    assert_allclose(table["mean"], table["mle"], rtol=0.002)
    assert_allclose(table["sd"], table["mle_se"], rtol=0.1)


def aliased(sd, seed):
    x = np.arange(12.0)
    prior = P.ByName({"a": P.HalfNormal(sd=3), "w": P.Gaussian(sd=sd)})
    curve = L.NonlinearRegression(wave, {"a": 1, "w": 1}, sd=0.5)
    return bf.fit(curve, prior, wave(x, 2, 1), X=x, seed=seed)


@pytest.mark.parametrize("sd", [8, 60])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_alias_of_a_frequency_has_its_priors_share(seed, sd):
    aliases = 1 + 2 * np.pi * np.arange(-60, 61)
    shares = np.cumsum(special.softmax(stats.norm.logpdf(aliases, 0, sd)))
    found = aliased(sd, seed).posterior.marginal("w").cdf(aliases + np.pi)
    assert_allclose(found, shares, atol=0.005)


def test_more_modes_than_can_be_covered_are_not_called_converged(monkeypatch):
    monkeypatch.setattr(symmetries, "MOST_MODES", 30)
    fit = aliased(60, 0)
    with pytest.warns(bf.FitWarning, match="not all are covered"):
        fit.summary()
    assert fit.diagnostics.posterior.status == "max_iter"


@pytest.mark.parametrize("forced", [None, "trajectories"])
def test_each_pair_of_equal_columns_shares_its_effect_under_a_spike(forced, force):
    force(forced)
    X = ORTHOGONAL[:, [0, 0, 1, 1, *range(2, 12)]]
    spikes = dict.fromkeys(["x0", "x1", "x2", "x3"], P.StudentT(3, scale=0.02))
    prior = P.ByName(spikes, default=P.Gaussian(sd=1))
    fit = bf.fit(L.LinearRegression(sd=1), prior, 3 * X[:, 0] + 2 * X[:, 2], X=X)
    is_large = fit.posterior.sample(4000, seed=0)[list(spikes)] > 1
    assert_allclose(is_large.mean(), 0.5, atol=0.035)
    assert (is_large.x0 & is_large.x2).mean() == pytest.approx(0.25, abs=0.03)


def test_four_peaks_take_each_others_labels_in_every_order():
    def peaks(x, level, **own):
        terms = ((own[f"a{k}"], own[f"m{k}"], own[f"s{k}"]) for k in range(4))
        return level + sum(a * np.exp(-(((x - m) / s) ** 2) / 2) for a, m, s in terms)

    truth = {"level": 1}
    for k, (a, s) in enumerate([(3, 1), (5, 1.5), (2, 1.2), (4, 2)]):
        truth |= {f"a{k}": a, f"m{k}": 5 + 10 * k, f"s{k}": s}
    x = np.linspace(0, 40, 80)
    curve = L.NonlinearRegression(peaks, truth, sd=0.1)
    fit = bf.fit(curve, P.HalfNormal(sd=30), peaks(x, **truth), X=x)
    assert_allclose(fit.posterior.marginal("m0").cdf([10, 20, 30]), [0.25, 0.5, 0.75], atol=0.03)


@pytest.mark.parametrize(("columns", "seed"), [(5, 0), (5, 1), (20, 2)])
def test_gibbs_jumps_between_two_levels_of_the_noise(columns, seed):
    """The columns are orthogonal, so given the noise each coefficient is a problem of its own."""
    estimates, n = np.append(100, np.zeros(columns - 1)), 64
    log_v = np.linspace(-3, 12, 3000)
    se = np.exp(log_v[:, None] / 2) / np.sqrt(n)

    def share_of_low_noise(scale):
        sides = [
            -sign * estimates / scale + special.log_ndtr(sign * estimates / se - se / scale)
            for sign in (-1, 1)
        ]
        of_columns = (np.logaddexp(*sides) + (se / scale) ** 2 / 2 + np.log(se)).sum(1)
        mass = special.softmax(of_columns - (n - 1) * log_v / 2 - n / 2 / np.exp(log_v))
        return mass[log_v < 4].sum()

    scale = optimize.brentq(lambda scale: share_of_low_noise(scale) - 0.3, 0.2, 0.6)
    X = ORTHOGONAL[:, :columns]
    y = X @ estimates + ORTHOGONAL[:, -1]
    fit = bf.fit(L.LinearRegression(), P.Laplace(scale=scale), y, X=X, seed=seed)
    assert fit.posterior.marginal("x0").sf(50) == pytest.approx(0.3, abs=0.025)
    assert fit.diagnostics.posterior.method == "Gibbs"


def test_gibbs_jumps_when_the_intercept_has_a_kink_and_the_columns_an_offset(force):
    x = np.tile([-1.0, 1.0], 50)
    prior = P.ByName({"intercept": P.Laplace(scale=1e4)}, default=P.Laplace(scale=0.22))

    def share_of_low_noise():
        fit = bf.fit(L.LinearRegression(), prior, 100 * x + np.tile([1, 1, -1, -1], 25), X=x + 5)
        return fit.posterior.marginal("x0").sf(50)

    by_quadrature = share_of_low_noise()
    assert 0.2 < by_quadrature < 0.8
    force("sampling")
    assert share_of_low_noise() == pytest.approx(by_quadrature, abs=0.02)


@pytest.mark.parametrize("forced", ["sampling", "trajectories"])
@pytest.mark.parametrize("seed", range(2))
def test_samplers_hop_between_each_coefficients_two_modes(seed, forced, force):
    """With known noise and orthogonal columns the coefficients are independent."""
    force(forced)
    estimates = np.array([0.76, 0.73, -0.7, 0.2, 0])
    X = ORTHOGONAL[:, :5]
    line = L.LinearRegression(sd=1, intercept=False)
    fit = bf.fit(line, P.StudentT(3, scale=0.002), X @ estimates, X=X, seed=seed)
    b = 0.002 * np.sinh(np.linspace(-8, 8, 4001))[:, None]
    log_density = stats.t.logpdf(b, 3, 0, 0.002) + stats.norm.logpdf(b, estimates, 1 / 8)
    mass = special.softmax(log_density + np.log(np.hypot(b, 0.002)), axis=0)
    away = (mass * (abs(b) > 0.2)).sum(0)
    assert ((away[:3] > 0.1) & (away[:3] < 0.9)).all()
    assert_allclose((abs(fit.posterior.sample(4000, seed=0)) > 0.2).mean(), away, atol=0.035)
    assert (fit.diagnostics.posterior.method == "Gibbs") == (forced == "sampling")


# Tails


@pytest.mark.parametrize("seed", SEEDS)
def test_a_t_prior_under_separation_leaves_a_mean_and_no_sd(seed):
    fit = bf.fit(L.LogisticRegression(), P.StudentT(3, scale=2.5), **SEPARATED, seed=seed)
    assert_allclose(slope(fit), [7.24, np.inf, 0.968, 28.2], rtol=0.025)
    assert "no sd for 'intercept', 'x0'" in message(fit, "no_moment")


@pytest.mark.parametrize("seed", SEEDS)
def test_cauchy_priors_under_separation_leave_no_mean(seed):
    fit = bf.fit(L.LogisticRegression(), CAUCHY, **SEPARATED, seed=seed)
    assert_allclose(slope(fit), [np.inf, np.inf, 1.37, 421], rtol=0.035)
    assert fit.posterior.mean()["intercept"] == pytest.approx(0, abs=0.3)


def quasi_separated(columns, prior, seed=0):
    """Every row with x0 = 1 is a failure."""
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(60, columns)), rng.random(60) < 0.5
    X[:, 0] = np.arange(60) < 6
    y[:6] = False
    return bf.fit(L.LogisticRegression(), prior, y, X=X, seed=seed)


@pytest.mark.parametrize(
    ("df", "has_mean", "has_sd"), [(1, False, False), (2, True, False), (2.5, True, True)]
)
def test_a_separating_column_has_its_priors_tail_and_the_others_do_not(df, has_mean, has_sd):
    table = quasi_separated(2, P.StudentT(df, scale=2.5)).summary()
    assert (table.loc["x0", "mean"] > -np.inf, table.loc["x0", "sd"] < np.inf) == (has_mean, has_sd)
    assert np.isfinite(table.drop("x0")[["mean", "sd"]]).all().all()


def test_a_bound_on_the_separating_side_takes_the_heavy_tail_away():
    prior = P.ByName({"x0": P.HalfCauchy(scale=2.5)}, default=P.Gaussian(sd=2))
    fit = quasi_separated(2, prior)
    assert np.isfinite(fit.summary()[["mean", "sd"]]).all().all() and "no_moment" not in codes(fit)


def test_a_column_of_zeros_keeps_its_cauchy_prior():
    X = np.column_stack([SEPARATED["X"], np.zeros(6)])
    fit = bf.fit(L.LinearRegression(sd=1), P.Cauchy(scale=2), SEPARATED["y"], X=X)
    found = fit.summary().loc["x1", ["mean", "sd", "lower", "upper"]]
    assert_allclose(found, [np.nan, np.inf, *stats.cauchy.ppf([0.025, 0.975], 0, 2)], rtol=0.05)


@pytest.mark.parametrize("n", [3, 4, 5, 6, 7])
def test_few_rows_leave_the_noise_the_moments_of_an_inverse_gamma(n):
    """Beside a flat intercept the variance has the tail of shape (n - 1) / 2."""
    rng = np.random.default_rng(n)
    fit = bf.fit(L.LinearRegression(), P.Laplace(scale=1), rng.normal(size=n), X=rng.normal(size=n))
    found = fit.summary().loc["noise_variance", ["mean", "sd"]]
    assert np.isfinite(found).tolist() == [n > 3, n > 5]


def saturating(x, V, K):
    return V * x / (K + x)


def unsaturated(prior, seed):
    x = np.linspace(0.1, 1.2, 12)
    y = saturating(x, 10, 30) + 0.01 * np.random.default_rng(seed).normal(size=12)
    return bf.fit(L.NonlinearRegression(saturating, {"V": 5, "K": 5}), prior, y, X=x, seed=seed)


@pytest.mark.parametrize(("df", "has_mean"), [(0.5, False), (1, True)])
def test_a_ridge_across_two_heavy_priors_has_the_sum_of_their_tails(df, has_mean):
    """Each density falls as R^-(df + 1), and the ridge's area grows as R^2."""
    fit = unsaturated(P.HalfStudentT(df, scale=10), 0)
    table = fit.summary()[:2]
    assert np.isinf(table["sd"]).all() and (np.isfinite(table["mean"]) == has_mean).all()
    assert fit.diagnostics.posterior.status == "converged"


class Logit(bf.families.Family):
    """It does not say that it is log-concave, so its tails have to be measured."""

    def logpdf(self, y, eta):
        return special.log_expit((2 * y - 1) * eta)


def test_measured_tails_are_those_of_the_formula():
    fit = bf.fit(L.Regression(Logit()), P.StudentT(3, scale=2.5), **SEPARATED)
    assert_allclose(slope(fit), [7.24, np.inf, 0.968, 28.2], rtol=0.025)
    assert fit.posterior.sd()["intercept"] == np.inf
    assert_improper(fit.with_prior(P.Cauchy(scale=2.5)))


@pytest.mark.parametrize("order", [1, -1])
def test_two_columns_that_separate_together_are_found_wherever_they_stand(order):
    X = np.random.default_rng(0).normal(size=(200, 70))
    fit = bf.fit(L.LogisticRegression(), P.Cauchy(scale=1), X[:, 0] + X[:, 1] > 0, X=X[:, ::order])
    with np.errstate(all="ignore"):
        of_slopes = tails_of_cone(estimation_of(fit).model, np.zeros(0)).indices[1, 1:][::order]
    assert of_slopes[:2].tolist() == [1, 1] and (of_slopes[2:] >= 2).all()


@pytest.mark.slow
@pytest.mark.parametrize("forced", ["sampling", "trajectories"])
def test_samplers_reach_the_end_of_a_heavy_tail(forced, force):
    force(forced)
    fit = bf.fit(L.LogisticRegression(), P.StudentT(3, scale=2.5), **SEPARATED)
    assert_allclose(slope(fit)[[0, 1, 3]], [7.24, np.inf, 28.2], rtol=0.05)


# Improper posteriors


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("columns", [1, 6, 40])
def test_a_cauchy_slope_cannot_make_up_for_a_flat_intercept(columns, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([SEPARATED["X"] + 2020 * seed, rng.normal(size=(6, columns - 1))])
    fit = bf.fit(L.LogisticRegression(), P.Cauchy(scale=2.5), SEPARATED["y"], X=X)
    assert_improper(fit)
    assert "Give 'intercept' a proper prior" in message(fit, "improper_posterior")


def test_a_tie_on_the_boundary_makes_that_posterior_proper():
    """The intercept must then follow the slope, so the cone has one dimension and not two."""
    fit = bf.fit(
        L.LogisticRegression(), P.Cauchy(scale=2.5), [0, 0, 0, 1, 1, 1], X=[1, 2, 3, 3, 4, 5]
    )

    def likelihood(b):
        def rows(t):
            return np.prod(special.expit([b * 2 - t, b - t, -t, t, b + t, 2 * b + t]))

        return integrate.quad(rows, -40, 40)[0]

    def mass(upper):
        density = lambda u: likelihood(2.5 * np.tan(u))  # noqa: E731
        return integrate.quad(density, -1.5, np.arctan(upper / 2.5))[0]

    mean, _, _, upper = slope(fit)
    assert mean == np.inf and fit.posterior.mean()["intercept"] == -np.inf
    assert mass(upper) / mass(np.inf) == pytest.approx(0.975, abs=0.001)


@pytest.mark.parametrize("seed", range(8))
def test_a_ridge_across_flat_parameters_is_improper(seed):
    assert_improper(unsaturated(P.Flat(), seed))


@pytest.mark.parametrize("units", [1, 1e-9, 1e9])
def test_a_curved_ridge_is_improper_in_any_units(units):
    """As the rate vanishes the curve becomes a line, along which height * rate is constant."""
    x = np.linspace(0.1, 1, 12)
    y = -10 * np.expm1(-0.2 * x) + 0.02 * np.random.default_rng(3).normal(size=12)
    start = {"height": 10, "rate": 0.2 / units}
    curve = L.NonlinearRegression(lambda x, height, rate: -height * np.expm1(-rate * x), start)
    prior = P.ByName({"rate": P.HalfNormal(sd=1 / units)}, default=P.Flat())
    fit = bf.fit(curve, prior, y, X=x * units)
    assert np.isfinite(fit.map).all()
    assert_improper(fit)


def puromycin(prior, seed=0):
    """The rates of Treloar (1974) come near saturation, so a line fits them badly."""
    x = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    y = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]
    curve = L.NonlinearRegression(saturating, {"V": 200, "K": 0.05})
    return bf.fit(curve, prior, y, X=x, seed=seed), x, y


@pytest.mark.parametrize("seed", SEEDS)
def test_a_faint_plateau_under_a_wide_prior_makes_the_sd(seed):
    fit, x, y = puromycin(P.Gamma(1, rate=0.001), seed)
    V, K = np.meshgrid(np.geomspace(20, 3e4, 1500), np.geomspace(1e-3, 1e4, 600))
    rss = sum((own - saturating(at, V, K)) ** 2 for at, own in zip(x, y))
    mass = special.softmax(-6 * np.log(rss) - (V + K) / 1000 + np.log(V * K))
    sd = np.sqrt((mass * K**2).sum() - (mass * K).sum() ** 2)
    assert fit.posterior.sd()["K"] == pytest.approx(sd, rel=0.03) and sd > 0.2


def test_a_vague_gamma_prior_is_proper_and_has_light_tails():
    fit, _, _ = puromycin(P.Gamma(0.001, rate=0.001))
    assert_allclose(fit.posterior.mean()[:2], [212.5, 0.0644], rtol=0.01)
    assert np.isfinite(fit.posterior.sd()).all()


def test_a_clean_decay_of_six_rows_has_a_posterior_under_a_flat_prior():
    curve = L.NonlinearRegression(lambda x, a, k: a * np.exp(-k * x), {"a": 10, "k": 1})
    fit = bf.fit(curve, P.Flat(), [10.2, 5.8, 3.9, 2.1, 1.5, 0.7], X=np.arange(6.0))
    k, error = fit.summary().loc["k", ["mle", "mle_se"]]
    expected = stats.t.interval(0.95, 4, k, error)
    assert_allclose(fit.summary().loc["k", ["lower", "upper"]], expected, atol=0.5 * error)


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")  # the MAP is at a cliff
def test_the_ends_of_a_uniform_have_a_posterior_from_three_rows():
    """Under flat priors the upper end has P(above max + t range) = (1 + t)^-(n - 2)."""

    class Between(L.Likelihood):
        parameters = (Parameter("low"), Parameter("high"))

        def logpdf(self, y, low, high):
            return np.where((low <= y) & (y <= high), -np.log(abs(high - low)), -np.inf)

    high = bf.fit(Between(), P.Flat(), np.arange(1.0, 11)).posterior.marginal("high")
    assert_allclose([high.mean(), high.quantile(0.975)], [10 + 9 / 7, 1 + 9 * 40**0.125], rtol=0.01)
    assert_improper(bf.fit(Between(), P.Flat(), [1.0, 2]))


def test_a_plateau_beyond_a_deep_valley_is_left_out():
    fit, x, y = puromycin(P.Flat())
    V, K = np.meshgrid(np.linspace(150, 300, 400), np.linspace(0.01, 0.2, 400))
    rss = sum((own - saturating(at, V, K)) ** 2 for at, own in zip(x, y))
    mass = special.softmax(-6 * np.log(rss))
    assert_allclose(fit.posterior.mean()[:2], [(mass * V).sum(), (mass * K).sum()], rtol=0.002)
    assert np.isfinite(fit.posterior.sd()).all() and "no_moment" not in codes(fit)


def test_a_wide_proper_prior_puts_the_mass_on_the_plateau():
    """The curve is a line there, whose slope V / K the data fixes, so that V has density V p(V)."""
    prior = P.ByName({"V": P.Uniform(0, 1e6), "K": P.Uniform(0, 1e8)})
    table = unsaturated(prior, 0).summary()
    assert_allclose(table.loc["V", ["lower", "upper"]], 1e6 * np.sqrt([0.025, 0.975]), rtol=0.06)


# A funnel

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


class CentredSchools(L.Likelihood):
    """Rubin's (1981) eight schools. Each row is a school's number."""

    parameters = (
        Parameter("mu", start=4),
        Parameter("tau", POSITIVE, start=3),
        Parameter("theta", entries=tuple("ABCDEFGH"), start=EFFECTS / 3),
    )

    def logpdf(self, y, mu, tau, theta):
        school = y.astype(int)
        own = np.moveaxis(theta[..., 0], 0, -1)[..., school]
        of_data = (EFFECTS[school] - own) / ERRORS[school]
        return -(of_data**2) / 2 - ((own - mu) / tau) ** 2 / 2 - np.log(tau)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
@pytest.mark.parametrize("forced", [None, "trajectories"])
@pytest.mark.parametrize("seed", range(2))
def test_centred_eight_schools_are_right_or_said_to_have_failed(seed, forced, force):
    force(forced)
    prior = P.ByName({"mu": P.Gaussian(sd=5), "tau": P.HalfCauchy(scale=5)}, default=P.Flat())
    fit = bf.fit(CentredSchools(), prior, np.arange(8), seed=seed)
    in_the_neck = fit.posterior.marginal("tau").cdf(0.5)
    found = fit.diagnostics.posterior
    assert fit.map["tau"] == 0
    if found.status == "converged":
        assert in_the_neck == pytest.approx(0.101, abs=0.012)
    else:
        assert found.status == "diverged" and found.divergences and "divergences" in codes(fit)
    assert forced is None or found.method == "Hamiltonian Monte Carlo"


# The battery. The benchmark command has all 120 problems.


@cache
def reference(number):
    return brute_force(problem(number), fineness=0.7)


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")  # twins have no single MAP
@pytest.mark.parametrize("number", [*range(15), 18, 26, 42, 56])
def test_a_hard_posterior_agrees_with_brute_force(number):
    ends, means, sds, log_evidence = reference(number)
    for seed in range(2):
        fit = problem(number).fit(seed=seed)
        assert end_error(fit, ends) < 0.035
        assert fit.diagnostics.posterior.status == "converged"
        table = fit.summary()
        has_sd = np.isfinite(table["sd"])
        assert (abs(table["mean"] - means) < 0.03 * sds)[has_sd].all()
        assert (abs(table["sd"] - sds) < 0.04 * sds)[has_sd].all()
        assert fit.log_evidence == pytest.approx(log_evidence, abs=0.03)


@pytest.mark.parametrize("units", [1e-12, 1e12])
def test_a_hard_posterior_does_not_depend_on_the_units_or_the_origin(units):
    def fit(units, origin):
        X = (SEPARATED["X"] + origin) / units
        prior = P.StudentT(3, scale=2.5 * units)
        return bf.fit(L.LogisticRegression(), prior, SEPARATED["y"], X=X)

    assert_allclose(slope(fit(units, 1e4)) / units, slope(fit(1, 0)), rtol=0.03)


@pytest.mark.parametrize("number", [26, 27, 42, 46])
def test_a_samplers_sd_includes_a_faint_mode_far_away(number, force):
    force("sampling")
    fit = problem(number).fit()
    assert_allclose(fit.posterior.sd(), reference(number)[2], rtol=0.06)
    assert fit.diagnostics.posterior.method in ("Gibbs", "Hamiltonian Monte Carlo")
