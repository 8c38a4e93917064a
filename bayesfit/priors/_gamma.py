"""Priors for a positive number."""

from typing import Any, Self

import numpy as np

from bayesfit._distributions import gamma
from bayesfit._errors import real
from bayesfit._numeric import FloatArray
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
        """The shape: a float, or a Series by group."""
        return self._shown(self.unlabelled.a)


class Gamma(_Positive):
    """Density proportional to x^(shape - 1) exp(-rate x): the conjugate prior of a rate.

    Parameters
    ----------
    shape, rate
        Each is a number above 0, or a Series by group. They count as `shape` events seen in an
        exposure of `rate`. SciPy's and NumPy's scale is 1 / rate.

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
        """The rate: a float, or a Series by group."""
        return self._shown(self.unlabelled.rate)

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Gamma with this mean and standard deviation.

        Parameters
        ----------
        mean, sd
            Both above 0.

        Returns
        -------
        Gamma

        Examples
        --------
        >>> Gamma.from_mean_sd(6, 2)
        Gamma(shape=9, rate=1.5)
        """
        rate = real(mean, "A Gamma's mean", positive=True) / real(sd, "sd", positive=True) ** 2
        return cls(mean * rate, rate=rate)

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Gamma with this central interval.

        Parameters
        ----------
        lower, upper
            The interval's ends, both above 0.
        mass
            The probability between them. The two tails share the rest equally.

        Returns
        -------
        Gamma

        Examples
        --------
        >>> Gamma.from_interval(2, 10, mass=0.9).quantile([0.05, 0.95])
        array([ 2., 10.])
        """
        tail = tail_of(lower, upper, mass, (0, np.inf))

        def ends_at_unit_rate(shape: float) -> FloatArray:
            return gamma.Gamma(shape, 1.0).quantile(np.array([tail, 1 - tail]))

        def log_width_to_spare(shape: float) -> float:
            """The ratio of the ends depends on the shape alone, and falls as that grows."""
            return float(np.log(upper / lower) - np.ptp(np.log(ends_at_unit_rate(shape))))

        shape = positive_root(log_width_to_spare, guess=1.0)
        with np.errstate(all="ignore"):  # a tiny shape underflows, and a tiny `upper` overflows
            rate = ends_at_unit_rate(shape)[1] / upper
        return cls(shape, rate=rate)


class InverseGamma(_Positive):
    """Density proportional to x^(-shape - 1) exp(-scale / x): the conjugate prior of a variance.

    Parameters
    ----------
    shape, scale
        Each is a number above 0, or a Series by group. They count as `2 * shape` observations
        whose squared deviations sum to `2 * scale`.

    Examples
    --------
    >>> InverseGamma(3, scale=4).mean()
    2.0
    """

    unlabelled: gamma.InverseGamma
    _holds = (gamma.InverseGamma,)
    _keeps_to_its_kind = True

    @usage("InverseGamma(3, scale=2): a spread is always named.")
    def __init__(self, shape: Any, *, scale: Any) -> None:
        self._set(gamma.InverseGamma, a=shape, scale=scale)

    @property
    def scale(self) -> Any:
        """The scale: a float, or a Series by group."""
        return self._shown(self.unlabelled.scale)
