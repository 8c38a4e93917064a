"""A mixed model's estimate, with what it takes to find the effects and to predict."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._functions.results import Estimate
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.given import residual_vectors
from bayesfit._numeric import FloatArray


@dataclass(frozen=True, eq=False)
class Point:
    """One value of a mixed model's parameters, from which its effects follow."""

    problem: Problem
    gamma: FloatArray
    """As one row."""
    spread: Spread

    @classmethod
    def at(cls, problem: Problem, beta: FloatArray, spread: Spread) -> "Point":
        """From coefficients that were found in an equivalent problem."""
        coefficients = problem.coefficients
        gamma = coefficients.gamma(beta)[None]
        marginal = problem.marginal.refined(coefficients.c(gamma), spread)
        return cls(replace(problem, marginal=marginal), gamma, spread)

    def moved_to(self, theta: FloatArray) -> "Point":
        """The point at other values of the parameters, as they are reported, that lie nearby."""
        beta, spread = self.problem.function.split_point(theta)
        return Point(self.problem, self.problem.coefficients.gamma(beta)[None], spread)

    @property
    def beta(self) -> FloatArray:
        return self.problem.coefficients.exact_beta(self.gamma[0])[None]

    @property
    def c(self) -> FloatArray:
        return self.problem.coefficients.c(self.gamma)

    @cached_property
    def log_likelihood(self) -> FloatArray:
        marginal = self.problem.marginal.refined(self.c, self.spread)
        return marginal(self.c, self.spread, False)[0]

    @cached_property
    def working_model(self) -> Elimination:
        return self.problem.marginal.linearised(self.c, self.spread)

    @cached_property
    def effects(self) -> FloatArray:
        """Their conditional modes."""
        return self.working_model.at(self.spread.lambdas).effects(residual_vectors(self.c))

    def values(self, wanted: Combinations) -> FloatArray:
        return wanted.at(self.beta, self.effects)[0]

    def conditional_sds(self, wanted: Combinations) -> FloatArray:
        """Given all the parameters, by the curvature at the modes."""
        (variances,) = self.working_model.at(self.spread.lambdas).variances(wanted.Z)
        return self.spread.sigma * np.sqrt(variances)


@dataclass(frozen=True, eq=False)
class MixedEstimate(Estimate):
    point: Point | None = None
    """None if there is no finite fit at all."""


def point_of(estimate: Estimate) -> Point | None:
    assert isinstance(estimate, MixedEstimate)
    return estimate.point
