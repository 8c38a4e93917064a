"""What a flat prior would add to a posterior, and is left out of it.

Most curves level off somewhere, and many fit equally well under other labels. A target's limits are
narrowed, so that no node or draw goes there.
"""

from dataclasses import replace

import numpy as np

from bayesfit._inference.posterior.tails import LOW, NEGLIGIBLE, last_step, leads_into_light_prior
from bayesfit._inference.posterior.targets import Target
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.ridges import FARTHEST, Ridge

EQUAL = 0.05
"""In log density. Climbs to two mirror images end this close in height."""
APART = 8.0
"""In sds. Two modes that are further apart in one coordinate have nothing between them."""
LEAP = 10.0
"""In log mass. A walk that gains more in one step has slid off its ridge and onto a plateau."""
MARGIN = 4.0
"""The limits are this many times as far from the modes as any walk found mass."""


def within_valleys(target: Target, first: Normals, ridges: list[Ridge]) -> Target:
    """Without the plateaus to which the ridges from the `first` mode lead, past a deep valley."""
    limits = target.limits.copy()
    for ridge in ridges:
        step = last_step(ridge)
        if step is not None:
            j = ridge.coordinate
            _narrow(limits[:, j], first.centres[0, j], ridge.steps.centres[step, j])
    return replace(target, limits=limits)


def without_plateaus(target: Target, first: Normals, modes: Normals) -> Normals:
    """Without the low modes that are so wide in a flat coordinate as to be level ground."""
    is_wide = np.any(_is_flat(target) & (modes.sds > FARTHEST * first.sds), axis=1)
    is_low = modes.heights < modes.heights.max() - LOW
    return modes[~(is_wide & is_low)]


def without_mirror_images(target: Target, first: Normals, modes: Normals) -> Target:
    """Without those of the `first` mode's mirror images that differ only in what is flat.

    They are the same curve under other labels, as when a peak's width changes its sign. The MLE is
    one of them, and the posterior is then that of the same one.
    """
    limits, is_flat = target.limits.copy(), _is_flat(target)
    own = modes[[int(modes.squared_distances(first.centres).argmin())]]
    for centre in modes.centres[abs(modes.heights - own.heights) < EQUAL]:
        distances = abs(centre - own.centres[0]) / own.sds[0]
        j = distances.argmax()
        if distances[j] > APART and is_flat[distances > 1].all():
            _narrow(limits[:, j], own.centres[0, j], (centre[j] + own.centres[0, j]) / 2)
    return replace(target, limits=limits)


def within_reach(target: Target, first: Normals, modes: Normals, ridges: list[Ridge]) -> Target:
    """Without what lies far past the place where a walk along a flat coordinate ran out of mass.

    There can be a plateau there too, as beyond the pole of x / (k + x) at a negative k. A single
    node on it would draw all the others after it.
    """
    ridges = [ridge for ridge in ridges if ridge.has_normals]
    if not ridges or target.model.function.is_log_concave:
        return target
    limits, is_flat = target.limits.copy(), _is_flat(target)
    if target.model.noise is not None:
        is_flat[-1] = False  # the noise has no plateau
    has_variance = leads_into_light_prior(target.model, ridges)
    offsets = np.vstack(list(map(_before_any_valley, ridges, has_variance))) - first.centres
    widening = np.maximum(modes.sds / first.sds, 1)  # a wider mode's mass reaches further
    for ridge in ridges:
        j = ridge.coordinate
        if is_flat[j] and not ridge.is_endless:
            goes_up = ridge.steps.centres[0, j] > first.centres[0, j]
            outermost = np.max if goes_up else np.min
            reach = MARGIN * outermost(offsets[:, j]) * widening[:, j]
            _narrow(limits[:, j], first.centres[0, j], outermost(modes.centres[:, j] + reach))
    return replace(target, limits=limits)


def _is_flat(target: Target) -> BoolArray:
    """Marks the coordinates whose prior is improper."""
    return target.model.transform.coordinates_of(target.model.is_improper)


def _before_any_valley(ridge: Ridge, has_variance: bool) -> FloatArray:
    """Its points, up to the first that adds next to nothing, or from which it leaps.

    If its tail has a variance, a faint mass far out can make most of that.
    """
    log_masses = ridge.steps.log_masses
    order = 2 if has_variance else 0
    log_moments = log_masses + order * ridge.distances.max(axis=1)
    leaps = np.diff(log_masses, append=np.inf) > LEAP
    is_last = (log_moments < NEGLIGIBLE) | leaps
    return ridge.steps.centres[: is_last.argmax() + 1]


def _narrow(limits: FloatArray, centre: float, place: float) -> None:
    """Move one coordinate's limit in to the place, on its side of the centre."""
    if limits[0] < place < limits[1]:
        limits[int(place > centre)] = place
