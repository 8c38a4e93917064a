"""A mixed model's posterior by importance sampling, where the effects alone integrate out.

That is a family with one factor, or a linear model whose coefficients' prior is not Gaussian.

With few groups the posterior is a funnel: the larger the sd, the less is known of the intercept. So
the coefficients are measured from their mean, and in their sds, under the working linear model at
each node. In those coordinates v the funnel is nearly a cylinder.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._functions.results import Posterior
from bayesfit._inference.multilevel import collapsed, nodes
from bayesfit._inference.multilevel.latent import MixedPosterior, Sampled, without_unidentified
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.surrogate import Surrogate
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._multilevel.combinations import Sample
from bayesfit._multilevel.elimination import Factorisation
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.given import Given, residual_vectors
from bayesfit._multilevel.hermite import ORDERS, Hermite, Modes
from bayesfit._numeric import FloatArray
from bayesfit._sampling.chains import MOST_WORK
from bayesfit.optimize._ascent import ascend

MOST_COORDINATES = 24
"""With more, the weights are so uneven that Markov chains are quicker."""
MOST_NODES = 70_000
"""Likewise for a shape that needs more nodes than this."""
ROUGH_DECREMENT = 0.03
"""Newton's, for a level's mode. After that step it is off by about 0.01 sd, which moves no sum."""
TRIAL_POINTS = 24
"""From the first normal, widened by half, at which the order of the quadrature is chosen."""
MOST_ERROR = 0.01
"""The sd of the error in their log likelihoods. It shifts a mean by at most as many sds."""
MANY_ROWS = 500
"""With fewer, a surrogate is seldom accurate, and the rows themselves are quick enough."""
CHECKED_DRAWS = 1500
"""From which the furthest are taken, to check a surrogate."""
DRAWS = 16_000
"""Of the effects. Their means then have an error of 0.008 sds, beside that of the nodes."""
LEAST_DRAWS = 1000
"""However large the model."""
DRAW_CELLS = 3e7
"""Draws times rows, which take about 15 s."""


class _Parts(NamedTuple):
    points: FloatArray
    v: FloatArray
    z: FloatArray
    gamma: FloatArray
    spread: Spread
    given: Given
    """The working model's distribution of gamma, given z."""


@dataclass(frozen=True, eq=False)
class _Target:
    """The log posterior of points (v, z)."""

    tails: Tails
    rule: Hermite | None
    """None for a linear model."""
    surrogate: Surrogate | None = None
    _last: list[_Parts] = field(default_factory=list)

    @property
    def work(self) -> float:
        """Of one value of the density."""
        if self.rule is None or self.surrogate is not None:
            return self.tails.point.working_model.work
        return self.rule.work

    @property
    def problem(self) -> Problem:
        return self.tails.point.problem

    def given(self, spread: Spread) -> Given:
        return Given.of(self.tails.point.working_model, self.problem.coefficients, spread)

    def parts(self, points: FloatArray) -> _Parts:
        """The last are kept, since a rule asks for the density and then for the parameters."""
        if not self._last or not np.array_equal(self._last[0].points, points):
            v, z = np.hsplit(points, [self.problem.coefficients.size])
            spread = self.problem.natural.spread(z)
            given = self.given(spread)
            self._last[:] = [_Parts(points, v, z, given.gamma(v), spread, given)]
        return self._last[0]

    def reported(self, points: FloatArray) -> FloatArray:
        own = self.parts(points)
        beta = self.problem.coefficients.beta(own.gamma)
        return np.nan_to_num(np.hstack([beta, self.problem.natural.reported_at(own.spread)]))

    def _modes(self, c: FloatArray, spread: Spread) -> Modes:
        """The search starts from the working model's."""
        assert self.rule is not None
        u = self._factorisation(spread).standard_effects(residual_vectors(c))
        start = np.moveaxis(u.reshape(len(c), *self.problem.function.factors[0].shape), -1, 0)
        return self.rule.modes(c, spread, start, ROUGH_DECREMENT)

    def _factorisation(self, spread: Spread) -> Factorisation:
        return self.tails.point.working_model.at(spread.lambdas)

    def _log_likelihood(self, parts: _Parts) -> FloatArray:
        c, spread = self.problem.coefficients.c(parts.gamma), parts.spread
        if self.rule is None:
            return self.problem.marginal(c, spread, False)[0]
        values = np.empty(len(c))
        for part in self.rule.batches(len(c)):
            own = spread.at(part)
            values[part] = self.rule.integrals(self._modes(c[part], own), own.auxiliary, False)[0]
        return values

    def _of_working_model(self, parts: _Parts) -> FloatArray:
        """Its deviance at gamma is the least one plus |v|^2, less the working prior's share."""
        of_prior = residual_vectors(parts.gamma) @ self.problem.coefficients.working_rows.T
        deviance = parts.given.deviance + (parts.v**2).sum(1) - (of_prior**2).sum(1)
        return np.asarray(-(parts.given.log_determinant + deviance) / 2)

    def lacking(self, points: FloatArray) -> FloatArray:
        """What the working model's log likelihood lacks of the true one."""
        parts = self.parts(points)
        return self._log_likelihood(parts) - self._of_working_model(parts)

    def log_density(self, points: FloatArray) -> FloatArray:
        parts = self.parts(points)
        if self.surrogate is None:
            values = self._log_likelihood(parts)
        else:
            values = self._of_working_model(parts) + self.surrogate(points)
        values += self.problem.coefficients.log_prior(parts.gamma) + parts.given.log_volume
        values += self.problem.natural.log_prior(parts.z, True)
        return np.where(np.isfinite(values), values, -np.inf)

    def sample(self, points: FloatArray, rng: np.random.Generator) -> Sample:
        """With a draw of the effects at each point."""
        problem = self.problem
        factors = problem.function.factors
        _, _, z, gamma, spread, _ = self.parts(points)
        c = problem.coefficients.c(gamma)
        effects = np.empty((len(points), factors.n_effects))
        for part in (self.rule or self.tails.point.working_model).batches(len(points)):
            own = spread.at(part)
            if self.rule is None:
                noise = own.sigma[:, None] * rng.standard_normal(effects[part].shape)
                effects[part] = self._factorisation(own).effects(residual_vectors(c[part]), noise)
            else:
                u = self.rule.draw(self._modes(c[part], own), own.auxiliary, rng)
                by_effect = np.moveaxis(u, 0, -1).reshape(u.shape[1], -1)
                effects[part] = factors.scaled(own.lambdas, by_effect)
        beta = problem.coefficients.beta(gamma)
        return Sample(beta, problem.natural.reported(z), effects, spread)

    @cached_property
    def first_normal(self) -> tuple[FloatArray, FloatArray]:
        """The centre and the covariance root of the normal at the mode, carried over to (v, z)."""
        problem = self.problem
        count = problem.coefficients.size
        z = collapsed.starts(self.tails)
        starts = np.hstack([np.repeat(self.tails.point.gamma, len(z), axis=0), z])
        surface = problem.surface(problem.natural, jacobian=True)
        start = starts[np.nanargmax(surface(starts, False)[0])] if len(z) > 1 else starts[0]
        penalty = problem.coefficients.penalty(z.shape[1])
        peak = ascend(surface, start, count, penalty, last_gain=nodes.NEAR_ENOUGH)
        if penalty is not None:  # a kink has no curvature, so the working prior's stands in
            rows = problem.coefficients.working_rows[:, :-1]
            peak.information[:count, :count] += rows.T @ rows

        steps = nodes.covariance_root(peak, count).T / 10
        gamma, z = np.hsplit(peak.point + np.vstack([0 * peak.point, steps, -steps]), [count])
        moved = np.hstack([self.given(problem.natural.spread(z)).standardised(gamma), z])
        above, below = np.split(moved[1:], 2)
        return moved[0], 5 * (above - below).T


def applies(problem: Problem) -> bool:
    function = problem.function
    has_marginal = problem.linear is not None or isinstance(problem.marginal, Hermite)
    is_collapsed = problem.linear is not None and problem.coefficients.prior.is_gaussian
    return has_marginal and not is_collapsed and function.parameters.size <= MOST_COORDINATES


def posterior(tails: Tails, rng: np.random.Generator) -> Posterior | None:
    centre, root = _Target(tails, None).first_normal
    for target in _targets(tails, centre, root, rng):
        most = min(MOST_NODES, MOST_WORK / target.work)
        found = nodes.weighted_nodes(
            target.log_density, target.reported, centre, root, tails.of_parameters, most, rng
        )
        if not found.is_usable:
            return None
        surrogate = target.surrogate
        if surrogate is None or surrogate.holds_at(target.lacking, found.draw(rng, CHECKED_DRAWS)):
            return _as_posterior(target, found, rng)
    return None


def _targets(
    tails: Tails, centre: FloatArray, root: FloatArray, rng: np.random.Generator
) -> Iterator[_Target]:
    """Those to try in turn: for a family one with a surrogate, and then the rows themselves.

    With the rows, a rule in several terms has so many points that Markov chains are quicker.
    """
    problem = tails.point.problem
    if not isinstance(problem.marginal, Hermite):
        yield _Target(tails, None)
        return
    _, n_terms = problem.function.factors[0].shape
    may_be_smooth = len(problem.function.X.ones) >= MANY_ROWS
    if n_terms > 1 and not may_be_smooth:
        return
    trials = centre + 1.5 * rng.standard_normal((TRIAL_POINTS, len(centre))) @ root.T
    exact = _with_enough_points(tails, problem.marginal, trials)
    if may_be_smooth:
        positions = range(-problem.coefficients.size, len(centre) - problem.coefficients.size)
        is_log_sd = np.array([j >= 0 and problem.natural.is_relative(j) for j in positions])
        surrogate = Surrogate.fitted(exact.lacking, centre, root, is_log_sd, rng)
        if surrogate is not None:
            yield replace(exact, surrogate=surrogate)
    if n_terms == 1:
        yield exact


def _as_posterior(target: _Target, found: nodes.Weighted, rng: np.random.Generator) -> Posterior:
    tails, problem = target.tails, target.problem
    seed = int(rng.integers(2**63))

    def sample() -> Sample:
        own = np.random.default_rng(seed)
        size = int(np.clip(DRAW_CELLS / len(problem.function.X.ones), LEAST_DRAWS, DRAWS))
        return target.sample(found.draw(own, size), own)

    return MixedPosterior(
        without_unidentified(tails, found.rule.distribution),
        lambda: found.evidence,
        nodes.budget_flags(found.diagnostic),
        found.diagnostic,
        latent=Sampled(tails, sample, seed),
    )


def _with_enough_points(tails: Tails, marginal: Hermite, trials: FloatArray) -> _Target:
    """A posterior needs far fewer digits than an estimate, but needs them at larger sds too."""
    target = _Target(tails, replace(marginal, order=ORDERS[0]))
    values = target.log_density(trials)
    while target.rule is not None and (rule := target.rule.finer()) is not None:
        finer = _Target(tails, rule)
        finer_values = finer.log_density(trials)
        errors = (finer_values - values)[np.isfinite(values + finer_values)]
        if np.sqrt(np.mean(errors**2)) < MOST_ERROR:
            break
        target, values = finer, finer_values
    return target
