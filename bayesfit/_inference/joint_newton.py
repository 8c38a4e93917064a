"""The mode of a built-in family's coefficients and auxiliary parameters, by Newton's method on all.

That takes about as many steps as the coefficients alone would. It serves where the mode is an
ordinary peak, or lies at one of the family's `limits`, such as a dispersion of 0. Anything else,
such as an exact fit, is declined, and `nested_search.py` then finds out what it is.

The likelihood of Student's t is unbounded if the df is free: with few enough, a curve through some
of the rows outweighs all the others as the scale vanishes (Fernández and Steel, 1999). Its estimate
is therefore the highest peak, as is usual.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.guesses import some_rows
from bayesfit._functions.results import Estimate, Flag, without_held
from bayesfit._functions.row_cost import auxiliary_guess
from bayesfit._inference.coefficients import find_coefficients
from bayesfit._inference.elemental import elemental_starts
from bayesfit._inference.maxima import SMALL_STEP, surface_of
from bayesfit._inference.modes import DIP, OtherModes, other_modes, with_other_modes
from bayesfit._inference.report import Descent, covariance_steps, report
from bayesfit._inference.search import search, where_data_is
from bayesfit._inference.starts import users_point
from bayesfit._inference.task import Task
from bayesfit._model.joint_objective import JointObjective
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import Newton, Result, Step, minimize

MOST_COEFFICIENTS = 1500
"""With more, the nested search is quicker, since it needs no Hessian of them all."""
MOST_STEPS = 200
"""A peak takes about ten, and separated rows take one for each factor of e that they gain."""
AT_LIMIT = 200.0
"""A log that stands for an edge of the range. The density there is the limit's to all digits."""
NEAR_LIMIT = 1e-7
"""In log density. A climb that is this little short of the best fit at a limit is bound for it."""
ROUND_OFF = 1e-11
"""What each row adds to that."""
TOWARDS_LIMIT = 3.0
"""In a log. That fit is made only once a climb has gone so far its way."""
BESIDE_LIMIT = 8.0
"""In a log, from the usual start towards a limit. The slope there has the sign of the limit's."""
FARTHEST = 70.0
"""From its start, in a log. A scale that has shrunk so far is lost in the round-off of y."""
FAR = 15.0
"""After a move of this length, a peak is checked for being one of round-off."""
WAY_POINTS = 6
"""At which the way from a start to a known peak is checked for a valley."""
LEAST_INFORMATION = 1e-4
"""About a log, at an ordinary peak. With less, its standard error would be over 100."""
AMPLE_INFORMATION = 100.0
"""With more, a log is known to 10%, and a limit is far below the peak."""
LEAST_EIGENVALUE = 1e-7
"""Of the information, scaled by its typical diagonal. Less calls for a look at the rows."""


@dataclass(frozen=True, eq=False)
class Peak:
    """Where a climb ended."""

    model: Model
    objective: JointObjective
    run: Result

    @property
    def log_density(self) -> float:
        """Less a constant."""
        return -self.run.cost / self.objective.conditional.weight

    @property
    def z(self) -> FloatArray:
        return self.objective.z(self.run.x)

    @cached_property
    def information(self) -> FloatArray:
        return self.objective.exact_hessian(self.run.x) / self.objective.conditional.weight

    @cached_property
    def scale(self) -> FloatArray:
        """About 1 / se for each coordinate, as it would be if no row were separated."""
        curvature = self.objective.curvature(self.run.x) / self.objective.conditional.weight
        count = self.objective.count
        curvature[count:] = np.fmax(np.diagonal(self.information)[count:], LEAST_INFORMATION)
        return np.sqrt(np.where(curvature > 0, curvature, 1))

    @cached_property
    def is_ordinary(self) -> bool:
        """Whether the free auxiliary parameters have a peak, and have not merely levelled off."""
        if not self.run.converged or not np.isfinite(self.information).all():
            return False
        own = self.information[self.objective.count :, self.objective.count :]
        return bool(np.linalg.eigvalsh(own).min(initial=np.inf) > LEAST_INFORMATION)

    @cached_property
    def n_level(self) -> int:
        """How many directions are level, as some are under collinearity or separation."""
        scaled = np.nan_to_num(self.information / self.scale / self.scale[:, None])
        return int(np.count_nonzero(np.linalg.eigvalsh(scaled) < LEAST_EIGENVALUE))

    def error_steps(self, lost: int) -> FloatArray:
        """By the delta method. `lost` directions are not identified, and a held value has none."""
        objective, x, count = self.objective, self.run.x, self.objective.count
        steps = covariance_steps(self.information, self.scale, lost)
        ahead = objective.auxiliary_values(x + SMALL_STEP * steps)
        behind = objective.auxiliary_values(x - SMALL_STEP * steps)
        of_coefficients = objective.conditional.uncentre_steps(steps[:, :count])
        return without_held(np.hstack([of_coefficients, (ahead - behind) / (2 * SMALL_STEP)]))


def applies(model: Model) -> bool:
    """Differences cannot cross a kink in the prior of an auxiliary parameter."""
    if not model.has_joint_objective or model.n_coefficients > MOST_COEFFICIENTS:
        return False
    return not model.joint.l1_weights()[model.n_coefficients :].any()


def mode(task: Task) -> Estimate | None:
    peaks = find_peaks(task.model, task.seed)
    return estimate_among(task, peaks) if peaks else None


def estimate_among(task: Task, peaks: list[Peak]) -> Estimate:
    """That of the first, with a note if another is a rival."""
    model = task.model
    estimate = _estimate_at(task, peaks[0])
    if len(peaks) == 1 or not np.isfinite(estimate.value[0, : model.n_coefficients]).all():
        return estimate

    def costs(points: FloatArray) -> FloatArray:
        return -model.log_density(points, jacobian=False)

    others = other_modes(costs, peaks[0].z, [peak.z for peak in peaks[1:]], None, DIP)
    return with_other_modes(model, estimate, others.map(model.transform.constrain))


def _estimate_at(task: Task, peak: Peak) -> Estimate:
    """With the notes on the coefficients, which any solver of the user's finds again."""
    model, count = task.model, task.model.n_coefficients
    auxiliary = model.transform.constrain(peak.z)[count:]
    steps = [step._replace(x=_coefficients(peak, step.x)) for step in peak.run.steps]
    run = replace(peak.run, x=peak.run.x[:count], steps=steps)
    is_plain = task.solver is None and peak.objective.penalty is None and not peak.n_level
    if is_plain or not count:
        descent = Descent(model.conditional(auxiliary), run)
    else:
        descent = find_coefficients(task, auxiliary, found=(run, OtherModes()))
    estimate = report(model, descent, auxiliary)
    if model.joint.is_flat and descent.n_unidentified < len(peak.run.x):
        estimate = estimate.with_steps(peak.error_steps(descent.n_unidentified))
    return _with_limits(model, estimate, peak)


def _coefficients(peak: Peak, x: FloatArray | None) -> FloatArray:
    """An iterate as the history shows it."""
    if x is None:
        return x  # type: ignore[return-value]
    return peak.objective.conditional.uncentre(x[: peak.objective.count])


def _with_limits(model: Model, estimate: Estimate, peak: Peak) -> Estimate:
    is_held = np.zeros(model.parameters.size, bool)
    is_held[model.n_coefficients :] = abs(peak.objective.held) == AT_LIMIT
    if not is_held.any():
        return estimate
    names = model.names(is_held)
    value = estimate.value.copy()
    value[0, is_held] = [_function(model).family.limits[str(name)] for name in names]
    flag = limit_flag(names, value[0, is_held])
    return replace(estimate, value=value, flags=(*estimate.flags, flag))


def limit_flag(names: Sequence[object], values: FloatArray) -> Flag:
    """For the parameters whose estimates are these limits of their family."""
    message = (
        f"The fit goes on improving as {listing(names)} nears the edge of its range, so the "
        "estimate is that edge. The rows vary no more than a simpler model allows. Under the "
        "default prior, the MAP stays inside the range."
    )
    return Flag("boundary", message, warn=not np.isfinite(values).all())


def _function(model: Model) -> Generalised:
    assert model.generalised is not None
    return model.generalised


# The search


def find_peaks(model: Model, seed: int, *, jacobian: bool = False) -> list[Peak]:
    """The ends of all the climbs, the highest first. There are none if the route declines."""
    if not model.function.n[0]:
        return []
    climber = _Climber(model, seed, jacobian)
    ends = climber.ends()
    peaks = [peak for peak in ends if peak is not None]
    has_spikes = not model.function.is_log_concave
    if not peaks or (len(peaks) < len(ends) and not has_spikes):
        return []
    if not model.coefficient_prior.is_log_concave:
        peaks += climber.from_other_modes(max(peaks, key=lambda peak: peak.log_density))
    peaks += climber.rival_at_limit(peaks[0])
    return sorted(peaks, key=lambda peak: -peak.log_density)


def peaks_along(models: Sequence[Model]) -> list[FloatArray | None]:
    """The modes of models that differ a little from each to the next, or None where it declines.

    Each climb starts where the last one ended. That can keep to a mode which another has overtaken,
    so the search is made afresh at the far end, and followed back for as long as it is higher.
    """

    def peak_of(model: Model, near: Peak | None) -> Peak | None:
        found = None if near is None else _Climber(model, 0, False).follow(near)
        return found or next(iter(find_peaks(model, 0)), None)

    peaks: list[Peak | None] = []
    for model in models:
        peaks.append(peak_of(model, peaks[-1] if peaks else None))
    other = None
    for j in reversed(range(len(models))):
        known, other = peaks[j], peak_of(models[j], other)
        if other is None or (known is not None and other.log_density < known.log_density + DIP):
            break
        peaks[j] = other
    return [None if own is None else own.model.transform.constrain(own.z) for own in peaks]


def far_end(model: Model, seed: int) -> Peak:
    """Where a climb ends, even if that is far along a direction that gains for ever."""
    climber = _Climber(model, seed, jacobian=False)
    return climber.newton(climber.objective, climber.usual_start)


@dataclass(frozen=True, eq=False)
class _Climber:
    model: Model
    seed: int
    jacobian: bool

    @cached_property
    def objective(self) -> JointObjective:
        return self.model.joint_objective(jacobian=self.jacobian)

    def _with_guess(self, coefficients: FloatArray) -> FloatArray:
        """The point z of these coefficients and of auxiliary parameters that suit them."""
        cost = _function(self.model).cost(self.model.can_centre)
        block = some_rows(cost.rows)
        guess = auxiliary_guess(
            cost.predictor.family, block, cost.predictor.eta(coefficients, block)[0]
        )
        return np.append(coefficients, self.objective.auxiliary.coordinates(guess))

    @cached_property
    def usual_start(self) -> FloatArray:
        return self._with_guess(self.model.conditional().start)

    def ends(self) -> list[Peak | None]:
        """Under a prior there can be a mode where the data decides, and one where all is noise."""
        model, function = self.model, _function(self.model)
        ends = [self.climb_from(self.usual_start)]
        users = users_point(model)
        if users is not None:  # an absurd start is no reason to decline
            ends += filter(None, [self.climb_from(users)])
        if model.coefficient_prior.terms and not function.family.has_cut_points:
            of_data = self._with_guess(where_data_is(model, model.conditional()))
            if ends[0] is None or not self._leads_up_to(of_data, ends[0]):
                ends.append(self.climb_from(of_data))
        if not function.is_log_concave:
            starts = elemental_starts(function.cost(model.can_centre), self.seed)
            ends += [self.climb_from(self._with_guess(start)) for start in starts]
        return ends

    def _leads_up_to(self, z: FloatArray, peak: Peak) -> bool:
        """Whether the straight way from z to a peak is all uphill."""
        heights = self.model.log_density(np.linspace(z, peak.z, WAY_POINTS), jacobian=self.jacobian)
        return bool(np.all(np.diff(heights) > -DIP))

    def from_other_modes(self, peak: Peak) -> list[Peak]:
        """A heavy-tailed prior gives the coefficients several, at the same auxiliary parameters."""
        model, (coefficients, rest) = self.model, np.split(peak.z, [self.model.n_coefficients])
        objective = model.conditional(self.objective.auxiliary.values(rest))
        run, others = search(model, objective, self.seed, coefficients)
        points = [run.x, *others.points] if len(others.points) else []
        ends = (self.climb_from(np.append(point, rest)) for point in points)
        return [end for end in ends if end is not None]

    # A limit, such as a dispersion of 0

    @cached_property
    def _limits(self) -> FloatArray:
        """The sign of the way to each coordinate's limit, or 0 if no mode can be at one."""
        model, count = self.model, self.model.n_coefficients
        limits = _function(model).family.limits
        signs = np.zeros(model.n_auxiliary)
        for j, name in enumerate(map(str, model.parameters.names[count:])):
            if name in limits and not self.jacobian and self._prior_allows(count + j, limits[name]):
                signs[j] = 1 if limits[name] else -1
        return signs

    def _prior_allows(self, position: int, value: float) -> bool:
        prior = self.model.joint.marginal(position)
        if prior is None:
            return True
        return (
            not prior.is_stated_on_root and np.isfinite(prior.logpdf(np.full((1, 1), value)))[0, 0]
        )

    @cached_property
    def at_limit(self) -> Peak | None:
        """The best fit there, if there is such a limit."""
        is_held: BoolArray = self._limits != 0
        if not is_held.any():
            return None
        held = AT_LIMIT * self._limits
        objective = replace(self.objective, held=held, free=np.flatnonzero(~is_held))
        peak = self.newton(objective, self.usual_start)
        is_level = abs(self._fall_from(peak, 0.0)) < DIP  # as it is if every count is 0
        return peak if self._is_sound(peak, self.usual_start) and not is_level else None

    def _fall_from(self, limit: Peak, short_by: float) -> float:
        """In log density, on the way in from a limit, to so far short of the usual start."""
        count = self.model.n_coefficients
        inside = self.usual_start[count:] + short_by * self._limits
        moved = np.append(limit.z[:count], np.where(self._limits, inside, limit.z[count:]))
        here, beside = self.model.log_density(np.array([limit.z, moved]), jacobian=False)
        return float(here - beside)

    def rival_at_limit(self, peak: Peak) -> list[Peak]:
        """The best fit at a limit if that is a peak too, and this one is vague enough to yield."""
        if peak.objective.held.any() or not self._limits.any():
            return []
        information = np.diagonal(peak.information)[self.model.n_coefficients :]
        if information[self._limits != 0].min() > AMPLE_INFORMATION or self.at_limit is None:
            return []
        return [self.at_limit] if self._fall_from(self.at_limit, BESIDE_LIMIT) >= 0 else []

    def follow(self, near: Peak) -> Peak | None:
        """From the peak of a model like this one, unless that is at a limit, where all is level."""
        return None if near.objective.held.any() else self.climb_from(near.z)

    def climb_from(self, z: FloatArray) -> Peak | None:
        """An ordinary peak, or the best fit at a limit if the climb is bound for that, or None."""
        count, weight = self.model.n_coefficients, self.objective.conditional.weight
        near = NEAR_LIMIT * weight + ROUND_OFF

        def is_at_limit(cost: float, slack: float) -> bool:
            return (
                self.at_limit is not None and -slack < cost - self.at_limit.run.cost < near + slack
            )

        def is_bound_for_limit(step: Step) -> bool:
            has_set_out = (step.x - z)[count:] @ self._limits > TOWARDS_LIMIT
            return bool(has_set_out and is_at_limit(step.cost, 0.0))

        peak = self.newton(self.objective, z, is_bound_for_limit)
        if self._is_sound(peak, z):
            return peak
        return self.at_limit if is_at_limit(peak.run.cost, near) else None

    def newton(
        self,
        objective: JointObjective,
        z: FloatArray,
        is_done: Callable[[Step], bool] | None = None,
    ) -> Peak:
        start = objective.x(z)

        def is_futile(step: Step) -> bool:
            has_run_off = abs(step.x - start)[objective.count :].max(initial=0) > FARTHEST
            return has_run_off or (is_done is not None and is_done(step))

        solver = Newton(max_iter=MOST_STEPS, callback=is_futile)
        run = minimize(objective, start, penalty=objective.penalty, solver=solver, seed=self.seed)
        return Peak(self.model, objective, run)

    def _is_sound(self, peak: Peak, start: FloatArray) -> bool:
        """Whether it is an ordinary peak, and not one that round-off makes in an exact fit."""
        if not peak.is_ordinary:
            return False
        moves = (peak.run.x - peak.objective.x(start))[peak.objective.count :]
        if abs(moves).max(initial=0) < FAR:
            return True
        return not surface_of(self.model, lambda z: self.model.log_density).is_unresolved(peak.z)
