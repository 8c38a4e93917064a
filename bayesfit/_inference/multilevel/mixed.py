"""The posterior of a mixed model: whether there is one, and which method computes it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Evidence, Flag, Posterior
from bayesfit._inference.multilevel import collapsed, expansion, sampler, weighted
from bayesfit._inference.multilevel.mode import mode
from bayesfit._inference.multilevel.point import Point, point_of
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._inference.posterior.existence import no_posterior
from bayesfit._inference.posterior.notes import with_note_on_moments
from bayesfit._inference.task import Task

Method = Callable[[Tails, np.random.Generator], Posterior | None]


def is_gaussian(problem: Problem) -> bool:
    return problem.linear is not None and problem.coefficients.prior.is_gaussian


METHODS: tuple[tuple[Callable[[Problem], bool], Method], ...] = (
    # The first two decline if their weights are too uneven.
    (is_gaussian, collapsed.posterior),
    (weighted.applies, weighted.posterior),
    (lambda problem: True, sampler.posterior),
)


def posterior(task: Task) -> Posterior:
    model, estimate = task.model, task.default_mode
    point = point_of(estimate)
    has_cut_points = point is not None and point.problem.has_cut_points
    runs_away = estimate.has_flag("separation") or (
        has_cut_points and np.isinf(estimate.value).any()
    )
    if point is None or runs_away:
        message = (
            "The posterior is improper, since the data does not bound all that the prior leaves "
            f"flat: {listing(model.names(model.is_improper))}. Give that a proper prior. An "
            "intercept has one only if it is named, as in priors.ByName."
        )
        return no_posterior(model, Flag("improper_posterior", message))
    expanded = expansion.with_intercept(model)
    other = None if expanded is None else point_of(mode(Task(expanded, None, task.seed)))
    if other is None:
        found = _at(point, task.rng)
    else:
        found = expansion.without_intercept(_at(other, task.rng), Tails(point))
    return with_note_on_moments(model, found)


def _at(point: Point, rng: np.random.Generator) -> Posterior:
    """Setting out from the MAP."""
    model = point.problem.model
    tails = Tails(point)
    reason = tails.why_improper()
    if reason is not None:
        return no_posterior(model, reason)

    applicable = (method for applies, method in METHODS if applies(point.problem))
    found = next(filter(None, (method(tails, rng) for method in applicable)))
    if len(point.problem.coefficients.space.groups):  # some flat direction is left out
        found = replace(found, evidence=lambda: Evidence(np.full(1, np.nan)))
    return found
