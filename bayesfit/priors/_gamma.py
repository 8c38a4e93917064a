"""Priors for a positive number."""

from typing import Any, Self

import numpy as np

from bayesfit._distributions import gamma
from bayesfit._errors import real
from bayesfit._usage import usage
from bayesfit.parameters import POSITIVE
from bayesfit.priors._elicit import positive_root, tail_of
from bayesfit.priors._proper import ByGroup


class _Positive(ByGroup):
    unlabelled: gamma.Gamma | gamma.InverseGamma
    support = POSITIVE
    _powers = {"a": 1, "rate": 1, "scale": 1}  # noqa: RUF012

    def _argument_name(self, field: str) -> str:
        return "shape" if field == "a" else field

    @property
    def shape(self) -> Any:
        return self._shown(self.unlabelled.a)


class Gamma(_Positive):
    """Density proportional to x^(shape - 1) exp(-rate x).

    Examples
    --------
    >>> Gamma(6, rate=2).mean()
    3.0
    """

    unlabelled: gamma.Gamma
    _holds = (gamma.Gamma,)

    @usage("Gamma(2, rate=0.5). SciPy's and NumPy's scale is 1 / rate.")
    def __init__(self, shape: Any, *, rate: Any) -> None:
        self._set(gamma.Gamma, a=shape, rate=rate)

    @property
    def rate(self) -> Any:
        return self._shown(self.unlabelled.rate)

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Gamma with this mean and standard deviation."""
        rate = real(mean, "A Gamma's mean", positive=True) / real(sd, "sd", positive=True) ** 2
        return cls(mean * rate, rate=rate)

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Gamma with `mass` between the two values, and equal tails."""
        tail = tail_of(lower, upper, mass, (0, np.inf))

        def ends(shape: float) -> Any:
            return gamma.Gamma(shape, 1.0).quantile(np.array([tail, 1 - tail]))

        shape = positive_root(lambda a: float(np.log(upper / lower) - np.ptp(np.log(ends(a)))), 1.0)
        with np.errstate(all="ignore"):
            return cls(shape, rate=ends(shape)[1] / upper)


class InverseGamma(_Positive):
    """Density proportional to x^(-shape - 1) exp(-scale / x): the conjugate prior of a variance.

    Examples
    --------
    >>> InverseGamma(3, scale=4).mean()
    2.0
    """

    unlabelled: gamma.InverseGamma
    _holds = (gamma.InverseGamma,)

    @usage("InverseGamma(3, scale=2): a spread is always named.")
    def __init__(self, shape: Any, *, scale: Any) -> None:
        self._set(gamma.InverseGamma, a=shape, scale=scale)

    @property
    def scale(self) -> Any:
        return self._shown(self.unlabelled.scale)
