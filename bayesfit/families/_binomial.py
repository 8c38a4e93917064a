"""Successes in trials, whose log odds are the predictor."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._data.column import Column
from bayesfit._distributions import observations
from bayesfit._errors import show
from bayesfit._numeric import BoolArray, FloatArray, Floats, log_multinomial, pair
from bayesfit.families._base import Family, Recession


def check_trials(successes: Column, trials: Column) -> None:
    """Refuse counts that are not whole, and more successes than trials."""
    too_many = successes.counts("a count of successes") > trials.counts("a number of trials")
    if too_many.any():
        row = int(too_many.argmax())
        successes.refuse(
            row, f"that is more than the {show(trials.values[row])} trials in {show(trials.name)}."
        )


def _log_kernel(y: FloatArray, eta: FloatArray, trials: Floats) -> FloatArray:
    """y eta - trials log(1 + e^eta), from the likelier outcome so that a sure one keeps digits."""
    return eta * (y - trials * (eta > 0)) - trials * np.log1p(np.exp(-abs(eta)))


def log_choose(y: FloatArray, trials: Floats) -> FloatArray:
    """log(trials choose y), as a probability over its powers, which is exact at huge counts."""
    successes, total = np.broadcast_arrays(y, trials)
    several = total > 1
    counts = pair(successes[several], (total - successes)[several])
    p = counts / counts.sum(-1, keepdims=True)
    values = np.zeros(several.shape)
    with np.errstate(divide="ignore", invalid="ignore"):  # Stirling's series at a count of 0
        values[several] = log_multinomial(counts, p) - special.xlogy(counts, p).sum(-1)
    return values


@dataclass(frozen=True, repr=False)
class Binomial(Family):
    """y successes in `trials`, each with probability 1 / (1 + e^-eta): logistic regression.

    Examples
    --------
    >>> float(np.exp(Binomial().logpdf(1, eta=0.0, trials=2)).round(6))
    0.5
    """

    inputs = ("trials",)
    response = "binary"
    discrete = True
    log_concave = True
    is_tested = True
    link = "logit"
    has_skew = True
    overdispersion_advice = (
        "Give each row its own effect: add a group term such as (1 | row) to the formula, where "
        "the column row holds each row's id."
    )

    def logpdf(self, y: FloatArray, eta: FloatArray, trials: Floats = 1.0) -> FloatArray:
        return log_choose(y, trials) + _log_kernel(y, eta, trials)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, trials: Floats = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        """y - trials p, and -trials p (1 - p)."""
        odds = np.exp(-abs(eta))  # of the rarer outcome
        rarer = trials * odds / (1 + odds)
        surprise = y - trials * ~np.signbit(eta)
        return surprise + np.copysign(rarer, eta), -rarer / (1 + odds)

    def distribution(self, eta: FloatArray, trials: Floats = 1.0) -> observations.Binomial:
        return observations.Binomial(trials, special.expit(eta))

    def check(self, y: Column, trials: Column | None = None) -> None:
        if trials is not None:
            check_trials(y, trials)

    def log_kernel(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> FloatArray:
        return _log_kernel(y, eta, trials)

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return log_choose(y, trials)

    def score(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> FloatArray:
        return y - trials / (1 + np.exp(-eta))

    def kernel_and_score(
        self, y: FloatArray, eta: FloatArray, trials: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        odds = np.exp(-abs(eta))  # of the rarer outcome
        surprise = y - trials * ~np.signbit(eta)
        kernel = eta * surprise - trials * np.log1p(odds)
        return kernel, surprise + np.copysign(trials * odds / (1 + odds), eta)

    def skew(self, eta: FloatArray) -> FloatArray:
        return -np.tanh(eta / 2)

    def cost_unit(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, trials: FloatArray
    ) -> float:
        return float(self.information(y, eta, weight, trials=trials).sum())

    def totals(self, y: FloatArray, weight: FloatArray, trials: FloatArray) -> FloatArray:
        """The successes and the failures."""
        return np.array([y, trials - y]) @ weight

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return np.log(totals[:1] / totals[1:])

    def unseen(self, totals: FloatArray, y: FloatArray, trials: FloatArray) -> BoolArray:
        successes, failures = totals
        return ((y > 0) & (successes == 0)) | ((y < trials) & (failures == 0))

    def recession_directions(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> Recession:
        """A row of successes alone gains as eta rises, and one of failures alone as it falls."""
        rows = np.flatnonzero(trials > 0)
        sign = np.where(y[rows] > 0, 1.0, -1.0)
        mixed = (y[rows] > 0) & (y[rows] < trials[rows])
        remaining = np.where(mixed, 1.0, special.expit(-sign * eta[0, rows]))
        return Recession(rows, sign[:, None], remaining)
