"""The likelihood that is drawn for a family's own parameter is its profile."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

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
