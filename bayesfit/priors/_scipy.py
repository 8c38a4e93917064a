"""Any continuous SciPy distribution as a prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._distributions.external import External
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, show
from bayesfit._numeric import Array
from bayesfit.parameters import Interval
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._proper import ProperPrior


class FromScipy(ProperPrior):
    unlabelled: External

    @property
    def support(self) -> Interval:  # type: ignore[override]
        lower, upper = self.unlabelled.support()
        return Interval(float(lower), float(upper))

    def supports(self, parameters: ParameterVector) -> bool:
        return all(self.lies_within(parameter.support) for parameter in parameters.primary)

    def _scaled(self, k: float) -> Any:
        raise ModelError("A prior from SciPy has no strength to scale.")

    def _arguments(self) -> dict[str, Any]:
        frozen = self.unlabelled.frozen
        if isinstance(frozen, _AsFrozen):
            return {"variable": repr(frozen.variable)}
        return {frozen.dist.name: frozen.args, **frozen.kwds}

    def __repr__(self) -> str:
        frozen = self.unlabelled.frozen
        if isinstance(frozen, _AsFrozen):
            return f"from_scipy({frozen.variable!r})"
        shown = [*map(show, frozen.args), *(f"{name}={show(v)}" for name, v in frozen.kwds.items())]
        return f"from_scipy({frozen.dist.name}({', '.join(shown)}))"


@dataclass(frozen=True)
class _AsFrozen:
    """One of SciPy's newer random variables, under the names that a frozen distribution has."""

    variable: Any

    def support(self) -> Any:
        return self.variable.support()

    def mean(self) -> Any:
        return self.variable.mean()

    def std(self) -> Any:
        return self.variable.standard_deviation()

    def cdf(self, x: Array) -> Array:
        return self.variable.cdf(x)

    def sf(self, x: Array) -> Array:
        return self.variable.ccdf(x)

    def logpdf(self, x: Array) -> Array:
        return self.variable.logpdf(x)

    def ppf(self, q: Array) -> Array:
        return self.variable.icdf(q)


def _frozen(distribution: Any) -> Any:
    """A continuous distribution with a frozen one's methods, or None if it is not one."""
    from scipy import stats

    family = getattr(distribution, "dist", None)
    if isinstance(family, stats.rv_continuous):
        if family.name == "vonmises":  # its density repeats along the whole line
            return stats.vonmises_line(*distribution.args, **distribution.kwds)
        return distribution
    # These two have older twins, which a file can hold.
    if isinstance(distribution, stats.Normal):
        return stats.norm(distribution.mean(), distribution.standard_deviation())
    if isinstance(distribution, stats.Uniform):
        return stats.uniform(distribution.a, distribution.b - distribution.a)
    if isinstance(distribution, type) or not hasattr(distribution, "icdf"):
        return None
    has_density = np.all(distribution.logpdf(distribution.icdf(0.5)) < np.inf)
    return _AsFrozen(distribution) if has_density else None


def from_scipy(distribution: Any) -> ProperPrior:
    """A continuous `scipy.stats` distribution as the prior of each parameter.

    It is a frozen one, such as `stats.norm(0, 1)`, or a random variable such as `stats.Normal()`.
    Its support must lie within the parameter's range. `vonmises` is kept to one period.

    Examples
    --------
    >>> from scipy import stats
    >>> from_scipy(stats.uniform(0.2, 0.6)).mean()
    0.5
    """
    frozen = _frozen(distribution)
    if frozen is None or np.ndim(median := frozen.ppf(0.5)) or not np.isfinite(median):
        raise ModelError(
            "from_scipy takes one continuous distribution with valid parameters, such as "
            f"scipy.stats.lognorm(1), not {show(distribution)}."
        )
    prior = FromScipy()
    prior.unlabelled, prior.labels = External(frozen), Labels()
    return prior
