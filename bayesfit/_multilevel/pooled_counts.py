"""The conjugate populations of proportions, shares, rates and variances."""

import numpy as np

from bayesfit._errors import DataError
from bayesfit._functions.gaussian import Variance
from bayesfit._functions.rates import Proportion, Rate, Shares
from bayesfit._multilevel import populations
from bayesfit._multilevel.pooled import Pooling, require_groups
from bayesfit._multilevel.populations import SPREAD
from bayesfit._numeric import FloatArray
from bayesfit.parameters import SCALE, SIMPLEX, UNIT, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Hierarchical


def _conjugate(
    kind: type[populations.Population],
    mean: Parameter,
    prior: Hierarchical,
    counts: FloatArray,
    exposure: FloatArray,
    peak: FloatArray,
) -> Pooling:
    require_groups(exposure + counts[:, 0])
    if np.any((exposure == 0) & (counts[:, 0] > 0)):
        raise DataError("A group has events but no exposure. Mend or leave out that group.")
    parameters = ParameterVector((mean, SPREAD))
    n = np.array([float(len(counts))])
    function = kind(parameters, None, n, None, prior.known, counts, exposure, float(peak.sum()))
    return Pooling(function, parameters.names)


def of_proportions(function: Proportion, prior: Hierarchical) -> Pooling:
    own = function.statistics
    mean = Parameter("mean", UNIT)
    return _conjugate(populations.BetaPopulation, mean, prior, own.counts, own.exposure, own.peak)


def of_shares(function: Shares, prior: Hierarchical) -> Pooling:
    own = function.statistics
    mean = Parameter("mean", SIMPLEX, entries=tuple(f"mean[{name}]" for name in function.names))
    kind = populations.DirichletPopulation
    return _conjugate(kind, mean, prior, own.counts, own.exposure, own.peak)


def of_rates(function: Rate, prior: Hierarchical) -> Pooling:
    own = function.statistics
    mean = Parameter("mean", SCALE)
    return _conjugate(populations.GammaPopulation, mean, prior, own.counts, own.exposure, own.peak)


def of_variances(function: Variance, prior: Hierarchical) -> Pooling:
    squares = function.squares_about(function.mean)
    if np.any((squares == 0) & (function.n > 0)):
        raise DataError("In one group every value equals the mean. Mend or leave out that group.")
    peak = np.nan_to_num(function.log_likelihood_at(function.mean, squares / function.n))
    kind = populations.InverseGammaPopulation
    mean = Parameter("mean", SCALE)
    return _conjugate(kind, mean, prior, *function.totals, peak)
