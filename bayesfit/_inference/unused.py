"""Setting aside an empty level or class, so that it leaves the other coefficients a posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfit._distributions.labels import Labels
from bayesfit._distributions.padded import Padded
from bayesfit._errors import listing
from bayesfit._kernels.base import Regression
from bayesfit._kernels.generalised import Generalised
from bayesfit._kernels.links import Softmax
from bayesfit._kernels.rank import RowSpace
from bayesfit._kernels.results import Evidence, Flag, Posterior
from bayesfit._numeric import Array
from bayesfit.priors._terms import Term, Terms


@dataclass(frozen=True, eq=False)
class Remainder:
    """One group's model without the coefficients of which neither data nor prior says anything.

    Those are a column of zeros under a flat prior, and a class without rows whose intercept is
    flat. That intercept goes to minus infinity, where the class drops out of the likelihood.
    """

    kernel: Regression
    prior: Terms
    whole: Regression
    kept: Array
    """Marks the coefficients of the whole that are left."""
    zero_columns: Array
    """Marks those that are set aside because their column is zero."""

    @classmethod
    def of(cls, kernel: Regression, prior: Terms) -> "Remainder | None":
        """None if there is nothing to set aside, or nothing left."""
        if not isinstance(kernel, Generalised) or not kernel.n[0]:
            return None
        link, first = kernel.link, int(kernel.intercept)
        flat = prior.is_flat.reshape(link.outputs, -1)
        columns = ~(flat.all(0) & np.append([False] * first, kernel.constants() == 0))
        outputs, rows = np.ones(link.outputs, bool), kernel.statistics
        if isinstance(link, Softmax) and kernel.intercept:
            outputs = (rows.total(link.totals)[link.free] > 0) | ~flat[:, 0]
            classes = np.setdiff1d(np.arange(link.classes), link.free[~outputs])
            reference = link.reference and int(np.searchsorted(classes, link.reference))
            link, rows = Softmax(len(classes), reference), rows.reclass(classes)
        kept = np.outer(outputs, columns).ravel()
        terms = _restricted(prior, kept)
        if kept.all() or not kept.any() or terms is None or getattr(link, "classes", 2) < 2:
            return None
        slopes = np.flatnonzero(columns[first:])
        smaller = replace(
            kernel,
            labels=Labels(None, tuple(name for name, own in zip(kernel.names, kept) if own)),
            statistics=rows if columns.all() else rows.refeature(slopes),
            intercepts=kernel.intercepts[kept],
            link=link,
            features=tuple(kernel.features[j] for j in slopes),
        )
        return cls(smaller, terms, kernel, kept, np.tile(~columns, len(outputs)))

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
            law=Padded(posterior.law, positions, np.full(len(self.kept), np.nan)),
            evidence=lambda: Evidence(np.full(1, np.nan)),
            flags=flags,
            working=Padded(posterior.law, positions, limits),
            spaces=spaces,
        )


def _restricted(prior: Terms, kept: Array) -> Terms | None:
    """The prior of the kept coefficients, or None if it ties them to the others."""
    places, terms = np.cumsum(kept) - 1, list[Any]()
    for positions, law in prior.terms:
        own = kept[positions]
        if own.all():
            terms.append(Term(places[positions], law))
        elif hasattr(law, "marginals"):
            return None
        elif own.any():
            terms.append(Term(places[positions[own]], law.columns(np.flatnonzero(own))))
    return replace(prior, size=int(kept.sum()), terms=tuple(terms))
