"""What is found out about one group's posterior before it is integrated or sampled.

That is where its modes are, and how its tails fall. Each is worked out when a route first asks.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from bayesfit._functions.results import Estimate
from bayesfit._inference.climb import MOST_COORDINATES
from bayesfit._inference.posterior.first_guess import (
    Peak,
    find_peak,
    normal_at,
    prior_spreads,
    target_about,
)
from bayesfit._inference.posterior.left_out import (
    within_reach,
    within_valleys,
    without_mirror_images,
    without_plateaus,
)
from bayesfit._inference.posterior.other_modes import MOST_CORNERS, climb_from_swaps, climb_to_modes
from bayesfit._inference.posterior.recession import HEAVY, tails_of_cone
from bayesfit._inference.posterior.symmetries import Family, complete
from bayesfit._inference.posterior.tails import (
    NEGLIGIBLE,
    Tails,
    held_by_light_priors,
    prior_indices,
    tails_of_noise,
    tails_of_ridges,
    valley,
)
from bayesfit._inference.posterior.targets import Target
from bayesfit._inference.report import coefficient_scale
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.normals import Normals, fit_frames
from bayesfit._sampling.ridges import FARTHEST, Ridge, follow_ridges

FEW = 12
"""Coordinates. With more, a normal takes over 150 values of the density for each step of a fit."""
VERY_FEW = 7
"""With no more, every coordinate is walked along, since quadrature is to cover all the ridges."""
SPIKE = 2.0
"""A prior is a spike if its interquartile range is under this many standard errors."""
SHARP = 0.05
"""The posterior's sd over the prior's interquartile range, below which the data decides alone."""
WALK_STEPS = 20
"""For the budget: about how many steps of a fit one coordinate's two walks take."""
SWAP_STEPS = 500
"""The same for the climbs from a mode with its parameters exchanged."""
MOST_FIT_WORK = 1e11
"""Arithmetic operations, or some seconds. Walks that would take more go in straight lines."""
PRIOR_REACH = 1e3
"""In interquartile ranges of the widest prior. Walks go at least so far."""
ERROR_PER_COORDINATE = 0.5
"""In log mass, by which Laplace's method may underrate one mode against another."""
NECK = 10.0
"""In log noise, below the point from which the survey sets out."""
AWAY = 4.0
"""In sds. A step of a ridge that is nearer to a mode is covered by that mode's own normal."""


@dataclass(frozen=True, eq=False)
class Survey:
    model: Model
    map: Estimate
    seed: int

    @property
    def is_log_concave(self) -> bool:
        """If so it has one mode, and no heavy tail."""
        return self.model.is_log_concave and not self.model.n_auxiliary

    @property
    def may_have_several_modes(self) -> bool:
        """If not, a route that needs no normal approximation is spared the cost of one.

        Without a MAP, y can be fitted exactly, and a search would end there, at a noise of 0.
        """
        if self.map.local_modes is not None:
            return True
        has_map = not np.isnan(self.map.value).all()
        return has_map and not self.is_log_concave and self.model.parameters.size <= FEW

    @cached_property
    def _peak(self) -> Peak:
        return find_peak(self.model, self.map, self.seed)

    @property
    def peak(self) -> FloatArray:
        """The parameters from which the survey sets out."""
        return self._peak.theta

    @property
    def runs_away(self) -> BoolArray:
        return self._peak.runs_away

    @cached_property
    def _has_one_peak(self) -> bool:
        """Also true if the data is so sharp that a power-law prior cannot bend it twice."""
        model = self.model
        if self.is_log_concave or not model.function.is_log_concave or model.n_auxiliary:
            return self.is_log_concave
        is_sharp = self._first.sds[0] < SHARP * prior_spreads(model)
        has_power_tails = np.all(np.isfinite(prior_indices(model)))
        return bool(has_power_tails and is_sharp.all() and self.map.local_modes is None)

    @cached_property
    def _whole(self) -> Target:
        return target_about(self.model, self.peak)

    @cached_property
    def _first(self) -> Normals:
        """At a cliff the curvature gives no width, so the density's own differences must."""
        first = normal_at(self._whole, self.peak)
        may_be_at_cliff = self.map.diagnostic.status == "stalled" or not self.map.is_regular
        if not may_be_at_cliff or not self._can_fit(WALK_STEPS):
            return first
        fitted = fit_frames(self._whole.log_density, first.centres, first.factors, climb=False)
        return fitted.normals().usable() or first

    # Tails

    @cached_property
    def tails(self) -> Tails:
        """By formula where the likelihood is log-concave in the coefficients, else by walking."""
        model = self.model
        tails = Tails.light(model.parameters.size)
        if model.regression is not None and model.function.is_log_concave:
            tails &= tails_of_cone(model, self.peak[model.n_coefficients :])
        if model.linear is not None and model.noise is not None:
            tails &= tails_of_noise(model)
        if self._ridges:
            tails &= tails_of_ridges(model, self._ridges)
        return tails

    @cached_property
    def _is_walked(self) -> BoolArray:
        """Marks the coordinates whose tails no formula gives."""
        model = self.model
        if model.function.is_log_concave and (not model.n_auxiliary or model.noise is not None):
            return np.zeros(model.parameters.size, bool)
        is_walked = self._is_heavy | (self._whole.dimension <= VERY_FEW)
        if model.function.is_log_concave:
            is_walked[: model.n_coefficients] = False
        return is_walked

    @cached_property
    def _free_walks(self) -> list[Ridge]:
        """Before any limits are known. An endless one has mass past its last step."""
        if not self._is_walked.any():
            return []
        return self._walk(self._whole, self._is_walked)

    @cached_property
    def _free_ridges(self) -> list[Ridge]:
        return held_by_light_priors(self.model, self._free_walks)

    @cached_property
    def _ridges(self) -> list[Ridge]:
        """A free walk can slide onto a plateau that another has cut off, and take it for a tail.

        So if there seem to be both, all the walks are made again within the limits.
        """
        model, ridges, first = self.model, self._free_ridges, self._first
        has_plateau = any(valley(ridge) is not None for ridge in ridges)
        if not has_plateau or tails_of_ridges(model, ridges).indices.min() > HEAVY:
            return ridges
        target = within_valleys(self._whole, first, ridges)
        target = within_reach(target, first, first, self._free_walks)
        return held_by_light_priors(model, self._walk(target, self._is_walked))

    @cached_property
    def _shoulders(self) -> list[Ridge]:
        """Along the other heavy-tailed coefficients, whose faint mass far out can make the sd."""
        model = self.model
        count = model.n_coefficients
        if model.is_log_concave or not model.function.is_log_concave:
            return []
        if self._whole.dimension > FEW or self._has_one_peak:
            return []
        standard_errors = 1 / coefficient_scale(model.conditional(self.peak[count:]))
        is_walked = prior_spreads(model)[:count] < SPIKE * standard_errors
        is_walked |= np.any(self.tails.indices[:, :count] <= HEAVY, axis=0)
        is_walked |= ~model.is_improper[:count] & (count <= MOST_CORNERS)
        return self._walk(self._whole, np.append(is_walked, np.zeros(model.n_auxiliary, bool)))

    @property
    def _is_heavy(self) -> BoolArray:
        """Marks the coordinates whose prior falls as a power, or not at all."""
        model = self.model
        is_heavy = np.any(np.isfinite(prior_indices(model)), axis=0) | model.is_improper
        return model.transform.coordinates_of(is_heavy)

    def _walk(self, target: Target, is_walked: BoolArray) -> list[Ridge]:
        first = self._first
        if not is_walked.any() or not np.isfinite(first.log_masses).all():
            return []
        return follow_ridges(
            target.log_density,
            target.parameters,
            first,
            np.flatnonzero(is_walked),
            target.has_units,
            self._reach(),
            hold_others=not self._can_fit(WALK_STEPS * is_walked.sum()),
        )

    def _reach(self) -> float:
        """A plateau under a wide proper prior must be followed to its end, or it looks endless."""
        target, first = self._whole, self._first
        beside = target.parameters(first.centres + first.factors[0].T)
        sds = abs(beside - target.parameters(first.centres)).max(axis=0)
        ratios = prior_spreads(self.model) / sds
        return float(max(1, PRIOR_REACH * ratios[np.isfinite(ratios)].max(initial=0) / FARTHEST))

    # Modes

    @cached_property
    def _within_valleys(self) -> Target:
        return within_valleys(self._whole, self._first, self._free_ridges + self._ridges)

    @cached_property
    def _found(self) -> Normals:
        """Every mode, however light, from the heaviest down."""
        target, known = self._within_valleys, self._first
        for theta in () if self.map.local_modes is None else self.map.local_modes:
            known += normal_at(target, theta).usable()
        is_plain = self._has_one_peak and not len(target.unbounding.columns)
        if not is_plain and target.dimension <= FEW:
            found = climb_to_modes(target, known, np.random.default_rng(self.seed))
            found = without_plateaus(target, self._first, found)
            return self._above_neck(known, found) if self._is_funnel else found
        if not self.model.function.is_log_concave and self._can_fit(SWAP_STEPS):
            return climb_from_swaps(target, known)
        return known.distinct()

    @property
    def _is_funnel(self) -> bool:
        """Whether y can be fitted exactly, so that the density rises as the noise vanishes."""
        return self.map.has_flag("exact_fit") and self.model.noise is not None

    def _above_neck(self, known: Normals, found: Normals) -> Normals:
        """A climb down a funnel's neck comes to rest where round-off makes a false mode."""
        is_above = found.centres[:, -1] > self._first.centres[0, -1] - NECK
        return (known + found[is_above]).distinct()

    def _can_fit(self, steps: float) -> bool:
        """Whether so many steps of `fit_frames` are affordable."""
        target = self._whole
        work = steps * target.dimension**2 * target.work
        return target.dimension <= MOST_COORDINATES and work <= MOST_FIT_WORK

    @cached_property
    def _one_labelling(self) -> Target:
        model, target = self.model, self._within_valleys
        if model.regression is None or model.function.is_log_concave or len(self._found) == 1:
            return target
        return without_mirror_images(target, self._first, self._found)

    @cached_property
    def _family(self) -> Family:
        target = self._one_labelling
        return complete(target, _inside(target, self._found))

    @cached_property
    def target(self) -> Target:
        """The posterior, without all that `left_out.py` names."""
        return within_reach(self._one_labelling, self._first, self.modes, self._free_walks)

    @cached_property
    def modes(self) -> Normals:
        """Those that may add to the mass or to a variance, from the heaviest down."""
        margin = ERROR_PER_COORDINATE * self._whole.dimension
        modes = self._family.modes
        return modes[_importance(modes, modes) > NEGLIGIBLE - margin]

    @property
    def has_too_many_modes(self) -> bool:
        return not self._family.is_complete

    @property
    def has_light_modes(self) -> bool:
        """Whether there are also modes of no importance, in which a chain could be caught."""
        return len(self.modes) < len(self._family.modes)

    @cached_property
    def landmarks(self) -> Normals:
        """The modes, and the steps of any ridge that leads away from them and has mass."""
        ridges = [ridge for ridge in self._ridges + self._shoulders if ridge.has_normals]
        if not ridges:
            return self.modes
        steps = _inside(self.target, reduce(add, (ridge.steps for ridge in ridges)))
        steps = replace(steps, log_masses=steps.log_masses + self._first.log_masses).usable()
        is_away = self.modes.squared_distances(steps.centres).min(axis=0) > AWAY**2
        order = 2 if self.tails.indices.min() > 2 else 1
        excess = steps.log_masses.max(initial=self.modes.log_masses[0]) - self.modes.log_masses[0]
        matters = _importance(steps, self.modes, order) > NEGLIGIBLE + excess
        return self.modes + steps[is_away & matters]

    def is_map_in(self, modes: Normals) -> bool:
        return bool(modes.squared_distances(self._first.centres).min() < 1)


def _inside(target: Target, normals: Normals) -> Normals:
    return normals[target.contains(normals.centres)]


def _importance(normals: Normals, modes: Normals, order: int = 2) -> FloatArray:
    """The log of what each normal adds to a moment, over what the heaviest mode does."""
    distances = (abs(normals.centres - modes.centres[0]) / modes.sds[0]).max(axis=1)
    return normals.log_masses - modes.log_masses[0] + order * np.log1p(distances)
