"""The normal-inverse-Wishart distribution of a mean vector and a covariance, and its predictive."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._distributions.base import PARAMETER_AXIS, ArrayDistribution, Generator, Joint, Stack
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import ModelError, real
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, apply, diagonal, log_gamma_ratio, slices

LEAST_EIGENVALUE = 1e-14
"""A correlation matrix with an eigenvalue below this is singular but for rounding."""
SYMMETRY_TOLERANCE = 1e-8
"""As a correlation. It lets through a matrix that was computed, say by inverting another."""

# The quadrature for an off-diagonal entry
QUADRATURE_SCALE = 3
"""The log precision lies this many times sinh(t) sds from its peak, so the bulk has |t| < 1."""
QUADRATURE_RANGE = 3.6
"""Of t, each way. It reaches 55 sds, for the long lower tail of the log precision."""
NODES_PER_SHARPNESS = 40
"""Times the sharpness, this puts about two nodes in each scale of the slope near the peak."""
LEAST_NODES = 120
"""Enough for the Gamma density alone, however slowly the rest of the integrand varies."""
MOST_NODES = 20_000
"""A cap on the work, since the sharpness has no bound as a correlation nears 1."""
BLOCK_SIZE = 2**18
"""The values of the integrand that are held at once: 2 MB in each array."""


def pack(mean: FloatArray, cov: FloatArray) -> FloatArray:
    """One vector of the means, the variances, and the covariances above the diagonal by row."""
    i, j = np.triu_indices(mean.shape[-1], 1)
    return np.concatenate([mean, diagonal(cov), cov[..., i, j]], axis=-1)


def unpack(values: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
    """The mean of `size` variables and their covariance matrix, from what `pack` laid out."""
    mean = values[..., :size]
    variances = values[..., size : 2 * size]
    covariances = values[..., 2 * size :]
    cov = variances[..., None] * np.eye(size)
    i, j = np.triu_indices(size, 1)
    cov[..., i, j] = covariances
    cov[..., j, i] = covariances
    return mean, cov


def cell_names(columns: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The names of what `pack` lays out. A mean goes by its column's name."""
    variances = [f"var[{column}]" for column in columns]
    covariances = [f"cov[{first}, {second}]" for first, second in combinations(columns, 2)]
    return (*columns, *variances, *covariances)


def cholesky(matrices: FloatArray) -> FloatArray:
    """Each matrix's Cholesky factor, or NaN if it is not positive definite.

    The test is made on the correlations, so that it does not depend on the variables' units.
    """
    sd = np.sqrt(diagonal(matrices))
    correlations = matrices / sd[..., None] / sd[..., None, :]
    is_finite = np.isfinite(correlations).all((-2, -1))
    eigenvalues = np.linalg.eigvalsh(np.nan_to_num(correlations, posinf=0, neginf=0))
    is_definite = is_finite & (eigenvalues[..., 0] > LEAST_EIGENVALUE)
    is_definite = is_definite[..., None, None]

    # NumPy would refuse the whole stack for one bad matrix, so the identity takes its place.
    usable = np.where(is_definite, correlations, np.eye(matrices.shape[-1]))
    factors = sd[..., None] * np.linalg.cholesky(usable)
    return np.where(is_definite, factors, np.nan)


def inverse_factor(cov: FloatArray) -> FloatArray:
    """The lower-triangular W for which W' W is the inverse of `cov`; NaN if there is none."""
    factor = cholesky(cov)
    return MultivariateNormal(np.zeros(factor.shape[:-1]), factor).root


def covariance(value: Any, what: str) -> tuple[FloatArray, tuple[Hashable, ...] | None]:
    """A user's symmetric positive definite matrix, and its labels if it came with any."""
    names = tuple(value.columns) if isinstance(value, pd.DataFrame) else None
    if names and set(value.index) == set(names):
        value = value.loc[list(names)]  # the rows in the order of the columns
    matrix = np.atleast_2d(real(value, what, positive=False))
    if not _is_covariance(matrix):
        raise ModelError(f"{what} must be a symmetric, positive definite matrix.")
    return (matrix + matrix.T) / 2, names


def _is_covariance(matrix: FloatArray) -> bool:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        return False
    variances = np.diagonal(matrix)
    with np.errstate(all="ignore"):  # a variance may be zero, negative or huge
        sd_products = np.sqrt(abs(np.outer(variances, variances)))
        if (abs(matrix - matrix.T) > SYMMETRY_TOLERANCE * sd_products).any():
            return False
        return not np.isnan(cholesky(matrix)).any()


@dataclass(frozen=True, eq=False)
class NormalInverseWishart(Joint):
    """cov ~ InverseWishart(df, scale), and mean | cov ~ N(loc, cov / kappa).

    Its parameters are laid out as in `pack`.
    """

    loc: FloatArray
    kappa: FloatArray
    df: FloatArray
    scale: FloatArray

    @property
    def _dimension(self) -> int:
        return int(self.loc.shape[1])

    @property
    def _marginal_df(self) -> FloatArray:
        """The degrees of freedom of each mean's t and of each variance."""
        return self.df - self._dimension + 1

    @cached_property
    def marginals(self) -> ArrayDistribution:
        df = self._marginal_df
        squares = diagonal(self.scale)
        means = StudentT(self.loc, np.sqrt(squares / (self.kappa * df)), df)
        variances = InverseGamma(df / 2, squares / 2)
        if self._dimension == 1:
            return Stack([means, variances], PARAMETER_AXIS)
        i, j = np.triu_indices(self._dimension, 1)
        covariances = _Covariance(squares[:, i], squares[:, j], self.scale[:, i, j], df)
        return Stack([means, variances, covariances], PARAMETER_AXIS)

    def mode(self) -> FloatArray:
        cov = self.scale / (self.df[..., None] + self._dimension + 2)
        return pack(self.loc, cov)

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        """The log density in d dimensions, which is -inf unless `cov` is positive definite.

        The density is proportional to |cov|^(-(df + d + 2) / 2) exp(-(D + tr(scale cov^-1)) / 2),
        where D = kappa (mean - loc)' cov^-1 (mean - loc).
        """
        mean, cov = unpack(x, self._dimension)
        root = inverse_factor(cov)
        log_det_root = np.log(diagonal(root)).sum(-1)  # -log|cov| / 2
        distance = self.kappa[:, 0] * (apply(root, mean - self.loc) ** 2).sum(-1)
        trace = ((root @ self.scale) * root).sum((-2, -1))
        exponent = self.df[:, 0] + self._dimension + 2
        value = self._log_constant() + exponent * log_det_root - (distance + trace) / 2
        is_indefinite = np.isnan(log_det_root) & ~np.isnan(x).any(-1)
        return np.where(is_indefinite, -np.inf, value)

    def _log_constant(self) -> FloatArray:
        """The log of |scale / 2|^(df / 2) (kappa / 2 pi)^(d / 2) / Gamma_d(df / 2).

        The multivariate gamma function Gamma_d is a product of d gammas and a power of pi.
        """
        d = self._dimension
        df = self.df[:, 0]
        log_det = np.linalg.slogdet(self.scale).logabsdet - d * np.log(2)
        log_gammas = special.gammaln((df[:, None] - np.arange(d)) / 2).sum(-1)
        log_pi_power = d * (d - 1) / 4 * np.log(np.pi)
        of_mean = d * (np.log(self.kappa[:, 0]) - LOG_2PI) / 2
        return (df * log_det / 2 - log_gammas) + (of_mean - log_pi_power)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Draws by the decomposition of Bartlett (1933).

        A standard Wishart matrix is A A', for a lower-triangular A with standard normals below
        the diagonal and the roots of chi-squares of df, df - 1, ... degrees of freedom on it.
        With scale = L L', the covariance then has the factor L A'^-1.
        """
        groups, d = self.loc.shape
        df = np.nan_to_num(self.df, nan=d)  # any valid number, for a group that does not exist
        chi_squares = rng.chisquare(df - np.arange(d), (size, groups, d))
        below_diagonal = np.tril(rng.standard_normal((size, groups, d, d)), -1)
        bartlett = below_diagonal + np.sqrt(chi_squares)[..., None] * np.eye(d)
        factor = cholesky(self.scale) @ np.linalg.inv(bartlett).mT

        z = rng.standard_normal((size, groups, d))
        mean = self.loc + apply(factor, z) / np.sqrt(self.kappa)
        return pack(mean, factor @ factor.mT)

    def predictive(self) -> "MultivariateT":
        """The distribution of a new Gaussian vector with this uncertain mean and covariance."""
        df = self._marginal_df
        inflation = (1 + 1 / self.kappa) / df
        return MultivariateT(self.loc, cholesky(self.scale * inflation[..., None]), df)


@dataclass(frozen=True, eq=False)
class _Covariance(ArrayDistribution):
    """An off-diagonal entry of an inverse Wishart matrix.

    It is the first variable's variance times the slope of the second variable on the first. Those
    two are independent: the variance is inverse gamma, and the slope is a t.
    """

    first: FloatArray
    """The scale matrix's diagonal entry for the first variable."""
    second: FloatArray
    """Its diagonal entry for the second variable."""
    cross: FloatArray
    """Its entry for the two together."""
    freedom: FloatArray
    """The degrees of freedom of each variance."""
    has_simple_shape = True

    def mean(self) -> FloatArray:
        return np.where(self.freedom > 2, self.cross / (self.freedom - 2), np.nan)

    def sd(self) -> FloatArray:
        k = self.freedom - 1
        numerator = (k + 1) * self.cross**2 + (k - 1) * self.first * self.second
        variance = numerator / (k * (k - 1) ** 2 * (k - 3))
        return np.where(k <= 3, np.inf, np.sqrt(variance))

    @cached_property
    def _slope(self) -> StudentT:
        df = self.freedom + 1
        residual = self.second - self.cross**2 / self.first
        return StudentT(self.cross / self.first, np.sqrt(residual / self.first / df), df)

    def cdf(self, x: Floats) -> FloatArray:
        return self._average(lambda slope, _: self._slope.cdf(slope), x)

    def sf(self, x: Floats) -> FloatArray:
        return self._average(lambda slope, _: self._slope.sf(slope), x)

    def logpdf(self, x: Floats) -> FloatArray:
        def density(slope: FloatArray, precision: FloatArray) -> FloatArray:
            return np.exp(self._slope.logpdf(slope)) * precision

        return np.log(self._average(density, x))

    def _average(
        self, function: Callable[[FloatArray, FloatArray], FloatArray], x: Floats
    ) -> FloatArray:
        """The mean of `function(x * precision, precision)` over the first variable's precision.

        At a given precision, the entry is x if the slope is x * precision. The precision is Gamma
        of shape a, so u = log(precision / its mean) has a density proportional to
        exp(a (u - e^u)), of sd about 1 / sqrt(a). The integral is by the trapezoid rule in t,
        with u proportional to sinh(t).
        """
        a = self.freedom / 2
        x = self._for_every_cell(x)
        nodes = np.linspace(-QUADRATURE_RANGE, QUADRATURE_RANGE, self._node_count())
        total = np.zeros(x.shape)
        total_weight = np.zeros(x.shape)
        for block in slices(len(nodes), BLOCK_SIZE / x.size):
            t = np.expand_dims(nodes[block], tuple(range(1, x.ndim + 1)))
            u = QUADRATURE_SCALE * np.sinh(t) / np.sqrt(a)
            weight = np.exp(a * (u - np.expm1(u))) * np.cosh(t)
            precision = 2 * a * np.exp(u) / self.first
            total += (weight * function(x * precision, precision)).sum(0)
            total_weight += weight.sum(0)
        return total / total_weight

    def _node_count(self) -> int:
        """The more exactly the slope is known, the sharper the integrand and the finer the rule.

        The sharpness is how many of its own scales the slope moves over one sd of the precision.
        """
        slope = self._slope
        sharpness = np.abs(slope.loc) / slope.scale / np.sqrt(self.freedom / 2)
        sharpest = np.max(np.nan_to_num(sharpness), initial=1)
        return int(np.clip(NODES_PER_SHARPNESS * sharpest, LEAST_NODES, MOST_NODES))


@dataclass(frozen=True, eq=False)
class MultivariateT(Joint):
    """`loc + factor @ z / sqrt(chi2(df) / df)`, for standard normal z."""

    loc: FloatArray
    factor: FloatArray
    df: FloatArray

    @property
    def marginals(self) -> StudentT:
        return StudentT(self.loc, np.linalg.norm(self.factor, axis=-1), self.df)

    def mode(self) -> FloatArray:
        return self.marginals.mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        d = self.loc.shape[1]
        df = self.df[:, 0]
        root = MultivariateNormal(self.loc, self.factor).root
        squared_distance = (apply(root, x - self.loc) ** 2).sum(-1)
        log_constant = log_gamma_ratio(df / 2, d / 2) - d * np.log(np.pi * df) / 2
        log_peak = log_constant + np.linalg.slogdet(root).logabsdet
        return log_peak - (df + d) / 2 * np.log1p(squared_distance / df)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        deviations = MultivariateNormal(np.zeros_like(self.loc), self.factor).sample(rng, size)
        variance = InverseGamma(self.df / 2, self.df / 2).sample(rng, size)
        return self.loc + deviations * np.sqrt(variance)

    def to_scipy(self, stats: Any) -> Any:
        return stats.multivariate_t(self.loc, self.factor @ self.factor.T, df=self.df)


@dataclass(frozen=True, eq=False)
class SharedCovariance(Joint):
    """Gaussian vectors with means of any leading shape, and one covariance."""

    loc: FloatArray
    cov: FloatArray

    def map(self, function: Callable[[FloatArray], Floats]) -> Self:
        """Only the means vary from row to row, so only they are mapped."""
        return replace(self, loc=np.asarray(function(self.loc)))

    @property
    def marginals(self) -> Normal:
        return Normal(self.loc, np.sqrt(np.diagonal(self.cov)))

    @property
    def _noise(self) -> MultivariateNormal:
        """The distribution of a vector less its mean."""
        zero = np.zeros((1, len(self.cov)))
        return MultivariateNormal(zero, cholesky(np.array([self.cov])))

    def mode(self) -> FloatArray:
        return self.marginals.mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        return self._noise.joint_logpdf(x - self.loc)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        vectors = size * self.loc[..., 0].size
        noise = self._noise.sample(rng, vectors)
        return self.loc + noise.reshape(size, *self.loc.shape)
