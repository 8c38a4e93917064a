"""Turning a stated belief, or another library's penalty, into a prior's numbers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfit._errors import ModelError, real, show
from bayesfit.losses import LOSS_VARIANCE

CONVENTIONS = ("sklearn", "mean-loss", "precision")


def tail_of(lower: float, upper: float, mass: float, bounds: tuple[float, float]) -> float:
    """The mass in each tail outside a stated interval."""
    if not 0 < mass < 1:
        raise ModelError(f"mass must lie between 0 and 1, such as 0.9, not {show(mass)}.")
    if not bounds[0] < lower < upper < bounds[1]:
        raise ModelError(
            f"The interval from {show(lower)} to {show(upper)} must rise, and lie strictly "
            f"between {show(bounds[0])} and {show(bounds[1])}."
        )
    return (1 - mass) / 2


def positive_root(function: Callable[[float], float], guess: float) -> float:
    """The zero of an increasing function of a positive number."""
    from scipy.optimize import brentq

    low = high = np.log(guess)
    with np.errstate(all="ignore"):
        for step in 1.3 ** np.arange(22) / 4:
            too_high, too_low = function(np.exp(low)) > 0, function(np.exp(high)) < 0
            if not (too_high or too_low):
                return float(np.exp(brentq(lambda u: function(np.exp(u)), low, high, xtol=1e-14)))
            low, high = low - step * too_high, high + step * too_low
    raise ModelError("No prior of this family has that interval. Widen or narrow it.")


class Penalty(NamedTuple):
    """How a penalty is measured: against which cost, of how many rows and what noise."""

    convention: str
    n: float | None
    variance: float
    sd_was_given: bool
    is_logistic: bool

    @classmethod
    def of(cls, n: float | None, sd: float | None, convention: str, model: str) -> "Penalty":
        if convention not in CONVENTIONS or model not in ("linear", "logistic"):
            raise ModelError(
                "convention must be 'sklearn', 'mean-loss' or 'precision', and model 'linear' or "
                f"'logistic', not {show(convention)} and {show(model)}."
            )
        is_logistic = model == "logistic"
        if sd is None and convention == "sklearn" and not is_logistic:
            raise ModelError(
                "The sklearn convention needs sd=, the noise's standard deviation. For logistic "
                "regression pass model='logistic'."
            )
        if sd is None or is_logistic:
            return cls(convention, n, LOSS_VARIANCE, convention != "mean-loss", is_logistic)
        return cls(convention, n, float(real(sd, "sd", positive=True)) ** 2, True, False)

    def unit(self, power: int) -> float:
        """The penalty that stands for a precision of 1 (`power` 2) or a Laplace scale of 1 (1).

        For logistic regression, scikit-learn's penalty is 1 / C.
        """
        if self.convention == "precision" or (self.convention == "sklearn" and self.is_logistic):
            return 1.0
        if self.convention == "sklearn" and power == 2:
            return self.variance
        if self.n is None:
            raise ModelError(f"The {self.convention} convention needs n=, the number of rows.")
        per_row = self.variance / float(real(self.n, "n", positive=True))
        return 2 * per_row if self.convention == "mean-loss" and power == 1 else per_row
