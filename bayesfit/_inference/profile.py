"""The profile likelihood of a family's dispersion, shape, scale or degrees of freedom.

At each value of that parameter, the others are at their best. The curve is often far from a
normal's: it levels off as the degrees of freedom grow, and may peak at a dispersion of 0.
"""

from dataclasses import replace

import numpy as np
import scipy

from bayesfit._functions.results import Estimate
from bayesfit._inference import joint_newton
from bayesfit._inference.modes import DIP
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, quietly
from bayesfit.optimize import Newton, minimize

KNOTS = 40
"""Values at which the others are fitted. The curve is smooth in the log, and is interpolated."""
LEAST_SHARE = 1e-4
"""Of the greatest value. A picture cannot tell less from 0, so no knots are spent there."""


def applies(model: Model, j: int) -> bool:
    """Such parameters are positive, and each has a coordinate to itself, as no cut point has."""
    function = model.generalised
    if function is None or function.family.has_cut_points or j < model.n_coefficients:
        return False
    return joint_newton.applies(model.without_prior())


@quietly
def log_likelihood(
    model: Model, j: int, values: FloatArray, mle: Estimate, near: FloatArray
) -> FloatArray:
    """Of one group, at values of the parameter at j. The first fit sets out from `near`.

    It is NaN where it passes the MLE's, as that of Student's t does in its spike at a scale of 0.
    """
    model, count = model.without_prior(), model.n_coefficients
    values = np.maximum(values, LEAST_SHARE * values.max())
    knots = np.geomspace(values.min(), values.max(), KNOTS)
    others = np.delete(np.arange(model.n_auxiliary), j - count)
    whole = model.joint_objective(jacobian=False)

    heights = np.empty(KNOTS)
    middle = np.searchsorted(knots, near[j])
    for outwards in (range(middle, KNOTS), reversed(range(middle))):
        theta = near.copy()
        for k in outwards:
            theta[j] = knots[k]
            z = model.transform.unconstrain(theta)
            objective = replace(whole, held=z[count:], free=others)
            best = minimize(objective, objective.x(z), solver=Newton())
            theta = model.transform.constrain(objective.z(best.x))
            heights[k] = model.function.log_likelihood(theta[None])[0] if best.converged else np.nan

    if np.isfinite(mle.value).all():
        heights[heights > model.function.log_likelihood(mle.value)[0] + DIP] = np.nan
    is_known = np.isfinite(heights)
    if is_known.sum() < 2:
        return np.full(len(values), np.nan)
    curve = scipy.interpolate.PchipInterpolator(
        np.log(knots[is_known]), heights[is_known], extrapolate=False
    )
    return curve(np.log(values))
