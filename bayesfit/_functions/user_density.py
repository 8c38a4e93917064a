"""The likelihood function of `FromLogDensity`. The user's function is called as a curve is."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesfit._data.column import dense
from bayesfit._errors import ModelError
from bayesfit._functions.by_row import ByRow, RowValues, read_only
from bayesfit._functions.guesses import some_rows
from bayesfit._functions.user_curve import UsersCurve
from bayesfit._numeric import FloatArray
from bayesfit._statistics.rows import Block

GUESSES = 2
"""Starts beside the user's, which may lie below a lesser peak or in a mixture's spike."""


@dataclass(frozen=True, eq=False)
class UsersDensity:
    """`function(y, **parameters)`, or with `features` `function(y, x, **parameters)`."""

    function: Callable[..., Any]
    features: tuple[Hashable, ...]
    start: Mapping[str, float]

    def __call__(self, y: FloatArray, x: Any, /, **parameters: Any) -> Any:
        """y and x go by position, so that a parameter may have any name."""
        rows = (y, x) if self.features else (y,)
        values = self.function(*rows, **parameters)
        if values is None:
            raise ModelError("The function returned None. It must return each row's log density.")
        if np.size(values) == 1 < len(y) and np.isfinite(values).all():
            raise ModelError(
                f"The function returned one number for {len(y)} rows. It must give each row its "
                "own log density, and not their sum."
            )
        return values

    def curve(self, block: Block, parent: UsersCurve | None = None) -> UsersCurve:
        """The rows' log densities, as a function of the vector of parameters."""
        anchor = np.array(list(self.start.values()))
        at_rows = partial(self, read_only(block.y))
        return UsersCurve(at_rows, tuple(self.start), self.features, block.X, anchor, parent)

    def at_many(self, tested: UsersCurve, points: FloatArray, block: Block) -> FloatArray:
        return self.curve(block, tested).at_many(points)

    def first_impossible(self, block: Block) -> str:
        """Describes the first row that has no finite log density at the start, if there is one."""
        if not len(block):
            return ""
        curve = self.curve(block)
        try:
            values = curve.strictly_at(curve.anchor)
        except ModelError:
            raise
        except Exception as problem:  # the user's code may fail in any way
            call = ", ".join(["y", *(["x"] if self.features else []), *self.start])
            raise ModelError(
                f"At start={self.start} the function raised {type(problem).__name__}: {problem}. "
                f"It is called as function({call}), where y holds all the rows and each parameter "
                "is a keyword. It gets x only if the fit has X=."
            ) from problem
        bad = np.flatnonzero(~np.isfinite(values))
        if not len(bad):
            return ""
        row = f"y = {block.y[bad[0]]:g}"
        if self.features:
            row += " and x = " + ", ".join(f"{value:g}" for value in dense(block.X[bad[:1]])[0])
        return f"{values[bad[0]]} for the row with {row}"


@dataclass(frozen=True, eq=False)
class ByFunction(ByRow):
    """The sum of a user's function over the rows."""

    logpdf: UsersDensity

    def starting_at(self, start: Mapping[Hashable, float]) -> "ByFunction":
        values = {name: start.get(name, own) for name, own in self.logpdf.start.items()}
        return replace(self, logpdf=replace(self.logpdf, start=values), start=start)

    @cached_property
    def row_values(self) -> RowValues:
        """Whether the function broadcasts is tested once, on some of the rows."""
        return partial(self.logpdf.at_many, self.logpdf.curve(some_rows(self.statistics)))

    @cached_property
    def _impossible_row(self) -> str:
        return str(self.statistics.total(self.logpdf.first_impossible, _first_text))

    def check_start(self) -> None:
        if self.statistics.is_local and self._impossible_row:
            self.starts()

    def starts(self) -> FloatArray:
        """The user's, and then guesses. Those serve alone if a row is impossible at the user's."""
        if not self._impossible_row:
            return np.vstack([list(self.logpdf.start.values()), self._possible_guesses])
        if not len(self._possible_guesses):
            raise ModelError(
                f"At start={self.logpdf.start} the function gives {self._impossible_row}, and no "
                "other guess makes every row possible. Check that row, or give a start at which "
                "its log density is finite."
            )
        return self._possible_guesses

    @cached_property
    def _possible_guesses(self) -> FloatArray:
        try:
            guesses = super().starts()
        except ModelError:  # none is finite
            return np.zeros((0, self.parameters.size))
        return guesses[np.isfinite(self.log_likelihood_of_group(guesses))][:GUESSES]


def _first_text(first: str, second: str) -> str:
    return first or second
