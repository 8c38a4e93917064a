"""A prior on each coefficient times its column's sd."""

from collections.abc import Collection, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import ModelError, show
from bayesfit._numeric import IntArray
from bayesfit._usage import constructor_usage
from bayesfit.parameters import Support
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._base import BuiltIn, Prior
from bayesfit.priors._joint_prior import JointPrior, Term
from bayesfit.priors._units import ColumnUnits, Units


class _WithColumns(BuiltIn):
    _columns: ColumnUnits | None = None
    """Only the copy that `in_units` makes for one model has them."""


@constructor_usage("Standardized(prior), as in Standardized(Laplace(scale=0.1)).")
@dataclass(frozen=True, repr=False)
class Standardized(_WithColumns):
    """A prior on the effect of one sd of each column, so that the columns' units do not matter.

    The fit is that of columns which were first divided by their sds, but its results are in the
    data's own units. An sd has the divisor n, and is that of all the rows, after `update` and with
    `by=` too. A prior that it holds for an intercept or an auxiliary parameter is left as it is.

    Parameters
    ----------
    prior
        For each coefficient times its column's sd. `bayesfit.tune` also takes a family here, as in
        `Standardized(Laplace)`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> lasso = Standardized(bf.priors.Laplace(scale=1))
    >>> line = bf.likelihoods.LinearRegression(sd=1)
    >>> [bf.fit(line, lasso, [1, 5], X=x).map["x0"].round(4).item() for x in ([0, 2], [0, 2000])]
    [1.5, 0.0015]
    """

    prior: Prior | type[Prior]

    def __post_init__(self) -> None:
        inner = self.prior
        if isinstance(inner, type) and issubclass(inner, Prior):
            return
        if not isinstance(inner, Prior):
            raise ModelError(
                f"Standardized takes a prior such as Gaussian(sd=1), not {show(inner)}."
            )
        if inner.takes_units_from_data or inner.is_flat or inner.is_jeffreys:
            raise ModelError(f"{inner!r} does not depend on the columns' units. Use it as it is.")
        if inner.is_hierarchical:
            raise ModelError(
                "Standardized takes no Hierarchical prior. Write scale(x) in the formula, or "
                "choose the strength with bayesfit.tune and Standardized(Gaussian)."
            )

    def __repr__(self) -> str:
        return f"Standardized({getattr(self.prior, '__name__', None) or repr(self.prior)})"

    @property
    def _inner(self) -> Prior:
        if isinstance(self.prior, type):
            raise ModelError(
                f"The prior must be an instance: write Standardized({self.prior.__name__}(...)). "
                f"To learn its strength from the data, pass {self!r} to bayesfit.tune."
            )
        return self.prior

    def _holding(self, prior: Prior) -> Self:
        changed = copy(self)
        object.__setattr__(changed, "prior", prior)
        return changed

    # Its own part

    takes_units_from_data = True
    stated_for = "effect of one sd of the column"

    def in_units(self, units: Units) -> Self:
        known = copy(self)
        object.__setattr__(known, "_columns", self._columns or units.of_columns(self))
        return known

    def _per_unit(self, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        """If b times the sd has a term's distribution, then b has that of 1 / sd times as much."""
        assert self._columns is not None
        divided = []
        for positions, distribution in terms:
            sds = self._columns.sds_at(positions)
            own = distribution if (sds == 1).all() else distribution.times(1 / sds)
            divided.append(Term(positions, own))
        return tuple(divided)

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        joint = self._inner.bind(parameters, groups)
        return replace(joint, terms=self._per_unit(joint.terms))

    def as_terms(self, distribution: ArrayDistribution, positions: IntArray) -> tuple[Term, ...]:
        return self._per_unit(self._inner.as_terms(distribution, positions))

    # All else is that of the prior which it holds.

    def _scaled(self, k: float) -> Self:
        return self._holding(self._inner.scaled(k))

    def for_noise(self, variance: float | None, conventions: Collection[str]) -> Self:
        return self._holding(self._inner.for_noise(variance, conventions))

    def as_distribution(self) -> Distribution:
        return self._inner.as_distribution()

    @property
    def priors_by_name(self) -> Mapping[Hashable, Prior]:
        return self._inner.priors_by_name

    def of_group(self, groups: pd.Index | None, g: int) -> Self:
        return self._holding(self._inner.of_group(groups, g))

    def for_groups(self, groups: pd.Index | None) -> ArrayDistribution:
        return self._inner.for_groups(groups)

    def supports(self, parameters: ParameterVector) -> bool:
        return self._inner.supports(parameters)

    def lies_within(self, support: Support) -> bool:
        return self._inner.lies_within(support)

    @property
    def is_scalar(self) -> bool:
        return self._inner.is_scalar

    @property
    def is_level(self) -> bool:
        return self._inner.is_level

    @property
    def describes_slopes(self) -> bool:
        return self._inner.describes_slopes

    @property
    def named_parameters(self) -> Collection[Hashable]:
        return self._inner.named_parameters

    @property
    def goes_by_position(self) -> bool:
        return self._inner.goes_by_position
