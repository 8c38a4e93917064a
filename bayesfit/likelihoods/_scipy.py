"""Any SciPy distribution as a likelihood."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesfit._data.column import Column
from bayesfit._errors import ModelError, listing, real, show
from bayesfit._functions.by_row import ByRow
from bayesfit._functions.location_scale import LocationScale
from bayesfit._numeric import FloatArray
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit.likelihoods._base import Likelihood
from bayesfit.parameters import REAL, SCALE, Interval, Parameter, Support
from bayesfit.priors import Prior


def from_scipy(distribution: Any, /, **fixed: float) -> Likelihood:
    """A `scipy.stats` distribution as a likelihood, whose parameters have SciPy's own names.

    If `loc` is estimated, a plain prior describes it alone, and `priors.ByName` names the others.
    Otherwise a plain prior describes them all. `scale` and the positive shapes are flat in their
    logs. A row that is `censored=` is known only to exceed its y, so a censored count of 5 means
    6 or more.

    Parameters
    ----------
    distribution
        A continuous or discrete one that is not frozen, such as `stats.gamma`, or an instance of
        your own subclass of `rv_continuous` or `rv_discrete`.
    **fixed
        The values of the parameters that are known, such as `loc=0`. A shape that is a whole
        number must be among them. Unless they are given, a discrete distribution's `loc` is 0
        and the `scale` of `vonmises` is 1.

    Returns
    -------
    Likelihood

    Examples
    --------
    >>> import bayesfit as bf
    >>> from scipy import stats
    >>> lifetimes = from_scipy(stats.weibull_min, loc=0)
    >>> bf.fit(lifetimes, bf.priors.Flat(), [2.1, 3.4, 1.7, 4.0, 2.8]).mle.round(2).to_dict()
    {'c': 3.79, 'scale': 3.11}
    """
    _check_family(distribution)
    return FromScipy(distribution, fixed)


class FromScipy(Likelihood):
    """What `from_scipy` returns. `fixed` holds the user's values, and `known` the defaults too."""

    inputs = ("censored",)

    def __init__(self, family: Any, fixed: Mapping[str, float]) -> None:
        from scipy import stats

        self.family = family
        self.discrete = isinstance(family, stats.rv_discrete)
        supports = _shape_supports(family) | {"loc": REAL}
        if not self.discrete:
            supports["scale"] = SCALE
        self.fixed = _read_fixed(family, fixed, supports)
        _check_shapes(family, self.fixed)
        self.known = dict(self.fixed)
        if self.discrete:
            self.known.setdefault("loc", 0.0)
        if self._is_circular:
            half_turn = np.pi * self.known.setdefault("scale", 1.0)
            supports["loc"] = Interval(-half_turn, half_turn)
        self.parameters = _free_parameters(family, supports, self.known)

    @property
    def _is_circular(self) -> bool:
        """The density of `vonmises` repeats along the line, so its scale only sets the period."""
        return bool(self.family.name == "vonmises")

    def logpdf(self, y: FloatArray, *args: Any, **free: Any) -> FloatArray:
        """It calls the family itself, since freezing one takes longer than a small sum of rows."""
        censored = free.pop("censored", False)
        log_density = self.family.logpmf if self.discrete else self.family.logpdf
        values: FloatArray = log_density(y, **free, **self.known)
        if np.any(censored):
            values[..., censored] = self.family.logsf(y[censored], **free, **self.known)
        return values

    def distribution(self, *args: Any, **free: Any) -> Any:
        from scipy import stats

        family = stats.vonmises_line if self._is_circular else self.family
        return family(**free, **self.known)

    def check(self, y: Column, *args: Any, **inputs: Any) -> None:
        if self.discrete:
            steps = y.values - self.known["loc"]
            y.require(steps == np.round(steps), f"{self.family.name} gives whole numbers.")
        if self._is_circular and "censored" in inputs:
            censored = inputs["censored"]
            censored.require(censored.values == 0, "no angle exceeds another.")

    def likelihood_function(self, data: Reduced, prior: Prior) -> ByRow:
        assert isinstance(data.statistics, Rows)
        function = ByRow(self.parameter_vector(), data.groups, data.n, data.statistics, self.logpdf)
        if {"loc", "scale"}.isdisjoint(function.names):
            return function
        return replace(function, guess=LocationScale(self.family, self.parameters, self.known))

    def __eq__(self, other: object) -> bool:
        """A pickle makes a new instance of the family, so the two are compared by description."""
        return isinstance(other, FromScipy) and self._description == other._description

    def __hash__(self) -> int:
        return hash(self.family.name)

    @property
    def _description(self) -> tuple[Any, ...]:
        family = self.family
        return type(family), family.name, family.a, family.b, self.known

    def __repr__(self) -> str:
        keywords = [f"{name}={value:.15g}" for name, value in self.fixed.items()]
        return f"from_scipy({', '.join([str(self.family.name), *keywords])})"


def _check_family(distribution: Any) -> None:
    from scipy import stats

    kinds = (stats.rv_continuous, stats.rv_discrete)
    if isinstance(distribution, kinds):
        return
    family = getattr(distribution, "dist", None)
    if isinstance(family, kinds):
        raise ModelError(
            "A frozen distribution has nothing left to estimate. Pass the distribution itself, and "
            f"what is known by name, as in from_scipy(stats.{family.name}, loc=0). For a prior, "
            "use priors.from_scipy."
        )
    if isinstance(distribution, type) and issubclass(distribution, kinds):
        raise ModelError(f"from_scipy takes an instance: write {distribution.__name__}().")
    raise ModelError(
        "from_scipy takes a distribution of one variable, such as scipy.stats.gamma, which is an "
        f"rv_continuous or an rv_discrete, not {show(distribution)}."
    )


def _shape_names(family: Any) -> list[str]:
    return str(family.shapes or "").replace(",", " ").split()


def _check_shapes(family: Any, fixed: Mapping[str, float]) -> None:
    """If all are fixed, SciPy can say whether they are valid: its support is NaN if not."""
    names = _shape_names(family)
    shapes = {name: fixed[name] for name in names if name in fixed}
    if len(shapes) == len(names) and np.isnan(family.support(**shapes)).any():
        raise ModelError(f"{family.name} is not defined for the shapes {shapes}.")


def _shape_supports(family: Any) -> dict[str, Support | None]:
    """By name, with None for a whole number. `scipy.stats.fit` reads the same `_shape_info`."""
    from scipy import stats

    if family.name == "poisson_binom":
        raise ModelError("The shape of poisson_binom is a vector, and from_scipy takes numbers.")
    names = _shape_names(family)
    stated = family._shape_info() if hasattr(family, "_shape_info") else []
    if [shape.name for shape in stated] != names:
        # A user's subclass. SciPy takes its shapes to be positive unless it has its own check.
        has_own_check = type(family)._argcheck is not stats.rv_continuous._argcheck
        return dict.fromkeys(names, REAL if has_own_check else SCALE)
    supports: dict[str, Support | None] = {}
    for shape in stated:
        lower, upper = map(float, shape.endpoints)
        # SciPy lists the n of nbinom as whole, but defines the distribution for any n above 0.
        if shape.integrality and family.name != "nbinom":
            supports[shape.name] = None
        elif (lower, upper) == (0, np.inf):
            supports[shape.name] = SCALE
        else:
            supports[shape.name] = Interval(lower, upper)
    return supports


def _read_fixed(
    family: Any, fixed: Mapping[str, Any], supports: Mapping[str, Support | None]
) -> dict[str, float]:
    """As floats, in SciPy's order."""
    strangers = [name for name in fixed if name not in supports]
    if strangers:
        raise ModelError(
            f"{family.name} has no parameter {listing(strangers)}. It has {listing(supports)}, "
            "and each is fixed under its own name, as in loc=0."
        )
    values = {}
    for name, support in supports.items():
        if name not in fixed:
            continue
        value = real(fixed[name], f"The {name} of {family.name}", positive=name == "scale")
        if value.ndim:
            raise ModelError(f"The {name} of {family.name} must be one number.")
        if support is None and value != np.round(value):
            raise ModelError(f"The {name} of {family.name} must be a whole number, not {value:g}.")
        if support is not None and not support.lower <= value <= support.upper:
            raise ModelError(
                f"The {name} of {family.name} must lie between {support.lower:g} and "
                f"{support.upper:g}, not at {value:g}."
            )
        values[name] = float(value)
    return values


def _free_parameters(
    family: Any, supports: Mapping[str, Support | None], known: Mapping[str, float]
) -> tuple[Parameter, ...]:
    free = {name: support for name, support in supports.items() if name not in known}
    if not free:
        raise ModelError(
            f"Every parameter of {family.name} is fixed. Leave one out to estimate it."
        )
    parameters = []
    for name, support in free.items():
        if support is None:
            raise ModelError(
                f"The {name} of {family.name} is a whole number, which cannot be estimated. Fix "
                f"it, as in from_scipy(stats.{family.name}, {name}=10)."
            )
        parameters.append(Parameter(name, support, auxiliary="loc" in free and name != "loc"))
    return tuple(parameters)
