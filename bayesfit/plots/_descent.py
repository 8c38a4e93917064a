"""How solvers move, and what they minimise."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesfit import losses as all_losses
from bayesfit._errors import ModelError
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import quietly
from bayesfit.optimize import GD, minimize
from bayesfit.plots import _marginals as marginals
from bayesfit.plots._canvas import NEUTRAL, POSTERIOR, axes, dashes, finish, named
from bayesfit.plots._regression import plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _textbook(fit: Fit) -> Conditional:
    """The mean cost J, in the user's coordinates."""
    group = estimation_of(marginals.one_group(fit)).inference.groups[0]
    if group.model.regression is None or group.default_mode.diagnostic.status == "undefined":
        raise ModelError("This picture needs a model of coefficients that has a MAP.")
    auxiliary = group.default_mode.best[0, group.model.n_coefficients :]
    if group.model.noise is not None and not group.model.coefficient_prior.terms:
        auxiliary = np.ones(1)  # it makes no difference, and may be zero
    return group.model.conditional(auxiliary, centred=False)


@quietly
def learning_rates(
    fit: Fit, rates: Sequence[float] | None = None, *, steps: int = 50, ax: "Axes | None" = None
) -> "Axes":
    """The cost of textbook gradient descent, step by step, at each learning rate.

    By default three rates are set from the cost's curvature: too low, good and too high.
    """
    objective, ax = _textbook(fit), axes(ax)
    start, best = (
        objective.cost.start,
        estimation_of(fit).inference.map.best[0, : objective.prior.size],
    )
    verdicts = [""] * (0 if rates is None else len(rates))
    if rates is None:
        first, last = (np.linalg.eigvalsh(objective.hessian(z))[-1] for z in (start, best))
        first = max(first, last)
        rates, verdicts = (
            [0.02 / first, 1 / first, 2.05 * first / last**2],
            ["too low", "good", "too high"],
        )
    for rate, verdict in zip(rates, verdicts):
        solver = GD(rate, max_iter=steps, tol=0, progress=False)
        costs = minimize(objective, start, penalty=objective.penalty, solver=solver).history["cost"]
        ax.plot(costs.to_numpy(), label=f"{verdict}: {rate:.2g}" if verdict else f"{rate:.3g}")
    floor, gain = objective.total(best), objective.total(start) - objective.total(best)
    ax.axhline(floor, color=NEUTRAL, linestyle=":", label="minimum")
    if gain > 0:
        ax.set_ylim(floor - 0.08 * gain, floor + 2.2 * gain)
    return finish(ax, "step", "mean cost")


@quietly
def descent(
    fits: Mapping[Hashable, Fit] | Fit, first: Hashable | None = None,
    second: Hashable | None = None, *, ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """Each fit's solver on the contours of the cost, with other coefficients held at the MAP.

    The fits are of one model, each with its own `solver=`. SGD shows a point for each epoch.
    """
    fits = (
        {type(estimation_of(fits).solver or GD()).__name__: fits} if isinstance(fits, Fit) else fits
    )
    reference = Fit(replace(estimation_of(next(iter(fits.values()))), solver=None))
    (function, pair), objective = plane(reference, first, second), _textbook(reference)
    best, ax, keys = reference.map.to_numpy()[: len(function.intercepts)], axes(ax), []
    marks = [best[pair]]
    for name, fit in fits.items():
        solver = replace(estimation_of(fit).solver or GD(), keep_iterates=True, callback=None)
        steps = Fit(replace(estimation_of(fit), solver=solver)).diagnostics.map.runs[0]
        points = np.array([step.x[pair] for step in steps.steps]) if steps else best[None, pair]
        (line,) = ax.plot(*points.T, ".-", linewidth=1, markersize=4)
        keys.append(named(line, name))
        near = np.linalg.norm(points - best[pair], axis=1)
        marks += list(points[near <= 3 * near[0]])
    low, high = np.min(marks, 0), np.max(marks, 0)
    margin = 0.3 * np.maximum(high - low, 0.3 * (np.max(high - low) or 1))
    x, y = np.meshgrid(*np.linspace(low - margin, high + margin, 81).T)
    points = np.tile(best, (x.size, 1))
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    costs = objective.values(points)
    if penalty := objective.penalty:
        costs = costs + abs(points - penalty.centre) @ penalty.weight
    levels = np.unique(np.nanquantile(costs, np.linspace(0.08, 0.95, 10) ** 2))
    ax.contour(x, y, costs.reshape(x.shape), levels, colors=NEUTRAL, linewidths=0.6,
               linestyles="solid", zorder=0)  # fmt: skip
    ax.plot(*best[pair], "^", color=POSTERIOR, markeredgecolor="white", markersize=9, label="MAP")
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    return finish(ax, function.names[pair[0]], function.names[pair[1]], keys)


@quietly
def losses(chosen: Sequence[all_losses.Loss] | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Losses against the residual or the margin. By default, the four for regression."""
    if chosen is None:
        robust = all_losses.Absolute(), all_losses.Huber(), all_losses.EpsilonInsensitive(1)
        chosen = [all_losses.Squared(), *robust]
    if len(kinds := {loss.classifies for loss in chosen}) != 1:
        raise ModelError("Give losses that are all for regression, or all for classification.")
    ax, t, margin = axes(ax), np.linspace(-3, 3, 601), kinds.pop()
    for number, loss in enumerate(chosen):
        label = repr(loss).replace("(cost=1.0)", "").removesuffix("()")
        ax.plot(t, loss.terms(np.full(len(t), 1.0 * margin), t)[0], dashes(number), label=label)
    ax.set(xlim=(-3, 3), ylim=(-0.1, 6 if margin else 4))
    return finish(ax, "margin, y f" if margin else "residual, f - y", "loss")
