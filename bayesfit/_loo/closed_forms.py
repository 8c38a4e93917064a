"""Exact scores for a likelihood with a few sufficient statistics, and a conjugate prior.

Each row becomes a group that holds the statistics of all the other rows. A closed form takes all
its groups at once, so one pass through the conjugacy table then gives every refit.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._inference.inference import Inference
from bayesfit._loo.approximation import Scores
from bayesfit._loo.parts import at_limit
from bayesfit._loo.rows import Sample
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit._progress import with_progress
from bayesfit._statistics.reduced import Reduced

CELLS = 2**20
"""Rows times parameters that are worked on at once. Each takes some dozens of numbers."""


def applies(sample: Sample, estimator: str) -> bool:
    estimation = sample.estimation
    if sample.data.rows is not None or estimation.likelihood.is_linear:
        return False
    return estimator == "mle" or estimation.inference.closed_form is not None


def scores(sample: Sample, estimator: str) -> Scores:
    model = sample.estimation.model
    order = np.concatenate(sample.by_group)
    values = np.empty(len(order))
    for part in with_progress("rows", list(slices(len(order), CELLS / model.parameters.size))):
        rows = sample.rows[order[part]]
        function = model.likelihood.likelihood_function(_others(sample, order, part), model.prior)
        refits = Inference(Model.of(model.likelihood, model.prior, function), None, 0)

        def log_densities(theta: FloatArray) -> FloatArray:
            return sample.log_densities(theta[None], rows)[0]  # noqa: B023, as it is used at once

        if estimator == "posterior":
            full = sample.estimation.posterior.distribution.rows(rows.codes)
            found = log_predictive(log_densities, refits.posterior.distribution, full)
        else:
            theta = (refits.mle if estimator == "mle" else refits.map).value
            found = at_limit(log_densities(theta), theta, sample, rows.codes)
        values[order[part]] = found
    return Scores.exact(values)


def log_predictive(
    log_densities: Callable[[FloatArray], FloatArray],
    without: ArrayDistribution,
    full: ArrayDistribution,
) -> FloatArray:
    """Of each row, given its group's posterior `without` it and its `full` one.

    By Bayes' rule p(y | the others) = p(y | theta) without(theta) / full(theta), at any theta.
    """
    theta = full.mean()
    has_mean = np.isfinite(theta).all(1, keepdims=True)
    if not has_mean.all():
        theta = np.where(has_mean, theta, full.mode())
    return log_densities(theta) + (without.joint_logpdf(theta) - full.joint_logpdf(theta))


def _others(sample: Sample, order: IntArray, part: slice) -> Reduced:
    """For each row of a `part` of the `order`, its group's statistics less one observation of it.

    They are merged from the other rows. A subtraction would lose its digits beside an outlier.
    """
    likelihood, data = sample.estimation.likelihood, sample.data
    rows = sample.rows[order[part]]
    codes = rows.codes
    rank = np.arange(len(codes)) - np.searchsorted(codes, codes)
    others = _siblings(rows.each_reduced(likelihood, data), rank)
    if np.any(rows.frequency > 1):
        repeats = replace(rows, frequency=rows.frequency - 1)
        others = others.merge(repeats.each_reduced(likelihood, data))

    # The first group and the last may go on beyond the part.
    all_codes = sample.rows.codes[order]
    start, stop = np.searchsorted(all_codes, [codes[0], codes[-1] + 1])
    beyond = np.append(order[start : part.start], order[part.stop : stop])
    if len(beyond):
        others = others.merge(_at(sample.rows[beyond].reduced(likelihood, data), codes))
    return others if data.groups is None else replace(others, groups=data.groups[codes])


def _siblings(nodes: Reduced, rank: IntArray) -> Reduced:
    """For each node, all the others of its group merged. `rank` is its position in that group.

    The nodes merge in pairs, those in pairs again, and so on. A node's others are then its partner
    and the others of their pair, which takes about three merges for each node in all.
    """
    position = np.arange(len(rank))
    if not rank.any():
        return _at(nodes, np.full(len(rank), -1))
    is_first = rank % 2 == 0
    has_next = np.append(rank[1:] > 0, False)
    partner = np.where(is_first, np.where(has_next, position + 1, -1), position - 1)
    firsts = position[is_first]
    pairs = _at(nodes, firsts).merge(_at(nodes, partner[firsts]))
    of_pairs = _siblings(pairs, rank[firsts] // 2)
    return _at(of_pairs, np.cumsum(is_first) - 1).merge(_at(nodes, partner))


def _at(data: Reduced, index: IntArray) -> Reduced:
    """The groups at `index`, with -1 for an empty one, numbered afresh."""
    return data.at(index, pd.RangeIndex(len(index)))
