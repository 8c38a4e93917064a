"""The likelihood function of a model that is linear only in its predictor."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from bayesfit._functions.base import Regression
from bayesfit._functions.links import Family
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import Array
from bayesfit._statistics.rows import Rows


@dataclass(frozen=True, eq=False)
class Generalised(Regression):
    """Coefficients stand output by output, each output's intercept first."""

    statistics: Rows
    family: Family
    intercept: bool
    features: tuple[Hashable, ...]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (("intercept",) * self.intercept + self.features) * self.family.outputs

    def constants(self) -> Array:
        return self.statistics.constants()

    @cached_property
    def _costs(self) -> dict[bool, RowCost]:
        return {}

    def cost(self, centred: bool = True) -> RowCost:
        if centred not in self._costs:
            width = len(self.features)
            self._costs[centred] = RowCost.of(
                self.statistics, self.family, width, self.intercept, centred
            )
        return self._costs[centred]

    @cached_property
    def _constant(self) -> float:
        return float(self.statistics.total(self.family.log_constant))

    def log_constant(self, variance: Array = 1.0) -> Array:
        return self._constant
