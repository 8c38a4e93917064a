"""The MLE, the MAP and the posterior side by side, from one call."""

from bayesfit import conjugacy, families, likelihoods, losses, optimize, parameters, plots, priors
from bayesfit._arviz import to_arviz
from bayesfit._comparison.groups import contrast, rank_groups
from bayesfit._comparison.models import bayes_factors, compare
from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import DataError, FitWarning, ModelError, Note
from bayesfit._fit.call import fit, load
from bayesfit._fit.fit import Fit
from bayesfit._tuning.sweeps import path, sensitivity
from bayesfit._tuning.tune import tune
from bayesfit._tuning.tuning import Tuning

__version__ = "0.1.0"

__all__ = [
    "DataError",
    "Distribution",
    "Fit",
    "FitWarning",
    "ModelError",
    "Note",
    "Tuning",
    "bayes_factors",
    "compare",
    "conjugacy",
    "contrast",
    "families",
    "fit",
    "likelihoods",
    "load",
    "losses",
    "optimize",
    "parameters",
    "path",
    "plots",
    "priors",
    "rank_groups",
    "sensitivity",
    "to_arviz",
    "tune",
]
