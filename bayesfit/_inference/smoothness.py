"""Standard errors come from the curvature at the peak, which a user's density may not have."""

from dataclasses import replace

import numpy as np

from bayesfit import _differences
from bayesfit._functions.results import Estimate, Flag
from bayesfit._inference.climb import PLAIN_FALL, Maximum, Surface
from bayesfit._model.model import Model

NEAR_STEPS = np.array([1e-3, 2e-3])
"""In widths. A flat top is level over these on one side at least."""
FAR_STEPS = np.array([64, 1e3, 1e6])
"""In widths. It has ended on both sides by one of these."""
LEVEL = 1e-9
"""In log density. Over those short steps a smooth peak falls some hundreds of times as far."""

NOT_SMOOTH = Flag(
    "not_smooth",
    "The log likelihood has a kink at its peak, or ends close beside it, so the MLE has no "
    "standard errors. Use the posterior's sd.",
)


def with_flat_top(surface: Surface, peak: Maximum) -> Maximum:
    """With NaN for a coordinate that is level between two kinks, as a median can be."""
    if not peak.run.converged or peak.is_pole or peak.is_unbounded:
        return peak
    log_density = surface.tangent(peak.z)
    # A log or a logit that is level up to its limit seems to end there, by overflow.
    may_be_flat = surface.has_units | ~np.isinf(peak.limits)
    is_flat = np.zeros(len(peak.z), bool)
    for j in np.flatnonzero(may_be_flat):
        axis = np.diag(peak.widths)[j]
        near, far = (
            [log_density(peak.z + np.outer(steps, sign * axis)) for sign in (-1, 1)]
            for steps in (NEAR_STEPS, FAR_STEPS)
        )
        is_level = abs(np.array(near) - peak.log_density).max(axis=1) < LEVEL
        has_ended = np.min(far, axis=1) < peak.log_density - PLAIN_FALL
        is_flat[j] = is_level.any() and has_ended.all()
    if not is_flat.any():
        return peak
    return replace(peak, limits=np.where(is_flat, np.nan, peak.limits), is_smooth=False)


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
    return replace(estimate.with_se(np.nan), flags=(*estimate.flags, NOT_SMOOTH))
