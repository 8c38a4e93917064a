"""Counts against an exposure: the statistic of every likelihood for rates and proportions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bayesfit._data.batch import Batch
from bayesfit._numeric import Array, deviance
from bayesfit._statistics.base import Statistics, ratio, take


@dataclass(frozen=True, eq=False)
class Counts(Statistics):
    """Counts by category, and the trials or time that they arose in.

    The likelihood's constant is kept as `peak`, its value at the MLE. The bare constant would
    be as large as the counts, and cancel against the rest of the evidence.
    """

    counts: Array
    exposure: Array
    peak: Array

    @classmethod
    def of_totals(cls, counts: Array, exposure: Array, constant: Array = 0.0) -> Self:
        """For the log likelihood `constant + sum(counts * log(rates))`."""
        rates = counts / np.where(exposure > 0, exposure, 1)[:, None]
        np.maximum(rates, 1e-300, out=rates)  # so that 0 log 0 is 0
        peak = np.einsum("gk,gk->g", counts, np.log(rates, out=rates))
        return cls(counts, exposure, peak + constant)

    @classmethod
    def of_rows(
        cls,
        batch: Batch,
        counts: Sequence[Array],
        exposure: Array,
        log_probability: Callable[..., Array],
    ) -> Self:
        """For rows whose log probability is `log_probability(*counts, *rates)`."""
        totals = np.column_stack([batch.total(column) for column in counts])
        whole = batch.total(exposure)
        rates = [batch.by_row(ratio(total, whole)) for total in totals.T]
        return cls(totals, whole, batch.total(log_probability(*counts, *rates)))

    @property
    def rates(self) -> Array:
        return self.counts / self.exposure[:, None]

    @property
    def counts_are_whole(self) -> Array:
        return (self.counts == np.floor(self.counts)).all(1)

    @property
    def counts_fill_exposure(self) -> Array:
        """Whether each trial is counted in one category."""
        return np.isclose(self.counts.sum(1), self.exposure, rtol=1e-9, atol=0)

    def log_likelihood(self, rates: Array) -> Array:
        exposure = self.exposure[:, None]
        loss = deviance(self.counts, exposure * rates)
        if not exposure.all():  # waiting times of zero: events without exposure, and no MLE
            loss = np.where(exposure > 0, loss, -self.counts - special.xlogy(self.counts, rates))
        return self.peak - loss.sum(-1)

    def merge(self, other: Self) -> Self:
        counts, exposure = self.counts + other.counts, self.exposure + other.exposure
        rates = np.where(exposure[:, None] > 0, counts / exposure[:, None], 1)
        peak = self.log_likelihood(rates) + other.log_likelihood(rates)
        return type(self)(counts, exposure, np.where(exposure > 0, peak, self.peak + other.peak))

    def sizes(self) -> Array:
        return self.exposure

    def weighted(self, weight: float) -> Self:
        return type(self)(weight * self.counts, weight * self.exposure, weight * self.peak)

    def reclass(self, index: Array) -> Self:
        return replace(self, counts=take(self.counts, index, 1))
