"""The Beta distribution and its generalisation, the Dirichlet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._data.hashing import distinct_pairs
from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._distributions.tails import UNDERFLOW, log_tail, mend
from bayesfit._numeric import FloatArray, Floats, log_dirichlet, pair

HUGE_SHAPE = 1e7
"""With both shapes above this, SciPy before 1.17 has only six digits in the tails."""
FAR_TAIL = 2.9
"""In sds from the mean. From here outwards a tail is near enough exponential for `log_tail`."""
MANY_CELLS = 256
"""A table larger than this repays the fixed cost of `_many_quantiles`."""
HALLEY_MIN_SHAPE = 2
"""With a smaller shape the logit is too skewed for Cornish and Fisher's start."""
HALLEY_MAX_OFFSET = 0.4999
"""Of q from a half. In a tail of less than 1e-4, that start is poor too."""
HALLEY_STEPS = 4
"""Each step triples the correct digits. A cell that needs more than these is left to SciPy."""
HALLEY_LAST_STEP = 3e-5
"""In sds of the logit. The error left after a step is about its cube, here 3e-14."""
HALLEY_MAX_QUANTILE = 1 - 1e-6
"""Above this, 1 - x has lost six digits to rounding, and so has the step."""
FEW_CELLS = 4
"""For so few, SciPy's upper tail is as quick as the several calls that stand in for it."""
THIN_SLIVER = 1e-9
"""The most that the log density may change over a stretch on which it is taken to be level."""
SIMPLEX_TOLERANCE = 1e-9
"""Shares whose sum is this close to 1 are taken to be off only by rounding."""


@dataclass(frozen=True, eq=False)
class Beta(ArrayDistribution):
    """Density proportional to x^(a - 1) (1 - x)^(b - 1)."""

    a: Floats
    b: Floats
    bounds = (0.0, 1.0)
    has_simple_shape = True

    @property
    def is_uniform(self) -> bool:
        return bool(np.all(self.a == 1) and np.all(self.b == 1))

    def mean(self) -> FloatArray:
        return np.asarray(self.a / (self.a + self.b))

    def sd(self) -> FloatArray:
        total = self.a + self.b
        return np.sqrt((self.a / total) * (self.b / total) / (total + 1))

    def mode(self) -> FloatArray:
        """(a - 1) / (a + b - 2), or the end that the density rises towards."""
        rise = np.maximum(self.a - 1, 0)
        fall = np.maximum(self.b - 1, 0)
        mode = rise / (rise + fall)
        return mend(mode, np.isnan(mode), _mode_of_small_shapes, self.a, self.b)

    def cdf(self, x: Floats) -> FloatArray:
        inside = np.minimum(np.maximum(x, 0), 1)
        return self._tail(special.betainc, inside, direction=-1)

    def sf(self, x: Floats) -> FloatArray:
        inside = np.clip(x, 0, 1)
        return self._tail(_above, inside, direction=1)

    def _tail(self, by_scipy: Callable[..., FloatArray], x: Floats, direction: int) -> FloatArray:
        """The mass below x (`direction` -1) or above it (1): SciPy's, where that is accurate."""
        tail = by_scipy(self.a, self.b, x)
        is_huge = np.minimum(self.a, self.b) > HUGE_SHAPE
        if not np.count_nonzero(is_huge):
            return tail
        is_far = direction * (x - self.mean()) > FAR_TAIL * self.sd()
        is_inexact = is_huge & is_far & (x > 0) & (x < 1)
        return mend(tail, is_inexact, _far_tail, self.a, self.b, x)

    def logcdf(self, x: Floats) -> FloatArray:
        return self._log_of_tail(self.cdf(x), x)

    def logsf(self, x: Floats) -> FloatArray:
        return self._log_of_tail(self.sf(x), x)

    def _log_of_tail(self, tail: FloatArray, x: Floats) -> FloatArray:
        underflows = (tail < UNDERFLOW) & (x > 0) & (x < 1)
        return mend(np.log(tail), underflows, _log_far_tail, self.a, self.b, x)

    def logpdf(self, x: Floats) -> FloatArray:
        return log_dirichlet(pair(x, 1 - x), pair(self.a, self.b))

    def quantile(self, q: Floats) -> FloatArray:
        if np.broadcast(self.a, self.b).size > MANY_CELLS:
            cells_share_q = np.shape(q)[-2:] in ((), (1, 1))
            if cells_share_q:
                return self._quantiles_of_distinct_cells(q)
        return self.checked_quantile(special.betaincinv(self.a, self.b, q), q)

    def _quantiles_of_distinct_cells(self, q: Floats) -> FloatArray:
        """Solve once for each distinct (a, b). Counts repeat, so many groups share a few."""
        a, b = (
            np.ravel(own).astype(float, copy=False) for own in np.broadcast_arrays(self.a, self.b)
        )
        codes, examples = distinct_pairs(a, b)
        leading = np.shape(q)[:-2]
        levels = np.reshape(q, (*leading, 1))
        a, b, levels = np.broadcast_arrays(a[examples], b[examples], levels)
        found = _many_quantiles(a.ravel(), b.ravel(), levels.ravel()).reshape(a.shape)
        return found.take(codes, axis=-1).reshape(*leading, *self.shape)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        logs = _log_gamma_draws(rng, pair(self.a, self.b), size)
        return special.expit(logs[..., 0] - logs[..., 1])

    def to_scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)


def _mode_of_small_shapes(a: FloatArray, b: FloatArray) -> FloatArray:
    """The mode when neither shape is above 1.

    If just one shape equals 1, the density is monotone: Beta(1, 0.5) peaks at 1, and Beta(0.5, 1)
    at 0. Otherwise it is flat or U-shaped, and has no single mode.
    """
    is_monotone = (a == 1) != (b == 1)
    end = np.where(a == 1, 1.0, 0.0)
    return np.where(is_monotone, end, np.nan)


def _above(a: Floats, b: Floats, x: Floats) -> FloatArray:
    """SciPy's `betaincc`, which for most arguments `betainc` gives in a tenth of the time.

    The mass above x is that of Beta(b, a) below 1 - x, less the sliver that rounding 1 - x adds.
    """
    if np.broadcast(a, b, x).size <= FEW_CELLS:
        return special.betaincc(a, b, x)
    complement = 1 - x
    sliver = x - (1 - complement)
    log_density = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
    above = special.betainc(b, a, complement) - sliver * np.exp(log_density)
    is_thin = np.abs(sliver) * (a / x + b / complement) < THIN_SLIVER
    is_right = is_thin & (np.maximum(a, b) < HUGE_SHAPE) & (above > UNDERFLOW)
    return mend(above, ~is_right, special.betaincc, a, b, x)


def _many_quantiles(a: FloatArray, b: FloatArray, q: FloatArray) -> FloatArray:
    """Beta quantiles for flat arrays, a few times faster than SciPy's.

    The logit u of a Beta variable is nearly Gaussian, so a good start is at hand, and Halley's
    method then solves cdf = q in a step or two. Cells in which it does not are left to SciPy.
    """
    quantiles = np.full(len(a), np.nan)
    is_suited = (a > HALLEY_MIN_SHAPE) & (b > HALLEY_MIN_SHAPE) & (abs(q - 0.5) < HALLEY_MAX_OFFSET)
    active = np.flatnonzero(is_suited)
    u, sd = _cornish_fisher_logit(a[active], b[active], q[active])
    for _ in range(HALLEY_STEPS):
        beta = Beta(a[active], b[active])
        x = special.expit(u)
        logit_density = np.exp(beta.logpdf(x)) * x * (1 - x)
        log_density_slope = beta.a * (1 - x) - beta.b * x
        newton_step = (beta.cdf(x) - q[active]) / logit_density
        u = u - newton_step / (1 - newton_step * log_density_slope / 2)

        is_done = (abs(newton_step) < HALLEY_LAST_STEP * sd) & (x < HALLEY_MAX_QUANTILE)
        quantiles[active[is_done]] = special.expit(u[is_done])
        active = active[~is_done]
        u = u[~is_done]
        sd = sd[~is_done]
    return mend(quantiles, np.isnan(quantiles), _scipy_quantiles, a, b, q)


def _scipy_quantiles(a: FloatArray, b: FloatArray, q: FloatArray) -> FloatArray:
    return Beta(a, b).checked_quantile(special.betaincinv(a, b, q), q)


def _cornish_fisher_logit(
    a: FloatArray, b: FloatArray, q: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Roughly the quantile of the logit of a Beta variable, and that logit's sd.

    The logit's cumulants are polygamma functions of a and b, which are close to powers of
    r = 1 / (a - 1/2) and s = 1 / (b - 1/2). The expansion of Cornish and Fisher (1938) corrects
    the Gaussian quantile for the skewness and excess kurtosis.
    """
    r = 1 / (a - 0.5)
    s = 1 / (b - 0.5)
    mean = np.log(s / r)
    sd = np.sqrt(r + s)
    skewness = (s - r) / sd
    kurtosis = 2 * (r * r - r * s + s * s) / (r + s)

    z = special.ndtri(q)
    first_order = skewness * (z * z - 1) / 6
    second_order = z * (kurtosis * (z * z - 3) / 24 - skewness**2 * (2 * z * z - 5) / 36)
    return mean + sd * (z + first_order + second_order), sd


def _far_tail(a: FloatArray, b: FloatArray, x: FloatArray) -> FloatArray:
    return np.exp(_log_far_tail(a, b, x))


def _log_far_tail(a: FloatArray, b: FloatArray, x: FloatArray) -> FloatArray:
    """The log of the mass beyond a far x.

    It is integrated over the logit of x, whose density x^a (1 - x)^b is always log-concave.
    """
    return log_tail(
        log_density=Beta(a, b).logpdf(x) + np.log(x) + np.log1p(-x),
        slope=a * (1 - x) - b * x,
        change=lambda t: a * t - (a + b) * np.log1p(x * np.expm1(t)),
    )


def _log_gamma_draws(rng: Generator, alpha: FloatArray, size: int) -> FloatArray:
    """A Beta or Dirichlet draw is made of independent Gamma(alpha) draws over their sum.

    A Gamma draw of tiny shape would round to 0, so its log is drawn instead. That uses
    Gamma(alpha) = Gamma(alpha + 1) U^(1 / alpha) for a uniform U, with -log U exponential.
    """
    alpha = np.broadcast_to(alpha, (size, *alpha.shape))
    log_gammas = np.log(rng.standard_gamma(alpha + 1))
    log_gammas -= rng.standard_exponential(alpha.shape) / alpha
    return log_gammas


@dataclass(frozen=True, eq=False)
class Dirichlet(Joint):
    """Density proportional to the product of x_k^(alpha_k - 1) on the simplex."""

    alpha: FloatArray

    @property
    def is_uniform(self) -> bool:
        return bool(np.all(self.alpha == 1))

    @property
    def marginals(self) -> Beta:
        """Share k is Beta(alpha_k, the sum of the other alphas)."""
        # Sum the others from both sides: total - alpha would cancel beside one huge alpha.
        zero = np.zeros_like(self.alpha[..., :1])
        from_left = np.cumsum(self.alpha[..., :-1], axis=-1)
        from_right = np.cumsum(self.alpha[..., :0:-1], axis=-1)[..., ::-1]
        others = np.concatenate([zero, from_left], -1) + np.concatenate([from_right, zero], -1)
        # A lone category has no others, but a Beta's shapes must be positive.
        return Beta(self.alpha, np.maximum(others, np.finfo(float).tiny))

    def mode(self) -> FloatArray:
        """Categories with alpha <= 1 sit at zero, and the others share the mass.

        If no alpha is above 1, there is a single mode only when just one category is not pushed
        towards zero, and that category then takes all the mass.
        """
        excess = np.maximum(self.alpha - 1, 0)
        total = excess.sum(-1, keepdims=True)
        is_lone = self.alpha.shape[-1] == 1
        is_free = (self.alpha == 1) | is_lone
        corner = np.where(is_free.sum(-1, keepdims=True) == 1, is_free, np.nan)
        return np.where(total == 0, corner, excess / total)

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        is_off_simplex = abs(x.sum(-1) - 1) > SIMPLEX_TOLERANCE
        return np.where(is_off_simplex, -np.inf, log_dirichlet(x, self.alpha))

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return special.softmax(_log_gamma_draws(rng, self.alpha, size), axis=-1)

    def to_scipy(self, stats: Any) -> Any:
        return stats.dirichlet(self.alpha)
