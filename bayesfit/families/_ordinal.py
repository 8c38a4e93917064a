"""Ordered categories, such as ratings: the proportional odds model of McCullagh (1980)."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import special

from bayesfit._distributions import observations
from bayesfit._errors import DataError, listing
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.families._base import Family
from bayesfit.parameters import ORDERED, Parameter

MOST_CATEGORIES = 31
"""Their cut points are auxiliary parameters, of which a search takes 30."""
PADDING = 0.5
"""Added to the count of each category for a guess, so that an empty one has distinct cut points."""


def _edges(cuts: Any) -> FloatArray:
    """-inf, the cut points and inf, along the last axis, which in `cuts` stands for the rows."""
    cuts = np.asarray(cuts, float)
    inner = cuts if cuts.ndim == 1 else np.moveaxis(cuts[..., 0], 0, -1)
    far = np.full((*inner.shape[:-1], 1), np.inf)
    return np.concatenate([-far, inner, far], axis=-1)


def _distances(y: Any, eta: FloatArray, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """From eta up to the top of each row's category, and from its bottom up to eta."""
    return edges.take(y + 1, axis=-1) - eta, eta - edges.take(y, axis=-1)


def _log_logistic(x: FloatArray) -> FloatArray:
    """As SciPy's `log_expit`, in a third of its time."""
    return np.minimum(x, 0) - np.log1p(np.exp(-abs(x)))


@dataclass(frozen=True, repr=False)
class Ordinal(Family):
    """P(y <= k) = logistic(cut_k - eta), so a greater eta favours the higher categories.

    y holds the categories' numbers. The cut points do the work of an intercept.

    Parameters
    ----------
    classes
        Their labels, from the lowest up. A fit takes them from the data.

    Examples
    --------
    >>> float(np.exp(Ordinal(classes=("low", "high")).logpdf(1, eta=0.0, cuts=[0.0])))
    0.5
    """

    classes: tuple[Hashable, ...] = field(default=(), kw_only=True)
    response = "label"
    discrete = True
    log_concave = True
    is_tested = True
    has_cut_points = True

    def with_classes(self, classes: tuple[Hashable, ...]) -> Self:
        if len(classes) < 2:
            raise DataError(
                f"An ordinal response needs two or more categories, but y has {len(classes)}. "
                "List all that it could have in categories=."
            )
        if len(classes) > MOST_CATEGORIES:
            raise DataError(
                f"An ordinal response can have {MOST_CATEGORIES} categories, but y has "
                f"{len(classes):,}: {listing(classes)}. Treat it as a number, or merge some."
            )
        return replace(self, classes=classes)

    @property
    def auxiliary(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        names = tuple(f"cut[{low}|{high}]" for low, high in pairwise(self.classes))
        return (Parameter("cuts", ORDERED, entries=names),)

    @property
    def predicts_classes(self) -> bool:
        return True

    def logpdf(self, y: Any, eta: FloatArray, cuts: Any) -> FloatArray:
        """logistic(a) - logistic(b) is logistic(a) logistic(-b) (1 - e^(b - a)), to all digits."""
        edges = _edges(cuts)
        to_top, from_bottom = _distances(y, eta, edges)
        with np.errstate(divide="ignore"):  # a category between equal cut points is impossible
            of_width = np.log(-np.expm1(-np.diff(edges))).take(y, axis=-1)
        return _log_logistic(to_top) + _log_logistic(from_bottom) + of_width

    def derivatives(self, y: Any, eta: FloatArray, cuts: Any) -> tuple[FloatArray, FloatArray]:
        to_top, from_bottom = _distances(y, eta, _edges(cuts))
        above = special.expit(-to_top)  # the probability of a higher category than y
        below = special.expit(-from_bottom)
        return below - above, -above * (1 - above) - below * (1 - below)

    def distribution(self, eta: FloatArray, cuts: Any) -> observations.Categorical:
        """Here the last axis of `eta` has the length 1, and becomes that of the categories."""
        every = np.arange(len(self.classes))
        return observations.Categorical(np.exp(self.logpdf(every, eta, cuts)))

    def expected_curvature(self, y: Any, eta: FloatArray, cuts: Any) -> FloatArray:
        """That of a logistic variable, which many categories come close to showing."""
        return np.full(eta.shape, 1 / 3)

    def totals(self, y: Any, weight: FloatArray) -> FloatArray:
        """The rows of each category."""
        return np.bincount(y, weight, len(self.classes)).astype(float)

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return np.zeros(1)

    def guess_auxiliary(self, y: Any, eta: FloatArray, weight: FloatArray) -> FloatArray:
        """The log odds of each category or a lower one, at the mean predictor."""
        counts = self.totals(y, weight) + PADDING
        shares = np.cumsum(counts)[:-1] / counts.sum()
        return special.logit(shares) + np.average(eta, weights=weight)

    def unseen(self, totals: FloatArray, y: Any) -> BoolArray:
        return totals[y] == 0

    @property
    def is_separable(self) -> bool:
        """Not by the coefficients alone, while the cut points stay where they are."""
        return False
