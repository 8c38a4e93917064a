"""Each row's density given the other rows, at given parameters of a model with Gaussian effects.

Given all the rows, a row's predictor is normal: exactly under Gaussian noise, and otherwise by
Laplace's method. Dividing that normal by the row's own quadratic term leaves the *cavity*, which is
the predictor's distribution given the others (Vehtari, Mononen, Tolvanen, Sivula and Winther,
2016). The row's density is averaged over that.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._distributions.symmetric import Normal
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.function import Marginal, Mixed
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._multilevel.given import residual_vectors
from bayesfit._numeric import FloatArray, Floats
from bayesfit._statistics.rows import Block
from bayesfit.likelihoods._observations import Observations

LEAST_REST = 1e-10
"""Of 1 - leverage. With less, nothing but the row itself is known of its predictor."""
HERMITE_NODES = 15
"""For a family's density averaged over the cavity, about the peak of their product."""


@dataclass(frozen=True, eq=False)
class GaussianRows:
    """One observation of each row. Methods take predictors as (nodes, rows)."""

    y: FloatArray
    se: FloatArray
    log_jacobian: Floats
    n_nodes = 1
    """One node of Gauss-Hermite quadrature is exact."""

    def log_densities(self, eta: FloatArray, spread: Spread) -> FloatArray:
        return Normal(eta, spread.sigma * self.se).logpdf(self.y) + self.log_jacobian

    def score_and_weight(self, eta: FloatArray, spread: Spread) -> tuple[FloatArray, FloatArray]:
        weight = (spread.sigma * self.se) ** -2
        return (self.y - eta) * weight, weight


@dataclass(frozen=True, eq=False)
class FamilyRows:
    """The same for a family, through a function that has each of the rows once."""

    function: GeneralisedMixed
    n_nodes = HERMITE_NODES

    @classmethod
    def of(cls, function: GeneralisedMixed, rows: Observations) -> "FamilyRows":
        inputs, once = rows.given(function.family.inputs), np.ones(len(rows))
        block = Block(np.empty((len(rows), 0)), np.zeros(0), rows.y, inputs, once, rows.codes)
        return cls(replace(function, rows=block))

    @cached_property
    def log_constants(self) -> FloatArray:
        rows = self.function.rows
        return self.function.family.log_constant(rows.y, **rows.inputs)

    def log_densities(self, eta: FloatArray, spread: Spread) -> FloatArray:
        return self.function.kernel(eta, spread.auxiliary) + self.log_constants

    def score_and_weight(self, eta: FloatArray, spread: Spread) -> tuple[FloatArray, FloatArray]:
        return self.function.score_and_weight(eta, spread.auxiliary)


class Predictors(NamedTuple):
    """Those of the rows given them all, and what each row adds to its own."""

    mode: FloatArray
    variance: FloatArray
    rest: FloatArray
    """1 - leverage."""
    score: FloatArray
    effects: FloatArray


@dataclass(frozen=True, eq=False)
class Cavities:
    function: Mixed
    combinations: Combinations
    """The rows' predictors."""
    rows: GaussianRows | FamilyRows
    unit_variances: Floats = 0.0
    """What else the predictors vary by, at a noise sd of 1."""

    @cached_property
    def _marginal(self) -> Marginal:
        return self.function.marginal()

    def predictors(self, beta: FloatArray, spread: Spread) -> Predictors:
        c = self.function.whitened(beta)
        step = self._marginal.linearised(c, spread).at(spread.lambdas)
        effects = step.effects(residual_vectors(c))
        mode = self.combinations.at(beta[None], effects)
        variance = spread.sigma**2 * (step.variances(self.combinations.Z) + self.unit_variances)
        score, weight = self.rows.score_and_weight(mode, spread)
        rest = 1 - weight * variance
        rest = np.where(rest > LEAST_REST, rest, np.nan)
        return Predictors(mode, np.maximum(variance, 0), rest, score, effects)

    def at_modes(self, beta: FloatArray, spread: Spread) -> FloatArray:
        """The log densities at the cavities' modes."""
        mode, variance, rest, score, _ = self.predictors(beta, spread)
        return self.rows.log_densities(mode - variance * score / rest, spread)[0]

    def averaged(self, beta: FloatArray, spread: Spread) -> FloatArray:
        """The logs of the densities averaged over the cavities, by Gauss-Hermite quadrature."""
        mode, variance, rest, score, _ = self.predictors(beta, spread)
        nodes, log_weights = _hermite_rule(self.rows.n_nodes)
        sd = np.sqrt(variance)
        # In the cavity a node is normal about -sd score / rest, with the variance 1 / rest.
        log_ratio = (np.log(rest) - rest * (nodes + sd * score / rest) ** 2 + nodes**2) / 2
        terms = log_weights + log_ratio + self.rows.log_densities(mode + sd * nodes, spread)
        return np.logaddexp.reduce(terms, axis=0)


@cache
def _hermite_rule(count: int) -> tuple[FloatArray, FloatArray]:
    """Nodes and log weights for a standard normal, as columns."""
    nodes, weights = special.roots_hermitenorm(count)
    return nodes[:, None], np.log(weights / weights.sum())[:, None]
