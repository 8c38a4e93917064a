"""Rules that a user states with public classes alone. Each is checked against Bayes' rule."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Stack
from bayesfit._errors import ModelError, show
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.conjugacy._table import ConjugateResult, Rule, enter, updated
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior

UserRule = TypeVar("UserRule", bound=Callable[..., Prior])

CHECKED_LEVELS = np.array([0.5, 0.1, 0.3, 0.7, 0.9])
"""The quantiles of a posterior of one parameter at which a rule is checked."""
MOST_DISAGREEMENT = 1e-6
"""Between the log evidences at those points, beyond the round-off of their size."""
ROUND_OFF = 1e-11
"""Relative, in a log likelihood that sums many rows."""
PAST_BOUND = 1e-4
"""As a share of the posterior's spread. A bound that is off by less leaves out next to no mass."""


def rule(likelihood: type[Likelihood], prior: type[Prior]) -> Callable[[UserRule], UserRule]:
    """Add a closed form for a pair, as a decorator. `table()` lists only the built-in ones.

    The function takes `(likelihood, prior, data)` for one group, and returns the posterior as a
    prior. `data.n` is the number of rows. For your own likelihood, `data.y` holds the responses,
    and each of its inputs is there by name. The built-in ones keep only totals:

    | Likelihood | Beside `data.n` |
    |---|---|
    | Bernoulli, Binomial, Geometric, NegativeBinomial | `successes`, `failures` |
    | Poisson, Exponential | `events`, `exposure` |
    | Categorical, Multinomial | `counts`, by category |
    | Gaussian, LogNormal | `mean`, and `squares` about it |

    A rule whose posterior is not proportional to likelihood times prior raises a `ModelError`.

    Parameters
    ----------
    likelihood, prior
        The two classes. Their subclasses get the rule too. It replaces any that the pair had.

    Returns
    -------
    decorator

    Examples
    --------
    >>> import bayesfit as bf
    >>> class Haldane(bf.priors.Prior):
    ...     support = bf.parameters.UNIT
    ...     def logpdf(self, p):
    ...         return -np.log(p * (1 - p))
    >>> @rule(bf.likelihoods.Bernoulli, Haldane)
    ... def haldane(likelihood, prior, data):
    ...     return bf.priors.Beta(data.successes, data.failures)
    >>> bf.fit(bf.likelihoods.Bernoulli(), Haldane(), [1, 1, 1, 0, 0]).posterior
    Beta(a=3, b=2)
    """
    for kind, base in ((likelihood, Likelihood), (prior, Prior)):
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise ModelError(
                "rule takes two classes, without brackets and the likelihood first, as in "
                f"rule(Pareto, priors.Gamma), not {show(kind)}."
            )

    def decorate(function: UserRule) -> UserRule:
        enter(likelihood, prior, Rule(partial(_update, function), posterior=None))
        return function

    return decorate


def _update(
    user_rule: Callable[..., Prior], function: LikelihoodFunction, model: Model
) -> ConjugateResult | None:
    posteriors, log_evidences = [], []
    for g, part in enumerate(function.split()):
        own = replace(model, function=part, joint=model.joint.group(g))
        data = SimpleNamespace(n=float(part.n[0]), **part.summary())
        stated = user_rule(model.likelihood, model.prior.of_group(function.groups, g), data)
        posteriors.append(_as_distribution(stated, own))
        log_evidences.append(_checked_log_evidence(posteriors[-1], own))
    if not posteriors:
        return None
    return updated(model, _stacked(posteriors), log_evidence=lambda: np.array(log_evidences))


def _as_distribution(posterior: Any, model: Model) -> ArrayDistribution:
    """The one distribution, of all the parameters, that a rule's result stands for."""
    if isinstance(posterior, Prior) and posterior.supports(model.parameters):
        joint = posterior.bind(model.parameters, None)
        if joint.terms and np.array_equal(joint.terms[0].positions, np.arange(joint.size)):
            return joint.terms[0].distribution
        if joint.scaled_by is not None and joint.size == 2:
            return posterior.for_groups(None)
    raise ModelError(
        f"The rule for {model.likelihood!r} must return one prior for all its parameters, such as "
        f"priors.Gamma(...), not {show(posterior)}."
    )


def _checked_log_evidence(posterior: ArrayDistribution, model: Model) -> float:
    """Likelihood times prior over posterior, which must be the same at every point."""
    points: FloatArray
    if posterior.shape[1] == 1:
        points = posterior.quantile(CHECKED_LEVELS[:, None, None])
    else:
        points = posterior.sample(np.random.default_rng(0), len(CHECKED_LEVELS))
    # A quantile that has been rounded onto a bound, where the density is infinite, says nothing.
    densities = posterior.joint_logpdf(points)[:, 0]
    usable = np.isfinite(densities)
    values = model.log_posterior(points[usable])[:, 0] - densities[usable]
    if not usable.any():
        return np.nan
    if not np.isfinite(values).any():
        raise ModelError(
            f"Under {model.likelihood!r} the data is impossible wherever the rule puts the "
            "posterior. Either some row is impossible, or the rule is wrong."
        )
    is_level = np.ptp(values) <= MOST_DISAGREEMENT + ROUND_OFF * abs(values).max()
    if not is_level or _leaves_out_mass(posterior, model, points):
        raise ModelError(
            f"The rule for {model.likelihood!r} and {model.prior!r} is wrong: its posterior is not "
            "proportional to the likelihood times the prior."
        )
    return float(values[0])


def _leaves_out_mass(posterior: ArrayDistribution, model: Model, inside: FloatArray) -> bool:
    """Whether likelihood times prior is above zero just past a bound of the stated posterior."""
    if posterior.shape[1] > 1:  # such a prior has the support of its parameters
        return False
    lower, upper = (np.ravel(bound)[0] for bound in posterior.support())
    step = PAST_BOUND * np.ptp(inside)
    beyond = np.array([lower - step, upper + step])
    support = model.parameters.declared[0].support
    is_allowed = (support.lower < beyond) & (beyond < support.upper)
    beyond = beyond[is_allowed & (beyond != [lower, upper])]  # a tiny step can be lost in rounding
    if not len(beyond):
        return False
    return bool(np.isfinite(model.log_posterior(beyond[:, None, None])).any())


def _stacked(posteriors: list[ArrayDistribution]) -> ArrayDistribution:
    """The groups' posteriors as one distribution: of their own kind, if their fields are arrays."""
    first = posteriors[0]
    if len(posteriors) == 1:
        return first
    are_alike = all(type(own) is type(first) for own in posteriors)
    if not are_alike or not all(np.ndim(field) >= 2 for field in first.parameters.values()):
        return Stack(posteriors, -2)
    fields = {
        name: np.concatenate([own.parameters[name] for own in posteriors])
        for name in first.parameters
    }
    return replace(first, **fields)
