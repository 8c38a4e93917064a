"""Likelihoods: how the data arises, given the parameters."""

from typing import TYPE_CHECKING

from bayesfit._usage import no_attribute
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._categories import Categorical, Multinomial
from bayesfit.likelihoods._dispersed import (
    GammaRegression,
    LogNormalRegression,
    NegativeBinomialRegression,
    StudentTRegression,
    WeibullRegression,
)
from bayesfit.likelihoods._gaussian import Gaussian, LogNormal, MultivariateGaussian
from bayesfit.likelihoods._linear import LinearRegression
from bayesfit.likelihoods._log_density import FromLogDensity
from bayesfit.likelihoods._nonlinear import NonlinearRegression
from bayesfit.likelihoods._ordinal import OrdinalRegression
from bayesfit.likelihoods._rates import Exponential, Poisson
from bayesfit.likelihoods._regression import (
    FromLoss,
    LogisticRegression,
    PoissonRegression,
    Regression,
    SoftmaxRegression,
)
from bayesfit.likelihoods._scipy import from_scipy
from bayesfit.likelihoods._trials import Bernoulli, Binomial, Geometric, NegativeBinomial

__all__ = [
    "Bernoulli",
    "Binomial",
    "Categorical",
    "Exponential",
    "FromLogDensity",
    "FromLoss",
    "GammaRegression",
    "Gaussian",
    "Geometric",
    "Likelihood",
    "LinearRegression",
    "LogNormal",
    "LogNormalRegression",
    "LogisticRegression",
    "Multinomial",
    "MultivariateGaussian",
    "NegativeBinomial",
    "NegativeBinomialRegression",
    "NonlinearRegression",
    "OrdinalRegression",
    "Poisson",
    "PoissonRegression",
    "Regression",
    "SoftmaxRegression",
    "StudentTRegression",
    "WeibullRegression",
    "from_scipy",
]

BUILT_IN: tuple[type[Likelihood], ...] = tuple(
    globals()[name] for name in sorted(__all__) if name not in ("Likelihood", "from_scipy")
)

_INSTEAD = {
    "Normal": "Gaussian()",
    "MultivariateNormal": "MultivariateGaussian()",
    "OLS": "LinearRegression()",
    "Logit": "LogisticRegression()",
    **dict.fromkeys(("Probit", "ProbitRegression"), "LogisticRegression(link='probit')"),
    **{
        name: f"{name}Regression(), which needs no X"
        for name in ("Gamma", "Ordinal", "StudentT", "Weibull")
    },
}

if not TYPE_CHECKING:  # to a type checker it would make every name exist

    def __getattr__(name: str) -> None:
        raise no_attribute("bayesfit.likelihoods", name, _INSTEAD, __all__)
