"""One descent of a curve's objective, to a point that has been checked to be a minimum.

It goes in rounds, and each round measures every scale afresh:

1. SciPy's Levenberg-Marquardt method travels. Its trust region follows a bent valley in which a
   line search would crawl (Moré, 1978).
2. Under a prior with kinks or bounds, proximal Newton steps settle which parameters are on them.
3. Newton's method finishes, in coordinates in which the Hessian is the identity. Its optimality is
   the share of the residuals that the parameters could still remove (Bates and Watts, 1981).
4. A Gauss-Newton Hessian never curves downwards, so values around the end show if it is a saddle.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bayesfit._functions.jacobian import STEP, first_steps
from bayesfit._inference.curves.linear import LinearPart
from bayesfit._inference.curves.objective import SUM_ROUND_OFF, CurveObjective, Local
from bayesfit._inference.curves.travel import Travel, step_at
from bayesfit._inference.modes import totals
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import L1, Newton, Result, Step, minimize
from bayesfit.optimize._quadratic import bfgs_update

METHOD = "Levenberg-Marquardt"
MOST_TRIALS = 1000
"""Of the curve in a whole descent. The hardest of NIST's problems take a few hundred."""
PLAIN_TRIALS = 40
"""Levenberg and Marquardt's method takes fewer, unless it is crawling along a valley."""
MOST_ROUNDS = 30
"""One or two are usual. Each change in which parameters are on a kink may take another."""
NEWTON_STEPS = 20
"""In a round. After so many its coordinates are out of date."""
NEWTON_TRIALS = 40
"""Of its line searches in a round. On a plateau, or in noise, they could take hundreds."""
PROXIMAL_STEPS = 2
"""In a round. They only have to put parameters on their kinks, or take them off."""
TOLERANCE = 1e-9
"""The optimality at which Newton's method stops."""
ACCURACY = 1e-6
"""The optimality that counts as converged if round-off stops it sooner. On 100 rows that is
within 1e-5 standard errors of the minimum."""
HELD_OPTIMALITY = 1e-8
"""The scaled subgradient above which a parameter ought to leave its kink or bound."""
PROBE = 1e-2
"""The longest probe for a saddle, as a share of the residuals or of a parameter's length."""
ESCAPES = np.array([1.0, 4.0, 16.0, 64.0])
"""The multiples of a probe that are tried, both ways, in a direction that curves downwards."""
KINK = 10.0
"""A rise over a short step that is this many times what the curvature explains shows a kink."""


def descend_curve(
    objective: CurveObjective,
    start: FloatArray,
    held: BoolArray | None = None,
    most_trials: int = MOST_TRIALS,
) -> Result:
    """From `start`, with any `held` parameters left as they are."""
    held = np.zeros(len(start), bool) if held is None else held
    here = objective.at(objective.penalty.prox(np.array(start, dtype=float), 0.0))
    descent = _Descent(objective, here, held, most_trials, [step_at(here)])
    status = descent.run() if np.isfinite(here.value) else "stalled"
    end = descent.here
    steps = [step._replace(iteration=i) for i, step in enumerate(descent.steps)]
    return Result(end.theta, end.value, status, len(steps) - 1, descent.optimality, METHOD, steps)


@dataclass
class _Descent:
    objective: CurveObjective
    here: Local
    held: BoolArray
    trials_left: int
    steps: list[Step]
    optimality: float = np.inf

    def run(self) -> str:
        """Take rounds until one of them settles the status."""
        on_kinks = np.zeros(len(self.held), bool)
        for _ in range(MOST_ROUNDS):
            before = self.here.value
            self._travel(self.held | on_kinks)
            if self.trials_left <= 0:
                break
            self._settle_kinks()
            is_stationary = self._finish(self.held | on_kinks)
            if is_stationary and on_kinks.any():
                is_stationary = bool(self._kinks_of_curve()[on_kinks].all())
                on_kinks[:] = False
            if is_stationary:
                lower = self._lower_nearby()
                if lower is None:
                    return "converged"
                self._move_to(lower)
            elif self.here.value > before - self.here.resolution:
                kinks = self._kinks_of_curve()
                if not (kinks & ~on_kinks).any():
                    return "stalled"
                on_kinks |= kinks
            if self.trials_left <= 0:
                break
        return "max_iter"

    def _move_to(self, theta: FloatArray) -> None:
        if np.isfinite(theta).all() and not np.array_equal(theta, self.here.theta):
            there = self.objective.at(theta, self.here.steps)
            if there.value <= self.here.value + self.here.resolution:
                self.here = there

    def _free(self, held: BoolArray) -> BoolArray:
        return ~held & self.objective.is_free(self.here.theta) & (self.here.scale > 0)

    def _travel(self, held: BoolArray) -> None:
        """A long way is taken to be a bent valley, and goes on with the linear part solved for."""
        free = self._free(held)
        if not free.any() or self._take(Travel(self.here, free), PLAIN_TRIALS):
            return
        linear = LinearPart.of(self.objective, self.here.theta, self._free(held))
        if linear.is_linear.any() and (free & ~linear.is_linear).any():
            self._take(Travel(self.here, free & ~linear.is_linear, linear), self.trials_left)
        self._take(Travel(self.here, free), self.trials_left)

    def _take(self, travel: Travel, most_trials: int) -> bool:
        """Whether it ended before its trials did."""
        allowed = min(most_trials, self.trials_left)
        if allowed <= 0:
            return False
        theta, trials = travel.run(allowed)
        self.trials_left -= trials
        self.steps += [step for step in travel.steps if step.cost < self.here.value]
        self._move_to(theta)
        return trials < allowed

    def _settle_kinks(self) -> None:
        whole, theta = self.objective.whole, self.here.theta
        if whole.penalty is None:
            return
        penalty = whole.penalty
        lower = np.where(self.held, theta, penalty.lower)
        upper = np.where(self.held, theta, penalty.upper)
        penalty = L1(penalty.weight, penalty.centre, lower, upper)
        solver = Newton(max_iter=PROXIMAL_STEPS, tol=0, progress=False)
        self._move_to(minimize(_Smooth(self.here), theta, penalty=penalty, solver=solver).x)

    def _finish(self, held: BoolArray) -> bool:
        """Whether it ended where no step of the local model gains anything."""
        free, origin = self._free(held), self.here
        if not free.any():
            self.optimality = 0.0
            return self._stays_held(~held)
        whitened = _Whitened(origin, origin.whitening(free))
        # The Newton decrement is the root of twice the gain. Here it is relative to the unit.
        to_own_unit = np.sqrt(whitened.unit / origin.unit)
        tolerance = np.sqrt((TOLERANCE**2 * origin.unit + origin.floor) / whitened.unit)
        solver = Newton(max_iter=NEWTON_STEPS, tol=tolerance, progress=False)
        run = minimize(whitened, np.zeros(len(whitened.directions)), solver=solver)
        self.trials_left -= whitened.smooth.trials
        if not np.isfinite(run.cost):
            self.optimality = np.inf
            return False
        steps = [step._replace(optimality=step.optimality * to_own_unit) for step in run.steps]
        if steps[0].cost == self.steps[-1].cost:  # the travel's end, now with an optimality
            self.steps.pop()
        self.steps += steps
        self.here = whitened.at(run.x)
        self.optimality = float(np.linalg.norm(whitened.gradient(run.x)) / np.sqrt(origin.unit))

        is_stationary = self.optimality**2 <= ACCURACY**2 + origin.resolution / origin.unit
        # After a long move the coordinates and the unit no longer hold, nor does that verdict.
        is_near = float(run.x @ run.x) <= PROBE**2 * origin.unit + origin.resolution
        return is_stationary and is_near and self._stays_held(~free & ~held)

    def _stays_held(self, chosen: BoolArray) -> bool:
        """Whether nothing pulls these parameters off their kinks and bounds."""
        here = self.here
        chosen = chosen & ~here.is_level
        if not chosen.any():
            return True
        pull = self.objective.penalty.optimality(here.theta, _Smooth(here).gradient(here.theta))
        return bool(
            (abs(pull) <= here.scale * np.sqrt(HELD_OPTIMALITY**2 * here.unit + here.floor))[
                chosen
            ].all()
        )

    def _kinks_of_curve(self) -> BoolArray:
        """Marks the parameters at the bottom of a V, as a change point is when it is on a row."""
        here = self.here
        steps = np.maximum(here.steps, first_steps(here.theta))
        around = here.theta + np.vstack([np.diag(steps), -np.diag(steps)])
        rises = totals(self.objective.whole, around).reshape(2, -1) - here.value
        explained = (here.scale * steps) ** 2 + here.resolution
        is_sharp = np.isfinite(rises).all(0) & (rises.sum(0) > KINK * explained)
        return is_sharp & (rises > 0).all(0) & ~self.held

    def _lower_nearby(self) -> FloatArray | None:
        """A lower point along a direction that curves downwards, or None at a true minimum.

        The Hessian is taken from values: with c(d) = f(+d) - 2 f + f(-d), its entry for two
        directions is (c(d + e) - c(d) - c(e)) / 2.
        """
        here, whole = self.here, self.objective.whole
        free = ~self.held & self.objective.is_free(here.theta)
        if not free.any():
            return None
        singular, directions = here.spectrum(free)
        in_lengths = abs(directions * STEP / here.steps).max(1)
        probes = (
            directions * (PROBE / np.maximum(singular / np.sqrt(here.unit), in_lengths))[:, None]
        )
        count = len(probes)
        first, second = np.array(list(combinations(range(count), 2)), np.intp).reshape(-1, 2).T
        moves = np.vstack([probes, probes[first] + probes[second]])
        values = totals(whole, here.theta + np.vstack([moves, -moves])).reshape(2, -1)
        bends = np.nan_to_num(values.sum(0) - 2 * here.value, posinf=0)
        hessian = np.diag(bends[:count])
        hessian[second, first] = (bends[count:] - bends[first] - bends[second]) / 2
        curvatures, vectors = np.linalg.eigh(hessian)
        if curvatures[0] > -here.resolution:
            return None
        points = here.theta + np.outer([*ESCAPES, *-ESCAPES], vectors[:, 0] @ probes)
        values = totals(whole, points)
        return points[values.argmin()] if values.min() < here.value - here.resolution else None


class _Smooth:
    """The objective without its kinks as an `optimize.Objective`, with the scales of one point."""

    def __init__(self, origin: Local) -> None:
        self.origin = self.last = origin
        self.unit = origin.resolution / SUM_ROUND_OFF  # a solver takes that share for round-off
        self.penalty = origin.objective.penalty
        self.trials = 0

    def at(self, theta: FloatArray) -> Local:
        if not np.array_equal(theta, self.last.theta):
            self.last = self.origin.objective.at(theta, self.origin.steps)
            self.trials += 1
        return self.last

    def value_and_gradient(self, theta: FloatArray) -> tuple[float, FloatArray]:
        """Once its trials are used up, it shows the solver a wall."""
        if self.trials >= NEWTON_TRIALS:
            return np.inf, np.zeros(len(theta))
        return self.value(theta), self.gradient(theta)

    def value(self, theta: FloatArray) -> float:
        return self.at(theta).value - self.penalty.value(theta)

    def gradient(self, theta: FloatArray) -> FloatArray:
        return self.at(theta).gradient - self.penalty.weight * np.sign(theta - self.penalty.centre)

    def hessian(self, theta: FloatArray) -> FloatArray:
        """A parameter without any effect gets a little curvature, so that a kink can draw it in."""
        local = self.at(theta)
        least = local.resolution * (STEP / local.steps) ** 2
        return local.root.T @ local.root + np.diag(np.where(local.scale > 0, 0, least))


class _Whitened:
    """The objective as an `optimize.Objective` of u, at theta = origin + u @ directions."""

    def __init__(self, origin: Local, directions: FloatArray) -> None:
        self.origin = origin
        self.directions = directions
        self.low, self.high = origin.objective.penalty.piece(origin.theta)
        self.smooth = _Smooth(origin)
        self.unit = self.smooth.unit
        self._hessian = np.eye(len(directions))
        self._last = np.zeros(len(directions)), directions @ origin.gradient

    def at(self, u: FloatArray) -> Local:
        return self.smooth.at(self.origin.theta + u @ self.directions)

    def value(self, u: FloatArray) -> float:
        local = self.at(u)
        is_inside = (self.low <= local.theta) & (local.theta <= self.high)
        return local.value if is_inside.all() else np.inf

    def value_and_gradient(self, u: FloatArray) -> tuple[float, FloatArray]:
        if self.smooth.trials >= NEWTON_TRIALS:
            return np.inf, np.zeros(len(u))
        return self.value(u), self.gradient(u)

    def gradient(self, u: FloatArray) -> FloatArray:
        return self.directions @ self.at(u).gradient

    def hessian(self, u: FloatArray) -> FloatArray:
        """The identity at first, and then BFGS updates, which learn what Gauss-Newton leaves out.

        Where the residuals are large, that can be most of the curvature.
        """
        last_u, last_gradient = self._last
        self._last = u, self.gradient(u)
        self._hessian = bfgs_update(self._hessian, u - last_u, self._last[1] - last_gradient)
        return self._hessian
