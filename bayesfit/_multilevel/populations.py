"""The likelihood of a conjugate population's mean and spread, with its groups integrated out.

A Beta(a, b) or a Dirichlet has the spread 1 / sqrt(a + b), and a Gamma or an inverse gamma has
1 / sqrt(shape). In each, a group's likelihood is a product of terms

    C(a, k) = Gamma(a + k) / (Gamma(a) k!),

for a shape a and a count k. Groups with equal counts share such a term, so a million groups may
cost only a few hundred.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta, Dirichlet
from bayesfit._distributions.gamma import Gamma, InverseGamma
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._numeric import FloatArray, IntArray, digamma_step, slices, stirling, totals
from bayesfit._statistics.counts import tally
from bayesfit.parameters import POSITIVE, Parameter
from bayesfit.priors import Prior

SPREAD = Parameter("spread", POSITIVE, auxiliary=True)
LEAST_SPREAD = 1e-12
"""Stands in for 0, and its inverse for infinity. The population then weighs 1e24 observations."""
CELLS = 2**18
"""Nodes times distinct counts that are handled at once, to stay in the cache."""
INTERPOLATED_TERMS = 10**5
"""Shapes times distinct counts, from which it pays to interpolate their sum."""
NARROW = 1.0
"""The widest range of log shapes that is interpolated."""
DEGREE = 15
"""The sum is analytic within pi of that range, so this degree leaves only round-off."""

Groups = IntArray | slice


@dataclass(frozen=True, eq=False)
class _Tally:
    """Distinct values above zero, and how many groups have each."""

    values: FloatArray
    repeats: FloatArray

    @cached_property
    def _stirling(self) -> float:
        return float(stirling(self.values) @ self.repeats)

    def log_choose(self, shapes: FloatArray) -> FloatArray:
        """The sum of log C(a, k) for each shape a, in a form that is exact when either is huge."""
        if len(shapes) > 2 * DEGREE and len(shapes) * len(self.values) > INTERPOLATED_TERMS:
            logs = np.log(shapes)
            if 0 < np.ptp(logs) < NARROW:
                ends = logs.min(), logs.max()
                fitted = Chebyshev.interpolate(lambda u: self.log_choose(np.exp(u)), DEGREE, ends)
                return np.asarray(fitted(logs))
        k = self.values
        sums = np.empty(len(shapes))
        for part in slices(len(shapes), CELLS / (len(k) + 1)):
            a = shapes[part, None]
            terms = stirling(a + k) + (a - 1) * np.log1p(k / a) + k * np.log1p(a / k)
            sums[part] = terms @ self.repeats
        return sums - self.repeats.sum() * stirling(shapes) - self._stirling


@dataclass(frozen=True, eq=False)
class Population(LikelihoodFunction):
    """Its parameters are the mean, or a Dirichlet's mean shares, and then the spread.

    Methods take their values as rows. One that is `known` is there too, but nothing depends on it.
    """

    known: Mapping[str, float]
    counts: FloatArray
    """By group and outcome."""
    exposure: FloatArray
    peak: float
    """The sum of the groups' log likelihoods, each at its own MLE."""

    @property
    def is_population(self) -> bool:
        return True

    def default_priors(self, named: Collection[Hashable]) -> Mapping[Hashable, Prior]:
        """A known parameter gets any proper prior, so that it integrates to 1."""
        defaults: dict[Hashable, Prior] = dict.fromkeys(self.known, priors.Beta(2, 2))
        if "spread" not in named:
            defaults.setdefault("spread", priors.BoundaryAvoiding())
        return defaults

    def with_known(self, theta: FloatArray) -> FloatArray:
        theta = np.array(theta)
        for name, value in self.known.items():
            theta[..., self.names.index(name)] = value
        return theta

    def _mean_and_weight(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The weight is a + b, or the shape."""
        theta = self.with_known(theta)
        return theta[:, :-1], np.clip(theta[:, -1:], LEAST_SPREAD, 1 / LEAST_SPREAD) ** -2

    @cached_property
    def _tallies(self) -> list[_Tally]:
        return [_Tally(*tally(column)) for column in self.counts.T]

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        rows = theta.reshape(-1, self.parameters.size)
        return self._log_likelihood(*self._mean_and_weight(rows)).reshape(theta.shape[:-1])

    def _log_likelihood(self, mean: FloatArray, weight: FloatArray) -> FloatArray:
        raise NotImplementedError

    @property
    def magnitude(self) -> float:
        """About the size of the terms that cancel in the log likelihood."""
        return float(self.counts.sum())

    @property
    def has_shares(self) -> bool:
        """Whether the mean is a vector of shares."""
        return False

    @property
    def slow_side(self) -> int:
        """The sign of the log means towards which the likelihood may hardly fall, or 0."""
        return 0

    def far_slope(self, theta: FloatArray) -> FloatArray:
        """How fast the log likelihood falls with the log mean, far out on that side."""
        raise NotImplementedError

    def pooled_mean(self) -> FloatArray:
        """That of all the data, with half a count added so that it is inside its range."""
        raise NotImplementedError

    def marginals(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        """The groups' posteriors given each population, of shape (nodes, groups, parameters)."""
        raise NotImplementedError

    def conditional(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        """The joint posteriors, with a row for each population and group in turn."""
        own = self.marginals(theta, groups)
        shape = own.shape
        return own.map(lambda field: np.broadcast_to(field, shape).reshape(-1, shape[-1]))

    def matching(self, mean: FloatArray, variance: FloatArray) -> ArrayDistribution:
        """The members of the family of `marginals` that have these moments."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class BetaPopulation(Population):
    """Each group's counts are beta-binomial: the product of C(alpha, count), over C(a + b, n)."""

    @cached_property
    def _trials(self) -> _Tally:
        return _Tally(*tally(self.exposure))

    @cached_property
    def _constant(self) -> float:
        """What the rows' own log likelihood has beyond that of multinomial totals."""
        at_mle = self._trials.repeats @ stirling(self._trials.values)
        at_mle -= sum(own.repeats @ stirling(own.values) for own in self._tallies)
        return float(self.peak - at_mle)

    @property
    def work(self) -> float:
        return 100.0 * sum(len(own.values) + 1 for own in (*self._tallies, self._trials))

    def _alpha(self, mean: FloatArray, weight: FloatArray) -> FloatArray:
        return np.maximum(weight * np.hstack([mean, 1 - mean]), np.finfo(float).tiny ** 0.5)

    def _log_likelihood(self, mean: FloatArray, weight: FloatArray) -> FloatArray:
        alpha = self._alpha(mean, weight)
        of_counts = sum(own.log_choose(shapes) for own, shapes in zip(self._tallies, alpha.T))
        return self._constant + of_counts - self._trials.log_choose(weight[:, 0])

    def pooled_mean(self) -> FloatArray:
        pooled = np.einsum("gk->k", self.counts) + 0.5
        return (pooled / pooled.sum())[: self.parameters.size - 1]

    def _updated(self, theta: FloatArray, groups: Groups) -> FloatArray:
        return self._alpha(*self._mean_and_weight(theta))[:, None] + self.counts[groups]

    def marginals(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        a, b = self._alpha(*self._mean_and_weight(theta)).T[..., None, None]
        return Beta(a + self.counts[groups, :1], b + self.counts[groups, 1:])

    def matching(self, mean: FloatArray, variance: FloatArray) -> ArrayDistribution:
        weight = mean * (1 - mean) / variance - 1
        return Beta(weight * mean, weight * (1 - mean))


@dataclass(frozen=True, eq=False)
class DirichletPopulation(BetaPopulation):
    """The same for any number of outcomes."""

    @property
    def has_shares(self) -> bool:
        return True

    def alpha(self, theta: FloatArray) -> FloatArray:
        return self._alpha(*self._mean_and_weight(theta))

    def weight_at(self, spreads: FloatArray) -> FloatArray:
        """The sum of the alphas, as a column."""
        theta = np.repeat(spreads[:, None], self.parameters.size, axis=1)
        return self._mean_and_weight(theta)[1]

    @cached_property
    def _terms(self) -> tuple[IntArray, FloatArray, FloatArray]:
        """The outcome, count and repeats of each entry of all the tallies."""
        lengths = [len(own.values) for own in self._tallies]
        outcomes = np.repeat(np.arange(len(lengths)), lengths)
        values = np.concatenate([own.values for own in self._tallies])
        return outcomes, values, np.concatenate([own.repeats for own in self._tallies])

    def slopes(self, alpha: FloatArray) -> FloatArray:
        """The log likelihood's in each alpha, less the part that all of them share."""
        outcomes, values, repeats = self._terms
        rows = [
            totals(outcomes, repeats * digamma_step(row[outcomes], values), len(row))
            for row in alpha
        ]
        return np.array(rows)

    def _alpha(self, mean: FloatArray, weight: FloatArray) -> FloatArray:
        return np.maximum(weight * mean, np.finfo(float).tiny ** 0.5)

    def marginals(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        alpha = self._updated(theta, groups)
        return Beta(alpha, alpha.sum(-1, keepdims=True) - alpha)

    def conditional(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        return Dirichlet(self._updated(theta, groups).reshape(-1, self.counts.shape[1]))


@dataclass(frozen=True, eq=False)
class GammaPopulation(Population):
    """Each count is negative binomial: C(a, k) (1 + e / b)^-a (1 + b / e)^-k, at the exposure e."""

    @cached_property
    def _exposures(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The distinct ones above zero, how many groups have each, and those groups' count."""
        is_exposed = self.exposure > 0
        distinct, which = np.unique(self.exposure[is_exposed], return_inverse=True)
        repeats = np.bincount(which).astype(float)
        return distinct, repeats, totals(which, self.counts[is_exposed, 0])

    @cached_property
    def _constant(self) -> float:
        """What the rows' own log likelihood has beyond that of Poisson totals."""
        (own,) = self._tallies
        return float(self.peak + own.repeats @ stirling(own.values))

    @property
    def work(self) -> float:
        return 100.0 * (len(self._tallies[0].values) + 1) + 20.0 * len(self._exposures[0])

    def _rate(self, mean: FloatArray, shape: FloatArray) -> FloatArray:
        return shape / mean

    @property
    def slow_side(self) -> int:
        """A tiny shape puts nearly all the mass near zero, however large the mean is."""
        return 1

    def far_slope(self, theta: FloatArray) -> FloatArray:
        _, shape = self._mean_and_weight(theta)
        return shape[:, 0] * np.count_nonzero(self.exposure)

    def _log_likelihood(self, mean: FloatArray, weight: FloatArray) -> FloatArray:
        exposures, repeats, counts = self._exposures
        rates = self._rate(mean, weight)
        values = self._constant + self._tallies[0].log_choose(weight[:, 0])
        for part in slices(len(rates), CELLS / len(exposures)):
            ratios = exposures / rates[part]
            values[part] -= weight[part, 0] * (np.log1p(ratios) @ repeats)
            values[part] -= special.xlog1py(counts, 1 / ratios).sum(1)
        return values

    def pooled_mean(self) -> FloatArray:
        return np.array([(self.counts.sum() + 0.5) / self.exposure.sum()])

    def _updated(self, theta: FloatArray, groups: Groups) -> tuple[FloatArray, FloatArray]:
        mean, shape = self._mean_and_weight(theta)
        rate = self._rate(mean, shape)
        return shape[:, None] + self.counts[groups], rate[:, None] + self.exposure[groups, None]

    def marginals(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        return Gamma(*self._updated(theta, groups))

    def matching(self, mean: FloatArray, variance: FloatArray) -> ArrayDistribution:
        return Gamma(mean**2 / variance, mean / variance)


@dataclass(frozen=True, eq=False)
class InverseGammaPopulation(GammaPopulation):
    """1 / variance is like a rate, with half the rows as its count and half the squares as its
    exposure. The population's mean is one over the mean of those."""

    def _rate(self, mean: FloatArray, shape: FloatArray) -> FloatArray:
        return shape * mean

    @property
    def slow_side(self) -> int:
        return -1

    def pooled_mean(self) -> FloatArray:
        return 1 / super().pooled_mean()

    def marginals(self, theta: FloatArray, groups: Groups) -> ArrayDistribution:
        return InverseGamma(*self._updated(theta, groups))

    def matching(self, mean: FloatArray, variance: FloatArray) -> ArrayDistribution:
        shape = mean**2 / variance + 2
        return InverseGamma(shape, mean * (shape - 1))
