"""Poisson or binomial counts, with how far their rows scatter about the group's rate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._numeric import FloatArray, stirling
from bayesfit._statistics.base import ratio
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.pearson import Pearson


@dataclass(frozen=True, eq=False)
class ScatteredCounts(Counts):
    """No estimate needs these further figures. They tell whether the likelihood fits.

    Below, y is a row's events or successes, and e is its exposure or trials. A row whose e is 0
    is left out.
    """

    rows: FloatArray
    scatter: FloatArray
    """sum((y - rate e)^2 / e), at the group's MLE of the rate."""
    inverse_exposure: FloatArray
    """sum(1 / e), which shows how small the rows' expected counts are."""
    greatest_inverse: FloatArray
    """max(1 / e), which shows that of the smallest."""

    has_scatter = True

    @classmethod
    def of_rows(
        cls,
        batch: Batch,
        counts: Sequence[FloatArray],
        exposure: FloatArray,
        log_probability: Callable[..., FloatArray],
    ) -> Self:
        has_single_rows = batch.n.max(initial=0) <= 1
        if has_single_rows and "frequency" not in batch.columns:
            return cls.as_single_rows(_of_one_row_each(batch, counts, exposure))
        totals = Counts.of_rows(batch, counts, exposure, log_probability)
        if has_single_rows:
            return cls.as_single_rows(totals)
        if exposure.all():
            rows, inverse = batch.n, 1 / exposure
        else:
            rows, inverse = batch.total(np.sign(exposure)), ratio(1.0, exposure)
        terms = exposure * batch.by_row(_rate(totals))  # changed in place, for speed
        terms -= counts[0]
        terms *= terms
        terms *= inverse
        return cls(
            totals.counts,
            totals.exposure,
            totals.peak,
            rows=rows,
            scatter=batch.total(terms),
            inverse_exposure=batch.total(inverse),
            greatest_inverse=_greatest(batch, inverse),
        )

    @classmethod
    def as_single_rows(cls, totals: Counts) -> Self:
        """Each group as one row that holds its totals.

        That also serves for a saved fit that kept only those: under the model, the total of some
        rows is distributed as one row with all their exposure.
        """
        inverse = ratio(1.0, totals.exposure)
        return cls(
            totals.counts,
            totals.exposure,
            totals.peak,
            rows=np.sign(totals.exposure),
            scatter=np.zeros(len(inverse)),
            inverse_exposure=inverse,
            greatest_inverse=inverse,
        )

    def merge(self, other: Counts) -> Self:
        """The scatter within each part, plus e₁ e₂ / e (rate₁ - rate₂)² for that between."""
        if not isinstance(other, ScatteredCounts):
            other = self.as_single_rows(other)
        totals = self.merged_totals(other)
        other_share = ratio(other.exposure, totals.exposure)
        between = self.exposure * other_share * (_rate(self) - _rate(other)) ** 2
        return type(self)(
            totals.counts,
            totals.exposure,
            totals.peak,
            rows=self.rows + other.rows,
            scatter=self.scatter + other.scatter + between,
            inverse_exposure=self.inverse_exposure + other.inverse_exposure,
            greatest_inverse=np.maximum(self.greatest_inverse, other.greatest_inverse),
        )

    def weighted(self, weight: float) -> Self:
        return replace(
            super().weighted(weight),
            rows=weight * self.rows,
            scatter=weight * self.scatter,
            inverse_exposure=weight * self.inverse_exposure,
        )

    def pearson(self) -> Pearson | None:
        """Its mean and variance are those given the group's total, so no rate is taken as known.

        With k rows, E = sum(e), and a variance v for each unit of exposure, the mean is k - 1, and
        the variance is about 2 (k - 1) + (sum(1 / e) - k^2 / E) / v.
        """
        if self.rows.max(initial=0) <= 1:
            return None
        is_binomial = self.counts.shape[1] == 2
        unit_variance = _rate(self)
        if is_binomial:  # p (1 - p), without its bias, so that single trials give exactly k - 1
            unit_variance *= ratio(self.counts[:, 1], self.exposure - 1)
        can_vary = (unit_variance > 0) & (self.rows > 1)
        precision = np.where(can_vary, 1 / unit_variance, 0.0)
        df = np.where(can_vary, self.rows - 1, 0.0)

        unevenness = self.inverse_exposure - ratio(self.rows**2, self.exposure)
        variance = 2 * df + np.maximum(unevenness, 0) * precision
        # A row adds 1 / its variance to the chi-square's 2. That can be no more than the whole.
        sparse_variance = np.minimum(self.inverse_exposure * precision, variance)
        # One event in the row that expects the fewest adds about this much to the statistic.
        largest_jump = self.greatest_inverse * precision
        rare_variance = np.minimum(largest_jump**2, sparse_variance)
        return Pearson(self.scatter * precision, df, sparse_variance, rare_variance)


def _of_one_row_each(batch: Batch, counts: Sequence[FloatArray], exposure: FloatArray) -> Counts:
    """The totals of groups that have at most one row.

    The MLE then expects just the counts that were seen. So the deviance is zero, and the log
    probability is only the remainders of Stirling's formula.
    """
    totals = np.zeros((len(counts), batch.n_groups))
    total_exposure = np.zeros(batch.n_groups)
    groups = np.arange(batch.size) if batch.codes is None else batch.codes
    for total, values in zip([*totals, total_exposure], [*counts, exposure]):
        total[groups] = values
    is_binomial = len(counts) == 2
    peak = stirling(total_exposure) if is_binomial else np.zeros(batch.n_groups)
    for total in totals:
        peak -= stirling(total)
    return Counts(totals.T, total_exposure, peak)


def _greatest(batch: Batch, values: FloatArray) -> FloatArray:
    """Each group's greatest value among the rows that occur, or 0 if it has none."""
    if "frequency" in batch.columns:
        values = np.where(batch.get("frequency") > 0, values, 0.0)
    if batch.codes is None:
        return values.max(keepdims=True)
    greatest = np.zeros(batch.n_groups)
    np.maximum.at(greatest, batch.codes, values)
    return greatest


def _rate(totals: Counts) -> FloatArray:
    """The MLE of the rate of events or of successes, and 0 for a group without exposure."""
    return ratio(totals.counts[:, 0], totals.exposure)
