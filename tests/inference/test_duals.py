"""Conjugate gradients must give a wide X's Gibbs sampler the draws that a direct solve gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._inference.posterior import duals


@pytest.mark.parametrize("tail", [0.5, 8.0], ids=["alike", "wild"])
@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e3])
def test_a_draw_is_that_of_the_normal_equations(tail, unit, monkeypatch):
    rng = np.random.default_rng(0)
    X = unit * rng.standard_normal((60, 400))
    solver, direct_sweeps = duals.Duals(X), []
    directly = solver._directly
    monkeypatch.setattr(solver, "_directly", lambda *own: direct_sweeps.append(1) or directly(*own))
    for _ in range(3):
        ratios = np.minimum(rng.lognormal(-4, tail, (4, 400)), 1e4) / unit**2
        r = rng.standard_normal((4, 60))
        for ratio, residual, u in zip(ratios, r, solver.solve(ratios, r)):
            # The ridge estimate, in coordinates where the prior is a standard normal.
            design = np.vstack([X * np.sqrt(ratio), np.eye(400)])
            expected = np.linalg.lstsq(design, np.append(residual, np.zeros(400)))[0]
            error = np.sqrt(ratio) * (u @ X) - expected
            assert np.linalg.norm(design @ error) < duals.RESIDUAL  # in posterior sds
    assert len(direct_sweeps) == (3 if tail > 1 else 0)


@pytest.mark.slow
def test_the_posterior_is_the_same_either_way(monkeypatch):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((50, 120))
    y = X[:, :3] @ [2, -1, 1] + rng.standard_normal(50)

    def summary():
        return bf.fit(L.LinearRegression(sd=1), P.Laplace(scale=0.1), y, X=X).summary()

    found = summary()
    monkeypatch.setattr(duals, "LEAST_STEPS", np.inf)
    expected = summary()
    assert not found.equals(expected)
    for column in ("mean", "sd"):
        assert_allclose((found[column] - expected[column]) / expected["sd"], 0, atol=0.1)
