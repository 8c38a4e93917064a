"""The Beta distribution and its generalisation, the Dirichlet."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint
from bayesfit._distributions.tails import UNDERFLOW, log_tail, mend
from bayesfit._numeric import Array, log_dirichlet, pair


@dataclass(frozen=True, eq=False)
class Beta(ArrayDistribution):
    """Density proportional to x^(a-1) (1-x)^(b-1)."""

    a: Array
    b: Array
    bounds = (0.0, 1.0)

    @property
    def is_uniform(self) -> bool:
        return bool(np.all(self.a == 1) and np.all(self.b == 1))

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def sd(self) -> Array:
        total = self.a + self.b
        return np.sqrt((self.a / total) * (self.b / total) / (total + 1))

    def mode(self) -> Array:
        a, b = self.a, self.b
        rise, fall = np.maximum(a - 1, 0), np.maximum(b - 1, 0)
        mode = rise / (rise + fall)
        # With neither above 1, a shape of exactly 1 leaves a slope towards the other end.
        return mend(
            mode, np.isnan(mode), lambda a, b: np.where((a == 1) != (b == 1), a == 1, np.nan), a, b
        )

    def cdf(self, x: Array) -> Array:
        return self._tail(special.betainc, np.minimum(np.maximum(x, 0), 1), -1)

    def sf(self, x: Array) -> Array:
        return self._tail(special.betaincc, np.clip(x, 0, 1), 1)

    def _tail(self, function: Any, x: Array, side: int) -> Array:
        tail, huge = function(self.a, self.b, x), np.minimum(self.a, self.b) > 1e7
        if not np.count_nonzero(huge):
            return tail
        # Before 1.17, SciPy has only six digits in the tails when both shapes are huge.
        far = huge & (side * (x - self.mean()) > 2.9 * self.sd()) & (x > 0) & (x < 1)
        return mend(tail, far, lambda *given: np.exp(_log_tail(*given)), self.a, self.b, x)

    def logcdf(self, x: Array) -> Array:
        return self._log(self.cdf(x), x)

    def logsf(self, x: Array) -> Array:
        return self._log(self.sf(x), x)

    def _log(self, tail: Array, x: Array) -> Array:
        lost = (tail < UNDERFLOW) & (x > 0) & (x < 1)
        return mend(np.log(tail), lost, _log_tail, self.a, self.b, x)

    def logpdf(self, x: Array) -> Array:
        return log_dirichlet(pair(x, 1 - x), pair(self.a, self.b))

    def quantile(self, q: Array) -> Array:
        shape = self.shape
        if math.prod(shape) > 256 and np.shape(q)[-2:] in ((), (1, 1)):
            # Counts repeat, so many groups share few posteriors.
            codes, distinct = pd.factorize((self.a + 1j * self.b).ravel(), use_na_sentinel=False)
            levels = np.reshape(q, (*np.shape(q)[:-2], 1))
            found = _many_quantiles(*np.broadcast_arrays(distinct.real, distinct.imag, levels))
            return found.take(codes, axis=-1).reshape(*np.shape(q)[:-2], *shape)
        return self._invert(q)

    def _invert(self, q: Array) -> Array:
        return self.checked_quantile(special.betaincinv(self.a, self.b, q), q)

    def sample(self, rng: Generator, size: int) -> Array:
        alpha = pair(self.a, self.b)
        return _dirichlet_draws(rng, np.broadcast_to(alpha, (size, *alpha.shape)))[..., 0]

    def to_scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)


def _many_quantiles(a: Array, b: Array, q: Array) -> Array:
    """Halley steps on the logit from Cornish and Fisher's start: a few times faster than SciPy."""
    shape, (a, b, q) = a.shape, (np.ravel(part) for part in (a, b, q))
    x, rest = np.full(len(a), np.nan), np.flatnonzero((a > 2) & (b > 2) & (abs(q - 0.5) < 0.4999))
    r, s, z = 1 / (a[rest] - 0.5), 1 / (b[rest] - 0.5), special.ndtri(q[rest])
    sd = np.sqrt(r + s)
    skew, excess = (s - r) / sd, 2 * (r * r - r * s + s * s) / (r + s)
    z = (
        z
        + skew * (z * z - 1) / 6
        + z * (excess * (z * z - 3) / 24 - skew**2 * (2 * z * z - 5) / 36)
    )
    u = np.log(s / r) + sd * z
    for _ in range(4):
        distribution, p = Beta(a[rest], b[rest]), special.expit(u)
        step = (distribution.cdf(p) - q[rest]) / (np.exp(distribution.logpdf(p)) * p * (1 - p))
        u = u - step / (1 - step * (distribution.a * (1 - p) - distribution.b * p) / 2)
        done = (abs(step) < 3e-5 * sd) & (p < 1 - 1e-6)  # the error left is that step cubed
        x[rest[done]] = special.expit(u[done])
        rest, u, sd = rest[~done], u[~done], sd[~done]
    return mend(x, np.isnan(x), lambda a, b, q: Beta(a, b)._invert(q), a, b, q).reshape(shape)


def _log_tail(a: Array, b: Array, x: Array) -> Array:
    """The far tail, integrated on the logit scale."""
    return log_tail(
        Beta(a, b).logpdf(x) + np.log(x) + np.log1p(-x),
        a * (1 - x) - b * x,
        lambda t: a * t - (a + b) * np.log1p(x * np.expm1(t)),
    )


def _dirichlet_draws(rng: Generator, alpha: Array) -> Array:
    """Normalised Gamma draws, made as logs because a tiny shape rounds the draw itself to 0."""
    logs = np.log(rng.standard_gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / alpha
    return special.softmax(logs, axis=-1)


@dataclass(frozen=True, eq=False)
class Dirichlet(Joint):
    """Density proportional to the product of x_k^(alpha_k - 1) on the simplex."""

    alpha: Array

    @property
    def is_uniform(self) -> bool:
        return bool(np.all(self.alpha == 1))

    @property
    def marginals(self) -> Beta:
        # Sum the others from both sides: total - alpha would cancel beside one huge alpha.
        zero = np.zeros_like(self.alpha[:, :1])
        before = np.hstack([zero, np.cumsum(self.alpha[:, :-1], axis=1)])
        after = np.hstack([np.cumsum(self.alpha[:, :0:-1], axis=1)[:, ::-1], zero])
        return Beta(self.alpha, np.maximum(before + after, np.finfo(float).tiny))

    def mode(self) -> Array:
        """Categories with alpha <= 1 sit at zero, and the others share the mass."""
        excess = np.maximum(self.alpha - 1, 0)
        total = excess.sum(-1, keepdims=True)
        level = (self.alpha == 1) | (self.alpha.shape[-1] == 1)
        corner = np.where(level.sum(-1, keepdims=True) == 1, level, np.nan)
        return np.where(total == 0, corner, excess / total)

    def joint_logpdf(self, x: Array) -> Array:
        return np.where(abs(x.sum(-1) - 1) > 1e-9, -np.inf, log_dirichlet(x, self.alpha))

    def sample(self, rng: Generator, size: int) -> Array:
        return _dirichlet_draws(rng, np.broadcast_to(self.alpha, (size, *self.alpha.shape)))

    def to_scipy(self, stats: Any) -> Any:
        return stats.dirichlet(self.alpha)
