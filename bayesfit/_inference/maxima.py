"""Between a model and `climb`: its surface, and a maximum's notes and standard errors."""

from collections.abc import Callable

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._errors import listing
from bayesfit._functions.results import Flag, no_steps, without_held
from bayesfit._inference.climb import Maximum, Surface
from bayesfit._inference.report import coefficient_scale, covariance_steps, status_flags
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray

SMALL_STEP = 1e-3
"""In standard errors. The map from coordinates to parameters is linear over it to six digits."""
RESOLUTION = 1e-13
"""Of a coordinate's size. Differences across a narrower peak would have steps of a few floats."""
_AT_CLIFF = Flag(
    "stalled",
    "The search ended at an edge where the density drops to zero, and had not converged. The "
    "estimate may be short of the mode.",
    warn=True,
)


def surface_of(
    model: Model,
    tangent: Callable[[FloatArray], LogDensity],
    coefficients_at: Callable[[FloatArray], FloatArray] | None = None,
) -> Surface:
    """Over all the model's coordinates, or over those after the coefficients of a profile."""
    first = 0 if coefficients_at is None else model.n_coefficients

    lower, upper = model.joint.bounds()

    def is_unresolved(z: FloatArray) -> bool:
        if coefficients_at is not None:
            z = np.append(coefficients_at(z), z)
        nudged = z * (1 + RESOLUTION * model.transform.has_units)
        count = model.n_coefficients
        nudged[:count] = np.clip(nudged[:count], lower[:count], upper[:count])
        here, beside = model.log_density(np.array([z, nudged]), jacobian=False)
        return bool(abs(here - beside) > 1)

    transform, prior = model.transform, model.joint
    l1_weights = transform.in_coordinates(prior.power * prior.l1_weights())
    kinks = transform.in_coordinates(prior.centre()[0]) if l1_weights.any() else l1_weights
    has_units = transform.has_units[first:]
    n = model.function.n[0]
    return Surface(tangent, has_units, n, l1_weights[first:], kinks[first:], is_unresolved)


def limits_of(model: Model, z: FloatArray, maximum: Maximum) -> tuple[FloatArray, tuple[Flag, ...]]:
    """The parameters that a maximum stands for, on a bound or absent as they may be, and why."""
    count = len(z) - len(maximum.z)  # the coefficients, where a profile was climbed
    at_maximum = model.transform.constrain(z)
    theta = model.transform.constrain(np.append(z[:count], maximum.limits))
    theta[:count] = at_maximum[:count]
    flags = (_AT_CLIFF,) if maximum.is_at_cliff else status_flags(maximum.run)
    unknown = np.isnan(theta)
    moved = ~unknown & (theta != at_maximum)
    if maximum.is_unbounded and moved.any() and model.is_improper[moved].all():
        return _exact_fit(model, theta, moved)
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


def _exact_fit(
    model: Model, theta: FloatArray, moved: BoolArray
) -> tuple[FloatArray, tuple[Flag, ...]]:
    """As for Gaussian noise, the MLE is the limit and there is no MAP under a prior.

    A vector, such as a covariance, has no limit that its coordinates could show.
    """
    message = (
        f"The likelihood grows without bound as {listing(model.names(moved))} nears the edge of "
        "its range, as when a model fits y exactly. Give that a proper prior."
    )
    vectors = (place for parameter, place in model.parameters if parameter.entries is not None)
    if model.joint.is_flat and not any(moved[place].any() for place in vectors):
        return theta, (Flag("exact_fit", message),)
    return np.full(len(theta), np.nan), (Flag("exact_fit", message, warn=True),)


def error_steps_at(model: Model, z: FloatArray, maximum: Maximum, lost: int = 0) -> FloatArray:
    """From the observed information in z, and by the delta method in the parameters.

    A parameter on a bound has none, and is held there. `lost` directions are not identified.
    """
    count = len(z) - len(maximum.z)  # the coefficients, where a profile was climbed
    free = np.append(np.ones(count, bool), maximum.is_inside)
    information = model.information(z, jacobian=False)[np.ix_(free, free)]
    is_regular = maximum.run.converged and not np.isnan(maximum.limits).any()
    if maximum.is_unbounded or not is_regular or not np.isfinite(information).all():
        return no_steps(model.parameters.size)
    scale = 1 / maximum.widths
    if count:
        conditional = model.conditional(model.transform.constrain(z)[count:])
        scale = np.append(coefficient_scale(conditional), scale)
    steps = np.zeros((free.sum() - lost, len(z)))
    steps[:, free] = covariance_steps(information, scale[free], lost)
    return without_held(in_parameters(model, z, steps))


def in_parameters(model: Model, z: FloatArray, steps: FloatArray) -> FloatArray:
    """The changes in the parameters, to first order, that some steps from z amount to."""
    count = model.n_coefficients
    ahead = model.transform.constrain(z + SMALL_STEP * steps)
    behind = model.transform.constrain(z - SMALL_STEP * steps)
    changes = (ahead - behind) / (2 * SMALL_STEP)
    if count:  # exactly, since a far origin would cost the difference its digits
        changes[:, :count] = model.conditional().uncentre_steps(steps[:, :count])
    return changes
