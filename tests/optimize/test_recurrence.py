"""SGD on tiny batches works a block of rows at a time, and must make the textbook's iterates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._model.conditional import Conditional
from bayesfit.optimize import SGD, _recurrence

pytestmark = pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")

ROWS = 1111
MEANS = {"linear": lambda eta: eta, "logistic": special.expit, "Poisson": np.exp}
LIKELIHOODS = {
    "linear": L.LinearRegression(sd=1),
    "logistic": L.LogisticRegression(),
    "Poisson": L.PoissonRegression(),
}


def problem(name, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(0.3, 1, (ROWS, 4))
    mean = MEANS[name](X @ [0.4, -0.3, 0, 0.2])
    draw = {"linear": rng.normal, "logistic": lambda p: rng.binomial(1, p), "Poisson": rng.poisson}
    return X, draw[name](mean)


def by_the_book(name, X, y, rate, batch_size, epochs, l1=0.0):
    """Every iterate, under a Gaussian(0.5, sd=0.1) prior on the slopes, or else a lasso."""
    design, is_slope = np.column_stack([np.ones(len(X)), X]), np.arange(5) > 0
    rng, w, iterates = np.random.default_rng(0), np.zeros(5), []
    for _ in range(epochs):
        order = rng.permutation(len(y))
        for start in range(0, len(y), batch_size):
            rows = order[start : start + batch_size]
            gradient = (MEANS[name](design[rows] @ w) - y[rows]) @ design[rows] / len(rows)
            if not l1:
                gradient += is_slope * (w - 0.5) / 0.1**2 / len(y)
            w = w - rate * gradient
            w = np.sign(w) * np.maximum(abs(w) - is_slope * rate * l1 / len(y), 0)
            iterates.append(w)
    return np.array(iterates)


@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("batch_size", [1, 3, 16, 40])
@pytest.mark.parametrize("rate", [0.001, 0.03])
def test_the_iterates_are_the_textbooks(name, batch_size, rate):
    X, y = problem(name)
    iterates = by_the_book(name, X, y, rate, batch_size, epochs=2)

    def found(**options):
        solver = SGD(rate, batch_size=batch_size, max_iter=2, **options)
        return bf.fit(LIKELIHOODS[name], P.Gaussian(0.5, sd=0.1), y, X=X, solver=solver).map

    assert_allclose(found(), iterates[-1], rtol=0, atol=1e-12)
    weights = np.arange(1, len(iterates) + 1)
    assert_allclose(found(average=True), weights @ iterates / weights.sum(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("batch_size", [1, 5])
def test_so_they_are_under_a_lasso(name, batch_size):
    X, y = problem(name)
    solver = SGD(0.01, batch_size=batch_size, max_iter=1)
    found = bf.fit(LIKELIHOODS[name], P.Laplace(scale=0.02), y, X=X, solver=solver).map
    expected = by_the_book(name, X, y, 0.01, batch_size, epochs=1, l1=50)[-1]
    assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_sweeps_that_overflow_are_left_to_the_loop(monkeypatch):
    X, y = problem("Poisson")
    outcomes, by_sweeps = [], _recurrence.Recurrence._by_sweeps

    def recorded(*arguments):
        outcomes.append(by_sweeps(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(_recurrence.Recurrence, "_by_sweeps", recorded)
    solver = SGD(0.0015, batch_size=1, max_iter=1)
    found = bf.fit(L.PoissonRegression(), P.Gaussian(0.5, sd=0.1), y + 50, X=X, solver=solver).map
    assert any(outcome is None for outcome in outcomes)
    assert_allclose(found, by_the_book("Poisson", X, y + 50, 0.0015, 1, 1)[-1], atol=1e-9)


SOLVERS = {
    "variance reduced": SGD(batch_size=1, max_iter=4),
    "in batches": SGD(batch_size=7, max_iter=4, average=True),
    "scheduled": SGD(0.02, batch_size=2, max_iter=3, schedule="inverse", validation=0.2),
    "momentum": SGD(0.002, batch_size=1, max_iter=1, momentum=0.5),
}
MODELS = {
    "trials": (L.LogisticRegression(), P.Gaussian(sd=1), {"trials": 3}),
    "probit": (L.LogisticRegression(link="probit"), P.Weak(), {}),
    "cloglog": (L.LogisticRegression(link="cloglog"), P.StudentT(4, scale=1), {}),
    "weights": (L.LinearRegression(sd=2), P.Flat(), {"frequency": 1 + np.arange(ROWS) % 3}),
    "Huber": (L.FromLoss(bf.losses.Huber(0.5)), P.Gaussian(sd=1), {}),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", MODELS)
def test_gathered_rows_descend_as_any_objective_does(model, solver, monkeypatch):
    likelihood, prior, inputs = MODELS[model]
    X, y = problem("logistic", seed=1)
    X = sparse.csr_array(X) if model == "trials" else X

    def history():
        fit = bf.fit(likelihood, prior, y, X=X, solver=SOLVERS[solver], **inputs)
        return np.append(fit.diagnostics.map.history["cost"], fit.map)

    found = history()
    monkeypatch.setattr(Conditional, "linear_rows", None)
    assert_allclose(found, history(), rtol=0, atol=1e-9)
