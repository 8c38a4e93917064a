"""E exp(c @ theta) under a regression's posterior, where its draws cannot give that.

The mean is Z(c) / Z(0), with Z(c) the integral of the posterior density times exp(c @ theta). That
*tilted* density peaks about as many sds from the posterior as c @ theta has sds itself, which can
be far beyond every draw. So each integral is taken about its own mode (Tierney and Kadane, 1986),
by importance sampling.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._inference.search import descend
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, Floats, slices
from bayesfit._sampling.proposal import StudentMixture
from bayesfit.optimize import Newton

BATCH = 2000
"""Draws in each round of fitting a proposal, and in the first estimate."""
MOST_DRAWS = 32_000
"""Batches double up to about this many draws in all."""
GOOD_ERROR = 0.007
"""The relative standard error at which an integral needs no more draws."""
MOST_ERROR = 0.05
"""One with more, which rests on under 400 effective draws, is not to be trusted."""
MOST_REFITS = 4
"""Of the proposal to its own weighted draws. Skewness or a kink takes one or two."""
GOOD_SHARE = 0.5
"""A proposal with this share of effective draws is not worth refitting."""
EXTRA_DF = 4
"""The t's degrees of freedom are this plus the dimension, so that its tails cover the target's."""
OF_EACH_MODE = 0.1
"""The share of draws that the modes' own proposals keep beside a refitted one."""
LOOSE = 1e-6
"""The prior's weight in a descent that finds where the data alone would be."""
LOOSE_STEPS = 30
"""That descent is only a start, and may never end."""
SAME_MODE = 0.1
"""The distance in sds within which two descents have ended at one mode."""
CELLS = 2**22
"""Of draws by tilts, that are held at once."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _TiltedObjective(Conditional):
    """The objective less `pull @ z`."""

    pull: FloatArray

    @classmethod
    def of(cls, objective: Conditional, tilt: FloatArray) -> "_TiltedObjective":
        own = {field.name: getattr(objective, field.name) for field in fields(objective)}
        return cls(**own, pull=objective.weight * objective.cost.coordinates.centre_gradient(tilt))

    def _with_prior(
        self, points: FloatArray, costs: Floats, gradients: Floats
    ) -> tuple[FloatArray, FloatArray]:
        values, gradients = super()._with_prior(points, costs, gradients)
        return values - points @ self.pull, gradients - self.pull


class Sample(NamedTuple):
    """Draws of the coefficients, weighted so that they stand for the untilted density."""

    theta: FloatArray
    log_weights: FloatArray

    def integrals(self, tilts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """log Z(c) for each row c, and its standard error."""
        count = len(self.theta)
        logs, errors = np.empty((2, len(tilts)))
        for part in slices(len(tilts), CELLS / count):
            terms = tilts[part] @ self.theta.T + self.log_weights
            top = terms.max(axis=1)
            relative = np.exp(terms - top[:, None])
            mean = relative.mean(axis=1)
            logs[part] = top + np.log(mean)
            errors[part] = relative.std(axis=1) / mean / np.sqrt(count)
        return logs, np.nan_to_num(errors, nan=np.inf)


class _Bump(NamedTuple):
    """One t of a proposal, in the objective's coordinates z."""

    centre: FloatArray
    factor: FloatArray
    share: float = 1.0

    @property
    def student(self) -> StudentMixture:
        return StudentMixture.of_one(self.centre, self.factor, EXTRA_DF + len(self.centre))


@dataclass(frozen=True, eq=False)
class Tilting:
    """One group's model, which has coefficients alone, and points that stand for its posterior."""

    model: Model
    points: FloatArray
    weights: FloatArray
    seed: int

    @cached_property
    def _objective(self) -> Conditional:
        return self.model.conditional()

    @cached_property
    def _z(self) -> FloatArray:
        return self._objective.cost.coordinates.centre(self.points)

    @cached_property
    def log_normaliser(self) -> tuple[float, float]:
        """log Z(0) and its standard error."""
        none = np.zeros(self.points.shape[1])
        logs, errors = self.sample_for(none).integrals(none[None])
        return logs[0], errors[0]

    def sample_for(self, tilt: FloatArray) -> Sample:
        """Draws from around the tilted density. They serve nearby tilts too."""
        rng = np.random.default_rng(self.seed)
        at_modes = self._bumps_at_modes(tilt)
        if not at_modes:
            return Sample(self.points[:1], np.full(1, np.nan))
        bumps = at_modes
        best, best_count = bumps, 0.0
        for _ in range(MOST_REFITS + 1):
            sample = self._draw(bumps, BATCH, rng)
            weights = special.softmax(sample.log_weights + sample.theta @ tilt)
            effective = 1 / (weights @ weights)
            if effective > best_count:
                best, best_count = bumps, effective
            if not effective < GOOD_SHARE * BATCH:
                break
            kept = [bump._replace(share=OF_EACH_MODE) for bump in at_modes]
            bumps = [self._refitted(bumps[0], sample, weights), *kept]

        # The draws that chose the proposal would flatter it, so these are new.
        sample = self._draw(best, BATCH, rng)
        while len(sample.theta) < MOST_DRAWS and sample.integrals(tilt[None])[1][0] > GOOD_ERROR:
            more = self._draw(best, len(sample.theta), rng)
            sample = Sample._make(map(np.concatenate, zip(sample, more)))
        return sample

    def _bumps_at_modes(self, tilt: FloatArray) -> list[_Bump]:
        """A normal approximation at each mode of the tilted density, the highest first."""
        objective = _TiltedObjective.of(self._objective, tilt)
        starts = [self.weights @ self._z]
        if not self.model.is_log_concave:  # a heavy-tailed prior may let go of a coefficient
            loose = replace(objective, prior_weight=LOOSE * objective.prior_weight)
            of_data = descend(self.model, loose, starts[0], Newton(max_iter=LOOSE_STEPS)).x
            starts += [objective.start, self._z[np.argmax(self.points @ tilt)], of_data]
        runs = [descend(self.model, objective, z) for z in starts if np.isfinite(z).all()]
        bumps: list[_Bump] = []
        for run in sorted(runs, key=lambda run: run.cost):
            if run.status not in ("converged", "stalled") or not np.isfinite(run.cost):
                continue
            distances = (np.linalg.solve(old.factor, run.x - old.centre) for old in bumps)
            factor = self._factor_at(run.x)
            if factor is not None and all(np.linalg.norm(d) > SAME_MODE for d in distances):
                bumps.append(_Bump(run.x, factor))
        if bumps and not self.model.is_log_concave:  # the posterior's own modes may matter still
            own = self._factor_of(self._z, self.weights)
            bumps += [] if own is None else [_Bump(self.weights @ self._z, own)]
        return bumps

    def _factor_at(self, z: FloatArray) -> FloatArray | None:
        """Of the inverse Hessian. A kink counts as the precision of a Laplace prior, w^2 / 2."""
        objective = self._objective
        precision = objective.hessian_block(z, np.arange(len(z))) / objective.weight
        precision += np.diag(objective.prior.l1_weights() ** 2 / 2)
        lower, upper = objective.prior.bounds()
        precision += np.diag((upper - lower) ** -2.0)
        try:
            return np.asarray(np.linalg.cholesky(np.linalg.inv(precision)))
        except np.linalg.LinAlgError:
            return None

    @staticmethod
    def _factor_of(z: FloatArray, weights: FloatArray, extra: Floats = 0.0) -> FloatArray | None:
        """Of the covariance of weighted points, plus `extra`."""
        deviations = z - weights @ z
        try:
            return np.asarray(np.linalg.cholesky((deviations.T * weights) @ deviations + extra))
        except np.linalg.LinAlgError:
            return None

    def _refitted(self, old: _Bump, sample: Sample, weights: FloatArray) -> _Bump:
        """To the weighted draws. The old one counts as a draw for each dimension, and one more."""
        z = self._objective.cost.coordinates.centre(sample.theta)
        trust = 1 / (1 + (z.shape[1] + 1) * (weights @ weights))
        mean = weights @ z
        covariance = ((z - mean).T * weights) @ (z - mean)
        blend = trust * covariance + (1 - trust) * old.factor @ old.factor.T
        return _Bump(trust * mean + (1 - trust) * old.centre, np.linalg.cholesky(blend))

    def _draw(self, bumps: list[_Bump], size: int, rng: np.random.Generator) -> Sample:
        shares = np.array([bump.share for bump in bumps])
        counts = np.ceil(size * shares / shares.sum()).astype(int)
        students = [bump.student for bump in bumps]
        z = np.vstack([own.sample(rng, count) for own, count in zip(students, counts)])
        by_bump = np.array([own.logpdf(z) for own in students])
        log_proposal = special.logsumexp(by_bump, axis=0, b=counts[:, None] / len(z))
        theta = self._objective.uncentre(z)  # a shear, whose Jacobian is 1
        log_density = self.model.log_posterior(theta[:, None])[:, 0]
        return Sample(theta, np.where(np.isnan(log_density), -np.inf, log_density) - log_proposal)
