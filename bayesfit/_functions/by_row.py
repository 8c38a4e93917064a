"""The likelihood function of a model that has no sufficient statistic: a sum over the rows."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesfit._errors import ModelError, check_size
from bayesfit._functions.base import GroupByGroup
from bayesfit._functions.guesses import Guess, best_guesses, some_rows
from bayesfit._numeric import FloatArray, slices
from bayesfit._statistics.rows import Block, Rows
from bayesfit.parameters._parameter import ParameterVector

CELLS = 2**16
"""Points times rows in one call of `logpdf`, so that its arrays stay in the cache."""
ALIKE = 1e-5
"""Two climbs to twin modes give a row log densities that differ by less."""
STARTS = 4
"""The best guesses from which a search is made."""

RowValues = Callable[[FloatArray, Block], FloatArray]
"""From points and rows to the log density of each row at each point."""


@dataclass(frozen=True, eq=False)
class ByRow(GroupByGroup):
    """The sum of `logpdf(y, **parameters, **inputs)`."""

    statistics: Rows
    logpdf: Callable[..., FloatArray]
    start: Mapping[Hashable, float] = field(default_factory=dict)
    guess: Guess | None = None
    """The likelihood's own way to guess its parameters, if it has one."""

    @property
    def row_values(self) -> RowValues:
        return partial(_row_values, self.logpdf, self.parameters)

    def log_likelihood_of_group(self, points: FloatArray) -> FloatArray:
        return self.statistics.total(partial(_total, self.row_values, points))

    @cached_property
    def _guesses(self) -> FloatArray:
        block = some_rows(self.statistics)
        on_some_rows = partial(_total, self.row_values, block=block)
        return best_guesses(self.parameters.declared, block.y, on_some_rows, self.start, self.guess)

    def starts(self) -> FloatArray:
        return self._guesses[:STARTS]

    def starting_at(self, start: Mapping[Hashable, float]) -> "ByRow":
        return replace(self, start=start)

    def fits_alike(self, first: FloatArray, second: FloatArray) -> bool:
        block = some_rows(self.statistics)
        values = self.row_values(np.array([first, second]), block)
        own, other = np.broadcast_to(values, (2, len(block)))
        return np.allclose(own, other, rtol=ALIKE, atol=ALIKE)

    def summary(self) -> dict[str, Any]:
        """Each row as often as it occurs, so that a rule cannot overlook `frequency`."""
        block = self.statistics.whole
        check_size(self.n[0], f"A rule's {self.n[0]:,.0f} rows", "Fit without the rule.")
        columns = {"y": block.y, **block.inputs}
        times = block.weight.round().astype(np.intp)
        return {name: np.repeat(values, times) for name, values in columns.items()}

    @property
    def is_log_concave(self) -> bool:
        return False

    @property
    def is_tested(self) -> bool:
        return False

    @property
    def has_jeffreys_prior(self) -> bool:
        return False

    @property
    def work(self) -> float:
        return 200.0 * self.statistics.total(len)


def read_only(y: FloatArray) -> FloatArray:
    """A view for the user's code, which must not change the fit's own rows."""
    view = y.view()
    view.flags.writeable = False
    return view


def _row_values(
    logpdf: Callable[..., FloatArray], parameters: ParameterVector, points: FloatArray, block: Block
) -> FloatArray:
    values = logpdf(read_only(block.y), **parameters.by_name(points), **block.inputs)
    if np.shape(values)[-1:] != block.y.shape:
        raise ModelError(
            f"logpdf() returned the shape {np.shape(values)} for {len(block)} rows. It must "
            "give each row its own value, and not their sum."
        )
    return values


def _total(row_values: RowValues, points: FloatArray, block: Block) -> FloatArray:
    """Some rows' log likelihood at each point. Where it is NaN, the rows are impossible."""
    totals = np.zeros(len(points))
    if not len(block):
        return totals
    for part in slices(len(points), CELLS / len(block)):
        totals[part] = row_values(points[part], block) @ block.weight
    return np.where(np.isnan(totals), -np.inf, totals)
