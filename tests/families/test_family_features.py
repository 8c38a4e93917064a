"""The solvers, tuning, prediction and the ways of giving data, with each of the newer families."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from families.cases import CLASSES, NEW, each
from numpy.testing import assert_allclose
from scipy import optimize

import bayesfit as bf
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD

ROWS = 90
RIDGE = P.Gaussian(sd=1)


def sample(case):
    """Of its three columns, the last has no effect."""
    return case.simulate(ROWS, 3)


def assert_same(found, expected, tolerance=1e-7):
    assert found.index.tolist() == expected.index.tolist()
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@cache
def fitted(name):
    """Shared between tests, since its posterior takes the longest to find."""
    return NEW[name].fit(RIDGE, sample(NEW[name]))


@pytest.mark.parametrize("name", NEW)
@pytest.mark.parametrize("solver", [GD(), SGD()], ids=["GD", "SGD"])
def test_descent_reaches_the_default_solvers_map(name, solver):
    fit = NEW[name].fit(RIDGE, sample(NEW[name]), solver=solver)
    assert_same(fit.map, fitted(name).map, 1e-5)
    assert fit.diagnostics.map.method != fitted(name).diagnostics.map.method


@each(NEW)
def test_a_laplace_prior_gives_exact_zeros_at_scipys_optimum(case):
    """SciPy gets each slope as the difference of two parts that cannot be negative."""
    data, scale = sample(case), 0.15
    data["x2"] /= 5  # so that its chance pull is weaker than the prior's in every family
    flat = {name: P.Flat() for name in case.auxiliary}
    found = case.fit(P.ByName(flat, default=P.Laplace(scale=scale)), data).map
    is_slope = found.index.str.startswith("x")

    def parameters(point):
        values = point[3:].copy()
        values[is_slope] -= point[:3]
        return values

    def cost(point):
        penalty = (point[:3].sum() + point[3:][is_slope].sum()) / scale
        return penalty - case.log_likelihood(parameters(point), data)

    is_positive = found.index.isin(case.auxiliary) & case.intercept
    lowest = np.select([is_slope, is_positive], [0, 0.05], -np.inf)
    best = optimize.minimize(
        lambda point: cost(point) / ROWS,
        np.concatenate([np.zeros(3), case.truth([0, 0, 0])]),
        method="SLSQP",
        jac="3-point",
        bounds=optimize.Bounds(np.concatenate([np.zeros(3), lowest])),
        options={"ftol": 1e-15, "maxiter": 300},
    )
    assert_allclose(found, parameters(best.x), rtol=1e-5, atol=1e-5)
    assert found["x2"] == 0
    assert found["x0"] > 0


@each(NEW)
def test_tuning_scores_are_scipys_log_likelihood_of_the_rows_held_out(case):
    data, folds, grid = sample(case), np.arange(ROWS) % 2, [1.0, 1000.0]
    tuning = bf.tune(case.likelihood, RIDGE, **case.arguments(data), folds=folds, grid=grid)
    expected = []
    for strength in grid:
        prior = P.Gaussian(sd=(strength / 2) ** -0.5)  # a fold's share of the rows is a half
        maps = [case.fit(prior, data[folds != k]).map.to_numpy() for k in (0, 1)]
        held_out = [case.log_likelihood(maps[k], data[folds == k]) for k in (0, 1)]
        expected.append(-sum(held_out) / ROWS)
    assert_allclose(tuning.scores.loc[grid, "score"], expected, rtol=1e-6)
    assert_same(tuning.fit.map, case.fit(RIDGE, data).map)


def mean_of(case, rows):
    return rows.p if case.has_classes else rows.mean()


@pytest.mark.parametrize("name", NEW)
@pytest.mark.parametrize("using", ["mle", "map"])
def test_a_prediction_is_scipys_mean_at_the_estimate(name, using):
    case, fit = NEW[name], fitted(name)
    new = case.simulate(4, 3, seed=1).drop(columns=["y", "censored"], errors="ignore")
    expected = mean_of(case, case.rows(getattr(fit, using).to_numpy(), new))
    assert_allclose(fit.predict(data=new, using=using), expected, rtol=1e-10)


@pytest.mark.parametrize("name", NEW)
def test_the_predictive_is_scipys_distribution_averaged_over_the_posterior(name):
    case, fit, n = NEW[name], fitted(name), 4000
    new = case.simulate(4, 3, seed=1)
    new["x0"] *= 3  # far out, where the coefficients' uncertainty shows
    y = case.rows(fit.map.to_numpy(), new).rvs(random_state=np.random.default_rng(0))
    rows = case.rows(fit.posterior.sample(n, seed=0).to_numpy().T[..., None], new)
    predictive = fit.predictive(data=new.drop(columns=["y", "censored"], errors="ignore"))

    def assert_is_average(found, by_draw):
        error = by_draw.std(0) * np.sqrt(2 / n)  # both sides are averages of draws
        assert (abs(np.asarray(found) - by_draw.mean(0)) <= 4 * error + 1e-12).all()

    if case.has_classes:
        assert_is_average(np.reshape(predictive.mean(), (len(new), len(CLASSES))), rows.p)
        return
    log_density = predictive.logpmf(y) if case.discrete else predictive.logpdf(y)
    assert_is_average(np.exp(log_density), np.exp(case.log_density(rows, y)))
    assert_is_average(predictive.cdf(y), rows.cdf(y))


@pytest.mark.parametrize("name", NEW)
def test_an_update_is_one_fit_of_all_the_rows(name):
    data = sample(NEW[name])
    first = NEW[name].fit(RIDGE, data[:40])
    assert not np.allclose(first.map, fitted(name).map, atol=1e-3)
    updated = first.update(data=data[40:])
    assert_same(updated.map, fitted(name).map)
    assert_same(updated.mle, fitted(name).mle)


@pytest.mark.parametrize("name", NEW)
def test_dask_gives_the_fit_that_pandas_does(name):
    dd = pytest.importorskip("dask.dataframe")
    fit = NEW[name].fit(RIDGE, dd.from_pandas(sample(NEW[name]), npartitions=3))
    assert_same(fit.map, fitted(name).map)
    assert fit.log_likelihood() == pytest.approx(fitted(name).log_likelihood(), abs=1e-8)


@pytest.mark.parametrize("name", NEW)
def test_a_saved_fit_has_the_same_summary_and_predictions(name, tmp_path):
    fit, new = fitted(name), NEW[name].simulate(4, 3, seed=1)
    fit.save(tmp_path / "fit.json", include_rows=True)
    loaded = bf.load(tmp_path / "fit.json")
    assert loaded.likelihood == fit.likelihood
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), rtol=1e-9)
    assert_allclose(loaded.predict(data=new), fit.predict(data=new), rtol=1e-9)


@each(NEW)
def test_groups_of_by_are_separate_fits(case):
    parts = {"a": case.simulate(50, seed=0), "b": case.simulate(70, seed=2)}
    data = pd.concat([part.assign(group=key) for key, part in parts.items()], ignore_index=True)
    together = case.fit(RIDGE, data.sample(frac=1, random_state=0), by="group")
    apart = {key: case.fit(RIDGE, part) for key, part in parts.items()}
    for key, fit in apart.items():
        assert_same(together.map[key], fit.map)
        assert_same(together.mle[key], fit.mle)
    expected = sum(fit.log_likelihood() for fit in apart.values())
    assert together.log_likelihood() == pytest.approx(expected, abs=1e-8)
