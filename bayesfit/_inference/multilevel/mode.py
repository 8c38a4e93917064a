"""The MLE or the MAP of a mixed model, with the effects integrated out."""

from dataclasses import replace

import numpy as np
import scipy

from bayesfit._errors import listing
from bayesfit._functions.results import Diagnostic, Flag
from bayesfit._inference.joint_newton import limit_flag
from bayesfit._inference.multilevel import categories, expansion, peaks
from bayesfit._inference.multilevel.peaks import Mode
from bayesfit._inference.multilevel.point import MixedEstimate, Point
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.tails import one_sided_levels
from bayesfit._inference.task import Task
from bayesfit._multilevel.coordinates import Coordinates, Entries
from bayesfit._multilevel.function import Marginal
from bayesfit._multilevel.given import Given
from bayesfit._numeric import BoolArray, FloatArray, norm, triangle
from bayesfit.optimize._ascent import ROUND_OFF, Peak, ascend

MOST_STARTS = 3
"""Of the scan's peaks. A likelihood can have one at an sd of zero and another inside."""
MOST_REFINEMENTS = 3
"""Times that a finer quadrature moves the mode so far that it calls for a finer one again."""
NEGLIGIBLE_SHIFT = 0.1
"""In standard errors. It adds 0.5% to an estimate's error, and takes several searches to remove."""
NEARLY_ZERO = 0.03
"""In its own sds. An entry of Lambda that is this close to zero is tried at zero."""
RUNAWAY = 30.0
"""The sd of a log or a logit beyond which a search is on its way to infinity."""
RUNAWAY_IF_STALLED = 5.0
"""The same for one that stalls, as it does where no rule can follow the rows' steep likelihood."""


def mode(task: Task) -> MixedEstimate:
    problem = Problem.of(task)
    if categories.has_empty(problem):
        return categories.mode(problem, lambda model: mode(Task(model, None, task.seed)))
    missing = _without_mode(problem)
    if missing is not None:
        return missing

    expanded = expansion.for_search(problem, task.seed)
    if expanded is None:
        return _estimate(*_search(problem))
    return expansion.estimate_of(problem, _estimate(*_search(expanded), is_expanded=True))


def _search(problem: Problem) -> tuple[Problem, Coordinates, Mode]:
    """The mode, after the problem with a quadrature that is accurate there, and its coordinates."""
    is_flat = problem.has_flat_covariance
    starts = problem.starts[:MOST_STARTS]
    coordinates: Coordinates = problem.natural
    if is_flat:
        coordinates = Entries(problem.function, problem.model.joint, scale=starts[0] / 2)
    gamma, spread = problem.trial(starts)
    points = np.hstack([gamma, coordinates.of(spread)])
    screen = problem.marginal.screen()
    if screen is None:
        problem = _refined(problem, coordinates, points[0])
    peak = peaks.highest([_climb(problem, coordinates, start) for start in points])
    if screen is None:
        problem, peak = _climb_while_refining(problem, coordinates, peak)
    elif _needs_refining(problem, screen, coordinates, peak):
        is_level = np.diagonal(peak.information) < peaks.LEAST_INFORMATION  # as beside a bound
        start = np.where(is_level, points[0], peak.point)
        problem = _refined(problem, coordinates, start)
        peak = _climb(problem, coordinates, start)
        problem, peak = _climb_while_refining(problem, coordinates, peak)

    found = _onto_bounds(problem, coordinates, peak)
    if is_flat:
        found = _with_zeros(problem, coordinates, found)
    return problem, coordinates, found


def _refined(problem: Problem, coordinates: Coordinates, at: FloatArray) -> Problem:
    """The same object, if its likelihood is accurate at that point."""
    point = _point(problem, coordinates, at)
    finer = problem.marginal.refined(point.c, point.spread)
    return problem if finer is problem.marginal else replace(problem, marginal=finer)


def _climb_while_refining(
    problem: Problem, coordinates: Coordinates, peak: Peak
) -> tuple[Problem, Peak]:
    for _ in range(MOST_REFINEMENTS):
        finer = _refined(problem, coordinates, peak.point)
        if finer is problem:
            break
        problem = finer
        peak = _climb(problem, coordinates, peak.point)
    return problem, peak


def _needs_refining(
    problem: Problem, screen: Marginal, coordinates: Coordinates, peak: Peak
) -> bool:
    if _runs_away(problem, _point(problem, coordinates, peak.point), peak).any():
        return False
    return _shift(problem, screen, coordinates, peak) > NEGLIGIBLE_SHIFT


def _shift(problem: Problem, screen: Marginal, coordinates: Coordinates, peak: Peak) -> float:
    """In standard errors, the Newton step that the difference of the two likelihoods calls for.

    Its slope in an sd is taken over a whole standard error, since at an sd of 0 every slope is 0.
    """
    count = problem.coefficients.size
    information = np.nan_to_num(peak.information)
    widths = np.maximum(np.diagonal(information)[count:], 1) ** -0.5
    steps = np.hstack([np.zeros((len(widths), count)), np.diag(widths)])
    points = np.vstack([peak.point, peak.point + steps])
    rough = problem.surface(coordinates)
    finer = replace(problem, marginal=screen).surface(coordinates)
    (rough_gradient,) = rough(points[:1], True)[1]
    values, gradients = finer(points, True)
    errors = values - rough(points, False)[0]
    slopes = np.append(gradients[0] - rough_gradient, (errors[1:] - errors[0]) / widths)
    curvatures, directions = np.linalg.eigh(information)
    return float(norm(slopes @ directions / np.maximum(curvatures, peaks.LEAST_INFORMATION) ** 0.5))


def _point(problem: Problem, coordinates: Coordinates, point: FloatArray) -> Point:
    gamma, z = np.hsplit(point[None], [problem.coefficients.size])
    return Point(problem, gamma, coordinates.spread(z))


def _climb(problem: Problem, coordinates: Coordinates, start: FloatArray) -> Peak:
    count = problem.coefficients.size
    penalty = problem.coefficients.penalty(len(start) - count)
    return ascend(problem.surface(coordinates), start, count, penalty)


def _with_zeros(problem: Problem, coordinates: Coordinates, found: Mode) -> Mode:
    """Make exactly zero the entries of Lambda that are so at the peak, but for round-off."""
    peak = found.peak
    free = found.free.copy()
    own = problem.coefficients.size + np.arange(problem.function.n_covariance)
    distances = abs(peak.point[own]) * np.sqrt(abs(np.diagonal(peak.information)[own]))
    point = peak.point
    surface = problem.surface(coordinates)
    for j in own[distances < NEARLY_ZERO]:
        trial = np.where(np.arange(len(point)) == j, 0, point)
        here, there = surface(np.array([peak.point, trial]), False)[0]
        if there >= here - peaks.TIE - ROUND_OFF * abs(here):
            point = trial
            free[j] = False
    kept = free[found.free]
    return Mode(peak._replace(point=point, information=peak.information[kept][:, kept]), free)


def _onto_bounds(problem: Problem, coordinates: Coordinates, peak: Peak) -> Mode:
    """Try the family's limits, and the bounds of the sds and correlations if they have a prior."""
    count = problem.coefficients.size
    ends = [(j, 1 if limit > 0 else -1) for j, limit in problem.limits.items()]
    if not problem.has_flat_covariance:
        ends += problem.natural.open_ends()
    if not ends:
        return Mode(peak, np.ones(len(peak.point), bool))
    ends = [(count + j, sign) for j, sign in ends]
    penalty = problem.coefficients.penalty(len(peak.point) - count)
    return peaks.onto_bounds(problem.surface(coordinates), peak, ends, count, penalty)


# What is reported


def _estimate(
    problem: Problem, coordinates: Coordinates, found: Mode, is_expanded: bool = False
) -> MixedEstimate:
    """If the model `is_expanded`, its cut points are reported less its intercept."""
    function, coefficients = problem.function, problem.coefficients
    point = _point(problem, coordinates, found.peak.point)

    def report(points: FloatArray) -> FloatArray:
        gamma, z = np.hsplit(points, [coefficients.size])
        moves = gamma @ coefficients.basis.T
        others = coordinates.reported(z)
        if is_expanded:
            intercept = coefficients.centre[0] + moves[:, :1]
            others = expansion.lowered(others, intercept, problem.auxiliary.size)
        return np.hstack([moves, others])

    solution = report(found.peak.point[None])[0]
    solution[: function.n_coefficients] = point.beta[0]
    steps, is_unknown = peaks.error_steps(found, report, coefficients.size)
    if problem.linear is not None:  # the expected information has no cross terms, as in lme4
        given = Given.of(problem.linear.elimination, coefficients, point.spread)
        of_coefficients = (coefficients.basis @ given.covariance_root[0]).T
        of_others = triangle(steps[:, function.n_coefficients :])
        steps = scipy.linalg.block_diag(of_coefficients, of_others)
    errors = norm(steps, axis=0)
    is_on_edge = _put_on_edges(problem, found, solution)
    is_at_limit = _at_limits(problem, found)
    errors[is_on_edge | is_at_limit] = np.nan
    is_unknown &= ~(is_on_edge | is_at_limit | _is_separated(problem))

    value = np.where(is_unknown, np.nan, solution)
    diagnostic, flags = peaks.diagnostic_and_flags(found.peak, problem.marginal.method)
    flags += _edge_flags(problem, is_on_edge, value) + _unknown_flags(problem, is_unknown)
    flags += _mark_limits(problem, is_at_limit, value) + _mark_coefficients(problem, value)
    runs_away = _runs_away(problem, point, found.peak)
    if runs_away.any():
        return _infinite_sds(problem, runs_away)
    estimate = MixedEstimate(
        value[None],
        flags=flags,
        diagnostic=diagnostic,
        solution=solution[None],
        spaces=problem.spaces,
        log_likelihood=lambda: point.log_likelihood,
        steps=np.where(np.isnan(errors), np.nan, steps)[None],
        point=point,
    )
    return replace(estimate, se=np.where(np.isfinite(value), errors, np.nan)[None])


def _put_on_edges(problem: Problem, found: Mode, values: FloatArray) -> BoolArray:
    """Mark the sds and correlations that are on a bound, and put them exactly there.

    A singular matrix of three or more effects may have no entry on a bound. All of it is marked.
    """
    function = problem.function
    first = function.n_coefficients
    is_fixed = ~found.free[problem.coefficients.size :][: function.n_covariance]
    is_on_edge = np.zeros(len(values), bool)
    if not problem.has_flat_covariance:
        z = found.peak.point[problem.coefficients.size :]
        for j in np.flatnonzero(is_fixed):
            support = problem.natural.supports[j]
            is_on_edge[first + j] = True
            is_partial = j >= function.n_sds and any(
                j - function.n_sds in block.correlations[len(block.sds) - 1 :]
                for block in function.blocks
            )
            if not is_partial:
                values[first + j] = support.lower if z[j] < 0 else support.upper
        return is_on_edge
    for block in function.blocks:
        sds = first + block.sds
        correlations = first + function.n_sds + block.correlations
        if is_fixed[block.sds].any():
            is_on_edge[sds] = values[sds] == 0
            is_on_edge[correlations] = True
            if len(correlations) == 1:
                values[correlations] = np.sign(values[correlations])
    return is_on_edge


def _at_limits(problem: Problem, found: Mode) -> BoolArray:
    """Marks the auxiliary parameters that are at a limit of the family."""
    function = problem.function
    is_at_limit = np.zeros(function.parameters.size, bool)
    for j in problem.limits:
        is_at_limit[function.n_coefficients + j] = not found.free[problem.coefficients.size + j]
    return is_at_limit


def _mark_limits(problem: Problem, is_at_limit: BoolArray, value: FloatArray) -> tuple[Flag, ...]:
    """Put them exactly there, and say why."""
    if not is_at_limit.any():
        return ()
    positions = np.flatnonzero(is_at_limit) - problem.function.n_coefficients
    value[is_at_limit] = [problem.limits[j] for j in positions.tolist()]
    return (limit_flag(problem.model.names(is_at_limit), value[is_at_limit]),)


def _edge_flags(problem: Problem, is_on_edge: BoolArray, value: FloatArray) -> tuple[Flag, ...]:
    if not is_on_edge.any():
        return ()
    names = listing(problem.model.names(is_on_edge))
    if problem.model.prior.is_flat:
        message = (
            f"The MLE is singular in {names}: the groups vary no more than chance would make them, "
            "at least in one direction. That is common with few groups, and no sign that the true "
            "sd is zero. Under the default prior the MAP stays inside the range."
        )
    else:
        message = f"The MAP of {names} is on the edge of its range, which its prior allows."
    return (Flag("boundary", message),)


def _unknown_flags(problem: Problem, is_unknown: BoolArray) -> tuple[Flag, ...]:
    if not is_unknown.any():
        return ()
    message = (
        f"The data cannot tell the values of {listing(problem.model.names(is_unknown))} apart, as "
        "when two factors group the rows alike, or a column is constant within each group."
    )
    return (Flag("rank_deficient", message, warn=True),)


def _is_separated(problem: Problem) -> BoolArray:
    """Marks the coefficients and cut points to which separation leaves no finite value."""
    function, plain = problem.function, problem.plain
    if plain is None or not plain.has_flag("separation"):
        return np.zeros(function.parameters.size, bool)
    of_coefficients, of_auxiliary = np.split(
        ~np.isfinite(plain.value[0]), [function.n_coefficients]
    )
    of_covariance = np.zeros(function.n_covariance, bool)
    return np.concatenate([of_coefficients, of_covariance, of_auxiliary & problem.has_cut_points])


def _mark_coefficients(problem: Problem, value: FloatArray) -> tuple[Flag, ...]:
    """Give the coefficients that diverge or are not identified their values, with the reason."""
    count = problem.function.n_coefficients
    plain = problem.plain
    if plain is not None and plain.has_flag("separation"):
        is_lost = _is_separated(problem)
        of_plain = np.insert(plain.value[0], count, np.zeros(problem.function.n_covariance))
        value[is_lost] = of_plain[is_lost]
        return tuple(flag for flag in plain.flags if flag.coefficients is not None)
    is_unknown = problem.coefficients.space.unknown((1, count))[0]
    if not is_unknown.any():
        return ()
    value[:count][is_unknown] = np.nan
    positions = np.flatnonzero(is_unknown)
    names = listing(problem.function.names[j] for j in positions)
    message = f"The estimate of {names} is not identified: columns are collinear."
    return (Flag("rank_deficient", message, warn=True, coefficients=positions),)


# Where there is no mode


def _without_mode(problem: Problem) -> MixedEstimate | None:
    """If the columns separate all the rows, or if each level of a factor has one outcome only."""
    function = problem.function
    if problem.generalised is None:
        return None
    if problem.plain is not None and problem.plain.has_flag("separation") and not problem.has_rows:
        value = np.full(function.parameters.size, np.nan)
        flags = _mark_coefficients(problem, value)
        return _undefined(value, flags)
    is_flat = problem.model.joint.uncovered[function.n_coefficients :][: function.n_sds]
    one_sided, levels = one_sided_levels(problem)
    runs_away = (
        (one_sided == levels) & is_flat & ~np.isin(range(len(levels)), [*function.known_sds])
    )
    return _infinite_sds(problem, runs_away) if runs_away.any() else None


def _runs_away(problem: Problem, point: Point, peak: Peak) -> BoolArray:
    """Marks the flat sds that the search has carried beyond any that data could call for."""
    function = problem.function
    if problem.generalised is None or not problem.generalised.family.discrete:
        return np.zeros(function.n_sds, bool)
    is_flat = problem.model.joint.uncovered[function.n_coefficients :][: function.n_sds]
    limit = RUNAWAY if peak.status == "converged" else RUNAWAY_IF_STALLED
    is_large = np.zeros(function.n_sds, bool)
    for block in function.blocks:
        own = point.spread.lambdas[block.factor][0, block.terms, block.terms]
        is_large[block.sds] |= abs(own).max() > limit
    return is_large & is_flat


def _infinite_sds(problem: Problem, runs_away: BoolArray) -> MixedEstimate:
    function = problem.function
    value = np.full(function.parameters.size, np.nan)
    value[function.n_coefficients + np.flatnonzero(runs_away)] = np.inf
    message = (
        f"Within each group the outcomes can be fitted perfectly, so the likelihood rises for ever "
        f"with {listing(problem.model.names(np.isinf(value)))}, and nothing else is identified. A "
        "proper prior on it, such as the default, gives a finite MAP."
    )
    flags = (Flag("separation", message, warn=True),)
    return _undefined(value, flags)


def _undefined(value: FloatArray, flags: tuple[Flag, ...]) -> MixedEstimate:
    diagnostic = Diagnostic("none", "undefined")
    unknown = np.full(1, np.nan)
    return MixedEstimate(
        value[None], flags=flags, diagnostic=diagnostic, log_likelihood=lambda: unknown
    )
