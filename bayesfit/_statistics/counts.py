"""Counts against an exposure: the statistic of every likelihood for rates and proportions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from bayesfit._data.batch import Batch
from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray, deviance, slices
from bayesfit._statistics.base import Statistics, are_close, ratio, take

LEAST_RATE = 1e-300
"""Stands in for a rate of zero, whose count is zero too, so that 0 log 0 comes out as 0."""
TOTAL_ROUND_OFF = 1e-9
"""The relative difference allowed between two totals of the same weights, added in other orders."""
BINS_PER_GROUP = 4
"""Whole counts below this many times the number of groups are tallied, which beats sorting."""
ROWS_AT_ONCE = 2**14
"""A log probability takes dozens of temporary arrays, and at this length they stay in the cache."""


@dataclass(frozen=True, eq=False)
class Counts(Statistics):
    """Counts by category, and the trials or time that they arose in.

    The log likelihood is a constant plus sum(counts * log(rates) - exposure * rates). For
    proportions the rates sum to 1, so the last term is constant too. It is computed as `peak`
    minus a deviance. The bare constant would be as large as the counts, and would lose its digits
    by cancelling against the rest of the evidence.
    """

    counts: FloatArray
    """By group and category."""
    exposure: FloatArray
    """By group."""
    peak: FloatArray
    """Each group's log likelihood at its MLE, counts / exposure."""

    has_scatter: ClassVar[bool] = False
    """Whether it also knows how far the rows scatter about the MLE."""

    @classmethod
    def of_totals(cls, counts: FloatArray, exposure: FloatArray, constant: Floats = 0.0) -> Self:
        """From totals whose log likelihood at the MLE is `constant + sum(counts * log(rates))`."""
        rates = counts / np.where(exposure > 0, exposure, 1)[:, None]
        np.maximum(rates, LEAST_RATE, out=rates)
        log_rates = np.log(rates, out=rates)
        peak = np.einsum("gk,gk->g", counts, log_rates) + constant
        return cls(counts, exposure, peak)

    @classmethod
    def of_rows(
        cls,
        batch: Batch,
        counts: Sequence[FloatArray],
        exposure: FloatArray,
        log_probability: Callable[..., FloatArray],
    ) -> Self:
        """From rows whose log probability is `log_probability(*counts, *rates, exposure)`.

        `counts` has an array for each category, and so has `rates`: the MLE of each row's group.
        """
        total_counts = np.column_stack([batch.total(category) for category in counts])
        total_exposure = batch.total(exposure)
        rates = [batch.by_row(ratio(total, total_exposure)) for total in total_counts.T]
        if batch.size <= ROWS_AT_ONCE:
            by_row = log_probability(*counts, *rates, exposure)
        else:
            columns = np.broadcast_arrays(*counts, *rates, exposure)
            by_row = np.empty(batch.size)
            for part in slices(batch.size, ROWS_AT_ONCE):
                by_row[part] = log_probability(*(column[part] for column in columns))
        return cls(total_counts, total_exposure, batch.total(by_row))

    @property
    def rates(self) -> FloatArray:
        """The MLE, by group and category."""
        return self.counts / self.exposure[:, None]

    @property
    def counts_are_whole(self) -> BoolArray:
        """For each group, whether all its counts are whole numbers."""
        return (self.counts == np.floor(self.counts)).all(1)

    @property
    def counts_fill_exposure(self) -> BoolArray:
        """For each group, whether every trial is counted in one category."""
        return np.isclose(self.counts.sum(1), self.exposure, rtol=TOTAL_ROUND_OFF, atol=0)

    def log_likelihood(self, rates: FloatArray) -> FloatArray:
        """Each group's log likelihood, for rates whose last axes are group and category."""
        exposure = self.exposure[:, None]
        drop = deviance(self.counts, exposure * rates)
        if not exposure.all():
            # Waiting times of zero are events without exposure, and have no MLE. Their log
            # likelihood is counts * log(rates), and their `peak` holds only the constant -counts.
            unexposed = -self.counts - special.xlogy(self.counts, rates)
            drop = np.where(exposure > 0, drop, unexposed)
        return self.peak - drop.sum(-1)

    def merge(self, other: "Counts") -> "Counts":
        return other.merge(self) if other.has_scatter else self.merged_totals(other)

    def merged_totals(self, other: "Counts") -> "Counts":
        """Totals add, and the new peak is both parts' log likelihood at the pooled MLE."""
        counts = self.counts + other.counts
        exposure = self.exposure + other.exposure
        is_exposed = exposure > 0
        rates = np.where(is_exposed[:, None], counts / exposure[:, None], 1)
        at_pooled_mle = self.log_likelihood(rates) + other.log_likelihood(rates)
        peak = np.where(is_exposed, at_pooled_mle, self.peak + other.peak)
        return Counts(counts, exposure, peak)

    def reclass(self, index: IntArray) -> Self:
        return replace(self, counts=take(self.counts, index, 1))

    def weighted(self, weight: float) -> Self:
        counts, exposure = weight * self.counts, weight * self.exposure
        return replace(self, counts=counts, exposure=exposure, peak=weight * self.peak)

    def matches(self, other: Self) -> bool:
        """The peak tells apart rows that have the same totals."""
        size = self.counts.sum(1)
        return (
            are_close(self.counts, other.counts, self.counts)
            and are_close(self.exposure, other.exposure, self.exposure)
            and are_close(self.peak, other.peak, abs(self.peak) + size)
        )

    def sizes(self) -> FloatArray:
        return self.exposure


def tally(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The distinct counts above zero, and how many groups have each."""
    if counts.max() < BINS_PER_GROUP * len(counts):
        whole = counts.astype(np.intp)
        if (whole == counts).all():
            repeats = np.bincount(whole)[1:]
            return np.flatnonzero(repeats).astype(float) + 1, repeats[repeats > 0].astype(float)
    distinct, repeats = np.unique(counts[counts > 0], return_counts=True)
    return distinct, repeats.astype(float)
