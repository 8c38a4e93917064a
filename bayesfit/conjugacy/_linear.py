"""The rules for linear regression, in square-root form.

A Gaussian prior acts as extra rows of data (Theil and Goldberger, 1961). If U' U is its precision
and m its mean, then minus twice the log posterior is, up to a constant,

    |y - X theta|^2 / sd^2 + |U (theta - m)|^2.

That is least squares on X with U stacked under it. A QR decomposition solves it without forming
X' X, which would lose twice as many digits.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesfit._distributions import gaussian
from bayesfit._errors import TABLE_COPIES, check_size
from bayesfit._functions.linear import KnownNoise, Linear, UnknownNoise
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior, flag
from bayesfit._model.model import Model
from bayesfit._model.noise import ConjugateNoise
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, diagonal, triangle
from bayesfit.conjugacy._table import ConjugateResult, closed_form, improper
from bayesfit.priors import ByName, Flat, Gaussian, Jeffreys, NormalInverseGamma, Standardized, Weak
from bayesfit.priors._joint_prior import JointPrior

WIDE = 1000
"""With more coefficients than this and than rows, a ridge is left to `RidgeSVD`.

Its work grows linearly with the coefficients, and that of a dense covariance as their cube.
"""


class _Solved(NamedTuple):
    """Each group's posterior at a given noise sd."""

    normal: gaussian.MultivariateNormal
    """It is finite throughout: what is not identified is pinned at an arbitrary value."""
    squares: FloatArray
    """The least sum of squares, the prior's rows included."""
    log_volume: FloatArray
    """Half the log determinant of the posterior's covariance, less that of the proper prior's."""
    space: RowSpace
    """What the data identifies of the coefficients whose prior is flat."""
    unknown: BoolArray
    """Marks the coefficients that are not identified."""


@closed_form(KnownNoise, Gaussian, Flat, Jeffreys, gives=Gaussian)
@closed_form(KnownNoise, ByName, Standardized, Weak, gives=None)
def known_noise(function: KnownNoise, model: Model) -> ConjugateResult | None:
    """The posterior is Gaussian about the ridge estimate. A very wide ridge is declined."""
    prior = model.coefficient_prior
    is_wide = prior.size > max(WIDE, function.n.max(initial=0))
    is_ridge = bool(prior.terms) and prior.is_independent and not prior.is_point
    if not prior.is_gaussian or (is_wide and is_ridge):
        return None
    assert function.sd is not None
    solved = _solve(function, prior, function.sd)
    distribution = _with_nan(solved.normal, solved.unknown)
    flags = _unidentified(function, solved.unknown)
    spaces = (solved.space,)

    def evidence() -> Evidence:
        """The height of the peak times its volume. A proper prior cancels its factors of 2 pi."""
        log_peak = function.log_constant(np.zeros(0)) - solved.squares / 2
        value = log_peak + solved.log_volume + len(prior.flat) * LOG_2PI / 2
        return Evidence(np.where(solved.unknown.any(1), np.nan, value))

    return ConjugateResult(
        Posterior(distribution, evidence, flags, working=solved.normal, spaces=spaces),
        mode=Estimate(distribution.loc, flags=flags, solution=solved.normal.loc, spaces=spaces),
    )


@closed_form(UnknownNoise, NormalInverseGamma, Flat, Jeffreys, gives=NormalInverseGamma)
def unknown_noise(function: UnknownNoise, model: Model) -> ConjugateResult:
    """The coefficients are solved for at a variance of 1, and their squares update the variance.

    Its shape gains half the rows, of which each flat coefficient uses up one. Its scale gains half
    the least sum of squares.
    """
    prior = model.coefficient_prior
    noise = model.noise
    assert isinstance(noise, ConjugateNoise)
    solved = _solve(function, prior, sd=1.0)
    flat_rank = np.full(len(function.n), len(prior.flat))
    flat_rank[solved.space.groups] = solved.space.rank
    rows = function.n - flat_rank
    shape = noise.shape + rows / 2
    scale = noise.scale + solved.squares / 2

    is_proper = (shape > 0) & (scale > 0)
    distribution, working = _normal_inverse_gamma(solved, shape, scale, is_proper)
    flags = _unidentified(function, solved.unknown) + improper(~is_proper & (function.n > 0))
    spaces = (solved.space,)

    def evidence() -> Evidence:
        value = solved.log_volume + noise.log_marginal_likelihood(solved.squares, rows=rows)
        return Evidence(np.where(solved.unknown.any(1) | ~is_proper, np.nan, value))

    # A proper prior gives a mode even to rows whose weights add up to less than one.
    has_mode = is_proper | ((noise.scale > 0) & (function.n > 0))
    dimensions = prior.size - len(prior.flat) + flat_rank
    variance = np.where(has_mode, scale / (shape + 1 + dimensions / 2), np.nan)[:, None]
    best = np.where(np.isfinite(variance), solved.normal.loc, np.nan)
    identified = np.where(solved.unknown | ~has_mode[:, None], np.nan, solved.normal.loc)
    mode = Estimate(
        np.hstack([identified, variance]),
        flags=flags,
        solution=np.hstack([best, variance]),
        spaces=spaces,
    )
    posterior = Posterior(distribution, evidence, flags, working=working, spaces=spaces)
    return ConjugateResult(posterior, mode)


@closed_form(UnknownNoise, Standardized, gives=None)
def standardized(function: UnknownNoise, model: Model) -> ConjugateResult | None:
    """It is conjugate if it holds a NormalInverseGamma."""
    return None if model.joint.scaled_by is None else unknown_noise(function, model)


def _solve(function: Linear, prior: JointPrior, sd: float) -> _Solved:
    """Stack the prior's rows under the data's, and solve for the step from the prior's centre."""
    groups = len(function.n)
    count = prior.size
    check_size(
        TABLE_COPIES * groups * count**2,
        f"A dense covariance of {count:,} coefficients, with its work space,",
        "Use fewer columns, or a known sd= with independent Gaussian priors.",
    )
    centre = prior.centre()
    precision_root = prior.precision_root()
    data_rows = function.residuals(centre) / sd
    space = function.row_space(prior.flat)

    # A coefficient with a prior sd of 0 stays at its centre, so the data loses its column.
    is_free = np.isfinite(precision_root).all(1, keepdims=True)
    data_rows[..., :count] *= is_free
    precision_root = np.where(np.isinf(precision_root), 1, precision_root)

    # After the prior's own rows come those that pin down what neither it nor the data does.
    n_proper = precision_root.shape[1]
    prior_rows = np.zeros((groups, count, count + 1))
    prior_rows[:, :n_proper, :count] = precision_root
    pinning = np.ix_(space.groups, np.arange(n_proper, count), prior.flat)
    prior_rows[pinning] = space.null_rows() / sd

    augmented = triangle(np.concatenate([data_rows, prior_rows], axis=1))
    upper = augmented[:, :count, :count]
    if prior.terms:
        loc = centre + np.linalg.solve(upper, augmented[:, :count, count:])[..., 0]
        squares = augmented[:, count, count] ** 2
    else:  # agree with the MLE, which is refined and knows an exact fit from round-off
        loc = function.least_squares.solution
        squares = function.least_squares.rss / sd**2

    of_prior = np.linalg.slogdet(np.delete(precision_root, prior.flat, axis=2)).logabsdet
    of_posterior = np.log(abs(diagonal(upper))).sum(1)
    normal = gaussian.MultivariateNormal(loc, np.linalg.inv(upper) * is_free)
    return _Solved(normal, squares, of_prior - of_posterior, space, space.unknown((groups, count)))


def _normal_inverse_gamma(
    solved: _Solved, shape: FloatArray, scale: FloatArray, is_proper: BoolArray
) -> tuple[gaussian.NormalInverseGamma, gaussian.NormalInverseGamma]:
    """The posterior as it is reported, and with the finite coefficients that serve to predict."""
    shape = np.where(is_proper, shape, np.nan)[:, None]
    scale = np.where(is_proper, scale, np.nan)[:, None]
    reported = _with_nan(solved.normal, solved.unknown | ~is_proper[:, None])
    return (
        gaussian.NormalInverseGamma(reported.loc, reported.factor, shape, scale),
        gaussian.NormalInverseGamma(solved.normal.loc, solved.normal.factor, shape, scale),
    )


def _with_nan(normal: gaussian.MultivariateNormal, where: BoolArray) -> gaussian.MultivariateNormal:
    """The distribution with NaN for the marked coefficients."""
    if not where.any():
        return normal
    return replace(
        normal,
        loc=np.where(where, np.nan, normal.loc),
        factor=np.where(where[..., None], np.nan, normal.factor),
    )


def _unidentified(function: Linear, unknown: BoolArray) -> tuple[Flag, ...]:
    """The notes for coefficients that have no posterior: one for collinearity, one for no data."""
    is_empty = np.any(unknown, axis=1) & (function.n == 0)
    message = "There is no data, so what has a flat prior has no MAP and no posterior."
    no_data = flag("improper_posterior", is_empty, message, warn=True)
    return function.unidentified(unknown, "posterior", warn=True) + no_data
