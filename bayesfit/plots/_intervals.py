"""Many estimates at once."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._errors import ModelError, show
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import quietly
from bayesfit.parameters import SIMPLEX, UNIT
from bayesfit.plots import _marginals as marginals
from bayesfit.plots._canvas import (
    LIKELIHOOD,
    NEUTRAL,
    PLAIN,
    POSTERIOR,
    PRIOR,
    axes,
    finish,
    percent,
    text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELS = 100


@quietly
def forest(
    fit: Fit, parameter: Hashable | None = None, *, top: int | None = 30, best: str = "high",
    level: float = 0.95, ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """Intervals with the MLE and MAP, ranked: one parameter by group, or else the parameters.

    `top` keeps the groups that are `best` ("high" or "low") by posterior mean, or the parameters
    that are largest in size. A regression's intercept and noise are left out.
    """
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    if best not in ("high", "low") or (top is not None and top < 1):
        raise ModelError(f"best is 'high' or 'low' and top 1 or more, not {show(best)} and {top}.")
    function, groups = estimation_of(fit).model.function, estimation_of(fit).data.groups
    table = fit.summary(level).reindex(columns=["mle", "map", "mean", "lower", "upper"])
    if groups is None:
        rows = np.arange(len(table))
        if estimation_of(fit).data.features and (regression := estimation_of(fit).model.regression):
            rows = np.flatnonzero(~regression.intercepts)
        rows = rows if parameter is None else np.array([marginals.position(fit, parameter)])
        labels, names = table.index[rows], ("estimate", "parameter")
    else:
        j = marginals.position(fit, parameter)
        rows, labels = np.arange(j, len(table), function.shape[1]), groups
        names = (text(function.names[j]), text(tuple(groups.names)))
    mle, peak, mean, lower, upper = table.to_numpy()[rows].T
    rank = np.where(np.isfinite(mean), mean, peak) * (1 if best == "low" else -1)
    kept = np.argsort(-abs(rank) if groups is None else rank, kind="stable")[:top]
    kept = kept[np.argsort(rank[kept], kind="stable")]
    y, few = np.arange(len(kept)), len(kept) <= MOST_LABELS
    ax, size = axes(ax, len(kept) * few), 5 if few else 0.7
    if np.isfinite(lower).any():
        label = f"{percent(level)} interval"
        draw: Any = ax.hlines if few else partial(ax.fill_betweenx, linewidth=0)
        draw(y, lower[kept], upper[kept], color=POSTERIOR, alpha=0.4, label=label)
    ax.plot(peak[kept], y, "o", color=POSTERIOR, markersize=size, label="MAP", zorder=3)

    # An MLE far outside the intervals becomes an arrow at the edge, and does not squash them.
    core = np.array([peak[kept], lower[kept], upper[kept]])
    core = core[np.isfinite(core)] if np.isfinite(core).any() else np.zeros(1)
    near = mle[kept][abs(mle[kept] - np.median(core)) <= 2 * (np.ptp(core) or np.inf)]
    shown = np.append(core, near[np.isfinite(near)])
    window = marginals.padded(np.array([shown.min(), shown.max()]))
    place = np.clip(mle[kept], *window)
    sides = np.sign(mle[kept] - place)
    for side, marker, label in ((0, "x", "MLE"), (1, ">", "MLE above"), (-1, "<", "MLE below")):
        if (own := sides == side).any():
            ax.plot(place[own], y[own], marker, color=LIKELIHOOD, markersize=size, label=label,
                    clip_on=False)  # fmt: skip
    if estimation_of(fit).data.features and window[0] < 0 < window[1]:
        ax.axvline(0, color=NEUTRAL, linewidth=0.8, zorder=0)
    if few:
        ax.set_yticks(y, [text(label) for label in labels[kept]], **PLAIN)
    ax.set(xlim=window, ylim=(len(kept) - 0.4, -0.6))
    ax.locator_params("x", nbins=6)
    cut = f" ({len(kept):,} of {len(rows):,})" * (len(kept) < len(rows))
    return finish(ax, names[0], (names[1] if few else "rank") + cut)


@quietly
def shrinkage(fit: Fit, parameter: Hashable | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each group's MLE and MAP against its sample size. Small groups move most."""
    check_kind(fit, Fit, "first argument", "bayesfit.fit(..., by=...)")
    if (groups := estimation_of(fit).data.groups) is None:
        raise ModelError("Shrinkage is shown across groups, so the fit needs by=.")
    function, j, ax = (
        estimation_of(fit).model.function,
        marginals.position(fit, parameter),
        axes(ax),
    )
    size = getattr(function.statistics, "exposure", function.n)
    mle, peak = (
        np.reshape(v, function.shape)[size > 0, j] for v in (fit.mle.values, fit.map.values)
    )
    size, many = size[size > 0], len(groups) > 300
    if len(size) > 1 and not np.ptp(size):  # equal sizes would hide behind each other
        size = size * (1 + 0.02 * np.linspace(-1, 1, len(size)))[np.argsort(np.argsort(mle))]
        ax.set_xticks([np.median(size).round()])
    elif len(size) and size.max() > 30 * size.min():
        ax.set_xscale("log")
    if not many:
        ax.vlines(size, mle, peak, color=NEUTRAL, linewidth=0.7, alpha=0.6)
    style = {"markersize": 2 if many else 5, "alpha": 0.4 if many else 1, "rasterized": many}
    ax.plot(size, mle, "x", color=LIKELIHOOD, label="MLE", **style)  # type: ignore[arg-type]
    ax.plot(size, peak, "o", color=POSTERIOR, label="MAP", **style)  # type: ignore[arg-type]
    if len(groups) and all(
        own.shape[0] == 1 for own in estimation_of(fit).model.joint.distributions
    ):
        prior = marginals.prior_of(marginals.one_group(fit, groups[0]), j)
        if prior is not None and np.isfinite(centre := prior.mean().item()):
            ax.axhline(centre, color=PRIOR, label="prior mean")
    unit = "trials" if function.parameters.declared[0].support in (UNIT, SIMPLEX) else "exposure"
    unit = unit if hasattr(function.statistics, "exposure") else "observations"
    return finish(ax, unit, function.names[j])
