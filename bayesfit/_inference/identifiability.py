"""Coefficients that have no finite, single best value: separation, collinearity and ties."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.row_cost import RowCost
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import Array, triangle
from bayesfit._statistics.rows import Block
from bayesfit.families._loss import LossFamily
from bayesfit.losses import Squared

CERTAIN = 1e-6
"""A row that is fitted to within this probability may be one that is separated."""


@dataclass(frozen=True, eq=False)
class Identifiability:
    """What is not identified, and for separation a direction in which the fit improves for ever."""

    code: str
    space: RowSpace
    direction: Array | None = None
    constraint: SumToZero | None = None

    def limits(self, size: int) -> Array:
        """For each coefficient, the infinity that it goes to, or NaN if it goes to neither."""
        if self.direction is None:
            return np.full(size, np.nan)
        return np.inf * np.sign(self.direction)


def find_unidentified(
    model: Model, objective: Conditional, z: Array, converged: bool
) -> Identifiability | None:
    """Look along the coefficients whose prior is flat, at the end `z` of a descent."""
    if surely_finite(model, objective):
        return None
    flat = objective.prior.flat
    if model.generalised is None:  # least squares cannot separate
        assert model.regression is not None
        space = model.regression.row_space_at(z, flat)
        return Identifiability("rank_deficient", space) if len(space.groups) else None
    cost = objective.cost.of_data
    assert isinstance(cost, RowCost)
    if not cost.predictor.family.is_separable or model.joint.jeffreys:
        # Only collinearity is left, and the squared loss shows that everywhere.
        predictor = Predictor(
            LossFamily(Squared()), cost.predictor.intercept, cost.predictor.centre
        )
        cost = replace(cost, predictor=predictor)
    # At a finite optimum the curvature stays. Along a separating direction it dies away.
    constraint_rows = objective.constraint.constraint_rows(cost)[:, flat]
    hessian = cost.hessian(z, flat) + constraint_rows.T @ constraint_rows
    scale = np.sqrt(cost.curvature()[flat])
    scaled = np.nan_to_num(hessian / scale / scale[:, None], posinf=0, neginf=0)
    if converged and np.linalg.eigvalsh(scaled)[0] > 1e-8:
        return None
    return _investigate(cost, objective.constraint, z, flat)


def surely_finite(model: Model, objective: Conditional) -> bool:
    """With nothing flat but intercepts, a response that varies is enough."""
    flat = objective.prior.flat
    varies = objective.cost.has_finite_intercepts and model.function.n[0] > 0
    return not len(flat) or bool(varies and model.parameters.is_intercept[flat].all())


def _constraints(predictor: Predictor, z: Array, flat: Array, certain: bool, block: Block) -> Array:
    """How each of the certain, or uncertain, rows' margins depends on the flat coefficients."""
    rows, directions, left = predictor.family.recession_directions(
        block.y, predictor.eta(z, block), **predictor.given(block)
    )
    chosen = (left < CERTAIN) == certain
    frame = predictor if certain else replace(predictor, centre=np.zeros_like(predictor.centre))
    output, feature = np.divmod(flat, len(z) // predictor.family.outputs)
    return directions[chosen][:, output] * frame.design(block[rows[chosen]], feature)


def _uncertain_root(predictor: Predictor, z: Array, flat: Array, block: Block) -> Array:
    root = np.zeros((len(flat), len(flat)))
    for piece in block.pieces:
        root = _joined(root, _constraints(predictor, z, flat, False, piece))
    return root


def _joined(first: Array, second: Array) -> Array:
    return triangle(np.vstack([first, second]))


def _investigate(
    cost: RowCost, constraint: SumToZero, z: Array, flat: Array
) -> Identifiability | None:
    """The uncertain rows identify some directions. The rest separate, or make no difference."""
    root = cost.rows.total(partial(_uncertain_root, cost.predictor, z, flat), _joined)
    if constraint.features.size:
        constraint = constraint.among_tied(
            _embed(RowSpace.of(root[None], flat, least=1e-12).null(), flat, len(z))
        )
        sums = constraint.sums(len(z))[:, flat]
        root = _joined(
            root, sums * np.where((size := abs(sums) @ abs(root).max(0)) > 0, size, 1)[:, None]
        )
    space = RowSpace.of(root[None], flat, least=1e-12)
    if not len(space.groups):
        return None
    scale = np.sqrt(np.where(cost.curvature() > 0, cost.curvature(), 1))[flat]
    centred = (
        cost.coordinates.centre(_embed(space.null(), flat, len(z))) - cost.coordinates.centre(0 * z)
    )[:, flat]
    basis = np.linalg.qr((centred * scale).T)[0]
    price = np.where(
        cost.predictor.intercept & (flat % (len(z) // cost.predictor.family.outputs) == 0), 1e-3, 1
    )
    found, step = _separating_step(cost, z, flat, basis, scale, price)
    if step is None:
        return Identifiability("separation" if found else "rank_deficient", space, None, constraint)
    # Do without each coefficient in turn, so that one which merely helps is not called infinite.
    for j in np.argsort(abs(step)) if len(step) <= 30 else ():
        used = (abs(step) > 1e-7 * abs(step).max()) & (price >= 1)
        if used[j] and used.sum() > 1:
            dearer = np.where((price >= 1) & (~used | (np.arange(len(step)) == j)), 1e5, price)
            other = _separating_step(cost, z, flat, basis, scale, dearer)[1]
            if other is not None and (abs(other[dearer > 1]) <= 1e-7 * abs(other).max()).all():
                step = other
    direction = cost.coordinates.uncentre_steps(_embed(step / scale, flat, len(z)))
    direction[flat] *= abs(direction[flat] * scale) > 1e-7 * abs(step).max()
    return Identifiability("separation", space, direction, constraint)


def _embed(values: Array, columns: Array, size: int) -> Array:
    full = np.zeros((*values.shape[:-1], size))
    full[..., columns] = values
    return full


def _worst_rows(
    predictor: Predictor, z: Array, flat: Array, basis: Array, scale: Array, u: Array, block: Block
) -> Array:
    """The certain rows that the step `basis @ u` does least for, as unit vectors in that basis."""
    worst = np.zeros((0, len(u)))
    for piece in block.pieces:
        rows = _constraints(predictor, z, flat, True, piece) / scale
        projected = rows @ basis
        length = np.linalg.norm(projected, axis=1)
        moved = length > 1e-7 * np.linalg.norm(rows, axis=1)
        worst = _fewest(u, worst, projected[moved] / length[moved, None])
    return worst


def _fewest(u: Array, first: Array, second: Array) -> Array:
    rows = np.vstack([first, second])
    return rows[np.argsort(rows @ u)[: 50 + 2 * len(u)]]


def _separating_step(
    cost: RowCost, z: Array, flat: Array, basis: Array, scale: Array, price: Array
) -> tuple[bool, Array | None]:
    """Whether any row is separated, and the sparsest step that raises the margins of all that are.

    A linear programme, to which violated rows are added until there are none.
    """
    from scipy.optimize import linprog

    size, count = basis.shape
    u, active = basis.T @ (z[flat] * scale), np.zeros((0, count))
    for _ in range(100):
        worst = cost.rows.total(
            partial(_worst_rows, cost.predictor, z, flat, basis, scale, u), partial(_fewest, u)
        )
        if not len(worst) or count > 300:
            return len(worst) > 0, None
        if len(active) and (worst @ u).min() > 0.999:
            break
        active = np.vstack([active, worst])
        bounds = np.block(
            [
                [-active, np.zeros((len(active), size))],
                [basis, -np.eye(size)],
                [-basis, -np.eye(size)],
            ]
        )
        limits = np.append(-np.ones(len(active)), np.zeros(2 * size))
        solved = linprog(np.append(np.zeros(count), price), bounds, limits, bounds=(None, None))
        if not solved.success:
            return False, None
        u = solved.x[:count]
    return True, basis @ u


def find_ties(model: Model, objective: Conditional, z: Array) -> Identifiability | None:
    """A lasso has many minima if the columns that could be in its model are collinear."""
    penalty, function = objective.penalty, model.regression
    assert function is not None
    is_regular = function.is_log_concave and function.is_likelihood
    if penalty is None or not is_regular:
        return None
    if model.generalised is not None and model.generalised.family.output_labels is not None:
        return None
    gradient, (low, high) = objective.gradient(z), penalty.piece(z)
    free = (low < z) & (z < high)
    tied = ~free & (penalty.weight > 0) & (abs(gradient) >= penalty.weight * (1 - 1e-7))
    while 0 < len(columns := np.flatnonzero(free | tied)) <= 3000:
        hessian = objective.hessian_block(z, columns)
        scale = np.sqrt(np.where(np.diagonal(hessian) > 0, np.diagonal(hessian), 1))
        scaled = hessian / scale / scale[:, None]
        try:
            np.linalg.cholesky(scaled - 1e-14 * len(columns) * np.eye(len(columns)))
            return None
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(scaled)
        null = vectors[:, values <= max(values[0], 1e-14 * len(columns))]
        stuck = _cannot_leave(
            -np.sign(gradient[columns, None])[tied[columns]] * null[tied[columns]]
        )
        if not stuck.any():
            steps = objective.cost.coordinates.uncentre_steps(
                _embed(null.T / scale, columns, len(z))
            )
            return Identifiability(
                "no_unique_mode", RowSpace.without(steps[:, columns], columns, scale)
            )
        tied[np.flatnonzero(tied)[stuck]] = False
    return None


def _cannot_leave(moves: Array) -> Array:
    """Which zeros stay zero in every direction u that keeps all of `moves @ u` at or above 0."""
    from scipy.optimize import linprog

    count, size = moves.shape
    if not count:
        return np.zeros(0, bool)
    ranges = [(None, None)] * size + [(0, 1)] * count
    constraints = np.hstack([-moves * (abs(moves) > 1e-7), np.eye(count)])
    solved = linprog(
        np.append(np.zeros(size), -np.ones(count)), constraints, np.zeros(count), bounds=ranges
    )
    return solved.x[size:] < 0.5
