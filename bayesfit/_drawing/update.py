"""One parameter's prior, likelihood and posterior."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import interval_of
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
    percent,
)
from bayesfit._drawing.density import (
    HEADROOM,
    bulk,
    density,
    grid,
    has_density,
    height,
    padded_within_support,
)
from bayesfit._drawing.marginals import marginal_log_likelihood, marginal_posterior, marginal_prior
from bayesfit._drawing.subject import declared_at, position_of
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
MAX_PRIOR_HEIGHT = 3
"""A prior may make the picture this many times the posterior's height, and no taller."""
IMPROPER_PRIOR_HEIGHT = 1 / 12
"""An improper prior has no scale of its own. It is drawn low, at this share of the height."""
MIN_DIGITS = 3
"""The significant digits of an estimate in the legend, in a window that lies near zero."""
MAX_DIGITS = 15
"""The significant digits that a float holds."""


@quietly
def draw_update(
    estimation: Estimation,
    parameter: Hashable | None = None,
    *,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The three curves of one group's parameter, with its MLE, MAP and credible interval."""
    j = position_of(estimation, parameter)
    name = estimation.model.function.names[j]
    posterior = marginal_posterior(estimation, j)
    prior = marginal_prior(estimation.model, j)
    if prior is not None and not has_density(prior):
        prior = None
    estimation.warn(posterior=False)
    table = estimation.table(level, "equal-tailed", posterior=False)
    mle, se, map_estimate = table.to_numpy()[j]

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
        shape = _improper_shape(estimation.model, j, x)
        ax.plot(x, IMPROPER_PRIOR_HEIGHT * top * shape, ":", color=PRIOR, label="prior (improper)")
    else:
        ax.plot(x, density(prior, x), color=PRIOR, label="prior")
        top = max(top, min(height(prior, x), MAX_PRIOR_HEIGHT * top))
    if estimation.n:
        _draw_likelihood(ax, x, marginal_log_likelihood(estimation, j, x), top)
    if posterior is not None:
        y = _within_bounds(estimation.model, j, posterior, x)
        _draw_posterior(ax, x, y, posterior, level, top)

    # The two marks sit at different heights, so that both show when the estimates agree.
    _mark_estimate(ax, window, "MLE", mle, colour=LIKELIHOOD, marker="v", y=0.07)
    _mark_estimate(ax, window, "MAP", map_estimate, colour=POSTERIOR, marker="^", y=0.02)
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


def _draw_likelihood(ax: "Axes", x: FloatArray, log_likelihood: FloatArray, top: float) -> None:
    """Scaled to an area of 1 within the window, or lower if its peak would pass the `top`."""
    is_finite = np.isfinite(log_likelihood)
    if not is_finite.any():
        return
    relative = np.exp(log_likelihood - log_likelihood[is_finite].max())
    relative = np.nan_to_num(relative, posinf=0)
    peak = min(1 / np.trapezoid(relative, x), top)
    ax.plot(x, peak * relative, "--", color=LIKELIHOOD, label="likelihood (scaled)", zorder=3)


def _within_bounds(model: Model, j: int, posterior: ArrayDistribution, x: FloatArray) -> FloatArray:
    """The posterior density. What an estimate from draws spills over a bound is folded back."""
    y = density(posterior, x)
    if not posterior.is_sampled:
        return y
    lower, upper = (bound[j] for bound in model.bounds())
    spilled = [
        np.interp(2 * end - x, x, y, left=0, right=0)
        for end in (lower, upper)
        if x[0] < end < x[-1]
    ]
    return np.where((lower <= x) & (x <= upper), sum(spilled, y), 0.0)


def _draw_posterior(
    ax: "Axes", x: FloatArray, y: FloatArray, posterior: ArrayDistribution, level: float, top: float
) -> None:
    """Its density y, shaded over the equal-tailed interval."""
    ax.plot(x, y, color=POSTERIOR, label="posterior")

    lower, upper = (end.item() for end in interval_of(posterior, level, "equal-tailed"))
    inside = np.unique(np.clip([lower, *x, upper], max(lower, x[0]), min(upper, x[-1])))
    finite_y = np.minimum(y, 2 * top)  # an infinite density is shaded to beyond the frame
    ax.fill_between(
        inside,
        np.interp(inside, x, finite_y),
        color=POSTERIOR,
        alpha=0.18,
        linewidth=0,
        label=f"{percent(level)} interval",
    )


def _mark_estimate(
    ax: "Axes", window: FloatArray, name: str, value: float, *, colour: str, marker: str, y: float
) -> None:
    """A line and a marker at an estimate, or an arrow at the edge if it lies beyond the window.

    `y` is the marker's height as a share of the axes'.
    """
    if np.isnan(value):
        return
    low, high = window
    if value < low:
        marker = "<"
    elif value > high:
        marker = ">"
    else:
        ax.axvline(value, color=colour, linewidth=0.8, alpha=0.7)
    x = float(np.clip(value, low, high))

    # A narrow window far from zero needs more digits, since its values share the first few.
    shared_digits = np.log10(abs(x) / (high - low) + 1)
    digits = min(MIN_DIGITS + int(shared_digits + 0.5), MAX_DIGITS)
    ax.plot(
        x,
        y,
        marker,
        color=colour,
        clip_on=False,
        zorder=4,
        transform=ax.get_xaxis_transform(),
        label=f"{name} = {value:.{digits}g}",
    )
