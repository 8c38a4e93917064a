"""The effects of several factors, integrated out by Laplace's method.

Crossed effects do not fall into small integrals, so the integrand is taken to be normal about its
mode u. That mode is found by penalised iteratively reweighted least squares, in which each step is
the linear model's (Bates, 2011). The log likelihood is then

    log p(y | u) - |u|^2 / 2 - log |I + Lambda' Z' W Z Lambda| / 2.

Where that is measurably wrong, as with a few binary rows to a level, `propagation` takes over.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesfit._multilevel.elimination import Elimination, Factorisation
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.given import residual_vectors
from bayesfit._multilevel.propagation import Propagation
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from bayesfit._multilevel.generalised import GeneralisedMixed

LAST_MOVE = 1e-9
"""Of any row's eta, over the root of its weight, in a step. The determinant is off by as much."""
MOST_STEPS = 60
"""Of the search for the mode, and of the halvings of one step."""
ROUND_OFF = 1e-11
"""A relative fall in the integrand that is this small is no fall."""
DIFFERENCE = 1e-4
"""In eta, for the derivative of a row's weight."""
SCREEN_ERROR = 0.2
"""In standard errors, what a rough propagation's last changes may add up to. Far less is left."""


class Mode(NamedTuple):
    eta: FloatArray
    height: float
    factorisation: Factorisation


@dataclass(frozen=True, eq=False)
class Laplace:
    function: "GeneralisedMixed"
    last: dict[str, FloatArray] = field(default_factory=dict)
    """The predictors that were found last. The next search, which is close by, starts there."""

    @property
    def method(self) -> str:
        return "Newton, on Laplace's approximation"

    @property
    def work(self) -> float:
        """A few steps, each with about a hundred calls that cost as much as 1e5 operations."""
        return 1e7 + 1000.0 * len(self.function.rows)

    def mode(self, c: FloatArray, spread: Spread) -> Mode:
        function = self.function
        fixed = function.whitened_X @ c[0]
        d = residual_vectors(c)

        def at(u: FloatArray) -> tuple[FloatArray, float]:
            eta = fixed + function.factors.Z @ function.factors.scaled(spread.lambdas, u)[0]
            height = function.kernel(eta[None], spread.auxiliary).sum() - (u**2).sum() / 2
            return eta, float(height)

        u = np.zeros((1, function.factors.n_effects))
        eta, height = at(u)
        around = self.last.get("eta", eta)
        for _ in range(MOST_STEPS):
            factorisation = function.working_model(around[None], spread.auxiliary).at(
                spread.lambdas
            )
            step = factorisation.standard_effects(d) - u
            for _ in range(MOST_STEPS):
                new_eta, new_height = at(u + step)
                if new_height >= height - ROUND_OFF * abs(height) or np.isnan(step).any():
                    u, eta, height = u + step, new_eta, new_height
                    break
                step /= 2
            if not abs(eta - around).max() > LAST_MOVE * (1 + abs(eta).max()):
                break
            around = eta
        if np.isfinite(height):
            self.last["eta"] = eta
        return Mode(eta, height, factorisation)

    def _gradient(self, mode: Mode, auxiliary: FloatArray) -> FloatArray:
        """In c. The determinant changes with the rows' weights, as their predictors move.

        Its derivative in a weight is the variance of that row's Z b. A predictor moves with its row
        of X, less what the effects take over of that.
        """
        function = self.function
        around = mode.eta + DIFFERENCE * np.array([[-1], [0], [1]])
        (_, score, _), (below, _, above) = function.score_and_weight(around, auxiliary)
        weight_slopes = (above - below) / (2 * DIFFERENCE)
        of_eta = -mode.factorisation.row_variances() * weight_slopes / 2
        of_b = (function.factors.transposed_Z @ of_eta)[None]
        of_u = function.factors.scaled([own.mT for own in mode.factorisation.lambdas], of_b)
        (taken_over,), _ = mode.factorisation.pull_back(of_u)
        return np.asarray((score + of_eta) @ function.whitened_X - taken_over[:-1])

    def __call__(
        self, c: FloatArray, spread: Spread, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        values = np.empty(len(c))
        gradients = np.zeros(c.shape)
        for k in range(len(c)):
            own = spread.at(slice(k, k + 1))
            mode = self.mode(c[k : k + 1], own)
            values[k] = mode.height - mode.factorisation.log_determinant[0] / 2
            if with_gradient and np.isfinite(values[k]):
                gradients[k] = self._gradient(mode, own.auxiliary)
        return values + self.function.log_constant, gradients

    def screen(self) -> Propagation | None:
        if not self.function.family.log_concave:
            return None
        last_change = SCREEN_ERROR / np.sqrt(len(self.function.rows))
        return Propagation(self, last_change=last_change)

    def refined(self, c: FloatArray, spread: Spread) -> "Laplace | Propagation":
        if not self.function.family.log_concave:
            return self
        finer = Propagation(self, anchor=(c, spread))
        has_settled = np.isfinite(finer(c, spread, False)[0]).all()
        return finer if has_settled else self

    def linearised(self, c: FloatArray, spread: Spread) -> Elimination:
        return self.mode(c, spread).factorisation.elimination
