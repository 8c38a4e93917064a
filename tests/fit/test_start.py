"""`start=` says where a search begins, for any model, and stays with the fit."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD, Newton
from bayesfit.parameters import POSITIVE, SCALE, Parameter

rng = np.random.default_rng(0)
x = rng.normal(3, 1, 40)
y = 0.5 * x - 1 + rng.normal(size=40)
counts = rng.poisson(np.exp(0.3 * x))
X = {"x": x}
START = {"intercept": 0.25, "x": -0.5}


class Scatter(bf.families.Family):
    auxiliary = (Parameter("sd", SCALE),)
    log_concave = True

    def logpdf(self, y, eta, sd):
        return -(((y - eta) / sd) ** 2) / 2 - np.log(sd)


class Gumbel(L.Likelihood):
    parameters = (Parameter("loc"), Parameter("scale", SCALE, auxiliary=True))

    def logpdf(self, y, loc, scale):
        z = (y - loc) / scale
        return -z - np.exp(-z) - np.log(scale)


def decay(x, a, k):
    return a * np.exp(-k * x)


REGRESSIONS = {
    "ridge": (L.LinearRegression(sd=1), P.Gaussian(sd=1), y),
    "lasso": (L.LinearRegression(), P.Laplace(scale=1), y),
    "logistic": (L.LogisticRegression(), P.Gaussian(sd=1), y > 0),
    "flat logistic": (L.LogisticRegression(), P.Flat(), y > 0),
    "Poisson": (L.PoissonRegression(), P.Laplace(scale=1), counts),
    "hinge": (L.FromLoss(losses.Hinge()), P.Gaussian(sd=1), y + x > 3.5),
    "heavy tails": (L.LogisticRegression(), P.StudentT(3, scale=1), y > 0),
    "own family": (L.Regression(Scatter()), P.Gaussian(sd=1), y),
}


def first_iterate(fit):
    return fit.diagnostics.map.history.iloc[0]


def logistic(rows=slice(None), **options):
    model = L.LogisticRegression(), P.Gaussian(sd=1), y[rows] > 0
    return bf.fit(*model, X={"x": x[rows]}, solver=GD(keep_iterates=True), **options)


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
@pytest.mark.parametrize("name", REGRESSIONS)
@pytest.mark.parametrize("kind", [GD, SGD, Newton, lambda **options: GD(0.01, **options)])
def test_a_solvers_history_begins_at_the_start(kind, name):
    solver = kind(keep_iterates=True, max_iter=3)
    fit = bf.fit(*REGRESSIONS[name], X=X, solver=solver, start=START)
    assert_allclose(first_iterate(fit)[list(START)], list(START.values()))


def test_it_does_so_for_a_proportion_a_curve_and_a_users_likelihood():
    solver = GD(keep_iterates=True)
    coin = bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 1, 0], solver=solver, start={"p": 0.1})
    assert_allclose([first_iterate(coin)["p"], coin.map["p"]], [0.1, 0.6], rtol=1e-6)
    own = bf.fit(Gumbel(), P.Flat(), y, solver=solver, start={"scale": 2})
    assert_allclose(first_iterate(own)["scale"], 2)
    assert_allclose(own.map, stats.gumbel_r.fit(y), rtol=1e-6)
    likelihood = L.NonlinearRegression(decay, {"a": 1, "k": 1}, sd=1)
    curve = bf.fit(likelihood, P.Flat(), [8, 4, 2, 1], X=range(4), solver=solver, start={"a": 6})
    assert_allclose(first_iterate(curve)[["a", "k"]], [6, 1])


def test_the_default_solver_takes_no_step_from_the_answer():
    model = REGRESSIONS["logistic"]
    usual = bf.fit(*model, X=X)
    assert bf.fit(*model, X=X, start=usual.map).diagnostics.map.n_iter == 0
    assert usual.diagnostics.map.n_iter > 2


@pytest.mark.parametrize("size", [30, -1e4, 1e12, -1e300])
@pytest.mark.parametrize("solver", [None, Newton()])
@pytest.mark.parametrize("name", REGRESSIONS)
def test_an_absurd_start_does_not_spoil_the_answer(name, solver, size):
    usual = bf.fit(*REGRESSIONS[name], X=X)
    fit = bf.fit(*REGRESSIONS[name], X=X, solver=solver, start={"x": size})
    assert_allclose(fit.map, usual.map, rtol=1e-6)
    assert fit.diagnostics.map.status in ("converged", "exact")


@pytest.mark.parametrize("size", [1e-200, 1e-9, 1e9, 1e20])
def test_nor_does_an_absurd_scale(size):
    own = bf.fit(Gumbel(), P.Flat(), y, start={"scale": size, "loc": 1 / size})
    assert_allclose(own.mle, stats.gumbel_r.fit(y), rtol=1e-6)
    family = REGRESSIONS["own family"]
    assert_allclose(bf.fit(*family, X=X, start={"sd": size}).map, bf.fit(*family, X=X).map, 1e-6)
    rate = bf.fit(L.Poisson(), P.Gamma(2, rate=1), [3, 5], solver=Newton(), start={"rate": size})
    assert_allclose(rate.map, 3, rtol=1e-6)


def test_a_closed_form_ignores_it():
    fit = bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 1, 0], start={"p": 0.999})
    assert fit.map["p"] == 0.6 and fit.diagnostics.map.status == "exact"


def test_it_rescues_a_curves_own_start():
    likelihood = L.NonlinearRegression(lambda x, a, c: a * np.log(x - c), {"a": 1, "c": 2}, sd=1)
    rows = {"y": 2 * np.log([1, 2, 3, 4]), "X": [1.5, 2.5, 3.5, 4.5]}
    with pytest.raises(bf.ModelError, match=r"no number for the row with x = 1\.5"):
        bf.fit(likelihood, P.Flat(), **rows)
    fit = bf.fit(likelihood, P.Flat(), **rows, start={"c": 0})
    assert_allclose(fit.mle, [2, 0.5])
    assert_allclose(fit.update([2 * np.log(0.5)], X=[1]).mle, [2, 0.5])


def test_it_rescues_a_parameters_own_start():
    class Capped(L.Likelihood):
        parameters = (Parameter("top", POSITIVE, start=1),)

        def logpdf(self, y, top):
            return np.log(6 * y * (top - y) / top**3)

    class Bounded(bf.families.Family):
        auxiliary = (Parameter("reach", SCALE, start=1e-6),)

        def logpdf(self, y, eta, reach):
            return np.log(15 / 16 / reach) + 2 * np.log(1 - ((y - eta) / reach) ** 2)

    with pytest.raises(bf.ModelError, match="start="):
        _ = bf.fit(Capped(), P.Flat(), [2, 2]).mle
    assert_allclose(bf.fit(Capped(), P.Flat(), [2, 2], start={"top": 9}).mle, 3, rtol=1e-6)
    model = L.Regression(Bounded()), P.Flat(), [-1, 1, -1, 1]
    found = bf.fit(*model, X=[0, 0, 1, 1], start={"reach": 9}).mle
    assert_allclose(found, [0, 0, np.sqrt(5)], atol=1e-6)


def test_it_stays_with_the_fit(tmp_path):
    first, second = logistic(slice(20), start=START), logistic(slice(20, None))
    first.save(tmp_path / "fit.json", include_rows=True)
    for fit in (
        first.update(y[20:] > 0, X={"x": x[20:]}),
        first.merge(second),
        second.merge(first),
        first.with_prior(P.Laplace(scale=1)),
        pickle.loads(pickle.dumps(first)),
        bf.load(tmp_path / "fit.json"),
    ):
        assert_allclose(first_iterate(fit)[list(START)], list(START.values()))
    history = logistic(by=np.arange(40) % 2, start=START).diagnostics.map.history
    assert_allclose(history.xs(0, level="iteration")[list(START)], [list(START.values())] * 2)


def test_a_new_prior_may_rule_the_start_out(tmp_path):
    prior = P.from_scipy(stats.expon())
    model = L.LogisticRegression(), P.Gaussian(sd=1), y > 0
    bf.fit(*model, X=X, start=START).with_prior(prior).save(tmp_path / "f", include_rows=True)
    assert_allclose(bf.load(tmp_path / "f").map, bf.fit(*model, X=X).with_prior(prior).map, 1e-6)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ([1, 2], "by name"),
        ({"z": 1}, "start names 'z'"),
        ({"x": np.nan}, "finite"),
        ({"x": "1"}, "finite"),
        ({"x": [1, 2]}, "one number"),
        ({"noise_variance": -1}, "between 0 and inf"),
    ],
)
def test_a_bad_start_is_refused(start, cause):
    with pytest.raises(bf.ModelError, match=cause):
        bf.fit(L.LinearRegression(), P.Flat(), y, X=X, start=start)


@pytest.mark.parametrize(
    ("old", "new"), [("0.125", '"a"'), ("0.125", "-3"), ("0.125", "null"), ('"p"', '"q"')]
)
def test_a_damaged_start_is_refused(old, new, tmp_path):
    path = tmp_path / "fit.json"
    bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 0], start={"p": 0.125}).save(path)
    document = json.loads(path.read_text())
    document["start"] = json.loads(json.dumps(document["start"]).replace(old, new))
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"fit\.json is damaged.*start"):
        bf.load(path)
