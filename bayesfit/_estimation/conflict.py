"""Whether the data contradicts the prior, as it does when the prior is in the wrong units.

This is Box's (1980) prior predictive check, parameter by parameter: were the prior true, how often
would the data put the parameter this far out? The level is shared among all the parameters and
groups (Bonferroni), so a true prior is questioned in about 1% of fits, however large they are.

Each test below returns a mask of the *cells* in conflict, in a table of groups by parameters.
"""

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import listing
from bayesfit._estimation.conflict_pairs import Pair, find_pairs
from bayesfit._functions.results import Flag
from bayesfit._inference.inference import Inference
from bayesfit._inference.stacked.surprise import cleared_groups
from bayesfit._inference.surprise import score_statistics
from bayesfit._model.model import Model
from bayesfit._numeric import EPS, BoolArray, FloatArray, IntArray, slices

LEVEL = 0.01
"""The share of fits in which a true prior is questioned."""
LEVEL_TOGETHER = LEVEL / 10
"""What the count of outlying groups may add to that."""
MOST_COUNTED = 500
"""Groups in that count. With more, it would show departures too slight to matter."""
THIN = 0.5
"""The prior's density at the estimate, over that at its median, below which it can conflict.

Without this, 3 successes in 10,000 would contradict a uniform prior, by lying in its last 0.1%.
"""

GRID_STEPS = (3.0, 0.6, 0.1)
"""Between the prior's normal scores, in ever finer sums for a tail. The last is good to 2%."""
GRID_START = -3
"""The first normal score. Before it lies 0.1% of the prior, on the side away from the data."""
GRID_OVERRUN = 1.5
"""How far the grid runs past the level's own normal score, which leaves out under 1% of it."""
CELLS = 2**20
"""Groups times grid points that are evaluated at once, which is 8 MB."""


def conflict_flags(inference: Inference) -> tuple[Flag, ...]:
    """A flag that names the parameters and the groups in conflict, or nothing if none is."""
    in_conflict = _find_conflicts(inference)
    if not in_conflict.any():
        return ()
    names = listing(inference.model.names(np.any(in_conflict, axis=0)))
    message = (
        f"The data puts {names} far outside what the prior expects, so the MAP and the posterior "
        f"can lie where the data does not. {_advice(inference.model)}"
    )
    groups = np.flatnonzero(np.any(in_conflict, axis=1))
    return (Flag("prior_data_conflict", message, groups),)


def _advice(model: Model) -> str:
    if model.prior.takes_units_from_data:
        return "Widen the prior, unless it is strong on purpose, as one from bf.tune may be."
    advice = "A prior is in the data's units: check its centre and its spread."
    has_units = model.linear is not None or (model.generalised and model.function.is_likelihood)
    return f"{advice} priors.Weak() takes those from the data." if has_units else advice


def _find_conflicts(inference: Inference) -> BoolArray:
    function = inference.model.function
    in_conflict = np.zeros(function.shape, bool)
    pairs = list(find_pairs(inference))
    n_parameters = sum(len(pair.positions) for pair in pairs)
    n_checks = n_parameters * int(np.count_nonzero(function.n))
    if not n_checks:
        return in_conflict
    tail = LEVEL / (2 * n_checks)  # on each side
    has_groups = len(function.n) > 1
    for pair in pairs:
        mle = inference.mle.value[:, pair.positions]
        in_conflict[:, pair.positions] |= _by_overlap(pair, mle, tail)
        if has_groups and not in_conflict.any():
            in_conflict[:, pair.positions] |= _by_count(pair, mle, n_parameters)
    in_conflict |= _by_score(inference, tail)
    in_conflict[function.n == 0] = False
    return in_conflict


# The overlap of the prior with what the data says


def _by_overlap(pair: Pair, mle: FloatArray, tail: float) -> BoolArray:
    """The cells where the prior and the data's distribution overlap by less than `tail`.

    The overlap is the chance that a draw from the prior lies beyond one from the data's
    distribution, on the data's side. For a normal estimate with a known standard error, that is
    exactly the prior predictive probability of an estimate so far out.
    """
    median = _median(pair.prior)
    is_above = mle > median
    # Most cells are cleared by a bound: half the data's mass across the prior's median.
    below_median = pair.data.cdf(median)
    across_median = np.where(is_above, below_median, 1 - below_median)
    is_suspect = across_median < 2 * tail
    in_conflict = np.zeros(mle.shape, bool)
    for side, suspects in ((1, is_suspect & is_above), (-1, is_suspect & ~is_above)):
        for j in np.flatnonzero(np.any(suspects, axis=0)).tolist():
            groups = np.flatnonzero(suspects[:, j])
            groups = groups[_is_thin(_cells(pair.prior, groups, j), mle[groups, j : j + 1])]
            if len(groups):
                prior = _cells(pair.prior, groups, j)
                data = _cells(pair.data, groups, j)
                in_conflict[groups, j] = _overlap_is_below(prior, data, tail, side)
    return in_conflict


def _median(distribution: ArrayDistribution) -> FloatArray:
    return distribution.quantile(np.full((1, 1), 0.5))


def _cells(distribution: ArrayDistribution, groups: IntArray, column: int = 0) -> ArrayDistribution:
    """One parameter in some groups. A distribution with one row or column serves them all."""
    own_column = column if distribution.shape[1] > 1 else 0
    return distribution.columns([own_column]).of_groups(groups)


def _is_thin(prior: ArrayDistribution, x: FloatArray) -> BoolArray:
    """For one parameter, by group: whether the prior has little density at x.

    A positive parameter's prior must be thin as a density of log x too. A vague Gamma prior falls
    as 1 / x, but is level in the log.
    """
    median = _median(prior)
    log_ratio = prior.logpdf(x) - prior.logpdf(median)
    lower, _ = prior.support()
    if np.all(lower == 0):
        log_ratio = np.fmax(log_ratio, log_ratio + np.log(x / median))
    is_thick = log_ratio[:, 0] >= np.log(THIN)
    return ~is_thick  # so a prior that is one point, and has NaN here, is thin


def _overlap_is_below(
    prior: ArrayDistribution, data: ArrayDistribution, tail: float, side: int
) -> BoolArray:
    """For one parameter, by group. `side` is 1 if the data lies above the prior, or else -1.

    A coarse grid bounds the overlap well enough for most groups. Only those whose bounds lie on
    both sides of `tail` go on to a finer one.
    """
    is_below = np.zeros(data.shape[0], bool)
    unsettled = np.arange(len(is_below))
    for step in GRID_STEPS:
        scores = np.arange(GRID_START, GRID_OVERRUN + step - special.ndtri(tail), step)
        least = np.empty(len(unsettled))
        most = np.empty(len(unsettled))
        for part in slices(len(unsettled), CELLS / len(scores)):
            groups = unsettled[part]
            least[part], most[part] = _overlap_bounds(
                _cells(prior, groups), _cells(data, groups), scores, side
            )
        is_below[unsettled] = (least + most) / 2 < tail
        unsettled = unsettled[(least < tail) & (tail <= most)]
        if not len(unsettled):
            break
    return is_below


def _overlap_bounds(
    prior: ArrayDistribution, data: ArrayDistribution, scores: FloatArray, side: int
) -> tuple[FloatArray, FloatArray]:
    """A lower and an upper Riemann sum for each group's overlap.

    The overlap is the prior's mean of the data's mass that falls short of a point. The points are
    the prior's quantiles at the normal `scores`, in order towards the data. That mass only grows
    along the way, so its values at the two ends of each interval bound it.
    """
    levels = np.clip(special.ndtr(side * scores), EPS, 1 - EPS)
    points = prior.quantile(levels[:, None, None])
    data_below = data.cdf(points)[..., 0]
    data_short = data_below if side > 0 else 1 - data_below
    # The prior's mass before the first point, between each two, and after the last.
    prior_mass = -np.diff(special.ndtr(-scores), prepend=1, append=0)
    least = prior_mass[1:] @ data_short
    most = prior_mass[:-1] @ data_short + prior_mass[-1]
    return least, most


# Many groups, each rather far out


def _by_count(pair: Pair, mle: FloatArray, n_parameters: int) -> BoolArray:
    """The cells of groups that are too small to contradict the prior singly, but are too many.

    If the prior is true, each group is an outlier at `LEVEL` with that chance. So their number is
    binomial. It is taken over evenly spaced groups.
    """
    groups = np.unique(np.linspace(0, len(mle) - 1, MOST_COUNTED).astype(int))
    counted = Pair(pair.positions, pair.prior.of_groups(groups), pair.data.of_groups(groups))
    n_outliers = _by_overlap(counted, mle[groups], LEVEL / 2).sum(axis=0)
    chance_of_so_many = special.bdtrc(n_outliers - 1, len(groups), LEVEL)
    are_too_many = chance_of_so_many < LEVEL_TOGETHER / n_parameters
    if not are_too_many.any():
        return np.zeros(mle.shape, bool)
    return _by_overlap(pair, mle, LEVEL / 2) & are_too_many


# Coefficients whose MLE is no guide


def _by_score(inference: Inference, tail: float) -> BoolArray:
    """The cells that fail a score test at the prior's centre."""
    model = inference.model
    in_conflict = np.zeros(model.function.shape, bool)
    if not _has_score_test(model):
        return in_conflict
    count = model.n_coefficients
    limit = -special.ndtri(tail)
    wanted = _needs_score_test(inference)
    if wanted.any():
        wanted[cleared_groups(inference, limit)] = False
    auxiliary = inference.map.for_prediction[:, count:]
    for g in np.flatnonzero(np.any(wanted, axis=1)).tolist():
        statistics = score_statistics(model.groups[g], auxiliary[g], wanted[g], limit)
        in_conflict[g, :count] = abs(statistics) > limit
    return in_conflict


def _has_score_test(model: Model) -> bool:
    """Whether it is a regression whose gradient keeps growing with the distance from the data.

    A log-concave likelihood's does. A binary family is taken to be one, even if it does not say
    so, since the usual links are and since separation leaves no other test.
    """
    if model.regression is None or not model.regression.is_likelihood:
        return False
    is_binary = model.generalised is not None and model.generalised.family.response == "binary"
    return model.regression.is_log_concave or is_binary


def _needs_score_test(inference: Inference) -> BoolArray:
    """By group, the coefficients that have a prior, and no MLE and standard error to rely on.

    With Gaussian noise those are the unidentified ones. With any other family they are all: close
    to separation an MLE exists, but its standard error grows faster than it does (Hauck and
    Donner, 1977).
    """
    model = inference.model
    function = model.regression
    assert function is not None
    count = model.n_coefficients
    if function.has_gaussian_noise:
        wanted = ~np.isfinite(inference.mle.value + inference.mle.se)[:, :count]
    else:
        wanted = np.ones((len(function.n), count), bool)
    wanted[:, model.coefficient_prior.improper] = False
    has_map = np.all(np.isfinite(inference.map.for_prediction), axis=1)
    wanted[(function.n == 0) | ~has_map] = False
    return wanted
