"""Pictures of a user's own likelihood, family and prior show what those define."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import families, plots
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import SCALE, SIMPLEX, Interval, Parameter


class Bounded(L.Likelihood):
    parameters = (Parameter("centre", Interval(2, 5)),)

    def distribution(self, centre):
        return stats.norm(centre, 1)


class Shares(L.Likelihood):
    parameters = (Parameter("p", SIMPLEX, entries=("a", "b", "c")),)

    def logpdf(self, y, p):
        return np.log(np.where(y == 0, p[0], np.where(y == 1, p[1], p[2])))


class BetaFamily(families.Family):
    auxiliary = (Parameter("precision", SCALE),)

    def distribution(self, eta, precision):
        mean = special.expit(eta)
        return stats.beta(mean * precision, (1 - mean) * precision)


class OwnSoftmax(L.SoftmaxRegression):
    pass


COVER = np.array([0.12, 0.2, 0.33, 0.31, 0.55, 0.6, 0.78])
RAIN = np.arange(1.0, 8)


@pytest.fixture(scope="module")
def cover():
    return bf.fit(L.Regression(BetaFamily()), P.Laplace(scale=1), COVER, X=RAIN)


def test_a_flat_prior_on_an_interval_is_uniform_on_it():
    ax = bf.fit(Bounded(), P.Flat(), [3, 4, 2.5]).plot()
    (prior,) = (line for line in ax.lines if line.get_label() == "prior")
    assert_allclose(prior.get_ydata(), 1 / 3)


def test_shares_without_a_closed_form_are_overlaid_and_have_no_triangle():
    fit = bf.fit(Shares(), P.Flat(), [0, 1, 2, 2, 2, 1])
    ax = fit.plot()
    x, prior = next(line for line in ax.lines if line.get_linestyle() == ":").get_data()
    assert ax.get_xlabel() == "share"
    assert_allclose(prior, stats.beta.pdf(x, 1, 2), atol=1e-12)
    with pytest.raises(bf.ModelError, match="closed form"):
        plots.simplex(fit)


def test_a_sampled_scale_is_not_drawn_below_zero(cover):
    assert plots.update(cover, "precision").get_xlim()[0] == 0


def test_the_likelihood_contours_of_a_family_hold_its_auxiliary_parameter_at_the_map(cover):
    def log_likelihood(intercept, slope):
        rows = BetaFamily().distribution(intercept + slope * RAIN, cover.map["precision"])
        return rows.logpdf(COVER).sum()

    at_map = log_likelihood(*cover.map.iloc[:2])
    region_95 = plots.contours(cover).collections[0].get_paths()[0].vertices
    depths = [
        at_map - log_likelihood(intercept, slope) + abs(slope) - abs(cover.map["x0"])
        for intercept, slope in region_95
    ]
    assert np.median(depths) == pytest.approx(np.log(20), abs=0.1)


@pytest.mark.parametrize("likelihood", [L.Regression(families.Softmax()), OwnSoftmax()])
def test_any_softmax_has_a_curve_for_each_class(likelihood):
    fit = bf.fit(likelihood, P.Gaussian(sd=1), list("ababcc"), X=range(6))
    curves = [line for line in fit.plot().lines if line.get_linestyle() == "-"]
    x = curves[0].get_xdata()
    intercepts, slopes = fit.map.to_numpy().reshape(3, 2).T
    expected = special.softmax(intercepts + np.outer(x, slopes), axis=1)
    assert_allclose(np.transpose([curve.get_ydata() for curve in curves]), expected)
