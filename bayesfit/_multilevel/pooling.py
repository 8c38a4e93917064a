"""Which population goes with each kind of likelihood function."""

from typing import Any

from bayesfit import priors
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._functions.rates import Proportion, Rate, Shares
from bayesfit._multilevel.pooled import Pooling
from bayesfit._multilevel.pooled_counts import of_proportions, of_rates, of_shares, of_variances
from bayesfit._multilevel.pooled_gaussian import of_means, of_slopes, require_slopes
from bayesfit._multilevel.pooled_ridge import of_family, ridge
from bayesfit.priors import Hierarchical, Prior


def population_family(function: LikelihoodFunction) -> type[Prior] | None:
    """The family of populations that goes with a likelihood function, if any does."""
    found = _POOLINGS.get(_nearest_kind(function))
    return None if found is None else found[0]


def pooling_of(function: LikelihoodFunction, prior: Hierarchical) -> Pooling:
    """The prior's family must be the function's `population_family`."""
    return _POOLINGS[_nearest_kind(function)][1](function, prior)


def _nearest_kind(function: LikelihoodFunction) -> Any:
    return next((kind for kind in type(function).__mro__ if kind in _POOLINGS), None)


def of_linear(function: Linear, prior: Hierarchical) -> Pooling:
    require_slopes(function)
    return ridge(function, prior) if function.groups is None else of_slopes(function, prior)


_POOLINGS: dict[type[LikelihoodFunction], tuple[type[Prior], Any]] = {
    Proportion: (priors.Beta, of_proportions),
    Shares: (priors.Dirichlet, of_shares),
    Rate: (priors.Gamma, of_rates),
    Variance: (priors.InverseGamma, of_variances),
    Mean: (priors.Gaussian, of_means),
    MeanVariance: (priors.Gaussian, of_means),
    Linear: (priors.Gaussian, of_linear),
    Generalised: (priors.Gaussian, of_family),
}
"""For each kind of likelihood function, the family of its population and how that is built."""
