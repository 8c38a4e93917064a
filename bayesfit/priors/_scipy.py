"""Any continuous SciPy distribution as a prior.

SciPy has two interfaces: frozen distributions, such as `stats.norm(0, 1)`, and the newer random
variables, such as `stats.Normal()`. The second kind is made to look like the first.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesfit._distributions.external import External
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, show
from bayesfit._numeric import FloatArray, Floats
from bayesfit.parameters import Interval
from bayesfit.priors._proper import ProperPrior


class FromScipy(ProperPrior):
    """What `from_scipy` returns. If `frozen` only adapts a random variable, that is `variable`."""

    unlabelled: External

    def __init__(self, frozen: Any, variable: Any = None) -> None:
        self.unlabelled = External(frozen)
        self.labels = Labels()
        self._variable = variable
        lower, upper = self.unlabelled.support()
        self.support = Interval(float(lower), float(upper))

    def _scaled(self, k: float) -> Self:
        raise ModelError("A prior from SciPy has no strength to scale.")

    def _arguments(self) -> dict[str, Any]:
        if self._variable is not None:
            return {"variable": repr(self._variable)}
        frozen = self.unlabelled.frozen
        return {frozen.dist.name: frozen.args, **frozen.kwds}

    def __repr__(self) -> str:
        if self._variable is not None:
            return f"from_scipy({self._variable!r})"
        frozen = self.unlabelled.frozen
        positional = [show(value) for value in frozen.args]
        keywords = [f"{name}={show(value)}" for name, value in frozen.kwds.items()]
        arguments = ", ".join(positional + keywords)
        return f"from_scipy({frozen.dist.name}({arguments}))"


@dataclass(frozen=True)
class _AsFrozen:
    """One of SciPy's random variables, under the names that a frozen distribution has."""

    variable: Any

    def support(self) -> tuple[float, float]:
        return self.variable.support()

    def mean(self) -> float:
        return self.variable.mean()

    def std(self) -> float:
        return self.variable.standard_deviation()

    def cdf(self, x: Floats) -> FloatArray:
        return self.variable.cdf(x)

    def sf(self, x: Floats) -> FloatArray:
        return self.variable.ccdf(x)

    def logpdf(self, x: Floats) -> FloatArray:
        return self.variable.logpdf(x)

    def ppf(self, q: Floats) -> FloatArray:
        return self.variable.icdf(q)


def from_scipy(distribution: Any) -> ProperPrior:
    """A continuous `scipy.stats` distribution as the prior of each parameter.

    Parameters
    ----------
    distribution
        A frozen one, such as `stats.norm(0, 1)`, or a random variable such as `stats.Normal()`.
        Its support must lie within the parameter's range. `vonmises` is kept to one period.

    Returns
    -------
    Prior
        It is a `Distribution` too.

    Examples
    --------
    >>> from scipy import stats
    >>> from_scipy(stats.uniform(0.2, 0.6)).mean()
    0.5
    """
    frozen = _frozen_equivalent(distribution)
    variable = None
    if frozen is None and _is_continuous_variable(distribution):
        frozen = _AsFrozen(distribution)
        variable = distribution
    if frozen is None or not _is_one_valid_distribution(frozen):
        raise ModelError(
            "from_scipy takes one continuous distribution with valid parameters, such as "
            f"scipy.stats.lognorm(1), not {show(distribution)}."
        )
    return FromScipy(frozen, variable)


def _frozen_equivalent(distribution: Any) -> Any:
    """The same as a frozen continuous distribution, or None if SciPy has no such form of it."""
    from scipy import stats

    family = getattr(distribution, "dist", None)
    if isinstance(family, stats.rv_continuous):
        if family.name == "vonmises":  # its density repeats along the whole line
            return stats.vonmises_line(*distribution.args, **distribution.kwds)
        return distribution
    # These two random variables become frozen distributions, since only those can be saved.
    if isinstance(distribution, stats.Normal):
        return stats.norm(distribution.mean(), distribution.standard_deviation())
    if isinstance(distribution, stats.Uniform):
        return stats.uniform(distribution.a, distribution.b - distribution.a)
    return None


def _is_continuous_variable(distribution: Any) -> bool:
    """SciPy gives a discrete random variable an infinite density at its median."""
    if isinstance(distribution, type) or not hasattr(distribution, "icdf"):
        return False
    median = distribution.icdf(0.5)
    return bool(np.all(distribution.logpdf(median) < np.inf))


def _is_one_valid_distribution(frozen: Any) -> bool:
    """Arrays of parameters give an array of medians, and invalid parameters give NaN."""
    median = frozen.ppf(0.5)
    return np.ndim(median) == 0 and bool(np.isfinite(median))
