"""The mixed model of any family: y comes from the family, given eta = X beta + Z b."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._functions.generalised import Generalised
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.function import Marginal, Mixed
from bayesfit._multilevel.hermite import MOST_TERMS, Hermite
from bayesfit._multilevel.laplace import Laplace
from bayesfit._numeric import FloatArray
from bayesfit._statistics.rows import Block
from bayesfit.families import Family
from bayesfit.likelihoods._inputs import NewData
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior

LEAST_WEIGHT = 1e-8
"""Times a row's squared score. It bounds the working response of a row that is far from its fit."""
TINY = 1e-100
"""The weight of a row that has neither a score nor a curvature."""


@dataclass(frozen=True, eq=False)
class GeneralisedMixed(Mixed):
    """Its rows are the data's, sorted by the first factor. Methods take eta as (..., rows)."""

    rows: Block
    plain: Generalised
    """The same regression without the effects."""

    @property
    def family(self) -> Family:
        return self.plain.family

    def default_priors(self, named: Collection[Hashable]) -> Mapping[Hashable, Prior]:
        return {**super().default_priors(named), **self.plain.default_priors(named)}

    @cached_property
    def middle_cut(self) -> int:
        if not self.family.has_cut_points:
            return 0
        counts = self.family.totals(self.rows.y, self.rows.weight)
        shares = np.cumsum(counts)[:-1] / counts.sum()
        return int(abs(shares - 0.5).argmin())

    def noise_unit(self, auxiliary: FloatArray) -> FloatArray:
        return self.plain.noise_sd(auxiliary)

    @cached_property
    def _auxiliary_vector(self) -> ParameterVector:
        return ParameterVector(self.auxiliary)

    def _given(self, auxiliary: FloatArray) -> Mapping[str, FloatArray]:
        return {**self.rows.inputs, **self._auxiliary_vector.by_name(auxiliary[:, None])}

    def _ask(self, method: Callable[..., Any], eta: FloatArray, auxiliary: FloatArray) -> Any:
        """A family's methods take eta with an axis for its outputs, of which there is one."""
        return method(self.rows.y, eta[..., None, :], **self._given(auxiliary))

    @cached_property
    def _is_weighted(self) -> bool:
        return bool(np.any(self.rows.weight != 1))

    def _weighted(self, values: FloatArray) -> FloatArray:
        """The family's values for the one output, times the rows' frequencies."""
        values = values[..., 0, :]
        return values * self.rows.weight if self._is_weighted else values

    @cached_property
    def log_constant(self) -> float:
        return self.plain.log_constant(np.zeros(0))

    def kernel(self, eta: FloatArray, auxiliary: FloatArray) -> FloatArray:
        """Each row's log density, less its share of `log_constant`."""
        return self._weighted(self._ask(self.family.log_kernel, eta, auxiliary))

    def kernel_and_score(
        self, eta: FloatArray, auxiliary: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        kernel, score = self._ask(self.family.kernel_and_score, eta, auxiliary)
        return self._weighted(kernel), self._weighted(score)

    def score_and_weight(
        self, eta: FloatArray, auxiliary: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The first derivative of each row's log density, and the size of the second.

        Where the second can be positive, as under Student's t, its expectation stands in.
        """
        score, weight = self.safe_score_and_weight(eta, auxiliary)
        if self.family.is_tested and not self.family.log_concave:
            weight = self._weighted(self._ask(self.family.expected_curvature, eta, auxiliary))
        return score, weight

    def safe_score_and_weight(
        self, eta: FloatArray, auxiliary: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """With a weight that suits Newton steps, even without a line search."""
        score, weight = self._ask(self.family.score_and_weight, eta, auxiliary)
        return self._weighted(score), self._weighted(weight)

    def working_model(self, eta: FloatArray, auxiliary: FloatArray) -> Elimination:
        """The linear model whose rows have these scores and curvatures, on average over nodes."""
        score, weight = (own.mean(0) for own in self.score_and_weight(eta, auxiliary))
        return self.model_of_parabolas(eta.mean(0), score, weight)

    def model_of_parabolas(
        self, eta: FloatArray, score: FloatArray, weight: FloatArray
    ) -> Elimination:
        """Its responses are those of iteratively reweighted least squares: eta + score / weight."""
        weight = np.maximum(weight, LEAST_WEIGHT * np.minimum(score**2, abs(score)) + TINY)
        columns = np.column_stack([self.whitened_X, eta + score / weight])
        return Elimination.of(self.factors, self.crossing, columns, weight)

    def marginal(self) -> Marginal:
        if len(self.factors) == 1 and len(self.factors[0].terms) <= MOST_TERMS:
            return Hermite.of(self)
        return Laplace(self)

    def log_rows(self, eta: FloatArray, spread: Spread) -> FloatArray:
        return self.kernel(eta, spread.auxiliary).sum(-1) + self.log_constant

    def scores(self, eta: FloatArray, spread: Spread) -> FloatArray:
        return self._weighted(self._ask(self.family.score, eta, spread.auxiliary))

    def recessions(self, eta: FloatArray, auxiliary: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The sign of a change in eta by which each row gains for ever, and how much is left.

        The sign is 0 for a row that has a finite best, and NaN for one that says nothing.
        """
        given = {**self.rows.inputs, **self._auxiliary_vector.by_name(auxiliary[0])}
        found = self.family.recession_directions(self.rows.y, eta[None], **given)
        signs = np.full(len(eta), np.nan)
        remaining = np.zeros(len(eta))
        signs[found.rows] = np.where(found.remaining < 1, found.directions[:, 0], 0)
        remaining[found.rows] = found.remaining
        return signs, remaining

    def _new_given(self, auxiliary: FloatArray, new: NewData) -> dict[str, FloatArray]:
        roles = [role for role in self.family.inputs if role != "censored"]
        return self._auxiliary_vector.by_name(auxiliary[:, None]) | new.given(roles)

    def expected(self, eta: FloatArray, auxiliary: FloatArray, new: NewData) -> FloatArray:
        return self.family.mean(eta, **self._new_given(auxiliary, new))

    def observation(
        self, eta: FloatArray, auxiliary: FloatArray, new: NewData
    ) -> ArrayDistribution:
        given = self._new_given(auxiliary, new)
        return as_array_distribution(self.family.distribution(eta, **given))
