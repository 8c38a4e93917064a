"""A regression's auxiliary parameters on their own: their coordinates and their prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._model.transform import Transform
from bayesfit._numeric import FloatArray
from bayesfit.parameters import Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._joint_prior import JointPrior


@dataclass(frozen=True, eq=False)
class Auxiliary:
    """Methods take values, or their unbounded coordinates u, as rows."""

    parameters: ParameterVector
    prior: JointPrior

    @classmethod
    def of(cls, declared: tuple[Parameter, ...], whole: JointPrior) -> "Auxiliary":
        """They are the last of the parameters that the `whole` prior describes."""
        parameters = ParameterVector(declared)
        prior = whole.restricted(np.arange(whole.size) >= whole.size - parameters.size)
        assert prior is not None
        return cls(parameters, prior)

    @cached_property
    def transform(self) -> Transform:
        return Transform.of(self.parameters, self.prior, None)

    def values(self, u: FloatArray) -> FloatArray:
        return self.transform.constrain(u) if self.parameters.size else u

    def coordinates(self, values: FloatArray) -> FloatArray:
        """A value that the prior rules out is replaced by the prior's median."""
        if not self.parameters.size:
            return values
        lower, upper = self.prior.bounds()
        is_inside = (lower < values) & (values < upper)
        return self.transform.unconstrain(np.where(is_inside, values, self.prior.centre()))

    def log_prior(self, u: FloatArray, jacobian: bool) -> FloatArray:
        """With the `jacobian` it is the density of u itself, and includes what flat means."""
        if not self.parameters.size or not (jacobian or self.prior.terms):
            return np.zeros(len(u))
        values = self.values(u)
        total = self.prior.logpdf(values[:, None])[:, 0]
        if not jacobian:
            return self.prior.power * (total + self.prior.log_stretch(values))
        for parameter, place in self.parameters:
            is_flat = self.prior.uncovered[place]
            total = total + parameter.support.log_flat(values[:, place])[:, is_flat].sum(1)
        return self.prior.power * total + self.transform.log_jacobian(u)
