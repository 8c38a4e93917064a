"""The exact minimum of a kinked loss, by the method of multipliers around any smooth solver."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import Array
from bayesfit._statistics.rows import Block
from bayesfit.families._loss import SmoothedLoss
from bayesfit.optimize import Newton, Result, Solver, Step, minimize

GAP = 1e-11


def minimize_kinked(objective: Conditional, z: Array, solver: Solver, seed: int | None) -> Result:
    """Minimise the loss's `SmoothedLoss`, move the multipliers, and repeat until the gap closes."""
    cost = objective.cost
    assert isinstance(cost, RowCost)
    family: Any = cost.predictor.family
    null = float(cost.many(cost.start[None])[0][0])
    typical = null / cost.rows.total(_weight) if family.depends_on_residual and null > 0 else 1.0
    rows, width = cost.rows.map(partial(_start, len(family.loss.hinges))), typical
    # First-order solvers slow down as the rounding narrows, so they take more rounds instead.
    narrowest, gap = typical * (1e-7 if isinstance(solver, Newton) else 1e-3), np.inf
    steps: list[Step] = []
    for _ in range(300):
        predictor = replace(cost.predictor, family=SmoothedLoss(family.loss, width=width))
        rounded = replace(cost, predictor=predictor, rows=rows)
        vars(rounded).update(unit=cost.unit, _curvature=cost.curvature())
        inner = replace(objective, cost=rounded)
        run = minimize(
            inner, z, penalty=inner.penalty, solver=solver, seed=seed, report=inner.uncentre
        )
        steps += [s._replace(iteration=len(steps) + i) for i, s in enumerate(run.steps)]
        z, before = run.x, gap
        if run.status not in ("converged", "stalled", "max_iter") or solver.max_iter is not None:
            break
        total = (
            run.cost
            if run.cost > 1e-4 * objective.data_weight * null
            else objective.data_weight * null
        )
        gap = objective.data_weight * rows.total(partial(_gap, predictor, z)) / (total or 1)
        if gap <= GAP or run.status == "max_iter":
            break
        rows = rows.map(partial(_advance, predictor, z))
        width = max(width / (5 if gap > before / 10 else 1.5), narrowest)
    status = run.status if gap <= GAP or run.status != "converged" else "max_iter"
    return replace(
        run,
        cost=objective.total(z),
        status=status,
        n_iter=len(steps) - 1,
        optimality=max(gap, run.optimality),
        steps=steps,
    )


def _weight(block: Block) -> float:
    return float(block.weight.sum())


def _start(hinges: int, block: Block) -> Block:
    return replace(block, inputs={"multipliers": np.full((len(block), hinges), 0.5)})


def _advance(predictor: Predictor, z: Array, block: Block) -> Block:
    assert isinstance(predictor.family, SmoothedLoss)
    return replace(
        block,
        inputs={
            "multipliers": predictor.family.next_multipliers(
                block.y, predictor.eta(z, block), **block.inputs
            )
        },
    )


def _gap(predictor: Predictor, z: Array, block: Block) -> float:
    assert isinstance(predictor.family, SmoothedLoss)
    return float(
        predictor.family.gap(block.y, predictor.eta(z, block), **block.inputs) @ block.weight
    )
