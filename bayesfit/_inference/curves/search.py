"""The lowest minimum of a curve's objective, and the others that turn up on the way."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayesfit._inference.curves.descent import descend_curve
from bayesfit._inference.curves.linear import LinearPart
from bayesfit._inference.curves.objective import CurveObjective, Local
from bayesfit._inference.curves.starts import screened_starts
from bayesfit._inference.modes import (
    RIVAL,
    OtherModes,
    is_beyond_ridge,
    nearest,
    other_modes,
    totals,
)
from bayesfit._inference.starts import mirror_images
from bayesfit._numeric import FloatArray, norm
from bayesfit.optimize import Result

FIRST_TRIALS = 100
"""Of the curve in each descent. Only one that then leads the others goes on."""
LEAST_DESCENTS = 3
"""From the screen's best starts, however high they are: a few steps do not show a valley's end."""
MOST_DESCENTS = 10
"""From those of its starts that come near the lowest minimum."""
MOST_IMAGES = 48
"""Of one minimum. Three peaks have so many, by their order and the signs of their widths."""
IMAGE_ROWS = 16
"""On which mirror images are first compared."""
SAME_SHAPE = 1e-10
"""Two curves whose correlation is this close to 1 or -1 differ only in level and size."""
BLURRED = 1e12
"""A minimum whose squared round-off is this many times another's has six digits fewer."""
SAME_LEVEL = 10.0
"""Times the round-off in the cost. Two descents that end this close are equally low."""


@dataclass(eq=False)
class CurveSearch:
    """Descents from any number of starts, of which the first is the user's."""

    objective: CurveObjective
    runs: list[Result] = field(default_factory=list)
    locals: dict[bytes, Local] = field(default_factory=dict)

    def descend_from(self, start: FloatArray) -> None:
        self.runs.append(descend_curve(self.objective, start, most_trials=FIRST_TRIALS))

    def screen(self, rng: np.random.Generator) -> None:
        """Descend from the best of many guesses, unless they are on their way to a known end."""
        objective, first = self.objective, self.runs[0]
        if not objective.cost.n_rows:
            return
        reached = first.x if np.isfinite(first.cost) else objective.cost.start
        starts = screened_starts(objective, reached, not self._is_mode(first), rng)
        for rank, start in enumerate(starts[:MOST_DESCENTS]):
            (cost,) = self._costs(start[None])
            is_rival = (
                objective.has_prior and cost < self.best.cost + RIVAL * objective.whole.weight
            )
            if (rank < LEAST_DESCENTS or is_rival) and not self._is_known(start, cost):
                self.descend_from(start)

    def finish(self) -> tuple[Result, OtherModes]:
        """Take the leader to its end, and look for its twins."""
        leader = self.best
        if leader.status == "max_iter":
            rest = descend_curve(self.objective, leader.x)
            steps = [*leader.steps, *rest.steps[1:]]
            steps = [step._replace(iteration=i) for i, step in enumerate(steps)]
            position = next(i for i, run in enumerate(self.runs) if run is leader)
            self.runs[position] = replace(rest, steps=steps, n_iter=len(steps) - 1)
        self._add_rescaled_images(self.best)
        self._add_images(self.best)
        best = self._nearest_twin(self.best)

        modes = self._well_resolved([run for run in self.runs if self._is_mode(run)])
        ends = [run.x for run in sorted(modes, key=lambda run: run.cost)]
        return best, other_modes(self._costs, best.x, ends, self.runs[0].x, self._tolerance(best))

    @property
    def best(self) -> Result:
        """The earliest of the lowest runs, and if possible one that converged."""
        lowest = min(self.runs, key=lambda run: run.cost)
        level = lowest.cost + self._tolerance(lowest)
        equals = [run for run in self.runs if run.converged and run.cost <= level]
        return next(iter(self._well_resolved(equals)), lowest)

    def _well_resolved(self, runs: list[Result]) -> list[Result]:
        """Without any that are mostly round-off, such as an alias at a frequency of 1e10."""
        if len(runs) < 2:
            return runs
        floors = np.array([self._local(run).floor for run in runs])
        return [run for run, floor in zip(runs, floors) if floor <= BLURRED * floors.min()]

    def _costs(self, points: FloatArray) -> FloatArray:
        return totals(self.objective.whole, points)

    def _local(self, run: Result) -> Local:
        key = run.x.tobytes()
        if key not in self.locals:
            self.locals[key] = self.objective.at(run.x)
        return self.locals[key]

    def _tolerance(self, run: Result) -> float:
        return SAME_LEVEL * self._local(run).resolution if np.isfinite(run.cost) else 0.0

    def _is_mode(self, run: Result) -> bool:
        return run.converged and self._local(run).is_isolated

    def _is_known(self, start: FloatArray, cost: float) -> bool:
        """Whether the straight way from a start to the end of some descent has no rise."""
        return any(
            not is_beyond_ridge(self._costs, start, run.x, self._tolerance(run))
            for run in self.runs
            if run.converged and run.cost <= cost + self._tolerance(run)
        )

    def _add_rescaled_images(self, run: Result) -> None:
        """Descend from each point whose curve has the same shape, for its level and its size."""
        if self.objective.cost.n_rows and self._is_mode(run):
            for image in _same_shapes(self.objective, run.x)[:MOST_DESCENTS]:
                self.descend_from(image)

    def _add_images(self, run: Result) -> None:
        """Descend from each point that gives the same curve, since the prior may prefer it."""
        if not self._is_mode(run):
            return
        images = _symmetric_points(self.objective, run.x)[1:]
        if not self.objective.has_prior:  # then they are minima as they are
            self.runs += [replace(run, x=image) for image in images]
            return
        for image, cost in zip(images, self._costs(images)):
            if np.isfinite(cost) and not self._is_known(image, cost):
                self.descend_from(image)

    def _nearest_twin(self, best: Result) -> Result:
        """Of the runs that are as low and have the same curve, that nearest to the start."""
        cost = self.objective.cost
        level = best.cost + self._tolerance(best)
        is_alike = partial(cost.are_alike, cost.fitted_at(best.x))
        twins = [
            run
            for run in self.runs
            if run.converged and run.cost <= level and is_alike(cost.fitted_at(run.x))
        ]
        if len(twins) < 2 or not self._is_mode(best):
            return best
        twin = twins[nearest(np.array([run.x for run in twins]), cost.start)]
        is_another = is_beyond_ridge(self._costs, twin.x, best.x, self._tolerance(best))
        return twin if is_another else best


def _symmetric_points(objective: CurveObjective, theta: FloatArray) -> FloatArray:
    """theta, and what gives the same curve by any series of sign changes and exchanges."""
    cost = objective.cost
    few = cost.thinned(IMAGE_ROWS, theta)
    # The entries' numbers, with their signs, say where each entry of an image comes from.
    identity = np.arange(1.0, len(theta) + 1)
    mirrors = mirror_images(identity)
    for rows in (few, cost):
        curves = rows.fitted(_mirrored(theta, mirrors))
        mirrors = mirrors[rows.are_alike(rows.fitted_at(theta), curves)]

    points = [theta]
    seen = {tuple(theta)}
    for point in points:  # it grows as it is read
        for image in _mirrored(point, mirrors):
            if tuple(image) not in seen and len(points) < MOST_IMAGES:
                seen.add(tuple(image))
                points.append(image)
    found = np.array(points)
    return found[cost.are_alike(cost.fitted_at(theta), cost.fitted(found))]


def _same_shapes(objective: CurveObjective, theta: FloatArray) -> FloatArray:
    """theta with one sign changed or one pair exchanged, where that turns f into a + b f.

    So it is if a drug's rates of absorption and elimination change places, or a sigmoid's slope
    changes its sign. The parameters in which the curve is linear are then fitted again.
    """
    curve = objective.cost.thinned(IMAGE_ROWS, theta).curve
    images = mirror_images(theta)
    n_changed = np.count_nonzero(images != theta, axis=1)
    images = images[n_changed <= 2]

    curves = curve.at_many(np.vstack([theta, images]))
    centred = curves - curves.mean(axis=1, keepdims=True)
    shapes = centred / norm(centred)[:, None]
    correlations = shapes[1:] @ shapes[0]
    is_same_shape = abs(correlations) > 1 - SAME_SHAPE
    is_same_size = np.isclose(abs(curves[1:]), abs(curves[0]), rtol=SAME_SHAPE, atol=0).all(axis=1)
    images = images[is_same_shape & ~is_same_size]
    if not len(images):
        return images

    # Fitting the linear parameters again would undo a change in those alone.
    linear = LinearPart.of(objective, theta, np.ones(len(theta), bool))
    changes_nonlinear = np.any((images != theta) & ~linear.is_linear, axis=1)
    return linear.solved(images[changes_nonlinear])


def _mirrored(theta: FloatArray, mirrors: FloatArray) -> FloatArray:
    return np.sign(mirrors) * theta[abs(mirrors).astype(np.intp) - 1]
