"""A first guess at the posterior around a mode: a normal, from the curvature there."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.wishart import inverse_factor
from bayesfit._errors import check_size
from bayesfit._functions.results import Estimate
from bayesfit._inference import direct_search, joint_newton, nested_search
from bayesfit._inference.posterior.caps import find_caps
from bayesfit._inference.posterior.targets import Target
from bayesfit._inference.report import coefficient_scale
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, norm
from bayesfit._sampling.coordinates import Unbounding
from bayesfit._sampling.normals import Normals

MATRIX_COPIES = 8
"""Of the covariance, that a sampler holds at once."""
WELL_INFORMED = 10.0
"""A coefficient whose curvature is this many times what its prior suggests needs no guess."""
PRECISION_PER_IQR = 0.5
"""A normal has 1.82 / IQR^2. This one is about twice as wide, to allow for heavier tails."""
JITTER = 1e-8
"""The share of its diagonal that makes a singular curvature positive definite."""
MOST_SHARPNESS = 2.0
"""How much narrower than its width a coordinate's first proposals may be, as at a kink."""
NEAR = 8.0
"""In sds. A coefficient's bound that is further from the mode is left as a wall."""
OFF_BOUND = 0.01
"""As a share of its size, by which an auxiliary parameter is moved off a bound."""


class Peak(NamedTuple):
    theta: FloatArray
    runs_away: BoolArray
    """Marks the parameters along which the density, with its Jacobian, was found never to fall."""


def find_peak(model: Model, mode: Estimate, seed: int) -> Peak:
    """The MAP, unless there is none or it has an auxiliary parameter on a bound.

    With the Jacobian, a proper density peaks inside its bounds. A funnel has no peak even so, and
    then a start of the search has to serve.
    """
    count, theta = model.n_coefficients, mode.best[0]
    nowhere = np.zeros(len(theta), bool)
    if not model.n_auxiliary or model.noise is not None:
        if not np.isfinite(theta).all():
            theta = model.transform.constrain(model.starts()[-1])
        elif model.noise is not None and model.noise.stated is not None and theta[-1] == 0:
            theta = np.append(theta[:-1], model.noise.stated.centre())
        return Peak(theta, nowhere)
    lower, upper = model.bounds()
    is_inside = np.all(((lower < mode.value[0]) & (mode.value[0] < upper))[count:])
    is_finite = np.isfinite(model.transform.unconstrain(theta)).all()  # not if cut points meet
    is_peak = mode.diagnostic.status == "converged" and mode.is_regular
    if is_inside and is_finite and is_peak:
        return Peak(theta, nowhere)

    peaks = (
        joint_newton.find_peaks(model, seed, jacobian=True) if joint_newton.applies(model) else []
    )
    if peaks:
        return Peak(model.transform.constrain(peaks[0].z), nowhere)
    if not mode.is_regular and mode.diagnostic.status == "undefined":
        # A climb would end at a pole, beside which all widths vanish.
        return Peak(model.transform.constrain(model.starts()[0]), nowhere)
    if model.regression is None:
        maximum = direct_search.first_maximum(model)
        z = maximum.z
    else:
        z, maximum = nested_search.highest(model, seed, jacobian=True)
    theta = model.transform.constrain(z)
    runs_away = model.transform.constrain(np.append(z[:count], maximum.limits)) != theta
    runs_away[:count] = False
    if runs_away.any() or not (maximum.run.converged or maximum.is_at_cliff):
        theta = model.transform.constrain(model.starts()[0])
    return Peak(theta, runs_away)


def target_about(model: Model, theta: FloatArray) -> Target:
    """The posterior, in coordinates that take off the bounds that are near the mode `theta`."""
    count = model.n_coefficients
    theta = _inside(model, theta)
    z = model.transform.unconstrain(theta)
    lower, upper = (bounds[:count] for bounds in model.bounds())
    if np.isfinite([lower, upper]).any():
        reach = NEAR * norm(first_factor(model, z))[:count]
        lower = np.where(z[:count] - lower < reach, lower, -np.inf)
        upper = np.where(upper - z[:count] < reach, upper, np.inf)
    columns = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    unbounding = Unbounding(columns, lower[columns], upper[columns])
    no_limits = np.outer([-np.inf, np.inf], np.ones(len(z)))
    target = Target(model, unbounding, model.widths(z), no_limits, caps=())
    caps = find_caps(model, theta, target.coordinates)
    return replace(target, caps=tuple(cap for cap in caps if not target.has_units[cap.coordinate]))


def normal_at(target: Target, theta: FloatArray) -> Normals:
    """In the target's coordinates. A log's or a logit's sd is at most 1."""
    model, unbounding = target.model, target.unbounding
    z = model.transform.unconstrain(_inside(model, theta))
    centre, factor = unbounding.new(z), first_factor(model, z)
    own = factor[unbounding.columns] / np.exp(unbounding.log_slopes(centre))[:, None]
    factor[unbounding.columns] = own / np.maximum(norm(own), 1)[:, None]
    return Normals.under(target.log_density(centre[None]), centre[None], factor[None])


def _inside(model: Model, theta: FloatArray) -> FloatArray:
    """A mode that is on a bound moves inside, a coefficient by about half of its sd."""
    lower, upper = model.bounds()
    is_on_bound = (theta <= lower) | (theta >= upper)
    if not is_on_bound.any():
        return theta
    count = model.n_coefficients
    steps = OFF_BOUND * abs(theta)
    if count:
        of_data = coefficient_scale(model.conditional(theta[count:]))
        steps[:count] = (of_data**2 + prior_precisions(model)) ** -0.5 / 2
    steps = np.minimum(steps, (upper - lower) / 2)
    return np.where(is_on_bound, np.clip(theta, lower + steps, upper - steps), theta)


def information_at(model: Model, z: FloatArray) -> FloatArray:
    check_size(
        MATRIX_COPIES * len(z) ** 2,
        f"A dense covariance of {len(z):,} coefficients, with its work space,",
        "Use fit.map or summary(posterior=False), or fewer columns.",
    )
    return model.information(z)


def first_factor(model: Model, z: FloatArray) -> FloatArray:
    """A square root of a first guess at the covariance of the model's own coordinates.

    It is the inverse of the information at z, mended where that misleads. The `guess` is each
    coordinate's precision by other means: a coefficient's from its prior's quartiles, and any
    other's from the step over which the density falls. If the mended matrix is not positive
    definite, the whole guess is added to it, and as a last resort only a diagonal is used.
    """
    information = information_at(model, z)
    count = model.n_coefficients
    curvature = np.diagonal(information)
    guess = np.zeros(len(z))
    if count:
        guess[:count] = prior_precisions(model)
    if len(guess) > count:
        widths = model.widths(z)
        guess[count:] = widths**-2
        # On a kink the curvature is far greater than the width suggests, and is cut back.
        too_sharp = np.sqrt(abs(curvature[count:])) * widths / MOST_SHARPNESS
        shrink = np.append(np.ones(count), 1 / np.maximum(too_sharp, 1))
        information = information * np.outer(shrink, shrink)
    # A kink, a bound or a heavy tail has no curvature to go by.
    lacking = np.where(curvature < WELL_INFORMED * guess, guess, 0)
    lacking[count:] = 0
    candidates = (
        information + np.diag(lacking),
        information + np.diag(guess + JITTER * curvature + np.finfo(float).tiny),
        np.diag(np.fmax(curvature, guess)),
    )
    for precision in candidates:
        factor = inverse_factor(precision).T
        if np.isfinite(factor).all():
            break
    return factor


def prior_spreads(model: Model) -> FloatArray:
    """Each parameter's interquartile range under its own proper prior, or else infinity."""
    spreads = np.full(model.parameters.size, np.inf)
    for positions, distribution in model.joint.terms:
        if distribution.is_independent and distribution.is_proper:
            spreads[positions] = (distribution.quantile(0.75) - distribution.quantile(0.25))[0]
    return spreads


def prior_precisions(model: Model) -> FloatArray:
    """For each coefficient, the precision of a normal that covers its independent prior."""
    return PRECISION_PER_IQR / prior_spreads(model)[: model.n_coefficients] ** 2
