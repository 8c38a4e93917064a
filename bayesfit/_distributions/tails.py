"""Tail probabilities where SciPy's underflow or lose their digits."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bayesfit._numeric import Array

UNDERFLOW = 1e-280


@cache
def _laguerre() -> tuple[Array, Array]:
    return np.polynomial.laguerre.laggauss(48)


def log_tail(log_density: Array, slope: Array, change: Callable[[Array], Array]) -> Array:
    """The log of the mass beyond a point far out in a log-concave density.

    `slope` is the derivative of the log density there, and `change(t)` its change over a step
    t. The tail is nearly exponential, which is the weight of Gauss-Laguerre quadrature.
    """
    nodes, weights = _laguerre()
    correction = weights @ np.exp(change(-nodes[:, None] / slope) + nodes[:, None])
    return log_density + np.log(correction / abs(slope))


def mend(values: Array, where: Array, function: Callable[..., Array], *arguments: Array) -> Array:
    """`values`, with `function(*arguments)` in the cells that `where` marks."""
    if not np.any(where):
        return values
    values = np.array(values)
    where = np.broadcast_to(where, values.shape)
    values[where] = function(*(np.broadcast_to(a, values.shape)[where] for a in arguments))
    return values
