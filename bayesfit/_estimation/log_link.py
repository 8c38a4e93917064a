"""Which new rows have an infinite posterior moment under a log link.

The mean of y^k is e^(k eta) times a factor from the auxiliary parameters. Draws cannot show that
its posterior mean is infinite, since the cause may lie in a tail of next to no mass. There are
three causes, and each follows from the shape of the priors' tails:

- The factor outgrows its parameter's prior, as a log-normal's e^(v / 2) does an inverse gamma. The
  likelihood falls only as a power there, so no number of rows helps.
- The predictor's tail is heavier than e^(-k eta). A Gamma's shape near 0, or a large dispersion,
  leaves the rows no hold on it, and then only the coefficients' priors count.
- A new group's effect has the mean e^(k^2 sd^2 / 2), which outgrows the prior of that sd.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._estimation.moments import Moment
from bayesfit._estimation.tilts import TOLERANCE, Slopes
from bayesfit._inference.posterior.infinite_mean import STEEPENS, tail_rates
from bayesfit._model.model import Model
from bayesfit._multilevel.combinations import NewLevels
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._statistics.base import Matrix
from bayesfit._statistics.rows import Block, Rows
from bayesfit.families import Family

LARGE = 1e20 * np.array([1.0, 4.0, 16.0])
"""Variances of a log at which any prior's tail has taken its final shape."""
SMALL = 1e-140 / np.array([1.0, 4.0, 16.0])
"""Likewise near 0. They are so small since log Gamma(1 / x) outgrows 1 / x by only a log."""
ROUND_OFF = 1e-9
"""A column that is a smaller share of the terms which make it up is zero."""


@dataclass(frozen=True, eq=False)
class LogLinkTails:
    """Of one group's model. Its columns are those of the coefficients, and then of any effects."""

    model: Model
    family: Family
    rows: Rows
    design: Callable[[], Matrix]
    """Of the rows. It is seldom needed."""
    rates: FloatArray
    """At which each column's log prior falls, far below and far above."""

    @classmethod
    def of_regression(cls, model: Model) -> "LogLinkTails":
        function = model.generalised
        assert function is not None

        def design() -> Matrix:
            X = scipy.sparse.csr_array(function.statistics.whole.unshifted)
            return scipy.sparse.hstack([np.ones((X.shape[0], int(function.intercept))), X])

        rates = tail_rates(model.coefficient_prior)
        return cls(model, function.family, function.statistics, design, rates)

    def is_infinite(self, new: Matrix, moment: Moment) -> BoolArray:
        """For each row of a design."""
        everywhere = np.ones(new.shape[0], bool)
        if self._factor_outgrows_prior(moment) or self._intercept_rises_freely(moment):
            return everywhere
        if not self._is_free.any() or not self.rows.is_local:
            return ~everywhere
        tilts, of_row = _distinct_rows(moment.tilt * self._standardised(new))
        is_infinite = self._slopes.is_infinite(tilts)
        spare_rate = self._spare_rate_of_noise(moment)
        if np.isfinite(spare_rate):
            is_infinite |= self._slopes.gains_more_than(spare_rate, tilts)
        return is_infinite[of_row]

    # The auxiliary parameters

    @cached_property
    def _positions(self) -> dict[str, int]:
        names = self.model.parameters.names
        first = len(names) - len(self.family.auxiliary)
        return {own.name: first + j for j, own in enumerate(self.family.auxiliary)}

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        lower, upper = self.model.bounds()
        return {name: (lower[j], upper[j]) for name, j in self._positions.items()}

    def _factor_outgrows_prior(self, moment: Moment) -> bool:
        for name, (lower, upper) in self._ranges.items():
            prior = self.model.joint.marginal(self._positions[name])
            for far, is_open in ((SMALL, lower == 0), (LARGE, upper == np.inf)):
                log_factor = moment.power * self.family.log_moment(moment.order, **{name: far})
                rise, fall = np.diff(log_factor)[-1], -np.diff(_log_density(prior, far))[-1]
                if is_open and rise > (1 + TOLERANCE) * max(fall, 0):
                    return True
        return False

    def _spare_rate_of_noise(self, moment: Moment) -> float:
        """How much faster the log prior of a log-normal's variance falls than the factor grows."""
        if not self.family.is_log_normal:
            return np.inf
        ((name, position),) = self._positions.items()
        rate = rate_in_variance(self.model, position, is_sd=name == "noise_sd")
        return max(rate - moment.power * moment.order**2 / 2, 0)

    # The predictor

    def _slopes_of(self, block: Block) -> FloatArray:
        found = self.family.tail_slopes(block.y, **block.inputs, **self._ranges)
        return np.where(block.weight > 0, found, 0)

    def _intercept_rises_freely(self, moment: Moment) -> bool:
        """The usual cause, which needs no search, and makes every row's moment infinite."""
        intercepts = self.model.parameters.intercepts
        if not len(intercepts) or self.rates[1, intercepts[0]] >= moment.tilt:
            return False
        of_rows = self.rows.total(lambda block: self._slopes_of(block)[1] @ block.weight)
        return bool(of_rows + self.rates[1, intercepts[0]] < moment.tilt)

    @cached_property
    def _is_free(self) -> BoolArray:
        """Marks the columns that their prior does not hold as a Gaussian would."""
        return np.asarray(np.isfinite(self.rates).any(0))

    @cached_property
    def _design(self) -> Matrix:
        return scipy.sparse.csr_array(self.design())

    @cached_property
    def _centring(self) -> Matrix:
        """To the free columns. A flat intercept takes up the mean of any that has no zeros."""
        n_rows, size = self._design.shape
        matrix = scipy.sparse.eye_array(size, format="lil")
        for intercept in self.model.parameters.intercepts:
            if not self.rates[:, intercept].any():
                is_full = (self._design != 0).sum(0) == n_rows
                matrix[[intercept]] = -self._design.mean(0) * is_full
                matrix[intercept, intercept] = 1
        return matrix.tocsc()[:, np.flatnonzero(self._is_free)]

    @cached_property
    def _sizes(self) -> FloatArray:
        sizes = abs(self._design @ self._centring).max(0).toarray().ravel()
        return np.where(sizes > 0, sizes, 1)

    def _standardised(self, design: Matrix) -> Matrix:
        centred = scipy.sparse.csr_array(design) @ self._centring
        return (centred @ scipy.sparse.diags_array(1 / self._sizes)).tocsr()

    @cached_property
    def _slopes(self) -> Slopes:
        block = self.rows.whole
        frequency = np.where(block.weight > 0, block.weight, 1)
        of_priors = self.rates[:, self._is_free] / self._sizes
        return Slopes(
            self._standardised(self._design), frequency, self._slopes_of(block), of_priors
        )


@dataclass(frozen=True, eq=False)
class MixedLogLinkTails:
    """Effects are coefficients, under the prior that is left when their sd is integrated out.

    If the sd's log prior falls as r sd^2, an effect's falls as sqrt(2 r) times its size.
    """

    model: Model
    function: GeneralisedMixed

    def is_infinite(
        self, X: FloatArray, Z: Matrix, new_levels: Sequence[NewLevels], moment: Moment
    ) -> BoolArray:
        is_infinite = np.zeros(len(X), bool)
        for levels in new_levels:
            is_infinite |= self._has_heavy_effect(levels, moment)
        rest = np.flatnonzero(~is_infinite)
        if len(rest):
            is_infinite[rest] = self._of_known_levels.is_infinite(self._joined(X, Z)[rest], moment)
        return is_infinite

    @cached_property
    def _rates(self) -> list[FloatArray]:
        """For each factor, that of each term's effects."""
        function = self.function
        rates = [np.full(len(factor.terms), np.inf) for factor in function.factors]
        for block in function.blocks:
            rates[block.factor][block.terms] = [
                np.inf if j in function.known_sds else rate_of_effects(self.model, position)
                for j, position in zip(block.sds, function.n_coefficients + block.sds)
            ]
        return rates

    def _has_heavy_effect(self, levels: NewLevels, moment: Moment) -> BoolArray:
        """The effects of a block add up, since their correlations may be near 1 or -1."""
        inverse_basis = self.function.factors[levels.factor].inverse_basis
        columns = levels.Z @ inverse_basis
        is_used = abs(columns) > ROUND_OFF * (abs(levels.Z) @ abs(inverse_basis))
        shares = np.where(is_used, moment.tilt * columns / self._rates[levels.factor], 0) ** 2
        blocks = [block for block in self.function.blocks if block.factor == levels.factor]
        return np.any([shares[:, block.terms].sum(1) > 1 + TOLERANCE for block in blocks], axis=0)

    def _joined(self, X: FloatArray, Z: Matrix) -> Matrix:
        """A rate is that of the user's own column. If all are 0, whitened columns serve as well."""
        bases = [
            scipy.sparse.kron(
                scipy.sparse.eye_array(len(factor.levels)),
                factor.inverse_basis if rates.any() else np.eye(len(rates)),
            )
            for factor, rates in zip(self.function.factors, self._rates)
        ]
        effects = scipy.sparse.csr_array(Z) @ scipy.sparse.block_diag(bases)
        return scipy.sparse.hstack([scipy.sparse.csr_array(X), effects], format="csr")

    @cached_property
    def _of_known_levels(self) -> LogLinkTails:
        function, joint = self.function, self.model.joint
        prior = joint.restricted(np.arange(joint.size) < function.n_coefficients)
        assert prior is not None
        of_effects = [
            np.tile(rates, (2, len(factor.levels)))
            for factor, rates in zip(function.factors, self._rates)
        ]

        def design() -> Matrix:
            X = function.X.times(np.eye(function.n_coefficients))
            return self._joined(X, function.factors.Z)

        rates = np.hstack([tail_rates(prior), *of_effects])
        return LogLinkTails(self.model, function.family, Rows([function.rows]), design, rates)


def rate_in_variance(model: Model, position: int, is_sd: bool) -> float:
    """The r for which the prior of a variance v, or of its root, falls as e^(-r v) far out.

    It is 0 for a heavier tail, such as an exponential sd's, and inf for a lighter one or a bound.
    """
    if np.isfinite(model.bounds()[1][position]):
        return np.inf
    log_densities = _log_density(model.joint.marginal(position), np.sqrt(LARGE) if is_sd else LARGE)
    near, far = -np.diff(log_densities) / np.diff(LARGE)
    if far <= 0 or STEEPENS * far < near:
        return 0.0
    return float(far) if far <= STEEPENS * near else np.inf


def rate_of_effects(model: Model, position: int) -> float:
    """At which the log density of a Gaussian effect falls, if its sd is the parameter there."""
    return float(np.sqrt(2 * rate_in_variance(model, position, is_sd=True)))


def _log_density(prior: ArrayDistribution | None, x: FloatArray) -> FloatArray:
    """A flat prior is a power of x, which counts for nothing beside an exponential."""
    return np.zeros(len(x)) if prior is None else prior.logpdf(x[:, None, None]).ravel()


def _distinct_rows(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """Of a sparse matrix, with each row's position among them."""
    matrix.sort_indices()
    ends = matrix.indptr[1:-1]
    places: dict[tuple[bytes, bytes], int] = {}
    of_row = [
        places.setdefault((columns.tobytes(), values.tobytes()), len(places))
        for columns, values in zip(np.split(matrix.indices, ends), np.split(matrix.data, ends))
    ]
    return matrix[np.unique(of_row, return_index=True)[1]], of_row
