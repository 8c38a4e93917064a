"""One parameter's prior, likelihood and posterior."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
)
from bayesfit._drawing.curves import (
    IMPROPER_PRIOR_HEIGHT,
    MAX_PRIOR_HEIGHT,
    draw_likelihood,
    draw_posterior,
    mark_estimate,
)
from bayesfit._drawing.density import (
    HEADROOM,
    bulk,
    density,
    density_within,
    grid,
    has_density,
    height,
    padded_within_support,
)
from bayesfit._drawing.group_sd import draw_group_sd, sd_names
from bayesfit._drawing.marginals import (
    marginal_log_likelihood,
    marginal_posterior,
    prior_label,
    prior_of,
)
from bayesfit._drawing.subject import declared_at, group_number, one_group, position_of, unpooled
from bayesfit._estimation.estimation import Estimation
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LIKELIHOOD_REACH = 3
"""The likelihood's range, in standard errors each side of the MLE. It is 1% of its peak there."""
PRIOR_TAIL = 0.01
"""The prior's mass left out on each side. Its tails matter less than the posterior's."""
NARROW = 2
"""A prior or a likelihood is narrow if its range is less than this many times the posterior's."""
MAX_WIDENING_FOR_NARROW = 25
"""How many times wider the window may grow for a narrow curve far off, which shows a conflict."""
MAX_WIDENING_FOR_WIDE = 6
"""The same for a wide curve, which would add little but a flat line."""


@quietly
def draw_update(
    estimation: Estimation,
    parameter: Hashable | None = None,
    *,
    group: Hashable | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The three curves of one group's parameter, with its MLE, MAP and credible interval."""
    if group is None and parameter in sd_names(estimation):
        return draw_group_sd(estimation, parameter, level=level, ax=ax)
    if estimation.prior.is_hierarchical:  # alone, the group would lose its population
        g = group_number(estimation, group)
        alone = unpooled(estimation, g)
    else:
        g = 0
        estimation = alone = one_group(estimation, group)
    j = position_of(estimation, parameter)
    name = estimation.model.function.names[j]
    posterior = marginal_posterior(estimation, j, g)
    prior = prior_of(estimation, j, g)
    if prior is not None and not has_density(prior):
        prior = None
    estimation.warn(posterior=False)
    table = estimation.table(level, "equal-tailed", posterior=False)
    mle, se, map_estimate = table.to_numpy().reshape(*estimation.model.function.shape, -1)[g, j]

    ax = axes_or_new(ax)
    focus = prior if posterior is None else posterior
    if focus is None:
        ax.text(0.5, 0.5, "There is no density to draw: see the fit's notes.", ha="center")
        return finish(ax, name, "density")

    # Draws and normal approximations do not know that a scale, say, cannot be negative.
    declared, _ = declared_at(estimation.model, j)
    window = np.clip(_window(focus, prior, mle, se), declared.support.lower, declared.support.upper)
    x = grid(window, [focus])
    top = height(focus, x)
    if prior is None:
        shape = _improper_shape(alone.model, j, x)
        ax.plot(x, IMPROPER_PRIOR_HEIGHT * top * shape, ":", color=PRIOR, label="prior (improper)")
    else:
        ax.plot(x, density(prior, x), color=PRIOR, label=prior_label(estimation))
        top = max(top, min(height(prior, x), MAX_PRIOR_HEIGHT * top))
    # The groups of a population share their noise, of which one group's likelihood says little.
    is_shared = declared.auxiliary and prior is None and alone.n < estimation.n
    if alone.n and not is_shared:
        draw_likelihood(ax, x, marginal_log_likelihood(alone, j, x), top, "likelihood (scaled)")
    if posterior is not None:
        lower, upper = (ends[j] for ends in estimation.model.bounds())
        y = density_within(posterior, x, lower, upper)
        draw_posterior(ax, x, y, posterior, level, top)

    # The two marks sit at different heights, so that both show when the estimates agree.
    mark_estimate(ax, window, "MLE", mle, colour=LIKELIHOOD, marker="v", y=0.07)
    mark_estimate(ax, window, "MAP", map_estimate, colour=POSTERIOR, marker="^", y=0.02)
    ax.set(xlim=window, ylim=(0, HEADROOM * top))
    ax.locator_params("x", nbins=X_TICK_BINS)
    return finish(ax, name, "density")


def _window(
    focus: ArrayDistribution, prior: ArrayDistribution | None, mle: float, se: float
) -> FloatArray:
    """The x limits: the bulk of `focus`, widened for the MLE, likelihood and prior if they fit."""
    window = bulk(focus)
    focus_width = np.ptp(window)
    ranges = [np.array([mle]), mle + LIKELIHOOD_REACH * se * np.array([-1, 1])]
    if prior is not None:
        ranges.append(bulk(prior, PRIOR_TAIL))
    for wanted in ranges:
        if not np.isfinite(wanted).all():
            continue
        is_narrow = np.ptp(wanted) < NARROW * focus_width
        max_widening = MAX_WIDENING_FOR_NARROW if is_narrow else MAX_WIDENING_FOR_WIDE
        wider = np.array([min(*window, *wanted), max(*window, *wanted)])
        if np.ptp(wider) < max_widening * focus_width:
            window = wider
    return padded_within_support(window, focus)


def _improper_shape(model: Model, j: int, x: FloatArray) -> FloatArray:
    """An improper prior's density over its value in the middle of x.

    For a regression, or for one of several parameters, a line within its bounds stands for it.
    """
    if model.parameters.size > 1 or model.regression is not None:
        lower, upper = model.bounds()
        return np.where((lower[j] <= x) & (x <= upper[j]), 1.0, 0.0)
    points = x[:, None, None]
    log_prior = np.ravel(model.log_prior(points) + model.log_flat(points))
    return np.exp(log_prior - log_prior[len(x) // 2])
