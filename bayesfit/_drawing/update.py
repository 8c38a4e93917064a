"""One parameter's prior, likelihood and posterior."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._drawing.belief import belief_of, widened
from bayesfit._drawing.canvas import LIKELIHOOD, POSTERIOR, PRIOR, X_TICK_BINS, axes_or_new, finish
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
    height,
    padded_within_support,
)
from bayesfit._drawing.group_sd import draw_group_sd, sd_names
from bayesfit._drawing.marginals import (
    prior_label,
)
from bayesfit._drawing.peaks import misses_peak
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    belief = belief_of(estimation, parameter, group)
    prior, posterior = belief.prior, belief.posterior

    ax = axes_or_new(ax)
    focus = prior if posterior is None else posterior
    if focus is None:
        ax.text(0.5, 0.5, "There is no density to draw: see the fit's notes.", ha="center")
        return finish(ax, belief.name, "density")

    window = padded_within_support(widened(bulk(focus), [prior], belief.mle, belief.se), focus)
    # Draws and normal approximations do not know that a scale, say, cannot be negative.
    window = np.clip(window, *belief.support)
    x = grid(window, [focus])
    top = height(focus, x)
    if prior is None:
        shape = belief.improper_shape(x)
        ax.plot(x, IMPROPER_PRIOR_HEIGHT * top * shape, ":", color=PRIOR, label="prior (improper)")
    else:
        ax.plot(x, density(prior, x), color=PRIOR, label=prior_label(estimation))
        top = max(top, min(height(prior, x), MAX_PRIOR_HEIGHT * top))
    if belief.likelihood is not None:
        draw_likelihood(ax, x, belief.likelihood.log(x), top, belief.likelihood.label)
    remark = None
    if posterior is not None:
        y = density_within(posterior, x, *belief.bounds)
        draw_posterior(ax, x, y, posterior, level, top)
        if misses_peak(x, y, belief.map):
            remark = belief.why_map_differs

    # The two marks sit at different heights, so that both show when the estimates agree.
    mark_estimate(ax, window, "MLE", belief.mle, colour=LIKELIHOOD, marker="v", y=0.07)
    mark_estimate(ax, window, "MAP", belief.map, colour=POSTERIOR, marker="^", y=0.02)
    ax.set(xlim=window, ylim=(0, HEADROOM * top))
    ax.locator_params("x", nbins=X_TICK_BINS)
    return finish(ax, belief.name, "density", remark=remark)
