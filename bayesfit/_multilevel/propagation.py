"""The effects of several factors, integrated out by expectation propagation.

Laplace's method replaces each row's log density by a parabola that touches it at the mode. Where a
level has a few binary rows its effect is vague, the parabola is wrong over most of that range, and
the sd comes out a third too small. Here each parabola is fitted over the whole range instead
(Minka, 2001; for mixed models, Hall, Johnstone, Ormerod, Wand and Yu, 2020).

Given the parabolas, the model is linear, and a row's predictor is normal. Let r be the row's log
density less its parabola. That normal times e^r is the row's *tilted* distribution, and the new
parabola is the one that gives the normal the same mean and variance. By Stein's lemma, its slope is
the least squares line of the row's score under the tilted distribution. When they have all settled,

    log likelihood  =  sum of log E[e^r]  -  |u|^2 / 2  -  log |I + Lambda' Z' W Z Lambda| / 2,

where u is the effects' mean, and each parabola is taken to be 0 there. That does not change to
first order with the parabolas, so its gradient in the coefficients comes from the mean scores.

It leaves out that the rows of one level depart from the normal together. With h_k for the tilted
mean of the normalised Hermite polynomial of degree k, two rows whose predictors have the
correlation rho add the sum over k >= 3 of h_k h_k' rho^k (Opper, Paquet and Winther, 2013).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy import special

from bayesfit._multilevel import small
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Factor, Spread
from bayesfit._multilevel.given import residual_vectors
from bayesfit._multilevel.secants import Secants
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from bayesfit._multilevel.generalised import GeneralisedMixed
    from bayesfit._multilevel.laplace import Laplace

ORDERS = ((0.25, 5), (0.5, 7), (1.0, 13), (2.0, 25))
"""Up to each sd of a predictor, the Gauss-Hermite points that get a logistic row to about 1e-5."""
VAGUE_SDS = (4, 8, 16, 32)
"""Up to each of these the points are 1 apart in eta instead, so that none misses the row's bend."""
REACH = 6.5
"""Of those points, in sds."""
LEAST_SD = 1e-4
"""Of a predictor, in the sd that its own row would leave it. A line needs distinct points."""
LAST_CHANGE = 1e-9
"""Of any parabola's slope, over the root of its weight. Standard errors are then right to about
0.1%, and to 3% for binary rows whose sd is as large as 8."""
MOST_ROUNDS = 200
"""Of fitting all the parabolas. Each round gains about a digit, unless the sds are huge."""
LEAST_SHARE = 0.25
"""Of the way to the new parabolas that a round goes. The share is halved when they overshoot."""
DEGREES = np.arange(3, 7)
"""Of the Hermite polynomials. Lower ones have a tilted mean of 0, and higher ones add little."""
MOST_PRODUCTS = 256
"""A degree is left out for a factor whose number of terms, to that power, is greater."""
DIFFERENCE = 1e-4
"""In eta, for the gradient of what the pairs of rows add."""
NEAR = 0.05
"""In eta, and as a share of Lambda. That gradient is taken to be constant over such a distance."""


class Parabolas(NamedTuple):
    """Each row's has the slope `score` at `eta`, and the curvature minus `weight`."""

    eta: FloatArray
    score: FloatArray
    weight: FloatArray

    def about(self, eta: FloatArray) -> "Parabolas":
        return Parabolas(eta, self.score - self.weight * (eta - self.eta), self.weight)

    def towards(self, other: "Parabolas", share: float) -> "Parabolas":
        """Both must be about the same predictors."""
        score = self.score + share * (other.score - self.score)
        return Parabolas(self.eta, score, self.weight + share * (other.weight - self.weight))

    def change_to(self, other: "Parabolas") -> FloatArray:
        """In the scores at these predictors, and then in the weights."""
        return np.append(other.about(self.eta).score - self.score, other.weight - self.weight)

    def changed(self, change: FloatArray) -> "Parabolas":
        of_score, of_weight = np.split(change, 2)
        return Parabolas(self.eta, self.score + of_score, np.maximum(self.weight + of_weight, 0))


class Round(NamedTuple):
    log_likelihood: float
    """Less the function's constant."""
    old: Parabolas
    new: Parabolas
    change: float
    """The most that a slope has changed, within one sd of its predictor's mean."""
    sd: FloatArray
    """Of each predictor."""
    level: int
    """Of the rule."""
    shares: FloatArray
    """Of each row's tilted distribution, at that rule's points."""


@cache
def _rule(level: int) -> tuple[FloatArray, FloatArray]:
    """Points and log weights for a standard normal, as columns: the rules above, in turn."""
    if level < len(ORDERS):
        points, weights = special.roots_hermitenorm(ORDERS[level][1])
        return points[:, None], np.log(weights / weights.sum())[:, None]
    sd = VAGUE_SDS[level - len(ORDERS)]
    points = np.arange(-REACH * sd, REACH * sd + 1)[:, None] / sd
    return points, special.log_softmax(-(points**2) / 2)


def _level_for(sd: FloatArray) -> int:
    """That of the rule which serves the vaguest of these predictors, or else of the finest."""
    limits = [limit for limit, _ in ORDERS] + list(VAGUE_SDS[:-1])
    return int(np.searchsorted(limits, sd.max()))


def _loadings(factor: Factor, lambda_: FloatArray, weight: FloatArray) -> FloatArray:
    """Of the predictors on their level's standardised effects given all others, by term and row."""
    columns = (factor.Z @ lambda_).T
    information = np.array([[factor.totals(weight * a * b) for a in columns] for b in columns])
    lower = small.cholesky(information + np.eye(len(columns))[..., None])
    return small.solve(lower[..., factor.codes], columns)


def _outer(first: FloatArray, second: FloatArray) -> FloatArray:
    """Each row of one times each row of the other."""
    return (first[:, None] * second).reshape(-1, first.shape[1])


@dataclass(frozen=True, eq=False)
class Propagation:
    """For a log-concave family, whose parabolas all bend down."""

    laplace: "Laplace"
    """It gives the first parabolas, and the effects' modes."""
    anchor: tuple[FloatArray, Spread] | None = None
    """The node whose gradient of the pairs' term serves for all. Without one it is left out."""
    last_change: float = LAST_CHANGE
    last: dict[str, Round] = field(default_factory=dict)
    """The parabolas that were found last. The next search, which is close by, starts there."""
    secants: Secants = field(default_factory=Secants)
    """Of the parabolas, in the coefficients, Lambda and the auxiliary parameters."""

    @property
    def function(self) -> "GeneralisedMixed":
        return self.laplace.function

    @property
    def method(self) -> str:
        return "Newton, on expectation propagation"

    @property
    def work(self) -> float:
        """Twice the steps of Laplace's method, each of which takes twice as long."""
        return 4 * self.laplace.work

    def _round(self, c: FloatArray, spread: Spread, parabolas: Parabolas, level: int) -> Round:
        """The rule's `level` may rise and never falls, so that it settles too."""
        function, factors = self.function, self.function.factors
        step = function.model_of_parabolas(*parabolas).at(spread.lambdas)
        u = step.standard_effects(residual_vectors(c))
        mean = function.whitened_X @ c[0] + factors.Z @ factors.scaled(spread.lambdas, u)[0]
        old = parabolas.about(mean)
        variance = step.row_variances()
        sd = np.sqrt(np.maximum(variance, LEAST_SD**2 / np.maximum(old.weight, 1)))

        level = max(level, _level_for(sd))
        log_means, shares, new = self._tilted(old, sd, level, spread.auxiliary)
        log_likelihood = log_means.sum() - (u**2).sum() / 2 - step.log_determinant[0] / 2
        changes = abs(new.score - old.score) + sd * abs(new.weight - old.weight)
        change = (changes / np.sqrt(np.maximum(old.weight, 1))).max()
        return Round(float(log_likelihood), old, new, float(change), sd, level, shares)

    def _tilted(
        self, old: Parabolas, sd: FloatArray, level: int, auxiliary: FloatArray
    ) -> tuple[FloatArray, FloatArray, Parabolas]:
        """Each row's log E[e^r], tilted shares and new parabola. A frequency repeats a row."""
        points, log_weights = _rule(level)
        frequency = self.function.rows.weight
        offsets = points * sd
        kernel, score = self.function.kernel_and_score(old.eta + offsets, auxiliary)
        remainder = kernel - offsets * (old.score - old.weight / 2 * offsets)
        heights = remainder / np.where(frequency > 0, frequency, 1) + log_weights
        top = heights.max(0)
        shares = np.exp(heights - top)
        total = shares.sum(0)
        shares /= total

        weighted_score = np.where(shares > 0, shares * score, 0)
        x = points[:, 0]
        mean_x = x @ shares
        mean_score = weighted_score.sum(0)
        slope = (x @ weighted_score - mean_x * mean_score) / (x**2 @ shares - mean_x**2)
        new = Parabolas(old.eta + sd * mean_x, mean_score, np.maximum(-slope / sd, 0))
        return frequency * (top + np.log(total)), shares, new.about(old.eta)

    def _from(
        self, c: FloatArray, spread: Spread, parabolas: Parabolas, level: int
    ) -> Round | None:
        """The round at which the parabolas have settled, if they do within the rules' range."""
        share = 1.0
        previous_change = np.inf
        for _ in range(MOST_ROUNDS):
            found = self._round(c, spread, parabolas, level)
            if not np.isfinite(found.change) or found.sd.max() > VAGUE_SDS[-1]:
                return None
            if found.change < self.last_change:
                return found
            if found.change > previous_change:
                share = max(share / 2, LEAST_SHARE)
            previous_change = found.change
            level = found.level
            parabolas = found.old.towards(found.new, share)
        return None

    def _settled(self, c: FloatArray, spread: Spread, change: FloatArray | None) -> Round | None:
        """From the last parabolas, with any `change`. If those are too far off, from Laplace's."""
        last = self.last.get("round")
        found = None
        if last is not None:
            start = last.new if change is None else last.new.changed(change)
            found = self._from(c, spread, start, last.level)
        if found is None:
            eta = self.laplace.mode(c, spread).eta
            (score,), (weight,) = self.function.score_and_weight(eta[None], spread.auxiliary)
            found = self._from(c, spread, Parabolas(eta, score, weight), 0)
        return found

    def _at_each(self, c: FloatArray, spread: Spread) -> Iterator[tuple[Spread, Round | None]]:
        """At each node in turn. The first is the centre of any differences."""
        entries = [own.reshape(len(c), -1) for own in spread.lambdas]
        points = np.hstack([c, *entries, spread.auxiliary])
        first = spread.at(slice(1))
        centre = self._settled(c[:1], first, None)
        if centre is not None:
            self.last["round"] = centre
        yield first, centre

        self.secants.recentre()
        for k in range(1, len(c)):
            own = spread.at(slice(k, k + 1))
            move = points[k] - points[0]
            change = None if centre is None else self.secants.guess(move)
            found = self._settled(c[k : k + 1], own, change)
            if centre is not None and found is not None:
                self.secants.learn(move, centre.new.change_to(found.new))
            yield own, found

    def _of_pairs(self, found: Round, spread: Spread) -> float:
        """With rho = a . a', the sum over a level's pairs is the square of a sum over its rows."""
        frequency = self.function.rows.weight
        points, _ = _rule(found.level)
        polynomials = special.eval_hermitenorm(DEGREES, points) / special.factorial(DEGREES) ** 0.5
        departures = polynomials.T @ found.shares
        total = 0.0
        for factor, (own,) in zip(self.function.factors, spread.lambdas):
            loadings = _loadings(factor, own, found.old.weight) / found.sd
            products = _outer(loadings, loadings)
            for departure in departures:
                if len(products) * len(loadings) > MOST_PRODUCTS:
                    break
                products = _outer(products, loadings)
                terms = departure * products
                all_pairs = sum((factor.totals(frequency * term) ** 2).sum() for term in terms)
                with_itself = (terms**2 @ frequency).sum()
                total += (all_pairs - with_itself) / 2
        return total

    @cached_property
    def _gradient_of_pairs(self) -> FloatArray:
        X = self.function.whitened_X
        if self.anchor is None:
            return np.zeros(X.shape[1])
        c, spread = self.anchor
        steps = DIFFERENCE / abs(X).max(0)
        moved = np.vstack([c, c + np.diag(steps)])
        values = [
            np.nan if found is None else self._of_pairs(found, own)
            for own, found in self._at_each(moved, spread.at(np.zeros(len(moved), np.intp)))
        ]
        return np.nan_to_num((np.array(values[1:]) - values[0]) / steps)

    def __call__(
        self, c: FloatArray, spread: Spread, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        """NaN at a node where the parabolas do not settle."""
        values = np.full(len(c), np.nan)
        gradients = np.zeros(c.shape)
        for k, (own, found) in enumerate(self._at_each(c, spread)):
            if found is not None:
                values[k] = found.log_likelihood + self._of_pairs(found, own)
                gradients[k] = found.new.score @ self.function.whitened_X
        if with_gradient:
            gradients += self._gradient_of_pairs
        return values + self.function.log_constant, gradients

    def screen(self) -> None:
        return None

    def refined(self, c: FloatArray, spread: Spread) -> Self:
        return self if self._is_near_anchor(c, spread) else replace(self, anchor=(c, spread))

    def _is_near_anchor(self, c: FloatArray, spread: Spread) -> bool:
        if self.anchor is None:
            return False
        old_c, old_spread = self.anchor
        moves = self.function.whitened_X @ (c - old_c)[0]
        pairs = zip(spread.lambdas, old_spread.lambdas)
        are_near = (np.allclose(new, old, rtol=NEAR, atol=NEAR) for new, old in pairs)
        return bool(abs(moves).max() < NEAR and all(are_near))

    def linearised(self, c: FloatArray, spread: Spread) -> Elimination:
        return self.laplace.linearised(c, spread)
