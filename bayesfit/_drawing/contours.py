"""The likelihood, the prior and the posterior in the plane of two coefficients."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    axes_or_new,
    finish,
    legend_entry,
)
from bayesfit._drawing.density import quantiles
from bayesfit._drawing.marginals import marginal_prior, prior_label
from bayesfit._drawing.subject import position_of
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import with_population_held
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID_POINTS = 121
"""Along each axis: enough for a Laplace prior's corners to look sharp."""
MAP_REACH = 2.5
"""The window reaches this many sds from the MAP. A normal's 95% region reaches 2.45."""
PRIOR_MARGIN = 1.15
"""The window is this much larger than the prior's contour through the MAP."""
MAX_REACH = 40
"""What is more sds than this from the MAP is left out, or the posterior would shrink to a dot."""
REGION_DEPTHS = (np.log(20), np.log(2))
"""Within d of its peak log density, a bivariate normal has the mass 1 - exp(-d): 95% and 50%."""
BELOW_ANY_DEPTH = -1e9
"""The lower level of a filled region, which so has no hole in its middle."""
CONTOUR_DEPTHS = np.array([0.3, 1, 2.5])
"""As multiples of the MAP's depth below the peak: the contour through it, and one on each side."""
MIN_DEPTH = 1e-3
"""A MAP this close to a peak is at it. A contour through it would be a dot, so depth 1 is drawn."""


def refuse_group_terms(estimation: Estimation) -> None:
    if estimation.schema.has_group_terms:
        raise ModelError(
            "This picture shows a cost that is a sum over the rows, and with group terms it is an "
            "integral over each group. Use plots.update, plots.forest or plots.group_sd."
        )


def coefficient_pair(
    estimation: Estimation, first: Hashable | None, second: Hashable | None
) -> IntArray:
    """The positions of the named coefficients. Those not named are the first slopes."""
    refuse_group_terms(estimation)
    regression = estimation.model.regression
    count = estimation.model.n_coefficients
    if regression is None or count < 2:
        raise ModelError("This picture needs a regression with two or more coefficients.")
    named = [position_of(estimation, name) for name in (first, second) if name is not None]
    slopes_first = np.argsort(regression.intercepts, kind="stable")
    others = [j for j in slopes_first if j not in named]
    pair = np.array([*named, *others][:2])
    has_map = np.isfinite(estimation.map.value).all()
    if not has_map or pair[0] == pair[1] or pair.max() >= count:
        raise ModelError("This picture needs two different coefficients, and a MAP.")
    return pair if named else np.sort(pair)


def plane_through(point: FloatArray, pair: IntArray, x: FloatArray, y: FloatArray) -> FloatArray:
    """A copy of the point for each node of the grid (x, y), with that node at the `pair`."""
    points = np.tile(point, (x.size, 1))
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    return points


@quietly
def draw_contours(
    estimation: Estimation, first: Hashable | None, second: Hashable | None, *, ax: "Axes | None"
) -> "Axes":
    """One group's densities of two coefficients, with the other parameters held at the MAP.

    An intercept that is not one of the two is held at the columns' means. Held at zero, it would
    pin the slopes down far more tightly than the data does.
    """
    label_of_prior = prior_label(estimation)
    estimation = with_population_held(estimation)
    pair = coefficient_pair(estimation, first, second)
    model = estimation.model.groups[0]
    regression = model.regression
    assert regression is not None
    mle = estimation.mle.value[0, pair]
    best = estimation.map.value[0]
    coefficients, auxiliary = np.split(best, [model.n_coefficients])
    cost = regression.cost(centred=not regression.intercepts[pair].any()).given(auxiliary)
    z = cost.coordinates.centre(coefficients)

    sds = _likelihood_sds(cost, z, pair, float(regression.dispersion(auxiliary)))
    low, high = _window(model, pair, best[pair], mle, sds)
    x, y = np.meshgrid(*np.linspace(low, high, GRID_POINTS).T)
    on_grid = cost.coordinates.uncentre(plane_through(z, pair, x, y))
    theta = np.hstack([on_grid, np.tile(auxiliary, (x.size, 1))])
    log_likelihood, log_prior = _log_densities(model, theta, best)

    ax = axes_or_new(ax)
    posterior_depth = -(log_likelihood + log_prior).reshape(x.shape)
    for depth in REGION_DEPTHS:
        ax.contourf(x, y, posterior_depth, [BELOW_ANY_DEPTH, depth], colors=POSTERIOR, alpha=0.2)
    entries = [legend_entry("posterior", color=POSTERIOR, linewidth=6, alpha=0.35)]
    for name, log_density, colour in (
        ("likelihood", log_likelihood, LIKELIHOOD),
        (label_of_prior, log_prior, PRIOR),
    ):
        is_level = not np.any(abs(log_density) > 0)
        if not is_level:
            _draw_contour_lines(ax, x, y, log_density.reshape(x.shape), colour)
            entries.append(legend_entry(name, color=colour))

    ax.plot(*mle, "v", color=LIKELIHOOD, label="MLE" if np.isfinite(mle).all() else None)
    ax.plot(*best[pair], "^", color=POSTERIOR, label="MAP")
    ax.axhline(0, color=NEUTRAL, linewidth=0.6, zorder=0)
    ax.axvline(0, color=NEUTRAL, linewidth=0.6, zorder=0)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    names = model.function.names
    return finish(ax, names[pair[0]], names[pair[1]], entries)


def _log_densities(
    model: Model, theta: FloatArray, best: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The log likelihood and the log prior at each row of theta, less their values at `best`."""
    points = np.vstack([theta, best])[:, None]
    log_likelihood = model.function.log_likelihood(points)[:, 0]
    log_prior = model.log_prior(points)[:, 0]
    return log_likelihood[:-1] - log_likelihood[-1], log_prior[:-1] - log_prior[-1]


def _likelihood_sds(
    cost: NegativeLogLikelihood, z: FloatArray, pair: IntArray, dispersion: float
) -> FloatArray:
    """The pair's sds from the likelihood's curvature at z, or 1 where it has none."""
    ascending = np.sort(pair)  # as `hessian` wants its columns
    information = cost.hessian(z, ascending) / dispersion
    sds = np.sqrt(np.diagonal(np.linalg.pinv(information)))
    sds = np.where(np.isfinite(sds) & (sds > 0), sds, 1)
    return sds[np.searchsorted(ascending, pair)]


def _window(
    model: Model, pair: IntArray, best: FloatArray, mle: FloatArray, sds: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The lower left and upper right corners, around the MAP, the MLE and the prior's contour."""
    centre = model.joint.centre()[0, pair]
    widths = np.array([_prior_width(model, j) for j in pair])
    # The half diagonals of a diamond through the MAP. It is a Laplace prior's contour, and they
    # are at least the half axes of a Gaussian's.
    radius = widths * np.nansum(abs(best - centre) / widths)

    middles = np.array([best, mle, centre])
    reaches = np.array([MAP_REACH * sds, sds, PRIOR_MARGIN * radius])
    corners = np.vstack([middles - reaches, middles + reaches])
    near = np.where(abs(corners - best) < MAX_REACH * sds, corners, np.nan)
    return np.nanmin(near, axis=0), np.nanmax(near, axis=0)


def _prior_width(model: Model, j: int) -> float:
    """The interquartile range of a coefficient's prior, or NaN if that is improper."""
    prior = marginal_prior(model, j)
    if prior is None:
        return np.nan
    q1, q3 = quantiles(prior, 0.25, 0.75)
    return q3 - q1


def _draw_contour_lines(
    ax: "Axes", x: FloatArray, y: FloatArray, log_density: FloatArray, colour: str
) -> None:
    """A bold contour through the MAP, where `log_density` is 0, and a thin one on each side."""
    peak = max(np.nanmax(log_density), 0)
    map_depth = peak if peak > MIN_DEPTH else 1.0
    levels = map_depth * CONTOUR_DEPTHS
    ax.contour(x, y, peak - log_density, levels, colors=colour, linewidths=[0.6, 2, 0.6])
