"""The MLE, the MAP and the posterior side by side, from one call."""

from importlib import import_module
from typing import TYPE_CHECKING

from bayesfit import conjugacy, families, likelihoods, losses, optimize, parameters, priors
from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import DataError, FitWarning, ModelError, Note
from bayesfit._fit.call import fit, load
from bayesfit._fit.fit import Fit

if TYPE_CHECKING:
    from bayesfit import plots
    from bayesfit._arviz import to_arviz
    from bayesfit._comparison.effects import average_effect
    from bayesfit._comparison.groups import contrast, rank_groups
    from bayesfit._comparison.models import bayes_factors, compare
    from bayesfit._loo.call import loo
    from bayesfit._risk.call import risk
    from bayesfit._tuning.sweeps import path, sensitivity
    from bayesfit._tuning.tune import tune
    from bayesfit._tuning.tuning import Tuning
else:
    # A script that only fits starts sooner if the work around a fit is imported on first use.
    _MODULE_OF = {
        "to_arviz": "_arviz",
        "average_effect": "_comparison.effects",
        "contrast": "_comparison.groups",
        "rank_groups": "_comparison.groups",
        "bayes_factors": "_comparison.models",
        "compare": "_comparison.models",
        "loo": "_loo.call",
        "risk": "_risk.call",
        "path": "_tuning.sweeps",
        "sensitivity": "_tuning.sweeps",
        "tune": "_tuning.tune",
        "Tuning": "_tuning.tuning",
    }

    def __getattr__(name: str) -> object:
        if name == "plots":
            return import_module("bayesfit.plots")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'bayesfit' has no attribute {name!r}")
        return getattr(import_module(f"bayesfit.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


__version__ = "0.1.0"

__all__ = [
    "DataError",
    "Distribution",
    "Fit",
    "FitWarning",
    "ModelError",
    "Note",
    "Tuning",
    "average_effect",
    "bayes_factors",
    "compare",
    "conjugacy",
    "contrast",
    "families",
    "fit",
    "likelihoods",
    "load",
    "loo",
    "losses",
    "optimize",
    "parameters",
    "path",
    "plots",
    "priors",
    "rank_groups",
    "risk",
    "sensitivity",
    "to_arviz",
    "tune",
]
