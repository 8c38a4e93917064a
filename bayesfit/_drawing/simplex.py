"""Three shares as a point in a triangle, in which each share is 1 at its own corner."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.mixture import Mixture
from bayesfit._drawing.canvas import NEUTRAL, POSTERIOR, PRIOR, axes_or_new, finish
from bayesfit._drawing.curves import mark_points
from bayesfit._drawing.labels import PLAIN_TEXT, shortened_apart
from bayesfit._drawing.legend import legend_entry
from bayesfit._drawing.subject import group_number, is_of_shares, one_group
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import conjugate_population, stratum_of
from bayesfit._inference.multilevel.population import population_of
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

TRIANGLE_HEIGHT = float(np.sqrt(0.75))
CORNERS = np.array([[0, 0], [1, 0], [0.5, TRIANGLE_HEIGHT]])
"""Of an equilateral triangle with sides of 1. Shares p lie at the point `p @ CORNERS`."""
N_DRAWS = 4000
"""The draws that set a region's contour. Its mass is then right to about one percentage point."""
N_BANDS = 20
"""Of a population's spread. Within one so narrow, a group's posterior is nearly a Dirichlet."""
MIN_SHARE = 1e-300
"""Stands in for a draw that underflowed to 0, where the log density is infinite."""
LEVEL_TOLERANCE = 1e-6
"""A log density that varies by less than this is level but for round-off, as Dirichlet(1) is."""
GRID_POINTS = 300
"""Along each axis: enough for a contour to follow the triangle's slanting sides closely."""


@quietly
def draw_simplex(estimation: Estimation, group: Hashable | None, *, ax: "Axes | None") -> "Axes":
    """One group's prior and posterior regions, with the MLE and the MAP."""
    if not is_of_shares(estimation) or estimation.model.parameters.size != 3:
        raise ModelError("The triangle is for three categories. Use plots.overlay or plots.forest.")
    prior: ArrayDistribution | None
    if estimation.prior.is_hierarchical:
        g = group_number(estimation, group)
        prior, posterior = _of_pooled_group(estimation, g)
    else:
        g = 0
        estimation = one_group(estimation, group)
        prior, posterior = _in_closed_form(estimation)

    ax = axes_or_new(ax)
    entries = []
    if prior is not None:
        name = "population" if estimation.prior.is_hierarchical else "prior"
        entries.append(_draw_regions(ax, prior, PRIOR, name))
    entries.append(_draw_regions(ax, posterior, POSTERIOR, "posterior"))
    _draw_triangle(ax, estimation.model.function.names)
    mark_points(ax, estimation.mle.value[g] @ CORNERS, estimation.map.value[g] @ CORNERS)
    return finish(ax, "a share is 1 at its own corner", "", entries)


def _in_closed_form(estimation: Estimation) -> tuple[ArrayDistribution | None, ArrayDistribution]:
    """The prior, unless it is flat, and the posterior."""
    if estimation.inference.closed_form is None:
        raise ModelError(
            "The triangle needs a posterior in closed form. Use plots.overlay or plots.forest."
        )
    joint = estimation.model.joint
    return joint.distributions[0] if joint.terms else None, estimation.posterior.distribution


def _of_pooled_group(estimation: Estimation, g: int) -> tuple[ArrayDistribution, ArrayDistribution]:
    """The population at its MAP, and the group's Dirichlets averaged over the population."""
    estimation.warn(posterior=True)
    stratum = stratum_of(estimation, g)
    theta = stratum.inference.posterior.distribution.sample(np.random.default_rng(0), N_DRAWS)[:, 0]
    by_spread = theta[np.argsort(theta[:, -1])]
    function = population_of(stratum.inference.model)
    own = np.flatnonzero(stratum.groups == g)
    bands = [function.conditional(band, own) for band in np.split(by_spread, N_BANDS)]
    alpha = np.array([_matching_alpha(band) for band in bands])
    mixture = Mixture(Dirichlet(alpha[:, None]), np.full(N_BANDS, 1 / N_BANDS))
    return conjugate_population(stratum), mixture


def _matching_alpha(rows: ArrayDistribution) -> FloatArray:
    """Of the Dirichlet that has the mean and the total variance of an even mixture of the rows."""
    means = rows.mean()
    mean = means.mean(0)
    variance = (rows.sd() ** 2).mean(0) + means.var(0)
    return np.asarray(mean * (mean @ (1 - mean) / variance.sum() - 1))


def _draw_regions(ax: "Axes", distribution: ArrayDistribution, colour: str, name: str) -> "Line2D":
    """Outline the highest density regions of mass 95% and 50%. Gives the legend's entry.

    The region of mass 95% is where the density exceeds its own 5% quantile over random draws
    (Hyndman, 1996).
    """
    draws = np.maximum(distribution.sample(np.random.default_rng(0), N_DRAWS), MIN_SHARE)
    outer, inner = np.quantile(distribution.joint_logpdf(draws), [0.05, 0.5])
    has_contours = inner - outer > LEVEL_TOLERANCE
    if not has_contours:
        return legend_entry(f"{name} (level)", color=colour, linestyle=":")

    points = draws[:, 0] @ CORNERS
    x, y = np.meshgrid(*np.linspace(points.min(0), points.max(0), GRID_POINTS).T)
    rows = _shares_at(x, y)[..., None, :]  # one at a time, which bounds a mixture's memory
    log_density = np.array([distribution.joint_logpdf(row)[:, 0] for row in rows])
    ax.contour(
        x,
        y,
        np.ma.masked_invalid(log_density),
        [outer, inner],
        colors=colour,
        linestyles="solid",
        linewidths=[0.8, 1.8],
    )
    return legend_entry(f"{name}: 50% and 95%", color=colour)


def _shares_at(x: FloatArray, y: FloatArray) -> FloatArray:
    """The barycentric coordinates of points, along a new last axis."""
    third = y / TRIANGLE_HEIGHT
    second = x - third / 2
    first = 1 - x - third / 2
    return np.stack([first, second, third], axis=-1)


def _draw_triangle(ax: "Axes", names: Sequence[Hashable]) -> None:
    """The outline with a name at each corner, in place of the usual frame and ticks."""
    ax.plot(*CORNERS[[0, 1, 2, 0]].T, color=NEUTRAL, linewidth=1)
    for label, (x, y) in zip(shortened_apart(names, max_length=20), CORNERS):
        offset = 0.04 if y > 0 else -0.05
        ax.text(x, y + offset, label, ha="center", va="center", **PLAIN_TEXT)
    ax.set(xlim=(-0.18, 1.18), ylim=(-0.1, 0.96), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
