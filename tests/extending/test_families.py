"""A user's family, against statsmodels and the built-in regressions.

A dispersion, cut points and any prior on the noise each need nothing but their own class.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from models import ALL, codes
from numpy.testing import assert_allclose
from own import HalfCauchy, HeavyTailed, Noisy, Ordinal, Overdispersed, Probit
from scipy import optimize, sparse, special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bayesfit as bf
from bayesfit import families
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD

rng = np.random.default_rng(5)
X = rng.normal([1, -2], [1, 3], (200, 2))
design, score = sm.add_constant(X), 0.5 + X @ [0.6, 0.1]
exposure = rng.uniform(1, 3, 200)
counts = rng.poisson(exposure * np.exp(score) * rng.gamma(2, 0.5, 200))
measured = score + rng.standard_t(4, 200)


def estimates(fit):
    return fit.summary(posterior=False)


def test_probit_is_statsmodels():
    y = measured > 1
    fit, peer = bf.fit(L.Regression(Probit()), P.Flat(), y, X=X), sm.Probit(y, design).fit(disp=0)
    assert_allclose(fit.mle, peer.params, 1e-7)
    assert_allclose(estimates(fit)["mle_se"], peer.bse, 1e-6)
    assert_allclose(fit.log_likelihood(), peer.llf, 1e-12)
    assert_allclose(fit.predict(X[:3]), peer.predict(design[:3]), 1e-7)


def test_a_dispersion_is_statsmodels():
    fit = bf.fit(L.Regression(Overdispersed()), P.Flat(), counts, X=X, exposure=exposure)
    peer = sm.NegativeBinomial(counts, design, exposure=exposure)
    peer = peer.fit(peer.fit(disp=0).params, "newton", disp=0)
    assert_allclose(fit.mle, peer.params, 1e-6)
    assert_allclose(estimates(fit)["mle_se"], peer.bse, 1e-5)
    assert_allclose(fit.log_likelihood(), peer.llf, 1e-10)
    assert_allclose(fit.predict(X[:3], exposure=exposure[:3]), peer.predict()[:3], 1e-6)


@pytest.mark.parametrize("rows", [30, 3000])
def test_a_dispersion_whose_mle_is_zero_is_exactly_zero_and_its_map_is_not(rows):
    x = np.linspace(-1, 1, rows)
    y = np.random.default_rng(rows).binomial(12, special.expit(x))
    prior = P.ByName({"dispersion": P.Gamma(2, rate=5)}, P.Flat())
    fit = bf.fit(L.Regression(Overdispersed()), prior, y, X=x)
    poisson = estimates(bf.fit(L.PoissonRegression(), P.Flat(), y, X=x))
    assert fit.mle["dispersion"] == 0 < fit.map["dispersion"] and "boundary" in codes(fit)
    assert_allclose(estimates(fit)[["mle", "mle_se"]][:2], poisson[["mle", "mle_se"]], 1e-4)
    assert np.isnan(estimates(fit)["mle_se"]["dispersion"])


def test_cut_points_are_statsmodels():
    y = pd.cut(measured, [-99, 0, 1, 2, 99], labels=list("abcd"))
    fit = bf.fit(L.Regression(Ordinal(), intercept=False), P.Flat(), y, X=X)
    model = OrderedModel(y.codes, X, distr="logit")
    peer = model.fit(method="bfgs", gtol=1e-9, disp=0)
    cuts = model.transform_threshold_params(peer.params)[1:-1]
    assert fit.mle.index.tolist() == ["x0", "x1", "a|b", "b|c", "c|d"]
    assert_allclose(fit.mle, [*peer.params[:2], *cuts], 1e-5)
    assert_allclose(estimates(fit)["mle_se"][:3], peer.bse[:3], 1e-3)
    table = fit.summary()
    assert_allclose(table["sd"], table["mle_se"], 0.1)
    assert_allclose((table["mean"] - table["mle"]) / table["sd"], 0, atol=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
@pytest.mark.parametrize("origin", [0, 1e5])
def test_heavy_tails_are_scipys_optimum_in_any_units(unit, origin):
    fit = bf.fit(L.Regression(HeavyTailed()), P.Flat(), (measured + origin) * unit, X=X)

    def cost(theta):
        return -stats.t.logpdf(measured, 4, design @ theta[:3], np.exp(theta[3])).sum()

    best = optimize.minimize(cost, np.zeros(4), tol=1e-10).x
    assert_allclose(fit.mle / unit - [origin, 0, 0, 0], [*best[:3], np.exp(best[3])], atol=1e-5)


@pytest.mark.parametrize(
    "prior",
    [
        P.Gaussian(sd=0.2),
        P.Laplace(scale=0.01),
        P.ByName({"noise_variance": P.InverseGamma(3, scale=4)}, P.StudentT(3, scale=1)),
    ],
)
def test_gaussian_noise_as_an_ordinary_auxiliary_is_linear_regression(prior):
    own, built_in = (
        bf.fit(kind, prior, measured, X=X) for kind in (L.Regression(Noisy()), L.LinearRegression())
    )
    found, expected = own.summary(), built_in.summary()
    assert_allclose(found[["mle", "map"]], expected[["mle", "map"]], 1e-6)
    assert_allclose((found["mean"] - expected["mean"]) / expected["sd"], 0, atol=0.09)
    error = np.hypot(own.log_evidence_error, built_in.log_evidence_error)
    assert_allclose(own.log_evidence, built_in.log_evidence, atol=4 * error)
    assert_allclose(
        own.predictive(X[:2]).interval(), built_in.predictive(X[:2]).interval(), atol=0.05
    )


def test_any_prior_serves_on_an_auxiliary_parameter():
    y = measured[:6]
    fit = bf.fit(L.Regression(Noisy()), P.ByName({"noise_variance": HalfCauchy(0.3)}), y)
    variance = np.geomspace(1e-3, 1e3, 4000)
    logs = -5 / 2 * np.log(variance) - 6 * y.var() / (2 * variance)
    mass = special.softmax(logs + stats.halfcauchy.logpdf(variance, 0, 0.3) + np.log(variance))
    quartiles = np.interp([0.25, 0.5, 0.75], np.cumsum(mass), variance)
    assert_allclose(
        fit.posterior.marginal("noise_variance").quantile([0.25, 0.5, 0.75]), quartiles, 0.06
    )


@pytest.mark.parametrize(
    "options", [{"solver": GD()}, {"solver": SGD()}, {"X": sparse.csr_array(X)}], ids=str
)
def test_solvers_and_sparse_columns_give_the_same_map(options):
    def fit(**options):
        return bf.fit(L.Regression(Overdispersed()), P.Laplace(scale=0.02), counts, **options)

    assert_allclose(fit(**{"X": X} | options).map, fit(X=X).map, 1e-3)


def test_separation_and_collinearity_are_named():
    separated = bf.fit(L.Regression(Probit()), P.Gaussian(sd=2), [0, 0, 0, 1, 1, 1], X=range(6))
    assert separated.mle.tolist() == [-np.inf, np.inf] and np.isfinite(separated.map).all()
    twice = bf.fit(L.Regression(Overdispersed()), P.Gaussian(sd=2), counts, X=X[:, [0, 0, 1]])
    assert twice.mle.isna().tolist() == [False, True, True, False, False]
    once = estimates(bf.fit(L.Regression(Overdispersed()), P.Flat(), counts, X=X))
    assert_allclose(estimates(twice).iloc[[0, 3, 4], :2], once.iloc[[0, 2, 3], :2], 1e-5)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("logistic with trials", families.Binomial()),
        ("poisson", families.Poisson()),
        ("softmax", families.Softmax()),
    ],
)
def test_a_built_in_family_is_its_regression_and_needs_only_its_density(name, family, tmp_path):
    model = ALL[name]

    def fit(family):
        return bf.fit(L.Regression(family), model.prior, data=model.data, **model.roles)

    assert estimates(fit(family)).equals(estimates(model.fit()))
    fit(family).save(tmp_path / "fit.json", include_rows=True)
    assert bf.load(tmp_path / "fit.json").map.equals(model.fit().map)
    if name != "softmax":

        class Bare(type(family)):
            def logpdf(self, y, eta, **given):
                return super().logpdf(y, eta, **given)

        assert_allclose(estimates(fit(Bare())), estimates(model.fit()), 1e-6)


def test_a_subclass_with_another_density_does_not_use_its_parents_shortcuts():
    class Doubled(families.Poisson):
        def logpdf(self, y, eta, exposure):
            return 2 * super().logpdf(y, eta, exposure)

    prior = P.Gaussian(sd=0.01)
    doubled = bf.fit(L.Regression(Doubled()), prior, counts, X=X)
    twice = bf.fit(L.PoissonRegression(), prior, counts, X=X, frequency=2)
    with pytest.warns(bf.FitWarning, match="too narrow"):
        expected = estimates(twice)
    assert_allclose(estimates(doubled), expected, 1e-6)
    assert_allclose(doubled.log_likelihood(), twice.log_likelihood())


def test_a_family_class_without_brackets_is_refused():
    with pytest.raises(bf.ModelError, match="brackets"):
        L.Regression(Probit)
