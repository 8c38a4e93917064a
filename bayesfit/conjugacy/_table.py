"""The table itself: one function for each pair of likelihood function type and prior type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior, flag
from bayesfit._numeric import Array
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior


@dataclass(frozen=True, eq=False)
class ConjugateResult:
    """What a rule returns."""

    posterior: Posterior
    log_prior: Callable[[Array], Array] | None = None
    mode: Estimate | None = None


class Rule(NamedTuple):
    update: Callable[[Any, Any], ConjugateResult | None]
    posterior: type[Prior] | None


_RULES: dict[tuple[type[LikelihoodFunction], type[Prior]], Rule] = {}
Function = TypeVar("Function", bound=Callable[..., ConjugateResult | None])


def rule(
    function: type[LikelihoodFunction], *priors: type[Prior], gives: type[Prior] | None
) -> Callable[[Function], Function]:
    """Enter a function of (likelihood function, prior) in the table. It may return None to
    decline a case.
    """

    def enter(update: Function) -> Function:
        for prior in priors:
            if (function, prior) in _RULES:
                raise TypeError(f"{function.__name__} and {prior.__name__} already have a rule.")
            _RULES[function, prior] = Rule(update, gives)
        return update

    return enter


def has_rule(function: LikelihoodFunction, prior: Prior) -> bool:
    return (type(function), type(prior)) in _RULES


def closed_form(function: LikelihoodFunction, prior: Prior) -> ConjugateResult | None:
    found = _RULES.get((type(function), type(prior)))
    return found.update(function, prior) if found else None


def updated(
    function: LikelihoodFunction,
    distribution: ArrayDistribution,
    log_prior: Callable[[Array], Array],
    proper: Array | None = None,
    log_evidence: Callable[[], Array] | None = None,
) -> ConjugateResult:
    """The update to a posterior `distribution`, which exists for the groups that `proper` marks.

    By default the evidence is likelihood times prior over posterior, at the posterior's mode.
    """
    flags = () if proper is None else improper(~proper)
    if proper is not None and flags:
        distribution = distribution.map(lambda v: np.where(proper, np.transpose(v), np.nan).T)

    def evidence() -> Evidence:
        if log_evidence:
            return Evidence(np.where(True if proper is None else proper, log_evidence(), np.nan))
        point = distribution.mode()
        return Evidence(
            function.log_likelihood(point) + log_prior(point) - distribution.joint_logpdf(point)
        )

    return ConjugateResult(Posterior(distribution, evidence, flags), log_prior)


def improper(where: Array) -> tuple[Flag, ...]:
    message = (
        "The posterior is improper: the prior is not a distribution, and the data is too little "
        "or too even to make up for that. Use a proper prior."
    )
    return flag("improper_posterior", where, message, warn=True)


def mode_of(function: LikelihoodFunction, update: ConjugateResult) -> Estimate:
    """The MAP: the posterior's mode."""
    if update.mode:
        return update.mode
    posterior = update.posterior
    mode = np.broadcast_to(posterior.distribution.mode(), function.shape)
    level = np.isnan(mode).any(1)
    for known in posterior.flags:
        level[known.groups] = False
    message = "The posterior is level or U-shaped, so it has no single mode and there is no MAP."
    return Estimate(mode, flags=posterior.flags + flag("no_unique_mode", level, message, warn=True))


def table() -> pd.DataFrame:
    """The closed forms, as rows of (likelihood, prior, posterior).

    Examples
    --------
    >>> table().iloc[0].tolist()
    ['Bernoulli', 'Beta', 'Beta']
    """
    rows = [
        (form, prior.__name__, found.posterior.__name__)
        for likelihood in Likelihood._all()
        for form, kind in likelihood._forms.items()
        for (function, prior), found in _RULES.items()
        if function is kind and found.posterior
    ]
    return pd.DataFrame(rows, columns=["likelihood", "prior", "posterior"])
