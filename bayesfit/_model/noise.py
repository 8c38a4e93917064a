"""The variance of Gaussian noise is an auxiliary parameter about which more is known.

Under an inverse-gamma prior, or a flat one, it is inverse gamma again given the coefficients.
So its best value has a formula, and it can be drawn or integrated out exactly.
"""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.gamma import InverseGamma, integrate_variance
from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._numeric import FloatArray, Floats
from bayesfit.parameters import VARIANCE
from bayesfit.priors._joint_prior import JointPrior


@dataclass(frozen=True, eq=False)
class Noise:
    """An unknown variance v whose prior is InverseGamma(shape, scale), by group.

    With both zero, the prior is flat in log sd. Below, `squares` is the residual sum of squares,
    plus that of the coefficients about their prior's centre if v `scales_coefficients`.
    """

    n: FloatArray
    log_jacobian: Floats
    shape: FloatArray
    scale: FloatArray
    scales_coefficients: bool
    """Whether the prior covariance of the coefficients is a multiple of v."""
    exponent: FloatArray
    """The power of 1 / sd in the density that the MAP maximises: n + 2 (shape + 1) + p.

    The middle term is absent if the variance is left flat, and p counts the coefficients it scales.
    """

    @classmethod
    def of(cls, function: LeastSquaresFunction, prior: JointPrior) -> "Noise | None":
        """None if the variance is known, or if its prior is of another kind."""
        if function.sd is not None:
            return None
        last = prior.size - 1
        stated = prior.marginal(last)
        shape = scale = np.zeros(1)
        if stated is not None:
            found = stated.as_inverse_gamma()
            if found is None:
                return None
            shape, scale = (np.ravel(field) for field in found)
        has_prior = stated is not None or prior.jeffreys
        from_prior = 2 * (shape + 1) if has_prior else np.zeros(1)
        n_scaled = 0 if prior.scaled_by is None else np.count_nonzero(~prior.uncovered[:last])
        return cls(
            function.n,
            function.log_jacobian,
            shape,
            prior.power * scale,
            scales_coefficients=prior.scaled_by is not None,
            exponent=function.n + prior.power * (from_prior + n_scaled),
        )

    @property
    def is_flat(self) -> bool:
        return not self.shape.any()

    def best(self, squares: Floats) -> FloatArray:
        """The variance at the mode, given the coefficients."""
        return (squares + 2 * self.scale) / self.exponent

    def given(self, rss: FloatArray) -> InverseGamma:
        """The variance's posterior given the coefficients, if it does not scale their prior."""
        return InverseGamma(self.shape + self.n / 2, self.scale + rss / 2)

    def sample(self, rss: FloatArray, rng: np.random.Generator) -> FloatArray:
        """A draw from that for each of one group's sums of squares."""
        variance = self.given(rss)
        return variance.scale / rng.standard_gamma(variance.a, rss.shape)

    def log_prior(self, variance: FloatArray) -> FloatArray:
        if self.is_flat:
            return VARIANCE.log_flat(variance)
        return InverseGamma(self.shape, self.scale).logpdf(variance)

    def log_profile(self, variance: float, cost: float) -> float:
        """One group's log density, less a constant, if its coefficients have this `cost`."""
        return (-cost - self.scale / variance - self.exponent * np.log(variance) / 2).item()

    def log_marginal_likelihood(
        self, squares: FloatArray, rows: FloatArray | None = None
    ) -> FloatArray:
        """log of (2 pi v)^(-rows / 2) exp(-squares / 2v), integrated over the prior of v."""
        rows = self.n if rows is None else rows
        return self.log_jacobian + integrate_variance(self.shape, self.scale, rows, squares)
