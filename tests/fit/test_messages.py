"""What a newcomer tries first is answered with the mend."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

DATA = pd.DataFrame({"y": [1, 3, 2, 6, 5], "x": [1, 2, 3, 4, 5], "won": [0, 0, 1, 1, 1]})
COIN = bf.fit(L.Bernoulli(), P.Beta(2, 2), [1, 0])


def ols(formula, data=DATA):
    return bf.fit(L.LinearRegression(), P.Flat(), formula=formula, data=data)


@pytest.mark.parametrize(
    ("call", "mend"),
    [
        (lambda: bf.fit(L.Bernoulli(), P.Beta, [1]), r"Beta\(...\), with brackets.*tune"),
        (lambda: bf.fit(L.Categorical(), P.Dirichlet, ["a"]), r"Dirichlet\(...\)"),
        (lambda: COIN.with_prior(P.Flat), r"Flat\(...\)"),
        (lambda: bf.fit(L.Bernoulli(), [1, 0]), "prior, which is required"),
        (lambda: bf.fit(L.Bernoulli(), None, [1, 0]), r"priors.Flat\(\)"),
        (lambda: bf.fit(L.Bernoulli(), y=[1, 0]), r"'prior'.*priors.Flat\(\)"),
        (lambda: bf.fit(L.Bernoulli(), stats.beta(2, 2), [1]), "from_scipy"),
        (lambda: bf.fit(L.Gaussian(), L.Gaussian(sd=1), [1]), r"priors.Gaussian\("),
        (lambda: bf.fit(L.LinearRegression(), P.Flat(), "y ~ x", data=DATA), "formula='y ~ x'"),
        (lambda: bf.fit(L.LinearRegression(), P.Flat(), "y ~ x"), "formula='y ~ x'"),
        (lambda: bf.fit(L.LinearRegression(), P.Flat(), "y ~ x", DATA), "formula= and data="),
        (lambda: bf.tune(L.LinearRegression(), P.Gaussian, "y ~ x", data=DATA), "formula="),
        (lambda: bf.fit(L.Bernoulli(), P.Flat(), [1], weights=[2]), "nearest is frequency="),
        (lambda: COIN.update(COIN), "merge"),
        (lambda: P.Gamma(2, 0.5), r"Gamma\(2, rate=0.5\)"),
        (lambda: P.Gamma(2, scale=0.5), "scale is 1 / rate"),
        (lambda: P.Gaussian(0, 1), r"Gaussian\(0, sd=1\)"),
        (lambda: P.Gaussian(mu=0, sigma=1), "nearest is mean="),
        (lambda: P.Laplace(0, 1), "scale=1"),
        (lambda: P.StudentT(3, 0, 1), "scale=1"),
        (lambda: P.InverseGamma(3, 1), "scale=2"),
        (lambda: P.NormalInverseGamma(0, 1, 1, 1), "kappa=1"),
        (lambda: P.Beta(), r"Beta\(2, 2\)"),
        (lambda: L.Gaussian(0, 1), r"sd="),
        (lambda: ols("y ~ I(x^2)"), r"I\(x \*\* 2\)"),
        (lambda: ols("y ~ log(x^2)"), r"\*\*"),
        (lambda: ols("y ~ x + offset(log(x))"), "exposure="),
        (lambda: ols("y ~ factor(x)"), r"C\(...\)"),
        (lambda: ols("cbind(y, x) ~ won"), "trials="),
    ],
)
def test_a_wrong_call_names_the_mend(call, mend):
    with pytest.raises(bf.ModelError, match=mend):
        call()


def test_a_call_that_does_not_fit_is_still_a_type_error():
    with pytest.raises(TypeError):
        P.Gamma(2, 0.5)


@pytest.mark.parametrize(
    ("owner", "name", "mend"),
    [
        (P, "Normal", "Gaussian"),
        (P, "Gausian", "Gaussian"),
        (L, "Normal", "Gaussian"),
        (COIN, "coef_", "fit.map"),
        (COIN, "params", "fit.mle"),
        (COIN, "sumary", "summary"),
        (COIN.posterior, "ppf", "quantile"),
        (COIN.predictive(), "rvs", "sample"),
    ],
)
def test_another_librarys_name_points_to_ours(owner, name, mend):
    with pytest.raises(AttributeError, match=mend):
        getattr(owner, name)
    assert not hasattr(owner, name) and copy.deepcopy(COIN).posterior == COIN.posterior


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x +", "y ~ (x", "y ~ x)", "y ~ x won", "y ~ * x", "y ~ log(x", "y ~ `x", "y ~ 'x'",
        "y ~ x ~ won", "~ x", "y ~", "y", "", "y = x", "y ~ x, won", "y ~ I(x +)", "y ~ ()",
        "y ~ [x)", "y ~ x ** won", "y ~ {}", "y ~ x; won", "y ~ 1.2.3", "y ~ it's", "y ~ x + ()",
        "y ~ I(" + "(" * 999 + "x" + ")" * 1000,
    ],
)  # fmt: skip
def test_a_syntax_error_is_plain_text(formula):
    with pytest.raises(bf.ModelError, match="formula") as error:
        ols(formula)
    assert str(error.value).isprintable() and str(error.value).isascii()


@pytest.mark.parametrize("likelihood", [L.LinearRegression(), L.PoissonRegression()], ids=repr)
@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_array])
def test_a_column_of_ones_is_pointed_out(likelihood, form):
    fit = bf.fit(likelihood, P.Flat(), DATA.y, X=form(DATA[["x"]].assign(const=1)))
    mend = r"'(const|x1)' is constant.*intercept=False"
    with pytest.warns(bf.FitWarning, match=mend):
        assert fit.map.isna().sum() == 2
    assert "is constant" in repr(fit.with_prior(P.Gaussian(sd=1)))


def test_a_transformed_response_is_named_as_the_cause():
    with pytest.raises(bf.ModelError, match=r"'y', 'log\(y\)'.*LogNormal") as error:
        bf.bayes_factors({"plain": ols("y ~ x"), "log": ols("log(y) ~ x")})
    assert "5 and 5" not in str(error.value)


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_nobody_with_a_proper_prior_is_told_to_use_one():
    twice = np.column_stack([DATA.x, DATA.x])
    for likelihood, y, X in [
        (L.LogisticRegression(), DATA.won, DATA.x),
        (L.LinearRegression(sd=1), DATA.y, twice),
        (L.PoissonRegression(), DATA.y, twice),
    ]:
        fit = bf.fit(likelihood, P.Flat(), y, X=X)
        assert "A proper prior" in repr(fit)
        printed = repr(fit.with_prior(P.Gaussian(sd=2)))
        assert "proper prior" not in printed and "the prior keeps the MAP finite" in printed
    one_class = bf.fit(L.LogisticRegression(), P.Gaussian(sd=2), [1] * 5, X=DATA.x)
    assert "leaves 'intercept' flat" in repr(one_class) and "proper prior" not in repr(one_class)
