"""The profile evidence of Dirichlet, Beta, Gamma and inverse gamma priors.

In each, a group adds log Gamma(shape + count) - log Gamma(shape) to the log evidence. So the best
shapes at a given weight solve equations in differences of digammas.
"""

from collections.abc import Iterable
from itertools import compress
from typing import ClassVar

import numpy as np

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta, Dirichlet
from bayesfit._distributions.gamma import Gamma, InverseGamma
from bayesfit._errors import DataError
from bayesfit._functions.gaussian import Variance
from bayesfit._functions.rates import Proportion, Rate, Shares
from bayesfit._numeric import FloatArray, digamma_step
from bayesfit._statistics.counts import Counts, tally
from bayesfit._tuning.profile import Point, Profile, groups_with_data

UNSEEN_COUNT = 0.5
"""What an outcome that never occurs is given, out of all the data, to keep the prior proper."""
LEAST_TOTAL_WEIGHT = 0.01
"""In trials. The weakest Dirichlet that is tried adds this much to all the groups together."""
LEAST_TOTAL_SHAPE = 1e-3
"""In events. The weakest Gamma adds about this much, if its mean is the highest group's rate."""

MOST_SECANT_STEPS = 100
"""A safeguard. From the last weight's answer, a few steps are enough."""
SUM_TOLERANCE = 1e-13
"""The relative error at which a digamma sum is on target: a few hundred times its round-off."""
FIRST_ELASTICITY = 0.7
"""A guess, until there is a secant. The true one lies between 0 and 1."""
LEAST_ELASTICITY = 0.02
"""A step is divided by the elasticity, so a secant near zero would send it far off."""
LONGEST_STEP = 2
"""In log shape. The straight line in logs is trusted only so far."""
SHORTEST_SECANT = 1e-9
"""In log shape. A secant over a shorter step is spoilt by round-off."""


class _DigammaSums:
    """For each column of counts, the sum over groups of digamma(shape + count) - digamma(shape).

    Groups with equal counts share a term, so a million groups may cost only a few hundred terms.
    """

    def __init__(self, columns: Iterable[FloatArray]) -> None:
        self.tallies = [tally(column) for column in columns]

    def __call__(self, shapes: Iterable[float]) -> FloatArray:
        sums = [
            repeats @ digamma_step(shape, counts)
            for shape, (counts, repeats) in zip(shapes, self.tallies)
        ]
        return np.array(sums)

    def solve(
        self, shapes: FloatArray, target: float | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The shapes at which every sum equals `target`, and those sums, from a first guess.

        Without a target, the sums are made equal to each other while the shapes keep their total.

        This is the secant method in logs. A group's term is 1 / shape + 1 / (shape + 1) + ..., so
        log(sum) falls with log(shape) along a nearly straight line. The elasticity is minus its
        slope.
        """
        total = shapes.sum()
        sums = self(shapes)
        elasticity = np.full(len(shapes), FIRST_ELASTICITY)
        for _ in range(MOST_SECANT_STEPS):
            log_sums = np.log(sums)
            if target is None:
                # With this common goal the steps leave the total unchanged, to first order.
                goal = np.average(log_sums, weights=shapes / elasticity)
            else:
                goal = np.log(target)
            excess = log_sums - goal
            if abs(excess).max() < SUM_TOLERANCE:
                break

            moved = shapes * np.exp(np.clip(excess / elasticity, -LONGEST_STEP, LONGEST_STEP))
            if target is None:
                moved *= total / moved.sum()
            step = np.log(moved / shapes)
            shapes = moved
            sums = self(shapes)

            secant = np.clip((log_sums - np.log(sums)) / step, LEAST_ELASTICITY, 1)
            elasticity = np.where(abs(step) > SHORTEST_SECANT, secant, elasticity)
        return shapes, sums


def _without_empty_groups(statistics: Counts) -> Counts:
    """A group with events but no exposure is not empty."""
    has_data = groups_with_data(statistics.exposure + statistics.counts[:, 0])
    if has_data.all():
        return statistics
    return statistics.regroup(np.flatnonzero(has_data))


class DirichletProfile(Profile):
    """Dirichlet-multinomial counts by group. The weight w is the sum of the alphas.

    The derivative of the log evidence in alpha_k is (Minka, 2000)

        sum over groups of digamma(alpha_k + count_k) - digamma(alpha_k)
                           - digamma(w + trials) + digamma(w).

    At the best alphas of a given sum, it is the same for every k.
    """

    family: ClassVar[type[priors.Prior]] = priors.Dirichlet

    def __init__(self, function: Shares, variance: float | None) -> None:
        statistics = _without_empty_groups(function.statistics)
        trials = statistics.exposure
        if trials.max() <= 1:
            raise DataError(
                "Every group has a single trial, which cannot show how groups differ. "
                "Use coarser groups, or choose the prior yourself."
            )
        totals = np.einsum("gk->k", statistics.counts)
        self.entries = function.names
        self.is_seen = totals > 0
        self.has_unseen_outcome = not self.is_seen.all()
        self.of_counts = _DigammaSums(compress(statistics.counts.T, self.is_seen))
        self.of_trials = _DigammaSums([trials])
        self.least = LEAST_TOTAL_WEIGHT / len(trials)
        self.most = float(totals.sum())
        self.last_mean = totals[self.is_seen] / self.most

    def at(self, weight: float) -> Point:
        seen_alpha, sums = self.of_counts.solve(weight * self.last_mean)
        self.last_mean = seen_alpha / weight
        slope = np.inf  # if only one outcome ever occurs, a heavier prior is always better
        if len(seen_alpha) > 1:
            slope = seen_alpha @ sums - weight * self.of_trials([weight])[0]

        alpha = np.full(len(self.is_seen), weight * UNSEEN_COUNT / self.most)
        alpha[self.is_seen] = seen_alpha
        alpha *= weight / alpha.sum()
        return Point(float(slope), self._distribution(alpha[None]))

    def _distribution(self, alpha: FloatArray) -> ArrayDistribution:
        return Dirichlet(alpha)


class BetaProfile(DirichletProfile):
    """Beta-binomial counts by group: a Dirichlet over successes and failures."""

    family = priors.Beta

    def __init__(self, function: Proportion, variance: float | None) -> None:
        super().__init__(function, variance)
        self.entries = None

    def _distribution(self, alpha: FloatArray) -> ArrayDistribution:
        return Beta(alpha[:, :1], alpha[:, 1:])


class GammaProfile(Profile):
    """Gamma-Poisson counts by group. The weight is the rate b of a Gamma(a, b).

    Up to a constant, a group's log evidence is

        log Gamma(a + count) - log Gamma(a) + a log b - (a + count) log(b + exposure).

    At the best a, the digamma sum therefore equals the sum of log(1 + exposure / b).
    """

    family: ClassVar[type[priors.Prior]] = priors.Gamma

    def __init__(self, function: Rate, variance: float | None) -> None:
        statistics = _without_empty_groups(function.statistics)
        self._set_counts(statistics.counts[:, 0], statistics.exposure)

    def _set_counts(self, counts: FloatArray, exposure: FloatArray) -> None:
        if not exposure.all():
            raise DataError("A group has events but no exposure. Mend or leave out that group.")
        self.counts = counts
        self.exposure = exposure
        self.has_unseen_outcome = not counts.any()
        self.of_counts = _DigammaSums([counts])
        least_exposure_per_event = float((exposure / (counts + 1)).min())
        self.least = LEAST_TOTAL_SHAPE * least_exposure_per_event / len(counts)
        self.most = float(exposure.sum())
        self.last_mean = counts.sum(keepdims=True) / self.most

    def at(self, weight: float) -> Point:
        if self.has_unseen_outcome:
            token_shape = np.full((1, 1), weight * UNSEEN_COUNT / self.most)
            return Point(np.inf, self._distribution(token_shape, weight))
        target = np.log1p(self.exposure / weight).sum()
        shape, _ = self.of_counts.solve(weight * self.last_mean, target)
        self.last_mean = shape / weight
        slopes = (shape * self.exposure - weight * self.counts) / (weight + self.exposure)
        return Point(float(slopes.sum()), self._distribution(shape[None], weight))

    def _distribution(self, shape: FloatArray, weight: float) -> ArrayDistribution:
        return Gamma(shape, weight)


class InverseGammaProfile(GammaProfile):
    """Gaussian variances by group, about a known mean.

    The likelihood of 1 / variance is that of a Poisson rate, with half the rows as the count and
    half the sum of squares as the exposure.
    """

    family = priors.InverseGamma

    def __init__(self, function: Variance, variance: float | None) -> None:
        has_data = groups_with_data(function.n)
        squares = function.squares_about(function.mean)
        self._set_counts(function.n[has_data] / 2, squares[has_data] / 2)

    def _distribution(self, shape: FloatArray, weight: float) -> ArrayDistribution:
        return InverseGamma(shape, weight)
