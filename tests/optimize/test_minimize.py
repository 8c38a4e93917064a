"""The solvers on plain functions."""

import io
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls, rosen, rosen_der, rosen_hess

import bayesfit as bf
from bayesfit import _progress
from bayesfit.optimize import GD, L1, SGD, Newton, minimize

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 3))
Y = X @ [1, -2, 0] + rng.normal(0, 0.3, 50)
BEST = np.linalg.lstsq(X, Y)[0]


@dataclass
class Squares:
    """Half the mean squared residual. It records the batches that it is asked for."""

    X: np.ndarray
    y: np.ndarray
    batches: list = field(default_factory=list)

    @property
    def n_rows(self):
        return len(self.y)

    def value(self, w):
        return np.mean((self.X @ w - self.y) ** 2) / 2

    def gradient(self, w):
        return self.X.T @ (self.X @ w - self.y) / len(self.y)

    def batch_gradient(self, w, rows):
        self.batches.append(rows)
        return self.subset(rows).gradient(w)

    def subset(self, rows):
        return Squares(self.X[rows], self.y[rows])


@pytest.mark.parametrize("solver", [None, GD(), Newton()])
@pytest.mark.parametrize("hessian", [None, rosen_hess])
def test_rosenbrocks_valley(solver, hessian):
    result = minimize(rosen, [-1.2, 1], gradient=rosen_der, hessian=hessian, solver=solver)
    assert result.converged
    assert_allclose(result.x, 1, atol=1e-6)


@pytest.mark.parametrize("solver", [GD(), SGD(batch_size=10), Newton()])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_units_do_not_change_the_answer(solver, unit):
    scales = np.array([1e-4, 1, 1e5])
    result = minimize(Squares(X * scales, Y * unit), np.zeros(3), solver=solver)
    assert result.converged
    assert_allclose(result.x * scales / unit, BEST, atol=1e-7)


def test_gd_with_a_rate_is_the_textbook_update():
    objective = Squares(X, Y)
    w = np.zeros(3)
    expected = []
    for _ in range(21):
        expected.append(w)
        w = w - 0.1 * objective.gradient(w)
    result = minimize(objective, np.zeros(3), solver=GD(0.1, max_iter=20, keep_iterates=True))
    assert (result.status, result.n_iter) == ("max_iter", 20)
    assert_array_equal(result.history[["x0", "x1", "x2"]], expected)
    assert_allclose(result.history["cost"], [objective.value(w) for w in expected])
    assert_allclose(
        result.history["gradient_norm"], [np.linalg.norm(objective.gradient(w)) for w in expected]
    )


def test_gd_stops_on_the_gradient_or_the_step_as_chosen():
    by_gradient = minimize(Squares(X, Y), np.zeros(3), solver=GD(0.1, tol=1e-3)).history
    assert by_gradient.gradient_norm.iloc[-1] <= 1e-3 < by_gradient.gradient_norm.iloc[-2]
    by_step = minimize(
        Squares(X, Y), np.zeros(3), solver=GD(0.1, tol=1e-3, stop="step", keep_iterates=True)
    )
    lengths = np.linalg.norm(by_step.history[["x0", "x1", "x2"]].diff(), axis=1)
    assert lengths[-1] <= 1e-3 < lengths[-2]


@pytest.mark.parametrize("max_iter", [5, 5000])
def test_divergence_is_never_an_estimate(max_iter):
    result = minimize(Squares(X, Y), np.zeros(3), solver=GD(3.0, max_iter=max_iter))
    assert result.status == "diverged" and np.isnan(result.x).all()


@pytest.mark.parametrize("solver", [GD(), Newton()])
def test_a_cost_without_a_floor_does_not_converge(solver):
    result = minimize(lambda x: -x[0], [0.0], gradient=lambda x: [-1.0], solver=solver)
    assert not result.converged


@pytest.mark.parametrize("size", [1, 16, 50, 80])
def test_sgd_visits_every_row_once_an_epoch_in_a_fresh_order(size):
    objective = Squares(X, Y)
    result = minimize(objective, np.zeros(3), solver=SGD(0.02, batch_size=size, max_iter=2))
    batches = list(objective.batches)
    first, second = np.concatenate(batches).reshape(2, 50)
    assert sorted(first) == sorted(second) == list(range(50)) and list(first) != list(second)
    assert len(batches[-1]) == (50 % size or size)
    w = np.zeros(3)
    for rows in batches:
        w = w - 0.02 * X[rows].T @ (X[rows] @ w - Y[rows]) / len(rows)
    assert_allclose(result.x, w, rtol=1e-12)


def test_momentum_and_adam_follow_their_textbook_updates():
    gradient = Squares(X, Y).gradient
    heavy, velocity, adam, first, second = np.zeros((5, 3))
    for t in range(1, 6):
        velocity = 0.8 * velocity + gradient(heavy)
        heavy = heavy - 0.1 * velocity
        first = 0.9 * first + 0.1 * gradient(adam)
        second = 0.999 * second + 0.001 * gradient(adam) ** 2
        adam = adam - 0.1 * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
    for options, expected in [({"momentum": 0.8}, heavy), ({"adam": True}, adam)]:
        result = minimize(
            Squares(X, Y), np.zeros(3), solver=SGD(0.1, batch_size=50, max_iter=5, **options)
        )
        assert_allclose(result.x, expected, rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "inverse", "decay": 1},
        {"schedule": "sqrt", "decay": 20},
        {"schedule": "exponential"},
        {"average": True},
    ],
)
def test_decay_and_averaging_calm_the_noise_of_a_constant_rate(options):
    def error(**options):
        solver = SGD(0.1, batch_size=2, max_iter=40, **options)
        runs = [minimize(Squares(X, Y), np.zeros(3), solver=solver, seed=s) for s in range(4)]
        return np.mean([np.linalg.norm(run.x - BEST) for run in runs])

    assert error(**options) < error() / 3


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 1}, {"momentum": 0.9}, {"adam": True}, {"average": True}]
)
def test_sgd_without_a_rate_reaches_the_minimum_with_exact_zeros(options):
    exact = minimize(Squares(X, Y), np.zeros(3), penalty=L1(0.2), solver=Newton())
    result = minimize(Squares(X, Y), np.zeros(3), penalty=L1(0.2), solver=SGD(**options))
    assert result.converged and exact.x[2] == 0
    assert_allclose(result.x, exact.x, rtol=1e-7)


def test_early_stopping_returns_the_best_epoch():
    noise = np.random.default_rng(1).normal(size=(40, 31))
    solver = SGD(0.05, validation=0.25, patience=3, keep_iterates=True)
    result = minimize(Squares(noise[:, 1:], noise[:, 0] + noise[:, 1]), np.zeros(30), solver=solver)
    best = result.history["validation"].idxmin()
    assert result.status == "early_stopped" and result.n_iter == best + 3
    assert_array_equal(result.x, result.history.loc[best, "x0":])


def test_the_seed_alone_decides_the_shuffling():
    def run(seed):
        solver = SGD(0.1, batch_size=5, max_iter=2)
        return minimize(Squares(X, Y), np.zeros(3), solver=solver, seed=seed).x

    assert_array_equal(run(1), run(1))
    assert (run(1) != run(2)).all()


def test_a_callback_sees_each_step_and_can_stop():
    seen = []

    def stop_at_the_third(step):
        seen.append(step.iteration)
        return step.iteration == 3

    solver = GD(0.1, callback=stop_at_the_third)
    assert minimize(Squares(X, Y), np.zeros(3), solver=solver).status == "stopped"
    assert seen == [0, 1, 2, 3]


@pytest.mark.parametrize("solver", [GD(), Newton()])
def test_bounds_are_kept(solver):
    result = minimize(Squares(X, Y), np.ones(3), penalty=L1(0, lower=0), solver=solver)
    assert_allclose(result.x, nnls(X, Y)[0], rtol=1e-8)


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_shows_only_in_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    minimize(Squares(X, Y), np.zeros(3))
    assert not stream.getvalue()
    monkeypatch.setattr(_progress, "DELAY", -1)
    minimize(Squares(X, Y), np.zeros(3))
    assert ("GD" in stream.getvalue()) == terminal


@pytest.mark.parametrize(
    "call",
    [
        lambda: GD(0),
        lambda: GD(stop="never"),
        lambda: SGD(batch_size=0),
        lambda: SGD(momentum=1),
        lambda: SGD(schedule="fast"),
        lambda: Newton(max_iter=-1),
        lambda: minimize(rosen, [0, 0]),
        lambda: minimize(rosen, [0, 0], gradient=rosen_der, solver=SGD()),
    ],
)
def test_bad_options_are_refused(call):
    with pytest.raises(bf.ModelError, match=r"must be|needs"):
        call()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (GD, {}),
        (GD, {"learning_rate": 0.1}),
        (SGD, {"learning_rate": 0.05, "validation": 0.25, "patience": 2}),
        (Newton, {}),
    ],
)
def test_a_subclass_of_a_solver_behaves_as_its_parent(kind, options):
    class Own(kind):
        pass

    own = minimize(Squares(X, Y), np.zeros(3), solver=Own(**options))
    parent = minimize(Squares(X, Y), np.zeros(3), solver=kind(**options))
    assert own.status == parent.status
    assert_array_equal(own.history, parent.history)


@pytest.mark.parametrize("n_rows", [50, 20_000])
def test_newton_reports_a_cost_of_nan_as_diverged_however_many_rows(n_rows):
    objective = Squares(np.ones((n_rows, 8)), np.full(n_rows, np.nan))
    assert minimize(objective, np.zeros(8), solver=Newton()).status == "diverged"


def test_a_long_run_needs_no_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr(_progress, "DELAY", -1)
    assert minimize(Squares(X, Y), np.zeros(3)).converged
