"""Regression on a function of the user's."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.column import dense
from bayesfit._errors import ModelError, real, show
from bayesfit._functions.base import regression_parameters
from bayesfit._functions.curve import Curve
from bayesfit._numeric import Array
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._linear import GaussianNoise
from bayesfit.priors import Prior


@dataclass(frozen=True, repr=False)
class NonlinearRegression(GaussianNoise):
    """y = function(x, **parameters) + Gaussian noise, whose `sd` is estimated unless it is given.

    `start` names the parameters and says where to begin. `x` is a vector if X has one column;
    otherwise a DataFrame if the columns have names, or else a matrix.

    Examples
    --------
    >>> import bayesfit as bf
    >>> decay = NonlinearRegression(lambda x, a, k: a * np.exp(-k * x), {"a": 1, "k": 1}, sd=0.1)
    >>> bf.fit(decay, bf.priors.Flat(), [8, 4, 2, 1], X=[0, 1, 2, 3]).mle.round(3).to_dict()
    {'a': 8.0, 'k': 0.693}
    """

    function: Callable[..., Any]
    start: Mapping[str, float]
    sd: float | None = None
    required = ("X",)

    def __post_init__(self) -> None:
        self._set_number("sd")
        if not callable(self.function) or not hasattr(self.start, "items") or not len(self.start):
            raise ModelError("NonlinearRegression takes a function and start={'name': value, ...}.")
        start = {
            k: float(real(v, f"The start of {show(k)}", positive=False))
            for k, v in self.start.items()
        }
        object.__setattr__(self, "start", start)

    def __hash__(self) -> int:
        return hash(self.function)

    def _curve(self, features: tuple[Hashable, ...]) -> "_Function":
        return _Function(self.function, tuple(self.start), features)

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        rows = Rows.of(batch, shift=False)
        X = np.asarray(dense(batch.columns["X"].values[:]), dtype=float)
        for row in np.flatnonzero(
            ~np.isfinite(self._curve(batch.features)(X, np.array([*self.start.values()])))
        )[:1]:
            raise ModelError(
                f"At start={self.start} the function gives no number for "
                f"{batch.place.describe(row)}."
            )
        return rows

    def likelihood_function(self, data: Reduced, prior: Prior) -> Curve:
        assert isinstance(data.statistics, Rows)
        parameters = regression_parameters(tuple(self.start), (), self._auxiliary)
        start = np.array([*self.start.values()])
        function = self._curve(data.features)
        return Curve(
            parameters, data.groups, data.n, data.statistics, self.sd, 0.0, function, start
        )

    def expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        curve, mean = self._curve(data.features), np.empty((len(theta), len(new.codes), 1))
        for group in np.unique(new.codes):
            rows = np.flatnonzero(new.codes == group)
            own, X = theta[:, rows[0] if theta.shape[1] > 1 else 0], new.X[rows]
            mean[:, rows, 0] = [curve(X, point) for point in own]
        return mean


@dataclass
class _Function:
    """The user's function, of a matrix and a vector. Its `x` is made once for each matrix."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    features: tuple[Hashable, ...]
    last: tuple[Any, Any] = (None, None)

    def __call__(self, X: Array, theta: Array) -> Array:
        source, x = self.last
        if source is not X:
            x = dense(X).view()
            x.flags.writeable = False
            if x.shape[1] == 1:
                x = x[:, 0]
            elif self.features != tuple(f"x{j}" for j in range(len(self.features))):
                x = pd.DataFrame(x, columns=self.features)
            self.last = X, x
        x = x.copy(deep=False) if isinstance(x, pd.DataFrame) else x
        values = np.asarray(self.function(x, **dict(zip(self.names, theta))), dtype=float)
        if values.size not in (1, len(x)):
            raise ModelError(f"The function returned shape {values.shape} for {len(x)} rows.")
        return values.ravel() if values.size == len(x) else np.full(len(x), values.item())
