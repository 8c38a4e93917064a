"""The default priors of how group effects vary: of their sds, and of their correlations."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfit._distributions import spreads
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.transformed import Squared
from bayesfit._errors import ModelError, show
from bayesfit._usage import usage
from bayesfit.parameters import POSITIVE, Interval
from bayesfit.priors._base import BuiltIn, Prior
from bayesfit.priors._proper import ProperPrior

BOUNDARY_SHAPE = 1.5
"""The density rises from zero as the root of the sd. That is enough to keep the MAP above zero, and
with three groups its 95% intervals still hold a small sd about 95% of the time."""


class BoundaryAvoiding(ProperPrior):
    """The default for a group sd. It is zero at zero, so the MAP never is, and has a heavy tail.

    Its density is 1.5 t^0.5 / (1 + t)^2.5 for t = sd / sigma. Here sigma is the noise sd, or the
    root of the harmonic mean of se^2, or 1 in a model that has neither. A slope's sd is first
    multiplied by its column's sd. So the prior has no units. Its methods describe t.

    Examples
    --------
    >>> round(BoundaryAvoiding().quantile(0.5), 2)
    1.7
    """

    support = POSITIVE
    stated_for = "sd / noise sd"
    _holds = (spreads.BoundaryAvoiding,)

    @usage("BoundaryAvoiding(), without arguments. For a scale of your own, use HalfCauchy.")
    def __init__(self) -> None:
        self._set(spreads.BoundaryAvoiding, a=BOUNDARY_SHAPE)

    def _arguments(self) -> dict[str, Any]:
        return {}

    def _scaled(self, k: float) -> Self:
        """It has no strength, so it stays as it is while other priors are scaled."""
        return self


@dataclass(frozen=True, repr=False)
class OnRoot(BuiltIn):
    """A prior that is stated for the square root of a parameter, such as a dispersion."""

    prior: Prior
    support = POSITIVE

    def for_groups(self, groups: pd.Index | None) -> ArrayDistribution:
        return Squared(self.prior.for_groups(groups))

    def __repr__(self) -> str:
        return f"{self.prior!r} for its square root"


class LKJ(ProperPrior):
    """For the correlations of group effects: a density proportional to det(R)^(eta - 1).

    Name any one correlation of a group term in `ByName`, and it serves for the whole matrix R
    (Lewandowski, Kurowicka and Joe, 2009). Its methods describe the correlation of two effects.

    Parameters
    ----------
    eta
        1 is uniform over all correlation matrices. Above 1, the MAP stays away from -1 and 1.

    Examples
    --------
    >>> round(LKJ(2).sd(), 3)
    0.447
    """

    support = Interval(-1.0, 1.0)
    stated_for = "correlation"
    _holds = (spreads.LKJ,)
    _powers = {"eta": 1}  # noqa: RUF012
    _keeps_to_its_kind = True

    @usage("LKJ(2).")
    def __init__(self, eta: float) -> None:
        if np.ndim(eta) or hasattr(eta, "keys"):
            raise ModelError(f"LKJ's eta must be one number, not {show(eta)}.")
        self._set(spreads.LKJ, eta=eta)
