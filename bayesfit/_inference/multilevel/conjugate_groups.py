"""The posteriors of a conjugate population's groups, averaged over that of the population."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.dependent import Dependent
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.mixture import Mixture, Piecewise
from bayesfit._errors import check_size
from bayesfit._inference.multilevel import nodes
from bayesfit._inference.multilevel.population import population_of, populations_at
from bayesfit._inference.multilevel.shares import SharesSample
from bayesfit._inference.multilevel.straightened import Straightened
from bayesfit._inference.multilevel.strata import Stratum
from bayesfit._multilevel.populations import DirichletPopulation, Groups, Population
from bayesfit._numeric import FloatArray, Floats, IntArray, slices, totals
from bayesfit.likelihoods._inputs import NewData

PROBES = 16
"""Groups of each of three kinds, by which the number of nodes is chosen."""
SLIGHT = 0.004
"""If the population's uncertainty is a smaller share of every group's variance, two groups can be
compared as if they were independent. The sd of their difference is then off by half of that."""
CELLS = 2**21
"""The numbers, 16 MB of them, in an array by node and row that is built at once."""
LEVELS = np.array([0.025, 0.5, 0.975])[:, None, None]
MERGING_SHIFT = 0.01
"""In sds, the most that merging a mixture's components may move those quantiles."""
SMALL_TAIL = 1e-3
"""A larger one keeps 13 digits as 1 - cdf."""
HDI_STARTS = 7
HDI_ROUNDS = 4
"""Each narrows the mass below the interval to a third, which leaves the ends within 0.005 sd."""
MOST_BANDS = 24
"""Of the spread, in each of which a share's posterior is taken to be a Beta."""
BAND_CELLS = 60_000
"""Bands times shares of groups. Many shares pin the spread down, so they need few bands."""
BAND_REACH = 3.0
"""The bands' edges are evenly spaced normal scores, between minus and plus this."""
PREDICTIVE_DRAWS = 2000
"""Of a Dirichlet's population. They leave 2% of its sd as the error of a prediction."""

Predictive = Callable[[NewData], ArrayDistribution | None]


class _OfGroups(Mixture):
    """Its quantiles are dear, and it has no hidden spikes, so a short scan finds its HDI."""

    tail_tolerance = 1e-9  # the nodes themselves give far fewer digits

    def sf(self, x: Floats) -> FloatArray:
        """SciPy takes ten times as long for a Beta's upper tail as for its lower one."""
        tail = 1 - self.cdf(x)
        return super().sf(x) if np.any(tail < SMALL_TAIL) else tail

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        steps = np.linspace(0, 1, HDI_STARTS)[:, None, None]
        first, last = np.zeros(self.shape), np.full(self.shape, 1 - level)
        for _ in range(HDI_ROUNDS):
            below = first + (last - first) * steps
            lower = np.array([self.quantile(own) for own in below])
            upper = np.array([self.quantile(np.minimum(own + level, 1)) for own in below])
            best = np.argmin(upper - lower, axis=0)[None]
            first = np.take_along_axis(below, np.maximum(best - 1, 0), 0)[0]
            last = np.take_along_axis(below, np.minimum(best + 1, HDI_STARTS - 1), 0)[0]
        return np.take_along_axis(lower, best, 0)[0], np.take_along_axis(upper, best, 0)[0]


def over_table(stratum: Stratum, table: Straightened) -> tuple[ArrayDistribution, Predictive]:
    model = stratum.inference.model
    function = population_of(model)
    probes = _probes(function)

    def probe(z: FloatArray) -> ArrayDistribution:
        return function.marginals(populations_at(model, z), probes)

    (z, weights), of_probes = nodes.settled(table, len(function.exposure), probe)
    theta = populations_at(model, z)
    orders = _orders(stratum)
    marginals = _simplest(function, theta, weights, probes, of_probes)
    between = np.tensordot(weights, (of_probes.component.mean() - of_probes.mean()) ** 2, 1)
    is_slight = bool(np.all(between < SLIGHT * of_probes.sd() ** 2))
    is_slight = is_slight and not isinstance(marginals, Mixture)
    marginals = HeavyTailed.of(marginals, orders)

    def populations(rng: np.random.Generator, size: int) -> FloatArray:
        return populations_at(model, table.draw(rng, size))

    def predictive(new: NewData) -> ArrayDistribution:
        return HeavyTailed.of(_predictive(stratum, theta, weights, new), orders[new.codes])

    return Dependent(marginals, partial(_draws, stratum, populations), is_slight), predictive


def _simplest(
    function: Population, theta: FloatArray, weights: FloatArray, probes: IntArray, exact: Mixture
) -> ArrayDistribution:
    """The groups' mixtures, with as many components merged as leaves those of the probes alike.

    The nodes that are merged, into the member of the family with their mean and sd, are all of
    them, or else those of each spread. If every group is a probe, the second would save nothing.
    """
    by_spread = np.unique(theta[:, -1], return_inverse=True)[1]
    choices = [np.zeros_like(by_spread)]
    if len(probes) < len(function.exposure):
        choices.append(by_spread)
    for sets in choices if np.isfinite(exact.sd()).all() else ():
        merged = _merged(function, theta, weights, sets, probes)
        if np.isfinite(merged.sd()).all() and _have_same_ends(merged, exact):
            return _merged(function, theta, weights, sets, slice(None))
    return _OfGroups(function.marginals(theta, slice(None)), weights)


def _have_same_ends(merged: ArrayDistribution, exact: Mixture) -> bool:
    """At their quantiles. The mean and the sd are the same by construction."""
    most = MERGING_SHIFT * exact.sd()
    for level in LEVELS:
        end = merged.quantile(level)
        shifts = (exact.cdf(end) - level) / np.exp(merged.logpdf(end))
        if not np.all(abs(shifts) < most):
            return False
    return True


def _merged(
    function: Population, theta: FloatArray, weights: FloatArray, sets: IntArray, groups: Groups
) -> ArrayDistribution:
    masses = totals(sets, weights)
    moments = [
        _moments(function, theta[sets == k], weights[sets == k] / mass, groups)
        for k, mass in enumerate(masses)
    ]
    if len(masses) == 1:
        return function.matching(*moments[0])
    return _OfGroups(function.matching(*np.swapaxes(moments, 0, 1)), masses)


def _orders(stratum: Stratum) -> FloatArray:
    """From which each group has no moments. A rate without data lacks those of its population."""
    function = population_of(stratum.inference.model)
    order = np.inf
    if function.slow_side and not function.exposure.all():
        population = stratum.inference.posterior.distribution
        is_learnt = np.array([name not in function.known for name in function.names])
        if np.isinf(population.sd()[0, is_learnt]).any():
            order = 2
        if np.isinf(population.mean()[0, 0]):
            order = 1
    return np.where(function.exposure[:, None] > 0, np.inf, order)


def _draws(
    stratum: Stratum,
    populations: Callable[[np.random.Generator, int], FloatArray],
    rng: np.random.Generator,
    size: int,
) -> FloatArray:
    shape = stratum.function.shape
    check_size(float(size) * shape[0] * shape[1], f"{size:,} draws of all groups", "Ask for fewer.")
    function = population_of(stratum.inference.model)
    theta = populations(rng, size)
    draws = np.empty((size, *shape))
    for part in slices(size, CELLS / (shape[0] * shape[1])):
        given = function.conditional(theta[part], slice(None))
        draws[part] = given.sample(rng, 1).reshape(-1, *shape)
    return draws


def _predictive(
    stratum: Stratum, theta: FloatArray, weights: FloatArray, new: NewData
) -> ArrayDistribution:
    model = stratum.inference.model

    def of_rows(rows: IntArray) -> ArrayDistribution:
        repeated = new[np.tile(rows, len(weights))]
        given = population_of(model).conditional(theta, new.codes[rows])
        own = replace(repeated, codes=np.arange(len(repeated)))
        closed = model.likelihood.predictive(given, own)
        assert closed is not None
        return Mixture(closed.map(partial(_by_node, len(repeated), len(weights))), weights)

    everyone = np.arange(len(new))
    pieces = [everyone[part] for part in slices(len(new), CELLS / theta.size)]
    return of_rows(everyone) if len(pieces) == 1 else Piecewise(pieces, of_rows)


def _by_node(n_rows: int, n_nodes: int, field: FloatArray) -> FloatArray:
    """A field with a row for each node and new row in turn, with those as two axes."""
    width = np.shape(field)[-1] if np.ndim(field) else 1
    return np.broadcast_to(field, (n_rows, width)).reshape(n_nodes, -1, width)


def _probes(function: Population) -> IntArray:
    """The groups that lean on the population most, the most extreme, and some of all sizes."""
    count = len(function.exposure)
    if count <= 3 * PROBES:
        return np.arange(count)
    shares = (function.counts[:, 0] + 0.5) / (function.exposure + function.exposure.mean())
    smallest = np.argpartition(function.exposure, PROBES)[:PROBES]
    extreme = [shares.argmin(), shares.argmax()]
    return np.unique([*smallest, *extreme, *np.linspace(0, count - 1, PROBES).astype(np.intp)])


def _moments(
    function: Population, theta: FloatArray, weights: FloatArray, groups: Groups
) -> tuple[FloatArray, FloatArray]:
    """Each group's mean and variance, some nodes at a time, about its mean at the heaviest."""
    origin = function.marginals(theta[[weights.argmax()]], groups).mean()[0]
    shift, squares = np.zeros((2, *origin.shape))
    for part in slices(len(theta), CELLS / origin.size):
        given = function.marginals(theta[part], groups)
        deviations = given.mean() - origin
        shift += np.tensordot(weights[part], deviations, 1)
        squares += np.tensordot(weights[part], given.sd() ** 2 + deviations**2, 1)
    return origin + shift, squares - shift**2


# A Dirichlet's groups


def over_sample(stratum: Stratum, sample: SharesSample) -> tuple[ArrayDistribution, Predictive]:
    """Within a narrow band of spreads a share's posterior is very nearly a Beta."""
    function = population_of(stratum.inference.model)
    assert isinstance(function, DirichletPopulation)
    count = int(np.clip(BAND_CELLS // function.counts.size, 1, MOST_BANDS))
    edges = special.ndtr(np.linspace(-BAND_REACH, BAND_REACH, count + 1)[1:-1])
    cuts = np.searchsorted(np.cumsum(sample.weights), edges)
    bands = [own for own in np.split(np.arange(len(sample.weights)), cuts) if len(own)]
    bands = [own for own in bands if sample.weights[own].any()]
    masses = np.array([sample.weights[own].sum() for own in bands])
    alpha = function.alpha(sample.theta)
    fields = np.array([_matching_beta(function, alpha[own], sample.weights[own]) for own in bands])
    marginals: ArrayDistribution = Beta(*fields[0])
    if len(bands) > 1:
        marginals = _OfGroups(Beta(*fields.swapaxes(0, 1)), masses)

    def predictive(new: NewData) -> ArrayDistribution:
        size = PREDICTIVE_DRAWS if len(bands) > 1 else PREDICTIVE_DRAWS // MOST_BANDS
        theta = sample.at_levels((np.arange(size) + 0.5) / size)
        return _predictive(stratum, theta, np.full(size, 1 / size), new)

    return Dependent(marginals, partial(_draws, stratum, sample.draw)), predictive


def _matching_beta(
    function: DirichletPopulation, alpha: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The a and b that give each share the mean and variance that it has over these populations.

    Given one, a share has the mean m = (alpha + count) / T and the variance m (1 - m) / (T + 1),
    where T is the sum of the alphas and the trials. Write m as m0 + d, with m0 that of the middle
    population. Then d T is linear in the change of alpha, so each average is a matrix product.
    """
    weights = weights / weights.sum()
    middle = alpha[len(alpha) // 2]
    sums = alpha.sum(1)
    change = alpha - middle
    total_change = change.sum(1, keepdims=True)
    terms = change, total_change, change**2, change * total_change, total_change**2
    trials, which = np.unique(function.exposure, return_inverse=True)

    averages = []
    for part in slices(len(trials), CELLS / len(alpha)):
        T = trials[part, None] + sums
        within = weights / (T + 1)
        of_squares = within / T  # the variance has d^2 (1 - 1 / (T + 1))
        factors = [weights / T] * 2 + [of_squares] * 5
        products = [own @ term for own, term in zip(factors, (*terms[:2], *terms))]
        averages.append([within.sum(1, keepdims=True), *products])
    within, a1, t1, a2, t2, aa, at, tt = (np.vstack(own)[which] for own in zip(*averages))

    updated = middle + function.counts
    total = updated.sum(1, keepdims=True)
    m0 = updated / total
    rest = (total - updated) / total
    shift = a1 - m0 * t1
    squares = aa - 2 * m0 * at + m0**2 * tt
    variance = m0 * rest * within + (rest - m0) * (a2 - m0 * t2) + squares - shift**2
    weight = (m0 + shift) * (rest - shift) / variance - 1
    weight = np.maximum(weight, np.finfo(float).eps)  # a share that is as good as 0 or 1
    return weight * (m0 + shift), weight * (rest - shift)
