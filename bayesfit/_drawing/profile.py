"""The profile likelihood of a group sd, or of a population's spread.

At each value of the sd, the likelihood is maximised over all the other parameters. So it peaks at
the MLE. Each such search is costly, so few are made, and the curve is interpolated between them in
the signed root of the deviance, which is nearly straight (Bates and Watts, 1988, section 6.1).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._inference.inference import Inference
from bayesfit._inference.multilevel import nodes, peaks
from bayesfit._inference.multilevel.point import Point, point_of
from bayesfit._inference.multilevel.population import population_of
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._multilevel.coordinates import Natural
from bayesfit._numeric import FloatArray
from bayesfit.optimize._ascent import ascend

FIRST_KNOTS = 7
"""Evenly spaced from 0, so that a second peak shows. The others go where the curve is high."""
MOST_KNOTS = 40
"""A peak that is a thousandth as wide as the window takes about this many."""
MOST_RISE = 0.2
"""Between neighbouring knots, as a share of the peak. The curve is then right to about 1% of it."""
MOST_AREA = 0.04
"""Under the curve between them, as a share of the picture. Two knots alike may hide a dip."""
LAST_GAIN = 1e-4
"""In the log likelihood. A search that has less than this to gain would not move the curve."""
PLATEAU = 3.0
"""A log or a logit beyond which the likelihood may be level. A second search starts within it."""

Height = Callable[[float, FloatArray], tuple[float, FloatArray]]
"""From an sd and a start for the other coordinates, to the best log likelihood and its place."""


def relative_profile(inference: Inference, j: int, x: FloatArray) -> FloatArray | None:
    """At the ascending values x of the parameter at j, as a share of its peak.

    None if the model has no likelihood to speak of, as when its columns separate all the rows.
    """
    from scipy.interpolate import PchipInterpolator

    is_mixed = inference.model.function.has_group_effects
    search = _mixed_search(inference, j) if is_mixed else _population_search(inference)
    if search is None:
        return None
    mle = float(inference.mle.value[0, j])
    knots, heights = _trace(*search, mle, x[-1])
    is_finite = np.isfinite(heights)
    if is_finite.sum() < 2:
        return None
    knots, heights = knots[is_finite], heights[is_finite]
    if not np.isfinite(mle):  # there is no peak, at which the signed root would level the curve
        curve = PchipInterpolator(knots, heights - heights.max(), extrapolate=False)
        return np.nan_to_num(np.exp(curve(x)))
    peak = knots[heights.argmax()]
    signed_root = np.sign(knots - peak) * np.sqrt(2 * (heights.max() - heights))
    curve = PchipInterpolator(knots, signed_root, extrapolate=False)
    return np.nan_to_num(np.exp(-(curve(x) ** 2) / 2))


def _trace(
    height: Height, start: FloatArray, mle: float, end: float
) -> tuple[FloatArray, FloatArray]:
    """Knots from 0 to the `end`, and their heights. Each search starts from the nearest knot's."""
    heights: dict[float, float] = {}
    places: dict[float, FloatArray] = {}

    def add(sd: float) -> None:
        nearest = min(places, key=lambda knot: abs(knot - sd), default=None)
        heights[sd], place = height(sd, start if nearest is None else places[nearest])
        if np.isfinite(heights[sd]):
            places[sd] = place

    first = np.linspace(0, end, FIRST_KNOTS)
    if np.isfinite(mle):
        first = np.union1d(first, [mle])
        first = first[np.argsort(abs(first - mle))]
    for sd in first:
        add(sd)
    while True:
        knots = np.array(sorted(heights))
        found = np.nan_to_num([heights[sd] for sd in knots], nan=-np.inf, neginf=-np.inf)
        relative = np.exp(found - found.max())
        rises = abs(np.diff(relative))
        areas = np.maximum(relative[:-1], relative[1:]) * np.diff(knots) / end
        excess = np.maximum(rises / MOST_RISE, areas / MOST_AREA) * (knots[:-1] < end)
        worst = excess.argmax()
        if len(knots) >= MOST_KNOTS or not excess[worst] > 1:
            return knots, found
        add(knots[worst : worst + 2].mean())


def _population_search(inference: Inference) -> tuple[Height, FloatArray]:
    """Over a conjugate population's mean. The spread is its last parameter."""
    model = inference.model.without_prior()
    function = population_of(model)

    def height(spread: float, start: FloatArray) -> tuple[float, FloatArray]:
        def log_likelihood(z: FloatArray) -> FloatArray:
            theta = model.transform.constrain(np.column_stack([z, np.zeros(len(z))]))
            theta[:, -1] = spread
            return function.log_likelihood(theta)

        surface = nodes.as_surface(log_likelihood)
        peak = ascend(surface, start, magnitude=function.magnitude, last_gain=LAST_GAIN)
        return peak.value, peak.point

    pooled = model.transform.unconstrain(np.append(function.pooled_mean(), 1.0)[None])
    return height, pooled[0, :-1]


def _mixed_search(inference: Inference, j: int) -> tuple[Height, FloatArray] | None:
    """Over a mixed model's coefficients, noise, correlations and other sds."""
    point = point_of(inference.mle)
    if point is None:
        problem = Problem.of(Inference(inference.model.without_prior(), None, inference.seed))
        if not problem.has_rows:
            return None
        point = Point(problem, *problem.trial(np.ones(1)))
    problem = point.problem
    start = np.hstack([point.gamma, problem.natural.of(point.spread)])[0]
    return partial(_mixed_height, problem, j - problem.function.n_coefficients), start


def _mixed_height(
    problem: Problem, position: int, sd: float, start: FloatArray
) -> tuple[float, FloatArray]:
    """With the sd at this `position` among the sds held, as a known one is."""
    function, count = problem.function, problem.coefficients.size
    holding = replace(function, known_sds={**function.known_sds, position: sd})
    coordinates = Natural(holding, problem.model.joint)
    covariance = slice(count, count + function.n_covariance)
    start = start.copy()
    start[count + position] = 0
    inside = start.copy()
    inside[covariance] = np.clip(start[covariance], -PLATEAU, PLATEAU)
    starts = np.unique([start, inside], axis=0)

    c = problem.coefficients.c(start[None, :count])
    marginal = problem.marginal.refined(c, coordinates.spread(start[None, count:]))
    surface = replace(problem, marginal=marginal).surface(coordinates)
    peak = peaks.highest([ascend(surface, own, count, last_gain=LAST_GAIN) for own in starts])
    return peak.value, peak.point
