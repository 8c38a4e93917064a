"""Adaptive Gauss-Legendre quadrature of many functions at once, on panels that they share."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bayesfit._distributions.panels import gauss_rule
from bayesfit._numeric import FloatArray, slices

Integrand: TypeAlias = Callable[[FloatArray], FloatArray]
"""From a vector of points to the functions' values, as points by functions. None is negative."""

SERIES_TOLERANCE = 1e-6
"""For the last terms of a panel's series, as a share of the whole integral. The rule is exact to
twice the series' degree, so its own error is far smaller: about 1e-9."""
NEGLIGIBLE = 1e-290
"""An error this close to underflow is accepted, even if the integral is no larger."""
MOST_ROUNDS = 40
"""Of halving. By then a panel is 1e-12 of its first width, and its nodes begin to run together."""
MOST_PANELS = 4000
"""If so many are still rough, the integrand is noisy, and halving would never end."""
CELLS = 2**16
"""Panels times functions in one call of the integrand, which bounds its memory."""


def integrate(integrand: Integrand, edges: FloatArray, count: int) -> FloatArray:
    """The integrals of `count` functions, each to about nine digits however small it is.

    A panel is halved for as long as any function's error on it matters to that function's integral.
    """
    left, right = edges[:-1], edges[1:]
    total = np.zeros(count)
    for rounds in range(1, MOST_ROUNDS + 1):
        areas, errors = _on_panels(integrand, left, right, count)
        allowed = SERIES_TOLERANCE * (total + areas.sum(axis=0)) + NEGLIGIBLE
        is_rough = np.any(errors > allowed, axis=1)
        if not is_rough.any() or rounds == MOST_ROUNDS or len(left) >= MOST_PANELS:
            break
        total += areas[~is_rough].sum(axis=0)
        left, right = left[is_rough], right[is_rough]
        middle = (left + right) / 2
        left, right = np.append(left, middle), np.append(middle, right)
    return total + areas.sum(axis=0)


def _on_panels(
    integrand: Integrand, left: FloatArray, right: FloatArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """Each function's integral over each panel, and a measure of its error.

    That measure is the size of the last two terms of the Legendre series through the nodes. It
    takes two, since a function that is even or odd about the panel's middle lacks every other one.
    """
    nodes, weights, to_series = gauss_rule()
    areas = np.empty((len(left), count))
    errors = np.empty((len(left), count))
    for part in slices(len(left), CELLS / count):
        widths = (right - left)[part, None]
        points = left[part, None] + widths * nodes
        values = np.nan_to_num(integrand(points.ravel()), posinf=0)
        values = values.reshape(-1, len(nodes), count)
        last_terms = to_series[:, -2:].T @ values
        areas[part] = widths * (weights @ values)
        errors[part] = widths * abs(last_terms).sum(axis=1)
    return areas, errors
