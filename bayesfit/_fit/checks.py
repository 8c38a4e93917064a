"""Refusing calls that make no sense, with the mend."""

from collections.abc import Mapping
from typing import Any

from bayesfit import priors
from bayesfit._data.schema import Schema
from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import ModelError, show
from bayesfit.families import Family
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior

ALWAYS_TAKEN = ("y", "frequency", "by", "folds")
_TAKEN_BY = {
    "X": "the likelihoods whose names end in Regression, FromLogDensity and FromLoss",
    "trials": "Binomial, LogisticRegression",
    "exposure": "NegativeBinomialRegression, Poisson, PoissonRegression",
    "censored": "Exponential, Geometric, LogNormalRegression, WeibullRegression, from_scipy",
    "se": "Gaussian, LinearRegression and NonlinearRegression. It gives each row's noise, so they "
    "must have no sd=, and a Gaussian no mean=",
}


def check_kind(value: Any, kind: type, role: str, example: str) -> None:
    """An argument must be an instance of `kind`."""
    if isinstance(value, type) and issubclass(value, kind):
        raise ModelError(
            f"The {role} must be an instance: write {value.__name__}(...), with brackets."
        )
    if isinstance(value, kind):
        return
    if isinstance(value, Family) and kind is Likelihood:
        raise ModelError(f"{value!r} is a family. Write likelihoods.Regression({value!r}).")
    raise ModelError(f"The {role} must be one such as {example}, not {show(value)}.")


def check_inputs(likelihood: Likelihood, inputs: Mapping[str, Any], schema: Schema) -> None:
    """The likelihood must take each input that is given."""
    if schema.missing not in ("raise", "drop"):
        raise ModelError(f"missing must be 'raise' or 'drop', not {show(schema.missing)}.")
    taken = (*ALWAYS_TAKEN, *likelihood.inputs)
    for role, value in inputs.items():
        if value is not None and role not in taken:
            raise ModelError(f"{likelihood!r} takes no {role}=. That is for {_takers(role)}.")
    if schema.design and "X" not in taken:
        raise ModelError(
            f"{likelihood!r} is not a regression, so it takes y= and by=, not a formula."
        )


def _takers(role: str) -> str:
    if role in ("X", "se"):
        return _TAKEN_BY[role]
    return f"{_TAKEN_BY[role]}, or a class of your own with inputs = ({role!r},)"


def check_required(likelihood: Likelihood, inputs: Mapping[str, Any], schema: Schema) -> None:
    """A first fit must be given each input that the likelihood needs. An update remembers them."""
    from_formula = ("y", "X") if schema.design else ()
    for role in ("y", *likelihood.required):
        if inputs[role] is None and role not in from_formula:
            raise ModelError(
                f"{likelihood!r} needs {role}=: values, or a column's name beside data=."
            )


def prior_for(likelihood: Likelihood, prior: Any) -> Prior:
    """The user's prior, checked to be one. A penalty is set against this likelihood's noise."""
    if not isinstance(prior, Prior):
        raise ModelError(_why_no_prior(prior))
    return prior.for_noise(*likelihood.penalty_terms())


def _why_no_prior(given: Any) -> str:
    if isinstance(given, type) and issubclass(given, Prior):
        return (
            f"The prior must be an instance: write {given.__name__}(...), with brackets. To learn "
            "its values from the data, pass the class to bayesfit.tune."
        )
    name = type(given).__name__
    if isinstance(given, Likelihood) and name in priors.__all__:
        return f"{given!r} is a likelihood. For the prior, use priors.{name}(...)."
    if isinstance(given, Distribution):
        return "Only a closed-form posterior can be a prior. To add data to a fit, use update."
    is_from_scipy = type(given).__module__.startswith("scipy.stats")
    example = "priors.from_scipy(...)" if is_from_scipy else "priors.Beta(2, 2), or priors.Flat()"
    return (
        f"The second argument is the prior, which is required: one such as {example}, not "
        f"{show(given)}."
    )
