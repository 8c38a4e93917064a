"""Following a density outwards from its mode, to see how its tails fall and where they lie.

One coordinate is moved out in steps that double, and after each step a normal is fitted in the
slice of the others. That follows a ridge across parameters, straight or curved, and gives the mass
of each step by Laplace's method (Tierney and Kadane, 1986). Far out the slices all have one shape,
so the errors of that method cancel between steps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import BoolArray, FloatArray, IntArray, norm
from bayesfit._sampling.normals import Normals, fit_frames, highest_of, log_volumes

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
    coordinates = np.repeat(walked, 2)
    signs = np.tile([-1.0, 1.0], len(walked))
    walks = np.arange(len(coordinates))
    is_log = ~has_units[coordinates]
    sds = mode.sds[0, coordinates]
    longest_steps = np.where(is_log, LONGEST_LOG_STEP, np.inf)
    farthest = np.where(is_log, FARTHEST_LOG + np.log(reach), FARTHEST * reach * sds)
    at_mode = parameters(mode.centres)[0]
    parameter_sds = _parameter_sds(parameters, mode)

    directions, frames = _first_slices(mode, coordinates, hold_others)
    held_log_volumes = mode.log_volumes - np.log(np.sqrt(2 * np.pi) * sds) if hold_others else 0
    centres = np.repeat(mode.centres, len(walks), axis=0)
    lengths = np.minimum(FIRST_DISTANCE * sds, longest_steps)
    changes = (signs * lengths)[:, None] * directions
    earlier_changes = changes
    travelled = np.zeros(len(walks))
    records: list[list[tuple[FloatArray, FloatArray, float, FloatArray]]] = [[] for _ in walks]
    is_endless = np.zeros(len(walks), bool)
    own = walks
    while len(own):
        guesses = _guesses(centres[own], changes[own], earlier_changes[own])
        travelled[own] += lengths[own]
        wanted = mode.centres[0, coordinates[own]] + signs[own] * travelled[own]
        guesses[:, np.arange(len(own)), coordinates[own]] = wanted
        fitted = fit_frames(log_density, highest_of(log_density, guesses)[0], frames[own])

        earlier_changes, changes = changes, changes.copy()
        changes[own] = fitted.centres - centres[own]
        centres[own], frames[own] = fitted.centres, fitted.frames
        factors = _along(changes[own], frames[own])
        log_masses = fitted.heights + np.log(lengths[own]) - mode.log_masses
        log_masses += (_slice_log_volumes(frames, coordinates) + held_log_volumes)[own]
        distances = np.log1p(abs(parameters(centres[own]) - at_mode) / parameter_sds)
        is_deep = ~(log_masses + 2 * distances.max(axis=1) > DEEP)
        for k in np.flatnonzero(np.isfinite(log_masses)):
            records[own[k]].append((fitted.centres[k], factors[k], log_masses[k], distances[k]))

        is_endless[own] = ~is_deep & (travelled[own] >= farthest[own])
        lengths = np.minimum(travelled, longest_steps)
        own = own[~is_deep & ~is_endless[own]]

    ridges = []
    for k in walks:
        if records[k]:
            places, factors, log_masses, distances = map(np.array, zip(*records[k]))
            steps = Normals(places, factors, log_masses)
            ridges.append(
                Ridge(coordinates[k], steps, distances, parameters(places), is_endless[k])
            )
    return ridges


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
    options = (0 * changes, changes, 2 * changes, growth * changes)
    return centres + np.stack(options)


def _along(changes: FloatArray, frames: FloatArray) -> FloatArray:
    """Factors that reach half a step along each ridge, and across it as the frames do."""
    return np.concatenate([changes[..., None] / 2, frames], axis=-1)


def _slice_log_volumes(frames: FloatArray, coordinates: IntArray) -> FloatArray:
    count, dimension, columns = frames.shape
    if not columns:
        return np.zeros(count)
    others = np.arange(dimension) != coordinates[:, None]
    return log_volumes(frames[others].reshape(count, columns, columns))
