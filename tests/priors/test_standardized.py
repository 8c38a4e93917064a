"""`Standardized` gives the fit of columns divided by their sds, in the data's own units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

RNG = np.random.default_rng(2)
X = RNG.normal([0, 500, 1e-4], [1, 100, 1e-4], size=(60, 3))
SDS = X.std(0)
ETA = (X - X.mean(0)) / SDS @ [1, -0.5, 0]
Y = ETA + RNG.normal(size=60)
LASSO = P.Standardized(P.Laplace(scale=0.05))
LINE = L.LinearRegression(sd=1)

MODELS = [
    (LINE, Y),
    (L.LinearRegression(), Y),
    (L.LogisticRegression(link="probit"), Y > 0),
    (L.WeibullRegression(), np.exp(Y)),
    (L.OrdinalRegression(), np.searchsorted([-1, 1], Y)),
]
PRIORS = [
    P.Gaussian(0.1, sd=0.3),
    P.Gaussian([0, 0, 1], cov=0.1 + 0.1 * np.eye(3)),
    P.Laplace(scale=0.2),
    P.ElasticNet(scale=0.2, sd=1),
    P.StudentT(3, scale=0.5),
    P.HalfNormal(sd=0.5),
    P.Uniform(-0.2, 0.2),
    P.ByName({"x1": P.Laplace(scale=0.1)}, default=P.Gaussian(sd=1)),
]


def test_the_lasso_is_scikit_learns_after_a_scaler():
    peer = make_pipeline(StandardScaler(), Lasso(alpha=20 / 60, tol=1e-12)).fit(X, Y)
    fit = bf.fit(LINE, LASSO, Y, X=X)
    assert fit.map["x2"] == 0
    assert_allclose(fit.predict(X), peer.predict(X), atol=1e-8)


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: type(prior).__name__)
@pytest.mark.parametrize(("likelihood", "y"), MODELS, ids=lambda part: type(part).__name__)
def test_the_map_is_that_of_divided_columns(likelihood, y, prior):
    found = bf.fit(likelihood, P.Standardized(prior), y, X=X).map.copy()
    found[["x0", "x1", "x2"]] *= SDS
    assert_allclose(found, bf.fit(likelihood, prior, y, X=X / SDS).map, rtol=1e-6, atol=1e-8)


def test_so_are_the_posterior_and_the_evidence():
    fit = bf.fit(L.LinearRegression(), P.Standardized(P.Gaussian(sd=0.3)), Y, X=X)
    divided = bf.fit(L.LinearRegression(), P.Gaussian(sd=0.3), Y, X=X / SDS)
    assert_allclose(fit.summary()["sd"] * [1, *SDS, 1], divided.summary()["sd"], rtol=1e-6)
    assert fit.log_evidence == pytest.approx(divided.log_evidence)


def test_an_update_and_a_sparse_x_take_the_sds_of_all_the_rows():
    whole = bf.fit(LINE, LASSO, Y, X=X).map
    assert_allclose(bf.fit(LINE, LASSO, Y[:5], X=X[:5]).update(Y[5:], X=X[5:]).map, whole)
    assert_allclose(bf.fit(LINE, LASSO, Y, X=sparse.csr_array(X)).map, whole, rtol=1e-6)


@pytest.mark.parametrize("family", [P.Gaussian, P.Laplace])
def test_tuning_ignores_the_columns_units(family):
    def predictions(columns):
        tuning = bf.tune(L.LogisticRegression(), P.Standardized(family), Y > 0, X=columns)
        return tuning.fit.predict(columns)

    assert_allclose(predictions(X), predictions(X * [1e5, 1, 1e-3]), rtol=1e-6)


@pytest.mark.parametrize("inner", [P.Flat(), P.Weak(), P.Hierarchical(P.Gaussian), 3], ids=repr)
def test_what_has_no_units_of_columns_is_refused(inner):
    with pytest.raises(bf.ModelError, match=r"Standardized|units"):
        P.Standardized(inner)


def test_a_family_is_for_tuning_only():
    with pytest.raises(bf.ModelError, match="tune"):
        bf.fit(LINE, P.Standardized(P.Laplace), Y, X=X)
