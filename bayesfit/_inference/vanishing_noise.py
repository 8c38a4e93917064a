"""A family's noise scale that goes to 0, because a fit passes through some rows exactly.

The density then has no highest point. As for Gaussian noise, there is still a posterior if those
rows are no more than the coefficients, so that fitting them took no luck.
"""

from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Estimate, Flag, Posterior
from bayesfit._inference.report import coefficient_scale
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray

ABOVE_ROUND_OFF = np.array([4.0, 5.0])
"""In log noise, above where the search ended. The slope of the density is measured between them."""
PINNED = 1e-6
"""Of the typical curvature. A direction that has more is fixed by the exact rows."""
LEAST_POWER = 0.5
"""The power below is a whole number, but for what the other rows add under few df."""
COLLAPSED = 1e-4
"""Of the noise at the peak. A sound posterior has next to no mass below that."""
NEGLIGIBLE = 1e-3
"""A share of the mass that would not show in a table."""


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
    flag = _flag(model, position, "MAP")
    others = tuple(own for own in estimate.flags if own.code != "boundary")
    return replace(
        estimate,
        value=np.full(estimate.value.shape, np.nan),
        flags=(*others, flag),
        diagnostic=replace(estimate.diagnostic, status="undefined"),
        predicts=False,
    )


def _flag(model: Model, position: int, missing: str) -> Flag:
    assert model.generalised is not None
    message = (
        f"The model can fit rows exactly, so the density grows without bound as "
        f"{listing([model.parameters.names[position]])} nears 0, and there is no {missing}. "
        f"{model.generalised.family.exact_fit_advice}"
    )
    return Flag("exact_fit", message, warn=True)


def why_collapsed(model: Model, mode: Estimate, posterior: Posterior) -> Flag | None:
    """A reason to withhold a posterior that has left the peak for a spike at tied rows.

    Under heavy tails there is such a spike wherever rows tie. It usually lies beyond a valley that
    no method crosses, and the posterior is then that around the peak.
    """
    position = noise_position(model)
    if position is None or model.function.is_log_concave:
        return None
    if not np.isfinite(mode.value[0, position]):
        return None
    lowest = posterior.distribution.columns([position]).quantile(NEGLIGIBLE).item()
    is_collapsed = lowest < COLLAPSED * mode.value[0, position]
    return _flag(model, position, "posterior") if is_collapsed else None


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
