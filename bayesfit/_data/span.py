"""The range of a regression's only predictor, over which its curve is drawn."""

import math
from typing import NamedTuple

import numpy as np

from bayesfit._data.column import Column, dense

LEAST_STEPS = 10
"""A rounded span has its ends on a grid with 10 to 100 steps between them."""
GRID_DIGITS = 9
"""An end this close to the grid, in decimals of a step, is on it but for round-off."""


class Span(NamedTuple):
    least: float
    greatest: float

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.least, other.least), max(self.greatest, other.greatest))

    def rounded(self) -> "Span":
        """With round ends, which give away no row's value.

        They move inwards, since a log or a spline may have no value beyond the data.
        """
        width = self.greatest - self.least
        if not 0 < width < math.inf:
            return self
        step = 10.0 ** math.floor(math.log10(width) - math.log10(LEAST_STEPS))
        return Span(_rounded_up(self.least, step), -_rounded_up(-self.greatest, step))


def _rounded_up(value: float, step: float) -> float:
    """A value below one step keeps its first digit, since on a log scale 0.01 is far from 1."""
    if value != 0:
        step = min(step, 10.0 ** math.floor(math.log10(abs(value))))
    return max(step * math.ceil(round(value / step, GRID_DIGITS)), value)


def span_of(predictors: list[Column], frequency: Column | None) -> Span | None:
    """None unless the predictors are one column of numbers, and some row occurs."""
    if len(predictors) != 1:
        return None
    (predictor,) = predictors
    if predictor.levels is not None or predictor.values.shape[1:] not in ((), (1,)):
        return None
    values = np.ravel(dense(predictor.values[:]))
    if frequency is not None:
        values = values[frequency.values > 0]
    return Span(float(values.min()), float(values.max())) if len(values) else None
