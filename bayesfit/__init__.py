"""The MLE, the MAP and the posterior side by side, from one call."""

from bayesfit import conjugacy, likelihoods, losses, optimize, priors
from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import DataError, FitWarning, ModelError, Note
from bayesfit._fit.call import fit
from bayesfit._fit.fit import Fit

__version__ = "0.1.0"

__all__ = [
    "DataError",
    "Distribution",
    "Fit",
    "FitWarning",
    "ModelError",
    "Note",
    "conjugacy",
    "fit",
    "likelihoods",
    "losses",
    "optimize",
    "priors",
]
