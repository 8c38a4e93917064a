"""Several posteriors in one picture: of groups, of parameters, or of more and more data."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    LOG_AXIS_RATIO,
    POSTERIOR,
    PRIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
    finite_or_nan,
    legend_entry,
    legend_entry_for,
    line_style,
    percent,
)
from bayesfit._drawing.density import HEADROOM, bulk, density, grid, height, padded_within_support
from bayesfit._drawing.marginals import marginal_posterior, prior_label, prior_of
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
    posteriors = [marginal_posterior(estimation, j, group) for group in range(len(labels))]
    ax = axes_or_new(ax)
    entries = _draw_curves(ax, labels, posteriors, priors=[None] * len(labels))
    return finish(ax, str(estimation.model.function.names[j]), "posterior density", entries)


def _overlay_parameters(estimation: Estimation, ax: "Axes | None") -> "Axes":
    names = estimation.model.function.names
    _check_curve_count(len(names))
    posteriors = [marginal_posterior(estimation, j) for j in range(len(names))]
    priors = [prior_of(estimation, j) for j in range(len(names))]
    ax = axes_or_new(ax)
    entries = _draw_curves(ax, names, posteriors, priors)
    entries.append(legend_entry(prior_label(estimation), color=PRIOR, linestyle=":"))
    xlabel = "share" if is_of_shares(estimation) else "value"
    return finish(ax, xlabel, "posterior density", entries)


def _check_curve_count(count: int) -> None:
    if count > MAX_CURVES:
        raise ModelError(f"Over {MAX_CURVES} densities cannot be told apart. Use plots.forest.")


def _draw_curves(
    ax: "Axes",
    labels: Sequence[Hashable],
    posteriors: Sequence[ArrayDistribution | None],
    priors: Sequence[ArrayDistribution | None],
) -> list["Line2D"]:
    """Shade each posterior that has a density, and dot its prior. Gives the legend's entries."""
    drawable = [posterior for posterior in posteriors if posterior is not None]
    if not drawable:
        return []
    x = _frame_densities(ax, drawable)
    _, top = ax.get_ylim()
    entries = []
    for number, (label, posterior, prior) in enumerate(zip(labels, posteriors, priors)):
        if posterior is None:
            continue
        y = density(posterior, x)
        (line,) = ax.plot(x, y, line_style(number))
        ax.fill_between(x, np.minimum(y, top), color=line.get_color(), alpha=0.12)
        entries.append(legend_entry_for(line, label))
        if prior is not None:
            ax.plot(x, density(prior, x), ":", color=PRIOR)
    return entries


def _frame_densities(ax: "Axes", distributions: Sequence[ArrayDistribution]) -> FloatArray:
    """Set the limits to hold all the densities, and give the points at which to draw them."""
    ends = np.array([bulk(distribution) for distribution in distributions])
    window = padded_within_support(np.array([ends.min(), ends.max()]), distributions[0])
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
