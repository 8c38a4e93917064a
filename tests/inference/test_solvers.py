"""Every solver crossed with every likelihood and prior, and every derivative checked."""

from dataclasses import replace

import numpy as np
import pytest
from models import ALL, CONJUGATE, ITERATIVE, codes
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of
from bayesfit.optimize import GD, SGD, Newton

LOSSES = [
    losses.Squared(),
    losses.Absolute(),
    losses.Huber(0.7),
    losses.EpsilonInsensitive(0.4),
    losses.Logistic(cost=2),
    losses.CrossEntropy(),
    losses.Exponential(),
    losses.Hinge(cost=2),
    losses.SquaredHinge(),
    losses.HuberisedSquaredHinge(),
]
REGRESSIONS = {name: model for name, model in ITERATIVE.items() if model.log_rows} | {
    type(loss).__name__: replace(
        ITERATIVE["hinge" if loss.classifies else "huber"], likelihood=L.FromLoss(loss)
    )
    for loss in LOSSES
}
PRIORS = {
    "Flat": (P.Flat(), lambda w: 0),
    "Gaussian": (P.Gaussian(0.1, sd=0.5), stats.norm(0.1, 0.5).logpdf),
    "Laplace": (P.Laplace(scale=0.1), stats.laplace(0, 0.1).logpdf),
    "ElasticNet": (P.ElasticNet(scale=0.2, sd=0.5), lambda w: -abs(w) / 0.2 - 2 * w**2),
    "StudentT": (P.StudentT(3, scale=0.5), stats.t(3, 0, 0.5).logpdf),
    "from_scipy": (P.from_scipy(stats.logistic(0, 0.4)), stats.logistic(0, 0.4).logpdf),
    "bounded": (P.from_scipy(stats.halfnorm(0, 2)), stats.halfnorm(0, 2).logpdf),
}
SOLVERS = [GD(), SGD(), Newton()]


def cost(model, log_prior, theta, names):
    """The negative log posterior, from SciPy's densities or the loss's own values."""
    slopes = [not name.startswith(("intercept", "noise")) for name in names]
    if model.log_rows:
        data = -model.log_likelihood(theta)
    else:
        d, loss = model.data, model.likelihood.loss
        score = theta[0] + theta[1] * d.a + theta[2] * d.b
        data = loss(
            d.y, 1 / (1 + np.exp(-score)) if isinstance(loss, losses.CrossEntropy) else score
        ).sum()
    return data - np.sum(log_prior(theta[slopes]))


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", REGRESSIONS)
def test_every_solver_finds_the_same_map_and_nothing_near_it_is_better(name, prior):
    model, (prior, log_prior) = REGRESSIONS[name], PRIORS[prior]
    best = model.fit(prior).map
    lowest = cost(model, log_prior, best.to_numpy(), best.index)
    steps = np.random.default_rng(0).normal(size=(12, len(best))) * np.logspace(-2, -5, 12)[:, None]
    for step in [*steps, *(1e-5 * np.eye(len(best))), *(-1e-5 * np.eye(len(best)))]:
        assert cost(model, log_prior, best.to_numpy() + step, best.index) >= lowest - 1e-11 * abs(
            lowest
        )
    kinked = name in ("Absolute", "EpsilonInsensitive", "Hinge")
    for solver in SOLVERS:
        if kinked and not isinstance(prior, P.Gaussian) and not isinstance(solver, Newton):
            continue  # the same route as under the Gaussian prior, only slow
        found = model.fit(prior, solver=solver)
        assert found.diagnostics.map.method == type(solver).__name__
        assert_allclose(cost(model, log_prior, found.map.to_numpy(), best.index), lowest, rtol=1e-9)
        assert_allclose(found.map, best, atol=1e-6)
        if isinstance(prior, P.Laplace | P.ElasticNet):
            assert list(found.map == 0) == list(best == 0)


@pytest.mark.parametrize("solver", [*SOLVERS, GD(learning_rate=0.1)], ids=str)
@pytest.mark.parametrize("prior", [None, P.Flat(), P.Jeffreys()], ids=str)
@pytest.mark.parametrize("form", CONJUGATE)
def test_descent_reproduces_the_closed_forms(form, prior, solver):
    fit = CONJUGATE[form].fit(prior, solver=solver)
    assert_allclose(fit.map, CONJUGATE[form].fit(prior).map, rtol=1e-6)
    assert fit.diagnostics.map.status == "converged" and len(fit.diagnostics.map.history) > 0
    assert fit.posterior.sd() is not None and fit.diagnostics.posterior.status == "exact"


@pytest.mark.parametrize("solver", SOLVERS, ids=str)
@pytest.mark.parametrize(
    ("form", "prior"),
    [
        ("Binomial", stats.truncnorm(-5, 5, 0.5, 0.1)),
        ("Poisson", stats.lognorm(0.3)),
        ("Gaussian(mean)", stats.gamma(3)),
    ],
)
def test_solvers_agree_with_the_scan_of_one_parameter(form, prior, solver):
    model = CONJUGATE[form]
    best = optimize.minimize_scalar(
        lambda x: -model.log_likelihood([x]) - prior.logpdf(x),
        bounds=(0.01, min(prior.support()[1], 20)),
        options={"xatol": 1e-10},
    )
    assert_allclose(model.fit(P.from_scipy(prior)).map, best.x, rtol=1e-6)
    assert_allclose(model.fit(P.from_scipy(prior), solver=solver).map, best.x, rtol=1e-6)


def test_sgd_says_that_it_cannot_serve_firths_estimate():
    model = ITERATIVE["logistic"]
    assert_allclose(
        model.fit(P.Jeffreys(), solver=GD()).map, model.fit(P.Jeffreys()).map, rtol=1e-7
    )
    with pytest.raises(bf.ModelError, match="SGD cannot serve"):
        model.fit(P.Jeffreys(), solver=SGD()).map  # noqa: B018


@pytest.mark.parametrize("name", ["logistic with trials", "poisson"])
def test_jeffreys_prior_is_the_root_of_the_information(name):
    model = ITERATIVE[name]
    design = np.column_stack([np.ones(80), model.data[["a", "b"]]])

    def objective(t):
        mean = np.exp(design @ t)
        weight = model.data.n * (mean if name == "poisson" else mean / (1 + mean) ** 2)
        return (
            -model.log_likelihood(t)
            - np.linalg.slogdet(design.T * weight.to_numpy() @ design)[1] / 2
        )

    found = model.fit(P.Jeffreys()).map
    assert_allclose(
        found, optimize.minimize(objective, np.zeros(3), jac="3-point", tol=1e-9).x, atol=1e-6
    )


MIXED = P.ByName({"intercept": P.StudentT(4, scale=2), "a": P.Flat()}, default=P.Gaussian(sd=0.5))


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize(
    "prior", [p for p, _ in PRIORS.values()] + [MIXED, "cov", P.Jeffreys()], ids=str
)
@pytest.mark.parametrize("name", REGRESSIONS)
def test_gradients_and_hessians_match_differences(name, prior, centred):
    model = REGRESSIONS[name]
    size = 6 if name == "softmax" else 2
    prior = P.Gaussian(cov=np.eye(size) + 0.5) if prior == "cov" else prior
    approximate = name == "nonlinear" or isinstance(prior, P.Jeffreys)
    if (prior is MIXED and name == "nonlinear") or (
        isinstance(prior, P.Jeffreys) and not name.startswith(("logistic", "poisson"))
    ):
        prior = P.ByName({}, default=P.Gaussian(sd=1))
    built = estimation_of(model.fit(prior)).model
    with np.errstate(all="ignore"):
        objective = built.conditional(np.ones(built.n_auxiliary), centred)
        z = np.random.default_rng(0).uniform(0.1, 0.4, built.n_coefficients)
        z = model.fit(P.Flat()).mle.to_numpy() if name == "nonlinear" else z
        steps = 1e-6 * np.eye(len(z))
        assert_allclose(
            objective.gradient(z),
            [(objective.value(z + h) - objective.value(z - h)) / 2e-6 for h in steps],
            atol=1e-7,
        )
        assert_allclose(objective.values(z[None])[0], objective.value(z))
        numeric = np.array(
            [(objective.gradient(z + h) - objective.gradient(z - h)) / 2e-6 for h in steps]
        )
        # Gauss-Newton's and Firth's Hessians leave out a small term by design.
        assert_allclose(
            objective.hessian(z),
            numeric,
            atol=(0.05 if approximate else 1e-5) * max(abs(numeric).max(), 1),
        )
        assert_allclose(
            objective.hessian_operator(z)(z),
            objective.hessian_block(z, np.arange(len(z))) @ z,
            atol=1e-9,
        )
        if not isinstance(prior, P.Jeffreys):
            halves = np.array_split(np.arange(objective.n_rows), min(2, objective.n_rows))
            assert_allclose(
                np.mean([objective.batch_gradient(z, rows) for rows in halves], 0),
                objective.gradient(z),
                atol=1e-9,
            )


def test_gd_with_a_rate_descends_the_mean_cost_in_the_users_coordinates():
    model = ITERATIVE["logistic"]
    design, y, theta = (
        np.column_stack([np.ones(80), model.data[["a", "b"]]]),
        model.data.y.to_numpy(),
        np.zeros(3),
    )
    history = model.fit(
        solver=GD(learning_rate=0.1, max_iter=10, keep_iterates=True)
    ).diagnostics.map.history
    for _, row in history.iterrows():
        assert_allclose(row[["intercept", "a", "b"]], theta, atol=1e-14)
        assert_allclose(
            row["cost"], (-model.log_likelihood(theta) + theta[1:] @ theta[1:] / 2) / 80
        )
        theta = (
            theta
            - 0.1 * (design.T @ (1 / (1 + np.exp(-design @ theta)) - y) + theta * [0, 1, 1]) / 80
        )


def test_an_unconverged_map_warns():
    fit = ITERATIVE["logistic"].fit(solver=GD(learning_rate=0.001, max_iter=5))
    with pytest.warns(bf.FitWarning, match="had not converged after 5"):
        assert np.isfinite(fit.map).all()
    assert "max_iter" in codes(fit)


def test_the_higher_of_two_noise_modes_is_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20)
    y = 10 * x + rng.normal(size=20)
    x0, y0, slopes = x - x.mean(), y - y.mean(), np.linspace(-1, 11, 120_001)
    rss = y0 @ y0 - 2 * slopes * (x0 @ y0) + slopes**2 * (x0 @ x0)
    found = []
    for sd in (0.9, 1.0, 1.1):
        profile = 10 * np.log(rss) + slopes**2 / (2 * sd**2)
        assert (np.diff(np.sign(np.diff(profile))) > 0).sum() == 2
        fit = bf.fit(L.LinearRegression(), P.Gaussian(sd=sd), y, X=x)
        assert_allclose(
            fit.map[1:], [slopes[profile.argmin()], rss[profile.argmin()] / 20], rtol=1e-3
        )
        found.append(fit.map["x0"])
    assert found[0] < 3 and found[-1] > 8


@pytest.mark.parametrize("y", [3.0, 4.5, 6.0])
def test_a_heavy_tailed_prior_gets_its_best_mode_and_says_it_may_be_local(y):
    fit, grid = (
        bf.fit(L.Gaussian(sd=1), P.StudentT(1, scale=0.02), [y]),
        np.linspace(-1, 7, 400_001),
    )
    assert_allclose(
        fit.map,
        grid[np.argmax(stats.cauchy.logpdf(grid, 0, 0.02) - (grid - y) ** 2 / 2)],
        atol=2e-5,
    )
    assert fit.diagnostics.map.may_be_local and "local_mode" in codes(fit)


@pytest.mark.parametrize("name", ITERATIVE)
def test_groups_updates_and_frequencies_equal_plain_fits(name):
    model = ALL[name]
    data = model.data.assign(g=np.arange(len(model.data)) % 2, times=np.arange(len(model.data)) % 3)
    grouped = model.fit(data=data, by="g")
    for key, part in data.groupby("g"):
        own = model.fit(data=part)
        assert_allclose(
            grouped.summary(posterior=False).loc[key],
            own.summary(posterior=False),
            rtol=1e-6,
            atol=1e-9,
        )
        assert_allclose(
            grouped.predict(data=data).loc[part.index], own.predict(data=part), rtol=1e-6
        )
    assert_allclose(model.fit(data=data[:9]).update(data=data[9:]).map, model.fit().map, rtol=1e-6)
    weighted, repeated = (
        model.fit(data=data, frequency="times"),
        model.fit(data=data.loc[data.index.repeat(data.times)]),
    )
    assert_allclose(
        weighted.summary(posterior=False), repeated.summary(posterior=False), rtol=1e-6, atol=1e-9
    )
    assert_allclose(model.fit(P.Flat()).map, model.fit().mle)


@pytest.mark.parametrize("rate", [1.0, 1.5])
@pytest.mark.parametrize(
    ("likelihood", "prior", "y"),
    [
        (L.Poisson(), P.Gamma(2, rate=1), [190, 200, 200, 210]),
        (L.Poisson(), P.Gamma(2, rate=1), [1990, 2010, 2000]),
        (L.Gaussian(mean=0), P.InverseGamma(2, scale=1), [1e8, 3e8, 2e8]),
        (L.Bernoulli(), P.Beta(200, 2), [0] * 30),
        (L.Categorical(), P.Dirichlet(3), list("aabbbbbbcd")),
        (L.Categorical(), P.Flat(), list("aa")),
    ],
)
def test_a_learning_rate_below_two_suits_any_bounded_parameter(likelihood, prior, y, rate):
    fit = bf.fit(likelihood, prior, y, solver=GD(rate, max_iter=200))
    assert_allclose(fit.map, bf.fit(likelihood, prior, y).map, 1e-7)
