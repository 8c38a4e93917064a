"""Adaptive quadrature in a few dimensions, by lattice rules under a t mixture.

A product rule would need its grid to lie along every ridge, and a spike, a banana and a second mode
lie in different ways. Here each component of a mixture carries its own evenly spread nodes, and a
node's weight is the density over the mixture's. That is right for any mixture (Owen and Zhou,
2000), and accurate once the mixture is close to the density. So the rule is applied in rounds,
each with a better mixture and more nodes, until its measured error is small.

The error is measured by applying the rule several times with random shifts (Cranley and
Patterson, 1976). It falls faster than a sampler's, since the nodes are even and not random.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._distributions.draws import Draws
from bayesfit._numeric import FloatArray
from bayesfit._progress import progress_bar
from bayesfit._sampling.accuracy import ENDS, TARGET_ESS, end_errors, spreads
from bayesfit._sampling.lattice import DF, lattice, standard_t
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.proposal import StudentMixture

SHIFTS = 8
"""Copies of the rule. Their scatter gives its standard error to about a quarter."""
ROUNDS = tuple(2**power for power in (10, 13, 14, 14, 15, 15, 16, 16, 17, 17, 18, 19))
"""The nodes of each. The first only adapts, and most posteriors are done after the second."""
LEAST_NODES = 256
"""For each of the first components, so that the first round can weigh it."""
MOST_ERROR = 0.007
"""The standard error of a mean or an sd, in sds, and of an interval's end, in its width."""
MOST_LEVEL_ERROR = 0.0015
"""The standard error of the mass beyond such an end. For a normal it is about the same demand."""
MOST_WEIGHT = 0.002
"""One node's share of the mass. A heavier one hints at a region that few nodes have reached."""
MOMENT_MARGIN = 0.5
"""Nodes are sent after a moment only if the tail's index is this far above its order."""


@dataclass(frozen=True, eq=False)
class Rule:
    """One round's nodes, as (shifts, nodes, coordinates), and what they give."""

    nodes: FloatArray
    log_weights: FloatArray
    distribution: Draws
    """Of the parameters at the nodes."""

    @cached_property
    def _shares(self) -> FloatArray:
        return np.asarray(special.softmax(self.log_weights))

    @property
    def log_integral(self) -> float:
        """The log of the mean weight, by way of the largest and its share of their sum."""
        return float(self.log_weights.max() - np.log(self._shares.max() * self.log_weights.size))

    @property
    def integral_error(self) -> float:
        """The standard error of `log_integral`."""
        return float(_standard_error(self._shares.sum(axis=1)))

    @property
    def ess(self) -> float:
        """The number of equal weights that would be as uneven as these (Kish, 1965)."""
        return float(1 / (self._shares**2).sum())

    def _error_of_mean(self, values: FloatArray) -> FloatArray:
        """By the delta method, for the weighted mean of each column of `values`."""
        totals = (self._shares[:, None] @ values)[:, 0]
        masses = self._shares.sum(axis=1, keepdims=True)
        return _standard_error(totals - masses * totals.sum(axis=0))

    @cached_property
    def _standardised(self) -> FloatArray:
        """The parameters about their medians, in `spreads`."""
        distribution = self.distribution
        return (distribution.chains - distribution.quantile(0.5)) / spreads(distribution)

    @cached_property
    def mean_error(self) -> float:
        """The largest standard error of a mean that exists, in sds."""
        errors = self._error_of_mean(self._standardised)
        return float(errors[self.distribution.has_moment(1)].max(initial=0))

    @cached_property
    def error(self) -> float:
        """The largest standard error of a mean, an sd or an end of a 95% interval."""
        distribution = self.distribution
        deviations = self._standardised - self._shares.ravel() @ _rows(self._standardised)
        of_sds = self._error_of_mean(deviations**2)[distribution.has_moment(2)] / 2
        of_ends = end_errors(distribution, self._level_errors)
        return float(np.max([self.mean_error, *of_sds, *of_ends]))

    @cached_property
    def _level_errors(self) -> FloatArray:
        """Of the cdf, at each parameter's two ends."""
        points, ends = self.distribution.chains, self.distribution.quantile(ENDS)
        return np.array([self._error_of_mean(1.0 * (points <= end)) for end in ends])[:, None]

    def is_accurate(self, slack: float = 1.0) -> bool:
        """Whether the errors are within their limits, times the `slack`."""
        is_even = self.ess >= TARGET_ESS and self._shares.max() <= MOST_WEIGHT
        if not is_even or self._level_errors.max() > slack * MOST_LEVEL_ERROR:
            return False
        return self.error <= slack * MOST_ERROR

    def log_importance(self) -> FloatArray:
        """The log weights that the next mixture is to follow.

        The best proposal for the mean of f is proportional to |f| times the density. For f it
        takes each parameter to the highest power, up to 2, that has a mean.
        """
        has_moment = self.distribution.has_moment
        orders = 1.0 * has_moment(1 + MOMENT_MARGIN) + has_moment(2 + MOMENT_MARGIN)
        powers = (abs(self._standardised) / 2) ** orders
        return np.ravel(self.log_weights + np.log1p(powers.max(axis=-1)))


def _rows(values: FloatArray) -> FloatArray:
    return values.reshape(-1, values.shape[-1])


def _standard_error(by_shift: FloatArray) -> FloatArray:
    """Of a sum over the shifts, which are independent."""
    return np.asarray(by_shift.std(axis=0, ddof=1) * np.sqrt(SHIFTS))


def integrate(
    log_density: LogDensity,
    parameters: Callable[[FloatArray], FloatArray],
    tail_indices: FloatArray,
    normals: Normals,
    most_nodes: float,
    rng: np.random.Generator,
    df: float = DF,
) -> Rule:
    """The first round that is accurate, or the last that `most_nodes` in all can pay for.

    `parameters` takes nodes to the values whose distribution is wanted. The first mixture has the
    centres and factors of the `normals`, and every mixture has `df` degrees of freedom.
    """
    mixture = StudentMixture(normals, df)
    spent = 0
    with progress_bar("quadrature") as progress:
        for number, planned in enumerate(ROUNDS):
            size = max(planned, LEAST_NODES * len(normals))
            nodes, log_proposal = _nodes(mixture, size, rng)
            log_weights = log_density(_rows(nodes)).reshape(SHIFTS, -1) - log_proposal
            values = parameters(_rows(nodes)).reshape(SHIFTS, nodes.shape[1], -1)
            rule = Rule(nodes, log_weights, Draws.weighted(values, log_weights, tail_indices))
            spent += size
            progress.update(size)
            if number and (rule.is_accurate() or spent + size > most_nodes):
                break
            mixture = mixture.adapted(log_density, _rows(nodes), rule.log_importance())
            mixture = mixture.covering(normals)
    return rule


def _nodes(
    mixture: StudentMixture, size: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """About `size` nodes, as (shifts, nodes, coordinates), and the mixture's log density there."""
    counts = 2 ** np.round(np.log2(np.maximum(mixture.shares * size / SHIFTS, 1))).astype(np.intp)
    components = np.repeat(np.arange(len(counts)), counts)
    dimension = mixture.normals.dimension
    even = np.concatenate([lattice(int(count), dimension) for count in counts])
    shifts = rng.random((SHIFTS, len(counts), dimension))[:, components]
    standard = standard_t((even + shifts) % 1, mixture.df)
    nodes = mixture.place(_rows(standard), np.tile(components, SHIFTS))
    log_proposal = mixture.logpdf(nodes, counts / counts.sum())
    return nodes.reshape(standard.shape), log_proposal.reshape(SHIFTS, -1)
