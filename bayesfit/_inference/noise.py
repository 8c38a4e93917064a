"""The joint mode over an unknown noise variance, of which there can be several."""

from collections.abc import Callable

import numpy as np

from bayesfit._kernels.results import Flag

EXACT_FIT = Flag(
    "exact_fit",
    "The model can fit y exactly, so with the noise unknown there is no MAP and no posterior. "
    "Give the likelihood sd=, let bf.tune estimate it, or put an InverseGamma on the noise "
    "variance with ByName.",
    warn=True,
)


def best_variance(
    profile: Callable[[float], tuple[float, float]], least: float, most: float
) -> float:
    """The variance at the highest mode, searched for between `least` and `most`.

    `profile(v)` gives the variance that the best coefficients at v call for, and the negative
    log posterior there. The first rises with v, and a mode is where it crosses v from above.
    """
    from scipy.optimize import brentq

    def excess(log_variance: float) -> float:
        return float(np.log(profile(np.exp(log_variance))[0]) - log_variance)

    floor, above = np.log(least) - 1e-9, np.log(max(least, most)) + 1e-9
    while (rise := excess(above)) > 0:
        above += rise + 0.3
    stride, modes = max(0.3, (above - floor) / 60), []
    while above > floor - stride:
        # Nothing crosses between v and a smaller variance that it calls for.
        below = above - max(stride, -rise)
        lower_rise = excess(below)
        if rise <= 0 < lower_rise:
            modes.append(np.exp(brentq(excess, below, above, xtol=1e-12)))
        above, rise = below, lower_rise
    return float(min(modes or [least], key=lambda variance: profile(variance)[1]))
