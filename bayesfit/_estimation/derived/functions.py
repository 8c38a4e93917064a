"""A user's functions of the parameters."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.text import spelling
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, listing, show
from bayesfit._estimation.derived import delta, points
from bayesfit._estimation.derived.columns import OF_POSTERIOR, Columns, Wanted, as_table
from bayesfit._estimation.derived.far_tails import with_infinite_moments
from bayesfit._estimation.derived.linear import Linear, as_linear, exact_columns
from bayesfit._estimation.estimation import Estimation
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Estimate
from bayesfit._numeric import BoolArray, FloatArray, IntArray, norm, slices
from bayesfit.priors._proper import NAMES_SHOWN

HOW = "fit.derive(ratio=lambda p: p['a'] / p['b'])"
ON_ARRAYS = (
    "It gets each parameter as an array, and must give a value for each entry from that entry "
    "alone. Use NumPy's functions, such as np.exp, np.maximum and np.where."
)
SAME = 1e-9
"""Two calls of a function on the same entries may differ by this share, by round-off."""


def derive(
    estimation: Estimation, in_mapping: Any, named: Mapping[str, Any], wanted: Wanted
) -> pd.DataFrame:
    functions = _checked(in_mapping, named, wanted)
    has_posterior = wanted.has_posterior(estimation)
    estimation.warn(posterior=False)
    shared = _Shared(estimation)
    by_name = []
    for name, function in functions.items():
        quantity = _Quantity(shared, _UsersFunction(name, function, estimation.labels.names or ()))
        columns = quantity.estimates()
        by_name.append(columns | quantity.posterior(wanted) if has_posterior else columns)

    columns = {name: np.column_stack([own[name] for own in by_name]) for name in by_name[0]}
    labels = Labels(estimation.labels.groups, tuple(functions))
    table = as_table(columns, labels.index)
    if has_posterior and labels.groups is not None:
        table["n"] = np.repeat(estimation.sample_sizes.round().astype(np.int64), len(functions))
    return table


def _checked(in_mapping: Any, named: Mapping[str, Any], wanted: Wanted) -> dict[Hashable, Any]:
    if any(map(callable, (wanted.level, wanted.interval, wanted.posterior))):
        raise ModelError(
            "level, interval and posterior are arguments of derive. To give a quantity such a "
            "name, use a mapping, as in fit.derive({'level': function})."
        )
    if in_mapping is not None and not isinstance(in_mapping, Mapping):
        raise ModelError(f"derive takes each function under a name, as in {HOW}.")
    functions: dict[Hashable, Any] = dict(in_mapping or {})
    twice = functions.keys() & named.keys()
    if twice:
        raise ModelError(f"Two functions are named {listing(twice)}.")
    functions.update(named.items())
    if not functions:
        raise ModelError(f"Say what to derive, as in {HOW}.")
    for name, function in functions.items():
        if not callable(function):
            raise ModelError(f"{show(name)} must be a function, as in {HOW}, not {show(function)}.")
    return functions


class _ByName(Mapping[Hashable, FloatArray]):
    """The columns of some points, by parameter. It notes which of them are read."""

    def __init__(self, theta: FloatArray, names: tuple[Hashable, ...], used: set[int]) -> None:
        self._theta, self._used = theta, used
        self._positions = {name: j for j, name in enumerate(names)}

    def __getitem__(self, name: Hashable) -> FloatArray:
        j = self._positions.get(name)
        if j is None:
            j = self._find(name)
        self._used.add(j)
        return self._theta[:, j].copy()

    def _find(self, name: Hashable) -> int:
        """Case and stray spaces are forgiven, as in a column's name."""
        alike = [j for own, j in self._positions.items() if spelling(own) == spelling(name)]
        if len(alike) != 1:
            known = listing(self._positions, NAMES_SHOWN)
            raise ModelError(f"There is no parameter {show(name)}. There are: {known}.")
        return alike[0]

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


@dataclass(frozen=True, eq=False)
class _UsersFunction:
    name: Hashable
    function: Callable[[Mapping[Hashable, FloatArray]], Any]
    parameters: tuple[Hashable, ...]
    _used: set[int] = field(default_factory=set)

    @property
    def used(self) -> IntArray:
        """The positions of the parameters that it has read so far."""
        return np.array(sorted(self._used), np.intp)

    def __call__(self, theta: FloatArray) -> FloatArray:
        """At points along the last axis."""
        rows = theta.reshape(-1, theta.shape[-1])
        try:
            found = self.function(_ByName(rows, self.parameters, self._used))
            values = np.asarray(found, dtype=float)
        except ModelError:
            raise
        except (TypeError, ValueError, AttributeError) as error:
            raise ModelError(
                f"The function {show(self.name)} raised {type(error).__name__}: {error}. It is "
                f"called as in {HOW}. {ON_ARRAYS}"
            ) from error
        if values.shape != (len(rows),):
            raise ModelError(
                f"The function {show(self.name)} returned the shape {values.shape} for "
                f"{len(rows):,} entries. {ON_ARRAYS}"
            )
        return values.reshape(theta.shape[:-1])

    def check(self, point: FloatArray) -> None:
        """Refuse one that mixes the entries, as `x - x.mean()` does."""
        nearby = np.nan_to_num(point, posinf=1, neginf=-1) * np.array([[1], [0.9], [0.7], [0.6]])
        together = self(nearby)
        apart = np.concatenate([self(half) for half in np.split(nearby, 2)])
        if not np.allclose(together, apart, rtol=SAME, atol=0, equal_nan=True):
            raise ModelError(f"The function {show(self.name)} mixes its entries. {ON_ARRAYS}")


@dataclass(frozen=True, eq=False)
class _Shared:
    """What all the functions of one call need."""

    estimation: Estimation

    @cached_property
    def typical(self) -> FloatArray:
        """The MAP of the group that has the most data."""
        estimation = self.estimation
        return estimation.map.best[estimation.data.n.argmax()]

    @cached_property
    def steps(self) -> FloatArray:
        return delta.steps_of(self.estimation.model.function, self.estimation.mle)

    @cached_property
    def draws(self) -> points.Points:
        posterior = self.estimation.posterior.for_prediction
        return points.Points.drawn(posterior, self.estimation.seed)


@dataclass(frozen=True, eq=False)
class _Quantity:
    """One function's columns, each with an entry for each group."""

    shared: _Shared
    function: _UsersFunction

    @cached_property
    def linear(self) -> Linear | None:
        try:
            found = as_linear(lambda theta: self.function(theta)[:, None], self.shared.typical)
        except Exception:  # the user's code may refuse points that the parameters cannot be
            return None
        if found is None:
            return None
        codes = np.arange(len(self.shared.estimation.data.n))
        offset, weights = (np.repeat(own, len(codes), axis=0) for own in found)
        return Linear(offset, weights, codes)

    def estimates(self) -> Columns:
        estimation = self.shared.estimation
        self.function.check(self.shared.typical)
        mle = self._at(estimation.mle)
        if self.linear is None:
            changes = delta.derivatives(self.function, estimation.mle.value, self.shared.steps)
            errors = np.broadcast_to(estimation.mle.se, estimation.mle.value.shape)
            changes = np.where(np.isnan(errors[:, self.function.used]).any(1), np.nan, changes)
        else:
            changes = self.linear.change(self.shared.steps)
        mle_se = np.where(np.isfinite(mle), norm(changes, axis=0), np.nan)
        return {"mle": mle, "mle_se": mle_se, "map": self._at(estimation.map)}

    def _at(self, estimate: Estimate) -> FloatArray:
        """A comparison would turn a parameter that is NaN into False."""
        is_unknown = np.isnan(estimate.value[:, self.function.used]).any(1)
        values = np.where(is_unknown, np.nan, self.function(estimate.value))
        if self.linear is None or not estimate.predicts:
            return values
        is_estimable = np.isnan(values) & self._is_estimable(estimate.spaces)
        return np.where(is_estimable, self.linear.at(estimate.best), values)

    def _is_estimable(self, spaces: tuple[RowSpace, ...]) -> BoolArray:
        """Marks the groups in which the data identifies this combination, but not all its terms."""
        is_estimable = np.zeros(len(self.shared.estimation.data.n), bool)
        if self.linear is not None:
            for space in spaces:
                weights = self.linear.weights[space.groups]
                is_estimable[space.groups] = ~space.misses(weights, space.groups)
        return is_estimable

    def posterior(self, wanted: Wanted) -> Columns:
        found = self.shared.estimation.posterior
        columns: Columns = {}
        if self.linear is not None:
            columns = exact_columns(found.for_prediction, self.linear, wanted)
        if len(columns) < len(OF_POSTERIOR):
            columns = self._from_points(wanted) | columns
        if self.linear is None and len(self.function.used):
            estimation, used = self.shared.estimation, self.function.used
            columns = with_infinite_moments(columns, estimation, self.function, used)
        if found.working is None or not len(self.function.used):
            return columns
        medians = found.distribution.columns(self.function.used).quantile(np.full((1, 1), 0.5))
        is_unknown = np.isnan(medians).any(1) & ~self._is_estimable(found.spaces)
        return {name: np.where(is_unknown, np.nan, own) for name, own in columns.items()}

    def _from_points(self, wanted: Wanted) -> Columns:
        used = self.function.used
        posterior = self.shared.estimation.posterior.for_prediction
        at = points.Points.by_rule(posterior, used) or self.shared.draws
        size, groups, _ = at.theta.shape
        parts = []
        for part in slices(groups, points.CELLS_AT_ONCE / size):
            theta = at.theta[:, part]
            values = np.where(np.isnan(theta[..., used]).any(-1), np.nan, self.function(theta))
            parts.append(points.columns_of(values, at.rule, wanted))
        return {name: np.concatenate([own[name] for own in parts]) for name in OF_POSTERIOR}
