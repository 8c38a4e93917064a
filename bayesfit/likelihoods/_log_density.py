"""A likelihood from a function of the user's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._errors import ModelError, listing, real, show
from bayesfit._functions.user_density import ByFunction, UsersDensity
from bayesfit._numeric import FloatArray
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._observations import Observations
from bayesfit.parameters import REAL, Interval, Parameter
from bayesfit.priors import Prior


@dataclass(frozen=True, repr=False)
class FromLogDensity(Likelihood):
    """A likelihood from a function that gives each row's log density.

    A plain prior describes the parameters that have no bounds, and `priors.ByName` names the
    others. If all have bounds, it describes them all. Flat is constant, even for a scale.

    Parameters
    ----------
    function
        `function(y, **parameters)`, or `function(y, x, **parameters)` if the fit has `X=`. `y`
        is a vector, and each parameter one number. `x` is a vector if X has one column, a
        DataFrame if it has several with names, and otherwise a matrix. It returns a value for
        each row, which is -inf or NaN where the row is impossible.
    start
        The parameters' names, each with the value at which a search begins. `start=` of
        `bayesfit.fit` takes its place.
    bounds
        (lower, upper) for any of the parameters, by name. An open end is None or infinite.
    discrete
        Whether the function gives log probabilities. Those are never compared with densities.

    Examples
    --------
    >>> import bayesfit as bf
    >>> def log_density(y, rate):
    ...     return np.log(rate) - rate * y
    >>> waits = FromLogDensity(log_density, {"rate": 1}, bounds={"rate": (0, None)})
    >>> bf.fit(waits, bf.priors.Flat(), [1, 2, 9]).mle.round(3).to_dict()
    {'rate': 0.25}
    """

    function: Callable[..., Any]
    start: Mapping[str, float]
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None
    discrete: bool = False
    inputs = ("X",)

    def __post_init__(self) -> None:
        names_parameters = hasattr(self.start, "items") and len(self.start) > 0
        if not callable(self.function) or not names_parameters:
            raise ModelError("FromLogDensity takes a function and start={'name': value, ...}.")
        start = {name: _read_start(name, value) for name, value in self.start.items()}
        supports = _read_bounds({} if self.bounds is None else self.bounds, start)
        all_are_bounded = len(supports) == len(start)
        parameters = tuple(
            Parameter(
                name, supports.get(name, REAL), auxiliary=name in supports and not all_are_bounded
            )
            for name in start
        )
        bounds = {name: (support.lower, support.upper) for name, support in supports.items()}
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "bounds", bounds or None)
        object.__setattr__(self, "parameters", parameters)

    def __hash__(self) -> int:
        """A dataclass's own would fail on `start`, which is a dict."""
        return hash(self.function)

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        return Rows.of(batch, shift=False)  # the function needs X itself

    def likelihood_function(self, data: Reduced, prior: Prior) -> ByFunction:
        assert isinstance(data.statistics, Rows)
        density = UsersDensity(self.function, data.features, self.start)
        return ByFunction(self.parameter_vector(), data.groups, data.n, data.statistics, density)

    def log_densities(
        self, theta: FloatArray, rows: Observations, data: Reduced, prior: Prior
    ) -> FloatArray:
        origin = np.zeros(len(data.features))
        block = Block(rows.new.X, origin, rows.y, {}, rows.frequency, rows.codes)
        curve = UsersDensity(self.function, data.features, self.start).curve(block)
        return curve.at_many(theta[:, 0])

    @property
    def new_inputs(self) -> NoReturn:
        """Every prediction asks for these first, so no posterior is computed in vain."""
        raise ModelError(
            "FromLogDensity knows only the density of the rows that it is given, so it cannot "
            "predict. Use from_scipy, or subclass likelihoods.Likelihood and define distribution()."
        )


def _read_start(name: Any, value: Any) -> float:
    if not isinstance(name, str):
        raise ModelError(f"The keys of start are the function's keywords, not {show(name)}.")
    number = real(value, f"The start of {show(name)}", positive=False)
    if number.ndim:
        raise ModelError(f"The start of {show(name)} must be one number.")
    return float(number)


def _read_bounds(bounds: Any, start: Mapping[str, float]) -> dict[str, Interval]:
    """The supports of the parameters that have a finite bound."""
    if not hasattr(bounds, "items"):
        raise ModelError(f"bounds goes by name, as in {{'sd': (0, None)}}, not {show(bounds)}.")
    supports = {}
    for name, ends in bounds.items():
        if name not in start:
            raise ModelError(f"bounds names {show(name)}, but start has {listing(start)}.")
        try:
            lower, upper = ends
            lower = -np.inf if lower is None else float(lower)
            upper = np.inf if upper is None else float(upper)
        except (TypeError, ValueError):
            raise ModelError(
                f"The bounds of {show(name)} must be a pair (lower, upper), not {show(ends)}."
            ) from None
        if not lower < start[name] < upper:
            raise ModelError(
                f"The start of {show(name)} must lie strictly between its bounds, {lower:g} and "
                f"{upper:g}, not at {start[name]:g}."
            )
        if np.isfinite([lower, upper]).any():
            supports[name] = Interval(lower, upper)
    return supports
