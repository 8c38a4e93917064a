"""A mixed model's likelihood, as a function of its coefficients, sds, correlations and noise."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from bayesfit import priors
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._multilevel import small
from bayesfit._multilevel.columns import Columns, whitening
from bayesfit._multilevel.crossed import Crossing
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Block, Factors, Spread
from bayesfit._numeric import FloatArray, norm
from bayesfit.parameters import Parameter
from bayesfit.priors import Prior

DEFAULT_ETA = 2
"""Of the LKJ prior: the least whole number that keeps the MAP of a correlation from -1 and 1."""


class Marginal(Protocol):
    """One way to compute the log likelihood, with the effects integrated out."""

    @property
    def method(self) -> str: ...

    @property
    def work(self) -> float:
        """About how many arithmetic operations one value takes."""

    def screen(self) -> "Marginal | None":
        """If the `refined` way is costly, a rough form of it that shows whether it is needed."""

    def __call__(
        self, c: FloatArray, spread: Spread, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        """At each node, with all constants, and if asked its gradient in c."""

    def refined(self, c: FloatArray, spread: Spread) -> "Marginal":
        """A way that is accurate at one node. It is this one, if that is."""

    def linearised(self, c: FloatArray, spread: Spread) -> Elimination:
        """The linear model that has this one's mode and curvature in the effects, at one node."""


@dataclass(frozen=True, eq=False)
class Mixed(LikelihoodFunction):
    """The parameters are the coefficients, the sds, the correlations and any auxiliary ones.

    Inside, X is whitened, and its coefficients c are measured from those at `origin`.
    """

    X: Columns
    factors: Factors
    blocks: Sequence[Block]
    sd_units: FloatArray
    """For each sd, what `BoundaryAvoiding` multiplies it by before it divides by the noise sd."""
    known_sds: Mapping[int, float]
    """By position among the sds, those that are not estimated."""

    @property
    def has_group_effects(self) -> bool:
        return True

    @property
    def has_jeffreys_prior(self) -> bool:
        return False

    # The parameters

    @property
    def n_coefficients(self) -> int:
        return len(self.X.shift)

    @property
    def n_sds(self) -> int:
        return len(self.sd_units)

    @cached_property
    def n_correlations(self) -> int:
        return sum(len(block.correlations) for block in self.blocks)

    @property
    def n_covariance(self) -> int:
        return self.n_sds + self.n_correlations

    @property
    def auxiliary(self) -> tuple[Parameter, ...]:
        return self.parameters.declared[1 + self.n_covariance :]

    @property
    def middle_cut(self) -> int:
        """Which cut point divides the rows most evenly, or 0 if there are none."""
        return 0

    def correlation_names(self, block: Block) -> list[Hashable]:
        return [self.names[self.n_coefficients + self.n_sds + j] for j in block.correlations]

    def default_priors(self, named: Collection[Hashable]) -> Mapping[Hashable, Prior]:
        defaults: dict[Hashable, Prior] = {}
        for j in range(self.n_sds):
            name = self.names[self.n_coefficients + j]
            if name not in named and j not in self.known_sds:
                defaults[name] = priors.BoundaryAvoiding()
        for block in self.blocks:
            names = self.correlation_names(block)
            if not any(name in named for name in names):
                defaults |= dict.fromkeys(names, priors.LKJ(DEFAULT_ETA))
        return defaults

    def sigma(self, auxiliary: FloatArray) -> FloatArray:
        """The noise sd at each row of auxiliary parameters, or 1 if there is no Gaussian noise."""
        return np.ones(len(auxiliary))

    def noise_unit(self, auxiliary: FloatArray) -> FloatArray:
        """What `BoundaryAvoiding` measures an sd against: the same, or a family's own noise."""
        return self.sigma(auxiliary)

    def reported(self, spread: Spread) -> FloatArray:
        """The sds, correlations and auxiliary parameters at each node."""
        sds = np.empty((len(spread.sigma), self.n_sds))
        correlations = np.empty((len(sds), self.n_correlations))
        for block in self.blocks:
            basis = self.factors[block.factor].basis
            root = (basis @ spread.lambdas[block.factor])[:, block.terms, block.terms]
            lengths = norm(root)
            sds[:, block.sds] = spread.sigma[:, None] * lengths
            directions = root / lengths[..., None]
            i, j = small.pairs(len(block.sds))
            correlations[:, block.correlations] = (directions[:, i] * directions[:, j]).sum(-1)
        return np.hstack([sds, np.clip(correlations, -1, 1), spread.auxiliary])

    def spread_at(self, values: FloatArray) -> Spread:
        """The reverse, for one row of values. It is NaN if they are no covariance matrix."""
        sds, correlations, auxiliary = np.split(values, [self.n_sds, self.n_covariance])
        sigma = self.sigma(auxiliary[None])
        roots = [np.zeros(factor.basis.shape) for factor in self.factors]
        for block in self.blocks:
            matrix = np.eye(len(block.sds))
            i, j = small.pairs(len(matrix))
            matrix[i, j] = matrix[j, i] = np.nan_to_num(correlations[block.correlations])
            variances, directions = np.linalg.eigh(matrix)
            root = directions * np.sqrt(np.where(abs(variances) < 1e-14, 0, variances))
            roots[block.factor][block.terms, block.terms] = sds[block.sds, None] * root / sigma
        lambdas = [(factor.inverse_basis @ root)[None] for factor, root in zip(self.factors, roots)]
        return Spread(lambdas, auxiliary[None], sigma)

    # The rows

    @cached_property
    def root(self) -> FloatArray:
        """A small matrix with the cross-products of X."""
        return self.X.root()

    @cached_property
    def basis(self) -> FloatArray:
        return whitening(self.root)

    @cached_property
    def whitened_X(self) -> FloatArray:
        return self.X.times(self.basis)

    @cached_property
    def to_whitened(self) -> FloatArray:
        """The matrix that takes beta less `origin` to c."""
        return (self.root @ self.basis).T @ self.root

    @cached_property
    def origin(self) -> FloatArray:
        return np.zeros(self.n_coefficients)

    @cached_property
    def crossing(self) -> Crossing | None:
        return Crossing.of(self.factors)

    def marginal(self) -> Marginal:
        raise NotImplementedError

    def log_rows(self, eta: FloatArray, spread: Spread) -> FloatArray:
        """The log likelihood given the effects, at predictors of shape (nodes, rows)."""
        raise NotImplementedError

    def scores(self, eta: FloatArray, spread: Spread) -> FloatArray:
        """Its gradient."""
        raise NotImplementedError

    def observation(self, eta: FloatArray, auxiliary: FloatArray, new: Any) -> Any:
        """The distribution of new rows, at predictors of shape (nodes, rows, 1)."""
        raise NotImplementedError

    def expected(self, eta: FloatArray, auxiliary: FloatArray, new: Any) -> FloatArray:
        """Its mean."""
        raise NotImplementedError

    def whitened(self, beta: FloatArray) -> FloatArray:
        """The c of one vector of coefficients, as a row."""
        return (self.to_whitened @ (beta - self.origin))[None]

    def split_point(self, theta: FloatArray) -> tuple[FloatArray, Spread]:
        """The coefficients and the spread, from one vector of parameters as they are reported."""
        beta, rest = np.split(theta, [self.n_coefficients])
        return beta, self.spread_at(rest)

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        values = []
        for point in theta.reshape(-1, self.parameters.size):
            beta, spread = self.split_point(point)
            c = self.whitened(beta)
            values.append(self.marginal().refined(c, spread)(c, spread, False)[0])
        return np.reshape(values, theta.shape[:-1])
