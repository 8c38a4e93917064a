"""Families: how a regression's response arises, given its linear predictor.

`likelihoods.Regression(family)` makes a likelihood of one. To write your own, subclass `Family`.
"""

from bayesfit.families._base import Family
from bayesfit.families._binomial import Binomial
from bayesfit.families._gamma import Gamma
from bayesfit.families._links import Cloglog, Probit
from bayesfit.families._log_normal import LogNormal
from bayesfit.families._negative_binomial import NegativeBinomial
from bayesfit.families._ordinal import Ordinal
from bayesfit.families._poisson import Poisson
from bayesfit.families._softmax import Softmax
from bayesfit.families._student_t import StudentT
from bayesfit.families._weibull import Weibull

__all__ = [
    "Binomial",
    "Cloglog",
    "Family",
    "Gamma",
    "LogNormal",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Probit",
    "Softmax",
    "StudentT",
    "Weibull",
]
