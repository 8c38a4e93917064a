"""Promising starts for a curve, from a cheap screen of many.

A point with the right frequency and the wrong amplitude fits no better than any other. So only the
parameters that bend the curve are guessed, and those in which it is linear are solved for. The
best guesses then take a few damped Gauss-Newton steps, all at once, so that they are ranked by the
depth of their basins and not by luck.
"""

import numpy as np

from bayesfit._data.column import dense
from bayesfit._inference.curves.linear import (
    LinearPart,
    prior_precisions,
    prior_share,
    solve_damped,
)
from bayesfit._inference.curves.objective import CurveObjective
from bayesfit._inference.modes import nearest, totals
from bayesfit._inference.starts import best_apart, even_levels, prior_draws
from bayesfit._numeric import FloatArray, apply, norm

ROWS = 256
"""Enough to tell a good guess from a bad one."""
CELLS = 2**18
"""Guesses times rows times evaluations in a screen, which then takes about 10 ms."""
GUESSES = (128, 1024)
"""The fewest and the most. A function that does not broadcast gets the fewest."""
DRAWS_PER_GUESS = 4
"""From a prior, which says where to look. That finds one frequency among some hundreds."""
IMPROVED = (6, 32)
"""The fewest and the most guesses that take steps."""
STEPS = 8
"""Enough to reach the floor of a basin that is about quadratic."""
FIRST_DAMPING = 1e-3
"""Added to a Hessian with a unit diagonal, as by Marquardt (1963)."""
DAMPING_FACTOR = 10.0
"""By which it falls after a step that gains, and rises after one that does not."""
SPREADS = (0.1, 3.0)
"""The range of the sd of a guess, in the log of the start or in the parameter's own lengths."""
FURTHEST = 5.0
"""In the same units. At wilder values, a function that integrates an equation can take minutes."""
FLIPPED = 0.15
"""The share of scaled guesses that change sign."""
DECADES = 12.0
"""Each way, for guesses from a start that has proved useless."""
SAME_BASIN = 0.03
"""Two points that differ by less than this share of the residuals are on their way to one mode."""


def screened_starts(
    objective: CurveObjective, reached: FloatArray, is_lost: bool, rng: np.random.Generator
) -> FloatArray:
    """Starts in different basins, as rows, the most promising first.

    The first descent ended at `reached`. If it `is_lost`, the user's start may be of quite the
    wrong size.
    """
    objective = objective.with_cost(objective.cost.thinned(ROWS, reached))
    cost, size = objective.cost, len(reached)
    linear = LinearPart.of(objective, reached, np.ones(size, bool))
    count = _affordable(objective, linear.is_linear.sum() + 2, GUESSES)
    points = _guesses(objective, reached, linear.lengths, is_lost, rng, count)
    flat = objective.whole.prior.improper
    if not flat.all():
        count *= DRAWS_PER_GUESS
        draws = prior_draws(objective.whole.prior, reached, rng, count)
        draws[:, flat] = np.tile(points[:, flat], (DRAWS_PER_GUESS, 1))
        points = np.vstack([points, draws])
    if linear.is_linear.all():
        points = points[:1]
    points = linear.solved(points)
    wanted = _affordable(objective, STEPS * (size + 1), IMPROVED)
    chosen = best_apart(points[:, ~linear.is_linear], totals(objective.whole, points), wanted)
    if not len(chosen):
        return points[:0]
    points, costs = _improved(objective, points[chosen])
    return _one_for_each_basin(objective, points[np.argsort(costs, kind="stable")], cost.start)


def _affordable(objective: CurveObjective, evaluations: int, limits: tuple[int, int]) -> int:
    """How many points a screen can take, at so many evaluations for each."""
    cost = objective.cost
    if not cost.curve.broadcasts:
        return limits[0]
    return int(np.clip(CELLS / (cost.n_rows * evaluations), *limits))


def _guesses(
    objective: CurveObjective,
    reached: FloatArray,
    lengths: FloatArray,
    is_lost: bool,
    rng: np.random.Generator,
    count: int,
) -> FloatArray:
    """Multiples of the start, moves from it, and the places and sizes that x itself suggests.

    Half of the guesses are of one kind throughout. The rest mix the kinds, and keep some
    parameters where the first descent left them.
    """
    start = objective.cost.start
    shape = (count, len(start))
    sizes = np.where(start != 0, start, np.where(reached != 0, reached, lengths))
    noise = rng.standard_normal(shape) * np.geomspace(*SPREADS, count)[:, None]
    noise = np.clip(noise, -FURTHEST, FURTHEST)
    signs = np.where(rng.random(shape) < FLIPPED, -1, 1)
    levels = even_levels(rng, *shape)

    X = dense(objective.cost.block.X)
    column = rng.integers(X.shape[1], size=shape)
    least, width = X.min(0)[column], np.ptp(X, axis=0)[column]
    # A rate or a frequency lies between 1 / width and 1 / spacing, and a duration likewise.
    natural = (width / len(X) ** levels) ** rng.choice([-1, 1], shape)
    kinds = [
        signs * sizes * np.exp(noise),
        start + lengths * noise,
        least + width * levels,
        signs * np.sign(sizes) * natural,
    ]
    if is_lost:
        kinds.append(signs * sizes * 10 ** (DECADES * (2 * levels - 1)))
    choices = rng.integers(len(kinds) + 1, size=shape)
    choices[::2] = rng.integers(len(kinds), size=(len(choices[::2]), 1))
    return np.choose(choices, [*kinds, reached])


def _improved(objective: CurveObjective, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The points after some steps of Levenberg and Marquardt's method, and their costs."""
    whole = objective.whole
    costs = totals(whole, points)
    damping = np.full((len(points), 1, 1), FIRST_DAMPING)
    precisions = np.diag(prior_precisions(objective))
    for _ in range(STEPS):
        gradients, hessians = _gauss_newton(objective, points)
        if objective.has_prior:
            gradients += objective.prior.prior_gradients(points) * prior_share(objective)
        steps = solve_damped(hessians + precisions, -gradients, damping)
        trials = objective.penalty.prox(points + steps, 0.0)
        trial_costs = totals(whole, trials)
        gains = trial_costs < costs
        points = np.where(gains[:, None], trials, points)
        costs = np.where(gains, trial_costs, costs)
        damping *= np.where(gains, 1 / DAMPING_FACTOR, DAMPING_FACTOR**2)[:, None, None]
    return points, costs


def _gauss_newton(objective: CurveObjective, points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """J'r and J'J at each point."""
    cost = objective.cost
    fitted = cost.fitted(points)
    slopes = cost.slopes(points, fitted)
    return apply(slopes, fitted - cost.target), slopes @ slopes.mT


def _one_for_each_basin(
    objective: CurveObjective, points: FloatArray, start: FloatArray
) -> FloatArray:
    """The first of each set of points that have the same curve.

    Without a prior they are twins or neighbours, and that nearest to the start stands for them.
    A prior can tell twins apart, so then the way between two points must be level as well.
    """
    cost = objective.cost
    fitted = cost.fitted(points)
    kept = []
    left = np.arange(len(points))
    while len(left):
        leader = left[0]
        tolerance = SAME_BASIN * norm(fitted[leader] - cost.target)
        is_same = norm(fitted[left] - fitted[leader]) <= tolerance
        is_same |= cost.are_alike(fitted[leader], fitted[left])
        if objective.has_prior:
            halfway = cost.fitted((points[left] + 2 * points[leader]) / 3)
            is_same &= norm(halfway - fitted[leader]) <= tolerance
        is_same[0] = True
        same = points[left[is_same]]
        kept.append(same[0 if objective.has_prior else nearest(same, start)])
        left = left[~is_same]
    return np.array(kept)
