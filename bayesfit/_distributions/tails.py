"""Tail probabilities where SciPy's underflow or lose their digits."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bayesfit._numeric import BoolArray, FloatArray, Floats

UNDERFLOW = 1e-280
"""A probability below this is close to underflow, so its log is worked out directly."""
LAGUERRE_NODES = 48
"""Enough for a tail that starts only three sds out, where it is still far from exponential."""


@cache
def _laguerre_rule() -> tuple[FloatArray, FloatArray]:
    """Nodes and weights for the integral of exp(-s) g(s) over s > 0."""
    return np.polynomial.laguerre.laggauss(LAGUERRE_NODES)


def log_tail(
    log_density: FloatArray,
    slope: FloatArray,
    change: Callable[[FloatArray], FloatArray],
) -> FloatArray:
    """The log of the mass beyond a point far out in a log-concave density.

    `log_density` and `slope` are the log density and its derivative at the point, and `change(t)`
    is how much the log density changes over a step t from there.

    An exponential tail would have the mass density / |slope|. A far tail is nearly exponential,
    so the factor that corrects this is a smooth integral against exp(-s), which is what
    Gauss-Laguerre quadrature is for.
    """
    nodes, weights = _laguerre_rule()
    s = nodes[:, None]
    correction = weights @ np.exp(change(-s / slope) + s)
    return log_density + np.log(correction / abs(slope))


def mend(
    values: Floats,
    where: BoolArray | bool,
    function: Callable[..., FloatArray],
    *arguments: Floats,
) -> FloatArray:
    """`values`, with `function(*arguments)` in the cells that `where` marks.

    Unlike with `np.where`, the function sees only those cells, as flat arrays, so a slow method
    costs nothing where it is not needed.
    """
    if not np.any(where):
        return np.asarray(values)
    mended = np.array(values)
    marked = np.broadcast_to(where, mended.shape)
    chosen = [np.broadcast_to(argument, mended.shape)[marked] for argument in arguments]
    mended[marked] = function(*chosen)
    return mended
