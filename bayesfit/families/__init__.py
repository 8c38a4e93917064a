"""Families: how a regression's response arises, given its linear predictor.

`likelihoods.Regression(family)` makes a likelihood of one. To write your own, subclass `Family`.
"""

from bayesfit.families._base import Family
from bayesfit.families._binomial import Binomial
from bayesfit.families._poisson import Poisson
from bayesfit.families._softmax import Softmax

__all__ = ["Binomial", "Family", "Poisson", "Softmax"]
