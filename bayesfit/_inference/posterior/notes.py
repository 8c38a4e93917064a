"""Notes on the shape of a posterior, where its mean and sd would mislead."""

from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Flag, Posterior
from bayesfit._inference.posterior.survey import Survey
from bayesfit._inference.posterior.symmetries import MOST_MODES
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.lattice import DF
from bayesfit._sampling.proposal import StudentMixture

LEAST_SHARE = 0.02
"""A mode with less of the mass seldom decides an end of a 95% interval, and is not mentioned."""
BINS = 8
"""From one mode to another."""
GAP = 0.25
"""A bin between them with less than this share of the points at either one is a gap."""
LEAST_COUNT = 20
"""Of the points in a mode's own bin, with which such a gap is no chance."""

_TOO_MANY = Flag(
    "sampling_budget",
    f"The posterior has over {MOST_MODES} modes, as a frequency does under a very wide prior, and "
    "not all are covered. It is not to be trusted. Narrow the prior to the values that make sense.",
    warn=True,
)


def with_note_on_moments(model: Model, posterior: Posterior) -> Posterior:
    """Says which means and sds do not exist, though the posterior does."""
    distribution = posterior.distribution
    has_no_sd = np.isinf(distribution.sd()[0])
    if not has_no_sd.any():
        return posterior
    has_no_mean = has_no_sd & ~np.isfinite(distribution.mean()[0])
    missing = []
    if has_no_mean.any():
        missing.append(f"no mean and no sd for {listing(model.names(has_no_mean))}")
    if np.any(has_no_sd & ~has_no_mean):
        missing.append(f"no sd for {listing(model.names(has_no_sd & ~has_no_mean))}")
    message = (
        f"The posterior's tails are so heavy that it has {', and '.join(missing)}. Its intervals "
        "and quantiles are unaffected. A prior with lighter tails would give it moments."
    )
    return replace(posterior, flags=(*posterior.flags, Flag("no_moment", message)))


def with_note_on_modes(survey: Survey, posterior: Posterior) -> Posterior:
    """Says how the mass is shared among separate modes, each point going to the nearest."""
    modes, target = survey.modes, survey.target
    if survey.has_too_many_modes:
        diagnostic = replace(posterior.diagnostic, status="max_iter")
        return replace(posterior, flags=(*posterior.flags, _TOO_MANY), diagnostic=diagnostic)
    if len(modes) == 1:
        return posterior
    values, weights = posterior.distribution.nodes()
    points = target.coordinates(values)
    shares = np.bincount(StudentMixture(modes, DF).nearest(points), weights, len(modes))
    heaviest = modes.centres[shares.argmax()]
    others = modes.centres[shares > LEAST_SHARE * min(1, 2 * shares.max())]
    gaps = np.array([_has_gap(points, heaviest, other) for other in others])
    is_apart = np.any(gaps, axis=0)
    if not is_apart.any():
        return posterior
    count = 1 + gaps.any(axis=1).sum()
    differs = survey.model.names(survey.model.transform.parameters_of(is_apart))
    message = (
        f"The posterior has {count} modes, which differ in {listing(differs)}. "
        f"The heaviest holds {shares.max():.0%} of the mass. The summary covers them all, so a "
        "mean may lie between them. If they are one fit under other labels, bound a parameter by "
        "its prior, or declare the parameters ORDERED."
    )
    return replace(posterior, flags=(*posterior.flags, Flag("several_modes", message)))


def _has_gap(points: FloatArray, first: FloatArray, second: FloatArray) -> BoolArray:
    """For each coordinate, whether its histogram has a gap between two modes."""
    bins = np.round((points - first) / (second - first) * BINS)
    counts = np.array([np.count_nonzero(bins == k, axis=0) for k in range(BINS + 1)])
    at_modes = np.minimum(counts[0], counts[-1])
    return np.asarray((at_modes >= LEAST_COUNT) & (counts.min(axis=0) < GAP * at_modes))
