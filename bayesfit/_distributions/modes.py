"""The mode of each cell of a table, where it has no formula.

The density is read at some landmarks, which are spread like the mass. The highest few local maxima
among those are then refined, for all the cells at once.

The landmarks leave out a sliver of mass at each end. The search goes on beyond one only if the
density is higher there than at any peak between. That passes over a pole that holds next to
nothing, as the predictive of a Weibull has at 0 whenever its shape could be below 1.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from bayesfit._distributions.searches import first_whole
from bayesfit._errors import ModelError
from bayesfit._numeric import BoolArray, FloatArray, Floats

if TYPE_CHECKING:
    from bayesfit._distributions.base import ArrayDistribution

LogDensity: TypeAlias = Callable[[FloatArray], FloatArray]

SLIVER = 0.001
"""The mass beyond each outer landmark. A picture leaves out as much."""
N_LANDMARKS = 64
"""For each cell. A peak that holds a few percent of the mass then has one on it."""
LANDMARK_LEVELS = np.linspace(SLIVER, 1 - SLIVER, N_LANDMARKS)
MOST_PEAKS = 3
"""Local maxima that are refined. A landmark lies near enough to each top to rank the others out."""
OUTWARD_STEPS = 2.0 ** np.arange(-3, 10)
"""Beyond an outer landmark: in log distance to a bound, or else in the landmarks' own range."""
GOLDEN_SHARE = (3 - 5**0.5) / 2
GOLDEN_STEPS = 36
"""They narrow a bracket to 3e-8 of its width, where heights differ by no more than round-off."""
WIDE_BRACKET = 10
"""A positive bracket whose ends differ by more than this factor is searched in the log."""
TIE = 1e-12
"""In log density. Points whose heights are this close are equally high but for round-off."""
SEPARATION = 1e-3
"""As a share of the landmarks' middle half. Equally high points further apart are two modes."""
WHOLE_ROUND_OFF = 1e-14
"""The relative error of a formula whose exact value may be a whole number."""
ONE_OBSERVATION = 1e-6
"""Expected counts that add up to 1 as closely as this are the chances of one observation."""


def no_joint_mode() -> ModelError:
    return ModelError(
        "The joint mode of this distribution cannot be found. Take marginal(name).mode() for one "
        "parameter or outcome at a time. For a posterior, fit.map has the joint estimate."
    )


def count_below(turn: Floats, most: Floats = np.inf) -> FloatArray:
    """The mode of a count for which P(k) > P(k - 1) exactly when k < `turn`.

    If `turn` is a whole number, it is as probable as the count before it, which is returned.
    """
    below = np.ceil(turn - WHOLE_ROUND_OFF * np.abs(turn)) - 1
    return np.clip(below, 0, most)


def likeliest_category(distribution: "ArrayDistribution") -> FloatArray:
    """For one observation of several categories, a row of zeros with a one at the likeliest."""
    chances = distribution.mean()
    _, most = distribution.support()
    if np.any(most > 1) or np.any(abs(chances.sum(-1) - 1) > ONE_OBSERVATION):
        raise no_joint_mode()
    return first_of_largest(chances)


def first_of_largest(values: FloatArray) -> FloatArray:
    """In each row, a one at the first value that is largest but for round-off. NaN stays NaN."""
    largest = values.max(-1, keepdims=True)
    first = np.argmax(values >= largest * (1 - TIE), axis=-1, keepdims=True)
    is_first = np.arange(values.shape[-1]) == first
    return np.where(np.isnan(largest), np.nan, is_first)


def search_mode(distribution: "ArrayDistribution") -> FloatArray:
    """Each cell's own mode. Of tied counts it is the least, and a density with a tie has NaN."""
    landmarks = np.sort(distribution.landmarks(), axis=0)
    log_density = partial(_log_density, distribution)
    least, most = (np.broadcast_to(end, distribution.shape) for end in distribution.support())
    search = _of_counts if distribution.discrete else _of_density
    mode = search(log_density, landmarks, least, most)
    return np.where(np.isnan(landmarks).any(0), np.nan, mode)


def _log_density(distribution: "ArrayDistribution", points: FloatArray) -> FloatArray:
    """One point of each cell at a time, since a mixture holds thousands of components for each."""
    logs = np.array([distribution.logpdf(point) for point in points])
    return np.where(np.isnan(logs) | np.isinf(points), -np.inf, logs)


def _of_counts(
    log_mass: LogDensity, landmarks: FloatArray, least: FloatArray, most: FloatArray
) -> FloatArray:
    """Bisect around each peak for the first count that the next one does not beat."""
    first = np.where(np.isfinite(least), least, landmarks[0])
    last = np.where(np.isfinite(most), most, landmarks[-1])
    points = np.concatenate([[first], np.round(landmarks), [last]])
    low, _, high = _brackets(points, log_mass(points))

    def stops_rising(steps: FloatArray) -> BoolArray:
        return log_mass(low + steps + 1) <= log_mass(low + steps) + TIE

    peaks = low + first_whole(stops_rising, 0.0, np.nan_to_num(high - low))
    candidates = np.concatenate([peaks, [first, last]])
    heights = log_mass(candidates)
    return np.where(heights >= heights.max(0) - TIE, candidates, np.inf).min(0)


def _of_density(
    log_density: LogDensity, landmarks: FloatArray, least: FloatArray, most: FloatArray
) -> FloatArray:
    points, heights = _with_tails(log_density, landmarks, least, most)
    peaks = _golden_section(log_density, *_brackets(points, heights))
    points = np.concatenate([points, peaks])
    heights = np.concatenate([heights, log_density(peaks)])

    mode = np.take_along_axis(points, heights.argmax(0)[None], axis=0)[0]
    is_tied = heights >= heights.max(0) - TIE
    lowest = np.where(is_tied, points, np.inf).min(0)
    highest = np.where(is_tied, points, -np.inf).max(0)
    # A density that still rises within the last step to a bound is taken to rise all the way.
    last_share = np.exp(-OUTWARD_STEPS[-1])
    mode = np.where(lowest <= least + last_share * (landmarks[0] - least), least, mode)
    mode = np.where(highest >= most - last_share * (most - landmarks[-1]), most, mode)

    middle_half = landmarks[3 * N_LANDMARKS // 4] - landmarks[N_LANDMARKS // 4]
    return np.where(highest - lowest > SEPARATION * middle_half, np.nan, mode)


def _with_tails(
    log_density: LogDensity, landmarks: FloatArray, least: FloatArray, most: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Ascending points and their heights: the landmarks, and more where an end tops every peak."""
    heights = log_density(landmarks)
    is_inner = (landmarks[0] < landmarks) & (landmarks < landmarks[-1])
    is_inner_peak = is_inner & _is_local_maximum(landmarks, heights)
    highest_peak = np.where(is_inner_peak, heights, -np.inf).max(0)
    is_end_high = _is_local_maximum(landmarks, heights) & (heights >= highest_peak)

    extent = landmarks[-1] - landmarks[0]
    below, at_below = _outwards(log_density, landmarks[0], least, -extent, is_end_high[0])
    above, at_above = _outwards(log_density, landmarks[-1], most, extent, is_end_high[-1])
    points = np.concatenate([below[::-1], landmarks, above])
    return points, np.concatenate([at_below[::-1], heights, at_above])


def _outwards(
    log_density: LogDensity,
    start: FloatArray,
    bound: FloatArray,
    extent: FloatArray,
    is_followed: BoolArray,
) -> tuple[FloatArray, FloatArray]:
    """Points from `start` to the bound, and their heights. Cells not followed stay at `start`."""
    if not is_followed.any():
        nothing = np.zeros((0, *start.shape))
        return nothing, nothing
    steps = OUTWARD_STEPS[:, None, None]
    is_bounded = np.isfinite(bound)
    points = np.where(is_bounded, bound + (start - bound) * np.exp(-steps), start + extent * steps)
    points = np.concatenate([points, np.where(is_bounded, bound, points[-1:])])
    points = np.where(is_followed, points, start)
    heights = log_density(points)
    # At a bound itself, 0 * log 0 may hide the density's limit. The point before stands in.
    heights[-1] = np.maximum(heights[-1], heights[-2])
    return points, heights


def _ends_of_runs(points: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Of ascending points, which are the first of a run of equal ones, and which the last."""
    rises = np.diff(points, axis=0) > 0
    end = np.ones((1, *points.shape[1:]), bool)
    return np.concatenate([end, rises]), np.concatenate([rises, end])


def _beside(points: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The values at the nearest lower and the nearest higher point. An end has its own."""
    is_first, is_last = _ends_of_runs(points)
    last = len(points) - 1
    index = np.arange(len(points))[:, None, None]
    start_of_run = np.maximum.accumulate(np.where(is_first, index, 0))
    end_of_run = np.minimum.accumulate(np.where(is_last, index, last)[::-1])[::-1]
    before = np.take_along_axis(values, np.maximum(start_of_run - 1, 0), axis=0)
    after = np.take_along_axis(values, np.minimum(end_of_run + 1, last), axis=0)
    return before, after


def _is_local_maximum(points: FloatArray, heights: FloatArray) -> BoolArray:
    before, after = _beside(points, heights)
    return (heights >= before) & (heights >= after)


def _brackets(points: FloatArray, heights: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The highest few local maxima, each between its neighbours. A cell with fewer repeats one."""
    is_first, _ = _ends_of_runs(points)
    is_peak = is_first & _is_local_maximum(points, heights)
    count = np.clip(is_peak.sum(0).max(), 1, MOST_PEAKS)
    chosen = np.argsort(np.where(is_peak, -heights, np.inf), axis=0)[:count]
    chosen = np.where(np.take_along_axis(is_peak, chosen, axis=0), chosen, chosen[0])
    before, after = _beside(points, points)
    low, best, high = (np.take_along_axis(own, chosen, axis=0) for own in (before, points, after))
    return low, best, high


def _golden_section(
    log_density: LogDensity, low: FloatArray, best: FloatArray, high: FloatArray
) -> FloatArray:
    """The maximum in each bracket, by trying a point in its longer part (Kiefer, 1953).

    It compares heights alone and never gives up its best point, so a kink or a cusp does no harm.
    """
    is_in_log = (low > 0) & (high > WIDE_BRACKET * low)

    def value_of(coordinate: FloatArray) -> FloatArray:
        return np.where(is_in_log, np.exp(coordinate), coordinate)

    low, best, high = (np.where(is_in_log, np.log(x), x) for x in (low, best, high))
    top = log_density(value_of(best))
    for _ in range(GOLDEN_STEPS):
        goes_up = high - best > best - low
        trial = best + GOLDEN_SHARE * (np.where(goes_up, high, low) - best)
        height = log_density(value_of(trial))
        is_better = height > top
        # The worse of the two points becomes the end of the bracket on its own side.
        worse = np.where(is_better, best, trial)
        best = np.where(is_better, trial, best)
        top = np.maximum(top, height)
        low = np.where(worse < best, worse, low)
        high = np.where(worse > best, worse, high)
    return value_of(best)
