"""The posterior of a linear mixed model whose coefficients are flat or Gaussian.

Given the sds and the noise, the coefficients and the effects are Gaussian, and integrate out
exactly. That leaves a density in a few coordinates. The posterior of any linear combination is a
mixture of normals over some nodes of it, and its intervals come from that mixture's cdf.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesfit._distributions.base import PARAMETER_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.dependent import Dependent
from bayesfit._distributions.draws import Draws
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.symmetric import Normal
from bayesfit._distributions.tabulated import Tabulated
from bayesfit._errors import check_size
from bayesfit._functions.results import Flag, Posterior
from bayesfit._inference.multilevel import nodes, peaks, saturated
from bayesfit._inference.multilevel.latent import MixedPosterior, Shape, identified, sampler
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.straightened import straighten
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._inference.posterior.existence import no_posterior
from bayesfit._multilevel.combinations import Combinations, Sample
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.given import Given, residual_vectors
from bayesfit._multilevel.moments import moments
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit._sampling.chains import MOST_WORK
from bayesfit._sampling.lattice import lattice
from bayesfit._sampling.table import Table
from bayesfit.parameters import POSITIVE

PROBES = 48
"""The quantities, evenly spaced among all, by which the number of nodes is chosen."""
MOST_NODES = 150_000
"""Of the lattice rules. A shape that needs more is left to Markov chains."""
EVEN_POINTS = 2**14
"""Spread evenly over a table, they give the ends of an interval to about 0.02 sds."""
DRAWING_WORK = 5e9
"""About 5 s. Beyond that, draws whose sds are close share one factorisation."""
LEAST_FACTORISATIONS = 32
"""However costly they are. So large a model has sds that are known closely."""
CELLS = 2**22
"""Nodes times cross-products, 32 MB, that are handled at once."""


def log_density(problem: Problem, z: FloatArray) -> FloatArray:
    """That of the sds, correlations and noise."""
    function, coefficients = problem.linear, problem.coefficients
    assert function is not None
    values = problem.natural.log_prior(z, jacobian=True) + coefficients.working_constant
    for part in slices(len(z), CELLS / (coefficients.size + 1) ** 2):
        spread = problem.natural.spread(z[part])
        given = Given.of(function.elimination, coefficients, spread)
        values[part] += function.log_normaliser(spread.sigma) + given.log_integral
    return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)


def starts(tails: Tails) -> FloatArray:
    """The MAP, unless it is on a bound, in which case the scan's best sds join it."""
    problem = tails.point.problem
    z = problem.natural.of(tails.point.spread)
    for j in problem.limits:
        if abs(z[0, j]) > peaks.FAR / 2:  # all is level at a family's limit, so no search leaves it
            z[0, j] = problem.natural.of(problem.trial(np.ones(1))[1])[0, j]
    if abs(z[0, : problem.function.n_covariance]).max() < 5 and z.all():
        return z
    _, trials = problem.trial(np.array([0.1, 1, *problem.starts]))
    return np.vstack([z, problem.natural.of(trials)])


def posterior(tails: Tails, rng: np.random.Generator) -> Posterior | None:
    problem = tails.point.problem
    function, work = problem.function, problem.marginal.work
    density = partial(log_density, problem)
    peak = nodes.rough_mode(density, starts(tails))
    if saturated.noise_can_vanish(problem, density, peak):
        return no_posterior(problem.model, _NOISE_VANISHES)
    bent, table = None, None
    if not saturated.is_saturated(problem):
        nodes_per_factorisation = 7 if function.auxiliary else 1
        table = nodes.table_at(density, peak, work / nodes_per_factorisation)
    elif saturated.can_be_straightened(problem):
        bent = straighten(density, peak, inner=1)
        table = bent.table
    if table is not None and not table.is_proper:
        return no_posterior(problem.model, _NOISE_VANISHES)

    hyperposterior: nodes.Hyperposterior
    if bent is not None:
        hyperposterior = bent
        others = saturated.marginals(tails, bent)
    elif table is not None and table.is_accurate and table.is_resolved:
        hyperposterior = nodes.Tabled(table)
        others = _marginals(tails, table)
    else:
        root = nodes.covariance_root(peak)
        most = min(MOST_NODES, MOST_WORK / work)
        hyperposterior = nodes.weighted_nodes(
            density, problem.natural.reported, peak.point, root, tails.of_others, most, rng
        )
        if not hyperposterior.is_usable:
            return None
        others = [hyperposterior.rule.distribution]

    latent = Collapsed(tails, hyperposterior)
    coefficients = Combinations.of_coefficients(function)
    shape = 1, len(coefficients)
    parts = [latent.marginals(coefficients, shape), *others] if len(coefficients) else others
    draws = sampler(latent, coefficients, shape, slice(None))
    diagnostic = hyperposterior.diagnostic
    return MixedPosterior(
        Dependent(Stack(parts, PARAMETER_AXIS), draws),
        lambda: hyperposterior.evidence,
        nodes.budget_flags(diagnostic),
        diagnostic,
        latent=latent,
    )


_NOISE_VANISHES = Flag(
    "improper_posterior",
    "The posterior is improper: the effects can fit y exactly, which leaves it unlimited mass at a "
    "noise of zero. Give the noise with sd= or se=, or keep the default prior of the sds.",
)


def _marginals(tails: Tails, table: Table) -> list[ArrayDistribution]:
    """Of the sds, correlations and noise. If the table has other axes, they are known by points."""
    natural = tails.point.problem.natural
    count = len(table.axes)
    if not natural.has_anchors:
        return [_marginal(tails, table, j) for j in range(count)]
    parts = np.array_split(lattice(EVEN_POINTS, count) + 0.5 / EVEN_POINTS, 4)
    z = np.vstack([table.draw(levels) for levels in parts])
    weights = np.full(len(z), 1 / len(z))
    return [Draws(natural.reported(z)[None], tails.of_others, weights)]


def _marginal(tails: Tails, table: Table, j: int) -> ArrayDistribution:
    """Of the parameter behind one coordinate. A relative sd's log is that plus log sigma."""
    function, natural = tails.point.problem.function, tails.point.problem.natural
    if j in function.known_sds:
        return Normal(np.full((1, 1), function.known_sds[j]), 0.0)
    if j >= function.n_covariance:
        support = natural.auxiliary_transform.pieces[0].support
    else:
        support = natural.supports[j]
    if not natural.is_relative(j):
        z, log_density = table.marginal(j)
    elif function.auxiliary:
        points = np.zeros((len(table.axes[-1]), len(table.axes)))
        points[:, -1] = table.axes[-1]
        z, log_density = table.marginal_of_sum(j, np.log(function.sigma(natural.auxiliary(points))))
    else:
        z, log_density = table.marginal(j)
        z = z + np.log(tails.point.spread.sigma)
    support = POSITIVE if natural.is_relative(j) else support
    own = Tabulated(z, log_density, support.constrain, support.unconstrain)
    return HeavyTailed.of(own, tails.of_others[1, [j]])


@dataclass(frozen=True, eq=False)
class Collapsed:
    tails: Tails
    hyperposterior: nodes.Hyperposterior

    is_exact = True

    @property
    def _problem(self) -> Problem:
        return self.tails.point.problem

    @property
    def _elimination(self) -> Elimination:
        return self.tails.point.working_model

    def _normals(self, wanted: Combinations, shape: Shape, z: FloatArray) -> Normal:
        spread = self._problem.natural.spread(z)
        means, variances = moments(self._elimination, self._problem.coefficients, spread, wanted)
        return Normal(means.reshape(-1, *shape), np.sqrt(variances).reshape(-1, *shape))

    def marginals(self, wanted: Combinations, shape: Shape) -> ArrayDistribution:
        indices = self.tails.of(wanted).reshape(shape)
        wanted = identified(self.tails, wanted)
        if len(wanted) <= PROBES:
            probe = partial(self._normals, wanted, shape)
            _, mixture = nodes.settled(self.hyperposterior, len(wanted), probe)
            return HeavyTailed.of(mixture, indices)
        some = wanted.rows(np.linspace(0, len(wanted) - 1, PROBES).astype(np.intp))
        probe = partial(self._normals, some, (1, PROBES))
        (points, weights), _ = nodes.settled(self.hyperposterior, len(wanted), probe)
        return HeavyTailed.of(Mixture(self._normals(wanted, shape, points), weights), indices)

    def sample(self, rng: np.random.Generator, size: int, with_effects: bool = True) -> Sample:
        problem, elimination = self._problem, self._elimination
        coefficients = problem.coefficients
        n_effects = problem.function.factors.n_effects if with_effects else 0
        check_size(2.0 * size * n_effects, f"{size:,} draws of all the effects", "Ask for fewer.")
        z = self.hyperposterior.draw(rng, size)
        spread = problem.natural.spread(z)
        gamma = np.empty((size, coefficients.size))
        effects = np.empty((size, n_effects))
        for rows, stand_ins in self._batches(z):
            lambdas = spread.at(stand_ins).lambdas
            found = elimination.at(lambdas)
            products = Given.in_gamma(coefficients, found.cross_products)
            sigma = spread.sigma[rows]
            given = Given.from_products(coefficients, products, found.log_determinant, sigma)
            gamma[rows] = given.gamma(rng.standard_normal((len(rows), coefficients.size)))
            if with_effects:
                noise = sigma[:, None] * rng.standard_normal((len(rows), n_effects))
                effects[rows] = found.effects(residual_vectors(coefficients.c(gamma[rows])), noise)
        return Sample(coefficients.beta(gamma), problem.natural.reported(z), effects, spread)

    def _batches(self, z: FloatArray) -> list[tuple[IntArray, IntArray]]:
        """Draws that are made together, and the draws whose Lambda they use: theirs, or one."""
        elimination = self._elimination
        rows = np.arange(len(z))
        affordable = max(LEAST_FACTORISATIONS, int(DRAWING_WORK / elimination.work))
        if len(z) <= affordable or elimination.cells < CELLS / PROBES:
            return [(rows[part], rows[part]) for part in elimination.batches(len(z))]
        from scipy.spatial import KDTree

        own = z[:, : self._problem.function.n_covariance]
        own = own / own.std(0)
        nearest = KDTree(own[:affordable]).query(own)[1]
        return [(rows[nearest == k], rows[[k]]) for k in np.unique(nearest)]
