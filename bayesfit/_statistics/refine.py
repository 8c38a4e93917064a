"""Iterative refinement of an ill-conditioned least-squares fit, in doubled precision.

A number in *doubled precision* is the unevaluated sum of two floats, a high part and a low one.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from bayesfit._numeric import BoolArray, FloatArray, apply, diagonal, triangle

Blocks: TypeAlias = Callable[[], Iterator[tuple[FloatArray, FloatArray | None]]]
"""Starts a pass over the rows, which yields blocks of [1 X y] by group, and their weights."""

LEAST_SINGULAR_VALUE = 1e-13
"""Of columns of unit length. Below it they are dependent, or too nearly so for steps to gain."""
MOST_STEPS = 6
"""Each is a pass over the rows. A coefficient of zero may never reach a relative accuracy."""
STEP_ROUND_OFF = 1e-14
"""A step leaves an error of its own size, times the condition number, times at most about this."""
ACCURACY = 1e-16
"""The relative error at which a coefficient is right to its last digit."""

PIECE_BITS = 20
"""A product of two pieces has 40 bits, so 2**13 of them add exactly in a float's 53."""


def refined_solution(
    root: FloatArray, is_ill_conditioned: BoolArray, blocks: Blocks, intercept: bool
) -> FloatArray:
    """(intercept, slopes, RSS) for each ill-conditioned group of full rank, and zeros for the rest.

    `root` is a square root of the raw cross-products of [1 X y], or without an intercept of [X y].

    For the residuals r of any coefficients, the step to the solution solves X'X step = X'r. With
    the triangular factor R in place of X'X = R'R, the step has only a few correct digits, but the
    next step corrects it in turn (the corrected seminormal equations; Björck, 1987). The final
    accuracy is that of X'r, which cancels heavily and is therefore computed in doubled precision.
    """
    groups = len(root)
    n_coefficients = root.shape[2] - 1
    first = 0 if intercept else 1
    solution = np.zeros((groups, first + n_coefficients + 1))
    if n_coefficients == 0 or not is_ill_conditioned.any():
        return solution
    if not intercept:  # with one it is a triangle already
        root = triangle(root)
    R = root[:, :-1, :-1]
    norms = np.linalg.norm(R, axis=1)
    chosen = is_ill_conditioned & (abs(diagonal(R)) > LEAST_SINGULAR_VALUE * norms).all(1)
    if not chosen.any():
        return solution

    # The other groups go through the same arithmetic, with a matrix that is sure to invert.
    inverse = np.linalg.inv(np.where(chosen[:, None, None], R, np.eye(n_coefficients)))
    # A bound from below, which is close if one singular value is much the least.
    least_singular = 1 / np.linalg.norm(inverse * norms[..., None], axis=(1, 2))
    chosen &= least_singular > LEAST_SINGULAR_VALUE
    beta = apply(inverse, root[:, :-1, -1])
    beta_low: FloatArray = np.zeros_like(beta)
    for _ in range(MOST_STEPS):
        cross_products, rss = _residual_products(blocks, beta, beta_low, first)
        whitened = apply(inverse.mT, cross_products)
        step = apply(inverse, whitened)
        beta, beta_low = two_sum(beta, beta_low + step)
        error = abs(step * norms).max(1) * STEP_ROUND_OFF / least_singular
        is_accurate = (error[:, None] <= ACCURACY * abs(beta * norms)).all(1)
        if is_accurate[chosen].all():
            break

    last_gain = (whitened**2).sum(1)  # by which the last step lowered the RSS
    solution[:, first:-1] = beta
    solution[:, -1] = np.maximum(rss - last_gain, 0)
    is_usable = chosen & np.isfinite(solution).all(1)
    return np.where(is_usable[:, None], solution, 0)


def two_sum(a: FloatArray, b: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The rounded a + b, and exactly what the rounding lost (Knuth's TwoSum)."""
    total = a + b
    b_part = total - a
    a_part = total - b_part
    return total, (a - a_part) + (b - b_part)


def _residual_products(
    blocks: Blocks, beta: FloatArray, beta_low: FloatArray, first_column: int
) -> tuple[FloatArray, FloatArray]:
    """X'Wr and r'Wr, for the weights W and the residuals r = y - X (beta + beta_low)."""
    high: FloatArray = np.zeros_like(beta)
    low = np.zeros_like(beta)
    rss = np.zeros(len(beta))
    to_residual = np.column_stack([-beta, np.ones(len(beta))])
    for full_block, weights in blocks():
        block = full_block[..., first_column:]
        units = _power_of_two_above(abs(block).max(1))
        pieces = _split(block / units[:, None])

        residual, residual_low = _doubled_product(pieces, to_residual * units)
        residual, residual_low = two_sum(residual, residual_low - apply(block[..., :-1], beta_low))
        if weights is None:
            rss += (residual**2).sum(1)
        else:
            rss += (residual**2 * weights).sum(1)
            residual = residual * weights
            residual_low = residual_low * weights

        product, product_low = _doubled_product([piece.mT for piece in pieces], residual)
        product_low = product_low * units + apply(block.mT, residual_low)
        high, lost = two_sum(high, (product * units)[:, :-1])
        low += lost + product_low[:, :-1]
    return high + low, rss


def _doubled_product(pieces: list[FloatArray], vector: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A matrix that has been `_split`, times a vector, in doubled precision.

    With the vector split too, the large products of pieces involve no rounding at all, even in an
    ordinary matrix product. Only adding the nine results needs care (Ozaki, Ogita, Oishi and
    Rump, 2012).
    """
    unit = _power_of_two_above(abs(vector).max(-1, keepdims=True))
    vector_pieces = np.stack(_split(vector / unit), axis=-1)
    products = np.concatenate([piece @ vector_pieces for piece in pieces], axis=-1)
    high = products[..., 0]
    low = np.zeros(high.shape)
    for j in range(1, products.shape[-1]):
        high, lost = two_sum(high, products[..., j])
        low = low + lost
    return high * unit, low * unit


def _split(values: FloatArray) -> list[FloatArray]:
    """Values within ±1 as a sum of three pieces: 20 binary places, the next 20, and the rest."""
    first = _round_to_places(values, PIECE_BITS)
    rest = values - first
    second = _round_to_places(rest, 2 * PIECE_BITS)
    return [first, second, rest - second]


def _round_to_places(values: FloatArray, places: int) -> FloatArray:
    """Round to multiples of 2**-places, by adding a number whose last bit is worth that much."""
    large = 1.5 * 2.0 ** (52 - places)
    return (values + large) - large


def _power_of_two_above(values: FloatArray) -> FloatArray:
    """A scale that brings the values within ±1, and by which they divide without rounding."""
    _, exponents = np.frexp(values)
    return np.ldexp(1.0, exponents)
