"""What a prior that takes its scale from the data is told of that data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from bayesfit._numeric import FloatArray, IntArray

if TYPE_CHECKING:
    from bayesfit.priors._base import Prior


@dataclass(frozen=True, eq=False)
class ColumnUnits:
    """The means and sds of the columns of X, over all the rows of all the groups."""

    slopes: IntArray
    """The positions of their coefficients among the parameters, with a row for each output."""
    intercepts: IntArray
    """The position of each output's, if there are any."""
    means: FloatArray
    sds: FloatArray
    """With the divisor n. A constant column has its size here, and a column of zeros has 1."""

    def sds_at(self, positions: IntArray) -> FloatArray:
        """For some parameters, with 1 for any that is no slope."""
        sds = np.ones(max(positions.max(initial=0), self.slopes.max(initial=0)) + 1)
        sds[self.slopes] = self.sds
        return sds[positions]


@dataclass(frozen=True, eq=False)
class ResponseUnits:
    """Where the linear predictor lies, and how far it can be expected to vary."""

    centre: FloatArray
    """For each output, the link of the mean response."""
    sd: float = 1.0
    noise: Hashable | None = None
    """The name of an unknown noise sd or scale, which is in the same units."""
    needed_priors: Mapping[str, "Prior"] = field(default_factory=dict)
    """For auxiliary parameters that the rows of some group are too few to bound."""
    needy_groups: pd.Index | None = None
    """Those groups, unless they are all that there are."""
    class_counts: FloatArray | None = None
    """If there are cut points, the rows of each group in each category."""


class Units(Protocol):
    """Each is worked out when a prior asks. A model that has none refuses that prior."""

    def of_columns(self, prior: "Prior") -> ColumnUnits: ...

    def of_response(self, prior: "Prior") -> ResponseUnits: ...
