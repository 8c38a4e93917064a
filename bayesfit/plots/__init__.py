"""Pictures. Each function takes `ax=`, returns its Axes and follows your matplotlib style.

The prior is always orange, the likelihood and the MLE green, and the posterior and the MAP blue.
Groups, coefficients and solvers take other colours. The legend stands above the Axes.
"""

from bayesfit.plots._densities import convergence, narrowing, overlay, simplex, update
from bayesfit.plots._descent import descent, learning_rates, losses
from bayesfit.plots._intervals import forest, shrinkage
from bayesfit.plots._multilevel import group_effects, group_sd
from bayesfit.plots._natural import natural
from bayesfit.plots._priors import compare_priors
from bayesfit.plots._regression import contours, curve, predictive
from bayesfit.plots._risk import risk
from bayesfit.plots._sweeps import path, sensitivity, tuning

__all__ = [
    "compare_priors",
    "contours",
    "convergence",
    "curve",
    "descent",
    "forest",
    "group_effects",
    "group_sd",
    "learning_rates",
    "losses",
    "narrowing",
    "natural",
    "overlay",
    "path",
    "predictive",
    "risk",
    "sensitivity",
    "shrinkage",
    "simplex",
    "tuning",
    "update",
]
