"""Refusing a prior that does not go with its likelihood, with the mend."""

import numpy as np

from bayesfit import priors
from bayesfit._data.column import LARGEST
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import ModelError, listing
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.generalised import Generalised
from bayesfit._inference.inference import Inference
from bayesfit._model.model import Model
from bayesfit._numeric import Floats, quietly
from bayesfit.likelihoods import Likelihood
from bayesfit.optimize import Solver
from bayesfit.priors import Prior

_EXAMPLES: tuple[Prior, ...] = (
    priors.Beta(1, 1),
    priors.ByName({}),
    priors.Cauchy(scale=1),
    priors.Dirichlet(1),
    priors.ElasticNet(scale=1, sd=1),
    priors.Flat(),
    priors.Gamma(1, rate=1),
    priors.Gaussian(sd=1),
    priors.HalfCauchy(scale=1),
    priors.HalfNormal(sd=1),
    priors.HalfStudentT(1, scale=1),
    priors.InverseGamma(1, scale=1),
    priors.Jeffreys(),
    priors.Laplace(scale=1),
    priors.LogNormal(sd=1),
    priors.NormalInverseGamma(kappa=1, shape=1, scale=1),
    priors.NormalInverseWishart(kappa=1, df=1, scale=1),
    priors.StudentT(1, scale=1),
)
"""One of each kind, from which a message picks those that would fit."""


def _fits(prior: Prior, function: LikelihoodFunction) -> bool:
    if prior.is_jeffreys:
        return function.has_jeffreys_prior
    return prior.supports(function.parameters)


def check_pair(likelihood: Likelihood, prior: Prior, function: LikelihoodFunction) -> None:
    """The prior must be one for parameters of this kind."""
    if _fits(prior, function):
        return
    message = f"{prior!r} cannot be a prior for {listing(function.names)} of {likelihood!r}."
    regression = function.regression()
    has_known_noise = regression is not None and regression.has_gaussian_noise
    if has_known_noise and isinstance(prior, priors.NormalInverseGamma):
        message += " It has no noise variance to estimate while sd= or se= is given."
    if any(prior.lies_within(parameter.support) for parameter in function.parameters.declared):
        message += " If it is meant for one parameter, name that in priors.ByName."
    fitting = ", ".join(type(own).__name__ for own in _EXAMPLES if _fits(own, function))
    if isinstance(function, Generalised) and function.is_likelihood:
        message += " For a prior that needs no choices, use Weak()."
    raise ModelError(
        f"{message} The priors that fit are {fitting}, or Uniform or from_scipy within the "
        "parameter's range. "
        "A prior of your own declares that, as in support = parameters.POSITIVE."
    )


def check_multilevel(
    prior: Prior, function: LikelihoodFunction, solver: Solver | None, start: object
) -> None:
    """What a model with group terms, or a hierarchical prior, does not go with."""
    if not function.has_group_effects and not prior.is_hierarchical:
        return
    if solver is not None or start:
        raise ModelError(
            f"A multilevel model takes no {'start' if solver is None else 'solver'}=. Its "
            "likelihood is an integral over each group and no sum over the rows, and its search "
            "begins with a scan of the sds."
        )
    is_whole = prior.is_jeffreys or isinstance(prior, priors.NormalInverseGamma)
    if is_whole:
        raise ModelError(
            f"{prior!r} cannot be the prior of a model with group terms. Give the coefficients "
            "one such as Gaussian(sd=...), and name the noise or a group sd in priors.ByName."
        )


def check_model(inference: Inference) -> None:
    """Some priors serve only where there is a closed form."""
    model = inference.model
    if model.joint.is_hierarchical:
        inference.strata  # noqa: B018, which refuses what has no population
    if model.function.has_group_effects:
        from bayesfit._multilevel.coordinates import natural_of

        natural_of(model).etas  # noqa: B018, likewise for its correlations
    for _, distribution in model.joint.terms:
        is_partly_flat = distribution.is_uniform or distribution.is_flat_in_shift
        if (distribution.is_proper and not distribution.is_point) or is_partly_flat:
            continue
        if inference.solver is None and inference.is_direct:
            continue
        if distribution.is_point:
            raise ModelError(
                "A prior with an sd of 0, as tuning can give, serves only a dense "
                "LinearRegression with a known sd, and no solver."
            )
        raise ModelError(
            f"The density of {model.prior!r} has no finite integral. Such a prior serves only "
            "through a conjugate rule, and with no solver. Use a proper prior, or Flat()."
        )


def check_new_model(model: Model) -> None:
    """For a prior that has just been given. A saved fit keeps the one that it was saved with."""
    if model.regression is not None and "X" in model.likelihood.inputs:
        _check_prior_is_used(model)
        _check_spreads(model)
        _check_derivatives(model)
    if model.joint.terms and model.noise is not None and not model.noise.is_conjugate:
        _check_prior_spread(model.noise.stated)


@quietly
def _check_derivatives(model: Model) -> None:
    assert model.regression is not None
    model.regression.check_derivatives()


def _check_prior_is_used(model: Model) -> None:
    """A prior on the slopes of a model that has none would silently give the MLE."""
    assert model.regression is not None
    if not model.n_coefficients and model.prior.describes_slopes:
        raise ModelError(
            f"The model has only cut points, which {model.prior!r} would not touch. Use "
            "priors.Weak() or Flat()."
        )
    has_only_intercepts = model.regression.intercepts.all()
    if has_only_intercepts and not model.coefficient_prior.terms and model.prior.describes_slopes:
        raise ModelError(
            f"The model has only an intercept, which is flat unless it is named, so "
            f"{model.prior!r} would not touch it. Use priors.Weak() or Flat(), or name it, as in "
            "priors.ByName({'intercept': priors.Gaussian(sd=1)})."
        )


@quietly
def _check_spreads(model: Model) -> None:
    """The noise is in the units of y, and a slope in those of y over those of x."""
    if model.likelihood.noise_sd is not None:
        _check_spread("The noise sd", model.likelihood.noise_sd, LARGEST)
    for distribution in model.coefficient_prior.distributions:
        _check_prior_spread(distribution)


@quietly
def _check_prior_spread(distribution: ArrayDistribution | None) -> None:
    if distribution is None or (distribution.is_uniform and not distribution.is_proper):
        return
    lower, upper = distribution.quantile(np.array([0.25, 0.75])[:, None, None])
    _check_spread("The prior's spread", upper - lower, LARGEST**2)


def _check_spread(what: str, spread: Floats, limit: float) -> None:
    if np.any((spread > limit) | ((spread > 0) & (spread < 1 / limit))):
        raise ModelError(
            f"{what} must lie between {1 / limit:g} and {limit:g}. Change the data's units, or "
            "for no prior at all use priors.Flat()."
        )
