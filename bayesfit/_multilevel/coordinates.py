"""Unbounded coordinates z for a mixed model's sds, correlations and auxiliary parameters.

The MLE can lie where a covariance matrix is singular. It is searched for in the entries of Lambda,
whose signs are free: the likelihood is even in each column, so that edge is an ordinary peak. A
prior is stated on sds and correlations, so the MAP and the posterior use their logs and logits.

Methods take points z as rows. z has a coordinate for each sd, then each correlation, then the rest.
Cut points have the middle one and the logs of their gaps. The lowest can be far less certain, and
all the others would then hang on the difference of two coordinates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import ModelError, listing
from bayesfit._model.auxiliary import Auxiliary
from bayesfit._model.model import Model
from bayesfit._model.transform import Transform
from bayesfit._multilevel import small
from bayesfit._multilevel.factors import Block, Spread
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import LOG_2PI, FloatArray, norm, triangle
from bayesfit.parameters import POSITIVE, Interval
from bayesfit.priors._joint_prior import JointPrior


@dataclass(frozen=True, eq=False)
class Coordinates:
    """What both kinds share: the auxiliary parameters, and their prior."""

    function: Mixed
    prior: JointPrior
    """Of all the model's parameters."""

    @cached_property
    def _auxiliary(self) -> Auxiliary:
        return Auxiliary.of(self.function.auxiliary, self.prior)

    @property
    def auxiliary_transform(self) -> Transform:
        return self._auxiliary.transform

    def auxiliary(self, z: FloatArray) -> FloatArray:
        return self._auxiliary.values(self._shifted(z[:, self.function.n_covariance :], -1))

    def _of_auxiliary(self, values: FloatArray) -> FloatArray:
        return self._shifted(self._auxiliary.coordinates(values), 1)

    def _shifted(self, u: FloatArray, sign: int) -> FloatArray:
        """Up from the lowest cut point to the middle one, or down. The Jacobian is 1."""
        middle = self.function.middle_cut
        if not middle:
            return u
        distance = np.exp(u[:, 1 : middle + 1]).sum(1)
        return np.column_stack([u[:, 0] + sign * distance, u[:, 1:]])

    def log_prior(self, z: FloatArray, jacobian: bool) -> FloatArray:
        """With the `jacobian` it is the density of z itself, and includes what flat means."""
        u = self._shifted(z[:, self.function.n_covariance :], -1)
        return self._auxiliary.log_prior(u, jacobian)

    def _no_lambdas(self, n_nodes: int) -> list[FloatArray]:
        return [np.zeros((n_nodes, *factor.basis.shape)) for factor in self.function.factors]

    def spread(self, z: FloatArray) -> Spread:
        raise NotImplementedError

    def of(self, spread: Spread) -> FloatArray:
        """The points z of some nodes."""
        raise NotImplementedError

    def reported(self, z: FloatArray) -> FloatArray:
        """The sds, correlations and auxiliary parameters."""
        return self.reported_at(self.spread(z))

    def reported_at(self, spread: Spread) -> FloatArray:
        return self.function.reported(spread)


@dataclass(frozen=True, eq=False)
class Entries(Coordinates):
    """Each entry of a triangular Lambda is scale * sinh(z), so z is like a log far from 0."""

    scale: float

    def spread(self, z: FloatArray) -> Spread:
        function = self.function
        entries = self.scale * np.sinh(z[:, : function.n_covariance])
        lambdas = self._no_lambdas(len(z))
        for block in function.blocks:
            own = lambdas[block.factor][:, block.terms, block.terms]
            k = np.arange(len(block.sds))
            own[:, k, k] = entries[:, block.sds]
            if len(block.correlations):
                i, j = small.pairs(len(k))
                own[:, j, i] = entries[:, function.n_sds + block.correlations]
        auxiliary = self.auxiliary(z)
        return Spread(lambdas, auxiliary, function.sigma(auxiliary))

    def of(self, spread: Spread) -> FloatArray:
        """Each Lambda must be triangular."""
        function = self.function
        entries = np.empty((len(spread.sigma), function.n_covariance))
        for block in function.blocks:
            own = spread.lambdas[block.factor][:, block.terms, block.terms]
            i, j = small.pairs(len(block.sds))
            entries[:, block.sds] = np.diagonal(own, axis1=1, axis2=2)
            entries[:, function.n_sds + block.correlations] = own[:, j, i]
        z = np.arcsinh(entries / self.scale)
        return np.hstack([z, self._of_auxiliary(spread.auxiliary)])


@dataclass(frozen=True, eq=False)
class Natural(Coordinates):
    """The logs of sd / sigma, and the logits of partial correlations, within their priors' ranges.

    Lambda then does not depend on the noise, so nodes that differ in the noise alone share their
    work. The sd itself is the coordinate only if its prior has other bounds than 0 and infinity.
    """

    @property
    def held(self) -> Mapping[int, float]:
        """The sds that are known. So that z keeps its length, the coordinate of each is a standard
        normal on which nothing depends."""
        return self.function.known_sds

    @cached_property
    def priors(self) -> list[ArrayDistribution | None]:
        """That of each sd and correlation, or None if it is flat."""
        first = self.function.n_coefficients
        return [self.prior.marginal(first + j) for j in range(self.function.n_covariance)]

    @cached_property
    def supports(self) -> list[Interval]:
        lower, upper = (ends[self.function.n_coefficients :] for ends in self.prior.bounds())
        widest = [POSITIVE] * self.function.n_sds + [Interval(-1, 1)] * self.function.n_correlations
        return [own.entry(*ends) for own, *ends in zip(widest, lower, upper)]

    def anchor(self, block: Block) -> FloatArray | None:
        """The columns' values at which the block's intercept has its prior, unless they are 0.

        For a slope in a year, the default priors would otherwise be about the year 0, where any
        such slope makes the intercepts vary hugely. They would then all but rule the slope out.
        A prior in the data's units is the user's own, and is left where the user put it.
        """
        if block.far_means is None or not block.far_means.any():
            return None
        of_sds = [self.priors[j] for j in block.sds]
        is_default = all(prior is not None and prior.is_relative for prior in of_sds)
        own = [self.priors[self.function.n_sds + j] for j in block.correlations]
        is_lkj = all(prior is None or prior.as_lkj() for prior in own)
        return block.far_means if is_default and is_lkj else None

    @cached_property
    def has_anchors(self) -> bool:
        """If so, its coordinates are not those of the sds and correlations that are reported."""
        return any(self.anchor(block) is not None for block in self.function.blocks)

    @cached_property
    def _bases(self) -> list[tuple[FloatArray, FloatArray]]:
        """For each block, the map from Z's effects to those with the prior, and its inverse."""
        found = []
        for block in self.function.blocks:
            basis = self.function.factors[block.factor].basis[block.terms, block.terms].copy()
            anchor = self.anchor(block)
            if anchor is not None:
                basis[0] += anchor @ basis
            found.append((basis, np.asarray(np.linalg.inv(basis))))
        return found

    def is_relative(self, j: int) -> bool:
        """Whether the coordinate at j is log(sd / sigma)."""
        return j < self.function.n_sds and j not in self.held and self.supports[j] == POSITIVE

    def open_ends(self) -> list[tuple[int, int]]:
        """The bounds that a mode could lie on, as a position and a sign: -1 for the lower."""
        ends = []
        for j, (prior, support) in enumerate(zip(self.priors, self.supports)):
            for sign, bound in ((-1, support.lower), (1, support.upper)):
                is_allowed = prior is None or prior.logpdf(np.full((1, 1), bound)).item() > -np.inf
                if is_allowed and np.isfinite(bound) and j not in self.held:
                    ends.append((j, sign))
        return ends

    def _constrained(self, z: FloatArray, j: int) -> FloatArray:
        if j in self.held:
            return np.full(len(z), self.held[j])
        return self.supports[j].constrain(z[:, j])

    def _log_remainder(self, z: FloatArray, j: int) -> FloatArray:
        """log(1 - r^2), for the partial correlation r at j. From its logit it keeps its digits."""
        if self.supports[j] != Interval(-1, 1):
            return np.log1p(-(self._constrained(z, j) ** 2))
        return -abs(z[:, j]) + 2 * (np.log(2) - np.log1p(np.exp(-abs(z[:, j]))))

    def _correlation_root(self, z: FloatArray, block: Block) -> FloatArray:
        """Each row's entries take a share of what the earlier ones leave of its unit length."""
        size = len(block.sds)
        root = np.zeros((len(z), size, size))
        left = np.ones((len(z), size))
        positions = iter(self.function.n_sds + block.correlations)
        for i in range(size):
            root[:, i, i] = left[:, i]
            for k in range(i + 1, size):
                j = next(positions)
                root[:, k, i] = left[:, k] * self._constrained(z, j)
                left[:, k] *= np.exp(self._log_remainder(z, j) / 2)
        return root

    def spread(self, z: FloatArray) -> Spread:
        function = self.function
        auxiliary = self.auxiliary(z)
        sigma = function.sigma(auxiliary)
        relative = np.empty((len(z), function.n_sds))
        for j in range(function.n_sds):
            relative[:, j] = self._constrained(z, j) / (1 if self.is_relative(j) else sigma)
        lambdas = self._no_lambdas(len(z))
        for block, (_, inverse) in zip(function.blocks, self._bases):
            root = relative[:, block.sds, None] * self._correlation_root(z, block)
            own = lambdas[block.factor][:, block.terms, block.terms]
            own[...] = np.tensordot(inverse, root, (1, 1)).swapaxes(0, 1)
        return Spread(lambdas, auxiliary, sigma)

    def of(self, spread: Spread) -> FloatArray:
        """A value that its prior rules out gets the coordinate 0, in the middle of the range."""
        function = self.function
        values = np.empty((len(spread.sigma), function.n_covariance))
        for block, (basis, _) in zip(function.blocks, self._bases):
            root = basis @ spread.lambdas[block.factor][:, block.terms, block.terms]
            values[:, block.sds] = norm(root)
            upper = triangle(root.mT)
            upper *= np.sign(np.diagonal(upper, axis1=1, axis2=2))[..., None]
            left = np.sqrt(np.cumsum(upper[:, ::-1] ** 2, axis=1))[:, ::-1]
            i, k = small.pairs(len(block.sds))
            values[:, function.n_sds + block.correlations] = upper[:, i, k] / left[:, i, k]
        z = np.zeros(values.shape)
        for j, support in enumerate(self.supports):
            is_absolute = j < function.n_sds and not self.is_relative(j)
            own = support.unconstrain(values[:, j] * (spread.sigma if is_absolute else 1))
            z[:, j] = 0 if j in self.held else np.where(np.isfinite(own), own, 0)
        return np.hstack([z, self._of_auxiliary(spread.auxiliary)])

    def reported_at(self, spread: Spread) -> FloatArray:
        values = super().reported_at(spread)
        for j, value in self.held.items():
            values[:, j] = value
        return values

    # The prior

    def log_prior(self, z: FloatArray, jacobian: bool) -> FloatArray:
        total = super().log_prior(z, jacobian)
        auxiliary = self.auxiliary(z)
        sigma, noise = self.function.sigma(auxiliary), self.function.noise_unit(auxiliary)
        for j in range(self.function.n_sds):
            total = total + self._log_prior_of_sd(z, j, sigma, noise, jacobian)
        for block, eta in zip(self.function.blocks, self.etas):
            if len(block.correlations):
                total = total + self._log_prior_of_correlations(z, block, eta, jacobian)
        for j in self.held:
            total = total - (LOG_2PI + z[:, j] ** 2) / 2
        return total

    def _log_prior_of_sd(
        self, z: FloatArray, j: int, sigma: FloatArray, noise: FloatArray, jacobian: bool
    ) -> FloatArray | float:
        if j in self.held:
            return 0.0
        scale = sigma if self.is_relative(j) else 1.0
        sd = scale * self._constrained(z, j)
        total: FloatArray | float = 0.0
        prior = self.priors[j]
        if prior is not None:
            unit = self.function.sd_units[j] / noise if prior.is_relative else 1.0
            total = prior.logpdf((unit * sd)[:, None, None])[:, 0, 0] + np.log(unit)
        if jacobian:
            total = total + self.supports[j].log_jacobian(z[:, [j]]) + np.log(scale)
        return total

    @cached_property
    def etas(self) -> list[float | None]:
        """For each block, that of its LKJ prior, or None for another prior on one correlation."""
        found = []
        for block in self.function.blocks:
            own = [self.priors[self.function.n_sds + j] for j in block.correlations]
            etas = {prior.as_lkj() for prior in own if prior is not None} or {1.0}
            if len(own) > 1 and (None in etas or len(etas) > 1):
                raise ModelError(
                    f"{listing(self.function.correlation_names(block))} make one matrix, so they "
                    "take one prior, which is priors.LKJ. Name any one of them for it."
                )
            found.append(etas.pop())
        return found

    def _log_prior_of_correlations(
        self, z: FloatArray, block: Block, eta: float | None, jacobian: bool
    ) -> FloatArray:
        """The determinant of a correlation matrix is the product of 1 - r^2 over its partial ones.

        Under LKJ(eta), those that are given i other terms are independent, with the Beta(a, a)
        distribution on (-1, 1) for a = eta + (size - 2 - i) / 2 (Lewandowski et al., 2009).
        """
        size = len(block.sds)
        total = np.zeros(len(z))
        n_given = small.pairs(size)[0]
        for i, j in zip(n_given, self.function.n_sds + block.correlations):
            prior = self.priors[j]
            if eta is None:
                assert prior is not None
                total += prior.logpdf(self._constrained(z, j)[:, None, None])[:, 0, 0]
            else:
                a = eta + (size - 2 - i) / 2
                total += ((a if jacobian else eta) - 1) * self._log_remainder(z, j)
                total -= (2 * a - 1) * np.log(2) + special.betaln(a, a)
            if jacobian:
                total += self.supports[j].log_jacobian(z[:, [j]])
        return total


def natural_of(model: Model) -> Natural:
    assert isinstance(model.function, Mixed)
    return Natural(model.function, model.joint)
