"""The profile evidence of linear regressions by group, whose slopes come from Gaussians.

Each slope has its own mean and sd across the groups, so that none is pulled towards zero and the
columns' units do not matter. That is a mixed model, and the best prior is its MLE. Other weights
multiply all the sds alike. The weight is sigma^2 over the mean of their squares.
"""

from dataclasses import replace

import numpy as np

from bayesfit import likelihoods, priors
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import DataError
from bayesfit._functions.linear import KnownNoise, Linear
from bayesfit._inference.inference import Inference
from bayesfit._inference.multilevel.point import point_of
from bayesfit._model.model import Model
from bayesfit._multilevel.gaussian import LinearMixed
from bayesfit._multilevel.pooling import pooling_of
from bayesfit._numeric import FloatArray
from bayesfit._tuning.profile import Point, Profile

WIDEST = 1e4
"""The weakest prior that is shown has sds this many times the best."""
DIFFERENCE = 1e-4
"""In log weight, for the slope of the evidence."""


def why_not_pooled(function: Linear) -> str | None:
    """The reason, if the groups' slopes cannot each be given a population."""
    try:
        mixed = pooling_of(function, priors.Hierarchical(priors.Gaussian)).function
    except DataError as error:
        return str(error)
    assert isinstance(mixed, LinearMixed)
    if mixed.basis.shape[1] < mixed.n_coefficients:
        return "The columns are collinear, so the slopes' means cannot be told apart."
    return None


class SlopesProfile(Profile):
    family = priors.Gaussian

    def __init__(self, function: Linear, variance: float | None) -> None:
        if variance is not None and function.sd is None:
            function = _with_noise(function, variance)
        pooling = pooling_of(function, priors.Hierarchical(priors.Gaussian))
        mixed = pooling.function
        self.divisors = 1.0 if pooling.divisors is None else pooling.divisors
        model = Model.of(likelihoods.LinearRegression(), priors.Flat(), mixed)
        point = point_of(Inference(model, None, seed=0).map)
        assert point is not None
        self.problem = point.problem
        (self.factor,) = point.problem.function.factors
        self.noise_df = float(mixed.n[0])
        self.entries = self.factor.terms if len(self.factor.terms) > 1 else None

        # As for groups' means, no prior weighs more than all the data together.
        least = function.n.sum() ** -0.5
        best = abs(np.diagonal(point.spread.lambdas[0][0]))
        self.best = np.maximum(best, least)
        self.best_weight = 1 / float(np.mean(self._relative_sds(self.best) ** 2))
        self.most = self.best_weight * float(self.best.max() / least) ** 2
        self.least = self.best_weight / WIDEST**2

    def _relative_sds(self, whitened: FloatArray) -> FloatArray:
        return whitened * np.diagonal(self.factor.basis) / self.divisors

    def local_maxima(self) -> list[float]:
        return [self.best_weight]

    def at(self, weight: float) -> Point:
        weights = weight * np.exp(DIFFERENCE * np.array([0, -1, 1]))
        sds = self.best * np.sqrt(self.best_weight / weights)[:, None]
        gamma, spread = self.problem.best_given([sds[:, :, None] * np.eye(len(self.best))])
        coefficients = self.problem.coefficients
        _, below, above = self.problem.marginal(coefficients.c(gamma), spread, False)[0]
        sigma = spread.sigma[0]
        prior = Normal(coefficients.beta(gamma[:1]), sigma * self._relative_sds(sds[:1]))
        return Point((above - below) / (2 * DIFFERENCE), prior, sigma**2)


def _with_noise(function: Linear, variance: float) -> Linear:
    """The function without its noise parameter."""
    parameters = replace(function.parameters, declared=function.parameters.declared[:1])
    parts = function.groups, function.n, function.statistics, float(np.sqrt(variance))
    return KnownNoise(parameters, *parts, function.log_jacobian, function.intercept)
