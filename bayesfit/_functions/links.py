"""What one row costs, as a function of its linear predictor.

Predictors have shape (..., outputs, rows).
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from bayesfit._numeric import Array, log_multinomial, log_poisson, pair
from bayesfit._statistics.rows import Block
from bayesfit.losses import Derivatives, Loss


@dataclass(frozen=True, eq=False)
class Family:
    outputs: ClassVar[int] = 1
    residual: ClassVar[bool] = False
    """Whether the cost depends on prediction minus y alone, so that both may be shifted."""
    separable: ClassVar[bool] = True
    """Whether a row's cost can tend to its least value as the predictor grows without bound."""

    def terms(self, eta: Array, block: Block) -> Derivatives:
        """The cost and its first two derivatives."""
        raise NotImplementedError

    def value(self, eta: Array, block: Block) -> Array:
        return self.terms(eta, block)[0]

    def slope(self, eta: Array, block: Block) -> Array:
        return self.terms(eta, block)[1]

    def value_and_slope(self, eta: Array, block: Block) -> tuple[Array, Array]:
        return self.terms(eta, block)[:2]

    def coupling(self, second: Array, k: int, j: int) -> Array:
        """The second derivative in outputs k and j, from the last of `terms`."""
        return second[k]

    def totals(self, block: Block) -> Array:
        """Sums over the rows, from which `null` finds the best constant predictor."""
        raise NotImplementedError

    def null(self, totals: Array) -> Array:
        """The best constant predictor: not finite if the response never varies."""
        raise NotImplementedError

    def log_constant(self, block: Block) -> float:
        return 0.0

    def recession_directions(self, eta: Array, block: Block) -> tuple[Array, Array, Array]:
        """Directions in which a row's cost has a floor that it only approaches.

        For each: the row, the direction in the outputs, and the share of probability still to be
        gained along it. That share is 1 where the row's cost rises both ways.
        """
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Logit(Family):
    """y successes in `size` trials."""

    def value_and_slope(self, eta: Array, block: Block) -> tuple[Array, Array]:
        # Both count from the likelier outcome, which keeps the digits of a near certainty.
        small, surprise = np.exp(-abs(eta)), block.inputs["trials"] * ~np.signbit(eta) - block.y
        value = block.inputs["trials"] * np.log1p(small) + eta * surprise
        return value, surprise - np.copysign(block.inputs["trials"] * small / (1 + small), eta)

    def value(self, eta: Array, block: Block) -> Array:
        return block.inputs["trials"] * np.log1p(np.exp(-abs(eta))) + eta * (
            block.inputs["trials"] * (eta > 0) - block.y
        )

    def slope(self, eta: Array, block: Block) -> Array:
        return block.inputs["trials"] / (1 + np.exp(-eta)) - block.y

    def terms(self, eta: Array, block: Block) -> Derivatives:
        small = np.exp(-abs(eta))
        return *self.value_and_slope(eta, block), block.inputs["trials"] * small / (1 + small) ** 2

    def skew(self, eta: Array) -> Array:
        """The third derivative over the second."""
        return -np.tanh(eta / 2)

    def totals(self, block: Block) -> Array:
        return np.array([block.y, block.inputs["trials"] - block.y]) @ block.weight

    def null(self, totals: Array) -> Array:
        return np.log(totals[:1] / totals[1:])

    def log_constant(self, block: Block) -> float:
        counts = pair(block.y, block.inputs["trials"] - block.y)[block.inputs["trials"] > 1]
        p = counts / counts.sum(-1, keepdims=True)
        log_choose = log_multinomial(counts, p) - special.xlogy(counts, p).sum(-1)
        return float(log_choose @ block.weight[block.inputs["trials"] > 1])

    def recession_directions(self, eta: Array, block: Block) -> tuple[Array, Array, Array]:
        rows = np.flatnonzero(block.inputs["trials"] > 0)
        y, sign = block.y[rows], np.where(block.y[rows] > 0, 1.0, -1.0)
        mixed = (y > 0) & (y < block.inputs["trials"][rows])
        return rows, sign[:, None], np.where(mixed, 1, special.expit(-sign * eta[0, rows]))


@dataclass(frozen=True, eq=False)
class Log(Family):
    """y events in an exposure of `size`. The cost is half the deviance."""

    def terms(self, eta: Array, block: Block) -> Derivatives:
        mean = block.inputs["exposure"] * np.exp(eta)
        saturated = np.log(np.where(block.y > 0, block.y / block.inputs["exposure"], 1))
        return mean - block.y * (1 + eta - saturated), mean - block.y, mean

    def skew(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def totals(self, block: Block) -> Array:
        return np.array([block.y, block.inputs["exposure"]]) @ block.weight

    def null(self, totals: Array) -> Array:
        return np.log(totals[:1] / totals[1:])

    def log_constant(self, block: Block) -> float:
        return float(log_poisson(block.y, block.y) @ block.weight)

    def recession_directions(self, eta: Array, block: Block) -> tuple[Array, Array, Array]:
        rows = np.flatnonzero(block.inputs["exposure"] > 0)
        left = np.where(block.y > 0, 1, -np.expm1(-block.inputs["exposure"] * np.exp(eta[0])))
        return rows, np.full((len(rows), 1), -1.0), left[rows]


@dataclass(frozen=True, eq=False)
class Softmax(Family):
    """y is one of `classes`. The `reference` class, if there is one, has a predictor of zero."""

    classes: int
    reference: int | None

    @property
    def outputs(self) -> int:  # type: ignore[override]
        return self.classes - (self.reference is not None)

    @property
    def free(self) -> Array:
        """The classes that have coefficients."""
        return np.flatnonzero(np.arange(self.classes) != self.reference)

    def log_probabilities(self, eta: Array) -> Array:
        if self.reference is not None:
            eta = np.insert(eta, self.reference, 0, axis=-2)
        shifted = eta - eta.max(-2, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(-2, keepdims=True))

    def terms(self, eta: Array, block: Block) -> Derivatives:
        logs = self.log_probabilities(eta)
        truth = block.y == np.arange(self.classes)[:, None]
        p = np.exp(logs)
        wrong = p * ~truth
        slope = wrong - truth * wrong.sum(-2, keepdims=True)
        value = -logs[..., block.y, np.arange(len(block))]
        return value[..., None, :], slope[..., self.free, :], p[..., self.free, :]

    def coupling(self, second: Array, k: int, j: int) -> Array:
        return second[k] * ((k == j) - second[j])

    def totals(self, block: Block) -> Array:
        return np.bincount(block.y, block.weight, self.classes)

    def null(self, totals: Array) -> Array:
        logs = np.log(totals)
        return (logs - (logs.mean() if self.reference is None else logs[self.reference]))[self.free]

    def recession_directions(self, eta: Array, block: Block) -> tuple[Array, Array, Array]:
        rivals, rows = np.nonzero(block.y != np.arange(self.classes)[:, None])
        units = np.eye(self.classes)[:, self.free]
        return (
            rows,
            units[block.y[rows]] - units[rivals],
            np.exp(self.log_probabilities(eta)[rivals, rows]),
        )


@dataclass(frozen=True, eq=False)
class OfLoss(Family):
    """`scale` times a loss."""

    loss: Loss
    scale: float = 1.0

    @property
    def residual(self) -> bool:  # type: ignore[override]
        return not self.loss.classifies

    @property
    def separable(self) -> bool:  # type: ignore[override]
        return self.loss.vanishes_at_infinity

    def terms(self, eta: Array, block: Block) -> Derivatives:
        value, slope, second = self.loss.terms(block.y, eta)
        return self.scale * value, self.scale * slope, self.scale * second

    def totals(self, block: Block) -> Array:
        return np.array([block.y, 1 - block.y, np.ones(len(block))]) @ block.weight

    def null(self, totals: Array) -> Array:
        if self.residual:
            return totals[:1] / totals[2:]
        odds = np.log(totals[:1] / totals[1:2])
        return np.where(np.isfinite(odds), 0.0, odds)

    def recession_directions(self, eta: Array, block: Block) -> tuple[Array, Array, Array]:
        sign = np.where(block.y > 0, 1.0, -1.0)
        left = special.expit(-sign * eta[0]) if self.separable else np.ones(len(block))
        return np.arange(len(block)), sign[:, None], left


@dataclass(frozen=True, eq=False)
class SmoothedLoss(OfLoss):
    """A kinked loss, rounded over `width` about the multipliers that the block holds.

    Each term max(0, t) becomes the largest v t - width (v - multiplier)^2 / 2 over 0 <= v <= 1:
    the augmented Lagrangian, whose minimum is the kinked one's once the multipliers are right.
    """

    width: float = 1.0

    def _hinges(self, eta: Array, block: Block) -> tuple[Array, Array, Array, Array]:
        t, direction, weight = self.loss.argument(block.y, eta)
        signs, offsets = np.array(self.loss.hinges, float).T[..., None]
        excess = signs * t + offsets
        return (
            excess,
            np.clip(block.inputs["multipliers"].T + excess / self.width, 0, 1),
            signs * direction,
            weight,
        )

    def terms(self, eta: Array, block: Block) -> Derivatives:
        excess, v, direction, weight = self._hinges(eta, block)
        value = v * excess - self.width * (v - block.inputs["multipliers"].T) ** 2 / 2
        parts = value, v * direction, ((v > 0) & (v < 1)) / self.width
        value, slope, second = (weight * part.sum(-2, keepdims=True) for part in parts)
        return value, slope, second

    def multipliers(self, eta: Array, block: Block) -> Array:
        return self._hinges(eta, block)[1].T

    def gap(self, eta: Array, block: Block) -> Array:
        """Each row's share of the duality gap."""
        excess, v, _, weight = self._hinges(eta, block)
        return weight * (np.maximum(excess, 0) - v * excess).sum(0)
