"""What a fit's prior, likelihood and posterior say of one parameter, ready to be drawn."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.density import bulk, has_density
from bayesfit._drawing.likelihood import Curve, LikelihoodCurve, likelihood_of
from bayesfit._drawing.marginals import (
    marginal_posterior,
    prior_of,
)
from bayesfit._drawing.peaks import why_map_differs_in
from bayesfit._drawing.subject import declared_at, group_number, one_group, position_of, unpooled
from bayesfit._estimation.estimation import Estimation
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray

LIKELIHOOD_REACH = 3
"""The likelihood's range, in standard errors each side of the MLE. It is 1% of its peak there."""
PRIOR_TAIL = 0.01
"""The prior's mass left out on each side. Its tails matter less than the posterior's."""
NARROW = 2
"""A prior or a likelihood is narrow if its range is less than this many times the posterior's."""
MAX_WIDENING_FOR_NARROW = 25
"""How many times wider the window may grow for a narrow curve far off, which shows a conflict."""
MAX_WIDENING_FOR_WIDE = 6
"""The same for a wide curve, which would add little but a flat line."""


@dataclass(frozen=True, eq=False)
class Belief:
    name: Hashable
    prior: ArrayDistribution | None
    """None if it is improper or a single point. Likewise the posterior."""
    posterior: ArrayDistribution | None
    mle: float
    se: float
    map: float
    support: tuple[float, float]
    """The values that the parameter can take under any prior."""
    bounds: tuple[float, float]
    """Those that it can take under this one."""
    likelihood: LikelihoodCurve | None
    """None if the data says nothing of the parameter by itself."""
    improper_shape: Curve
    """An improper prior's density, over its value in the middle of the points."""
    why_map_differs: str | None
    """From the peak of `posterior`, in words. None if the two must agree."""
    vanishes_at_zero: bool = False
    """Whether the prior of an sd is zero at zero, which smoothed draws must be told."""


def belief_of(estimation: Estimation, parameter: Hashable | None, group: Hashable | None) -> Belief:
    """Under `priors.Hierarchical` the prior is the population, and the likelihood the group's."""
    if estimation.prior.is_hierarchical:  # alone, the group would lose its population
        g = group_number(estimation, group)
        alone = unpooled(estimation, g)
    else:
        g = 0
        estimation = alone = one_group(estimation, group)
    j = position_of(estimation, parameter)
    posterior = marginal_posterior(estimation, j, g)
    prior = prior_of(estimation, j, g)
    if prior is not None and not has_density(prior):
        prior = None
    estimation.warn(posterior=False)
    table = estimation.table(0.95, "equal-tailed", posterior=False)
    mle, se, map_estimate = table.to_numpy().reshape(*estimation.model.function.shape, -1)[g, j]

    declared, _ = declared_at(estimation.model, j)
    lower, upper = (ends[j] for ends in estimation.model.bounds())
    # The groups of a population share their noise, of which one group's likelihood says little.
    is_shared = declared.auxiliary and prior is None and alone.n < estimation.n
    has_likelihood = alone.n and not is_shared
    return Belief(
        name=estimation.model.function.names[j],
        prior=prior,
        posterior=posterior,
        mle=mle,
        se=se,
        map=map_estimate,
        support=(declared.support.lower, declared.support.upper),
        bounds=(lower, upper),
        likelihood=likelihood_of(alone, j) if has_likelihood else None,
        improper_shape=partial(_improper_shape, alone.model, j),
        why_map_differs=why_map_differs_in(estimation, j),
    )


def widened(
    window: FloatArray,
    priors: Sequence[ArrayDistribution | None],
    mle: float,
    se: float,
    prior_tail: float = PRIOR_TAIL,
) -> FloatArray:
    """A posterior's window, widened for the MLE, the likelihood and the priors if they fit."""
    focus_width = np.ptp(window)
    ranges = [np.array([mle]), mle + LIKELIHOOD_REACH * se * np.array([-1, 1])]
    ranges += [bulk(prior, prior_tail) for prior in priors if prior is not None]
    for wanted in ranges:
        if not np.isfinite(wanted).all():
            continue
        is_narrow = np.ptp(wanted) < NARROW * focus_width
        max_widening = MAX_WIDENING_FOR_NARROW if is_narrow else MAX_WIDENING_FOR_WIDE
        wider = np.array([min(*window, *wanted), max(*window, *wanted)])
        if np.ptp(wider) < max_widening * focus_width:
            window = wider
    return window


def _improper_shape(model: Model, j: int, x: FloatArray) -> FloatArray:
    """For a regression, or for one of several parameters, a line within its bounds stands in."""
    if model.parameters.size > 1 or model.regression is not None:
        lower, upper = model.bounds()
        return np.where((lower[j] <= x) & (x <= upper[j]), 1.0, 0.0)
    points = x[:, None, None]
    log_prior = np.ravel(model.log_prior(points) + model.log_flat(points))
    return np.exp(log_prior - log_prior[len(x) // 2])
