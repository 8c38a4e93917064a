"""The peak of a log density of a few unbounded coordinates, of which only values are known.

Each round measures the coordinates' widths, and takes Newton steps in those units, with
derivatives by differences. A log or a logit moves only so far in a round. So where the peak is on
a bound, the climb stops as soon as the density is level, before round-off spoils it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from bayesfit import _differences
from bayesfit._differences import FIVE_POINTS, STEP, LogDensity
from bayesfit._errors import ModelError
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit.optimize import L1, Newton, Result, Step, minimize

MOST_COORDINATES = 30
"""A Hessian by differences takes 8 k^2 values, and a sampler's work grows faster still."""
REACH = 2.0
"""How far a log or a logit may move in a round."""
NECK = 1e-10
"""Of a coordinate's size. A scale that has run off and left it so narrow is in a funnel's neck,
where the density has no upper bound, and round-off would soon end the climb.
"""
MOST_ROUNDS = 60
"""A coordinate that is still moving after these, by a factor of 1e52, is running away."""
MOST_STEPS = 50
"""Newton steps in a round. After so many the widths are out of date."""
SETTLED = 0.1
"""In widths. After a round that moved less, the widths that it used were right."""
LEVEL_RISE = 1e-4
"""A log density that gains less than this in half a width is level, and at its limit."""
LEVEL_FALL = 1e-7
"""Times the root of the rows: a fall that may be round-off."""
CLIFF_FALL = 0.01
"""Over a true width the density falls by about 0.5. A width with less than this is cut short."""
PLAIN_FALL = 1e-3
"""A fall that shows on which side of a level stretch the density ends."""
FAR_PROBES = (4.0, 16.0, 64.0)
"""The widths at which to look for that end."""
LEAST_EIGENVALUE = 1e-6
"""Of a curvature with a unit diagonal. Differences cannot tell a smaller one from zero."""
WEAK_EIGENVALUE = 1e-2
"""One above this is more than round-off can account for."""
RIDGE_STEP = 0.5
"""How far a log or a logit is moved along a direction that may be a ridge."""
INVOLVED = 1e-3
"""The share of a level direction above which a coordinate is not identified."""
UNCONVERGED = 1e-3
"""By how much a climb that did not converge must be higher, to be preferred to one that did."""


@dataclass(frozen=True, eq=False)
class Surface:
    """A log density of `n` rows, which may have a kink in each coordinate."""

    tangent: Callable[[FloatArray], LogDensity]
    """For a point, a log density that has the same value and gradient there."""
    has_units: BoolArray
    n: float
    l1_weights: FloatArray
    kinks: FloatArray
    is_unresolved: Callable[[FloatArray], bool]
    """Whether the peak at a point is narrower than floats can resolve, as in an exact fit."""

    def log_density(self, z: FloatArray) -> float:
        value = float(self.tangent(z)(z[None])[0])
        return value if value < np.inf else -np.inf

    def smooth(self, z: FloatArray) -> LogDensity:
        """The tangent at z, without the kinks."""
        tangent = self.tangent(z)
        return lambda points: tangent(points) + abs(points - self.kinks) @ self.l1_weights

    def widths(self, z: FloatArray) -> FloatArray:
        return _differences.widths(self.tangent(z), z, np.where(self.has_units, np.inf, 1.0))


@dataclass(frozen=True, eq=False)
class InWidths:
    """Minus a surface as an `optimize.Objective`, in u = (z - origin) / widths."""

    surface: Surface
    origin: FloatArray
    widths: FloatArray
    n_rows = 1

    @property
    def unit(self) -> float:
        return max(self.surface.n, 1.0)

    @cached_property
    def _kinks(self) -> FloatArray:
        return (self.surface.kinks - self.origin) / self.widths

    def z(self, u: FloatArray) -> FloatArray:
        on_kink = (u == self._kinks) & (self.surface.l1_weights > 0)
        return np.where(on_kink, self.surface.kinks, self.origin + self.widths * u)

    def penalty(self, lower: FloatArray | None = None, upper: FloatArray | None = None) -> L1:
        """The kinks, and bounds on u."""
        weights = self.surface.l1_weights * self.widths
        return L1(
            weights,
            np.where(weights > 0, self._kinks, 0),
            -np.inf if lower is None else lower,
            np.inf if upper is None else upper,
        )

    def value(self, u: FloatArray) -> float:
        z = self.z(u)
        value = float(self.surface.smooth(z)(z[None])[0])
        return -value if value < np.inf else np.inf

    def gradient(self, u: FloatArray) -> FloatArray:
        z, every = self.z(u), np.arange(len(u))
        slope = _differences.gradient(self.surface.smooth(z), z[None], every, self.widths)[0]
        return -slope * self.widths

    def batch_gradient(self, u: FloatArray, rows: IntArray) -> FloatArray:
        return self.gradient(u)

    def hessian(self, u: FloatArray) -> FloatArray:
        changes = [self.gradient(u + step) - self.gradient(u - step) for step in self._steps]
        hessian = np.nan_to_num(np.array(changes) / (2 * STEP), posinf=0, neginf=0)
        return (hessian + hessian.T) / 2

    def exact_hessian(self, u: FloatArray) -> FloatArray:
        """To eight digits where `hessian` has four, at twice the cost."""
        around = [[self.gradient(u + k * step) for step in self._steps] for k in FIVE_POINTS]
        hessian = _differences.five_point(np.array(around), STEP)
        return (hessian + hessian.T) / 2

    def curvature(self, u: FloatArray) -> FloatArray:
        """By the choice of the widths, it is about 1."""
        return np.ones(len(u))

    @property
    def _steps(self) -> FloatArray:
        return STEP * np.eye(len(self.origin))


@dataclass(frozen=True, eq=False)
class Maximum:
    """Where a climb ended."""

    z: FloatArray
    log_density: float
    widths: FloatArray
    limits: FloatArray
    """z, with ±inf where the density rises for ever, and NaN where it is level both ways."""
    run: Result
    is_at_cliff: bool
    is_unbounded: bool
    """Whether the density was still rising steeply as a coordinate ran away."""
    is_on_edge: BoolArray | np.bool_ = np.False_
    """Marks the coordinates that cannot go on without making a row impossible. See `edges.py`."""
    is_pole: bool = False
    """Whether the density grows without bound towards that edge."""
    is_smooth: bool = True
    """False for a peak that Newton's method could not confirm in the other coordinates."""

    @property
    def is_inside(self) -> BoolArray:
        return np.isfinite(self.limits)


def merit(maximum: Maximum) -> float:
    """By which climbs are compared."""
    return maximum.log_density if maximum.run.converged else maximum.log_density - UNCONVERGED


def climb(surface: Surface, start: FloatArray, *, until_stalled: bool = False) -> Maximum:
    """`until_stalled` gives up after the first round that stalls, for a caller that can go on."""
    if len(start) > MOST_COORDINATES:
        raise ModelError(
            f"Without a closed form, a model can have {MOST_COORDINATES} parameters that are not "
            f"regression coefficients, and this one has {len(start)}. Use a conjugate prior."
        )
    z = start
    steps: list[Step] = []
    for _ in range(MOST_ROUNDS):
        objective = InWidths(surface, z, surface.widths(z))
        below, above = _level_sides(surface, z, objective.widths)
        reach = np.where(surface.has_units, np.inf, REACH / objective.widths)
        # Towards a limit that it has as good as reached, a coordinate moves no further.
        lower = np.where(below & ~above, 0, -reach)
        upper = np.where(above & ~below, 0, reach)
        run = _newton(objective, objective.penalty(lower, upper))
        steps += run.steps
        z = objective.z(run.x)
        runs_away = np.sign(run.x) * (abs(run.x) >= reach)
        is_settled = (abs(run.x) < SETTLED).all()
        far_gone = np.sign(z - start) * (abs(z - start) > 2 * REACH) * ~surface.has_units
        if far_gone.any() and np.any(surface.widths(z) < NECK * abs(z) * surface.has_units):
            runs_away = far_gone
            break
        if is_settled or (runs_away.any() and surface.is_unresolved(z)):
            break
        if until_stalled and run.status == "stalled":
            runs_away = np.zeros(len(z))
            break
    numbered = [step._replace(iteration=i) for i, step in enumerate(steps)]
    run = replace(run, steps=numbered, n_iter=len(steps) - 1)
    final = InWidths(surface, z, objective.widths)
    if runs_away.any():
        return _unbounded_end(final, run, runs_away)
    if run.converged and not is_settled:
        run = replace(run, status="max_iter")
    return _bounded_end(final, run, travelled=abs(z - start))


def known_peak(surface: Surface, z: FloatArray) -> Maximum:
    """A peak inside the range, which was found by other means."""
    log_density = surface.log_density(z)
    run = Result(z, -log_density, "converged", 0, 0.0, "none", ())
    return Maximum(z, log_density, surface.widths(z), z, run, is_at_cliff=False, is_unbounded=False)


def _unbounded_end(final: InWidths, run: Result, runs_away: FloatArray) -> Maximum:
    """The density was still rising in the coordinates whose direction `runs_away` gives as ±1."""
    z = final.origin
    limits = np.where(runs_away != 0, np.inf * runs_away, z)
    log_density = final.surface.log_density(z)
    run = replace(run, status="converged")
    return Maximum(z, log_density, final.widths, limits, run, is_at_cliff=False, is_unbounded=True)


def _bounded_end(final: InWidths, run: Result, travelled: FloatArray) -> Maximum:
    """At a peak, on a level stretch, or at a cliff."""
    z = final.origin
    is_at_cliff = _is_at_cliff(final, travelled)
    if is_at_cliff:
        run = replace(run, status="stalled")
    limits = _limits(final) if run.converged else z
    log_density = final.surface.log_density(z)
    return Maximum(z, log_density, final.widths, limits, run, is_at_cliff, is_unbounded=False)


def _newton(objective: InWidths, penalty: L1) -> Result:
    """If it meets a cliff, where there is no gradient, it has stalled at the last good point."""
    solver = Newton(max_iter=MOST_STEPS, keep_iterates=True, progress=False)
    start = np.zeros(len(objective.origin))
    run = minimize(objective, start, penalty=penalty, solver=solver)
    if run.status == "diverged":
        good = [step.x for step in run.steps if np.isfinite(step.cost)]
        run = replace(run, x=good[-1] if good else start, status="stalled")
    return replace(run, steps=[step._replace(x=None) for step in run.steps])  # type: ignore[arg-type]


def _level_sides(surface: Surface, z: FloatArray, widths: FloatArray) -> BoolArray:
    """For below and above, and each coordinate, whether the density is level for a width."""
    here = surface.log_density(z)
    least = -LEVEL_FALL * np.sqrt(max(surface.n, 100.0))
    level = np.zeros((2, len(z)), bool)
    for side, sign in enumerate((-1, 1)):
        for j, step in enumerate(sign * np.diag(widths)):
            halfway = surface.log_density(z + step / 2)
            if least < halfway - here < LEVEL_RISE:
                level[side, j] = least < surface.log_density(z + step) - halfway < LEVEL_RISE
    return level


def _limits(objective: InWidths) -> FloatArray:
    """What each coordinate of a peak stands for."""
    surface, z, widths = objective.surface, objective.origin, objective.widths
    below, above = _level_sides(surface, z, widths)
    limits = np.where(below, -np.inf, np.where(above, np.inf, z))
    for j in np.flatnonzero(below & above):
        limits[j] = _open_side(surface, z, np.diag(widths)[j])
    free = np.isfinite(limits) & ~((surface.l1_weights > 0) & (z == surface.kinks))
    if free.sum() > 1:
        limits[_on_ridge(objective, np.flatnonzero(free))] = np.nan
    return limits


def _is_at_cliff(objective: InWidths, travelled: FloatArray) -> bool:
    """Whether the density drops to zero close by, and falls on the other side too.

    A width is then no more than the way to the edge, and over so short a way all looks level.
    """
    surface, z, widths = objective.surface, objective.origin, objective.widths
    here = surface.log_density(z)
    far = np.where(surface.has_units, np.maximum(abs(z), travelled) + widths, 1.0)
    for j, sign in product(range(len(z)), (-1, 1)):
        axis = sign * np.eye(len(z))[j]
        if surface.log_density(z + FAR_PROBES[1] * widths[j] * axis) > -np.inf:
            continue
        looks_level = abs(surface.log_density(z - widths[j] * axis) - here) < CLIFF_FALL
        if looks_level and abs(surface.log_density(z - far[j] * axis) - here) > CLIFF_FALL:
            return True
    return False


def _open_side(surface: Surface, z: FloatArray, step: FloatArray) -> float:
    """On a level stretch: the infinity away from where the density ends, or else NaN."""
    floor = surface.log_density(z) - PLAIN_FALL
    for distance in FAR_PROBES:
        ends_below = surface.log_density(z - distance * step) < floor
        ends_above = surface.log_density(z + distance * step) < floor
        if ends_below != ends_above:
            return np.inf if ends_below else -np.inf
        if ends_below:
            break
    return np.nan


def _on_ridge(objective: InWidths, free: IntArray) -> IntArray:
    """Those of the `free` coordinates that can move together without the density falling."""
    surface, z = objective.surface, objective.origin
    hessian = objective.exact_hessian(np.zeros(len(z)))[np.ix_(free, free)]
    scale = np.sqrt(abs(np.diagonal(hessian)))
    scaled = np.nan_to_num(hessian / scale / scale[:, None], posinf=0, neginf=0)
    values, vectors = np.linalg.eigh(scaled)
    is_level = values < LEAST_EIGENVALUE
    # Far along a ridge round-off can pass for curvature, so the weakest direction is walked too.
    step = np.zeros(len(z))
    step[free] = vectors[:, 0] / scale * objective.widths[free]
    longest = abs(step[~surface.has_units]).max(initial=0)
    if values[0] < WEAK_EIGENVALUE and longest > 0:
        step *= RIDGE_STEP / longest
        highest = max(surface.log_density(z + step), surface.log_density(z - step))
        is_level[0] |= highest > surface.log_density(z) - LEVEL_RISE
    return free[np.any(abs(vectors[:, is_level]) > INVOLVED, axis=1)]
