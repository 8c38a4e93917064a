"""Regression on a function of the user's."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._errors import ModelError, real, show
from bayesfit._functions.base import regression_parameters
from bayesfit._functions.curve import Curve
from bayesfit._functions.user_curve import UsersCurve
from bayesfit._numeric import FloatArray
from bayesfit._statistics.base import Matrix
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._linear import GaussianNoise
from bayesfit.priors import Prior


@dataclass(frozen=True, repr=False)
class NonlinearRegression(GaussianNoise):
    """y = function(x, **parameters) + Gaussian noise.

    Parameters
    ----------
    function
        It returns each row's expected y. `x` is a vector if X has one column, a DataFrame if it
        has several with names, and otherwise a matrix. Each parameter is one number.
    start
        The parameters' names, each with the value at which a search begins. `start=` of
        `bayesfit.fit` takes its place.
    sd
        Of the noise, if it is known. Otherwise its `noise_variance` is estimated, or its
        `noise_sd` if the prior names that. With `se=` in the call, each row has its own.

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
        names_parameters = hasattr(self.start, "items") and len(self.start) > 0
        if not callable(self.function) or not names_parameters:
            raise ModelError("NonlinearRegression takes a function and start={'name': value, ...}.")
        start = {
            name: float(real(value, f"The start of {show(name)}", positive=False))
            for name, value in self.start.items()
        }
        object.__setattr__(self, "start", start)

    def __hash__(self) -> int:
        """A dataclass's own would fail on `start`, which is a dict."""
        return hash(self.function)

    @property
    def _start_vector(self) -> FloatArray:
        return np.array(list(self.start.values()))

    def _coefficient_names(self, data: Reduced) -> Collection[Hashable]:
        return self.start.keys()

    def _curve(self, features: tuple[Hashable, ...], X: Matrix, anchor: FloatArray) -> UsersCurve:
        return UsersCurve(self.function, tuple(self.start), features, X, anchor)

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        return Rows.of(batch, shift=False)  # the function needs X itself

    def likelihood_function(self, data: Reduced, prior: Prior) -> Curve:
        assert isinstance(data.statistics, Rows)
        return Curve(
            regression_parameters(tuple(self.start), (), self._auxiliary),
            data.groups,
            data.n,
            data.statistics,
            sd=self.noise_sd,
            log_jacobian=data.log_jacobian,
            function=partial(self._curve, data.features),
            start=self._start_vector,
        )

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        means = np.empty((len(theta), len(new), 1))
        differs_by_row = theta.shape[1] > 1
        for group in np.unique(new.codes):
            rows = np.flatnonzero(new.codes == group)
            points = theta[:, rows[0] if differs_by_row else 0, : len(self.start)]
            curve = self._curve(data.features, new.X[rows], points[0])
            curves = curve.at_many(points)
            if np.isnan(curves).all() and np.isfinite(points[0]).all():
                curve.strictly_at(points[0])  # if the function cannot take these rows, it says why
            means[:, rows, 0] = curves
        return means
