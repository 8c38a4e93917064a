"""Finishing a climb on a user's density, where Newton's method has met an edge or a kink.

An *edge* is where a row becomes impossible, as when a uniform's upper end falls below the largest
y. The peak may lie on one. Bisection then keeps one coordinate on the edge, while Newton's method
climbs the others. A corner or a kink is left to an evolution strategy, which must reach the same
height twice. An edge is a *pole* if the density grows without bound towards it, as a Gamma's does
when its shape is below 1 and its loc nears the least y.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._inference.climb import Maximum, Surface, climb
from bayesfit._inference.edge_probes import (
    inward_steps,
    is_pole,
    last_possible,
    onto_edges,
    reaches_at,
)
from bayesfit._inference.evolution import Cloud, evolve
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import Result

NEAR_EDGE = 4.0
"""In widths. With an impossible point so near, a density that looks level may merely be cut off."""
APPROACH = 16.0 ** np.arange(4)
"""In reaches. How far a stalled climb's edge is looked for. With many rows a reach is short."""
EDGE_SEARCH = 64.0
"""In widths. How far from a mode an edge is looked for."""
BRACKETS = np.append(0, 8.0 ** np.arange(-6, 4))
"""In reaches. How far an edge is looked for on each side, when the other coordinates have moved."""
MOST_RUNS = 4
"""Of the evolution strategy, each from near the end of the last."""
RESTARTS = 50
"""Random points, of which the first possible one begins such a run."""
SAME_HEIGHT = 1e-6
"""In log density. A run that gains less has confirmed the last."""
SAME_PLACE = 1e-2
"""In reaches. Equally high points that are further apart show that the peak is not unique."""


def is_unfinished(surface: Surface, maximum: Maximum) -> bool:
    """Whether a climb failed, or took the short way to an edge for a level stretch."""
    if not maximum.run.converged:
        return True
    if maximum.is_unbounded or maximum.is_inside.all():
        return False
    steps = NEAR_EDGE * np.diag(maximum.widths)[~maximum.is_inside]
    beside = surface.tangent(maximum.z)(maximum.z + np.vstack([steps, -steps]))
    return not np.isfinite(beside).all()


def finish(surface: Surface, start: FloatArray, stalled: Maximum) -> Maximum:
    """The peak or the pole to which a climb from `start` was heading. It may stall again."""
    log_density, widths = surface.tangent(start), surface.widths(start)
    stalled = replace(stalled, run=replace(stalled.run, status="stalled"))
    z = stalled.z if np.isfinite(stalled.log_density) else start
    reaches = reaches_at(surface, z, widths)
    nearest = z
    for distance in APPROACH:
        nearest = onto_edges(log_density, nearest, distance * reaches)
        if inward_steps(log_density, nearest, reaches).any():
            break
    # Following a slanting edge is slow, and wasted if it ends in a corner, so that comes last.
    is_slanting = np.count_nonzero(inward_steps(log_density, nearest, reaches)) > 1
    if not is_slanting or is_pole(log_density, nearest, reaches):
        found = _settle(surface, stalled, nearest, reaches)
        if found.is_pole or found.run.converged:
            return found

    rng = np.random.default_rng(0)
    last = evolve(log_density, z, reaches, rng)
    for _ in range(MOST_RUNS - 1):
        reaches = reaches_at(surface, last.z, widths)
        again = evolve(log_density, _restart(log_density, last.z, reaches, rng), reaches, rng)
        first, last = sorted([last, again], key=lambda own: own.log_density)
        have_converged = first.has_converged and last.has_converged
        is_confirmed = have_converged and last.log_density - first.log_density < SAME_HEIGHT
        inward = inward_steps(log_density, last.z, reaches)
        is_pinned = abs(last.z - first.z) < abs(inward)
        if is_confirmed and is_pinned.sum() == np.count_nonzero(inward) > 1:  # in a corner
            found = _at(surface, onto_edges(log_density, last.z, abs(inward)), reaches, stalled.run)
        else:
            found = _settle(surface, stalled, last.z, reaches)
        if found.is_pole or found.run.converged:
            return found
        if is_confirmed:
            return _confirmed(found, first, last, reaches)
        if not again.has_converged:
            break
    return replace(stalled, z=last.z, limits=last.z, log_density=last.log_density)


def beside_mode(surface: Surface, mode: Maximum) -> list[Maximum]:
    """The poles and peaks on the edges that a mode's locations meet, each moving alone.

    A valley can hide them from every climb, as for a log-normal whose loc is unknown.
    """
    log_density, found = surface.tangent(mode.z), []
    steps = EDGE_SEARCH * np.diag(mode.widths)[surface.has_units]
    beyond = mode.z + np.vstack([steps, -steps])
    stalled = replace(mode, run=replace(mode.run, status="stalled"))
    for outside in beyond[~np.isfinite(log_density(beyond))]:
        z = last_possible(log_density, mode.z[None], outside[None])[0]
        if np.count_nonzero(inward_steps(log_density, z, mode.widths)) == 1:
            found.append(_settle(surface, stalled, z, mode.widths))
    return [own for own in found if own.is_pole or own.run.converged]


def _restart(
    log_density: LogDensity, z: FloatArray, reaches: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """A possible point near z, from which a second run has to find the peak for itself."""
    points = z + reaches * rng.standard_normal((RESTARTS, len(z)))
    possible = points[np.isfinite(log_density(points))]
    return possible[0] if len(possible) else z


def _confirmed(found: Maximum, first: Cloud, second: Cloud, reaches: FloatArray) -> Maximum:
    """The peak at which two runs were equally high, with NaN for what they do not agree on."""
    doubt = np.maximum(abs(first.z - second.z), np.maximum(first.sds, second.sds))
    return replace(
        found,
        limits=np.where(doubt > SAME_PLACE * reaches, np.nan, found.z),
        run=replace(found.run, status="converged", method="evolution strategy"),
        is_smooth=False,
    )


def _settle(surface: Surface, stalled: Maximum, z: FloatArray, reaches: FloatArray) -> Maximum:
    """Climbs along the edge that z is on, if any. It has converged only if that ends at a peak."""
    log_density = surface.tangent(z)
    inward = inward_steps(log_density, z, reaches)
    here = _at(surface, onto_edges(log_density, z, abs(inward)), reaches, stalled.run)
    if here.is_pole:
        return here
    if not inward.any():
        inside = climb(surface, z, until_stalled=True)
        return here if is_unfinished(surface, inside) else inside

    # A coordinate with units is a location, in which an edge is usually straight.
    pivot = int(np.argmax((inward != 0) * (1 + surface.has_units)))
    is_slanting = bool(np.count_nonzero(inward) > 1)
    face = Face(surface, here.z, pivot, -np.sign(inward[pivot]) * reaches[pivot], is_slanting)
    off_edge = inward * ~face.free
    is_in_corner = surface.log_density(here.z + off_edge) == -np.inf
    if is_in_corner:
        return here
    found = _along(face, here)
    falls_inwards = -np.inf < surface.log_density(found.z + off_edge) < found.log_density
    is_same_edge = np.array_equal(found.is_on_edge, here.is_on_edge)
    return found if found.is_pole or (falls_inwards and is_same_edge) else here


def _at(surface: Surface, z: FloatArray, reaches: FloatArray, run: Result) -> Maximum:
    log_density = surface.tangent(z)
    return Maximum(
        z,
        surface.log_density(z),
        widths=reaches,
        limits=z,
        run=run,
        is_at_cliff=False,
        is_unbounded=False,
        is_on_edge=inward_steps(log_density, z, reaches) != 0,
        is_pole=is_pole(log_density, z, reaches),
    )


def _along(face: "Face", here: Maximum) -> Maximum:
    """The highest point of the face, or `here` if Newton's method cannot find it."""
    if not face.free.any():
        return replace(here, run=replace(here.run, status="converged", method="bisection"))
    on_face = face.as_surface()
    peak = climb(on_face, here.z[face.free], until_stalled=face.is_slanting)
    found = _at(face.surface, face.whole(peak.z[None])[0], here.widths, peak.run)
    if found.is_pole:
        return found
    if is_unfinished(on_face, peak):
        return here
    follows_to_a_limit = face.is_slanting and not peak.is_inside.all()
    of_pivot = np.nan if follows_to_a_limit else found.z[face.pivot]
    return replace(
        found,
        limits=np.insert(peak.limits, face.pivot, of_pivot),
        widths=np.insert(peak.widths, face.pivot, here.widths[face.pivot]),
        is_unbounded=peak.is_unbounded,
    )


@dataclass(frozen=True, eq=False)
class Face:
    """The edge of a surface through z, on which the `pivot` coordinate is kept."""

    surface: Surface
    z: FloatArray
    pivot: int
    outward: float
    """The pivot's reach, with the sign that leads over the edge."""
    is_slanting: bool
    """Whether the edge moves with the other coordinates, as a Pareto's loc + scale does."""

    @property
    def free(self) -> BoolArray:
        return np.arange(len(self.z)) != self.pivot

    def whole(self, points: FloatArray) -> FloatArray:
        """Points in the other coordinates, with the pivot put in. It is NaN if there is no edge."""
        whole = np.insert(points, self.pivot, self.z[self.pivot], axis=1)
        if not self.is_slanting:
            return whole
        log_density = self.surface.tangent(self.z)
        offsets = np.append(-BRACKETS[:0:-1], BRACKETS) * self.outward
        trials = whole[:, None] + np.outer(offsets, ~self.free)
        values = log_density(trials.reshape(-1, len(self.z)))
        is_possible = np.isfinite(values).reshape(len(points), -1)
        crosses = is_possible[:, :-1] & ~is_possible[:, 1:]
        rows, first = np.arange(len(points)), crosses.argmax(axis=1)
        edges = last_possible(log_density, trials[rows, first], trials[rows, first + 1])
        return np.where(crosses.any(axis=1, keepdims=True), edges, np.nan)

    def as_surface(self) -> Surface:
        surface, free = self.surface, self.free
        log_density = surface.tangent(self.z)
        return Surface(
            lambda _: lambda points: log_density(self.whole(points)),
            surface.has_units[free],
            surface.n,
            surface.l1_weights[free],
            surface.kinks[free],
            is_unresolved=lambda _: False,
        )
