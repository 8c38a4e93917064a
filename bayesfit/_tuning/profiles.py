"""The evidence as a function of one number, the prior's weight, with all else at its best.

A weight is in the data's own units: trials, exposure or observations. The search follows the
evidence's slope, which keeps its digits where differences of the evidence itself are round-off.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import DataError
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._numeric import Array, digamma_step
from bayesfit._statistics.moments import Moments


class Point(NamedTuple):
    """The best prior of one weight, and the evidence's derivative in log weight there."""

    slope: float
    distribution: ArrayDistribution
    variance: float = np.nan
    """The noise variance that this weight calls for."""


class Profile:
    least: float
    most: float
    """The weight of all the data together, which a learnt prior never exceeds."""
    unseen = False
    """Whether an outcome never occurs, so that its best prior mean would be zero."""

    def at(self, weight: float) -> Point:
        raise NotImplementedError


def _distinct(values: Array) -> tuple[Array, Array]:
    """The distinct counts above zero, and how many groups have each."""
    if values.max() < 4 * len(values) and ((whole := values.astype(np.intp)) == values).all():
        repeats = np.bincount(whole)[1:]
        return np.flatnonzero(repeats) + 1.0, repeats[repeats > 0].astype(float)
    distinct, repeats = np.unique(values[values > 0], return_counts=True)
    return distinct, repeats.astype(float)


class _Pull:
    """For columns of counts, the sum over groups of digamma(alpha + count) - digamma(alpha)."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = [_distinct(column) for column in columns]

    def __call__(self, alpha: Array) -> Array:
        return np.array([r @ digamma_step(a, v) for a, (v, r) in zip(alpha, self.columns)])

    def level(self, alpha: Array, target: float | None = None) -> tuple[Array, Array]:
        """The alpha, and its pulls, at which each is `target`; or else all equal, at the same sum.

        In logs a pull is nearly linear in alpha, so secant steps settle within a few rounds.
        """
        total, pulls, slopes = alpha.sum(), self(alpha), np.full(len(alpha), 0.7)
        for _ in range(100):
            logs = np.log(pulls)
            goal = np.average(logs, weights=alpha / slopes) if target is None else np.log(target)
            if abs(logs - goal).max() < 1e-13:
                break
            moved = alpha * np.exp(np.clip((logs - goal) / slopes, -2, 2))
            moved *= total / moved.sum() if target is None else 1
            step, pulls, alpha = np.log(moved / alpha), self(moved), moved
            secant = np.clip((logs - np.log(pulls)) / step, 0.02, 1)
            slopes = np.where(abs(step) > 1e-9, secant, slopes)
        return alpha, pulls


class OfShares(Profile):
    """Dirichlet-multinomial counts by group. Two columns are the beta-binomial."""

    def __init__(self, counts: Array, trials: Array) -> None:
        if trials.max() <= 1:
            raise DataError(
                "Every group has a single trial, which cannot show how groups differ. "
                "Use coarser groups, or choose the prior yourself."
            )
        totals = np.einsum("gk->k", counts)
        self.seen, self.unseen = totals > 0, bool((totals == 0).any())
        self.pull, self.whole = _Pull(counts.T[self.seen]), _Pull([trials])
        self.least, self.most = 0.01 / len(trials), float(totals.sum())
        self.mean = totals[self.seen] / self.most

    def at(self, weight: float) -> Point:
        alpha, pulls = self.pull.level(weight * self.mean)
        self.mean = alpha / weight
        slope = alpha @ pulls - weight * self.whole([weight])[0] if len(alpha) > 1 else np.inf
        full = np.full(len(self.seen), weight * 0.5 / self.most)  # half a count, if never seen
        full[self.seen] = alpha
        return Point(float(slope), Dirichlet((full * (weight / full.sum()))[None]))


class OfRates(Profile):
    """Gamma-Poisson counts by group. The weight is the Gamma's rate."""

    def __init__(self, counts: Array, exposure: Array) -> None:
        if not exposure.all():
            raise DataError("A group has events but no exposure. Mend or leave out that group.")
        self.counts, self.exposure, self.unseen = counts, exposure, not counts.any()
        self.pull, self.most = _Pull([counts]), float(exposure.sum())
        self.least = 1e-3 * float((exposure / (counts + 1)).min()) / len(counts)
        self.mean = counts.sum(keepdims=True) / self.most

    def at(self, weight: float) -> Point:
        if self.unseen:
            return Point(np.inf, Gamma(np.full((1, 1), weight * 0.5 / self.most), weight))
        shape, _ = self.pull.level(weight * self.mean, np.log1p(self.exposure / weight).sum())
        self.mean = shape / weight
        slope = ((shape * self.exposure - weight * self.counts) / (weight + self.exposure)).sum()
        return Point(float(slope), Gamma(shape[None], weight))


class OfMeans(Profile):
    """Gaussian groups with one noise `variance`, given or learnt, and Gaussian means."""

    def __init__(self, moments: Moments, variance: float | None) -> None:
        self.n, self.within, self.variance = moments.n, moments.squares.sum(), variance
        self.origin = moments.origin[moments.n.argmax()]
        self.means, self.most = moments.distance(self.origin), float(self.n.sum())
        if variance is None and not self.within > 0:
            raise DataError(
                "No group varies within itself, so the noise cannot be told from the spread of "
                "the groups. Give the likelihood sd=."
            )
        noise = variance or self.within / self.most
        self.least = 0.01 * min(1, noise / np.ptp(self.means) ** 2)

    def at(self, weight: float) -> Point:
        kept = self.n / (self.n + weight)
        centre = kept @ self.means / kept.sum()
        squares = weight * kept * (self.means - centre) ** 2
        learnt = (self.within + squares.sum()) / self.most
        variance = self.variance or learnt
        distribution = Normal(np.full((1, 1), self.origin + centre), np.sqrt(variance / weight))
        return Point(float(kept @ (1 - squares / variance)) / 2, distribution, learnt)


class OfRidge(Profile):
    """Regressions that share a prior sd and a noise `variance`. The weight is the ridge penalty."""

    def __init__(self, svds: Sequence[RidgeSVD], variance: float | None) -> None:
        squares = np.concatenate([svd.singular for svd in svds]) ** 2
        scores = np.concatenate([svd.scores for svd in svds]) ** 2
        self.squares, self.scores = squares[squares > 0], scores[squares > 0]
        self.rest, self.count = sum(s.rest for s in svds), sum(s.count for s in svds)
        self.variance = variance
        if not len(self.squares):
            raise DataError("No column varies, so there is nothing to learn a prior from.")
        if variance is None and (self.count < 2 or not self.rest + scores.sum() > 0):
            raise DataError("y varies too little to learn the noise. Give the likelihood sd=.")
        noise = variance or self.rest / self.count
        share = noise / self.scores.max()
        floor = min(1e-3 * share, 1e-6) if variance or share > 1e-26 else 1e-6
        # With no rows to spare the evidence levels off as the noise goes to zero.
        floor = floor if variance or self.count > len(self.squares) else 1e-4
        self.least, self.most = float(floor * self.squares.min()), float(1e8 * self.squares.max())

    def at(self, weight: float) -> Point:
        kept = self.squares / (self.squares + weight)
        squares = self.scores * weight / (self.squares + weight)
        learnt = (self.rest + squares.sum()) / self.count
        variance = self.variance or learnt
        distribution = Normal(np.zeros((1, 1)), np.sqrt(variance / weight))
        return Point(float(kept @ (1 - squares / variance)) / 2, distribution, learnt)


def scan_weights(profile: Profile) -> Array:
    """From the most down to the least, about two to a factor of ten."""
    count = int(np.log(profile.most / profile.least)) + 2
    return np.geomspace(profile.most, profile.least, count)


def local_maxima(profile: Profile) -> list[float]:
    """Each weight at which the evidence has a local maximum, the ends included."""
    if profile.at(profile.most).slope == np.inf:
        return [profile.most]
    from scipy.optimize import brentq

    logs = np.log(scan_weights(profile))
    slopes = {u: profile.at(np.exp(u)).slope for u in logs}
    rising = np.array([*slopes.values()]) >= 0

    def slope(u: float) -> float:
        return slopes[u] if u in slopes else profile.at(np.exp(u)).slope

    inner = [
        float(np.exp(brentq(slope, logs[j + 1], logs[j], xtol=1e-11)))
        for j in np.flatnonzero(~rising[:-1] & rising[1:])
    ]
    return [profile.most] * bool(rising[0]) + inner + [profile.least] * (not rising[-1])
