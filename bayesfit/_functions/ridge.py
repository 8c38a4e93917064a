"""Linear regression with a Gaussian prior, diagonalised by one singular value decomposition.

After that, the posterior and the evidence at any noise variance take only operations on vectors.
The same decomposition gives the whole ridge path (Hastie, Tibshirani and Friedman, 2009, 3.4.1).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.linear import Linear
from bayesfit._functions.rank import tolerance
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, IntArray, norm
from bayesfit.priors._joint_prior import JointPrior


@dataclass(frozen=True, eq=False)
class DenseFactor:
    """A square root L of a prior's covariance L L'. Its methods take vectors as rows."""

    matrix: FloatArray

    def whitened_design(self, design: FloatArray) -> FloatArray:
        """X L, the design of the whitened coefficients."""
        return design @ self.matrix

    def unwhiten(self, u: FloatArray) -> FloatArray:
        """L u."""
        return u @ self.matrix.T

    def whiten(self, steps: FloatArray) -> FloatArray:
        """L^-1 steps."""
        return np.asarray(np.linalg.solve(self.matrix, steps.T)).T

    def variances(self) -> FloatArray:
        """The diagonal of L L'."""
        return (self.matrix**2).sum(1)

    def log_determinant(self) -> float:
        return np.linalg.slogdet(self.matrix).logabsdet


@dataclass(frozen=True, eq=False)
class DiagonalFactor:
    """The same for independent priors, of which there may be too many for a square matrix."""

    sds: FloatArray

    def whitened_design(self, design: FloatArray) -> FloatArray:
        return design * self.sds

    def unwhiten(self, u: FloatArray) -> FloatArray:
        return u * self.sds

    def whiten(self, steps: FloatArray) -> FloatArray:
        return steps / self.sds

    def variances(self) -> FloatArray:
        return self.sds**2

    def log_determinant(self) -> float:
        return np.log(self.sds).sum()


@dataclass(frozen=True, eq=False)
class RidgeSVD:
    """One group's regression, as independent problems in one unknown each.

    The coefficients with a proper prior are written as their prior mean plus L u, so that u is
    standard normal a priori. Those with a flat prior are projected out of the design and of y.
    What is left is the design U diag(s) V' for u. At a noise variance v, the coordinates V' u
    are then independent a posteriori, with

        mean = s U'y / (s^2 + v),    variance = v / (s^2 + v).

    All the coefficients are `centre + steps(u)`, and the flat ones also have `flat_factor @ e`
    added, where e has independent entries of variance v.
    """

    singular: FloatArray
    """s."""
    rotation: FloatArray
    """V'."""
    scores: FloatArray
    """U' y."""
    rest: float
    """The sum of squares that no coefficient can explain."""
    count: float
    """The number of rows, less one for each flat coefficient."""
    log_constant: float
    """The part of the log evidence that depends on neither the noise nor the proper prior."""
    centre: FloatArray
    """The prior means, and the flat coefficients' least-squares values given those."""
    proper: IntArray
    """The positions of the coefficients that have a proper prior."""
    prior_factor: DiagonalFactor | DenseFactor
    """L."""
    flat: IntArray
    """The positions of the others."""
    coupling: FloatArray
    """The flat coefficients' least-squares values move by `coupling @ u`."""
    flat_factor: FloatArray
    """A square root of their covariance given u, at unit noise."""

    @classmethod
    def of(cls, function: Linear, prior: JointPrior) -> "RidgeSVD":
        """The flat coefficients must be identified."""
        flat = prior.flat
        proper = np.delete(np.arange(prior.size), flat)
        prior_factor = _prior_factor(prior, proper)
        centre = prior.centre()[0]
        root = function.residuals(centre)[0]
        design = prior_factor.whitened_design(root[:, proper])
        y = root[:, -1]

        # Regress both on the flat columns, and keep the residuals (Frisch and Waugh, 1933).
        basis, upper = np.linalg.qr(root[:, flat])
        flat_factor = np.linalg.inv(upper)
        design_in_basis = basis.T @ design
        y_in_basis = basis.T @ y
        centre[flat] += flat_factor @ y_in_basis
        design = design - basis @ design_in_basis
        y = y - basis @ y_in_basis
        log_flat_determinant = float(np.log(abs(np.diagonal(upper))).sum())

        left, singular, rotation = _graded_svd(design)
        scores = np.where(singular > 0, left.T @ y, 0.0)
        return cls(
            singular=singular,
            rotation=rotation,
            scores=scores,
            rest=float(norm(y - left @ scores) ** 2),
            count=function.n[0] - len(flat),
            log_constant=np.ravel(function.log_jacobian)[0] - log_flat_determinant,
            centre=centre,
            proper=proper,
            prior_factor=prior_factor,
            flat=flat,
            coupling=-flat_factor @ design_in_basis,
            flat_factor=flat_factor,
        )

    def log_evidence(self, variance: Floats, inflation: Floats = 1.0) -> FloatArray:
        """At a noise variance, with the prior's covariance multiplied by `inflation`.

        A priori each score is normal about zero, with the variance `variance + inflation * s^2`.
        All the other directions of y hold only noise.
        """
        signal_to_noise = np.multiply.outer(inflation / variance, self.singular**2)
        squares = self.rest + (self.scores**2 / (1 + signal_to_noise)).sum(-1)
        of_noise = self.count * (LOG_2PI + np.log(variance))
        log_determinant = of_noise + np.log1p(signal_to_noise).sum(-1)
        return self.log_constant - (log_determinant + squares / variance) / 2

    def steps(self, u: FloatArray) -> FloatArray:
        """How far all the coefficients move from `centre`, for each row of whitened ones."""
        steps = np.zeros((len(u), len(self.centre)))
        steps[:, self.proper] = self.prior_factor.unwhiten(u)
        steps[:, self.flat] = u @ self.coupling.T
        return steps

    def rotated_moments(self, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The posterior means and variances of V' u, for a column of noise variances."""
        total = self.singular**2 + variances
        return self.singular * self.scores / total, variances / total

    def given(self, variances: FloatArray) -> Normal:
        """Each coefficient's posterior, with a row for each noise variance."""
        of_prior = np.zeros(len(self.centre))
        of_prior[self.proper] = self.prior_factor.variances()
        of_prior[self.flat] = (self.coupling**2).sum(1)
        of_noise = np.zeros(len(self.centre))
        of_noise[self.flat] = (self.flat_factor**2).sum(1)
        return self._marginals(variances, self.centre, self._directions, of_prior, of_noise)

    def predictive(self, variances: FloatArray, design: FloatArray, se: Floats = 1.0) -> Normal:
        """The distribution of y at each row of `design`, with a row for each noise variance.

        A row's own noise is `se` times the noise sd.
        """
        flat_design = design[:, self.flat]
        whitened = self.prior_factor.whitened_design(design[:, self.proper])
        whitened = whitened + flat_design @ self.coupling
        return self._marginals(
            variances,
            centre=design @ self.centre,
            loadings=self._directions @ design.T,
            of_prior=(whitened**2).sum(1),
            of_noise=((flat_design @ self.flat_factor) ** 2).sum(1) + np.ravel(se) ** 2,
        )

    @cached_property
    def _directions(self) -> FloatArray:
        """The coefficients' step for one unit of each coordinate of V' u."""
        return self.steps(self.rotation)

    def _marginals(
        self,
        variances: FloatArray,
        centre: FloatArray,
        loadings: FloatArray,
        of_prior: FloatArray,
        of_noise: FloatArray,
    ) -> Normal:
        """The posterior of some linear functions of the coefficients, at each noise variance.

        Each has its value at the `centre`, and a column of `loadings` on V' u. Its variance from
        all of u is `of_prior` before the data, and that from unit noise is `of_noise`.
        """
        noise = variances[:, None]
        rotated_mean, rotated_variance = self.rotated_moments(noise)
        squared_loadings = loadings**2
        variance = rotated_variance @ squared_loadings
        if len(self.rotation) < len(self.proper):
            # With more coefficients than rows, the directions outside V keep their prior variance.
            variance += np.maximum(of_prior - squared_loadings.sum(0), 0)
        variance += noise * of_noise
        return Normal(centre + rotated_mean @ loadings, np.sqrt(variance))


def _prior_factor(prior: JointPrior, proper: IntArray) -> DiagonalFactor | DenseFactor:
    if not prior.is_independent:
        return DenseFactor(np.linalg.inv(prior.precision_root()[0][:, proper]))
    sds = np.zeros(prior.size)
    for positions, distribution in prior.terms:
        sds[positions] = distribution.sd()[0]
    return DiagonalFactor(sds[proper])


def _graded_svd(matrix: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """U, s and V' for a matrix whose columns may differ in length by many powers of ten.

    Putting the longest columns first keeps the small singular values accurate. A value is set to
    zero if it is only round-off beside the columns that its own direction combines.
    """
    lengths = norm(matrix, axis=0)
    longest_first = np.argsort(-lengths)
    left, singular, right = np.linalg.svd(matrix[:, longest_first], full_matrices=False)
    right = right[:, np.argsort(longest_first)]
    round_off = tolerance(len(lengths)) * norm(right * lengths)
    return left, np.where(singular > round_off, singular, 0.0), right
