"""One regression's MAP under a prior of falling strength, each started from the last."""

from dataclasses import replace

import numpy as np

from bayesfit._functions.costs import Squares
from bayesfit._functions.ridge import RidgeSVD
from bayesfit._inference.inference import GroupInference
from bayesfit._inference.search import descend
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import Array
from bayesfit.optimize import L1


def modes_along(model: Model, strengths: Array) -> Array:
    """One group's MAP under `prior.scaled(k)` for each k, largest first."""
    if model.n_auxiliary:
        scaled = [model.with_prior(model.prior.scaled(k)) for k in strengths]
        return np.vstack([GroupInference(own, None, 0).map.best for own in scaled])
    objective, prior, linear = model.conditional(), model.joint, model.linear
    if (
        linear is not None
        and not linear.closed_form_is_costly
        and not len(objective.centred_intercepts)
    ):
        if prior.is_gaussian:
            return RidgeSVD.of(linear, prior).given(strengths * linear.dispersion(np.zeros(0))).loc
        if prior.is_quadratic:
            return objective.uncentre(_ActiveSet(model, objective).along(strengths))
    points, z = [], objective.start
    for k in strengths:
        at_k = replace(objective, prior=model.prior.scaled(k).bind(model.parameters, None))
        points.append(descend(model, at_k, z).x)
        z = points[-1] if np.isfinite(points[-1]).all() else z
    return objective.uncentre(np.array(points))


class _ActiveSet:
    """With its signs known a lasso is one linear solve, and signs change little along a path."""

    def __init__(self, model: Model, objective: Conditional) -> None:
        self.model = model
        self.objective, self.centre = objective, objective.prior.centre()[0]
        assert objective.penalty is not None and objective.ridge is not None
        self.l1_weight = objective.penalty.weight / objective.data_weight
        self.ridge = objective.ridge[0] / objective.data_weight
        cost = objective.cost
        assert isinstance(cost, Squares)
        self.pull, self.size = -cost.evaluate(self.centre)[1], len(self.centre)
        self.curvature = cost.curvature()
        self.cost, self.slack = cost, 1e-11 * np.sqrt(self.curvature * cost.unit)

    def _try(self, signs: Array, strengths: Array) -> tuple[Array, Array]:
        """The minima with these signs, for as many strengths as they hold; and better signs."""
        active = np.flatnonzero((signs != 0) | (self.l1_weight == 0))
        k = strengths[: 1 if self.ridge.any() else max(2, 1000 // self.size), None]
        block, scale = (
            self.cost.hessian(self.centre, active),
            np.sqrt(self.curvature[active] + 1e-300),
        )
        block.flat[:: len(active) + 1] += k[0] * self.ridge[active]
        sides = np.array([self.pull[active], (self.l1_weight * signs)[active]]) / scale
        free, shrink = np.linalg.solve((block / scale).T, sides.T).T
        steps = np.zeros((len(k), self.size))
        steps[:, active] = free - k * shrink
        pulls = -self.cost.many(self.centre + steps, True)[1] - k * self.ridge * steps
        excess = abs(pulls - k * self.l1_weight * signs) - k * self.l1_weight * (signs == 0)
        wrong = (steps * signs < 0) | ~(excess <= self.slack)
        held = int(np.append(wrong.any(1), True).argmax())
        if held < len(k):
            # More coefficients than rows cannot be solved for, so the keenest join first.
            joining = np.flatnonzero(wrong[held] & (signs == 0))
            room = max(1, (len(self.cost.design) - len(active)) // 3)
            joining = joining[np.argsort(-excess[held, joining] / self.slack[joining])]
            joining = joining if self.ridge.any() else joining[:room]
            signs = signs * ~wrong[held]
            signs[joining] = np.sign(pulls[held, joining])
        return steps[:held], signs * (self.l1_weight > 0)

    def along(self, strengths: Array) -> Array:
        found: list[Array] = []
        signs, misses = np.zeros(self.size), 0
        while len(found) < len(strengths):
            try:
                steps, signs = self._try(signs, strengths[len(found) :])
            except np.linalg.LinAlgError:
                steps, misses = np.empty(0), 12
            found += list(steps)
            misses = 0 if len(steps) else misses + 1
            if misses > 12 or np.count_nonzero(signs) > 3000:  # the signs are going in circles
                if len(found) == len(strengths):
                    break
                weight = self.objective.prior_weight * strengths[len(found)]
                start = self.centre + (found[-1] if found else 0)
                run = descend(self.model, replace(self.objective, prior_weight=weight), start)
                found.append(run.x - self.centre)
                signs, misses = np.sign(found[-1]) * (self.l1_weight > 0), 0
        return self.centre + np.array(found)


def strength_range(model: Model, auxiliary: Array) -> tuple[float, float]:
    """From where the data all but decides to where the prior does, at these auxiliary values."""
    assert model.regression is not None
    objective, terms = model.conditional(auxiliary), model.coefficient_prior
    variance = model.regression.dispersion(auxiliary)
    curvature = objective.cost.curvature() / variance
    width = np.full(terms.size, np.inf)
    for index, distribution in terms.terms:
        width[index] = (distribution.quantile(0.84) - distribution.quantile(0.5))[0]
    used = np.isfinite(width) & (curvature > 0)
    if not used.any():
        return 1e-3, 1e3
    ratios = (curvature * width**2)[used]
    if objective.penalty is None:
        return 1e-5 * float(ratios.min()), 1e3 * float(ratios.max())
    l1_weight, centre = objective.penalty.weight / objective.prior_weight, terms.centre()[0]
    # With every kinked coefficient held at its centre, the largest gradient is the last to give.
    held = L1(0.0, 0.0, np.where(used, centre, -np.inf), np.where(used, centre, np.inf))
    null = objective.without_prior(bounds=held)
    pull = abs(objective.cost.evaluate(descend(model, null, objective.start).x)[1]) / variance
    kinked = used & (l1_weight > 0)
    top = float(np.max(pull[kinked] / l1_weight[kinked], initial=0)) or 1.0
    bottom = 1e-3 * top * float(np.sqrt(ratios.min() / ratios.max()))
    if (smooth := used & ~kinked).any():
        top = max(top, 1e3 * float((curvature * width**2)[smooth].max()))
    return bottom, top
