"""Following a density outwards from its mode, to see how its tails fall and where they lie.

One coordinate is moved out in steps that double, and after each step a normal is fitted in the
slice of the others. That follows a ridge across parameters, straight or curved, and gives the mass
of each step by Laplace's method (Tierney and Kadane, 1986). Far out the slices all have one shape,
so the errors of that method cancel between steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import BoolArray, FloatArray, IntArray, norm
from bayesfit._sampling.normals import Fitted, Normals, fit_frames, highest_of, log_volumes

FIRST_DISTANCE = 1.5
"""In sds."""
FARTHEST = 1e6
"""In sds. Further out, round-off spoils many densities."""
FARTHEST_LOG = 12.0
"""The same for a coordinate that is a log or a logit."""
LONGEST_LOG_STEP = np.log(2)
"""Of such a coordinate, so that its parameter doubles as the others do."""
DEEP = -25.0
"""A walk ends at a step that adds less than e^DEEP to any variance, as no draw gets so far."""
AXIS_DISTANCES = 2.0 ** np.arange(-1, 29).reshape(-1, 5)
"""In a slice's sds. Those of a row are evaluated together, and a normal needs only the first."""
LAST_FALL = 10.0
"""In log density, beyond which an axis adds nothing unless it has a plateau of its own."""
MOST_GROWTH = 4.0
"""Of a coordinate's change from one step to the next, when the next is guessed from the last."""


@dataclass(frozen=True, eq=False)
class Ridge:
    """One coordinate's walk to one side."""

    coordinate: int
    steps: Normals
    """A normal for each step, as long as that step. Masses are shares of the mode's."""
    distances: FloatArray
    """For each step and parameter, log(1 + distance from the mode in sds)."""
    values: FloatArray
    """The parameters at each step."""
    is_endless: bool
    """Whether it reached the farthest point without getting `DEEP`."""
    fall: float
    """Of the log density, from the mode to the last step."""

    @property
    def has_normals(self) -> bool:
        """False for a walk in a straight line, whose factors have no columns across it."""
        return self.steps.factors.shape[-1] == self.steps.dimension


def follow_ridges(
    log_density: LogDensity,
    parameters: Callable[[FloatArray], FloatArray],
    mode: Normals,
    walked: IntArray,
    has_units: BoolArray,
    reach: float,
    *,
    hold_others: bool,
) -> list[Ridge]:
    """Walk along each of the `walked` coordinates, to both sides of one `mode`.

    The walks go `reach` times as far as they would otherwise. With `hold_others` they are straight
    lines, which costs far less in many dimensions.
    """
    walks = _Walks(log_density, mode, walked, has_units, hold_others)
    farthest = np.where(walks.is_log, FARTHEST_LOG + np.log(reach), FARTHEST * reach * walks.sds)
    at_mode, parameter_sds = parameters(mode.centres), _parameter_sds(parameters, mode)

    def distances(points: FloatArray) -> FloatArray:
        return np.log1p(abs(parameters(points) - at_mode) / parameter_sds)

    taken: list[list[Normals]] = [[] for _ in walks.coordinates]
    is_endless = np.zeros(len(taken), bool)
    active = np.arange(len(taken))
    while len(active):
        steps = walks.advance(active)
        for k in np.flatnonzero(np.isfinite(steps.log_masses)):
            taken[active[k]].append(steps[k : k + 1])
        matters = steps.log_masses + 2 * distances(steps.centres).max(axis=1) > DEEP
        is_endless[active] = matters & (walks.travelled >= farthest)[active]
        active = active[matters & ~is_endless[active]]

    ridges = []
    for own, coordinate, endless in zip(taken, walks.coordinates.tolist(), is_endless):
        if own:
            steps = reduce(add, own)
            values = parameters(steps.centres)
            fall = (mode.heights - log_density(steps.centres[-1:])).item()
            ridges.append(Ridge(coordinate, steps, distances(steps.centres), values, endless, fall))
    return ridges


class _Walks:
    """Two for each walked coordinate, as the rows of each array. They advance together."""

    def __init__(
        self,
        log_density: LogDensity,
        mode: Normals,
        walked: IntArray,
        has_units: BoolArray,
        hold_others: bool,
    ) -> None:
        self.log_density = log_density
        self.mode = mode
        self.coordinates = np.repeat(walked, 2)
        self.signs = np.tile([-1.0, 1.0], len(walked))
        self.is_log = ~has_units[self.coordinates]
        self.sds = mode.sds[0, self.coordinates]
        self.travelled = np.zeros(len(self.coordinates))
        self.centres = np.repeat(mode.centres, len(self.coordinates), axis=0)
        directions, self.frames = _first_slices(mode, self.coordinates, hold_others)
        self.changes = (self.signs * self._lengths())[:, None] * directions
        self.earlier_changes = self.changes.copy()

    def _lengths(self) -> FloatArray:
        """Of the next steps. Each is as long as all before it."""
        doubling = np.maximum(self.travelled, FIRST_DISTANCE * self.sds)
        return np.where(self.is_log, np.minimum(doubling, LONGEST_LOG_STEP), doubling)

    def advance(self, own: IntArray) -> Normals:
        """Take a step on the walks numbered `own`, and return a normal for each step."""
        lengths, coordinates = self._lengths()[own], self.coordinates[own]
        self.travelled[own] += lengths
        places = self.mode.centres[0, coordinates] + (self.signs * self.travelled)[own]
        guesses = _guesses(self.centres[own], self.changes[own], self.earlier_changes[own])
        guesses[:, np.arange(len(own)), coordinates] = places
        starts, _ = highest_of(self.log_density, guesses)
        fitted = fit_frames(self.log_density, starts, self.frames[own])

        self.earlier_changes[own] = self.changes[own]
        self.changes[own] = fitted.centres - self.centres[own]
        self.centres[own] = fitted.centres
        self.frames[own] = fitted.frames

        # A factor reaches half a step along the ridge, and across it as the frame does.
        factors = np.concatenate([self.changes[own, :, None] / 2, fitted.frames], axis=-1)
        log_masses = fitted.heights + np.log(lengths) + self._slice_log_volumes(own)
        log_masses += _log_excess_over_normal(self.log_density, fitted)
        return Normals(fitted.centres, factors, log_masses - self.mode.log_masses)

    def _slice_log_volumes(self, own: IntArray) -> FloatArray:
        """On a straight line they are taken to stay as they are at the mode."""
        _, dimension, columns = self.frames.shape
        if not columns:
            return self.mode.log_volumes - np.log(np.sqrt(2 * np.pi) * self.sds[own])
        others = np.arange(dimension) != self.coordinates[own, None]
        return log_volumes(self.frames[own][others].reshape(len(own), columns, columns))


def _log_excess_over_normal(log_density: LogDensity, fitted: Fitted) -> FloatArray:
    """By how much each slice is wider than its normal, from its integrals along the frame's axes.

    Between a steep wall and a long tail, a normal has the wall's width, and misses the mass.
    An axis is followed outwards in doubling steps, until the density has fallen by `LAST_FALL`.
    """
    count, dimension, columns = fitted.frames.shape
    axes = np.concatenate([fitted.frames.mT, -fitted.frames.mT], axis=1).reshape(-1, dimension)
    centres = np.repeat(fitted.centres, 2 * columns, axis=0)
    heights = np.repeat(fitted.heights, 2 * columns)
    # Up to the first distance the density is taken to be level. A step's width is log(2) times it.
    integrals = np.full(len(axes), AXIS_DISTANCES[0, 0] / np.sqrt(2))
    active = np.flatnonzero(np.isfinite(heights))
    for distances in AXIS_DISTANCES:
        if not len(active):
            break
        points = centres[active] + distances[:, None, None] * axes[active]
        values = log_density(points.reshape(-1, dimension)).reshape(len(distances), -1)
        rises = np.minimum.accumulate(np.minimum(values - heights[active], 0))
        integrals[active] += np.log(2) * distances @ np.exp(rises)
        active = active[rises[-1] > -LAST_FALL]
    widths = integrals.reshape(count, 2, columns).sum(axis=1)
    return np.asarray(np.log(widths / np.sqrt(2 * np.pi)).sum(axis=1))


def _parameter_sds(parameters: Callable[[FloatArray], FloatArray], mode: Normals) -> FloatArray:
    """From the parameters' changes along each column of the mode's factor."""
    steps = mode.factors[0].T
    changes = (parameters(mode.centres + steps) - parameters(mode.centres - steps)) / 2
    return np.maximum(norm(changes, axis=0), np.finfo(float).tiny)


def _first_slices(
    mode: Normals, coordinates: IntArray, hold_others: bool
) -> tuple[FloatArray, FloatArray]:
    """For each walk, the others' change per unit of its coordinate, and a frame for its slice.

    They are the mode's regression on that coordinate, and a root of the covariance given it.
    """
    if hold_others:
        units = np.eye(mode.dimension)[coordinates]
        return units, np.zeros((*units.shape, 0))
    factor = mode.factors[0]
    sds = mode.sds[0, coordinates, None]
    rows = factor[coordinates] / sds
    across = np.linalg.qr(rows[..., None], mode="complete").Q[..., 1:]
    frames = factor @ across
    frames[np.arange(len(coordinates)), coordinates] = 0
    return rows @ factor.T / sds, frames


def _guesses(centres: FloatArray, changes: FloatArray, earlier: FloatArray) -> FloatArray:
    """Where each ridge may go next: nowhere, straight on, or on as a power law would."""
    growth = np.clip(np.nan_to_num(changes / earlier), 0, MOST_GROWTH)
    options = (np.zeros(changes.shape), changes, 2 * changes, growth * changes)
    return centres + np.stack(options)
