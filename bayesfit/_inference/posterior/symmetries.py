"""Completing a set of modes from the likenesses among those that have been found.

Many modes come in families. A frequency's aliases are evenly spaced. Peaks can be relabelled in any
order. Pairs of collinear columns can each hand their effect over, in every combination. So a step
or a relabelling that leads from the heaviest mode to another is tried from all the rest too,
until that finds nothing new.
"""

from typing import NamedTuple

import numpy as np

from bayesfit._inference.climb import MOST_COORDINATES
from bayesfit._inference.modes import SHARES
from bayesfit._inference.posterior.targets import Target
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.normals import SAME_PLACE, Normals, fit_frames

MOST_MODES = 400
"""Each is a component of the proposal, and must have its own share of the nodes or the draws."""
MOST_MOVES = 24
"""The modes nearest to the heaviest, whose steps and relabellings are tried."""
CANCELLING = 0.5
"""A step is an exchange if it changes the fit by less than this share of what its parts would."""
NEGLIGIBLE = np.log(1e-4)
"""A family is followed until its modes have less than this share of the heaviest one's mass."""
MOST_MISS = 5.0
"""In log density. A start that is further below the mode that it leads to is no likeness of one."""
VALLEY = 1.0
"""In log density, by which the way between two modes must dip."""


class Family(NamedTuple):
    modes: Normals
    is_complete: bool


def complete(target: Target, modes: Normals) -> Family:
    """`modes` come with the heaviest first, and so does the result."""
    newest = modes
    while len(modes) <= MOST_MODES:
        newest = _next_members(target, modes, newest)
        known, modes = len(modes), (modes + newest).distinct()
        if len(modes) <= known:
            return Family(modes, is_complete=True)
    return Family(modes[:MOST_MODES], is_complete=False)


def _next_members(target: Target, modes: Normals, newest: Normals) -> Normals:
    """The unknown modes that matter, among the likenesses of the `newest`."""
    least = modes.log_masses[0] + NEGLIGIBLE
    members = modes[modes.log_masses > least]
    if len(members) < 2:
        return modes[:0]
    examples = _examples(target, members)
    starts = _likenesses(examples, members.centres[0], newest[newest.log_masses > least])
    if not len(starts):
        return starts
    starts = Normals.under(target.log_density(starts.centres), starts.centres, starts.factors)
    starts = _unlike(starts[starts.log_masses > least - MOST_MISS].usable(), modes)
    if not len(starts):
        return starts
    starts = starts[np.argsort(-starts.log_masses)[: 4 * MOST_MODES]].distinct()
    if target.dimension <= MOST_COORDINATES:
        fitted = fit_frames(target.log_density, starts.centres, starts.factors)
        is_alike = fitted.is_settled & (fitted.heights < starts.heights + MOST_MISS)
        starts = _unlike(fitted.normals()[is_alike].usable(), modes)
    return starts[starts.log_masses > least].distinct()


def _unlike(normals: Normals, modes: Normals) -> Normals:
    return normals[modes.squared_distances(normals.centres).min(axis=0) > SAME_PLACE**2]


def _examples(target: Target, members: Normals) -> FloatArray:
    """The centres of the modes whose likeness to the heaviest is to be tried, the nearest first.

    Under a log-concave likelihood only exchanges count. A coefficient that changes its mode alone
    is left to the samplers' hops, since the combinations of those are countless.
    """
    model, count = target.model, target.model.n_coefficients
    order = np.argsort(members[:1].squared_distances(members.centres)[0])
    centres = members.centres[order[1:]]
    heaviest = members.centres[0]
    centres = centres[_is_beyond_valley(target, heaviest, centres)]
    if count and model.function.is_log_concave:
        z = target.unbounding.old(heaviest)[:count]
        auxiliary = target.parameters(heaviest)[count:]
        hessian = model.conditional(auxiliary).without_prior().hessian(z)
        steps = target.unbounding.old(centres)[:, :count] - z
        together = np.einsum("ki,ij,kj->k", steps, hessian, steps)
        centres = centres[together < CANCELLING * (steps**2 @ np.diagonal(hessian))]
    return centres[:MOST_MOVES]


def _is_beyond_valley(target: Target, mode: FloatArray, others: FloatArray) -> BoolArray:
    """Climbs also come to rest all along a level ridge, and those points are no family."""
    shares = np.array([0, *SHARES, 1])[:, None, None]
    points = mode + shares * (others - mode)
    values = target.log_density(points.reshape(-1, len(mode))).reshape(len(shares), -1)
    return np.asarray(values.min(axis=0) < np.minimum(values[0], values[-1]) - VALLEY)


def _likenesses(examples: FloatArray, heaviest: FloatArray, newest: Normals) -> Normals:
    """The `newest` modes, after each step and each relabelling that leads to one of `examples`."""
    found = newest[:0]
    for other in examples:
        step = other - heaviest
        for sign in (1, -1):
            found += Normals(newest.centres + sign * step, newest.factors, newest.log_masses)
        relabel = _relabelling(heaviest, other)
        if relabel is not None:
            found += Normals(
                newest.centres @ relabel.T, relabel @ newest.factors, newest.log_masses
            )
    return found


def _relabelling(point: FloatArray, other: FloatArray) -> FloatArray | None:
    """The matrix that takes each of the other's entries from the point's nearest, with its sign.

    None if that uses an entry twice.
    """
    sources = abs(abs(other)[:, None] - abs(point)).argmin(axis=1)
    if len(set(sources)) < len(point):
        return None
    signs = np.where(other * point[sources] < 0, -1.0, 1.0)
    return np.asarray(signs[:, None] * np.eye(len(point))[sources])
