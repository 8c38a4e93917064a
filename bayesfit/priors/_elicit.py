"""Turning a stated belief, or another library's penalty, into a prior's numbers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesfit._errors import ModelError, real, show
from bayesfit._numeric import quietly
from bayesfit.losses import LOSS_VARIANCE

CONVENTIONS = ("sklearn", "mean-loss", "precision")
MODELS = ("linear", "logistic")

FIRST_STEP = 0.25
"""By which a bracket widens, in the log. It is short, since the guess is often close."""
STEP_GROWTH = 1.3
"""Gentle, so that a bracket does not leap past the root to where the function underflows."""
MOST_STEPS = 22
"""They reach about 1e89 times the guess, each way."""
ROOT_TOLERANCE = 1e-14
"""In the log, so this is the root's relative error."""


def tail_of(lower: float, upper: float, mass: float, bounds: tuple[float, float]) -> float:
    """The mass in each tail outside a stated interval, which must lie within the `bounds`."""
    least, most = bounds
    if not 0 < mass < 1:
        raise ModelError(f"mass must lie between 0 and 1, such as 0.9, not {show(mass)}.")
    if not least < lower < upper < most:
        raise ModelError(
            f"The interval from {show(lower)} to {show(upper)} must rise, and lie strictly "
            f"between {show(least)} and {show(most)}."
        )
    return (1 - mass) / 2


@quietly
def positive_root(function: Callable[[float], float], guess: float) -> float:
    """The zero of an increasing function of a positive number.

    The search is in the log. It widens a bracket from the guess until the function changes sign
    in it, and then closes in by Brent's method (Brent, 1973).
    """
    from scipy.optimize import brentq

    def of_log(log_x: float) -> float:
        return function(np.exp(log_x))

    low = high = np.log(guess)
    for step in FIRST_STEP * STEP_GROWTH ** np.arange(MOST_STEPS):
        if of_log(low) > 0:
            low -= step
        elif of_log(high) < 0:
            high += step
        else:
            return float(np.exp(brentq(of_log, low, high, xtol=ROOT_TOLERANCE)))
    raise ModelError("No prior of this family has that interval. Widen or narrow it.")


class Penalty(NamedTuple):
    """How a penalty is measured: against which cost, of how many rows and what noise.

    The MAP minimises RSS / (2 variance) + |w|^2 / (2 sd^2) under a Gaussian prior, and
    RSS / (2 variance) + |w|_1 / scale under a Laplace. Each convention minimises a multiple of
    that, so its penalty is `ridge_unit() / sd^2` or `lasso_unit() / scale`:

        convention    the data's cost                   ridge unit      lasso unit
        sklearn       RSS; for the lasso RSS / (2 n)    variance        variance / n
        mean-loss     RSS / n                           variance / n    2 variance / n
        precision     RSS / (2 variance)                1               1
    """

    convention: str
    n: float | None
    variance: float
    sd_was_given: bool
    """False if `variance` only stands in for the likelihood's, which is not known yet."""
    is_logistic: bool

    @classmethod
    def of(cls, n: float | None, sd: float | None, convention: str, model: str) -> "Penalty":
        """From the arguments of `from_penalty` and `to_penalty`."""
        if convention not in CONVENTIONS or model not in MODELS:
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
            needs_no_sd = convention != "mean-loss"
            return cls(convention, n, LOSS_VARIANCE, needs_no_sd, is_logistic)
        variance = float(real(sd, "sd", positive=True)) ** 2
        return cls(convention, n, variance, sd_was_given=True, is_logistic=False)

    def ridge_unit(self) -> float:
        """The ridge penalty that stands for a Gaussian prior of sd 1."""
        if self._is_on_log_likelihood:
            return 1.0
        if self.convention == "sklearn":
            return self.variance
        return self._variance_per_row()

    def lasso_unit(self) -> float:
        """The lasso penalty that stands for a Laplace prior of scale 1."""
        if self._is_on_log_likelihood:
            return 1.0
        if self.convention == "sklearn":
            return self._variance_per_row()
        return 2 * self._variance_per_row()

    def elastic_net_units(self) -> tuple[float, float]:
        """The lasso's unit and the ridge's, when the two are used together."""
        if self.convention == "sklearn":
            # Its ElasticNet measures both against RSS / (2 n), like its Lasso and unlike its Ridge.
            return self.lasso_unit(), self.lasso_unit()
        return self.lasso_unit(), self.ridge_unit()

    @property
    def _is_on_log_likelihood(self) -> bool:
        """Whether the data's cost is the total negative log likelihood.

        It is for scikit-learn's logistic regression too, whose penalty is then 1 / C.
        """
        is_sklearn_logistic = self.convention == "sklearn" and self.is_logistic
        return self.convention == "precision" or is_sklearn_logistic

    def _variance_per_row(self) -> float:
        if self.n is None:
            raise ModelError(f"The {self.convention} convention needs n=, the number of rows.")
        return self.variance / float(real(self.n, "n", positive=True))
