"""The shortest interval that holds a given mass, of a distribution that may have several peaks.

An interval is fixed by where it starts, and both of its ends rise with that. So no interval that
starts between two others is shorter than from the later one's start to the earlier one's end. That
bound rules out whole stretches, however narrow a spike they hide, and the others are halved
(branch and bound). What is left is finished by making the density equal at both ends.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesfit._distributions.searches import WIDTH_TIE, discrete_hdi, midpoint
from bayesfit._numeric import EPS, FloatArray, IntArray

if TYPE_CHECKING:
    from bayesfit._distributions.base import ArrayDistribution

WORTH_SEARCHING = 1e-3
"""A stretch is halved while it may hold an interval that is shorter by this share."""
WORTH_A_SMALL_SEARCH = 1e-6
"""The same while the search is small. Each tenfold step takes three times as many intervals."""
SMALL_SEARCH = 600
"""Intervals times cells."""
INTERVALS_PER_LEVEL = 200
"""Divided by the level, the most intervals tried. A level density would otherwise take them all."""
MOST_INTERVALS = 20_000
"""However low the level."""
CELLS_AT_ONCE = 256
"""Intervals times cells in one round. A mixture holds thousands of components for each."""
MOST_FINISHED = 4
"""Of the local minima that are within `WORTH_SEARCHING` of the shortest."""
MOST_FINISHING_STEPS = 60
"""A smooth density needs about five. At a jump in the density each step only halves the bracket."""
EQUAL_DENSITY = 1e-11
"""The relative difference at which the densities at the two ends are equal."""
NEGLIGIBLE_TAIL = 1e-15
"""A run of whole numbers gains nothing by starting further out."""


class _Intervals(NamedTuple):
    """Some intervals for each cell, along the first axis."""

    position: FloatArray
    """Where each starts: the mass below it, or for whole numbers its first value."""
    lower: FloatArray
    upper: FloatArray
    merit: FloatArray
    """For whole numbers, its mass. Otherwise from -1 to 1, how much denser its upper end is."""

    @property
    def width(self) -> FloatArray:
        """Infinite for a cell that has no distribution, so that it is never searched."""
        return np.nan_to_num(self.upper - self.lower, nan=np.inf, posinf=np.inf)

    @property
    def least_between(self) -> FloatArray:
        """A bound on the width of any interval that starts between one and the next."""
        return self.upper[:-1] - self.lower[1:]

    def take(self, index: IntArray) -> "_Intervals":
        return _Intervals._make(np.take_along_axis(field, index, axis=0) for field in self)

    def joined(self, other: "_Intervals") -> "_Intervals":
        return _Intervals._make(map(np.concatenate, zip(self, other)))


Probe = Callable[[FloatArray], _Intervals]
"""From positions to the intervals that start there."""


def shortest_interval(
    distribution: "ArrayDistribution", level: float
) -> tuple[FloatArray, FloatArray]:
    """Of a continuous distribution. Of equally short ones, it is the central one or the first."""

    def probe(below: FloatArray) -> _Intervals:
        up_to = np.where(below == 1 - level, 1.0, np.minimum(below + level, 1))
        lower, upper = distribution.quantile(below), distribution.quantile(up_to)
        at_lower, at_upper = (
            np.where(np.isinf(end), -np.inf, distribution.logpdf(end)) for end in (lower, upper)
        )
        return _Intervals(below, lower, upper, np.nan_to_num(np.tanh(at_upper - at_lower)))

    def middles(found: _Intervals) -> FloatArray:
        return (found.position[:-1] + found.position[1:]) / 2

    first = probe(np.multiply.outer([0.5, 0, 1], np.full(distribution.shape, 1 - level)))
    found = _branch_and_bound(probe, middles, first, level)
    # The central interval wins a tie only if it is balanced, as under a level density.
    is_unbalanced = abs(first.merit[0]) > WIDTH_TIE
    candidates = first._replace(upper=first.upper.copy())
    candidates.upper[0, is_unbalanced] = np.inf

    # The width falls while the upper end is the denser, so it has a minimum where that ends.
    has_minimum = (found.merit[:-1] > 0) & (found.merit[1:] <= 0)
    has_minimum &= found.least_between <= found.width.min(axis=0)
    promise = np.where(has_minimum, np.minimum(found.width[:-1], found.width[1:]), np.inf)
    count = min(has_minimum.sum(axis=0).max(), MOST_FINISHED)
    if count:
        before = np.sort(np.argsort(promise, axis=0)[:count], axis=0)
        candidates = candidates.joined(_balanced(probe, found.take(before), found.take(before + 1)))
    candidates = candidates.joined(found)

    round_off = 4 * EPS * abs(first.lower[0])
    least = candidates.width.min(axis=0) * (1 + WIDTH_TIE) + round_off
    best = candidates.take(np.argmax(candidates.width <= least, axis=0)[None])
    return best.lower[0], np.where(np.isnan(best.lower[0]), np.nan, best.upper[0])


def shortest_run(distribution: "ArrayDistribution", level: float) -> tuple[FloatArray, FloatArray]:
    """Of whole numbers. Of equally short runs, it is the most probable."""

    def probe(start: FloatArray) -> _Intervals:
        below = distribution.cdf(start - 1)
        end = distribution.quantile(np.minimum(below + level, 1))
        return _Intervals(start, start, end, distribution.cdf(end) - below)

    def middles(found: _Intervals) -> FloatArray:
        before, after = found.position[:-1], found.position[1:]
        by_rank = midpoint(before + 1, after + 1) - 1  # which crosses many decades quickly
        middle = np.floor(np.where(before >= 0, by_rank, (before + after) / 2))
        return np.where(after - before > 1, np.maximum(middle, before + 1), before)

    # A run may hold just `level`, and so start one past the quantile that leaves that much above.
    levels = np.multiply.outer(
        [min(NEGLIGIBLE_TAIL, 1 - level), 1 - level], np.ones(distribution.shape)
    )
    earliest, latest = distribution.quantile(levels)
    latest = latest + (distribution.sf(latest) >= level)
    found = _branch_and_bound(probe, middles, probe(np.stack([earliest, latest])), level)

    best = _most_probable_shortest(found)
    if (found.width.min(axis=0) * WORTH_SEARCHING > 1).any():  # the search may have stopped short
        start = found.take(best).position
        before = np.where(found.position < start, found.position, earliest).max(axis=0)
        after = np.where(found.position > start, found.position, latest).min(axis=0)
        lower, _ = discrete_hdi(distribution, level, starts=(before, after))
        found = found.joined(probe(np.minimum(lower, latest)[None]))
        best = _most_probable_shortest(found)
    run = found.take(best)
    return run.lower[0] + 0 * run.upper[0], run.upper[0]  # the zero makes a missing cell NaN


def _most_probable_shortest(runs: _Intervals) -> IntArray:
    is_shortest = runs.width == runs.width.min(axis=0)
    return np.argmax(np.where(is_shortest, runs.merit, -1), axis=0)[None]


def _branch_and_bound(
    probe: Probe,
    middles: Callable[[_Intervals], FloatArray],
    found: _Intervals,
    level: float,
) -> _Intervals:
    """Intervals in order, between any two of which none is much shorter than the shortest."""
    at_once = max(2, CELLS_AT_ONCE // math.prod(found.position.shape[1:]))
    most = SMALL_SEARCH + min(INTERVALS_PER_LEVEL / level, MOST_INTERVALS)
    while True:
        found = found.take(np.argsort(found.position, axis=0))
        middle = middles(found)
        can_split = (found.position[:-1] < middle) & (middle < found.position[1:])
        worth = WORTH_A_SMALL_SEARCH if found.position.size < SMALL_SEARCH else WORTH_SEARCHING
        to_beat = found.width.min(axis=0) * (1 - worth)
        is_open = can_split & (found.least_between < to_beat)
        count = min(is_open.sum(axis=0).max(), at_once)
        if not count or len(found.position) > most:
            return found
        chosen = np.argsort(np.where(is_open, found.least_between, np.inf), axis=0)[:count]
        found = found.joined(probe(np.take_along_axis(middle, chosen, axis=0)))


def _balanced(probe: Probe, old: _Intervals, new: _Intervals) -> _Intervals:
    """The interval between each two that is equally dense at both ends, by the Illinois method.

    That is false position, in which an end of the bracket that stays has its value halved.
    """
    position, merit = old.position, old.merit
    is_bracketed = merit * new.merit < 0
    for _ in range(MOST_FINISHING_STEPS):
        between = new.position - new.merit * (new.position - position) / (new.merit - merit)
        is_open = is_bracketed & (abs(new.merit) > EQUAL_DENSITY) & (between != new.position)
        if not is_open.any():
            break
        newer = probe(np.where(is_open, between, new.position))
        has_crossed = newer.merit * new.merit < 0
        position = np.where(has_crossed, new.position, position)
        merit = np.where(has_crossed, new.merit, merit / 2)
        new = newer
    return new
