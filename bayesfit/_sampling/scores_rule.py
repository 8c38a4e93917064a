"""Expectations over one number, by the trapezoid rule in the normal scores of its quantiles.

The rule is exact to round-off for a smooth function, and its ends show how heavy the tails are.
Methods take the values of some functions at its nodes, with a column for each function.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._numeric import BoolArray, FloatArray

REACH = 7
"""In normal scores. That leaves out a mass of 1e-12 on each side."""
MOST_END_SHARE = 1e-3
"""Of a moment, in the last unit of scores. What lies beyond is then smaller still."""
SAME_POWER = 0.02
"""A tail whose shape changes by a smaller share from score to score is a power. That of a
log-normal changes by 15%."""


@dataclass(frozen=True)
class ScoresRule:
    per_score: int
    """How many nodes it has in each unit of the scores."""

    @cached_property
    def scores(self) -> FloatArray:
        return np.linspace(-REACH, REACH, 2 * REACH * self.per_score + 1)

    @cached_property
    def levels(self) -> FloatArray:
        """Of the quantiles that are its nodes."""
        return special.ndtr(self.scores)

    @cached_property
    def weights(self) -> FloatArray:
        return special.softmax(-(self.scores**2) / 2)

    def with_infinite_moments(
        self, values: FloatArray, mean: FloatArray, spread: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The mean and the sd or variance, which are infinite under a heavy enough power tail."""
        deviations = values - values[len(values) // 2]
        infinite_part = np.zeros(mean.shape)
        for towards_end in (deviations[::-1], deviations):
            outermost = towards_end[-1 - self.per_score * np.arange(2, -1, -1)]
            k = _power_of_tail(outermost) * (1 + SAME_POWER)
            infinite_part = infinite_part + np.where(k >= 1, np.sign(outermost[-1]) * np.inf, 0)
            spread = np.where(k >= 1 / 2, np.inf, spread)
        return np.where(infinite_part == 0, mean, infinite_part), spread

    def is_unsettled(self, values: FloatArray, order: int, most_share: float) -> BoolArray:
        """Whether a moment comes from the rule's ends, or from one node beside a pole.

        A function that is constant in the middle, such as max(x, 0), is rightly made by its tail.
        """
        middle = len(values) // 2
        terms = self.weights[:, None] * abs(values - values[middle]) ** order
        total = terms.sum(0)
        at_ends = terms[: self.per_score].sum(0) + terms[-self.per_score :].sum(0)
        is_settled = (at_ends <= MOST_END_SHARE * total) & (terms.max(0) <= most_share * total)
        is_level = ~terms[middle - self.per_score : middle + self.per_score].any(0)
        return ~((is_settled | is_level) & np.isfinite(total))

    def mass_where_positive(self, values: FloatArray) -> FloatArray:
        """Of a continuous function, which is taken to be linear between the nodes."""
        before, after = values[:-1], values[1:]
        share = np.clip(np.nan_to_num(before / (before - after)), 0, 1)
        at_zero = special.ndtr(self.scores[:-1, None] + share / self.per_score)
        first_part = (at_zero - self.levels[:-1, None]) * (before >= 0)
        second_part = (self.levels[1:, None] - at_zero) * (after >= 0)
        return (first_part + second_part).sum(0)


def _power_of_tail(outermost: FloatArray) -> FloatArray:
    """The k for which values at the last three whole scores go as (the mass beyond)^-k, or NaN."""
    log_beyond = special.log_ndtr(-np.arange(REACH - 2, REACH + 1))
    nearer, further = -np.diff(np.log(abs(outermost)), axis=0) / np.diff(log_beyond)[:, None]
    return np.where(abs(further - nearer) <= SAME_POWER * further, further, np.nan)
