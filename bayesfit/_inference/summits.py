"""Between a model and `climb`: its surface, and a summit's notes and standard errors."""

from collections.abc import Callable

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._errors import listing
from bayesfit._functions.results import Flag
from bayesfit._inference.climb import Summit, Surface
from bayesfit._inference.report import coefficient_scale, covariance_steps, status_flags
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, norm

SMALL_STEP = 1e-3
"""In standard errors. The map from coordinates to parameters is linear over it to six digits."""
_AT_CLIFF = Flag(
    "stalled",
    "The search ended at an edge where the density drops to zero, and had not converged. The "
    "estimate may be short of the mode.",
    warn=True,
)


def surface_of(
    model: Model, tangent: Callable[[FloatArray], LogDensity], first: int = 0
) -> Surface:
    """Over the model's coordinates from the `first` on."""
    transform, prior = model.transform, model.joint
    l1_weights = transform.in_coordinates(prior.power * prior.l1_weights())
    kinks = transform.in_coordinates(prior.centre()[0]) if l1_weights.any() else l1_weights
    has_units = transform.has_units[first:]
    return Surface(tangent, has_units, model.function.n[0], l1_weights[first:], kinks[first:])


def limits_of(model: Model, z: FloatArray, summit: Summit) -> tuple[FloatArray, tuple[Flag, ...]]:
    """The parameters that a summit stands for, on a bound or absent as they may be, and why."""
    count = len(z) - len(summit.z)  # the coefficients, where a profile was climbed
    at_summit = model.transform.constrain(z)
    theta = model.transform.constrain(np.append(z[:count], summit.limits))
    theta[:count] = at_summit[:count]
    flags = (_AT_CLIFF,) if summit.is_at_cliff else status_flags(summit.run)
    unknown = np.isnan(theta)
    moved = ~unknown & (theta != at_summit)
    if moved.any():
        message = (
            f"The fit goes on improving as {listing(model.names(moved))} nears the edge of its "
            "range, so the estimate is that edge."
        )
        flags += (Flag("boundary", message, warn=not np.isfinite(theta[moved]).all()),)
    if unknown.any() and not model.function.n[0]:
        flags += model.function.no_data()
    elif unknown.any():
        message = (
            f"Many values of {listing(model.names(unknown))} fit equally well, or they can grow "
            "together without bound. A proper prior singles one out."
        )
        flags += (Flag("no_unique_mode", message, warn=True),)
    return theta, flags


def standard_errors_at(model: Model, z: FloatArray, summit: Summit, lost: int = 0) -> FloatArray:
    """From the observed information in z, and by the delta method in the parameters.

    A parameter on a bound has none, and is held there. `lost` directions are not identified.
    """
    count = len(z) - len(summit.z)  # the coefficients, where a profile was climbed
    free = np.append(np.ones(count, bool), summit.is_inside)
    information = model.information(z, jacobian=False)[np.ix_(free, free)]
    is_regular = summit.run.converged and not np.isnan(summit.limits).any()
    if not is_regular or not np.isfinite(information).all():
        return np.full(model.parameters.size, np.nan)
    scale = 1 / summit.widths
    if count:
        conditional = model.conditional(model.transform.constrain(z)[count:])
        scale = np.append(coefficient_scale(conditional), scale)
    steps = np.zeros((free.sum() - lost, len(z)))
    steps[:, free] = covariance_steps(information, scale[free], lost)
    ahead = model.transform.constrain(z + SMALL_STEP * steps)
    behind = model.transform.constrain(z - SMALL_STEP * steps)
    changes = (ahead - behind) / (2 * SMALL_STEP)
    if count:  # exactly, since a far origin would cost the difference its digits
        changes[:, :count] = conditional.uncentre_steps(steps[:, :count])
    errors = norm(changes, axis=0) if len(changes) else np.zeros(model.parameters.size)
    return np.where(errors > 0, errors, np.nan)
