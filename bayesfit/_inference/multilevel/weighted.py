"""A mixed model's posterior by importance sampling, where the effects alone integrate out.

That is a family with one factor, or a linear model whose coefficients' prior is not Gaussian.

With few groups the posterior is a funnel: the larger the sd, the less is known of the intercept. So
the coefficients are measured from their mean, and in their sds, under the working linear model at
each node. In those coordinates v the funnel is nearly a cylinder.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._functions.results import Posterior
from bayesfit._inference.multilevel import collapsed, nodes
from bayesfit._inference.multilevel.latent import MixedPosterior, Sampled, without_unidentified
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.surrogate import Surrogate
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._multilevel.combinations import Sample
from bayesfit._multilevel.elimination import Factorisation
from bayesfit._multilevel.function import Spread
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
DRAWS = 16_000
"""Of the effects. Their means then have an error of 0.008 sds, beside that of the nodes."""
LEAST_DRAWS = 1000
"""However large the model."""
DRAW_CELLS = 3e7
"""Draws times rows, which take about 15 s."""


@dataclass(frozen=True, eq=False)
class _Target:
    """The log posterior of points (v, z)."""

    tails: Tails
    rule: Hermite | None
    """None for a linear model."""
    surrogate: Surrogate | None = None

    @property
    def problem(self) -> Problem:
        return self.tails.point.problem

    def given(self, z: FloatArray) -> Given:
        spread = self.problem.natural.spread(z)
        return Given.of(self.tails.point.working_model, self.problem.coefficients, spread)

    def parts(self, points: FloatArray) -> tuple[FloatArray, FloatArray, Given]:
        """gamma, z, and the working model's distribution of the one given the other."""
        v, z = np.hsplit(points, [self.problem.coefficients.size])
        given = self.given(z)
        return given.gamma(v), z, given

    def reported(self, points: FloatArray) -> FloatArray:
        gamma, z, _ = self.parts(points)
        values = np.hstack(
            [self.problem.coefficients.beta(gamma), self.problem.natural.reported(z)]
        )
        return np.nan_to_num(values)

    def _modes(self, c: FloatArray, spread: Spread) -> Modes:
        """The search starts from the working model's."""
        assert self.rule is not None
        u = self._factorisation(spread).standard_effects(residual_vectors(c))
        start = np.moveaxis(u.reshape(len(c), *self.problem.function.factors[0].shape), -1, 0)
        return self.rule.modes(c, spread, start, ROUGH_DECREMENT)

    def _factorisation(self, spread: Spread) -> Factorisation:
        return self.tails.point.working_model.at(spread.lambdas)

    def log_likelihood(self, c: FloatArray, spread: Spread) -> FloatArray:
        if self.rule is None:
            return self.problem.marginal(c, spread, False)[0]
        values = np.empty(len(c))
        for part in self.rule.batches(len(c)):
            own = spread.at(part)
            values[part] = self.rule.integrals(self._modes(c[part], own), own.auxiliary, False)[0]
        return values

    def lacking(self, points: FloatArray) -> FloatArray:
        """What the working model's log likelihood lacks of the true one."""
        gamma, z, _ = self.parts(points)
        c, spread = self.problem.coefficients.c(gamma), self.problem.natural.spread(z)
        return self.log_likelihood(c, spread) - self._of_working_model(c, spread)

    def _of_working_model(self, c: FloatArray, spread: Spread) -> FloatArray:
        deviances, _ = self.tails.point.working_model.deviances(residual_vectors(c), spread)
        return -deviances / 2

    def log_density(self, points: FloatArray) -> FloatArray:
        coefficients, natural = self.problem.coefficients, self.problem.natural
        gamma, z, given = self.parts(points)
        c, spread = coefficients.c(gamma), natural.spread(z)
        if self.surrogate is None:
            values = self.log_likelihood(c, spread)
        else:
            values = self._of_working_model(c, spread) + self.surrogate(points)
        values += coefficients.log_prior(gamma) + natural.log_prior(z, True) + given.log_volume
        return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf, posinf=-np.inf)

    def sample(self, points: FloatArray, rng: np.random.Generator) -> Sample:
        """With a draw of the effects at each point."""
        problem = self.problem
        factors = problem.function.factors
        gamma, z, _ = self.parts(points)
        c, spread = problem.coefficients.c(gamma), problem.natural.spread(z)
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
        moved = np.hstack([self.given(z).standardised(gamma), z])
        above, below = np.split(moved[1:], 2)
        return moved[0], 5 * (above - below).T


def applies(problem: Problem) -> bool:
    function = problem.function
    has_marginal = problem.linear is not None or isinstance(problem.marginal, Hermite)
    is_collapsed = problem.linear is not None and problem.coefficients.prior.is_gaussian
    return has_marginal and not is_collapsed and function.parameters.size <= MOST_COORDINATES


def posterior(tails: Tails, rng: np.random.Generator) -> Posterior | None:
    problem = tails.point.problem
    target = _Target(tails, None)
    centre, root = target.first_normal
    if isinstance(problem.marginal, Hermite):
        for_family = _for_family(tails, problem.marginal, centre, root, rng)
        if for_family is None:
            return None
        target = for_family
    is_exact = target.rule is not None and target.surrogate is None
    work = (target.rule if target.rule and is_exact else tails.point.working_model).work
    most = min(MOST_NODES, MOST_WORK / work)
    found = nodes.weighted_nodes(
        target.log_density, target.reported, centre, root, tails.of_parameters, most, rng
    )
    if not found.is_usable:
        return None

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


def _for_family(
    tails: Tails, marginal: Hermite, centre: FloatArray, root: FloatArray, rng: np.random.Generator
) -> _Target | None:
    """With a surrogate if the rows are costly and it is accurate.

    Without one, a rule in several terms has so many points that Markov chains are quicker.
    """
    has_one_term = len(tails.point.problem.function.factors[0].terms) == 1
    n_rows = len(marginal.function.rows)
    if not has_one_term and n_rows < MANY_ROWS:
        return None
    trials = centre + 1.5 * rng.standard_normal((TRIAL_POINTS, len(centre))) @ root.T
    target = _with_enough_points(tails, marginal, trials)
    if n_rows >= MANY_ROWS:
        target = replace(target, surrogate=Surrogate.fitted(target.lacking, centre, root, rng))
    return target if has_one_term or target.surrogate is not None else None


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
