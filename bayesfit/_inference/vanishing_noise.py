"""A family's noise scale that goes to 0, because a fit passes through some rows exactly.

The density then has no highest point. As for Gaussian noise, there is still a posterior if those
rows are no more than the coefficients, so that fitting them took no luck.
"""

from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Estimate, Flag
from bayesfit._inference.report import coefficient_scale
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray

ABOVE_ROUND_OFF = np.array([4.0, 5.0])
"""In log noise, above where the search ended. The slope of the density is measured between them."""
PINNED = 1e-6
"""Of the typical curvature. A direction that has more is fixed by the exact rows."""
LEAST_POWER = 0.5
"""The power below is a whole number, but for what the other rows add under few df."""


def noise_position(model: Model) -> int | None:
    """That of a built-in family's noise among the parameters, if it has one."""
    if not model.has_joint_objective:
        return None
    assert model.generalised is not None
    name = model.generalised.family.noise
    return None if name is None else model.parameters.names.index(name)


def without_noise(model: Model, estimate: Estimate) -> Estimate:
    """For a search that found the density unbounded. Only the MLE is the limit."""
    position = noise_position(model)
    if position is None or estimate.value[0, position] != 0:
        return estimate
    if model.joint.is_flat:
        is_kept = np.arange(model.parameters.size) <= position  # the df is not identified
        return replace(estimate, value=np.where(is_kept, estimate.value, np.nan))
    message = (
        f"The model can fit rows exactly, so the density grows without bound as "
        f"{listing([model.parameters.names[position]])} nears 0, and there is no MAP. Give that a "
        "prior which keeps it from 0, such as LogNormal."
    )
    others = tuple(own for own in estimate.flags if own.code != "boundary")
    return replace(
        estimate,
        value=np.full(estimate.value.shape, np.nan),
        flags=(*others, Flag("exact_fit", message, warn=True)),
        diagnostic=replace(estimate.diagnostic, status="undefined"),
        predicts=False,
    )


def has_finite_mass(model: Model, theta: FloatArray) -> bool:
    """Whether the posterior has, near such an end of a search.

    With the coefficients held, the density of log noise goes as some power of the noise. Each
    direction of the coefficients that the exact rows pin down adds 1 to that, since its range is in
    proportion to the noise. The mass is finite if the sum is above 0.
    """
    position, count = noise_position(model), model.n_coefficients
    if position is None:
        return False
    assert model.generalised is not None
    per_sd = 2 if model.generalised.family.noise == "noise_variance" else 1
    points = np.tile(model.transform.unconstrain(theta), (2, 1))
    points[:, position] += per_sd * ABOVE_ROUND_OFF
    power = np.diff(model.log_density(points)).item()

    objective = model.conditional(model.transform.constrain(points[0])[count:]).without_prior()
    scale = coefficient_scale(objective)
    information = objective.hessian(points[0, :count]) / objective.weight
    pinned = np.linalg.eigvalsh(np.nan_to_num(information / scale / scale[:, None])) > PINNED
    return bool(power + pinned.sum() > LEAST_POWER)
