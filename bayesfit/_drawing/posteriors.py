"""Several posteriors in one picture: of groups, of parameters, or of more and more data."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    LOG_AXIS_RATIO,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
    finite_or_nan,
    series_style,
)
from bayesfit._drawing.curves import mark_at_foot
from bayesfit._drawing.density import HEADROOM, bulk, density, grid, height, padded_within_support
from bayesfit._drawing.labels import percent
from bayesfit._drawing.legend import legend_entries, legend_entry
from bayesfit._drawing.marginals import marginal_posterior, prior_label, prior_of
from bayesfit._drawing.peaks import misses_peak, why_map_differs_in
from bayesfit._drawing.subject import estimates, is_of_shares, position_of
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MAX_OVERLAID = 6
"""Up to this many densities are easy to compare on one axis. More are clearer in rows."""
MAX_CURVES = 12
"""More densities than this cannot be told apart by their colours and dashes."""
ESTIMATE_REACH = 1
"""An MLE widens the window by up to this many times its width. One further out is an arrow."""
STAGES_IN_LEGEND = 7
"""How many of a narrowing's curves the legend lists. The others' shades lie between theirs."""


@quietly
def draw_overlay(
    estimation: Estimation, parameter: Hashable | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """One parameter's posterior in each group or, without groups, each parameter's."""
    if estimation.data.groups is None:
        return _overlay_parameters(estimation, ax)
    j = position_of(estimation, parameter)
    labels = estimation.data.groups.tolist()
    _check_curve_count(len(labels))
    ax = axes_or_new(ax)
    cells = [(group, j) for group in range(len(labels))]
    entries, remark = _draw_curves(ax, estimation, labels, cells)
    xlabel = estimation.model.function.names[j]
    return finish(ax, xlabel, "posterior density", entries, remark)


def _overlay_parameters(estimation: Estimation, ax: "Axes | None") -> "Axes":
    names = estimation.model.function.names
    _check_curve_count(len(names))
    ax = axes_or_new(ax)
    entries, remark = _draw_curves(ax, estimation, names, [(0, j) for j in range(len(names))])

    priors = [prior_of(estimation, j) for j in range(len(names))]
    proper = [prior for prior in priors if prior is not None]
    x = grid(np.array(ax.get_xlim()), proper)
    for prior in proper:
        ax.plot(x, density(prior, x), ":", color=PRIOR)
    if proper:
        entries.append(legend_entry(prior_label(estimation), color=PRIOR, linestyle=":"))
    xlabel = "share" if is_of_shares(estimation) else "value"
    return finish(ax, xlabel, "posterior density", entries, remark)


def _check_curve_count(count: int) -> None:
    if count > MAX_CURVES:
        raise ModelError(f"Over {MAX_CURVES} densities cannot be told apart. Use plots.forest.")


def _draw_curves(
    ax: "Axes", estimation: Estimation, labels: Sequence[Hashable], cells: Sequence[tuple[int, int]]
) -> tuple[list["Line2D"], str | None]:
    """Shade the posterior of each (group, parameter) that has a density, and mark its estimates.

    Gives the legend's entries, and a remark if some MAP is not under its curve's peak.
    """
    posteriors = [marginal_posterior(estimation, j, group) for group, j in cells]
    drawable = [posterior for posterior in posteriors if posterior is not None]
    if not drawable:
        return [], None
    mle, map_estimate = estimation.mle.value, estimation.map.value
    x = _frame_densities(ax, drawable, [mle[cell] for cell in cells])
    window = np.array(ax.get_xlim())
    _, top = ax.get_ylim()

    lines, shown, remark = [], [], None
    for number, (label, posterior, cell) in enumerate(zip(labels, posteriors, cells)):
        if posterior is None:
            continue
        y = density(posterior, x)
        (line,) = ax.plot(x, y, **series_style(number))
        colour = line.get_color()
        ax.fill_between(x, np.minimum(y, top), color=colour, alpha=0.12, linewidth=0)
        mark_at_foot(ax, window, mle[cell], "v", 0.07, color=colour, markerfacecolor="white")
        mark_at_foot(ax, window, map_estimate[cell], "^", 0.02, color=colour)
        if misses_peak(x, y, map_estimate[cell]):
            remark = remark or why_map_differs_in(estimation, cell[1])
        lines.append(line)
        shown.append(label)
    marker: dict[str, Any] = {"color": NEUTRAL, "linestyle": "none"}
    of_mle = legend_entry("MLE", marker="v", markerfacecolor="white", **marker)
    of_map = legend_entry("MAP", marker="^", **marker)
    return [*legend_entries(lines, shown), of_mle, of_map], remark


def _frame_densities(
    ax: "Axes", distributions: Sequence[ArrayDistribution], estimates: Sequence[float] = ()
) -> FloatArray:
    """Set the limits to hold the densities and any near `estimates`. Gives the points to draw."""
    ends = np.array([bulk(distribution) for distribution in distributions])
    low, high = ends.min(), ends.max()
    reach = ESTIMATE_REACH * (high - low)
    near = [value for value in estimates if low - reach < value < high + reach]
    window = np.array([min([low, *near]), max([high, *near])])
    window = padded_within_support(window, distributions[0])
    x = grid(window, distributions)
    top = max(height(distribution, x) for distribution in distributions)
    ax.set(xlim=window, ylim=(0, HEADROOM * top))
    ax.locator_params("x", nbins=X_TICK_BINS)
    return x


@quietly
def draw_narrowing(
    stages: Sequence[Estimation], parameter: Hashable | None, *, ax: "Axes | None"
) -> "Axes":
    """The prior, and a darker posterior for each of the `stages`, whose sizes ascend."""
    last = stages[-1]
    j = position_of(last, parameter)
    sizes = []
    posteriors = []
    for stage in stages:
        posterior = marginal_posterior(stage, j) if stage.n else None
        if posterior is not None:
            sizes.append(stage.n)
            posteriors.append(posterior)
    if not posteriors:
        raise ModelError("None of the fits has both data and a posterior.")

    ax = axes_or_new(ax)
    x = _frame_densities(ax, posteriors)
    prior = prior_of(last, j)
    if prior is not None:
        ax.plot(x, density(prior, x), color=PRIOR, label=prior_label(last))
    listed = np.linspace(0, len(posteriors) - 1, STAGES_IN_LEGEND).round()
    for number, (n, posterior) in enumerate(zip(sizes, posteriors)):
        label = f"n = {n:,}" if number in listed else None
        opacity = 0.15 + 0.85 * (number + 1) / len(posteriors)
        ax.plot(x, density(posterior, x), color=POSTERIOR, alpha=opacity, label=label)
    return finish(ax, last.model.function.names[j], "density")


@quietly
def draw_convergence(
    stages: Sequence[Estimation], parameter: Hashable | None, *, level: float, ax: "Axes | None"
) -> "Axes":
    """The MLE, the MAP and the credible interval of the `stages`, against their ascending sizes."""
    with_data = [stage for stage in stages if stage.n]
    if with_data:
        stages = with_data
    j = position_of(stages[-1], parameter)
    n = [stage.n for stage in stages]
    rows = [estimates(stage, level).to_numpy()[j] for stage in stages]
    mle, map_estimate, _, lower, upper = finite_or_nan(rows).T

    ax = axes_or_new(ax)
    label = f"{percent(level)} interval"
    ax.fill_between(n, lower, upper, color=POSTERIOR, alpha=0.15, linewidth=0, label=label)
    ax.plot(n, mle, "--", color=LIKELIHOOD, label="MLE")
    ax.plot(n, map_estimate, color=POSTERIOR, label="MAP")
    if n[-1] > LOG_AXIS_RATIO * n[0]:
        ax.set_xscale("log")
    return finish(ax, "observations", stages[-1].model.function.names[j])
