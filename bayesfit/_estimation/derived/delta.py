"""The delta method: the standard error of a function of the MLE.

If the MLE has the covariance S'S, a function f of it has about the variance |S grad f|^2. That is
the sum of the squares of its derivatives along the rows of S, which are called steps.
"""

from collections.abc import Callable

import numpy as np

from bayesfit._errors import TABLE_COPIES, check_size
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.results import Estimate
from bayesfit._numeric import FloatArray

SHARE_OF_STEP = 2.0**-13
"""Over which a central difference is taken. Its own error and its round-off are both about 1e-8."""


def steps_of(function: LikelihoodFunction, mle: Estimate) -> FloatArray:
    """As (steps, groups, parameters). A parameter without a standard error has NaN."""
    groups, size = function.shape
    steps = mle.steps
    if steps is None and np.isnan(mle.se).all():
        return np.full((1, groups, size), np.nan)
    if steps is None:
        what = f"The covariance of {groups * size:,} estimates"
        check_size(TABLE_COPIES * groups * size**2, what, "Use fit.predict or fit.mle.")
        steps = function.mle_steps(mle)
    return steps.swapaxes(0, 1)


def small_moves(steps: FloatArray) -> FloatArray:
    """A parameter that has no standard error stays where it is."""
    return SHARE_OF_STEP * np.nan_to_num(steps, posinf=0, neginf=0)


def derivatives(
    function: Callable[[FloatArray], FloatArray], point: FloatArray, steps: FloatArray
) -> FloatArray:
    """Along each of the steps."""
    moves = small_moves(steps)
    return (function(point + moves) - function(point - moves)) / (2 * SHARE_OF_STEP)
