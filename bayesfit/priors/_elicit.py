"""Turning a stated belief, or another library's penalty, into a prior's numbers."""

from collections.abc import Callable

import numpy as np

from bayesfit._errors import ModelError, real, show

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


def penalty_unit(
    power: int, n: float | None, sd: float | None, convention: str, model: str
) -> float:
    """The penalty that stands for a precision of 1 (`power` 2) or a Laplace scale of 1 (`power` 1).

    For logistic regression, scikit-learn's penalty is 1 / C.
    """
    if convention not in CONVENTIONS or model not in ("linear", "logistic"):
        raise ModelError(
            "convention must be 'sklearn', 'mean-loss' or 'precision', and model 'linear' or "
            f"'logistic', not {show(convention)} and {show(model)}."
        )
    if convention == "precision" or (convention == "sklearn" and model == "logistic"):
        return 1.0

    def given(value: float | None, name: str, meaning: str) -> float:
        if value is None:
            other = " For logistic regression pass model='logistic'." * (name == "sd")
            raise ModelError(f"The {convention} convention needs {name}=, {meaning}.{other}")
        return float(real(value, name, positive=True))

    variance = (
        0.5 if model == "logistic" else given(sd, "sd", "the noise's standard deviation") ** 2
    )
    if convention == "sklearn" and power == 2:
        return variance
    per_row = variance / given(n, "n", "the number of rows")
    return 2 * per_row if convention == "mean-loss" and power == 1 else per_row
