"""Markov chains for any posterior: independence Metropolis, or else Hamiltonian Monte Carlo."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesfit._distributions.wishart import inverse_factor
from bayesfit._functions.results import Evidence, Flag, Posterior
from bayesfit._inference import direct_search, nested_search
from bayesfit._inference.draws import evidence_from_draws, sampled_posterior
from bayesfit._inference.targets import Target, WithoutNoise
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit._sampling.hamiltonian import Chains

WELL_INFORMED = 10.0
"""A coefficient whose curvature is this many times what its prior suggests needs no guess."""
PRECISION_PER_IQR = 0.5
"""A normal has 1.82 / IQR^2. This one is about twice as wide, to allow for heavier tails."""
JITTER = 1e-8
"""The share of its diagonal that makes a singular curvature positive definite."""
MOST_SHARPNESS = 2.0
"""How much narrower than its width a coordinate's first proposals may be, as at a kink."""


def posterior(task: Task) -> Posterior:
    """All the parameters are sampled together, in unbounded coordinates."""
    model, mode = task.model, task.default_mode
    if not model.n_auxiliary:
        return _sample(Target(model, model.transform.unconstrain(mode.best[0])), task.rng)
    # The MAP may be on a bound. With the Jacobian, a proper density peaks inside.
    if model.regression is not None:
        z, _ = nested_search.highest(model, task.seed, jacobian=True)
        return _sample(Target(model, z), task.rng)
    local_maxima = direct_search.local_maxima(model, jacobian=True)
    found = _sample(Target(model, local_maxima[0].z), task.rng)
    if len(local_maxima) == 1:
        return found
    message = (
        "The posterior has several modes of like height, and the draws may cover only one. If "
        "parameters can swap roles, declare them ORDERED."
    )
    return replace(found, flags=(*found.flags, Flag("local_mode", message, warn=True)))


def posterior_without_noise(task: Task) -> Posterior:
    """The coefficients are sampled with the noise integrated out, and then the noise given them."""
    return _sample(WithoutNoise.at(task.model, task.default_mode.best[0]), task.rng)


def _sample(target: Target, rng: np.random.Generator) -> Posterior:
    factor = _first_factor(target)
    chains = Chains(target.log_density, target.gradient, target.mode, factor, _origin(target), rng)
    chains.warm_up(target.gradient_cost)
    coordinates = []

    def states() -> Iterator[FloatArray]:
        for points in chains.states():
            coordinates.append(points)
            yield target.parameters(points, rng)

    def evidence(_: FloatArray) -> Evidence:
        return evidence_from_draws(target.log_density, np.stack(coordinates, axis=1), rng)

    work = chains.evaluations(target.gradient_cost) * _work(target.model)
    return sampled_posterior(states(), chains.method, work, evidence)


def _origin(target: Target) -> FloatArray:
    """Where heavy tails radiate from: for coefficients, the centre of the prior or of the data."""
    model = target.model
    if model.regression is None or not model.function.is_log_concave:
        return target.mode
    auxiliary = target.mode[model.n_coefficients :]
    return np.append(target.conditional.start, auxiliary)


def _first_factor(target: Target) -> FloatArray:
    """A square root of a first guess at the posterior's covariance, which warm-up improves.

    It is the inverse of the information at the mode, mended where that misleads. The `guess` is
    each coordinate's precision by other means: a coefficient's from its prior's quartiles, and any
    other's from the step over which the density falls. If the mended matrix is not positive
    definite, the whole guess is added to it, and as a last resort only a diagonal is used.
    """
    model, information = target.model, target.information()
    count = model.n_coefficients
    curvature = np.diagonal(information)
    guess = np.zeros(len(target.mode))
    if count:
        guess[:count] = _prior_precisions(model)
    if len(guess) > count:
        guess[count:] = target.widths**-2
        # On a kink the curvature is far greater than the width suggests, and is cut back.
        too_sharp = np.sqrt(abs(curvature[count:])) * target.widths / MOST_SHARPNESS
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


def _prior_precisions(model: Model) -> FloatArray:
    """For each coefficient, the precision of a normal that covers its independent prior."""
    precisions = np.zeros(model.n_coefficients)
    for positions, distribution in model.coefficient_prior.terms:
        if distribution.is_independent:
            interquartile = distribution.quantile(0.75) - distribution.quantile(0.25)
            precisions[positions] = PRECISION_PER_IQR / interquartile[0] ** 2
    return precisions


def _work(model: Model) -> float:
    """Of one evaluation. Jeffreys' prior needs the whole information matrix each time."""
    if model.joint.jeffreys and model.generalised is not None:
        return model.function.work + model.generalised.cost().n_rows * model.n_coefficients**2
    return model.function.work
