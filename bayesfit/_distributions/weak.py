"""The parts of the weak prior in which parameters depend on each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import Generator, Joint
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import check_size
from bayesfit._numeric import FloatArray, Floats

GAP_SHAPE = 2.0
"""Of the Gamma prior of a gap. It is the least whole one that keeps cut points from meeting."""
DENSE_COPIES = 8
"""About how many square matrices a method holds that asks for the whole precision."""


@dataclass(frozen=True, eq=False)
class CentredNormal(Joint):
    """An intercept and slopes. The slopes and the predictor at `means` are independent normals.

    That predictor is intercept + slopes @ means. Its mean and sd are first in `loc` and `scale`.
    Each field has one row, which serves every group.
    """

    loc: FloatArray
    scale: FloatArray
    means: FloatArray
    is_gaussian = True

    @cached_property
    def _independent(self) -> Normal:
        return Normal(self.loc, self.scale)

    @cached_property
    def _at_means(self) -> FloatArray:
        """The row of the design there."""
        return np.append(1.0, self.means[0])

    def _centred(self, x: FloatArray) -> FloatArray:
        return np.concatenate([x @ self._at_means[:, None], x[..., 1:]], axis=-1)

    def _uncentred(self, z: FloatArray) -> FloatArray:
        return np.concatenate([z[..., :1] - z[..., 1:] @ self.means.T, z[..., 1:]], axis=-1)

    @cached_property
    def marginals(self) -> Normal:
        sds = self.scale.copy()
        sds[0, 0] = np.linalg.norm(self.scale * self._at_means)
        return Normal(self.centre(), sds)

    def centre(self) -> FloatArray:
        return self._uncentred(self.loc)

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        return self._independent.joint_logpdf(self._centred(x))

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self._uncentred(self._independent.sample(rng, size))

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        """The curvature is that of the slopes alone. The rest is in `coupling_rows`."""
        value, slope, curvature = self._independent.smooth(self._centred(x))
        is_slope = np.arange(x.shape[-1]) > 0
        gradient = slope * is_slope + slope[..., :1] * self._at_means
        return value, gradient, np.where(is_slope, curvature, 0.0)

    def coupling_rows(self) -> FloatArray:
        return self._at_means[None] / self.scale[0, 0]

    def precision_root(self) -> FloatArray:
        count = self.shape[1]
        check_size(
            DENSE_COPIES * count**2,
            f"A dense precision of {count:,} coefficients, with its work space,",
            "Use priors.Standardized(priors.Gaussian(sd=...)), which leaves the intercept flat.",
        )
        root = self._independent.precision_root()
        root[0, :1] = self.coupling_rows()
        return root


@dataclass(frozen=True, eq=False)
class CutPoints(Joint):
    """Rising numbers whose gaps are Gamma distributed, and whose mean is normal or else flat.

    The gaps and the mean are a linear map of the numbers, with a Jacobian of 1. Each field has
    one row, which serves every group.
    """

    typical: FloatArray
    """The numbers at the means of all those."""
    spread: FloatArray
    """The sd of their mean, which is infinite if that is flat."""

    @cached_property
    def _gaps(self) -> Gamma:
        return Gamma(GAP_SHAPE, GAP_SHAPE / np.diff(self.typical))

    @property
    def is_proper(self) -> bool:
        return bool(np.isfinite(self.spread).all())

    @property
    def is_log_concave(self) -> bool:
        return True

    @property
    def is_flat_in_shift(self) -> bool:
        return not self.is_proper

    def _from_parts(self, mean: FloatArray, gaps: FloatArray) -> FloatArray:
        rising = np.concatenate([np.zeros((*gaps.shape[:-1], 1)), np.cumsum(gaps, -1)], -1)
        return mean + rising - rising.mean(-1, keepdims=True)

    @cached_property
    def marginals(self) -> Normal:
        """Normals with the right means and sds, which serve for scales and for pictures."""
        by_gap = self._from_parts(np.zeros(1), np.diag(self._gaps.sd()[0]))
        return Normal(self.typical, np.sqrt(self.spread**2 + (by_gap**2).sum(0)))

    def centre(self) -> FloatArray:
        return self.typical

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        of_gaps = self._gaps.joint_logpdf(np.diff(x))
        if not self.is_proper:
            return of_gaps
        mean = Normal(self.typical.mean(), self.spread)
        return of_gaps + mean.joint_logpdf(x.mean(-1, keepdims=True))

    def sample(self, rng: Generator, size: int) -> FloatArray:
        mean = Normal(self.typical.mean(), self.spread).sample(rng, size)
        return self._from_parts(mean, self._gaps.sample(rng, size))


@dataclass(frozen=True, eq=False)
class CentredCutPoints(CutPoints):
    """Cut points less the predictor at the columns' `means`, so that no origin matters.

    `joint_logpdf` takes those differences. The marginals and the draws are of the cut points
    themselves, which also vary with the slopes. Those are independent normals about 0.
    """

    means: FloatArray
    slope_sds: FloatArray

    @property
    def measured_at(self) -> FloatArray:
        return self.means[0]

    @cached_property
    def _uncentred(self) -> CutPoints:
        of_predictor = np.linalg.norm(self.slope_sds * self.means)
        return CutPoints(self.typical, np.hypot(self.spread, of_predictor))

    @cached_property
    def marginals(self) -> Normal:
        return self._uncentred.marginals

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self._uncentred.sample(rng, size)

    def slopes_given(self, cuts: FloatArray) -> "SlopesGivenCuts":
        shift = cuts.mean(-1, keepdims=True) - self.typical.mean()
        return SlopesGivenCuts(self.slope_sds, self.means, shift, self.spread)


@dataclass(frozen=True, eq=False)
class SlopesGivenCuts(Joint):
    """Independent normals about 0, given that slopes @ means was seen as `shift` +- `spread`."""

    sds: FloatArray
    means: FloatArray
    shift: FloatArray
    spread: FloatArray

    @property
    def is_log_concave(self) -> bool:
        return True

    @cached_property
    def _of_shift(self) -> Normal:
        return Normal(0.0, np.hypot(self.spread, np.linalg.norm(self.sds * self.means)))

    @cached_property
    def marginals(self) -> Normal:
        """By the regression of each slope on the shift."""
        covariances = self.sds**2 * self.means
        gains = covariances / self._of_shift.sd() ** 2
        return Normal(gains * self.shift, np.sqrt(self.sds**2 - gains * covariances))

    def centre(self) -> FloatArray:
        return self.marginals.mean()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        of_slopes = Normal(0.0, self.sds).joint_logpdf(x)
        of_shift = Normal(self.shift, self.spread).joint_logpdf(x @ self.means.T)
        return of_slopes + of_shift - self._of_shift.joint_logpdf(self.shift)

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        """The curvature is that of the slopes alone. The rest is in `coupling_rows`."""
        misfit = (x @ self.means.T - self.shift) / self.spread
        value = ((x / self.sds) ** 2 + misfit**2 / x.shape[-1]) / 2
        return value, x / self.sds**2 + misfit * self.coupling_rows(), self.sds**-2.0

    def coupling_rows(self) -> FloatArray:
        return self.means / self.spread
