"""One parameter's posterior under each of several priors, with the likelihood that they share."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._drawing.belief import Belief, belief_of, widened
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    SERIES_COLOURS,
    X_TICK_BINS,
    axes_or_new,
    finish,
    padded,
)
from bayesfit._drawing.curves import (
    IMPROPER_PRIOR_HEIGHT,
    draw_below,
    draw_likelihood,
    in_digits,
    mark_estimate,
)
from bayesfit._drawing.density import HEADROOM, bulk, density_within, grid, height
from bayesfit._drawing.group_sd import JUST_ABOVE_ZERO, belief_of_sd, sd_names
from bayesfit._drawing.labels import shortened_apart
from bayesfit._drawing.legend import legend_entry
from bayesfit._drawing.peaks import misses_peak
from bayesfit._errors import ModelError, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MAX_PRIORS = 6
"""Each has two curves, and more than a dozen cannot be told apart."""
MAX_HEIGHT_RATIO = 5
"""A posterior that is taller than this many times the lowest is cut off, to keep that in view."""
MAX_PRIOR_HEIGHT = 1.5
"""A prior may make the picture this many times as tall as the posteriors need."""
PRIOR_TAIL = 0.05
"""Each prior's mass left out on each side. Here the posteriors need most of the width."""
PRIOR_STYLE = {"linestyle": ":", "linewidth": 1.3, "alpha": 0.75}
MAX_LABEL_LENGTH = 36
"""It holds the repr of most priors."""


@quietly
def draw_compare_priors(
    estimations: Sequence[tuple[Hashable, Estimation]],
    parameter: Hashable | None,
    *,
    group: Hashable | None,
    ax: "Axes | None",
) -> "Axes":
    """Estimations of one likelihood and one set of data, each with its label."""
    beliefs = _beliefs(estimations, parameter, group)
    posteriors = [belief.posterior for belief in beliefs if belief.posterior is not None]
    if not posteriors:
        raise ModelError("None of these priors gives a posterior that has a density to draw.")
    # Some priors leave out the likelihood of a noise that groups share.
    shared = next((own for own in beliefs if own.likelihood is not None), beliefs[0])

    ends = np.array([bulk(posterior) for posterior in posteriors])
    proper = [belief.prior for belief in beliefs if belief.prior is not None]
    window = widened(np.array([ends.min(), ends.max()]), proper, shared.mle, shared.se, PRIOR_TAIL)
    window = np.clip(padded(window), *shared.support)
    x = grid(window, [*posteriors, *proper])
    if window[0] == 0:  # a table in log sd has no value there
        x = np.unique(np.maximum(x, JUST_ABOVE_ZERO * x[1]))
    heights = [height(posterior, x) for posterior in posteriors]
    top = min(max(heights), MAX_HEIGHT_RATIO * min(heights))
    of_priors = max((height(prior, x) for prior in proper), default=0)
    top = float(np.clip(of_priors, top, MAX_PRIOR_HEIGHT * top))

    ax = axes_or_new(ax)
    if shared.likelihood is not None:
        draw_likelihood(ax, x, shared.likelihood.log(x), top, shared.likelihood.label)
    mark_estimate(ax, window, "MLE", shared.mle, colour=LIKELIHOOD, marker="v", y=0.07)
    entries = [legend_entry("each prior", color=NEUTRAL, **PRIOR_STYLE)]
    labels = shortened_apart((label for label, _ in estimations), MAX_LABEL_LENGTH)
    remark = None
    for label, belief, colour in zip(labels, beliefs, SERIES_COLOURS):
        _draw_prior(ax, x, belief, top, colour)
        if belief.posterior is not None:
            y = density_within(belief.posterior, x, *belief.bounds, belief.vanishes_at_zero)
            draw_below(ax, x, y, top, color=colour)
            ax.fill_between(x, np.minimum(y, top), color=colour, alpha=0.08, linewidth=0)
            if misses_peak(x, y, belief.map):
                remark = remark or belief.why_map_differs
        mark_estimate(ax, window, None, belief.map, colour=colour, marker="^", y=0.02)
        entries.append(_entry(label, belief, window, colour))
    ax.set(xlim=window, ylim=(0, HEADROOM * top))
    ax.locator_params("x", nbins=X_TICK_BINS)
    return finish(ax, shared.name, "density", entries, remark)


def _beliefs(
    estimations: Sequence[tuple[Hashable, Estimation]],
    parameter: Hashable | None,
    group: Hashable | None,
) -> list[Belief]:
    """The first estimation settles which parameter is meant."""
    beliefs: list[Belief] = []
    for label, estimation in estimations:
        try:
            if group is None and parameter in sd_names(estimation):
                belief = belief_of_sd(estimation, parameter)
            else:
                belief = belief_of(estimation, parameter, group)
        except ModelError as error:
            if not beliefs:
                raise
            raise ModelError(f"Under the prior {show(label)}: {error}") from None
        parameter = belief.name
        beliefs.append(belief)
    return beliefs


def _draw_prior(ax: "Axes", x: FloatArray, belief: Belief, top: float, colour: str) -> None:
    if belief.prior is None:
        y = IMPROPER_PRIOR_HEIGHT * top * belief.improper_shape(x)
    else:
        y = density_within(belief.prior, x, *belief.bounds, belief.vanishes_at_zero)
    draw_below(ax, x, y, top, has_arrows=False, color=colour, **PRIOR_STYLE)


def _entry(label: str, belief: Belief, window: FloatArray, colour: str) -> "Line2D":
    estimate = "no MAP" if np.isnan(belief.map) else f"MAP = {in_digits(belief.map, window)}"
    remark = ", no posterior density" if belief.posterior is None else ""
    return legend_entry(f"{label}: {estimate}{remark}", color=colour, marker="^")
