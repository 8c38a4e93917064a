"""How solvers move, and the losses that they minimise."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._drawing.canvas import NEUTRAL, POSTERIOR, axes_or_new, finish, series_style
from bayesfit._drawing.contours import coefficient_pair, plane_through, refuse_group_terms
from bayesfit._drawing.legend import legend_entries, legend_entry
from bayesfit._drawing.subject import ungrouped
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import with_population_held
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import FloatArray, IntArray, quietly
from bayesfit.losses import Loss
from bayesfit.optimize import GD, Solver, minimize

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

LOW_RATE = 0.02
"""Over the curvature: a rate at which 50 steps cover about two thirds of the steepest way."""
HIGH_RATE = 2.05
"""Over the curvature: just past 2, beyond which gradient descent on a quadratic diverges."""
MAX_STRAY = 3
"""Iterates more than this many times as far from the MAP as the start is do not set the window."""
MARGIN = 0.3
"""The share of the paths' extent that is added on each side, to show the contours around them."""
MIN_ASPECT = 0.3
"""The paths' narrower extent counts as at least this share of the wider, for its margin."""
GRID_POINTS = 81
"""Along each axis of the contours. Each point costs a pass over the rows."""
CONTOUR_SHARES = np.linspace(0.08, 0.95, 10) ** 2
"""The share of the window inside each contour. Squares give evenly spaced rings in a bowl."""
EPOCH_DOT: dict[str, Any] = {"marker": "o", "markersize": 3.5, "markerfacecolor": "white"}
"""Hollow, so that it shows among the strokes of the mini-batches."""
LOSS_POINTS = 601
"""Steps of 0.01 from -3 to 3, so that a kink at a whole number is one of the points."""


def solver_of(estimation: Estimation) -> Solver:
    """The solver whose path is drawn: the user's, or else gradient descent."""
    return GD() if estimation.solver is None else estimation.solver


def _textbook_cost(estimation: Estimation) -> Conditional:
    """One group's mean cost plus penalty, with no centring of the columns.

    Auxiliary parameters, such as the noise variance, are held at their MAP.
    """
    group = estimation.inference.groups[0]
    model = group.model
    if model.regression is None or group.default_mode.diagnostic.status == "undefined":
        raise ModelError("This picture needs a model of coefficients that has a MAP.")
    auxiliary = group.default_mode.best[0, model.n_coefficients :]
    if model.noise is not None and not model.coefficient_prior.terms:
        # Without a penalty the variance cancels. Its MAP may be 0, which would give 0 / 0.
        auxiliary = np.ones(1)
    return model.conditional(auxiliary, centred=False)


@quietly
def draw_learning_rates(
    estimation: Estimation, rates: Sequence[float] | None, *, steps: int, ax: "Axes | None"
) -> "Axes":
    """One group's cost after each step of gradient descent, with a line for each rate."""
    refuse_group_terms(estimation)
    estimation = with_population_held(estimation)
    objective = _textbook_cost(estimation)
    start = objective.cost.start
    best = estimation.inference.map.best[0, : estimation.model.n_coefficients]
    if rates is None:
        labelled_rates = _three_rates(objective, start, best)
    else:
        labelled_rates = [(f"{rate:.3g}", rate) for rate in rates]

    ax = axes_or_new(ax)
    for number, (label, rate) in enumerate(labelled_rates):
        solver = GD(rate, max_iter=steps, tol=0, progress=False)
        run = minimize(objective, start, penalty=objective.penalty, solver=solver)
        ax.plot(run.history["cost"].to_numpy(), label=label, **series_style(number))
    minimum = objective.total(best)
    ax.axhline(minimum, color=NEUTRAL, linestyle=":", label="minimum")
    fall = objective.total(start) - minimum
    if fall > 0:  # a diverging run then leaves the picture, and does not squash the others
        ax.set_ylim(minimum - 0.08 * fall, minimum + 2.2 * fall)
    return finish(ax, "step", "mean cost")


def _three_rates(
    objective: Conditional, start: FloatArray, best: FloatArray
) -> list[tuple[str, float]]:
    """A good learning rate, one that is too high and one that is too low, with their labels.

    With L the Hessian's largest eigenvalue, the textbook rate is 1 / L, and above 2 / L the
    minimum repels. Where the cost is flatter at the minimum than at the start, the high rate is
    raised by that ratio again, so that it visibly overshoots.
    """
    at_start = np.linalg.eigvalsh(objective.hessian(start))[-1]
    at_best = np.linalg.eigvalsh(objective.hessian(best))[-1]
    curvature = max(at_start, at_best)
    rates = {
        "good": 1 / curvature,
        "too high": HIGH_RATE * curvature / at_best**2,
        "too low": LOW_RATE / curvature,
    }
    return [(f"{verdict}: {rate:.2g}", rate) for verdict, rate in rates.items()]


@quietly
def draw_descent(
    estimations: Mapping[Hashable, Estimation],
    first: Hashable | None,
    second: Hashable | None,
    *,
    ax: "Axes | None",
) -> "Axes":
    """Each estimation's solver path, on the contours of the first one's cost."""
    for estimation in estimations.values():
        refuse_group_terms(estimation)
    estimations = {name: with_population_held(ungrouped(own)) for name, own in estimations.items()}
    # The default solver finds the true MAP, which the user's may have stopped short of.
    reference = replace(next(iter(estimations.values())), solver=None)
    pair = coefficient_pair(reference, first, second)
    objective = _textbook_cost(reference)
    best = reference.map.value[0, : reference.model.n_coefficients]

    ax = axes_or_new(ax)
    lines = []
    to_show = [best[pair]]
    has_batches = False
    for number, estimation in enumerate(estimations.values()):
        steps, batches = (own[:, pair] for own in _iterates(estimation, best))
        has_batches = has_batches or len(batches) > 0
        path = np.vstack([steps, batches])
        lines.append(_draw_path(ax, steps, batches, series_style(number)))
        distances = np.linalg.norm(path - best[pair], axis=1)
        to_show.extend(path[distances <= MAX_STRAY * distances[0]])
    entries = legend_entries(lines, estimations)
    if has_batches:
        entries.append(
            legend_entry("end of an epoch", color=NEUTRAL, linestyle="none", **EPOCH_DOT)
        )

    x, y = _grid_around(np.array(to_show))
    _draw_cost(ax, objective, best, pair, x, y)
    ax.plot(*best[pair], "^", color=POSTERIOR, markeredgecolor="white", markersize=9, label="MAP")
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    names = reference.model.function.names
    return finish(ax, names[pair[0]], names[pair[1]], entries)


def _iterates(estimation: Estimation, best: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coefficients at each step of a fresh run, and after each mini-batch if it has any.

    The run has the fit's seed, so it is the fit's own. If no solver had to run, `best` is the path.
    """
    solver = solver_of(estimation).with_whole_path()
    runs = replace(estimation, solver=solver).inference.map.diagnostic.runs
    if not runs or runs[0] is None:
        return best[None], np.zeros((0, len(best)))
    iterates = np.array([step.x for step in runs[0].steps])
    is_batch = np.isnan([step.cost for step in runs[0].steps]) & solver.needs_rows
    return iterates[~is_batch], iterates[is_batch]


def _draw_path(
    ax: "Axes", steps: FloatArray, batches: FloatArray, style: dict[str, Any]
) -> "Line2D":
    """A line through every update, with a dot at each step.

    Where epochs are averaged or undone, their dots lie off the line that the mini-batches took.
    """
    if not len(batches):
        return ax.plot(*steps.T, marker=".", linewidth=1, markersize=4, **style)[0]
    (line,) = ax.plot(*np.vstack([steps[:1], batches]).T, linewidth=0.7, **style)
    ax.plot(*steps.T, color=line.get_color(), linestyle="none", **EPOCH_DOT)
    return line


def _grid_around(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The x and y of a grid that covers some points in the plane, with a margin."""
    low = points.min(axis=0)
    high = points.max(axis=0)
    widest = np.max(high - low) or 1
    margin = MARGIN * np.maximum(high - low, MIN_ASPECT * widest)
    x, y = np.meshgrid(*np.linspace(low - margin, high + margin, GRID_POINTS).T)
    return x, y


def _draw_cost(
    ax: "Axes",
    objective: Conditional,
    best: FloatArray,
    pair: IntArray,
    x: FloatArray,
    y: FloatArray,
) -> None:
    """The contours of the cost over the grid, with the other coefficients held at `best`."""
    points = plane_through(best, pair, x, y)
    costs = objective.values(points)
    penalty = objective.penalty
    if penalty is not None:
        costs = costs + abs(points - penalty.centre) @ penalty.weight
    levels = np.unique(np.quantile(costs[np.isfinite(costs)], CONTOUR_SHARES))
    ax.contour(
        x,
        y,
        costs.reshape(x.shape),
        levels,
        colors=NEUTRAL,
        linewidths=0.6,
        linestyles="solid",
        zorder=0,
    )


@quietly
def draw_losses(losses: Sequence[Loss], *, ax: "Axes | None") -> "Axes":
    """Losses that are all of the residual f - y, or all of the margin y f."""
    f = np.linspace(-3, 3, LOSS_POINTS)
    if losses[0].classifies:
        y = np.ones(len(f))  # so that the margin is f
        xlabel = "margin, y f"
        top = 6
    else:
        y = np.zeros(len(f))  # so that the residual is f
        xlabel = "residual, f - y"
        top = 4

    ax = axes_or_new(ax)
    for number, loss in enumerate(losses):
        label = repr(loss).replace("(cost=1.0)", "").removesuffix("()")
        values, _, _ = loss.terms(y, f)
        ax.plot(f, values, label=label, **series_style(number))
    ax.set(xlim=(-3, 3), ylim=(-0.1, top))
    return finish(ax, xlabel, "loss")
