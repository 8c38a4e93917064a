"""Where to begin a search, for a model of which only the log density is known.

A parameter is usually of the size of y, of its spread, or of their logs or reciprocals. So those
are tried in all their combinations on some of the rows, and the best are kept.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._errors import ModelError, listing, show
from bayesfit._numeric import FloatArray
from bayesfit._statistics.rows import Block, Rows
from bayesfit.parameters import Parameter

ROWS = 500
"""Enough to tell a good guess from a bad one."""
MOST_COMBINATIONS = 2000
"""With more than this, as for four parameters, a random choice of them is tried."""

Guess = Callable[[FloatArray, LogDensity], FloatArray]
"""From y and its log likelihood to some points, as rows."""


def some_rows(rows: Rows) -> Block:
    """Evenly spaced rows, and those with the least and the greatest y."""
    block: Block = rows.total(_some_of, partial(max, key=len))
    return block


def _some_of(block: Block) -> Block:
    if len(block) <= ROWS:
        return block
    spaced = np.linspace(0, len(block) - 1, ROWS).astype(np.intp)
    return block[np.union1d(spaced, [block.y.argmin(), block.y.argmax()])]


def best_guesses(
    parameters: Sequence[Parameter],
    y: FloatArray,
    log_likelihood: LogDensity,
    start: Mapping[Hashable, float],
    guess: Guess | None = None,
) -> FloatArray:
    """The guesses at which the log likelihood is finite, as rows, the best first.

    They include the user's `start`, with guesses for what it leaves out. A likelihood's own
    `guess` takes the place of the general ones.
    """
    each = [_guesses(parameter, y) for parameter in parameters]
    points = guess(y, log_likelihood) if guess and len(y) else _combinations(each)
    if start:
        users = [_with_users_values(*pair, start) for pair in zip(parameters, each)]
        points = np.vstack([_combinations(users), points])
    values = log_likelihood(points)
    finite = np.flatnonzero(np.isfinite(values))
    if not len(finite):
        names = listing(parameter.name for parameter in parameters)
        raise ModelError(
            f"The log density is not finite for the data at any of the first guesses of {names}. "
            f"Is every y from {show(y.min())} to {show(y.max())} possible, and none on an end of "
            "the support where the density is 0 or infinite? If so, pass bf.fit a start= at which "
            "it is finite."
        )
    return points[finite[np.argsort(-values[finite], kind="stable")]]


def _combinations(each: Sequence[FloatArray]) -> FloatArray:
    if prod(map(len, each)) <= MOST_COMBINATIONS:
        return np.array([np.concatenate(combination) for combination in product(*each)])
    rng = np.random.default_rng(0)
    return np.hstack([rng.choice(own, MOST_COMBINATIONS) for own in each])


def _with_users_values(
    parameter: Parameter, guesses: FloatArray, start: Mapping[Hashable, float]
) -> FloatArray:
    """One parameter's guesses, or in their place the user's, unless that is outside its support."""
    if not start.keys() & set(parameter.names):
        return guesses
    own = np.array([[start.get(*pair) for pair in zip(parameter.names, guesses[0])]])
    z = parameter.support.unconstrain(own)
    return parameter.support.constrain(z) if np.isfinite(z).all() else guesses


def _guesses(parameter: Parameter, y: FloatArray) -> FloatArray:
    """One parameter's, as rows."""
    support, entries = parameter.support, len(parameter.names)
    if parameter.start is not None:
        return np.broadcast_to(np.asarray(parameter.start, float), (1, entries))
    has_units = support.has_units(entries)
    middle = support.constrain(np.zeros(len(has_units)))
    if parameter.entries is not None or not len(y):
        return middle[None]
    sizes = _locations(y) if has_units[0] else _scales(y)
    inside = sizes[(support.lower < sizes) & (sizes < support.upper)]
    return np.unique(np.append(middle, inside))[:, None]


def _locations(y: FloatArray) -> FloatArray:
    mean, sd = y.mean(), y.std()
    on_own_scale = [*np.quantile(y, [0.25, 0.5, 0.75]), y.min() - sd, y.max() + sd]
    linked = [np.log(mean), -np.log(mean), np.log(y).mean(), special.logit(mean)]
    return np.array([*on_own_scale, *linked])


def _scales(y: FloatArray) -> FloatArray:
    lower, middle, upper = np.quantile(y, [0.25, 0.5, 0.75])
    sizes = np.array([abs(middle), y.std(), y.var()])
    return np.array([*sizes, *(1 / sizes), upper - lower, y.min() / 2, 2 * y.max()])
