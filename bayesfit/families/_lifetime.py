"""What the families of lifetimes share: log y is the predictor plus noise, and may be censored."""

import numpy as np

from bayesfit._data.column import Column
from bayesfit._numeric import BoolArray, FloatArray, Floats
from bayesfit.families._base import Family, Recession

Censored = BoolArray | bool
"""Whether each row was still going at its time y."""


def log_time(y: FloatArray) -> FloatArray:
    """With 0 for a time of 0. Such a row is censored, and says nothing."""
    return np.log(np.where(y > 0, y, 1))


class Lifetime(Family):
    """A censored row has the probability of lasting beyond y, in the place of the density at y."""

    inputs = ("censored",)
    link = "log"

    def logpdf(
        self, y: FloatArray, eta: FloatArray, censored: Censored = False, **auxiliary: Floats
    ) -> FloatArray:
        kernel = self.log_kernel(y, eta, censored=censored, **auxiliary)
        return kernel + self.log_constant(y, censored)

    def check(self, y: Column, censored: Column) -> None:
        y.require(y.values >= 0, "a time or an amount cannot be negative.")
        y.require(
            (y.values > 0) | (censored.values == 1),
            "it must be above 0, unless the row is censored. If it was rounded down to 0, give "
            "the middle of its interval.",
        )

    def log_constant(self, y: FloatArray, censored: Censored) -> FloatArray:
        """The Jacobian from log y to y, which only a density has."""
        return np.where(censored, 0, -log_time(y))

    def recession_directions(
        self, y: FloatArray, eta: FloatArray, censored: BoolArray, **auxiliary: FloatArray
    ) -> Recession:
        """A censored row gains as eta rises."""
        rows = np.flatnonzero(y > 0)
        log_survival = self.log_kernel(y, eta, censored=censored, **auxiliary)[0]
        remaining = np.where(censored, -np.expm1(log_survival), 1.0)
        return Recession(rows, np.ones((len(rows), 1)), remaining[rows])

    def unseen(self, totals: FloatArray, y: FloatArray, censored: BoolArray) -> BoolArray:
        """The last of the `totals` is the number of events."""
        return ~censored & (totals[-1] == 0)

    def bounds_auxiliary(self, y: FloatArray, censored: BoolArray) -> BoolArray:
        return ~censored
