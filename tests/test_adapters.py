"""scikit-learn and ArviZ."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from models import CONJUGATE, ITERATIVE
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import clone, linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import bayesfit as bf
from bayesfit import priors as P
from bayesfit.sklearn import BayesianClassifier, BayesianRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc"))
y = X.a - X.b + rng.normal(size=90)
weights = rng.uniform(0.2, 3, 90)


@pytest.mark.parametrize(
    "estimator",
    [
        BayesianRegressor(P.Gaussian(sd=1)),
        BayesianRegressor(P.Gaussian(sd=10)),
        BayesianRegressor(P.Laplace(scale=1), sd=1),
        BayesianClassifier(P.Gaussian(sd=1)),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_scikit_learns_own_checks_pass(estimator):
    checks = [
        pair for pair in estimator_checks_generator(estimator) if "array_api" not in repr(pair[1])
    ]
    assert len(checks) > 40
    for instance, check in checks:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # some checks provoke their own
            check(instance)


def test_weights_and_partial_fits_give_scikit_learns_ridge():
    model = BayesianRegressor(P.Gaussian(sd=0.5), sd=1)
    for rows in np.array_split(range(90), 4):
        model.partial_fit(X.iloc[rows], y.iloc[rows], sample_weight=weights[rows])
    peer = linear_model.Ridge(4).fit(X, y, sample_weight=weights)
    assert_allclose([model.intercept_, *model.coef_], [peer.intercept_, *peer.coef_])
    design = np.column_stack([np.ones(90), X])
    cov = np.linalg.inv(design.T * weights @ design + np.diag([0, 4, 4, 4]))
    mean, sd = model.predict(X, return_std=True)
    assert_allclose([mean, sd**2], [peer.predict(X), 1 + (design @ cov * design).sum(1)])


@pytest.mark.parametrize("settings", [{"prior": P.Gaussian(sd=0.1)}, {"sd": 3.0}, {"sd": None}])
def test_partial_fit_follows_the_present_settings(settings):
    model = BayesianRegressor(P.Gaussian(sd=5), sd=1).partial_fit(X[:40], y[:40], weights[:40])
    model.set_params(**settings).partial_fit(X[40:], y[40:])
    expected = clone(model).fit(X, y, np.append(weights[:40], np.ones(50)))
    assert_allclose([model.intercept_, *model.coef_], [expected.intercept_, *expected.coef_])


@pytest.mark.parametrize("kind", [BayesianRegressor, BayesianClassifier])
def test_a_setting_that_cannot_follow_is_refused_and_changes_nothing(kind):
    model = kind(P.Gaussian(sd=1)).partial_fit(X, 1 * (y > 0))
    before = model.predict(X)
    with pytest.raises(ValueError, match="fit_intercept has changed"):
        model.set_params(fit_intercept=False).partial_fit(X, 1 * (y > 0))
    assert (model.predict(X) == before).all()


def test_an_ill_conditioned_sparse_ridge_has_the_dense_ones_digits():
    wide = rng.uniform(size=(9, 30))
    dense, found = (
        BayesianRegressor(P.Gaussian(sd=100), sd=1e-4).fit(columns, y[:9]).coef_
        for columns in (wide, sparse.csr_array(wide))
    )
    assert_allclose(found, dense, 1e-8)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_the_classifier_gives_scikit_learns_probabilities(cuts):
    labels = np.array(list("zam"))[np.digitize(y, cuts)]
    order = np.argsort(y.to_numpy())  # so that the first rows lack a class
    model = BayesianClassifier(P.Gaussian(sd=0.5))
    for rows in np.array_split(order, 3):
        model.partial_fit(X.iloc[rows], labels[rows], np.unique(labels), weights[rows])
    peer = linear_model.LogisticRegression(C=0.25, tol=1e-12, solver="newton-cg")
    peer.fit(X, labels, weights)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-7)
    assert (model.predict(X) == peer.predict(X)).all()


def test_a_search_over_priors_works_in_a_pipeline():
    scaler = StandardScaler().set_output(transform="pandas")
    options = [P.Gaussian(sd=1e-3), P.ByName({"c": P.Laplace(scale=0.01)}, P.Gaussian(sd=1))]
    pipeline = make_pipeline(scaler, BayesianRegressor(options[0]))
    search = GridSearchCV(pipeline, {"bayesianregressor__prior": options}, cv=3).fit(X, y)
    assert search.best_index_ == 1 and search.best_estimator_[-1].coef_[2] == 0


@pytest.fixture
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it announces its next release
        return pytest.importorskip("arviz")


def test_arviz_gets_the_chains_and_agrees_on_their_quality(arviz):
    rows = np.random.default_rng(0).normal(size=(30, 5))
    likelihood = bf.likelihoods.LinearRegression(sd=1)
    fit = bf.fit(likelihood, P.Laplace(scale=0.3), rows[:, 0], X=rows[:, 1:])
    data, found = bf.to_arviz(fit), fit.diagnostics.posterior
    assert_allclose([data.posterior[name].mean() for name in fit.map.index], fit.posterior.mean())
    assert min(arviz.ess(data)[name] for name in fit.map.index) == pytest.approx(
        found.ess, rel=0.05
    )
    tails = arviz.ess(data, method="tail", prob=(0.05, 0.95))
    assert min(tails[name] for name in fit.map.index) == pytest.approx(found.tail_ess, rel=0.05)
    assert max(arviz.rhat(data)[name] for name in fit.map.index) == pytest.approx(
        found.r_hat, abs=1e-3
    )


def test_arviz_gets_fresh_draws_of_a_posterior_by_quadrature(arviz):
    fit = ITERATIVE["lasso"].fit()
    draws = bf.to_arviz(fit).posterior
    errors = [float(draws[name].mean()) for name in fit.map.index] - fit.posterior.mean()
    assert (abs(errors) < 0.06 * fit.posterior.sd()).all()
    assert_allclose([draws[name].std() for name in fit.map.index], fit.posterior.sd(), 0.06)


def test_arviz_gets_groups_as_a_dimension(arviz):
    fit = CONJUGATE["Gaussian"].fit(by=pd.Series(["b", "a"] * 12, name="shop"))
    means = bf.to_arviz(fit).posterior["mean"]
    assert means.dims == ("chain", "draw", "shop")
    assert float(means.sel(shop="b").mean()) == pytest.approx(
        fit.posterior.mean()["b", "mean"], abs=0.03
    )


@pytest.mark.parametrize("key", ["km/h", "chain", "a", "draw/"])
def test_arviz_takes_any_names(arviz, key):
    columns = X.set_axis(["a", "km/h", "km\u2215h"], axis=1)
    model = bf.likelihoods.LinearRegression(sd=1), P.Gaussian(sd=1)
    fit = bf.fit(*model, y, X=columns, by=pd.Series(["p/q", "r"] * 45, name=key))
    variables = bf.to_arviz(fit).posterior.data_vars
    assert len(variables) == 4 and not any("/" in "".join(v.dims) for v in variables.values())
    means = [variable.mean(("chain", "draw")) for variable in variables.values()]
    assert_allclose(np.transpose(means).ravel(), fit.posterior.mean(), atol=0.02)


FLAT = P.ByName({}, default=P.Flat())


def flat_draws(variable):
    return variable.to_numpy().reshape(-1, *variable.shape[2:])


def test_arviz_gets_group_effects_that_go_with_the_coefficients(arviz, reference):
    sleep = reference("sleepstudy")
    formula = "Reaction ~ Days + (Days | Subject)"
    fit = bf.fit(bf.likelihoods.LinearRegression(), FLAT, formula=formula, data=sleep)
    draws = bf.to_arviz(fit).posterior
    effects = draws["Subject_effect"]
    assert effects.dims == ("chain", "draw", "Subject", "Subject_term")
    table = fit.group_effects()
    assert (abs(flat_draws(effects).mean(0).ravel() - table["mean"]) < 0.08 * table["sd"]).all()
    assert_allclose(flat_draws(effects).std(0).ravel(), table["sd"], 0.06)
    own = effects.sel(Subject=308, Subject_term="Days").mean()
    assert float(own) == pytest.approx(table.loc[(308, "Days"), "mean"], abs=0.25)
    # The design is balanced, so the subjects' mean slope is known to sigma / sqrt(Sxx).
    mean_slope = draws["Days"] + effects.sel(Subject_term="Days").mean("Subject")
    squares = ((sleep.Days - sleep.Days.mean()) ** 2).sum()
    exact = np.sqrt(fit.posterior.mean()["noise_variance"] / squares)
    assert float(mean_slope.std()) == pytest.approx(exact, rel=0.05)


def test_arviz_gets_the_effects_of_each_factor_under_any_names(arviz):
    rows = X.assign(y=y, draw=np.arange(90) % 5, g=np.arange(90) % 6, g_effect=X.b)
    formula = "y ~ g_effect + (1 | g) + (1 | draw)"
    fit = bf.fit(bf.likelihoods.LinearRegression(), FLAT, formula=formula, data=rows)
    draws = bf.to_arviz(fit, 50).posterior
    assert draws["g_effect"].shape == (4, 50)
    assert draws["g_effect_"].shape == (4, 50, 6, 1)
    assert draws["draw_effect"].dims[2:] == ("draw_", "draw_term")


def test_arviz_gets_the_effects_of_a_logistic_model_with_their_sd(arviz, reference):
    model = bf.likelihoods.LogisticRegression(), FLAT
    formula = "incidence ~ period + (1 | herd)"
    fit = bf.fit(*model, formula=formula, trials="size", data=reference("cbpp"))
    draws = bf.to_arviz(fit).posterior
    standard = flat_draws(draws["herd_effect"] / draws["sd(intercept|herd)"])[..., 0]
    sds = flat_draws(draws["sd(intercept|herd)"])
    # The posterior mean of the score in log sd is zero: 15 levels, the prior and the Jacobian.
    score = (standard**2).sum(1) - 15 + 1.5 - 2.5 * sds / (1 + sds)
    assert abs(score.mean()) < 0.4 and score.std() < 6.2


def test_arviz_gets_a_gaussian_population_with_the_groups_drawn_from_it(arviz, reference):
    schools = reference("eight_schools")
    model = bf.likelihoods.Gaussian(), P.Hierarchical(P.Gaussian)
    draws = bf.to_arviz(bf.fit(*model, "effect", se="se", by="school", data=schools)).posterior
    mean = flat_draws(draws["population_mean"])[:, None]
    spread = flat_draws(draws["population_spread"])[:, None]
    effect, se = schools.effect.to_numpy(), schools.se.to_numpy()
    precision = spread**-2 + se**-2.0
    z = (
        flat_draws(draws["mean"]) - (mean / spread**2 + effect / se**2) / precision
    ) * precision**0.5
    assert stats.kstest(z.ravel(), "norm").statistic < 0.015


def test_arviz_gets_each_stratums_beta_population_with_its_groups(arviz):
    k = np.array([1, 15, 3, 19, 9, 11, 2, 17])
    keys = pd.DataFrame({"shop": np.arange(8), "side": ["low", "high"] * 4})
    prior = P.Hierarchical(P.Beta, within="side")
    draws = bf.to_arviz(bf.fit(bf.likelihoods.Binomial(), prior, k, trials=20, by=keys)).posterior
    assert draws["population_mean"].dims == ("chain", "draw", "side")
    mean = flat_draws(draws["population_mean"].sel(side=list(keys.side)))
    weight = flat_draws(draws["population_spread"].sel(side=list(keys.side))) ** -2
    levels = stats.beta.cdf(flat_draws(draws["p"]), mean * weight + k, (1 - mean) * weight + 20 - k)
    assert stats.kstest(levels.ravel(), "uniform").statistic < 0.015


def test_arviz_gets_a_dirichlet_population(arviz):
    model = bf.likelihoods.Categorical(), P.Hierarchical(P.Dirichlet)
    fit = bf.fit(*model, list("uuuvvwvvvwwu" * 3), by=list("aaabbbcccddd" * 3))
    draws = bf.to_arviz(fit).posterior
    means = [float(draws[f"population_mean[{name}]"].mean()) for name in "uvw"]
    assert_allclose(means, fit.population()["mean"][:3], atol=0.01)


def test_arviz_gets_the_spread_of_a_ridge_and_not_its_known_mean(arviz):
    fit = bf.fit(bf.likelihoods.LinearRegression(), P.Hierarchical(P.Gaussian, mean=0), y, X=X)
    draws = bf.to_arviz(fit).posterior
    assert list(draws.data_vars) == [*fit.map.index, "population_spread"]
    errors = [float(draws[name].mean()) for name in fit.map.index] - fit.posterior.mean()
    assert (abs(errors) < 0.06 * fit.posterior.sd()).all()


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ImportError, match="pip install arviz"):
        bf.to_arviz(CONJUGATE["Gaussian"].fit())
