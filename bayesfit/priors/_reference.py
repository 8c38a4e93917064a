"""Priors that try to say nothing."""

from dataclasses import dataclass

import pandas as pd

from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import ModelError
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._base import BuiltIn
from bayesfit.priors._joint_prior import JointPrior


class _Reference(BuiltIn):
    def supports(self, parameters: ParameterVector) -> bool:
        return True

    def as_distribution(self) -> Distribution:
        raise ModelError(
            f"{self!r} has no density of its own, since that depends on the likelihood. Fit a "
            "model with it, and plots.update(fit) draws it beside the posterior."
        )

    @property
    def is_scalar(self) -> bool:
        return False

    @property
    def describes_slopes(self) -> bool:
        return False


@dataclass(frozen=True, repr=False)
class Flat(_Reference):
    """Constant in every parameter but a scale or a variance, for which it is constant in log sd.

    The MAP is the MLE, and a linear model's intervals are the classical t intervals.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(bf.likelihoods.Bernoulli(), Flat(), [1, 1, 0]).posterior
    Beta(a=3, b=2)
    """

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        return JointPrior(parameters.size)

    @property
    def is_flat(self) -> bool:
        return True


@dataclass(frozen=True, repr=False)
class Jeffreys(_Reference):
    """The square root of the determinant of the Fisher information.

    A location and a variance are treated apart, as Jeffreys advised, which gives 1 / variance.
    For logistic regression the MAP is Firth's estimate.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(bf.likelihoods.Bernoulli(), Jeffreys(), [1, 1, 0]).posterior
    Beta(a=2.5, b=1.5)
    """

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        return JointPrior(parameters.size, jeffreys=True)

    @property
    def is_jeffreys(self) -> bool:
        return True
