"""A SciPy family whose arguments are arrays, as a user's likelihood may describe its rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Generator
from bayesfit._errors import ModelError, show
from bayesfit._numeric import FloatArray, Floats


def as_array_distribution(distribution: Any) -> ArrayDistribution:
    """What a `distribution` method returned: one of our own, or a frozen one of SciPy's."""
    if isinstance(distribution, ArrayDistribution):
        return distribution
    from scipy import stats

    family = getattr(distribution, "dist", None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ModelError(
            "distribution() must return a frozen SciPy distribution, such as "
            f"scipy.stats.norm(loc, scale), not {show(distribution)}."
        )
    shapes = family.shapes.replace(",", " ").split() if family.shapes else []
    arguments = dict(zip([*shapes, "loc", "scale"], distribution.args)) | distribution.kwds
    kind = _Discrete if isinstance(family, stats.rv_discrete) else _Continuous
    return kind(family, {name: np.asarray(value, float) for name, value in arguments.items()})


@dataclass(frozen=True, eq=False)
class _Continuous(ArrayDistribution):
    family: Any
    arguments: Mapping[str, FloatArray]

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.arguments)

    def map(self, function: Callable[[Any], Any]) -> Self:
        return replace(self, arguments={k: function(v) for k, v in self.arguments.items()})

    def support(self) -> tuple[Floats, Floats]:
        lower, upper = self.family.support(**self.arguments)
        return lower, upper

    def mean(self) -> FloatArray:
        return self.family.mean(**self.arguments)

    def sd(self) -> FloatArray:
        return self.family.std(**self.arguments)

    def cdf(self, x: Floats) -> FloatArray:
        return self.family.cdf(x, **self.arguments)

    def sf(self, x: Floats) -> FloatArray:
        return self.family.sf(x, **self.arguments)

    def logsf(self, x: Floats) -> FloatArray:
        return self.family.logsf(x, **self.arguments)

    def logpdf(self, x: Floats) -> FloatArray:
        return self.family.logpdf(x, **self.arguments)

    def quantile(self, q: Floats) -> FloatArray:
        return self.family.ppf(q, **self.arguments)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        draws = self.family.rvs(size=(size, *self.shape), random_state=rng, **self.arguments)
        return np.asarray(draws, float)


class _Discrete(_Continuous):
    discrete = True

    def logpdf(self, x: Floats) -> FloatArray:
        return self.family.logpmf(x, **self.arguments)
