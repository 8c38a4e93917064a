"""Each level's own estimate of an effect, as if its factor had no population.

It maximises the likelihood of the level's rows over all the level's effects. The coefficients and
the other factors' effects stay at the MAP, except for factors that are nested in this one, whose
effects are part of what the level's own rows show.

All the levels take Newton's steps together. A vanishing ridge penalty keeps each step finite, and
an estimate that still grows as the penalty vanishes is infinite. It is not identified if the level
fits as well with the effect held elsewhere.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from bayesfit._inference.multilevel.point import Point
from bayesfit._multilevel.factors import Factor
from bayesfit._numeric import FloatArray

PENALTIES = (1e-8, 1e-10)
"""As shares of a level's information. An infinite estimate grows with the log of the penalty."""
GROWTH = 0.02
"""Between those two, an infinite estimate grows by about a quarter, and a finite one hardly."""
LEAST_GROWTH = 1e-3
"""In whitened units. A smaller change is the penalty's pull on an estimate that is near zero."""
TIE = 1e-6
"""As a share of a level's information. A fit whose log likelihood is this close is as good."""
LAST_STEP = 1e-5
"""In whitened units. Newton's method leaves an error of about the square of its last step."""
MOST_STEPS = 100
"""Towards infinity a step gains one unit of a logit, and the weaker penalty stops that at 25."""
MOST_HALVINGS = 30
"""Of a step that does not rise."""
ROUND_OFF = 1e-12
"""Of a level's log likelihood, relative to its size."""

RowTerms = Callable[[FloatArray], tuple[FloatArray, FloatArray, FloatArray]]
"""From the rows' predictors to their log likelihoods, scores and weights."""


def unpooled_effects(point: Point, position: int, term: int) -> FloatArray:
    """For each level of the factor at this position: ±inf if it diverges, NaN if not identified."""
    factors = point.problem.function.factors
    factor = factors[position]
    sigma = point.spread.sigma.item()
    Z = sigma * factor.Z
    of_term = sigma * factor.basis[term]
    pooled = point.effects[0, factors.places[position]].reshape(factor.shape) / sigma
    row_terms = _row_terms(point)
    eta = _rest_of_predictor(point, position) + (Z * pooled[factor.codes]).sum(1)
    information = factor.totals(row_terms(eta)[2] * (Z**2).sum(1))
    levels = _Levels(factor, row_terms, np.where(information > 0, information, 1))

    first, _ = levels.maximise(eta, Z, PENALTIES[0], np.zeros(factor.shape))
    moves, heights = levels.maximise(eta, Z, PENALTIES[1], first)
    unit = np.linalg.norm(of_term)
    direction = of_term / unit
    move = moves @ direction
    growth = move - first @ direction
    diverges = abs(growth) > GROWTH * abs(move) + LEAST_GROWTH
    effects = np.where(diverges, np.copysign(np.inf, growth), (pooled + moves) @ of_term)

    # The effect is held one unit from its pooled value, on the side away from its own estimate.
    held = np.where(move > 0, -1.0, 1.0)
    others = Z @ scipy.linalg.null_space(direction[None])
    start = np.zeros((len(held), others.shape[1]))
    eta_held = eta + (Z @ direction) * held[factor.codes]
    _, held_heights = levels.maximise(eta_held, others, PENALTIES[1], start)
    return np.where(heights - held_heights > TIE * levels.information, effects, np.nan)


def _rest_of_predictor(point: Point, position: int) -> FloatArray:
    """Without the effects of one factor, and of those nested in it."""
    function = point.problem.function
    factors = function.factors
    effects = point.effects[0].copy()
    for other, place in zip(factors, factors.places):
        if _is_nested(other, factors[position]):
            effects[place] = 0
    return np.asarray(function.whitened_X @ point.c[0] + factors.Z @ effects)


def _is_nested(inner: Factor, outer: Factor) -> bool:
    """Whether each level of the one has rows in only one level of the other."""
    parent = np.zeros(len(inner.levels), np.intp)
    parent[inner.codes] = outer.codes
    return bool(np.array_equal(parent[inner.codes], outer.codes))


def _row_terms(point: Point) -> RowTerms:
    linear, generalised = point.problem.linear, point.problem.generalised
    auxiliary = point.spread.auxiliary
    variance = point.spread.sigma.item() ** 2

    def of_noise(eta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        assert linear is not None
        errors = linear.residuals - eta
        return -(errors**2) / (2 * variance), errors / variance, np.full(len(eta), 1 / variance)

    def of_family(eta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        assert generalised is not None
        (kernel,) = generalised.kernel(eta[None], auxiliary)
        (score,), (weight,) = generalised.score_and_weight(eta[None], auxiliary)
        return kernel, score, weight

    return of_family if linear is None else of_noise


@dataclass(frozen=True, eq=False)
class _Levels:
    """A small regression in each level of a factor."""

    factor: Factor
    row_terms: RowTerms
    information: FloatArray
    """The trace of each level's, at its pooled effects."""

    def maximise(
        self, offset: FloatArray, Z: FloatArray, penalty: float, start: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Each level's coefficients u of the predictor offset + Z u, and its log likelihood."""
        factor = self.factor
        ridge = penalty * self.information

        def predictor(u: FloatArray) -> FloatArray:
            return offset + (Z * u[factor.codes]).sum(1)

        def log_likelihood(u: FloatArray) -> FloatArray:
            return factor.totals(self.row_terms(predictor(u))[0])

        def objective(u: FloatArray) -> FloatArray:
            return log_likelihood(u) - ridge * (u**2).sum(1) / 2

        u = start
        for _ in range(MOST_STEPS if Z.shape[1] else 0):
            step = self._newton_step(predictor(u), Z, ridge, u)
            here = objective(u)
            for _ in range(MOST_HALVINGS):
                falls = ~(objective(u + step) >= here - ROUND_OFF * (1 + abs(here)))
                if not falls.any():
                    break
                step[falls] /= 2
            u = u + step
            if abs(step).max() < LAST_STEP:
                break
        return u, log_likelihood(u)

    def _newton_step(
        self, eta: FloatArray, Z: FloatArray, ridge: FloatArray, u: FloatArray
    ) -> FloatArray:
        _, score, weight = self.row_terms(eta)
        totals = self.factor.totals
        gradient = np.column_stack([totals(score * z) for z in Z.T]) - ridge[:, None] * u
        curvature = np.array([[totals(weight * a * b) for a in Z.T] for b in Z.T]).T
        curvature += ridge[:, None, None] * np.eye(Z.shape[1])
        return np.asarray(np.linalg.solve(curvature, gradient[..., None])[..., 0])
