"""Standard errors come from the curvature at the peak, which a user's density may not have."""

from dataclasses import replace

import numpy as np

from bayesfit import _differences
from bayesfit._functions.results import Estimate, Flag
from bayesfit._model.model import Model

_NOT_SMOOTH = Flag(
    "not_smooth",
    "The log likelihood has a kink at its peak, so the MLE has no standard errors. Use the "
    "posterior's sd.",
)


def checked_for_kinks(model: Model, estimate: Estimate) -> Estimate:
    """One group's estimate, without its standard errors if it lies on a kink."""
    has_error = np.isfinite(estimate.se)
    if model.function.is_tested or not np.any(has_error):
        return estimate
    peak = model.transform.unconstrain(estimate.best[0])
    free = np.flatnonzero(model.transform.coordinates_of(has_error[0]))
    if not np.isfinite(peak).all() or not len(free):
        return estimate
    # A kink in the linear predictor shows along any coefficient, so one of them is enough.
    coefficients = free[free < model.n_coefficients]
    others = free[free >= model.n_coefficients]
    probed = np.append(coefficients[:1], others)

    log_density = model.along(peak, probed, jacobian=False)
    most = np.where(model.transform.has_units[probed], np.inf, 1.0)
    widths = _differences.widths(log_density, peak[probed], most)
    if not _differences.has_kink(log_density, peak[probed], widths).any():
        return estimate
    return replace(estimate.with_se(np.nan), flags=(*estimate.flags, _NOT_SMOOTH))
