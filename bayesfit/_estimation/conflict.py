"""Whether the data contradicts the prior, as it does when the prior is in the wrong units.

This is Box's (1980) prior predictive check, parameter by parameter: were the prior true, how often
would the data put the parameter this far out? The level is shared among all the parameters and
groups, so a true prior is questioned in about 1% of fits, however large they are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import listing
from bayesfit._functions.results import Flag
from bayesfit._inference.inference import Inference
from bayesfit._inference.surprise import sandwich_errors, score_statistics
from bayesfit._model.model import Model
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import EPS, Array, slices
from bayesfit.conjugacy._table import solve
from bayesfit.parameters import COVARIANCE, REAL
from bayesfit.priors import Flat, Jeffreys

LEVEL = 0.01
"""The share of fits in which a true prior is questioned."""
LEVEL_TOGETHER = LEVEL / 10
"""What the count of outlying groups may add to that."""
MOST_COUNTED = 500
"""Groups in that count. With more, it would show departures too slight to matter."""
SCORE_STEPS = (3.0, 0.6, 0.1)
"""Between the prior's normal scores, in ever finer sums for a tail. The last is good to 2%."""
THIN = 0.5
"""The prior's density at the estimate, over that at its median, below which it can conflict.

Without this, 3 in 10,000 would contradict a uniform prior, by lying in its last 0.1%.
"""
TIED_FIT = 4.0
"""Log likelihood units within which a curve's MAP fits about as well as its MLE."""


class _Pair(NamedTuple):
    """What the prior says of the parameters at `positions`, and what the data alone says."""

    positions: Array
    prior: ArrayDistribution
    data: ArrayDistribution


def conflict_flags(inference: Inference) -> tuple[Flag, ...]:
    function = inference.model.function
    pairs = [] if inference.model.joint.is_point else list(_pairs(inference))
    parameters = sum(len(pair.positions) for pair in pairs)
    checks = parameters * np.count_nonzero(function.n)
    if not checks:
        return ()
    tail = LEVEL / (2 * checks)
    apart = np.zeros(function.shape, bool)
    for pair in pairs:
        mle = inference.mle.value[:, pair.positions]
        apart[:, pair.positions] |= _apart(pair, mle, tail)
        if len(function.n) > 1 and not apart.any():
            apart[:, pair.positions] |= _apart_together(pair, mle, parameters)
    apart |= _apart_by_score(inference, tail)
    apart[function.n == 0] = False
    if not apart.any():
        return ()
    names = listing(function.names[j] for j in np.flatnonzero(apart.any(0)))
    message = (
        f"The data puts {names} far outside what the prior expects, so the MAP and the posterior "
        "can lie where the data does not. A prior is in the data's units: check its centre and "
        "its spread."
    )
    return (Flag("prior_data_conflict", message, np.flatnonzero(apart.any(1))),)


def _pairs(inference: Inference) -> Iterator[_Pair]:
    model = inference.model
    if model.regression is not None:
        yield from _regression_pairs(inference)
    elif model.joint.terms and model.parameters.declared[-1].support == COVARIANCE:
        yield from _covariance_pairs(inference)
    else:
        for positions, prior in model.joint.terms:
            data = _data_alone(inference, positions) if prior.is_proper else None
            if data is not None and model.joint.scaled_by is None:
                yield _Pair(positions, prior, data)


def _data_alone(inference: Inference, positions: Array) -> ArrayDistribution | None:
    """What the data says of some parameters. Without a closed form, the MLE's normal serves."""
    model = inference.model
    closed = _reference_posterior(model)
    if closed is not None:
        return closed
    supports = [own.support for own, place in model.parameters if place.start in positions]
    if supports != [REAL] * len(positions):  # near a bound, a normal would raise false alarms
        return None
    mle = inference.mle
    se = np.broadcast_to(mle.se, mle.value.shape)
    df = np.maximum(model.function.n[:, None] - model.parameters.size, 0)
    return StudentT(mle.value[:, positions], se[:, positions], df)


def _reference_posterior(model: Model) -> ArrayDistribution | None:
    """The closed form under Jeffreys' prior, or a flat one if that has none, as with no event."""
    jeffreys = solve(model.with_prior(Jeffreys())) if model.function.has_jeffreys_prior else None
    if jeffreys is None:
        return None
    distribution = jeffreys.posterior.distribution
    flat = solve(model.with_prior(Flat())) if jeffreys.posterior.flags else None
    if flat is None:
        return distribution
    fallback = flat.posterior.distribution.parameters
    fields = {
        name: np.where(np.isnan(own), fallback[name], own)
        for name, own in distribution.parameters.items()
    }
    return replace(distribution, **fields)


def _covariance_pairs(inference: Inference) -> Iterator[_Pair]:
    """Given the covariance, the prior's spread is that of kappa rows, and the data's that of n."""
    model, mle = inference.model, inference.mle
    prior, data = model.joint.distributions[0], _reference_posterior(model)
    if data is None or prior.is_independent:
        return
    size, fields = len(model.parameters.declared[0].names), prior.parameters
    means, variances = np.arange(size), np.arange(size, 2 * size)
    n = model.function.n[:, None]
    spread = mle.se[:, means] * np.sqrt(1 + n / fields["kappa"])
    yield _Pair(means, Normal(fields["loc"], 0.0), StudentT(mle.value[:, means], spread, n - 1))
    yield _Pair(variances, prior.columns(variances), data.columns(variances))


def _regression_pairs(inference: Inference) -> Iterator[_Pair]:
    model, function, noise = inference.model, inference.model.regression, inference.model.noise
    assert function is not None
    if not model.joint.terms:
        return
    estimate, se = _estimates(inference)
    df = function.residual_df()[:, None]
    rss = function.n[:, None] * inference.mle.value[:, -1:]  # if the last parameter is the noise
    for positions, distribution in model.coefficient_prior.terms:
        own, spread, prior = estimate[:, positions], se[:, positions], distribution
        if model.joint.scaled_by is not None:
            # The prior's sd is a multiple of the noise's, so it joins the t statistic.
            spread = np.sqrt(spread**2 + distribution.sd() ** 2 * rss / df)
            prior = Normal(distribution.mean(), 0.0)
        spread = np.where(spread > 0, spread, np.nan)
        data = StudentT(own, spread, df) if model.n_auxiliary else Normal(own, spread)
        yield _Pair(positions, prior, data)
    if noise is not None and not noise.is_flat:
        prior = InverseGamma(noise.shape[:, None], noise.scale[:, None])
        alone = InverseGamma(df / 2, np.where(rss > 0, rss / 2, np.nan))
        yield _Pair(np.array([model.n_coefficients]), prior, alone)


def _estimates(inference: Inference) -> tuple[Array, Array]:
    """Each coefficient's MLE and standard error, the MLE being the one nearest the prior."""
    model, function, mle = inference.model, inference.model.regression, inference.mle
    assert function is not None
    count = model.n_coefficients
    estimate = np.array(mle.value[:, :count])
    se = np.array(np.broadcast_to(mle.se, mle.value.shape)[:, :count])
    # Softmax coefficients can all shift together. The MLE's sum to zero, and the prior's need not.
    centre = model.coefficient_prior.centre()
    estimate += centre - SumToZero.of(function, np.ones(count, bool)).fix(centre)
    if not function.is_likelihood:
        for g, group in enumerate(model.groups):
            se[g] = sandwich_errors(group, estimate[g])
    elif not function.is_log_concave:
        # A curve can fit equally well in several ways, as when two of its parameters swap.
        mode = inference.map.value
        tied = function.log_likelihood(mode) > function.log_likelihood(mle.value) - TIED_FIT
        estimate[tied] = mode[tied, :count]
    return estimate, se


def _apart(pair: _Pair, mle: Array, tail: float) -> Array:
    """Where a draw from the prior is beyond one from the data's distribution with a chance
    under `tail`.
    """
    median = pair.prior.quantile(np.full((1, 1), 0.5))
    above = mle > median
    # That chance is at least half the data's mass on the far side of the prior's median.
    below_median = pair.data.cdf(median)
    suspects = np.where(above, below_median, 1 - below_median) < 2 * tail
    apart = np.zeros(mle.shape, bool)
    for side, own in ((1, suspects & above), (-1, suspects & ~above)):
        for j in np.flatnonzero(own.any(0)).tolist():
            rows = np.flatnonzero(own[:, j])
            rows = rows[_is_thin(_cells(pair.prior, rows, j), mle[rows, j : j + 1])]
            if len(rows):
                prior, data = (
                    _cells(distribution, rows, j) for distribution in (pair.prior, pair.data)
                )
                apart[rows, j] = _overlap_is_below(prior, data, tail, side)
    return apart


def _apart_together(pair: _Pair, mle: Array, parameters: int) -> Array:
    """Groups too small to contradict the prior singly can do so by their number."""
    rows = np.unique(np.linspace(0, len(mle) - 1, MOST_COUNTED).astype(int))
    counted = _Pair(pair.positions, pair.prior.of_groups(rows), pair.data.of_groups(rows))
    counts = _apart(counted, mle[rows], LEVEL / 2).sum(0)
    by_chance = special.bdtrc(counts - 1, len(rows), LEVEL)
    too_many = by_chance < LEVEL_TOGETHER / parameters
    if not too_many.any():
        return np.zeros(mle.shape, bool)
    return _apart(pair, mle, LEVEL / 2) & too_many


def _cells(distribution: ArrayDistribution, rows: Array, column: int = 0) -> ArrayDistribution:
    return distribution.columns([column if distribution.shape[1] > 1 else 0]).of_groups(rows)


def _is_thin(prior: ArrayDistribution, x: Array) -> Array:
    """Whether the prior has little density at x: for a positive parameter, in its log too."""
    median = prior.quantile(np.full((1, 1), 0.5))
    drop = prior.logpdf(x) - prior.logpdf(median)
    if np.all(prior.support()[0] == 0):
        drop = np.fmax(drop, drop + np.log(x / median))
    return ~(drop[:, 0] >= np.log(THIN))  # a prior that is one point has NaN


def _overlap_is_below(
    prior: ArrayDistribution, data: ArrayDistribution, tail: float, side: int
) -> Array:
    """For one parameter, by group. `side` is 1 if the data lies above the prior, or else -1.

    The chance is the prior's average of the data's mass that falls short of each point. That mass
    only grows along the way, so a sum over steps bounds it from both sides.
    """
    below = np.zeros(data.shape[0], bool)
    unsettled = np.arange(len(below))
    for step in SCORE_STEPS:
        scores = np.arange(-3, 1.5 + step - special.ndtri(tail), step)
        masses = -np.diff(special.ndtr(-scores), prepend=1, append=0)
        least, most = np.empty((2, len(unsettled)))
        for part in slices(len(unsettled), 2**20 / len(scores)):
            rows = unsettled[part]
            levels = np.clip(special.ndtr(side * scores), EPS, 1 - EPS)
            mass = _cells(data, rows).cdf(_cells(prior, rows).quantile(levels[:, None, None]))
            short = mass[..., 0] if side > 0 else 1 - mass[..., 0]
            least[part], most[part] = masses[1:] @ short, masses[:-1] @ short + masses[-1]
        below[unsettled] = (least + most) / 2 < tail
        unsettled = unsettled[(least < tail) & (tail <= most)]
        if not len(unsettled):
            break
    return below


def _apart_by_score(inference: Inference, tail: float) -> Array:
    """Where there is no MLE to go by, as under separation or with more columns than rows."""
    model, function = inference.model, inference.model.regression
    apart = np.zeros(model.function.shape, bool)
    if function is None or not function.is_log_concave or not function.is_likelihood:
        return apart
    count, mle, limit = model.n_coefficients, inference.mle, -special.ndtri(tail)
    wanted = ~np.isfinite(mle.value + mle.se)[:, :count]
    # Close to separation an MLE exists, but its standard error grows faster than it does.
    wanted |= not function.has_gaussian_noise
    wanted[:, model.coefficient_prior.flat] = False
    mode = inference.map.for_prediction
    wanted[(function.n == 0) | ~np.isfinite(mode).all(1)] = False
    for g in np.flatnonzero(wanted.any(1)).tolist():
        scores = score_statistics(model.groups[g], mode[g, count:], wanted[g], limit)
        apart[g, :count] = abs(scores) > limit
    return apart
