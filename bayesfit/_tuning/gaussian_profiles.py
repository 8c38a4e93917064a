"""The profile evidence of a Gaussian prior under Gaussian noise: on groups' means, or as ridge.

With noise variance sigma^2 and prior variance tau^2, the weight is w = sigma^2 / tau^2. Both models
fall into independent parts: the groups, or the singular directions of X. A part with information
s (its rows, or its squared singular value) and score z has z ~ N(0, sigma^2 (s + w) / w). So the
slope of the log evidence in log w is

    sum of s / (s + w) * (1 - z^2 w / (s + w) / sigma^2) / 2.

It is zero where the parts scatter as much as the prior and the noise lead one to expect (MacKay,
1992).
"""

import numpy as np

from bayesfit import priors
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import DataError
from bayesfit._functions.gaussian import Mean, MeanVariance
from bayesfit._functions.linear import Linear
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._numeric import FloatArray
from bayesfit._tuning.profile import Point, Profile, groups_with_data

LEAST_WEIGHT = 0.01
"""Of one row (with se=, of the lightest group), or of a prior whose sd is the range of the groups'
means if that weighs less."""

LEAST_PENALTY = 1e-6
"""As a share of the smallest squared singular value. No coefficient is then visibly shrunk."""
LEAST_PENALTY_WHEN_WIDE = 1e-4
"""The same with no rows to spare, where the evidence levels off as the noise goes to zero."""
PENALTY_MARGIN = 1e-3
"""With very little noise, the scan goes down to this share of what the best score calls for."""
EXACT_FIT = 1e-26
"""A noise variance below this share of the largest squared score is round-off."""
MOST_PENALTY = 1e8
"""Times the largest squared singular value. It leaves 1e-8 of each coefficient, so stands for 0."""
TO_INFINITY = 1e20
"""A further factor, after which the noise variance is that of a prior sd of 0 to all digits."""


def _slope(kept: FloatArray, squares: FloatArray, variance: float) -> float:
    """The formula above, with s / (s + w) as `kept` and z^2 w / (s + w) as `squares`."""
    return float(kept @ (1 - squares / variance)) / 2


class MeansProfile(Profile):
    """Gaussian groups with one noise variance, whose means are drawn from a Gaussian."""

    family = priors.Gaussian

    def __init__(self, function: Mean | MeanVariance, variance: float | None) -> None:
        moments = function.statistics
        has_data = groups_with_data(function.n)
        if not has_data.all():
            moments = moments.regroup(np.flatnonzero(has_data))
        self.variance = variance
        self.n = moments.n
        self.within_squares = moments.squares.sum()
        if variance is None and not self.within_squares > 0:
            raise DataError(
                "No group varies within itself, so the noise cannot be told from the spread of "
                "the groups. Give the likelihood sd=."
            )
        # Measured from the largest group, means that are far from zero keep their digits.
        self.origin = moments.origin[moments.n.argmax()]
        self.means = moments.distance(self.origin)
        self.noise_df = float(self.n.sum())

        noise = variance or self.within_squares / self.noise_df
        self.least = LEAST_WEIGHT * min(1, self.n.min(), noise / np.ptp(self.means) ** 2)
        self.most = self.noise_df

    def at(self, weight: float) -> Point:
        kept = self.n / (self.n + weight)
        centre = kept @ self.means / kept.sum()
        squares = weight * kept * (self.means - centre) ** 2
        best_variance = (self.within_squares + squares.sum()) / self.noise_df
        variance = self.variance or best_variance
        distribution = Normal(np.full((1, 1), self.origin + centre), np.sqrt(variance / weight))
        return Point(_slope(kept, squares, variance), distribution, best_variance)


class RidgeProfile(Profile):
    """Linear regressions whose slopes share a prior sd about 0. The weight is the penalty."""

    family = priors.Gaussian
    note_at_least = (
        "The evidence keeps rising as the noise goes to zero, so the noise sd is a token one. "
        "Give the likelihood sd= if you know it."
    )
    note_at_most = (
        "The columns explain no more than chance would, so the evidence is highest at a prior sd "
        "of 0. Under that prior the coefficients are exactly zero."
    )

    def __init__(self, function: Linear, variance: float | None) -> None:
        svds = _decompositions(function)
        information = np.concatenate([svd.singular for svd in svds]) ** 2
        squared_scores = np.concatenate([svd.scores for svd in svds]) ** 2
        self.variance = variance
        self.information = information[information > 0]
        self.squared_scores = squared_scores[information > 0]
        self.rss = sum(svd.rest for svd in svds)
        self.noise_df = sum(svd.count for svd in svds)

        if not len(self.information):
            raise DataError("No column varies, so there is nothing to learn a prior from.")
        y_varies = self.rss + squared_scores.sum() > 0
        if variance is None and (self.noise_df < 2 or not y_varies):
            raise DataError("y varies too little to learn the noise. Give the likelihood sd=.")
        self.least = float(self._least_share() * self.information.min())
        self.most = float(MOST_PENALTY * self.information.max())

    def _least_share(self) -> float:
        """The least penalty to try, as a share of the smallest squared singular value.

        A direction with a large score z calls for a penalty of about s * sigma^2 / z^2.
        """
        noise_is_learnt = self.variance is None
        if noise_is_learnt and self.noise_df <= len(self.information):
            return LEAST_PENALTY_WHEN_WIDE
        noise = self.variance or self.rss / self.noise_df
        noise_to_signal = noise / self.squared_scores.max()
        if noise_is_learnt and not noise_to_signal > EXACT_FIT:
            return LEAST_PENALTY
        return min(PENALTY_MARGIN * noise_to_signal, LEAST_PENALTY)

    def at(self, weight: float) -> Point:
        kept = self.information / (self.information + weight)
        squares = self.squared_scores * weight / (self.information + weight)
        best_variance = (self.rss + squares.sum()) / self.noise_df
        variance = self.variance or best_variance
        distribution = Normal(np.zeros((1, 1)), np.sqrt(variance / weight))
        return Point(_slope(kept, squares, variance), distribution, best_variance)

    def result_at(self, weight: float) -> Point:
        """The largest penalty stands for an infinite one, that is a prior sd of exactly 0."""
        if weight != self.most:
            return self.at(weight)
        limit = self.at(TO_INFINITY * weight)
        return limit._replace(distribution=Normal(np.zeros((1, 1)), 0.0))


def _decompositions(function: Linear) -> list[RidgeSVD]:
    """The SVD of each group that has rows, with its intercept eliminated."""
    joint = priors.Gaussian(sd=1).bind(function.parameters, function.groups)
    of_coefficients = joint.restricted(np.arange(joint.size) < len(function.coefficients))
    assert of_coefficients is not None
    svds = [RidgeSVD.of(part, of_coefficients) for part in function.split() if part.n[0] > 0]
    if not svds:
        raise DataError("There is no data to learn a prior from.")
    return svds
