"""Linear regression with a Gaussian prior, diagonalised: any noise then costs next to nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Generator, Joint, Stack
from bayesfit._distributions.grid import Grid
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.linear import Linear
from bayesfit._functions.rank import tolerance
from bayesfit._numeric import LOG_2PI, Array, norm
from bayesfit.priors._joint_prior import JointPrior


@dataclass(frozen=True, eq=False)
class RidgeSVD:
    """With the flat coefficients eliminated and the prior whitened, the design is U diag(s) V'.

    The whitened coefficients u are standard normal a priori, and all the coefficients are
    `centre + spread(u) + flat_factor @ e`, with e the noise in the flat ones.
    """

    singular: Array
    rotation: Array
    scores: Array
    """U' y."""
    rest: float
    """The sum of squares that no coefficient can explain."""
    count: float
    """Rows less flat coefficients."""
    log_constant: float
    centre: Array
    proper: Array
    prior_factor: Array
    """The prior's sds, or a square root of its covariance."""
    coupling: Array
    flat: Array
    flat_factor: Array

    @classmethod
    def of(cls, function: Linear, prior: JointPrior) -> "RidgeSVD":
        flat, centre = prior.flat, prior.centre()[0]
        proper, full = np.delete(np.arange(prior.size), flat), function.residuals(centre)[0]
        if prior.is_independent:
            factor = np.zeros(prior.size)
            for index, distribution in prior.terms:
                factor[index] = distribution.sd()[0]
            factor = factor[proper]
            whitened = full[:, proper] * factor
        else:
            factor = np.linalg.inv(prior.precision_root()[0][:, proper])
            whitened = full[:, proper] @ factor
        basis, upper = np.linalg.qr(full[:, flat])
        flat_factor, coupling, y = np.linalg.inv(upper), basis.T @ whitened, full[:, -1]
        centre[flat] += flat_factor @ (basis.T @ y)
        whitened, y = whitened - basis @ coupling, y - basis @ (basis.T @ y)
        # Largest columns first, which keeps the small singular values of a graded matrix.
        lengths = norm(whitened, axis=0)
        order = np.argsort(-lengths)
        left, singular, right = np.linalg.svd(whitened[:, order], full_matrices=False)
        rotation = right[:, np.argsort(order)]
        singular = singular * (singular > tolerance(len(proper)) * norm(rotation * lengths))
        scores = left.T @ y * (singular > 0)
        constant = np.ravel(function.log_jacobian)[0] - float(np.log(abs(np.diagonal(upper))).sum())
        rest = float(norm(y - left @ scores) ** 2)
        return cls(
            singular, rotation, scores, rest, function.n[0] - len(flat),
            constant, centre, proper, factor, -flat_factor @ coupling, flat, flat_factor,
        )  # fmt: skip

    def log_evidence(self, variance: Array, inflation: Array = 1.0) -> Array:
        """At a noise variance, with the prior's covariance multiplied by `inflation`."""
        ratio = np.multiply.outer(inflation / variance, self.singular**2)
        squares = self.rest + (self.scores**2 / (1 + ratio)).sum(-1)
        deviance = (
            self.count * (LOG_2PI + np.log(variance)) + np.log1p(ratio).sum(-1) + squares / variance
        )
        return self.log_constant - deviance / 2

    def spread(self, u: Array) -> Array:
        """The coefficients' response to rows of whitened ones."""
        steps = np.zeros((len(u), len(self.centre)))
        factor = self.prior_factor
        steps[:, self.proper] = u * factor if factor.ndim == 1 else u @ factor.T
        steps[:, self.flat] = u @ self.coupling.T
        return steps

    @cached_property
    def directions(self) -> Array:
        return self.spread(self.rotation)

    def given(self, variances: Array, design: Array | None = None, noise: float = 0.0) -> Normal:
        """For each variance, the distribution of each coefficient or of `design @ coefficients
        + noise`.
        """
        factor, total = self.prior_factor, self.singular**2 + variances[:, None]
        if design is None:
            centre, along = self.centre, self.directions
            prior, own = np.zeros((2, len(centre)))
            prior[self.proper] = factor**2 if factor.ndim == 1 else (factor**2).sum(1)
            prior[self.flat], own[self.flat] = (
                (self.coupling**2).sum(1),
                (self.flat_factor**2).sum(1),
            )
        else:
            centre, along = design @ self.centre, self.directions @ design.T
            slopes = design[:, self.proper]
            whitened = (slopes * factor if factor.ndim == 1 else slopes @ factor) + design[
                :, self.flat
            ] @ self.coupling
            prior, own = (
                (whitened**2).sum(1),
                ((design[:, self.flat] @ self.flat_factor) ** 2).sum(1),
            )
        # With more coefficients than rows, the prior survives where the data never looked.
        unseen = np.maximum(prior - (along**2).sum(0), 0) * (len(self.rotation) < len(self.proper))
        variance = (
            unseen + (variances[:, None] / total) @ along**2 + variances[:, None] * (own + noise)
        )
        return Normal(centre + (self.singular * self.scores / total) @ along, np.sqrt(variance))


@dataclass(frozen=True, eq=False)
class RidgePosterior(Joint):
    """A mixture of Gaussians over the noise variance, whose own distribution is `noise` if it
    is unknown.
    """

    svd: RidgeSVD
    variances: Array
    weights: Array
    noise: Grid | None

    def rows(self, index: Array) -> ArrayDistribution:
        return self

    @cached_property
    def marginals(self) -> ArrayDistribution:
        given = self.svd.given(self.variances)
        if self.noise is None:
            return given
        return Stack([Mixture(given.map(lambda v: v[:, None]), self.weights), self.noise], -1)

    def observe(self, design: Array) -> ArrayDistribution:
        """The predictive distribution of new rows."""
        given = self.svd.given(self.variances, design, noise=1.0).map(lambda v: v[..., None])
        return given.map(lambda v: v[0]) if self.noise is None else Mixture(given, self.weights)

    def sample(self, rng: Generator, size: int) -> Array:
        s = self.svd
        variance = (
            np.tile(self.variances, (size, 1))
            if self.noise is None
            else self.noise.sample(rng, size)[:, 0]
        )
        u, total = rng.standard_normal((size, len(s.proper))), s.singular**2 + variance
        seen = u @ s.rotation.T
        u += (s.singular * s.scores / total + seen * (np.sqrt(variance / total) - 1)) @ s.rotation
        theta = s.centre + s.spread(u)
        theta[:, s.flat] += (
            np.sqrt(variance) * rng.standard_normal((size, len(s.flat))) @ s.flat_factor.T
        )
        return (theta if self.noise is None else np.hstack([theta, variance]))[:, None]

    def joint_logpdf(self, x: Array) -> Array:
        s, points = self.svd, x.reshape(-1, x.shape[-1])
        variance = self.variances[None] if self.noise is None else points[:, -1:]
        steps, factor = points[:, : len(s.centre)] - s.centre, s.prior_factor
        u = (
            steps[:, s.proper] / factor
            if factor.ndim == 1
            else np.linalg.solve(factor, steps[:, s.proper].T).T
        )
        e = np.linalg.solve(s.flat_factor, (steps[:, s.flat] - u @ s.coupling.T).T).T
        seen, total = u @ s.rotation.T, s.singular**2 + variance
        along = Normal(s.singular * s.scores / total, np.sqrt(variance / total))
        value = (
            Normal(0, 1).joint_logpdf(u)
            - Normal(0, 1).joint_logpdf(seen)
            + along.joint_logpdf(seen)
        )
        value += Normal(0, np.sqrt(variance)).joint_logpdf(e) - np.linalg.slogdet(s.flat_factor)[1]
        value -= np.log(factor).sum() if factor.ndim == 1 else np.linalg.slogdet(factor)[1]
        if self.noise is not None:
            value = np.where(variance[:, 0] > 0, value + self.noise.logpdf(variance[:, 0]), -np.inf)
        return value.reshape(x.shape[:-1])
