"""What a sampler is told about the coordinates whose priors have heavy tails.

Such a prior can give a coefficient two modes, a narrow one at the prior's centre and a wide one at
the data's estimate. Where the data does not bound it, the posterior has that heavy tail too.
"""

import numpy as np

from bayesfit._inference.posterior.first_guess import prior_spreads
from bayesfit._inference.posterior.recession import HEAVY
from bayesfit._inference.posterior.survey import SPIKE, Survey
from bayesfit._inference.posterior.tails import prior_indices
from bayesfit._inference.posterior.targets import Target
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.coordinates import TailCoordinates
from bayesfit._sampling.metropolis import Hops


def _heavy(survey: Survey, target: Target) -> BoolArray:
    """Marks the coordinates that are parameters themselves, and have a proper, heavy prior."""
    model = survey.model
    is_heavy = np.any(np.isfinite(prior_indices(model)), axis=0) & ~model.is_improper
    is_heavy &= ~model.parameters.is_intercept  # centring has made it another number
    return (_by_coordinate(target, is_heavy.astype(float)) > 0) & target.has_units


def _by_coordinate(target: Target, by_parameter: FloatArray) -> FloatArray:
    return target.model.transform.in_coordinates(by_parameter)[: target.dimension]


def _data_alone(survey: Survey, target: Target) -> tuple[FloatArray, FloatArray]:
    """Each coordinate's estimate and standard error without its prior, the rest held at the mode.

    They come from one Newton step. For what is no coefficient, the mode's own figures serve.
    """
    model, count = survey.model, survey.model.n_coefficients
    estimates = survey.modes.centres[0, : target.dimension].copy()
    errors = survey.modes.sds[0, : target.dimension].copy()
    if count:
        theta = target.model.transform.constrain(target.unbounding.old(survey.modes.centres[0]))
        objective = model.conditional(theta[count:]).without_prior()
        z = model.transform.unconstrain(theta)[:count]
        curvature = np.diagonal(objective.hessian(z))
        is_curved = curvature > 0
        estimates[:count] -= np.where(is_curved, objective.gradient(z) / curvature, 0)
        errors[:count] = np.where(is_curved, np.sqrt(objective.weight / curvature), errors[:count])
    return estimates, errors


def hops_of(survey: Survey, target: Target) -> Hops:
    """For the coordinates whose prior is a spike, or whose posterior has a heavy tail too."""
    is_heavy = _heavy(survey, target)
    if not is_heavy.any():
        return Hops(np.zeros(0, np.intp), np.zeros((0, 2)), np.zeros((0, 2)))
    estimates, errors = _data_alone(survey, target)
    centres = _by_coordinate(target, survey.model.joint.centre()[0])
    scales = _by_coordinate(target, prior_spreads(survey.model)) / 2
    every = Hops(
        np.arange(target.dimension),
        np.column_stack([centres, estimates]),
        np.column_stack([scales, errors]),
    )
    has_tail = _by_coordinate(target, 1.0 * (survey.tails.indices.min(axis=0) <= HEAVY)) > 0
    is_chosen = is_heavy & (has_tail | is_spike(every))
    return Hops(np.flatnonzero(is_chosen), every.centres[is_chosen], every.scales[is_chosen])


def is_spike(hops: Hops) -> BoolArray:
    """Marks the coordinates whose prior is narrow enough to make a mode of its own."""
    of_prior, of_data = hops.scales.T
    return 2 * of_prior < SPIKE * of_data


def tail_coordinates(survey: Survey, target: Target, hops: Hops) -> TailCoordinates:
    """For the coordinates that hop, about their priors' centres."""
    model, columns = survey.model, hops.coordinates
    followers = np.zeros((len(columns), target.dimension))
    for row, j in zip(followers, columns):
        if j in survey.tails.directions:
            centre = model.conditional().cost.coordinates.centre
            direction = survey.tails.directions[j]
            row[: model.n_coefficients] = centre(direction) - centre(0 * direction)
    followers[:, columns] = 0
    followers[:, ~target.has_units] = 0
    return TailCoordinates(columns, hops.centres[:, 0], hops.scales[:, 0], followers)
