"""Whether E exp(c @ theta) is infinite under the posterior of a Poisson regression.

Along a direction d that raises the rate of any row, the likelihood falls doubly exponentially.
Along the others its log falls linearly, by -sum(y x) @ d for each unit, and the prior's adds to
that as its tail does. The mean is infinite just if c @ d can make up for the whole fall. That is a
linear programme.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._statistics.rows import Block
from bayesfit.priors._joint_prior import JointPrior

FAR = 1e3 * np.array([1.0, 2.0, 4.0])
"""In interquartile ranges from a prior's median, where the shape of its tail has settled."""
STEEPENS = 1.1
"""A slope that changes by more than this factor at twice the distance is no exponential tail's."""
TOLERANCE = 1e-7
"""That of SciPy's linear programmes."""
NEW_ROWS = 100
"""Each pass over the data adds this many of the rows that a direction raises most."""
MOST_ROUNDS = 100
"""Only a guard: the solution rests on one row to a dimension, so few passes are needed."""


def tail_rates(prior: JointPrior) -> FloatArray:
    """How fast each coefficient's log prior falls far below, and far above, as two rows.

    The rate is 0 for a flat or heavy tail, and infinite for a Gaussian's or beyond a bound.
    """
    rates = np.zeros((2, prior.size))
    for positions, distribution in prior.terms:
        if not distribution.is_proper:
            continue
        width = distribution.quantile(0.75) - distribution.quantile(0.25)
        for side, sign in enumerate((-1, 1)):
            logs = distribution.logpdf(distribution.centre() + sign * width * FAR[:, None, None])
            near, far = -np.diff(logs, axis=0) / (width * np.diff(FAR)[:, None, None])
            is_light = ~(far <= STEEPENS * near) | np.isinf(far)
            rates[side, positions] = np.where(is_light, np.inf, far * (STEEPENS * far > near))[0]
    lower, upper = prior.bounds()
    return np.where(np.isfinite([lower, upper]), np.inf, rates)


@dataclass(eq=False)
class Divergence:
    """For one group's model. A direction is a change in the coefficients, times their `scale`."""

    model: Model

    def __post_init__(self) -> None:
        assert self.model.generalised is not None
        self.cost: RowCost = self.model.generalised.cost()
        self.rates = tail_rates(self.model.coefficient_prior)
        self.pool = np.zeros((0, self.rates.shape[1]))

    @property
    def is_possible(self) -> bool:
        """Not if only the intercept is free, since a lower one lowers every prediction."""
        is_free = np.isfinite(self.rates).any(axis=0)
        return bool((is_free & ~self.model.parameters.is_intercept).any())

    @cached_property
    def _scale(self) -> FloatArray:
        curvature = self.cost.curvature()
        return np.sqrt(np.where(curvature > 0, curvature, 1))

    @cached_property
    def _score(self) -> FloatArray:
        """sum(y x), in centred coordinates."""
        return self.cost.rows.total(partial(_sum_of_events, self.cost.predictor))

    def shown_by(self, direction: FloatArray, tilts: FloatArray) -> BoolArray:
        """Marks the tilts that make up for the fall along a direction which raises no row."""
        z = direction / self._scale
        theta = self.cost.coordinates.uncentre_steps(z)
        rate = np.where(theta < 0, self.rates[0], self.rates[1])
        fall = -self._score @ z + abs(theta) @ np.where(np.isinf(rate), 0, rate)
        # On the very edge the tilted likelihood is level, which only a flat prior cannot integrate.
        is_heavy = (rate == 0) & ~self.model.is_improper & (abs(direction) > TOLERANCE)
        edge = 1 + TOLERANCE if is_heavy.any() else 1 - TOLERANCE
        return tilts @ theta >= edge * max(float(fall), 0) + np.finfo(float).tiny

    def best_direction(self, tilt: FloatArray) -> FloatArray | None:
        """That with the least fall for a given rise of the tilt, if any can raise the tilt."""
        for _ in range(MOST_ROUNDS):
            if len(self.pool):
                direction = self._solve(tilt)
                if direction is None:
                    return None
            else:
                direction = self.cost.coordinates.centre_gradient(tilt) / self._scale
            find = partial(_most_raised, self.cost.predictor, self._scale, direction)
            raised = self.cost.rows.total(find, partial(_highest, direction))
            if len(self.pool) and (raised @ direction).max() <= TOLERANCE * abs(direction).max():
                return direction
            self.pool = np.vstack([self.pool, raised])
        return None

    def _solve(self, tilt: FloatArray) -> FloatArray | None:
        """The variables are the direction, and each coefficient's move below and above zero."""
        from scipy.optimize import linprog

        size = len(tilt)
        to_theta = self.cost.coordinates.uncentre_steps(np.diag(1 / self._scale)).T
        length = np.linalg.norm(to_theta, axis=1)
        pull = tilt @ to_theta
        rates = (self.rates * length).ravel()
        is_open = np.isfinite(rates)
        objective = np.append(-self._score / self._scale, np.where(is_open, rates, 0))
        # The pool need not bound the fall from below, but all the rows do, by 0.
        no_rise = np.vstack([self.pool, self._score / self._scale])
        splits = np.hstack([to_theta / length[:, None], np.eye(size), -np.eye(size)])
        rise = np.append(pull / (np.linalg.norm(pull) or 1), np.zeros(2 * size))
        solved = linprog(
            objective,
            A_ub=np.hstack([no_rise, np.zeros((len(no_rise), 2 * size))]),
            b_ub=np.zeros(len(no_rise)),
            A_eq=np.vstack([splits, rise]),
            b_eq=np.append(np.zeros(size), 1),
            bounds=[(None, None)] * size + [(0, None if own else 0) for own in is_open],
        )
        return solved.x[:size] if solved.success else None


def _sum_of_events(predictor: Predictor, block: Block) -> FloatArray:
    return predictor.back((block.y * block.weight)[None], block)


def _most_raised(
    predictor: Predictor, scale: FloatArray, direction: FloatArray, block: Block
) -> FloatArray:
    """Rows of the design that have some exposure, scaled to unit length."""
    highest = np.zeros((0, len(scale)))
    for piece in block.pieces:
        rows = predictor.design(piece[piece.inputs["exposure"] > 0]) / scale
        length = np.linalg.norm(rows, axis=1, keepdims=True)
        highest = _highest(direction, highest, rows / np.where(length > 0, length, 1))
    return highest


def _highest(direction: FloatArray, first: FloatArray, second: FloatArray) -> FloatArray:
    rows = np.vstack([first, second])
    return rows[np.argsort(-rows @ direction)[:NEW_ROWS]]
