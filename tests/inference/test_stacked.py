"""Many small groups advance together, and each must get what a fit of it alone gets."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._estimation import conflict
from bayesfit._inference import routes

pytestmark = pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")

GROUPS = 10


def rows(seed=0, offset=0.0):
    """Groups of unequal sizes, in no order."""
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.repeat(np.arange(GROUPS), rng.integers(25, 90, GROUPS)))
    a, b = rng.standard_normal((2, len(g)))
    eta = rng.normal(0, 0.5, GROUPS)[g] + 0.7 * a
    n = rng.integers(1, 6, len(g))
    return pd.DataFrame(
        {
            "g": [f"shop {own}" for own in g],
            "a": a + offset,
            "b": 100 * b,
            "n": n,
            "y": eta + rng.standard_normal(len(g)),
            "sold": 1 * (rng.logistic(eta) > 0),
            "of_n": rng.binomial(n, special.expit(eta)),
            "events": rng.poisson(n * np.exp(eta)),
        }
    )


SLOPES = {"X": ["a", "b"]}
REGRESSIONS = {
    "logistic": (L.LogisticRegression(), "sold", SLOPES),
    "binomial": (L.LogisticRegression(), "of_n", SLOPES | {"trials": "n"}),
    "probit": (L.LogisticRegression(link="probit"), "sold", SLOPES),
    "cloglog": (L.LogisticRegression(link="cloglog"), "sold", SLOPES),
    "Poisson": (L.PoissonRegression(), "events", SLOPES | {"exposure": "n"}),
    "no intercept": (L.PoissonRegression(intercept=False), "events", SLOPES),
    "linear": (L.LinearRegression(sd=1.5), "y", SLOPES),
}
PRIORS = {
    "flat": P.Flat(),
    "ridge": P.Gaussian(0.2, sd=0.5),
    "weak": P.Weak(),
    "lasso": P.Laplace(scale=0.1),
    "elastic net": P.Standardized(P.ElasticNet(scale=0.2, sd=1)),
    "on the intercept": P.ByName({"a": P.Gaussian(sd=2)}, P.Laplace(0.1, scale=0.3)),
    "kinked intercept": P.ByName({"intercept": P.Laplace(scale=0.2)}, P.Gaussian(sd=1)),
}


def only_one_by_one(monkeypatch):
    for name in ("MAP_ROUTES", "POSTERIOR_ROUTES"):
        kept = tuple(own for own in getattr(routes, name) if "stacked" not in own.name)
        monkeypatch.setattr(routes, name, kept)


def forbid_one_by_one(monkeypatch):
    for name in ("MAP_ROUTES", "POSTERIOR_ROUTES"):
        kept = tuple(own for own in getattr(routes, name) if own.all_groups)
        monkeypatch.setattr(routes, name, kept)


def both_ways(monkeypatch, result, all_are_plain=True):
    with monkeypatch.context() as patch:
        if all_are_plain:
            forbid_one_by_one(patch)
        stacked = result()
    only_one_by_one(monkeypatch)
    return stacked, result()


def pairs():
    for model in REGRESSIONS:
        for prior in PRIORS:
            if (model, prior) != ("no intercept", "kinked intercept"):
                yield model, prior


@pytest.mark.parametrize(("model", "prior"), list(pairs()))
def test_the_estimates_are_those_of_each_group_alone(model, prior, monkeypatch):
    likelihood, y, inputs = REGRESSIONS[model]

    def table():
        fit = bf.fit(likelihood, PRIORS[prior], y, by="g", data=rows(), **inputs)
        return fit.summary(posterior=False)

    found, expected = both_ways(monkeypatch, table)
    assert_allclose((found - expected).div(expected["mle_se"], axis=0), 0, atol=1e-6)
    assert ((found["map"] == 0) == (expected["map"] == 0)).all()


def test_a_far_origin_costs_no_digits():
    def estimates(offset):
        model = L.LogisticRegression(), P.Laplace(scale=1), "sold"
        return bf.fit(*model, by="g", data=rows(1, offset), **SLOPES).map.unstack()[["a", "b"]]

    assert_allclose(estimates(1e6), estimates(0), atol=1e-8)


def test_groups_that_are_not_plain_keep_their_notes(monkeypatch):
    data = rows(2)
    data.loc[data.g == "shop 1", "sold"] = 0
    data.loc[data.g == "shop 2", "sold"] = 1 * (data.a > 0)
    data.loc[data.g == "shop 3", "b"] = 2 * data.a
    data.loc[data.g == "shop 4", "b"] = 7.0
    data.loc[data.g == "shop 5", "b"] = data.sold * (data.a > 0.5)
    data.loc[data.index[0], "g"] = "alone"

    def results():
        fit = bf.fit(
            L.LogisticRegression(), P.Laplace(scale=1), "sold", by="g", data=data, **SLOPES
        )
        return fit.summary(posterior=False), fit.notes, fit.predict(data=data, using="mle")

    found, expected = both_ways(monkeypatch, results, all_are_plain=False)
    assert_allclose(found[0], expected[0], rtol=1e-6, atol=1e-9)
    assert found[1] == expected[1]
    assert {"separation", "rank_deficient"} <= {note.code for note in found[1]}
    assert_allclose(found[2], expected[2], atol=1e-7)


def test_the_history_has_each_groups_own_descent():
    fit = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), "events", by="g", data=rows(), **SLOPES)
    own = rows().query("g == 'shop 3'")
    alone = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1), "events", data=own, **SLOPES)
    history = fit.diagnostics.map.history.loc["shop 3"]
    assert (np.diff(history["cost"]) < 1e-12).all() and history["optimality"].iloc[-1] < 1e-9
    assert_allclose(history["cost"].iloc[-1], alone.diagnostics.map.history["cost"].iloc[-1])


@pytest.mark.parametrize(
    ("model", "prior"),
    [("logistic", "weak"), ("binomial", "flat"), ("Poisson", "ridge"), ("linear", "lasso")],
)
def test_the_posteriors_are_those_of_each_group_alone(model, prior, monkeypatch):
    likelihood, y, inputs = REGRESSIONS[model]

    def results():
        fit = bf.fit(likelihood, PRIORS[prior], y, by="g", data=rows(), **inputs)
        return fit.summary(), fit.log_evidence

    (found, evidence), (expected, expected_evidence) = both_ways(monkeypatch, results)
    # In posterior sds: four times the error that two rules may have between them.
    for column, allowed in {"mean": 0.04, "sd": 0.04, "lower": 0.16, "upper": 0.16}.items():
        assert_allclose((found[column] - expected[column]) / expected["sd"], 0, atol=allowed)
    assert_allclose(evidence, expected_evidence, atol=0.03)


ONE_PARAMETER = {
    "Laplace mean": (L.Gaussian(sd=4), P.Laplace(scale=0.3), "y", {}),
    "Cauchy mean": (L.Gaussian(sd=4), P.Cauchy(scale=2), "y", {}),
    "bounded mean": (L.Gaussian(sd=4), P.HalfNormal(sd=1), "y", {}),
    "rate": (L.Poisson(), P.LogNormal(sd=1), "events", {"exposure": "n"}),
    "proportion": (L.Binomial(), P.from_scipy(stats.triang(0.4)), "of_n", {"trials": "n"}),
    "sd": (L.Gaussian(mean=0), P.ByName({"sd": P.HalfCauchy(scale=1)}), "y", {}),
}


@pytest.mark.parametrize("name", ONE_PARAMETER)
@pytest.mark.parametrize("interval", ["equal-tailed", "hdi"])
def test_one_parameter_is_that_of_each_group_alone(name, interval, monkeypatch):
    likelihood, prior, y, inputs = ONE_PARAMETER[name]

    def results():
        fit = bf.fit(likelihood, prior, y, by="g", data=rows(), **inputs)
        return fit.summary(interval=interval), fit.log_evidence, bf.rank_groups(fit)

    for found, expected in zip(*both_ways(monkeypatch, results, name != "bounded mean")):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_a_laplace_mean_agrees_with_scipys_quadrature_in_every_stack():
    y = np.linspace(-30, 30, 300)
    table = bf.fit(L.Gaussian(sd=1), P.Laplace(scale=1), y, by=np.arange(300)).summary()
    assert_allclose(table["map"], np.sign(y) * np.maximum(abs(y) - 1, 0), atol=1e-12)
    for g in (0, 147, 255, 256, 299):

        def mass(upper, power=0, own=y[g]):
            def density(x):
                return x**power * np.exp(abs(own) - (x - own) ** 2 / 2 - abs(x))

            return integrate.quad(density, own - 15, upper, points=[0, own - 2])[0]

        total = mass(y[g] + 15)
        assert_allclose(table["mean"].iloc[g], mass(y[g] + 15, 1) / total, atol=1e-8)
        assert_allclose(mass(table["upper"].iloc[g]) / total, 0.975, atol=1e-8)


def test_an_empty_group_and_a_second_mode_keep_their_notes(monkeypatch):
    y = np.array([0.1, 0.5, -0.3, 4.0, 30, 0.2, 1, -1, 0])
    keys = pd.Categorical(range(9), categories=range(10))

    def results():
        fit = bf.fit(L.Gaussian(sd=1), P.Cauchy(scale=0.05), y, by=keys)
        return fit.summary(), fit.notes

    found, expected = both_ways(monkeypatch, results, all_are_plain=False)
    assert_allclose(found[0], expected[0], atol=1e-7)
    assert found[1] == expected[1]
    assert "no_moment" in {note.code for note in found[1]}


def test_a_groups_draws_and_predictions_come_from_its_own_posterior():
    y = np.arange(12.0)
    fit = bf.fit(L.Gaussian(sd=1), P.Laplace(scale=1), y, by=np.arange(12))
    means = np.ravel(fit.posterior.mean())
    assert_allclose(
        np.asarray(fit.posterior.sample(4000, seed=0)).mean(0).ravel(), means, atol=0.08
    )
    assert_allclose(np.ravel(fit.predictive().mean()), means, atol=1e-8)


@pytest.mark.parametrize("model", ["logistic", "Poisson", "no intercept"])
@pytest.mark.parametrize("prior", [P.Gaussian(sd=0.02), P.Weak(0.05), P.Laplace(scale=0.01)])
def test_the_same_groups_contradict_the_prior(model, prior, monkeypatch):
    likelihood, y, inputs = REGRESSIONS[model]

    def notes():
        return bf.fit(likelihood, prior, y, by="g", data=pd.concat([rows()] * 2), **inputs).notes

    found = notes()
    monkeypatch.setattr(conflict, "cleared_groups", lambda *_: np.zeros(GROUPS, bool))
    assert found == notes() and "prior_data_conflict" in {note.code for note in found}


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_one_group_whose_counts_vary_too_much_is_named(storage):
    data = rows()
    data.loc[data.g == "shop 7", "events"] *= 30
    X = storage(data[["a", "b"]].to_numpy())
    fit = bf.fit(L.PoissonRegression(), P.Flat(), data.events, X=X, exposure=data.n, by=data.g)
    (note,) = (note for note in fit.notes if note.code == "overdispersion")
    assert re.findall(r"shop \d", note.message) == ["shop 7"]


EARLIER = bf.fit(L.Gaussian(sd=5), P.Gaussian(sd=1), "y", by="g", data=rows(1)).posterior
UNKNOWN_NOISE = {
    "mean": (L.Gaussian(), P.Gaussian(1, sd=0.3), {}),
    "each mean its own prior": (L.Gaussian(), EARLIER, {}),
    "weak mean": (L.Gaussian(), P.Weak(), {}),
    "ridge": (L.LinearRegression(), P.Gaussian(sd=0.2), SLOPES),
    "weak": (L.LinearRegression(), P.Weak(), SLOPES | {"frequency": "n"}),
    "noise alone": (
        L.LinearRegression(),
        P.ByName({"noise_sd": P.HalfCauchy(scale=1)}, P.Flat()),
        SLOPES,
    ),
    "bounded noise": (
        L.LinearRegression(intercept=False),
        P.ByName({"noise_sd": P.Uniform(0, 1.1)}, P.Gaussian(sd=1)),
        SLOPES,
    ),
    "inverse gamma": (
        L.LinearRegression(),
        P.ByName({"noise_variance": P.InverseGamma(3, scale=4)}, P.Gaussian(sd=1)),
        SLOPES,
    ),
}


@pytest.mark.parametrize("name", UNKNOWN_NOISE)
def test_unknown_noise_is_that_of_each_group_alone(name, monkeypatch):
    likelihood, prior, inputs = UNKNOWN_NOISE[name]

    def results():
        fit = bf.fit(likelihood, prior, "y", by="g", data=rows(), **inputs)
        return fit.summary(), fit.log_evidence

    for found, expected in zip(*both_ways(monkeypatch, results, name != "bounded noise")):
        assert_allclose(found, expected, rtol=0, atol=2e-6)


def test_small_groups_and_joint_questions_take_each_groups_own_route(monkeypatch):
    data = rows(3)
    data.loc[data.index[:3], "g"] = "shop 25"
    data.loc[data.g == "shop 6", "y"] = 1 + 2 * data.a
    data.loc[data.g == "shop 8", "b"] = data.a
    data.loc[data.g == "shop 4", "y"] += 5 * data.a  # so that the noise has a second mode

    def results():
        fit = bf.fit(L.LinearRegression(), P.Gaussian(sd=0.45), "y", by="g", data=data, **SLOPES)
        new = data.query("g == 'shop 1'").head(3)
        draws = fit.posterior.marginal("a").sample(5, seed=0)
        return fit.summary(), draws, fit.predictive(data=new).interval(), fit.notes

    (*found, notes), (*expected, expected_notes) = both_ways(monkeypatch, results, False)
    for own, theirs in zip(found, expected):
        assert_allclose(own, theirs, rtol=1e-6, atol=1e-6)
    assert notes == expected_notes
    assert "exact_fit" in {note.code for note in notes}


def _with_a_small_group():
    """Only the others are stacked, so the posterior has parts of several groups and of one."""
    data = rows(4)
    data["y"] += data.g.str[-1].astype(int) * (10 + data.a)
    return data.drop(data.index[data.g == "shop 4"][5:])


@pytest.mark.parametrize("noise", [None, 1.0])
def test_derived_quantities_are_those_of_their_own_group(noise, monkeypatch):
    data = _with_a_small_group()
    prior = P.Gaussian(sd=10) if noise is None else P.Laplace(scale=10)
    inputs = {"X": ["a"]} if noise is None else {"X": ["y0"]}
    likelihood = L.LinearRegression(noise, intercept=noise is None)
    data["y0"] = 1 + data.a**2

    def results():
        fit = bf.fit(likelihood, prior, "y", by="g", data=data, **inputs)
        new = data.groupby("g").head(1)
        (column,) = inputs["X"]
        return fit.expected(data=new), bf.average_effect(fit, {column: (0, 1)}, data=data)

    for found, expected in zip(*both_ways(monkeypatch, results, False)):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_a_stacked_posterior_can_be_pickled():
    fit = bf.fit(
        L.LinearRegression(), P.Gaussian(sd=10), "y", X=["a"], by="g", data=_with_a_small_group()
    )
    for own in (fit.posterior, fit.posterior.marginal("a")):
        restored = pickle.loads(pickle.dumps(own))
        assert_allclose(restored.interval(), own.interval(), rtol=1e-6)
        assert_allclose(restored.sample(3, seed=0), own.sample(3, seed=0))
