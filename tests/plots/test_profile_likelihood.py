"""The likelihood that is drawn for one parameter of several is its profile."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

COUNTS = np.array([2, 3, 3, 4, 3, 2, 5, 3])
READINGS = np.random.default_rng(0).standard_t(4, 40)


def of_dispersion(dispersion):
    """The best mean is that of the counts, whatever the dispersion."""
    return stats.nbinom.logpmf(COUNTS, 1 / dispersion, 1 / (1 + dispersion * COUNTS.mean())).sum()


def of_df(df):
    return stats.t.logpdf(READINGS, *stats.t.fit(READINGS, fdf=df)).sum()


@pytest.mark.parametrize(
    ("likelihood", "y", "parameter", "profile"),
    [
        (L.NegativeBinomialRegression(), COUNTS, "dispersion", of_dispersion),
        (L.StudentTRegression(), READINGS, "df", of_df),
    ],
)
def test_the_curve_is_scipys_best_fit_at_each_value(likelihood, y, parameter, profile):
    ax = bf.plots.update(bf.fit(likelihood, P.Weak(), y), parameter=parameter)
    (line,) = (line for line in ax.lines if line.get_label().startswith("likelihood"))
    x, height = line.get_data()
    plt.close(ax.figure)
    places = np.searchsorted(x, x[-1] * np.array([0.03, 0.1, 0.3, 0.9]))
    assert_allclose(
        np.diff(np.log(height[places])), np.diff(list(map(profile, x[places]))), atol=5e-3
    )


def likelihood_line(fit, parameter):
    ax = bf.plots.update(fit, parameter)
    return next(line for line in ax.lines if line.get_label().startswith("likelihood"))


def assert_is_profile(line, profile):
    """Within 1% of the peak, at points from all over the picture."""
    x, height = (values[::25] for values in line.get_data())
    expected = np.array([profile(value) for value in x])
    expected = np.exp(expected - expected.max())
    assert line.get_label() == "likelihood (scaled)"
    assert_allclose(height / height.max(), expected, atol=0.01)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_lifetimes_intercept_has_its_skewed_profile(unit):
    hours = unit * np.array([4, 9, 13, 20, 20, 20, 20, 20, 20, 20])
    running = hours == 20 * unit

    def profile(intercept):
        def cost(log_shape):
            life = stats.weibull_min(np.exp(log_shape), scale=np.exp(intercept))
            return -life.logpdf(hours[~running]).sum() - life.logsf(hours[running]).sum()

        return -optimize.minimize_scalar(cost, bounds=(-4, 4)).fun

    fit = bf.fit(L.WeibullRegression(), P.Weak(), hours, censored=running)
    assert_is_profile(likelihood_line(fit, "intercept"), profile)


def test_a_separating_slope_has_a_profile_that_levels_off():
    X = {"marker": [0] * 9 + [1] * 3, "age": [30, 71, 45, 52, 66, 38, 59, 49, 63, 41, 57, 70]}
    ill = [0, 1, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1]

    def profile(slope):
        def cost(beta):
            eta = beta[0] + beta[1] * (np.array(X["age"]) - 50) + slope * np.array(X["marker"])
            return -special.log_expit(np.where(ill, eta, -eta)).sum()

        return -optimize.minimize(cost, [0, 0], method="Nelder-Mead").fun

    fit = bf.fit(L.LogisticRegression(), P.Weak(), ill, X=X)
    assert fit.mle["marker"] == np.inf
    assert_is_profile(likelihood_line(fit, "marker"), profile)


def test_a_normal_curve_in_place_of_the_likelihood_says_so():
    fit = bf.fit(L.SoftmaxRegression(), P.Gaussian(sd=1), list("abcabcbc"), X=range(8))
    assert likelihood_line(fit, None).get_label() == "likelihood (approximate)"


def test_a_covariance_has_its_profile_on_both_sides_of_the_mle():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 10)

    def profile(covariance):
        def cost(logs):
            """The first variance, and the second given the first column."""
            first, rest = np.exp(logs)
            matrix = [[first, covariance], [covariance, rest + covariance**2 / first]]
            return -stats.multivariate_normal(X.mean(0), matrix).logpdf(X).sum()

        return -optimize.minimize(cost, [0, 0], method="Nelder-Mead").fun

    fit = bf.fit(L.MultivariateGaussian(), P.Jeffreys(), X)
    assert_is_profile(likelihood_line(fit, "cov[y0, y1]"), profile)
