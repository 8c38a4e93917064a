"""Priors that try to say nothing."""

from dataclasses import dataclass

from bayesfit._functions.base import LikelihoodFunction, Regression
from bayesfit._functions.linear import Linear
from bayesfit.priors._base import Prior
from bayesfit.priors._terms import JointPrior, Noise


@dataclass(frozen=True)
class Flat(Prior):
    """Constant in every parameter but a variance, for which it is constant in log sd.

    The MAP is the MLE, and a linear model's intervals are the classical t intervals.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(bf.likelihoods.Bernoulli(), Flat(), [1, 1, 0]).posterior
    Beta(a=3, b=2)
    """

    def supports(self, function: LikelihoodFunction) -> bool:
        return True

    def _terms(self, function: Regression) -> JointPrior:
        return JointPrior(len(function.intercepts))


@dataclass(frozen=True)
class Jeffreys(Prior):
    """The square root of the determinant of the Fisher information.

    A location and a variance are treated apart, as Jeffreys advised, which gives 1 / variance.
    For logistic regression the MAP is Firth's estimate.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(bf.likelihoods.Bernoulli(), Jeffreys(), [1, 1, 0]).posterior
    Beta(a=2.5, b=1.5)
    """

    def supports(self, function: LikelihoodFunction) -> bool:
        general = isinstance(function, Regression) and not isinstance(function, Linear)
        return not general or hasattr(getattr(function, "family", None), "skew")

    def _terms(self, function: Regression) -> JointPrior:
        return JointPrior(
            len(function.intercepts), (), Noise(mode_in_log=False), not function.gaussian
        )
