"""The Gaussian distribution of some `Combinations`, given the sds and the noise."""

import numpy as np

from bayesfit._multilevel.coefficients import Coefficients
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.elimination import Elimination, fingerprints
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.given import Given, residual_vectors
from bayesfit._numeric import FloatArray, slices

CELLS = 2**22
"""Nodes times quantities times coefficients, 32 MB, that are handled at once."""


def moments(
    elimination: Elimination, coefficients: Coefficients, spread: Spread, wanted: Combinations
) -> tuple[FloatArray, FloatArray]:
    """Their means and variances, as (nodes, quantities).

    Given the coefficients, the effects have a mean that is linear in them. So a quantity is a
    linear function of the coefficients, plus an independent part from the effects.
    """
    n_nodes = len(spread.sigma)
    means, variances = np.empty((2, n_nodes, len(wanted)))
    direct = wanted.X @ coefficients.basis
    at_centre = wanted.offset + wanted.X @ coefficients.centre
    _, first, which = np.unique(
        fingerprints(spread.lambdas), return_index=True, return_inverse=True
    )
    repeats = n_nodes / len(first)
    size = repeats * (len(wanted) + coefficients.size) * (coefficients.size + 1)
    own_size = 0 if wanted.Z is None else elimination.cells
    for part in slices(len(first), CELLS / (1 + size + own_size)):
        nodes = np.flatnonzero((part.start <= which) & (which < part.stop))
        own = spread.at(nodes)
        given = Given.of(elimination, coefficients, own)
        constants, slopes, variance = at_centre, direct, 0.0
        if wanted.Z is not None:
            factorisation = elimination.at(spread.at(first[part]).lambdas)
            index = which[nodes] - part.start
            regressions = factorisation.regressions(wanted.Z)
            constants = at_centre + (regressions @ residual_vectors(coefficients.centre_c[None])[0])
            constants = constants[index]
            slopes = (direct - regressions[..., :-1] @ coefficients.to_c)[index]
            variance = factorisation.variances(wanted.Z)[index] * own.sigma[:, None] ** 2
        means[nodes] = constants + (slopes @ given.gamma()[..., None])[..., 0]
        variances[nodes] = variance + ((slopes @ given.covariance_root) ** 2).sum(-1)
    for unseen in wanted.unseen:
        variances += unseen.variances(spread)
    return means, variances
