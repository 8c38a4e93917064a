"""The range of a prior's strength over which a fit moves from the data's answer to the prior's."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesfit._estimation.estimation import Estimation
from bayesfit._inference.sweep import FALLBACK_RANGE, is_proper_at, strength_range
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray

Range: TypeAlias = tuple[float, float]
"""The weakest strength and the strongest."""
Tracked: TypeAlias = Callable[[Estimation, float], FloatArray]
"""Some numbers from a fit, at a strength of its prior."""


class Scan(NamedTuple):
    """The strengths to try, and on how many of the groups."""

    strengths: FloatArray
    most_groups: int


WIDE_SCAN = Scan(10.0 ** np.arange(-16, 17, dtype=float), most_groups=200)
"""For closed forms, which are cheap: as many decades each way as a float has digits."""
NARROW_SCAN = Scan(10.0 ** np.arange(-6, 9, dtype=float), most_groups=5)
"""For numerical fits, each of which costs a search or a sampler for every group."""

NOT_YET_MOVED = 0.005
"""The range starts before any number has gone more than this share of its whole way."""
ALL_BUT_ARRIVED = 0.995
"""It ends once every number has gone this share."""

MOST_REGRESSIONS = 50
"""The range of each group may cost a descent, so the first so many stand for all."""
TOWARDS_THE_MLE = 0.1
"""A sweep should start at almost the MLE, so it goes a decade lower than cross-validation does."""
PROPER_CANDIDATES = 30
"""The strengths that are tried to find where a prior is proper. Each costs a quadrature."""


def of_regression(estimation: Estimation) -> Range:
    """The range that covers each group's own, by the formulas of `strength_range`.

    That depends on auxiliary parameters such as the noise variance. A strong prior leaves them
    near their start, and a weak one near their MLE, so both are tried.
    """
    ranges = []
    for g, group in enumerate(estimation.model.groups[:MOST_REGRESSIONS]):
        if not group.function.n[0]:
            continue
        ranges.append(strength_range(group, group.auxiliary_start()))
        if group.n_auxiliary:
            at_mle = estimation.inference.mle.best[g, group.n_coefficients :]
            if np.isfinite(at_mle).all() and at_mle.all():
                ranges.append(strength_range(group, at_mle))
    if not ranges:
        return FALLBACK_RANGE
    return TOWARDS_THE_MLE * float(np.min(ranges)), float(np.max(ranges))


def by_scan(estimation: Estimation, tracked: Tracked, scan: Scan) -> Range:
    """The part of the scan over which the tracked numbers make nearly all of their change."""
    groups = estimation.data.groups
    if groups is not None:
        evenly_spaced = np.linspace(0, len(groups) - 1, scan.most_groups).astype(int)
        estimation = estimation.of_groups(groups[np.unique(evenly_spaced)])
    by_strength = [np.ravel(tracked(estimation, k)) for k in scan.strengths]
    values = np.nan_to_num(by_strength, posinf=0, neginf=0)

    # Row j is the distance that each number has gone, from the first strength to number j + 1.
    travelled = np.cumsum(abs(np.diff(values, axis=0)), axis=0)
    if not travelled.any():
        return FALLBACK_RANGE
    travelled = travelled[:, travelled[-1] > 0]
    share = np.nan_to_num(travelled / travelled[-1], nan=0.5)  # inf / inf, after an overflow
    first = np.argmax(share.max(axis=1) > NOT_YET_MOVED)
    last = np.argmax(share.min(axis=1) > ALL_BUT_ARRIVED) + 1
    return scan.strengths[first], scan.strengths[last]


def proper_strengths(strengths: FloatArray, model: Model) -> FloatArray:
    """Those of some rising strengths at which the scaled prior is proper.

    They form an interval, so if both ends are proper then all are. If none is, all are returned,
    and the first fit says what is wrong.
    """
    if is_proper_at(model, strengths[0]) and is_proper_at(model, strengths[-1]):
        return strengths
    proper = [k for k in strengths if is_proper_at(model, k)]
    return np.array(proper) if proper else strengths


def proper_part(span: Range, model: Model) -> Range:
    """The part of a range in which the scaled prior is proper."""
    proper = proper_strengths(np.geomspace(*span, PROPER_CANDIDATES), model)
    return proper[0], proper[-1]
