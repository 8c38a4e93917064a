"""A Gaussian prior is more rows: the rules for linear regression, in square-root form."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfit._distributions import gaussian
from bayesfit._errors import check_size
from bayesfit._functions.linear import KnownNoise, Linear, UnknownNoise
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior, flag
from bayesfit._model.model import Model
from bayesfit._numeric import LOG_2PI, Array, diagonal, triangle
from bayesfit.conjugacy._table import ConjugateResult, closed_form, improper
from bayesfit.priors import ByName, Flat, Gaussian, Jeffreys, NormalInverseGamma
from bayesfit.priors._joint_prior import JointPrior

WIDE = 1000
"""With more coefficients than this and than rows, independent priors go to the rows' span."""


class _Solved(NamedTuple):
    normal: gaussian.MultivariateNormal
    squares: Array
    """The least sum of squares, the prior's rows included."""
    log_volume: Array
    """The log of the posterior's volume over that of the prior's proper part."""
    space: RowSpace
    unknown: Array


def _solve(function: Linear, prior: JointPrior, sd: float) -> _Solved:
    """Stack the prior's rows under the data's, and triangularise."""
    groups, count = len(function.n), prior.size
    check_size(
        4 * groups * count**2,
        f"A dense covariance of {count:,} coefficients, with its work space,",
        "Use fewer columns, or a known sd= with independent Gaussian priors.",
    )
    centre, own = prior.centre(), prior.precision_root()
    data, space = function.residuals(centre) / sd, function.row_space(prior.flat)
    # A coefficient with a prior sd of 0 stays at its centre: the data loses its column.
    free = np.isfinite(own).all(1, keepdims=True)
    data[..., :count] *= free
    own = np.where(np.isinf(own), 1, own)
    extra = np.zeros((groups, count, count + 1))
    extra[:, : own.shape[1], :count] = own
    extra[np.ix_(space.groups, np.arange(own.shape[1], count), prior.flat)] = space.null_rows() / sd
    root = triangle(np.concatenate([data, extra], axis=1))
    upper = root[:, :count, :count]
    loc = centre + np.linalg.solve(upper, root[:, :count, count:])[..., 0]
    squares = root[:, count, count] ** 2
    if not prior.terms:
        loc, squares = function.least_squares.solution, function.least_squares.rss / sd**2
    log_volume = -np.log(abs(diagonal(upper))).sum(1)
    log_volume += np.linalg.slogdet(np.delete(own, prior.flat, axis=2))[1]
    normal = gaussian.MultivariateNormal(loc, np.linalg.inv(upper) * free)
    return _Solved(normal, squares, log_volume, space, space.unknown((groups, count)))


def _masked(solved: _Solved, unknown: Array) -> gaussian.MultivariateNormal:
    normal = solved.normal
    if not unknown.any():
        return normal
    return replace(
        normal,
        loc=np.where(unknown, np.nan, normal.loc),
        factor=np.where(unknown[..., None], np.nan, normal.factor),
    )


def _flags(function: Linear, unknown: Array) -> tuple[Flag, ...]:
    message = "There is no data, so what has a flat prior has no MAP and no posterior."
    empty = flag("improper_posterior", unknown.any(1) & (function.n == 0), message, warn=True)
    return function.unidentified(unknown, "posterior", warn=True) + empty


@closed_form(KnownNoise, Gaussian, Flat, Jeffreys, gives=Gaussian)
@closed_form(KnownNoise, ByName, gives=None)
def known_noise(function: KnownNoise, model: Model) -> ConjugateResult | None:
    """The posterior is Gaussian about the ridge estimate. Many independent priors are declined."""
    terms = model.coefficient_prior
    is_wide = terms.size > max(WIDE, function.n.max(initial=0))
    is_ridge = bool(terms.terms) and terms.is_independent and not terms.is_point
    if not terms.is_gaussian or (is_wide and is_ridge):
        return None
    assert function.sd is not None
    solved = _solve(function, terms, function.sd)
    distribution, flags = _masked(solved, solved.unknown), _flags(function, solved.unknown)

    def evidence() -> Evidence:
        value = function.log_constant(np.zeros(0)) - solved.squares / 2 + solved.log_volume
        return Evidence(
            np.where(solved.unknown.any(1), np.nan, value + len(terms.flat) * LOG_2PI / 2)
        )

    return ConjugateResult(
        Posterior(distribution, evidence, flags, working=solved.normal, spaces=(solved.space,)),
        mode=Estimate(
            distribution.loc, flags=flags, solution=solved.normal.loc, spaces=(solved.space,)
        ),
    )


@closed_form(UnknownNoise, NormalInverseGamma, Flat, Jeffreys, gives=NormalInverseGamma)
def unknown_noise(function: UnknownNoise, model: Model) -> ConjugateResult:
    """The same at a variance of 1, and the least squares then update the variance."""
    terms, noise = model.coefficient_prior, model.noise
    assert noise is not None
    solved = _solve(function, terms, 1.0)
    flat_rank = np.full(len(function.n), len(terms.flat))
    flat_rank[solved.space.groups] = solved.space.rank
    count = function.n - flat_rank  # each flat coefficient uses up a row
    shape, scale = noise.shape + count / 2, noise.scale + solved.squares / 2
    proper = (shape > 0) & (scale > 0)
    a, b = (np.where(proper, value, np.nan)[:, None] for value in (shape, scale))
    normal = _masked(solved, solved.unknown | ~proper[:, None])
    distribution = gaussian.NormalInverseGamma(normal.loc, normal.factor, a, b)
    working = gaussian.NormalInverseGamma(solved.normal.loc, solved.normal.factor, a, b)
    flags = _flags(function, solved.unknown) + improper(~proper & (function.n > 0))
    # A proper prior gives a mode even to rows whose weights add up to less than one.
    has_mode = proper | ((noise.scale > 0) & (function.n > 0))
    variance = scale / (shape + 1 + (terms.size - len(terms.flat) + flat_rank) / 2)
    variance = np.where(has_mode, variance, np.nan)[:, None]
    loc = _masked(solved, solved.unknown | ~has_mode[:, None]).loc

    def evidence() -> Evidence:
        value = solved.log_volume + noise.log_marginal_likelihood(solved.squares, rows=count)
        return Evidence(np.where(solved.unknown.any(1) | ~proper, np.nan, value))

    best = np.hstack([solved.normal.loc + 0 * variance, variance])
    return ConjugateResult(
        Posterior(distribution, evidence, flags, working=working, spaces=(solved.space,)),
        mode=Estimate(
            np.hstack([loc, variance]), flags=flags, solution=best, spaces=(solved.space,)
        ),
    )
