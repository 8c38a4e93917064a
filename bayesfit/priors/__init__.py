"""Priors. Spreads are keyword-only, so that nobody passes a variance for an sd.

A closed-form posterior is an instance of one of these classes, and can be the next prior.
"""

from bayesfit.priors._base import Prior
from bayesfit.priors._by_name import ByName
from bayesfit.priors._gamma import Gamma, InverseGamma
from bayesfit.priors._gaussian import Gaussian
from bayesfit.priors._joint import NormalInverseGamma, NormalInverseWishart
from bayesfit.priors._proportions import Beta, Dirichlet
from bayesfit.priors._reference import Flat, Jeffreys
from bayesfit.priors._scipy import from_scipy
from bayesfit.priors._sparse import ElasticNet, Laplace, StudentT

__all__ = [
    "Beta",
    "ByName",
    "Dirichlet",
    "ElasticNet",
    "Flat",
    "Gamma",
    "Gaussian",
    "InverseGamma",
    "Jeffreys",
    "Laplace",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "Prior",
    "StudentT",
    "from_scipy",
]
