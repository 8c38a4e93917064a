"""Refusing calls that make no sense, with the mend."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesfit import priors
from bayesfit._data.column import LARGEST
from bayesfit._data.schema import Schema
from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.analysis import Analysis
from bayesfit._functions.base import LikelihoodFunction
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior
from bayesfit.priors._base import ProperPrior


def check_kind(value: Any, kind: type, role: str, example: str) -> None:
    if isinstance(value, type) and issubclass(value, kind):
        raise ModelError(
            f"The {role} must be an instance: write {value.__name__}(...), with brackets."
        )
    if not isinstance(value, kind):
        raise ModelError(f"The {role} must be one such as {example}, not {show(value)}.")


def check_inputs(
    likelihood: Likelihood, inputs: Mapping[str, Any], schema: Schema, first: bool
) -> None:
    if schema.missing not in ("raise", "drop"):
        raise ModelError(f"missing must be 'raise' or 'drop', not {show(schema.missing)}.")
    for role, value in inputs.items():
        if value is not None and role not in (
            "y",
            "frequency",
            "by",
            "folds",
            *likelihood.inputs,
        ):
            takers = [
                kind.__name__
                for kind in Likelihood._all()
                if role in kind.inputs and kind.__name__[0] != "_"
            ]
            raise ModelError(f"{likelihood!r} takes no {role}=. That is for {', '.join(takers)}.")
    if schema.design and "X" not in likelihood.inputs:
        raise ModelError(
            f"{likelihood!r} is not a regression, so it takes y= and by=, not a formula."
        )
    for role in ("y", *likelihood.required) if first else ():
        if inputs[role] is None and not (schema.design and role in ("y", "X")):
            raise ModelError(
                f"{likelihood!r} needs {role}=: values, or a column's name beside data=."
            )


def _fitting(function: LikelihoodFunction) -> str:
    kinds = [getattr(priors, name) for name in priors.__all__ if name[0].isupper()]
    return ", ".join(
        kind.__name__
        for kind in kinds
        if kind is not Prior and object.__new__(kind).supports(function)
    )


def prior_for(likelihood: Likelihood, prior: Any) -> Prior:
    """The user's prior, checked to be one. A penalty is set against this likelihood's noise."""
    if isinstance(prior, type) and issubclass(prior, Prior):
        raise ModelError(
            f"The prior must be an instance: write {prior.__name__}(...), with brackets. To learn "
            "its values from the data, pass the class to bayesfit.tune."
        )
    if isinstance(prior, Likelihood) and (name := type(prior).__name__) in priors.__all__:
        raise ModelError(f"{prior!r} is a likelihood. For the prior, use priors.{name}(...).")
    if isinstance(prior, Distribution) and not isinstance(prior, Prior):
        raise ModelError(
            "Only a closed-form posterior can be a prior. To add data to a fit, use update."
        )
    if not isinstance(prior, Prior):
        from_scipy = type(prior).__module__.startswith("scipy.stats")
        example = "priors.from_scipy(...)" if from_scipy else "priors.Beta(2, 2), or priors.Flat()"
        raise ModelError(
            f"The second argument is the prior, which is required: one such as {example}, not "
            f"{show(prior)}."
        )
    return prior._for_noise(*likelihood._penalty_terms())


def check_new_model(analysis: Analysis) -> None:
    """For a prior that has just been given. A saved fit keeps the one that it was saved with."""
    if analysis.regression is analysis.function:
        _check_prior_is_used(analysis)
        _check_spreads(analysis)


def _check_spreads(analysis: Analysis) -> None:
    """The noise is in the units of y, and a slope in those of y over those of x."""
    function = analysis.regression
    assert function is not None
    spreads = [("The noise sd", function.sd or 1.0, LARGEST)]
    for _, distribution in analysis.terms.terms:
        lower, upper = distribution.quantile(np.array([0.25, 0.75])[:, None, None])
        spreads.append(("The prior's spread", upper - lower, LARGEST**2))
    for what, spread, limit in spreads:
        if np.any((spread > limit) | ((spread > 0) & (spread < 1 / limit))):
            raise ModelError(
                f"{what} must lie between {1 / limit:g} and {limit:g}. Change the data's units, "
                "or for no prior at all use priors.Flat()."
            )


def _check_prior_is_used(analysis: Analysis) -> None:
    """A prior on the slopes of a model that has none would silently give the MLE."""
    function, prior = analysis.regression, analysis.prior
    if function is None or not function.intercepts.all() or analysis.terms.terms:
        return
    if prior._describes_slopes:
        raise ModelError(
            f"The model has only an intercept, which is flat unless it is named, so {prior!r} "
            "would not touch it. Use priors.Flat(), or name it, as in "
            "priors.ByName({'intercept': priors.Gaussian(sd=1)})."
        )


def check_pair(likelihood: Likelihood, analysis: Analysis) -> None:
    function, prior = analysis.function, analysis.prior
    if not prior.supports(function):
        noise = " It has no noise variance to estimate while sd= is given." * (
            isinstance(prior, priors.NormalInverseGamma)
            and function.support == "real"
            and hasattr(likelihood, "sd")
            and not hasattr(likelihood, "function")
        )
        raise ModelError(
            f"{prior!r} cannot be a prior for {listing(function.names)} of {likelihood!r}.{noise} "
            f"The priors that fit are {_fitting(function)}, or from_scipy with a matching support."
        )
    if prior._is_point and (analysis.solver or not analysis.is_direct):
        raise ModelError(
            "A prior with an sd of 0, as tuning can give, serves only a dense LinearRegression "
            "with a known sd, and no solver."
        )
    # Line the prior up with the parameters now, so that a mismatch is raised by the call at fault.
    if analysis.regression is not None:
        analysis.terms  # noqa: B018
    elif isinstance(prior, ProperPrior):
        analysis.update or prior._for_groups(function.labels.groups)
