"""Regressions whose family has a dispersion, a scale or a shape to estimate.

Without X, or with the formula "y ~ 1", each is the model of one sample.
"""

from dataclasses import KW_ONLY, dataclass

from bayesfit import families
from bayesfit.families import Family
from bayesfit.likelihoods._regression import OfFamily


@dataclass(frozen=True, repr=False)
class NegativeBinomialRegression(OfFamily):
    """Counts in `exposure=` whose log rate is intercept + X w, and that vary more than Poisson's.

    At the mean m, the variance is m + `dispersion` * m^2, so a dispersion of 0 is Poisson. By
    default its square root has the prior `BoundaryAvoiding()`.

    Parameters
    ----------
    intercept
        Whether there is one.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(NegativeBinomialRegression(), bf.priors.Weak(), [2, 3, 3, 4])
    >>> fit.mle["dispersion"].item(), fit.map["dispersion"].round(3).item()
    (0.0, 0.02)
    """

    _: KW_ONLY
    intercept: bool = True

    def response_family(self) -> Family:
        return families.NegativeBinomial()


@dataclass(frozen=True, repr=False)
class StudentTRegression(OfFamily):
    """y is intercept + X w plus `noise_scale` times a Student's t, so that outliers count little.

    Parameters
    ----------
    df
        The degrees of freedom, such as 4. By default they are estimated, under the prior
        `Gamma(2, rate=0.1)`. The fewer they are, the heavier the tails.
    intercept
        Whether there is one.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(StudentTRegression(df=2), bf.priors.Flat(), [1, 2, 3, 4, 100])
    >>> fit.mle.round(2).to_dict()
    {'intercept': 2.52, 'noise_scale': 1.66}
    """

    df: float | None = None
    _: KW_ONLY
    intercept: bool = True

    def __post_init__(self) -> None:
        self._set_number("df")

    def response_family(self) -> Family:
        return families.StudentT(self.df)


@dataclass(frozen=True, repr=False)
class GammaRegression(OfFamily):
    """Positive amounts whose log mean is intercept + X w, and whose sd is mean / sqrt(`shape`).

    Parameters
    ----------
    intercept
        Whether there is one.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bills = bf.fit(GammaRegression(), bf.priors.Flat(), [10, 30, 50, 70], X=[0, 0, 1, 1])
    >>> bills.predict([0, 1]).round(6).tolist()
    [20.0, 60.0]
    """

    _: KW_ONLY
    intercept: bool = True

    def response_family(self) -> Family:
        return families.Gamma()


@dataclass(frozen=True, repr=False)
class LogNormalRegression(OfFamily):
    """log y is intercept + X w plus Gaussian noise. A `censored=` row lasted beyond its y.

    The noise is `noise_variance`, or `noise_sd` under a prior on that. Predictions are in the units
    of y, so `predict` gives the mean, which is above the median exp(intercept + X w).

    Parameters
    ----------
    intercept
        Whether there is one.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(LogNormalRegression(), bf.priors.Flat(), [2, 3, 5, 9], censored=[0, 0, 1, 0])
    >>> fit.mle.round(3).to_dict()
    {'intercept': 1.528, 'noise_variance': 0.459}
    """

    _: KW_ONLY
    intercept: bool = True

    def response_family(self) -> Family:
        return families.LogNormal()


@dataclass(frozen=True, repr=False)
class WeibullRegression(OfFamily):
    """Lifetimes whose scale is exp(intercept + X w). A `censored=` row lasted beyond its y.

    A coefficient b multiplies every quantile of the lifetime by e^b, and the hazard by
    exp(-`shape` * b).

    Parameters
    ----------
    intercept
        Whether there is one.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(WeibullRegression(), bf.priors.Flat(), [2, 3, 5, 9], censored=[0, 0, 1, 0])
    >>> fit.mle.round(3).to_dict()
    {'intercept': 1.83, 'shape': 1.765}
    """

    _: KW_ONLY
    intercept: bool = True

    def response_family(self) -> Family:
        return families.Weibull()
