"""Priors for a scale, such as a noise sd. They serve for any other number that is not negative."""

from typing import Any

import numpy as np

from bayesfit._data.column import LARGEST
from bayesfit._distributions import half, log_normal
from bayesfit._errors import ModelError, show
from bayesfit._usage import usage
from bayesfit.parameters import POSITIVE
from bayesfit.priors._proper import ProperPrior


class _Scale(ProperPrior):
    support = POSITIVE
    _powers = {"scale": -0.5}  # noqa: RUF012


class HalfNormal(_Scale):
    """The absolute value of a Gaussian whose mean is zero.

    Parameters
    ----------
    sd
        Of that Gaussian: a number, or one for each parameter as a sequence or a mapping by name.
        The prior's own `sd()` is 0.6 times as large.

    Examples
    --------
    >>> round(HalfNormal(sd=10).quantile(0.95), 1)
    19.6
    """

    _holds = (half.HalfNormal,)

    @usage("HalfNormal(sd=1): a spread is always named.")
    def __init__(self, *, sd: Any) -> None:
        self._set(half.HalfNormal, scale=sd)

    def _argument_name(self, field: str) -> str:
        return "sd"


class HalfCauchy(_Scale):
    """Density proportional to 1 / (1 + (x / scale)^2), from zero up. It has no finite mean.

    Parameters
    ----------
    scale
        The median: a number, or one for each parameter as a sequence or a mapping by name.

    Examples
    --------
    >>> round(HalfCauchy(scale=2.5).cdf(2.5), 9)
    0.5
    """

    unlabelled: half.HalfCauchy
    _holds = (half.HalfCauchy,)

    @usage("HalfCauchy(scale=2.5): a spread is always named.")
    def __init__(self, *, scale: Any) -> None:
        self._set(half.HalfCauchy, scale=scale)

    @property
    def scale(self) -> Any:
        """The scale: a float, or a Series by parameter."""
        return self._shown(self.unlabelled.scale)


class HalfStudentT(_Scale):
    """`scale * |t|`, where t has Student's distribution.

    Parameters
    ----------
    df, scale
        The degrees of freedom and the scale. Each is a number, or one for each parameter as a
        sequence or a mapping by name.

    Examples
    --------
    >>> round(HalfStudentT(3, scale=2.5).mean(), 3)
    2.757
    """

    unlabelled: half.HalfStudentT
    _holds = (half.HalfStudentT,)

    @usage("HalfStudentT(3, scale=2.5): a spread is always named.")
    def __init__(self, df: Any, *, scale: Any) -> None:
        self._set(half.HalfStudentT, scale=scale, df=df)

    @property
    def df(self) -> Any:
        """The degrees of freedom: a float, or a Series by parameter."""
        return self._shown(self.unlabelled.df)

    @property
    def scale(self) -> Any:
        """The scale: a float, or a Series by parameter."""
        return self._shown(self.unlabelled.scale)

    def _arguments(self) -> dict[str, Any]:
        return {"df": self.df, "scale": self.scale}


class LogNormal(_Scale):
    """A positive number whose log is Gaussian.

    Parameters
    ----------
    mean, sd
        Of the log. Each is a number, or one for each parameter as a sequence or a mapping by
        name. The methods `mean()` and `sd()` give those of the number itself.

    Examples
    --------
    >>> LogNormal(0, sd=1).quantile([0.025, 0.5, 0.975]).round(2)
    array([0.14, 1.  , 7.1 ])
    """

    _holds = (log_normal.LogNormal,)

    @usage("LogNormal(0, sd=1), with the mean and the sd of the log: a spread is always named.")
    def __init__(self, mean: Any = 0.0, *, sd: Any) -> None:
        self._set(log_normal.LogNormal, loc=mean, scale=sd)
        if np.any(abs(self.unlabelled.parameters["loc"]) > 2 * np.log(LARGEST)):
            raise ModelError(
                f"LogNormal's mean is that of the log, so {show(mean)} stands for a number beyond "
                f"{LARGEST**2:g} or its inverse. For a median of m, give mean=math.log(m)."
            )

    def _argument_name(self, field: str) -> str:
        return {"loc": "mean", "scale": "sd"}[field]
