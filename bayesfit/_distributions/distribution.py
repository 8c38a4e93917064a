"""The public face of a distribution: the same verbs, with labelled results."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution, Joint
from bayesfit._distributions.labels import Labels
from bayesfit._errors import TABLE_COPIES, ModelError, check_size, listing, show
from bayesfit._numeric import Array, quietly
from bayesfit._usage import no_attribute

_PUBLIC: dict[type[ArrayDistribution], type["Distribution"]] = {}
_INSTEAD = {
    "ppf": "quantile(q)",
    "isf": "quantile(1 - q)",
    "median": "quantile(0.5)",
    "rvs": "sample(size, seed)",
    "std": "sd()",
    "var": "sd() ** 2",
    "pdf": "np.exp of logpdf(x)",
    "pmf": "np.exp of logpmf(x)",
    "hdi": "interval(level, 'hdi')",
    "mode": "the fit's map",
    "dist": "to_scipy()",
}
"""For the names of SciPy and its like."""


class Distribution:
    """A prior, a posterior or a predictive distribution.

    Results are floats for one ungrouped parameter, and otherwise Series with one entry for each
    group and parameter. `quantile`, `cdf`, `sf` and `interval` are marginal; `logpdf` and
    `sample` are joint.

    Examples
    --------
    >>> from bayesfit import priors
    >>> belief = priors.Beta(1, 3)
    >>> belief.mean(), belief.cdf(0.5)
    (0.25, 0.875)
    """

    unlabelled: ArrayDistribution
    labels: Labels
    _holds: ClassVar[tuple[type[ArrayDistribution], ...]] = ()

    def __init_subclass__(cls) -> None:
        _PUBLIC.update(dict.fromkeys(vars(cls).get("_holds", ()), cls))

    @quietly
    def mean(self) -> Any:
        """The mean: inf where it diverges, NaN where it is undefined."""
        return self.labels.present(self.unlabelled.mean())

    @quietly
    def sd(self) -> Any:
        """The standard deviation."""
        return self.labels.present(self.unlabelled.sd())

    def quantile(self, q: Any) -> Any:
        """The least value with probability `q` at or below it.

        Several `q` give an array for one parameter, otherwise a DataFrame with a column each.
        """
        levels = np.asarray(q, dtype=float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must lie between 0 and 1, not {show(q)}.")
        return self._at(self.unlabelled.quantile, levels, by_cell=False)

    def cdf(self, x: Any) -> Any:
        """P(value <= x). `x` is one number, or one for each entry of the result."""
        return self._at(self.unlabelled.cdf, x)

    def sf(self, x: Any) -> Any:
        """P(value > x), with all its digits where `1 - cdf(x)` would have none."""
        return self._at(self.unlabelled.sf, x)

    def logcdf(self, x: Any) -> Any:
        """The log of `cdf`, which for closed forms stays finite where that underflows."""
        return self._at(self.unlabelled.logcdf, x)

    def logsf(self, x: Any) -> Any:
        """The log of `sf`, which for closed forms stays finite where that underflows."""
        return self._at(self.unlabelled.logsf, x)

    @quietly
    def logpdf(self, x: Any) -> Any:
        """The joint log density. With several parameters, `x` holds a value for each."""
        distribution, labels = self.unlabelled, self.labels
        groups, count = distribution.shape
        if count == 1:
            return self._at(distribution.logpdf, x)
        if isinstance(x, pd.DataFrame):
            x = x[list(labels.index)].to_numpy(float).reshape(-1, groups, count)
        elif isinstance(x, Mapping | pd.Series):
            by_cell = isinstance(x, pd.Series) and x.index.nlevels > 1
            x = _by_label(x, labels.index if by_cell else labels.name_index).reshape(-1, count)
        points = np.asarray(x, dtype=float)
        if points.shape[-1:] != (count,):
            raise ValueError(f"x needs one value for each of {listing(labels.name_index)}.")
        values = distribution.joint_logpdf(points)
        if values.size == groups:
            return Labels(labels.groups).present(values)
        return values.reshape(-1) if groups == 1 else values

    def logpmf(self, x: Any) -> Any:
        """The log probability of a count, or of one observation of the category `x`."""
        if not self.unlabelled.discrete:
            raise ModelError("This distribution is continuous: use logpdf.")
        if isinstance(x, Hashable) and not isinstance(x, tuple) and self.unlabelled.shape[1] > 1:
            x = np.eye(1, self.unlabelled.shape[1], self._position(x))[0]
        return self.logpdf(x)

    @quietly
    def interval(self, level: float = 0.95, kind: str = "equal-tailed") -> tuple[Any, Any]:
        """`(lower, upper)` around `level` of the mass: "equal-tailed", or the shortest, "hdi"."""
        lower, upper = interval_of(self.unlabelled, level, kind)
        return self.labels.present(lower), self.labels.present(upper)

    @quietly
    def sample(self, size: int, seed: int | np.random.Generator | None = None) -> Any:
        """Draws: an array for one ungrouped parameter, otherwise a DataFrame with a row each."""
        cells = int(np.prod(self.unlabelled.shape))
        check_size(size * cells, f"{size:,} draws of {cells:,} values", "Ask for fewer draws.")
        draws = self.unlabelled.sample(np.random.default_rng(seed), size).reshape(size, cells)
        return draws[:, 0] if self._is_scalar else pd.DataFrame(draws, columns=self.labels.index)

    @quietly
    def marginal(self, name: Hashable) -> "Distribution":
        """The distribution of one parameter, by group if there are groups."""
        return labelled(self.unlabelled.columns([self._position(name)]), Labels(self.labels.groups))

    def to_scipy(self) -> Any:
        """The same distribution as a frozen `scipy.stats` one, where SciPy has the family."""
        from scipy import stats

        groups, count = self.unlabelled.shape
        if groups > 1 and count > 1:
            raise ModelError("SciPy has no joint distribution by group: take marginal(name) first.")
        single = count == 1 and isinstance(self.unlabelled, Joint)
        return (
            (self.unlabelled.columns([0]) if single else self.unlabelled).squeezed().to_scipy(stats)
        )

    if not TYPE_CHECKING:  # to a type checker it would make every name exist

        def __getattr__(self, name: str) -> None:
            raise no_attribute(type(self).__name__, name, _INSTEAD, dir(self))

    @property
    def _is_scalar(self) -> bool:
        return self.labels.groups is None and self.unlabelled.shape[1] == 1

    def _position(self, name: Hashable) -> int:
        names = self.labels.names or ()
        if name not in names:
            raise ModelError(f"There is no parameter {show(name)}. There are: {listing(names)}.")
        return names.index(name)

    @quietly
    def _at(self, function: Callable[[Array], Array], x: Any, by_cell: bool = True) -> Any:
        labels, shape = self.labels, self.unlabelled.shape
        if isinstance(x, Mapping | pd.Series) and not self._is_scalar:
            x = _by_label(x, labels.index)
        points = np.asarray(x, dtype=float)
        if points.ndim == 0:
            return labels.present(function(points.reshape(1, 1)))
        if by_cell and not self._is_scalar and points.size == np.prod(shape):
            return labels.present(function(points.reshape(shape)))
        if not self._is_scalar:
            what = f"{points.size:,} points for each of {math.prod(shape):,} values"
            check_size(TABLE_COPIES * points.size * math.prod(shape), what, "Ask for fewer points.")
        values = function(points.reshape(-1, 1, 1))
        if self._is_scalar:
            return values.reshape(points.shape)
        return pd.DataFrame(values.reshape(points.size, -1).T, labels.index, points.ravel())

    def _shown(self, values: Array) -> Any:
        """A field of the distribution, labelled along the axes on which it varies."""
        groups, names = self.labels.groups, self.labels.names
        rows, count = self.unlabelled.shape[0], np.shape(values)[-1] if np.ndim(values) else 1
        names = names[:count] if names and count > 1 else None
        return Labels(groups, names).present(np.broadcast_to(values, (rows, count)))

    def _arguments(self) -> dict[str, Any]:
        """What the repr shows, under the constructor's names."""
        return {"mean": self.mean(), "sd": self.sd()}

    def __repr__(self) -> str:
        kind = type(self.unlabelled) if type(self) is Distribution else type(self)
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in self._arguments().items())
        return f"{kind.__name__}({shown})"

    def __eq__(self, other: object) -> bool:
        if self is other or type(self) is Distribution or type(other) is not type(self):
            return self is other
        assert isinstance(other, Distribution)
        pairs = zip(self._arguments().items(), other._arguments().items())
        return all(
            k == j and (a.equals(b) if hasattr(a, "equals") else np.array_equal(a, b))
            for (k, a), (j, b) in pairs
        )

    def __hash__(self) -> int:
        return hash(type(self))


def labelled(distribution: ArrayDistribution, labels: Labels) -> Distribution:
    """A distribution with labels, as an instance of the prior class of its family if there is
    one.
    """
    result = object.__new__(_PUBLIC.get(type(distribution), Distribution))
    result.unlabelled, result.labels = distribution, labels
    return result


def interval_of(distribution: ArrayDistribution, level: float, kind: str) -> tuple[Array, Array]:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {show(level)}.")
    if kind not in ("equal-tailed", "hdi"):
        raise ValueError(f"An interval is 'equal-tailed' or 'hdi', not {show(kind)}.")
    return distribution.hdi(level) if kind == "hdi" else distribution.equal_tailed(level)


def _by_label(x: Any, index: pd.Index) -> Array:
    x = pd.Series(x, dtype=float)
    if x.index.equals(index):
        return x.to_numpy()
    wanted = index.droplevel(-1) if x.index.nlevels < index.nlevels else index
    if len(absent := wanted[~wanted.isin(x.index)]):
        raise ValueError(f"x has no value for {listing(absent)}.")
    return x.reindex(wanted).to_numpy()


def _brief(value: Any) -> str:
    if np.ndim(value) == 0:
        return f"{value:.6g}"
    if np.ndim(value) > 1:
        return "<{} x {} matrix>".format(*value.shape)
    if len(value) > 6:
        return f"<{len(value):,} values>"
    if isinstance(value.index, pd.RangeIndex):
        return f"[{', '.join(map(_brief, value))}]"
    return "{" + ", ".join(f"{show(label)}: {v:.6g}" for label, v in value.items()) + "}"
