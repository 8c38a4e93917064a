"""How far the prior pulls each group's estimate, against the size of the group."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    LOG_AXIS_RATIO,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    axes_or_new,
    finish,
)
from bayesfit._drawing.marginals import marginal_prior
from bayesfit._drawing.subject import position_of
from bayesfit._estimation.estimation import Estimation
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, quietly
from bayesfit._statistics.counts import Counts
from bayesfit.parameters import SIMPLEX, UNIT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_JOINED_GROUPS = 300
"""With more groups, the lines from each MLE to its MAP would merge, so small dots are drawn."""
JITTER = 0.02
"""Groups that all have one size are spread over this share of it each way, so that each shows."""


@quietly
def draw_shrinkage(
    estimation: Estimation, parameter: Hashable | None, *, ax: "Axes | None"
) -> "Axes":
    """The MLE and the MAP of each group that has data, with the prior's mean."""
    function = estimation.model.function
    j = position_of(estimation, parameter)
    sizes, unit = _sizes_and_unit(function)
    has_data = sizes > 0
    mle = estimation.mle.value[has_data, j]
    map_estimate = estimation.map.value[has_data, j]

    ax = axes_or_new(ax)
    x = _place_on_axis(ax, sizes[has_data], mle)
    if len(sizes) > MAX_JOINED_GROUPS:
        style: dict[str, Any] = {"markersize": 2, "alpha": 0.4, "rasterized": True}
    else:
        style = {"markersize": 5}
        ax.vlines(x, mle, map_estimate, color=NEUTRAL, linewidth=0.7, alpha=0.6)
    ax.plot(x, mle, "x", color=LIKELIHOOD, label="MLE", **style)
    ax.plot(x, map_estimate, "o", color=POSTERIOR, label="MAP", **style)
    prior_mean = _shared_prior_mean(estimation.model, j)
    if np.isfinite(prior_mean):
        ax.axhline(prior_mean, color=PRIOR, label="prior mean")
    return finish(ax, unit, function.names[j])


def _sizes_and_unit(function: LikelihoodFunction) -> tuple[FloatArray, str]:
    """How much data each group has, and what that is counted in."""
    if not isinstance(function.statistics, Counts):
        return function.n, "observations"
    is_proportion = function.parameters.declared[0].support in (UNIT, SIMPLEX)
    return function.statistics.exposure, "trials" if is_proportion else "exposure"


def _place_on_axis(ax: "Axes", sizes: FloatArray, mle: FloatArray) -> FloatArray:
    """Set the x axis up for these sizes, and give each group's place on it."""
    if len(sizes) < 2:
        return sizes
    if np.ptp(sizes) == 0:
        ranks = np.argsort(np.argsort(mle))
        offsets = JITTER * np.linspace(-1, 1, len(sizes))
        ax.set_xticks([sizes[0].round()])
        return sizes * (1 + offsets[ranks])
    if sizes.max() > LOG_AXIS_RATIO * sizes.min():
        ax.set_xscale("log")
    return sizes


def _shared_prior_mean(model: Model, j: int) -> float:
    """The mean of the prior that all the groups share, or NaN if there is no such mean."""
    has_groups = len(model.function.n) > 0
    is_shared = all(distribution.shape[0] == 1 for distribution in model.joint.distributions)
    prior = marginal_prior(model, j) if has_groups and is_shared else None
    return np.nan if prior is None else prior.mean().item()
