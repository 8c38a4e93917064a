"""The units in which the error of a numerical posterior is measured."""

import numpy as np

from bayesfit._distributions.draws import Draws
from bayesfit._numeric import FloatArray

TARGET_ESS = 4000
"""With this many effective draws, a mean's Monte Carlo error is 1.6% of the posterior sd."""
ENDS = np.array([0.025, 0.975])[:, None, None]
"""The levels at the ends of the interval that is checked."""
SDS_IN_INTERVAL = 3.92
"""Of a normal distribution, between those ends."""
REACH = 3
"""In standard errors of a level. The quantiles this far to each side give an end's error, so a gap
between two modes is noticed if the end might lie on either side of it.
"""


def _widths(distribution: Draws) -> FloatArray:
    lower, upper = distribution.quantile(ENDS)
    return np.maximum(upper - lower, np.finfo(float).tiny)


def spreads(distribution: Draws) -> FloatArray:
    """Each parameter's sd or, if it has none, that of a normal with the same interval."""
    sd = distribution.sd()
    return np.where(np.isfinite(sd) & (sd > 0), sd, _widths(distribution) / SDS_IN_INTERVAL)


def end_errors(distribution: Draws, level_errors: FloatArray) -> FloatArray:
    """For each parameter, the larger standard error of its interval's ends, over the width.

    `level_errors` are the standard errors of the cdf at the two ends.
    """
    above = distribution.quantile(np.minimum(ENDS + REACH * level_errors, 1))
    below = distribution.quantile(np.maximum(ENDS - REACH * level_errors, 0))
    return np.ravel((above - below).max(axis=0) / (2 * REACH) / _widths(distribution))
