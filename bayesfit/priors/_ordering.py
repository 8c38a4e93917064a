"""Independent priors on numbers that must rise, such as cut points, are cut down to that order."""

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import FloatArray, Floats
from bayesfit.parameters import ORDERED
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._joint_prior import JointPrior

LEVELS = special.expit(np.linspace(-30, 30, 4001))
"""Each prior's quantiles at these are nodes. The integral is then right to about 1e-5."""


def log_mass_in_order(joint: JointPrior, parameters: ParameterVector) -> Floats:
    """For each group, the log of the share that is left, by which the evidence must be divided."""
    total: Floats = 0.0
    for parameter, place in parameters:
        if parameter.support != ORDERED or joint.improper[place].any():
            continue
        is_own = np.zeros(joint.size, bool)
        is_own[place] = True
        own = joint.restricted(is_own)
        if own is not None and own.is_independent:  # a joint prior keeps to the order by itself
            marginals = filter(None, map(own.marginal, range(own.size)))
            total = total + np.log(_chance_of_rising(list(marginals)))
    return total


def _chance_of_rising(priors: list[ArrayDistribution]) -> FloatArray:
    """G_k(x) = P(c_1 < ... < c_k <= x) is the integral of G_(k-1) dF_k up to x."""
    quantiles = np.broadcast_arrays(*(prior.quantile(LEVELS[:, None, None]) for prior in priors))
    nodes = np.sort(np.concatenate(quantiles), axis=0)
    rising = np.ones(nodes.shape)
    for prior in priors:
        steps = np.diff(prior.cdf(nodes), axis=0) * (rising[1:] + rising[:-1]) / 2
        rising = np.concatenate([0 * steps[:1], np.cumsum(steps, axis=0)])
    return rising[-1, :, 0]
