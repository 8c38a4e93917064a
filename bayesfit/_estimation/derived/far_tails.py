"""Moments of a user's function that diverge in a tail which no draw or node reaches.

E|f|^k is infinite if, along some path that leads far out, k log|f| grows as fast as the log density
falls. For one parameter of a closed form, the paths are its marginal's two tails. Otherwise they
run through the joint posterior. One parameter then moves, alone or with others that let the data
allow it, as a growing noise sd does a far mean. The mass near such a path is its density times some
power of the distance, so it settles only functions that grow faster than any power, such as exp.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._estimation.derived.columns import Columns
from bayesfit._estimation.derived.growth import LOG_STEP, WINDOW, Growth
from bayesfit._estimation.derived.points import CELLS_AT_ONCE
from bayesfit._estimation.estimation import Estimation
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices

Function = Callable[[FloatArray], FloatArray]
"""From points as (points, groups, parameters) to values as (points, groups)."""
Path = Callable[[FloatArray], FloatArray]
"""From distances as (points, groups or 1) to such points."""

DISTANCES = np.exp(LOG_STEP * np.arange(-20, 201))[:, None]
"""In the posterior's widths: from 0.001, since exp may overflow within one width, to 1e30."""
LIKELIHOOD_REACH = (1e7, 1e4, 200.0)
"""A likelihood is read at the first of these distances at which it does not overflow."""
NEAREST = 1e-9
"""As a share of a bound. A point that is nearer to it has lost too many digits of its distance."""
SCALE_POWERS = (3, 2 / 3, -1)
"""Of the distance, by which a scale follows a far coefficient. The first outruns its square, as a
variance or a dispersion must. The others suit an sd under an exponential prior, and a shape."""
INTERCEPT_LEADS = (8.0, 100.0)
"""In its widths for each of a slope's, so that it raises every row within so many sds of the mean.
The greater lead may make the likelihood overflow."""
DRAWS = 200
"""Which give each parameter's centre and width, and how the others follow it."""
WILD_POINTS = 1000
WILD_REACH = 1e15
"""Points at up to so many widths in every parameter, which show whether a function can be huge."""
HUGE = 1e100
"""A function that stays below this there grows as a low power at most."""


def with_infinite_moments(
    columns: Columns, estimation: Estimation, function: Function, used: IntArray
) -> Columns:
    """A mean is NaN if it diverges to both sides."""
    posterior = estimation.posterior.for_prediction
    found = np.zeros((3, posterior.shape[0]), bool)
    for groups, tails in _tails_of(estimation, used):
        found[:, groups] = tails.divergences(_guarded(function))
    below, above, lacks_sd = found & ~np.isnan(columns["lower"])
    infinite_part = np.where(above, np.inf, 0) - np.where(below, np.inf, 0)
    mean = np.where(below | above, infinite_part, columns["mean"])
    return columns | {"mean": mean, "sd": np.where(lacks_sd, np.inf, columns["sd"])}


def _guarded(function: Function) -> Function:
    def values(theta: FloatArray) -> FloatArray:
        try:
            return function(theta)
        except Exception:  # the user's code may refuse such far points
            return np.full(theta.shape[:-1], np.nan)

    return values


def _tails_of(
    estimation: Estimation, used: IntArray
) -> Iterator[tuple[IntArray, "_MarginalTails | _JointTails"]]:
    """A closed form takes many groups at once."""
    posterior = estimation.posterior.for_prediction
    n_groups, size = posterior.shape
    if estimation.inference.closed_form is None:
        for g in range(n_groups):
            groups = np.array([g])
            yield groups, _ModelTails(estimation, groups, used)
        return
    kind = _MarginalTails if len(used) == 1 else _JointTails
    n_points = len(DISTANCES) if len(used) == 1 else WILD_POINTS
    for part in slices(n_groups, CELLS_AT_ONCE / (n_points * size)):
        groups = np.arange(n_groups)[part]
        yield groups, kind(estimation, groups, used)


def _towards(end: FloatArray, centre: FloatArray, width: FloatArray, t: FloatArray) -> FloatArray:
    """Values that go out as t to an infinite end, or close in as 1 / t on a finite one."""
    gap = (centre - end) / (1 + t)
    near_bound = np.where(abs(gap) > NEAREST * abs(end), end + gap, np.nan)
    return np.where(np.isinf(end), centre + np.sign(end) * width * t, near_bound)


def _last_window(is_finite: BoolArray) -> IntArray:
    """For each group, the positions of the distances up to the last that is marked."""
    last = len(is_finite) - 1 - is_finite[::-1].argmax(0)
    return np.asarray(np.maximum(last + np.arange(1 - WINDOW, 1)[:, None], 0))


def _rise(function: Function, path: Path) -> tuple[Growth, BoolArray]:
    """Of log|f| just before it overflows, and whether f is positive there."""
    theta = path(DISTANCES)
    values = function(theta)
    window = _last_window(np.isfinite(values) & ~np.isnan(theta).any(-1))
    values = np.take_along_axis(values, window, 0)
    return Growth.of_function(np.log(abs(values)), DISTANCES[window[-1], 0]), values[-1] > 0


def _fall(log_density: Function, path: Path) -> Growth:
    """At the far end. It is NaN if the density is 0 there."""
    t = DISTANCES[_last_window(np.asarray(~np.isnan(path(DISTANCES)).any(-1))), 0]
    return Growth.of_fall(log_density(path(t)), t[-1])


def _divergences(rise: Growth, is_positive: BoolArray, fall: Growth) -> BoolArray:
    """As rows: whether the mean diverges downwards, whether upwards, and whether the sd does."""
    lacks_mean, lacks_sd = rise.outgrows(fall), rise.times(2).outgrows(fall)
    return np.array([lacks_mean & ~is_positive, lacks_mean & is_positive, lacks_sd])


@dataclass(frozen=True, eq=False)
class _Tails:
    """Of some groups' posterior, for a function of the parameters that are `used`."""

    estimation: Estimation
    groups: IntArray
    used: IntArray

    @cached_property
    def posterior(self) -> ArrayDistribution:
        return self.estimation.posterior.for_prediction.rows(self.groups)


class _MarginalTails(_Tails):
    """Of one parameter, whose density is exact at any distance."""

    def divergences(self, function: Function) -> BoolArray:
        marginal = self.posterior.columns(self.used)
        lower, centre, upper = marginal.quantile(np.array([0.25, 0.5, 0.75])[:, None, None])

        def of_one(x: FloatArray) -> FloatArray:
            return function(np.broadcast_to(x, (*x.shape[:-1], self.posterior.shape[1])))

        found = np.zeros((3, len(self.groups)), bool)
        for bound in marginal.support():
            end = np.broadcast_to(bound, centre.shape)

            def path(t: FloatArray, end: FloatArray = end) -> FloatArray:
                return _towards(end, centre, upper - lower, t[..., None])

            def log_mass(x: FloatArray, end: FloatArray = end) -> FloatArray:
                """For each unit of log distance."""
                distance = abs(x - np.where(np.isinf(end), centre, end))
                return np.asarray(marginal.logpdf(x) + np.log(distance))[..., 0]

            found |= _divergences(*_rise(of_one, path), _fall(log_mass, path))
        return found


class _JointTails(_Tails):
    """Of a closed form's parameters together."""

    @cached_property
    def _draws(self) -> FloatArray:
        return self.posterior.sample(np.random.default_rng(self.estimation.seed), DRAWS)

    @cached_property
    def _centre(self) -> FloatArray:
        return np.asarray(np.median(self._draws, axis=0))

    @cached_property
    def _width(self) -> FloatArray:
        return np.asarray(np.median(abs(self._draws - self._centre), axis=0))

    @property
    def _model(self) -> Model:
        return self.estimation.model

    @cached_property
    def _ends(self) -> FloatArray:
        """Each parameter's least and greatest value. A share or a covariance cannot move alone."""
        ends = np.empty((2, self._model.parameters.size))
        for parameter, place in self._model.parameters:
            support = parameter.support
            own = [[support.lower], [support.upper]]
            ends[:, place] = own if support.takes_scalar_priors else np.nan
        return ends

    @cached_property
    def _scales(self) -> list[IntArray]:
        """The positions of each positive parameter, and those of a whole covariance matrix."""
        lower, upper = self._ends
        scales = list(np.flatnonzero((lower == 0) & (upper == np.inf))[:, None])
        for parameter, place in self._model.parameters:
            if not parameter.support.takes_scalar_priors and parameter.support.upper == np.inf:
                scales.append(np.arange(place.start, place.stop))
        return scales

    def divergences(self, function: Function) -> BoolArray:
        """A function that is huge with both signs is taken to diverge to both sides, or neither."""
        found = np.zeros((3, len(self.groups)), bool)
        values = function(self._wild_points())
        is_huge = np.array([(values < -HUGE).any(0), (values > HUGE).any(0)])
        if not is_huge.any():
            return found
        for path in self._paths(function):
            rise, is_positive = _rise(function, path)
            if rise.beats_any_power.any():
                fall = self._fall_along(path, rise)
                found |= _divergences(rise, is_positive, fall) & rise.beats_any_power
            if np.all(found[:2].any(0) if len(self.used) > 1 else found[:2] >= is_huge):
                break
        if len(self.used) > 1:
            found[:2] |= found[:2].any(0) & is_huge
        return found

    def _wild_points(self) -> FloatArray:
        rng = np.random.default_rng(0)
        shape = WILD_POINTS, 1, len(self.used)
        lower, upper = self._ends[:, self.used]
        ends = np.where(rng.random(shape) < 0.5, lower, upper)
        centre, width = self._centre[:, self.used], self._width[:, self.used]
        wild = _towards(ends, centre, width, WILD_REACH ** rng.random(shape))
        theta = np.tile(self._centre, (WILD_POINTS, 1, 1))
        theta[..., self.used] = np.where(np.isnan(wild), centre, wild)
        return theta

    def _paths(self, function: Function) -> Iterator[Path]:
        """Other parameters follow one that makes the function grow fast when it moves alone."""
        still = np.zeros(self._centre.shape)
        for j, side in product(self.used, range(2)):
            alone = self._path(j, side, still, None)
            if not _rise(function, alone)[0].beats_any_power.any():
                continue
            scales = [own for own in self._scales if j not in own]
            scalings = [None, *product(scales, SCALE_POWERS)]
            for drift, scaling in product([still, *self._drifts(j, side)], scalings):
                yield self._path(j, side, drift, scaling)

    def _drifts(self, j: int, side: int) -> Iterator[FloatArray]:
        """How other coefficients may follow: as in the posterior, or by a rising intercept."""
        lower, upper = self._ends
        is_real = np.isinf(lower) & np.isinf(upper)
        if not is_real[j] or is_real.sum() == 1:
            return
        deviations = self._draws - self._draws.mean(0)
        own = deviations[..., [j]]
        slopes = (own * deviations).sum(0) / (own**2).sum(0)
        yield np.where(is_real, (2 * side - 1) * self._width[:, [j]] * slopes, 0)
        is_intercept = self._model.parameters.is_intercept
        if is_intercept.any() and not is_intercept[j]:
            for lead in INTERCEPT_LEADS:
                yield np.where(is_intercept, lead * self._width, 0)

    def _path(
        self, j: int, side: int, drift: FloatArray, scaling: tuple[IntArray, float] | None
    ) -> Path:
        def path(t: FloatArray) -> FloatArray:
            theta = self._centre + drift * t[..., None]
            if scaling is not None:
                scale, power = scaling
                theta[..., scale] *= (1 + t[..., None]) ** power
            theta[..., j] = _towards(self._ends[side, j], self._centre[:, j], self._width[:, j], t)
            return theta

        return path

    def _fall_along(self, path: Path, rise: Growth) -> Growth:
        return _fall(self.posterior.joint_logpdf, path)


class _ModelTails(_JointTails):
    """Of one group, from its prior and its likelihood. A numerical posterior has no far tails."""

    @cached_property
    def _model(self) -> Model:
        return self.estimation.model.groups[self.groups[0]]

    def _fall_along(self, path: Path, rise: Growth) -> Growth:
        of_prior = _fall(self._log_prior, path)
        if not rise.times(2).outgrows(of_prior).any():  # which saves the dearer likelihood
            return of_prior
        return of_prior.plus(self._fall_of_likelihood(path))

    def _fall_of_likelihood(self, path: Path) -> Growth:
        """A user's own may be 0 from some point on, which must not be taken for an overflow."""
        function = self._model.function
        for reach in LIKELIHOOD_REACH if function.is_tested else LIKELIHOOD_REACH[:1]:
            t = reach * np.exp(LOG_STEP * np.arange(1 - WINDOW, 1))[:, None]
            logs = _guarded(function.log_likelihood)(path(t))
            if np.isfinite(logs).all():
                break
        return Growth.of_fall(logs, reach)

    def _log_prior(self, theta: FloatArray) -> FloatArray:
        if self.estimation.prior.is_hierarchical:
            return self._log_prior_in_population(theta)
        lower, upper = self._model.bounds()
        is_inside = np.all((lower <= theta) & (theta <= upper), axis=-1)
        return np.where(is_inside, _guarded(self._model.log_prior)(theta), -np.inf)

    def _log_prior_in_population(self, theta: FloatArray) -> FloatArray:
        """Under a heavy-tailed spread it is as good as flat, and otherwise it is not known.

        A parameter that is not pooled, such as the noise, has a prior of its own.
        """
        from bayesfit._estimation.infinite_rows import rate_in_population

        strata = self.estimation.inference.strata
        stratum = next(own for own in strata if self.groups[0] in own.groups)
        model = stratum.inference.model
        is_heavy = rate_in_population(self.estimation, stratum) == 0
        total = np.full(theta.shape[:-1], 0.0 if is_heavy else np.nan)
        for j, name in enumerate(self._model.parameters.names):
            is_shared = name in model.parameters.names and name not in stratum.pooling.labels
            prior = model.joint.marginal(model.parameters.names.index(name)) if is_shared else None
            if prior is not None:
                total += prior.joint_logpdf(theta[..., [j]])
        return total
