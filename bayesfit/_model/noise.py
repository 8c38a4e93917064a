"""The variance of Gaussian noise is an auxiliary parameter about which more is known.

Given the coefficients, it depends on them only through one sum of squares. So its best value, a
draw of it and its integral are problems in one unknown. Under an inverse-gamma prior or a flat one
they have formulas, and under any other they are solved by quadrature.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import InverseGamma, integrate_variance
from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._model.noise_integral import NoiseIntegral
from bayesfit._model.noise_prior import NoisePrior
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, quietly
from bayesfit.parameters import SCALE, VARIANCE
from bayesfit.priors._joint_prior import JointPrior

LogDensity = Callable[[FloatArray], FloatArray]
Fits = Sequence[tuple[float, float]]
"""For each of some fits, its residuals' degrees of freedom and their sum of squares."""
Landmarks = list[tuple[float, float]]
"""The place and the rough width of each peak that a density may have."""

MOST_PEAKS = 4
"""Local maxima of a scan that become landmarks. More are round-off on a plateau."""


@dataclass(frozen=True, eq=False)
class Noise:
    """An unknown variance v. The methods speak of v, even if the model's parameter is its root.

    Below, `squares` is the residual sum of squares, plus that of the coefficients about their
    prior's centre if v `scales_coefficients`.
    """

    n: FloatArray
    log_jacobian: Floats
    is_sd: bool
    """Whether the model's last parameter is the sd."""
    stated: ArrayDistribution | None
    """That parameter's prior, or None if it is left flat."""
    scales_coefficients: bool
    """Whether the prior covariance of the coefficients is a multiple of v."""
    is_conjugate: ClassVar[bool] = False

    @staticmethod
    def of(function: LeastSquaresFunction, prior: JointPrior) -> "Noise | None":
        """None if the variance is known."""
        if function.sd is not None:
            return None
        last = prior.size - 1
        stated = prior.marginal(last)
        is_sd = function.reports_sd
        shared = function.n, function.log_jacobian, is_sd, stated, prior.scaled_by is not None
        shape = scale = np.zeros(1)
        if stated is not None:
            found = None if is_sd else stated.as_inverse_gamma()
            if found is None:
                return NumericalNoise(*shared, NoisePrior(stated, is_sd), prior.power)
            shape, scale = (np.ravel(field) for field in found)
        has_prior = stated is not None or prior.jeffreys
        from_prior = 2 * (shape + 1) if has_prior else np.zeros(1)
        n_scaled = 0 if prior.scaled_by is None else np.count_nonzero(~prior.uncovered[:last])
        exponent = function.n + prior.power * (from_prior + n_scaled)
        return ConjugateNoise(*shared, shape, prior.power * scale, exponent)

    @property
    def is_flat(self) -> bool:
        return self.stated is None

    def as_parameter(self, variance: Floats) -> FloatArray:
        """The variance as the model's last parameter: itself, or its root."""
        return np.sqrt(variance) if self.is_sd else np.asarray(variance)

    def log_stated(self, parameter: FloatArray) -> FloatArray:
        """One group's log prior density of that parameter, or what flat means for it."""
        if self.stated is None:
            return (SCALE if self.is_sd else VARIANCE).log_flat(parameter)
        return self.stated.logpdf(np.reshape(parameter, (-1, 1, 1))).reshape(np.shape(parameter))

    @quietly
    def log_prior(self, variance: FloatArray) -> FloatArray:
        """The same as a density of v. One on the sd gains the Jacobian 1 / (2 sd)."""
        parameter = self.as_parameter(variance)
        return self.log_stated(parameter) - (np.log(2 * parameter) if self.is_sd else 0)

    def landmarks(self, log_density: LogDensity, fits: Fits) -> Landmarks:
        """For a posterior density of that parameter, whose likelihood lies between the `fits`."""
        raise NotImplementedError

    @property
    def tail_powers(self) -> tuple[float, float]:
        """For one group, the prior density of log v goes as v to these powers, at 0 and at inf.

        Where it vanishes faster than any power, they are inf and -inf.
        """
        raise NotImplementedError

    def best(self, squares: Floats) -> FloatArray:
        """The variance at the mode, given the coefficients."""
        raise NotImplementedError

    def sample(self, rss: FloatArray, rng: np.random.Generator) -> FloatArray:
        """For each of one group's sums of squares, a draw of v, if that scales no coefficient."""
        raise NotImplementedError

    def mean_precision(self, rss: FloatArray) -> FloatArray:
        """The mean of 1 / v over those draws."""
        raise NotImplementedError

    def log_profile(self, variance: float, cost: float) -> float:
        """What one group's MAP maximises, less a constant, if its coefficients have this `cost`."""
        raise NotImplementedError

    def log_marginal_likelihood(
        self, squares: FloatArray, rows: FloatArray | None = None
    ) -> FloatArray:
        """log of (2 pi v)^(-rows / 2) exp(-squares / 2v), integrated over the prior of v."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class ConjugateNoise(Noise):
    """The prior is InverseGamma(shape, scale), by group. With both zero, it is flat in log sd."""

    shape: FloatArray
    scale: FloatArray
    exponent: FloatArray
    """The power of 1 / sd in the density that the MAP maximises: n + 2 (shape + 1) + p.

    The middle term is absent if the variance is left flat, and p counts the coefficients it scales.
    """
    is_conjugate = True

    @property
    def tail_powers(self) -> tuple[float, float]:
        return (0.0, 0.0) if self.is_flat else (np.inf, -self.shape.item())

    def best(self, squares: Floats) -> FloatArray:
        return (squares + 2 * self.scale) / self.exponent

    def given(self, rss: FloatArray) -> InverseGamma:
        """The variance's posterior given the coefficients, if it does not scale their prior."""
        return InverseGamma(self.shape + self.n / 2, self.scale + rss / 2)

    def sample(self, rss: FloatArray, rng: np.random.Generator) -> FloatArray:
        variance = self.given(rss)
        return variance.scale / rng.standard_gamma(variance.a, rss.shape)

    def mean_precision(self, rss: FloatArray) -> FloatArray:
        variance = self.given(rss)
        return np.asarray(variance.a / variance.scale)

    def landmarks(self, log_density: LogDensity, fits: Fits) -> Landmarks:
        """The prior counts as 2 shape more rows, whose squares sum to 2 scale."""
        prior_rows, prior_squares = 2 * self.shape.item(), 2 * self.scale.item()
        variances = [(squares + prior_squares) / max(df + prior_rows, 1) for df, squares in fits]
        relative_width = np.sqrt(2 / max(self.n.item() + prior_rows, 2))
        return [(x, x * relative_width) for x in self.as_parameter(np.array(variances))]

    def log_profile(self, variance: float, cost: float) -> float:
        return (-cost - self.scale / variance - self.exponent * np.log(variance) / 2).item()

    def log_marginal_likelihood(
        self, squares: FloatArray, rows: FloatArray | None = None
    ) -> FloatArray:
        rows = self.n if rows is None else rows
        return self.log_jacobian + integrate_variance(self.shape, self.scale, rows, squares)


@dataclass(frozen=True, eq=False)
class NumericalNoise(Noise):
    """Any other prior. Its methods serve one group."""

    prior: NoisePrior
    power: float
    """What the log prior is multiplied by, in a search for the mode."""
    _integrals: dict[float, NoiseIntegral] = field(default_factory=dict, init=False)

    def _integral(self, rows: float) -> NoiseIntegral:
        """Kept, since it tabulates itself as it is used."""
        if rows not in self._integrals:
            self._integrals[rows] = NoiseIntegral(self.prior, rows)
        return self._integrals[rows]

    @cached_property
    def _rows(self) -> float:
        return self.n.item()

    @property
    def tail_powers(self) -> tuple[float, float]:
        return self.prior.tail_powers

    @quietly
    def best(self, squares: Floats) -> FloatArray:
        squares = np.atleast_1d(squares)
        modes = [self.prior.mode_given(self._rows, own, self.power) for own in squares.flat]
        return np.reshape(modes, squares.shape)

    @quietly
    def sample(self, rss: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self._integral(self._rows).sample(np.ravel(rss), rng).reshape(np.shape(rss))

    @quietly
    def mean_precision(self, rss: FloatArray) -> FloatArray:
        return np.exp(self._integral(self._rows).log_mean_precision(np.atleast_1d(rss)))

    @quietly
    def landmarks(self, log_density: LogDensity, fits: Fits) -> Landmarks:
        """The highest local maxima of a scan, as a density of the parameter's log."""
        t = np.unique(np.concatenate([self.prior.scan(df, squares) for df, squares in fits]))
        x = np.unique(np.clip(self.as_parameter(np.exp(t)), *self.prior.bounds))
        heights = np.nan_to_num(log_density(x) + np.log(x), nan=-np.inf, neginf=-np.inf)
        padded = np.concatenate([[-np.inf], heights, [-np.inf]])
        peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
        highest = peaks[np.argsort(-heights[peaks])][:MOST_PEAKS]
        # On a bound the density can be far steeper than the scan's spacing suggests.
        steepness = np.nan_to_num(abs(np.gradient(heights)), posinf=0)
        widths = np.minimum(np.gradient(x), x) / np.maximum(steepness, 1)
        return list(zip(x[highest], widths[highest]))

    @quietly
    def log_profile(self, variance: float, cost: float) -> float:
        """A variance that round-off has left just outside the prior's bounds counts as on them."""
        parameter = np.clip(self.as_parameter(variance), *self.prior.bounds)
        of_prior = self.power * self.prior.logpdf(parameter)
        return float(-cost - self._rows * np.log(variance) / 2 + of_prior)

    @quietly
    def log_marginal_likelihood(
        self, squares: FloatArray, rows: FloatArray | None = None
    ) -> FloatArray:
        count = self._rows if rows is None else np.asarray(rows, float).item()
        log_integral = self._integral(count).log_value(np.atleast_1d(squares))
        return self.log_jacobian - count * LOG_2PI / 2 + log_integral
