"""Completing a set of modes from the likenesses among those that have been found.

Many modes come in families. A frequency's aliases are evenly spaced. Peaks can be relabelled in any
order. Coefficients that each have two modes have them in every combination. So a step or a
relabelling that leads from the heaviest mode to another is tried from all the rest too, until that
finds nothing new.
"""

from typing import NamedTuple

import numpy as np

from bayesfit._inference.posterior.targets import Target
from bayesfit._numeric import FloatArray
from bayesfit._sampling.normals import SAME_PLACE, Normals, fit_frames

MOST_MODES = 400
"""Each is a component of the proposal, and must have its own share of the nodes or the draws."""
MOST_MOVES = 24
"""The modes nearest to the heaviest, whose steps and relabellings are tried."""
NEGLIGIBLE = np.log(1e-4)
"""A family is followed until its modes have less than this share of the heaviest one's mass."""
MOST_MISS = 10.0
"""In log density, below the least that matters. A start that is lower is no mode's likeness."""


class Family(NamedTuple):
    modes: Normals
    is_complete: bool


def complete(target: Target, modes: Normals) -> Family:
    """`modes` come with the heaviest first, and so does the result."""
    newest = modes
    while len(modes) <= MOST_MODES:
        least = modes.log_masses[0] + NEGLIGIBLE
        members = modes[modes.log_masses > least]
        newest = newest[newest.log_masses > least]
        if len(members) < 2 or not len(newest):
            return Family(modes, is_complete=True)
        starts = _likenesses(members, newest)
        starts = Normals.under(target.log_density(starts.centres), starts.centres, starts.factors)
        starts = _unlike(starts[starts.log_masses > least - MOST_MISS].usable(), modes)
        if not len(starts):
            return Family(modes, is_complete=True)
        starts = starts[np.argsort(-starts.log_masses)[: 4 * MOST_MODES]].distinct()
        fitted = fit_frames(target.log_density, starts.centres, starts.factors)
        newest = _unlike(fitted.normals()[fitted.is_settled].usable(), modes)
        newest = newest[newest.log_masses > least].distinct()
        modes = (modes + newest).distinct()
    return Family(modes[:MOST_MODES], is_complete=False)


def _unlike(normals: Normals, modes: Normals) -> Normals:
    return normals[modes.squared_distances(normals.centres).min(axis=0) > SAME_PLACE**2]


def _likenesses(members: Normals, newest: Normals) -> Normals:
    """The `newest` modes, after each step and each relabelling that the `members` suggest."""
    heaviest = members[:1]
    order = np.argsort(heaviest.squared_distances(members.centres)[0])
    found = newest[:0]
    for other in members.centres[order[1 : 1 + MOST_MOVES]]:
        step = other - heaviest.centres[0]
        for sign in (1, -1):
            found += Normals(newest.centres + sign * step, newest.factors, newest.log_masses)
        relabel = _relabelling(heaviest.centres[0], other)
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
