"""Refusing calls that make no sense, with the mend."""

from collections.abc import Mapping
from typing import Any

from bayesfit import priors
from bayesfit._data.schema import Schema
from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.analysis import Analysis
from bayesfit._kernels.base import Kernel
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior
from bayesfit.priors._base import Family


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
            *likelihood._accepts,
        ):
            takers = [
                kind.__name__
                for kind in Likelihood._all()
                if role in kind._accepts and kind.__name__[0] != "_"
            ]
            raise ModelError(f"{likelihood!r} takes no {role}=. That is for {', '.join(takers)}.")
    if schema.design and "X" not in likelihood._accepts:
        raise ModelError(
            f"{likelihood!r} is not a regression, so it takes y= and by=, not a formula."
        )
    for role in ("y", *likelihood._requires) if first else ():
        if inputs[role] is None and not (schema.design and role in ("y", "X")):
            raise ModelError(
                f"{likelihood!r} needs {role}=: values, or a column's name beside data=."
            )


def _fitting(kernel: Kernel) -> str:
    kinds = [getattr(priors, name) for name in priors.__all__ if name[0].isupper()]
    return ", ".join(
        kind.__name__ for kind in kinds if kind is not Prior and object.__new__(kind)._suits(kernel)
    )


def check_pair(likelihood: Likelihood, analysis: Analysis) -> None:
    kernel, prior = analysis.kernel, analysis.prior
    if not isinstance(prior, Prior):
        if hasattr(prior, "interval") and hasattr(prior, "marginal"):
            raise ModelError(
                "Only a closed-form posterior can be a prior. To add data to a fit, use update."
            )
        hint = (
            "priors.from_scipy(...)"
            if hasattr(prior, "ppf")
            else "priors.Beta(2, 2) or priors.Flat()"
        )
        check_kind(prior, Prior, "prior", hint)
    if not prior._suits(kernel):
        noise = " It has no noise variance to estimate while sd= is given." * (
            isinstance(prior, priors.NormalInverseGamma)
            and kernel.domain == "real"
            and hasattr(likelihood, "sd")
            and not hasattr(likelihood, "function")
        )
        raise ModelError(
            f"{prior!r} cannot be a prior for {listing(kernel.names)} of {likelihood!r}.{noise} "
            f"The priors that fit are {_fitting(kernel)}, or from_scipy with a matching support."
        )
    if prior._is_point and (analysis.solver or not analysis.is_direct):
        raise ModelError(
            "A prior with an sd of 0, as tuning can give, serves only a dense LinearRegression "
            "with a known sd, and no solver."
        )
    # Line the prior up with the parameters now, so that a mismatch is raised by the call at fault.
    if analysis.regression is not None:
        analysis.terms  # noqa: B018
    elif isinstance(prior, Family):
        analysis.update or prior._for_groups(kernel.labels.groups)
