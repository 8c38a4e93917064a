"""What `priors.Hierarchical` makes of a likelihood: the function of its population."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayesfit._errors import DataError
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._multilevel.combinations import Combinations
from bayesfit._numeric import FloatArray


@dataclass(frozen=True, eq=False)
class Pooling:
    function: LikelihoodFunction
    """Of the population's parameters, and then of any that the groups share, such as the noise."""
    labels: tuple[Hashable, ...]
    """The rows of `Fit.population`. A known mean has one, even if it is no parameter."""
    members: Combinations | None = None
    """For a Gaussian population, the fit's own coefficients, group by group."""
    errors: FloatArray | None = None
    """With by=, the sd of each group's flat intercept given its slopes, in noise sds, or 0."""
    divisors: FloatArray | None = None
    """If the slopes share a standardized spread, that over each of these is a slope's own."""

    def kind_of(self, label: Hashable) -> str:
        """Whether it is a "mean" or a "spread"."""
        return str(label).partition("[")[0]


def require_groups(sizes: FloatArray) -> None:
    count = np.count_nonzero(sizes)
    if count < 2:
        raise DataError(
            f"A population is learnt from how groups differ, but {count} has data. Name two or "
            "more groups with by=."
        )
