"""The priors of a mixed model's sds and correlations, for those as they are reported."""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.draws import Draws
from bayesfit._distributions.spreads import LKJ
from bayesfit._inference.inference import Inference
from bayesfit._inference.multilevel.point import Point, point_of
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._multilevel.factors import Block
from bayesfit._numeric import FloatArray, Floats

N_DRAWS = 50_000
"""Of a prior without a formula. Few of them fall in the window if the data is far narrower."""


@dataclass(frozen=True, eq=False)
class _Rescaled(ArrayDistribution):
    """A multiple of a positive number. It answers only what a picture asks of a prior."""

    inner: ArrayDistribution
    scale: float
    bounds = (0.0, np.inf)

    def logpdf(self, x: Floats) -> FloatArray:
        return self.inner.logpdf(x / self.scale) - np.log(self.scale)

    def quantile(self, q: Floats) -> FloatArray:
        return self.scale * self.inner.quantile(q)


def as_reported(inference: Inference, j: int, stated: ArrayDistribution) -> ArrayDistribution:
    """The marginal prior of the parameter at j, from the one that is stated for it.

    That of an sd may be relative to the noise sd, which is taken at its MAP. Under LKJ(eta), one
    correlation among k effects is like the only one under LKJ(eta + (k - 2) / 2).
    """
    point = point_of(inference.map)
    if point is None:
        problem = Problem.of(inference)
        point = Point(problem, *problem.trial(np.ones(1)))
    function, natural = point.problem.function, point.problem.natural
    position = j - function.n_coefficients
    for block, eta in zip(function.blocks, natural.etas):
        correlations = function.n_sds + block.correlations
        of_intercept = [block.sds[0], *correlations[: len(block.sds) - 1]]
        if natural.anchor(block) is not None and position in of_intercept:
            assert eta is not None
            return _carried_to_zero(point, block, eta).columns([position])
        if stated.is_relative and position in block.sds:
            return _Rescaled(stated, point.spread.sigma.item() / function.sd_units[position])
        if eta is not None and position in correlations:
            return LKJ(np.full((1, 1), eta + (len(block.sds) - 2) / 2))
    return stated


def _carried_to_zero(point: Point, block: Block, eta: float) -> Draws:
    """Draws of all that is reported, for a block whose priors are about an intercept elsewhere."""
    function, natural = point.problem.function, point.problem.natural
    rng = np.random.default_rng(0)
    z = np.repeat(natural.of(point.spread), N_DRAWS, axis=0)
    for j in block.sds:
        prior = natural.priors[j]
        assert prior is not None
        z[:, j] = np.log(prior.sample(rng, N_DRAWS).ravel() / function.sd_units[j])
    size = len(block.sds)
    for n_given, j in zip(np.triu_indices(size, 1)[0], function.n_sds + block.correlations):
        partial = LKJ(np.full((1, 1), eta + (size - 2 - n_given) / 2))
        z[:, j] = natural.supports[j].unconstrain(partial.sample(rng, N_DRAWS).ravel())
    values = natural.reported(z)
    return Draws(values[None], np.full((2, values.shape[1]), np.inf))
