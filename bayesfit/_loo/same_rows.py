"""Refusing rows that are not a fit's own, and fits whose rows cannot be paired."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import NDArray

from bayesfit._data.column import dense
from bayesfit._errors import DataError, show
from bayesfit._numeric import FloatArray
from bayesfit._statistics.base import are_close
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods import Likelihood
from bayesfit.likelihoods._observations import Observations

if TYPE_CHECKING:
    from bayesfit._loo.rows import Sample

MIXTURES = 2
"""Random combinations of the columns of X, in which a change to any of them shows."""
SIZED_ROWS = 200
"""From which the size of each column is judged."""
SAME_SHARE = 1e-12
"""Of a column's largest value. Rows are kept about an origin, which costs a few digits."""


def other_rows(reason: str) -> DataError:
    return DataError(
        f"These are not the rows of the fit: {reason}. loo leaves out each of the fit's own rows. "
        "To score new ones, use fit.predictive(...).logpdf(y)."
    )


def require_same_rows(likelihood: Likelihood, stored: Reduced, rows: Observations) -> None:
    """In any order. They must reduce to what the fit kept."""
    given, fitted = rows.frequency.sum(), stored.n.sum()
    if not are_close(given, fitted, fitted):
        raise other_rows(f"there are {given:,.0f}, and it has {fitted:,.0f}")
    if len(stored.features) > MIXTURES:
        mixtures = _mixtures(rows.new.X)
        statistics = stored.statistics.recoded(scipy.sparse.csr_array(mixtures))
        stored = replace(stored, statistics=statistics, features=tuple(range(MIXTURES)))
        rows = replace(rows, new=replace(rows.new, X=rows.new.X @ mixtures))
    again = rows.reduced(likelihood, stored)
    if not are_close(again.n, stored.n, stored.n):
        raise other_rows("their groups differ")
    groups = len(stored.n)
    own, theirs = (data.statistics.comparable(groups) for data in (stored, again))
    if not own.matches(theirs):
        raise other_rows("there are as many, but some values differ or are paired otherwise")


def _mixtures(X: Any) -> FloatArray:
    """Each column is divided by its spread, so that none hides another."""
    some = dense(X[:: max(1, X.shape[0] // SIZED_ROWS)])
    spreads = np.ptp(some, axis=0)
    spreads = np.where(spreads > 0, spreads, np.where(some[0] == 0, 1, abs(some[0])))
    return np.random.default_rng(0).standard_normal((X.shape[1], MIXTURES)) / spreads[:, None]


def require_same_responses(samples: Mapping[Hashable, "Sample"]) -> None:
    """Row by row, since the error of a difference comes from pairs of scores."""
    (first_name, first), *others = samples.items()
    for name, other in others:
        pair = f"{show(first_name)} and {show(name)}"
        sizes = [own.rows.frequency.sum() for own in (first, other)]
        if sizes[0] != sizes[1]:
            raise DataError(
                f"{pair} were fitted to different data ({sizes[0]:,.0f} and {sizes[1]:,.0f} "
                "observations), so their scores cannot be compared. Fit both to the same rows."
            )
        if not all(map(np.array_equal, _responses(first), _responses(other))):
            raise DataError(
                f"{pair} have other responses, or have them in another order. A score is a density "
                "of y, so it changes with a transform such as log(y). Fit both to the same "
                "response, and give its rows with data=."
            )
        if _are_reordered(first, other):
            raise DataError(
                f"{pair} have their rows in different orders, so their scores cannot be paired. "
                "Give the rows with data=."
            )


def _are_reordered(first: "Sample", other: "Sample") -> bool:
    """Whether a column that both have by name holds the same values in another order."""
    if not all(
        own.estimation.schema.design or own.estimation.schema.named for own in (first, other)
    ):
        return False
    for name in set(first.data.features) & set(other.data.features):
        own, theirs = _column(first, name), _column(other, name)
        round_off = SAME_SHARE * abs(own).max()
        is_same_set = abs(np.sort(own) - np.sort(theirs)).max() <= round_off
        if is_same_set and abs(own - theirs).max() > round_off:
            return True
    return False


def _column(sample: "Sample", name: Hashable) -> FloatArray:
    return np.ravel(dense(sample.rows.new.X[:, [sample.data.features.index(name)]]))


def _responses(sample: "Sample") -> list[NDArray[Any]]:
    """With classes by their labels, since each fit numbers its own."""
    rows, classes = sample.rows, sample.data.classes
    y = rows.y
    if classes is not None:
        texts = np.array([str(label) for label in classes])
        y = texts[y] if y.ndim == 1 else y[:, np.argsort(texts)]
        if y.ndim == 1 and classes.dtype.kind in "biuf":
            y = np.asarray(classes, float)[rows.y]
    return [y, rows.frequency, rows.new.column("trials"), rows.new.column("censored")]
