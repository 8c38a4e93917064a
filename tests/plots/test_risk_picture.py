"""What the picture of the risk draws."""

import numpy as np
import pytest

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def coin(p, n):
    return bf.risk(L.Bernoulli(), P.Beta(3, 3), {"p": p}, n=n)


def test_the_shading_changes_where_the_curves_cross():
    ax = bf.plots.risk(coin(np.linspace(0, 1, 201), 10))
    helps, hurts = (
        np.vstack([p.vertices for p in own.get_paths()])[:, 0] for own in ax.collections
    )
    # The MAP is (k + 2) / 14, so they cross where 96 p (1 - p) = 40 (1 - 2p)^2.
    crossing = 0.5 - np.sqrt(24 / 256)
    np.testing.assert_allclose([helps.min(), helps.max()], [crossing, 1 - crossing], atol=1e-3)
    assert not np.any(abs(hurts - 0.5) < 0.5 - crossing - 1e-3)
    assert ax.get_xlabel() == "true p"


def test_against_n():
    n = np.array([1000, 10, 100])
    ax = bf.plots.risk(coin(0.5, n))
    assert (ax.get_xlabel(), ax.get_xscale()) == ("n", "log")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[np.sort(n), 0.25 / np.sort(n)])


def test_a_simulation_shows_its_error_and_a_name_stays_text():
    truth = {"intercept": 0, "$a_$": [0, 1, 2]}
    X = {"$a_$": [0, 1, 2, 3]}
    table = bf.risk(L.LinearRegression(sd=1), P.Gaussian(sd=1), truth, X=X, samples=50)
    ax = bf.plots.risk(table, measure="bias")
    ax.figure.canvas.draw()
    assert len(ax.collections) == 3 and ax.get_ylabel() == "bias of $a_$"


def test_refusals():
    for table, options, message in [
        (coin(0.5, 10), {}, "nothing to draw the risk against"),
        (coin([0.2, 0.5], [5, 10]), {}, r"table.xs\(0.2, level='p'\)"),
        (coin([0.2, 0.5], 5), {"measure": "error"}, "measure must be"),
        (coin([0.2, 0.5], 5), {"parameter": "q"}, "no parameter 'q'"),
        (L.Bernoulli(), {}, "the table that"),
    ]:
        with pytest.raises(bf.ModelError, match=message):
            bf.plots.risk(table, **options)
