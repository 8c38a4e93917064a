"""An estimate is marked at its curve's peak, or else the picture says why it is not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import plots
from bayesfit import priors as P

rng = np.random.default_rng(3)
X = pd.DataFrame(rng.normal(size=(20, 2)), columns=["strong", "weak"])
Y = X @ [1.5, 0.4] + rng.normal(size=20)
FEW = Y[:6].to_numpy()


def lines(ax):
    return {line.get_label().split(" =")[0]: line for line in ax.lines}


def remark(ax):
    return " ".join(ax.get_legend().get_title().get_text().split())


SPREADS = {
    "variance": lambda: bf.fit(L.Gaussian(), P.Flat(), FEW),
    "sd": lambda: bf.fit(L.Gaussian(), P.Weak(), FEW),
    "noise_variance": lambda: bf.fit(L.LinearRegression(), P.Flat(), Y[:8], X=X[:8]),
    "noise_sd": lambda: bf.fit(L.LinearRegression(), P.Weak(), Y[:8], X=X[:8]),
}


@pytest.mark.parametrize("name", SPREADS)
def test_a_spreads_likelihood_peaks_at_its_mle(name):
    fit = SPREADS[name]()
    x, likelihood = lines(plots.update(fit, name))["likelihood (scaled)"].get_data()
    peak = np.argmax(likelihood)
    assert x[peak - 1] < fit.mle[name] < x[peak + 1]


def test_a_variance_has_its_profile_likelihood():
    ax = plots.update(SPREADS["variance"](), "variance")
    x, drawn = lines(ax)["likelihood (scaled)"].get_data()
    profile = stats.norm.pdf(FEW[:, None], FEW.mean(), np.sqrt(x[x > 0])).prod(axis=0)
    assert_allclose(drawn[x > 0] / drawn.max(), profile / profile.max(), atol=1e-9)


def test_a_map_away_from_the_peak_is_explained():
    assert "all parameters at once" in remark(plots.update(SPREADS["noise_sd"](), "noise_sd"))
    assert "flat in the log" in remark(bf.fit(L.Gaussian(mean=0), P.Flat(), FEW).plot())


def test_a_map_at_the_peak_needs_no_remark():
    assert not remark(bf.fit(L.Gaussian(mean=0), P.InverseGamma(3, scale=2), FEW).plot())
    assert not remark(bf.fit(L.Gaussian(), P.Flat(), FEW).plot())


def test_three_shares_have_their_mle_and_map_in_both_pictures():
    fit = bf.fit(L.Categorical(), P.Dirichlet(3), list("aaaaaabbbc"))
    mle, map_estimate = np.array([6, 3, 1]) / 10, np.array([8, 5, 3]) / 16
    ax = plots.overlay(fit)
    for marker, expected in ("v", mle), ("^", map_estimate):
        marked = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == marker]
        assert_allclose(marked, expected)

    drawn = lines(plots.simplex(fit))
    corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
    assert_allclose(drawn["MLE"].get_xydata(), [mle @ corners])
    assert_allclose(drawn["MAP"].get_xydata(), [map_estimate @ corners])


def bold_contours(prior, columns):
    """The likelihood's and the prior's contours through the MAP, in pixels, and the Axes' box."""
    ax = plots.contours(bf.fit(L.LinearRegression(sd=1), prior, Y, X=columns))
    ax.figure.canvas.draw()
    paths = [contours.get_paths()[-1] for contours in ax.collections[-2:]]
    return *(ax.transData.transform(path.vertices) for path in paths), ax.bbox


@pytest.mark.parametrize(
    ("prior", "columns", "norm"),
    [
        (P.Gaussian(sd=0.3), X, 2),
        (P.Laplace(scale=0.09), X, 1),
        (P.Standardized(P.Laplace(scale=0.09)), X * [1000, 0.01], 1),
    ],
)
def test_contours_are_whole_circles_and_diamonds(prior, columns, norm):
    of_likelihood, of_prior, box = bold_contours(prior, columns)
    for contour in of_likelihood, of_prior:
        assert_allclose(contour[0], contour[-1])
        assert all(box.contains(*point) for point in contour)
    centre = (of_prior.min(axis=0) + of_prior.max(axis=0)) / 2
    radii = np.linalg.norm(of_prior - centre, norm, axis=1)
    assert np.ptp(radii) < 0.03 * radii.mean()


def skewed_rates():
    return bf.fit(L.Poisson(), P.Gamma(1.5, rate=1), [0, 1, 5], exposure=[1, 2, 3], by=list("abc"))


def test_a_skewed_priors_peak_is_drawn_as_what_the_maps_are_pulled_to():
    drawn = lines(plots.shrinkage(skewed_rates()))
    assert drawn["prior mean"].get_ydata()[0] == 1.5 and drawn["its peak"].get_ydata()[0] == 0.5
    symmetric = bf.fit(L.Binomial(), P.Beta(5, 5), [1, 7], trials=[5, 9], by=list("ab"))
    assert "its peak" not in lines(plots.shrinkage(symmetric))


def test_a_forest_shows_the_means_that_rank_it_where_they_are_not_the_maps():
    assert_allclose(
        lines(plots.forest(skewed_rates()))["mean"].get_xdata(), [6.5 / 4, 2.5 / 3, 0.75]
    )


def test_an_infinite_mle_does_not_squash_the_sensitivity_of_the_fits_own_prior():
    fit = bf.fit(L.LogisticRegression(), P.Gaussian(sd=2), [0, 0, 0, 1, 1, 1], X=range(6))
    table = bf.sensitivity(fit, [1e-4, 1, 10])
    own = fit.summary().loc["x0"]
    assert (
        table["upper"].max() > 30 * own["upper"] > 3 * np.ptp(plots.sensitivity(table).get_ylim())
    )
