"""The search for a posterior's other modes, where it need not be log-concave.

The MAP is the highest point, but a lower mode can be wider and hold most of the mass.
"""

from itertools import product

import numpy as np

from bayesfit._inference.posterior.targets import Target
from bayesfit._inference.search import where_data_is
from bayesfit._inference.starts import best_apart, mirror_images, prior_draws
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.normals import SAME_PLACE, Normals, fit_frames

MOST_CORNERS = 4
"""With so few coefficients, every choice of the prior's or the data's value is a start."""
PRIOR_DRAWS = 1024
"""Of all the parameters together, and of each alone with the rest held at a mode."""
MOST_STARTS = 16
"""Of each kind, from which a climb is made."""
HOPELESS = 30.0
"""In log density. A mirror image of a mode that is this much lower is no mode's likeness."""


def climb_to_modes(target: Target, known: Normals, rng: np.random.Generator) -> Normals:
    """The `known` modes fitted afresh, with those that other starts lead to. Heaviest first."""
    model = target.model
    found = climb_from(target, known)
    # With coefficients alone, the search for the MAP has tried enough of those starts if many.
    is_small = model.n_coefficients <= MOST_CORNERS and not model.is_log_concave
    if is_small or model.n_auxiliary or not model.function.is_log_concave:
        found = _with_starts(target, found, _between_prior_and_data(target, found.centres[0]))
    if not model.function.is_log_concave:
        found = _with_starts(target, found, _from_prior(target, found.centres[0], rng))
        found = _with_starts(target, found, _mirror_images(target, found))
    return found


def climb_from_swaps(target: Target, known: Normals) -> Normals:
    """For many parameters, only from the first mode with two of them exchanged or a sign changed.

    If those are the positions of two peaks, the climb exchanges their heights and widths too.
    """
    first = climb_from(target, known[:1])
    theta = target.parameters(first.centres[0])
    images = mirror_images(theta)
    images = images[np.count_nonzero(images != theta, axis=1) <= 2]
    points = target.coordinates(_with_fitting_noise(target.model, images))
    starts = points[np.argsort(-target.log_density(points))[: 4 * MOST_STARTS]]
    return _with_starts(target, first + known[1:], starts)


def climb_from(target: Target, known: Normals) -> Normals:
    """A climb that does not settle may have gone down the neck of a funnel, and is undone."""
    fitted = fit_frames(target.log_density, known.centres, known.factors)
    found = fitted.normals()[fitted.is_settled].usable() + known[~fitted.is_settled]
    return found.distinct() if len(found) else known


def _with_starts(target: Target, known: Normals, starts: FloatArray) -> Normals:
    """A climb that does not settle has found a plateau, which is for `follow_ridges` to judge."""
    starts = starts[np.isfinite(starts).all(axis=1)]
    if not len(starts):
        return known
    frames = np.repeat(known.factors[:1], len(starts), axis=0)
    fitted = fit_frames(target.log_density, starts, frames)
    return (known + fitted.normals()[fitted.is_settled].usable()).distinct()


def _between_prior_and_data(target: Target, mode: FloatArray) -> FloatArray:
    """Starts at the MLE, at the prior's centre, and at mixtures of the two.

    Unknown noise then takes both of its levels: small where the data decides, and large enough to
    excuse the misfit where the prior does.
    """
    model = target.model
    if model.regression is None:
        return model.starts()
    count = model.n_coefficients
    auxiliary = target.parameters(mode)[count:]
    objective = model.conditional(auxiliary)
    theta = np.append(objective.uncentre(where_data_is(model, objective)), auxiliary)
    corners = _corners(~model.coefficient_prior.uncovered)
    if model.is_log_concave:  # then only the noise can make a second mode
        corners = corners[[corners.sum(axis=1).argmin(), corners.sum(axis=1).argmax()]]
    return target.coordinates(at_prior_centre(model, theta, corners))


def at_prior_centre(model: Model, theta: FloatArray, moved: BoolArray | None = None) -> FloatArray:
    """A regression's parameters with the coefficients at their prior's centre, as a row.

    With `moved` there is a row for each of its own, and only the coefficients that it marks move.
    """
    count, prior = model.n_coefficients, model.coefficient_prior
    coordinates = model.conditional().cost.coordinates
    moved = ~prior.uncovered[None] if moved is None else moved
    z = coordinates.centre(np.where(moved, prior.centre(), theta[:count]))
    # A flat intercept keeps the fit at the columns' means as the slopes change.
    z = np.where(prior.uncovered, coordinates.centre(theta[:count]), z)
    auxiliary = np.tile(theta[count:], (len(z), 1))
    return _with_fitting_noise(model, np.column_stack([coordinates.uncentre(z), auxiliary]))


def _corners(has_prior: BoolArray) -> BoolArray:
    """As rows, the choices of the coefficients that go to their prior's centre."""
    count = int(has_prior.sum())
    if count <= MOST_CORNERS:
        choices = np.array(list(product([False, True], repeat=count)), bool)
    else:
        none_or_one = np.eye(count + 1, count, dtype=bool)
        choices = np.vstack([none_or_one, ~none_or_one])
    corners = np.zeros((len(choices), len(has_prior)), bool)
    corners[:, has_prior] = choices
    return corners


def _with_fitting_noise(model: Model, theta: FloatArray) -> FloatArray:
    """Any unknown noise variance becomes the one that suits each row's coefficients."""
    if model.noise is None:
        return theta
    cost = model.conditional().cost
    rss = 2 * cost.many(cost.coordinates.centre(theta[:, :-1]))[0]
    variances = 1 / model.noise.mean_precision(rss)
    return np.column_stack([theta[:, :-1], model.noise.as_parameter(variances)])


def _from_prior(target: Target, mode: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The best of many draws from the prior, and the peaks along each parameter's prior range.

    Those scans find the aliases of a frequency, which differ from the mode in that alone.
    """
    model = target.model
    at_mode = target.parameters(mode)
    draws = prior_draws(model.joint, at_mode, rng, PRIOR_DRAWS)
    varied = np.flatnonzero(np.ptp(draws, axis=0) > 0)
    if not len(varied):
        return np.zeros((0, len(mode)))
    points = target.coordinates(_with_fitting_noise(model, draws))
    starts = [points[best_apart(draws, -target.log_density(points), MOST_STARTS)]]
    for j in varied[varied < model.parameters.size - (model.noise is not None)]:
        scan = np.tile(at_mode, (PRIOR_DRAWS, 1))
        scan[:, j] = np.sort(draws[:, j])
        points = target.coordinates(_with_fitting_noise(model, scan))
        values = target.log_density(points)
        beside = np.pad(values, 1, constant_values=np.inf)
        is_peak = (values > beside[:-2]) & (values > beside[2:])
        starts.append(_highest(points[is_peak], values[is_peak]))
    return np.vstack(starts)


def _highest(points: FloatArray, values: FloatArray) -> FloatArray:
    return points[np.argsort(-values)[:MOST_STARTS]]


def _mirror_images(target: Target, modes: Normals) -> FloatArray:
    """The modes with some signs changed or some parameters swapped, where the density is high."""
    theta = target.parameters(modes.centres[:MOST_STARTS])
    points = target.coordinates(np.vstack([mirror_images(own) for own in theta]))
    points = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
    points = points[modes.squared_distances(points).min(axis=0) > SAME_PLACE**2]
    if not len(points):
        return points
    values = target.log_density(points)
    is_high = values > modes.heights.max() - HOPELESS
    return points[is_high][np.argsort(-values[is_high])[: 4 * MOST_STARTS]]
