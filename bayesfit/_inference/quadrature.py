"""The posterior of one parameter, by adaptive Gauss quadrature of its density, and its peak."""

from dataclasses import replace

import numpy as np

from bayesfit._distributions.grid import Grid
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._inference import direct_search
from bayesfit._inference.posterior.existence import no_posterior
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.priors._density import has_finite_mass
from bayesfit.priors._joint_prior import JointPrior

PRIOR_LEVELS = np.array([0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999])
"""The prior's quantiles at which panels begin. The median is where a kink would be."""

Landmark = tuple[float, float]
"""The place and the width of what may be a peak."""


def posterior(task: Task) -> Posterior:
    mode = task.default_mode
    if mode.posterior is not None:
        return mode.posterior
    return _on_grid(task.model, task.model.transform.unconstrain(mode.best))


def peak(task: Task) -> Estimate | None:
    """The highest point of the whole grid, so a bound, a kink or a second mode is not missed."""
    model = task.model
    places = model.starts()[:1]
    if model.function.mle() is None:
        places = np.vstack([direct_search.first_maximum(model).z, places])
    found = _on_grid(model, places)
    if found.flags and np.any(model.is_improper):
        return None  # there can be a mode without a posterior, and a search finds it
    mode, flags = found.distribution.mode(), found.flags
    if np.isnan(mode).any() and not flags:
        message = "The posterior has no single highest point, so there is no MAP."
        flags = (Flag("no_unique_mode", message, warn=True),)
    diagnostic = replace(found.diagnostic, method="global scan")
    return Estimate(mode, flags=flags, diagnostic=diagnostic, posterior=found)


def _on_grid(model: Model, places: FloatArray) -> Posterior:
    """`places` are coordinates z, as rows, near which the density may peak."""

    def log_density(x: FloatArray) -> FloatArray:
        # A prior to a huge power serves only for the peak, which this keeps from round-off.
        return model.log_posterior(x[:, None, None])[:, 0] / max(model.joint.power, 1)

    found = np.array([_landmark(model, z) for z in places]).reshape(-1, 2)
    known = known_landmarks(model)[:, 0].T
    grid = Grid.of(log_density, limits_of(model), [*found, *known])
    if not has_finite_mass(grid):
        message = "The posterior is improper: its density has no finite integral."
        return no_posterior(model, Flag("improper_posterior", message))
    evidence = Evidence(grid.log_normaliser)
    return Posterior(grid, lambda: evidence, diagnostic=Diagnostic("quadrature", "converged"))


def _landmark(model: Model, z: FloatArray) -> Landmark:
    if model.n_coefficients:
        width = model.information(z)[0] ** -0.5
    else:
        width = direct_search.widths_beside_edge(model, z)
    place, beside = model.transform.constrain(np.array([z, z + width]))[:, 0]
    return place, beside - place


def limits_of(model: Model) -> tuple[float, float]:
    """The range that its support and its prior leave the parameter."""
    lower, upper = model.bounds()
    return lower.item(), upper.item()


def known_landmarks(model: Model) -> FloatArray:
    """By group, the places and widths of the MLE if it has a formula, and of prior quantiles."""
    landmarks = prior_landmarks(model.joint, len(model.function.n))
    mle = model.function.mle()
    if mle is None:
        return landmarks
    return np.concatenate([np.broadcast_arrays(mle.value, mle.se), landmarks], axis=-1)


def prior_landmarks(prior: JointPrior, n_groups: int) -> FloatArray:
    """Of one parameter: a table of places and one of widths, each with a row for each group."""
    if not prior.terms:
        return np.empty((2, n_groups, 0))
    quantiles = prior.distributions[0].quantile(PRIOR_LEVELS[:, None, None])[..., 0].T
    places = np.broadcast_to(quantiles, (n_groups, len(PRIOR_LEVELS)))
    return np.array([places, np.gradient(places, axis=1)])
