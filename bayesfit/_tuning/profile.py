"""The profile evidence: the log evidence as a function of the prior's weight alone.

At each weight, the prior's mean and the noise variance take their best values. A weight is in the
data's own units: Beta(a, b) weighs a + b trials, a Gamma weighs its rate in exposure, and a
Gaussian of variance tau^2 weighs sigma^2 / tau^2 observations of noise variance sigma^2.
"""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import labelled_rows
from bayesfit._distributions.labels import Labels
from bayesfit._errors import DataError
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.priors import Prior

LOG_WEIGHT_TOLERANCE = 1e-11
"""To which a maximum is located, so that the weight has about eleven digits."""

COMPLETE_POOLING = (
    "The groups differ no more than chance would make them, so the evidence keeps rising towards "
    "complete pooling. The prior is held at the weight of all the data together."
)
NO_POOLING = (
    "Each group has one outcome only, so the evidence keeps rising as the prior's weight goes to "
    "zero. The prior is a token one, and the groups are hardly shrunk."
)
UNSEEN_OUTCOME = (
    "An outcome never occurs, so the evidence has no finite optimum: it is highest as that "
    "outcome's prior mean goes to zero. It is given half a count out of all the data."
)


class Point(NamedTuple):
    """The best prior of one weight."""

    slope: float
    """The derivative of the log evidence in the log of the weight."""
    distribution: ArrayDistribution
    variance: float = np.nan
    """The best noise variance at this weight, if the model has Gaussian noise."""


class Profile:
    """The profile evidence of groups that share one prior.

    A subclass serves one kind of likelihood function. It is built from that function and from the
    noise variance, which is None if it is to be learnt or if the model has none.
    """

    family: ClassVar[type[Prior]]
    """The family of priors that it learns."""
    note_at_least: ClassVar[str] = NO_POOLING
    note_at_most: ClassVar[str] = COMPLETE_POOLING

    least: float
    """The smallest weight that is tried."""
    most: float
    """The largest. Across groups it is the weight of all the data together."""
    noise_df: float
    """How many rows inform the noise variance, if the model has one."""
    has_unseen_outcome = False
    """Whether an outcome never occurs, so that its best prior mean would be zero."""
    entries: tuple[Hashable, ...] | None = None
    """The names of the prior's entries, if it is the prior of a vector."""

    def __init__(self, function: Any, variance: float | None) -> None:
        raise NotImplementedError

    def at(self, weight: float) -> Point:
        raise NotImplementedError

    def result_at(self, weight: float) -> Point:
        """What the user gets if this weight is chosen. It can differ from `at` at an end."""
        return self.at(weight)

    def prior(self, points: Sequence[Point], strata: pd.Index | None) -> Prior:
        """The prior that gives each stratum the distribution of its point."""
        rows = [point.distribution for point in points]
        prior = labelled_rows(rows, Labels(strata, self.entries))
        assert isinstance(prior, Prior)
        return prior

    def note_at(self, weight: float) -> str | None:
        """Why the evidence has no finite optimum, if this best weight shows that it has none."""
        if self.has_unseen_outcome:
            return UNSEEN_OUTCOME
        if weight == self.most:
            return self.note_at_most
        if weight == self.least:
            return self.note_at_least
        return None

    def scan_weights(self) -> FloatArray:
        """Weights from the most down to the least, about a factor of e apart."""
        count = int(np.log(self.most / self.least)) + 2
        return np.geomspace(self.most, self.least, count)

    def local_maxima(self) -> list[float]:
        """Each weight at which the evidence has a local maximum, the two ends included.

        A scan brackets each change in the sign of the slope, and Brent's method finds the root.
        The slope keeps its digits where differences of the evidence itself are only round-off.
        """
        if self.at(self.most).slope == np.inf:
            return [self.most]
        from scipy.optimize import brentq

        log_weights = np.log(self.scan_weights())
        scanned = {u: self.at(np.exp(u)).slope for u in log_weights}
        is_rising = np.array(list(scanned.values())) >= 0

        def slope(u: float) -> float:
            # Computed again, a slope near zero could change its sign and undo the bracket.
            return scanned[u] if u in scanned else self.at(np.exp(u)).slope

        maxima = []
        if is_rising[0]:
            maxima.append(self.most)
        for j in np.flatnonzero(~is_rising[:-1] & is_rising[1:]):
            root = brentq(slope, log_weights[j + 1], log_weights[j], xtol=LOG_WEIGHT_TOLERANCE)
            maxima.append(float(np.exp(root)))
        if not is_rising[-1]:
            maxima.append(self.least)
        return maxima


def groups_with_data(sizes: FloatArray) -> BoolArray:
    """Mark the groups whose size is above zero. There must be two or more."""
    has_data = sizes > 0
    if has_data.sum() < 2:
        raise DataError(
            f"A prior is learnt from how groups differ, but {has_data.sum()} has data. "
            "Name two or more groups with by=, or use a coarser prior_by=."
        )
    return has_data
