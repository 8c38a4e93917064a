"""Setting aside an empty level or class, so that it leaves the other coefficients a posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfit._distributions.labels import Labels
from bayesfit._distributions.padded import Padded
from bayesfit._errors import listing
from bayesfit._functions.base import Regression
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.links import Softmax
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Evidence, Flag, Posterior
from bayesfit._numeric import Array
from bayesfit.priors._terms import JointPrior, Term


@dataclass(frozen=True, eq=False)
class Remainder:
    """One group's model without the coefficients of which neither data nor prior says anything.

    Those are a column of zeros under a flat prior, and a class without rows whose intercept is
    flat. That intercept goes to minus infinity, where the class drops out of the likelihood.
    """

    function: Regression
    prior: JointPrior
    whole: Regression
    kept: Array
    """Marks the coefficients of the whole that are left."""
    zero_columns: Array
    """Marks those that are set aside because their column is zero."""

    @classmethod
    def of(cls, function: Regression, prior: JointPrior) -> "Remainder | None":
        """None if there is nothing to set aside, or nothing left."""
        if not isinstance(function, Generalised) or not function.n[0]:
            return None
        family, first = function.family, int(function.intercept)
        flat = prior.is_flat.reshape(family.outputs, -1)
        columns = ~(flat.all(0) & np.append([False] * first, function.constants() == 0))
        outputs, rows = np.ones(family.outputs, bool), function.statistics
        if isinstance(family, Softmax) and function.intercept:
            outputs = (rows.total(family.totals)[family.free] > 0) | ~flat[:, 0]
            classes = np.setdiff1d(np.arange(family.classes), family.free[~outputs])
            reference = family.reference and int(np.searchsorted(classes, family.reference))
            family, rows = Softmax(len(classes), reference), rows.reclass(classes)
        kept = np.outer(outputs, columns).ravel()
        terms = _restricted(prior, kept)
        if kept.all() or not kept.any() or terms is None or getattr(family, "classes", 2) < 2:
            return None
        slopes = np.flatnonzero(columns[first:])
        smaller = replace(
            function,
            labels=Labels(None, tuple(name for name, own in zip(function.names, kept) if own)),
            statistics=rows if columns.all() else rows.refeature(slopes),
            intercepts=function.intercepts[kept],
            family=family,
            features=tuple(function.features[j] for j in slopes),
        )
        return cls(smaller, terms, function, kept, np.tile(~columns, len(outputs)))

    def padded(self, posterior: Posterior) -> Posterior:
        """The whole model's posterior, from this one's."""
        names = listing(name for name, own in zip(self.whole.names, self.kept) if not own)
        message = (
            f"No row bears on {names}, so under a flat prior there is no posterior for it. The "
            "other coefficients are unaffected. Drop the empty level or class, or give it a prior."
        )
        flags = (*posterior.flags, Flag("improper_posterior", message, warn=True))
        positions = np.flatnonzero(self.kept)
        # For predictions: such a class never occurs, and a row of such a level has no answer.
        limits = np.where(self.whole.intercepts, -np.inf, 0.0)
        zeros = np.flatnonzero(self.zero_columns)
        spaces = (RowSpace.of(np.zeros((1, 1, len(zeros))), zeros),) if len(zeros) else ()
        return replace(
            posterior,
            distribution=Padded(posterior.distribution, positions, np.full(len(self.kept), np.nan)),
            evidence=lambda: Evidence(np.full(1, np.nan)),
            flags=flags,
            working=Padded(posterior.distribution, positions, limits),
            spaces=spaces,
        )


def _restricted(prior: JointPrior, kept: Array) -> JointPrior | None:
    """The prior of the kept coefficients, or None if it ties them to the others."""
    places, terms = np.cumsum(kept) - 1, list[Any]()
    for positions, distribution in prior.terms:
        own = kept[positions]
        if own.all():
            terms.append(Term(places[positions], distribution))
        elif hasattr(distribution, "marginals"):
            return None
        elif own.any():
            terms.append(Term(places[positions[own]], distribution.columns(np.flatnonzero(own))))
    return replace(prior, size=int(kept.sum()), terms=tuple(terms))
