"""Priors. Spreads are keyword-only, so that nobody passes a variance for an sd.

A prior such as `Beta(2, 2)` is also a `bayesfit.Distribution`, with `mean`, `interval` and `plot`.
A closed-form posterior is an instance of one of these classes, and can be the next prior.
"""

from typing import TYPE_CHECKING

from bayesfit._usage import no_attribute
from bayesfit.priors._base import Prior
from bayesfit.priors._by_name import ByName
from bayesfit.priors._gamma import Gamma, InverseGamma
from bayesfit.priors._gaussian import Gaussian
from bayesfit.priors._hierarchical import Hierarchical
from bayesfit.priors._location_variance import NormalInverseGamma, NormalInverseWishart
from bayesfit.priors._proportions import Beta, Dirichlet
from bayesfit.priors._reference import Flat, Jeffreys
from bayesfit.priors._scales import HalfCauchy, HalfNormal, HalfStudentT, LogNormal
from bayesfit.priors._scipy import from_scipy
from bayesfit.priors._sparse import Cauchy, ElasticNet, Laplace, StudentT
from bayesfit.priors._spreads import LKJ, BoundaryAvoiding
from bayesfit.priors._standardized import Standardized
from bayesfit.priors._uniform import Uniform
from bayesfit.priors._weak import Weak

__all__ = [
    "LKJ",
    "Beta",
    "BoundaryAvoiding",
    "ByName",
    "Cauchy",
    "Dirichlet",
    "ElasticNet",
    "Flat",
    "Gamma",
    "Gaussian",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Hierarchical",
    "InverseGamma",
    "Jeffreys",
    "Laplace",
    "LogNormal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "Prior",
    "Standardized",
    "StudentT",
    "Uniform",
    "Weak",
    "from_scipy",
]

_INSTEAD = {
    "Normal": "Gaussian(mean, sd=...)",
    "MultivariateNormal": "Gaussian(mean, cov=...)",
    "HalfGaussian": "HalfNormal(sd=...)",
    "Exponential": "Gamma(1, rate=...)",
    "Standardised": "Standardized(...)",
    "Ridge": "Gaussian.from_penalty(...)",
    "Lasso": "Laplace.from_penalty(...)",
}

if not TYPE_CHECKING:  # to a type checker it would make every name exist

    def __getattr__(name: str) -> None:
        raise no_attribute("bayesfit.priors", name, _INSTEAD, __all__)
