"""The exact minimum of a kinked loss, such as the hinge, by the method of multipliers.

The loss is a sum of terms max(0, t), and each term of each row gets a multiplier in [0, 1]. A
round minimises the `SmoothedLoss`, whose kinks are rounded about those multipliers, and then sets
each multiplier to its term's slope there (Hestenes, 1969; Powell, 1969). Once the multipliers are
right, the rounded loss has the kinked one's minimum, even though the rounding keeps some width.
So any smooth solver can do the descents. The duality gap bounds how far the cost is from its least.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.rows import Block, Rows
from bayesfit.families._loss import LossFamily, SmoothedLoss
from bayesfit.optimize import Newton, Result, Solver, Step, minimize

GAP = 1e-11
"""The duality gap, as a share of the cost, at which the minimum counts as found."""
NEARLY_EXACT = 1e-4
"""A cost below this share of the start's may be nil, so the gap is measured against the start's."""
MOST_ROUNDS = 300
"""Far more than the narrowing takes, so as to leave room for rounds at the narrowest width."""
FIRST_MULTIPLIER = 0.5
"""The middle of [0, 1], which rounds a kink evenly on both sides."""

NARROWEST_FOR_NEWTON = 1e-7
"""As a share of the first width. The curvature at a kink is 1 / width, and must not swamp the
rest of the Hessian.
"""
NARROWEST_FOR_FIRST_ORDER = 1e-3
"""First-order solvers slow down as the rounding narrows, so they take more rounds instead."""
GOOD_PROGRESS = 10
"""The factor by which a round should cut the gap."""
GENTLE_NARROWING = 1.5
"""Of the width, after a round with good progress. A wide rounding keeps the descents easy."""
SHARP_NARROWING = 5
"""Of the width, after any other round. A narrow rounding makes the multipliers converge faster."""


def minimize_kinked(
    objective: Conditional, z: FloatArray, solver: Solver, seed: int | None
) -> Result:
    """Descend from z in rounds until the duality gap closes. The result has every round's steps."""
    cost = objective.cost
    assert isinstance(cost, RowCost)
    family = cost.predictor.family
    assert isinstance(family, LossFamily)
    cost_at_start = float(cost.many(cost.start[None])[0][0])
    width = _first_width(cost, cost_at_start)
    narrowest = width * _narrowest_share(solver)
    rows = cost.rows.map(partial(_with_first_multipliers, family.hinges))
    gap = np.inf
    steps: list[Step] = []
    for _ in range(MOST_ROUNDS):
        rounding = _Rounding(cost.predictor, SmoothedLoss(family.loss, width=width))
        smooth = replace(objective, cost=_RoundedCost.like(cost, rounding.predictor, rows))
        run = minimize(
            smooth, z, penalty=smooth.penalty, solver=solver, seed=seed, report=smooth.uncentre
        )
        z = run.x
        steps += [step._replace(iteration=i) for i, step in enumerate(run.steps, len(steps))]
        if _must_stop(run, solver):
            break
        last_gap = gap
        absolute_gap = objective.data_weight * rows.total(partial(rounding.gap, z))
        gap = absolute_gap / _cost_size(run.cost, objective.data_weight, cost_at_start)
        if gap <= GAP or run.status == "max_iter":
            break
        rows = rows.map(partial(rounding.with_next_multipliers, z))
        narrowing = SHARP_NARROWING if gap > last_gap / GOOD_PROGRESS else GENTLE_NARROWING
        width = max(width / narrowing, narrowest)
    is_unfinished = run.converged and not gap <= GAP
    return replace(
        run,
        cost=objective.total(z),
        status="max_iter" if is_unfinished else run.status,
        n_iter=len(steps) - 1,
        optimality=max(gap, run.optimality),
        steps=steps,
    )


def _first_width(cost: RowCost, cost_at_start: float) -> float:
    """A typical size of the loss's argument: the mean loss for a residual, and 1 for a margin."""
    if cost.predictor.family.depends_on_residual and cost_at_start > 0:
        return cost_at_start / cost.rows.total(_total_weight)
    return 1.0


def _narrowest_share(solver: Solver) -> float:
    return NARROWEST_FOR_NEWTON if isinstance(solver, Newton) else NARROWEST_FOR_FIRST_ORDER


def _must_stop(run: Result, solver: Solver) -> bool:
    """Whether the descent diverged or was stopped, or the user's `max_iter` allows only one."""
    return run.status not in ("converged", "stalled", "max_iter") or solver.max_iter is not None


def _cost_size(reached: float, data_weight: float, cost_at_start: float) -> float:
    """What the gap is measured against. `reached` has the objective's weight in it already."""
    if reached > NEARLY_EXACT * data_weight * cost_at_start:
        return reached
    return data_weight * cost_at_start or 1.0


def _total_weight(block: Block) -> float:
    return float(block.weight.sum())


def _with_first_multipliers(hinges: int, block: Block) -> Block:
    multipliers = np.full((len(block), hinges), FIRST_MULTIPLIER)
    return replace(block, inputs={"multipliers": multipliers})


@dataclass(frozen=True, eq=False)
class _Rounding:
    """One round's loss, applied to rows that carry their multipliers as an input."""

    kinked: Predictor
    family: SmoothedLoss

    @property
    def predictor(self) -> Predictor:
        return replace(self.kinked, family=self.family)

    def gap(self, z: FloatArray, block: Block) -> float:
        """The block's part of the duality gap at z."""
        by_row = self.family.gap(block.y, self.kinked.eta(z, block), **block.inputs)
        return float(by_row @ block.weight)

    def with_next_multipliers(self, z: FloatArray, block: Block) -> Block:
        eta = self.kinked.eta(z, block)
        multipliers = self.family.next_multipliers(block.y, eta, **block.inputs)
        return replace(block, inputs={"multipliers": multipliers})


@dataclass(frozen=True, eq=False, kw_only=True)
class _RoundedCost(RowCost):
    """One round's cost, with the unit and the typical curvature of the `kinked` one.

    So a solver measures its progress alike in every round, and no round pays for those two
    passes over the rows.
    """

    kinked: RowCost

    @classmethod
    def like(cls, kinked: RowCost, predictor: Predictor, rows: Rows) -> "_RoundedCost":
        return cls(
            coordinates=kinked.coordinates,
            predictor=predictor,
            rows=rows,
            start=kinked.start,
            has_finite_intercepts=kinked.has_finite_intercepts,
            n_rows=kinked.n_rows,
            kinked=kinked,
        )

    @cached_property
    def unit(self) -> float:
        return self.kinked.unit

    def curvature(self) -> FloatArray:
        return self.kinked.curvature()

    def gatherer(self) -> None:
        """Its rows have a multiplier for each hinge, and so take the general way."""

    def subset(self, rows: IntArray) -> RowCost:
        """Some of the rows, which have a unit and a curvature of their own."""
        return replace(self.kinked, predictor=self.predictor, rows=self.rows).subset(rows)
