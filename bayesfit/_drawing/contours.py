"""The likelihood, the prior and the posterior in the plane of two coefficients."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
)
from bayesfit._drawing.curves import mark_points
from bayesfit._drawing.density import quantiles
from bayesfit._drawing.labels import shortened_apart
from bayesfit._drawing.legend import legend_entry
from bayesfit._drawing.marginals import marginal_prior, prior_label
from bayesfit._drawing.subject import position_of
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import with_population_held
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID_POINTS = 121
"""Along each axis: enough for a Laplace prior's corners to look sharp."""
REGION_GRID_POINTS = 61
"""For the posterior's regions, which have a grid of their own since they may be small."""
MARGIN = 0.08
"""The share of a window's width that is added on each side of what it must hold."""
MAX_REACH = 100
"""What is more sds than this from the MAP is left out, or the posterior would shrink to a dot."""
RAY_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
RAY_DISTANCES = np.geomspace(1e-3, MAX_REACH, 100)
"""In sds from the MAP. Each is about an eighth more than the last."""
REGION_DEPTHS = (np.log(20), np.log(2))
"""Within d of its peak log density, a bivariate normal has the mass 1 - exp(-d): 95% and 50%."""
BELOW_ANY_DEPTH = -1e9
"""The lower level of a filled region, which so has no hole in its middle."""
CONTOUR_DEPTHS = np.array([0.15, 0.5, 1])
"""As multiples of the MAP's depth below the peak: two contours inside, and the one through it."""
MIN_DEPTH = 1e-3
"""A MAP this close to a peak is at it. A contour through it would be a dot, so depth 1 is drawn."""
MAX_SHAPE = 1.6
"""A window is made at least wide and tall enough that its sides differ by at most this factor."""
MAX_UNEQUAL = 12
"""If what it must hold is this many times longer than wide, equal scales would make it a line."""

Box = FloatArray
"""The lower left and the upper right corner, as rows."""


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
    plane = _Plane(estimation, coefficient_pair(estimation, first, second))
    model, pair = plane.model, plane.pair
    mle = estimation.mle.value[0, pair]

    of_posterior, of_likelihood = plane.boxes()
    of_prior = _box_of_prior(plane)
    wanted = [of_prior, mle[None]]
    if np.isfinite(mle).all():  # or else the likelihood's contours never close
        wanted.append(of_likelihood)
    shown = [box for box in wanted if plane.is_near(box)]
    window = _with_margin(_box_around(np.vstack([of_posterior, *shown])))
    units = plane.prior_widths if np.isfinite(plane.prior_widths).all() else np.ones(2)
    window, has_equal_scales = _squared(window, units)

    ax = axes_or_new(ax)
    x, y = _grid(_with_margin(of_posterior), REGION_GRID_POINTS)
    posterior_depth = -np.add(*plane.log_densities(x, y))
    for depth in REGION_DEPTHS:
        ax.contourf(x, y, posterior_depth, [BELOW_ANY_DEPTH, depth], colors=POSTERIOR, alpha=0.2)
    entries = [legend_entry("posterior", color=POSTERIOR, linewidth=6, alpha=0.35)]
    x, y = _grid(window, GRID_POINTS)
    styles = ("likelihood", LIKELIHOOD), (label_of_prior, PRIOR)
    for log_density, (name, colour) in zip(plane.log_densities(x, y), styles):
        is_level = not np.any(abs(log_density) > 0)
        if not is_level:
            _draw_contour_lines(ax, x, y, log_density, colour)
            entries.append(legend_entry(name, color=colour))

    mark_points(ax, mle, plane.best)
    ax.axhline(0, color=NEUTRAL, linewidth=0.6, zorder=0)
    ax.axvline(0, color=NEUTRAL, linewidth=0.6, zorder=0)
    ax.set(xlim=window[:, 0], ylim=window[:, 1])
    ax.locator_params(nbins=X_TICK_BINS)
    remarks = []
    if has_equal_scales:
        ax.set_aspect(units[0] / units[1])
    else:
        remarks.append("The axes have different scales.")
    if np.isfinite(of_prior).all() and not plane.is_near(of_prior):
        remarks.append("The prior's contours are far larger than this picture.")
    if not np.isfinite(mle).all():
        remarks.append("There is no finite MLE.")
    elif np.delete(~plane.regression.intercepts, pair).any():
        remarks.append("Other slopes are held at the MAP, so the green peak need not be the MLE.")
    xlabel, ylabel = shortened_apart(model.function.names[j] for j in pair)
    return finish(ax, xlabel, ylabel, entries, " ".join(remarks) or None)


class _Plane:
    """The plane of two coefficients that passes through the MAP."""

    def __init__(self, estimation: Estimation, pair: IntArray) -> None:
        self.model = estimation.model.groups[0]
        self.pair = pair
        regression = self.model.regression
        assert regression is not None
        self.regression = regression
        self._theta = estimation.map.value[0]
        self.best = self._theta[pair]
        coefficients, self._auxiliary = np.split(self._theta, [self.model.n_coefficients])
        is_centred = not regression.intercepts[pair].any()
        self._cost = regression.cost(centred=is_centred).given(self._auxiliary)
        self._z = self._cost.coordinates.centre(coefficients)
        self.prior_widths = _prior_widths(self.model, pair)
        self._root = self._root_of_covariance()
        self.sds = np.linalg.norm(self._root, axis=1)

    def is_near(self, points: FloatArray) -> bool:
        return bool(np.all(abs(points - self.best) < MAX_REACH * self.sds))

    def _root_of_covariance(self) -> FloatArray:
        """From the likelihood's curvature at the MAP. Where it has none, the prior's stands in."""
        ascending = np.sort(self.pair)  # as `hessian` wants its columns
        order = np.searchsorted(ascending, self.pair)
        dispersion = float(self.regression.dispersion(self._auxiliary))
        information = self._cost.hessian(self._z, ascending)[np.ix_(order, order)] / dispersion
        widths = np.nan_to_num(self.prior_widths, nan=np.inf)
        information = information + np.diag((MAX_REACH * widths) ** -2.0)
        try:
            return np.linalg.inv(np.linalg.cholesky(information)).T
        except np.linalg.LinAlgError:
            return np.eye(2)

    def log_densities(self, x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The log likelihood and the log prior at the points (x, y), less those at the MAP."""
        coefficients = self._cost.coordinates.uncentre(plane_through(self._z, self.pair, x, y))
        theta = np.hstack([coefficients, np.tile(self._auxiliary, (x.size, 1))])
        points = np.vstack([theta, self._theta])[:, None]
        log_likelihood = self.model.function.log_likelihood(points)[:, 0]
        log_prior = self.model.log_prior(points)[:, 0]
        return (
            (log_likelihood[:-1] - log_likelihood[-1]).reshape(x.shape),
            (log_prior[:-1] - log_prior[-1]).reshape(x.shape),
        )

    def boxes(self) -> tuple[Box, Box]:
        """Around the posterior's 95% region, and around the likelihood's contours.

        Both hold the MAP, so their extent is found along rays from there.
        """
        directions = np.column_stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)]) @ self._root.T
        directions = np.vstack([directions, np.diag(self.sds), -np.diag(self.sds)])
        points = (self.best + RAY_DISTANCES[:, None, None] * directions).reshape(-1, 2)
        log_likelihood, log_prior = self.log_densities(*points.T)
        in_posterior = log_likelihood + log_prior >= -REGION_DEPTHS[0]
        peak = np.nanmax(log_likelihood, initial=0)
        in_likelihood = log_likelihood >= peak - _outer_depth(peak)
        first, second = (
            _box_around(np.vstack([self.best, points[inside]]))
            for inside in (in_posterior, in_likelihood)
        )
        return first, second


def _grid(box: Box, n_points: int) -> tuple[FloatArray, ...]:
    return np.meshgrid(*np.linspace(box[0], box[1], n_points).T)


def _box_around(points: FloatArray) -> Box:
    return np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])


def _with_margin(box: Box) -> Box:
    widths = np.ptp(box, axis=0)
    return box + MARGIN * np.where(widths > 0, widths, 1) * np.array([[-1], [1]])


def _box_of_prior(plane: _Plane) -> Box:
    """Around the prior's contour through the MAP, or NaN if the prior is flat.

    It is that of a diamond, which is a Laplace prior's contour and holds a Gaussian's.
    """
    centre = plane.model.joint.centre()[0, plane.pair]
    widths = plane.prior_widths
    radius = np.nansum(abs(plane.best - centre) / widths) or 1
    return np.array([centre - radius * widths, centre + radius * widths])


def _prior_widths(model: Model, pair: IntArray) -> FloatArray:
    """The interquartile range of each coefficient's prior, or NaN if that is improper."""
    priors = [marginal_prior(model, j) for j in pair]
    return np.array([np.nan if p is None else np.ptp(quantiles(p, 0.25, 0.75)) for p in priors])


def _squared(window: Box, units: FloatArray) -> tuple[Box, bool]:
    """The window for axes on which the two `units` are equally long, and whether that is wise.

    On such axes a Gaussian prior's contours are circles, and a Laplace prior's are diamonds.
    """
    sides = np.ptp(window, axis=0) / units
    if sides.max() > MAX_UNEQUAL * sides.min():
        return window, False
    least = np.array([sides[1], sides[0] / MAX_SHAPE])  # a picture is no taller than wide
    half_sides = np.maximum(sides, least) * units / 2
    middle = window.mean(axis=0)
    return np.array([middle - half_sides, middle + half_sides]), True


def _outer_depth(map_depth: float) -> float:
    return map_depth if map_depth > MIN_DEPTH else 1.0


def _draw_contour_lines(
    ax: "Axes", x: FloatArray, y: FloatArray, log_density: FloatArray, colour: str
) -> None:
    """A bold contour through the MAP, where `log_density` is 0, and two thin ones inside it."""
    peak = np.nanmax(log_density, initial=0)
    levels = _outer_depth(peak) * CONTOUR_DEPTHS
    ax.contour(x, y, peak - log_density, levels, colors=colour, linewidths=[0.6, 0.6, 2])
