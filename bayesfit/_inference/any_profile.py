"""The profile likelihood of any parameter of a small model, from the likelihood's values alone.

At each value of that parameter, the others are at their best. With few events the curve is
skewed, and under separation it levels off, so a normal about the MLE would be far from it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from bayesfit import _differences
from bayesfit._functions.results import Estimate
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, quietly

MOST_PARAMETERS = 15
MOST_WORK = 500_000
"""Rows times the parameters squared, which takes seconds. With more, the curve is near a normal."""
EVEN_KNOTS = 33
"""Values across the whole range at which the others are fitted. The curve is interpolated."""
NEAR_KNOTS = np.linspace(-3.5, 3.5, 29)
"""More of them, in standard errors from the MLE, so that a narrow peak is not missed."""
LEAST_SLOPE = 1e-3
"""Of the log likelihood, for one sd of another parameter. There is then nothing visible to gain."""
MOST_STEPS = 30
"""Towards a value that cannot be reached at once."""


class Best(NamedTuple):
    log_likelihood: float
    z: FloatArray


def applies(model: Model, j: int) -> bool:
    """Each parameter must be free, as shares and coefficients with a fixed sum are not."""
    size = model.parameters.size
    if model.function.has_group_effects or size > MOST_PARAMETERS:
        return False
    if model.regression is not None and model.regression.outputs_shift_together:
        return False
    is_quick = model.function.n.sum() * size**2 <= MOST_WORK
    return bool(is_quick) and len(model.without_prior().transform.has_units) == size


@quietly
def log_likelihood(
    model: Model, j: int, values: FloatArray, mle: Estimate, near: FloatArray
) -> FloatArray:
    """Of one group, at values of the parameter at j. The first fit sets out from `near`.

    It is NaN throughout if the data does not identify that parameter.
    """
    best, se = mle.value[0, j], np.broadcast_to(mle.se, mle.value.shape)[0, j]
    if np.isnan(best):
        return np.full(len(values), np.nan)
    low, high = values.min(), values.max()
    knots = np.hstack([np.linspace(low, high, EVEN_KNOTS), best + se * NEAR_KNOTS, best])
    knots = np.unique(knots[(low <= knots) & (knots <= high)])

    model = model.without_prior()
    heights = np.empty(len(knots))
    middle = np.searchsorted(knots, near[j])
    first = model.transform.unconstrain(near)
    for outwards in (range(middle, len(knots)), reversed(range(middle))):
        z = first
        for k in outwards:
            # A log starts afresh, since there is no way back from a dispersion that has reached 0.
            afresh = np.where(model.transform.has_units, z, first)
            found = _best_given(model, j, knots[k], afresh) or _by_steps(model, j, knots[k], z)
            heights[k], z = found or (np.nan, z)

    is_known = np.isfinite(heights)
    if is_known.sum() < 2:
        return np.full(len(values), np.nan)
    curve = scipy.interpolate.Akima1DInterpolator(knots[is_known], heights[is_known])
    return curve(values)


def _by_steps(model: Model, j: int, value: float, z: FloatArray) -> Best | None:
    """A covariance or a cut point cannot jump beyond its neighbours, so they are moved along."""
    share = 1.0
    for _ in range(MOST_STEPS):
        here = model.transform.constrain(z)[j]
        found = _best_given(model, j, here + share * (value - here), z)
        if found is None:
            share /= 2
        elif share == 1:
            return found
        else:
            z = found.z
            share = min(2 * share, 1)
    return None


def _best_given(model: Model, j: int, value: float, z: FloatArray) -> Best | None:
    """With that parameter at a value. None if the others cannot then start from z."""
    start = model.transform.unconstrain(_parameters(model, j, value, z[None])[0])
    if not np.isfinite(start).all():
        return None
    height = partial(_height, model, j, value)
    if not np.isfinite(height(start[None])[0]):
        return None

    most = np.where(model.transform.has_units, np.inf, 1.0)
    most[j] = min(most[j], abs(start[j]) or 1)  # along which the height may be level
    sds = _differences.widths(height, start, most)

    def cost_and_gradient(steps: FloatArray) -> tuple[float, FloatArray]:
        point = start[None] + sds * steps
        gradient = _differences.rough_gradient(height, point, np.arange(len(z)), sds)[0]
        return float(np.nan_to_num(-height(point)[0], nan=np.inf)), -sds * gradient

    found = scipy.optimize.minimize(
        cost_and_gradient, np.zeros(len(z)), jac=True, method="BFGS", tol=LEAST_SLOPE
    )
    theta = _parameters(model, j, value, start[None] + sds * found.x)
    return Best(-found.fun, model.transform.unconstrain(theta[0]))


def _parameters(model: Model, j: int, value: float, z: FloatArray) -> FloatArray:
    """Those at each row of coordinates, but with the one at j held at its value."""
    theta = model.transform.constrain(z)
    theta[:, j] = value
    return theta


def _height(model: Model, j: int, value: float, z: FloatArray) -> FloatArray:
    return model.function.log_likelihood(_parameters(model, j, value, z)[:, None])[:, 0]
