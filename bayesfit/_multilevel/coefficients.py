"""A mixed model's coefficients under their prior, in coordinates of about one sd each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._functions.rank import RowSpace
from bayesfit._multilevel.columns import LEAST_SINGULAR, whitening
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import LOG_2PI, FloatArray, IntArray, norm
from bayesfit.optimize import L1
from bayesfit.priors._joint_prior import JointPrior

QUARTILES = np.array([0.25, 0.75])[:, None, None]


@dataclass(frozen=True, eq=False)
class Coefficients:
    """beta = centre + basis @ gamma. There is no gamma for what is not identified.

    Methods take values of gamma as rows.
    """

    function: Mixed
    prior: JointPrior
    centre: FloatArray
    basis: FloatArray
    space: RowSpace
    """What the data and the prior identify together."""
    precision_root: FloatArray
    """Rows U for which U (beta - the prior's centre) is standard normal, under a Gaussian prior.

    For another prior they are those of a Gaussian of about its width, the *working prior*.
    """

    @classmethod
    def of(
        cls, function: Mixed, prior: JointPrior, centre: FloatArray, data_root: FloatArray
    ) -> "Coefficients":
        """`data_root` is a root of the data's information about beta, without the effects.

        A kink or a bound must stay on one coordinate, so no other is mixed into its coefficient.
        """
        lower, upper = prior.bounds()
        is_inside = (lower <= centre) & (centre <= upper)
        centre = np.where(is_inside, centre, prior.centre()[0])
        precision_root = _working_root(prior, centre)
        root = np.vstack([data_root, precision_root])
        is_apart = (prior.l1_weights() > 0) | np.isfinite(lower) | np.isfinite(upper)
        apart = np.flatnonzero(is_apart)
        free = np.flatnonzero(~is_apart)

        of_free = whitening(root[:, free])
        orthonormal = root[:, free] @ of_free
        shared = orthonormal.T @ root[:, apart]
        lengths = norm(root[:, apart] - orthonormal @ shared, axis=0)
        lengths[lengths == 0] = 1
        count = of_free.shape[1]
        basis = np.zeros((prior.size, count + len(apart)))
        basis[free, :count] = of_free
        basis[free, count:] = -of_free @ shared / lengths
        basis[apart, count + np.arange(len(apart))] = 1 / lengths
        space = RowSpace.of(root[None], np.arange(prior.size), LEAST_SINGULAR)
        return cls(function, prior, centre, basis, space, precision_root)

    @property
    def size(self) -> int:
        return self.basis.shape[1]

    def beta(self, gamma: FloatArray) -> FloatArray:
        return self.centre + gamma @ self.basis.T

    def gamma(self, beta: FloatArray) -> FloatArray:
        """The reverse, for one beta."""
        is_used = self.basis.any(1)
        return np.asarray(np.linalg.solve(self.basis[is_used], (beta - self.centre)[is_used]))

    @cached_property
    def to_c(self) -> FloatArray:
        return self.function.to_whitened @ self.basis

    @cached_property
    def centre_c(self) -> FloatArray:
        return self.function.to_whitened @ (self.centre - self.function.origin)

    def c(self, gamma: FloatArray) -> FloatArray:
        """The coefficients of the function's whitened X."""
        return self.centre_c + gamma @ self.to_c.T

    @cached_property
    def log_jacobian(self) -> float:
        """log |d beta / d gamma|."""
        return float(np.linalg.slogdet(self.basis[self.basis.any(1)]).logabsdet)

    def identified(self, wanted: Combinations) -> Combinations:
        """With NaN for any that involves a combination of coefficients that nothing pins down."""
        if not len(self.space.groups):
            return wanted
        is_unknown = self.space.misses(wanted.X, np.zeros(len(wanted), np.intp))
        return replace(wanted, offset=np.where(is_unknown, np.nan, wanted.offset))

    # The prior

    def log_prior(self, gamma: FloatArray) -> FloatArray:
        """The density of gamma, with all constants."""
        return self.prior.logpdf(self.beta(gamma)[:, None])[:, 0] + self.log_jacobian

    def smooth_prior(self, gamma: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The log density less its `penalty` and a constant, and the gradient of that."""
        beta = self.beta(gamma)
        value = np.zeros(len(beta))
        slopes = np.zeros(beta.shape)
        for positions, distribution in self.prior.terms:
            if distribution.has_smooth_part:
                own, slopes[:, positions], _ = distribution.smooth(beta[:, positions])
                value -= own.sum(1)
        return value, -slopes @ self.basis

    def prior_gradient(self, gamma: FloatArray) -> FloatArray:
        """Of `log_prior`, kinks and all."""
        signs = np.sign(self.beta(gamma) - self._prior_centre)
        return self.smooth_prior(gamma)[1] - (signs * self.prior.l1_weights()) @ self.basis

    @cached_property
    def _prior_centre(self) -> FloatArray:
        return self.prior.centre()[0]

    @cached_property
    def _landmarks(self) -> tuple[IntArray, FloatArray, FloatArray]:
        """The coefficients that stand apart, their scales, and their (kink, lower, upper)."""
        lower, upper = self.prior.bounds()
        is_apart = (self.prior.l1_weights() > 0) | np.isfinite(lower) | np.isfinite(upper)
        apart = np.flatnonzero(is_apart)
        scales = np.diagonal(self.basis[apart, self.size - len(apart) :])
        return apart, scales, np.array([self._prior_centre, lower, upper])[:, apart]

    def penalty(self, n_more: int) -> L1 | None:
        """The prior's kinks and bounds, for gamma followed by so many other coordinates."""
        apart, scales, landmarks = self._landmarks
        if not len(apart):
            return None
        arguments = np.tile([[0.0], [0.0], [-np.inf], [np.inf]], self.size + n_more)
        own = slice(self.size - len(apart), self.size)
        arguments[0, own] = self.prior.l1_weights()[apart] * scales
        arguments[1:, own] = (landmarks - self.centre[apart]) / scales
        return L1(*arguments)

    def exact_beta(self, gamma: FloatArray) -> FloatArray:
        """For one gamma. A coefficient within round-off of a kink or a bound is put on it."""
        beta = self.beta(gamma)
        apart, scales, landmarks = self._landmarks
        for landmark in landmarks:
            is_there = abs(beta[apart] - landmark) < LEAST_SINGULAR * (scales + abs(beta[apart]))
            beta[apart[is_there]] = landmark[is_there]
        return beta

    @cached_property
    def working_rows(self) -> FloatArray:
        """Rows [P r] for which P gamma - r is standard normal under the working prior."""
        offsets = self.precision_root @ (self._prior_centre - self.centre)
        return np.column_stack([self.precision_root @ self.basis, offsets])

    @cached_property
    def working_constant(self) -> float:
        """The log density of gamma under the working prior, at that prior's centre."""
        rows = self.precision_root
        log_determinant = np.linalg.slogdet(rows[:, rows.any(0)]).logabsdet
        return float(log_determinant - len(rows) * LOG_2PI / 2 + self.log_jacobian)


def _working_root(prior: JointPrior, beta: FloatArray) -> FloatArray:
    """A heavy tail pulls less the further out beta is, so its stand-in is that much wider."""
    rows = [np.zeros((0, prior.size))]
    for positions, distribution in prior.terms:
        if not distribution.is_proper:
            continue
        own = np.zeros((len(positions), prior.size))
        if distribution.is_gaussian:
            own[:, positions] = distribution.precision_root()[0]
        else:
            lower, upper = distribution.quantile(QUARTILES)[:, 0]
            sds = np.hypot(upper - lower, beta[positions] - distribution.centre()[0])
            own[np.arange(len(positions)), positions] = 1 / sds
        rows.append(own)
    return np.vstack(rows)
