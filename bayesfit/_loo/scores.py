"""Which method scores which estimator. The first that applies is taken."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from bayesfit import priors
from bayesfit._loo import closed_forms, least_squares, newton, refits, units
from bayesfit._loo.approximation import Scores
from bayesfit._loo.importance import Reweighting
from bayesfit._loo.parts import Part, Parts
from bayesfit._loo.rows import Sample
from bayesfit._progress import with_progress

ROWS_OF_TIGHT_PRIOR = 100
"""A group of so many rows outweighs even a prior that is a tenth as wide as `Weak()`."""


def scores_of(whole: Sample, with_posterior: bool) -> dict[str, Scores]:
    """By estimator."""
    estimation = whole.estimation
    estimation.warn(posterior=with_posterior)
    sample, place = whole.distinct()
    parts = _parts_of(sample)
    unpooled = parts
    if estimation.prior.is_hierarchical:  # whose MLE is each group's own
        unpooled = _parts_of(replace(sample, estimation=estimation.variant(prior=priors.Flat())))

    by_estimator = (
        {"mle": unpooled} if estimation.prior.is_flat else {"mle": unpooled, "map": parts}
    )
    scores = {name: _of_estimate(own, name) for name, own in by_estimator.items()}
    if "map" in scores:
        _allow_for_units(scores["map"], sample)
    for name, own in by_estimator.items():
        refits.refine(scores[name], own, name)
    # The two are often far closer than the errors that are left, so they must share those errors.
    refitted = sorted({row for own in scores.values() for row in own.refitted})
    for name, own in by_estimator.items():
        refits.refit_rows(scores[name], own, name, refitted)
    scores.setdefault("map", scores["mle"])

    if with_posterior:
        scores["posterior"] = _of_posterior(parts)
        if not scores["posterior"].errors_are_random:
            _allow_for_units(scores["posterior"], sample)
        # Draws from the full posterior need not show that a row alone holds the fit in place.
        is_vital = ~np.isfinite(scores["map"].values) & scores["posterior"].errors_are_random
        scores["posterior"].influence[is_vital] = np.inf
        refits.refine(scores["posterior"], parts, "posterior")
    return {name: replace(own, values=own.values[place]) for name, own in scores.items()}


def _parts_of(sample: Sample) -> Parts:
    estimation = sample.estimation
    if not estimation.schema.has_group_terms and not estimation.prior.is_hierarchical:
        return Parts(sample, sample.rows.codes, cache(partial(Part.of_group, sample)))
    from bayesfit._loo import multilevel

    return multilevel.parts_of(sample)


def _of_estimate(parts: Parts, estimator: str) -> Scores:
    sample = parts.sample
    if closed_forms.applies(sample, estimator):
        return closed_forms.scores(sample, estimator)
    if least_squares.applies(sample, estimator):
        return least_squares.scores(sample, estimator)
    return _part_by_part(parts, partial(newton.scores, estimator=estimator))


def _of_posterior(parts: Parts) -> Scores:
    sample = parts.sample
    if closed_forms.applies(sample, "posterior"):
        return closed_forms.scores(sample, "posterior")
    if least_squares.applies(sample, "posterior"):
        return least_squares.scores(sample, "posterior")
    reweighting_of = lru_cache(maxsize=1)(Reweighting)
    scores = _part_by_part(
        parts, lambda part: least_squares.of_ridge(part) or reweighting_of(part).scores()
    )
    if scores.errors_are_random and sample.estimation.prior.takes_units_from_data:
        units.take_from_other_rows(scores, parts, reweighting_of)
    return scores


def _allow_for_units(scores: Scores, sample: Sample) -> None:
    """A prior that is centred on the data has seen each row, which only a refit undoes.

    That flatters the total as one more parameter would, times the prior's share in the fit.
    """
    if not sample.estimation.prior.takes_units_from_data:
        return
    n = sample.data.n
    sizes = n.sum() if sample.estimation.schema.has_group_terms else n[sample.rows.codes]
    share_of_prior = ROWS_OF_TIGHT_PRIOR / (ROWS_OF_TIGHT_PRIOR + sizes)
    scores.influence += share_of_prior / n.sum()
    scores.doubt += share_of_prior / n.sum()


def _part_by_part(parts: Parts, method: Callable[[Part], Scores]) -> Scores:
    members = parts.members()
    found = [method(part) for part in with_progress("groups", members)]
    return found[0] if len(found) == 1 else Scores.joined(found, [own.places for own in members])
