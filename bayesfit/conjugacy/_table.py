"""The table itself: one function for each pair of a likelihood and a prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bayesfit import likelihoods
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior, flag
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.priors import Flat, Prior


@dataclass(frozen=True, eq=False)
class ConjugateResult:
    """What a rule returns. Without a `mode`, the MAP is that of the posterior's distribution."""

    posterior: Posterior
    mode: Estimate | None = None


Update = Callable[[Any, Model], ConjugateResult | None]
"""From a model's likelihood function, and the model, to the result. None declines the case."""
AnUpdate = TypeVar("AnUpdate", bound=Update)


class Rule(NamedTuple):
    update: Update
    posterior: type[Prior] | None
    """The class under which `table` lists it, if it does."""


_RULES: dict[tuple[type, type[Prior]], Rule] = {}
"""By a likelihood's class, or that of a likelihood function that several share, and a prior's."""


def enter(kind: type, prior: type[Prior], rule: Rule) -> None:
    _RULES[kind, prior] = rule
    _look_up.cache_clear()


def closed_form(
    kind: type, *priors: type[Prior], gives: type[Prior] | None
) -> Callable[[AnUpdate], AnUpdate]:
    """Enter a function in the table, for a kind of likelihood function and each of the priors."""

    def decorate(update: AnUpdate) -> AnUpdate:
        for prior in priors:
            enter(kind, prior, Rule(update, gives))
        return update

    return decorate


def _lineage(kind: type) -> tuple[type, ...]:
    """A class and its ancestors, as far up as they have its density."""
    lineage = []
    for ancestor in kind.__mro__:
        lineage.append(ancestor)
        if {"logpdf", "distribution"} & set(vars(ancestor)):
            break
    return tuple(lineage)


def find_rule(model: Model) -> Rule | None:
    """A subclass has its parent's rules, unless it has one of its own. None is in a noise sd."""
    if model.joint.power != 1 or model.function.reports_sd:
        return None
    prior = Flat if model.joint.is_flat else type(model.prior)
    classes: tuple[type, ...] = type(model.likelihood), type(model.function), prior
    return _look_up(*classes)


@lru_cache
def _look_up(likelihood: type, function: type, prior: type) -> Rule | None:
    for own_prior in _lineage(prior):
        for kind in (*_lineage(likelihood), function):
            if (kind, own_prior) in _RULES:
                return _RULES[kind, own_prior]
    return None


def solve(model: Model) -> ConjugateResult | None:
    """The closed form for all the model's groups, if it has one."""
    rule = find_rule(model)
    return None if rule is None else rule.update(model.function, model)


def updated(
    model: Model,
    distribution: ArrayDistribution,
    proper: BoolArray | None = None,
    log_evidence: Callable[[], FloatArray] | None = None,
) -> ConjugateResult:
    """The update to a posterior `distribution`, which exists for the groups that `proper` marks.

    By Bayes' rule the evidence is likelihood times prior over posterior, at any point. By default
    that point is the posterior's mode.
    """
    flags = () if proper is None else improper(~proper)
    if proper is not None and flags:
        distribution = distribution.map(lambda v: np.where(proper, np.transpose(v), np.nan).T)

    def evidence() -> Evidence:
        if log_evidence is None:
            point = distribution.mode()
            return Evidence(model.log_posterior(point) - distribution.joint_logpdf(point))
        value = log_evidence()
        return Evidence(value if proper is None else np.where(proper, value, np.nan))

    return ConjugateResult(Posterior(distribution, evidence, flags))


def improper(where: BoolArray) -> tuple[Flag, ...]:
    message = (
        "The posterior is improper: the prior is not a distribution, and the data is too little "
        "or too even to make up for that. Use a proper prior."
    )
    return flag("improper_posterior", where, message, warn=True)


def mode_of(model: Model, result: ConjugateResult) -> Estimate:
    """The MAP: the posterior's mode."""
    if result.mode is not None:
        return result.mode
    posterior = result.posterior
    mode = np.broadcast_to(posterior.distribution.mode(), model.function.shape)
    level = np.any(np.isnan(mode), axis=1)
    for explained in posterior.flags:
        level[explained.groups] = False
    message = "The posterior is level or U-shaped, so it has no single mode and there is no MAP."
    return Estimate(mode, flags=posterior.flags + flag("no_unique_mode", level, message, warn=True))


def table() -> pd.DataFrame:
    """The built-in closed forms.

    Returns
    -------
    DataFrame
        A row for each pair, with the columns `likelihood`, `prior` and `posterior`.

    Examples
    --------
    >>> table().iloc[0].tolist()
    ['Bernoulli', 'Beta', 'Beta']
    """
    rows = [
        (form, prior.__name__, rule.posterior.__name__)
        for likelihood in likelihoods.BUILT_IN
        for form, kind in likelihood.forms.items()
        for (function, prior), rule in _RULES.items()
        if function is kind and rule.posterior is not None
    ]
    return pd.DataFrame(rows, columns=["likelihood", "prior", "posterior"])
