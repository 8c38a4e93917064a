"""Calling a user's curve at one point, or at many.

The function is promised one number for each parameter. Most are written with NumPy, and give a
curve for each of many points if the parameters are columns. That is some twenty times quicker, so
it is used wherever it is seen to give the numbers that single calls give.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import dense
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray, slices
from bayesfit._statistics.base import Matrix

CELLS = 2**15
"""Points times rows in one call, so that the function's arrays stay in the cache."""
LEAST_POINTS = 4
"""A call for fewer saves nothing, since it is checked by one more."""
PROBES = 5
"""The points, about the anchor, at which the function first has to show that it broadcasts."""
POINTS_PER_CHECK = 8
"""A call that has this many points for each parameter's two extremes is checked at them all."""
AGREEMENT = 1e-12
"""As a share of the curve's size. NumPy's loops for arrays and for numbers round differently."""


@dataclass(frozen=True, eq=False)
class UsersCurve:
    """`function(x, **parameters)` at fixed rows X, as a function of the vector of parameters."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    features: tuple[Hashable, ...]
    X: Matrix
    anchor: FloatArray
    """A typical point."""
    parent: "UsersCurve | None" = None
    """The same function at other rows, if that has been tested for broadcasting."""

    def on(self, X: Matrix) -> "UsersCurve":
        return replace(self, X=X, parent=self)

    @property
    def n_rows(self) -> int:
        return int(self.X.shape[0])

    def strictly_at(self, theta: FloatArray) -> FloatArray:
        """Each row's expected response. Whatever the function raises is passed on."""
        return self._by_row(self._call(theta))

    def at(self, theta: FloatArray) -> FloatArray:
        """The same, but NaN at a point where the function fails.

        A search tries values that its author never meant: `math.exp` overflows, an assertion does
        not hold, or an integrator gives up. A mere slip shows at the start, which is strict.
        """
        try:
            return self.strictly_at(theta)
        except Exception:
            return np.full(self.n_rows, np.nan)

    def at_many(self, points: FloatArray) -> FloatArray:
        """A row of responses for each point."""
        curves = np.empty((len(points), self.n_rows))
        for part in slices(len(points), self.points_at_once):
            block = points[part]
            if len(block) >= LEAST_POINTS and self.broadcasts:
                together = self._together(block, checked=_worth_checking(block))
                if together is not None:
                    curves[part] = together
                    continue
            for i, theta in enumerate(block, part.start):
                curves[i] = self.at(theta)
        return curves

    @property
    def points_at_once(self) -> int:
        return max(1, CELLS // max(1, self.n_rows))

    @cached_property
    def broadcasts(self) -> bool:
        """Whether one call gives the curves of several points, each as a single call does."""
        if self.parent is not None:
            return self.parent.broadcasts
        if self.points_at_once < LEAST_POINTS:
            return False
        sizes = np.where(self.anchor == 0, 1.0, abs(self.anchor))
        shares = np.random.default_rng(0).uniform(-0.5, 0.5, (PROBES, len(sizes)))
        probes = self.anchor + shares * sizes
        probes[0] = self.anchor
        return self._together(probes.view(_Unbranching), checked=list(range(PROBES))) is not None

    def _together(self, points: FloatArray, checked: list[int]) -> FloatArray | None:
        """The curves from one call, or None if that fails or is wrong at a `checked` point."""
        columns = points.T[:, :, None].copy()  # the function may change its arguments
        x = _Columns(self._x) if isinstance(self._x, pd.DataFrame) else self._x
        try:
            curves = np.asarray(self.function(x, **dict(zip(self.names, columns))))
        except Exception:  # it was never promised arrays, so it may fail in any way
            return None
        if curves.shape != (len(points), self.n_rows) or curves.dtype != float:
            return None
        if all(_agree(curves[i], self.at(np.asarray(points[i]))) for i in checked):
            return curves
        return None

    def _call(self, theta: FloatArray) -> Any:
        x = self._x
        if isinstance(x, pd.DataFrame):
            x = x.copy(deep=False)  # so that a column which the function adds does not stay
        return self.function(x, **dict(zip(self.names, theta)))

    def _by_row(self, returned: Any) -> FloatArray:
        values = np.asarray(returned)
        if values.dtype == complex:  # as a power of a negative Python float is
            values = np.where(values.imag == 0, values.real, np.nan)
        values = values.astype(float, copy=False)
        if values.size == self.n_rows:
            return values.ravel()
        if values.size == 1:
            return np.full(self.n_rows, values.item())
        raise ModelError(f"The function returned shape {values.shape} for {self.n_rows} rows.")

    @cached_property
    def _x(self) -> Any:
        """X as the function is promised it, and read-only, since these are the fit's own rows."""
        matrix = np.asarray(dense(self.X), dtype=float).view()
        matrix.flags.writeable = False
        if matrix.shape[1] == 1:
            return matrix[:, 0]
        default_names = tuple(f"x{j}" for j in range(len(self.features)))
        if self.features == default_names:
            return matrix
        return pd.DataFrame(matrix, columns=self.features)


class _Unbranching(np.ndarray):
    """Exposes a branch such as `if np.any(k < 0)`, which one point would take for them all."""

    def __bool__(self) -> bool:
        raise TypeError("The function branches on its parameters.")


class _Columns:
    """Stands in for a DataFrame, and gives its columns as arrays: a Series does not broadcast."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def __getitem__(self, name: Hashable) -> FloatArray:
        return np.array(self._frame[name])

    def __getattr__(self, name: str) -> FloatArray:
        return self[name]


def _worth_checking(points: FloatArray) -> list[int]:
    """The last point, and of many those at each parameter's extremes.

    A function can pass the first test, and still mix the points up where they are far apart.
    """
    last = len(points) - 1
    if len(points) < POINTS_PER_CHECK * 2 * points.shape[1]:
        return [last]
    return sorted({last, *points.argmin(0).tolist(), *points.argmax(0).tolist()})


def _agree(together: FloatArray, alone: FloatArray) -> bool:
    if (together == alone).all():
        return True
    size = abs(alone[np.isfinite(alone)]).max(initial=0)
    return np.allclose(together, alone, rtol=0, atol=AGREEMENT * size, equal_nan=True)
