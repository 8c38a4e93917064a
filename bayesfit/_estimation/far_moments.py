"""A predictive's mean and sd, where they come from a tail that the posterior's nodes do not reach.

That happens when the expected response is e to the power of something uncertain: the predictor of
a Poisson regression far outside the data, or half the variance of a log-normal.
"""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.grid import Grid
from bayesfit._errors import FitWarning
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.moments import MEAN, SQUARE, SQUARE_OF_EXPECTED, Moment
from bayesfit._estimation.notes import callers_level
from bayesfit._inference.posterior.infinite_mean import Divergence
from bayesfit._inference.posterior.tilted import GOOD_ERROR, MOST_ERROR, Tilting
from bayesfit._inference.unused import Remainder
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices
from bayesfit.likelihoods._inputs import NewData
from bayesfit.priors._density import has_finite_mass

NARROW = 0.8
"""The sd of an exponent up to which the nodes give the mean of its exponential to about 2%. That
mean is then finite too, if the density is log-concave: an infinite one takes an sd of 1 or more."""
FAIRLY_NARROW = 1.3
"""Up to this sd they give it to about 5%, so they stand in if the tilted integral fails."""
SHARED_ERROR = 2 * GOOD_ERROR
"""One row's draws serve another row too, if they give its integral with no more error."""
AGREEMENT = 3
"""In standard errors. A quadrature that is this close to the tilted integral is the more exact."""
CELLS = 2**20
"""Of rows by coefficients, that are held at once."""
STANDARD_NODES = np.linspace(-7, 7, 101)
"""In sds, for an integral over a mean. They give a moment to about three digits."""
NOISE_NODES = 200
"""Across a noise's posterior, and as many to each side of it."""
NOISE_REACH = 1e6
"""The factor by which those on the sides go beyond it."""
LEVELS = np.array([0.001, 0.05, 0.5, 0.95, 0.999])
"""The quantiles of a posterior and a prior at which the panels of a tilted density begin."""


@dataclass(frozen=True, eq=False)
class CountMoments:
    """Of new rows of a Poisson regression, given the `usual` predictive, a mixture over nodes."""

    estimation: Estimation
    new: NewData
    usual: ArrayDistribution
    _groups: dict[int, "_Rates"] = field(default_factory=dict)

    @cached_property
    def _usual_mean(self) -> FloatArray:
        return self.usual.mean()

    @cached_property
    def _mean(self) -> FloatArray:
        return self._moment(1, self._usual_mean)

    def mean(self) -> FloatArray:
        return self._mean.copy()

    def sd(self) -> FloatArray:
        """The variance is E[m] + E[m^2] - E[m]^2, for the expected count m."""
        sd, mean = self.usual.sd(), self._usual_mean
        usual_square = sd**2 - mean + mean**2
        square = self._moment(2, usual_square)
        is_usual = (square == usual_square) & (self._mean == mean)
        variance = self._mean + np.maximum(square - self._mean**2, 0)
        sd = np.where(is_usual, sd, np.sqrt(variance))
        return np.where(np.isinf(square) | np.isinf(self._mean), np.inf, sd)

    def _moment(self, power: int, usual: FloatArray) -> FloatArray:
        """E[m^power], with the `usual` value wherever that can be trusted."""
        exposure = self.new.column("exposure")[:, 0]
        is_asked = ~np.isnan(self._usual_mean[:, 0]) & (exposure > 0)
        moment = usual[:, 0].copy()
        for group in np.unique(self.new.codes[is_asked]):
            if group not in self._groups:
                self._groups[group] = _Rates.of(self.estimation, group)
            rows = np.flatnonzero(is_asked & (self.new.codes == group))
            size = exposure[rows] ** power
            far, logs = self._groups[group].log_moments(self.new[rows], power, moment[rows] / size)
            moment[rows[far]] = size[far] * np.exp(logs)
        lost = int((np.isnan(moment) & is_asked).sum())
        if lost:
            message = (
                f"The predictive {'mean' if power == 1 else 'sd'} of {lost:,} of {len(moment):,} "
                "rows is NaN. They lie so far outside the data that it depends on a tail of the "
                "posterior which draws cannot give. Use the predictive's quantiles, or the MAP."
            )
            warnings.warn(message, FitWarning, callers_level())
        return moment[:, None]


def has_infinite_square_of_rate(estimation: Estimation, new: NewData) -> BoolArray:
    """Marks the new rows of a Poisson regression whose expected count has no finite sd."""
    is_infinite = np.zeros(len(new), bool)
    medians = estimation.posterior.for_prediction.centre()
    is_asked = (new.column("exposure")[:, 0] > 0) & ~np.isnan(medians.sum(1))[new.codes]
    for group in np.unique(new.codes[is_asked]):
        rows = np.flatnonzero(is_asked & (new.codes == group))
        is_infinite[rows] = _Rates.of(estimation, group).is_infinite(new[rows], 2)
    return is_infinite


@dataclass(frozen=True, eq=False)
class _Rates:
    """Moments of exp(x @ theta) under one group's posterior."""

    tilting: Tilting
    kept: IntArray
    """The coefficients that have a posterior, which are those of the tilting's model."""
    size: int
    is_quadrature: bool

    @classmethod
    def of(cls, estimation: Estimation, group: int) -> "_Rates":
        posterior = estimation.posterior.for_prediction.rows(np.array([group]))
        points, weights = posterior.nodes()
        model, kept = estimation.inference.groups[group].model, np.arange(points.shape[1])
        remainder = Remainder.of(model) if estimation.posterior.spaces else None
        if remainder is not None:
            model, kept = remainder.model, np.flatnonzero(remainder.kept)
        tilting = Tilting(model, points[:, kept], weights, estimation.seed)
        is_quadrature = not posterior.is_sampled and bool(np.ptp(weights) > 0)
        return cls(tilting, kept, points.shape[1], is_quadrature)

    @property
    def model(self) -> Model:
        return self.tilting.model

    @cached_property
    def _divergence(self) -> Divergence:
        return Divergence(self.model)

    @cached_property
    def _spread(self) -> FloatArray:
        """Rows S with S'S the posterior's covariance."""
        points, weights = self.tilting.points, self.tilting.weights
        return np.linalg.qr((points - weights @ points) * np.sqrt(weights)[:, None]).R

    @cached_property
    def _spread_without_heavy_priors(self) -> FloatArray:
        """The same from the curvature of all else. Far out, such a prior holds nothing back."""
        prior = self.model.coefficient_prior
        light = tuple(term for term in prior.terms if term.distribution.is_log_concave)
        objective = replace(self.model.conditional(), prior=replace(prior, terms=light))
        z = objective.cost.coordinates.centre(self.tilting.weights @ self.tilting.points)
        scale = np.sqrt(objective.curvature(z))
        scale[scale == 0] = 1
        values, vectors = np.linalg.eigh(objective.hessian(z) / scale / scale[:, None])
        sds = np.sqrt(objective.weight / np.maximum(values, np.finfo(float).eps))
        return objective.uncentre_steps((vectors * sds).T / scale)

    def _sd(self, spread: FloatArray, new: NewData) -> FloatArray:
        """Of each row's predictor."""
        steps = np.zeros((len(spread), 1, self.size))
        steps[:, 0, self.kept] = spread
        intercept = bool(self.model.likelihood.has_intercept)
        parts = (np.arange(len(new))[part] for part in slices(len(new), CELLS / len(steps)))
        sds = [np.linalg.norm(new[rows].linear(steps, intercept), axis=0) for rows in parts]
        return np.concatenate(sds)[:, 0]

    def _far_rows(self, new: NewData, power: int) -> tuple[IntArray, FloatArray]:
        """Those whose exponent is not narrow, and the sd of every row's."""
        sd = reach = power * self._sd(self._spread, new)
        if not self.model.coefficient_prior.is_log_concave:
            reach = np.maximum(sd, power * self._sd(self._spread_without_heavy_priors, new))
        return np.flatnonzero(~(reach <= NARROW)), sd

    def _tilts(self, new: NewData, power: int) -> FloatArray:
        return power * new.design(bool(self.model.likelihood.has_intercept))[:, self.kept]

    def is_infinite(self, new: NewData, power: int) -> BoolArray:
        is_infinite = np.zeros(len(new), bool)
        far, _ = self._far_rows(new, power)
        tilts, of_row = np.unique(self._tilts(new[far], power), axis=0, return_inverse=True)
        found = np.zeros(len(tilts), bool)
        for row in range(len(tilts)):
            if not found[row]:
                found |= self._infinite_with(row, tilts)
        is_infinite[far] = found[of_row.ravel()]
        return is_infinite

    def log_moments(
        self, new: NewData, power: int, usual: FloatArray
    ) -> tuple[IntArray, FloatArray]:
        """The rows whose `usual` moment cannot be trusted, and the log of the right one."""
        far, sd = self._far_rows(new, power)
        if not len(far):
            return far, np.zeros(0)
        tilts = self._tilts(new[far], power)
        # In an order of their own, so that no row's answer depends on where it stands.
        tilts, of_row = np.unique(tilts, axis=0, return_inverse=True)
        logs, errors = (values[of_row.ravel()] for values in self._integrate(tilts))
        log_usual = np.log(usual[far])
        is_lost = ~(errors <= MOST_ERROR)
        logs[is_lost] = np.nan
        is_usual = is_lost & (sd[far] <= FAIRLY_NARROW)
        if self.is_quadrature:
            is_usual |= abs(log_usual - logs) <= AGREEMENT * errors
        return far[~is_usual], logs[~is_usual]

    def _infinite_with(self, row: int, tilts: FloatArray) -> BoolArray:
        """Marks the tilts whose mean diverges along the direction that is likeliest for `row`."""
        direction = None
        if self._divergence.is_possible and not self.model.joint.jeffreys:
            direction = self._divergence.best_direction(tilts[row])
        if direction is None:
            return np.zeros(len(tilts), bool)
        return self._divergence.shown_by(direction, tilts)

    def _integrate(self, tilts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """log E exp(c @ theta) for each row c, and its standard error."""
        logs, errors = np.full(len(tilts), np.nan), np.zeros(len(tilts))
        is_open = np.ones(len(tilts), bool)

        def settle_if_infinite(row: int) -> None:
            if is_open[row]:
                is_infinite = is_open & self._infinite_with(row, tilts)
                logs[is_infinite], is_open[is_infinite] = np.inf, False

        # Only under a log-concave density do even weights show that a neighbour's mean is finite.
        if not self.model.is_log_concave:
            for row in range(len(tilts)):
                settle_if_infinite(row)
        for row in range(len(tilts)):
            if self.model.is_log_concave:
                settle_if_infinite(row)
            if not is_open[row]:
                continue
            base, base_error = self.tilting.log_normaliser
            if not base_error <= MOST_ERROR:
                errors[row], is_open[row] = np.inf, False
                continue
            rows = np.flatnonzero(is_open)
            found, error = self.tilting.sample_for(tilts[row]).integrals(tilts[rows])
            is_served = (rows == row) | (error <= SHARED_ERROR)
            rows = rows[is_served]
            logs[rows], errors[rows] = (
                found[is_served] - base,
                np.hypot(error[is_served], base_error),
            )
            is_open[rows] = False
        return logs, errors


@dataclass(frozen=True, eq=False)
class LogNormalMoments:
    """Of new rows whose log is Gaussian, under a prior on the variance that has no closed form.

    E[y^k] is the posterior mean of exp(k mean + k^2 variance / 2). It is finite only if the prior
    of the variance falls faster than that grows.
    """

    estimation: Estimation
    new: NewData

    def mean(self) -> FloatArray:
        return np.exp(self._log_moment(MEAN))

    def sd(self) -> FloatArray:
        first, second = self._log_moment(MEAN), self._log_moment(SQUARE)
        sd = np.exp(first) * np.sqrt(np.expm1(second - 2 * first))
        return np.where(np.isposinf(second), np.inf, sd)

    def has_infinite_square_of_mean(self) -> BoolArray:
        return np.isposinf(self._log_moment(SQUARE_OF_EXPECTED))[:, 0]

    def _log_moment(self, moment: Moment) -> FloatArray:
        groups, first_rows, of_row = np.unique(self.new.codes, True, True)
        logs = [
            self._of_group(g, self.new[np.array([row])], moment)
            for g, row in zip(groups, first_rows)
        ]
        return np.array(logs)[of_row, None]

    def _of_group(self, group: int, row: NewData, moment: Moment) -> float:
        estimation = self.estimation
        model = estimation.inference.groups[group].model
        last = model.parameters.size - 1
        posterior = estimation.posterior.for_prediction.rows(np.array([group])).columns([last])
        known = [
            own
            for own in (posterior, model.joint.marginal(last))
            if own is not None and own.is_proper
        ]
        places = [own.quantile(LEVELS[:, None, None]).ravel() for own in known]
        if np.isnan(places[0]).any():
            return np.nan
        landmarks = [pair for own in places for pair in zip(own, np.gradient(own))]
        lower, upper = (bound[last] for bound in model.bounds())

        def log_joint(own: Moment, theta: FloatArray) -> FloatArray:
            log_y = estimation.likelihood.observation(theta[:, None], row, estimation.data)
            log_moment = own.power * log_y.log_mgf(own.order)[:, 0, 0]
            return model.log_posterior(theta[:, None])[:, 0] + log_moment

        def log_integral(own: Moment) -> float:
            if last:
                return _over_noise_and_mean(model, partial(log_joint, own), places[0], own.tilt)
            grid = Grid.of(lambda x: log_joint(own, x[:, None]), (lower, upper), landmarks)
            return float(grid.log_normaliser[0]) if has_finite_mass(grid) else np.inf

        return log_integral(moment) - log_integral(Moment(0, 1))


def _over_noise_and_mean(model: Model, log_joint: LogDensity, bulk: FloatArray, k: int) -> float:
    """The log of the integral over both, or infinity if it is still growing with the noise.

    `bulk` has some quantiles of the noise's posterior, across which the nodes are closest.
    """
    lower, upper = (bound[-1] for bound in model.bounds())
    near = np.geomspace(bulk[0], bulk[-1], NOISE_NODES)
    beyond = 1 + np.geomspace(near[1] / near[0] - 1, NOISE_REACH, NOISE_NODES)
    noise = np.unique(np.clip([bulk[0] / beyond, near, bulk[-1] * beyond], lower, upper))
    logs = _over_mean(model, log_joint, noise, k)
    if noise[-1] < upper and logs[-1] > logs[-2]:
        return np.inf
    return float(_log_trapezoid(noise, logs))


def _log_trapezoid(x: FloatArray, logs: FloatArray) -> FloatArray:
    """The log of the integral of exp(logs) along the last axis, in which x ascends."""
    widths = np.gradient(x, axis=-1)
    widths[..., [0, -1]] /= 2
    return np.asarray(special.logsumexp(np.where(widths > 0, logs + np.log(widths), -np.inf), -1))


def _over_mean(model: Model, log_joint: LogDensity, noise: FloatArray, k: int) -> FloatArray:
    """The log of the integral over an unknown mean, at each value of the noise.

    The trapezoid rule has nodes across the mean's prior, and across its likelihood times
    exp(k mean), which is a normal about the sample's mean plus k variance / n.
    """
    assert model.linear is not None
    variance_of_mean = model.linear.dispersion(noise[:, None]) / model.function.n
    centres = model.linear.least_squares.solution[0] + k * variance_of_mean
    means = np.outer(np.sqrt(variance_of_mean), STANDARD_NODES) + centres[:, None]
    prior = model.joint.marginal(0)
    if prior is not None and prior.is_proper:
        of_prior = prior.quantile(special.ndtr(STANDARD_NODES)[:, None, None]).ravel()
        means = np.hstack([means, np.tile(of_prior, (len(noise), 1))])
    lower, upper = (bound[0] for bound in model.bounds())
    means = np.sort(np.clip(np.nan_to_num(means), lower, upper))
    theta = np.stack(np.broadcast_arrays(means, noise[:, None]), axis=-1)
    return _log_trapezoid(means, log_joint(theta.reshape(-1, 2)).reshape(means.shape))
