"""The noise variance that goes with a cross-validated penalty."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._tuning.scoring import own_costs

WIDE = 0.5
"""With more columns than this share of the rows, a fit can come close to interpolating them."""
LEAST_TRAINING_SHARE = 1 / 8
"""Of the held-out error. Below that df is over 0.65 n, and the training error tells more of the
penalty than of the noise. In simulations any share from 1/6 to 1/12 does about as well."""
MOST_REFITTED = 500
"""Columns. The cost of dropping them one by one grows as the cube of their number."""
SIGNAL_TO_NOISE = np.geomspace(1, 1e8, 60)
"""The values of g in Zellner's prior that are averaged over, evenly in their log."""
JITTER = 1e-10
"""On the diagonal of the columns' correlations, so that equal columns can be inverted."""


def noise_variance(groups: Sequence[Model], thetas: Sequence[FloatArray], held_out: float) -> float:
    """From each group's MAP under a noise variance of 1, and the held-out mean squared error.

    With df effective parameters, the mean squared error is about sigma^2 (1 - df / n) on the
    training rows, and sigma^2 / (1 - df / n) on new ones. In their geometric mean df cancels.

    That fails in two ways if the columns are many. The fit may all but interpolate, so the training
    error has a floor. And the penalty shrinks large effects, which then count as noise. A refit of
    few columns is free of that, but counts small effects as noise. Each errs upwards where the
    other is right, so the lesser is taken.
    """
    sizes = np.array([model.function.n[0] for model in groups])
    squares = np.array([own_costs(model, theta[None])[0] for model, theta in zip(groups, thetas)])
    training = squares.sum() / sizes.sum()
    if groups[0].n_coefficients * len(groups) <= WIDE * sizes.sum():
        return float(np.sqrt(training * held_out))
    variance = np.sqrt(max(training, LEAST_TRAINING_SHARE * held_out) * held_out)
    refitted = np.array([_of_sparse_refits(model, theta) for model, theta in zip(groups, thetas)])
    pooled = np.average(refitted, weights=sizes)
    return float(pooled if 0 < pooled < variance else variance)


def _of_sparse_refits(model: Model, theta: FloatArray) -> float:
    """The noise variance, averaged over least-squares fits of the columns that a lasso kept.

    The fits are those of backward elimination. Each is weighted by its evidence under Zellner's
    g-prior (Liang et al., 2008), over the number of ways to choose so many of all the columns
    (Scott and Berger, 2010). That pays for the search. It is infinite if the prior selects nothing.
    """
    prior = model.coefficient_prior
    is_optional = prior.l1_weights() > 0
    free_rows = model.function.n[0] - (~is_optional).sum()
    if model.linear is None or not is_optional.any() or free_rows < 2:
        return np.inf
    rss = _nested_rss(model, theta, is_optional, min(int(WIDE * free_rows), MOST_REFITTED))
    chosen, columns = np.arange(len(rss)), is_optional.sum()
    log_ways = -special.betaln(chosen + 1, columns - chosen + 1)
    g = SIGNAL_TO_NOISE[:, None]
    squares = (rss[0] + g * rss) / (1 + g)
    log_evidence = -(free_rows * np.log(squares) + chosen * np.log1p(g)) / 2
    weights = special.softmax(log_evidence - log_ways)
    return float(np.exp((weights * np.log(squares / free_rows)).sum()))


def _nested_rss(model: Model, theta: FloatArray, is_optional: BoolArray, most: int) -> FloatArray:
    """The RSS with 0, 1, 2, ... optional columns, of the `most` that have the largest effects.

    Holding a coefficient b at its kink adds b^2 / C_jj to the RSS, with C the inverse of X'X.
    """
    assert model.linear is not None
    cost = model.conditional().cost
    z = cost.coordinates.centre(theta)
    kinks = model.coefficient_prior.centre()[0]
    scale = np.sqrt(np.where(cost.curvature() > 0, cost.curvature(), 1))
    effect = np.where(is_optional, abs(theta - kinks) * scale, 0)
    is_used = ~is_optional
    is_used[np.argsort(-effect)[: min(most, np.count_nonzero(effect))]] = True
    used = np.flatnonzero(is_used)

    z = np.where(is_used, z, kinks)
    half_rss, gradient = cost.evaluate(z)
    if not len(used):
        return np.array([2 * half_rss])
    gram = cost.hessian(z, used) / scale[used] / scale[used, None]
    inverse = np.linalg.inv(gram + JITTER * np.eye(len(used)))
    step = -inverse @ (gradient / scale)[used]
    rss = [max(2 * half_rss + step @ (gradient / scale)[used], 0)]
    b = ((z - kinks) * scale)[used] + step
    left = np.flatnonzero(is_optional[used])
    b, inverse = b[left], inverse[np.ix_(left, left)]
    while len(b):
        rise = b**2 / np.diagonal(inverse)
        j = np.argmin(rise)
        rss.append(rss[-1] + rise[j])
        others = np.arange(len(b)) != j
        along = inverse[others, j] / inverse[j, j]
        b = b[others] - along * b[j]
        inverse = inverse[np.ix_(others, others)] - np.outer(along, inverse[j, others])
    return np.array(rss[::-1])
