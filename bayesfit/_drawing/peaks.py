"""Why a MAP need not lie under the peak of the posterior that is drawn."""

import numpy as np

from bayesfit._drawing.subject import declared_at
from bayesfit._estimation.estimation import Estimation
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray

VISIBLE_SHIFT = 0.01
"""The share of a picture's width by which a marker is seen to miss a peak."""
VISIBLE_DROP = 0.005
"""The share of the peak's height that a curve must have lost there. A flat top loses none."""

JOINT = "The MAP is the peak for all parameters at once. A curve shows one, and may peak elsewhere."
POOLED = "The MAP holds the population at its own MAP, but a curve averages over the population."
FLAT_IN_LOG = "The prior is flat in the log. That moves the curve's peak, but not the MAP."
JOINT_AND_FLAT_IN_LOG = (
    "The MAP is the peak for all parameters at once. The curve shows one, and is tilted by a prior "
    "that is flat in the log."
)


def misses_peak(x: FloatArray, density: FloatArray, value: float) -> bool:
    """Whether a marker at this value is visibly away from the curve's highest point."""
    is_known = ~np.isnan(density)
    if not np.isfinite(value) or not is_known.any():
        return False
    x, density = x[is_known], density[is_known]
    peak = np.argmax(density)
    is_shifted = abs(np.clip(value, x[0], x[-1]) - x[peak]) > VISIBLE_SHIFT * np.ptp(x)
    is_lower = np.interp(value, x, density) < (1 - VISIBLE_DROP) * density[peak]
    return bool(is_shifted and is_lower)


def why_map_differs_in(estimation: Estimation, j: int) -> str | None:
    """For a parameter of any fit, or of one of its groups."""
    return POOLED if estimation.prior.is_hierarchical else why_map_differs(estimation.model, j)


def why_map_differs(model: Model, j: int) -> str | None:
    """From the mode of this parameter's own posterior. None if the two must agree."""
    is_joint = model.parameters.size > 1
    support = declared_at(model, j)[0].support
    is_left_flat = model.is_improper[j] and model.joint.marginal(j) is None
    if is_left_flat and not model.joint.jeffreys and "log" in support.flat_in_words:
        return JOINT_AND_FLAT_IN_LOG if is_joint else FLAT_IN_LOG
    return JOINT if is_joint else None
