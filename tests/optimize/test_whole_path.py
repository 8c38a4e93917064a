"""SGD's path through its mini-batches is the real one, is bounded, and changes no result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD, minimize
from bayesfit.optimize._trail import MOST_NUMBERS, UNTHINNED, Trail

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 2))
y = X @ [3, -2] + rng.normal(size=30)
SOLVERS = [
    SGD(0.05, batch_size=4, max_iter=6),
    SGD(0.05, batch_size=4, max_iter=6, adam=True, average=True),
    SGD(0.05, batch_size=4, max_iter=6, validation=0.2),
    SGD(batch_size=4, momentum=0.5),
    GD(0.1, max_iter=6),
]


class Squares:
    def __init__(self, rows=slice(None)):
        self.X, self.y = X[rows], y[rows]
        self.n_rows = len(self.y)

    def value(self, b):
        return np.mean((self.X @ b - self.y) ** 2) / 2

    def gradient(self, b):
        return self.batch_gradient(b, slice(None))

    def batch_gradient(self, b, rows):
        return self.X[rows].T @ (self.X[rows] @ b - self.y[rows]) / len(self.y[rows])

    def subset(self, rows):
        return Squares(rows)


def fit(solver):
    return bf.fit(L.LinearRegression(sd=1, intercept=False), P.Flat(), y, X=X, solver=solver)


@pytest.mark.parametrize("solver", SOLVERS, ids=range(len(SOLVERS)))
def test_keeping_the_path_changes_no_result(solver):
    plain = minimize(Squares(), [0, 0], solver=solver)
    kept = minimize(Squares(), [0, 0], solver=solver.with_whole_path())
    assert_array_equal(kept.x, plain.x)
    assert (kept.status, kept.n_iter) == (plain.status, plain.n_iter)
    assert_array_equal(kept.history["cost"].dropna(), plain.history["cost"])
    assert len(plain.steps) == plain.n_iter + 1 and not solver.keeps_batches


def test_the_picture_has_every_update_of_the_textbook():
    shuffler, b = np.random.default_rng(0), np.zeros(2)
    expected = [b]
    for _ in range(6):
        for rows in np.split(shuffler.permutation(30), range(4, 30, 4)):
            b = b - 0.05 * Squares().batch_gradient(b, rows)
            expected.append(b)
    batches, epochs = bf.plots.descent(fit(SOLVERS[0])).lines[:2]
    assert_allclose(batches.get_xydata(), expected, atol=1e-12)
    assert_allclose(epochs.get_xydata(), expected[::8], atol=1e-12)


def test_a_scaled_descent_is_drawn_in_the_datas_units():
    lasso = bf.fit(L.LinearRegression(sd=1), P.Laplace(scale=1), y, X=X + 5, solver=SGD())
    batches = bf.plots.descent(lasso).lines[0]
    assert_allclose(batches.get_xydata()[-1], lasso.map[1:], atol=1e-6)


def test_a_long_path_is_thinned():
    trail = Trail(size=1)
    for number in range(300_000):
        trail.add(number)
    kept = [step.x for step in trail.take(iteration=1)]
    assert kept[:UNTHINNED] == list(range(UNTHINNED)) and kept[-1] == 299_999
    assert len(kept) <= 2 * UNTHINNED and not trail.take(iteration=2)
    assert Trail(size=10**5).unthinned * 10**5 <= MOST_NUMBERS
