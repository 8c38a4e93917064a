"""Minimising Newton's quadratic model plus an L1 penalty: a lasso problem."""

from dataclasses import dataclass

import numpy as np

from bayesfit._numeric import FloatArray
from bayesfit.optimize._objective import VectorFunction
from bayesfit.optimize._penalty import L1
from bayesfit.optimize._quadratic import DAMPING, solve_by_factor
from bayesfit.optimize._solver import momentum_weight

STEPS_PER_ROUND = 15
"""Proximal steps between two looks at the optimality and the signs."""
MOST_ROUNDS = 100
"""Bounds the work for one Newton step. With a matrix, it is multiplied by the rounds per solve."""
COORDINATES_PER_ROUND = 50
"""A solve on n coordinates costs about as much as n / 50 rounds, so it waits for that many."""
NEARLY_EXACT = 1e4
"""Once the signs have settled, a violation within this factor of the tolerance is accepted."""

POWER_STEPS = 6
"""For the largest eigenvalue. A rough value will do, since a step that disproves it doubles it."""
EIGENVALUE_MARGIN = 1.1
"""Power iteration gives too small a value, so it is raised by this factor."""

PATH_POINTS = 8
"""How many lengths of a step are compared, from the first kink up to the full step."""
SHORTEST_LENGTH = 1e-300
"""Those lengths are evenly spaced in their logarithm, so they cannot start at zero."""


@dataclass(frozen=True, eq=False)
class PenalisedQuadratic:
    """The function `gradient @ d + d @ H @ d / 2 + penalty.value(z)` of `z = start + d`.

    `metric` is about the diagonal of H. A tolerance is on the *violation*: the largest entry of
    the smallest subgradient, with each divided by the root of its metric.
    """

    start: FloatArray
    gradient: FloatArray
    penalty: L1
    metric: FloatArray

    def approximate_minimum(self, times: VectorFunction, tolerance: float) -> FloatArray:
        """The least z by proximal steps alone, given a function that multiplies by H."""
        search = _Search(self, times)
        for _ in range(MOST_ROUNDS):
            search.take_proximal_steps()
            if search.violation() <= tolerance:
                break
        return search.z

    def minimum(self, hessian: FloatArray, tolerance: float) -> FloatArray:
        """The least z, given the matrix H.

        Proximal steps soon find which coordinates sit at a kink, and the signs of the others, but
        converge slowly. Once the signs are known the penalty is linear, so one linear solve gives
        the minimum exactly. The two take turns until they agree.
        """
        size = len(self.start)
        hessian = hessian.copy()
        hessian.flat[:: size + 1] += DAMPING * self.metric  # the diagonal
        search = _Search(self, hessian.__matmul__)
        patience = size // COORDINATES_PER_ROUND
        rounds_since_solve = 0
        previous_violation = np.inf
        for _ in range(MOST_ROUNDS * (1 + patience)):
            signs = search.signs()
            search.take_proximal_steps()
            if search.violation() <= tolerance:
                break
            rounds_since_solve += 1
            if rounds_since_solve <= patience and not search.has_signs(signs):
                continue

            search.solve_on_support(hessian)
            rounds_since_solve = 0
            violation = search.violation()
            if violation <= tolerance:
                break
            # With the signs settled, a solve that gains nothing has reached round-off.
            is_round_off = violation <= NEARLY_EXACT * tolerance or violation >= previous_violation
            if is_round_off and search.has_signs(signs):
                break
            previous_violation = violation
        return search.z


class _Search:
    """The iterate `z` for a `PenalisedQuadratic`, and the quadratic's gradient `slope` there."""

    def __init__(self, quadratic: PenalisedQuadratic, times: VectorFunction) -> None:
        self.times = times
        self.penalty = quadratic.penalty
        self.metric = quadratic.metric
        self.scale = np.sqrt(quadratic.metric)
        self.z = quadratic.start
        self.slope = quadratic.gradient
        self.curvature_bound = EIGENVALUE_MARGIN * _largest_eigenvalue(times, self.scale)

    def violation(self) -> float:
        return np.max(abs(self.penalty.optimality(self.z, self.slope)) / self.scale)

    def signs(self) -> FloatArray:
        """The side of its kink that each coordinate is on: -1, 0 or 1."""
        return np.sign(self.z - self.penalty.centre)

    def has_signs(self, signs: FloatArray) -> bool:
        return bool((self.signs() == signs).all())

    def take_proximal_steps(self) -> None:
        """One round of FISTA with restarts, as in `GD`.

        The gradient of a quadratic is linear, so it can be extrapolated along with the iterate,
        and each step needs only one product with H.
        """
        ahead = self.z
        ahead_slope = self.slope
        streak = 0
        for _ in range(STEPS_PER_ROUND):
            rates = 1 / (self.curvature_bound * self.metric)
            new = self.penalty.prox(ahead - rates * ahead_slope, rates)
            move = new - ahead
            slope_change = self.times(move)
            if move @ slope_change > self.curvature_bound * (move**2 @ self.metric):
                self.curvature_bound *= 2
                continue
            new_slope = ahead_slope + slope_change

            advance = new - self.z
            is_uphill = move @ (self.metric * advance) < 0
            streak = 0 if is_uphill else streak + 1
            weight = momentum_weight(streak)
            ahead = new + weight * advance
            ahead_slope = new_slope + weight * (new_slope - self.slope)
            self.z = new
            self.slope = new_slope

    def solve_on_support(self, hessian: FloatArray) -> None:
        """Go to the minimum among the points that have the present signs.

        Take the Newton step for the coordinates that are at neither a kink nor a bound. If that
        would carry some of them past one, they stop there, and the others are solved for again.
        """
        low, high = self.penalty.piece(self.z)
        penalty_slope = self.penalty.weight * self.signs()
        z = self.z = self.z.copy()
        while True:
            free = np.flatnonzero((low < z) & (z < high))
            if len(free) == 0:
                return
            block = hessian.take(free, 0).take(free, 1)
            gradient = (self.slope + penalty_slope)[free]
            step = _newton_step(block, gradient)
            if step is None:
                return
            ends = np.where(step > 0, high[free], low[free])
            best, is_whole_step = _best_on_clipped_path(z[free], step, ends, gradient, block)
            move = np.zeros(len(z))
            move[free] = best - z[free]
            self.slope = self.slope + hessian @ move
            z[free] = best
            if is_whole_step:
                return


def _largest_eigenvalue(times: VectorFunction, scale: FloatArray) -> float:
    """Of the matrix with its rows and columns divided by `scale`, roughly, by power iteration."""
    # A start that needs no random numbers, yet is unlikely to be orthogonal to the eigenvector.
    vector = np.cos(np.arange(len(scale))) + 0.5
    for _ in range(POWER_STEPS):
        vector = times(vector / np.linalg.norm(vector) / scale) / scale
    return float(np.linalg.norm(vector))


def _newton_step(hessian: FloatArray, gradient: FloatArray) -> FloatArray | None:
    """`-hessian^-1 @ gradient`, or None if there is none or it does not go downhill."""
    try:
        lower = np.linalg.cholesky(hessian.T)  # the same matrix, in LAPACK's memory order
        step = -solve_by_factor(np.asarray(lower, float), gradient)
    except np.linalg.LinAlgError:
        step = -_solve_indefinite(hessian, gradient)
    return step if gradient @ step < 0 else None


def _solve_indefinite(hessian: FloatArray, right: FloatArray) -> FloatArray:
    """NaN if it is singular. Only the rows are scaled, since pivoting ignores columns' scales."""
    scale = np.sqrt(abs(np.diagonal(hessian)))
    try:
        return np.asarray(np.linalg.solve((hessian / scale).T, right / scale), float)
    except np.linalg.LinAlgError:
        return np.full(len(right), np.nan)


def _best_on_clipped_path(
    z: FloatArray,
    step: FloatArray,
    ends: FloatArray,
    gradient: FloatArray,
    hessian: FloatArray,
) -> tuple[FloatArray, bool]:
    """The lowest of a few points `z + length * step`, with each coordinate stopped at its end.

    Stopping where the first coordinate arrives would take one solve for each that leaves the
    support. Going on for as long as the quadratic falls can drop many at once. The second result
    is whether the whole step fits without reaching any end.
    """
    length_to_end = np.where(step != 0, (ends - z) / step, np.inf)
    first_arrival = length_to_end.min()
    shortest = np.clip(first_arrival, SHORTEST_LENGTH, 1)
    lengths = np.geomspace(shortest, 1, PATH_POINTS)[:, None]
    lengths[0] = min(first_arrival, 1)  # exactly, so that the first coordinate does arrive
    points = np.where(lengths >= length_to_end, ends, z + lengths * step)
    moves = points - z
    changes = moves @ gradient + ((moves @ hessian) * moves).sum(1) / 2
    return points[np.argmin(changes)], first_arrival > 1
