"""Normal approximations to a density: at its modes, or around any other points.

They are fitted on the density's own scale, by differences that are one sd long. So they need no
derivatives, and they make sense at a kink, on a plateau and far out in a tail.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._distributions.wishart import cholesky
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, IntArray, norm, slices, triangle

MOST_ITERATIONS = 40
"""Of a fit. That is enough to change a width by a factor of 1e24."""
MOST_BEND = 16.0
"""A second difference counts as at most this and at least its inverse, so that one iteration
changes a width by a factor of 4 at most.
"""
STEP_LENGTHS = np.array([8, 2, 1, 1 / 3, 1 / 10, 1 / 100])
"""The multiples of a Newton step that are tried. The long ones get out of a heavy tail."""
SETTLED_RISE = 0.01
"""In log density. A step that gains less was within about 0.14 sd of the peak."""
SETTLED_WIDTH = 0.05
"""The change in a log width below which it counts as found."""
SAME_PLACE = 1.0
"""In sds. Two normals whose centres are this close, by the measure of each, are at one mode."""
CELLS = 2**18
"""Normals times points times coordinates that are handled at once, to stay in the cache."""
THINNEST = 1e-13
"""A normal's least width over its coordinates' sds. Across less there are only a few floats."""
MOST_DISTANCE = 6
"""In median absolute deviations, which for a normal is 4 sds. Draws further out are pulled in."""
DRAWS_PER_DIMENSION = 10
"""With this many draws to a dimension, a refit believes half of each correlation that it sees."""
LEAST_DRAWS = 20
"""Fewer do not give even the sds to 20%."""


@dataclass(frozen=True, eq=False)
class Normals:
    """Some normal distributions, each with the mass of the density that it stands for."""

    centres: FloatArray
    """A row for each."""
    factors: FloatArray
    """For each, a square matrix F for which the covariance is F F'."""
    log_masses: FloatArray

    @classmethod
    def under(cls, heights: FloatArray, centres: FloatArray, factors: FloatArray) -> "Normals":
        """With the masses of Laplace's method, for the log density `heights` at the centres."""
        return cls(centres, factors, heights + log_volumes(factors))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: IntArray | BoolArray | slice | list[int]) -> "Normals":
        return Normals(self.centres[chosen], self.factors[chosen], self.log_masses[chosen])

    def __add__(self, other: "Normals") -> "Normals":
        """Those of both."""
        return Normals(
            np.concatenate([self.centres, other.centres]),
            np.concatenate([self.factors, other.factors]),
            np.concatenate([self.log_masses, other.log_masses]),
        )

    @property
    def dimension(self) -> int:
        return self.centres.shape[1]

    @property
    def shares(self) -> FloatArray:
        return special.softmax(self.log_masses)

    @cached_property
    def sds(self) -> FloatArray:
        """Of each coordinate, with a row for each normal."""
        return norm(self.factors)

    @cached_property
    def log_volumes(self) -> FloatArray:
        return log_volumes(self.factors)

    @property
    def heights(self) -> FloatArray:
        """The log density at each centre."""
        return self.log_masses - self.log_volumes

    @cached_property
    def _inverses(self) -> FloatArray:
        """The rows are scaled first, so that the coordinates' units cost no digits."""
        return np.linalg.inv(self.factors / self.sds[..., None]) / self.sds[:, None]

    def whiten(self, points: FloatArray) -> FloatArray:
        """The points in each normal's standard coordinates: (normals, points, coordinates)."""
        return (points - self.centres[:, None]) @ self._inverses.mT

    def squared_distances(self, points: FloatArray) -> FloatArray:
        """Mahalanobis', from each normal to each point."""
        distances = np.empty((len(self), len(points)))
        for part in slices(len(points), CELLS / max(1, self.centres.size)):
            whitened = self.whiten(points[part])
            distances[:, part] = np.einsum("kni,kni->kn", whitened, whitened)
        return distances

    def leading(self, count: int) -> "Normals":
        """The marginal distributions of the first `count` coordinates."""
        if count == self.dimension:
            return self
        sds = self.sds[:, :count, None]
        triangles = triangle((self.factors[:, :count] / sds).mT)
        return Normals(self.centres[:, :count], sds * triangles.mT, self.log_masses)

    def usable(self) -> "Normals":
        """Those that have a finite mass, and are not so thin that round-off hides their shape."""
        scaled = self.factors / self.sds[..., None]
        is_finite = np.isfinite(self.log_masses) & np.all(np.isfinite(scaled), axis=(1, 2))
        thinnest = np.linalg.svd(scaled[is_finite], compute_uv=False)[:, -1]
        return self[np.flatnonzero(is_finite)[thinnest > THINNEST]]

    def distinct(self) -> "Normals":
        """One for each place, from the heaviest down."""
        distances = self.squared_distances(self.centres)
        is_same = np.maximum(distances, distances.T) < SAME_PLACE**2
        kept: list[int] = []
        for k in np.argsort(-self.log_masses, kind="stable"):
            if not is_same[k, kept].any():
                kept.append(k)
        return self[np.array(kept, np.intp)]


def log_volumes(factors: FloatArray) -> FloatArray:
    """The log of the integral of exp(-|F^-1 x|^2 / 2), which is (2 pi)^(d / 2) |F|."""
    sds = norm(factors)
    log_determinants = np.linalg.slogdet(factors / sds[..., None]).logabsdet + np.log(sds).sum(-1)
    return np.asarray(log_determinants + factors.shape[-1] * LOG_2PI / 2)


@dataclass(frozen=True, eq=False)
class Fitted:
    """The end of `fit_frames`."""

    centres: FloatArray
    frames: FloatArray
    heights: FloatArray
    is_settled: BoolArray

    def normals(self) -> Normals:
        """Of square frames."""
        return Normals.under(self.heights, self.centres, self.frames)


def fit_frames(
    log_density: LogDensity, centres: FloatArray, frames: FloatArray, *, climb: bool = True
) -> Fitted:
    """Fit a normal from each of the centres, all of them together.

    A *frame* is a matrix whose columns are steps. It is right once the log density's second
    differences along it make the identity matrix, for it is then a root of the covariance. With
    fewer columns than coordinates, the fit stays in the slice that they span.

    Each iteration multiplies a frame by H^(-1/2), where H is minus those differences, and with
    `climb` takes a Newton step. Against a steep wall a width swings to and fro, so the power is
    halved whenever a frame's change turns back on the last one.
    """
    centres, frames = centres.copy(), frames.copy()
    heights = log_density(centres)
    count, _, columns = frames.shape
    gains = np.ones(count)
    last_changes = np.zeros((count, columns, columns))
    is_settled = np.full(count, columns == 0)
    for _ in range(MOST_ITERATIONS):
        own = np.flatnonzero(~is_settled & np.isfinite(heights))
        if not len(own):
            break
        slopes, bends = _differences(log_density, centres[own], frames[own], heights[own])
        curvatures, axes = np.linalg.eigh(bends)
        curvatures = np.maximum(abs(curvatures), 1 / MOST_BEND)

        rises = np.zeros(len(own))
        if climb:
            steps = frames[own] @ _with_eigenvalues(axes, 1 / curvatures) @ slopes[..., None]
            moved, new_heights = _line_search(log_density, centres[own], steps[..., 0])
            rises = np.maximum(new_heights - heights[own], 0)
            centres[own] = np.where(rises[:, None] > 0, moved, centres[own])
            heights[own] = np.maximum(new_heights, heights[own])

        log_widths = -np.log(np.minimum(curvatures, MOST_BEND)) / 2
        changes = _with_eigenvalues(axes, log_widths)
        turns_back = (changes * last_changes[own]).sum((1, 2)) < 0
        gains[own] = np.where(turns_back, gains[own] / 2, np.minimum(1.5 * gains[own], 1))
        last_changes[own] = changes
        log_widths *= gains[own, None]
        frames[own] = frames[own] @ _with_eigenvalues(axes, np.exp(log_widths))
        is_settled[own] = (rises < SETTLED_RISE) & (abs(log_widths).max(1) < SETTLED_WIDTH)
    return Fitted(centres, frames, heights, is_settled)


def _with_eigenvalues(axes: FloatArray, values: FloatArray) -> FloatArray:
    """The symmetric matrices V diag(values) V'."""
    return (axes * values[:, None]) @ axes.mT


def _differences(
    log_density: LogDensity, centres: FloatArray, frames: FloatArray, heights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient and minus the Hessian in each frame, by central differences.

    The bend along (e_i + e_j) / sqrt(2) is (H_ii + H_jj) / 2 + H_ij. Where some step is far too
    long, or leaves the support, that says nothing of H_ij, which is then left at zero.
    """
    count, dimension, columns = frames.shape
    i, j = np.triu_indices(columns, 1)
    units = np.eye(columns)
    steps = np.vstack([units, (units[i] + units[j]) / np.sqrt(2)]) @ frames.mT
    points = centres[:, None] + np.stack([steps, -steps])
    ahead, behind = log_density(points.reshape(-1, dimension)).reshape(2, count, -1)
    bends = 2 * heights[:, None] - ahead - behind
    is_outside = ~np.isfinite(bends)
    # Beside an edge of the support, the width is that over which the inner side falls by 1.
    inner_fall = heights[:, None] - np.maximum(ahead, behind)
    bends = np.where(is_outside, np.minimum(inner_fall**2, MOST_BEND), bends)
    inner_rise = np.nan_to_num(np.sign(ahead - behind)) * np.maximum(-inner_fall, 0)
    slopes = np.where(is_outside, inner_rise, (ahead - behind) / 2)[:, :columns]

    own = bends[:, :columns]
    mixed = bends[:, columns:] - (own[:, i] + own[:, j]) / 2
    mixed[np.any(abs(own) >= MOST_BEND, axis=1) | np.any(is_outside, axis=1)] = 0
    most = np.sqrt(abs(own[:, i] * own[:, j])) + MOST_BEND
    hessians = own[..., None] * units
    hessians[:, i, j] = hessians[:, j, i] = np.clip(mixed, -most, most)
    return slopes, hessians


def _line_search(
    log_density: LogDensity, centres: FloatArray, steps: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The highest of a few points along each step, and the log density there."""
    points = centres + STEP_LENGTHS[:, None, None] * steps
    return highest_of(log_density, points)


def highest_of(log_density: LogDensity, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For `points` of shape (options, cases, coordinates), each case's best and its log density."""
    values = log_density(points.reshape(-1, points.shape[-1])).reshape(points.shape[:2])
    best = values.argmax(axis=0), np.arange(points.shape[1])
    return points[best], values[best]


def refit_normal(
    centre: FloatArray, factor: FloatArray, draws: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The centre and the factor of some draws, given rough ones.

    The draws are whitened by the old factor, and their correlations are shrunk towards zero. So
    with few draws the old correlations stay, and only the scales change.
    """
    if len(draws) < LEAST_DRAWS:
        return centre, factor
    sds = norm(factor)
    whitened = np.linalg.solve(factor / sds[:, None], ((draws - centre) / sds).T).T
    shift, cov = _mean_and_covariance(np.asarray(whitened, float))
    trust = len(draws) / (len(draws) + DRAWS_PER_DIMENSION * len(centre))
    root = cholesky(trust * cov + (1 - trust) * np.diag(np.diagonal(cov)))
    refitted = Normals((centre + factor @ shift)[None], (factor @ root)[None], np.zeros(1)).usable()
    return (refitted.centres[0], refitted.factors[0]) if len(refitted) else (centre, factor)


def _mean_and_covariance(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Once far outliers are pulled in, since one draw from a heavy tail could set both.

    A point's distance from the median is the root mean square of its coordinates, each in median
    absolute deviations.
    """
    median = np.median(points, axis=0)
    deviations = points - median
    spread = np.median(abs(deviations), axis=0)
    distance = np.sqrt(np.mean((deviations / spread) ** 2, axis=1))
    deviations *= np.minimum(1, MOST_DISTANCE / distance)[:, None]
    return median + deviations.mean(axis=0), np.atleast_2d(np.cov(deviations.T))
