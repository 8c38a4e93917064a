"""The normal-inverse-Wishart distribution of a mean vector and a covariance, and its predictive."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint, Stack
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import ModelError, real
from bayesfit._numeric import LOG_2PI, Array, apply, diagonal, log_gamma_ratio, slices


def pack(mean: Array, cov: Array) -> Array:
    """Means, variances, then the covariances above the diagonal, row by row."""
    i, j = np.triu_indices(mean.shape[-1], 1)
    return np.concatenate([mean, diagonal(cov), cov[..., i, j]], axis=-1)


def cell_names(columns: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The names of what `pack` lays out. A mean goes by its column's name."""
    pairs = combinations(columns, 2)
    return (*columns, *(f"var[{c}]" for c in columns), *(f"cov[{a}, {b}]" for a, b in pairs))


def unpack(values: Array, size: int) -> tuple[Array, Array]:
    i, j = np.triu_indices(size, 1)
    cov = values[..., size : 2 * size, None] * np.eye(size)
    cov[..., i, j] = cov[..., j, i] = values[..., 2 * size :]
    return values[..., :size], cov


def cholesky(matrices: Array) -> Array:
    """Each matrix's Cholesky factor, or NaN if it is not positive definite."""
    scale = np.sqrt(diagonal(matrices))
    scaled = matrices / scale[..., None] / scale[..., None, :]
    definite = np.isfinite(scaled).all((-2, -1)) & (
        np.linalg.eigvalsh(np.nan_to_num(scaled, posinf=0, neginf=0))[..., 0] > 1e-14
    )
    usable = np.where(definite[..., None, None], scaled, np.eye(matrices.shape[-1]))
    return np.where(
        definite[..., None, None], scale[..., None] * np.linalg.cholesky(usable), np.nan
    )


def covariance(value: Any, what: str) -> tuple[Array, tuple[Hashable, ...] | None]:
    """A symmetric positive definite matrix, and its labels if it came with any."""
    names = tuple(value.columns) if isinstance(value, pd.DataFrame) else None
    if names and set(value.index) == set(names):
        value = value.loc[list(names)]
    matrix = np.atleast_2d(real(value, what, positive=False))
    square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 0
    with np.errstate(all="ignore"):
        size = np.sqrt(abs(np.outer(*[np.diagonal(matrix)] * 2))) if square else 0
        if (
            not square
            or (abs(matrix - matrix.T) > 1e-8 * size).any()
            or np.isnan(cholesky(matrix)).any()
        ):
            raise ModelError(f"{what} must be a symmetric, positive definite matrix.")
    return (matrix + matrix.T) / 2, names


def inverse_factor(cov: Array) -> Array:
    """W with W' W the inverse of `cov`; NaN if there is none."""
    factor = cholesky(cov)
    return MultivariateNormal(factor[..., 0], factor).root


@dataclass(frozen=True, eq=False)
class NormalInverseWishart(Joint):
    """cov ~ InverseWishart(df, scale), and mean | cov ~ N(loc, cov / kappa); cells as in `pack`."""

    loc: Array
    kappa: Array
    df: Array
    scale: Array

    @property
    def _size(self) -> int:
        return int(self.loc.shape[1])

    @property
    def _freedom(self) -> Array:
        return self.df - self._size + 1

    @cached_property
    def marginals(self) -> ArrayDistribution:
        spread, freedom = diagonal(self.scale), self._freedom
        parts: list[ArrayDistribution] = [
            StudentT(self.loc, np.sqrt(spread / (self.kappa * freedom)), freedom),
            InverseGamma(freedom / 2, spread / 2),
        ]
        i, j = np.triu_indices(self._size, 1)
        covariances = _Covariance(spread[:, i], spread[:, j], self.scale[:, i, j], freedom)
        return Stack(parts + [covariances] * (self._size > 1), -1)

    def mode(self) -> Array:
        return pack(self.loc, self.scale / (self.df[..., None] + self._size + 2))

    def joint_logpdf(self, x: Array) -> Array:
        size, df, kappa = self._size, self.df[:, 0], self.kappa[:, 0]
        mean, cov = unpack(x, size)
        whiten = inverse_factor(cov)
        log_precision = np.log(diagonal(whiten)).sum(-1)
        distance = kappa * (apply(whiten, mean - self.loc) ** 2).sum(-1)
        trace = ((whiten @ self.scale) * whiten).sum((-2, -1))
        gammas = special.gammaln((df[:, None] - np.arange(size)) / 2).sum(-1)
        constant = df * (np.linalg.slogdet(self.scale)[1] - size * np.log(2)) / 2 - gammas
        constant += size * (np.log(kappa) - LOG_2PI) / 2 - size * (size - 1) / 4 * np.log(np.pi)
        value = constant + (df + size + 2) * log_precision - (distance + trace) / 2
        return np.where(np.isnan(log_precision) & ~np.isnan(x).any(-1), -np.inf, value)

    def sample(self, rng: Generator, size: int) -> Array:
        """By Bartlett's decomposition of the precision."""
        groups, count = self.loc.shape
        squares = rng.chisquare(
            np.nan_to_num(self.df, nan=count) - np.arange(count), (size, groups, count)
        )
        lower = np.tril(rng.standard_normal((size, groups, count, count)), -1)
        factor = (
            cholesky(self.scale)
            @ np.linalg.inv(lower + np.sqrt(squares)[..., None] * np.eye(count)).mT
        )
        mean = self.loc + apply(factor, rng.standard_normal((size, groups, count))) / np.sqrt(
            self.kappa
        )
        return pack(mean, factor @ factor.mT)

    def predictive(self) -> "MultivariateT":
        inflation = (1 + 1 / self.kappa) / self._freedom
        return MultivariateT(self.loc, cholesky(self.scale * inflation[..., None]), self._freedom)


@dataclass(frozen=True, eq=False)
class _Covariance(ArrayDistribution):
    """An inverse Wishart's off-diagonal entry: the first variance times an independent t slope."""

    first: Array
    second: Array
    cross: Array
    freedom: Array

    def mean(self) -> Array:
        return np.where(self.freedom > 2, self.cross / (self.freedom - 2), np.nan)

    def sd(self) -> Array:
        k = self.freedom - 1
        top = (k + 1) * self.cross**2 + (k - 1) * self.first * self.second
        return np.where(k <= 3, np.inf, np.sqrt(top / (k * (k - 1) ** 2 * (k - 3))))

    def _average(self, verb: str, x: Array) -> Array:
        """Over the variance, by the trapezoid rule in its log."""
        a, df = self.freedom / 2, self.freedom + 1
        residual = self.second - self.cross**2 / self.first
        slope = StudentT(self.cross / self.first, np.sqrt(residual / self.first / df), df)
        sharpness = np.nanmax(np.nan_to_num(abs(slope.loc) / slope.scale / np.sqrt(a)), initial=1)
        nodes = np.linspace(-3.6, 3.6, int(np.clip(40 * sharpness, 120, 20_000)))
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        total = norm = 0.0
        for part in slices(len(nodes), 2**18 / x.size):
            t = nodes[part].reshape(-1, *[1] * x.ndim)
            u = 3 * np.sinh(t) / np.sqrt(a)
            weight = np.exp(a * (u - np.expm1(u))) * np.cosh(t)
            precision = 2 * a * np.exp(u) / self.first
            value = getattr(slope, verb)(x * precision)
            total += (weight * (np.exp(value) * precision if verb == "logpdf" else value)).sum(0)
            norm += weight.sum(0)
        return total / norm

    def cdf(self, x: Array) -> Array:
        return self._average("cdf", x)

    def sf(self, x: Array) -> Array:
        return self._average("sf", x)

    def logpdf(self, x: Array) -> Array:
        return np.log(self._average("logpdf", x))


@dataclass(frozen=True, eq=False)
class MultivariateT(Joint):
    """`loc + factor @ z / sqrt(chi2(df) / df)`."""

    loc: Array
    factor: Array
    df: Array

    @property
    def marginals(self) -> StudentT:
        return StudentT(self.loc, np.linalg.norm(self.factor, axis=-1), self.df)

    def joint_logpdf(self, x: Array) -> Array:
        size, df, root = (
            self.loc.shape[1],
            self.df[:, 0],
            MultivariateNormal(self.loc, self.factor).root,
        )
        distance = (apply(root, x - self.loc) ** 2).sum(-1)
        constant = log_gamma_ratio(df / 2, size / 2) - size * np.log(np.pi * df) / 2
        return constant + np.linalg.slogdet(root)[1] - (df + size) / 2 * np.log1p(distance / df)

    def sample(self, rng: Generator, size: int) -> Array:
        spread = MultivariateNormal(np.zeros_like(self.loc), self.factor).sample(rng, size)
        return self.loc + spread * np.sqrt(InverseGamma(self.df / 2, self.df / 2).sample(rng, size))

    def to_scipy(self, stats: Any) -> Any:
        return stats.multivariate_t(self.loc, self.factor @ self.factor.T, df=self.df)


@dataclass(frozen=True, eq=False)
class SharedCovariance(Joint):
    """Gaussian vectors with means of any leading shape, and one covariance."""

    loc: Array
    cov: Array

    def map(self, function: Callable[[Array], Array]) -> Self:
        return replace(self, loc=function(self.loc))

    @property
    def marginals(self) -> Normal:
        return Normal(self.loc, np.sqrt(np.diagonal(self.cov)))

    @property
    def _noise(self) -> MultivariateNormal:
        return MultivariateNormal(np.zeros((1, len(self.cov))), cholesky(np.array([self.cov])))

    def joint_logpdf(self, x: Array) -> Array:
        return self._noise.joint_logpdf(x - self.loc)

    def sample(self, rng: Generator, size: int) -> Array:
        count = size * self.loc[..., 0].size
        return self.loc + self._noise.sample(rng, count).reshape(size, *self.loc.shape)
