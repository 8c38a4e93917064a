"""The linear mixed model, whose effects integrate out exactly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesfit._distributions.symmetric import Normal
from bayesfit._multilevel.columns import Columns
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.function import Mixed
from bayesfit._multilevel.given import residual_vectors
from bayesfit._numeric import LOG_2PI, FloatArray
from bayesfit.likelihoods._inputs import NewData
from bayesfit.parameters import SCALE

FAR_OFF = 1e-4
"""If the columns explain all but this share of the residuals within levels, they cost digits."""
MOST_CORRECTIONS = 2
"""Each gains up to eight digits."""
CONSTANT = 1e-14
"""A whitened column with a smaller sum of squares within the levels is constant in each."""


@dataclass(frozen=True, eq=False)
class LinearMixed(Mixed):
    """Its rows are square roots of the statistics, and stand for `n` rows of data."""

    y: Columns
    sd: float | None
    """Of the noise, if it is known. With se= it is 1, since the rows have been divided by it."""
    log_constant: float
    """What else the log likelihood holds, such as the Jacobian of that division."""

    @property
    def reports_sd(self) -> bool:
        return self.sd is None and self.auxiliary[0].support == SCALE

    def sigma(self, auxiliary: FloatArray) -> FloatArray:
        if self.sd is not None:
            return np.full(len(auxiliary), self.sd)
        return auxiliary[:, 0] if self.reports_sd else np.sqrt(auxiliary[:, 0])

    def auxiliary_at(self, variances: FloatArray) -> FloatArray:
        """The auxiliary parameters, as rows, for these noise variances."""
        values = np.sqrt(variances) if self.reports_sd else variances
        return values[:, None][:, : len(self.auxiliary)]

    @cached_property
    def _both(self) -> Columns:
        """[X y]."""
        centred = np.hstack([self.X.centred, self.y.centred])
        return Columns(self.X.ones, centred, np.append(self.X.shift, self.y.shift))

    @cached_property
    def _root_of_both(self) -> FloatArray:
        return self._both.root()

    @cached_property
    def root(self) -> FloatArray:
        return self._root_of_both[:, :-1]

    @property
    def sum_of_squares(self) -> float:
        """Of y, about zero."""
        return float(self._root_of_both[:, -1] @ self._root_of_both[:, -1])

    @cached_property
    def _about_origin(self) -> tuple[FloatArray, FloatArray, Elimination]:
        """The residuals of some first coefficients take the place of y, to keep its digits.

        They are those of least squares without the effects. If the effects dwarf the noise, those
        are so far off that they leave far more than noise within the levels, and are corrected.
        """
        origin = self.basis @ ((self.root @ self.basis).T @ self._root_of_both[:, -1])
        for attempt in range(1 + MOST_CORRECTIONS):
            residuals = self._both.times(np.append(-origin, 1)[:, None])[:, 0]
            columns = np.column_stack([self.whitened_X, residuals])
            elimination = Elimination.of(self.factors, self.crossing, columns)
            slopes, left, _ = within_levels(elimination)
            if left >= FAR_OFF * elimination.within[-1, -1] or attempt == MOST_CORRECTIONS:
                break
            origin = origin + self.basis @ slopes
        return origin, residuals, elimination

    @cached_property
    def origin(self) -> FloatArray:
        return self._about_origin[0]

    @property
    def residuals(self) -> FloatArray:
        return self._about_origin[1]

    @property
    def elimination(self) -> Elimination:
        return self._about_origin[2]

    def log_normaliser(self, sigma: FloatArray) -> FloatArray:
        """The log likelihood of residuals of zero."""
        return self.log_constant - self.n[0] * (LOG_2PI / 2 + np.log(sigma))

    def log_rows(self, eta: FloatArray, spread: Spread) -> FloatArray:
        errors = self.residuals - eta
        squares = np.einsum("kn,kn->k", errors, errors)
        return self.log_normaliser(spread.sigma) - squares / (2 * spread.sigma**2)

    def scores(self, eta: FloatArray, spread: Spread) -> FloatArray:
        return (self.residuals - eta) / spread.sigma[:, None] ** 2

    def expected(self, eta: FloatArray, auxiliary: FloatArray, new: NewData) -> FloatArray:
        return eta

    def observation(self, eta: FloatArray, auxiliary: FloatArray, new: NewData) -> Normal:
        return Normal(eta, self.sigma(auxiliary)[:, None, None] * new.se)

    # It is its own `Marginal`.

    def marginal(self) -> Self:
        return self

    @property
    def method(self) -> str:
        return "Newton"

    @property
    def work(self) -> float:
        return self.elimination.work

    def screen(self) -> None:
        return None

    def __call__(
        self, c: FloatArray, spread: Spread, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        """-(n log(2 pi sigma^2) + log |V| + r' V^-1 r / sigma^2) / 2, for the residuals r."""
        deviances, products = self.elimination.deviances(residual_vectors(c), spread)
        return self.log_normaliser(spread.sigma) - deviances / 2, products[:, :-1]

    def refined(self, c: FloatArray, spread: Spread) -> Self:
        return self

    def linearised(self, c: FloatArray, spread: Spread) -> Elimination:
        return self.elimination


def within_levels(elimination: Elimination) -> tuple[FloatArray, float, int]:
    """Least squares within the largest factor's levels: the slopes, the RSS and the rank."""
    within = elimination.within
    variances, directions = np.linalg.eigh(within[:-1, :-1])
    varies = variances > CONSTANT * max(1, len(variances))
    scores = within[:-1, -1] @ directions[:, varies]
    slopes = directions[:, varies] @ (scores / variances[varies])
    return slopes, float(within[-1, -1] - within[:-1, -1] @ slopes), int(varies.sum())
