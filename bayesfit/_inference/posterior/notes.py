"""Notes on the shape of a posterior, where its mean and sd would mislead."""

from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Flag, Posterior
from bayesfit._inference.posterior.survey import Survey
from bayesfit._model.model import Model
from bayesfit._sampling.lattice import DF
from bayesfit._sampling.proposal import StudentMixture

LEAST_SHARE = 0.02
"""A mode with less of the mass seldom decides an end of a 95% interval, and is not mentioned."""
APART = 4.0
"""In the sds of the wider one. Nearer modes blend into one lopsided peak."""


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
    if len(modes) == 1:
        return posterior
    points, weights = posterior.distribution.nodes()
    nearest = StudentMixture(modes, DF).nearest(target.coordinates(points))
    shares = np.bincount(nearest, weights, len(modes))
    modes, shares = modes[shares > LEAST_SHARE], shares[shares > LEAST_SHARE]
    gaps = abs(modes.centres - modes.centres[0]) / np.maximum(modes.sds, modes.sds[0])
    is_apart = np.any(gaps > APART, axis=0)
    if not is_apart.any():
        return posterior
    differs = survey.model.names(survey.model.transform.parameters_of(is_apart))
    message = (
        f"The posterior has {len(modes)} modes, which differ in {listing(differs)}. "
        f"The heaviest holds {shares.max():.0%} of the mass. The summary covers them all, so a "
        "mean may lie between them. If they are one fit under other labels, bound a parameter by "
        "its prior, or declare the parameters ORDERED."
    )
    return replace(posterior, flags=(*posterior.flags, Flag("several_modes", message)))
